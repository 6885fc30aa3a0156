//! YARN's ids, which callers have before they submit, and the reservations that they stand for.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::http::StatusCode;
use resplan_bridge::yarn::wire::Wire;
use resplan_store::journal::{Filter, Journal};
use resplan_store::{BookingId, Invalid, Name, ReservationId, Standing};
use serde::{Deserialize, Serialize};

use super::call::Fault;
use crate::server::ApiError;
use crate::server::engine::{Engine, Transaction, present, stored};

/// Entries from a YARN id to its [`Link`].
const LINK: &str = "yarn-link";
/// Entries from a reservation to its YARN id.
const ALIAS: &str = "yarn-alias";
const FORGET_EVERY: Duration = Duration::from_secs(24 * 60 * 60);

/// When its server started, and a count. A reservation that came another way has 0 and its own id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct YarnId(u64, u64);

/// What a YARN id stands for.
#[derive(Serialize, Deserialize)]
pub struct Link {
    pub reservation: u64,
    /// Of the definition, which a repeated submission must match.
    pub digest: String,
}

/// Hands out ids.
#[derive(Debug)]
pub struct Ids {
    started: u64,
    count: AtomicU64,
}

impl Default for Ids {
    fn default() -> Self {
        Self { started: present().millis().unsigned_abs(), count: 0.into() }
    }
}

impl Ids {
    pub(super) fn issue(&self) -> YarnId {
        YarnId(self.started, self.count.fetch_add(1, Ordering::Relaxed) + 1)
    }
}

impl fmt::Display for YarnId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "reservation_{}_{:04}", self.0, self.1)
    }
}

impl YarnId {
    pub fn read(field: Wire) -> Result<Self, Fault> {
        match field.text().trim() {
            "" => Err(Invalid::new("is missing").inside("reservation-id").into()),
            text => Self::parse(text),
        }
    }

    pub fn parse(text: &str) -> Result<Self, Fault> {
        let numbers = text.strip_prefix("reservation_").and_then(|rest| rest.split_once('_'));
        let id = numbers.and_then(|(a, b)| Some(Self(a.parse().ok()?, b.parse().ok()?)));
        id.ok_or_else(|| Fault {
            status: StatusCode::NOT_FOUND,
            class: "java.io.IOException",
            message: "reservation-id: expected one such as reservation_1800000000000_0001".into(),
        })
    }

    /// The id that a listing shows for a reservation.
    pub fn of(reservation: u64, journal: &dyn Journal) -> Result<Self, ApiError> {
        Ok(stored::entry(journal, ALIAS, &reservation.to_string())?.unwrap_or(Self(0, reservation)))
    }

    pub fn is_free_to_choose(self) -> bool {
        self.0 != 0
    }

    /// The reservation that it last stood for, live or not.
    pub fn look_up(self, journal: &dyn Journal) -> Result<Option<u64>, ApiError> {
        if !self.is_free_to_choose() {
            return Ok(Some(self.1));
        }
        Ok(stored::entry(journal, LINK, &self.to_string())?.map(|link: Link| link.reservation))
    }

    /// What it stands for, unless that is over, cancelled or evicted.
    pub fn link(self, transaction: &Transaction) -> Result<Option<Link>, ApiError> {
        let link = match self.is_free_to_choose() {
            true => transaction.get(LINK, &self.to_string())?,
            false => Some(Link { reservation: self.1, digest: String::new() }),
        };
        let plan = transaction.state.plan();
        Ok(link.filter(|link| {
            let id = ReservationId(link.reservation);
            let once = plan.booking(BookingId::once(id));
            plan.series(id).is_some() || once.is_some_and(|it| it.standing == Standing::Held)
        }))
    }

    /// The live reservation that it stands for.
    pub fn find(self, transaction: &Transaction) -> Result<ReservationId, ApiError> {
        let link = self.link(transaction)?;
        let unknown = || ApiError::not_found(format!("{self} is unknown, or over"));
        link.map(|link| ReservationId(link.reservation)).ok_or_else(unknown)
    }

    /// Has it stand for `link`, and for nothing that it stood for before.
    pub fn keep(self, link: &Link, transaction: &mut Transaction) -> Result<(), ApiError> {
        if self.is_free_to_choose() {
            if let Some(old) = transaction.get::<Link>(LINK, &self.to_string())? {
                transaction.remove(ALIAS, &old.reservation.to_string());
            }
            transaction.put(LINK, &self.to_string(), link)?;
            transaction.put(ALIAS, &link.reservation.to_string(), &self)?;
        }
        Ok(())
    }
}

/// Drops the ids of reservations that the journal has forgotten, daily, until the engine stops.
pub async fn forget_old_ids(engine: Engine) {
    loop {
        if let Err(error) = forget(&engine).await {
            tracing::warn!(%error, "cannot drop old YARN ids");
        }
        if tokio::time::timeout(FORGET_EVERY, engine.stopped()).await.is_ok() {
            return;
        }
    }
}

async fn forget(engine: &Engine) -> Result<(), ApiError> {
    let orphans = engine.read(|_, journal| {
        let mut orphans = Vec::new();
        for (id, link) in stored::entries::<Link, Vec<(Name, _)>>(&**journal, LINK)? {
            let filter = Filter { id: Some(link.reservation), ..Filter::default() };
            orphans.extend(
                journal.reservations(&filter)?.is_empty().then_some((id, link.reservation)),
            );
        }
        Ok(orphans)
    });
    let orphans = orphans.await?;
    let dropped = engine.write(None, move |transaction| {
        for (id, reservation) in orphans {
            if transaction.get::<Link>(LINK, &id)?.is_some_and(|it| it.reservation == reservation) {
                transaction.remove(LINK, &id);
            }
            transaction.remove(ALIAS, &reservation.to_string());
        }
        Ok(())
    });
    dropped.await
}
