//! One run: the clock, and all that happens at each tick of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use resplan_bridge::embedded::{Ask, AskId, Embedded, Notice, Part, Submission};
use resplan_bridge::{Follower, Scheduler};
use resplan_store::{
    Booking, BookingId, Cluster, Duration, Interval, LabelExpression, Outage, Percent, Standing,
    Time,
};
use rustc_hash::FxHashMap;

use super::background::{self, Stream};
use super::job::Job;
use super::meter::Meter;
use super::report::{Figures, percent};
use super::running::{Owner, Run, Running};
use crate::replay::{Replay, ReplayError};

/// The background load starts this long before the first job, so that the job finds it running.
const WARM_UP: Duration = Duration::hours(1);
/// It stops this long after the last arrival, should a job wait for a deadline that is far off.
const LONGEST_WAIT: Duration = Duration::days(366);

pub(super) struct World {
    pub replay: Replay,
    pub meter: Meter,
    follower: Follower,
    /// Since the follower's last round.
    has_plan_changed: bool,
    scheduler: Embedded,
    now: Time,
    /// In the order of their arrivals.
    jobs: Vec<Job>,
    arrived: usize,
    /// The jobs that have arrived and are not over, by deadline.
    live: BTreeSet<(Time, usize)>,
    /// Those of them that follow a booking.
    booked: FxHashMap<BookingId, usize>,
    /// Those that may have something new to ask for.
    stirred: BTreeSet<usize>,
    /// Those that have had containers stop at this tick.
    slowed: Vec<usize>,
    streams: Vec<Stream>,
    background: Interval,
    /// The owner of each ask that waits, and how many containers it lacks.
    asks: FxHashMap<AskId, (Owner, u32)>,
    running: Running,
    /// The outages that begin before the planner hears of them, the next one last.
    failures: Vec<Outage>,
}

impl World {
    pub fn new(replay: Replay, cluster: &Cluster, jobs: Vec<Job>, load: Percent) -> Self {
        let (now, arrivals) = (replay.now(), super::arrivals(&jobs));
        let mut scheduler = Embedded::new(replay.plan(), now);
        let is_sudden = |it: &&Outage| it.announced.is_some_and(|heard| heard > it.during.start);
        let mut failures: Vec<_> = cluster.outages.iter().filter(is_sudden).cloned().collect();
        failures.sort_by_key(|outage| std::cmp::Reverse(outage.during));
        Self {
            meter: Meter::new(arrivals.start, replay.plan().layout()),
            streams: background::streams(&mut scheduler, load),
            background: Interval::new(arrivals.start - WARM_UP, arrivals.end + LONGEST_WAIT),
            replay,
            follower: Follower::default(),
            has_plan_changed: true,
            scheduler,
            now,
            jobs,
            arrived: 0,
            live: BTreeSet::new(),
            booked: FxHashMap::default(),
            stirred: BTreeSet::new(),
            slowed: Vec::new(),
            asks: FxHashMap::default(),
            running: Running::default(),
            failures,
        }
    }

    /// Runs until every job is over, and plays what is then left of the replay.
    pub fn run(mut self) -> Result<Self, ReplayError> {
        loop {
            self.end_containers();
            self.follow_plan()?;
            self.admit_arrivals();
            let active = self.follow_bookings();
            self.end_overdue_jobs();
            self.schedule();
            self.slowed.drain(..).for_each(|job| self.jobs[job].note_gap());
            let Some(next) = self.next_tick() else { break };
            self.measure_promises(&active, Interval::new(self.now, next));
            self.now = next;
        }
        self.meter.span.end = self.now;
        while let Some(run) = self.running.pop_ended(Time::MAX) {
            self.retire(&run);
        }
        self.replay = self.replay.finish()?;
        Ok(self)
    }

    /// Its figures, given which of the jobs were `accepted` in the run with reservations.
    pub fn figures(&self, accepted: &[bool]) -> Figures {
        let met = || self.jobs.iter().zip(accepted).filter(|(job, _)| job.is_met);
        let (all_met, accepted_met) = (met().count(), met().filter(|(_, it)| **it).count());
        let accepted = accepted.iter().filter(|it| **it).count();
        Figures {
            deadlines_met: accepted_met,
            deadlines_met_percent: percent(accepted_met as f64, accepted as f64),
            all_deadlines_met: all_met,
            all_deadlines_met_percent: percent(all_met as f64, self.jobs.len() as f64),
            preemptions: self.meter.preempted,
            lost_with_nodes: self.meter.lost,
            utilisation: self.meter.utilisation(self.replay.plan().layout()),
        }
    }

    fn next_tick(&self) -> Option<Time> {
        let arrival = self.jobs.get(self.arrived).map(|job| job.window.start);
        let deadline = self.live.first().map(|(deadline, _)| *deadline);
        let of_jobs = arrival.into_iter().chain(deadline).min()?;
        let others = [
            self.replay.next_time(),
            self.follower.status().due,
            self.running.next_end(),
            self.failures.last().map(|outage| outage.during.start),
            Some(self.scheduler.next_outage()),
            Some(self.background.start),
            self.wake_time(),
        ];
        Some(others.into_iter().flatten().filter(|&time| time > self.now).fold(of_jobs, Time::min))
    }

    fn end_containers(&mut self) {
        while let Some(run) = self.running.pop_ended(self.now) {
            run.parts
                .iter()
                .for_each(|it| _ = self.scheduler.release(it.allocation, it.containers));
            let containers = self.retire(&run);
            if let Owner::Job { job, stage } = run.owner {
                self.jobs[job].stages[stage].done += containers;
                if self.jobs[job].is_complete() {
                    self.jobs[job].is_met = !self.jobs[job].has_forbidden_gap;
                    self.end_job(job);
                }
            }
        }
    }

    /// Lets the planner hear the requests and outages of this instant, and the follower act on it.
    fn follow_plan(&mut self) -> Result<(), ReplayError> {
        while let Some(outage) = self.failures.pop_if(|outage| outage.during.start <= self.now) {
            let nodes = outage.nodes.iter().map(|name| name.as_str());
            self.scheduler.fail(nodes, self.now, outage.during.end);
        }
        while self.replay.next_time().is_some_and(|time| time <= self.now) {
            self.has_plan_changed = self.replay.step()?;
        }
        self.replay.advance(self.now)?;
        // While nothing runs and no job is near, there is nothing for a scheduler to be told.
        let is_idle =
            self.running.next_end().is_none() && self.live.is_empty() && self.asks.is_empty();
        if is_idle && Some(self.now) < self.wake_time() {
            return Ok(());
        }
        // A series is booked as the clock nears it, which a follower that sleeps would miss.
        let is_arrival =
            self.jobs.get(self.arrived).is_some_and(|job| job.window.start <= self.now);
        let is_due = self.follower.status().due.is_some_and(|due| due <= self.now);
        let has_series = self.replay.plan().all_series().len() > 0;
        if std::mem::take(&mut self.has_plan_changed) || is_due || (is_arrival && has_series) {
            self.follower.round(&mut self.scheduler, self.replay.plan(), self.now, || true);
        }
        Ok(())
    }

    /// When the next job may come into the scheduler's sight, or the background load begins.
    fn wake_time(&self) -> Option<Time> {
        let lead = self.replay.plan().layout().settings().lead;
        let sight = self.scheduler.foresight().max(lead).max(WARM_UP);
        self.jobs.get(self.arrived).map(|job| job.window.start - sight)
    }

    fn admit_arrivals(&mut self) {
        while let Some(job) =
            self.jobs.get_mut(self.arrived).filter(|it| it.window.start <= self.now)
        {
            job.arrive();
            match job.booking(&self.replay).filter(|booking| booking.standing == Standing::Held) {
                Some(booking) => _ = self.booked.insert(booking.id, self.arrived),
                None => {
                    job.go_unreserved(self.replay.plan().layout());
                    self.stirred.insert(self.arrived);
                }
            }
            self.live.insert((job.window.end, self.arrived));
            self.arrived += 1;
        }
    }

    /// Tells each job of its blocks that start now. Returns the bookings that hold something.
    fn follow_bookings(&mut self) -> Vec<(usize, Arc<Booking>)> {
        let (plan, mut active) = (self.replay.plan(), Vec::new());
        // With no reservations there is no need to search every pool.
        let holding =
            (!self.booked.is_empty()).then(|| plan.active_at(&LabelExpression::all(), self.now));
        for booking in holding.into_iter().flatten() {
            let Some(&job) = self.booked.get(&booking.id) else { continue };
            if self.jobs[job].follow(booking, plan.layout(), self.now) {
                self.stirred.insert(job);
            }
            active.push((job, Arc::clone(booking)));
        }
        active
    }

    fn end_overdue_jobs(&mut self) {
        while let Some(&(_, job)) = self.live.first().filter(|(deadline, _)| *deadline <= self.now)
        {
            self.end_job(job);
        }
    }

    fn end_job(&mut self, index: usize) {
        let id = self.jobs[index].application.take();
        if let Some(id) = id
            && let Some(application) = self.scheduler.application(id)
        {
            self.scheduler.waiting(application).for_each(|(ask, _)| _ = self.asks.remove(&ask));
            self.scheduler.finish(id);
        }
        for run in self.running.remove_job(index) {
            self.retire(&run);
        }
        let job = &mut self.jobs[index];
        job.stages = Vec::new();
        job.booking(&self.replay).inspect(|booking| _ = self.booked.remove(&booking.id));
        self.live.remove(&(job.window.end, index));
        self.stirred.remove(&index);
    }

    /// Asks and schedules until nobody has anything more to ask for.
    fn schedule(&mut self) {
        self.take_notices();
        self.ask();
        loop {
            self.scheduler.schedule(self.now);
            let has_freed_room = self.take_notices();
            if !(self.ask() | has_freed_room) {
                break;
            }
        }
    }

    /// Returns whether anything was asked for.
    fn ask(&mut self) -> bool {
        let before = self.asks.len();
        for job in std::mem::take(&mut self.stirred) {
            for (stage, ask) in self.jobs[job].next_asks() {
                self.ask_for_job(job, stage, ask);
            }
        }
        let streams = self.streams.iter_mut().enumerate();
        for (index, stream) in streams.filter(|_| self.background.contains(self.now)) {
            if let Some(ask) = stream.next_ask()
                && let Ok(id) = self.scheduler.ask(stream.application, &ask)
            {
                stream.asked = ask.containers;
                self.asks.insert(id, (Owner::Background { stream: index }, ask.containers));
            }
        }
        self.asks.len() > before
    }

    /// A job whose application or ask is refused just misses its deadline.
    fn ask_for_job(&mut self, index: usize, stage: usize, mut ask: Ask) {
        let job = &mut self.jobs[index];
        let booking = job.booking(&self.replay).filter(|it| self.booked.contains_key(&it.id));
        let reservation = booking.map(|it| (it.id.reservation, Arc::clone(&it.request)));
        ask.stage = reservation.as_ref().map(|_| stage);
        if job.application.is_none() {
            let (user, queue) = (job.request.user.clone(), job.request.queue_name().into());
            let submission = Submission { user, queue, reservation, labels: None };
            job.application = self.scheduler.submit(submission).ok();
        }
        if let Some(Ok(id)) = job.application.map(|it| self.scheduler.ask(it, &ask)) {
            job.stages[stage].asked += ask.containers;
            self.asks.insert(id, (Owner::Job { job: index, stage }, ask.containers));
        }
    }

    /// Returns whether a broken gang gave back the rest of its containers.
    fn take_notices(&mut self) -> bool {
        let mut has_freed_room = false;
        for notice in self.scheduler.take_notices() {
            match notice {
                Notice::Started(ask, parts) => self.start(ask, parts),
                Notice::Stopped(part, cause) => {
                    let gang = |owner| match owner {
                        Owner::Job { job, stage } => self.jobs[job].request.stages[stage].gang,
                        Owner::Background { .. } => 1,
                    };
                    let Some(cut) = self.running.cut(part, gang) else { continue };
                    for rest in &cut.parts[1..] {
                        has_freed_room |=
                            self.scheduler.release(rest.allocation, rest.containers) > 0;
                    }
                    self.meter.stopped(cut.owner, part.containers, cause);
                    self.retire(&cut);
                }
            }
        }
        has_freed_room
    }

    fn start(&mut self, ask: AskId, parts: Vec<Part>) {
        let containers: u32 = parts.iter().map(|part| part.containers).sum();
        let Some((owner, lacking)) = self.asks.remove(&ask) else { return };
        if lacking > containers {
            self.asks.insert(ask, (owner, lacking - containers));
        }
        match owner {
            Owner::Job { job, stage } => {
                let job = &mut self.jobs[job];
                job.stages[stage].asked -= containers;
                job.stages[stage].running += containers;
                let span = Interval::lasting(self.now, job.request.stages[stage].duration);
                self.running.start(Run { owner, span, parts });
            }
            Owner::Background { stream } => {
                self.streams[stream].asked -= containers;
                self.streams[stream].running += containers;
                for part in parts {
                    let span =
                        Interval::new(self.now, background::end_of(part.allocation, self.now));
                    self.running.start(Run { owner, span, parts: vec![part] });
                }
            }
        }
    }

    /// Notes that the containers of `run` no longer run, and returns how many they were.
    fn retire(&mut self, run: &Run) -> u32 {
        let containers = run.parts.iter().map(|part| part.containers).sum();
        let size = match run.owner {
            Owner::Job { job, stage } => {
                self.stirred.insert(job);
                self.slowed.push(job);
                self.jobs[job].stages[stage].running -= containers;
                &self.jobs[job].request.stages[stage].resources
            }
            Owner::Background { stream } => {
                self.streams[stream].running -= containers;
                &self.streams[stream].ask.resources
            }
        };
        self.meter.ran(run, size, self.now, self.replay.plan().layout());
        containers
    }

    /// No block starts or ends inside `span`, since the follower wakes at each.
    fn measure_promises(&mut self, active: &[(usize, Arc<Booking>)], span: Interval) {
        let (mut promised, mut placed) = (0, 0);
        for (job, booking) in active {
            for blocks in booking.blocks().chunk_by(|a, b| a.stage == b.stage) {
                let held = blocks.iter().filter(|block| block.span.contains(span.start));
                let held: u64 = held.map(|block| u64::from(block.containers)).sum();
                let running =
                    self.jobs[*job].stages.get(blocks[0].stage).map_or(0, |it| it.running);
                (promised, placed) = (promised + held, placed + held.min(running.into()));
            }
        }
        self.meter.promise(span, promised, placed);
    }
}
