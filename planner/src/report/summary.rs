//! The figures of a replay.

use resplan_agents::Cause;
use resplan_store::{Interval, Layout, Time};
use serde::Serialize;

use crate::analysis::Sheet;
use crate::replay::{Entry, Replay};
use crate::system::HORIZON_OCCURRENCES;

/// How a replay went, in figures. A series is one request, and its work is that of its occurrences.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    /// The requests that have been played.
    pub requests: usize,
    /// Those that hold their place.
    pub accepted: usize,
    /// Those rejected because others had the room.
    pub busy: usize,
    /// Those rejected by a share or a limit.
    pub policy: usize,
    /// Those that the empty cluster could not run.
    pub never_fits: usize,
    /// The one-offs that lost their place to an outage.
    pub evicted: usize,
    /// The occurrences of accepted series that lost their place or never found one.
    pub lost_occurrences: usize,
    /// How often a booking was moved.
    pub moves: usize,
    /// All the [work](resplan_store::Layout::work) that was asked for, in cluster-hours.
    pub offered_work: f64,
    /// The part of it that was rejected, evicted or missed.
    pub lost_work: f64,
}

/// A title, the decimals to show, and how to get the figure.
type Figure = (&'static str, usize, fn(&Summary) -> f64);

/// The rows of a table of summaries.
pub(crate) const FIGURES: [Figure; 8] = [
    ("Accepted", 0, |it| it.accepted as f64),
    ("Rejected: busy", 0, |it| it.busy as f64),
    ("Rejected: policy", 0, |it| it.policy as f64),
    ("Rejected: never fits", 0, |it| it.never_fits as f64),
    ("Evicted", 0, |it| it.evicted as f64),
    ("Moves", 0, |it| it.moves as f64),
    ("Accepted work", 2, |it| it.offered_work - it.lost_work),
    ("Lost work, percent", 2, Summary::lost_percent),
];

impl Summary {
    /// The figures of what has been played. Endless series count as far as `until`.
    pub fn of(replay: &Replay, until: Time) -> Self {
        Self::measured_on(replay.plan().layout(), replay, until)
    }

    /// The same with work in hours of the cluster that has `layout`, so that clusters compare.
    pub(crate) fn measured_on(layout: &Layout, replay: &Replay, until: Time) -> Self {
        let (plan, mut summary) = (replay.plan(), Self::default());
        for (entry, id) in replay.entries().iter().filter_map(|entry| Some((entry, entry.id?))) {
            let (mut asked, mut lost) = (0, 0);
            if let Some(rejection) = &entry.rejection {
                *match rejection.refusal.cause {
                    Cause::Busy => &mut summary.busy,
                    Cause::Policy => &mut summary.policy,
                    Cause::NeverFits => &mut summary.never_fits,
                } += 1;
                asked = occurrences(entry, until);
                lost = asked;
            } else {
                let end = counted_until(entry, until);
                for booking in plan.bookings_of(id) {
                    lost += usize::from(booking.standing.is_lost());
                    asked += usize::from(
                        booking.standing.is_lost() || booking.id.occurrence() < Some(end),
                    );
                }
                let is_series = entry.request.repeat.is_some();
                summary.lost_occurrences += if is_series { lost } else { 0 };
                *(if is_series || lost == 0 {
                    &mut summary.accepted
                } else {
                    &mut summary.evicted
                }) += 1;
            }
            let work = layout.work(&entry.request);
            summary.requests += 1;
            summary.moves += entry.moves.len();
            summary.offered_work += work * asked as f64;
            summary.lost_work += work * lost as f64;
        }
        summary
    }

    /// The figures as a table.
    pub fn sheet(&self) -> Sheet {
        let rows = FIGURES.map(|(title, decimals, figure)| {
            vec![title.to_owned(), format!("{:.decimals$}", figure(self))]
        });
        let notes = vec!["Work is in hours of the whole cluster.".into()];
        Sheet { title: "Requests".into(), columns: Vec::new(), rows: rows.into(), notes }
    }

    /// The requests that were rejected, whatever the cause.
    pub fn rejected(&self) -> usize {
        self.busy + self.policy + self.never_fits
    }

    /// The lost work, in percent of what was offered; zero if nothing was.
    pub fn lost_percent(&self) -> f64 {
        if self.offered_work > 0.0 { 100.0 * self.lost_work / self.offered_work } else { 0.0 }
    }
}

pub(super) fn is_endless(entry: &Entry) -> bool {
    entry.request.schedule().is_some_and(|schedule| schedule.last_start().is_none())
}

fn counted_until(entry: &Entry, until: Time) -> Time {
    if is_endless(entry) { until } else { Time::MAX }
}

/// How many bookings a rejected request would have had; at least one.
fn occurrences(entry: &Entry, until: Time) -> usize {
    entry.request.schedule().map_or(1, |schedule| {
        let starts = Interval::new(entry.submitted, counted_until(entry, until));
        schedule.windows(starts).take(HORIZON_OCCURRENCES).count().max(1)
    })
}
