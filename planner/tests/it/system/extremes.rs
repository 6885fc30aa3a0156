//! Inputs at the stated limits, which must be answered and not merely survived.

use super::script::{check, nodes};

#[test]
fn a_window_of_years_costs_only_its_breakpoints() {
    check(
        &("step = \"1ms\"\n".to_owned() + &nodes("4")),
        "submit A 00:00..2031-03-01T00:00Z 4x365d
         submit B 00:00..9999-12-31T23:59Z 4x1s 4x1s interpreter=order-no-gap => 2031-03-01T00:00Z..
         submit C 00:00..2031-03-01T00:00Z 1x1ms => busy
         submit D 00:00..9999-12-31T23:59Z 1x2900000d => 2031-03-01T00:00:02Z..
         submit E 00:00..9999-12-31T23:59Z 4x2900000d => busy",
    );
}

#[test]
fn an_endless_series_with_no_window_left_is_over() {
    let script = "submit A 2020-01-01T00:00Z..2020-01-02T00:00Z 1x1h repeat=2920000d => never-fits: nothing is left";
    check(&nodes("4"), script);
}

#[test]
fn a_stage_of_very_many_containers() {
    check(
        &nodes("1000::slot=1000"),
        "submit A 00:00..01:00 1000000x1h
         submit B 00:00..d99T00:00 1000000000x1h/1 => 01:00..d41T17:00
         submit C 00:00..01:00 1000000000x1s/1 => busy
         submit D 00:00..01:00 1000000000x1h => never-fits",
    );
}

#[test]
fn too_many_waves_are_refused_for_what_they_are() {
    let script =
        "submit A 00:00..2040-01-01T00:00Z 1000000000x1s/1 => never-fits: * 1000000 blocks";
    check(&nodes("400"), script);
}

#[test]
fn the_largest_amounts_do_not_overflow() {
    let queue =
        "[queues.q]\ncapacity = 100\nuser_peak = 100\nuser_average = 50\nuser_window = \"366d\"";
    check(
        &(nodes("2::big=50000000000000") + queue),
        "submit A 00:00..d99T00:00 1000000000x1h:big=100000000000000 => never-fits
         submit B 00:00..d99T00:00 1000000000x1h/1:big=50000000000000 => never-fits
         submit C 00:00..2031-03-01T00:00Z 2x183d:big=50000000000000
         submit D 00:00..2031-03-01T00:00Z 1000000000x1h:big=1 => policy
         submit E 00:00..9999-01-01T00:00Z 2x1000d:big=50000000000000 => policy",
    );
}

#[test]
fn ten_thousand_stages() {
    let stages = "1x1m ".repeat(10_000);
    for (interpreter, end) in
        [("order", "d6T22:40"), ("order-no-gap", "d6T22:40"), ("any", "00:01")]
    {
        let script =
            format!("submit A 00:00..d6T22:40 {stages} interpreter={interpreter} => 00:00..{end}");
        check(&nodes("1"), &script);
    }
    check(&nodes("1"), &format!("submit A 00:00..d6T22:40 {stages} => 00:00..d6T22:40"));
    check(
        &nodes("1"),
        &format!("submit A 00:00..d9T00:00 {stages} 1x1m => error: stages: * 10000"),
    );
}

#[test]
fn a_one_off_in_the_year_9000_meets_an_endless_series() {
    check(
        &nodes("4"),
        "submit far 8000-06-01T08:00Z..8000-06-01T09:00Z 1x1h
         submit S 09:00..10:00 4x1h repeat=FREQ=DAILY timezone=Europe/Berlin => busy: the occurrence of 8000-06-01 10:00 CEST
         cancel far => ;
         submit S 09:00..10:00 4x1h repeat=FREQ=DAILY timezone=Europe/Berlin
         submit A 9000-06-01T08:00Z..9000-06-01T09:00Z 1x1h => busy: * `S`
         submit B 9000-06-01T09:00Z..9000-06-01T10:00Z 4x1h",
    );
}
