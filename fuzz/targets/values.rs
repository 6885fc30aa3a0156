//! Times, durations and amounts: each reads back equal as it is printed, and RFC 3339 means what
//! chrono says.

#![no_main]

use chrono::DateTime;
use chrono_tz::Tz;
use resplan::input::{parse_amount, parse_duration, parse_time};
use resplan_fuzz::{ZONE, now};
use resplan_store::{MEMORY, Quantity};

/// Clocks that change by an hour, by half an hour and by a day, and one that was off by seconds.
const ZONES: [Option<Tz>; 5] = [
    None,
    ZONE,
    Some(Tz::Australia__Lord_Howe),
    Some(Tz::Pacific__Apia),
    Some(Tz::Africa__Monrovia),
];

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    resplan_fuzz::mutate(data, size, most, seed)
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    for zone in ZONES {
        let Ok(time) = parse_time(text, zone, now()) else { continue };
        assert_eq!(parse_time(&time.to_rfc3339(zone), None, now()), Ok(time));
        if let Ok(theirs) = DateTime::parse_from_rfc3339(text) {
            assert_eq!(time.millis(), theirs.timestamp_millis());
        }
    }
    if let Ok(duration) = parse_duration(text) {
        assert_eq!(parse_duration(&duration.to_string()), Ok(duration));
    }
    if let Ok(amount) = parse_amount(MEMORY, text) {
        let printed = Quantity { resource: MEMORY, amount }.to_string();
        assert_eq!(parse_amount(MEMORY, &printed), Ok(amount));
    }
});
