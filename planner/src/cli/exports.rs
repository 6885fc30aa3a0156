//! A replay in the forms that analysts take away: a web page, CSV, a timeline, a comparison.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use resplan::analysis::compare::Comparison;
use resplan::analysis::{Scope, csv, extent};
use resplan::api::Timeline;
use resplan::page::HtmlReport;
use resplan::replay::Replay;
use resplan_store::{Duration, Inside, Interval, Invalid, LabelExpression, Time};

use super::Failure;

/// Writes `report` to `path`. An earlier report is replaced, but no other file.
pub fn save(report: &HtmlReport, path: &Path) -> Result<(), Failure> {
    // `--html cluster.toml requests.yaml` is an easy slip.
    let is_html =
        |it: &std::ffi::OsStr| ["html", "htm"].iter().any(|ok| it.eq_ignore_ascii_case(ok));
    if path.is_file() && !path.extension().is_some_and(is_html) {
        let problem =
            format!("{} exists and is no .html file, so it is left alone", path.display());
        return Err(Invalid::new(problem).inside("--html").into());
    }
    let written = File::create(path).and_then(|file| report.write(&mut BufWriter::new(file)));
    written.map_err(|error| Failure::Other(format!("cannot write {}: {error}", path.display())))
}

/// The shortest names that tell two cluster files apart.
pub fn names(first: &Path, other: &Path) -> [String; 2] {
    [first, other].map(|path| match path.file_name() {
        Some(name) if first.file_name() != other.file_name() => name.display().to_string(),
        _ => path.display().to_string(),
    })
}

/// The expression of `--timeline`.
pub fn labels(text: &str, replay: &Replay) -> Result<LabelExpression, Invalid> {
    let known = |labels| replay.plan().layout().check_labels(&labels).map(|()| labels);
    text.parse().and_then(known).inside("--timeline")
}

pub fn write_comparison(it: &Comparison, as_json: bool, out: &mut impl Write) -> io::Result<()> {
    if as_json {
        serde_json::to_writer(&mut *out, it)?;
        return writeln!(out);
    }
    let text = |it: resplan::analysis::Sheet| [it.title.clone(), it.table(), it.notes.join("\n")];
    writeln!(out, "{}", it.sheets().map(|sheet| text(sheet).join("\n")).join("\n\n"))
}

/// Writes every change from the first booking on, as far as `end` or the last one-off. With nothing
/// booked it starts at the clock, and by default lasts a week.
pub fn write_timeline(
    replay: &Replay,
    labels: &LabelExpression,
    end: Option<Time>,
    as_json: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let plan = replay.plan();
    let end = end.or(extent(plan).map(|it| it.end)).unwrap_or(replay.now() + Duration::days(7));
    let first = plan.bookings().filter_map(|booking| Some(booking.span()?.start)).min();
    let start = first.filter(|first| *first < end).unwrap_or(replay.now());
    let items = Scope::new(plan, labels, Interval::new(start, end)).rooms(usize::MAX);
    if !as_json {
        return csv::write_timeline(&items, out);
    }
    serde_json::to_writer(&mut *out, &Timeline { labels: labels.to_string(), items, stack: None })?;
    writeln!(out)
}

pub fn write_list(replay: &Replay, until: Time, out: &mut impl Write) -> io::Result<()> {
    let mut list = csv::List::new(out)?;
    replay.entries().iter().try_for_each(|entry| list.add_played(replay, entry, until))?;
    list.finish()
}
