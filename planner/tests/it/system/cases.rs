//! Situations that other reservation systems got wrong.

use resplan_agents::Agent;

use super::script::{check, check_with, nodes};

#[test]
fn a_node_is_not_counted_under_two_labels() {
    check(
        &nodes("1:gpu+ssd 1:gpu 1:ssd"),
        "submit A 10:00..11:00 1x1h@gpu
         submit B 10:00..11:00 2x1h@ssd
         submit C 10:00..11:00 1x1h@gpu => busy
         show A => 10:00..11:00 (1 on gpu at",
    );
}

#[test]
fn never_is_told_from_not_now() {
    check(
        &nodes("2:gpu"),
        "submit big 11:00..12:00 3x1h@gpu => never-fits: * only 2, on 2 nodes
         submit A 09:00..12:00 2x3h@gpu
         submit B 11:00..12:00 2x1h@gpu => busy: * `A` -> with the deadline 1h later, at 2030-03-01 13:00 UTC.",
    );
}

#[test]
fn a_chain_without_gaps_finds_the_hole_that_holds_it() {
    check(
        &nodes("4"),
        "submit A 01:00..02:00 4x1h
         submit B 04:00..05:00 4x1h
         submit C 00:00..06:00 4x1h 4x1h interpreter=order-no-gap => 02:00..04:00",
    );
}

#[test]
fn a_reservation_with_slack_makes_way() {
    let script = |answer| {
        format!(
            "submit A 00:00..04:00 4x1h => 00:00..01:00\nsubmit B 00:00..01:00 4x1h => {answer}"
        )
    };
    check_with(&[Agent::Repack], &nodes("4"), &script("00:00..01:00 *; A moved to 01:00."));
    check_with(&[Agent::Greedy, Agent::Aligned], &nodes("4"), &script("busy"));
}

#[test]
fn a_fixed_or_frozen_reservation_does_not_make_way() {
    check(
        &nodes("4"),
        "submit fixed 00:00..04:00 4x1h movable=false => 00:00..01:00
         submit B 00:00..01:00 4x1h => busy
         submit frozen 10:00..14:00 4x1h => 10:00..11:00
         clock 09:59:30
         submit C 10:00..11:00 4x1h => busy",
    );
}

#[test]
fn large_containers_do_not_share_a_node() {
    check(
        &nodes("10::gpu=8"),
        "submit A 10:00..11:00 11x1h:gpu=5 => never-fits: * only 10
         submit B 10:00..11:00 10x1h:gpu=5",
    );
}

#[test]
fn leftovers_hold_only_small_containers() {
    check(
        &nodes("4::gpu=8"),
        "submit A 10:00..11:00 4x1h:gpu=6
         submit B 10:00..11:00 1x1h:gpu=8 => busy: * pieces too small
         submit C 10:00..11:00 2x1h:gpu=3 => busy
         submit D 10:00..11:00 4x1h:gpu=2",
    );
}

#[test]
fn small_nodes_do_not_add_up_to_a_large_one() {
    check(
        &nodes("1::memory=524288 20::memory=65536"),
        "submit A 10:00..11:00 3x1h:memory=256G => never-fits: * only 2
         submit B 10:00..11:00 2x1h:memory=256G",
    );
}

#[test]
fn an_outage_moves_what_it_can() {
    check(
        &nodes("4"),
        "submit A 10:00..18:00 4x2h => 10:00..12:00
         outage n1-1,n1-2 00:00..12:00 => A moved to 12:00.",
    );
}

#[test]
fn a_container_needs_a_node_that_stays_up() {
    check(
        &nodes("3"),
        "outage n1-1 10:00..11:00
         outage n1-2 12:00..13:00
         submit A 10:00..13:00 2x3h => busy*with 2 nodes away in turn
         submit B 10:00..13:00 1x3h => 10:00..13:00
         submit C 10:00..14:00 1x3h => 11:00..14:00",
    );
}

#[test]
fn a_second_outage_moves_or_evicts_what_no_node_could_run_through() {
    check(
        &nodes("2"),
        "submit A 10:00..14:00 1x3h => 10:00
         outage n1-1 10:00..11:00
         outage n1-2 12:00..13:00 => A moved to 11:00.
         submit B d1T10:00..d1T13:00 1x3h => d1T10:00
         outage n1-1 d1T10:00..d1T11:00
         outage n1-2 d1T12:00..d1T13:00 => B evicted.",
    );
}

#[test]
fn a_lack_of_nodes_that_stay_up_spares_what_does_not_need_them() {
    check(
        &nodes("4"),
        "outage n1-2,n1-3,n1-4 10:00..11:00
         submit long 02:00..18:00 1x16h priority=1
         submit short 03:00..10:00 3x7h movable=false
         submit after 15:00..16:00 1x1h movable=false
         outage n1-1 15:00..16:00 => long evicted.
         show short => 03:00..10:00
         show after => 15:00..16:00",
    );
}

#[test]
fn work_that_started_during_an_outage_is_on_the_other_nodes() {
    check(
        &nodes("2"),
        "outage n1-1 10:00..11:00
         outage n1-2 14:00..15:00
         submit A 10:00..13:00 1x3h
         clock 11:30
         extend A 2h => busy*short by 1 slot, with 2 nodes away
         outage n1-2 12:00..13:00 => A evicted",
    );
}

#[test]
fn a_long_roll_is_over_by_at_most_a_64th_of_the_pool() {
    let outage = |node| {
        format!(
            "outage n1-{node} 0{}:{:02}..0{0}:{:02}",
            node / 30,
            node % 30 * 2,
            node % 30 * 2 + 1
        )
    };
    let roll = Vec::from_iter((1..=100).map(outage)).join("\n");
    // From 01:00 on, 71 nodes leave and 185 stay.
    let script = roll + "\nsubmit all 01:00..05:00 190x4h => busy\nsubmit most 01:00..05:00 185x4h";
    check(&nodes("256"), &script);
}

#[test]
fn running_work_stays_on_a_node_that_changes_while_that_suits_it() {
    check(
        &nodes("3 1:gpu 1:ssd:other=1"),
        "submit A 10:00..12:00 3x2h@!gpu movable=false
         submit B 12:00..13:00 3x1h@!gpu movable=false
         clock 11:00
         node n1-1 1::slot=2 => A moved to 10:00*B moved to 12:00.
         node n1-2 1:ssd => A moved to 10:00*B moved to 12:00.
         show A => 10:00..12:00
         node n1-3 1:gpu => B moved to 12:00, A evicted.",
    );
}

#[test]
fn running_containers_of_mixed_sizes_are_split_between_changed_nodes() {
    check(
        &nodes("2::gpu=8 1:x"),
        "submit A 10:00..12:00 1x2h:gpu=4
         submit B 10:00..12:00 1x2h:gpu=3
         submit C 10:00..12:00 1x2h:gpu=3
         submit D 10:00..12:00 3x2h:gpu=2
         clock 11:00
         node n1-1 1:x:gpu=8 => *moved
         show A => 10:00..12:00
         show B => 10:00..12:00
         show C => 10:00..12:00
         show D => 10:00..12:00",
    );
}

#[test]
fn running_work_follows_its_node_whatever_ran_in_that_pool_before() {
    check(
        &nodes("1:a 1:b"),
        "submit over 10:00..10:30 1x30m@b
         submit waves 10:00..13:00 3x1h/1@a||b 0.same_partition=true
         clock 11:30
         node n2-1 1:b:other=1
         node n1-1 1:b => waves moved to 10:00.",
    );
}

#[test]
fn waiting_work_follows_its_node_only_within_its_share() {
    check_with(
        &[Agent::Greedy, Agent::Repack],
        &(nodes("1:a 2:b") + "queues.q.capacity = { a = 100, b = 50 }"),
        "submit B 10:00..11:00 1x1h@b
         submit A 10:00..14:00 1x1h => 10:00..11:00
         node n1-1 1:b => A moved to 11:00.",
    );
}

#[test]
fn an_unchanged_update_books_lost_occurrences_again() {
    check(
        &nodes("1"),
        "submit S 10:00..11:00 1x1h repeat=FREQ=DAILY;COUNT=3 timezone=UTC
         node n1-1 1::other=1 => S evicted
         node n1-1 1
         update S 10:00..11:00 1x1h repeat=FREQ=DAILY;COUNT=3 timezone=UTC => 10:00..11:00*d2T10:00",
    );
}

#[test]
fn a_share_that_shrinks_with_the_nodes_does_not_decide_an_eviction() {
    check(
        &(nodes("4") + "queues = { a.capacity = 50, b.capacity = 50 }"),
        "submit high 10:00..11:00 2x1h queue=a priority=1
         submit low 09:00..11:00 2x2h queue=b
         clock 09:30
         outage n1-1 10:00..11:00 => low evicted",
    );
}

#[test]
fn a_short_outage_today_leaves_next_week_alone() {
    check(
        &nodes("8"),
        "submit A d7T10:00..d7T11:00 8x1h
         outage n1-1 09:00..09:05
         submit rival d7T10:00..d7T11:00 1x1h => busy",
    );
}

#[test]
fn running_work_that_is_evicted_keeps_its_past() {
    check(
        &nodes("2"),
        "submit low 10:00..14:00 1x4h
         submit high 10:00..14:00 1x4h priority=1
         clock 11:00
         outage n1-1 11:00.. => low evicted.
         show low => 10:00..11:00 Evicted
         pin low => error: reservation 1 holds no place",
    );
}

#[test]
fn a_refused_extension_changes_nothing() {
    check(
        &nodes("4"),
        "submit A 10:00..12:00 4x2h
         submit B 12:00..14:00 4x2h
         extend A 1h => busy: * `B`
         update A 10:00..13:00 4x3h => busy: * `B`
         submit C 11:00..12:00 1x1h => busy: * `A`",
    );
}

#[test]
fn an_old_version_does_not_count_against_the_new() {
    check(
        &(nodes("4") + "[queues.q]\ncapacity = 100\nuser_average = 25"),
        "submit A 00:00..06:00 4x6h
         submit B 06:00..07:00 1x1h => policy: * user_average of 25%
         update A 00:00..08:00 4x6h => 00:00..06:00
         update A 03:00..09:00 4x6h => 03:00..09:00",
    );
}

#[test]
fn queues_share_one_ledger_of_nodes() {
    // Each queue's 50% is 12 GPUs, which holds two such containers.
    check(
        &(nodes("3::gpu=8") + "[queues]\na.capacity = 50\nb.capacity = 50"),
        "submit A 10:00..11:00 2x1h:gpu=5 queue=a
         submit B 10:00..11:00 2x1h:gpu=5 queue=b => busy: * `A`",
    );
}

#[test]
fn a_series_is_checked_past_its_first_day() {
    for rule in ["FREQ=DAILY", "FREQ=DAILY;COUNT=30", "24h"] {
        let script = format!(
            "submit A d5T09:00..d5T10:00 4x1h
             submit S 09:00..10:00 4x1h repeat={rule} timezone=UTC => busy: the occurrence of 2030-03-06 09:00 * -> if it skips 2030-03-06 09:00 UTC."
        );
        check(&nodes("4"), &script);
    }
}

#[test]
fn a_series_follows_the_wall_clock() {
    check(
        &nodes("4"),
        "submit S 2031-03-20T08:00Z..2031-03-20T09:00Z 4x1h repeat=FREQ=DAILY timezone=Europe/Berlin
         submit A 2031-03-30T07:00Z..2031-03-30T08:00Z 4x1h => busy
         submit B 2031-03-30T08:00Z..2031-03-30T09:00Z 4x1h",
    );
}

#[test]
fn a_missing_time_shifts_and_a_repeated_one_counts_once() {
    check(
        &nodes("1"),
        "submit spring 2031-03-08T07:30Z..2031-03-08T08:00Z 1x30m repeat=FREQ=DAILY;COUNT=3 timezone=America/New_York
         show spring => 2031-03-08T07:30Z..* 2031-03-09T07:30Z..* 2031-03-10T06:30Z..
         submit autumn 2031-11-01T05:30Z..2031-11-01T06:00Z 1x30m repeat=FREQ=DAILY timezone=America/New_York
         show autumn 2031-11-02T00:00Z => 2031-11-02T05:30Z..2031-11-02T06:00Z 2031-11-03T06:30Z..
         submit second 2031-11-02T06:30Z..2031-11-02T07:00Z 1x30m",
    );
}

#[test]
fn an_hourly_series_keeps_its_pace_through_a_change_of_the_clocks() {
    // Each occurrence fills the node, so a doubled one would be refused.
    check(
        &nodes("1"),
        "submit S d9T05:30..d9T06:30 1x1h repeat=FREQ=HOURLY;COUNT=100 timezone=America/New_York
         show S => d9T05:30..d9T06:30 d9T06:30..d9T07:30 d9T07:30..d9T08:30 d9T08:30..d9T09:30
         submit A d9T05:30..d19T00:00 1x1m => d13T09:30..",
    );
}

#[test]
fn moving_one_occurrence_leaves_the_series() {
    check(
        &nodes("4"),
        "submit S 10:00..11:00 4x1h repeat=FREQ=DAILY timezone=UTC
         move S 10:00 14:00..15:00 => 14:00..15:00 d1T10:00..d1T11:00
         submit A 10:00..11:00 4x1h
         submit B d1T10:00..d1T11:00 4x1h => busy
         submit C d1T14:00..d1T15:00 4x1h",
    );
}

#[test]
fn a_gang_avoids_the_nodes_that_count_against_two_limits() {
    let queue = r#"
        [queues.q]
        capacity = { ALL = 50, b = 100 }
        user_peak = { "a || b" = 25, "b || c" = 25 }"#;
    check(
        &(nodes("2:a 4:b 2:c") + queue),
        "submit A 10:00..11:00 2x1h => 10:00..11:00 (1 on a at 10:00, 1 on c",
    );
}

#[test]
fn the_manuals_mixture_is_the_limit_of_node_fit() {
    check(
        &nodes("2::gpu=8,vcores=8"),
        "submit A 10:00..11:00 1x1h:gpu=8,vcores=1 1x1h:gpu=1,vcores=8 1x1h:gpu=1,vcores=1
         submit B 12:00..13:00 2x1h:gpu=6 1x1h:gpu=3 => never-fits",
    );
}
