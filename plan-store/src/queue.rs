//! A queue as its operator describes it.

use std::fmt;

use crate::{Duration, LabelExpression, LabelSet, Name};

/// Percentages by label expression.
pub type Percentages = Vec<(LabelExpression, Percent)>;

/// A group of users with a share of the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Queue {
    /// Its name.
    pub name: Name,
    /// How much of each partition it may book; see [`Queue::share`].
    pub capacity: Percentages,
    /// The scheduler's ceiling, borrowed room included; see [`Queue::ceiling`].
    pub max_capacity: Percentages,
    /// Where reservations that name no labels may run.
    pub default_labels: Option<LabelExpression>,
    /// The most one user holds at once, of the queue's room in the partitions of each key.
    pub user_peak: Percentages,
    /// The most one user holds on average over any `user_window`, likewise.
    pub user_average: Percentages,
    /// The length of time that `user_average` is taken over.
    pub user_window: Duration,
    /// The highest priority that a server lets users other than the queue's admins ask for.
    pub max_priority: i32,
    /// What becomes of applications that outlast their reservation.
    pub on_expiry: OnExpiry,
    /// Who may do what with it on a server.
    pub access: Access,
}

/// Lists of users, `@groups` and `*` for everyone. Users always see and change their own reservations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// Who may book in the queue.
    pub submit: Vec<Name>,
    /// Who may see the reservations of others.
    pub list: Vec<Name>,
    /// Who may do both, and change the reservations of others.
    pub administer: Vec<Name>,
}

/// Everyone books, and nobody sees what is not theirs.
impl Default for Access {
    fn default() -> Self {
        Self { submit: vec!["*".into()], list: Vec::new(), administer: Vec::new() }
    }
}

/// What becomes of applications that outlast their reservation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnExpiry {
    /// They go on as unreserved work of the same queue.
    #[default]
    Move,
    /// They are killed.
    Kill,
}

impl OnExpiry {
    /// Both.
    pub const EACH: [Self; 2] = [Self::Move, Self::Kill];

    /// Its name in files.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Move => "move",
            Self::Kill => "kill",
        }
    }
}

impl Queue {
    /// The name of the queue of a cluster that lists none.
    pub const DEFAULT_NAME: &str = "default";

    /// A queue that has everything and limits nobody.
    pub fn unlimited(name: impl Into<Name>) -> Self {
        Self {
            name: name.into(),
            capacity: vec![(LabelExpression::all(), Percent::FULL)],
            max_capacity: Vec::new(),
            default_labels: None,
            user_peak: Vec::new(),
            user_average: Vec::new(),
            user_window: Duration::days(1),
            max_priority: 0,
            on_expiry: OnExpiry::Move,
            access: Access::default(),
        }
    }

    /// Its share of a partition: the smallest among the keys that match, with `ALL` serving only
    /// where no other key does. With none the partition is closed to it; with zero it may borrow
    /// there but not book.
    pub fn share(&self, partition: &LabelSet) -> Option<Percent> {
        ruling(&self.capacity, partition)
    }

    /// The most it may use of a partition, borrowed room included; chosen like [`Queue::share`].
    pub fn ceiling(&self, partition: &LabelSet) -> Percent {
        ruling(&self.max_capacity, partition).unwrap_or(Percent::FULL)
    }
}

pub(crate) fn ruling(percentages: &Percentages, partition: &LabelSet) -> Option<Percent> {
    let matching = percentages.iter().filter(|(key, _)| key.matches(partition));
    matching.map(|(key, percent)| (key.is_all(), *percent)).min().map(|(_, percent)| percent)
}

/// A percentage from 0 to 100, to four decimal places.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Percent(u32);

impl Percent {
    /// 0%.
    pub const ZERO: Self = Self(0);
    /// 100%.
    pub const FULL: Self = Self(1_000_000);

    /// That many percent, if it lies from 0 to 100.
    pub fn new(percent: f64) -> Option<Self> {
        (0.0..=100.0).contains(&percent).then(|| Self((percent * 10_000.0).round() as u32))
    }

    /// In parts per million.
    pub fn millionths(self) -> i64 {
        self.0.into()
    }

    /// As a number from 0 to 100.
    pub fn as_f64(self) -> f64 {
        f64::from(self.0) / 10_000.0
    }

    /// This much of `amount`, rounded towards zero.
    pub fn of(self, amount: i64) -> i64 {
        (i128::from(amount) * i128::from(self.0) / i128::from(Self::FULL.0)) as i64
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", self.as_f64())
    }
}
