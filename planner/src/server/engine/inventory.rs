//! Changing nodes, labels and outages under a live plan.
//!
//! What an admin takes away is gone, so it evicts at once, or is refused. What a node reports, or
//! fails to, may come back, so bookings keep their places for as long as they can.

use std::collections::BTreeSet;
use std::sync::Arc;

use resplan_store::{
    BookingId, Duration, InMemoryPlan, Interval, InventoryEdit, Label, Name, NodeKind, Outage,
    OutageId, Request, Standing, Time, counted,
};

use super::stored::{self, Reporting};
use super::{State, Transaction};
use crate::api::{Consequences, EventKind};
use crate::server::{ApiError, view};
use crate::system::{Event, ReservationSystem};

/// The outage of the silent nodes that no other accounts for. It is worked out, and never stored.
const SILENCE: OutageId = OutageId(u64::MAX);

impl State {
    /// The edit that makes the plan agree with which nodes are missing, unless it does.
    pub(super) fn silence(&self, now: Time) -> Option<InventoryEdit> {
        let (mut missing, mut known) = (BTreeSet::from_iter(self.silent_nodes()), &[][..]);
        for (id, Outage { nodes, during, .. }) in self.plan().outages() {
            if id == SILENCE {
                known = nodes;
            } else if during.start <= now && now - self.settings.node_grace < during.end {
                // The outage says when they are back, and then they have the usual time to say so.
                nodes.iter().for_each(|node| _ = missing.remove(node));
            }
        }
        if missing.iter().copied().eq(known) {
            return None;
        }
        let (nodes, during) = (Vec::from_iter(missing.into_iter().cloned()), Interval::since(now));
        Some(match nodes.is_empty() {
            true => InventoryEdit::RemoveOutage(SILENCE),
            false => InventoryEdit::PutOutage(SILENCE, Outage { nodes, during, announced: None }),
        })
    }

    /// The outages that were announced, by the cluster file or by an admin.
    pub fn outages(&self) -> impl Iterator<Item = (OutageId, &Outage)> {
        self.plan().outages().filter(|(id, _)| *id != SILENCE)
    }

    /// What the node of that name offers.
    pub fn node_kind(&self, name: &str) -> Option<&NodeKind> {
        Some(&self.plan().layout().pools().get(self.plan().node(name)?.index())?.kind)
    }

    /// The nodes that are left of the cluster file's group of that name, unless a node has it.
    pub fn group(&self, name: &str) -> Option<Vec<Name>> {
        let is_node = |name: &str| self.plan().node(name).is_some();
        let group = self.file.nodes.iter().find(|group| group.name == name && !is_node(name))?;
        Some(group.names().filter(|node| is_node(node)).collect())
    }

    /// The edits that give a node that kind, and make its labels known.
    pub fn node_edits(&self, name: &Name, kind: NodeKind) -> Vec<InventoryEdit> {
        let known = self.plan().layout().labels();
        let new = kind.labels.as_slice().iter().filter(|label| !known.contains_key(*label));
        let labels = new.map(|label| InventoryEdit::PutLabel(label.clone(), Label::default()));
        labels.chain([InventoryEdit::PutNode(name.clone(), kind.clone())]).collect()
    }

    /// The edits that take a node away, and out of the outages that name it.
    pub fn removal_edits(&self, name: &Name) -> Vec<InventoryEdit> {
        let naming = self.outages().filter(|(_, outage)| outage.nodes.contains(name));
        let without = naming.map(|(id, outage)| {
            let nodes: Vec<_> = outage.nodes.iter().filter(|node| *node != name).cloned().collect();
            match nodes.is_empty() {
                true => InventoryEdit::RemoveOutage(id),
                false => InventoryEdit::PutOutage(id, Outage { nodes, ..outage.clone() }),
            }
        });
        without.chain([InventoryEdit::RemoveNode(name.clone())]).collect()
    }
}

impl Transaction {
    /// Makes an admin's `edits` and repairs the plan. If that evicts, it is refused without `force`.
    pub fn edit_cluster(
        &mut self,
        edits: &[InventoryEdit],
        force: bool,
    ) -> Result<Consequences, ApiError> {
        self.record()?;
        let (before, now) = (self.state.system.clone(), self.now);
        for edit in edits {
            if !matches!(edit, InventoryEdit::PutOutage(..) | InventoryEdit::RemoveOutage(_)) {
                self.state.require_own_nodes()?;
            }
            match edit {
                InventoryEdit::RemoveLabel(label) => check_unused(label, before.plan())?,
                InventoryEdit::RemoveNode(name) => drop(self.state.reporting.remove(name)),
                _ => {}
            }
        }
        // Silent nodes may come back, so the edits are judged as if they had.
        let repaired = |edits: &[InventoryEdit]| {
            let mut system = before.clone();
            system
                .edit_inventory(&[&[InventoryEdit::RemoveOutage(SILENCE)], edits].concat(), now)?;
            let unrepaired = system.clone();
            system.repair(now, Time::MAX)?;
            Ok::<_, ApiError>((unrepaired, system))
        };
        let (unrepaired, system) = repaired(edits)?;
        let lost = evicted(&system);
        let is_blameless = !lost.is_empty() && lost.is_subset(&evicted(&repaired(&[])?.1));
        self.state.system = if is_blameless { unrepaired } else { system };
        edits.iter().try_for_each(|edit| self.keep(edit))?;
        let consequences = self.settle(before.plan())?;
        refuse_evictions(consequences, force)
    }

    /// Repairs what is urgent, and says what has moved or gone since the plan was `before`.
    pub(super) fn settle(&mut self, before: &InMemoryPlan) -> Result<Consequences, ApiError> {
        self.repair_urgent()?;
        let mut consequences = Consequences::default();
        for event in self.state.system.clone().take_log().events {
            match event {
                Event::Moved { to, .. } => consequences.moved.push(view::placed(&to)),
                Event::Evicted(eviction) => {
                    let was = before.booking(eviction.booking.id).unwrap_or(&eviction.booking);
                    consequences.evicted.push(view::placed(was));
                }
                _ => {}
            }
        }
        self.assess_risk().map(|()| consequences)
    }

    /// Takes in a heartbeat that changes something. The plan is repaired on the next tick.
    pub fn report_node(
        &mut self,
        name: &Name,
        kind: NodeKind,
        names_labels: bool,
    ) -> Result<(), ApiError> {
        let reporting = Reporting { labels: names_labels, silent: false };
        let was_silent =
            self.state.reporting.insert(name.clone(), reporting).is_some_and(|was| was.silent);
        let edits = self.state.node_edits(name, kind);
        self.state.system.edit_inventory(&edits, self.now)?;
        edits.iter().try_for_each(|edit| self.keep(edit))?;
        if was_silent {
            tracing::info!(node = %name, "a silent node is back");
        }
        self.state.review_at = self.now;
        Ok(())
    }

    pub(super) fn fall_silent(&mut self, nodes: &[Name]) -> Result<(), ApiError> {
        for name in nodes {
            tracing::warn!(node = %name, "a node has fallen silent, and counts as down");
            self.state.reporting.get_mut(name).into_iter().for_each(|node| node.silent = true);
            if let Some(kind) = self.state.node_kind(name).cloned() {
                self.keep(&InventoryEdit::PutNode(name.clone(), kind))?;
            }
            self.state.review_at = self.now;
        }
        Ok(())
    }

    /// Moves what is on nodes that are away, evicts what cannot wait, and marks the rest.
    pub(super) fn review(&mut self) -> Result<(), ApiError> {
        self.repair_urgent()?;
        self.assess_risk()?;
        self.must_publish = true;
        Ok(())
    }

    fn repair_urgent(&mut self) -> Result<(), ApiError> {
        let (state, now) = (&mut self.state, self.now);
        if let Some(silence) = state.silence(now) {
            state.system.edit_inventory(&[silence], now)?;
        }
        let lead =
            if now < state.lenient_until { Duration::ZERO } else { state.settings.evict_lead };
        Ok(state.system.repair(now, now + lead)?)
    }

    fn assess_risk(&mut self) -> Result<(), ApiError> {
        self.record()?;
        let at_risk: BTreeSet<_> = self.state.system.at_risk(self.now).into_iter().collect();
        let before = std::mem::replace(&mut self.state.at_risk, Arc::new(at_risk.clone()));
        for id in at_risk.symmetric_difference(&before) {
            let booking = self.state.plan().booking(*id);
            let Some(booking) = booking.filter(|booking| booking.standing == Standing::Held) else {
                continue;
            };
            let kind = if at_risk.contains(id) { EventKind::AtRisk } else { EventKind::Safe };
            self.tell(self.event(kind, view::placed(booking)))?;
        }
        let state = &mut self.state;
        let from = state.plan().layout().settings().step.ceil(self.now);
        state.review_at = state.plan().shortages(from).first().map_or(Time::MAX, |(first, ..)| {
            (first.start - state.settings.evict_lead).max(state.lenient_until)
        });
        Ok(())
    }

    /// Forgets the outages that ended before `time`.
    pub(super) fn forget_outages(&mut self, time: Time) -> Result<(), ApiError> {
        let over = self.state.plan().outages().filter(|(_, outage)| outage.during.end < time);
        let edits: Vec<_> = over.map(|(id, _)| InventoryEdit::RemoveOutage(id)).collect();
        if !edits.is_empty() {
            self.state.system.edit_inventory(&edits, self.now)?;
        }
        Ok(edits.iter().try_for_each(|edit| self.keep(edit))?)
    }

    /// Stores an edit that the plan has taken.
    pub(super) fn keep(&mut self, edit: &InventoryEdit) -> serde_json::Result<()> {
        match edit {
            InventoryEdit::PutNode(name, kind) => {
                let reporting = self.state.reporting.get(name).copied();
                self.put(stored::NODE, name, &stored::Node { kind: kind.into(), reporting })?;
            }
            InventoryEdit::PutOutage(id, outage) => {
                self.put(stored::OUTAGE, &id.0.to_string(), &stored::Outage::from(outage))?;
            }
            InventoryEdit::PutLabel(name, Label { exclusive }) => {
                self.put(stored::LABEL, name, &stored::Label { exclusive: *exclusive })?;
            }
            InventoryEdit::RemoveNode(name) => self.remove(stored::NODE, name),
            InventoryEdit::RemoveOutage(id) => self.remove(stored::OUTAGE, &id.0.to_string()),
            InventoryEdit::RemoveLabel(name) => self.remove(stored::LABEL, name),
            InventoryEdit::KnowPool(_) => {}
        }
        Ok(())
    }
}

impl From<&Outage> for stored::Outage {
    fn from(outage: &Outage) -> Self {
        let announced = outage.announced.map(Time::millis);
        Self { nodes: outage.nodes.clone(), during: outage.during.into(), announced }
    }
}

fn refuse_evictions(consequences: Consequences, force: bool) -> Result<Consequences, ApiError> {
    let count = consequences.evicted.len();
    if force || count == 0 {
        return Ok(consequences);
    }
    let bookings = counted(count, "booking");
    let mut error = ApiError::conflict(format!(
        "this would evict {bookings}, so nothing was changed; force it to go ahead"
    ));
    error.problem.would_evict = consequences.evicted;
    Err(error)
}

/// What `system` has evicted since its log was last taken.
pub(super) fn evicted(system: &ReservationSystem) -> BTreeSet<BookingId> {
    let id = |event| match event {
        Event::Evicted(eviction) => Some(eviction.booking.id),
        _ => None,
    };
    system.clone().take_log().events.into_iter().filter_map(id).collect()
}

fn check_unused(label: &Name, plan: &InMemoryPlan) -> Result<(), ApiError> {
    let names_it = |request: &Request| {
        let mut expressions = request.stages.iter().map(|stage| request.labels_of(stage));
        expressions.any(|labels| labels.find_label(|name| name == label).is_some())
    };
    let held = plan.bookings().filter(|booking| booking.standing == Standing::Held);
    let bookings = held.map(|booking| (booking.id.reservation, &booking.request));
    let mut requests = bookings.chain(plan.all_series().map(|series| (series.id, &series.request)));
    requests.find(|(_, request)| names_it(request)).map_or(Ok(()), |(id, _)| {
        Err(ApiError::conflict(format!("reservation {id} still asks for `{label}`")))
    })
}
