//! A finished replay as text for a person.

mod bookings;
mod offers;
mod setbacks;
mod summary;
mod timeline;

use std::io::{self, Write};

use chrono_tz::Tz;
use comfy_table::{ContentArrangement, Table, presets};
use resplan_agents::Cause;
use resplan_store::{Time, counted, listed};

pub use offers::offer_in_words;
pub(crate) use summary::FIGURES;
pub use summary::Summary;

use crate::replay::Replay;

/// A screen that claims to be narrower is treated as this wide.
const NARROWEST: u16 = 30;

/// What `resplan plan` prints.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    /// The replay, played to its end and [expanded](Replay::expand) as far as `until`.
    pub replay: &'a Replay,
    /// How far endless series count.
    pub until: Time,
    /// Where the timeline ends, if not with the bookings.
    pub timeline_end: Option<Time>,
    /// The columns of the screen. Without, as in a pipe, no line is broken.
    pub width: Option<u16>,
    /// Whether long lists are shown whole.
    pub is_complete: bool,
}

impl Report<'_> {
    /// Writes the summary, then each section that has something to say.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.replay.entries().is_empty() {
            return self.paragraph(out, "", "There are no requests, so nothing is booked.");
        }
        self.write_summary(out)?;
        self.write_one_offs(out)?;
        self.write_series(out)?;
        self.write_moves(out)?;
        self.write_rejections(out)?;
        self.write_losses(out)?;
        self.write_timeline(out)
    }

    fn write_summary(&self, out: &mut dyn Write) -> io::Result<()> {
        let summary = Summary::of(self.replay, self.until);
        let mut counts = format!(
            "{}: {} accepted, {} rejected",
            counted(summary.requests, "request"),
            summary.accepted,
            summary.rejected()
        );
        let causes: Vec<_> = [
            (summary.busy, Cause::Busy),
            (summary.policy, Cause::Policy),
            (summary.never_fits, Cause::NeverFits),
        ]
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, cause)| format!("{count} {}", cause.as_str()))
        .collect();
        if !causes.is_empty() {
            counts += &format!(" ({})", causes.join(", "));
        }
        counts += &format!(", {} evicted", summary.evicted);
        if summary.lost_occurrences > 0 {
            counts += &format!(", {} lost", counted(summary.lost_occurrences, "occurrence"));
        }
        self.paragraph(out, "", &format!("{counts}; {}.", counted(summary.moves, "move")))?;
        let work = format!(
            "Lost work: {:.2}% of {:.2} cluster-hours. Times are in {}.",
            summary.lost_percent(),
            summary.offered_work,
            self.zone().unwrap_or(Tz::UTC)
        );
        self.paragraph(out, "", &work)
    }

    fn zone(&self) -> Option<Tz> {
        self.replay.plan().layout().settings().timezone
    }

    fn width(&self) -> Option<u16> {
        self.width.map(|width| width.max(NARROWEST))
    }

    /// The first `most` of `items` and how many are left out, unless the report is complete.
    fn cut<T>(&self, mut items: impl Iterator<Item = T>, most: usize) -> (Vec<T>, usize) {
        let shown = items.by_ref().take(if self.is_complete { usize::MAX } else { most }).collect();
        (shown, items.count())
    }

    fn write_rest(&self, out: &mut dyn Write, rest: usize) -> io::Result<()> {
        match rest {
            0 => Ok(()),
            _ => self.paragraph(out, "  ", &format!("... and {rest} more; --all shows them")),
        }
    }

    /// A heading and the first `most` of `items`; nothing if there are none.
    fn section<T>(
        &self,
        out: &mut dyn Write,
        heading: &str,
        (items, most): (impl Iterator<Item = T>, usize),
        write: impl FnOnce(&mut dyn Write, &[T]) -> io::Result<()>,
    ) -> io::Result<()> {
        let (shown, rest) = self.cut(items, most);
        if shown.is_empty() {
            return Ok(());
        }
        writeln!(out)?;
        self.paragraph(out, "", heading)?;
        write(out, &shown)?;
        self.write_rest(out, rest)
    }

    fn paragraph(&self, out: &mut dyn Write, indent: &str, text: &str) -> io::Result<()> {
        let Some(width) = self.width() else { return writeln!(out, "{indent}{text}") };
        let hanging = format!("{indent}  ");
        let options = textwrap::Options::new(width.into())
            .initial_indent(indent)
            .subsequent_indent(&hanging)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        writeln!(out, "{}", textwrap::fill(text, options))
    }

    /// Columns where the screen has room for them, else a paragraph for each row.
    fn table(&self, out: &mut dyn Write, header: &[&str], rows: &[Vec<String>]) -> io::Result<()> {
        /// With less than this for each column, cells would break inside their words.
        const COLUMN: usize = 15;
        if self.width().is_some_and(|width| usize::from(width) < COLUMN * header.len()) {
            return rows.iter().try_for_each(|row| {
                let indent = if row[0].starts_with(' ') { "    " } else { "  " };
                self.paragraph(out, indent, &in_a_sentence(header, row))
            });
        }
        let mut table = Table::new();
        table.load_preset(presets::NOTHING).force_no_tty().set_header(header).add_rows(rows);
        table.column_iter_mut().for_each(|column| _ = column.set_padding((2, 0)));
        if let Some(width) = self.width() {
            table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
        }
        table.lines().try_for_each(|line| writeln!(out, "{}", line.trim_end()))
    }
}

/// The first `most` of `items` in a sentence, and how many more there are.
pub(crate) fn first_few(mut items: impl Iterator<Item = String>, most: usize) -> String {
    let mut named: Vec<_> = items.by_ref().take(most).collect();
    named.extend(Some(items.count()).filter(|&rest| rest > 0).map(|rest| format!("{rest} more")));
    listed(&named)
}

/// `train: start 09:00; end 12:00`.
fn in_a_sentence(header: &[&str], row: &[String]) -> String {
    let cells = header.iter().zip(row).skip(1).filter(|(_, cell)| !cell.is_empty());
    let cells: Vec<_> = cells.map(|(name, cell)| format!("{name} {cell}")).collect();
    format!("{}: {}", row[0].trim_start(), cells.join("; "))
}
