//! Writing a cluster file.

use resplan_store::{
    Access, Cluster, Enforcement, Label, Name, NodeGroup, Outage, Percentages, Queue, Settings,
    Time,
};
use toml_writer::TomlWrite;

use super::body::{resources_node, time_node};
use super::tree::{Node, Value};

/// The text of a cluster file that [`ClusterFile`](super::ClusterFile) reads back equal.
pub fn cluster_to_toml(cluster: &Cluster) -> String {
    let Cluster { settings, labels, nodes, outages, queues } = cluster;
    let mut text = String::new();
    let mut write = || {
        write_fields(&mut text, &settings_node(settings))?;
        if let Some(labels) = labels {
            text += "\n[labels]\n";
            let labels = labels.iter().map(|(name, label)| (name, label_node(*label)));
            write_fields(&mut text, &Node::of_entries(labels))?;
        }
        for group in nodes {
            text += "\n[[nodes]]\n";
            write_fields(&mut text, &group_node(group))?;
        }
        for outage in outages {
            text += "\n[[outages]]\n";
            write_fields(&mut text, &outage_node(outage))?;
        }
        for queue in queues {
            text += "\n[queues.";
            text.key(queue.name.as_str())?;
            text += "]\n";
            write_fields(&mut text, &queue_node(queue))?;
        }
        Ok(())
    };
    // Writing to a string cannot fail.
    let _: std::fmt::Result = write();
    text
}

fn settings_node(
    &Settings { step, timezone, freeze, lead, enforcement }: &Settings,
) -> Node<'static> {
    Node::of_fields([
        ("step", Some(Node::of_text(step.length()))),
        ("timezone", timezone.map(Node::of_text)),
        ("freeze", Some(Node::of_text(freeze))),
        ("lead", (lead != Settings::default().lead).then(|| Node::of_text(lead))),
        ("scheduler", (enforcement == Enforcement::Percentages).then(|| Node::of_text("yarn"))),
    ])
}

fn label_node(Label { exclusive }: Label) -> Node<'static> {
    Node::of_fields([("exclusive", (!exclusive).then(|| Node::of(Value::Bool(false))))])
}

fn group_node(NodeGroup { name, count, kind }: &NodeGroup) -> Node<'static> {
    Node::of_fields([
        ("name", Some(Node::of_text(name))),
        ("count", count.map(Node::of_integer)),
        ("labels", Node::of_list(kind.labels.as_slice().iter().map(Node::of_text)).unless_empty()),
        ("resources", Some(resources_node(&kind.resources))),
    ])
}

fn outage_node(Outage { nodes, during, announced }: &Outage) -> Node<'static> {
    let bound = |time: Time| time.is_real().then(|| time_node(time));
    Node::of_fields([
        ("nodes", Some(Node::of_list(nodes.iter().map(Node::of_text)))),
        ("from", bound(during.start)),
        ("until", bound(during.end)),
        ("announced", announced.map(time_node)),
    ])
}

fn queue_node(queue: &Queue) -> Node<'static> {
    #[rustfmt::skip]
    let Queue {
        name, capacity, max_capacity, default_labels, user_peak, user_average, user_window, max_priority,
        on_expiry, access,
    } = queue;
    let defaults = Queue::unlimited(name.clone());
    let table = |percentages: &Percentages| {
        let entries = percentages.iter();
        Node::of_entries(entries.map(|(key, share)| (key, Node::of(Value::Float(share.as_f64())))))
    };
    Node::of_fields([
        ("capacity", Some(table(capacity))),
        ("max_capacity", table(max_capacity).unless_empty()),
        ("default_labels", default_labels.as_ref().map(Node::of_text)),
        ("user_peak", table(user_peak).unless_empty()),
        ("user_average", table(user_average).unless_empty()),
        ("user_window", (*user_window != defaults.user_window).then(|| Node::of_text(user_window))),
        ("max_priority", (*max_priority != 0).then(|| Node::of_integer(*max_priority))),
        (
            "on_expiry",
            (*on_expiry != defaults.on_expiry).then(|| Node::of_text(on_expiry.as_str())),
        ),
        ("access", (*access != defaults.access).then(|| access_node(access))),
    ])
}

fn access_node(Access { submit, list, administer }: &Access) -> Node<'static> {
    let members = |names: &[Name]| Node::of_list(names.iter().map(Node::of_text));
    Node::of_fields([
        ("submit", Some(members(submit))),
        ("list", members(list).unless_empty()),
        ("administer", members(administer).unless_empty()),
    ])
}

/// One `key = value` line for each entry of `table`.
fn write_fields(text: &mut String, table: &Node) -> std::fmt::Result {
    table.entries("a table").unwrap_or_default().iter().try_for_each(|(key, node)| {
        write_entry(text, key, node)?;
        text.newline()
    })
}

fn write_entry(text: &mut String, key: &str, node: &Node) -> std::fmt::Result {
    text.key(key)?;
    *text += " = ";
    write_value(text, node)
}

fn write_value(text: &mut String, node: &Node) -> std::fmt::Result {
    match &node.value {
        Value::Null => {}
        Value::Bool(value) => text.value(*value)?,
        Value::Integer(value) => text.value(*value)?,
        Value::Float(value) => *text += &value.to_string(),
        Value::Text(value) => text.value(&**value)?,
        Value::List(items) => {
            *text += "[";
            for (index, item) in items.iter().enumerate() {
                *text += if index == 0 { "" } else { ", " };
                write_value(text, item)?;
            }
            *text += "]";
        }
        Value::Table(entries) => {
            *text += "{";
            for (index, (key, node)) in entries.iter().enumerate() {
                *text += if index == 0 { " " } else { ", " };
                write_entry(text, key, node)?;
            }
            *text += if entries.is_empty() { "}" } else { " }" };
        }
    }
    Ok(())
}
