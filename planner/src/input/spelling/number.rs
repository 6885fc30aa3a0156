//! Counts, amounts of resources and percentages.

use resplan_store::{Invalid, MEMORY, Percent, limits};

use crate::input::error::quoted;

/// An unsigned decimal number, held exactly.
#[derive(Clone, Copy)]
pub(super) struct Decimal {
    digits: i128,
    places: u32,
}

impl Decimal {
    /// Few enough that the product with any unit fits.
    const LONGEST: usize = 22;

    /// The number that `text` starts with, and the rest.
    pub fn split(text: &str) -> Option<(Self, &str)> {
        let length = text.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b'.').count();
        let (number, rest) = text.split_at(length);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if length > Self::LONGEST || fraction.contains('.') || whole.len() + fraction.len() == 0 {
            return None;
        }
        let digits = whole.bytes().chain(fraction.bytes());
        let digits = digits.fold(0, |sum, digit| sum * 10 + i128::from(digit - b'0'));
        Some((Self { digits, places: fraction.len() as u32 }, rest.trim_start()))
    }

    /// This number times `numerator / denominator`, if that is whole.
    pub fn scaled(self, numerator: i64, denominator: i64) -> Option<i128> {
        let product = self.digits * i128::from(numerator);
        let divisor = 10_i128.pow(self.places) * i128::from(denominator);
        if divisor == 1 {
            Some(product)
        } else {
            (product % divisor == 0).then(|| product / divisor)
        }
    }
}

pub(in crate::input) fn parse_whole(text: &str) -> Result<i64, Invalid> {
    let refuse = |why: &str| Err(Invalid::new(format!("{} {why}", quoted(text))));
    let (sign, unsigned) = match text.strip_prefix('-') {
        Some(unsigned) => (-1, unsigned),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    };
    match Decimal::split(unsigned) {
        Some((number, "")) if number.places == 3 && number.digits >= 1000 => {
            refuse("could have a decimal point or a thousands separator; write digits only")
        }
        Some((number, "")) => match number.scaled(sign, 1).map(i64::try_from) {
            Some(Ok(value)) => Ok(value),
            Some(Err(_)) => refuse("is too large"),
            None => refuse("is not a whole number"),
        },
        _ => refuse("is not a whole number in plain digits"),
    }
}

/// Reads an amount of `resource`: a whole number, which for memory is MiB or has a unit.
///
/// ```
/// use resplan::input::parse_amount;
///
/// assert_eq!(parse_amount("memory", "1.5G"), Ok(1536));
/// assert!(parse_amount("gpu", "0.5").is_err());
/// ```
pub fn parse_amount(resource: &str, text: &str) -> Result<i64, Invalid> {
    let text = text.trim();
    let refuse = |why: &str| Invalid::new(format!("{} {why}", quoted(text)));
    let amount = match Decimal::split(text) {
        Some((number, unit)) if unit.starts_with(char::is_alphabetic) => {
            if resource != MEMORY {
                return Err(refuse("has a unit, but only `memory` takes one; give a whole number"));
            }
            let bytes = unit_bytes(unit)
                .ok_or_else(|| refuse("has an unknown unit; use KiB, MiB, GiB, TiB or PiB"))?;
            number.scaled(bytes, 1 << 20).ok_or_else(|| refuse("is not a whole number of MiB"))?
        }
        _ => parse_whole(text)?.into(),
    };
    let amount = i64::try_from(amount).ok().filter(|amount| (0..=limits::AMOUNT).contains(amount));
    amount.ok_or_else(|| refuse(&format!("is not between 0 and {}", limits::AMOUNT)))
}

/// Splits `memory=8G,gpu=1` into names and amounts.
pub fn split_amounts(text: &str) -> Result<Vec<(&str, &str)>, Invalid> {
    let problem =
        || Invalid::new("expected amounts such as `memory=8G,vcores=2`").inside("resources");
    let pairs = text.split(',').filter(|pair| !pair.trim().is_empty());
    let pairs = pairs.map(|pair| pair.split_once('=').ok_or_else(problem));
    pairs.map(|pair| pair.map(|(name, amount)| (name.trim(), amount.trim()))).collect()
}

/// Every prefix is a power of 1024, as it is to YARN and Slurm.
fn unit_bytes(unit: &str) -> Option<i64> {
    let (prefix, suffix) = unit.split_at_checked(1)?;
    let power =
        ["b", "k", "m", "g", "t", "p"].iter().position(|p| p.eq_ignore_ascii_case(prefix))?;
    let suffixes: &[&str] = if power == 0 { &[""] } else { &["", "b", "i", "ib"] };
    suffixes.iter().any(|known| known.eq_ignore_ascii_case(suffix)).then_some(1 << (10 * power))
}

pub(in crate::input) fn parse_percent(text: &str) -> Result<Percent, Invalid> {
    let number = text.strip_suffix('%').unwrap_or(text).trim_end();
    let percent = number.parse().ok().and_then(Percent::new);
    percent
        .ok_or_else(|| Invalid::new(format!("{} is not a percentage from 0 to 100", quoted(text))))
}
