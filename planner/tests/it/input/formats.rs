use resplan::input::RequestBody;
use resplan_store::{Definition, Duration, Interpreter, Invalid, Resources, Stage};

use super::*;

const FIXTURES: [&str; 4] = ["requests.jsonl", "requests.json", "requests.toml", "requests.yaml"];

fn reference() -> Vec<Request> {
    read("requests.jsonl", fixture_text("requests.jsonl"))
}

#[test]
fn every_field_reaches_the_definition() {
    let size = |amounts: &[(&str, i64)]| Resources::new(amounts.iter().copied()).unwrap();
    let prepare = Stage {
        gang: 1,
        labels: Some("ALL".parse().unwrap()),
        ..Stage::gang(40, size(&[("memory", 8192), ("vcores", 2)]), Duration::minutes(30))
    };
    let big = size(&[("memory", 262_144), ("vcores", 48), ("gpu", 8)]);
    let train = Stage { same_partition: true, ..Stage::gang(2, big, Duration::hours(3)) };
    let expected = Definition {
        user: "zoë".into(),
        queue: Some("research".into()),
        labels: Some("a100 || h100".parse().unwrap()),
        arrival: Some(utc("2030-03-01T00:00:00Z")),
        interpreter: Interpreter::Order,
        ..Definition::new("finetune", utc("2030-03-01T12:00:00Z"), vec![prepare, train])
    };
    let requests = reference();
    assert_eq!(requests[0].definition, expected);
    let invoices = &requests[1].definition;
    assert_eq!((invoices.movable, invoices.priority), (false, 3));
    assert_eq!(*invoices.stages[1].after, ["extract"]);
}

#[test]
fn every_format_reads_the_same_however_it_is_saved_or_named() {
    let expected = reference();
    for name in FIXTURES {
        let text = fixture_text(name);
        let marked = format!("\u{feff}{text}");
        let saved = [
            text.clone().into_bytes(),
            text.replace('\n', "\r\n").into_bytes(),
            format!("\n \n{}", text.replace('\n', "\n\n")).into_bytes(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            marked.into_bytes(),
        ];
        for bytes in saved {
            for name in [name, &name.to_uppercase(), "requests.txt"] {
                assert_eq!(read(name, &bytes), expected, "{name}");
            }
        }
    }
}

#[test]
fn a_file_holds_one_request_or_many() {
    let one = format!(r#"{{"deadline": "+2h", {STAGES}}}"#);
    let cases = [
        ("a.json", String::new(), 0),
        ("a.json", one.clone(), 1),
        ("a.json", format!("{one}{one}\n\u{feff}[{one}]"), 3),
        ("a.json", format!(r#"{{"requests": [{one}, {one}]}}"#), 2),
        ("a.yml", format!("---\n- {one}\n- {one}\n---\n{one}\n---\n"), 3),
        ("a.yml", format!("requests:\n- {one}\n- {one}"), 2),
        (
            "a.toml",
            "deadline = '+2h'\n[[stages]]\ncontainers = 1\nduration = '1h'\nresources.gpu = 1"
                .into(),
            1,
        ),
    ];
    for (name, text, count) in cases {
        let names: Vec<_> = read(name, &text).into_iter().map(|r| r.definition.name).collect();
        assert_eq!(
            names,
            (1..=count).map(|n| format!("request-{n}")).collect::<Vec<_>>(),
            "{text}"
        );
    }
}

#[test]
fn yaml_keeps_text_as_typed_and_follows_anchors() {
    let text = "
- &first
  Name: 1.10
  labels: no
  deadline: +2h
  interpreter: Order_No_Gap
  movable: No
  queue:
  stages: [{containers: '2', duration: 1h, resources: {gpu: 1.0}}]
- {<<: *first, Name: '007'}";
    let [first, second] = read("a.yaml", text).try_into().unwrap();
    let first = first.definition;
    assert_eq!((first.name.as_str(), first.labels.as_ref().unwrap().as_str()), ("1.10", "no"));
    assert_eq!((first.interpreter, first.movable), (Interpreter::OrderNoGap, false));
    assert_eq!(
        (&first.queue, first.arrival, &*first.user),
        (&None, None, Definition::DEFAULT_USER)
    );
    assert_eq!(second.definition, Definition { name: "007".into(), ..first });
}

#[test]
fn relative_times_count_from_submitted_else_from_the_start() {
    let plain = format!(r#"{{"deadline": "+2h", {STAGES}}}"#);
    let replayed = format!(
        r#"{{"submitted": "2031-01-02T00:00Z", "deadline": "+2h", {STAGES}}}
           {{"submitted": "2031-01-01T00:00Z", "deadline": "+2h", {STAGES}}}"#
    );
    let files = [("a.json", plain.as_bytes()), ("b.json", replayed.as_bytes())];
    let (earliest, now) = (utc("2031-01-01T00:00:00Z"), utc("2030-06-01T00:00:00Z"));
    for (now, start) in [(None, earliest), (Some(now), now)] {
        let requests = read_files(&files, now).unwrap();
        let deadlines: Vec<_> = requests.items.iter().map(|r| r.definition.deadline).collect();
        let bases = [start, earliest + Duration::days(1), earliest];
        assert_eq!(requests.start, start);
        assert_eq!(deadlines, bases.map(|base| base + Duration::hours(2)));
    }
    assert_eq!(read_files(&files[..1], None).unwrap().start, present());
}

#[test]
fn a_later_fault_is_traced_to_its_file_and_line() {
    let texts = FIXTURES.map(fixture_text);
    let mut files: Vec<_> = FIXTURES.into_iter().zip(texts.iter().map(String::as_bytes)).collect();
    files.insert(1, ("empty.json", b""));
    let mut requests = read_files(&files, None).unwrap();
    requests.items.clear();
    for (number, (name, text)) in FIXTURES.iter().zip(&texts).enumerate() {
        let invalid = Invalid::new("wrong").inside("labels").inside(1).inside("stages");
        let error = requests.locate(2 * number + 1, invalid);
        let at = error.position.unwrap();
        let line = text.lines().nth(at.line as usize - 1).unwrap();
        let from_there: String = line.chars().skip(at.column as usize - 1).collect();
        assert!(from_there.trim_start_matches('"').starts_with("labels"), "{error}");
        assert!(from_there.contains("!ssd") && error.file.ends_with(name), "{error}");
    }
}

#[test]
fn a_request_that_is_written_reads_back_equal() {
    let mut requests = reference();
    requests[0].submitted = Some(utc("2030-01-01T00:00:00.250Z"));
    requests[0].definition.labels = Some("".parse().unwrap());
    for request in requests {
        let json = serde_json::to_vec(&RequestBody::from(&request)).unwrap();
        assert_eq!(RequestBody::read_json(&json, None, Time::EPOCH).unwrap(), request);
        let body: RequestBody = serde_json::from_slice(&json).unwrap();
        assert_eq!(body.to_request(None, Time::EPOCH).unwrap(), request);
    }
}

#[test]
fn a_series_is_read_and_written_with_its_zone_skips_and_end() {
    for (typed, rule) in [("rrule:freq=weekly;count=8", "FREQ=WEEKLY;COUNT=8"), ("6 hours", "6h")] {
        let text = format!(
            "{{repeat: '{typed}', timezone: Asia/Tokyo, arrival: 2030-03-01 09:00, \
             deadline: 2030-03-01 11:00, skip: [2030-03-08 09:00], {STAGES}}}"
        );
        let mut definition = read("a.yaml", text).remove(0).definition;
        let series = definition.repeat.as_mut().unwrap();
        assert_eq!((&*series.rule.to_string(), series.timezone), (rule, Some(Tz::Asia__Tokyo)));
        assert_eq!(series.skip, [utc("2030-03-08T00:00:00Z")].into());

        **series = series.ending_before(utc("2030-04-01T00:00:00.5Z"));
        let json = serde_json::to_vec(&RequestBody::from(&definition)).unwrap();
        assert_eq!(RequestBody::read_json(&json, None, present()).unwrap().definition, definition);
    }
}
