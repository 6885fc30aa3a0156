//! `resplan node`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use resplan::api::{HeartbeatAnswer, NodeOffer, Typed};
use resplan::client::Call;
use resplan_store::{MEMORY, VCORES};
use ureq::http::Method;

use super::cluster::{label_names, typed_amounts};
use super::{Session, print};
use crate::cli::Failure;
use crate::cli::serve::{period, start_log};

/// How soon to try again before the server has said how often it wants to hear.
const FIRST_RETRY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Node {
    /// This machine's name in the cluster [default: its host name]
    #[arg(long)]
    name: Option<String>,
    /// What it offers, such as gpu=8,memory=480G [default: its memory and vcores]
    #[arg(long, short, value_name = "AMOUNTS")]
    resources: Vec<String>,
    /// Its labels, such as gpu,a100 [default: those that the server has for it]
    #[arg(long, short, value_name = "LABELS")]
    labels: Option<String>,
    #[command(flatten)]
    script: Script,
    /// Send one heartbeat and exit; with 1 if the labels were refused or the script failed
    #[arg(long)]
    once: bool,
}

#[derive(Clone, clap::Args)]
struct Script {
    /// A program that prints more labels, as `NODE_PARTITION:gpu` or `NODE_LABELS:gpu,a100`
    #[arg(long = "script", value_name = "PROGRAM")]
    program: Option<PathBuf>,
    /// An argument for it
    #[arg(
        long = "script-arg",
        value_name = "ARGUMENT",
        allow_hyphen_values = true,
        requires = "program"
    )]
    arguments: Vec<OsString>,
    /// How often to run it
    #[arg(long = "script-interval", default_value = "10m", value_name = "DURATION", value_parser = period)]
    interval: Duration,
    /// How long it may take
    #[arg(long = "script-timeout", default_value = "20m", value_name = "DURATION", value_parser = period)]
    timeout: Duration,
}

impl Script {
    fn run(&self, program: &PathBuf) -> Result<Vec<String>, Box<dyn std::error::Error>> {
        let mut command = tokio::process::Command::new(program);
        command
            .args(&self.arguments)
            .env_remove("RESPLAN_TOKEN")
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let output =
            runtime.block_on(async { tokio::time::timeout(self.timeout, command.output()).await });
        let output = output.map_err(|_| "it took too long")??;
        if !output.status.success() {
            return Err(format!(
                "{}; {}",
                output.status,
                String::from_utf8_lossy(&output.stderr).trim()
            )
            .into());
        }
        Ok(printed_labels(&String::from_utf8_lossy(&output.stdout)))
    }

    /// Sends the labels of each run, or `None` if it failed, for as long as anyone listens.
    fn keep_running(&self, program: &PathBuf, results: &mpsc::Sender<Option<Vec<String>>>) {
        let failed = |error: Box<dyn std::error::Error>| {
            tracing::warn!(error = error.to_string(), "the script failed, so the labels stay")
        };
        while results.send(self.run(program).map_err(failed).ok()).is_ok() {
            std::thread::sleep(self.interval);
        }
    }
}

/// As in YARN, the last line of a kind wins, and no such line means no label.
fn printed_labels(output: &str) -> Vec<String> {
    let last = |prefix| output.lines().rev().find_map(|line| line.trim().strip_prefix(prefix));
    let partition = last("NODE_PARTITION:").map(str::trim).filter(|label| !label.is_empty());
    partition
        .map(str::to_owned)
        .into_iter()
        .chain(label_names(last("NODE_LABELS:").unwrap_or_default()))
        .collect()
}

fn detected() -> [(String, Typed); 2] {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let memory = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    [(MEMORY, (memory >> 20) as i64), (VCORES, cores as i64)]
        .map(|(name, amount)| (name.to_owned(), Typed::Number(amount)))
}

pub fn report(node: Node, session: &Session) -> Result<ExitCode, Failure> {
    start_log(tracing::Level::INFO, session.json);
    let name =
        node.name.unwrap_or_else(|| gethostname::gethostname().to_string_lossy().into_owned());
    let resources = detected().into_iter().chain(typed_amounts(&node.resources)?).collect();
    let fixed = node.labels.as_deref().map(label_names);
    let mut offer = NodeOffer { labels: fixed.clone(), resources: Some(resources) };

    // The script has a thread of its own, so that a slow one does not silence the node.
    let (sender, results) = mpsc::channel();
    let mut printed = None;
    if let Some(program) = node.script.program.clone() {
        let (script, sender) = (node.script.clone(), sender.clone());
        std::thread::spawn(move || script.keep_running(&program, &sender));
        printed = results
            .recv_timeout(if node.once { Duration::MAX } else { FIRST_RETRY * 5 })
            .ok()
            .flatten();
        // Until the script has worked once, the node keeps all that it had.
        offer.labels = None;
    }
    let (mut interval, mut said) = (FIRST_RETRY, None);
    loop {
        if let Some(printed) = printed {
            offer.labels = Some([fixed.clone().unwrap_or_default(), printed].concat());
        }
        let call = Call::new(Method::POST, "/v1/nodes")
            .at(&name)
            .at("heartbeat")
            .body(&offer)
            .repeatable();
        let news = match session.client.send::<HeartbeatAnswer>(&call) {
            Ok(answer) => {
                interval = Duration::from_millis(answer.interval_ms);
                let labels = print::partition(&answer.labels);
                match answer.labels_refused {
                    Some(why) => {
                        Err(format!("the labels were ignored, and {name} stays in {labels}: {why}"))
                    }
                    None => Ok(format!("reporting as {name}, in partition {labels}")),
                }
            }
            Err(error) if error.is_passing() && !node.once => Err(format!("{error}; still trying")),
            Err(error) => return Err(error.into()),
        };
        match &news {
            _ if said.as_ref() == Some(&news) => {}
            Ok(news) => tracing::info!("{news}"),
            Err(news) => tracing::warn!("{news}"),
        }
        if node.once {
            return Ok(print::exit(
                news.is_ok() && (node.script.program.is_none() || offer.labels.is_some()),
            ));
        }
        (said, printed) = (Some(news), results.recv_timeout(interval).ok().flatten());
    }
}
