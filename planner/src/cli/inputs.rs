//! The files and flags that `resplan plan` and `resplan simulate` start from.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use resplan::input::{ClusterFile, Requests, parse_time};
use resplan::replay::{Replay, ReplayError};
use resplan_agents::Agent;
use resplan_store::{Inside, Invalid, Time};

use super::{Failure, present};

/// What a replay starts from.
#[derive(clap::Args)]
pub struct Inputs {
    /// The cluster file (TOML)
    pub cluster: PathBuf,
    /// Request files (JSON, JSON Lines, TOML or YAML); `-` is standard input
    #[arg(required = true)]
    requests: Vec<PathBuf>,
    /// How to choose places
    #[arg(long, default_value = Agent::default().as_str(), ignore_case = true, value_parser = agent_parser())]
    agent: Agent,
    /// Where the clock starts [default: the first `submitted`, else the present]
    #[arg(long, value_name = "TIME")]
    now: Option<String>,
}

pub fn agent_parser() -> impl TypedValueParser<Value = Agent> {
    PossibleValuesParser::new(Agent::EACH.map(Agent::as_str)).map(|name| {
        Agent::EACH
            .into_iter()
            .find(|agent| agent.as_str().eq_ignore_ascii_case(&name))
            .unwrap_or_default()
    })
}

/// The files of a replay, kept so that faults can be traced to their lines.
pub struct Files {
    pub cluster: ClusterFile,
    requests: Requests,
}

impl Inputs {
    /// Reads and checks the files.
    pub fn load(&self) -> Result<(Replay, Files), Failure> {
        let mut files = self.read()?;
        let requests = std::mem::take(&mut files.requests.items);
        let replay =
            Replay::new(&files.cluster.cluster, requests, self.agent, files.requests.start);
        Ok((replay.map_err(|error| files.blame(error))?, files))
    }

    /// What the cluster is called in a report.
    pub fn cluster_name(&self) -> String {
        self.cluster.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn read(&self) -> Result<Files, Failure> {
        let present = present();
        let mut cluster = read_cluster(&self.cluster, present)?;
        let zone = cluster.cluster.settings.timezone;
        let now = self
            .now
            .as_deref()
            .map(|now| parse_time(now, zone, present).inside("--now"))
            .transpose()?;
        let mut requests = Requests::read(&self.requests, zone, now, present)?;
        requests.forget_text();
        if requests.start != present {
            cluster = cluster.at(requests.start)?;
        }
        Ok(Files { cluster: with_nodes(cluster)?, requests })
    }

    /// As [`load`](Self::load), and a replay of the same requests on the cluster at `other`.
    pub fn load_both(&self, other: &Path) -> Result<(Replay, Replay, Files), Failure> {
        let files = self.read()?;
        let (requests, start) = (&files.requests, files.requests.start);
        let replay = |file: &ClusterFile| {
            Replay::new(&file.cluster, requests.items.clone(), self.agent, start)
        };
        let first = replay(&files.cluster).map_err(|error| files.blame(error))?;
        let cluster = with_nodes(read_cluster(other, start)?)?;
        let second = replay(&cluster).map_err(|error| match error {
            ReplayError::Cluster(invalid) => cluster.locate(invalid).into(),
            ReplayError::Request(index, mut invalid) => {
                invalid.problem = format!("on {}, {}", other.display(), invalid.problem);
                requests.locate(index, invalid).into()
            }
            error => files.blame(error),
        })?;
        Ok((first, second, files))
    }
}

fn read_cluster(path: &Path, now: Time) -> Result<ClusterFile, Failure> {
    let cluster = ClusterFile::read(path, now)?;
    if cluster.cluster.nodes.is_empty() && cluster.yarn.is_none() {
        return Err(cluster.locate(Invalid::new("the cluster has no `[[nodes]]`")).into());
    }
    Ok(cluster)
}

/// Asks YARN for the nodes of a file that lists none.
fn with_nodes(mut file: ClusterFile) -> Result<ClusterFile, Failure> {
    if let Some(yarn) = file.yarn.as_ref().filter(|_| file.cluster.nodes.is_empty()) {
        super::yarn::fetch_nodes(yarn, &mut file.cluster)?;
    }
    Ok(file)
}

impl Files {
    pub fn blame(&self, error: ReplayError) -> Failure {
        match error {
            ReplayError::Cluster(invalid) => self.cluster.locate(invalid).into(),
            ReplayError::Request(index, invalid) => self.requests.locate(index, invalid).into(),
            ReplayError::System(resplan::system::Error::Invalid(invalid)) => invalid.into(),
            ReplayError::System(error) => Failure::Other(error.to_string()),
        }
    }
}
