//! What owners do to reservations that they hold, and how series live on.

use super::script::{check, nodes};

const DAILY: &str = "repeat=FREQ=DAILY timezone=UTC";

#[test]
fn running_work_is_extended_or_cancelled_but_not_rewritten() {
    check(
        &nodes("4"),
        "submit A 10:00..12:00 4x2h
         clock 11:00
         update A 10:00..12:00 2x2h => error: * has started
         extend A 1h => 10:00..13:00
         cancel A => 10:00..11:00 Cancelled
         cancel A => error: * was cancelled
         submit B 11:00..12:00 4x1h",
    );
}

#[test]
fn a_stage_that_has_not_started_can_still_be_changed() {
    check(
        &nodes("4"),
        "submit A 10:00..13:00 4x1h 4x2h interpreter=order
         clock 10:30
         update A 10:00..13:00 4x1h 2x2h interpreter=order => 10:00..13:00 (4 on * 2 on",
    );
}

#[test]
fn an_extension_obeys_the_limits() {
    check(
        &(nodes("4") + "[queues.q]\ncapacity = 100\nuser_average = 25"),
        "submit A 00:00..05:00 4x5h
         extend A 2h => policy: * user_average
         extend A 1h => 00:00..06:00",
    );
}

#[test]
fn a_series_is_skipped_changed_and_ended() {
    let script = format!(
        "submit S 10:00..11:00 4x1h {DAILY}
         skip S d1T10:00 => 10:00..11:00 d2T10:00..
         skip S d1T10:30 => error: * the next starts at 2030-03-03
         submit A d1T10:00..d1T11:00 4x1h
         clock d2T10:30
         update S 12:00..13:00 2x1h {DAILY}
         show S d2T00:00 => d2T10:00..d2T11:00 * d3T12:00..d3T13:00
         submit B d3T10:00..d3T11:00 4x1h
         end S d5T00:00
         submit C d4T12:00..d4T13:00 4x1h => busy
         submit D d5T12:00..d5T13:00 4x1h"
    );
    check(&nodes("4"), &script);
}

#[test]
fn a_moved_occurrence_survives_a_skip_of_another() {
    let script = format!(
        "submit S 10:00..11:00 4x1h {DAILY}
         move S d1T10:00 d1T14:00..d1T15:00
         skip S d2T10:00 => 10:00..11:00 d1T14:00..d1T15:00 d3T10:00..
         move S d3T10:00 d4T10:00..d4T11:00 => busy: * `S`"
    );
    check(&nodes("4"), &script);
}

#[test]
fn two_endless_series_that_meet_within_the_horizon_are_refused() {
    let script = format!(
        "submit daily 10:00..11:00 4x1h {DAILY}
         submit drifting 12:00..13:00 4x1h repeat=25h => busy: * `daily`"
    );
    check(&nodes("4"), &script);
}

#[test]
fn two_endless_series_that_meet_beyond_the_horizon_show_a_missed_occurrence() {
    check(
        &nodes("4"),
        "submit leap 2032-02-29T10:00Z..2032-02-29T11:00Z 4x1h repeat=FREQ=YEARLY timezone=UTC
         submit daily 10:00..11:00 4x1h repeat=FREQ=DAILY timezone=UTC
         clock 2032-02-01T00:00Z
         clock 2036-02-01T00:00Z => daily missed 2036-02-29T10:00Z.
         show leap 2036-01-01T00:00Z => 2036-02-29T10:00Z..",
    );
}

#[test]
fn an_outage_takes_one_occurrence_and_leaves_the_series() {
    let script = format!(
        "submit S 10:00..11:00 4x1h {DAILY}
         outage n1-1 d1T00:00..d2T00:00 => S evicted.
         show S => 10:00..11:00 Evicted d2T10:00..d2T11:00"
    );
    check(&nodes("4"), &script);
}

#[test]
fn a_far_one_off_leaves_an_occurrence_its_average() {
    // Day 700 is a Friday, like day 0. A user may hold 24 slot-hours in any day.
    let cluster = nodes("4") + "[queues.q]\ncapacity = 100\nuser_average = 25";
    let (series, eve) =
        ("S 01:00..05:00 4x4h repeat=FREQ=WEEKLY timezone=UTC", "A d699T18:00..d699T22:00");
    check(&cluster, &format!("submit {series}\nsubmit {eve} 4x4h => policy: * `S`"));
    check(&cluster, &format!("submit {eve} 4x4h\nsubmit {series} => policy: * `A`"));
    check(&cluster, &format!("submit {series}\nsubmit {eve} 4x2h\nextend A 1h => policy"));
}

#[test]
fn a_moved_occurrence_survives_a_change_of_its_series() {
    let script = format!(
        "submit S 10:00..11:00 4x1h {DAILY}
         move S d1T10:00 d1T14:00..d1T15:00
         update S 10:00..11:00 2x1h {DAILY} => 10:00..11:00 d1T14:00..d1T15:00 d2T10:00..
         submit A d1T14:00..d1T15:00 2x1h"
    );
    check(&nodes("4"), &script);
}

#[test]
fn started_work_keeps_its_owner_and_is_offered_only_what_it_can_take() {
    check(
        &nodes("4"),
        "submit A 10:00..12:00 4x1h 2x1h interpreter=order
         submit B 11:00..12:00 2x1h
         clock 10:30
         update A 10:00..12:00 4x1h 2x1h interpreter=order user=other => error: * its user cannot change
         update A 10:15..12:00 4x1h 2x1h interpreter=order => error: * cannot arrive after
         update A 10:00..12:00 4x1h 4x1h interpreter=order => busy: * -> with 2 containers instead of 4 for stage 1.",
    );
}

#[test]
fn an_occurrence_that_has_run_early_does_not_run_again() {
    let script = format!(
        "submit S 10:00..11:00 4x1h {DAILY}
         move S d3T10:00 14:00..15:00
         clock d1T00:00
         archive
         skip S d2T10:00 => d1T10:00..d1T11:00 14:00..15:00 d4T10:00..
         update S 10:00..11:00 2x1h {DAILY} => d1T10:00..d1T11:00 d2T10:00..d2T11:00 14:00..15:00 d4T10:00..
         move S d3T10:00 d1T14:00..d1T15:00 => error: * has already started"
    );
    check(&nodes("4"), &script);
}

#[test]
fn an_evicted_reservation_may_ask_again_until_its_window_ends() {
    check(
        &nodes("4"),
        "submit A 10:00..11:00 4x1h
         submit B 11:00..12:00 4x1h
         outage n1-1 00:00..d1T00:00 => * evicted
         archive
         update A 10:00..11:00 3x1h => 10:00..11:00
         clock 12:00
         archive
         update B 13:00..14:00 3x1h => error: there is no reservation",
    );
}

#[test]
fn giving_dates_up_is_not_refused_for_an_outage_far_ahead() {
    let script = format!(
        "submit S 10:00..11:00 4x1h {DAILY}
         outage n1-1 d400T00:00..
         skip S d1T10:00 => 10:00..11:00 d2T10:00..
         end S d401T00:00 => 10:00..11:00 * S missed 2031-04-05T10:00Z."
    );
    check(&nodes("4"), &script);
}
