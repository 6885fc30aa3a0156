//! Label expressions against a truth table.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use resplan_store::{LabelExpression, LabelSet};

const LABELS: [&str; 4] = ["gpu", "a100", "zone=eu-1", "ALLOY"];

/// An expression's text, how tightly its outermost operator binds, and a bit for each of the
/// sixteen sets of labels that it matches.
type Written = (String, u8, u16);

/// The text, with parentheses only where an operator that binds that tightly needs them.
fn operand((text, binding, _): &Written, needed: u8) -> String {
    if *binding < needed { format!("({text})") } else { text.clone() }
}

fn expression() -> impl Strategy<Value = Written> {
    let words = LABELS.into_iter().zip([0xAAAA, 0xCCCC, 0xF0F0, 0xFF00]);
    let words = words.chain([("ALL", 0xFFFF), ("*", 0xFFFF), ("NO_LABEL", 1)]);
    let words = Vec::from_iter(words.map(|(word, table)| (word.to_owned(), 2, table)));
    prop::sample::select(words).prop_recursive(5, 32, 2, |inner| {
        (inner.clone(), inner, 0..4, prop::sample::select(&["", " ", " \t"][..])).prop_map(
            |(a, b, operator, gap)| match operator {
                0 => (format!("{}{gap}||{gap}{}", a.0, b.0), 0, a.2 | b.2),
                1 => (format!("{}{gap}&&{gap}{}", operand(&a, 1), operand(&b, 1)), 1, a.2 & b.2),
                2 => (format!("!{gap}{}", operand(&a, 2)), 2, !a.2),
                _ => (format!("({gap}{})", a.0), 2, a.2),
            },
        )
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_expression_matches_by_its_truth_table((text, _, table) in expression()) {
        let parsed: LabelExpression = text.parse().unwrap();
        let reread: LabelExpression = parsed.as_str().parse().unwrap();
        for set in 0..16 {
            let carried = (0..4).filter(|label| set >> label & 1 == 1).map(|label| LABELS[label]);
            let (carried, expected) = (LabelSet::new(carried).unwrap(), table >> set & 1 == 1);
            prop_assert_eq!([parsed.matches(&carried), reread.matches(&carried)], [expected; 2]);
        }
    }
}
