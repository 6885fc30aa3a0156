//! What a report holds. web/types.d.ts describes the same forms for the page that reads them.

use std::io::{self, Write};

use resplan_store::{Booking, Interval, Name, Resources, Standing, Time};
use serde::Serialize;

use crate::analysis::shortfall::Shortfalls;
use crate::api::Shortfall;
use crate::input::RequestBody;
use crate::outcome::{Outcome, Utc};
use crate::replay::{Entry, Replay};

/// All that the first view needs. Times are epoch milliseconds, and amounts follow `resources`.
#[derive(Serialize)]
struct Plan<'a> {
    now: i64,
    timezone: Option<&'static str>,
    resources: &'a [Name],
    labels: Vec<&'a Name>,
    pools: Vec<Pool<'a>>,
    reservations: Vec<Reservation<'a>>,
    /// The id and name of each, the latest first.
    refusals: Vec<(u64, &'a str)>,
    shortfalls: Vec<Shortfall>,
}

#[derive(Serialize)]
struct Pool<'a> {
    labels: &'a [Name],
    nodes: i64,
    size: Vec<i64>,
    /// Start, end and number of nodes.
    away: Vec<(i64, i64, i64)>,
}

#[derive(Serialize)]
struct Reservation<'a> {
    id: u64,
    name: &'a str,
    user: &'a str,
    queue: &'a str,
    repeats: bool,
    /// Name, labels and size.
    stages: Vec<(Option<&'a str>, &'a str, Vec<i64>)>,
    bookings: Vec<Placement>,
}

/// The window, whether the place is lost, and blocks of stage, pool, start, end and containers.
#[derive(Serialize)]
struct Placement(i64, i64, bool, Vec<(usize, usize, i64, i64, u32)>);

impl From<&Booking> for Placement {
    fn from(booking: &Booking) -> Self {
        let blocks = booking.blocks().iter().map(|it| {
            (it.stage, it.pool.index(), it.span.start.millis(), it.span.end.millis(), it.containers)
        });
        let (window, is_lost) = (booking.window, booking.standing != Standing::Held);
        Self(window.start.millis(), window.end.millis(), is_lost, blocks.collect())
    }
}

/// A reservation as the HTTP API has it, and its moves.
#[derive(Serialize)]
struct Details<'a> {
    id: u64,
    user: &'a str,
    queue: &'a str,
    submitted: Utc,
    request: RequestBody,
    #[serde(flatten)]
    outcome: Outcome<'a>,
}

pub(super) fn write_plan(replay: &Replay, out: impl Write) -> io::Result<()> {
    let layout = replay.plan().layout();
    let amounts = |size: &Resources| layout.resources().iter().map(|it| size.get(it)).collect();
    let pools = layout.pools().iter().map(|pool| {
        let short = pool.up.runs(Interval::ALWAYS).filter(|(_, up)| up[0] < pool.nodes);
        let away =
            short.map(|(span, up)| (span.start.millis(), span.end.millis(), pool.nodes - up[0]));
        let (labels, size) = (pool.kind.labels.as_slice(), amounts(&pool.kind.resources));
        Pool { labels, nodes: pool.nodes, size, away: away.collect() }
    });
    let played = || (1..).map_while(|id| Some((id, entry(replay, id)?)));
    let reservations =
        played().filter(|(_, entry)| entry.rejection.is_none()).map(|(id, entry)| {
            let request = &entry.request;
            let stages = request.stages.iter().map(|stage| {
                (
                    stage.name.as_deref(),
                    request.labels_of(stage).as_str(),
                    amounts(&stage.resources),
                )
            });
            let bookings = entry.id.into_iter().flat_map(|id| replay.plan().bookings_of(id));
            Reservation {
                id,
                name: &request.name,
                user: &request.user,
                queue: request.queue_name(),
                repeats: request.repeat.is_some(),
                stages: stages.collect(),
                bookings: bookings.map(|booking| (&**booking).into()).collect(),
            }
        });
    let refusals = played().filter(|(_, entry)| entry.rejection.is_some());
    let mut refusals: Vec<_> = refusals.map(|(id, entry)| (id, &*entry.request.name)).collect();
    refusals.reverse();
    let plan = Plan {
        now: replay.now().millis(),
        timezone: layout.settings().timezone.map(|zone| zone.name()),
        resources: layout.resources(),
        labels: layout.labels().keys().collect(),
        pools: pools.collect(),
        reservations: reservations.collect(),
        refusals,
        shortfalls: Shortfalls::of(replay).ranked(),
    };
    Ok(serde_json::to_writer(out, &plan)?)
}

/// Writes a line for each request, in the order of their ids, which count from 1.
pub(super) fn write_details(replay: &Replay, until: Time, mut out: impl Write) -> io::Result<()> {
    for (id, entry) in (1..).map_while(|id| Some((id, entry(replay, id)?))) {
        let details = Details {
            id,
            user: &entry.request.user,
            queue: entry.request.queue_name(),
            submitted: Utc(entry.submitted),
            request: entry.request.definition().into(),
            outcome: replay.outcome(entry, until),
        };
        serde_json::to_writer(&mut out, &details)?;
        out.write_all(b"\n")?;
    }
    Ok(())
}

fn entry(replay: &Replay, id: u64) -> Option<&Entry> {
    replay.entry(resplan_store::ReservationId(id))
}
