//! What every format is parsed into, and typed access to it.

use std::borrow::Cow;

use resplan_store::{Inside, Invalid, Name, PathSegment};
use serde::{Serialize, Serializer};

use super::error::{Fault, Place, quoted};
use super::spelling::{parse_whole, same_word};

/// A value and where it stands. The place of a table's entry is that of its key.
#[derive(Clone, Debug)]
pub(super) struct Node<'a> {
    pub place: Place,
    pub value: Value<'a>,
}

#[derive(Clone, Debug)]
pub(super) enum Value<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(Cow<'a, str>),
    List(Vec<Node<'a>>),
    /// In file order, and with any duplicates, so that they can be refused.
    Table(Vec<Entry<'a>>),
}

pub(super) type Entry<'a> = (Cow<'a, str>, Node<'a>);

impl<'a> Node<'a> {
    /// Places `invalid` at the field that it names, or as near as the file goes.
    pub fn fault(&self, invalid: Invalid) -> Fault {
        let (mut node, mut place) = (self, self.place);
        for segment in &invalid.path {
            let Some(child) = node.child(segment) else { break };
            (node, place) = (child, child.place.or(place));
        }
        Fault { place, invalid }
    }

    pub fn child(&self, segment: &PathSegment) -> Option<&Self> {
        match (&self.value, segment) {
            (Value::List(items), PathSegment::Index(index)) => items.get(*index),
            (_, PathSegment::Index(0)) => Some(self),
            (Value::Table(entries), PathSegment::Key(wanted)) => {
                let exact = entries.iter().rfind(|(key, _)| key == wanted.as_str());
                let entry =
                    exact.or_else(|| entries.iter().rfind(|(key, _)| same_word(key, wanted)));
                entry.map(|(_, node)| node)
            }
            _ => None,
        }
    }

    pub fn expected(&self, what: &str) -> Invalid {
        let found = match &self.value {
            Value::Null => "nothing".to_owned(),
            Value::Bool(value) => format!("`{value}`"),
            Value::Integer(value) => format!("the number {value}"),
            Value::Float(value) => format!("the number {value:?}"),
            Value::Text(text) => quoted(text),
            Value::List(_) => "a list".to_owned(),
            Value::Table(_) => "a table".to_owned(),
        };
        Invalid::new(format!("expected {what}, found {found}"))
    }

    pub fn entries(&self, what: &str) -> Result<&[Entry<'a>], Invalid> {
        match &self.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self.expected(what)),
        }
    }

    /// The fields called `names`, in that order. Any other field, or one given twice, is refused.
    pub fn fields<const N: usize>(
        &self,
        names: [&'static str; N],
    ) -> Result<[Field<'_>; N], Invalid> {
        let mut fields = names.map(|name| Field { name, node: None });
        for (key, node) in self.entries("a table of fields")? {
            let index = (names.iter().position(|name| name == key))
                .or_else(|| names.iter().position(|name| same_word(name, key)))
                .ok_or_else(|| Invalid::unknown("field", key, names))
                .inside_key(key)?;
            if fields[index].node.replace(node).is_some() {
                return Err(Invalid::new("is given twice")).inside_key(key);
            }
        }
        Ok(fields)
    }

    /// Reads each item of a list. A lone value is a list of one.
    pub fn each<T>(
        &self,
        mut read: impl FnMut(&Self) -> Result<T, Invalid>,
    ) -> Result<Vec<T>, Invalid> {
        let items = match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        };
        let mut values = Vec::with_capacity(items.len());
        for (index, item) in items.iter().enumerate() {
            values.push(read(item).inside(index)?);
        }
        Ok(values)
    }

    /// Text or a number, as it would be typed.
    pub fn scalar(&self, what: &str) -> Result<Cow<'_, str>, Invalid> {
        match &self.value {
            Value::Text(text) => Ok(Cow::Borrowed(text.trim())),
            Value::Integer(value) => Ok(value.to_string().into()),
            Value::Float(value) => Ok(value.to_string().into()),
            _ => Err(self.expected(what)),
        }
    }

    /// Like [`Node::scalar`], but `1.10` is refused, as its spelling is lost.
    pub fn text(&self, what: &str) -> Result<Cow<'_, str>, Invalid> {
        match self.value {
            Value::Float(_) => Err(self.expected(&format!("{what} in quotes"))),
            _ => self.scalar(what),
        }
    }

    pub fn name(&self) -> Result<Name, Invalid> {
        self.text("a name").map(Name::new)
    }

    pub fn whole<T: TryFrom<i64>>(&self) -> Result<T, Invalid> {
        let value = match self.value {
            Value::Integer(value) => value,
            _ => parse_whole(&self.scalar("a whole number")?)?,
        };
        let fault = if value < 0 { "too low" } else { "too high" };
        T::try_from(value).map_err(|_| Invalid::new(format!("{value} is {fault}")))
    }

    pub fn boolean(&self) -> Result<bool, Invalid> {
        let among = |text: &str, words: [&str; 3]| words.iter().any(|word| same_word(word, text));
        match &self.value {
            Value::Bool(value) => Ok(*value),
            Value::Text(text) if among(text, ["true", "yes", "on"]) => Ok(true),
            Value::Text(text) if among(text, ["false", "no", "off"]) => Ok(false),
            _ => Err(self.expected("true or false")),
        }
    }

    pub fn into_owned(self) -> Node<'static> {
        let value = match self.value {
            Value::Null => Value::Null,
            Value::Bool(value) => Value::Bool(value),
            Value::Integer(value) => Value::Integer(value),
            Value::Float(value) => Value::Float(value),
            Value::Text(text) => Value::Text(text.into_owned().into()),
            Value::List(items) => Value::List(items.into_iter().map(Self::into_owned).collect()),
            Value::Table(entries) => {
                let own = |(key, node): Entry| (key.into_owned().into(), node.into_owned());
                Value::Table(entries.into_iter().map(own).collect())
            }
        };
        Node { place: self.place, value }
    }
}

/// A field that a table may have. Null is the same as leaving it out.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    name: &'static str,
    node: Option<&'a Node<'a>>,
}

impl<'a> Field<'a> {
    pub fn optional<T>(
        self,
        read: impl FnOnce(&'a Node<'a>) -> Result<T, Invalid>,
    ) -> Result<Option<T>, Invalid> {
        let node = self.node.filter(|node| !matches!(node.value, Value::Null));
        node.map(read).transpose().inside(self.name)
    }

    pub fn required<T>(
        self,
        read: impl FnOnce(&'a Node<'a>) -> Result<T, Invalid>,
    ) -> Result<T, Invalid> {
        self.optional(read)?.ok_or_else(|| Invalid::new("is missing").inside(self.name))
    }
}

/// [`Inside`] for a key from the file, which may be of any length.
pub(super) trait InsideKey: Inside + Sized {
    fn inside_key(self, key: &str) -> Self {
        self.inside(&key[..key.floor_char_boundary(resplan_store::limits::NAME_BYTES)])
    }
}

impl<T: Inside> InsideKey for T {}

/// Building trees, for writing.
impl Node<'static> {
    pub fn of(value: Value<'static>) -> Self {
        Self { place: Place::Unknown, value }
    }

    pub fn of_text(text: impl ToString) -> Self {
        Self::of(Value::Text(text.to_string().into()))
    }

    pub fn of_integer(value: impl Into<i64>) -> Self {
        Self::of(Value::Integer(value.into()))
    }

    pub fn of_list(items: impl IntoIterator<Item = Self>) -> Self {
        Self::of(Value::List(items.into_iter().collect()))
    }

    pub fn of_entries(entries: impl IntoIterator<Item = (impl ToString, Self)>) -> Self {
        let entries = entries.into_iter().map(|(key, node)| (key.to_string().into(), node));
        Self::of(Value::Table(entries.collect()))
    }

    /// A table of the fields that are present.
    pub fn of_fields<const N: usize>(fields: [(&'static str, Option<Self>); N]) -> Self {
        let present = fields.into_iter().filter_map(|(name, node)| Some((name.into(), node?)));
        Self::of(Value::Table(present.collect()))
    }

    pub fn unless_empty(self) -> Option<Self> {
        match &self.value {
            Value::List(items) if items.is_empty() => None,
            Value::Table(entries) if entries.is_empty() => None,
            _ => Some(self),
        }
    }
}

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.value {
            Value::Null => serializer.serialize_unit(),
            Value::Bool(value) => serializer.serialize_bool(*value),
            Value::Integer(value) => serializer.serialize_i64(*value),
            Value::Float(value) => serializer.serialize_f64(*value),
            Value::Text(text) => serializer.serialize_str(text),
            Value::List(items) => serializer.collect_seq(items),
            Value::Table(entries) => {
                serializer.collect_map(entries.iter().map(|(key, node)| (key, node)))
            }
        }
    }
}
