//! The CapacityScheduler's queues, as they are configured and as they are running.

use std::collections::BTreeMap;

use resplan_store::Resources;
use serde_json::Value;

use super::inventory::resources;
use super::wire::Wire;
use super::{Error, Label, PREFIX, ResourceManager};

/// The queues of a cluster at one moment.
#[derive(Clone, Debug, Default)]
pub struct Queues {
    /// By full path. Empty under any other scheduler.
    pub live: BTreeMap<String, LiveQueue>,
    /// The least that a container gets of each resource. It gets a multiple of this.
    pub smallest_container: Resources,
    /// The stored configuration, without the common prefix.
    settings: BTreeMap<String, String>,
}

/// One queue, as it is running.
#[derive(Clone, Debug, Default)]
pub struct LiveQueue {
    /// The most that one container may ask for, of the resources that have a limit.
    pub largest_container: Resources,
    pub(super) children: Vec<String>,
    /// `RUNNING`, `DRAINING` or `STOPPED`.
    pub(super) state: String,
    /// `percentage`, `weight` or `absolute`.
    pub(super) mode: String,
    pub(super) applications: u64,
    /// The partitions of which its parent gives it something.
    pub(super) capacities: BTreeMap<Label, Capacity>,
}

/// What a queue is guaranteed of one partition.
#[derive(Clone, Debug)]
pub(super) struct Capacity {
    /// A percentage of the parent or a weight, whichever it is configured by.
    pub configured: f64,
    /// In percent of the partition.
    pub absolute: f64,
    /// What that comes to on the nodes that are there now.
    pub amounts: Resources,
}

impl Queues {
    /// Reads them from the active ResourceManager.
    pub fn read(manager: &ResourceManager) -> Result<Self, Error> {
        Self::read_live(manager)?.with_settings(manager)
    }

    /// Reads all but the stored configuration, which takes a mutable store and rights.
    pub(super) fn read_live(manager: &ResourceManager) -> Result<Self, Error> {
        let (reply, mut queues) = (manager.get("scheduler")?, Self::default());
        let root = Wire(&reply).inside("scheduler").inside("schedulerInfo");
        if root.at("capacities").is_present() {
            queues.add("root".to_owned(), root);
        }
        Ok(queues)
    }

    pub(super) fn with_settings(self, manager: &ResourceManager) -> Result<Self, Error> {
        let reply = manager.get("scheduler-conf")?;
        let settings = properties(&reply, "property", "name").into_iter();
        let own = |(key, value): (String, _)| Some((key.strip_prefix(PREFIX)?.to_owned(), value));
        Ok(Self { settings: settings.filter_map(own).collect(), ..self })
    }

    fn add(&mut self, path: String, info: Wire) {
        let mut queue = LiveQueue {
            largest_container: resources(info.at("maximumAllocation"), "value").unwrap_or_default(),
            state: info.at("state").text().into_owned(),
            mode: info.at("mode").text().into_owned(),
            applications: info.at("numApplications").parse().unwrap_or(0),
            ..LiveQueue::default()
        };
        for partition in info.at("capacities").at("queueCapacitiesByPartition").items() {
            let number = |name| partition.at(name).parse().unwrap_or(0.0);
            let capacity = Capacity {
                configured: number(if queue.mode == "weight" { "weight" } else { "capacity" }),
                absolute: number("absoluteCapacity"),
                amounts: resources(partition.at("effectiveMinResource"), "value")
                    .unwrap_or_default(),
            };
            if capacity.configured > 0.0 {
                queue.capacities.insert(partition.at("partitionName").text().into(), capacity);
            }
            if self.smallest_container.is_empty() {
                let limits = partition.at("configuredMinResource");
                self.smallest_container =
                    resources(limits, "minimumAllocation").unwrap_or_default();
            }
        }
        for child in info.at("queues").at("queue").items() {
            let path = format!("{path}.{}", child.at("queueName").text());
            queue.children.push(path.clone());
            self.add(path, child);
        }
        self.live.insert(path, queue);
    }

    /// What is stored for `key` of the queue at `path`; with an empty path, of the scheduler.
    pub(super) fn setting(&self, path: &str, key: &str) -> Option<&str> {
        let key = if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
        self.settings.get(&key).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// That setting for the queue at `path` and for each queue above it, nearest first.
    pub(super) fn upwards<'a>(
        &'a self,
        path: &'a str,
        key: &'a str,
    ) -> impl Iterator<Item = (&'a str, Option<&'a str>)> {
        let paths = std::iter::successors(Some(path), |path| Some(path.rsplit_once('.')?.0));
        paths.map(move |path| (path, self.setting(path, key)))
    }
}

/// The settings in a `list` of a reply, by their `key` field.
pub(super) fn properties(reply: &Value, list: &str, key: &str) -> BTreeMap<String, String> {
    let items = Wire(reply).inside("configuration").at(list).items();
    items.map(|item| (item.at(key).text().into(), item.at("value").text().into())).collect()
}
