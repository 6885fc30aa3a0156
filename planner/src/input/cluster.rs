//! What the fields of a cluster file mean.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use resplan_bridge::yarn::Config;
use resplan_store::{
    Access, Cluster, Enforcement, Inside, Interval, Invalid, Label, LabelExpression, LabelSet,
    Name, NodeGroup, NodeKind, OnExpiry, Outage, PathSegment, Percentages, Queue, Settings, Step,
    Time, check_label,
};

use super::error::{Fault, Place};
use super::format::{Format, toml};
use super::request::RequestReader;
use super::source::Source;
use super::spelling::{Clock, parse_percent};
use super::tree::{Field, InsideKey, Node, Value};
use super::{InputError, limits, yarn};

/// A cluster, and the file that it came from.
#[derive(Clone, Debug)]
pub struct ClusterFile {
    /// What the file describes, not yet checked for sense. Outages name single nodes.
    pub cluster: Cluster,
    /// The YARN cluster that it stands for, if any.
    pub yarn: Option<Config>,
    source: Source,
    written_out: WrittenOut,
}

/// For each outage and each name that the file lists in it, how many nodes it has up to there.
type WrittenOut = Vec<Vec<usize>>;

impl ClusterFile {
    /// Reads a TOML file; `-` is standard input. Relative times count from `now`.
    pub fn read(path: &Path, now: Time) -> Result<Self, InputError> {
        Self::of(Source::read(path)?, now)
    }

    /// Reads TOML text, which errors will call `name`.
    pub fn parse(name: &str, text: &str, now: Time) -> Result<Self, InputError> {
        Self::of(Source::decode(name.to_owned(), text.as_bytes())?, now)
    }

    /// The same file, with relative times counting from `now`.
    pub fn at(self, now: Time) -> Result<Self, InputError> {
        if self.cluster.outages.is_empty() { Ok(self) } else { Self::of(self.source, now) }
    }

    fn of(source: Source, now: Time) -> Result<Self, InputError> {
        let directory = Path::new(&source.name).parent().unwrap_or(Path::new(""));
        let read = toml::parse(&source.text)
            .and_then(|root| cluster(&root, directory, now).map_err(|invalid| root.fault(invalid)));
        let (cluster, yarn, written_out) = read.map_err(|fault| match holds_requests(&source) {
            true => source.error(Fault::new(Place::Unknown, NO_CLUSTER)),
            false => source.error(fault),
        })?;
        Ok(Self { cluster, yarn, source, written_out })
    }

    /// Finds the line of a fault in the cluster as it was read.
    pub fn locate(&self, mut invalid: Invalid) -> InputError {
        use PathSegment::{Index, Key};
        if let [Key(outer), Index(outage), Key(inner), Index(node), ..] = &mut invalid.path[..]
            && (outer.as_str(), inner.as_str()) == ("outages", "nodes")
            && let Some(ends) = self.written_out.get(*outage)
        {
            *node = ends.partition_point(|end| *end <= *node);
        }
        let root = toml::parse(&self.source.text).unwrap_or(Node::of(Value::Null));
        self.source.error(root.fault(invalid))
    }
}

const NO_CLUSTER: &str = "holds requests, but the cluster file belongs here";

/// Whether its first entry has stages, as when two arguments have been swapped.
fn holds_requests(source: &Source) -> bool {
    let mut has_stages = false;
    let format = Format::of(Path::new(&source.name), &source.text);
    let _stopped = format.each_request(&source.text, &mut |node| {
        has_stages = node.child(&"stages".into()).is_some();
        Err(Fault::new(Place::Unknown, "one is enough"))
    });
    has_stages
}

fn cluster(
    root: &Node,
    directory: &Path,
    now: Time,
) -> Result<(Cluster, Option<Config>, WrittenOut), Invalid> {
    #[rustfmt::skip]
    let [step, timezone, freeze, lead, scheduler, labels, nodes, outages, queues, yarn] = root.fields([
        "step", "timezone", "freeze", "lead", "scheduler", "labels", "nodes", "outages", "queues",
        "yarn",
    ])?;
    let defaults = Settings::default();
    let settings = Settings {
        step: step.optional(grid_step)?.unwrap_or(defaults.step),
        timezone: timezone.optional(Node::timezone)?,
        freeze: freeze.optional(Node::duration)?.unwrap_or(defaults.freeze),
        lead: lead.optional(Node::duration)?.unwrap_or(defaults.lead),
        enforcement: scheduler.optional(enforcement)?.unwrap_or(defaults.enforcement),
    };
    let (mut shared, clock) = (RequestReader::default(), Clock { zone: settings.timezone, now });
    let mut cluster = Cluster {
        settings,
        labels: labels.optional(declared_labels)?,
        nodes: list(nodes, |node| node_group(node, &mut shared))?,
        outages: list(outages, |node| outage(node, clock))?,
        queues: queues.optional(|node| all_queues(node, &mut shared))?.unwrap_or_default(),
    };
    let yarn = yarn.optional(|node| yarn::config(node, directory, &mut cluster))?;
    if scheduler.optional(enforcement)?.is_some_and(|it| it != cluster.settings.enforcement) {
        return Err(Invalid::new("must be `yarn`, since there is a `[yarn]`").inside("scheduler"));
    }
    let written_out = write_out_groups(&mut cluster)?;
    Ok((cluster, yarn, written_out))
}

fn list<T>(field: Field, read: impl FnMut(&Node) -> Result<T, Invalid>) -> Result<Vec<T>, Invalid> {
    Ok(field.optional(|node| node.each(read))?.unwrap_or_default())
}

fn grid_step(node: &Node) -> Result<Step, Invalid> {
    let problem = || Invalid::new(format!("must be from 1ms to {}", Step::LONGEST));
    Step::new(node.duration()?).ok_or_else(problem)
}

fn enforcement(node: &Node) -> Result<Enforcement, Invalid> {
    match node.name()?.to_lowercase().as_str() {
        "embedded" => Ok(Enforcement::Containers),
        "yarn" => Ok(Enforcement::Percentages),
        other => Err(Invalid::unknown("scheduler", other, ["embedded", "yarn"])),
    }
}

fn label_name(node: &Node) -> Result<Name, Invalid> {
    node.name().and_then(|name| check_label(&name).map(|()| name))
}

fn declared_labels(node: &Node) -> Result<BTreeMap<Name, Label>, Invalid> {
    if let Value::List(_) = node.value {
        return Ok(node
            .each(label_name)?
            .into_iter()
            .map(|name| (name, Label::default()))
            .collect());
    }
    let label = |node: &Node| {
        let [exclusive] = node.fields(["exclusive"])?;
        let exclusive = exclusive.optional(Node::boolean)?;
        Ok(exclusive.map_or_else(Label::default, |exclusive| Label { exclusive }))
    };
    let entries = node.entries("a table of labels")?.iter();
    entries.map(|(name, node)| Ok((Name::new(name), label(node).inside_key(name)?))).collect()
}

fn node_group(node: &Node, shared: &mut RequestReader) -> Result<NodeGroup, Invalid> {
    let [name, count, labels, resources] = node.fields(["name", "count", "labels", "resources"])?;
    Ok(NodeGroup {
        name: name.required(Node::name)?,
        count: count.optional(Node::whole)?,
        kind: NodeKind {
            labels: LabelSet::new(list(labels, label_name)?).inside("labels")?,
            resources: resources.required(|node| shared.resources(node))?,
        },
    })
}

fn outage(node: &Node, clock: Clock) -> Result<Outage, Invalid> {
    let [nodes, from, until, announced] = node.fields(["nodes", "from", "until", "announced"])?;
    let time = |field: Field| field.optional(|node| node.time(clock));
    let during = Interval::new(time(from)?.unwrap_or(Time::MIN), time(until)?.unwrap_or(Time::MAX));
    let nodes = nodes.required(|node| node.each(Node::name))?;
    Ok(Outage { nodes, during, announced: time(announced)? })
}

/// Replaces each name of a counted group in an outage, unless a node has it too, by its nodes.
fn write_out_groups(cluster: &mut Cluster) -> Result<WrittenOut, Invalid> {
    let nodes = &cluster.nodes;
    let count: u64 = nodes.iter().map(|group| u64::from(group.count.unwrap_or(1))).sum();
    if count > resplan_store::limits::NODES as u64 {
        let limit = resplan_store::limits::NODES;
        return Err(Invalid::new(format!("{count} nodes are more than the limit of {limit}"))
            .inside("nodes"));
    }
    let counted = nodes.iter().filter(|group| group.count.is_some());
    let groups: HashMap<_, _> = counted.map(|group| (&group.name, group)).collect();
    let node_names =
        LazyCell::new(|| nodes.iter().flat_map(NodeGroup::names).collect::<HashSet<_>>());
    let (mut written_out, mut total) = (Vec::new(), 0);
    for (index, outage) in cluster.outages.iter_mut().enumerate() {
        let mut ends = Vec::new();
        for name in std::mem::take(&mut outage.nodes) {
            match groups.get(&name).filter(|_| !node_names.contains(&name)) {
                Some(group) => outage.nodes.extend(group.names()),
                None => outage.nodes.push(name),
            }
            ends.push(outage.nodes.len());
            if total + outage.nodes.len() > limits::OUTAGE_NODES {
                let limit = limits::OUTAGE_NODES;
                let problem = format!("the outages name more than the limit of {limit} nodes");
                return Err(Invalid::new(problem).inside(index).inside("outages"));
            }
        }
        total += outage.nodes.len();
        written_out.push(ends);
    }
    Ok(written_out)
}

fn all_queues(node: &Node, shared: &mut RequestReader) -> Result<Vec<Queue>, Invalid> {
    let entries = node.entries("a table for each queue, such as `[queues.ml]`")?.iter();
    entries.map(|(name, node)| queue(name, node, shared).inside_key(name)).collect()
}

fn queue(name: &str, node: &Node, shared: &mut RequestReader) -> Result<Queue, Invalid> {
    #[rustfmt::skip]
    let [capacity, max_capacity, default_labels, user_peak, user_average, user_window, max_priority, on_expiry, access] =
        node.fields([
            "capacity", "max_capacity", "default_labels", "user_peak", "user_average",
            "user_window", "max_priority", "on_expiry", "access",
        ])?;
    let defaults = Queue::unlimited(name);
    Ok(Queue {
        capacity: capacity.required(percentages)?,
        max_capacity: max_capacity.optional(percentages)?.unwrap_or_default(),
        default_labels: default_labels.optional(|node| shared.expression(node))?,
        user_peak: user_peak.optional(percentages)?.unwrap_or_default(),
        user_average: user_average.optional(percentages)?.unwrap_or_default(),
        user_window: user_window.optional(Node::duration)?.unwrap_or(defaults.user_window),
        max_priority: max_priority.optional(Node::whole)?.unwrap_or(defaults.max_priority),
        on_expiry: on_expiry.optional(expiry_action)?.unwrap_or(defaults.on_expiry),
        access: access.optional(queue_access)?.unwrap_or_default(),
        name: defaults.name,
    })
}

fn expiry_action(node: &Node) -> Result<OnExpiry, Invalid> {
    let name = node.name()?;
    let found =
        OnExpiry::EACH.into_iter().find(|action| name.eq_ignore_ascii_case(action.as_str()));
    found.ok_or_else(|| Invalid::unknown("action", &name, OnExpiry::EACH.map(OnExpiry::as_str)))
}

fn queue_access(node: &Node) -> Result<Access, Invalid> {
    let [submit, list, administer] = node.fields(["submit", "list", "administer"])?;
    let member = |node: &Node| match node.name()? {
        name if name.contains(',') => Err(node.expected("a list such as `[\"ana\", \"@ml\"]`")),
        name => Ok(name),
    };
    let members = |field: Field| field.optional(|node| node.each(member));
    let defaults = Access::default();
    Ok(Access {
        submit: members(submit)?.unwrap_or(defaults.submit),
        list: members(list)?.unwrap_or(defaults.list),
        administer: members(administer)?.unwrap_or(defaults.administer),
    })
}

fn percentages(node: &Node) -> Result<Percentages, Invalid> {
    let percent = |node: &Node| parse_percent(&node.scalar("a percentage")?);
    let Value::Table(entries) = &node.value else {
        return Ok(vec![(LabelExpression::all(), percent(node)?)]);
    };
    let mut seen = HashSet::new();
    let mut entry = |key: &str, node: &Node| {
        let expression: LabelExpression = key.parse()?;
        if !seen.insert(expression.clone()) {
            return Err(Invalid::new(format!("`{expression}` is given twice")));
        }
        Ok((expression, percent(node)?))
    };
    entries.iter().map(|(key, node)| entry(key, node).inside_key(key)).collect()
}
