//! What is booked: one-offs, series and the moves that made room.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use resplan_store::{Block, Booking, BookingId, Interval, Standing, Time, counted, listed};

use super::Report;
use crate::outcome::Move;
use crate::replay::Entry;

const ONE_OFFS: usize = 20;
const STAGES: usize = 6;
const PARTITIONS: usize = 2;
const SERIES: usize = 10;
const NEXT_OCCURRENCES: usize = 3;
const MOVES: usize = 10;

impl Report<'_> {
    pub(super) fn write_one_offs(&self, out: &mut dyn Write) -> io::Result<()> {
        let (plan, entries) = (self.replay.plan(), self.replay.entries().iter());
        let held = entries
            .filter_map(|entry| plan.booking(BookingId::once(entry.id?)))
            .filter(|booking| booking.standing == Standing::Held);
        self.section(out, "Booked", (held, ONE_OFFS), |out, bookings| {
            let rows: Vec<_> = bookings.iter().flat_map(|booking| self.rows(booking)).collect();
            self.table(out, &["request", "user", "start", "lasts", "containers"], &rows)
        })
    }

    /// A row for the booking, and one for each stage that it runs if it asked for several.
    fn rows(&self, booking: &Booking) -> Vec<Vec<String>> {
        let request = &booking.request;
        let row = |name: String, user: &str, blocks: &[Block], containers: String| {
            let span = blocks.iter().map(|block| block.span).reduce(Interval::hull);
            let start = span.map(|span| span.start.wall_clock(self.zone()));
            let length = span.map(|span| span.length().to_string());
            vec![
                name,
                user.into(),
                start.unwrap_or_default(),
                length.unwrap_or_default(),
                containers,
            ]
        };
        let (name, blocks) = (request.name.to_string(), booking.blocks());
        if request.stages.len() == 1 {
            return vec![row(name, &request.user, blocks, self.containers(blocks))];
        }
        let mut rows = vec![row(name, &request.user, blocks, String::new())];
        let (stages, rest) = self.cut(blocks.chunk_by(|a, b| a.stage == b.stage), STAGES);
        for blocks in stages {
            let index = blocks[0].stage;
            let name = request.stages[index].name.as_ref();
            let name = name.map_or_else(|| format!("  stage {index}"), |name| format!("  {name}"));
            rows.push(row(name, "", blocks, self.containers(blocks)));
        }
        if rest > 0 {
            rows.push(row(format!("  {rest} more"), "", &[], "--all shows them".into()));
        }
        rows
    }

    /// The blocks of one stage: `8 on a100+gpu and 4 on gpu+h100, in 3 waves`.
    fn containers(&self, blocks: &[Block]) -> String {
        let (pools, mut counts) = (self.replay.plan().layout().pools(), BTreeMap::<_, u64>::new());
        for block in blocks {
            let partition = &pools[block.pool.index()].kind.labels;
            *counts.entry(partition).or_default() += u64::from(block.containers);
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|(_, count)| Reverse(*count));
        let (named, rest) = self.cut(counts.iter(), PARTITIONS);
        let mut parts: Vec<_> =
            named.iter().map(|(on, count)| format!("{count} on {on}")).collect();
        if rest > 0 {
            let count: u64 = counts[named.len()..].iter().map(|(_, count)| count).sum();
            parts.push(format!("{count} on {}", counted(rest, "other partition")));
        }
        match blocks.chunk_by(|a, b| a.span == b.span).count() {
            1 => listed(&parts),
            waves => format!("{}, in {waves} waves", listed(&parts)),
        }
    }

    pub(super) fn write_series(&self, out: &mut dyn Write) -> io::Result<()> {
        let entries = self.replay.entries().iter();
        let series = entries.filter(|entry| entry.rejection.is_none());
        let series = series.filter_map(|entry| Some((entry, &entry.request.repeat.as_ref()?.rule)));
        self.section(out, "Series", (series, SERIES), |out, series| {
            series.iter().try_for_each(|(entry, rule)| {
                let every = if rule.period().is_some() { "every " } else { "" };
                let (name, next) = (&entry.request.name, self.next_in_words(entry));
                self.paragraph(out, "  ", &format!("{name} ({every}{rule}): {next}"))
            })
        })
    }

    /// When the next few occurrences of a series run.
    pub(super) fn next_occurrences(&self, entry: &Entry) -> impl Iterator<Item = Interval> {
        let bookings = entry.id.into_iter().flat_map(|id| self.replay.plan().bookings_of(id));
        let held = bookings.filter(|booking| booking.standing == Standing::Held);
        let spans = held.filter_map(|booking| booking.span());
        spans.filter(|span| span.end > self.replay.now()).take(NEXT_OCCURRENCES)
    }

    fn next_in_words(&self, entry: &Entry) -> String {
        let next: Vec<_> = self.next_occurrences(entry).collect();
        let Some(last) = next.last() else { return "no occurrence is left".into() };
        let mut starts: Vec<_> =
            next.iter().map(|span| span.start.wall_clock(self.zone())).collect();
        let later = Interval::since(last.end);
        if entry.request.schedule().is_some_and(|schedule| schedule.windows(later).next().is_some())
        {
            starts.push("...".into());
        }
        format!("next {}", starts.join(", "))
    }

    pub(super) fn write_moves(&self, out: &mut dyn Write) -> io::Result<()> {
        let entries = self.replay.entries().iter();
        let mut moves: Vec<_> =
            entries.flat_map(|entry| entry.moves.iter().map(move |moved| (entry, moved))).collect();
        moves.sort_by_key(|(_, moved)| moved.at.0);
        self.section(out, "Moved", (moves.into_iter(), MOVES), |out, moves| {
            moves.iter().try_for_each(|(entry, moved)| {
                let text = format!("{}: {}", entry.request.name, self.move_in_words(moved));
                self.paragraph(out, "  ", &text)
            })
        })
    }

    fn move_in_words(&self, moved: &Move) -> String {
        let shown = |time: Time| time.wall_clock(self.zone());
        let how = match (moved.from.0, moved.to.0) {
            (from, to) if from == to => format!("rearranged, still starting {}", shown(to)),
            (from, to) => format!("from {} to {}", shown(from), shown(to)),
        };
        match &moved.room_for {
            Some(name) => format!("{how}, to make room for {name}"),
            None => format!("{how}, because of an outage"),
        }
    }
}
