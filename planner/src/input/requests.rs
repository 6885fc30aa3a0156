//! The requests of several files, in order.

use std::path::{Path, PathBuf};

use chrono_tz::Tz;
use resplan_store::{Invalid, Time};
use smol_str::format_smolstr;

use super::error::{Fault, Place};
use super::format::Format;
use super::request::RequestReader;
use super::source::{Source, is_standard_input};
use super::spelling::Clock;
use super::{InputError, Request, RequestBody};

/// In bytes, about.
const SHORTEST_REQUEST: usize = 128;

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
    /// Where it can be read again, which a pipe cannot.
    path: Option<PathBuf>,
    format: Format,
    /// The index of its first request.
    first: usize,
}

impl RequestFile {
    fn new(source: Source, path: Option<PathBuf>) -> Self {
        let format = Format::of(Path::new(&source.name), &source.text);
        let path = path.filter(|path| !is_standard_input(path) && path.is_file());
        Self { source, path, format, first: 0 }
    }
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
        let file = |path: &PathBuf| Ok(RequestFile::new(Source::read(path)?, Some(path.clone())));
        Self::of(paths.iter().map(file).collect::<Result<_, _>>()?, timezone, now, present)
    }

    /// Reads `bytes` as [`read`](Self::read) would a file called `name`, with the clock at `now`.
    pub fn parse(
        name: &str,
        bytes: &[u8],
        timezone: Option<Tz>,
        now: Time,
    ) -> Result<Self, InputError> {
        let file = RequestFile::new(Source::decode(name.to_owned(), bytes)?, None);
        Self::of(vec![file], timezone, Some(now), now)
    }

    fn of(
        files: Vec<RequestFile>,
        timezone: Option<Tz>,
        now: Option<Time>,
        present: Time,
    ) -> Result<Self, InputError> {
        let clock = Clock { zone: timezone, now: now.unwrap_or(present) };
        let mut requests = Self { start: clock.now, items: Vec::new(), files };
        requests.fill(clock)?;
        let earliest = requests.items.iter().filter_map(|request| request.submitted).min();
        if let (None, Some(earliest)) = (now, earliest) {
            requests.start = earliest;
            // Their relative times count from a start that is known only now.
            if requests.items.iter().any(|request| request.submitted.is_none()) {
                requests.fill(clock)?;
            }
        }
        Ok(requests)
    }

    fn fill(&mut self, clock: Clock) -> Result<(), InputError> {
        let (mut reader, items, start) = (RequestReader::default(), &mut self.items, self.start);
        items.clear();
        for file in &mut self.files {
            file.first = items.len();
            // Room that is not written to costs nothing, and growing would leave copies behind.
            items.reserve(file.source.text.len() / SHORTEST_REQUEST);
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
        for file in self.files.iter_mut().filter(|file| file.path.is_some()) {
            file.source.text = String::new();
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
        let forgotten = file.path.as_ref().filter(|_| file.source.text.is_empty());
        let again = forgotten.and_then(|path| Source::read(path).ok());
        let (source, mut indices) = (again.as_ref().unwrap_or(&file.source), file.first..);
        let search = file.format.each_request(&source.text, &mut |node| {
            if indices.next() == Some(index) { Err(node.fault(invalid.clone())) } else { Ok(()) }
        });
        source.error(search.err().unwrap_or(Fault { place: Place::Unknown, invalid }))
    }
}
