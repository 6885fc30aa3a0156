//! The commands that only read.

use std::io;
use std::process::ExitCode;

use resplan::analysis::csv;
use resplan::api::{self, Page, Reservation};
use resplan::client::{Call, ClientError};
use resplan::outcome::{Status, Utc};
use resplan_store::{Interval, Quantity, Time, counted};

use super::{Session, print};
use crate::cli::Failure;

/// `show` lists this many blocks and events, unless asked for all.
const SHOWN: usize = 20;

/// How things stand with a reservation at `now`, in a word.
fn state(reservation: &Reservation, now: Time) -> &'static str {
    let next = print::runs(reservation).find(|(span, _)| span.end > now);
    match (reservation.status, next) {
        (Status::Accepted, _) if reservation.at_risk => "at risk",
        (Status::Accepted, Some((span, _))) if span.contains(now) => "running",
        (Status::Accepted, None) => "over",
        (status, _) => status.as_str(),
    }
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
        let repeats =
            if blocks.iter().any(|block| block.arrival.is_some()) { " (repeats)" } else { "" };
        vec![
            item.id.unwrap_or_default().to_string(),
            item.name.clone(),
            item.user.clone(),
            item.queue.clone(),
            state(item, now).to_owned(),
            session.cell(span.map(|span| Utc(span.start))),
            session.cell(span.map(|span| Utc(span.end))),
            print::places(blocks) + repeats,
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
    for lost in &reservation.lost {
        let reason = lost.reason.as_deref().unwrap_or(&lost.cause);
        print::line(format!("Lost the occurrence of {}: {reason}", lost.arrival.0.in_words(zone)))?;
    }
    let events = read_events(&mut 0, Some(id), session)?;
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

/// The events so far that follow `after`, which moves past them.
fn read_events(
    after: &mut u64,
    reservation: Option<u64>,
    session: &Session,
) -> Result<Vec<api::Event>, ClientError> {
    let mut events = Vec::new();
    loop {
        let call =
            Call::get("/v1/events").with("after", Some(*after)).with("reservation", reservation);
        let page: api::Events = session.client.send(&call)?;
        *after = page.after;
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

#[derive(clap::Args)]
pub struct Active {
    /// A label expression [default: every node]
    labels: Option<String>,
    /// The instant [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
}

pub fn active(Active { labels, at }: Active, session: &Session) -> Result<ExitCode, Failure> {
    let page: Page<api::Active> =
        session.client.send(&Call::get("/v1/active").with("labels", labels).with("at", at))?;
    let header = ["id", "name", "user", "queue", &session.heading("end"), "holds"];
    session.list(&page.items, "Nothing is active.", &header, |item| {
        let api::Affected { id, name, user, queue, end, .. } = item.reservation.clone();
        let holds = item.holds.iter().map(|held| {
            format!("{} on {}", print::amounts(&held.resources), print::partition(&held.partition))
        });
        vec![
            id.to_string(),
            name,
            user,
            queue,
            session.cell(end),
            holds.collect::<Vec<_>>().join("; "),
        ]
    })
}

#[derive(clap::Args)]
pub struct Timeline {
    /// A label expression [default: every node]
    labels: Option<String>,
    /// The start [default: now]
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// The end [default: a week after the start]
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// The most rows; with more changes than that, each row has the peak of its time [default: 56, 1000 with --json, 100000 with --csv]
    #[arg(long, value_name = "COUNT")]
    points: Option<usize>,
    /// Print CSV, with capacity, booked and free of each resource
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

fn quantity(resource: &str, amounts: &api::Amounts) -> String {
    Quantity { resource, amount: amounts.get(resource).copied().unwrap_or(0) }.to_string()
}

/// `3 of 8`, with both in one unit so that they compare at a glance.
fn free_of(resource: &str, room: &api::Room) -> String {
    let [free, capacity] =
        [&room.free, &room.capacity].map(|amounts| amounts.get(resource).copied().unwrap_or(0));
    match resource {
        resplan_store::MEMORY if capacity >= 10 << 10 => {
            format!("{} of {}GiB", free >> 10, capacity >> 10)
        }
        resplan_store::MEMORY => format!("{free} of {capacity}MiB"),
        _ => format!("{free} of {capacity}"),
    }
}

/// The resources that the nodes have, or that are booked, at some time.
fn resources(rooms: &[api::Room]) -> std::collections::BTreeSet<&String> {
    let amounts = rooms.iter().flat_map(|room| room.capacity.iter().chain(&room.booked));
    amounts.filter(|(_, amount)| **amount > 0).map(|(name, _)| name).collect()
}

pub fn timeline(timeline: Timeline, session: &Session) -> Result<ExitCode, Failure> {
    let points = if timeline.csv { Some(100_000) } else { (!session.json).then_some(56) };
    let call = Call::get("/v1/timeline")
        .with("labels", timeline.labels)
        .with("from", timeline.from)
        .with("until", timeline.until)
        .with("points", timeline.points.or(points));
    let rooms = session.client.send::<api::Timeline>(&call)?.items;
    if timeline.csv {
        csv::write_timeline(&rooms, io::stdout().lock())?;
        return Ok(ExitCode::SUCCESS);
    }
    let resources = resources(&rooms);
    let columns = resources.iter().map(|name| format!("free {name}"));
    let header: Vec<_> =
        [session.heading("from"), "until".to_owned()].into_iter().chain(columns).collect();
    session.list(&rooms, "", &header, |room| {
        let free = resources.iter().map(|name| free_of(name, room));
        [session.cell(room.start), session.cell(room.end)].into_iter().chain(free).collect()
    })
}

#[derive(clap::Args)]
pub struct Headroom {
    /// A label expression [default: every node]
    labels: Option<String>,
    /// The start [default: now]
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// The end [default: an hour after the start]
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// A container's size, such as memory=8G,gpu=1, to learn how many you could book
    #[arg(long, short, value_name = "AMOUNTS")]
    resources: Vec<String>,
    /// The queue that you would book them in
    #[arg(long, short, requires = "resources")]
    queue: Option<String>,
}

pub fn headroom(headroom: Headroom, session: &Session) -> Result<ExitCode, Failure> {
    let call = Call::get("/v1/headroom")
        .with("labels", headroom.labels)
        .with("from", headroom.from)
        .with("until", headroom.until)
        .with("resources", Some(headroom.resources.join(",")).filter(|size| !size.is_empty()))
        .with("queue", headroom.queue);
    let answer: api::Headroom = session.client.send(&call)?;
    if session.json {
        return print::json([answer]);
    }
    let room = &answer.room;
    let span = Interval::new(room.start.0, room.end.0).in_words(session.zone());
    print::line(format!("On `{}` {span}, at the tightest:", answer.labels))?;
    let rows = resources(std::slice::from_ref(room)).into_iter().map(|name| {
        let amounts =
            [&room.capacity, &room.booked, &room.free].map(|amounts| quantity(name, amounts));
        [name.clone()].into_iter().chain(amounts).collect()
    });
    print::table(&["", "capacity", "booked", "free"], rows)?;
    if let Some(count) = answer.containers {
        print::line(format!(
            "You could book {} of that size for all of that time.",
            counted(count, "container")
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}
