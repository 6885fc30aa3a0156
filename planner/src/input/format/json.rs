//! JSON: objects one after another, on a line each or not, and lists of them.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Sink, is_request_list, nothing_beside_list, too_deep, too_many_values};
use crate::input::error::{Fault, Place};
use crate::input::limits;
use crate::input::tree::{Entry, Node, Value};

pub(super) fn each_request<'a>(text: &'a str, sink: Sink<'_, 'a>) -> Result<(), Fault> {
    let mut rest = text;
    loop {
        // Files that were joined with `cat` keep their byte-order marks.
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if rest.is_empty() {
            return Ok(());
        }
        let offset = text.len() - rest.len();
        let mut parser = serde_json::Deserializer::from_str(rest);
        let mut top = TopLevel { text, place: Place::byte(offset), sink, fault: None };
        if let Err(error) = parser.deserialize_any(&mut top) {
            return Err(top.fault.unwrap_or_else(|| syntax_fault(text, offset, &error)));
        }
        rest = &rest[parser.into_iter::<IgnoredAny>().byte_offset()..];
    }
}

/// A text that is one JSON value.
pub(in crate::input) fn parse(text: &str) -> Result<Node<'_>, Fault> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let node = Tree::new(text, &Cell::new(0)).deserialize(&mut parser);
    node.and_then(|node| parser.end().map(|()| node)).map_err(|error| syntax_fault(text, 0, &error))
}

/// `error` counts its lines from `offset`.
fn syntax_fault(text: &str, offset: usize, error: &serde_json::Error) -> Fault {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    if error.is_eof() {
        let problem = "not valid JSON: the text ends before what starts here is closed";
        return Fault::new(Place::byte(offset), problem);
    }
    let lines = text[offset..].split_inclusive('\n').take(error.line().saturating_sub(1));
    let at = (offset + lines.map(str::len).sum::<usize>() + error.column()).saturating_sub(1);
    let is_comment = text.get(at..).is_some_and(|rest| rest.starts_with(['#', '/']));
    let problem = match cause {
        _ if error.is_data() => cause.to_owned(),
        _ if is_comment => "JSON has no comments; YAML and TOML do".to_owned(),
        _ => format!("not valid JSON: {cause}"),
    };
    Fault::new(Place::byte(at.max(offset)), problem)
}

/// A request or a list of them, which is passed on without ever being held whole.
struct TopLevel<'s, 'a> {
    text: &'a str,
    place: Place,
    sink: Sink<'s, 'a>,
    /// Serde's errors carry only text, so ours wait here.
    fault: Option<Fault>,
}

impl TopLevel<'_, '_> {
    fn check<E: de::Error>(&mut self, result: Result<(), Fault>) -> Result<(), E> {
        result.map_err(|fault| {
            self.fault = Some(Fault { place: fault.place.or(self.place), ..fault });
            E::custom("stopped")
        })
    }
}

impl<'a> Visitor<'a> for &mut TopLevel<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a request or a list of requests")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(node) = items.next_element_seed(Tree::new(self.text, &Cell::new(0)))? {
            let taken = (self.sink)(node);
            self.check(taken)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<(), A::Error> {
        let values = Cell::new(0);
        let tree = Tree::new(self.text, &values).deeper()?;
        let (mut entries, mut is_list) = (Vec::with_capacity(12), false);
        while let Some(key) = map.next_key_seed(Key)? {
            if !is_list && is_request_list(&key) {
                map.next_value_seed(RequestList(self))?;
                is_list = true;
            } else {
                entries.push(tree.entry(key, &mut map)?);
            }
        }
        let taken = match is_list {
            true => nothing_beside_list(&entries),
            false => (self.sink)(Node { place: self.place, value: Value::Table(entries) }),
        };
        self.check(taken)
    }
}

struct RequestList<'t, 's, 'a>(&'t mut TopLevel<'s, 'a>);

impl<'a> DeserializeSeed<'a> for RequestList<'_, '_, 'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self.0)
    }
}

/// A key, borrowed from the text unless it holds an escape.
struct Key;

impl<'a> DeserializeSeed<'a> for Key {
    type Value = Cow<'a, str>;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<'a> Visitor<'a> for Key {
    type Value = Cow<'a, str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_borrowed_str<E>(self, key: &'a str) -> Result<Self::Value, E> {
        Ok(key.into())
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        Ok(key.to_owned().into())
    }
}

/// Builds the tree of one request.
#[derive(Clone, Copy)]
struct Tree<'t> {
    text: &'t str,
    depth: usize,
    values: &'t Cell<usize>,
}

impl<'t> Tree<'t> {
    fn new(text: &'t str, values: &'t Cell<usize>) -> Self {
        Self { text, depth: 0, values }
    }

    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        match self.depth {
            limits::NESTING.. => Err(E::custom(too_deep())),
            depth => Ok(Self { depth: depth + 1, ..self }),
        }
    }

    /// Serde tells no positions, but a borrowed string's address gives that of its quote.
    fn place_of(self, string: &str) -> Place {
        let offset = string.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr() + 1);
        if offset < self.text.len() { Place::byte(offset) } else { Place::Unknown }
    }

    fn entry<'a, A: MapAccess<'a>>(
        self,
        key: Cow<'a, str>,
        map: &mut A,
    ) -> Result<Entry<'a>, A::Error> {
        let node = Node { place: self.place_of(&key), ..map.next_value_seed(self)? };
        Ok((key, node))
    }
}

impl<'a> DeserializeSeed<'a> for Tree<'_> {
    type Value = Node<'a>;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Node<'a>, D::Error> {
        if self.values.replace(self.values.get() + 1) >= limits::REQUEST_VALUES {
            return Err(de::Error::custom(too_many_values()));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for Tree<'_> {
    type Value = Node<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Node<'a>, E> {
        Ok(Node::of(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node<'a>, E> {
        Ok(Node::of(Value::Bool(value)))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node<'a>, E> {
        Ok(Node::of_integer(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node<'a>, E> {
        Ok(i64::try_from(value).map_or_else(|_| Node::of_text(value), Node::of_integer))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node<'a>, E> {
        Ok(Node::of(Value::Float(value)))
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Node<'a>, E> {
        Ok(Node { place: self.place_of(text), value: Value::Text(text.into()) })
    }

    fn visit_str<E>(self, text: &str) -> Result<Node<'a>, E> {
        Ok(Node::of_text(text))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut seq: A) -> Result<Node<'a>, A::Error> {
        let (inner, mut items) = (self.deeper()?, Vec::new());
        while let Some(item) = seq.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(Node { place: Place::Unknown, value: Value::List(items) })
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Node<'a>, A::Error> {
        let (inner, mut entries) = (self.deeper()?, Vec::new());
        while let Some(key) = map.next_key_seed(Key)? {
            entries.push(inner.entry(key, &mut map)?);
        }
        let place = entries.first().map_or(Place::Unknown, |(_, first)| first.place);
        Ok(Node { place, value: Value::Table(entries) })
    }
}

impl<'a> Deserialize<'a> for Node<'static> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        Tree::new("", &Cell::new(0)).deserialize(deserializer).map(Node::into_owned)
    }
}
