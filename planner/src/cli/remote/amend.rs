//! Cancelling, pinning and extending, and single occurrences of a series.

use std::process::ExitCode;

use resplan::api::{self, Reservation, Typed};
use resplan::client::Call;
use resplan::outcome::Status;
use serde::Serialize;
use ureq::http::Method;

use super::{Session, print};
use crate::cli::Failure;

/// Prints what came of a change, and says whether it was `done`.
pub fn conclude(
    answer: &Reservation,
    done: &str,
    dry_run: bool,
    session: &Session,
) -> Result<bool, Failure> {
    if answer.status != Status::Rejected || session.json {
        return session.verdict(answer, done, dry_run);
    }
    let (id, cause) = (answer.id.unwrap_or_default(), answer.cause.as_deref().unwrap_or_default());
    print::line(format!(
        "{id} `{}` stays as it was: the change is rejected ({cause})",
        answer.name
    ))?;
    session.explain(answer).map(|()| false)
}

#[derive(clap::Args)]
pub struct Several {
    /// The reservations
    #[arg(required = true)]
    ids: Vec<u64>,
}

impl Several {
    /// One that fails does not keep the rest from being done.
    fn each(
        self,
        done: &str,
        session: &Session,
        call: impl Fn(u64) -> Call,
    ) -> Result<ExitCode, Failure> {
        let mut is_done = true;
        for id in self.ids {
            is_done &= match session.client.decide(&call(id)) {
                Ok(answer) => conclude(&answer, done, false, session)?,
                Err(error) if error.is_passing() => return Err(error.into()),
                Err(error) => {
                    Failure::from(error).tell();
                    false
                }
            };
        }
        Ok(print::exit(is_done))
    }
}

fn post(id: u64, action: &str) -> Call {
    Call::new(Method::POST, "/v1/reservations").at(id).at(action)
}

pub fn cancel(several: Several, session: &Session) -> Result<ExitCode, Failure> {
    several.each("cancelled", session, |id| Call::new(Method::DELETE, "/v1/reservations").at(id))
}

pub fn pin(several: Several, session: &Session) -> Result<ExitCode, Failure> {
    several.each("pinned", session, |id| post(id, "pin"))
}

pub fn unpin(several: Several, session: &Session) -> Result<ExitCode, Failure> {
    several.each("movable", session, |id| post(id, "unpin"))
}

#[derive(clap::Args)]
struct One {
    /// The reservation
    id: u64,
    /// Say what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl One {
    fn change(
        &self,
        action: &str,
        body: &impl Serialize,
        done: &str,
        session: &Session,
    ) -> Result<ExitCode, Failure> {
        let call = post(self.id, action).flag("dry_run", self.dry_run).body(body);
        conclude(&session.client.decide(&call)?, done, self.dry_run, session).map(print::exit)
    }
}

#[derive(clap::Args)]
pub struct Extend {
    #[command(flatten)]
    one: One,
    /// How much longer, such as 1h
    by: String,
}

pub fn extend(Extend { one, by }: Extend, session: &Session) -> Result<ExitCode, Failure> {
    one.change("extend", &api::Extension { by }, "extended", session)
}

#[derive(clap::Args)]
pub struct Skip {
    #[command(flatten)]
    one: One,
    /// When the occurrence's window starts, as `resplan show` lists it
    occurrence: String,
}

pub fn skip(Skip { one, occurrence }: Skip, session: &Session) -> Result<ExitCode, Failure> {
    let done = format!("skipped on {occurrence}");
    one.change("skip", &api::Skip { occurrence: Typed::Text(occurrence) }, &done, session)
}

#[derive(clap::Args)]
pub struct Move {
    #[command(flatten)]
    one: One,
    /// When the occurrence's window starts, as `resplan show` lists it
    occurrence: String,
    /// The start of its new window
    arrival: String,
    /// The end of that [default: the window keeps its length]
    #[arg(long, value_name = "TIME")]
    deadline: Option<String>,
}

pub fn reschedule(
    Move { one, occurrence, arrival, deadline }: Move,
    session: &Session,
) -> Result<ExitCode, Failure> {
    let done = format!("moved from {occurrence} to {arrival}");
    let (occurrence, arrival) = (Typed::Text(occurrence), Typed::Text(arrival));
    let body = api::Reschedule { occurrence, arrival, deadline: deadline.map(Typed::Text) };
    one.change("move", &body, &done, session)
}

#[derive(clap::Args)]
pub struct End {
    #[command(flatten)]
    one: One,
    /// No window starts at or after this time [default: now]
    before: Option<String>,
}

pub fn end(End { one, before }: End, session: &Session) -> Result<ExitCode, Failure> {
    let done =
        before.as_ref().map_or("ended".to_owned(), |before| format!("set to end before {before}"));
    one.change("end", &api::Ending { before: before.map(Typed::Text) }, &done, session)
}
