//! The requests of several files, in order.

use std::path::PathBuf;

use chrono_tz::Tz;
use resplan_store::{Invalid, Time};
use smol_str::format_smolstr;

use super::error::{Fault, Place};
use super::format::Format;
use super::request::RequestReader;
use super::source::{Source, is_standard_input};
use super::spelling::Clock;
use super::{InputError, Request, RequestBody};

/// The requests of some files.
#[derive(Debug)]
pub struct Requests {
    /// Where the clock starts: `now`, else the earliest `submitted`, else the present.
    pub start: Time,
    /// The requests, in input order.
    pub items: Vec<Request>,
    files: Vec<RequestFile>,
}

#[derive(Debug)]
struct RequestFile {
    source: Source,
    path: PathBuf,
    format: Format,
    /// The index of its first request.
    first: usize,
}

impl Requests {
    /// Reads JSON, JSON Lines, TOML and YAML files; `-` is standard input.
    ///
    /// `timezone` is the cluster's. A request without a name is called `request-N`, from 1.
    pub fn read(
        paths: &[PathBuf],
        timezone: Option<Tz>,
        now: Option<Time>,
        present: Time,
    ) -> Result<Self, InputError> {
        let clock = Clock { zone: timezone, now: now.unwrap_or(present) };
        let mut requests = Self { start: clock.now, items: Vec::new(), files: Vec::new() };
        for path in paths {
            let source = Source::read(path)?;
            let format = Format::of(path, &source.text);
            requests.files.push(RequestFile { source, path: path.clone(), format, first: 0 });
        }
        requests.parse(clock)?;
        let earliest = requests.items.iter().filter_map(|request| request.submitted).min();
        if let (None, Some(earliest)) = (now, earliest) {
            requests.start = earliest;
            // Their relative times count from a start that is known only now.
            if requests.items.iter().any(|request| request.submitted.is_none()) {
                requests.parse(clock)?;
            }
        }
        requests.items.shrink_to_fit();
        Ok(requests)
    }

    fn parse(&mut self, clock: Clock) -> Result<(), InputError> {
        let (mut reader, items, start) = (RequestReader::default(), &mut self.items, self.start);
        items.clear();
        for file in &mut self.files {
            file.first = items.len();
            let read = file.format.each_request(&file.source.text, &mut |node| {
                let default_name = || format_smolstr!("request-{}", items.len() + 1);
                let request = reader.request(&node, clock, start, default_name);
                items.push(request.map_err(|invalid| node.fault(invalid))?);
                Ok(())
            });
            read.map_err(|fault| file.source.error(fault))?;
        }
        Ok(())
    }

    /// Frees the text of each file that [`locate`](Self::locate) can read again. That leaves out
    /// pipes. [`bodies`](Self::bodies) is of no use afterwards.
    pub fn forget_text(&mut self) {
        for file in &mut self.files {
            if !is_standard_input(&file.path) && file.path.is_file() {
                file.source.text = String::new();
            }
        }
    }

    /// The requests as they were typed, for a server to give them their meaning by its own clock.
    pub fn bodies(&self) -> Vec<RequestBody> {
        let mut bodies = Vec::new();
        for file in &self.files {
            let parsed = file.format.each_request(&file.source.text, &mut |node| {
                bodies.push(RequestBody(node.into_owned()));
                Ok(())
            });
            debug_assert!(parsed.is_ok(), "it was parsed once before");
        }
        bodies
    }

    /// Finds the file and line of a fault in the request that was read as `items[index]`.
    ///
    /// It parses that file again, and does not look at `items`.
    pub fn locate(&self, index: usize, invalid: Invalid) -> InputError {
        let Some(file) = self.files.iter().rfind(|file| file.first <= index) else {
            return InputError { file: "requests".to_owned(), position: None, invalid };
        };
        let again = file.source.text.is_empty().then(|| Source::read(&file.path).ok()).flatten();
        let (source, mut indices) = (again.as_ref().unwrap_or(&file.source), file.first..);
        let search = file.format.each_request(&source.text, &mut |node| {
            if indices.next() == Some(index) { Err(node.fault(invalid.clone())) } else { Ok(()) }
        });
        source.error(search.err().unwrap_or(Fault { place: Place::Unknown, invalid }))
    }
}
