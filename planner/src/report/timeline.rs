//! How full each label is over time, a character to a stretch of time.

use std::cmp::Reverse;
use std::io::{self, Write};

use chrono_tz::Tz;
use resplan_store::{Duration, Interval, LabelExpression, Time, Timeline};
use textwrap::core::display_width;

use super::Report;
use super::summary::is_endless;
use crate::analysis::carriers;

const LABELS: usize = 12;
const WIDTH_IN_A_PIPE: u16 = 100;
const WIDEST: u16 = 200;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const IDLE: char = '·';
const NO_NODES: char = 'x';

/// Equal stretches of time that start at round times on the wall clock.
struct Cells {
    start: Time,
    length: Duration,
    count: usize,
}

impl Cells {
    /// The shortest round cells of which `most` cover `range`.
    fn covering(range: Interval, most: usize, step: Duration, zone: Option<Tz>) -> Self {
        let offset = i64::from(range.start.to_local(zone).offset().local_minus_utc()) * 1000;
        let cells = |length: Duration| {
            let grid = length.min(Duration::days(1)).millis();
            let start = range.start - Duration::from_millis((range.start.millis() + offset) % grid);
            let count = ((range.end - start).millis() - 1) / length.millis() + 1;
            Self { start, length, count: count as usize }
        };
        let parts_of_a_day = ([1, 2, 5, 10, 15, 30].map(Duration::seconds).into_iter())
            .chain([1, 2, 5, 10, 15, 20, 30].map(Duration::minutes))
            .chain([1, 2, 3, 4, 6, 8, 12, 24].map(Duration::hours));
        let days = range.length().millis() / Duration::days(most as i64 - 1).millis() + 1;
        parts_of_a_day
            .filter(|&length| length >= step)
            .map(cells)
            .find(|cells| cells.count <= most)
            .unwrap_or_else(|| cells(Duration::days(days)))
    }

    fn cell(&self, index: usize) -> Interval {
        Interval::lasting(self.start + self.length.times(index as i64), self.length)
    }

    fn range(&self) -> Interval {
        Interval::new(self.start, self.cell(self.count).start)
    }

    /// For each cell and resource, the amount times its duration.
    fn areas(&self, timeline: &Timeline) -> Vec<Vec<f64>> {
        let mut areas = vec![vec![0.0; timeline.resources().len()]; self.count];
        for (span, amounts) in timeline.runs() {
            let first = ((span.start - self.start).millis() / self.length.millis()) as usize;
            for index in (first..self.count).take_while(|&index| self.cell(index).overlaps(span)) {
                let hours = self.cell(index).intersection(span).length().as_hours();
                let sums = areas[index].iter_mut().zip(amounts);
                sums.for_each(|(area, &amount)| *area += amount as f64 * hours);
            }
        }
        areas
    }

    /// Marks with their times, as many as there is room for.
    fn axis(&self, zone: Option<Tz>) -> String {
        let format = match self.length {
            length if length >= Duration::days(1) => "|%Y-%m-%d",
            length if length >= Duration::hours(2) => "|%m-%d",
            length if length >= Duration::minutes(1) => "|%m-%d %H:%M",
            _ => "|%H:%M:%S",
        };
        let mark = |index| self.cell(index).start.to_local(zone).format(format).to_string();
        let is_dated = (Duration::hours(2)..Duration::days(1)).contains(&self.length);
        let day = |index| self.cell(index).start.to_local(zone).date_naive();
        let mut axis = String::new();
        for index in 0..self.count {
            // A bare date stands where its day begins.
            let is_due = match is_dated {
                true => index > 0 && day(index) != day(index - 1) && index > axis.len(),
                false => index % 18 == 0,
            };
            if is_due && (index == 0 || index + mark(index).len() <= self.count) {
                axis = format!("{axis:index$}{}", mark(index));
            }
        }
        axis
    }
}

impl Report<'_> {
    pub(super) fn write_timeline(&self, out: &mut dyn Write) -> io::Result<()> {
        let Some(range) = self.shown_range() else { return Ok(()) };
        let (plan, zone) = (self.replay.plan(), self.zone());
        let width = usize::from(self.width().unwrap_or(WIDTH_IN_A_PIPE).min(WIDEST));
        let (labels, rest) = self.cut(self.labels().into_iter(), LABELS);
        let widths = labels.iter().map(|labels| display_width(labels.as_str()));
        let margin = widths.max().unwrap_or(0).min(width / 3);
        let step = plan.layout().settings().step.length();
        let cells = Cells::covering(range, width - margin - 4, step, zone);

        writeln!(out)?;
        let heading = format!(
            "Timeline from {}, {} to a column ({IDLE} idle, █ full, {NO_NODES} all nodes away)",
            cells.start.wall_clock(zone),
            cells.length
        );
        self.paragraph(out, "", &heading)?;
        for labels in labels {
            let booked = cells.areas(&plan.committed(&labels, cells.range()));
            let capacity = cells.areas(&plan.capacity(&labels, cells.range()));
            let bars: String = booked.iter().zip(&capacity).map(|(a, b)| bar(a, b)).collect();
            match margin.checked_sub(display_width(labels.as_str())) {
                Some(padding) => writeln!(out, "  {labels}{:padding$}  {bars}", "")?,
                None => writeln!(out, "  {labels}\n  {:margin$}  {bars}", "")?,
            }
        }
        writeln!(out, "{}", format!("  {:margin$}  {}", "", cells.axis(zone)).trim_end())?;
        self.write_rest(out, rest)
    }

    /// The time that the one-offs and the next occurrences of series span.
    fn shown_range(&self) -> Option<Interval> {
        let entries = self.replay.entries();
        let one_offs = self.replay.plan().bookings().filter(|b| b.id.occurrence().is_none());
        let series = entries.iter().filter(|entry| entry.request.repeat.is_some());
        let spans = (one_offs.filter_map(|booking| booking.span()))
            .chain(series.flat_map(|entry| self.next_occurrences(entry)));
        let mut range = spans.reduce(Interval::hull)?;
        // Past `until` an endless series has no bookings yet, and its room would look idle.
        if entries.iter().any(|entry| entry.rejection.is_none() && is_endless(entry)) {
            range.end = range.end.min(self.until);
        }
        range.end = self.timeline_end.unwrap_or(range.end);
        (!range.is_empty()).then_some(range)
    }

    /// The whole cluster, then each label and the nodes that have none, those on most nodes first.
    fn labels(&self) -> Vec<LabelExpression> {
        let layout = self.replay.plan().layout();
        let has_bare = layout.pools().iter().any(|it| it.kind.labels.is_empty() && it.nodes > 0);
        let mut carriers = Vec::from_iter(carriers(layout));
        carriers.sort_by_key(|(_, nodes)| Reverse(*nodes));
        let no_label = (has_bare && !carriers.is_empty()).then(LabelExpression::no_label);
        let named = carriers.iter().filter_map(|(label, _)| label.parse().ok());
        [LabelExpression::all()].into_iter().chain(no_label).chain(named).collect()
    }
}

/// The mark for a cell: how much is booked of the resource that is fullest.
fn bar(booked: &[f64], capacity: &[f64]) -> char {
    let offered = booked.iter().zip(capacity).filter(|(_, capacity)| **capacity > 0.0);
    match offered.map(|(booked, capacity)| booked / capacity).reduce(f64::max) {
        None => NO_NODES,
        Some(share) if share <= 0.0 => IDLE,
        Some(share) => {
            BARS[((share * BARS.len() as f64).round() as usize).clamp(1, BARS.len()) - 1]
        }
    }
}
