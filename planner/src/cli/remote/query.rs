//! `resplan list` and `resplan show`.

use std::io;
use std::process::ExitCode;

use resplan::analysis::csv;
use resplan::api::Reservation;
use resplan::client::Call;
use resplan::outcome::{Status, Utc};
use resplan::server::schedule_of;
use resplan_store::{Interval, Time, counted};

use super::events::history;
use super::{Session, print};
use crate::cli::Failure;

/// `show` lists this many blocks and events, unless asked for all.
const SHOWN: usize = 20;
/// And this many lost occurrences, each of which takes a sentence.
const SHOWN_LOST: usize = 3;

/// How things stand with a reservation at `now`, in a word.
fn state(reservation: &Reservation, now: Time) -> &'static str {
    let next = print::runs(reservation).find(|(span, _)| span.end > now);
    match (reservation.status, next) {
        (Status::Accepted, _) if reservation.at_risk => "at risk",
        (Status::Accepted, Some((span, _))) if span.contains(now) => "running",
        (Status::Accepted, None) if print::lost_ahead(reservation, now) > 0 => "no place",
        (Status::Accepted, None) if !recurs_after(reservation, now) => "over",
        (status, _) => status.as_str(),
    }
}

/// A series may go on beyond the occurrences that are booked.
fn recurs_after(reservation: &Reservation, now: Time) -> bool {
    let schedule = schedule_of(reservation.request.get());
    schedule.is_some_and(|schedule| schedule.windows(Interval::since(now)).next().is_some())
}

#[derive(clap::Args)]
pub struct List {
    /// Also what is over, cancelled or rejected
    #[arg(long, short)]
    all: bool,
    /// Only those of this user
    #[arg(long, short)]
    user: Option<String>,
    /// Only those of this queue
    #[arg(long, short)]
    queue: Option<String>,
    /// Only those of this name
    #[arg(long)]
    name: Option<String>,
    /// Only those that are accepted, rejected, evicted or cancelled, past ones included
    #[arg(long)]
    status: Option<String>,
    /// Only those that end after this time [default: now]
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// Only those that start before this time
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Only this many, the newest first
    #[arg(long, value_name = "COUNT")]
    last: Option<usize>,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

pub fn list(list: List, session: &Session) -> Result<ExitCode, Failure> {
    let status = list.status.or(list.all.then(|| "all".to_owned()));
    let from = list.from.or((status.is_none() && list.until.is_none()).then(|| "now".to_owned()));
    let call = Call::get("/v1/reservations")
        .with("limit", list.last.or(Some(1000)))
        .flag("newest_first", list.last.is_some())
        .with("user", list.user)
        .with("queue", list.queue)
        .with("name", list.name)
        .with("status", status)
        .with("from", from)
        .with("until", list.until);
    let items = session.client.items(call).take(list.last.unwrap_or(usize::MAX));
    if list.csv {
        let mut csv = csv::List::new(io::stdout().lock())?;
        for item in items {
            csv.add(&item?)?;
        }
        csv.finish()?;
        return Ok(ExitCode::SUCCESS);
    }
    let (items, now): (Vec<Reservation>, _) =
        (items.collect::<Result<_, _>>()?, session.status()?.now.0);
    let header =
        ["id", "name", "user", "queue", "state", &session.heading("start"), "end", "holds"];
    session.list(&items, "No reservations.", &header, |item| {
        let next = print::runs(item).find(|(span, _)| span.end > now);
        let (span, blocks) = next.or_else(|| print::runs(item).last()).unzip();
        let blocks = blocks.unwrap_or_default();
        let repeats = match print::lost_ahead(item, now) {
            0 if blocks.iter().all(|block| block.arrival.is_none()) => String::new(),
            0 => " (repeats)".to_owned(),
            lost => format!(" (repeats, {lost} lost)"),
        };
        vec![
            item.id.unwrap_or_default().to_string(),
            item.name.clone(),
            item.user.clone(),
            item.queue.clone(),
            state(item, now).to_owned(),
            session.cell(span.map(|span| Utc(span.start))),
            session.cell(span.map(|span| Utc(span.end))),
            (print::places(blocks) + &repeats).trim_start().to_owned(),
        ]
    })
}

#[derive(clap::Args)]
pub struct Show {
    /// The reservation
    id: u64,
    /// List every block and event, however many
    #[arg(long, short)]
    all: bool,
}

pub fn show(Show { id, all }: Show, session: &Session) -> Result<ExitCode, Failure> {
    let reservation: Reservation = session.client.send(&Call::get("/v1/reservations").at(id))?;
    if session.json {
        return print::json([reservation]);
    }
    let (now, zone, most) =
        (session.status()?.now.0, session.zone(), if all { usize::MAX } else { SHOWN });
    let Reservation { name, user, queue, .. } = &reservation;
    print::line(format!("{id} `{name}` of {user} in queue {queue}: {}", state(&reservation, now)))?;
    print::yarn_queue(&reservation)?;
    session.explain(&reservation)?;
    if let Some(definition) = print::definition(&reservation) {
        let window = Interval::new(
            definition
                .arrival
                .unwrap_or(resplan_store::Step::default().floor(reservation.submitted.0)),
            definition.deadline,
        );
        let terms = [
            Some(format!("Window {}", window.in_words(zone))),
            definition.repeat.as_ref().map(|repeat| format!("repeating by {}", repeat.rule)),
            definition
                .repeat
                .as_ref()
                .and_then(|repeat| repeat.ends_before)
                .map(|end| format!("ending before {}", end.in_words(zone))),
            (!definition.movable).then(|| "pinned".to_owned()),
            (definition.priority != 0).then(|| format!("priority {}", definition.priority)),
        ];
        print::line(terms.into_iter().flatten().collect::<Vec<_>>().join(", "))?;
        for (index, stage) in definition.stages.iter().enumerate().take(most) {
            let labels = stage.labels.as_ref().or(definition.labels.as_ref());
            let labels = labels.map(|labels| format!(" on `{labels}`")).unwrap_or_default();
            let containers = counted(stage.containers, "container");
            print::line(format!(
                "Stage {index}: {containers} of {} for {}{labels}",
                stage.resources, stage.duration
            ))?;
        }
    }
    show_blocks(&reservation, now, most, session)?;
    show_lost(id, &reservation, now, all, session)?;
    let events = history(id, session)?;
    if !events.is_empty() {
        print::line("")?;
        let latest = events[events.len().saturating_sub(most)..].iter();
        let rows = latest.map(|event| {
            vec![session.cell(event.at), print::word(event.kind), session.detail(event)]
        });
        print::table(&["history", "", ""], rows)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn show_blocks(
    reservation: &Reservation,
    now: Time,
    most: usize,
    session: &Session,
) -> Result<(), Failure> {
    let blocks = reservation.allocation.as_deref().unwrap_or_default();
    let Some(first) = blocks.first() else { return Ok(()) };
    let past = blocks.iter().take_while(|block| block.end.0 <= now).count();
    let shown = blocks.iter().skip(past.min(blocks.len().saturating_sub(most))).take(most);
    let skipped = usize::from(first.arrival.is_none());
    let rows = shown.map(|block| {
        let cells = [
            session.cell(block.arrival),
            block.stage.to_string(),
            session.cell(block.start),
            session.cell(block.end),
            print::places(std::slice::from_ref(block)),
        ];
        cells[skipped..].to_vec()
    });
    print::line("")?;
    print::table(
        &["occurrence", "stage", &session.heading("start"), "end", "holds"][skipped..],
        rows,
    )?;
    if blocks.len() > most {
        print::line(format!("... and {} more; --all shows them", blocks.len() - most))?;
    }
    Ok(())
}

fn show_lost(
    id: u64,
    reservation: &Reservation,
    now: Time,
    all: bool,
    session: &Session,
) -> io::Result<()> {
    let (count, ahead) = (reservation.lost.len(), print::lost_ahead(reservation, now));
    let most = if all { count } else { count.min(SHOWN_LOST) };
    for lost in reservation.lost.iter().skip(count - ahead.max(most)).take(most) {
        let (arrival, reason) = (lost.arrival.0.in_words(session.zone()), lost.reason.as_ref());
        print::line(format!(
            "Lost the occurrence of {arrival}: {}",
            reason.unwrap_or(&lost.cause)
        ))?;
    }
    if count > most {
        print::line(format!("... and {} more; --all shows them", count - most))?;
    }
    if ahead > 0 {
        print::line(format!(
            "`resplan update {id}` books lost occurrences again where there is room."
        ))?;
    }
    Ok(())
}
