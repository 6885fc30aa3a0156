//! Making room by moving bookings that have not started.

use std::sync::Arc;

use resplan_store::{Account, Booking, BookingId, Draft, InMemoryPlan, Interval, Standing, Time};
use rustc_hash::FxHashSet;

use crate::job::{Blocks, Job};
use crate::placer::{self, Style};
use crate::{Ask, Proposal};

/// What may be moved, and how hard to try.
pub(crate) struct Rules<'a> {
    pub now: Time,
    /// Nothing that starts before this is moved, and nothing is moved to before it.
    pub frozen_until: Time,
    /// Bookings that lost capacity has hit: what has not started of them may move in any case.
    pub unsettled: Option<&'a FxHashSet<BookingId>>,
    /// How many placements to try.
    pub effort: usize,
}

impl Rules<'_> {
    pub fn admission(plan: &InMemoryPlan, now: Time) -> Self {
        let settings = plan.layout().settings();
        Self {
            now,
            frozen_until: settings.step.ceil(now + settings.freeze),
            unsettled: None,
            effort: 2000,
        }
    }

    /// The earliest that `booking` may be moved to, if it may be moved.
    fn floor(&self, booking: &Booking) -> Option<Time> {
        if booking.standing != Standing::Held {
            return None;
        }
        if self.unsettled.is_some_and(|unsettled| unsettled.contains(&booking.id)) {
            return booking
                .blocks()
                .iter()
                .any(|block| block.span.start >= self.now)
                .then_some(self.now);
        }
        (booking.request.movable && !booking.starts_before(self.frozen_until))
            .then_some(self.frozen_until)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Home,
    Waiting,
    Moved,
    Locked,
}

struct Task<'a> {
    booking: Option<&'a Arc<Booking>>,
    floor: Time,
    job: Option<Job>,
    home: Blocks,
    blocks: Blocks,
    hull: Interval,
    state: State,
    explored: bool,
    looseness: f64,
}

struct Board<'a> {
    rules: &'a Rules<'a>,
    tasks: Vec<Task<'a>>,
    known: FxHashSet<BookingId>,
    full: Draft<'a>,
    firm: Draft<'a>,
    bare: Draft<'a>,
    waiting: Vec<usize>,
    effort: usize,
}

fn hull(blocks: &Blocks) -> Interval {
    blocks
        .iter()
        .map(|b| b.span)
        .reduce(Interval::hull)
        .unwrap_or(Interval::new(Time::MIN, Time::MIN))
}

pub(crate) fn make_room<'a>(draft: Draft<'a>, job: Job, rules: &'a Rules) -> Option<Proposal> {
    let known = FxHashSet::from_iter([job.ask.id]);
    let newcomer = Task {
        booking: None,
        floor: rules.now,
        job: Some(job),
        home: Blocks::new(),
        blocks: Blocks::new(),
        hull: Interval::ALWAYS,
        state: State::Waiting,
        explored: false,
        looseness: 0.0,
    };
    let mut board = Board {
        rules,
        tasks: vec![newcomer],
        known,
        full: draft.clone(),
        firm: draft.clone(),
        bare: draft.clone(),
        waiting: vec![],
        effort: 0,
    };
    let mut first = vec![0];
    loop {
        match board.attempt(&first) {
            Ok(()) => return board.proposal(),
            Err(failed) if board.effort < rules.effort && failed != first[0] => {
                first.retain(|&task| task != failed);
                first.insert(0, failed);
                board.full = draft.clone();
                board.firm = board.bare.clone();
                board.waiting.clear();
                for task in &mut board.tasks {
                    if task.state != State::Home {
                        task.blocks = task.home.clone();
                        task.hull = hull(&task.blocks);
                        task.state = State::Home;
                    }
                }
            }
            Err(_) => return None,
        }
    }
}

impl<'a> Board<'a> {
    fn attempt(&mut self, first: &[usize]) -> Result<(), usize> {
        for &task in first {
            self.lift(task);
            self.force(task)?;
        }
        self.waiting.retain(|task| !first.contains(task));
        while let Some(place) = (0..self.waiting.len()).min_by_key(|&place| {
            let job = self.tasks[self.waiting[place]].job.as_ref();
            job.map(|job| job.open.end - job.shortest())
        }) {
            let index = self.waiting.swap_remove(place);
            self.effort += 1;
            let task = &mut self.tasks[index];
            let Some(job) = &task.job else { continue };
            if let Some(blocks) = placer::find_and_hold(&mut self.full, job, Style::Earliest) {
                (task.hull, task.state) = (hull(&blocks), State::Moved);
                task.blocks = blocks;
            } else if self.effort > self.rules.effort {
                return Err(index);
            } else {
                self.force(index)?;
            }
        }
        Ok(())
    }

    fn lift(&mut self, index: usize) {
        let (plan, task) = (self.full.plan(), &mut self.tasks[index]);
        if let Some(booking) = task.booking.filter(|_| task.state != State::Waiting) {
            task.job.get_or_insert_with(|| Job::new(plan, Ask::from(&**booking), task.floor));
            self.full.release(&booking.request, &task.blocks);
        }
        task.state = State::Waiting;
    }

    fn explore(&mut self, index: usize) {
        let plan = self.full.plan();
        let Some(job) = &self.tasks[index].job else { return };
        let mut pools: Vec<_> = job
            .stages
            .iter()
            .flat_map(|stage| stage.choices.lanes.iter().map(|lane| lane.pool))
            .collect();
        pools.sort_unstable();
        pools.dedup();
        let open = job.open;
        for pool in pools {
            for booking in plan.bookings_in(pool, open) {
                if !self.known.insert(booking.id) {
                    continue;
                }
                let Some(floor) = self.rules.floor(booking) else { continue };
                let home: Blocks = booking
                    .blocks()
                    .iter()
                    .filter(|block| block.span.start >= floor)
                    .copied()
                    .collect();
                self.bare.release(&booking.request, &home);
                self.firm.release(&booking.request, &home);
                let slack = (booking.window.intersection(Interval::since(floor)).length()
                    - hull(&home).length())
                .as_hours();
                self.tasks.push(Task {
                    booking: Some(booking),
                    floor,
                    job: None,
                    hull: hull(&home),
                    blocks: home.clone(),
                    home,
                    state: State::Home,
                    explored: false,
                    looseness: slack,
                });
            }
        }
        self.tasks[index].explored = true;
    }

    fn force(&mut self, index: usize) -> Result<(), usize> {
        if !self.tasks[index].explored {
            self.explore(index);
        }
        self.effort += 1;
        let job = self.tasks[index].job.as_ref().ok_or(index)?;
        let blocks = placer::find_and_hold(&mut self.firm, job, Style::Earliest).ok_or(index)?;
        let request = Arc::clone(&job.ask.request);
        self.full.hold(&request, &blocks);
        self.tasks[index].state = State::Locked;
        while let Some((account, during)) = self.full.shortfall(&request, &blocks) {
            let layout = self.full.plan().layout();
            let weighs = |task: &Task| {
                let Some(booking) = task.booking else { return false };
                task.blocks.iter().any(|block| {
                    block.span.overlaps(during)
                        && match account {
                            Account::Pool(pool) => block.pool == pool,
                            Account::Limit(limit) => {
                                account.holder(&booking.request.user)
                                    == account.holder(&request.user)
                                    && layout.queue_id(booking.request.queue_name()).is_some_and(
                                        |queue| {
                                            layout.partitions()[layout.pools()[block.pool.index()]
                                                .partition
                                                .index()]
                                            .limits(queue)
                                            .contains(&limit)
                                        },
                                    )
                            }
                        }
                })
            };
            let victims = self.tasks.iter().enumerate().filter(|(_, task)| {
                task.hull.overlaps(during)
                    && matches!(task.state, State::Home | State::Moved)
                    && weighs(task)
            });
            let (victim, _) =
                victims.max_by(|a, b| a.1.looseness.total_cmp(&b.1.looseness)).ok_or(index)?;
            self.lift(victim);
            self.waiting.push(victim);
        }
        self.tasks[index].blocks = blocks;
        Ok(())
    }

    fn proposal(&mut self) -> Option<Proposal> {
        let mut moved = Vec::new();
        for task in &mut self.tasks[1..] {
            let Some(job) = task.job.as_ref().filter(|_| task.state != State::Home) else {
                continue;
            };
            self.full.release(job.request(), &task.blocks);
            if !self.full.try_hold(job.request(), &task.home) {
                self.full.hold(job.request(), &task.blocks);
                moved.push(job.booking(&task.blocks));
            }
        }
        Some(Proposal {
            booking: self.tasks[0].job.as_ref()?.booking(&self.tasks[0].blocks),
            moved,
        })
    }
}
