//! `resplan run`.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use resplan::api::{Block, Events, Reservation, ServerStatus};
use resplan::client::Call;
use resplan::outcome::{Status, Utc};
use resplan::server::schedule_of;
use resplan_store::{Duration, Interval, Time};

use super::{Session, print};
use crate::cli::Failure;

const LONGEST_POLL: Duration = Duration::seconds(30);
const RETRY: std::time::Duration = std::time::Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Run {
    /// The reservation; of a series, the occurrence that is running or next
    id: u64,
    /// Wait for this stage, from 0, and not for the first to start
    #[arg(long, value_name = "INDEX")]
    stage: Option<usize>,
    /// The command, which gets RESPLAN_QUEUE, RESPLAN_LABELS, RESPLAN_END and more
    #[arg(trailing_var_arg = true, required = true)]
    command: Vec<OsString>,
}

pub fn run(run: Run, session: &Session) -> Result<ExitCode, Failure> {
    session.status()?;
    let mut said = String::new();
    let environment = loop {
        match look(&run, &mut said, session) {
            Ok(Some(environment)) => break environment,
            Ok(None) => {}
            Err(Failure::Client(error)) if error.is_passing() => {
                say(format!("{error}; still trying"), &mut said);
                std::thread::sleep(RETRY);
            }
            Err(failure) => return Err(failure),
        }
    };
    let error = Command::new(&run.command[0]).args(&run.command[1..]).envs(environment).exec();
    Failure::Other(format!("cannot run {}: {error}", run.command[0].display())).tell();
    Ok(ExitCode::from(if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 }))
}

fn say(news: String, said: &mut String) {
    if news != *said {
        eprintln!("resplan: {news}");
        *said = news;
    }
}

type Environment = Vec<(&'static str, String)>;

/// The command's environment if the reservation has started by the server's clock. If it has not,
/// this waits until it is due to, or until something happens to it.
fn look(run: &Run, said: &mut String, session: &Session) -> Result<Option<Environment>, Failure> {
    let (id, client) = (run.id, &session.client);
    let status: ServerStatus = client.send(&Call::get("/v1/status"))?;
    let mut reservation: Reservation = client.send(&Call::get("/v1/reservations").at(id))?;
    if reservation.status != Status::Accepted {
        let reason = reservation.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
        return Err(Failure::Other(format!(
            "reservation {id} was {}{reason}",
            reservation.status.as_str()
        )));
    }
    if let Some((stage, blocks)) = run.stage.zip(reservation.allocation.as_mut()) {
        let has_blocks = !blocks.is_empty();
        blocks.retain(|block| block.stage == stage);
        if has_blocks && blocks.is_empty() {
            return Err(Failure::Other(format!(
                "reservation {id} holds nothing for a stage {stage}"
            )));
        }
    }
    let now = status.now.0;
    let next =
        print::runs(&reservation).filter(|(span, _)| span.end > now).min_by_key(|(span, _)| *span);
    let wait = |start: Time, said: &mut String| {
        let words = start.in_words(session.zone());
        say(format!("waiting for reservation {id} to start at {words}"), said);
        let poll = Call::get("/v1/events").with("reservation", Some(id));
        let poll = poll.with("after", Some(status.last_event));
        client.send::<Events>(&poll.with("wait", Some((start - now).min(LONGEST_POLL))))?;
        Ok(None)
    };
    let Some((span, blocks)) = next else {
        // A series is booked only some weeks ahead.
        let schedule = schedule_of(reservation.request.get());
        let blocks = reservation.allocation.iter().flatten().filter_map(|block| block.arrival);
        let settled: Vec<_> = blocks.chain(reservation.lost.iter().map(|it| it.arrival)).collect();
        let is_open = |window: &Interval| !settled.contains(&Utc(window.start));
        let window = schedule
            .and_then(|it| it.windows(Interval::since(Interval::at(now).end)).find(is_open));
        return wait(
            window.ok_or_else(|| Failure::Other(format!("reservation {id} is over")))?.start,
            said,
        );
    };
    if span.contains(now) {
        // Until the follower has been there, YARN would refuse the queue's name.
        let since = span.start.max(reservation.submitted.0);
        let is_followed = status.follower.agreed_at.is_some_and(|agreed| agreed.0 > since);
        if let Some(queue) = reservation.yarn_queue.as_ref().filter(|_| !is_followed) {
            say(format!("waiting for YARN to have {queue}"), said);
            std::thread::sleep(RETRY);
            return Ok(None);
        }
        return Ok(Some(environment(&reservation, span, blocks)));
    }
    wait(span.start, said)
}

fn environment(reservation: &Reservation, span: Interval, blocks: &[Block]) -> Environment {
    let partitions: BTreeSet<_> = blocks
        .iter()
        .map(|block| print::partition(&block.partition).replace('+', " && "))
        .collect();
    let mut environment = vec![
        ("RESPLAN_RESERVATION", reservation.id.unwrap_or_default().to_string()),
        ("RESPLAN_QUEUE", reservation.queue.clone()),
        ("RESPLAN_LABELS", Vec::from_iter(partitions).join(" || ")),
        (
            "RESPLAN_CONTAINERS",
            blocks.iter().map(|block| u64::from(block.containers)).sum::<u64>().to_string(),
        ),
        ("RESPLAN_START", span.start.to_string()),
        ("RESPLAN_END", span.end.to_string()),
    ];
    if let Some(queue) = &reservation.yarn_queue {
        let first = blocks.iter().min_by_key(|block| (block.start.0, block.stage));
        let label = first.map(|block| block.partition.concat()).unwrap_or_default();
        environment.extend([("RESPLAN_YARN_QUEUE", queue.clone()), ("RESPLAN_YARN_LABEL", label)]);
    }
    environment
}
