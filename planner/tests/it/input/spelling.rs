use resplan::input::{parse_amount, parse_duration, parse_time, parse_timezone};
use resplan_store::{Duration, Invalid};

use super::*;

fn assert_refused<T: std::fmt::Debug>(
    parse: impl Fn(&str) -> Result<T, Invalid>,
    cases: &[(&str, &str)],
) {
    for (text, cause) in cases {
        let problem = parse(text).unwrap_err().problem;
        assert!(problem.contains(cause), "{text}: {problem}");
    }
}

#[test]
fn a_time_that_has_no_local_form_is_written_in_utc() {
    assert_eq!(Time::LAST.to_rfc3339(BERLIN), "9999-12-31T23:59:59.999Z");
    assert_eq!(Time::EPOCH.to_rfc3339(Some(Tz::Africa__Monrovia)), "1970-01-01T00:00:00Z");
    assert_eq!(Time::EPOCH.to_rfc3339(BERLIN), "1970-01-01T01:00:00+01:00");
}

#[test]
fn spellings_of_one_time() {
    #[rustfmt::skip]
    let spellings = [
        "2030-01-01T02:00:00Z", "2030-01-01 02:00z", "2030-01-01t03:00", "2030-01-01T03:00:00+01:00",
        "2030-01-01 03:00:00 +0100", "2030-01-01 03:00:00+01", "2029-12-31T20:30-05:30",
        "2030-01-01T02:00:00.000000Z", "2030/1/1 2:00 UTC", "2029-12-31T24:00-02:00",
        "1893463200000", "+2h", " NOW + 120 min ",
    ];
    for text in spellings {
        assert_eq!(parse_time(text, BERLIN, present()), Ok(utc("2030-01-01T02:00:00Z")), "{text}");
    }
    assert_eq!(parse_time("now", None, present()), Ok(present()));
    assert_eq!(
        parse_time("2030-01-01 00:00:00.25Z", None, present()).unwrap().millis() % 1000,
        250
    );
    assert_eq!(parse_time("60000", None, Time::EPOCH).unwrap().millis(), 60_000);
    assert_eq!(parse_timezone("europe/berlin").ok(), BERLIN);
}

#[test]
fn doubtful_times_are_refused() {
    assert_refused(
        |text| parse_time(text, None, present()),
        &[("2030-03-01T09:00", "has no offset")],
    );
    assert_refused(
        |text| parse_time(text, BERLIN, present()),
        &[
            ("2030-03-31 02:30", "does not exist in Europe/Berlin"),
            ("2030-10-27 02:30", "add `+02:00` for the first or `+01:00` for the second"),
            ("2030-02-30T00:00Z", "not a real date"),
            ("2030-03-01", "needs a time of day"),
            ("01/02/2030 09:00", "is not a time"),
            ("2030-03-01 9:00 PM", "is not a time"),
            ("2030-03-01T09:00+25:00", "is not a time"),
            ("1893463200", "if it is seconds"),
            ("1893463200000000", "outside the years"),
            ("1969-12-31T23:59Z", "outside the years"),
            ("+2", "needs a unit"),
        ],
    );
}

#[test]
fn spellings_of_one_duration() {
    #[rustfmt::skip]
    let spellings = [
        "90m", "1h30m", "1H30M", "1h 30min", "1 hour, 30 minutes", "1.5h", "5400s", "5400000ms",
        "0.0625 days", "PT1H30M", "PT90M", "01:30:00", "0-01:30:00",
    ];
    for text in spellings {
        assert_eq!(parse_duration(text), Ok(Duration::minutes(90)), "{text}");
    }
    assert_eq!(parse_duration("1w 2 days"), Ok(Duration::days(9)));
}

#[test]
fn doubtful_durations_are_refused() {
    assert_refused(
        parse_duration,
        &[
            ("90", "needs a unit"),
            ("1h30", "needs a unit"),
            ("1:30", "hours and minutes, or minutes and seconds"),
            ("3M", "minutes or months"),
            ("P3M", "months or years"),
            ("1 month", "unknown unit"),
            ("1m 30m", "each unit once"),
            ("1,5h", "is not a duration"),
            ("-1h", "is not a duration"),
            ("", "is not a duration"),
            ("0.0001s", "whole number of milliseconds"),
            ("9999999999999999999999w", "too long"),
        ],
    );
}

#[test]
fn spellings_of_one_amount_of_memory() {
    #[rustfmt::skip]
    let spellings = [
        "4096", "4096.0", "4G", "4g", "4GB", "4Gi", "4GiB", "4 gib", "4096m", "4194304K", "4294967296B",
    ];
    for text in spellings {
        assert_eq!(parse_amount("memory", text), Ok(4096), "{text}");
    }
}

#[test]
fn doubtful_amounts_are_refused() {
    assert_refused(
        |text| parse_amount("vcores", text),
        &[("500m", "only `memory`"), ("0.5", "not a whole")],
    );
    assert_refused(
        |text| parse_amount("memory", text),
        &[
            ("0.1G", "not a whole number of MiB"),
            ("4.000", "thousands separator"),
            ("4,096", "plain digits"),
            ("4 gigs", "unknown unit"),
            ("-1", "not between 0 and"),
            ("9999999999999999999999P", "not between 0 and"),
        ],
    );
}
