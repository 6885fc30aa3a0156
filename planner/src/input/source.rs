//! The text of one file, kept so that a later error can be given its line.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use resplan_store::Invalid;

use super::error::{Fault, Place};
use super::{InputError, limits};

#[derive(Clone)]
pub(super) struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self, InputError> {
        let (name, bytes) = if is_standard_input(path) {
            ("standard input".to_owned(), read_limited(io::stdin().lock(), 0))
        } else {
            let read = |file: File| read_limited(&file, file.metadata()?.len());
            (path.display().to_string(), File::open(path).and_then(read))
        };
        match bytes {
            Ok(bytes) => Self::decode(name, &bytes),
            Err(error) => {
                let invalid = Invalid::new(format!("cannot be read: {error}"));
                Err(InputError { file: name, position: None, invalid })
            }
        }
    }

    /// Takes UTF-8, or UTF-16 with a byte-order mark.
    pub fn decode(name: String, bytes: &[u8]) -> Result<Self, InputError> {
        let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
        let source = Self { name, text: text.into_owned() };
        if malformed {
            let place = source.text.find(char::REPLACEMENT_CHARACTER).map(Place::byte);
            let problem = format!("this is not {} text; save the file as UTF-8", encoding.name());
            return Err(source.error(Fault::new(place.unwrap_or_default(), problem)));
        }
        Ok(source)
    }

    pub fn error(&self, Fault { place, mut invalid }: Fault) -> InputError {
        let position = place.position(&self.text);
        let line =
            position.and_then(|at| self.text.lines().nth((at.line as usize).saturating_sub(1)));
        if invalid.path.is_empty()
            && let Some(trace) = line.and_then(trace_of_pasting)
        {
            invalid.problem += &format!(" (this line holds {trace})");
        }
        InputError { file: self.name.clone(), position, invalid }
    }
}

/// What text picks up in a web page or a word processor, and parsers trip over without naming.
fn trace_of_pasting(line: &str) -> Option<&'static str> {
    let traces = [
        (line.starts_with("```"), "a Markdown fence"),
        (line.contains('\u{a0}'), "a no-break space"),
        (line.contains(['\u{201c}', '\u{201d}']), "curly quotes"),
    ];
    traces.into_iter().find_map(|(is_there, trace)| is_there.then_some(trace))
}

impl std::fmt::Debug for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

pub(super) fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}

fn read_limited(reader: impl Read, stated_size: u64) -> io::Result<Vec<u8>> {
    let within_limit = |size: u64| match size {
        ..=limits::FILE_BYTES => Ok(size as usize),
        _ => Err(io::Error::other(format!(
            "it is larger than the limit of {} MiB; split it into several files",
            limits::FILE_BYTES >> 20
        ))),
    };
    let mut bytes = Vec::with_capacity(within_limit(stated_size)?);
    reader.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes)?;
    within_limit(bytes.len() as u64)?;
    Ok(bytes)
}
