//! Putting stored bookings back into a plan, exactly where they were.

use std::sync::Arc;

use resplan_store::journal::{BookingRecord, Error, NodeKindRecord, ReservationRecord};
use resplan_store::{
    Definition, Edit, InMemoryPlan, InventoryEdit, Label, LabelSet, NodeKind, PoolId, Recurring,
    Request, ReservationId,
};
use rustc_hash::FxHashMap;

use super::stored;

/// Restores stored records. A stored request may name labels, resources and pools that the cluster
/// has since lost; the plan is told of those as it goes.
pub(super) struct Restorer<'a> {
    plan: &'a mut InMemoryPlan,
    pools: FxHashMap<NodeKindRecord, PoolId>,
    /// The occurrences of a series share their request.
    shared: FxHashMap<&'a str, Arc<Request>>,
    edits: Vec<Edit>,
}

impl<'a> Restorer<'a> {
    pub fn new(plan: &'a mut InMemoryPlan) -> Self {
        Self { plan, pools: FxHashMap::default(), shared: FxHashMap::default(), edits: Vec::new() }
    }

    pub fn series(
        &mut self,
        record: &'a ReservationRecord,
        definition: Definition,
    ) -> Result<(), Error> {
        let request = self.check(definition)?;
        self.shared.insert(&record.request, Arc::clone(&request));
        let expanded = record.expanded.iter().flatten().map(|&span| span.into()).collect();
        let series = Recurring { id: ReservationId(record.id), request, expanded };
        self.edits.push(Edit::Recur(Arc::new(series)));
        Ok(())
    }

    /// An occurrence needs no `definition` if its request has been seen.
    pub fn booking(
        &mut self,
        record: &'a BookingRecord,
        definition: Option<Definition>,
    ) -> Result<(), Error> {
        let known = record.occurrence.and_then(|_| self.shared.get(record.request.as_str()));
        let request = match (known, definition) {
            (Some(request), _) => Arc::clone(request),
            (None, Some(definition)) => self.check(definition)?,
            (None, None) => self.check(stored::definition(&record.request)?)?,
        };
        if record.occurrence.is_some() {
            self.shared.insert(&record.request, Arc::clone(&request));
        }
        let booking = record.to_booking(request, |kind| self.pool(kind))?;
        self.edits.push(Edit::Book(Arc::new(booking)));
        Ok(())
    }

    pub fn finish(self) -> Result<(), Error> {
        self.plan.restore(&self.edits).map_err(|violation| Error::Damaged(violation.to_string()))
    }

    fn check(&mut self, definition: Definition) -> Result<Arc<Request>, Error> {
        let layout = self.plan.layout();
        let mut edits = Vec::new();
        let stages = definition.stages.iter();
        for labels in stages.flat_map(|stage| &stage.labels).chain(&definition.labels) {
            labels.find_label(|label| {
                if !layout.labels().contains_key(label) {
                    edits.push(InventoryEdit::PutLabel(label.clone(), Label::default()));
                }
                false
            });
        }
        for stage in &definition.stages {
            if !stage.resources.iter().all(|(name, _)| layout.resources().contains(name)) {
                let (labels, resources) = (LabelSet::default(), stage.resources.clone());
                edits.push(InventoryEdit::KnowPool(NodeKind { labels, resources }));
            }
        }
        if !edits.is_empty() {
            self.plan.edit_inventory(&edits)?;
        }
        Ok(Arc::new(Request::new(definition, self.plan.layout())?))
    }

    fn pool(&mut self, record: &NodeKindRecord) -> Result<PoolId, Error> {
        if let Some(&pool) = self.pools.get(record) {
            return Ok(pool);
        }
        let kind = NodeKind::try_from(record)?;
        if self.plan.layout().pool_id(&kind).is_none() {
            self.plan.edit_inventory(&[InventoryEdit::KnowPool(kind.clone())])?;
        }
        let pool = self.plan.layout().pool_id(&kind);
        let pool = pool.ok_or_else(|| Error::Damaged("a block is in no pool".into()))?;
        self.pools.insert(record.clone(), pool);
        Ok(pool)
    }
}

/// Adds bookings that are over to a copy of the plan, but for those of queues that are gone.
pub(super) fn history(plan: &mut InMemoryPlan, records: &[BookingRecord]) -> Result<(), Error> {
    let mut restorer = Restorer::new(plan);
    for record in records {
        let definition = stored::definition(&record.request)?;
        let layout = restorer.plan.layout();
        if definition.queue.as_ref().is_some_and(|queue| layout.queue_id(queue).is_some()) {
            restorer.booking(record, Some(definition))?;
        }
    }
    restorer.finish()
}
