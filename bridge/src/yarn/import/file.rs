//! One of Hadoop's configuration files, and which of its keys have been looked at.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use resplan_store::Invalid;

use crate::yarn::PREFIX;
use crate::yarn::wire::{Wire, from_xml};

/// As many as Hadoop makes in one value.
const SUBSTITUTIONS: usize = 20;

pub struct File {
    values: BTreeMap<String, String>,
    read: RefCell<BTreeSet<String>>,
    pub includes_others: bool,
}

impl File {
    pub fn parse(xml: &str) -> Result<Self, Invalid> {
        let document = from_xml(xml)?;
        let root = Wire(&document).at("configuration");
        if !root.is_present() {
            return Err(Invalid::new("expected the CapacityScheduler's `<configuration>`"));
        }
        let (mut values, mut finals) = (BTreeMap::new(), BTreeSet::new());
        for property in root.at("property").items() {
            let (name, value) = (property.at("name").text(), property.at("value").text());
            let name = name.trim().to_owned();
            if !value.is_empty() && !finals.contains(&name) {
                finals.extend((property.at("final").parse() == Some(true)).then(|| name.clone()));
                values.insert(name, value.into_owned());
            }
        }
        let includes_others = root.at("include").is_present();
        Ok(Self { values, read: RefCell::default(), includes_others })
    }

    /// The value of `key` for the queue at `path`, untrimmed, with `${other.key}` filled in.
    pub fn get(&self, path: &str, key: &str) -> Option<String> {
        let key = format!("{PREFIX}{path}.{key}");
        let mut value = self.values.get(&key)?.clone();
        self.read.borrow_mut().insert(key);
        for _ in 0..SUBSTITUTIONS {
            let Some((before, rest)) = value.split_once("${") else { break };
            let Some((name, after)) = rest.split_once('}') else { break };
            let Some(other) = self.values.get(name) else { break };
            self.read.borrow_mut().insert(name.to_owned());
            value = format!("{before}{other}{after}");
        }
        Some(value)
    }

    /// That value as `parse` reads it, which must be `what`.
    pub fn read<T>(
        &self,
        path: &str,
        key: &str,
        what: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Invalid> {
        let value = self.get(path, key).filter(|value| !value.trim().is_empty());
        let Some(value) = value else { return Ok(None) };
        let problem = || format!("expected {what}, found `{}`", value.trim().escape_debug());
        parse(value.trim()).map(Some).ok_or_else(|| fault(path, key, problem()))
    }

    /// The items of a list with commas.
    pub fn list(&self, path: &str, key: &str) -> Option<Vec<String>> {
        let value = self.get(path, key)?;
        let items = value.split(',').map(str::trim).filter(|item| !item.is_empty());
        Some(items.map(str::to_owned).collect())
    }

    /// The scheduler's keys, without their common prefix.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.values.keys().filter_map(|key| key.strip_prefix(PREFIX))
    }

    /// Those that nothing has asked for.
    pub fn unread(&self) -> impl Iterator<Item = &str> {
        self.keys().filter(|key| !self.read.borrow().contains(&format!("{PREFIX}{key}")))
    }
}

pub fn fault(path: &str, key: &str, problem: impl Into<String>) -> Invalid {
    Invalid::new(problem).inside(format!("{PREFIX}{path}.{key}").as_str())
}
