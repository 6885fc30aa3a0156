//! Bad input, with its place in a file.

use std::fmt::{self, Write};

use resplan_store::Invalid;

/// A place in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The line, from 1.
    pub line: u32,
    /// The character in that line, from 1.
    pub column: u32,
}

/// Input that cannot be used. Displays as `jobs.yaml:12:5: stages[1].gang: ...`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct InputError {
    /// The file, as the user named it.
    pub file: String,
    /// Where in it, unless the fault is with the file as a whole.
    pub position: Option<Position>,
    /// The field and the cause.
    pub invalid: Invalid,
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.position.map(|at| format!(":{}:{}", at.line, at.column));
        let text = format!("{}{}: {}", self.file, place.unwrap_or_default(), self.invalid);
        // Keys and parsers' messages quote the file, which must not get to steer a terminal.
        text.chars().try_for_each(|character| match character {
            control if control.is_control() => write!(f, "{}", control.escape_debug()),
            printable => f.write_char(printable),
        })
    }
}

/// A place in whichever terms its parser gives; lines are counted only for an error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Place {
    #[default]
    Unknown,
    Byte(u32),
    At(Position),
}

impl Place {
    pub fn byte(offset: usize) -> Self {
        u32::try_from(offset).map_or(Self::Unknown, Self::Byte)
    }

    pub fn or(self, other: Self) -> Self {
        if self == Self::Unknown { other } else { self }
    }

    pub fn position(self, text: &str) -> Option<Position> {
        match self {
            Self::Unknown => None,
            Self::At(position) => Some(position),
            Self::Byte(offset) => {
                let before = &text[..text.floor_char_boundary(offset as usize)];
                let line_start = before.rfind('\n').map_or(0, |end| end + 1);
                Some(Position {
                    line: before.matches('\n').count() as u32 + 1,
                    column: before[line_start..].chars().count() as u32 + 1,
                })
            }
        }
    }
}

/// An [`InputError`] that does not know its file yet.
#[derive(Debug)]
pub(super) struct Fault {
    pub place: Place,
    pub invalid: Invalid,
}

impl Fault {
    pub fn new(place: Place, problem: impl Into<String>) -> Self {
        Self { place, invalid: Invalid::new(problem) }
    }
}

/// The user's text in backticks, cut short if it is long.
pub(super) fn quoted(text: &str) -> String {
    const SHOWN: usize = 60;
    let shown = &text[..text.floor_char_boundary(SHOWN)];
    let cut = if shown.len() < text.len() { "..." } else { "" };
    format!("`{}{cut}`", shown.escape_debug())
}
