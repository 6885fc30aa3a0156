//! Expanding a series.

use chrono_tz::Tz;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use resplan_store::{Duration, Interval, Invalid, Recurrence, Rule, Schedule, Time};

const NEW_YORK: Tz = Tz::America__New_York;
const HOUR: Duration = Duration::hours(1);

/// Takes `2027-03-13 07:30`, in UTC.
fn utc(text: &str) -> Time {
    let time = chrono::NaiveDateTime::parse_from_str(text, "%Y-%m-%d %H:%M").unwrap();
    Time::from_datetime(&time.and_utc()).unwrap()
}

fn repeat(rule: &str) -> Recurrence {
    Recurrence::new(rule.parse().unwrap())
}

fn schedule(recurrence: &Recurrence, first: Time, zone: Tz) -> Result<Schedule, Invalid> {
    Schedule::new(recurrence, Interval::lasting(first, HOUR), Some(zone))
}

fn starts(schedule: &Schedule, from: Time, count: usize) -> Vec<Time> {
    schedule.windows(Interval::since(from)).take(count).map(|window| window.start).collect()
}

#[track_caller]
fn assert_begins(rule: &str, zone: Tz, expected: &[&str]) {
    let expected: Vec<_> = expected.iter().copied().map(utc).collect();
    let schedule = schedule(&repeat(rule), expected[0], zone).unwrap();
    assert_eq!(starts(&schedule, Time::MIN, expected.len()), expected, "{rule}");
}

#[test]
fn a_time_that_the_clocks_skip_moves_forward() {
    assert_begins(
        "FREQ=DAILY",
        NEW_YORK,
        &["2027-03-13 07:30", "2027-03-14 07:30", "2027-03-15 06:30"],
    );
    assert_begins("FREQ=DAILY;BYHOUR=2", NEW_YORK, &["2027-03-14 07:30", "2027-03-15 06:30"]);
    let merged = ["2027-03-14 07:00", "2027-03-14 07:30", "2027-03-15 06:00"];
    assert_begins("FREQ=DAILY;BYHOUR=2,3;BYMINUTE=0,30", NEW_YORK, &merged);
    // Samoa left out 30 December 2011.
    let samoa = ["2011-12-29 19:00", "2011-12-30 19:00", "2011-12-31 19:00"];
    assert_begins("FREQ=DAILY", Tz::Pacific__Apia, &samoa);
}

#[test]
fn a_time_that_the_clocks_repeat_counts_once() {
    assert_begins(
        "FREQ=DAILY",
        NEW_YORK,
        &["2027-11-06 05:30", "2027-11-07 05:30", "2027-11-08 06:30"],
    );
    assert_begins("FREQ=DAILY", NEW_YORK, &["2027-11-07 06:30", "2027-11-08 06:30"]);
}

#[test]
fn an_hourly_rule_steps_in_elapsed_time_across_clock_changes() {
    for first in ["2027-03-13 12:30", "2027-11-06 12:30"].map(utc) {
        for rule in ["FREQ=HOURLY", "FREQ=HOURLY;BYDAY=SA,SU,MO", "1h"] {
            let schedule = schedule(&repeat(rule), first, NEW_YORK).unwrap();
            let expected = (0..48).map(|hours| Interval::lasting(first + HOUR.times(hours), HOUR));
            assert!(schedule.windows(Interval::ALWAYS).take(48).eq(expected), "{rule}");
        }
    }
}

#[test]
fn years_past_the_zone_tables_follow_the_last_rules() {
    let daily = schedule(&repeat("FREQ=DAILY"), utc("2027-01-01 14:00"), NEW_YORK).unwrap();
    for year in (2095..2130).chain([2400, 9999]) {
        let sunday = |month, nth| {
            let date = chrono::NaiveDate::from_weekday_of_month_opt(
                year,
                month,
                chrono::Weekday::Sun,
                nth,
            );
            utc(&format!("{} 00:00", date.unwrap()))
        };
        for (change, hours) in [(sunday(3, 2), [-10, 13]), (sunday(11, 1), [-11, 14])] {
            let expected = hours.map(|hours| change.millis() + hours * HOUR.millis());
            let found = starts(&daily, change - Duration::days(1), 2);
            assert_eq!([found[0].millis(), found[1].millis()], expected, "{year}");
        }
    }
    assert_eq!(starts(&daily, utc("9999-12-31 00:00"), 5).len(), 1);
    assert_eq!(utc("2200-07-01 13:00").to_rfc3339(Some(NEW_YORK)), "2200-07-01T09:00:00-04:00");
}

#[test]
fn calendar_rules_find_their_days() {
    let check = |rule, days: &[&str]| {
        let times: Vec<_> = days.iter().map(|day| format!("{day} 09:00")).collect();
        assert_begins(rule, Tz::UTC, &times.iter().map(String::as_str).collect::<Vec<_>>());
    };
    check("FREQ=MONTHLY", &["2030-01-31", "2030-03-31", "2030-05-31"]);
    check("FREQ=MONTHLY;BYMONTHDAY=-1", &["2030-01-31", "2030-02-28", "2030-03-31"]);
    check("FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1", &["2030-02-28", "2030-03-29"]);
    check("FREQ=MONTHLY;BYDAY=1FR,MO", &["2030-03-01", "2030-03-04", "2030-03-11"]);
    check("FREQ=WEEKLY;BYDAY=MO,WE,FR;BYSETPOS=2", &["2030-03-06", "2030-03-13"]);
    check("FREQ=YEARLY", &["2096-02-29", "2104-02-29"]);
    check("FREQ=YEARLY;BYDAY=-1SU,10MO", &["2030-03-11", "2030-12-29", "2031-03-10"]);
}

#[test]
fn a_series_ends_where_its_rule_or_its_user_says() {
    let first = utc("2030-03-01 23:30");
    let last =
        |recurrence: Recurrence| schedule(&recurrence, first, NEW_YORK).unwrap().last_start();
    let third = utc("2030-03-03 23:30");
    for end in ["COUNT=3", "UNTIL=20300303", "UNTIL=20300303T183000", "UNTIL=2030-03-04T23:29:59Z"]
    {
        assert_eq!(last(repeat(&format!("FREQ=DAILY;{end}"))), Some(third), "{end}");
    }
    for rule in ["FREQ=DAILY", "FREQ=DAILY;COUNT=9", "1d"] {
        let fourth = third + Duration::days(1);
        let skipping = Recurrence { skip: [fourth].into(), ..repeat(rule) };
        assert_eq!(last(skipping.ending_before(fourth).ending_before(Time::MAX)), Some(third));
    }
    assert_eq!(last(repeat("FREQ=DAILY")), None);
    assert_eq!(last(repeat("FREQ=YEARLY;COUNT=100000")), Some(utc("9999-03-01 23:30")));
}

#[test]
fn skipped_occurrences_keep_their_numbers() {
    let day = |number| utc("2030-01-01 09:00") + Duration::days(number);
    for rule in ["FREQ=DAILY", "1d"] {
        let recurrence = Recurrence { skip: [day(0), day(3)].into(), ..repeat(rule) };
        let schedule = schedule(&recurrence, day(0), Tz::UTC).unwrap();
        assert_eq!(starts(&schedule, Time::MIN, 3), [1, 2, 4].map(day));
        let numbered = schedule.numbered(Interval::new(day(1) + HOUR, day(5)));
        assert!(
            numbered.map(|(number, window)| (number, window.start)).eq([(2, day(2)), (4, day(4))])
        );
    }
}

#[test]
fn a_series_that_makes_no_sense_is_refused_with_its_field() {
    let friday = utc("2030-03-01 09:00");
    let skipping = |rule, time| Recurrence { skip: [time].into(), ..repeat(rule) };
    let cases = [
        (repeat("FREQ=WEEKLY;BYDAY=MO"), "repeat", "such as 2030-03-04T09:00:00Z"),
        (repeat("FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30"), "repeat", "never occurs"),
        (repeat("FREQ=HOURLY;INTERVAL=2;BYHOUR=10"), "repeat", "never occurs"),
        (repeat("FREQ=DAILY;UNTIL=20300228"), "repeat", "ends before its first window"),
        (repeat("6h").ending_before(friday), "ends_before", "ends before its first window"),
        (
            skipping("FREQ=WEEKLY", utc("2030-03-10 09:00")),
            "skip",
            "nearest starts at 2030-03-08T09",
        ),
        (skipping("FREQ=DAILY;COUNT=1", friday), "skip", "every occurrence is skipped"),
    ];
    for (recurrence, field, cause) in cases {
        let invalid = schedule(&recurrence, friday, Tz::UTC).unwrap_err();
        assert!(invalid.field() == field && invalid.problem.contains(cause), "{invalid}");
    }
    let zoneless = |rule| Schedule::new(&repeat(rule), Interval::lasting(friday, HOUR), None);
    assert_eq!(zoneless("FREQ=DAILY").unwrap_err().field(), "timezone");
    assert!(zoneless("6h").is_ok());
}

#[test]
fn a_rule_that_is_not_understood_is_refused_by_name() {
    let cases = [
        ("FREQ=YEARLY;BYWEEKNO=3", "BYWEEKNO is not supported"),
        ("FREQ=MINUTELY", "MINUTELY is not supported"),
        ("DTSTART:20300301T090000Z\nRRULE:FREQ=DAILY", "DTSTART is not supported"),
        ("FREQ=DAILY;CUONT=3", "did you mean `COUNT`"),
        ("FREQ=DAILY;COUNT=3;COUNT=4", "COUNT is given twice"),
        ("FREQ=DAILY;COUNT=3;UNTIL=20300301", "not both"),
        ("FREQ=DAILY;COUNT=100001", "from 1 to 100000"),
        ("FREQ=DAILY;INTERVAL=0", "INTERVAL takes"),
        ("FREQ=DAILY;UNTIL=2030111", "UNTIL takes"),
        ("FREQ=MONTHLY;BYMONTHDAY=0", "BYMONTHDAY takes"),
        ("FREQ=WEEKLY;BYDAY=2MO", "needs FREQ=MONTHLY"),
        ("FREQ=WEEKLY;BYDAY=MON", "did you mean `MO`"),
        ("BYDAY=MO", "needs a FREQ"),
        ("daily", "expected a rule"),
        ("59s", "at least 1m"),
    ];
    for (text, cause) in cases {
        let invalid = text.parse::<Rule>().unwrap_err();
        assert!(invalid.problem.contains(cause), "{text}: {invalid}");
    }
}

/// `;NAME=a,b`, or more often nothing.
fn part(name: &'static str, values: &'static str) -> impl Strategy<Value = String> {
    let given = subsequence(values.split(' ').collect::<Vec<_>>(), 1..=3);
    let text = move |values: Vec<&str>| format!(";{name}={}", values.join(","));
    prop_oneof![3 => Just(String::new()), 2 => given.prop_map(text)]
}

/// Any rule that parses. Numbered and plain weekdays are not mixed, as the rival intersects them.
fn rules() -> impl Strategy<Value = String> {
    let parts = (
        select(&["HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY"][..]),
        (1..=5, select(&["MO", "TH", "SU"][..])),
        part("BYMONTH", "1 2 3 4 10 11 12"),
        part("BYMONTHDAY", "1 2 13 29 31 -1 -3 -30"),
        prop_oneof![part("BYDAY", "MO TU WE TH FR SA SU"), part("BYDAY", "1MO 2SU 5FR -1SU -2WE")],
        part("BYHOUR", "0 1 2 3 12 23"),
        part("BYMINUTE", "0 15 30 40"),
        part("BYSETPOS", "1 2 5 -1 -2"),
    );
    let text = parts.prop_map(|(frequency, (interval, week_start), a, b, c, d, e, f)| {
        format!("FREQ={frequency};INTERVAL={interval};WKST={week_start}{a}{b}{c}{d}{e}{f}")
    });
    text.prop_filter("the RFC forbids it", |text| text.parse::<Rule>().is_ok())
}

/// The rule's schedule from the start that a refusal suggests, if `near` will not do.
fn schedule_near(rule: &str, near: Time, zone: Tz) -> Option<Schedule> {
    let suggested = |invalid: Invalid| {
        let time =
            chrono::DateTime::parse_from_rfc3339(invalid.problem.rsplit(' ').next()?).ok()?;
        schedule(&repeat(rule), Time::from_datetime(&time)?, zone).ok()
    };
    schedule(&repeat(rule), near, zone).map_or_else(suggested, Some)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5545), ..ProptestConfig::default() })]

    #[test]
    fn expansion_agrees_with_the_rrule_crate(rule in rules(), minutes in 0..2_000_000_i64) {
        // The rival counts the positions of the first week from its first start.
        prop_assume!(!(rule.contains("WEEKLY") && rule.contains("BYSETPOS")));
        let near = utc("2027-01-01 00:00") + Duration::minutes(minutes);
        let Some(schedule) = schedule_near(&rule, near, Tz::UTC) else { return Err(TestCaseError::reject("never occurs")) };
        let ours = starts(&schedule, Time::MIN, 12);
        let first = ours[0].to_utc().format("%Y%m%dT%H%M%SZ");
        let rival: rrule::RRuleSet = format!("DTSTART:{first}\nRRULE:{rule}").parse().unwrap();
        let theirs: Vec<_> = rival.into_iter().take(12).filter_map(|time| Time::from_datetime(&time)).collect();
        prop_assert_eq!(ours, theirs);
    }

    #[test]
    fn any_range_is_a_slice_of_the_whole_series(
        rule in rules(),
        zone in select(&[NEW_YORK, Tz::America__Nuuk, Tz::Australia__Lord_Howe, Tz::Pacific__Kiritimati, Tz::Etc__GMTPlus12][..]),
        near in select(&["2027-03-13 00:00", "2027-03-27 00:00", "2027-10-02 00:00", "2027-11-06 00:00"][..]),
        from in 0..40_usize,
        length in 0..20_usize,
    ) {
        let Some(schedule) = schedule_near(&rule, utc(near), zone) else { return Err(TestCaseError::reject("never occurs")) };
        let whole: Vec<_> = schedule.numbered(Interval::ALWAYS).take(60).collect();
        prop_assert!(whole.is_sorted_by(|one, next| one.1.start < next.1.start));
        prop_assume!(whole.len() == 60);
        let range = Interval::new(whole[from].1.start, whole[from + length].1.start);
        prop_assert_eq!(schedule.numbered(range).collect::<Vec<_>>(), &whole[from..from + length]);
    }

    #[test]
    fn a_rule_parses_back_from_its_text(rule in rules(), millis in 60_000..1_i64 << 40) {
        for rule in [rule.to_lowercase().parse().unwrap(), Rule::every(Duration::from_millis(millis)).unwrap()] {
            prop_assert_eq!(rule.to_string().parse(), Ok(rule));
        }
    }
}
