//! The series against a dense array.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Duration, Step};

/// Long enough for a series to need several pages.
const INSTANTS: i64 = 600;

type Bump = (i64, i64, usize, i64);

fn span(start: i64, length: i64) -> Interval {
    Interval::new(Time::stored(start), Time::stored(start + length))
}

fn bumps(most: usize) -> impl Strategy<Value = Vec<Bump>> {
    prop::collection::vec((0..INSTANTS - 40, 0..40_i64, 0..2_usize, -3..4_i64), 0..most)
}

/// Both forms of `level` plus `bumps`.
fn both(level: i64, bumps: &[Bump]) -> (Series, impl Fn(i64) -> [i64; 2]) {
    let (mut series, mut dense) = (Series::zero(2), vec![[level; 2]; INSTANTS as usize]);
    series.add(Interval::ALWAYS, &weights([1, 1]), level);
    for &(start, length, column, amount) in bumps {
        series.add(span(start, length), &[Weight { column, amount: 1 }], amount);
        dense[start as usize..][..length as usize].iter_mut().for_each(|row| row[column] += amount);
    }
    (series, move |time: i64| dense.get(time as usize).copied().unwrap_or([level; 2]))
}

fn weights(amounts: [i64; 2]) -> [Weight; 2] {
    [0, 1].map(|column| Weight { column, amount: amounts[column] })
}

fn fits() -> impl Strategy<Value = Fit> {
    (0..INSTANTS, 0..80_i64, 1..30_i64, 1..5_i64, 0..4_i64).prop_map(
        |(from, slack, length, least, more)| Fit {
            from: Time::stored(from),
            latest: Time::stored(from + slack),
            length: Duration::from_millis(length),
            least,
            most: least + more,
        },
    )
}

/// Checks every claim of an opening against `count_at`, the true count for each start.
fn check_opening(found: Opening, fit: Fit, count_at: impl Fn(i64) -> i64) {
    let starts = |from: Time, until: Time| from.millis()..until.millis().min(INSTANTS + 200);
    assert!(starts(fit.from, found.start).all(|start| count_at(start) < fit.least));
    if found.start > fit.latest {
        assert_eq!(found.count, 0);
    } else {
        assert!(found.count >= fit.least && found.rises > found.start);
        assert_eq!(found.count, count_at(found.start.millis()).min(fit.most));
        assert!(
            starts(found.start, found.rises)
                .all(|start| count_at(start).min(fit.most) <= found.count)
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn runs_are_the_dense_values_merged(bumps in bumps(400), from in 0..INSTANTS, length in 0..INSTANTS) {
        let (series, dense) = both(0, &bumps);
        let runs: Vec<_> = series.runs(span(from, length)).collect();
        let expanded: Vec<_> = runs
            .iter()
            .flat_map(|(run, row)| (run.start.millis()..run.end.millis()).map(|time| (time, [row[0], row[1]])))
            .collect();
        prop_assert_eq!(expanded, (from..from + length).map(|time| (time, dense(time))).collect::<Vec<_>>());
        prop_assert!(runs.windows(2).all(|pair| pair[0].1 != pair[1].1));
        prop_assert_eq!(series.at(Time::stored(from)), dense(from));
    }

    #[test]
    fn a_sum_in_one_pass_equals_adding_one_by_one(bumps in bumps(400)) {
        let mut sum = SeriesSum::new(2);
        bumps.iter().for_each(|&(start, length, column, amount)| sum.add(span(start, length), column, amount));
        prop_assert_eq!(sum.build(), both(0, &bumps).0);
    }

    #[test]
    fn taking_everything_back_frees_the_pages_and_spares_clones(bumps in bumps(400)) {
        let (mut series, _) = both(0, &bumps);
        let clone = series.clone();
        series.add_series(&clone, -1);
        prop_assert_eq!(&series, &Series::zero(2));
        prop_assert_eq!(series.pages.len(), 1);
        prop_assert_eq!(clone, both(0, &bumps).0);
    }

    #[test]
    fn a_sketch_reads_like_the_series_changed(first in bumps(400), then in bumps(400), from in 0..INSTANTS) {
        let (base, _) = both(0, &first);
        let mut sketch = Sketch::new(&base);
        for &(start, length, column, amount) in &then {
            sketch.add(span(start, length), &[Weight { column, amount: 1 }], amount);
        }
        let (changed, range) = (both(0, &[first, then].concat()).0, Interval::since(Time::stored(from)));
        prop_assert!(sketch.read().runs(range).eq(changed.runs(range)));
    }

    #[test]
    fn openings_are_exact(bumps in bumps(400), fit in fits(), amounts in [1..3_i64, 1..3_i64]) {
        let (series, dense) = both(9, &bumps);
        check_opening(series.read().opening(&weights(amounts), fit), fit, |start| {
            let rows = (start..start + fit.length.millis()).map(&dense);
            rows.map(|row| (row[0] / amounts[0]).min(row[1] / amounts[1])).min().unwrap()
        });
    }

    #[test]
    fn sliding_openings_are_exact(bumps in bumps(60), fit in fits(), window in 1..25_i64) {
        // Slack that is never negative: the search is cautious beside a window that is overdrawn.
        let bumps: Vec<_> = bumps.into_iter().map(|(start, length, column, amount)| (start, length, column, amount.abs())).collect();
        let (series, dense) = both(1, &bumps);
        let step = Step::new(Duration::from_millis(1)).unwrap();
        let found = series.read().sliding_opening(&weights([1, 2]), fit, Duration::from_millis(window), step);
        check_opening(found, fit, |start| {
            let block = span(start, fit.length.millis());
            let most_in = |first: i64| {
                let shared = span(first, window).intersection(block).length().millis();
                let slack = |column: usize| (first..first + window).map(|time| dense(time)[column]).sum::<i64>();
                (slack(0) / shared).min(slack(1) / (2 * shared))
            };
            (start - window + 1..block.end.millis()).map(most_in).min().unwrap()
        });
    }

    #[test]
    fn overdrawn_windows_are_exactly_those_with_a_negative_sum(bumps in bumps(100), from in 0..INSTANTS, window in 1..25_i64) {
        let (series, dense) = both(1, &bumps);
        let found: Vec<_> = series.read().overdrawn_windows(0, span(from, 80), Duration::from_millis(window)).collect();
        for start in from..=from + 80 {
            let listed = found.iter().any(|starts| (starts.start.millis()..=starts.end.millis()).contains(&start));
            prop_assert_eq!(listed, (start..start + window).map(|time| dense(time)[0]).sum::<i64>() < 0);
        }
    }
}
