//! The `[yarn]` table of a cluster file.

use std::collections::BTreeMap;
use std::path::Path;

use resplan_bridge::yarn::{Config, Imported, QueuePath, import};
use resplan_store::{Cluster, Enforcement, Inside, Invalid, Name, Queue};

use super::InputError;
use super::source::Source;
use super::tree::{InsideKey, Node};

/// Reads a `capacity-scheduler.xml`; `-` is standard input.
pub fn read_capacity_scheduler(path: &Path) -> Result<Imported, InputError> {
    let Source { name, text } = Source::read(path)?;
    import(&text).map_err(|invalid| InputError { file: name, position: None, invalid })
}

/// Reads the table of a file in `directory`, and makes `cluster` one that YARN can serve.
pub(super) fn config(
    node: &Node,
    directory: &Path,
    cluster: &mut Cluster,
) -> Result<Config, Invalid> {
    let [resource_managers, user, ca_file, plan_queues] =
        node.fields(["resource_managers", "user", "ca_file", "plan_queues"])?;
    let address = |node: &Node| node.text("an address").map(String::from);
    let config = Config {
        resource_managers: resource_managers.required(|node| node.each(address))?,
        user: user.optional(Node::name)?.unwrap_or_else(|| "resplan".into()),
        ca_file: ca_file.optional(|node| Ok(directory.join(&*node.text("a path")?)))?,
        plan_queues: plan_queues.required(|node| paths(node, &cluster.queues))?,
    };
    config.check()?;
    cluster.settings.enforcement = Enforcement::Percentages;
    // The queues are checked before the ResourceManager has told of its labels.
    let mut labels = cluster.labels.take().unwrap_or_default();
    let carried = cluster.nodes.iter().flat_map(|group| group.kind.labels.as_slice()).cloned();
    for label in carried.chain(cluster.queues.iter().flat_map(Queue::named_labels)) {
        labels.entry(label).or_default();
    }
    cluster.labels = Some(labels);
    Ok(config)
}

fn paths(node: &Node, queues: &[Queue]) -> Result<BTreeMap<Name, QueuePath>, Invalid> {
    let mut names: Vec<_> = queues.iter().map(|queue| queue.name.as_str()).collect();
    names.extend(queues.is_empty().then_some(Queue::DEFAULT_NAME));
    let mut paths = BTreeMap::new();
    for (name, node) in node.entries("a table such as `{ ml = \"root.ml-booked\" }`")? {
        if !names.contains(&&**name) {
            return Err(Invalid::unknown("queue", name, names)).inside_key(name);
        }
        let path = node.text("a queue's path").and_then(|path| path.parse());
        paths.insert(Name::new(name), path.inside_key(name)?);
    }
    match names.iter().find(|name| !paths.contains_key(**name)) {
        Some(name) => Err(Invalid::new("is missing: every queue needs one")).inside(*name),
        None => Ok(paths),
    }
}
