//! The command line.

mod plan;
mod serve;
mod simulate;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use resplan::input::InputError;
use resplan::server::engine::present;
use resplan_store::Invalid;

/// Books a labelled cluster ahead of time.
#[derive(Parser)]
#[command(name = "resplan", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Place requests on a cluster, from files, with no server and no state
    Plan(plan::Arguments),
    /// Run the planner as a service
    Serve(serve::Arguments),
    /// Copy a server's data, even while it runs
    Backup(serve::Backup),
    /// Run the requests' jobs on a virtual cluster, with reservations and without
    Simulate(simulate::Arguments),
}

/// Why a command did not do its job.
#[derive(Debug, thiserror::Error)]
enum Failure {
    /// A file is at fault.
    #[error(transparent)]
    Input(#[from] InputError),
    /// An argument is at fault.
    #[error(transparent)]
    Argument(#[from] Invalid),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
    #[error("{0}")]
    Other(String),
}

/// Runs the command in the process's arguments.
pub fn run() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Plan(arguments) => plan::run(&arguments),
        Command::Serve(arguments) => serve::run(&arguments),
        Command::Backup(arguments) => serve::back_up(&arguments),
        Command::Simulate(arguments) => simulate::run(&arguments),
    };
    match result {
        Ok(code) => code,
        // Whoever was reading, such as `head`, has seen enough.
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            ExitCode::SUCCESS
        }
        Err(failure) => {
            eprintln!("error: {failure}");
            ExitCode::from(if matches!(failure, Failure::Input(_) | Failure::Argument(_)) {
                2
            } else {
                1
            })
        }
    }
}
