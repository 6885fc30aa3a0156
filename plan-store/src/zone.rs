//! A zone's offsets, in any year.
//!
//! The tables of `chrono-tz` end with 2099 and would leave a zone on winter time for good. Later
//! dates are looked up in a tabled year whose days fall on the same weekdays.

use chrono::{Datelike, FixedOffset, LocalResult, NaiveDate, NaiveDateTime, Offset, TimeZone};
use chrono_tz::Tz;

/// The offsets from UTC that a wall-clock time has in `zone`: one, two if the clocks repeat it (the
/// earlier instant's first), or none if they skip it.
pub fn offsets_of_local(zone: Tz, local: NaiveDateTime) -> LocalResult<FixedOffset> {
    zone.offset_from_local_datetime(&tabled(local)).map(|offset| offset.fix())
}

/// The offset from UTC that `zone` has at an instant.
pub(crate) fn offset_at(zone: Tz, utc: NaiveDateTime) -> FixedOffset {
    zone.offset_from_utc_datetime(&tabled(utc)).fix()
}

/// What the clocks of `zone` are called at an instant, such as `CEST`, or else their offset.
pub(crate) fn abbreviation_at(zone: Tz, utc: NaiveDateTime) -> String {
    zone.offset_from_utc_datetime(&tabled(utc)).to_string()
}

fn tabled(time: NaiveDateTime) -> NaiveDateTime {
    if time.year() < 2100 { time } else { in_like_year(time).unwrap_or(time) }
}

/// Years are taken from March, which puts the leap day last, far from any change of the clocks.
fn in_like_year(time: NaiveDateTime) -> Option<NaiveDateTime> {
    // Changes that follow Ramadan are listed up to 2087; from then on only standing rules apply.
    let standing_rules = 2088..2099;
    let march = |year| NaiveDate::from_ymd_opt(year, 3, 1);
    let own = march(time.year() - i32::from(time.month() < 3))?;
    let like = standing_rules.filter_map(march).find(|like| like.weekday() == own.weekday())?;
    time.checked_sub_signed(own - like)
}
