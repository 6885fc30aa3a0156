//! Reading and writing files.

mod cluster;
mod formats;
mod mistakes;
mod spelling;

use std::path::PathBuf;

use chrono_tz::Tz;
use resplan::input::{InputError, Request, Requests};
use resplan_store::Time;

const BERLIN: Option<Tz> = Some(Tz::Europe__Berlin);

/// The smallest list of stages, in a syntax that is both JSON and YAML.
const STAGES: &str = r#""stages": [{"containers": 1, "duration": "1h", "resources": {"gpu": 1}}]"#;

fn utc(text: &str) -> Time {
    Time::from_datetime(&chrono::DateTime::parse_from_rfc3339(text).unwrap()).unwrap()
}

fn present() -> Time {
    utc("2030-01-01T00:00:00Z")
}

fn fixture_text(name: &str) -> String {
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../fixtures/formats");
    std::fs::read_to_string(folder.join(name)).unwrap()
}

fn read_files(files: &[(&str, &[u8])], now: Option<Time>) -> Result<Requests, InputError> {
    let folder = tempfile::tempdir().unwrap();
    let write = |(name, bytes): &(&str, &[u8])| {
        let path = folder.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        path
    };
    Requests::read(&files.iter().map(write).collect::<Vec<_>>(), BERLIN, now, present())
}

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Vec<Request> {
    let requests = read_files(&[(name, bytes.as_ref())], None);
    requests.unwrap_or_else(|error| panic!("{error}")).items
}

/// The message without the temporary folder.
fn message(mut error: InputError) -> String {
    error.file = PathBuf::from(error.file).file_name().unwrap().display().to_string();
    error.to_string()
}

fn refusal(name: &str, bytes: impl AsRef<[u8]>) -> String {
    message(read_files(&[(name, bytes.as_ref())], None).unwrap_err())
}
