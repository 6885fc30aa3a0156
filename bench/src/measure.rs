//! Clocks, and the statistics of what they read.

use std::hint::black_box;
use std::time::Duration;

use cpu_time::ProcessTime;

use crate::Result;

/// What `work` gives, and the processor time that it takes on all threads.
pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(Duration, T)> {
    let start = ProcessTime::try_now()?;
    let result = black_box(work()?);
    Ok((start.try_elapsed()?, result))
}

/// The fastest of as many passes as fit in a second: at least one, and at most ten.
pub fn fastest<T>(mut pass: impl FnMut() -> Result<(Duration, T)>) -> Result<(Duration, T)> {
    let mut best = pass()?;
    let mut spent = best.0;
    for _ in 1..10 {
        if spent > Duration::from_secs(1) {
            break;
        }
        let next = pass()?;
        spent += next.0;
        if next.0 < best.0 {
            best = next;
        }
    }
    Ok(best)
}

/// The mean processor time of `call`, over the numbers below `count`.
pub fn each<T>(count: u32, mut call: impl FnMut(u32) -> Result<T>) -> Result<Duration> {
    let all = || (0..count).try_for_each(|number| call(number).map(black_box).map(drop));
    Ok(timed(all)?.0 / count)
}

pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

/// The least of `latencies` that `percent` of them do not exceed.
pub fn percentile(latencies: &[Duration], percent: usize) -> Duration {
    let mut sorted = latencies.to_vec();
    sorted.sort_unstable();
    let rank = (sorted.len() * percent).div_ceil(100);
    sorted.get(rank.saturating_sub(1)).copied().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statistics_agree_with_their_definitions() {
        let latencies: Vec<_> = (1..=200).rev().map(Duration::from_millis).collect();
        assert_eq!(percentile(&latencies, 50), Duration::from_millis(100));
        assert_eq!(percentile(&latencies, 99), Duration::from_millis(198));
        assert!((geometric_mean(&[2.0, 50.0]) - 10.0).abs() < 1e-9);
    }
}
