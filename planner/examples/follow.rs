//! How any scheduler can follow a resplan server: `cargo run --example follow URL`, with a reader's
//! token in `RESPLAN_TOKEN`. It prints the entitlements whenever they may have changed.

use std::error::Error;

use chrono::DateTime;
use serde_json::Value;

/// Calls `enforce` with the entitlements, and again after each change, until it returns false.
pub fn follow(
    url: &str,
    token: &str,
    mut enforce: impl FnMut(&Value) -> bool,
) -> Result<(), Box<dyn Error>> {
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let get = |path: &str| -> Result<Value, Box<dyn Error>> {
        let call = agent.get(format!("{url}{path}"));
        let response = call.header("Authorization", format!("Bearer {token}")).call()?;
        Ok(serde_json::from_reader(response.into_body().into_reader())?)
    };
    loop {
        let entitlements = get("/v1/entitlements")?;
        if !enforce(&entitlements) {
            return Ok(());
        }
        // Sleep until the next planned change, unless an event comes first.
        let time = |field: &str| DateTime::parse_from_rfc3339(entitlements[field].as_str()?).ok();
        let steady = time("until").zip(time("at")).map(|(until, at)| until - at);
        let millis = steady.map_or(60_000, |steady| steady.num_milliseconds());
        get(&format!("/v1/events?after={}&wait={millis}ms", entitlements["last_event"]))?;
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let url = std::env::args().nth(1).ok_or("give the server's URL")?;
    follow(&url, &std::env::var("RESPLAN_TOKEN")?, |entitlements| {
        println!("{entitlements}");
        true
    })
}
