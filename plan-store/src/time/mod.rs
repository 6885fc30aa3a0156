//! Instants and lengths of time.

mod interval;
mod step;

use std::fmt;
use std::ops::{Add, AddAssign, Sub};

use chrono::{DateTime, Datelike, FixedOffset, SecondsFormat, Utc};
use chrono_tz::Tz;

pub use interval::Interval;
pub use step::Step;

/// An instant, in milliseconds since 1970 began in UTC.
///
/// Arithmetic stops at [`Time::MIN`] and [`Time::MAX`], which stand for "always" and "for good".
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    /// Before every real instant.
    pub const MIN: Self = Self(-(1 << 60));
    /// After every real instant.
    pub const MAX: Self = Self(1 << 60);
    /// The start of 1970, the first instant that input may name.
    pub const EPOCH: Self = Self(0);
    /// The last millisecond of the year 9999, the last instant that input may name.
    pub const LAST: Self = Self(253_402_300_799_999);

    /// The instant that many milliseconds after the epoch, if it lies in the years 1970 to 9999.
    pub fn from_millis(millis: i64) -> Option<Self> {
        Some(Self(millis)).filter(|time| time.is_real())
    }

    /// The same instant as a calendar time, if it lies in the years 1970 to 9999.
    pub fn from_datetime<Z: chrono::TimeZone>(time: &DateTime<Z>) -> Option<Self> {
        Self::from_millis(time.timestamp_millis())
    }

    /// Milliseconds since the epoch.
    pub const fn millis(self) -> i64 {
        self.0
    }

    /// Whether this lies in the years 1970 to 9999, unlike [`Time::MIN`] and [`Time::MAX`].
    pub fn is_real(self) -> bool {
        (Self::EPOCH..=Self::LAST).contains(&self)
    }

    /// The calendar time in UTC, clamped to the years 1970 to 9999.
    pub fn to_utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.clamp(Self::EPOCH, Self::LAST).0).unwrap_or_default()
    }

    /// RFC 3339 text with the offset of `zone`. It is in UTC without one, and where RFC 3339 cannot
    /// write the local time: in the year 10000, or with seconds in its offset.
    pub fn to_rfc3339(self, zone: Option<Tz>) -> String {
        let local = self.to_local(zone);
        let is_writable = local.year() <= 9999 && local.offset().local_minus_utc() % 60 == 0;
        if is_writable { local } else { self.to_local(None) }
            .to_rfc3339_opts(SecondsFormat::AutoSi, true)
    }

    /// The calendar time on the wall clock of `zone`, or in UTC without one.
    pub fn to_local(self, zone: Option<Tz>) -> DateTime<FixedOffset> {
        let utc = self.to_utc();
        utc.with_timezone(&crate::zone::offset_at(zone.unwrap_or(Tz::UTC), utc.naive_utc()))
    }

    #[inline]
    pub(crate) fn clamped(millis: i64) -> Self {
        Self(millis.clamp(Self::MIN.0, Self::MAX.0))
    }

    /// The inverse of [`Time::millis`].
    #[inline]
    pub(crate) const fn stored(millis: i64) -> Self {
        Self(millis)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            time if time < Self::EPOCH => f.pad("the beginning"),
            time if time > Self::LAST => f.pad("further notice"),
            time => f.pad(&time.to_rfc3339(None)),
        }
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Add<Duration> for Time {
    type Output = Self;
    #[inline]
    fn add(self, length: Duration) -> Self {
        Self::clamped(self.0 + length.0)
    }
}

impl AddAssign<Duration> for Time {
    fn add_assign(&mut self, length: Duration) {
        *self = *self + length;
    }
}

impl Sub<Duration> for Time {
    type Output = Self;
    #[inline]
    fn sub(self, length: Duration) -> Self {
        Self::clamped(self.0 - length.0)
    }
}

/// The time from `earlier` to this instant; zero if `earlier` is in fact later.
impl Sub for Time {
    type Output = Duration;
    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0 - earlier.0)
    }
}

/// A length of time in milliseconds, never negative. Arithmetic stops at zero and [`Duration::MAX`].
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(i64);

impl Duration {
    /// No time at all.
    pub const ZERO: Self = Self(0);
    /// From [`Time::MIN`] to [`Time::MAX`].
    pub const MAX: Self = Self(1 << 61);

    /// That many milliseconds, clamped to the valid range.
    #[inline]
    pub const fn from_millis(millis: i64) -> Self {
        match millis {
            ..0 => Self::ZERO,
            _ if millis > Self::MAX.0 => Self::MAX,
            _ => Self(millis),
        }
    }

    /// That many seconds.
    pub const fn seconds(count: i64) -> Self {
        Self(1000).times(count)
    }

    /// That many minutes.
    pub const fn minutes(count: i64) -> Self {
        Self(60_000).times(count)
    }

    /// That many hours.
    pub const fn hours(count: i64) -> Self {
        Self(3_600_000).times(count)
    }

    /// That many days of 24 hours.
    pub const fn days(count: i64) -> Self {
        Self(86_400_000).times(count)
    }

    /// This length `factor` times over.
    pub const fn times(self, factor: i64) -> Self {
        Self::from_millis(self.0.saturating_mul(factor))
    }

    /// The length in milliseconds.
    pub const fn millis(self) -> i64 {
        self.0
    }

    /// The length in hours, for reports.
    pub fn as_hours(self) -> f64 {
        self.0 as f64 / 3_600_000.0
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [(&str, i64); 5] =
            [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];
        let (mut text, mut rest) = (String::new(), self.0);
        for (unit, millis) in UNITS {
            if rest >= millis {
                text += &format!("{}{unit}", rest / millis);
                rest %= millis;
            }
        }
        f.pad(if text.is_empty() { "0s" } else { &text })
    }
}

impl fmt::Debug for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Add for Duration {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self::from_millis(self.0 + other.0)
    }
}

impl Sub for Duration {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self::from_millis(self.0 - other.0)
    }
}

impl std::iter::Sum for Duration {
    fn sum<I: Iterator<Item = Self>>(lengths: I) -> Self {
        lengths.fold(Self::ZERO, Add::add)
    }
}
