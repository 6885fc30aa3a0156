//! What can be measured, and the targets that it is held to.

mod agents;
mod growth;
mod scale;
mod service;

use std::path::PathBuf;
use std::process::Command;

use crate::workload::{Files, Generator, Inputs, Workload};
use crate::{Result, table};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Section {
    /// Lost work and planning time of resplan's agents
    Agents,
    /// The same beside Hadoop's agents (needs Java 17, Maven and Python)
    Hadoop,
    /// `resplan plan` on 100,000 requests and 1,000 partitions
    Wide,
    /// `resplan plan` on 100,000 and 1,000,000 requests, all booked ahead
    Batch,
    /// Asking which of 100,000 reservations are active
    Active,
    /// 1,000 endless series and 10,000 one-offs
    Series,
    /// Durable submits over HTTP, and reads meanwhile
    Http,
    /// The same beside a real ResourceManager (needs Java 17, Maven and Python)
    Manager,
    /// Starting a server that has 100,000 live reservations
    Restart,
    /// Each feature at two sizes
    Growth,
}

/// What the sections share.
pub struct Bench {
    /// `resplan`.
    pub binary: PathBuf,
    pub scratch: PathBuf,
    /// Workloads to compare the agents on, in place of the generated ones.
    pub given: Vec<Files>,
    pub only: String,
    pub seed: u64,
    /// The rows of the last table.
    pub targets: Vec<[String; 4]>,
}

impl Bench {
    pub fn run(&mut self, section: Section) -> Result<()> {
        eprintln!("Running {}", format!("{section:?}").to_lowercase());
        match section {
            Section::Agents => agents::alone(self),
            Section::Hadoop => agents::beside_hadoop(self),
            Section::Wide => scale::wide(self),
            Section::Batch => scale::batch(self),
            Section::Active => scale::active(self),
            Section::Series => scale::series(self),
            Section::Http => service::alone(self),
            Section::Manager => service::beside_manager(self),
            Section::Restart => service::restart(self),
            Section::Growth => growth::run(self),
        }
    }

    pub fn print_targets(&mut self) {
        table::print("Targets", ["What", "Measured", "Target", "Met"], self.targets.split_off(0));
    }

    fn hold(&mut self, what: &str, measured: String, target: &str, is_met: bool) {
        let verdict = if is_met { "yes" } else { "no" };
        self.targets.push([what.to_owned(), measured, target.to_owned(), verdict.to_owned()]);
    }

    fn generator(&self) -> Generator {
        Generator::new(self.seed)
    }

    /// `workload`, as resplan reads it from its files.
    fn read(&self, workload: &Workload) -> Result<Inputs> {
        workload.write(&self.scratch)?.read()
    }

    /// `resplan` with `words`, on the files of `workload`.
    fn command(&self, words: &str, workload: Workload) -> Result<Command> {
        let (files, mut command) = (workload.write(&self.scratch)?, Command::new(&self.binary));
        command.args(words.split(' ')).args([files.cluster, files.requests]);
        Ok(command)
    }
}
