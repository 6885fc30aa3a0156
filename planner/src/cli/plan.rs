//! `resplan plan`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use resplan::analysis::compare::Comparison;
use resplan::input::parse_time;
use resplan::page::HtmlReport;
use resplan::replay::{Replay, ReplayError};
use resplan::report::{Report, Summary};
use resplan::system::LOOKAHEAD;
use resplan_store::{Inside, Time};

use super::inputs::Inputs;
use super::optimise::{optimise, time_limit};
use super::{Failure, exports};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    inputs: Inputs,
    /// Print one line of JSON for each request, in input order
    #[arg(long)]
    json: bool,
    /// Print one row of CSV for each request, in input order
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Print capacity, booked and free over time under this label expression: as CSV, or with --json
    #[arg(long, value_name = "LABELS")]
    timeline: Option<String>,
    /// Plan the same requests on this cluster too, and print the two side by side
    #[arg(long, value_name = "CLUSTER", conflicts_with_all = ["csv", "timeline"])]
    compare: Option<PathBuf>,
    /// Also write the timelines, reservations and refusals as one web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Spend this long choosing the most work among requests that are submitted together
    #[arg(long, alias = "optimise", value_name = "DURATION")]
    optimize: Option<String>,
    /// Cut no list short
    #[arg(long, conflicts_with_all = ["json", "csv", "timeline", "compare"])]
    all: bool,
    /// How far to follow endless series, and where the timeline ends [default: 35 days past the last request]
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let (inputs, began) = (&arguments.inputs, Instant::now());
    let limit = arguments.optimize.as_deref().map(time_limit).transpose()?;
    let (mut replay, mut other, files) = match &arguments.compare {
        Some(path) => inputs.load_both(path).map(|(a, b, files)| (a, Some(b), files))?,
        None => inputs.load().map(|(replay, files)| (replay, None, files))?,
    };
    let zone = files.cluster.cluster.settings.timezone;
    let until = arguments
        .until
        .as_deref()
        .map(|until| parse_time(until, zone, replay.now()).inside("--until"))
        .transpose()?;
    let labels = arguments.timeline.as_deref();
    let labels = labels.map(|text| exports::labels(text, &replay)).transpose()?;
    let plans = 1 + u32::from(other.is_some());
    for (replay, turn) in [&mut replay].into_iter().chain(&mut other).zip(1..) {
        let (fresh, loaded) =
            (limit.map(|limit| (replay.clone(), began + limit / plans * turn)), Instant::now());
        play(replay).map_err(|error| files.blame(error))?;
        if let Some((fresh, deadline)) = fresh {
            eprintln!(
                "{}",
                optimise(fresh, replay, loaded.elapsed(), deadline)
                    .map_err(|error| files.blame(error))?
            );
        }
    }
    let (timeline_end, until) = (until, until.unwrap_or(replay.now() + LOOKAHEAD));
    for replay in [&mut replay].into_iter().chain(&mut other) {
        replay.expand(until).map_err(|error| match files.blame(error) {
            Failure::Argument(invalid) => invalid.inside("--until").into(),
            failure => failure,
        })?;
    }

    let names = match &arguments.compare {
        Some(path) => exports::names(&inputs.cluster, path).to_vec(),
        None => vec![inputs.cluster_name()],
    };
    let replays = [&replay].into_iter().chain(&other);
    let plans: Vec<_> = names.iter().map(String::as_str).zip(replays).collect();
    let comparison = plans.first_chunk().map(|both| Comparison::of(*both, until));
    if let Some(path) = &arguments.html {
        let sheets = match &comparison {
            Some(comparison) => comparison.sheets().to_vec(),
            None => vec![Summary::of(&replay, until).sheet()],
        };
        exports::save(&HtmlReport { plans: &plans, until, sheets: &sheets }, path)?;
    }
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    if let Some(comparison) = comparison {
        exports::write_comparison(&comparison, arguments.json, &mut out)?;
    } else if let Some(labels) = labels {
        exports::write_timeline(&replay, &labels, timeline_end, arguments.json, &mut out)?;
    } else if arguments.csv {
        exports::write_list(&replay, until, &mut out)?;
    } else if arguments.json {
        write_json(&replay, until, &mut out)?;
    } else {
        let (width, is_complete) = (screen_width(), arguments.all);
        Report { replay: &replay, until, timeline_end, width, is_complete }.write(&mut out)?;
    }
    out.flush()?;
    // The process is about to end, and freeing a large plan piece by piece takes a while.
    std::mem::forget((replay, other));
    Ok(ExitCode::SUCCESS)
}

/// Plays every request. A run that takes more than a moment shows its progress on a terminal.
fn play(replay: &mut Replay) -> Result<(), ReplayError> {
    const QUIET: std::time::Duration = std::time::Duration::from_millis(500);
    let style =
        ProgressStyle::with_template("planning {wide_bar} {human_pos}/{human_len}, {eta} left");
    let bar =
        ProgressBar::hidden().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.set_length(replay.entries().len() as u64);
    let mut is_shown = false;
    while replay.step()? {
        if replay.played().is_multiple_of(64) {
            if !is_shown && bar.elapsed() > QUIET {
                bar.set_draw_target(ProgressDrawTarget::stderr());
                is_shown = true;
            }
            bar.set_position(replay.played() as u64);
        }
    }
    bar.finish_and_clear();
    Ok(())
}

/// `COLUMNS`, else the width of the terminal; `None` in a pipe.
fn screen_width() -> Option<u16> {
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    asked.or_else(|| Some(terminal_size::terminal_size_of(io::stdout())?.0.0))
}

fn write_json(replay: &Replay, until: Time, out: &mut impl Write) -> io::Result<()> {
    for entry in replay.entries() {
        serde_json::to_writer(&mut *out, &replay.outcome(entry, until))?;
        out.write_all(b"\n")?;
    }
    Ok(())
}
