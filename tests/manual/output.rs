//! Whether what a page shows was printed.

use serde_json::{Deserializer, Value};

/// JSON may leave out fields, and text may leave out lines.
pub fn is_part_of(shown: &str, printed: &str, ignores_digits: bool) -> bool {
    let seen = |text: &str| {
        let parts = text.split(|it: char| ignores_digits && it.is_ascii_digit());
        parts.collect::<String>()
    };
    if let Some((shown, printed)) = json(shown).zip(json(printed)) {
        return shown.iter().all(|shown| printed.iter().any(|it| holds(it, shown, &seen)));
    }
    let mut printed = printed.lines();
    shown.lines().all(|shown| printed.any(|printed| seen(printed) == seen(shown)))
}

fn json(text: &str) -> Option<Vec<Value>> {
    Deserializer::from_str(text).into_iter().collect::<Result<_, _>>().ok()
}

fn holds(whole: &Value, part: &Value, seen: &impl Fn(&str) -> String) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => part.iter().all(|(key, part)| {
            key == "..." || whole.get(key).is_some_and(|whole| holds(whole, part, seen))
        }),
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(a, b)| holds(a, b, seen))
        }
        (Value::String(whole), Value::String(part)) => seen(whole) == seen(part),
        _ => whole == part,
    }
}

#[test]
fn what_was_not_printed_is_noticed() {
    let printed = r#"{"id": 1, "at": "09:00", "labels": ["a"]}"#;
    assert!(is_part_of(r#"{"at": "10:30"}"#, printed, true));
    for shown in [r#"{"at": "10:30"}"#, r#"{"id": 2}"#, r#"{"labels": []}"#, r#"{"other": 1}"#] {
        assert!(!is_part_of(shown, printed, false), "{shown}");
    }
    assert!(is_part_of("a\nc\n", "a\nb\nc\n", false) && !is_part_of("c\na\n", "a\nb\nc\n", false));
}
