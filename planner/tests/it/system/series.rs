//! Laws of recurring reservations.

use std::sync::Arc;

use chrono::TimeZone;
use chrono_tz::Tz;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use resplan::system::{Error, ReservationSystem};
use resplan_agents::Agent;
use resplan_store::{
    Booking, Definition, Duration, InMemoryPlan, Interval, InventoryEdit, Outage, OutageId,
    Recurrence, ReservationId, Standing, Time,
};

use super::generate::{agent, cluster, hour, request};
use super::script::{Player, definition, nodes, time};

/// Zones, each with a day in 2030 that comes three days before its clocks change.
const CHANGES: [(Tz, u32, u32); 6] = [
    (Tz::Europe__Berlin, 3, 28),
    (Tz::Europe__Berlin, 10, 24),
    (Tz::America__New_York, 3, 7),
    (Tz::America__Santiago, 9, 5),
    (Tz::Australia__Lord_Howe, 4, 4),
    (Tz::Asia__Kolkata, 3, 28),
];

fn gang(window: Interval, containers: u32, hours: i64) -> Definition {
    let window = format!("{}..{}", window.start, window.end);
    definition(&["r", &window, &format!("{containers}x{hours}h")])
}

fn repeating(first: Definition, rule: &str, zone: Tz) -> Definition {
    let repeat = Recurrence { timezone: Some(zone), ..Recurrence::new(rule.parse().unwrap()) };
    Definition { repeat: Some(Box::new(repeat)), ..first }
}

fn accepts(system: &mut ReservationSystem, definition: Definition, now: Time) -> bool {
    let decision = system.submit(definition, now).unwrap();
    super::assert_offers_hold(system, &decision, now);
    decision.rejection.is_none()
}

fn on_day(day: i64, hour: i64, hours: i64) -> Interval {
    Interval::lasting(time("00:00") + Duration::hours(24 * day + hour), Duration::hours(hours))
}

fn blocks(system: &ReservationSystem) -> Vec<resplan_store::Block> {
    let mut blocks = Vec::from_iter(system.plan().bookings().flat_map(|b| b.blocks()).copied());
    blocks.sort();
    blocks
}

#[derive(Clone, Debug)]
enum Amendment {
    Skip,
    Move(i64),
    End,
    Shrink,
}

proptest! {
    #![proptest_config(super::seeded(48))]

    #[test]
    fn a_series_is_its_occurrences_one_by_one(
        (zone, month, day) in select(&CHANGES[..]),
        rule in select(&["FREQ=DAILY;COUNT=7", "FREQ=HOURLY;INTERVAL=12;COUNT=12"][..]),
        (hour, containers, length, slack) in (0..5_u32, 1..=4_u32, 1..=6_i64, 0..3_i64),
        average in select(&[25, 50, 100][..]),
        others in vec((0..170_i64, 1..=4_u32, 1..4_i64), 0..4),
    ) {
        let limits = format!("[queues.q]\ncapacity = 100\nuser_peak = 75\nuser_average = {average}");
        let Player { mut system, now, .. } = Player::new(&(nodes("4") + &limits), Agent::Greedy);
        let start = zone.with_ymd_and_hms(2030, month, day, hour, 30, 0).unwrap();
        let start = Time::from_datetime(&start).unwrap();
        for (offset, containers, length) in others {
            let window = Interval::lasting(start + Duration::hours(offset), Duration::hours(length));
            accepts(&mut system, gang(window, containers, length), now);
        }
        let first = gang(Interval::lasting(start, Duration::hours(length + slack)), containers, length);
        let series = system.check(repeating(first, rule, zone), now).unwrap();

        let mut singly = system.clone();
        let windows = series.schedule().unwrap().windows(Interval::ALWAYS);
        let refused = windows.filter(|&window| !accepts(&mut singly, gang(window, containers, length), now));
        let refused = Vec::from_iter(refused.map(|window| window.start));
        let decision = system.admit(series, now).unwrap();
        super::assert_offers_hold(&system, &decision, now);
        match decision.rejection {
            Some(rejection) if rejection.clashes.is_empty() => prop_assert!(refused.len() >= 7),
            Some(rejection) => prop_assert_eq!(rejection.clashes, refused),
            None => prop_assert_eq!((blocks(&system), refused), (blocks(&singly), vec![])),
        }
    }

    #[test]
    fn no_one_off_takes_the_room_of_an_occurrence(
        agent in agent(),
        (average, far) in (select(&[20, 100][..]), select(&[0, 30, 364, 500, 40_000][..])),
        requests in vec((prop::bool::weighted(0.25), 0..3_i64, 0..24_i64, 1..=4_u32, 1..4_i64, 0..30_i64), 1..10),
    ) {
        let limits = format!("[queues.q]\ncapacity = 100\nuser_average = {average}");
        let Player { mut system, now, .. } = Player::new(&(nodes("4") + &limits), agent);
        for (repeats, day, hour, containers, length, slack) in requests {
            // Series that neither slide nor drift meet each other within the horizon or never.
            let definition = match repeats {
                true => repeating(gang(on_day(0, hour, length), containers, length), "FREQ=DAILY", Tz::UTC),
                false => gang(on_day(far + day, hour, length + slack), containers, length),
            };
            let decision = system.submit(definition, now).unwrap();
            super::assert_offers_hold(&system, &decision, now);
        }
        system.expand(on_day(far - 5, 0, 24 * 15), now).unwrap();
        let missed = system.plan().bookings().find(|booking| booking.standing != Standing::Held);
        prop_assert_eq!(missed.map(|booking| booking.id), None);
    }

    #[test]
    fn amending_a_series_disturbs_nothing_else(
        agent in agent(),
        rule in select(&["FREQ=DAILY;COUNT=9", "FREQ=DAILY"][..]),
        amendments in vec((0..9_i64, prop_oneof![
            Just(Amendment::Skip),
            (14..22_i64).prop_map(Amendment::Move),
            Just(Amendment::End),
            Just(Amendment::Shrink),
        ]), 1..5),
    ) {
        let Player { mut system, now, .. } = Player::new(&nodes("4"), agent);
        let (id, other) = (ReservationId(1), repeating(gang(on_day(0, 9, 5), 2, 2), "FREQ=DAILY;COUNT=9", Tz::UTC));
        prop_assert!(accepts(&mut system, repeating(gang(on_day(0, 9, 4), 3, 2), rule, Tz::UTC), now));
        prop_assert!(accepts(&mut system, other, now));
        for (day, amendment) in amendments {
            let (before, start) = (system.plan().clone(), on_day(day, 9, 0).start);
            let Some(mut smaller) = before.request(id).map(|request| request.definition().clone()) else { break };
            (smaller.stages[0].containers, smaller.stages[0].gang) = (2, 2);
            let answer = match amendment {
                Amendment::Skip => system.skip_occurrence(id, start, now),
                Amendment::Move(hour) => system.move_occurrence(id, start, on_day(day, hour, 2), now),
                Amendment::End => system.end_series(id, start, now),
                Amendment::Shrink => system.update(id, smaller, now),
            };
            match answer {
                Ok(decision) => prop_assert!(decision.rejection.is_none()),
                // The occurrence was taken out before.
                Err(error) => prop_assert!(error.to_string().contains("no occurrence starts")),
            }
            for old in before.bookings() {
                let own = (old.id.reservation == id).then(|| old.id.occurrence().unwrap());
                let new = system.plan().booking(old.id);
                let place = |booking: &Arc<Booking>| (booking.window, booking.span());
                match amendment {
                    Amendment::Skip if own == Some(start) => prop_assert!(new.is_none()),
                    Amendment::End if own >= Some(start) => prop_assert!(new.is_none()),
                    Amendment::Move(hour) if own == Some(start) => {
                        prop_assert_eq!(new.unwrap().span(), Some(on_day(day, hour, 2)));
                    }
                    Amendment::Shrink if own.is_some() => prop_assert_eq!(new.unwrap().window, old.window),
                    _ => prop_assert_eq!(new.map(place), Some(place(old))),
                }
            }
        }
    }

    #[test]
    fn series_stay_sound_through_outages_and_changes(
        (cluster, agent) in (cluster(), agent()),
        steps in vec((0..12, request(), 0..60_i64, any::<Index>()), 1..14),
    ) {
        let mut system = ReservationSystem::new(InMemoryPlan::new(&cluster).unwrap(), agent);
        let mut now = hour(0);
        for (number, (action, one_off, later, which)) in (1..).zip(steps) {
            let rule = ["FREQ=WEEKLY", "FREQ=DAILY;COUNT=4", "FREQ=HOURLY;INTERVAL=7;COUNT=6"][which.index(3)];
            let series = repeating(one_off.clone(), rule, Tz::UTC);
            let soon = Interval::lasting(now + Duration::hours(later), Duration::hours(6));
            let booked = Vec::from_iter(system.plan().bookings().take(12).map(|booking| booking.id));
            let target = booked.get(which.index(booked.len().max(1)));
            let (id, start) = target.map_or((ReservationId(0), now), |id| (id.reservation, id.occurrence().unwrap_or(now)));
            let answer = match action {
                0..4 => system.submit(series, now),
                4 => system.submit(Definition { arrival: Some(soon.start), deadline: soon.end, ..one_off }, now),
                5 => system.update(id, series, now),
                6 => system.skip_occurrence(id, start, now),
                7 => system.move_occurrence(id, start, soon, now),
                8 => system.extend(id, Duration::hours(1), now),
                9 => system.end_series(id, soon.start, now),
                10 => {
                    let outage = Outage { nodes: vec!["n0-1".into()], during: soon, announced: None };
                    system.edit_inventory(&[InventoryEdit::PutOutage(OutageId(number), outage)], now).unwrap();
                    system.repair(now, Time::MAX).unwrap();
                    continue;
                }
                _ => {
                    now += Duration::minutes(30 * later);
                    system.advance(now).unwrap();
                    system.archive(now).unwrap();
                    continue;
                }
            };
            match answer {
                Ok(decision) => super::assert_offers_hold(&system, &decision, now),
                Err(error) => prop_assert!(!matches!(error, Error::Unsound(_)), "{error}"),
            }
            prop_assert_eq!(system.plan().shortages(cluster.settings.step.ceil(now)), []);
        }
    }
}
