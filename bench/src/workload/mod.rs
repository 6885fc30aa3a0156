//! Clusters and requests: generated, written as a user would write them, and read back.

mod generate;
mod jobs;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use resplan::input::{ClusterFile, Request, Requests};
use resplan::replay::Replay;
use resplan_agents::Agent;
use resplan_store::{Cluster, Time};

pub use generate::{Generator, nodes};
pub use jobs::{Job, Size, Stage};

use crate::Result;

/// A generated cluster and its requests.
pub struct Workload {
    /// The text of the cluster file.
    pub cluster: String,
    pub jobs: Vec<Job>,
}

impl Workload {
    pub fn write(&self, folder: &Path) -> Result<Files> {
        fs::create_dir_all(folder)?;
        let files = Files::in_folder(folder);
        fs::write(&files.cluster, &self.cluster)?;
        let mut out = BufWriter::new(File::create(&files.requests)?);
        for job in &self.jobs {
            serde_json::to_writer(&mut out, job)?;
            out.write_all(b"\n")?;
        }
        out.flush()?;
        Ok(files)
    }
}

/// A workload on disk.
#[derive(Clone)]
pub struct Files {
    pub name: String,
    pub cluster: PathBuf,
    pub requests: PathBuf,
}

impl Files {
    pub fn new(cluster: &Path, requests: &Path) -> Self {
        let name = requests.display().to_string();
        Self { name, cluster: cluster.into(), requests: requests.into() }
    }

    pub fn in_folder(folder: &Path) -> Self {
        let name = folder.file_name().unwrap_or(folder.as_os_str()).display().to_string();
        Self { name, ..Self::new(&folder.join("cluster.toml"), &folder.join("requests.jsonl")) }
    }

    pub fn read(&self) -> Result<Inputs> {
        let present = present()?;
        let file = ClusterFile::read(&self.cluster, present)?;
        let (paths, zone) = (std::slice::from_ref(&self.requests), file.cluster.settings.timezone);
        let Requests { start, items, .. } = Requests::read(paths, zone, None, present)?;
        Ok(Inputs { cluster: file.at(start)?.cluster, requests: items, start })
    }
}

/// A workload in memory.
pub struct Inputs {
    pub cluster: Cluster,
    pub requests: Vec<Request>,
    pub start: Time,
}

impl Inputs {
    /// A replay that has checked the requests and played none.
    pub fn replay(&self, agent: Agent) -> Result<Replay> {
        Ok(Replay::new(&self.cluster, self.requests.clone(), agent, self.start)?)
    }
}

pub fn present() -> Result<Time> {
    let millis = std::time::UNIX_EPOCH.elapsed()?.as_millis().try_into()?;
    Ok(Time::from_millis(millis).ok_or("the clock is out of range")?)
}
