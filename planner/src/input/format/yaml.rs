//! YAML: any number of documents, each a request or a list of them.
//!
//! Scalars stay text until a field says what it wants, so a label `no` or a name `1.10` survives.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use saphyr_parser::{BufferedInput, Event, Marker, Parser, ScalarStyle, Tag};

use super::{Sink, is_request_list, nothing_beside_list, too_deep, too_many_values};
use crate::input::error::{Fault, Place, Position};
use crate::input::limits;
use crate::input::tree::{Entry, Node, Value};

pub(super) fn each_request<'a>(text: &'a str, sink: Sink<'_, 'a>) -> Result<(), Fault> {
    let lookahead = Rc::new(Cell::new(0));
    let read = Rc::clone(&lookahead);
    let within_limit = move |character: &char| {
        read.update(|bytes| bytes + character.len_utf8());
        read.get() <= limits::YAML_LOOKAHEAD_BYTES
    };
    let mut reader = Reader {
        parser: Parser::new_from_iter(text.chars().take_while(within_limit)),
        lookahead,
        last_place: Place::byte(0),
        anchors: HashMap::new(),
        alias_bytes_left: text.len().saturating_mul(limits::ALIAS_GROWTH),
        values: 0,
    };
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(()),
            (Event::StreamStart | Event::DocumentStart(_), _) => {}
            (Event::DocumentEnd, _) => reader.anchors.clear(),
            (Event::SequenceStart(..), _) => reader.request_list(sink)?,
            (Event::MappingStart(..), place) => reader.top_level_table(place, sink)?,
            other => match reader.node(other, 0)? {
                Node { value: Value::Null, .. } => {}
                node => sink(node)?,
            },
        }
    }
}

type Placed<'a> = (Event<'a>, Place);

struct Reader<'a, C: Iterator<Item = char>> {
    parser: Parser<'a, BufferedInput<C>>,
    /// Bytes read since the last event. The parser keeps every token of a `[...]` or `{...}` that
    /// could still turn out to be a key, so its input is cut off at a limit.
    lookahead: Rc<Cell<usize>>,
    last_place: Place,
    anchors: HashMap<usize, (Node<'a>, Extent)>,
    alias_bytes_left: usize,
    /// In the request that is being read.
    values: usize,
}

impl<'a, C: Iterator<Item = char>> Reader<'a, C> {
    fn next(&mut self) -> Result<Placed<'a>, Fault> {
        let next = self.parser.next_event();
        if self.lookahead.take() > limits::YAML_LOOKAHEAD_BYTES {
            let problem = format!(
                "what follows is longer than the limit of {} MiB for one value, comment, `[...]` or \
                 `{{...}}` in YAML; start each request with `- `, or name a JSON file `.json`",
                limits::YAML_LOOKAHEAD_BYTES >> 20
            );
            return Err(Fault::new(self.last_place, problem));
        }
        match next {
            None => Ok((Event::StreamEnd, Place::Unknown)),
            Some(Ok((event, span))) => {
                self.last_place = place_of(&span.start);
                Ok((event, self.last_place))
            }
            Some(Err(error)) => Err(Fault::new(
                place_of(error.marker()),
                format!("not valid YAML: {}", error.info()),
            )),
        }
    }

    /// The start of the next item or key, or `None` at the end of the list or table.
    fn next_inside(&mut self) -> Result<Option<Placed<'a>>, Fault> {
        let next = self.next()?;
        Ok((!matches!(next.0, Event::SequenceEnd | Event::MappingEnd)).then_some(next))
    }

    fn request_list(&mut self, sink: Sink<'_, 'a>) -> Result<(), Fault> {
        while let Some(start) = self.next_inside()? {
            self.values = 0;
            sink(self.node(start, 0)?)?;
        }
        Ok(())
    }

    fn top_level_table(&mut self, place: Place, sink: Sink<'_, 'a>) -> Result<(), Fault> {
        let (mut entries, mut is_list) = (Vec::new(), false);
        self.values = 0;
        while let Some(start) = self.next_inside()? {
            let (key, place) = self.key(start, 1)?;
            let start = self.next()?;
            if is_list || !is_request_list(&key) {
                entries.push((key, Node { place, ..self.node(start, 1)? }));
            } else if let Event::SequenceStart(..) = start.0 {
                self.request_list(sink)?;
                is_list = true;
            } else {
                return Err(Fault::new(place, "`requests` must hold a list"));
            }
        }
        match is_list {
            true => nothing_beside_list(&entries),
            false => sink(Node { place, value: Value::Table(merged(entries)?) }),
        }
    }

    fn key(&mut self, start: Placed<'a>, depth: usize) -> Result<(Cow<'a, str>, Place), Fault> {
        match self.node(start, depth)? {
            Node { place, value: Value::Text(key) } => Ok((key, place)),
            other => Err(other.fault(other.expected("the name of a field"))),
        }
    }

    fn node(&mut self, (event, place): Placed<'a>, depth: usize) -> Result<Node<'a>, Fault> {
        self.grow(1, depth, place)?;
        let (value, anchor) = match event {
            Event::Alias(anchor) => return self.alias(anchor, depth, place),
            Event::Scalar(text, style, anchor, tag) => {
                check_tag(tag.as_deref(), place)?;
                let is_null = style == ScalarStyle::Plain
                    && tag.is_none_or(|tag| tag.suffix == "null")
                    && matches!(&*text, "" | "~" | "null" | "Null" | "NULL");
                (if is_null { Value::Null } else { Value::Text(text) }, anchor)
            }
            Event::SequenceStart(anchor, tag) => {
                check_tag(tag.as_deref(), place)?;
                let mut items = Vec::new();
                while let Some(start) = self.next_inside()? {
                    items.push(self.node(start, depth + 1)?);
                }
                (Value::List(items), anchor)
            }
            Event::MappingStart(anchor, tag) => {
                check_tag(tag.as_deref(), place)?;
                let mut entries = Vec::new();
                while let Some(start) = self.next_inside()? {
                    let (key, place) = self.key(start, depth + 1)?;
                    let start = self.next()?;
                    entries.push((key, Node { place, ..self.node(start, depth + 1)? }));
                }
                (Value::Table(merged(entries)?), anchor)
            }
            _ => return Err(Fault::new(place, "not valid YAML: expected a value")),
        };
        let node = Node { place, value };
        if anchor != 0 {
            let extent = Extent::of(&node);
            self.copy(extent, depth, place)?;
            self.anchors.insert(anchor, (node.clone(), extent));
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, depth: usize, place: Place) -> Result<Node<'a>, Fault> {
        let Some((node, extent)) = self.anchors.get(&anchor).cloned() else {
            return Err(Fault::new(place, "an alias must follow its anchor in the same document"));
        };
        self.copy(extent, depth, place)?;
        Ok(node)
    }

    fn grow(&mut self, values: usize, depth: usize, place: Place) -> Result<(), Fault> {
        self.values += values;
        if depth > limits::NESTING {
            Err(Fault::new(place, too_deep()))
        } else if self.values > limits::REQUEST_VALUES {
            Err(Fault::new(place, too_many_values()))
        } else {
            Ok(())
        }
    }

    fn copy(&mut self, extent: Extent, depth: usize, place: Place) -> Result<(), Fault> {
        self.grow(extent.values, depth + extent.depth, place)?;
        let left = self.alias_bytes_left.checked_sub(extent.bytes);
        self.alias_bytes_left = left.ok_or_else(|| {
            let limit = limits::ALIAS_GROWTH;
            Fault::new(
                place,
                format!("aliases grow the file past the limit of {limit} times its size"),
            )
        })?;
        Ok(())
    }
}

/// What a value would take if it were written out.
#[derive(Clone, Copy)]
struct Extent {
    values: usize,
    bytes: usize,
    depth: usize,
}

impl Extent {
    fn of(node: &Node) -> Self {
        let leaf = |text: &str| Self { values: 1, bytes: text.len() + 2, depth: 0 };
        let holding = |outer: Self, (key, node): (&str, &Node)| {
            let inner = Self::of(node);
            Self {
                values: outer.values + inner.values,
                bytes: outer.bytes + key.len() + inner.bytes,
                depth: outer.depth.max(inner.depth + 1),
            }
        };
        match &node.value {
            Value::Text(text) => leaf(text),
            Value::List(items) => items.iter().map(|item| ("", item)).fold(leaf(""), holding),
            Value::Table(entries) => {
                entries.iter().map(|(key, node)| (&**key, node)).fold(leaf(""), holding)
            }
            _ => leaf(""),
        }
    }
}

/// Applies `<<: *other`. A table's own keys win, and then those of earlier tables.
fn merged(mut entries: Vec<Entry<'_>>) -> Result<Vec<Entry<'_>>, Fault> {
    let Some(index) = entries.iter().position(|(key, _)| key == "<<") else { return Ok(entries) };
    let (_, Node { place, value }) = entries.remove(index);
    let tables = match value {
        Value::List(tables) => tables,
        value => vec![Node { place, value }],
    };
    let mut taken: HashSet<_> = entries.iter().map(|(key, _)| key.clone()).collect();
    for table in tables {
        let Value::Table(mut inherited) = table.value else {
            return Err(Fault::new(place, "`<<` takes a table or a list of tables"));
        };
        inherited.retain(|(key, _)| !taken.contains(key));
        taken.extend(inherited.iter().map(|(key, _)| key.clone()));
        entries.append(&mut inherited);
    }
    Ok(entries)
}

/// To YAML, `labels: !gpu` is an empty value with a tag, which would read as "anywhere".
fn check_tag(tag: Option<&Tag>, place: Place) -> Result<(), Fault> {
    match tag {
        Some(tag) if !tag.is_yaml_core_schema() || tag.suffix == "binary" => {
            Err(Fault::new(place, "in YAML a value that starts with `!` must be in quotes"))
        }
        _ => Ok(()),
    }
}

fn place_of(marker: &Marker) -> Place {
    Place::At(Position { line: marker.line() as u32, column: marker.col() as u32 + 1 })
}
