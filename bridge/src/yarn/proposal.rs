//! A new plan queue beside the queues that there are, which keep their names and their jobs.

use std::collections::BTreeMap;

use super::mutation::{Mutation, unhindered};
use super::shares::percent_text;
use super::{Config, Label, QueuePath, Queues, key_in, partition_in_words};

/// The change that adds a plan queue with the `wanted` percentages of the partitions, and the two
/// that take it away again. Its siblings give way in proportion, other plan queues aside. The error
/// says what to do instead.
pub(super) fn propose(
    path: &QueuePath,
    wanted: &BTreeMap<Label, f64>,
    config: &Config,
    queues: &Queues,
) -> Result<(Mutation, [Mutation; 2]), String> {
    let above = path.parent();
    let parent = queues.live.get(above).filter(|parent| !parent.children.is_empty());
    let parent =
        parent.ok_or(format!("Name a queue under a parent queue, which `{above}` is not."))?;
    let siblings = parent.children.iter().filter_map(|path| Some((path, queues.live.get(path)?)));
    let siblings: Vec<_> = siblings.collect();
    let has_mode = |mode: &str| siblings.iter().any(|(_, sibling)| sibling.mode == mode);
    if has_mode("absolute") {
        return Err(format!(
            "The queues under `{above}` have absolute capacities. Turn legacy-queue-mode.enabled off, lower theirs, and add `{path}` with a percentage and one child, `{}`, at 100.",
            path.leaf(None)
        ));
    }
    let unit = if has_mode("weight") { "w" } else { "" };
    let text = |value: f64| percent_text((value * 10_000.0).round() as i64) + unit;
    let is_plan_queue = |path: &str| config.plan_queues.values().any(|it| it.as_str() == path);
    let too_much = |part: String| {
        format!(
            "The other queues under `{above}` cannot spare so much of {part}: lower `capacity` in the cluster file, and check again."
        )
    };

    let (mut add, mut stop, mut remove): (Mutation, Mutation, Mutation) = Default::default();
    add.add.insert(path.to_string(), [("capacity".to_owned(), text(0.0))].into());
    add.add.insert(path.leaf(None), unhindered());
    add.set(&path.leaf(None), "capacity", "0");
    stop.set(path.as_str(), "state", "STOPPED");
    remove.remove.push(path.to_string());
    let mut emptied = Vec::new();
    for (label, wanted) in wanted {
        let key = key_in(label, "capacity");
        let mut change = |path: &str, value: String| {
            add.set(path, &key, value);
            remove.set(path, &key, queues.setting(path, &key).unwrap_or_default());
        };
        let of_parent = match parent.capacities.get(label) {
            Some(capacity) if above != "root" => wanted / capacity.absolute,
            _ if above == "root" => wanted / 100.0,
            _ => return Err(too_much(partition_in_words(label))),
        };
        if above == "root" && !label.is_empty() && queues.setting(above, &key).is_none() {
            change(above, "100".to_owned());
        }
        let holders = siblings.iter().filter_map(|(path, sibling)| {
            Some((path.as_str(), sibling.capacities.get(label)?.configured))
        });
        let total: f64 = holders.clone().map(|(_, has)| has).sum();
        let givers = holders.filter(|(path, _)| !is_plan_queue(path));
        let (spare, taken) = (givers.clone().map(|(_, has)| has).sum::<f64>(), total * of_parent);
        if of_parent > 1.0 || taken > spare + 0.001 {
            return Err(too_much(partition_in_words(label)));
        }
        for (path, has) in givers {
            let left = (has - taken * has / spare).max(0.0);
            change(path, text(left));
            emptied.extend((left < 0.001).then_some(path));
        }
        // YARN takes no percentages that total less than 100, so a partition of nobody's goes whole.
        add.set(path.as_str(), &key, text(if total > 0.0 { taken } else { 100.0 }));
        add.set(&path.leaf(None), &key, "100");
    }
    // A queue with no capacity at all takes no applications.
    let is_ruined = |(path, sibling): &&(&String, &super::LiveQueue)| {
        let lost = emptied.iter().filter(|emptied| **emptied == path.as_str()).count();
        lost > 0 && lost == sibling.capacities.len()
    };
    match siblings.iter().find(is_ruined) {
        Some((path, _)) => Err(too_much(format!("what `{path}` lives on"))),
        None => Ok((add, [stop, remove])),
    }
}
