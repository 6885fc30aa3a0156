//! Servers that share a real PostgreSQL. `tests/postgres/run` starts one and runs these.

mod failover;
mod follower;
mod locks;
mod scratch;
mod takeover;

use serde_json::{Value, json};

use crate::harness::{Server, eventually};
use scratch::{Scratch, setting};

const NODES: usize = 4;
const CLUSTER: &str = "nodes = [{ name = 'cpu', count = 4, resources = { vcores = 1 } }]";
/// For tests in which no lease is meant to run out, however busy the machine is.
const LONG_LEASE: [&str; 2] = ["--lease", "10m"];

fn start(store: &Scratch, flags: &[&str]) -> Server {
    Server::start_with(CLUSTER, &[&["--store", &store.url()], flags].concat())
}

fn leads(server: &Server) -> bool {
    server.process.is_some() && server.caller("").get("/readyz").0 == 200
}

/// One node for the whole of that hour.
fn request(name: &str, hour: usize) -> Value {
    let at = |hour: usize| 3_800_000_000_000 + hour as u64 * 3_600_000;
    json!({
        "name": name, "arrival": at(hour), "deadline": at(hour + 1),
        "stages": [{"containers": 1, "duration": "1h", "resources": {"vcores": 1}}],
    })
}

#[test]
#[ignore = "run by tests/postgres/run"]
fn the_examples_of_the_manual_work() {
    crate::manual::run_with_database(&Scratch::default().url());
}

#[test]
#[ignore = "run by tests/postgres/run"]
fn a_standby_sends_clients_to_the_leader_and_takes_over_when_it_stops() {
    let store = Scratch::default();
    let (leader, standby) = (start(&store, &LONG_LEASE), start(&store, &LONG_LEASE));
    let token = leader.admin().token;
    std::fs::write(standby.path("token"), &token).unwrap();
    assert!(leads(&leader) && !leads(&standby));
    standby.caller("").get("/healthz").is(200);

    let call =
        standby.caller("").agent.post(format!("{}/v1/reservations?dry_run=true", standby.url));
    let answer = call.config().max_redirects(0).build().send("{}").unwrap();
    assert_eq!(answer.status(), 307);
    assert_eq!(
        answer.headers()["location"],
        format!("{}/v1/reservations?dry_run=true", leader.url)
    );
    let own = standby.admin().token;
    eventually("the standby's token is valid", || leader.caller(&own).get("/v1/status").0 == 200);
    standby.run("submit --name first -r vcores=1 -d 1h --deadline +9h", 0);

    let both = format!("--server {},{} --token-file token", leader.url, standby.url);
    standby.run(&format!("submit --name second -r vcores=1 -d 1h --deadline +9h {both}"), 0);
    leader.process.as_ref().unwrap().signal("TERM");
    eventually("the standby leads, long before the lease would end", || leads(&standby));
    let listed = standby.run(&format!("list {both}"), 0);
    assert!(listed.contains("first") && listed.contains("second"), "{listed}");
    standby.run(&format!("node --once --name late {both}"), 0);
    assert!(standby.run("nodes", 0).contains("late"));
    assert_eq!(standby.admin().token, own);
}

#[test]
#[ignore = "run by tests/postgres/run"]
fn a_token_is_not_sent_to_a_stranger() {
    use std::io::{BufRead, BufReader, Write};

    let store = Scratch::default();
    let stranger = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", stranger.local_addr().unwrap());
    let (tell, heard) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut call in stranger.incoming().flatten() {
            let lines = BufReader::new(&call).lines().map_while(Result::ok);
            tell.send(lines.take_while(|line| !line.is_empty()).collect::<String>()).ok();
            call.write_all(b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok").ok();
        }
    });
    let leader = start(&store, &LONG_LEASE);
    let token = leader.admin().token;
    let client = resplan::client::Client::new(&format!("{url},{}", leader.url), &token, None);
    client.unwrap().text(&resplan::client::Call::get("/v1/status")).unwrap();
    let calls: Vec<_> = heard.recv().into_iter().chain(heard.try_iter()).collect();
    assert!(calls.iter().all(|call| !call.contains(&token)), "{calls:?}");
}

#[test]
#[ignore = "run by tests/postgres/run"]
fn a_store_is_copied_there_and_back() {
    let (store, mut server) = (Scratch::default(), Server::start(CLUSTER));
    server.admin().submit(request("first", 0)).is(201);
    let mut said = server.run(&format!("copy .local/state/resplan {}", store.url()), 0);
    server.restart(&["--store", &store.url(), "--lease", "10m"]).unwrap();
    server.admin().submit(request("second", 0)).is(201);
    said += &server.run(&format!("copy .local/state/resplan {}", store.url()), 1);
    said += &server.run(&format!("backup saved --store {}", store.url()), 0);
    said += &server.log();

    let (admin, expected) = (server.admin(), server.admin().items("/v1/reservations"));
    server.restart(&["--data", "saved"]).unwrap();
    assert_eq!(server.caller(&admin.token).items("/v1/reservations"), expected);
    assert_eq!(expected.len(), 2);
    assert!(!said.contains(&setting("PASSWORD")), "{said}");
}

#[test]
#[ignore = "run by tests/postgres/run"]
fn a_data_directory_remembers_its_store() {
    let (store, other, mut server) =
        (Scratch::default(), Scratch::default(), Server::start(CLUSTER));
    server.admin().submit(request("first", 0)).is(201);
    let token = server.admin().token;
    let mut said = server.restart(&["--store", &store.url()]).unwrap_err();
    assert!(said.contains("`resplan copy` it first"), "{said}");
    server.run(&format!("copy .local/state/resplan {}", store.url()), 0);
    server.restart(&["--store", &store.url()]).unwrap();

    let mut fresh = start(&store, &[]);
    for server in [&mut server, &mut fresh] {
        let refusals = [
            (server.run("backup new/stale", 1), "with --store"),
            (server.run("copy .local/state/resplan new/stale", 1), "journal is in postgres://"),
            (server.restart(&[]).unwrap_err(), "with --store"),
            (server.restart(&["--store", &other.url()]).unwrap_err(), "is empty"),
        ];
        for (refusal, words) in refusals {
            assert!(refusal.contains(words), "{refusal}");
            said += &refusal;
        }
        assert!(!server.path("new").exists());
    }
    assert!(!fresh.data().join("journal.db").exists());
    assert_eq!(server.admin().token, token);
    assert!(!said.contains(&setting("PASSWORD")), "{said}");
    server.restart(&["--store", &store.url()]).unwrap();
    eventually("it leads again", || leads(&server));

    // As if its database had been dropped and made again.
    let name = |it: &Scratch| it.url().split(['/', '?']).nth(3).unwrap().to_owned();
    let noted = std::fs::read_to_string(fresh.data().join("store")).unwrap();
    std::fs::write(fresh.data().join("store"), noted.replace(&name(&store), &name(&other)))
        .unwrap();
    let refusal = fresh.restart(&["--store", &other.url()]).unwrap_err();
    assert!(refusal.contains("restore it"), "{refusal}");
    assert_eq!(server.admin().items("/v1/reservations").len(), 1);
}

#[test]
#[ignore = "run by tests/postgres/run"]
fn a_password_comes_from_the_environment_and_is_never_printed() {
    let (url, password) = (Scratch::default().url(), setting("PASSWORD"));
    let mut server = Server::prepare(CLUSTER);
    let wrong = url.replace(&password, &format!("{password}x"));
    let mut said = server.restart(&["--store", &wrong, "--log-level", "trace"]).unwrap_err();
    assert!(said.contains("password authentication failed"), "{said}");
    said += &server.run(&format!("copy {} elsewhere", url.replace("://", ":/")), 2);
    let help = server.command("serve --help").env("RESPLAN_STORE", &url).output().unwrap();
    said += &String::from_utf8(help.stdout).unwrap();

    let mut serve =
        server.command("serve cluster.toml --listen 127.0.0.1:0 --lease 10m --log-level trace");
    serve
        .env("RESPLAN_STORE", url.replace(&format!(":{password}"), ""))
        .env("PGPASSWORD", &password);
    server.launch(serve).unwrap();
    server.admin().submit(request("first", 0)).is(201);
    said += &server.log();
    assert!(!said.contains(&password), "{said}");
}

#[test]
#[ignore = "run by tests/postgres/run"]
fn changes_past_a_users_limit_are_refused_while_the_others_wait() {
    const LIMIT: usize = 256;
    let store = Scratch::default();
    let server = start(&store, &LONG_LEASE);
    let (ana, bo) = (server.enrol("ana", "user"), server.enrol("bo", "user"));
    // The writer stalls in a commit, and only once that has begun do changes pile up behind it.
    let lock = store.lock("fence");
    let (tell, answers) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        let stalled = scope.spawn(|| bo.submit(request("stalled", 0)));
        eventually("the writer stalls", || store.has_waiter("fence"));
        for hour in 0..=LIMIT {
            let (ana, tell) = (&ana, tell.clone());
            scope.spawn(move || tell.send(ana.submit(request("job", hour))).unwrap());
        }
        let refusal = answers.recv().unwrap().is(429);
        assert_eq!(refusal["error"], "ana has 256 changes waiting, which is the limit");
        bo.post("/v1/reservations?dry_run=true", request("other", 0)).is(200);
        drop(lock);
        stalled.join().unwrap().is(201);
    });
    assert_eq!(answers.try_iter().filter(|answer| answer.0 == 201).count(), LIMIT);
    ana.submit(request("later", 0)).is(201);
}
