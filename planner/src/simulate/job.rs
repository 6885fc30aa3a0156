//! One job as its application sees it: which containers to ask for next, and whether it is done.

use std::collections::BTreeMap;
use std::sync::Arc;

use resplan_bridge::embedded::{ApplicationId, Ask, Place};
use resplan_store::{
    Booking, BookingId, Interpreter, Interval, Layout, PartitionId, Request, Stage, Time,
};

use crate::replay::Replay;

/// A one-off, or one occurrence of a series.
#[derive(Clone, Debug)]
pub(super) struct Job {
    /// The index of its request among the replay's entries.
    entry: usize,
    occurrence: Option<Time>,
    pub request: Arc<Request>,
    pub window: Interval,
    pub application: Option<ApplicationId>,
    /// Empty until it arrives, and once it is over.
    pub stages: Vec<Progress>,
    /// Whether all its containers ran their whole time inside the window.
    pub is_met: bool,
    /// Whether it has stood idle half done, although it is `order-no-gap`.
    pub has_forbidden_gap: bool,
}

/// How many containers of a stage are in each state.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Progress {
    /// Those whose time has come.
    due: u32,
    pub asked: u32,
    pub running: u32,
    pub done: u32,
    /// Where a stage that needs one partition runs.
    partition: Option<PartitionId>,
}

impl Job {
    pub fn new(
        entry: usize,
        request: &Arc<Request>,
        occurrence: Option<Time>,
        window: Interval,
    ) -> Self {
        let request = Arc::clone(request);
        Self {
            entry,
            occurrence,
            request,
            window,
            application: None,
            stages: vec![],
            is_met: false,
            has_forbidden_gap: false,
        }
    }

    /// Its booking, if it was accepted.
    pub fn booking<'a>(&self, replay: &'a Replay) -> Option<&'a Arc<Booking>> {
        let id = replay.entries().get(self.entry)?.id?;
        let occurring = |start| BookingId::occurring(id, start);
        replay.plan().booking(self.occurrence.map_or(BookingId::once(id), occurring))
    }

    pub fn arrive(&mut self) {
        self.stages = vec![Progress::default(); self.request.stages.len()];
    }

    /// Makes due the blocks of `booking` that start `now`. Returns whether there were any.
    pub fn follow(&mut self, booking: &Booking, layout: &Layout, now: Time) -> bool {
        let mut any = false;
        for block in booking.blocks().iter().filter(|block| block.span.start == now) {
            let Some(progress) = self.stages.get_mut(block.stage) else { continue };
            progress.due += block.containers;
            if self.request.stages[block.stage].same_partition {
                progress.partition = Some(layout.pools()[block.pool.index()].partition);
            }
            any = true;
        }
        any
    }

    /// With no booking to follow, all is due at once. Of alternatives it takes the first that an
    /// empty cluster could finish in time, and a stage that needs one partition takes the largest.
    pub fn go_unreserved(&mut self, layout: &Layout) {
        let request = &*self.request;
        let queue = request.queue_id();
        let choices = |it: &Stage| layout.choices(queue, request.labels_of(it), &it.resources);
        let could_finish = |stage: &Stage| {
            let gangs = choices(stage).most / i64::from(stage.gang);
            let waves = self.window.length().millis() / stage.duration.millis();
            gangs.saturating_mul(waves) >= (stage.containers / stage.gang).into()
        };
        let only = (request.interpreter == Interpreter::Any)
            .then(|| request.stages.iter().position(could_finish).unwrap_or(0));
        for (index, (stage, progress)) in request.stages.iter().zip(&mut self.stages).enumerate() {
            if only.is_none_or(|only| only == index) {
                progress.due = stage.containers;
            }
            if stage.same_partition {
                let mut sizes = BTreeMap::<_, i64>::new();
                for lane in &choices(stage).lanes {
                    *sizes.entry(lane.partition).or_default() += lane.most;
                }
                progress.partition = sizes.into_iter().max_by_key(|(_, most)| *most).map(|it| it.0);
            }
        }
    }

    /// The asks for all that is due and has no stage left to wait for, each with its stage.
    pub fn next_asks(&self) -> Vec<(usize, Ask)> {
        let ask = |(index, (stage, progress)): (usize, (&Stage, &Progress))| {
            let lacking =
                progress.due.saturating_sub(progress.asked + progress.running + progress.done);
            let containers = lacking - lacking % stage.gang;
            if containers == 0 || !self.request.predecessors(index).all(|it| self.is_done(it)) {
                return None;
            }
            let anywhere = || Place::Labels(self.request.labels_of(stage).clone());
            let place = Some(progress.partition.map_or_else(anywhere, Place::Partition));
            let (gang, resources) = (stage.gang, stage.resources.clone());
            Some((index, Ask { containers, gang, resources, place, stage: None }))
        };
        self.request.stages.iter().zip(&self.stages).enumerate().filter_map(ask).collect()
    }

    /// Call it once all that can start at an instant has.
    pub fn note_gap(&mut self) {
        self.has_forbidden_gap |= self.request.interpreter == Interpreter::OrderNoGap
            && self.stages.iter().any(|stage| stage.done > 0)
            && self.stages.iter().all(|stage| stage.running == 0);
    }

    pub fn is_complete(&self) -> bool {
        let mut stages = (0..self.request.stages.len()).map(|index| self.is_done(index));
        match self.request.interpreter {
            Interpreter::Any => stages.any(|is_done| is_done),
            _ => stages.all(|is_done| is_done),
        }
    }

    fn is_done(&self, stage: usize) -> bool {
        self.stages.get(stage).is_some_and(|it| it.done >= self.request.stages[stage].containers)
    }
}
