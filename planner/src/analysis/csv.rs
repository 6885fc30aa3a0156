//! Timelines and lists of reservations for spreadsheets.

use std::borrow::Cow;
use std::io::{self, Write};

use ::csv::{QuoteStyle, Writer, WriterBuilder};
use resplan_store::Time;

use crate::api::{Reservation, Room};
use crate::outcome::{Status, Utc};
use crate::replay::{Entry, Replay};

/// Writes a row for each of `rooms`, with three columns for each resource.
pub fn write_timeline(rooms: &[Room], out: impl Write) -> io::Result<()> {
    let mut csv = writer(out);
    let resources = rooms.first().into_iter().flat_map(|room| room.capacity.keys());
    let columns = resources.flat_map(|resource| {
        ["capacity", "booked", "free"].map(|figure| format!("{figure} {resource}"))
    });
    csv.write_record(["start".to_owned(), "end".to_owned()].into_iter().chain(columns))
        .map_err(plain)?;
    for room in rooms {
        let amounts = room.capacity.values().zip(room.booked.values()).zip(room.free.values());
        let amounts = amounts.flat_map(|((capacity, booked), free)| [capacity, booked, free]);
        let times = [room.start, room.end].map(|time| time.0.to_rfc3339(None));
        csv.write_record(times.into_iter().chain(amounts.map(i64::to_string))).map_err(plain)?;
    }
    csv.flush()
}

/// A list of reservations that is being written, a row for each.
#[derive(Debug)]
pub struct List<W: Write>(Writer<W>);

impl<W: Write> List<W> {
    /// Writes the heading.
    pub fn new(out: W) -> io::Result<Self> {
        let mut csv = writer(out);
        csv.write_record([
            "id", "name", "user", "queue", "status", "start", "end", "cause", "reason",
        ])
        .map_err(plain)?;
        Ok(Self(csv))
    }

    /// Adds one that a server has.
    pub fn add(&mut self, it: &Reservation) -> io::Result<()> {
        let spans = it.allocation.iter().flatten().map(|block| (block.start, block.end));
        let why = [it.cause.as_deref(), it.reason.as_deref()];
        self.write(it.id, [&it.name, &it.user, &it.queue], it.status, spans, why)
    }

    /// Adds one of a replay. Endless series are followed as far as `until`.
    pub fn add_played(&mut self, replay: &Replay, entry: &Entry, until: Time) -> io::Result<()> {
        let (outcome, request) = (replay.outcome(entry, until), &entry.request);
        let spans = outcome.allocation.iter().flatten().map(|block| (block.start, block.end));
        let names = [&request.name, &request.user, request.queue_name()];
        let why = [outcome.cause, outcome.reason.as_deref()];
        self.write(entry.id.map(|id| id.0), names, outcome.status, spans, why)
    }

    /// Writes what is left.
    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }

    fn write(
        &mut self,
        id: Option<u64>,
        names: [&str; 3],
        status: Status,
        spans: impl Iterator<Item = (Utc, Utc)>,
        why: [Option<&str>; 2],
    ) -> io::Result<()> {
        let span = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let times = span.map(|(start, end)| [start, end].map(|time| time.0.to_rfc3339(None)));
        let cells = [id.map(|id| id.to_string()).unwrap_or_default().into()]
            .into_iter()
            .chain(names.map(text))
            .chain([status.as_str().into()])
            .chain(times.unwrap_or_default().map(Cow::from))
            .chain(why.map(|words| text(words.unwrap_or_default())));
        for cell in cells {
            self.0.write_field(cell.as_bytes()).map_err(plain)?;
        }
        self.0.write_record(None::<&[u8]>).map_err(plain)
    }
}

/// All text is quoted, so that a spreadsheet that splits at semicolons does not split a name.
fn writer<W: Write>(out: W) -> Writer<W> {
    WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(out)
}

/// Puts an apostrophe before what a spreadsheet would run as a formula.
fn text(cell: &str) -> Cow<'_, str> {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{cell}").into() } else { cell.into() }
}

/// Keeps the kind of an error, by which a closed pipe is told from a full disk.
fn plain(error: ::csv::Error) -> io::Error {
    match error.kind() {
        ::csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}
