//! Which cluster to drive, and which of its queues.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use resplan_store::{Inside, Invalid, Name, ReservationId};
use ureq::http::Uri;

const RESERVATION: &str = "reservation-";

/// The `[yarn]` table of a cluster file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// The web address of each ResourceManager.
    pub resource_managers: Vec<String>,
    /// Who resplan says that it is.
    pub user: Name,
    /// The certificates to trust for HTTPS, in PEM, in place of the public authorities.
    pub ca_file: Option<PathBuf>,
    /// For each of the plan's queues, the YARN queue that its reservations' queues go under.
    pub plan_queues: BTreeMap<Name, QueuePath>,
}

impl Config {
    /// Checks the addresses, and that no plan queue is, or lies under, another.
    pub fn check(&self) -> Result<(), Invalid> {
        if self.resource_managers.is_empty() {
            return Err(Invalid::new("there must be at least one").inside("resource_managers"));
        }
        for (index, address) in self.resource_managers.iter().enumerate() {
            check_address(address).inside(index).inside("resource_managers")?;
        }
        if !is_plain_user(&self.user) {
            return Err(Invalid::new("use letters, digits and `_-.@`").inside("user"));
        }
        for (name, path) in &self.plan_queues {
            let mut others = self.plan_queues.iter().filter(|(other, _)| *other != name);
            if let Some((other, _)) = others.find(|(_, outer)| outer.contains(path)) {
                let problem = format!("`{path}` is part of the plan queue of `{other}`");
                return Err(Invalid::new(problem).inside(name.as_str()).inside("plan_queues"));
            }
        }
        Ok(())
    }
}

fn check_address(address: &str) -> Result<(), Invalid> {
    let is_web = |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https"));
    if address.parse().is_ok_and(is_web) && !address.contains(['?', '#', '\'']) {
        return Ok(());
    }
    Err(Invalid::new("expected a ResourceManager's web address, such as `http://rm1:8088`"))
}

/// Whether `user` means just that one user in a query, an ACL and Hadoop's configuration.
pub(super) fn is_plain_user(user: &str) -> bool {
    !user.is_empty() && user.chars().all(|c| c.is_ascii_alphanumeric() || "_-.@".contains(c))
}

/// The full name of a YARN queue below the root, such as `root.ml.booked`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueuePath(String);

impl QueuePath {
    /// The whole path.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Its last part.
    pub fn name(&self) -> &str {
        self.0.rsplit('.').next().unwrap_or_default()
    }

    /// The path of the queue above it.
    pub(super) fn parent(&self) -> &str {
        self.0.rsplit_once('.').map_or("", |(parent, _)| parent)
    }

    /// The path of a reservation's queue under it, or of the queue for unreserved work.
    pub fn leaf(&self, reservation: Option<ReservationId>) -> String {
        match reservation {
            Some(ReservationId(id)) => format!("{self}.{RESERVATION}{id}"),
            None => format!("{self}.{}-default", self.name()),
        }
    }

    /// The inverse of [`leaf`](Self::leaf); `None` for a queue that is not resplan's.
    pub(super) fn read_leaf(&self, path: &str) -> Option<Option<ReservationId>> {
        let number = path.rsplit_once(RESERVATION).and_then(|(_, id)| id.parse().ok());
        Some(number.map(ReservationId)).filter(|&reservation| self.leaf(reservation) == path)
    }

    fn contains(&self, other: &Self) -> bool {
        other.0.strip_prefix(&self.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

impl FromStr for QueuePath {
    type Err = Invalid;

    fn from_str(path: &str) -> Result<Self, Invalid> {
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        };
        match path.strip_prefix("root.") {
            Some(rest) if rest.split('.').all(is_name) => Ok(Self(path.to_owned())),
            _ => Err(Invalid::new(
                "expected a full path such as `root.booked`, of letters, digits, `_` and `-`",
            )),
        }
    }
}

impl fmt::Display for QueuePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
