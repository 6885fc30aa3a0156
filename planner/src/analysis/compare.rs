//! The same requests on two clusters, side by side.

use std::collections::{BTreeMap, BTreeSet};

use chrono_tz::Tz;
use resplan_store::{InMemoryPlan, Interval, LabelExpression, Name, Time};
use serde::Serialize;

use super::{Sheet, extent, hours};
use crate::outcome::{Status, Utc};
use crate::replay::{Entry, Replay};
use crate::report::{FIGURES, Summary, first_few};

/// No more requests than this are named in a sentence.
const NAMED: usize = 5;

/// What another cluster would change.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The start of the time over which utilisation is measured.
    pub from: Utc,
    /// Its end.
    pub until: Utc,
    /// The first cluster, then the other.
    pub clusters: [Side; 2],
    /// The requests that hold a place only on the other cluster.
    pub gained: Vec<Name>,
    /// Those that hold one only on the first.
    pub lost: Vec<Name>,
    #[serde(skip)]
    zone: Option<Tz>,
}

/// How the requests fared on one cluster.
#[derive(Clone, Debug, Serialize)]
pub struct Side {
    /// The cluster's file.
    pub name: String,
    /// The totals. Work is in hours of the first cluster on both sides.
    #[serde(flatten)]
    pub summary: Summary,
    /// By label, with `ALL` and `NO_LABEL`.
    pub labels: Vec<LabelFigures>,
}

/// How the nodes of one label fared.
#[derive(Clone, Debug, Serialize)]
pub struct LabelFigures {
    /// The label.
    pub label: String,
    /// How many nodes carry it.
    pub nodes: i64,
    /// The rejected requests whose failing stage could have run on some of them.
    pub rejected: usize,
    /// The percentage that is booked of each resource that they have.
    pub utilisation: BTreeMap<Name, f64>,
}

impl Comparison {
    /// Compares two named replays of the same requests. Endless series count as far as `until`.
    pub fn of(sides: [(&str, &Replay); 2], until: Time) -> Self {
        let [first, other] = sides.map(|(_, replay)| replay);
        let plans = [first.plan(), other.plan()];
        let range = plans.into_iter().filter_map(extent).reduce(Interval::hull);
        let range = range.unwrap_or(Interval::at(first.now()));
        let names: BTreeSet<_> = plans.iter().flat_map(|it| it.layout().labels().keys()).collect();
        let labels: Vec<_> = [LabelExpression::all(), LabelExpression::no_label()]
            .into_iter()
            .chain(names.into_iter().filter_map(|name| name.parse().ok()))
            .filter(|labels| plans.iter().any(|plan| nodes(plan, labels) > 0))
            .collect();
        let clusters = sides.map(|(name, replay)| Side {
            name: name.to_owned(),
            summary: Summary::measured_on(first.plan().layout(), replay, until),
            labels: labels.iter().map(|labels| figures(replay, labels, range)).collect(),
        });
        let holds = |replay: &Replay, entry: &Entry| {
            entry.rejection.is_none() && replay.outcome(entry, until).status == Status::Accepted
        };
        let (mut gained, mut lost) = (Vec::new(), Vec::new());
        for (before, after) in first.entries().iter().zip(other.entries()) {
            match (holds(first, before), holds(other, after)) {
                (false, true) => gained.push(before.request.name.clone()),
                (true, false) => lost.push(before.request.name.clone()),
                _ => {}
            }
        }
        let zone = first.plan().layout().settings().timezone;
        Self { from: Utc(range.start), until: Utc(range.end), clusters, gained, lost, zone }
    }

    /// The totals and the labels, for a person.
    pub fn sheets(&self) -> [Sheet; 2] {
        [self.totals(), self.by_label()]
    }

    fn totals(&self) -> Sheet {
        let [first, other] = &self.clusters;
        let row = |(title, decimals, figure): (&str, usize, fn(&Summary) -> f64)| {
            let (before, after) = (figure(&first.summary), figure(&other.summary));
            let is_same = (after - before).abs() < 0.005;
            let change =
                if is_same { String::new() } else { format!("{:+.decimals$}", after - before) };
            vec![
                title.into(),
                format!("{before:.decimals$}"),
                format!("{after:.decimals$}"),
                change,
            ]
        };
        let only_on = |side: &Side, names: &[Name]| {
            let shown = first_few(names.iter().map(|it| format!("`{it}`")), NAMED);
            (!names.is_empty()).then(|| format!("Accepted only on {}: {shown}.", side.name))
        };
        let unit = format!("Work is in hours of the whole of {}.", first.name);
        let notes = [Some(unit), only_on(other, &self.gained), only_on(first, &self.lost)];
        Sheet {
            title: "Requests".into(),
            columns: vec![String::new(), first.name.clone(), other.name.clone(), "change".into()],
            rows: FIGURES.map(row).into(),
            notes: notes.into_iter().flatten().collect(),
        }
    }

    fn by_label(&self) -> Sheet {
        let [first, other] = &self.clusters;
        let pair = |a: String, b: String| if a == b { a } else { format!("{a} → {b}") };
        let row = |(a, b): (&LabelFigures, &LabelFigures)| {
            let both = a.utilisation.iter().chain(&b.utilisation);
            let fullest = both.max_by(|a, b| a.1.total_cmp(b.1)).map(|(resource, _)| resource);
            let percent = |it: &LabelFigures| {
                let percent = fullest.and_then(|resource| it.utilisation.get(resource));
                percent.map_or("-".into(), |percent| format!("{percent:.1}%"))
            };
            vec![
                a.label.clone(),
                pair(a.nodes.to_string(), b.nodes.to_string()),
                pair(a.rejected.to_string(), b.rejected.to_string()),
                pair(percent(a), percent(b)),
                fullest.map(Name::to_string).unwrap_or_default(),
            ]
        };
        Sheet {
            title: format!("Labels: {} → {}", first.name, other.name),
            columns: ["label", "nodes", "rejected", "utilisation", "of"].map(Into::into).into(),
            rows: first.labels.iter().zip(&other.labels).map(row).collect(),
            notes: vec![
                "A rejected request counts for every label that it could have run on.".into(),
                format!(
                    "Utilisation is that of the fullest resource, {}.",
                    Interval::new(self.from.0, self.until.0).in_words(self.zone)
                ),
            ],
        }
    }
}

fn nodes(plan: &InMemoryPlan, labels: &LabelExpression) -> i64 {
    plan.layout().pools_matching(labels).map(|pool| pool.nodes).sum()
}

fn figures(replay: &Replay, labels: &LabelExpression, range: Interval) -> LabelFigures {
    let (plan, layout) = (replay.plan(), replay.plan().layout());
    let (capacity, free) = (plan.capacity(labels, range), plan.available(labels, range));
    let utilisation = layout.resources().iter().enumerate().filter_map(|(column, resource)| {
        let [capacity, free] = [&capacity, &free]
            .map(|line| line.runs().map(|(span, row)| hours(span, row[column])).sum::<f64>());
        (capacity > 0.0).then(|| (resource.clone(), (100.0 * (1.0 - free / capacity)).max(0.0)))
    });
    let here: Vec<_> = layout.pools_matching(labels).collect();
    let rejections = replay.entries().iter().filter_map(|entry| entry.rejection.as_ref());
    let rejected = rejections.filter(|it| {
        let stage = it.request.stages.get(it.refusal.stage);
        let needs = || stage.into_iter().flat_map(|stage| stage.resources.iter());
        here.iter().any(|pool| {
            it.refusal.labels.matches(&pool.kind.labels)
                && needs().all(|(name, amount)| amount == 0 || pool.kind.resources.get(name) > 0)
        })
    });
    LabelFigures {
        label: labels.to_string(),
        nodes: nodes(plan, labels),
        rejected: rejected.count(),
        utilisation: utilisation.collect(),
    }
}
