//! Changing a whole word or number at a time. Changed bytes seldom get past a file's syntax.

use std::ops::Range;

/// The edges of types, of the calendar and of the stated limits.
const NUMBERS: &str = "0 1 2 3 7 24 31 59 60 99 100 101 256 366 367 1970 2100 9999 10000 100000 \
    250000 2900000 1000000000 2147483647 4294967295 31622400001 50000000000000 100000000000000 \
    253402300799999 9223372036854775807 0.0001 33.3333 -1 1e308";
const WORDS: &str = "ms s m h d w G P ALL NO_LABEL now true false null any all order order-no-gap";

/// Mutates the first `size` bytes of `data`, and returns their new number.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut dice = fastrand::Rng::with_seed(seed.into());
    let text = &data[..size];
    let (class, extras): (fn(&u8) -> bool, _) = match dice.u8(..8) {
        0..3 => (u8::is_ascii_digit, NUMBERS),
        3 => (|byte| byte.is_ascii_alphabetic() || b"_-".contains(byte), WORDS),
        4 => (|byte| *byte != b'\n', ""),
        _ => return libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    };
    let runs = runs(text, class);
    let own = runs.iter().map(|run| &text[run.clone()]);
    let choices: Vec<_> = own.chain(extras.split(' ').map(str::as_bytes)).collect();
    let mutant = dice.choice(&runs).zip(dice.choice(choices));
    let mutant = mutant.map(|(old, new)| [&text[..old.start], new, &text[old.end..]].concat());
    match mutant.filter(|mutant| mutant.len() <= max_size) {
        Some(mutant) => {
            data[..mutant.len()].copy_from_slice(&mutant);
            mutant.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}

fn runs(text: &[u8], class: fn(&u8) -> bool) -> Vec<Range<usize>> {
    let mut end = 0;
    let runs = text.chunk_by(|a, b| class(a) == class(b)).filter_map(|run| {
        end += run.len();
        class(&run[0]).then_some(end - run.len()..end)
    });
    runs.collect()
}
