//! TOML: a cluster, one request, or `[[requests]]`.

use toml::Spanned;
use toml::de::DeValue;
use toml_parser::lexer::TokenKind;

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
    check_size(text)?;
    let table = toml::de::DeTable::parse(text).map_err(|error| {
        let place = error.span().map_or(Place::Unknown, |span| Place::byte(span.start));
        Fault::new(place, format!("not valid TOML: {}", error.message()))
    })?;
    node(Spanned::new(table.span(), DeValue::Table(table.into_inner())), 0)
}

fn check_size(text: &str) -> Result<(), Fault> {
    let tokens = toml_parser::Source::new(text).lex();
    let mut tokens = tokens.filter(|token| token.kind() != TokenKind::Whitespace);
    let limit = if text.len() > limits::TOML_BYTES {
        format!("{} MiB", limits::TOML_BYTES >> 20)
    } else if tokens.nth(limits::TOML_TOKENS).is_some() {
        format!("{} keys, values, marks and line ends", limits::TOML_TOKENS)
    } else {
        return Ok(());
    };
    Err(Fault::new(Place::Unknown, format!("is larger than the limit of {limit} for TOML")))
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
