//! The text of a rule: RFC 5545, section 3.3.10, or a fixed period.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use chrono::{NaiveDate, NaiveDateTime};

use crate::invalid::{at_most, ensure};
use crate::{Duration, Invalid, limits};

/// When the windows of a series start: an RFC 5545 rule, or a fixed period.
///
/// It displays in one canonical form, which parses back to an equal rule.
///
/// ```
/// use resplan_store::{Duration, Rule};
///
/// let rule: Rule = "rrule:byday=fr,mo;freq=weekly".parse()?;
/// assert_eq!(rule.to_string(), "FREQ=WEEKLY;BYDAY=MO,FR");
/// assert_eq!(Rule::every(Duration::minutes(90))?.to_string(), "1h30m");
/// # Ok::<(), resplan_store::Invalid>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule(pub(super) Kind);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Period(Duration),
    Calendar(Box<Parts>),
}

/// Each list is sorted and distinct, and empty if its part is not given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Parts {
    pub frequency: Frequency,
    pub interval: i32,
    pub months: Vec<i32>,
    pub month_days: Vec<i32>,
    pub weekdays: Vec<NthWeekday>,
    pub hours: Vec<i32>,
    pub minutes: Vec<i32>,
    pub positions: Vec<i32>,
    /// From 0 for Monday.
    pub week_start: usize,
    pub count: Option<i32>,
    pub until: Option<Until>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Frequency {
    Hourly,
    #[default]
    Daily,
    Weekly,
    Monthly,
    Yearly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct NthWeekday {
    /// From 0 for Monday.
    pub weekday: usize,
    /// Which in the month or year; from its end if negative, and each if zero.
    pub nth: i32,
}

/// The latest start, itself included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Until {
    Utc(NaiveDateTime),
    Local(NaiveDateTime),
    EndOf(NaiveDate),
}

const FREQUENCIES: [(&str, Frequency); 5] = [
    ("HOURLY", Frequency::Hourly),
    ("DAILY", Frequency::Daily),
    ("WEEKLY", Frequency::Weekly),
    ("MONTHLY", Frequency::Monthly),
    ("YEARLY", Frequency::Yearly),
];
const WEEKDAYS: [&str; 7] = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"];
#[rustfmt::skip]
const PARTS: [&str; 11] = [
    "FREQ", "INTERVAL", "BYMONTH", "BYMONTHDAY", "BYDAY", "BYHOUR", "BYMINUTE", "BYSETPOS", "WKST",
    "COUNT", "UNTIL",
];

impl Rule {
    /// The shortest fixed period.
    const SHORTEST_PERIOD: Duration = Duration::minutes(1);

    /// A window every `period` of elapsed time.
    pub fn every(period: Duration) -> Result<Self, Invalid> {
        ensure(period >= Self::SHORTEST_PERIOD, || {
            format!("a period must be at least {}, not {period}", Self::SHORTEST_PERIOD)
        })?;
        Ok(Self(Kind::Period(period)))
    }

    /// The fixed period, unless this is a calendar rule.
    pub fn period(&self) -> Option<Duration> {
        match self.0 {
            Kind::Period(period) => Some(period),
            Kind::Calendar(_) => None,
        }
    }
}

impl FromStr for Rule {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        at_most(text.len(), limits::RULE_BYTES, "bytes")?;
        if let Some(period) = displayed_period(text) {
            return Self::every(period);
        }
        let text = text.trim().to_ascii_uppercase();
        ensure(!text.contains("DTSTART"), || {
            "DTSTART is not supported; `arrival` and `timezone` give the first start".into()
        })?;
        let text = text.strip_prefix("RRULE:").unwrap_or(&text);
        let (mut parts, mut given) = (Parts { interval: 1, ..Parts::default() }, Vec::new());
        for part in text.split(';').map(str::trim).filter(|part| !part.is_empty()) {
            let (name, value) = part.split_once('=').ok_or_else(|| {
                Invalid::new(
                    "expected a rule such as `FREQ=WEEKLY;BYDAY=MO,FR`, or a period such as `6h`",
                )
            })?;
            let name = name.trim_end();
            parts.set(name, value.trim_start())?;
            ensure(!given.contains(&name), || format!("{name} is given twice"))?;
            given.push(name);
        }
        ensure(given.contains(&"FREQ"), || "the rule needs a FREQ, such as `FREQ=DAILY`".into())?;
        parts.check()?;
        Ok(Self(Kind::Calendar(Box::new(parts))))
    }
}

/// The inverse of how a [`Duration`] displays.
fn displayed_period(text: &str) -> Option<Duration> {
    let numbers = text.split(char::is_alphabetic).filter(|number| !number.is_empty());
    let units = text.split(char::is_numeric).filter(|unit| !unit.is_empty());
    let lengths = numbers.zip(units).map(|(number, unit)| {
        let is_unit = |one: &Duration| one.to_string()[1..] == *unit;
        let ones = [
            Duration::days,
            Duration::hours,
            Duration::minutes,
            Duration::seconds,
            Duration::from_millis,
        ];
        Some(ones.map(|of| of(1)).into_iter().find(is_unit)?.times(number.parse().ok()?))
    });
    lengths.sum::<Option<Duration>>().filter(|period| period.to_string() == text)
}

impl Parts {
    fn set(&mut self, name: &str, value: &str) -> Result<(), Invalid> {
        let numbers = |range: RangeInclusive<i32>| list(value, |item| number(name, item, &range));
        match name {
            "FREQ" => self.frequency = frequency(value)?,
            "INTERVAL" => self.interval = number(name, value, &(1..=limits::RULE_INTERVAL))?,
            "BYMONTH" => self.months = numbers(1..=12)?,
            "BYMONTHDAY" => self.month_days = numbers(-31..=31)?,
            "BYDAY" => self.weekdays = list(value, nth_weekday)?,
            "BYHOUR" => self.hours = numbers(0..=23)?,
            "BYMINUTE" => self.minutes = numbers(0..=59)?,
            "BYSETPOS" => self.positions = numbers(-366..=366)?,
            "WKST" => self.week_start = weekday(value)?,
            "COUNT" => self.count = Some(number(name, value, &(1..=limits::RULE_COUNT))?),
            "UNTIL" => self.until = Some(until(value)?),
            "BYSECOND" | "BYYEARDAY" | "BYWEEKNO" | "RSCALE" | "SKIP" => {
                return Err(Invalid::new(format!("the rule part {name} is not supported")));
            }
            _ => return Err(Invalid::unknown("rule part", name, PARTS)),
        }
        Ok(())
    }

    /// Refuses the combinations that the RFC forbids.
    fn check(&self) -> Result<(), Invalid> {
        ensure(self.count.is_none() || self.until.is_none(), || {
            "give COUNT or UNTIL, not both".into()
        })?;
        ensure(
            self.frequency >= Frequency::Monthly || self.weekdays.iter().all(|day| day.nth == 0),
            || "a number in BYDAY needs FREQ=MONTHLY or FREQ=YEARLY".into(),
        )?;
        ensure(self.frequency != Frequency::Weekly || self.month_days.is_empty(), || {
            "BYMONTHDAY does not go with FREQ=WEEKLY".into()
        })?;
        let lists = [&self.months, &self.month_days, &self.hours, &self.minutes];
        let chooses = !self.weekdays.is_empty() || lists.iter().any(|list| !list.is_empty());
        ensure(chooses || self.positions.is_empty(), || {
            "BYSETPOS needs another BY part to choose from".into()
        })
    }
}

fn list<T: Ord>(value: &str, read: impl Fn(&str) -> Result<T, Invalid>) -> Result<Vec<T>, Invalid> {
    let mut items = value.split(',').map(str::trim).map(read).collect::<Result<Vec<T>, _>>()?;
    items.sort();
    items.dedup();
    Ok(items)
}

/// A range that reaches below zero counts from both ends, and so has no zero.
fn number(part: &str, text: &str, range: &RangeInclusive<i32>) -> Result<i32, Invalid> {
    let (&low, &high) = (range.start(), range.end());
    let fits = |number: &i32| range.contains(number) && (low >= 0 || *number != 0);
    text.parse().ok().filter(fits).ok_or_else(|| {
        let range = if low < 0 {
            format!("1 to {high} or -1 to {low}")
        } else {
            format!("{low} to {high}")
        };
        Invalid::new(format!("{part} takes numbers from {range}, not `{}`", text.escape_debug()))
    })
}

fn frequency(text: &str) -> Result<Frequency, Invalid> {
    ensure(text != "MINUTELY" && text != "SECONDLY", || {
        format!("FREQ={text} is not supported; give a period such as `15m` in place of a rule")
    })?;
    let found = FREQUENCIES.into_iter().find(|(name, _)| *name == text);
    let unknown = || Invalid::unknown("FREQ", text, FREQUENCIES.map(|(name, _)| name));
    Ok(found.ok_or_else(unknown)?.1)
}

fn weekday(text: &str) -> Result<usize, Invalid> {
    let found = WEEKDAYS.iter().position(|name| *name == text);
    found.ok_or_else(|| Invalid::unknown("weekday", text, WEEKDAYS))
}

fn nth_weekday(text: &str) -> Result<NthWeekday, Invalid> {
    let (nth, name) = text.split_at(text.find(char::is_alphabetic).unwrap_or(0));
    let nth = if nth.is_empty() { 0 } else { number("BYDAY", nth, &(-53..=53))? };
    Ok(NthWeekday { weekday: weekday(name)?, nth })
}

fn until(text: &str) -> Result<Until, Invalid> {
    let compact = text.replace(['-', ':'], "");
    let date_time = |text| NaiveDateTime::parse_from_str(text, "%Y%m%dT%H%M%S").ok();
    // Chrono takes one digit for a month or an hour, so the length is checked too.
    let until = match compact.len() {
        _ if !compact.starts_with(char::is_numeric) => None,
        8 => NaiveDate::parse_from_str(&compact, "%Y%m%d").ok().map(Until::EndOf),
        15 => date_time(&compact).map(Until::Local),
        _ => compact
            .strip_suffix('Z')
            .filter(|utc| utc.len() == 15)
            .and_then(date_time)
            .map(Until::Utc),
    };
    until.ok_or_else(|| {
        let text = text.escape_debug();
        Invalid::new(format!(
            "UNTIL takes a time like 20301231T090000Z or a date like 20301231, not `{text}`"
        ))
    })
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = match &self.0 {
            Kind::Period(period) => return period.fmt(f),
            Kind::Calendar(parts) => parts,
        };
        fn joined(items: impl IntoIterator<Item = impl ToString>) -> String {
            items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(",")
        }
        let values: [String; PARTS.len()] = [
            FREQUENCIES[parts.frequency as usize].0.to_owned(),
            joined((parts.interval != 1).then_some(parts.interval)),
            joined(&parts.months),
            joined(&parts.month_days),
            joined(&parts.weekdays),
            joined(&parts.hours),
            joined(&parts.minutes),
            joined(&parts.positions),
            joined((parts.week_start != 0).then_some(WEEKDAYS[parts.week_start])),
            joined(parts.count),
            joined(parts.until),
        ];
        let given = PARTS.iter().zip(values).filter(|(_, value)| !value.is_empty());
        f.pad(&given.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(";"))
    }
}

impl fmt::Display for NthWeekday {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.nth != 0 {
            write!(f, "{}", self.nth)?;
        }
        f.write_str(WEEKDAYS[self.weekday])
    }
}

impl fmt::Display for Until {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Utc(time) => time.format("%Y%m%dT%H%M%SZ").fmt(f),
            Self::Local(time) => time.format("%Y%m%dT%H%M%S").fmt(f),
            Self::EndOf(date) => date.format("%Y%m%d").fmt(f),
        }
    }
}
