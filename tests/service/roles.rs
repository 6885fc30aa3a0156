//! Who may do what, and how tokens are kept secret.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{CLUSTER, at, gang, show, texts, with};
use crate::harness::Server;

const QUEUES: &str = r#"
[queues.open]
capacity = 50
max_priority = 2

[queues.closed]
capacity = 50
access = { submit = ["@team"], list = "lea", administer = "boss" }
"#;

fn in_queue(queue: &str, request: Value) -> Value {
    with(request, json!({"queue": queue}))
}

#[test]
fn each_role_is_refused_what_it_must_not_do() {
    let server = Server::start(CLUSTER);
    let admin = server.admin();
    admin.submit(gang(1, 0, 1)).is(201);
    let callers = [
        server.caller("resplan_guess"),
        server.enrol("cpu-*", "node"),
        server.enrol("admin", "reader"),
        server.enrol("ana", "user"),
    ];
    let paths = admin.get("/openapi.json").is(200)["paths"].take();
    for (template, operations) in paths.as_object().unwrap() {
        for method in operations.as_object().unwrap().keys() {
            let body = match template.rsplit('/').next().unwrap() {
                "extend" => json!({"by": "1h"}),
                "skip" => json!({"occurrence": at(0)}),
                "move" => json!({"occurrence": at(0), "arrival": at(1)}),
                "end" => json!({}),
                _ => gang(1, 0, 1),
            };
            let path = template.replace("{id}", "1").replace("{name}", "gpu");
            let body = if method == "get" { String::new() } else { body.to_string() };
            let expected = match (method.as_str(), path.as_str()) {
                (_, "/healthz" | "/readyz") => [200; 4],
                ("get", "/v1/tokens") => [401, 403, 403, 403],
                ("get", "/v1/cluster" | "/metrics") => [401, 403, 200, 403],
                ("get", "/v1/reservations/1") => [401, 403, 200, 404],
                ("get", "/v1/reservations" | "/v1/active" | "/v1/timeline" | "/v1/headroom")
                | ("get", "/v1/events" | "/v1/nodes" | "/v1/nodes/gpu" | "/v1/labels")
                | ("get", "/v1/outages" | "/v1/status") => [401, 403, 200, 200],
                ("post", "/v1/reservations") => [401, 403, 403, 201],
                (_, path) if path.starts_with("/v1/reservations/1") => [401, 403, 403, 404],
                (_, path)
                    if ["nodes", "labels", "outages", "tokens"]
                        .iter()
                        .any(|area| path.starts_with(&format!("/v1/{area}"))) =>
                {
                    [401, 403, 403, 403]
                }
                // Whatever else there is must at least want a token.
                _ => {
                    assert_eq!(
                        callers[0].call(&method.to_uppercase(), &path, &[], "").unwrap().0,
                        401,
                        "{path}"
                    );
                    continue;
                }
            };
            let statuses = callers
                .each_ref()
                .map(|caller| caller.call(&method.to_uppercase(), &path, &[], &body).unwrap().0);
            assert_eq!(statuses, expected, "{method} {path}");
        }
    }
    callers[1].post("/v1/nodes/cpu-1/heartbeat", json!({})).is(200);
    assert_eq!(texts(&admin.items("/v1/events"), "by"), ["admin", "ana"]);
}

#[test]
fn queues_say_who_may_submit_list_and_administer() {
    let server = Server::start(&format!("{CLUSTER}{QUEUES}"));
    let member =
        server.admin().post("/v1/tokens", json!({"user": "ana", "groups": ["team"]})).is(201);
    let ana = server.caller(member["token"].as_str().unwrap());
    let [lea, boss, bo] = ["lea", "boss", "bo"].map(|user| server.enrol(user, "user"));
    ana.submit(in_queue("closed", gang(2, 0, 1))).is(201);
    lea.submit(in_queue("closed", gang(1, 1, 2))).is(403);
    assert_eq!(bo.submit(gang(1, 1, 2)).is(201)["queue"], "open");
    bo.put("/v1/reservations/2", in_queue("closed", gang(1, 1, 2))).is(403);

    for path in
        ["/v1/reservations".to_owned(), "/v1/events".to_owned(), format!("/v1/active?at={}", at(0))]
    {
        let sees_it = |caller: &crate::harness::Caller| {
            texts(&caller.items(&path), "id").contains(&"1".to_owned())
        };
        assert_eq!([&ana, &lea, &boss, &bo].map(sees_it), [true, true, true, false], "{path}");
    }
    lea.delete("/v1/reservations/1").is(403);
    boss.delete("/v1/reservations/2").is(404);
    let edited =
        boss.put("/v1/reservations/1", with(gang(1, 0, 1), json!({"priority": 9}))).is(200);
    assert_eq!((&edited["user"], &edited["queue"]), (&json!("ana"), &json!("closed")));
    ana.put("/v1/reservations/1", with(gang(2, 0, 1), json!({"priority": 9}))).is(200);

    bo.submit(with(gang(1, 5, 6), json!({"priority": 2}))).is(201);
    bo.submit(with(gang(1, 5, 6), json!({"priority": 3}))).is(403);
    bo.post("/v1/reservations?user=ana", gang(1, 6, 7)).is(403);
    assert_eq!(
        boss.post("/v1/reservations?user=ana", in_queue("closed", gang(1, 6, 7))).is(201)["user"],
        "ana"
    );
}

#[test]
fn refusals_and_moves_name_only_what_the_caller_may_see() {
    let server = Server::start(CLUSTER);
    let (admin, ana, bo) =
        (server.admin(), server.enrol("ana", "user"), server.enrol("bo", "user"));
    bo.submit(gang(4, 0, 4)).is(201);
    ana.submit(with(gang(4, 0, 1), json!({"name": "secret"}))).is(201);
    let tells = |answer: Value| answer.to_string().contains("secret");
    assert!(tells(ana.submit(gang(1, 0, 1)).is(409)));
    assert!(!tells(bo.submit(gang(1, 0, 1)).is(409)));
    assert!(tells(admin.post("/v1/reservations?user=bo", gang(1, 0, 1)).is(409)));
    assert!(!tells(show(&bo, 5)));
    assert!(tells(admin.get("/v1/events?reservation=1").is(200)));
    assert_eq!(texts(&bo.items("/v1/events?reservation=1"), "kind"), ["accepted", "moved"]);
    assert!(!tells(bo.get("/v1/events").is(200)));
}

#[test]
fn tokens_are_stored_hashed_and_stay_revoked() {
    let mut server = Server::start(CLUSTER);
    let (ana, bo) = (server.enrol("ana", "user"), server.enrol("bo", "user"));
    server.admin().delete("/v1/tokens/2").is(200);
    server.admin().delete("/v1/tokens/1").is(409);
    ana.get("/v1/status").is(401);
    for file in fs::read_dir(server.data()).unwrap().map(|entry| entry.unwrap().path()) {
        assert!(!String::from_utf8_lossy(&fs::read(&file).unwrap()).contains(&bo.token));
        let is_private = fs::metadata(&file).unwrap().permissions().mode() & 0o077 == 0;
        assert!(is_private || file.ends_with("lock"), "{file:?}");
    }
    assert!(!server.log().contains(&bo.token));
    server.restart(&[]).unwrap();
    server.caller(&ana.token).get("/v1/status").is(401);
    assert_eq!(server.caller(&bo.token).get("/v1/status").is(200)["you"]["user"], "bo");
}

#[test]
fn beyond_loopback_it_wants_tls() {
    let mut server = Server::prepare(CLUSTER);
    let refused =
        server.launch(server.command("serve cluster.toml --listen 0.0.0.0:0")).unwrap_err();
    assert!(refused.contains("--behind-proxy"), "{refused}");

    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    fs::write(server.path("cert.pem"), made.cert.pem()).unwrap();
    fs::write(server.path("key.pem"), made.signing_key.serialize_pem()).unwrap();
    server.restart(&["--tls-cert", "cert.pem", "--tls-key", "key.pem"]).unwrap();
    assert!(server.url.starts_with("https://"));
    assert!(server.run("labels --ca-cert cert.pem", 0).contains("gpu"));
    assert!(server.run("labels", 1).contains("certificate"));
}

#[test]
fn the_admins_token_is_not_sent_to_another_server() {
    let (mut home, other) = (Server::start(CLUSTER), Server::start(CLUSTER));
    home.run(&format!("list --server {}", home.url), 0);
    assert!(home.run(&format!("list --server {}", other.url), 1).contains("needs a token"));
    home.process = None;
    assert!(home.run("list", 1).contains("no server is running"));
}
