//! The commands that talk to a server.

mod amend;
mod cluster;
mod events;
mod export;
mod node;
mod print;
mod query;
mod room;
mod run;
mod session;
mod submit;
mod token;

use std::process::ExitCode;

use super::Failure;
use session::{Connection, Session};

/// A command's own arguments, and those that every command here has.
#[derive(clap::Args)]
pub struct With<A: clap::Args> {
    #[command(flatten)]
    arguments: A,
    #[command(flatten)]
    connection: Connection,
}

impl<A: clap::Args> With<A> {
    fn run(
        self,
        command: fn(A, &Session) -> Result<ExitCode, Failure>,
    ) -> Result<ExitCode, Failure> {
        command(self.arguments, &self.connection.open()?)
    }
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Book reservations, from files or from flags
    Submit(With<submit::Submit>),
    /// List reservations
    List(With<query::List>),
    /// Show a reservation, with its blocks and its history
    Show(With<query::Show>),
    /// Change a reservation; a series changes from now on
    Update(With<submit::Update>),
    /// Give up what is left of reservations
    Cancel(With<amend::Several>),
    /// Keep reservations where they are
    Pin(With<amend::Several>),
    /// Let reservations move inside their windows again
    Unpin(With<amend::Several>),
    /// Lengthen a reservation in place, or change nothing
    Extend(With<amend::Extend>),
    /// Leave out one occurrence of a series
    Skip(With<amend::Skip>),
    /// Give one occurrence of a series another window
    Move(With<amend::Move>),
    /// End a series
    End(With<amend::End>),
    /// Wait for a reservation to start, wherever it moves, and run a command
    Run(With<run::Run>),
    /// Show what holds something at an instant
    Active(With<room::Active>),
    /// Show what is booked and free over time
    Timeline(With<room::Timeline>),
    /// Show the room that lasts through a stretch of time
    Headroom(With<room::Headroom>),
    /// Show what has happened to reservations
    Events(With<events::Events>),
    /// List, add, change and remove nodes
    Nodes(With<cluster::Nodes>),
    /// List, add and remove labels
    Labels(With<cluster::Labels>),
    /// List, announce and call off outages
    Outages(With<cluster::Outages>),
    /// List, make and revoke tokens
    Token(With<token::Tokens>),
    /// Report this machine to the server, with its resources and labels
    Node(With<node::Node>),
    /// Write the cluster and the requests of a period as files that `resplan plan` replays
    Export(With<export::Export>),
}

impl Command {
    pub fn run(self) -> Result<ExitCode, Failure> {
        match self {
            Self::Submit(with) => with.run(submit::submit),
            Self::List(with) => with.run(query::list),
            Self::Show(with) => with.run(query::show),
            Self::Update(with) => with.run(submit::update),
            Self::Cancel(with) => with.run(amend::cancel),
            Self::Pin(with) => with.run(amend::pin),
            Self::Unpin(with) => with.run(amend::unpin),
            Self::Extend(with) => with.run(amend::extend),
            Self::Skip(with) => with.run(amend::skip),
            Self::Move(with) => with.run(amend::reschedule),
            Self::End(with) => with.run(amend::end),
            Self::Run(with) => with.run(run::run),
            Self::Active(with) => with.run(room::active),
            Self::Timeline(with) => with.run(room::timeline),
            Self::Headroom(with) => with.run(room::headroom),
            Self::Events(with) => with.run(events::events),
            Self::Nodes(with) => with.run(cluster::nodes),
            Self::Labels(with) => with.run(cluster::labels),
            Self::Outages(with) => with.run(cluster::outages),
            Self::Token(with) => with.run(token::tokens),
            Self::Node(with) => with.run(node::report),
            Self::Export(with) => with.run(export::export),
        }
    }
}
