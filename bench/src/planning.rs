//! resplan's side of the comparison. Planning time is processor time spent on placing and
//! committing every request and on repair; reading, checking and printing are left out.

use std::collections::BTreeSet;
use std::time::Duration;

use resplan::replay::Replay;
use resplan::report::Summary;
use resplan_agents::{Agent, Ask};
use resplan_store::{BookingId, InventoryEdit, OutageId, ReservationId, Time};

use crate::Result;
use crate::measure::{fastest, timed};
use crate::workload::Inputs;

/// How a planner did on a workload.
#[derive(Clone, Copy, Debug)]
pub struct Score {
    pub time: Duration,
    /// The part of the work that was rejected or evicted, in percent.
    pub lost: f64,
}

/// The percentage of the work of `replay` that lies in the requests at `indices`.
pub fn lost_percent(replay: &Replay, indices: impl IntoIterator<Item = usize>) -> f64 {
    let work = |index: usize| replay.plan().layout().work(&replay.entries()[index].request);
    let add = |sum, index| sum + work(index);
    100.0 * indices.into_iter().fold(0.0, add) / (0..replay.entries().len()).fold(0.0, add)
}

/// What users get: every refusal has its reason and its offers.
pub fn explained(inputs: &Inputs, agent: Agent) -> Result<Score> {
    let (time, replay) = fastest(|| {
        let replay = inputs.replay(agent)?;
        timed(|| Ok(replay.finish()?))
    })?;
    Ok(Score { time, lost: Summary::of(&replay, Time::MAX).lost_percent() })
}

/// What Hadoop does: a refusal is a plain no.
pub fn placement_alone(inputs: &Inputs, agent: Agent) -> Result<Score> {
    let (time, lost) = fastest(|| {
        let replay = inputs.replay(agent)?;
        let (time, lost) = place_all(inputs, &replay, agent)?;
        Ok((time, lost_percent(&replay, lost)))
    })?;
    Ok(Score { time, lost })
}

/// Plays the one-offs and outages of `replay` straight on its plan; gives the indices of those lost.
fn place_all(
    inputs: &Inputs,
    replay: &Replay,
    agent: Agent,
) -> Result<(Duration, BTreeSet<usize>)> {
    let entries = replay.entries();
    if entries.iter().any(|entry| entry.request.schedule().is_some()) {
        return Err("the comparison takes no series, since Hadoop has no calendar".into());
    }
    // At one time, outages (`None`) come first.
    let outages = inputs.cluster.outages.iter().zip(0..);
    let announcements = outages.clone().filter_map(|(outage, _)| Some((outage.announced?, None)));
    let submissions = entries.iter().enumerate().map(|(index, it)| (it.submitted, Some(index)));
    let script: BTreeSet<_> = announcements.chain(submissions).collect();
    let (mut plan, mut lost, mut played) = (replay.plan().clone(), BTreeSet::new(), Vec::new());
    timed(|| {
        for (time, index) in script {
            let now = time.max(inputs.start);
            if let Some(index) = index {
                played.push(index);
                let (id, request) =
                    (ReservationId(played.len() as u64), entries[index].request.clone());
                plan.learn_sizes(&request);
                let window = request.window(now, inputs.cluster.settings.step);
                match agent.propose(&plan, &Ask { id: BookingId::once(id), request, window }, now) {
                    Some(proposal) => plan.commit(&proposal.change(), now)?,
                    None => drop(lost.insert(index)),
                }
            } else {
                let due = outages.clone().filter(|(outage, _)| outage.announced == Some(time));
                let edits = due.map(|(it, id)| InventoryEdit::PutOutage(OutageId(id), it.clone()));
                plan.edit_inventory(&edits.collect::<Vec<_>>())?;
                let repair = resplan_agents::repair(&plan, now, Time::MAX);
                plan.commit(&repair.change(), now)?;
                let ids = repair.evicted.iter().map(|eviction| eviction.booking.id.reservation);
                lost.extend(ids.map(|id| played[id.0 as usize - 1]));
            }
        }
        Ok(lost)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workload::Generator;

    #[test]
    fn both_ways_lose_the_same_work_on_every_kind() {
        let (folder, mut generator) = (tempfile::tempdir().unwrap(), Generator::new(7));
        let workloads = [
            generator.batch(40, 6.0),
            generator.labelled(60),
            generator.outage(60),
            generator.gangs(60, 3.0, 15.0),
            generator.pods(60),
            generator.wide(20, 2),
        ];
        let mut total = 0.0;
        for workload in workloads {
            let inputs = workload.write(folder.path()).unwrap().read().unwrap();
            let replay = inputs.replay(Agent::Greedy).unwrap();
            let (_, lost) = place_all(&inputs, &replay, Agent::Greedy).unwrap();
            let alone = lost_percent(&replay, lost);
            let explained = Summary::of(&replay.finish().unwrap(), Time::MAX).lost_percent();
            assert!((alone - explained).abs() < 1e-6, "{alone} against {explained}");
            total += alone;
        }
        assert!(total > 0.0);
    }

    #[test]
    fn a_seed_gives_one_workload_at_the_load_asked_for() {
        let text =
            |seed| serde_json::to_string(&Generator::new(seed).mixed(500, 0.5).jobs).unwrap();
        assert_eq!(text(1), text(1));
        assert_ne!(text(1), text(2));

        let (folder, mut generator) = (tempfile::tempdir().unwrap(), Generator::new(1));
        let workload = generator.mixed(500, 0.5);
        let inputs = workload.write(folder.path()).unwrap().read().unwrap();
        let replay = inputs.replay(Agent::Greedy).unwrap();
        let layout = replay.plan().layout();
        let work: f64 = replay.entries().iter().map(|entry| layout.work(&entry.request)).sum();
        let last = workload.jobs.iter().map(|job| job.arrival).max().unwrap();
        assert!((work / (last - generator.start).as_hours() - 0.5).abs() < 0.01);
    }
}
