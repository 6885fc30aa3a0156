//! The examples of the README and the manual. Each page is one shell script in an empty home.

mod output;
mod page;

use std::fs;

use crate::harness::Server;
use page::{Example, Kind, Page, root};

#[test]
fn examples_work() {
    run_pages(|page| !page.uses("curl ") && !page.uses("postgres://"), &[]);
}

#[test]
#[ignore = "needs curl and jq"]
fn examples_with_curl_work() {
    run_pages(|page| page.uses("curl "), &[]);
}

/// Runs the pages that use a database, and gives them its URL as `$database`.
pub fn run_with_database(url: &str) {
    run_pages(|page| page.uses("postgres://"), &[("database", url)]);
}

#[test]
fn links_lead_somewhere() {
    for page in Page::all() {
        let path = root().join(&page.name);
        let text = fs::read_to_string(&path).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_anchor = || {
                let text = fs::read_to_string(&target).unwrap().to_lowercase();
                let mut headings = text.lines().filter_map(|line| line.strip_prefix('#'));
                let is_dropped = |it: char| !it.is_alphanumeric() && !"-_ ".contains(it);
                headings.any(|it| it.replace(is_dropped, "").trim().replace(' ', "-") == anchor)
            };
            assert!(
                target.exists() && (anchor.is_empty() || has_anchor()),
                "{}: {link}",
                page.name
            );
        }
    }
}

fn run_pages(is_wanted: impl Fn(&Page) -> bool, variables: &[(&str, &str)]) {
    let pages = Vec::from_iter(Page::all().into_iter().filter(is_wanted));
    assert!(!pages.is_empty());
    let faults = Vec::from_iter(pages.iter().filter_map(|page| run(page, variables).err()));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn run(page: &Page, variables: &[(&str, &str)]) -> Result<(), String> {
    let home = Server::prepare("");
    fs::remove_file(home.path("cluster.toml")).unwrap();
    std::os::unix::fs::symlink(root().join("fixtures"), home.path("fixtures")).unwrap();
    fs::write(home.path(".page"), script(page)).unwrap();
    let mut shell = home.at_home("bash", ".page");
    shell.env("BINARY", env!("CARGO_BIN_EXE_resplan")).envs(variables.iter().copied());
    let ended = shell.output().unwrap();

    let (mut printed, mut last) = (String::new(), 0);
    for Example { line, kind, text } in &page.examples {
        // Nothing after a failed command is run.
        let Ok(own) = fs::read_to_string(home.path(format!(".printed-{line}"))) else { break };
        match kind {
            Kind::Output { ignores_digits } => {
                if !output::is_part_of(text, &printed, *ignores_digits) {
                    return Err(format!("{}:{line}: this is not in\n{printed}", page.name));
                }
            }
            Kind::File(_) => {}
            Kind::Commands | Kind::DryCommands => (printed, last) = (own, *line),
        }
    }
    let errors = String::from_utf8_lossy(&ended.stderr);
    let fault = || format!("{}:{last}: {}\n{printed}{errors}", page.name, ended.status);
    ended.status.success().then_some(()).ok_or_else(fault)
}

fn script(page: &Page) -> String {
    let (mut script, mut replacements) = (include_str!("prelude.sh").to_owned(), Vec::new());
    for Example { line, kind, text } in &page.examples {
        let commands = match kind {
            Kind::Commands => {
                let rules = text.lines().filter_map(|it| it.strip_prefix("# replace "));
                replacements.extend(rules.map(|rule| rule.split_once(" => ").unwrap()));
                let text = replacements
                    .iter()
                    .fold(text.clone(), |text, (old, new)| text.replace(old, new));
                let leaves_home = text.contains("://") || text.contains("sudo ");
                assert!(!leaves_home, "{}:{line}: replace the address, or mark it dry", page.name);
                text
            }
            Kind::DryCommands => text.replace("\\\n", "").lines().map(dry_run).collect(),
            Kind::File(name) => {
                assert!(page.uses(name), "{}:{line}: no command reads {name}", page.name);
                format!("cat >{name} <<'END'\n{text}END\n")
            }
            Kind::Output { .. } => String::new(),
        };
        script += &format!("{{ :\n{commands}}} >.printed-{line}\n");
    }
    script
}

/// What can be checked without running it: resplan's flags, and that a script of ours is there.
fn dry_run(command: &str) -> String {
    let command = command.trim_start_matches("sudo ").split(" #").next().unwrap();
    match command.split_once(' ').unwrap_or((command, "")) {
        ("resplan", arguments) => {
            format!("\"$BINARY\" {} --help\n", arguments.split(" -- ").next().unwrap())
        }
        (program, _) if program.contains('/') => {
            format!("test -x '{}'\n", root().join(program).display())
        }
        _ => String::new(),
    }
}
