//! Recurrence rules, as three lines: a zone, the first start and the rule.
//!
//! A rule reads back equal, its windows are in order, and jumping into a series gives the same
//! windows as walking there.

#![no_main]

use resplan::input::parse_time;
use resplan_fuzz::now;
use resplan_store::{Duration, Interval, Recurrence, Rule, Schedule};

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    resplan_fuzz::mutate(data, size, most, seed)
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let [zone, first, rule] = text.splitn(3, '\n').collect::<Vec<_>>()[..] else { return };
    let Ok(rule) = rule.parse::<Rule>() else { return };
    assert_eq!(rule.to_string().parse().as_ref(), Ok(&rule));

    let zone = zone.parse().ok();
    let Ok(first) = parse_time(first, zone, now()) else { return };
    let first = Interval::lasting(first, Duration::minutes(1));
    let Ok(schedule) = Schedule::new(&Recurrence::new(rule), first, zone) else { return };
    let decades = Interval::lasting(first.start, Duration::days(20 * 366));
    let walked: Vec<_> = schedule.numbered(decades).take(40).collect();
    assert_eq!(walked[0], (0, first));
    assert!(walked.is_sorted_by(|(_, a), (_, b)| a.start < b.start), "{walked:?}");
    let (middle, last) = (walked.len() / 2, walked[walked.len() - 1].1.start);
    assert!(schedule.last_start().is_none_or(|end| last <= end));
    let rest = Interval::new(walked[middle].1.start, Interval::at(last).end);
    assert_eq!(schedule.numbered(rest).collect::<Vec<_>>(), walked[middle..]);
});
