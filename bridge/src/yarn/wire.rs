//! YARN's bodies, in XML and in each of its dialects of JSON, as one kind of tree.
//!
//! Depending on the release and the path, a body has a root key or none, numbers are quoted or
//! bare, a list of one is an array or its only item, and an empty list is absent or `null`.

use std::borrow::Cow;
use std::str::FromStr;

use quick_xml::Reader;
use quick_xml::escape::{escape, unescape};
use quick_xml::events::{BytesStart, Event};
use resplan_store::Invalid;
use serde_json::{Map, Value};

const DEEPEST: usize = 32;

/// A part of a body, which may be absent.
#[derive(Clone, Copy, Debug)]
pub struct Wire<'a>(pub &'a Value);

impl<'a> Wire<'a> {
    /// The field of that name.
    #[must_use]
    pub fn at(self, name: &str) -> Self {
        Self(&self.0[name])
    }

    /// What is inside the root key of that name; the body itself if it has none.
    #[must_use]
    pub fn inside(self, root: &str) -> Self {
        self.0.get(root).map_or(self, Self)
    }

    /// Whether it is there.
    pub(super) fn is_present(self) -> bool {
        !self.0.is_null()
    }

    /// The items of a list.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let items = match self.0 {
            Value::Null => &[],
            Value::Array(items) => &items[..],
            one => std::slice::from_ref(one),
        };
        items.iter().map(Self)
    }

    /// Its text, or a number as text; empty if it is absent.
    pub fn text(self) -> Cow<'a, str> {
        match self.0 {
            Value::Null => "".into(),
            Value::String(text) => text.into(),
            other => other.to_string().into(),
        }
    }

    /// Its value as a number or a boolean.
    pub fn parse<T: FromStr>(self) -> Option<T> {
        self.text().trim().parse().ok()
    }
}

#[derive(Default)]
struct Element {
    name: String,
    text: String,
    fields: Map<String, Value>,
}

impl Element {
    fn open(tag: &BytesStart) -> Result<Self, String> {
        let mut element = Self { name: tag.local_name().as_ref().to_owned(), ..Self::default() };
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|error| error.to_string())?;
            if attribute.key.prefix().is_none() && attribute.key.as_ref() != "xmlns" {
                let value = resolve(&attribute.value)?;
                element.fields.insert(attribute.key.as_ref().to_owned(), value.into());
            }
        }
        Ok(element)
    }

    fn adopt(&mut self, Self { name, text, fields }: Self) {
        let value = if fields.is_empty() { text.into() } else { fields.into() };
        match self.fields.entry(name).or_insert(Value::Null) {
            Value::Array(items) => items.push(value),
            place @ Value::Null => *place = value,
            place => *place = vec![place.take(), value].into(),
        }
    }
}

fn resolve(escaped: &str) -> Result<String, String> {
    unescape(escaped).map(Cow::into_owned).map_err(|error| error.to_string())
}

/// Reads XML, with its root element as the root key and attributes as fields. Text is not trimmed.
pub fn from_xml(xml: &str) -> Result<Value, Invalid> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    read_document(&mut reader).map_err(|problem| {
        let read = xml.bytes().take(reader.buffer_position() as usize);
        let line = read.filter(|byte| *byte == b'\n').count() + 1;
        Invalid::new(format!("line {line} is not well-formed XML: {problem}"))
    })
}

fn read_document(reader: &mut Reader<&[u8]>) -> Result<Value, String> {
    let (mut outer, mut element) = (Vec::new(), Element::default());
    loop {
        match reader.read_event().map_err(|error| error.to_string())? {
            Event::Start(_) if outer.len() == DEEPEST => {
                return Err(format!("it nests deeper than the limit of {DEEPEST}"));
            }
            Event::Start(tag) => outer.push(std::mem::replace(&mut element, Element::open(&tag)?)),
            Event::End(_) => {
                let inner = std::mem::replace(&mut element, outer.pop().unwrap_or_default());
                element.adopt(inner);
            }
            Event::Text(text) => element.text += &*text,
            Event::CData(text) => element.text += &*text,
            Event::GeneralRef(name) => {
                element.text += &resolve(&format!("&{};", &*name))?;
            }
            Event::Eof if !outer.is_empty() => {
                return Err(format!("`<{}>` is never closed", element.name));
            }
            Event::Eof if element.fields.is_empty() => return Err("there is no element".into()),
            Event::Eof => return Ok(element.fields.into()),
            _ => {}
        }
    }
}

/// Writes `value` as an element called `name`, or as one for each item of a list.
pub fn to_xml(name: &str, value: &Value) -> String {
    let content = match value {
        Value::Null => return String::new(),
        Value::Array(items) => return items.iter().map(|item| to_xml(name, item)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, value)| to_xml(name, value)).collect(),
        // XML has no way to write most control characters.
        scalar => escape(Wire(scalar).text().replace(char::is_control, " ")).into_owned(),
    };
    format!("<{name}>{content}</{name}>")
}
