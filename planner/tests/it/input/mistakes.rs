use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use resplan::input::{ClusterFile, RequestBody};

use super::*;

#[test]
fn dense_toml_is_refused_before_it_is_parsed() {
    let items = "1,".repeat(resplan::input::limits::TOML_TOKENS / 2);
    assert!(refusal("a.toml", format!("a = [{items}]")).contains("limit of 10000000 keys"));
}

#[test]
fn yaml_that_the_parser_would_hold_whole_is_refused() {
    let items = "abcdefgh, ".repeat(resplan::input::limits::YAML_LOOKAHEAD_BYTES / 9);
    let message = refusal("a.yaml", format!("- {{deadline: +1h, {STAGES}}}\n- [{items}]"));
    assert!(message.starts_with("a.yaml:") && message.contains("limit of 4 MiB"), "{message}");
}

#[test]
fn a_mistake_gets_its_place_field_and_cause() {
    #[rustfmt::skip]
    let cases = [
        ("requests.yaml", "gang: 1", "gnag: 1", ":10:5: stages[0].gnag: unknown field `gnag`; did you mean `gang`?"),
        ("requests.yaml", "45m", "45", ":33:5: stages[0].duration: `45` needs a unit"),
        ("requests.yaml", "priority: 3", "user: 3", ":29:1: user: is given twice"),
        ("requests.yaml", "\"!ssd\"", "!ssd", "in YAML a value that starts with `!` must be in quotes"),
        ("requests.yaml", "a100 || h100", "[a100, h100]", ":4:1: labels: expected a label expression"),
        ("requests.yaml", "gpu: 8", "gpu: 0.5", ":20:7: stages[1].resources.gpu: `0.5` is not a whole"),
        ("requests.yaml", "containers: 4\n", "\n", ":35:5: stages[1].containers: is missing"),
        ("requests.yaml", "America/New_York", "New York", "did you mean `America/New_York`?"),
        ("requests.yaml", "priority: 3", "skip: now", ":29:1: skip: is for a series"),
        ("requests.yaml", "priority: 3", "repeat: 6", ":29:1: repeat: `6` needs a unit"),
        ("requests.yaml", "2030-03-01 16:00", "2030-03-10 02:30\nrepeat: FREQ=DAILY", "arrival: `2030-03-10 02:30` does not exist"),
        ("requests.toml", "gang = 1", "gang =\u{a0}1", "(this line holds a no-break space)"),
        ("requests.json", "[", "```json\n[", "(this line holds a Markdown fence)"),
        ("requests.toml", "gang = 1", "gang = -1", ":12:1: stages[0].gang: -1 is too low"),
        ("requests.toml", "gang = 1", "gang = 1\ngang = 2", ":13:1: not valid TOML: duplicate key"),
        ("requests.toml", "\"order\"", "\"odrer\"", ":8:1: interpreter: unknown interpreter `odrer`; did you mean `order`?"),
        ("requests.toml", "[[requests]]", "user = 'a'\n[[requests]]", ":1:1: `user` cannot stand beside `requests`"),
        ("requests.jsonl", "\"omar\",", "\"omar\"", ":2:37: not valid JSON: expected `,` or `}`"),
        ("requests.jsonl", "\"vcores\": 1}", "\"vcores\": 1, \"vcores\": 2}", "stages[0].resources.vcores: is given twice"),
        ("requests.jsonl", "\"!ssd\"}]}", "\"!ssd\"}]", ":2:1: not valid JSON: the text ends"),
        ("requests.jsonl", "\"deadline\": \"2030-03-02T05:00:00Z\",", "", ":2:1: deadline: is missing"),
        ("requests.jsonl", "\"omar\"", "1.10", ":2:22: user: expected a name in quotes"),
        ("requests.jsonl", "\"user\"", "\"\\u001b[2J\"", ":1:1: \\u{1b}[2J: unknown field"),
        ("requests.json", "\"2030-03-01T12:00:00Z\"", "1898596800", ":8:5: deadline: `1898596800` is too small for epoch milliseconds"),
        ("requests.json", "\"order\",", "\"order\", // in turn", ":9:29: JSON has no comments"),
    ];
    for (name, from, to, expected) in cases {
        let message = refusal(name, fixture_text(name).replacen(from, to, 1));
        assert!(message.starts_with(name) && message.contains(expected), "{message}");
    }
}

#[test]
fn text_in_another_encoding_is_refused_at_its_line() {
    assert!(
        refusal("a.yaml", b"name: a\nuser: zo\xeb\n").starts_with("a.yaml:2:9: this is not UTF-8")
    );
}

#[test]
fn a_missing_file_is_named() {
    let error = Requests::read(&["no-such.json".into()], None, None, present()).unwrap_err();
    assert!(error.to_string().starts_with("no-such.json: cannot be read"), "{error}");
}

#[test]
fn a_body_holds_exactly_one_request() {
    let one = format!(r#"{{"deadline": "+2h", {STAGES}}}"#);
    let read = |text: &str| RequestBody::read_json(text.as_bytes(), None, present());
    assert_eq!(read(&one).unwrap().definition.deadline, utc("2030-01-01T02:00:00Z"));
    assert!(read(&one.repeat(2)).unwrap_err().to_string().contains("trailing characters"));
    assert!(read(&format!("[{one}]")).unwrap_err().to_string().contains("expected a request"));
}

#[test]
fn input_past_a_limit_is_refused() {
    let nested = format!("{}{}", "[".repeat(40), "]".repeat(40));
    for (name, key) in [("a.json", ""), ("a.yaml", "a: "), ("a.toml", "a = ")] {
        assert!(refusal(name, format!("{key}{nested}")).contains("nested deeper than the limit"));
        assert!(
            read_files(&[(name, format!("{key}{}", "[".repeat(100_000)).as_bytes())], None)
                .is_err()
        );
    }

    let level =
        |n: usize, copies| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(copies));
    let chain =
        |copies| format!("a0: &a0 x\n{}", (1..50).map(|n| level(n, copies)).collect::<String>());
    assert!(refusal("a.yaml", chain(9)).contains("aliases grow the file past the limit"));
    assert!(refusal("a.yaml", chain(1)).contains("nested deeper than the limit"));

    let huge = tempfile::NamedTempFile::new().unwrap();
    huge.as_file().set_len(resplan::input::limits::FILE_BYTES + 1).unwrap();
    let error = Requests::read(&[huge.path().into()], None, None, present()).unwrap_err();
    assert!(error.to_string().contains("larger than the limit"), "{error}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_is_read_or_refused_at_one_of_its_lines(
        name in prop::sample::select(&["requests.json", "requests.toml", "requests.yaml", "cluster.toml"][..]),
        at: prop::sample::Index,
        removed in 0..8_usize,
        inserted in "[-+.:,=&*!\"\\[\\]{}\n 09é]{0,3}",
    ) {
        let mut text: Vec<char> = fixture_text(name).chars().collect();
        let at = at.index(text.len() - removed);
        text.splice(at..at + removed, inserted.chars());
        let text: String = text.into_iter().collect();
        let error = match name {
            "cluster.toml" => ClusterFile::parse(name, &text, present()).err(),
            _ => read_files(&[(name, text.as_bytes())], None).err(),
        };
        if let Some(error) = error {
            let lines = 1..=text.lines().count() as u32 + 1;
            prop_assert!(error.position.is_some_and(|at| lines.contains(&at.line)), "{error}");
        }
    }
}
