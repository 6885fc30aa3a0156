//! The file formats. Each hands over its requests one at a time, as trees.

pub(super) mod json;
pub(super) mod toml;
mod yaml;

use std::path::Path;

use super::error::Fault;
use super::limits;
use super::spelling::same_word;
use super::tree::{Entry, Node};

/// Takes each request of a file; an error stops the reading.
pub(super) type Sink<'s, 'a> = &'s mut dyn FnMut(Node<'a>) -> Result<(), Fault>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Json,
    Toml,
    Yaml,
}

impl Format {
    /// By the extension, and for any other name by how the text begins.
    pub fn of(path: &Path, text: &str) -> Self {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("json" | "jsonl" | "ndjson") => Self::Json,
            Some("toml") => Self::Toml,
            Some("yaml" | "yml") => Self::Yaml,
            _ => Self::of_text(text),
        }
    }

    fn of_text(text: &str) -> Self {
        let mut lines = text.lines().map(str::trim);
        let first = lines.find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or("");
        let is_header = || first.trim_start_matches(['[', ' ']).starts_with(char::is_alphabetic);
        match first.chars().find(|character| "{[=:".contains(*character)) {
            Some('=') => Self::Toml,
            Some('[') if first.starts_with('[') && is_header() => Self::Toml,
            _ if first.starts_with(['{', '[']) => Self::Json,
            _ => Self::Yaml,
        }
    }

    pub fn each_request<'a>(self, text: &'a str, sink: Sink<'_, 'a>) -> Result<(), Fault> {
        match self {
            Self::Json => json::each_request(text, sink),
            Self::Toml => toml::each_request(text, sink),
            Self::Yaml => yaml::each_request(text, sink),
        }
    }
}

/// Whether a top-level key holds a list of requests.
fn is_request_list(key: &str) -> bool {
    same_word(key, "requests")
}

/// Settings beside the list would look as if they applied to it.
fn nothing_beside_list(others: &[Entry]) -> Result<(), Fault> {
    others.first().map_or(Ok(()), |(key, node)| {
        let key = super::error::quoted(key);
        let problem = format!("{key} cannot stand beside `requests`; put it in each request");
        Err(Fault::new(node.place, problem))
    })
}

fn too_deep() -> String {
    format!("lists and tables are nested deeper than the limit of {}", limits::NESTING)
}

fn too_many_values() -> String {
    format!("one request holds more than the limit of {} values", limits::REQUEST_VALUES)
}
