//! Books a labelled cluster ahead of time.
//!
//! [`system::ReservationSystem`] admits, changes and repairs reservations, with the clock passed
//! in. [`input`] reads clusters and requests as people write them, [`replay`] plays many requests,
//! and [`outcome`] and [`report`] say what became of them, to programs and to people.
//!
//! ```
//! use resplan::input::{ClusterFile, RequestBody, parse_time};
//! use resplan::system::ReservationSystem;
//! use resplan_agents::Agent;
//! use resplan_store::{InMemoryPlan, Time};
//!
//! let now = parse_time("2030-03-01T09:00Z", None, Time::EPOCH)?;
//! let nodes = r#"nodes = [{ name = "h100", count = 2, labels = ["h100"], resources = { gpu = 8 } }]"#;
//! let cluster = ClusterFile::parse("cluster.toml", nodes, now)?.cluster;
//! let mut system = ReservationSystem::new(InMemoryPlan::new(&cluster)?, Agent::default());
//!
//! let text = br#"{"name": "train", "labels": "h100", "deadline": "+4h",
//!                 "stages": [{"containers": 2, "duration": "3h", "resources": {"gpu": 8}}]}"#;
//! let train = RequestBody::read_json(text, None, now)?.definition;
//! assert!(system.submit(train.clone(), now)?.rejection.is_none());
//!
//! // The same again has no room, and is offered a deadline that has.
//! let rejection = system.submit(train, now)?.rejection.ok_or("accepted")?;
//! assert!(rejection.reason(None).ends_with("most in the way: `train`"));
//! let offered = rejection.offers[0].definition.clone();
//! assert_eq!(offered.deadline.to_string(), "2030-03-01T15:00:00Z");
//! assert!(system.submit(offered, now)?.rejection.is_none());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod analysis;
pub mod api;
pub mod client;
pub mod input;
pub mod outcome;
pub mod page;
pub mod replay;
pub mod report;
pub mod server;
pub mod simulate;
pub mod system;
