//! Large plans.

use std::time::Duration;

use resplan_agents::Agent;
use resplan_store::{Duration as Span, LabelExpression};

use super::Bench;
use crate::Result;
use crate::measure::each;
use crate::process::cost;
use crate::table::{megabytes, time, times};

pub fn wide(bench: &mut Bench) -> Result<()> {
    let cost = cost(&mut bench.command("plan --json", bench.generator().wide(100_000, 10))?)?;
    bench.hold(
        "`plan --json`: 100,000 requests, 10,000 nodes, 1,000 partitions",
        format!("{}, {}", time(cost.time), megabytes(cost.peak_bytes)),
        "10 s, 500 MB",
        cost.time < Duration::from_secs(10) && cost.peak_bytes < 500_000_000,
    );
    Ok(())
}

pub fn batch(bench: &mut Bench) -> Result<()> {
    let run = |count| cost(&mut bench.command("plan --json", bench.generator().batch(count, 0.7))?);
    let (small, large) = (run(100_000)?, run(1_000_000)?);
    let (growth, bytes) = (large.time.div_duration_f64(small.time), large.peak_bytes / 1_000_000);
    let measured = format!("{} ({} to {})", times(growth), time(small.time), time(large.time));
    bench.hold("`plan --json`: 100,000 to 1,000,000 booked ahead", measured, "13x", growth <= 13.0);
    bench.hold("Its peak memory, for each reservation", format!("{bytes} B"), "1 KB", bytes < 1000);
    Ok(())
}

pub fn active(bench: &mut Bench) -> Result<()> {
    const QUERIES: u32 = 100_000;
    let mut generator = bench.generator();
    let workload = generator.narrow(100_000);
    let last = workload.jobs.iter().map(|job| job.arrival).max().unwrap_or(generator.start);
    let replay = bench.read(&workload)?.replay(Agent::Greedy)?.finish()?;
    let (labels, mut found) = (LabelExpression::all(), 0);
    let took = each(QUERIES, |_| {
        let offset = Span::from_millis(generator.rng.i64(0..=(last - generator.start).millis()));
        found += replay.plan().active_at(&labels, generator.start + offset).len();
        Ok(())
    })?;
    let (stored, active) = (replay.plan().bookings().len(), found / QUERIES as usize);
    let what = format!("Active-at in process: {stored} stored, {active} active");
    bench.hold(&what, time(took), "10 µs", took < Duration::from_micros(10));
    Ok(())
}

pub fn series(bench: &mut Bench) -> Result<()> {
    let cost = cost(&mut bench.command("plan", bench.generator().recurring(1000))?)?;
    bench.hold(
        "`plan`: 1,000 endless daily series, 10,000 one-offs over a year",
        format!("{}, {}", time(cost.time), megabytes(cost.peak_bytes)),
        "2 s",
        cost.time < Duration::from_secs(2),
    );
    Ok(())
}
