//! Clients that are slow, idle or too many.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use super::CLUSTER;
use crate::harness::{Server, eventually};

const HEALTH: &str = "GET /healthz HTTP/1.1\r\nHost: test\r\n\r\n";

fn send(server: &Server, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(40))).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

fn is_answered(stream: &mut TcpStream) -> bool {
    stream.read(&mut [0; 1000]).is_ok_and(|bytes| bytes > 0)
}

#[test]
fn a_client_that_stalls_is_let_go_and_one_that_waits_for_events_is_not() {
    let server = Server::start_with(CLUSTER, &["--client-timeout", "1s"]);
    let token = format!("Host: test\r\nAuthorization: Bearer {}\r\n", server.admin().token);
    let half_a_body =
        format!("POST /v1/reservations HTTP/1.1\r\n{token}Content-Length: 9\r\n\r\n{{");
    let poll = format!("GET /v1/events?after=0&wait=2s HTTP/1.1\r\n{token}\r\n");
    let cases =
        [("", ""), ("GET /heal", ""), (HEALTH, "200"), (&half_a_body, "408"), (&poll, "200")];
    for (mut stream, status) in cases.map(|(text, status)| (send(&server, text), status)) {
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        assert_eq!(answer.split(' ').nth(1).unwrap_or_default(), status, "{answer}");
    }
}

#[test]
fn a_client_that_reads_nothing_loses_its_place() {
    let server = Server::start_with(CLUSTER, &["--client-timeout", "1s", "--max-connections", "1"]);
    let token = server.admin().token;
    let call = format!("GET /openapi.json HTTP/1.1\r\nAuthorization: Bearer {token}\r\n\r\n");
    let mut deaf = send(&server, &call.repeat(400));
    assert!(is_answered(&mut deaf));
    eventually("another gets in", || is_answered(&mut send(&server, HEALTH)));
}

#[test]
fn connections_past_the_limit_are_closed() {
    let server = Server::start_with(CLUSTER, &["--max-connections", "2"]);
    let mut open = [(); 2].map(|()| send(&server, HEALTH));
    assert!(open.iter_mut().all(is_answered));
    assert!(!is_answered(&mut send(&server, "")));
    drop(open);
    eventually("there is room again", || is_answered(&mut send(&server, HEALTH)));
}

#[test]
fn it_listens_at_a_host_name() {
    let mut server = Server::prepare(CLUSTER);
    server.launch(server.command("serve cluster.toml --listen localhost:0")).unwrap();
    server.run("nodes", 0);
}
