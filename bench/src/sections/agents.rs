//! Lost work and planning time, agent by agent.

use std::time::Duration;

use resplan_agents::Agent;

use super::Bench;
use crate::Result;
use crate::hadoop::{self, Variant};
use crate::measure::geometric_mean;
use crate::planning::{self, Score};
use crate::table::{self, figure, times};
use crate::workload::{Files, Generator, Inputs, Workload};

type Recipe = fn(&mut Generator) -> Workload;

const GENERATED: [(&str, Recipe); 6] = [
    ("mixed", |it| it.mixed(5000, 0.9)),
    ("labelled", |it| it.labelled(5000)),
    ("outage", |it| it.outage(2000)),
    ("long-gangs", |it| it.gangs(5000, 0.8, 20.0)),
    ("short-gangs", |it| it.gangs(5000, 0.6, 2.0)),
    ("pods", |it| it.pods(8000)),
];

/// One of resplan's agents on one workload.
struct Trial {
    workload: String,
    requests: usize,
    agent: Agent,
    alone: Score,
    explained: Score,
}

impl Trial {
    fn run(workload: &str, inputs: &Inputs, agent: Agent) -> Result<Self> {
        let (alone, explained) =
            (planning::placement_alone(inputs, agent)?, planning::explained(inputs, agent)?);
        if (alone.lost - explained.lost).abs() > 1e-6 {
            return Err(format!("on {workload}, placement alone gives another plan").into());
        }
        let (workload, requests) = (workload.to_owned(), inputs.requests.len());
        Ok(Self { workload, requests, agent, alone, explained })
    }

    fn row(&self) -> [String; 5] {
        let each = |score: Score| micros_each(score.time, self.requests);
        let (agent, lost) = (self.agent.as_str().to_owned(), format!("{:.2}", self.explained.lost));
        [self.workload.clone(), agent, lost, each(self.alone), each(self.explained)]
    }
}

fn micros_each(time: Duration, requests: usize) -> String {
    figure(time.as_secs_f64() * 1e6 / requests as f64)
}

fn workloads(bench: &Bench) -> Result<Vec<Files>> {
    let mut all = bench.given.clone();
    if all.is_empty() {
        for (name, recipe) in GENERATED {
            all.push(recipe(&mut bench.generator()).write(&bench.scratch.join(name))?);
        }
    }
    all.retain(|files| files.name.contains(&bench.only));
    if all.is_empty() {
        return Err(format!("no workload has `{}` in its name", bench.only).into());
    }
    Ok(all)
}

pub fn alone(bench: &Bench) -> Result<()> {
    let mut rows = Vec::new();
    for files in workloads(bench)? {
        let inputs = files.read()?;
        for agent in Agent::EACH {
            rows.push(Trial::run(&files.name, &inputs, agent)?.row());
        }
    }
    let header = ["Workload", "Agent", "Lost %", "Placing", "Explained"];
    table::print("resplan's agents, in µs a request", header, rows);
    Ok(())
}

pub fn beside_hadoop(bench: &mut Bench) -> Result<()> {
    let (mut theirs, mut ours, mut ratios) = (Vec::new(), Vec::new(), Vec::new());
    for files in workloads(bench)? {
        eprintln!("  {}", files.name);
        let inputs = files.read()?;
        let trials = Agent::EACH.map(|agent| Trial::run(&files.name, &inputs, agent));
        let trials = trials.into_iter().collect::<Result<Vec<_>>>()?;
        let variants = hadoop::plan(&inputs, &bench.scratch)?;
        theirs.extend(variants.iter().map(|Variant { agent, early, score }| {
            let agent = format!("{agent}, {}", if *early { "early" } else { "late" });
            let each = micros_each(score.time, inputs.requests.len());
            [files.name.clone(), agent, format!("{:.2}", score.lost), each]
        }));
        let least_lost = variants.iter().map(|it| it.score.lost).fold(f64::INFINITY, f64::min);
        for trial in trials {
            let rivals = variants.iter().filter(|it| it.agent == rival(trial.agent));
            let time = rivals.map(|it| it.score.time).min().ok_or("Hadoop gave no result")?;
            let speeds = [trial.alone, trial.explained].map(|it| time.div_duration_f64(it.time));
            let [workload, agent, lost, alone, explained] = trial.row();
            let ([a, b], best) = (speeds.map(times), format!("{least_lost:.2}"));
            let rival = micros_each(time, trial.requests);
            ours.push([workload, agent, lost, best, alone, explained, rival, a, b]);
            ratios.push((trial.agent, speeds));
        }
    }
    table::print("Hadoop's agents", ["Workload", "Agent", "Lost %", "µs a request"], theirs);
    #[rustfmt::skip]
    let header = [
        "Workload", "Agent", "Lost %", "Hadoop's least", "Placing", "Explained", "Hadoop",
        "Placing speed", "Explained speed",
    ];
    table::print("resplan beside Hadoop, in µs a request", header, ours);
    for agent in Agent::EACH {
        let (mean_target, each_target) = if agent == Agent::Repack { (10, 3) } else { (50, 20) };
        for (way, name) in ["placing", "refusals explained"].into_iter().enumerate() {
            let own = ratios.iter().filter(|(own, _)| *own == agent);
            let speeds: Vec<_> = own.map(|(_, speeds)| speeds[way]).collect();
            let (mean, least) =
                (geometric_mean(&speeds), speeds.iter().copied().fold(f64::MAX, f64::min));
            bench.hold(
                &format!("`{}` against Hadoop's {}, {name}", agent.as_str(), rival(agent)),
                format!("{} mean, {} least", times(mean), times(least)),
                &format!("{mean_target}x, {each_target}x"),
                mean >= mean_target.into() && least >= each_target.into(),
            );
        }
    }
    Ok(())
}

/// The agent of Hadoop's that one of resplan's is held against: its own kind, else the default.
fn rival(agent: Agent) -> &'static str {
    if agent == Agent::Greedy { "greedy" } else { "aligned" }
}
