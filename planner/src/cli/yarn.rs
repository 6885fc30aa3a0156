//! `resplan yarn`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use resplan::input::{ClusterFile, cluster_to_toml, read_capacity_scheduler};
use resplan_bridge::yarn::{self, Config, Finding, Inventory, ResourceManager};
use resplan_store::{Cluster, InMemoryPlan, Invalid, NodeGroup, counted};

use super::{Failure, present};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the queues of a capacity-scheduler.xml as those of a cluster file
    Import {
        /// The file; `-` is standard input
        file: PathBuf,
    },
    /// Say what a cluster's settings still lack, how to set it and how to undo it; changes nothing
    Check {
        /// A cluster file with a `[yarn]` table
        cluster: PathBuf,
    },
}

impl Command {
    pub fn run(&self) -> Result<ExitCode, Failure> {
        match self {
            Self::Import { file } => import(file),
            Self::Check { cluster } => check(cluster),
        }
    }
}

impl From<yarn::Error> for Failure {
    fn from(error: yarn::Error) -> Self {
        Self::Other(error.to_string())
    }
}

/// Text from a file or a server must not get to steer a terminal.
fn harmless(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

fn import(file: &Path) -> Result<ExitCode, Failure> {
    let yarn::Imported { queues, notes } = read_capacity_scheduler(file)?;
    let text = cluster_to_toml(&Cluster { queues, ..Cluster::default() });
    let queues = text.find("[queues.").map_or("", |start| &text[start..]);
    io::stdout().write_all(queues.as_bytes())?;
    notes.iter().for_each(|note| eprintln!("note: {}", harmless(note)));
    Ok(ExitCode::SUCCESS)
}

/// Gives `cluster` the nodes that are running in YARN now.
pub fn fetch_nodes(config: &Config, cluster: &mut Cluster) -> Result<(), Failure> {
    let mut manager = ResourceManager::new(config)?;
    manager.locate()?;
    let inventory = Inventory::read(&manager)?;
    let nodes = inventory.running();
    let nodes =
        nodes.map(|(name, kind)| NodeGroup { name: name.clone(), count: None, kind: kind.clone() });
    cluster.nodes = nodes.collect();
    cluster.labels.get_or_insert_default().extend(inventory.labels);
    Ok(())
}

fn check(path: &Path) -> Result<ExitCode, Failure> {
    let file = ClusterFile::read(path, present())?;
    let missing = || file.locate(Invalid::new("there is no `[yarn]` table, to say which cluster"));
    let config = file.yarn.as_ref().ok_or_else(missing)?;
    let plan = InMemoryPlan::new(&file.cluster).map_err(|invalid| file.locate(invalid))?;
    let mut manager = ResourceManager::new(config)?;
    let version = harmless(&manager.locate()?);
    let findings = yarn::check(&manager, config, plan.layout().queues())?;

    let mut output = io::stdout().lock();
    writeln!(output, "Hadoop {version} at {}", manager.address())?;
    let (advice, lacking): (Vec<_>, Vec<_>) = findings.iter().partition(|it| it.is_advice);
    for Finding { problem, is_advice, set, undo } in lacking.iter().chain(&advice) {
        let kind = if *is_advice { "Advice" } else { "Lacking" };
        writeln!(output, "\n{kind}: {}.", harmless(problem))?;
        for (heading, steps) in [("To set it", set), ("To undo it", undo)] {
            if !steps.is_empty() {
                writeln!(output, "  {heading}:")?;
            }
            steps.iter().try_for_each(|step| writeln!(output, "    {}", harmless(step)))?;
        }
    }
    if lacking.is_empty() {
        writeln!(output, "\nThe cluster is ready.")?;
        return Ok(ExitCode::SUCCESS);
    }
    writeln!(output, "\nThe cluster lacks {}.", counted(lacking.len(), "thing"))?;
    Ok(ExitCode::FAILURE)
}
