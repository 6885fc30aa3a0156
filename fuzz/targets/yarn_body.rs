//! The bodies of YARN's reservation calls: a definition that can be planned reads back equal from
//! both JSON and XML.

#![no_main]

use resplan::input::Request;
use resplan_bridge::yarn::definition;
use resplan_bridge::yarn::wire::{Wire, from_xml, to_xml};
use resplan_fuzz::{lab, now, plan};

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    resplan_fuzz::mutate(data, size, most, seed)
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    for body in serde_json::from_str(text).into_iter().chain(from_xml(text)) {
        let context = Wire(&body).inside("reservation-submission-context");
        let Ok(read) = definition::read(context.at("reservation-definition")) else { continue };
        let request = Request { definition: read.clone(), submitted: None };
        if plan(&lab(false), vec![request], text.len()).is_err() {
            continue;
        }
        let json = definition::write(&read, now());
        assert_eq!(definition::read(Wire(&json)).as_ref(), Ok(&read));
        let xml = from_xml(&to_xml("definition", &json)).unwrap();
        assert_eq!(definition::read(Wire(&xml).at("definition")).as_ref(), Ok(&read));
    }
});
