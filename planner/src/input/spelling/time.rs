//! Instants and time zones.

use chrono::{LocalResult, NaiveDate, NaiveDateTime};
use chrono_tz::{TZ_VARIANTS, Tz};
use resplan_store::{Invalid, Time, offsets_of_local};

use super::{parse_duration, same_word};
use crate::input::error::quoted;

/// Epoch seconds stay below this until the year 5138, and epoch milliseconds passed it in 1973.
const LEAST_LIKELY_MILLIS: i64 = 100_000_000_000;

const OUT_OF_RANGE: &str = "is outside the years 1970 to 9999";

/// Reads an instant: RFC 3339, epoch milliseconds, `now`, or `+2h` from now.
///
/// A time without an offset is read in `zone`. It is refused if there is none, or if the clocks
/// there skip or repeat it.
pub fn parse_time(text: &str, zone: Option<Tz>, now: Time) -> Result<Time, Invalid> {
    Clock { zone, now }.parse(text)
}

/// Reads an IANA zone name, in any letter case.
pub fn parse_timezone(text: &str) -> Result<Tz, Invalid> {
    let text = text.trim();
    let loosely = || {
        let name = text.replace(' ', "_");
        TZ_VARIANTS.into_iter().find(|zone| zone.name().eq_ignore_ascii_case(&name))
    };
    text.parse().ok().or_else(loosely).ok_or_else(|| {
        let names = TZ_VARIANTS.iter().map(|zone| zone.name());
        let is_city =
            |name: &&str| name.rsplit('/').next().is_some_and(|city| same_word(city, text));
        match names.clone().find(is_city) {
            Some(name) => {
                Invalid::new(format!("unknown time zone {}; did you mean `{name}`?", quoted(text)))
            }
            None if text.contains('/') => Invalid::unknown("time zone", text, names),
            // The nearest name to an offset or an abbreviation is some other zone.
            None => Invalid::new(format!(
                "unknown time zone {}; give an IANA name such as `Europe/Berlin` or `UTC`",
                quoted(text)
            )),
        }
    })
}

/// What local and relative times are read against.
#[derive(Clone, Copy)]
pub(in crate::input) struct Clock {
    pub zone: Option<Tz>,
    pub now: Time,
}

impl Clock {
    pub fn parse(self, text: &str) -> Result<Time, Invalid> {
        let text = text.trim();
        let refuse = |why: &str| Invalid::new(format!("{} {why}", quoted(text)));
        let millis = if let Some(written) = Written::split(text) {
            let local = written.local().ok_or_else(|| refuse("is not a real date and time"))?;
            match written.offset_minutes {
                Some(minutes) => local.and_utc().timestamp_millis() - minutes * 60_000,
                None => self.wall_clock(local).map_err(|why| refuse(&why))?,
            }
        } else if let Some(ahead) = relative(text) {
            (self.now + parse_duration(ahead)?).millis()
        } else if let Ok(millis) = text.parse() {
            // A clock that itself stands in 1970 is a simulation's, where small numbers are meant.
            if (1..LEAST_LIKELY_MILLIS).contains(&millis)
                && self.now.millis() >= LEAST_LIKELY_MILLIS
            {
                return Err(refuse(
                    "is too small for epoch milliseconds; if it is seconds, add 000",
                ));
            }
            millis
        } else if text.parse::<NaiveDate>().is_ok() {
            return Err(refuse("needs a time of day, such as `T00:00`"));
        } else {
            return Err(refuse(
                "is not a time; write `2030-03-01T09:00:00Z` (year, month, day), \
                 epoch milliseconds, `now` or `+2h`",
            ));
        };
        Time::from_millis(millis).ok_or_else(|| refuse(OUT_OF_RANGE))
    }

    fn wall_clock(self, local: NaiveDateTime) -> Result<i64, String> {
        let zone =
            self.zone.ok_or("has no offset; add `Z` or one like `+01:00`, or set `timezone`")?;
        match offsets_of_local(zone, local) {
            LocalResult::Single(offset) => {
                Ok(local.and_utc().timestamp_millis() - i64::from(offset.local_minus_utc()) * 1000)
            }
            LocalResult::Ambiguous(first, second) => Err(format!(
                "happens twice in {zone}, as the clocks go back; \
                 add `{first}` for the first or `{second}` for the second"
            )),
            LocalResult::None => Err(format!("does not exist in {zone}, as the clocks go forward")),
        }
    }
}

/// The duration in `now`, `+2h` or `now + 2h`.
fn relative(text: &str) -> Option<&str> {
    match text.split_at_checked(3) {
        Some((word, "")) if word.eq_ignore_ascii_case("now") => Some("0"),
        Some((word, rest)) if word.eq_ignore_ascii_case("now") => {
            rest.trim_start().strip_prefix('+')
        }
        _ => text.strip_prefix('+'),
    }
}

/// The parts of a date and time, which need not be on the calendar.
struct Written {
    date: [u32; 3],
    time: [u32; 4],
    offset_minutes: Option<i64>,
}

impl Written {
    fn split(text: &str) -> Option<Self> {
        let mut rest = Cursor(text.as_bytes());
        let year = rest.digits(4, 4)?;
        let month = rest.after(b"-/")?.digits(1, 2)?;
        let day = rest.after(b"-/")?.digits(1, 2)?;
        let hour = rest.after(b"Tt ")?.digits(1, 2)?;
        let minute = rest.after(b":")?.digits(2, 2)?;
        let (mut second, mut milli) = (0, 0);
        if rest.after(b":").is_some() {
            second = rest.digits(2, 2)?;
            if rest.after(b".,").is_some() {
                milli = rest.milliseconds()?;
            }
        }
        rest.after(b" ");
        let offset_minutes = if rest.0.is_empty() { None } else { Some(rest.offset_minutes()?) };
        Some(Self { date: [year, month, day], time: [hour, minute, second, milli], offset_minutes })
    }

    fn local(&self) -> Option<NaiveDateTime> {
        let [year, month, day] = self.date;
        let date = NaiveDate::from_ymd_opt(year as i32, month, day)?;
        match self.time {
            [24, 0, 0, 0] => date.succ_opt()?.and_hms_opt(0, 0, 0),
            [hour, minute, second, milli] => date.and_hms_milli_opt(hour, minute, second, milli),
        }
    }
}

struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    /// Steps over the next byte if it is one of `separators`.
    fn after(&mut self, separators: &[u8]) -> Option<&mut Self> {
        self.0 = self.0.split_first().filter(|(first, _)| separators.contains(first))?.1;
        Some(self)
    }

    fn digits(&mut self, fewest: usize, most: usize) -> Option<u32> {
        let count = self.0.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        let (digits, rest) = self.0.split_at(count);
        self.0 = rest;
        (count >= fewest)
            .then(|| digits.iter().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0')))
    }

    /// The digits after a decimal point; those past the third are dropped.
    fn milliseconds(&mut self) -> Option<u32> {
        let tenths = self.digits(1, 1)?;
        let millis = tenths * 100 + self.digits(0, 1)? * 10 + self.digits(0, 1)?;
        self.digits(0, 9)?;
        Some(millis)
    }

    /// Reads all that is left.
    fn offset_minutes(&mut self) -> Option<i64> {
        if ["Z", "UTC", "GMT"].iter().any(|utc| utc.as_bytes().eq_ignore_ascii_case(self.0)) {
            return Some(0);
        }
        let sign = if self.0.starts_with(b"-") { -1 } else { 1 };
        let hours = self.after(b"+-")?.digits(1, 2)?;
        let has_minutes = self.after(b":").is_some() || !self.0.is_empty();
        let minutes = if has_minutes { self.digits(2, 2)? } else { 0 };
        (self.0.is_empty() && hours < 24 && minutes < 60)
            .then(|| sign * i64::from(hours * 60 + minutes))
    }
}
