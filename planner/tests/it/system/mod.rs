//! The reservation system: cases with known answers, and laws that hold for any input.

mod amendments;
mod cases;
mod extremes;
mod generate;
mod laws;
mod ledger;
mod model;
mod optimiser;
mod percentages;
mod refusals;
mod script;
mod search;
mod series;

use proptest::test_runner::{Config, RngSeed};
use resplan::system::{Decision, ReservationSystem};
use resplan_store::Time;

/// The same `cases` on every run. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` explore further.
fn seeded(cases: u32) -> Config {
    let mut config = Config { failure_persistence: None, ..Config::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        (config.cases, config.rng_seed) = (cases, RngSeed::Fixed(1));
    }
    config
}

/// Submits each offer of `decision` to a copy of `system`, or makes it as an update.
fn assert_offers_hold(system: &ReservationSystem, decision: &Decision, now: Time) {
    for offer in decision.rejection.iter().flat_map(|rejection| &rejection.offers) {
        let (mut copy, definition) = (system.clone(), offer.definition.clone());
        let answer = match system.plan().request(decision.id) {
            Some(_) => copy.update(decision.id, definition, now),
            None => copy.submit(definition, now),
        };
        let rejection = answer.unwrap().rejection;
        assert!(rejection.is_none(), "{offer:?} was refused: {rejection:?}");
    }
}
