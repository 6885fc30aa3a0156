//! `resplan active`, `resplan timeline` and `resplan headroom`.

use std::io;
use std::process::ExitCode;

use resplan::analysis::csv;
use resplan::api::{self, Page};
use resplan::client::Call;
use resplan_store::{Interval, Quantity, counted};

use super::{Session, print};
use crate::cli::Failure;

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
