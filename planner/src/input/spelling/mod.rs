//! How people spell single values, in files and in flags.

mod duration;
mod number;
mod time;

pub use duration::parse_duration;
pub use number::{parse_amount, split_amounts};
pub(super) use number::{parse_percent, parse_whole};
pub(super) use time::Clock;
pub use time::{parse_time, parse_timezone};

/// Whether two keywords differ only in letter case and in what separates their words.
pub(super) fn same_word(one: &str, other: &str) -> bool {
    fn letters(word: &str) -> impl Iterator<Item = u8> {
        let kept = word.bytes().filter(|byte| !matches!(byte, b'-' | b'_' | b' '));
        kept.map(|byte| byte.to_ascii_lowercase())
    }
    letters(one).eq(letters(other))
}
