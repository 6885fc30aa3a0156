//! The command line.

mod affected;
mod exports;
mod failure;
mod init;
mod inputs;
mod optimise;
mod plan;
mod remote;
mod serve;
mod simulate;
mod store;
mod yarn;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use resplan::server::present;

use failure::Failure;

/// Books a labelled cluster ahead of time.
#[derive(Parser)]
#[command(name = "resplan", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write a cluster.toml and a requests.toml to start from
    Init(init::Arguments),
    /// Place requests on a cluster, from files, with no server and no state
    Plan(plan::Arguments),
    /// Run the planner as a service
    Serve(Box<serve::Arguments>),
    #[command(flatten)]
    Remote(Box<remote::Command>),
    /// Copy a server's data, even while it runs
    Backup(store::Backup),
    /// Copy a journal from SQLite to PostgreSQL, or back
    Copy(store::Copy),
    /// Print the completions for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Run the requests' jobs on a virtual cluster, with reservations and without
    Simulate(simulate::Arguments),
    /// Work with a Hadoop YARN cluster
    #[command(subcommand)]
    Yarn(yarn::Command),
}

/// Runs the command in the process's arguments.
pub fn run() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| failure::exit_with_usage(&error));
    let result = match cli.command {
        Command::Init(arguments) => init::run(&arguments),
        Command::Plan(arguments) => plan::run(&arguments),
        Command::Serve(arguments) => serve::run(&arguments),
        Command::Backup(arguments) => store::back_up(&arguments),
        Command::Copy(arguments) => store::copy(&arguments),
        Command::Remote(command) => command.run(),
        Command::Completions { shell } => complete(shell),
        Command::Simulate(arguments) => simulate::run(&arguments),
        Command::Yarn(command) => command.run(),
    };
    match result {
        Ok(code) => code,
        // Whoever was reading, such as `head`, has seen enough.
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            ExitCode::SUCCESS
        }
        Err(failure) => {
            failure.tell();
            ExitCode::from(if failure.is_bad_input() { 2 } else { 1 })
        }
    }
}

fn complete(shell: clap_complete::Shell) -> Result<ExitCode, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "resplan", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
