//! How a command says that it failed.

use std::io;

use resplan::client::ClientError;
use resplan::input::InputError;
use resplan_store::Invalid;

/// Why a command did not do its job.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// A file is at fault.
    #[error(transparent)]
    Input(#[from] InputError),
    /// An argument is at fault.
    #[error(transparent)]
    Argument(#[from] Invalid),
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
    #[error("{0}")]
    Other(String),
}

impl Failure {
    /// Prints it. It may quote a server or a file, which must not get to steer a terminal.
    pub fn tell(&self) {
        let is_unsafe = |character: char| character.is_control() && character != '\n';
        eprintln!("error: {}", without_passwords(self.to_string()).replace(is_unsafe, "\u{fffd}"));
    }

    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Input(_) | Self::Argument(_) | Self::Client(ClientError::Setup(_)) => true,
            Self::Client(ClientError::Refused(status, _)) => status.as_u16() == 400,
            _ => false,
        }
    }
}

/// Prints what clap has to say, be it help or a mistake.
pub fn exit_with_usage(error: &clap::Error) -> ! {
    let said = error.to_string();
    let safe = without_passwords(said.clone());
    if safe == said {
        error.exit();
    }
    eprint!("{safe}");
    std::process::exit(error.exit_code())
}

/// An error quotes the argument at fault, which may be a database's URL in the wrong place.
fn without_passwords(mut text: String) -> String {
    for argument in std::env::args_os() {
        let argument = argument.to_string_lossy();
        let login = argument.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
        if let Some((_, password)) = login.and_then(|(login, _)| login.split_once(':')) {
            text = text.replace(&format!(":{password}@"), ":***@");
        }
        if let Some((_, rest)) = argument.split_once("password=") {
            text = text.replace(&format!("password={rest}"), "password=***");
        }
    }
    text
}
