//! `resplan events`.

use std::process::ExitCode;

use resplan::api;
use resplan::client::{Call, ClientError};

use super::{Session, print};
use crate::cli::Failure;

/// All that has happened to a reservation so far.
pub fn history(id: u64, session: &Session) -> Result<Vec<api::Event>, ClientError> {
    let (mut events, mut after) = (Vec::new(), 0);
    loop {
        let call = Call::get("/v1/events").with("after", Some(after)).with("reservation", Some(id));
        let page: api::Events = session.client.send(&call)?;
        after = page.after;
        events.extend(page.items);
        if !page.more {
            return Ok(events);
        }
    }
}

#[derive(clap::Args)]
pub struct Events {
    /// Only those of this reservation
    id: Option<u64>,
    /// Start after the event of this number [default: the oldest; with --follow, the present]
    #[arg(long, value_name = "NUMBER")]
    after: Option<u64>,
    /// Keep printing them as they happen
    #[arg(long, short)]
    follow: bool,
}

pub fn events(
    Events { id, after, follow }: Events,
    session: &Session,
) -> Result<ExitCode, Failure> {
    let mut after = after.unwrap_or(if follow { session.status()?.last_event } else { 0 });
    loop {
        let call = Call::get("/v1/events").with("after", Some(after)).with("reservation", id);
        let page: api::Events = session.client.send(&call.with("wait", follow.then_some("30s")))?;
        if session.json {
            print::json(&page.items)?;
        }
        for event in page.items.iter().filter(|_| !session.json) {
            let (at, kind, detail) =
                (session.cell(event.at), print::word(event.kind), session.detail(event));
            let api::Affected { id, name, .. } = &event.reservation;
            print::line(format!("{at:<19}  {kind:<9}  {id} `{name}` {detail}").trim_end())?;
        }
        if !follow && !page.more {
            return Ok(ExitCode::SUCCESS);
        }
        after = page.after;
    }
}
