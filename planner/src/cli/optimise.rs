//! `resplan plan --optimize`.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use resplan::input::parse_duration;
use resplan::outcome::Status;
use resplan::replay::{Replay, ReplayError};
use resplan_agents::{Progress, Worth};
use resplan_store::{Inside, Invalid, Time};

/// Reads the argument of `--optimize`.
pub fn time_limit(text: &str) -> Result<Duration, Invalid> {
    let limit = parse_duration(text).inside("--optimize")?.min(resplan_store::Duration::days(366));
    Ok(Duration::from_millis(limit.millis().unsigned_abs()))
}

/// Plays `fresh` a batch at a time until `deadline`, puts that in place of `plain` unless it is
/// worse, and returns a sentence on the result. `plain` is `fresh` played out, which took `plain_time`.
pub fn optimise(
    mut fresh: Replay,
    plain: &mut Replay,
    plain_time: Duration,
    deadline: Instant,
) -> Result<String, ReplayError> {
    let style = ProgressStyle::with_template("optimising {bar:24} {msg}");
    let bar =
        ProgressBar::new(1000).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let (began, requests) = (Instant::now(), fresh.entries().len() as f64);
    let (mut batches, mut total, mut shown) = (0, Progress::default(), began);
    while let Some(size) = fresh.next_batch_size() {
        // Admission itself takes time, and those left out of a batch are admitted a second time.
        let waiting = (fresh.entries().len() - fresh.played()).max(1) as f64;
        let spare = deadline
            .saturating_duration_since(Instant::now())
            .saturating_sub(plain_time.mul_f64(2.0 * waiting / requests.max(1.0)));
        if spare.is_zero() && batches == 0 {
            return Ok("The time limit left no time to optimise.".into());
        }
        let until = Instant::now()
            + (spare + plain_time.mul_f64(waiting / requests.max(1.0)))
                .mul_f64(size as f64 / waiting);
        let done = fresh.step_batch(&mut |progress| {
            let now = Instant::now();
            if now - shown > Duration::from_millis(100) {
                shown = now;
                bar.set_position(
                    (1000.0 * (now - began).div_duration_f64(deadline - began)) as u64,
                );
                bar.set_message(format!(
                    "{} accepted, at most {}",
                    percent(progress.accepted, progress),
                    percent(progress.bound, progress)
                ));
            }
            until.saturating_duration_since(now).as_secs_f64()
        })?;
        if let Some(Progress { offered, initial, accepted, bound }) = done {
            total = Progress {
                offered: total.offered + offered,
                initial: total.initial + initial,
                accepted: total.accepted + accepted,
                bound: total.bound + bound,
            };
            batches += 1;
        }
    }
    bar.finish_and_clear();
    if batches == 0 {
        return Ok("There was nothing to optimise: no request was turned away from a batch.".into());
    }
    if accepted(plain).lead_over(&accepted(&fresh)) > 0.0 {
        return Ok("Optimising each batch cost later requests more than it gained, so this is the plain plan.".into());
    }
    let verdict = match total.is_optimal() {
        true => "which is the best there is".into(),
        false => format!("against an upper bound of {}", percent(total.bound, &total)),
    };
    let (from, to) = (percent(total.initial, &total), percent(total.accepted, &total));
    let batches = if batches == 1 { "the batch".into() } else { format!("{batches} batches") };
    *plain = fresh;
    Ok(format!("Optimised {batches}: accepted work went from {from} to {to}, {verdict}."))
}

fn percent(work: f64, of: &Progress) -> String {
    format!("{:.2}%", 100.0 * work / of.offered.max(f64::MIN_POSITIVE))
}

fn accepted(replay: &Replay) -> Worth {
    let entries = replay.entries().iter();
    let accepted = entries.filter(|it| replay.outcome(it, Time::MIN).status == Status::Accepted);
    accepted.map(|it| (it.request.priority, replay.plan().layout().work(&it.request))).collect()
}
