//! An ask, with what every attempt to place it needs worked out once.

use std::sync::Arc;

use resplan_store::{
    Block, Booking, Choices, Draft, Duration, InMemoryPlan, Interpreter, Interval, Request, Stage,
    Time, View,
};
use smallvec::SmallVec;

use crate::Ask;

pub(crate) type Blocks = SmallVec<[Block; 4]>;

pub(crate) struct Job {
    pub ask: Ask,
    /// The part of the window that new blocks may use.
    pub open: Interval,
    /// Blocks that have started, which stay held whatever happens to the rest.
    pub started: Vec<Block>,
    pub stages: SmallVec<[JobStage; 2]>,
    /// Under `any`, the stages before this one are known to be hopeless.
    pub first_alternative: usize,
}

pub(crate) struct JobStage {
    pub choices: Arc<Choices>,
    /// The containers that have not started.
    pub waiting: i64,
    /// The least time in which they could run, on empty nodes.
    pub shortest: Duration,
    /// The least time that the stages which wait for this one need after it.
    pub tail: Duration,
}

impl Job {
    pub fn new(plan: &InMemoryPlan, ask: Ask, now: Time) -> Self {
        let (layout, request) = (plan.layout(), &*ask.request);
        let queue = layout.queue_id(request.queue_name());
        let had = (ask.window.start < now).then(|| plan.booking(ask.id)).flatten();
        let started: Vec<Block> = had
            .iter()
            .flat_map(|had| had.blocks())
            .filter(|block| block.span.start < now)
            .copied()
            .collect();
        let job_stage = |(index, stage): (usize, &Stage)| {
            let choices = queue
                .map(|queue| layout.choices(queue, request.labels_of(stage), &stage.resources));
            let (choices, gang) = (choices.unwrap_or_default(), i64::from(stage.gang));
            let begun: i64 =
                of_stage(&started, index).iter().map(|block| i64::from(block.containers)).sum();
            let waiting = (i64::from(stage.containers) - begun).max(0);
            let at_once = (choices.most / gang * gang).max(gang);
            let shortest = stage.duration.times((waiting + at_once - 1) / at_once);
            JobStage { choices, waiting, shortest, tail: Duration::ZERO }
        };
        let mut stages: SmallVec<[JobStage; 2]> =
            request.stages.iter().enumerate().map(job_stage).collect();
        for later in request.stage_order().rev() {
            let needed = stages[later].shortest + stages[later].tail;
            request
                .predecessors(later)
                .for_each(|before| stages[before].tail = stages[before].tail.max(needed));
        }
        let open = ask.window.intersection(Interval::since(layout.settings().step.ceil(now)));
        Self { ask, open, started, stages, first_alternative: 0 }
    }

    pub fn request(&self) -> &Request {
        &self.ask.request
    }

    /// A draft in which nothing of an earlier booking of this job stands but what has started.
    pub fn draft<'a>(&self, plan: &'a InMemoryPlan, view: View) -> Draft<'a> {
        let mut draft = Draft::new(plan, view);
        if let Some(old) = plan.booking(self.ask.id) {
            if view.bookings {
                draft.release(&old.request, old.blocks());
            }
            draft.hold(&old.request, &self.started);
        }
        draft
    }

    /// The least time in which the whole job could run, on empty nodes.
    pub fn shortest(&self) -> Duration {
        let lengths = self.stages.iter().map(|stage| stage.shortest + stage.tail);
        let is_choice = self.request().interpreter == Interpreter::Any;
        (if is_choice { lengths.min() } else { lengths.max() }).unwrap_or_default()
    }

    /// The booking of the started blocks and `placed`.
    pub fn booking(&self, placed: &[Block]) -> Arc<Booking> {
        let blocks: Blocks = self.started.iter().chain(placed).copied().collect();
        Arc::new(Booking::new(self.ask.id, Arc::clone(&self.ask.request), self.ask.window, &blocks))
    }

    /// Where this job starts among equally good pools, so that jobs spread over them.
    pub fn rotation(&self) -> usize {
        (self.ask.id.reservation.0.wrapping_sub(1).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40)
            as usize
    }
}

/// The blocks of one stage, out of `blocks` that are in order.
pub(crate) fn of_stage(blocks: &[Block], stage: usize) -> &[Block] {
    let from = blocks.partition_point(|block| block.stage < stage);
    &blocks[from..blocks.partition_point(|block| block.stage <= stage)]
}
