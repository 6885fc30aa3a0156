//! One request on the wire.

use chrono_tz::Tz;
use resplan_store::{Definition, Interpreter, Invalid, MEMORY, Quantity, Resources, Stage, Time};
use serde::{Deserialize, Serialize};

use super::format::json;
use super::request::RequestReader;
use super::source::Source;
use super::spelling::Clock;
use super::tree::{Node, Value};
use super::{InputError, Request};

/// One request as it travels: the fields of a request file, not yet given a meaning.
///
/// Made from a [`Definition`], it serializes to text that reads back equal whatever the zone and
/// the time. It can be a field of a larger serde type, flattened or not.
///
/// ```
/// use resplan::input::RequestBody;
/// use resplan_store::Time;
///
/// let typed = br#"{"deadline": "+2h",
///                  "stages": [{"containers": 4, "duration": "1h", "resources": {"memory": "8G"}}]}"#;
/// let definition = RequestBody::read_json(typed, None, Time::EPOCH)?.definition;
/// assert_eq!(definition.stages[0].resources.get("memory"), 8192);
///
/// let written = serde_json::to_vec(&RequestBody::from(&definition))?;
/// assert_eq!(RequestBody::read_json(&written, None, Time::LAST)?.definition, definition);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RequestBody(pub(super) Node<'static>);

impl RequestBody {
    /// Reads bytes that hold one JSON request, with the errors that a file would get.
    ///
    /// `timezone` is the cluster's. A request without a name is called `request`.
    pub fn read_json(bytes: &[u8], timezone: Option<Tz>, now: Time) -> Result<Request, InputError> {
        let source = Source::decode("request".to_owned(), bytes)?;
        let request = json::parse(&source.text)
            .and_then(|node| read(&node, timezone, now).map_err(|invalid| node.fault(invalid)));
        request.map_err(|fault| source.error(fault))
    }

    /// Gives the fields their meaning, as [`RequestBody::read_json`] does.
    pub fn to_request(&self, timezone: Option<Tz>, now: Time) -> Result<Request, Invalid> {
        read(&self.0, timezone, now)
    }
}

fn read(node: &Node, zone: Option<Tz>, now: Time) -> Result<Request, Invalid> {
    RequestReader::default().request(node, Clock { zone, now }, now, || "request".into())
}

impl From<&Definition> for RequestBody {
    fn from(definition: &Definition) -> Self {
        Self(request_node(definition, None))
    }
}

impl From<&Request> for RequestBody {
    fn from(request: &Request) -> Self {
        Self(request_node(&request.definition, request.submitted))
    }
}

fn request_node(definition: &Definition, submitted: Option<Time>) -> Node<'static> {
    // Named in full, so that a new field cannot be forgotten here.
    #[rustfmt::skip]
    let Definition {
        name, user, queue, labels, arrival, deadline, interpreter, stages, movable, priority, repeat,
    } = definition;
    let series = repeat.as_deref();
    let skip = series.iter().flat_map(|series| &series.skip).copied().map(time_node);
    let interpreter = Some(*interpreter).filter(|chosen| *chosen != Interpreter::default());
    Node::of_fields([
        ("name", Some(Node::of_text(name))),
        ("user", Some(Node::of_text(user))),
        ("queue", queue.as_ref().map(Node::of_text)),
        ("labels", labels.as_ref().map(Node::of_text)),
        ("submitted", submitted.map(time_node)),
        ("arrival", arrival.map(time_node)),
        ("deadline", Some(time_node(*deadline))),
        ("interpreter", interpreter.map(Interpreter::as_str).map(Node::of_text)),
        ("movable", (!movable).then(|| Node::of(Value::Bool(false)))),
        ("priority", (*priority != 0).then(|| Node::of_integer(*priority))),
        ("repeat", series.map(|series| Node::of_text(&series.rule))),
        ("timezone", series.and_then(|series| series.timezone).map(Node::of_text)),
        ("skip", Node::of_list(skip).unless_empty()),
        ("ends_before", series.and_then(|series| series.ends_before).map(time_node)),
        ("stages", Some(Node::of_list(stages.iter().map(stage_node)))),
    ])
}

fn stage_node(stage: &Stage) -> Node<'static> {
    let Stage { name, after, containers, gang, duration, resources, labels, same_partition } =
        stage;
    Node::of_fields([
        ("name", name.as_ref().map(Node::of_text)),
        ("after", Node::of_list(after.iter().map(Node::of_text)).unless_empty()),
        ("containers", Some(Node::of_integer(*containers))),
        ("gang", (gang != containers).then(|| Node::of_integer(*gang))),
        ("duration", Some(Node::of_text(duration))),
        ("resources", Some(resources_node(resources))),
        ("labels", labels.as_ref().map(Node::of_text)),
        ("same_partition", same_partition.then(|| Node::of(Value::Bool(true)))),
    ])
}

pub(super) fn time_node(time: Time) -> Node<'static> {
    Node::of_text(time.to_rfc3339(None))
}

pub(super) fn resources_node(resources: &Resources) -> Node<'static> {
    Node::of_entries(resources.iter().map(|(resource, amount)| match resource.as_str() {
        MEMORY => (resource, Node::of_text(Quantity { resource, amount })),
        _ => (resource, Node::of_integer(amount)),
    }))
}
