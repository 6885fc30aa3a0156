//! Label expressions: their text reads back equal, and they mean what a plain rewriting says.

#![no_main]

use resplan_store::{LabelExpression, LabelSet};

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    resplan_fuzz::mutate(data, size, most, seed)
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(expression) = text.parse::<LabelExpression>() else { return };
    let again: LabelExpression = expression.to_string().parse().unwrap();
    assert_eq!(again, expression);
    for labels in [&[][..], &["a"], &["b"], &["a", "b"], &["a", "gpu"]] {
        let set = LabelSet::new(labels.iter().copied()).unwrap();
        let expected = by_rewriting(text, labels);
        assert_eq!((expression.matches(&set), again.matches(&set)), (expected, expected), "{set}");
    }
});

/// Puts `1` or `0` for each word, and rewrites the operators until one digit is left.
fn by_rewriting(text: &str, labels: &[&str]) -> bool {
    let is_operator = |character: char| "!&|()".contains(character);
    let mut digits = String::from("(");
    for piece in text.split_inclusive(is_operator) {
        let word = piece.trim_end_matches(is_operator);
        let holds = match word.trim() {
            "" => None,
            "ALL" | "*" => Some(true),
            "NO_LABEL" | "<DEFAULT_PARTITION>" => Some(labels.is_empty()),
            label => Some(labels.contains(&label)),
        };
        digits.extend(holds.map(|holds| if holds { '1' } else { '0' }));
        digits += &piece[word.len()..];
    }
    digits += ")";
    while let Some(open) = digits.rfind('(') {
        let close = open + digits[open..].find(')').unwrap();
        let flat = digits[open + 1..close].replace("!!", "").replace("!0", "1").replace("!1", "0");
        let holds = match flat.as_str() {
            "" => labels.is_empty(),
            _ => flat.split("||").any(|all| !all.contains('0')),
        };
        digits.replace_range(open..=close, if holds { "1" } else { "0" });
    }
    digits == "1"
}
