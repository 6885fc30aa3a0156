//! Bad input: which field, and why.

use std::fmt;

use crate::{Name, limits};

/// One step from a value to a part of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PathSegment {
    /// A field of a table, by the name that it has in files.
    Key(Name),
    /// An item of a list, from 0.
    Index(usize),
}

impl From<&str> for PathSegment {
    fn from(key: &str) -> Self {
        Self::Key(key.into())
    }
}

impl From<usize> for PathSegment {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

/// Input that makes no sense, whatever the plan holds. Displays as `stages[1].gang: ...`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Invalid {
    /// The way to the field at fault, outermost first, so that a reader can find its line.
    pub path: Vec<PathSegment>,
    /// What is wrong with it.
    pub problem: String,
}

impl Invalid {
    /// A problem with no place yet.
    pub fn new(problem: impl Into<String>) -> Self {
        Self { path: Vec::new(), problem: problem.into() }
    }

    /// The same problem, seen from one level further out.
    #[must_use]
    #[cold]
    pub fn inside(mut self, segment: impl Into<PathSegment>) -> Self {
        self.path.insert(0, segment.into());
        self
    }

    /// `name` is no known `kind` of thing; offers the nearest one that is.
    pub fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        const LISTED: usize = 12;
        let known: Vec<&str> = known.into_iter().collect();
        let name: String = name.chars().take(limits::NAME_BYTES).collect();
        let lower = name.to_lowercase();
        let nearest = known
            .iter()
            .map(|other| (strsim::damerau_levenshtein(&lower, &other.to_lowercase()), other))
            .min();
        let hint = match nearest {
            None => "there are none".to_owned(),
            Some((distance, other)) if distance <= lower.chars().count().div_ceil(3) => {
                format!("did you mean `{other}`?")
            }
            Some((_, other)) if known.len() > LISTED => format!("the nearest is `{other}`"),
            Some((_, other)) if known.len() == 1 => format!("the only one is `{other}`"),
            Some((_, other)) => {
                format!("the nearest is `{other}`, out of `{}`", known.join("`, `"))
            }
        };
        Self::new(format!("unknown {kind} `{}`; {hint}", name.escape_debug()))
    }

    /// The path as text, such as `stages[1].gang`; empty if there is none.
    pub fn field(&self) -> String {
        let mut text = String::new();
        for segment in &self.path {
            match segment {
                PathSegment::Key(key) if text.is_empty() => text += key,
                PathSegment::Key(key) => text += &format!(".{key}"),
                PathSegment::Index(index) => text += &format!("[{index}]"),
            }
        }
        text
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", self.field())?;
        }
        f.write_str(&self.problem)
    }
}

/// Adds a level to the path of a failed check.
pub trait Inside {
    /// See [`Invalid::inside`].
    #[must_use]
    fn inside(self, segment: impl Into<PathSegment>) -> Self;
}

impl<T> Inside for Result<T, Invalid> {
    #[inline]
    fn inside(self, segment: impl Into<PathSegment>) -> Self {
        self.map_err(|invalid| invalid.inside(segment))
    }
}

#[inline]
pub(crate) fn ensure(holds: bool, problem: impl FnOnce() -> String) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid::new(problem())) }
}

pub(crate) fn at_most(count: usize, limit: usize, things: &str) -> Result<(), Invalid> {
    ensure(count <= limit, || format!("{count} {things} are more than the limit of {limit}"))
}

/// Names reach terminals and logs, so they hold no control characters.
pub fn check_name(name: &str) -> Result<(), Invalid> {
    ensure(!name.trim().is_empty(), || "the name is empty".into())?;
    at_most(name.len(), limits::NAME_BYTES, "bytes")?;
    ensure(!name.contains(char::is_control), || "the name holds a control character".into())
}
