//! Request files, read in each format: they survive writing, and can be planned.

#![no_main]

use resplan::input::Requests;
use resplan::replay::ReplayError;
use resplan_fuzz::{ZONE, assert_request_survives_writing, lab, now, plan};

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    resplan_fuzz::mutate(data, size, most, seed)
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for name in ["a.json", "a.toml", "a.yaml"] {
        let requests = match Requests::parse(name, bytes, ZONE, now()) {
            Ok(requests) => requests,
            Err(error) => {
                assert!(!error.to_string().contains(char::is_control));
                continue;
            }
        };
        let has_queues = requests.items.iter().any(|request| request.definition.queue.is_some());
        match plan(&lab(has_queues), requests.items.clone(), bytes.len()) {
            Ok(()) => requests.items.iter().for_each(assert_request_survives_writing),
            Err(ReplayError::Request(index, invalid)) => {
                assert!(requests.locate(index, invalid).position.is_some());
            }
            Err(_) => {}
        }
    }
});
