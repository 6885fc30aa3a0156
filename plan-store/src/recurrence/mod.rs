//! How a reservation repeats.

use std::collections::BTreeSet;

use chrono_tz::Tz;

use crate::Time;

/// What makes a reservation a series.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recurrence {
    /// The zone whose wall clock a rule follows; else the cluster's.
    pub timezone: Option<Tz>,
    /// Occurrences that are left out, by the start of their windows.
    pub skip: BTreeSet<Time>,
}
