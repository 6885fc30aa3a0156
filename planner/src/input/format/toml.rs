//! TOML: a cluster, one request, or `[[requests]]`.

use toml::Spanned;
use toml::de::DeValue;

use super::{Sink, is_request_list, nothing_beside_list, too_deep};
use crate::input::error::{Fault, Place};
use crate::input::limits;
use crate::input::tree::{Node, Value};

pub(super) fn each_request<'a>(text: &'a str, sink: Sink<'_, 'a>) -> Result<(), Fault> {
    let Node { place, value: Value::Table(mut entries) } = parse(text)? else { return Ok(()) };
    let Some(index) = entries.iter().position(|(key, _)| is_request_list(key)) else {
        let is_empty = entries.is_empty();
        return if is_empty { Ok(()) } else { sink(Node { place, value: Value::Table(entries) }) };
    };
    let (_, list) = entries.remove(index);
    nothing_beside_list(&entries)?;
    match list.value {
        Value::List(requests) => requests.into_iter().try_for_each(sink),
        _ => Err(list.fault(list.expected("a list, with `[[requests]]` above each request"))),
    }
}

pub(in crate::input) fn parse(text: &str) -> Result<Node<'_>, Fault> {
    if text.len() > limits::TOML_BYTES {
        let problem =
            format!("is larger than the limit of {} MiB for TOML", limits::TOML_BYTES >> 20);
        return Err(Fault::new(Place::Unknown, problem));
    }
    let table = toml::de::DeTable::parse(text).map_err(|error| {
        let place = error.span().map_or(Place::Unknown, |span| Place::byte(span.start));
        Fault::new(place, format!("not valid TOML: {}", error.message()))
    })?;
    node(Spanned::new(table.span(), DeValue::Table(table.into_inner())), 0)
}

fn node(value: Spanned<DeValue<'_>>, depth: usize) -> Result<Node<'_>, Fault> {
    let place = Place::byte(value.span().start);
    if depth > limits::NESTING {
        return Err(Fault::new(place, too_deep()));
    }
    let out_of_range = || Fault::new(place, "the number is out of range");
    let value = match value.into_inner() {
        DeValue::String(text) => Value::Text(text),
        DeValue::Boolean(value) => Value::Bool(value),
        DeValue::Datetime(time) => Value::Text(time.to_string().into()),
        DeValue::Integer(number) => Value::Integer(
            i64::from_str_radix(number.as_str(), number.radix()).map_err(|_| out_of_range())?,
        ),
        DeValue::Float(number) => {
            Value::Float(number.as_str().parse().map_err(|_| out_of_range())?)
        }
        DeValue::Array(items) => {
            let items = items.into_iter().map(|item| node(item, depth + 1));
            Value::List(items.collect::<Result<_, _>>()?)
        }
        DeValue::Table(table) => {
            let entries = table.into_iter().map(|(key, value)| {
                let place = Place::byte(key.span().start);
                Ok((key.into_inner(), Node { place, ..node(value, depth + 1)? }))
            });
            Value::Table(entries.collect::<Result<_, Fault>>()?)
        }
    };
    Ok(Node { place, value })
}
