//! Placing the containers of one stage: as a gang or in waves, in one partition or in many.

use resplan_store::{Block, Choices, Duration, Interval, Limit, Time, limits};
use smallvec::SmallVec;

use crate::job::of_stage;
use crate::placer::Placer;
use crate::sweep::{Lanes, Sweep};

/// Levelling compares no more pools than this, so that its cost does not grow with the cluster.
const LEVELLED_LANES: usize = 12;
/// A later start must have this fraction more room to be worth the wait.
const LEVELLING_NICETY: i64 = 16;

/// Where in time a stage may go.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub stage: usize,
    pub range: Interval,
    /// How many containers to place.
    pub containers: i64,
    /// They start in multiples of this.
    pub gang: i64,
    /// If set, the first wave must start by then, and each later one before a gap opens.
    pub unbroken_from: Option<Time>,
}

/// Why a stage was not placed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Miss {
    /// The next wave could start only this long after it had to.
    Late(Duration),
    /// This many containers found no room.
    NoRoom(i64),
}

impl Placer<'_, '_> {
    /// Places the stage as early as it goes, and returns when it ends.
    pub(crate) fn place_early(&mut self, slot: Slot) -> Result<Time, Miss> {
        let job = self.job;
        let choices = &*job.stages[slot.stage].choices;
        if slot.containers / choices.most.max(1) > limits::BLOCKS as i64 {
            return Err(Miss::NoRoom(slot.containers));
        }
        let mut lanes = self.lanes(slot.stage);
        if job.request().stages[slot.stage].same_partition {
            return self.place_in_best_partition(slot, &lanes);
        }
        let first_try = self.place_waves(slot, &lanes);
        // Where user limits overlap, a pool under several of them can use up what another needs.
        let is_users = |&&gate: &&usize| !matches!(choices.gates[gate].limit, Limit::Share(..));
        let gates = |&lane: &usize| choices.lanes[lane].gates.iter().filter(is_users).count();
        if first_try.is_ok() || choices.gates.len() < 2 || lanes.iter().map(gates).is_sorted() {
            return first_try;
        }
        lanes.sort_by_key(gates);
        self.place_waves(slot, &lanes)
            .map_err(|miss| first_try.err().map_or(miss, |first| first.min(miss)))
    }

    /// Places the whole stage at once where there is most room, and returns when it ends.
    pub(crate) fn place_level(&mut self, slot: Slot) -> Option<Time> {
        let (job, request) = (self.job, self.job.request());
        let (choices, stage) = (&*job.stages[slot.stage].choices, &request.stages[slot.stage]);
        let (lanes, waiting) = (job.lanes(slot.stage, LEVELLED_LANES), slot.containers);
        let groups: SmallVec<[Lanes; 2]> = if stage.same_partition {
            by_partition(choices, &lanes).into()
        } else {
            let least_scarce = lanes.first().map_or(0, |&lane| choices.lanes[lane].tier.len());
            let first = lanes.get(..least_scarce).filter(|first| first.len() < lanes.len());
            first.map(Lanes::from_slice).into_iter().chain([lanes]).collect()
        };
        self.reveal_blocks_near(slot);
        groups.iter().find_map(|lanes| {
            let mut sweep = Sweep::new(choices, lanes, &request.user, stage.duration);
            let starts = [slot.range.start, slot.range.end - stage.duration];
            let (start, _) = sweep.roomiest(self.draft, starts, waiting, LEVELLING_NICETY)?;
            self.place_waves(
                Slot { range: Interval::lasting(start, stage.duration), ..slot },
                lanes,
            )
            .ok()
        })
    }

    /// Holds the first `containers` of a stage that got no further, to show what was left then.
    pub(crate) fn hold_waves(&mut self, slot: Slot, containers: i64) {
        if containers > 0 {
            self.place_early(Slot { containers, ..slot }).ok();
        }
        self.hold_all();
    }

    /// The stage's lanes, least scarce first. One that has started in one partition stays there.
    pub(crate) fn lanes(&self, stage: usize) -> Lanes {
        let all = &self.job.stages[stage].choices.lanes;
        let mut lanes = self.job.lanes(stage, self.job.breadth);
        if self.job.request().stages[stage].same_partition
            && let Some(block) = of_stage(&self.job.started, stage).first()
        {
            let pool = self.draft.plan().layout().pools().get(block.pool.index());
            lanes.retain(|lane| pool.is_some_and(|pool| pool.partition == all[*lane].partition));
        }
        lanes
    }

    fn place_in_best_partition(&mut self, mut slot: Slot, lanes: &[usize]) -> Result<Time, Miss> {
        let (job, mark) = (self.job, self.blocks.len());
        let step = self.draft.plan().layout().settings().step.length();
        let (mut best, mut least_miss) = (None, Miss::NoRoom(slot.containers));
        for lanes in by_partition(&job.stages[slot.stage].choices, lanes) {
            match self.place_waves(slot, &lanes) {
                Ok(end) if end <= slot.range.start + job.stages[slot.stage].shortest => {
                    return Ok(end);
                }
                Ok(end) => {
                    best = Some((end, self.blocks[mark..].to_vec()));
                    slot.range.end = end - step;
                    self.undo_to(mark);
                }
                Err(miss) => least_miss = least_miss.min(miss),
            }
        }
        let (end, blocks) = best.ok_or(least_miss)?;
        self.blocks.extend(blocks);
        Ok(end)
    }

    /// Starts as many gangs as fit at each start in turn. A miss leaves no blocks behind.
    fn place_waves(&mut self, slot: Slot, lanes: &[usize]) -> Result<Time, Miss> {
        let (job, mark) = (self.job, self.blocks.len());
        let (choices, duration) =
            (&*job.stages[slot.stage].choices, job.request().stages[slot.stage].duration);
        let mut sweep = Sweep::new(choices, lanes, &job.request().user, duration);
        let (mut waiting, mut from, mut due) =
            (slot.containers, slot.range.start, slot.unbroken_from);
        let miss = loop {
            self.reveal_blocks_near(Slot { range: Interval::new(from, slot.range.end), ..slot });
            let found = sweep.next(self.draft, from, slot.range.end - duration, slot.gang, waiting);
            let Some((start, count)) =
                found.filter(|_| self.blocks.len() + sweep.picks.len() <= limits::BLOCKS)
            else {
                break Miss::NoRoom(waiting);
            };
            if let Some(due) = due.filter(|&due| start > due) {
                break Miss::Late(start - due);
            }
            let (span, mut wave) =
                (Interval::lasting(start, duration), count / slot.gang * slot.gang);
            waiting -= wave;
            for &(lane, room) in &sweep.picks {
                let containers = room.min(wave);
                if containers > 0 {
                    self.blocks.push(Block {
                        stage: slot.stage,
                        span,
                        pool: choices.lanes[lane].pool,
                        containers: containers as u32,
                    });
                }
                wave -= containers;
            }
            if waiting == 0 {
                return Ok(span.end);
            }
            sweep.room_was_taken();
            (from, due) = (
                start + self.draft.plan().layout().settings().step.length(),
                due.map(|_| span.end),
            );
        };
        self.undo_to(mark);
        Err(miss)
    }
}

/// `lanes`, grouped by partition in the order in which the partitions first appear.
pub(crate) fn by_partition(choices: &Choices, lanes: &[usize]) -> Vec<Lanes> {
    let (mut groups, mut places) = (Vec::<Lanes>::new(), rustc_hash::FxHashMap::default());
    for &lane in lanes {
        let place = *places.entry(choices.lanes[lane].partition).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Lanes::new());
        }
        groups[place].push(lane);
    }
    groups
}
