//! The nearest changes to a rejected request that would be accepted.
//!
//! Each is found by admitting variants on a copy of the plan. The copy moves nothing, which keeps
//! rejection quick, and what it accepts every agent accepts.

use std::collections::BTreeSet;
use std::sync::Arc;

use resplan_agents::{Agent, Ask, Cause, Obstacle, Refusal};
use resplan_store::{
    Booking, Definition, Duration, Edit, Interpreter, LabelExpression, LabelSet, Layout, Name,
    Request, ReservationId, Stage, Time,
};

use super::amend::check_started_part;
use super::{Rejection, ReservationSystem};

/// A later deadline is looked for no further than this past the one that was asked for.
const LATEST_DEADLINE: Duration = Duration::days(366);

const MOST_OFFERS: usize = 3;

/// A request that would be accepted in place of a rejected one.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    /// How it differs.
    pub kind: OfferKind,
    /// The whole request, changed.
    pub definition: Definition,
}

/// How an [`Offer`] differs from what was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OfferKind {
    /// It has a later `deadline`.
    LaterDeadline,
    /// Its `stages` have fewer containers.
    FewerContainers,
    /// Its `labels`, or those of its `stages`, match more nodes.
    WiderLabels,
    /// It is the series without the occurrences that clash, in `skip`.
    SkipClashes,
    /// It is the series up to the first clash, in `ends_before`.
    EndEarly,
}

impl ReservationSystem {
    pub(super) fn offers(&self, id: ReservationId, rejection: &Rejection, now: Time) -> Vec<Offer> {
        let request = &*rejection.request;
        match rejection.clashes.first() {
            Some(&first) => self.series_offers(id, rejection, first, now),
            None if rejection.refusal.cause == Cause::NeverFits || request.repeat.is_some() => {
                Vec::new()
            }
            None => Trial { system: self.scratch(Agent::Greedy), id, request, now }
                .offers(&rejection.refusal),
        }
    }

    /// To skip the clashes; failing that, to end before the `first`, or whatever would get that
    /// one accepted and does for the others too.
    fn series_offers(
        &self,
        id: ReservationId,
        rejection: &Rejection,
        first: Time,
        now: Time,
    ) -> Vec<Offer> {
        let is_accepted = |offer: &Offer| {
            let mut system = self.scratch(self.agent);
            system
                .check(offer.definition.clone(), now)
                .is_ok_and(|request| matches!(system.book(id, request, now), Ok(Ok(()))))
        };
        let offer = |kind| move |definition| Offer { kind, definition };
        let skipping = self.without_clashes(rejection).map(offer(OfferKind::SkipClashes));
        if let Some(skipping) = skipping.filter(is_accepted) {
            return vec![skipping];
        }
        let ending = until_first_clash(rejection).map(offer(OfferKind::EndEarly));
        let offers = self.offers_for_occurrence(rejection, first, now).into_iter().chain(ending);
        offers.filter(is_accepted).take(MOST_OFFERS).collect()
    }

    /// The series, changed in the ways that make room for its occurrence at `start`.
    fn offers_for_occurrence(&self, rejection: &Rejection, start: Time, now: Time) -> Vec<Offer> {
        let series = rejection.request.definition();
        let length = series.deadline - series.arrival.unwrap_or(now);
        let (arrival, deadline) = (Some(start), start + length);
        let alone = Definition { arrival, deadline, repeat: None, ..series.clone() };
        let Ok(request) = self.check(alone, now) else { return Vec::new() };
        let system = self.scratch(Agent::Greedy);
        let mut offers =
            Trial { system, id: self.next_id, request: &request, now }.offers(&rejection.refusal);
        for Offer { definition, .. } in &mut offers {
            definition.deadline = series.deadline + (definition.deadline - deadline);
            (definition.arrival, definition.repeat) = (series.arrival, series.repeat.clone());
        }
        // Occurrences that wait longer than a day or their own window are no longer the same series.
        offers.retain(|offer| {
            offer.definition.deadline - series.deadline <= length.max(Duration::days(1))
        });
        offers
    }

    /// Skipping is no answer to an endless series that is in the way of an endless series.
    fn without_clashes(&self, rejection: &Rejection) -> Option<Definition> {
        let is_endless = |request: &Request| {
            request.schedule().is_some_and(|schedule| schedule.last_start().is_none())
        };
        let blockers = rejection.refusal.blockers();
        let recurs = rejection.clashes.len() > 1
            && is_endless(&rejection.request)
            && !blockers.is_empty()
            && blockers.iter().all(|blocker| {
                self.plan.request(blocker.id.reservation).is_some_and(|other| is_endless(other))
            });
        let mut definition = rejection.request.definition().clone();
        definition.repeat.as_mut()?.skip.extend(&rejection.clashes);
        (!recurs && !rejection.has_more_clashes).then_some(definition)
    }
}

fn until_first_clash(rejection: &Rejection) -> Option<Definition> {
    let mut definition = rejection.request.definition().clone();
    let repeat = definition.repeat.as_deref_mut()?;
    *repeat = repeat.ending_before(*rejection.clashes.first()?);
    Some(definition)
}

struct Trial<'a> {
    system: ReservationSystem,
    id: ReservationId,
    request: &'a Request,
    now: Time,
}

impl Trial<'_> {
    fn offers(mut self, refusal: &Refusal) -> Vec<Offer> {
        let found = [
            (OfferKind::LaterDeadline, self.later_deadline()),
            (OfferKind::FewerContainers, self.fewer_containers(refusal)),
            (OfferKind::WiderLabels, self.wider_labels(refusal.stage)),
        ];
        let offers = found.into_iter();
        offers
            .filter_map(|(kind, definition)| Some(Offer { kind, definition: definition? }))
            .collect()
    }

    fn ask(&self, change: impl FnOnce(&mut Definition)) -> Option<Ask> {
        let mut definition = self.request.definition().clone();
        change(&mut definition);
        Some(self.system.ask_once(self.id, self.system.check(definition, self.now).ok()?, self.now))
    }

    /// Where the request might land after `change`, by a quick look.
    fn glance(&self, change: impl FnOnce(&mut Definition)) -> Option<Arc<Booking>> {
        resplan_agents::glance(&self.system.plan, &self.ask(change)?, self.now)
    }

    /// Where the request would land after `change`.
    fn place(&mut self, change: impl FnOnce(&mut Definition)) -> Option<Arc<Booking>> {
        let ask = self.ask(change)?;
        let booking = self.system.propose(&ask, self.now).ok()??.booking;
        // A reservation that has started cannot take every change that there is room for.
        let plan = &self.system.plan;
        if let Some(old) = plan.booking(ask.id).filter(|old| old.starts_before(self.now)) {
            check_started_part(old, &ask.request, self.now).ok()?;
            plan.clone().commit(&[Edit::Book(Arc::clone(&booking))], self.now).ok()?;
        }
        Some(booking)
    }

    fn later_deadline(&mut self) -> Option<Definition> {
        let (mut deadline, mut nearest) =
            ((self.request.deadline.max(self.now) + LATEST_DEADLINE).min(Time::LAST), None);
        // With less time, a later alternative or another order of stages may end sooner still.
        let is_free = matches!(self.request.interpreter, Interpreter::All | Interpreter::Any);
        for _ in 0..if is_free { self.request.stages.len().min(4) } else { 1 } {
            let Some(end) = self
                .place(|definition| definition.deadline = deadline)
                .and_then(|booking| booking.span())
                .map(|span| span.end)
            else {
                break;
            };
            nearest = self
                .place(|definition| definition.deadline = end)
                .filter(|_| end > self.request.deadline)
                .or(nearest);
            deadline = end - Duration::from_millis(1);
        }
        nearest.map(|booking| booking.request.definition().clone())
    }

    /// Shrinks the stage that got stuck to what had room; failing that, that stage or every stage
    /// as little as will do, to within an eighth.
    fn fewer_containers(&mut self, refusal: &Refusal) -> Option<Definition> {
        let stages = &self.request.stages;
        let mut shrunk = |only: Option<usize>, part: u32, whole: u32| {
            let booking = self.place(|definition| {
                let chosen = definition
                    .stages
                    .iter_mut()
                    .enumerate()
                    .filter(|(index, _)| only.is_none_or(|only| only == *index));
                chosen.for_each(|(_, stage)| shrink(stage, part, whole));
            });
            booking.map(|booking| booking.request.definition().clone())
        };
        let stuck = (Some(refusal.stage), stages.get(refusal.stage)?.containers);
        if let Obstacle::Shortage(shortage) = &refusal.obstacle
            && let had_room @ 1.. = u32::try_from(shortage.placed + shortage.room).unwrap_or(0)
            && let Some(definition) = shrunk(stuck.0, had_room, stuck.1)
        {
            return Some(definition);
        }
        let everywhere = (None, stages.iter().map(|stage| stage.containers).max()?);
        [stuck, everywhere].into_iter().take(stages.len()).find_map(|(only, whole)| {
            let (mut best, mut fits, mut fails) =
                (shrunk(only, 1, whole).filter(|_| whole > 1)?, 1, whole);
            while fails - fits > (fits / 8).max(1) {
                let part = fits + (fails - fits) / 2;
                match shrunk(only, part, whole) {
                    Some(definition) => (best, fits) = (definition, part),
                    None => fails = part,
                }
            }
            Some(best)
        })
    }

    /// Adds to the labels those of the partitions where the stage that got stuck, or failing that
    /// every stage, would land if it could go anywhere.
    fn wider_labels(&mut self, stuck: usize) -> Option<Definition> {
        let request = self.request;
        if request.stages.iter().all(|stage| request.labels_of(stage).is_all()) {
            return None;
        }
        let all = Some(LabelExpression::all());
        let one = (request.stages.len() > 1)
            .then(|| self.glance(|definition| definition.stages[stuck].labels = all.clone()));
        let anywhere = one.flatten().or_else(|| {
            self.glance(|definition| {
                definition.labels = all;
                definition.stages.iter_mut().for_each(|stage| stage.labels = None);
            })
        })?;
        let layout = self.system.plan.layout();
        let widen = |labels: &LabelExpression, has_it: &dyn Fn(usize) -> bool| {
            let used = anywhere
                .blocks()
                .iter()
                .filter(|block| has_it(block.stage))
                .map(|block| &layout.pools()[block.pool.index()].kind.labels);
            widened(labels, used.filter(|partition| !labels.matches(partition)).collect(), layout)
        };
        let mut wider = request.definition().clone();
        if let Some(stage) = request.stages.iter().find(|stage| stage.labels.is_none()) {
            wider.labels =
                widen(request.labels_of(stage), &|index| request.stages[index].labels.is_none())
                    .or(wider.labels);
        }
        for (own, stage) in wider.stages.iter_mut().enumerate() {
            stage.labels = stage
                .labels
                .take()
                .map(|labels| widen(&labels, &|index| index == own).unwrap_or(labels));
        }
        self.place(|definition| *definition = wider)
            .map(|booking| booking.request.definition().clone())
    }
}

/// Cuts `stage` to `part` in `whole`, keeping whole gangs while it has several.
fn shrink(stage: &mut Stage, part: u32, whole: u32) {
    let containers =
        (u64::from(stage.containers) * u64::from(part) / u64::from(whole)).max(1) as u32;
    stage.gang = stage.gang.min(containers);
    stage.containers = containers / stage.gang * stage.gang;
}

/// `labels`, or any of the `others`; `ALL` if those are too many to read. `None` if there are none.
fn widened(
    labels: &LabelExpression,
    others: BTreeSet<&LabelSet>,
    layout: &Layout,
) -> Option<LabelExpression> {
    const MOST_NAMED: usize = 3;
    if others.len() > MOST_NAMED {
        return Some(LabelExpression::all());
    }
    let names = others.iter().map(|partition| shortest_name(partition, layout));
    let text = Vec::from_iter([labels.to_string()].into_iter().chain(names)).join(" || ");
    (!others.is_empty()).then(|| text.parse().unwrap_or_else(|_| LabelExpression::all()))
}

/// An expression for the nodes that carry all of `labels`: one label, if it implies the others.
fn shortest_name(labels: &LabelSet, layout: &Layout) -> String {
    let implies_the_others = |label: &&Name| {
        let mut carriers = layout.partitions().iter().filter(|other| other.labels.contains(label));
        carriers.all(|other| labels.as_slice().iter().all(|own| other.labels.contains(own)))
    };
    match labels.as_slice().iter().find(implies_the_others) {
        Some(label) => label.to_string(),
        None if labels.is_empty() => labels.to_string(),
        None => format!("({})", labels.as_slice().join(" && ")),
    }
}
