//! What the targets share: a clock, a cluster, and the oracles for whatever has been parsed.

mod mutator;

use std::io;
use std::sync::LazyLock;

use chrono_tz::Tz;
use resplan::input::{ClusterFile, Request, RequestBody, cluster_to_toml, parse_time};
use resplan::replay::{Replay, ReplayError};
use resplan::report::Report;
use resplan::system::Error;
use resplan_agents::Agent;
use resplan_store::{Cluster, Duration, Time};

pub use mutator::mutate;

/// A zone whose clocks change.
pub const ZONE: Option<Tz> = Some(Tz::Europe__Berlin);

/// Just before the fixtures' requests.
pub fn now() -> Time {
    parse_time("2030-02-28T00:00Z", None, Time::EPOCH).unwrap()
}

/// The lab of the README, with its queues or with only the default one.
pub fn lab(has_queues: bool) -> Cluster {
    static LAB: LazyLock<Cluster> = LazyLock::new(|| {
        let text = include_str!("../../fixtures/lab/cluster.toml");
        ClusterFile::parse("lab", text, now()).unwrap().cluster
    });
    let mut lab = LAB.clone();
    lab.queues.retain(|_| has_queues);
    lab
}

/// A request that is written as JSON reads back equal, in any zone and at any time.
pub fn assert_request_survives_writing(request: &Request) {
    let json = serde_json::to_vec(&RequestBody::from(request)).unwrap();
    assert_eq!(&RequestBody::read_json(&json, None, Time::LAST).unwrap(), request);
}

/// A cluster that is written as TOML reads back equal.
pub fn assert_cluster_survives_writing(cluster: &Cluster) {
    let text = cluster_to_toml(cluster);
    assert_eq!(&ClusterFile::parse("written", &text, now()).unwrap().cluster, cluster, "{text}");
}

/// Does what `resplan plan` does. The input may be refused, but the commit check, which trusts no
/// agent, must refuse nothing that an agent proposes. `dice` picks the agent.
pub fn plan(cluster: &Cluster, requests: Vec<Request>, dice: usize) -> Result<(), ReplayError> {
    let agent = Agent::EACH[dice % Agent::EACH.len()];
    let played = Replay::new(cluster, requests, agent, now())?.finish().and_then(|mut replay| {
        let until = (replay.now() + Duration::days(1)).min(Time::LAST);
        replay.expand(until)?;
        for entry in replay.entries() {
            serde_json::to_writer(io::sink(), &replay.outcome(entry, until)).unwrap();
        }
        let width = Some(80);
        let report =
            Report { replay: &replay, until, timeline_end: None, width, is_complete: false };
        report.write(&mut io::sink()).unwrap();
        Ok(())
    });
    if let Err(ReplayError::System(error)) = &played {
        assert!(matches!(error, Error::Invalid(_)), "{error}");
    }
    played
}
