//! `resplan simulate`.

use std::io::{self, Write};
use std::process::ExitCode;

use comfy_table::{CellAlignment, Table, presets};
use resplan::input::parse_time;
use resplan::simulate::{Figures, Options, Report, simulate};
use resplan_store::{Inside, Percent, counted};

use super::Failure;
use super::plan::Inputs;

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
    let Report { jobs, accepted, evicted, background_percent, .. } = *report;
    let (all, rejected) = (counted(jobs, "job"), jobs - accepted);
    writeln!(out, "{all}: {accepted} accepted, {rejected} rejected, {evicted} evicted.")?;
    if rejected > 0 {
        writeln!(out, "Rejected jobs run as unreserved work.")?;
    }
    writeln!(out, "Background load wants {background_percent}% of the cluster.")?;
    let placed = shown(report.promised_time_placed_percent);
    writeln!(out, "Promised container time that found a node: {placed}\n")?;

    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(["", "With reservations", "Without"]);
    let mut row = |title: &str, cell: &dyn Fn(&Figures) -> String| {
        table.add_row([
            title,
            &cell(&report.with_reservations),
            &cell(&report.without_reservations),
        ]);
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
    table.column_iter_mut().skip(1).for_each(|it| it.set_cell_alignment(CellAlignment::Right));
    writeln!(out, "{}", table.trim_fmt())
}

fn shown(percent: Option<f64>) -> String {
    percent.map_or("-".into(), |percent| format!("{percent}%"))
}
