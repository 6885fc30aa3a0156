//! Each feature at one size and at ten times that, to see that nothing grows faster than its job.

mod library;
mod served;

use std::time::Duration;

use super::Bench;
use crate::Result;
use crate::process::cost;
use crate::table::{self, time, times};

/// Some features, timed on one input whose size can be chosen.
struct Case {
    interface: &'static str,
    /// What the size counts.
    unit: &'static str,
    small: usize,
    /// Each feature, with how much its job grows when the size grows tenfold.
    features: &'static [(&'static str, u32)],
    /// The time of each feature at a size.
    run: fn(&Bench, usize) -> Result<Vec<Duration>>,
}

const COMMANDS: [Case; 3] = [
    Case {
        interface: "CLI",
        unit: "requests",
        small: 5000,
        features: &[("plan, as a report", 10), ("plan, as JSON", 10), ("plan, as HTML", 10)],
        run: |bench, count| {
            let run = |words| cost(&mut bench.command(words, bench.generator().mixed(count, 0.7))?);
            ["plan --all", "plan --json", "plan --html /dev/null"]
                .map(|words| Ok(run(words)?.time))
                .into_iter()
                .collect()
        },
    },
    Case {
        interface: "CLI",
        unit: "requests",
        // Enough to keep the cluster busy for longer than a job lasts, so that both sizes are alike.
        small: 3000,
        features: &[("simulate on 400 nodes", 10)],
        run: |bench, count| {
            Ok(vec![cost(&mut bench.command("simulate", bench.generator().labelled(count))?)?.time])
        },
    },
    Case {
        interface: "CLI",
        unit: "requests",
        small: 500,
        features: &[("simulate on 10,000 nodes", 10)],
        run: |bench, count| {
            Ok(vec![cost(&mut bench.command("simulate", bench.generator().wide(count, 10))?)?.time])
        },
    },
];

pub fn run(bench: &Bench) -> Result<()> {
    let mut rows = Vec::new();
    for case in library::CASES.iter().chain(&COMMANDS).chain(&served::CASES) {
        let names = case.features.iter().map(|(name, _)| name);
        if !names.chain([&case.interface]).any(|name| name.contains(&bench.only)) {
            continue;
        }
        eprintln!("  {}", case.features[0].0);
        let (small, large) = ((case.run)(bench, case.small)?, (case.run)(bench, 10 * case.small)?);
        for ((name, job), (small, large)) in case.features.iter().zip(small.into_iter().zip(large))
        {
            let size = format!("{} {}", case.small, case.unit);
            let (growth, job) = (times(large.div_duration_f64(small)), format!("{job}x"));
            let (name, interface) = ((*name).to_owned(), case.interface.to_owned());
            rows.push([name, interface, size, time(small), time(large), growth, job]);
        }
    }
    let header = ["Feature", "Through", "Size", "Time", "At ten times", "Growth", "The job's"];
    table::print("Growth", header, rows);
    Ok(())
}
