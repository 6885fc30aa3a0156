//! One change of the queues, which the ResourceManager makes whole or not at all.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::ResourceManager;
use super::client::Call;
use super::wire::to_xml;

/// A queue's settings. An empty value unsets its key.
pub(super) type Settings = BTreeMap<String, String>;

/// What to do to each queue, by path.
#[derive(Debug, Default)]
pub(super) struct Mutation {
    pub remove: Vec<String>,
    pub add: BTreeMap<String, Settings>,
    pub update: BTreeMap<String, Settings>,
    /// By full key.
    pub global: Settings,
}

impl Mutation {
    pub fn set(&mut self, path: &str, key: impl Into<String>, value: impl Into<String>) {
        let settings = match self.add.get_mut(path) {
            Some(settings) => settings,
            None => self.update.entry(path.to_owned()).or_default(),
        };
        settings.insert(key.into(), value.into());
    }

    pub fn is_empty(&self) -> bool {
        self.remove.len() + self.add.len() + self.update.len() + self.global.len() == 0
    }

    pub fn call(&self, manager: &ResourceManager) -> Call {
        let entries = |settings: &Settings| {
            let entries = settings.iter().map(|(key, value)| json!({"key": key, "value": value}));
            json!({"entry": Value::from_iter(entries)})
        };
        let queues = |queues: &BTreeMap<String, Settings>| {
            let queue = |(path, settings)| json!({"queue-name": path, "params": entries(settings)});
            Value::from_iter(queues.iter().map(queue))
        };
        let body = json!({
            "remove-queue": self.remove,
            "add-queue": queues(&self.add),
            "update-queue": queues(&self.update),
            "global-updates": (!self.global.is_empty()).then(|| entries(&self.global)),
        });
        manager.put("scheduler-conf", to_xml("sched-conf", &body))
    }
}

/// What lets applications use all of a leaf, however small it is at the time.
pub(super) fn unhindered() -> Settings {
    let settings = [
        ("maximum-applications", "10000"),
        ("maximum-am-resource-percent", "1"),
        ("user-limit-factor", "-1"),
    ];
    settings.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}
