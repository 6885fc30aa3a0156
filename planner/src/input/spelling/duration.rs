//! Lengths of time.

use resplan_store::{Duration, Invalid, Time};

use super::number::Decimal;
use crate::input::error::quoted;

const UNITS: [(Duration, &[&str]); 6] = [
    (Duration::minutes(1), &["m", "min", "mins", "minute", "minutes"]),
    (Duration::hours(1), &["h", "hr", "hrs", "hour", "hours"]),
    (Duration::seconds(1), &["s", "sec", "secs", "second", "seconds"]),
    (Duration::days(1), &["d", "day", "days"]),
    (Duration::days(7), &["w", "wk", "wks", "week", "weeks"]),
    (Duration::from_millis(1), &["ms", "msec", "millis", "millisecond", "milliseconds"]),
];

const EXAMPLES: &str = "is not a duration such as `90s`, `1h30m` or `2 days`";

/// Reads a length of time: `90s`, `1h30m`, `1.5 hours`, `PT1H30M`, `01:30:00` or `2-00:00:00`.
///
/// ```
/// use resplan::input::parse_duration;
///
/// assert_eq!(parse_duration("1h30m"), parse_duration("90 minutes"));
/// assert!(parse_duration("90").is_err());
/// ```
pub fn parse_duration(text: &str) -> Result<Duration, Invalid> {
    let text = text.trim();
    let millis = match text.strip_prefix(['P', 'p']) {
        Some(designators) => iso_8601(designators),
        None if text == "0" => Ok(0),
        None if text.contains(':') => clock_face(text),
        None if text.ends_with('M') && !text.contains(['h', 'H']) => {
            Err("could be minutes or months; write `m` for minutes")
        }
        None => with_units(text),
    };
    let checked = millis.and_then(|millis| match i64::try_from(millis) {
        Ok(millis) if millis <= Time::LAST.millis() => Ok(Duration::from_millis(millis)),
        _ => Err("is too long"),
    });
    checked.map_err(|why| Invalid::new(format!("{} {why}", quoted(text))))
}

fn with_units(mut rest: &str) -> Result<i128, &'static str> {
    let (mut total, mut previous) = (0, Duration::MAX);
    loop {
        let (number, after) = Decimal::split(rest).ok_or(EXAMPLES)?;
        let (word, after) =
            after.split_at(after.bytes().take_while(u8::is_ascii_alphabetic).count());
        let is_word = |name: &&str| name.eq_ignore_ascii_case(word);
        let unit = match UNITS.iter().find(|(_, names)| names.iter().any(is_word)) {
            Some((unit, _)) if *unit < previous => *unit,
            Some(_) => return Err("must name each unit once, the largest first"),
            None if !word.is_empty() => return Err("has an unknown unit; use ms, s, m, h, d or w"),
            None if after.is_empty() => {
                return Err("needs a unit, as in `90s`, `1h30m` or `2 days`");
            }
            None => return Err(EXAMPLES),
        };
        total += number.scaled(unit.millis(), 1).ok_or("is not a whole number of milliseconds")?;
        (previous, rest) = (unit, after.trim_start_matches([' ', ',']));
        if rest.is_empty() {
            return Ok(total);
        }
    }
}

fn iso_8601(designators: &str) -> Result<i128, &'static str> {
    let (days, time) = designators.split_once(['T', 't']).unwrap_or((designators, ""));
    if days.contains(['Y', 'y', 'M', 'm']) {
        return Err("counts months or years, which vary in length; use days");
    }
    with_units(&format!("{days}{time}"))
}

/// Slurm's `[days-]hours:minutes:seconds`.
fn clock_face(text: &str) -> Result<i128, &'static str> {
    let (days, time) = text.split_once('-').unwrap_or(("0", text));
    let is_number = |part: &&str| part.bytes().all(|byte| byte.is_ascii_digit());
    match time.split(':').collect::<Vec<_>>()[..] {
        [h, m, s] if [days, h, m, s].iter().all(is_number) => {
            with_units(&format!("{days}d{h}h{m}m{s}s"))
        }
        [_, _] => Err("could be hours and minutes, or minutes and seconds; write it like `1h30m`"),
        _ => Err(EXAMPLES),
    }
}
