//! `resplan simulate`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use resplan::analysis::Sheet;
use resplan::input::parse_time;
use resplan::page::HtmlReport;
use resplan::report::Summary;
use resplan::simulate::{Figures, Options, Report, simulate};
use resplan::system::LOOKAHEAD;
use resplan_store::{Inside, Percent, counted};

use super::inputs::Inputs;
use super::{Failure, exports};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    inputs: Inputs,
    /// Add unreserved work that wants this much of the cluster at all times; 100 fills it
    #[arg(long, value_name = "PERCENT", default_value = "0", value_parser = percent)]
    background: Percent,
    /// How far to run series [default: 35 days past the last request]
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Print the figures as one JSON object
    #[arg(long)]
    json: bool,
    /// Also write the figures, with the plan's timelines, reservations and refusals, as one web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

fn percent(text: &str) -> Result<Percent, &'static str> {
    let number = text.trim().trim_end_matches('%').parse().ok();
    number.and_then(Percent::new).ok_or("must be a number from 0 to 100")
}

pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let (replay, files) = arguments.inputs.load()?;
    let cluster = &files.cluster.cluster;
    let until =
        |until| parse_time(until, cluster.settings.timezone, replay.now()).inside("--until");
    let until = arguments.until.as_deref().map(until).transpose()?;
    let options = Options { background: arguments.background, until };
    let simulation = simulate(replay, cluster, options).map_err(|error| files.blame(error))?;
    if let Some(path) = &arguments.html {
        let (replay, name) = (&simulation.replay, arguments.inputs.cluster_name());
        let until = until.unwrap_or(replay.now() + LOOKAHEAD);
        let sheets = [sheet(&simulation.report), Summary::of(replay, until).sheet()];
        exports::save(&HtmlReport { plans: &[(&name, replay)], until, sheets: &sheets }, path)?;
    }
    let mut out = io::stdout().lock();
    if arguments.json {
        serde_json::to_writer(&mut out, &simulation.report).map_err(io::Error::from)?;
        writeln!(out)?;
    } else {
        write_report(&simulation.report, &mut out)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn write_report(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let sheet = sheet(report);
    writeln!(out, "{}\n\n{}", sheet.notes.join("\n"), sheet.table())
}

fn sheet(report: &Report) -> Sheet {
    let Report { jobs, accepted, evicted, background_percent, .. } = *report;
    let (all, rejected) = (counted(jobs, "job"), jobs - accepted);
    let mut notes =
        vec![format!("{all}: {accepted} accepted, {rejected} rejected, {evicted} evicted.")];
    notes.extend((rejected > 0).then(|| "Rejected jobs run as unreserved work.".into()));
    notes.push(format!("Background load wants {background_percent}% of the cluster."));
    let placed = shown(report.promised_time_placed_percent);
    notes.push(format!("Promised container time that found a node: {placed}"));

    let mut rows = Vec::new();
    let mut row = |title: &str, cell: &dyn Fn(&Figures) -> String| {
        let (with, without) = (&report.with_reservations, &report.without_reservations);
        rows.push(vec![title.to_owned(), cell(with), cell(without)]);
    };
    let met = |count, percent| format!("{count} ({})", shown(percent));
    row("Deadlines met, of accepted jobs", &|it| met(it.deadlines_met, it.deadlines_met_percent));
    row("Deadlines met, of all jobs", &|it| {
        met(it.all_deadlines_met, it.all_deadlines_met_percent)
    });
    row("Containers preempted: jobs", &|it| it.preemptions.of_jobs.to_string());
    row("Containers preempted: background", &|it| it.preemptions.of_background.to_string());
    row("Containers lost with nodes: jobs", &|it| it.lost_with_nodes.of_jobs.to_string());
    for label in report.with_reservations.utilisation.keys() {
        row(&format!("Utilisation of {label} (by jobs)"), &|figures| {
            let of_label = figures.utilisation.get(label);
            let cell =
                of_label.map(|it| format!("{:.1}% ({:.1}%)", it.percent, it.by_jobs_percent));
            cell.unwrap_or_default()
        });
    }
    let columns = ["", "With reservations", "Without"].map(Into::into).into();
    Sheet { title: "Simulation".into(), columns, rows, notes }
}

fn shown(percent: Option<f64>) -> String {
    percent.map_or("-".into(), |percent| format!("{percent}%"))
}
