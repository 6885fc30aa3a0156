//! `resplan init`.

use std::fs;

use crate::harness::Server;

#[test]
fn its_files_plan_at_once() {
    let home = Server::prepare("");
    let said = home.run("init new", 0);
    let suggested = said.lines().last().unwrap().trim().strip_prefix("resplan ").unwrap();
    let report = home.run(suggested, 0);
    assert!(report.starts_with("3 requests: 3 accepted"), "{report}");
}

#[test]
fn it_writes_nothing_where_either_file_exists() {
    let home = Server::prepare("mine");
    fs::rename(home.path("cluster.toml"), home.path("requests.toml")).unwrap();
    assert!(home.run("init", 1).contains("requests.toml exists already"));
    assert_eq!(fs::read_to_string(home.path("requests.toml")).unwrap(), "mine");
    assert!(!home.path("cluster.toml").exists());
}
