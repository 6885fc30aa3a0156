//! Placing the stages of one job, as its interpreter says.

use std::cmp::Reverse;

use resplan_store::{Draft, Duration, Interpreter, Interval, Limit, Time};
use smallvec::{SmallVec, smallvec};

use crate::job::{Blocks, Job, of_stage};
use crate::stage::{Miss, Slot};

/// How often stages that are free in their order are tried in another one.
const REORDERINGS: usize = 3;
/// After this many shifts, a chain whose shifts might be tiny takes ever longer ones.
const EXACT_SHIFTS: i64 = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Earliest,
    Level,
}

/// The stage at which placing gave up.
#[derive(Clone, Copy)]
pub(crate) struct Stuck {
    pub slot: Slot,
    pub unplaced: i64,
}

impl Stuck {
    fn new(slot: Slot, miss: Miss) -> Self {
        match miss {
            Miss::NoRoom(unplaced) => Self { slot, unplaced },
            Miss::Late(_) => Self { slot, unplaced: slot.containers },
        }
    }
}

/// The blocks for what has not started of `job`. The draft is left as it was.
pub(crate) fn find(draft: &mut Draft, job: &Job, style: Style) -> Option<Blocks> {
    Placer::new(draft, job, style).finish(false)
}

/// As [`find`], and holds all of them.
pub(crate) fn find_and_hold(draft: &mut Draft, job: &Job, style: Style) -> Option<Blocks> {
    Placer::new(draft, job, style).finish(true)
}

/// As [`find_and_hold`], for the earliest place that lies at least `delay` into the window.
pub(crate) fn find_later(draft: &mut Draft, job: &mut Job, delay: Duration) -> Option<Blocks> {
    let start = job.open.start;
    job.open.start = draft.plan().layout().settings().step.floor(start + delay);
    let found = find_and_hold(draft, job, Style::Earliest);
    job.open.start = start;
    found
}

pub(crate) struct Placer<'a, 'plan> {
    pub draft: &'a mut Draft<'plan>,
    pub job: &'a Job,
    style: Style,
    pub blocks: Blocks,
    /// How many of `blocks` the draft holds. Most never get in their own job's way, and are spared
    /// the writing.
    held: usize,
}

impl<'a, 'plan> Placer<'a, 'plan> {
    pub fn new(draft: &'a mut Draft<'plan>, job: &'a Job, style: Style) -> Self {
        Self { draft, job, style, blocks: Blocks::new(), held: 0 }
    }

    fn finish(mut self, hold: bool) -> Option<Blocks> {
        if self.place().is_err() {
            self.undo_to(0);
            return None;
        }
        match hold {
            true => self.hold_all(),
            false => self.draft.release(self.job.request(), &self.blocks[..self.held]),
        }
        Some(self.blocks)
    }

    /// Places every stage. When it is stuck, the blocks of the stages before are still there.
    pub fn place(&mut self) -> Result<(), Stuck> {
        match self.job.request().interpreter {
            Interpreter::Any => self.place_one_of(),
            Interpreter::All | Interpreter::Order => self.place_graph(),
            Interpreter::OrderNoGap => self.place_chain(),
        }
    }

    /// Holds the blocks so far, if they could matter to a search in `slot`.
    pub fn reveal_blocks_near(&mut self, slot: Slot) {
        let unheld = &self.blocks[self.held..];
        if unheld.last().is_some_and(|block| block.span.overlaps(slot.range))
            || (!unheld.is_empty()
                && (self.job.request().interpreter == Interpreter::All
                    || self.is_averaged(slot.stage)))
        {
            self.hold_all();
        }
    }

    pub fn hold_all(&mut self) {
        self.draft.hold(self.job.request(), &self.blocks[self.held..]);
        self.held = self.blocks.len();
    }

    pub fn undo_to(&mut self, mark: usize) {
        if self.held > mark {
            self.draft.release(self.job.request(), &self.blocks[mark..self.held]);
            self.held = mark;
        }
        self.blocks.truncate(mark);
    }

    fn is_averaged(&self, stage: usize) -> bool {
        self.job.stages[stage]
            .choices
            .gates
            .iter()
            .any(|gate| matches!(gate.limit, Limit::UserAverage(..)))
    }

    /// The room for `stage` from `from` on, leaving its successors their least.
    fn slot(&self, stage: usize, from: Time) -> Slot {
        let range = Interval::new(
            from.max(self.job.open.start),
            self.job.open.end - self.job.stages[stage].tail,
        );
        Slot {
            stage,
            range,
            containers: self.job.stages[stage].waiting,
            gang: self.job.request().stages[stage].gang.into(),
            unbroken_from: None,
        }
    }

    fn started_until(&self, stage: usize) -> Option<Time> {
        of_stage(&self.job.started, stage).last().map(|block| block.span.end)
    }

    /// Places what is left of a stage in this placer's style, and returns when the stage ends.
    fn place_stage(&mut self, slot: Slot) -> Result<Time, Stuck> {
        let stage = &self.job.stages[slot.stage];
        let started_until = self.started_until(slot.stage).unwrap_or(Time::MIN);
        if stage.waiting == 0 {
            return Ok(started_until);
        }
        let levelled = (self.style == Style::Level && self.job.started.is_empty())
            .then(|| self.place_level(self.fair_part(slot)));
        let placed = levelled.flatten().map_or_else(|| self.place_early(slot), Ok);
        placed.map(|end| end.max(started_until)).map_err(|miss| Stuck::new(slot, miss))
    }

    /// The start of `slot`, with as much of the slack as the stage has of the remaining time.
    fn fair_part(&self, slot: Slot) -> Slot {
        let stage = &self.job.stages[slot.stage];
        let slack = i128::from((slot.range.length() - stage.shortest).millis());
        let own = slack * i128::from(stage.shortest.millis())
            / i128::from((stage.shortest + stage.tail).millis().max(1));
        let range =
            Interval::lasting(slot.range.start, stage.shortest + Duration::from_millis(own as i64));
        Slot { range: range.intersection(slot.range), ..slot }
    }

    fn place_one_of(&mut self) -> Result<(), Stuck> {
        if let Some(block) = self.job.started.first() {
            return self.place_stage(self.slot(block.stage, Time::MIN)).map(drop);
        }
        let first = self.place_stage(self.slot(self.job.first_alternative, Time::MIN)).map(drop);
        let mut others = self.job.first_alternative + 1..self.job.stages.len();
        first.or_else(|stuck| {
            others
                .any(|stage| self.place_stage(self.slot(stage, Time::MIN)).is_ok())
                .then_some(())
                .ok_or(stuck)
        })
    }

    /// Places the stage with the longest way to the end first. One that gets stuck is tried again
    /// ahead of those that it does not wait for.
    fn place_graph(&mut self) -> Result<(), Stuck> {
        let (job, request) = (self.job, self.job.request());
        let mut order: SmallVec<[usize; 8]> = request.stage_order().collect();
        if request.interpreter == Interpreter::All {
            order
                .sort_by_key(|&stage| Reverse(job.stages[stage].shortest + job.stages[stage].tail));
        }
        let mut result = self.place_in_order(&order);
        for _ in 0..REORDERINGS {
            let Err(stuck) = result else { break };
            let mut urgent: SmallVec<[bool; 8]> = smallvec![false; order.len()];
            urgent[stuck.slot.stage] = true;
            for &stage in order.iter().rev() {
                if urgent[stage] {
                    request.predecessors(stage).for_each(|before| urgent[before] = true);
                }
            }
            if order.is_sorted_by_key(|&stage| !urgent[stage]) {
                break;
            }
            order.sort_by_key(|&stage| !urgent[stage]);
            self.undo_to(0);
            result = self.place_in_order(&order);
        }
        result
    }

    fn place_in_order(&mut self, order: &[usize]) -> Result<(), Stuck> {
        let mut ends: SmallVec<[Time; 8]> = smallvec![Time::MIN; order.len()];
        for &stage in order {
            let ready = self.job.request().predecessors(stage).map(|before| ends[before]).max();
            ends[stage] = self.place_stage(self.slot(stage, ready.unwrap_or(Time::MIN)))?;
        }
        Ok(())
    }

    /// Places a chain without gaps: in waves, or failing that with each stage as one gang.
    fn place_chain(&mut self) -> Result<(), Stuck> {
        let has_waves = self.job.request().stages.iter().any(|stage| stage.gang < stage.containers);
        let mut from = self.job.open.start;
        if self.style == Style::Level && self.job.started.is_empty() {
            self.place_level(self.slot(0, from));
            from = self.blocks.first().map_or(from, |block| block.span.start);
            self.undo_to(0);
        }
        if has_waves && self.slide_chain(from, true).is_ok() {
            return Ok(());
        }
        self.undo_to(0);
        self.slide_chain(from, false).or_else(|stuck| {
            if !has_waves {
                return Err(stuck);
            }
            self.undo_to(0);
            self.slide_chain(from, true)
        })
    }

    /// Whenever a stage can start only after a gap, starts the chain that much later. For gangs
    /// no start that would do is passed over.
    fn slide_chain(&mut self, mut from: Time, in_waves: bool) -> Result<(), Stuck> {
        let job = self.job;
        let is_exact = !in_waves && !(0..job.stages.len()).any(|stage| self.is_averaged(stage));
        let (mut shifts, mut least_shift) =
            (0, self.draft.plan().layout().settings().step.length());
        'slide: loop {
            let mut reached: Option<Time> = None;
            for stage in 0..job.stages.len() {
                let due = self.started_until(stage).or(reached);
                if job.stages[stage].waiting == 0 {
                    reached = due;
                    continue;
                }
                let mut slot = Slot {
                    unbroken_from: due.or(Some(Time::MAX)),
                    ..self.slot(stage, reached.unwrap_or(from))
                };
                slot.gang = if in_waves { slot.gang } else { job.stages[stage].waiting };
                match self.place_early(slot) {
                    Ok(end) => reached = Some(end),
                    Err(Miss::Late(shift)) if job.started.is_empty() => {
                        from = self.blocks.first().map_or(from, |first| first.span.start)
                            + shift.max(least_shift);
                        shifts += 1;
                        if !is_exact && shifts % EXACT_SHIFTS == 0 {
                            least_shift = least_shift.times(2);
                        }
                        self.undo_to(0);
                        continue 'slide;
                    }
                    Err(miss) => return Err(Stuck::new(slot, miss)),
                }
            }
            return Ok(());
        }
    }
}
