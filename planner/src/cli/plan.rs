//! `resplan plan`.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use resplan::analysis::compare::Comparison;
use resplan::input::{ClusterFile, Requests, parse_time};
use resplan::page::HtmlReport;
use resplan::replay::{Replay, ReplayError};
use resplan::report::{Report, Summary};
use resplan::system::LOOKAHEAD;
use resplan_agents::Agent;
use resplan_store::{Inside, Invalid, Time};

use super::optimise::{optimise, time_limit};
use super::{Failure, exports, present};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    inputs: Inputs,
    /// Print one line of JSON for each request, in input order
    #[arg(long)]
    json: bool,
    /// Print one row of CSV for each request, in input order
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Print capacity, booked and free over time under this label expression: as CSV, or with --json
    #[arg(long, value_name = "LABELS")]
    timeline: Option<String>,
    /// Plan the same requests on this cluster too, and print the two side by side
    #[arg(long, value_name = "CLUSTER", conflicts_with_all = ["csv", "timeline"])]
    compare: Option<PathBuf>,
    /// Also write the timelines, reservations and refusals as one web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Spend this long choosing the most work among requests that are submitted together
    #[arg(long, alias = "optimise", value_name = "DURATION")]
    optimize: Option<String>,
    /// Cut no list short
    #[arg(long, conflicts_with_all = ["json", "csv", "timeline", "compare"])]
    all: bool,
    /// How far to follow endless series, and where the timeline ends [default: 35 days past the last request]
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
}

/// What a replay starts from.
#[derive(clap::Args)]
pub struct Inputs {
    /// The cluster file (TOML)
    cluster: PathBuf,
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
    fn load_both(&self, other: &Path) -> Result<(Replay, Replay, Files), Failure> {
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

pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let (inputs, began) = (&arguments.inputs, Instant::now());
    let limit = arguments.optimize.as_deref().map(time_limit).transpose()?;
    let (mut replay, mut other, files) = match &arguments.compare {
        Some(path) => inputs.load_both(path).map(|(a, b, files)| (a, Some(b), files))?,
        None => inputs.load().map(|(replay, files)| (replay, None, files))?,
    };
    let zone = files.cluster.cluster.settings.timezone;
    let until = arguments
        .until
        .as_deref()
        .map(|until| parse_time(until, zone, replay.now()).inside("--until"))
        .transpose()?;
    let labels = arguments.timeline.as_deref();
    let labels = labels.map(|text| exports::labels(text, &replay)).transpose()?;
    let plans = 1 + u32::from(other.is_some());
    for (replay, turn) in [&mut replay].into_iter().chain(&mut other).zip(1..) {
        let (fresh, loaded) =
            (limit.map(|limit| (replay.clone(), began + limit / plans * turn)), Instant::now());
        play(replay).map_err(|error| files.blame(error))?;
        if let Some((fresh, deadline)) = fresh {
            eprintln!(
                "{}",
                optimise(fresh, replay, loaded.elapsed(), deadline)
                    .map_err(|error| files.blame(error))?
            );
        }
    }
    let (timeline_end, until) = (until, until.unwrap_or(replay.now() + LOOKAHEAD));
    for replay in [&mut replay].into_iter().chain(&mut other) {
        replay.expand(until).map_err(|error| match files.blame(error) {
            Failure::Argument(invalid) => invalid.inside("--until").into(),
            failure => failure,
        })?;
    }

    let names = match &arguments.compare {
        Some(path) => exports::names(&inputs.cluster, path).to_vec(),
        None => vec![inputs.cluster_name()],
    };
    let replays = [&replay].into_iter().chain(&other);
    let plans: Vec<_> = names.iter().map(String::as_str).zip(replays).collect();
    let comparison = plans.first_chunk().map(|both| Comparison::of(*both, until));
    if let Some(path) = &arguments.html {
        let sheets = match &comparison {
            Some(comparison) => comparison.sheets().to_vec(),
            None => vec![Summary::of(&replay, until).sheet()],
        };
        exports::save(&HtmlReport { plans: &plans, until, sheets: &sheets }, path)?;
    }
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    if let Some(comparison) = comparison {
        exports::write_comparison(&comparison, arguments.json, &mut out)?;
    } else if let Some(labels) = labels {
        exports::write_timeline(&replay, &labels, timeline_end, arguments.json, &mut out)?;
    } else if arguments.csv {
        exports::write_list(&replay, until, &mut out)?;
    } else if arguments.json {
        write_json(&replay, until, &mut out)?;
    } else {
        let (width, is_complete) = (screen_width(), arguments.all);
        Report { replay: &replay, until, timeline_end, width, is_complete }.write(&mut out)?;
    }
    out.flush()?;
    // The process is about to end, and freeing a large plan piece by piece takes a while.
    std::mem::forget((replay, other));
    Ok(ExitCode::SUCCESS)
}

/// Plays every request. A run that takes more than a moment shows its progress on a terminal.
fn play(replay: &mut Replay) -> Result<(), ReplayError> {
    const QUIET: std::time::Duration = std::time::Duration::from_millis(500);
    let style =
        ProgressStyle::with_template("planning {wide_bar} {human_pos}/{human_len}, {eta} left");
    let bar =
        ProgressBar::hidden().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.set_length(replay.entries().len() as u64);
    let mut is_shown = false;
    while replay.step()? {
        if replay.played().is_multiple_of(64) {
            if !is_shown && bar.elapsed() > QUIET {
                bar.set_draw_target(ProgressDrawTarget::stderr());
                is_shown = true;
            }
            bar.set_position(replay.played() as u64);
        }
    }
    bar.finish_and_clear();
    Ok(())
}

/// `COLUMNS`, else the width of the terminal; `None` in a pipe.
fn screen_width() -> Option<u16> {
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    asked.or_else(|| Some(terminal_size::terminal_size_of(io::stdout())?.0.0))
}

fn write_json(replay: &Replay, until: Time, out: &mut impl Write) -> io::Result<()> {
    for entry in replay.entries() {
        serde_json::to_writer(&mut *out, &replay.outcome(entry, until))?;
        out.write_all(b"\n")?;
    }
    Ok(())
}
