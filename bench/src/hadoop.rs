//! Hadoop's side: its planner in a JVM (hadoop/Planner.java), and a real ResourceManager.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use resplan::replay::{Entry, Replay};
use resplan_agents::Agent;
use resplan_store::{
    Cluster, Interpreter, Interval, Layout, MEMORY, Name, NodeGroup, Outage, Partition, Time,
    VCORES,
};
use serde::Deserialize;

use crate::Result;
use crate::planning::{Score, lost_percent};
use crate::process::{first_url, output};
use crate::workload::{Inputs, Size};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/hadoop");
const TEST_CLUSTER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/yarn");

/// How one of Hadoop's agents did.
pub struct Variant {
    /// `greedy`, or `aligned`, which is its default.
    pub agent: String,
    /// Whether it favoured early places or late ones.
    pub early: bool,
    pub score: Score,
}

/// Runs each of Hadoop's agents on `inputs`, favouring early and late.
pub fn plan(inputs: &Inputs, scratch: &Path) -> Result<Vec<Variant>> {
    #[derive(Deserialize)]
    struct Line {
        agent: String,
        early: bool,
        nanos: u64,
        lost: Vec<usize>,
    }
    let (replay, path) = (inputs.replay(Agent::Greedy)?, scratch.join("script"));
    fs::write(&path, script(&inputs.cluster, &replay)?)?;
    let jars = output(python().args(["-c", "import cluster as c; print(c.classpath(c.VERSION))"]))?;
    let mut java = Command::new("java");
    java.args(["-Xms2g", "-XX:+UseParallelGC", "-cp", jars.trim()]);
    let lines = output(java.arg(Path::new(SOURCES).join("Planner.java")).arg(path))?;
    let variant = |line| {
        let Line { agent, early, nanos, lost } = serde_json::from_str(line)?;
        let score = Score { time: Duration::from_nanos(nanos), lost: lost_percent(&replay, lost) };
        Ok(Variant { agent, early, score })
    };
    lines.lines().map(variant).collect()
}

fn python() -> Command {
    let mut python = Command::new("python3");
    python.env("PYTHONPATH", TEST_CLUSTER);
    python
}

/// A workload in Hadoop's terms, as words in the order in which Planner.java reads them.
fn script(cluster: &Cluster, replay: &Replay) -> Result<String> {
    let layout = replay.plan().layout();
    let extras =
        layout.resources().iter().map(Name::as_str).filter(|it| ![MEMORY, VCORES].contains(it));
    let terms =
        Terms { cluster, layout, resources: [MEMORY, VCORES].into_iter().chain(extras).collect() };
    let (step, partitions) = (cluster.settings.step.length().millis(), layout.partitions());
    let mut text = format!("{step} {} {}\n", terms.resources.len() - 2, partitions.len());
    let mut events = Vec::new();
    for partition in partitions {
        writeln!(text, "{}", terms.amounts(|name| terms.total(partition, name, &BTreeSet::new())))?;
        events.extend(terms.resizes(partition, replay.now()));
    }
    let mut users = BTreeMap::new();
    for (index, entry) in replay.entries().iter().enumerate() {
        let next = users.len();
        let user = *users.entry(&entry.request.user).or_insert(next);
        events.push((entry.submitted, terms.submit(index, user, entry)));
    }
    events.sort_by_key(|(time, _)| *time);
    events.into_iter().try_for_each(|(_, line)| writeln!(text, "{line}"))?;
    Ok(text)
}

struct Terms<'a> {
    cluster: &'a Cluster,
    layout: &'a Layout,
    /// Memory and vcores, then the rest.
    resources: Vec<&'a str>,
}

impl Terms<'_> {
    fn amounts(&self, amount: impl Fn(&str) -> i64) -> String {
        self.resources.iter().map(|name| format!("{} ", amount(name))).collect()
    }

    /// How much of `resource` the nodes of `partition` have that are not `down`.
    fn total(&self, partition: &Partition, resource: &str, down: &BTreeSet<&Name>) -> i64 {
        let groups = self.cluster.nodes.iter().filter(|it| it.kind.labels == partition.labels);
        let up =
            |group: &NodeGroup| group.names().filter(|name| !down.contains(name)).count() as i64;
        groups.map(|group| up(group) * group.kind.resources.get(resource)).sum()
    }

    /// Hadoop knows only its present capacity, so it learns of an outage when that begins. It then
    /// replans for as long as the outage lasts.
    fn resizes(&self, partition: &Partition, start: Time) -> Vec<(Time, String)> {
        let felt = |outage: &Outage| {
            outage
                .during
                .intersection(Interval::since(outage.announced.unwrap_or(start).max(start)))
        };
        let outages = || self.cluster.outages.iter();
        let edges: BTreeSet<_> = outages().map(felt).flat_map(|it| [it.start, it.end]).collect();
        let mut last = self.amounts(|name| self.total(partition, name, &BTreeSet::new()));
        let resize = |time: Time| {
            let current = || outages().filter(|outage| felt(outage).contains(time));
            let down = current().flat_map(|outage| &outage.nodes).collect();
            let total = self.amounts(|name| self.total(partition, name, &down));
            let end = current().map(|outage| outage.during.end).max().unwrap_or(time);
            let (index, span) = (partition.id.index(), (end - time).millis());
            let line = format!("resize {} {index} {total} {span}", time.millis());
            (std::mem::replace(&mut last, total.clone()) != total).then_some((time, line))
        };
        edges.into_iter().filter(|time| time.is_real()).filter_map(resize).collect()
    }

    /// A request, with the partitions that are worth a try: those that match its labels and have
    /// each resource that it needs. A stage graph becomes a chain.
    fn submit(&self, index: usize, user: usize, entry: &Entry) -> String {
        let request = &entry.request;
        let is_graph = request.stages.iter().any(|stage| !stage.after.is_empty());
        let interpreter = match request.interpreter {
            Interpreter::All if !is_graph => "R_ALL",
            Interpreter::All | Interpreter::Order => "R_ORDER",
            Interpreter::OrderNoGap => "R_ORDER_NO_GAP",
            Interpreter::Any => "R_ANY",
        };
        let suits = |partition: &&Partition| {
            let pools = || partition.pools.iter().map(|pool| &self.layout.pools()[pool.index()]);
            let has = |name: &str| pools().any(|pool| pool.kind.resources.get(name) > 0);
            request.stages.iter().all(|stage| {
                request.labels_of(stage).matches(&partition.labels)
                    && stage.resources.iter().all(|(name, _)| has(name))
            })
        };
        let partitions = self.layout.partitions().iter().filter(suits);
        let partitions: Vec<_> = partitions.map(|it| it.id.index().to_string()).collect();
        let stages = request.stage_order().map(|index| {
            let stage = &request.stages[index];
            let size = self.amounts(|name| stage.resources.get(name));
            format!(" {size} {} {} {}", stage.containers, stage.gang, stage.duration.millis())
        });
        let window = request.window(entry.submitted, self.cluster.settings.step);
        format!(
            "submit {} {index} user{user} {} {} {interpreter} {} {} {} {}",
            entry.submitted.millis(),
            window.start.millis(),
            window.end.millis(),
            partitions.len(),
            partitions.join(" "),
            request.stages.len(),
            stages.collect::<String>(),
        )
    }
}

/// A ResourceManager on loopback, whose queue `plan` takes reservations. It ends when dropped.
pub struct Manager {
    keeper: Child,
    pub url: String,
}

impl Manager {
    pub fn start(folder: &Path, size: Size) -> Result<Self> {
        let mut command = python();
        command.arg(Path::new(SOURCES).join("manager.py")).arg(folder);
        command.args([size.memory, size.vcores].map(|amount| amount.to_string()));
        let mut keeper = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        Ok(Self { url: first_url(&mut keeper)?, keeper })
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        // Waiting closes its input, which tells it to stop the JVMs.
        self.keeper.wait().ok();
    }
}
