//! A definition that has been checked against a cluster.

mod graph;

use std::ops::Deref;

use graph::StageGraph;

use crate::invalid::{at_most, check_name, ensure};
use crate::{
    Definition, Duration, Inside, Interpreter, Interval, Invalid, LabelExpression, Layout, Name,
    Queue, QueueId, Schedule, Stage, Step, Time, limits,
};

/// A [`Definition`] that makes sense for a cluster: its names are known, its stage graph has no
/// cycle, and its durations are whole steps.
#[derive(Clone, Debug)]
pub struct Request {
    definition: Definition,
    queue: QueueId,
    default_labels: LabelExpression,
    graph: Option<Box<StageGraph>>,
    schedule: Option<Box<Schedule>>,
}

impl Deref for Request {
    type Target = Definition;

    fn deref(&self) -> &Definition {
        &self.definition
    }
}

impl PartialEq for Request {
    fn eq(&self, other: &Self) -> bool {
        self.definition == other.definition
    }
}

impl Request {
    /// Checks `definition` against `layout`. A series must have an `arrival`.
    pub fn new(mut definition: Definition, layout: &Layout) -> Result<Self, Invalid> {
        check_name(&definition.name).inside("name")?;
        check_name(&definition.user).inside("user")?;
        let id = find_queue(definition.queue.as_ref(), layout).inside("queue")?;
        let queue = &layout.queues()[id.index()];
        definition.queue = Some(queue.name.clone());
        definition
            .labels
            .iter()
            .try_for_each(|labels| layout.check_labels(labels))
            .inside("labels")?;
        check_window(&definition)?;
        ensure(!definition.stages.is_empty(), || "there must be at least one".into())
            .inside("stages")?;
        at_most(definition.stages.len(), limits::STAGES, "stages").inside("stages")?;
        for (index, stage) in definition.stages.iter_mut().enumerate() {
            check_stage(stage, definition.interpreter, layout).inside(index).inside("stages")?;
            stage.duration = layout.settings().step.round_up(stage.duration);
            stage.same_partition |= layout.counts_percentages();
        }
        let graph = StageGraph::new(&definition.stages).inside("stages")?.map(Box::new);
        let default_labels = definition.labels.as_ref().or(queue.default_labels.as_ref());
        let default_labels = default_labels.cloned().unwrap_or_else(LabelExpression::all);
        let schedule = schedule_of(&definition, layout)?.map(Box::new);
        Ok(Self { definition, queue: id, default_labels, graph, schedule })
    }

    /// The definition, with its queue named and its durations rounded.
    pub fn definition(&self) -> &Definition {
        &self.definition
    }

    /// Its windows, if it is a series.
    pub fn schedule(&self) -> Option<&Schedule> {
        self.schedule.as_deref()
    }

    /// Its queue, in the plan that it was checked against.
    pub fn queue_id(&self) -> QueueId {
        self.queue
    }

    /// The name of its queue.
    pub fn queue_name(&self) -> &str {
        self.definition.queue.as_deref().unwrap_or_default()
    }

    /// Where `stage` may run: its own labels, else the reservation's, else the queue's default,
    /// else `ALL`.
    pub fn labels_of<'a>(&'a self, stage: &'a Stage) -> &'a LabelExpression {
        stage.labels.as_ref().unwrap_or(&self.default_labels)
    }

    /// The window of a one-off that is submitted at `now`, on the grid.
    pub fn window(&self, now: Time, step: Step) -> Interval {
        step.within(Interval::new(
            self.arrival.map_or(now, |arrival| arrival.max(now)),
            self.deadline,
        ))
    }

    /// The stages that must end before the one at `index` starts.
    pub fn predecessors(&self, index: usize) -> impl Iterator<Item = usize> {
        let is_chain = matches!(self.interpreter, Interpreter::Order | Interpreter::OrderNoGap);
        let listed = self.graph.as_ref().and_then(|graph| graph.before.get(index));
        listed.into_iter().flatten().copied().chain(index.checked_sub(1).filter(|_| is_chain))
    }

    /// The index of every stage, each after its predecessors.
    pub fn stage_order(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.stages.len())
            .map(|place| self.graph.as_ref().map_or(place, |graph| graph.order[place]))
    }
}

fn find_queue(name: Option<&Name>, layout: &Layout) -> Result<QueueId, Invalid> {
    let names = || layout.queues().iter().map(|queue| queue.name.as_str());
    match (name, layout.queues()) {
        (Some(name), _) | (None, [Queue { name, .. }]) => {
            layout.queue_id(name).ok_or_else(|| Invalid::unknown("queue", name, names()))
        }
        (None, _) => Err(Invalid::new(format!(
            "is needed, since the cluster has several: `{}`",
            names().collect::<Vec<_>>().join("`, `")
        ))),
    }
}

fn schedule_of(definition: &Definition, layout: &Layout) -> Result<Option<Schedule>, Invalid> {
    let Some(recurrence) = &definition.repeat else { return Ok(None) };
    let needed =
        || Invalid::new("is needed with `repeat`: it starts the first window").inside("arrival");
    let first = Interval::new(definition.arrival.ok_or_else(needed)?, definition.deadline);
    Schedule::new(recurrence, first, layout.settings().timezone).map(Some)
}

fn check_window(definition: &Definition) -> Result<(), Invalid> {
    let out_of_range = || "must lie in the years 1970 to 9999".into();
    let deadline = definition.deadline;
    ensure(deadline.is_real(), out_of_range).inside("deadline")?;
    let Some(arrival) = definition.arrival else { return Ok(()) };
    ensure(arrival.is_real(), out_of_range).inside("arrival")?;
    ensure(arrival < deadline, || format!("{deadline} is not after the arrival, {arrival}"))
        .inside("deadline")
}

fn check_stage(stage: &Stage, interpreter: Interpreter, layout: &Layout) -> Result<(), Invalid> {
    stage.name.iter().try_for_each(|name| check_name(name)).inside("name")?;
    ensure(stage.after.is_empty() || interpreter == Interpreter::All, || {
        format!("goes only with the interpreter `all`, not `{}`", interpreter.as_str())
    })
    .inside("after")?;
    ensure((1..=limits::CONTAINERS).contains(&stage.containers), || {
        format!("must be from 1 to {}", limits::CONTAINERS)
    })
    .inside("containers")?;
    ensure(stage.containers.is_multiple_of(stage.gang), || {
        format!("{} does not divide the {} containers", stage.gang, stage.containers)
    })
    .inside("gang")?;
    ensure(Duration::ZERO < stage.duration && stage.duration <= Time::LAST - Time::EPOCH, || {
        "must be more than nothing, and less than 8,000 years".into()
    })
    .inside("duration")?;
    ensure(!stage.resources.is_empty(), || "a container must ask for something".into())
        .inside("resources")?;
    if let Some((name, _)) =
        stage.resources.iter().find(|(name, _)| !layout.resources().contains(name))
    {
        let known = layout.resources().iter().map(Name::as_str);
        return Err(Invalid::unknown("resource", name, known)
            .inside(name.as_str())
            .inside("resources"));
    }
    stage.labels.iter().try_for_each(|labels| layout.check_labels(labels)).inside("labels")
}
