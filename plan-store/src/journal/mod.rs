//! What makes a plan durable: records, and a store that commits a batch of them whole.
//!
//! Records are a promise to every later release, so they have types of their own. They name label
//! sets and sizes, never ids that only one plan understands, and count time in epoch milliseconds.

mod copy;
mod directory;
mod postgres;
mod records;
mod sql;
mod sqlite;

pub use copy::{Place, copy};
pub use directory::{last_store, remember_store};
pub use postgres::{Candidate, Database, Election, PostgresJournal};
pub use records::{
    BlockRecord, BookingRecord, EventRecord, NodeKindRecord, ReservationRecord, Span,
    StandingRecord,
};
pub use sqlite::SqliteJournal;

use crate::Name;

/// The version of the stored form. A journal of a later one is refused.
pub const FORMAT: u32 = 1;

/// Why a journal could not be opened, read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Another process has it open for writing.
    #[error("another server is using it")]
    InUse,
    /// This server's turn to write is over, or it cannot be sure that it is not.
    #[error("this server no longer leads")]
    Deposed,
    /// A commit may or may not have been stored. This journal takes no further ones.
    #[error("the database was lost in the middle of a commit")]
    Unsettled,
    /// The directory was last served with this database.
    #[error("the directory's journal is in {0}")]
    Elsewhere(String),
    /// A later release wrote it.
    #[error("it has format {0}, and this release reads formats up to {FORMAT}")]
    TooNew(u32),
    /// It holds something that no release would have written.
    #[error("it is damaged: {0}")]
    Damaged(String),
    /// The disk or the database failed.
    #[error(transparent)]
    Store(Box<dyn std::error::Error + Send + Sync>),
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl From<crate::Invalid> for Error {
    fn from(error: crate::Invalid) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Store(error.into())
    }
}

/// One part of a commit.
#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    /// Adds a reservation or replaces it. `submitted`, `key` and `digest` keep their first values.
    Reservation(ReservationRecord),
    /// Adds a booking or replaces it.
    Booking(BookingRecord),
    /// Removes a booking.
    Unbook {
        /// Its reservation.
        reservation: u64,
        /// See [`BookingRecord::occurrence`].
        occurrence: Option<i64>,
    },
    /// Adds an event.
    Event(EventRecord),
    /// Sets or removes one of the small things that are kept by name, such as a node or a token.
    Entry {
        /// What sort of thing it is.
        kind: Name,
        /// Its name.
        key: Name,
        /// Its text; `None` removes it.
        value: Option<String>,
    },
    /// Removes the reservations, bookings and events that ended before this time.
    Forget(i64),
}

/// Which reservations to read. Every condition that is given must hold.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// This one.
    pub id: Option<u64>,
    /// Those that follow this id in the order asked for.
    pub cursor: Option<u64>,
    /// Highest id first.
    pub newest_first: bool,
    /// At most this many.
    pub limit: Option<usize>,
    /// Those of this user.
    pub user: Option<Name>,
    /// Those that were submitted with this idempotency key.
    pub key: Option<String>,
    /// Those of this queue.
    pub queue: Option<Name>,
    /// Those of this name.
    pub name: Option<Name>,
    /// Those that have one of these statuses.
    pub statuses: Option<Vec<Name>>,
    /// Those whose [`span`](ReservationRecord::span) overlaps this.
    pub during: Option<Span>,
    /// Those that were submitted in this time.
    pub submitted: Option<Span>,
    /// Those that are this user's, or in one of these queues.
    pub visible_to: Option<(Name, Vec<Name>)>,
    /// The series that are still in the plan.
    pub recurring: bool,
    /// Those that have a [`refusal`](ReservationRecord::refusal).
    pub refused: bool,
    /// With `during`: the series, and the one-offs whose [window](BookingRecord::window) overlaps
    /// this.
    pub promised: Option<Span>,
}

/// A reservation with its bookings, in the order of their occurrences.
pub type Stored = (ReservationRecord, Vec<BookingRecord>);

/// A durable store with one writer and any number of readers, who do not wait for it.
pub trait Journal: Send + Sync {
    /// Makes all of `writes` in order, so that they survive a loss of power; on an error other
    /// than [`Error::Unsettled`], none.
    fn commit(&self, writes: &[Write]) -> Result<(), Error>;

    /// Whether it is certain that no other writer has taken over. It does not wait for the store.
    fn leads(&self) -> bool {
        true
    }

    /// The key and value of the entries of one kind, by key; with a `key`, only that one.
    fn entries(&self, kind: &str, key: Option<&str>) -> Result<Vec<(Name, String)>, Error>;

    /// The reservations that `filter` selects, by id, as one commit left them.
    fn reservations(&self, filter: &Filter) -> Result<Vec<Stored>, Error>;

    /// The bookings whose [`extent`](BookingRecord::extent) overlaps `during`, in no useful order.
    fn bookings(&self, during: Span) -> Result<Vec<BookingRecord>, Error>;

    /// The first `limit` events that follow the number `after`, of one reservation or of all.
    fn events(
        &self,
        after: u64,
        reservation: Option<u64>,
        limit: usize,
    ) -> Result<Vec<EventRecord>, Error>;
}
