//! An ask, with what every attempt to place it needs worked out once.

use std::sync::Arc;

use resplan_store::{
    Block, Booking, Choices, Draft, Duration, InMemoryPlan, Interpreter, Interval, Request, Stage,
    Time, View,
};
use smallvec::SmallVec;

use crate::sweep::Lanes;
use crate::{Ask, Proposal};

pub(crate) type Blocks = SmallVec<[Block; 4]>;

#[derive(Clone)]
pub(crate) struct Job {
    pub ask: Ask,
    /// The part of the window that new blocks may use.
    pub open: Interval,
    /// Blocks that have started, which stay held whatever happens to the rest.
    pub started: Vec<Block>,
    pub stages: SmallVec<[JobStage; 2]>,
    /// Under `any`, the stages before this one are known to be hopeless.
    pub first_alternative: usize,
    /// How many lanes of each stage to search; see [`Job::lanes`].
    pub breadth: usize,
}

#[derive(Clone)]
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
        let had = (ask.window.start < now).then(|| plan.booking(ask.id)).flatten();
        let started: Vec<Block> = had
            .iter()
            .flat_map(|had| had.blocks())
            .filter(|block| block.span.start < now)
            .copied()
            .collect();
        let job_stage = |(index, stage): (usize, &Stage)| {
            let labels = request.labels_of(stage);
            let choices = layout.choices(request.queue_id(), labels, &stage.resources);
            let gang = i64::from(stage.gang);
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
        let open = layout.settings().step.within(ask.window.intersection(Interval::since(now)));
        Self { ask, open, started, stages, first_alternative: 0, breadth: usize::MAX }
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

    /// The proposal to add `placed`, and to move nothing.
    pub fn proposal(&self, placed: &[Block]) -> Proposal {
        Proposal { booking: self.booking(placed), moved: Vec::new() }
    }

    /// The lanes of a stage, least scarce first: `breadth` of them, or as many as hold the stage
    /// twice over if that is more. Jobs start at different ones of equals, so that they spread.
    pub fn lanes(&self, stage: usize, breadth: usize) -> Lanes {
        let JobStage { choices, waiting, .. } = &self.stages[stage];
        let rotation =
            (self.ask.id.reservation.0.wrapping_sub(1).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40)
                as usize;
        let (mut lanes, mut held) = (Lanes::with_capacity(choices.lanes.len().min(breadth)), 0);
        while let Some(tier) = choices.lanes.get(lanes.len()).map(|lane| lane.tier.clone()) {
            let first =
                if tier.len() == 1 { tier.start } else { tier.start + rotation % tier.len() };
            for lane in (first..tier.end).chain(tier.start..first) {
                if lanes.len() >= breadth && held >= 2 * waiting {
                    return lanes;
                }
                held += choices.lanes[lane].most;
                lanes.push(lane);
            }
        }
        lanes
    }

    /// Whether some stage has more than `breadth` lanes.
    pub fn is_broader_than(&self, breadth: usize) -> bool {
        self.stages.iter().any(|stage| stage.choices.lanes.len() > breadth)
    }
}

/// The blocks of one stage, out of `blocks` that are in order.
pub(crate) fn of_stage(blocks: &[Block], stage: usize) -> &[Block] {
    let from = blocks.partition_point(|block| block.stage < stage);
    &blocks[from..blocks.partition_point(|block| block.stage <= stage)]
}
