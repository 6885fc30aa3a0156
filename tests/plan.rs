//! `resplan plan`.

use std::path::Path;
use std::process::Command;

const LAB: [&str; 2] = ["fixtures/lab/cluster.toml", "fixtures/lab/requests.yaml"];

/// How a run ended.
struct Run {
    code: Option<i32>,
    out: String,
    errors: String,
}

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

fn plan_in(folder: &Path, arguments: &[&str], columns: Option<usize>) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_resplan"));
    command.current_dir(folder).arg("plan").args(arguments).env_remove("COLUMNS");
    command.envs(columns.map(|columns| ("COLUMNS", columns.to_string())));
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { code: output.status.code(), out: text(output.stdout), errors: text(output.stderr) }
}

#[test]
fn the_readme_shows_what_the_example_prints() {
    let run = plan_in(root(), &LAB, Some(100));
    assert_eq!((run.code, run.errors.as_str()), (Some(0), ""));
    let readme = std::fs::read_to_string(root().join("README.md")).unwrap();
    let shown = readme.split("```text").nth(1).unwrap().split("```").next().unwrap();
    let mut printed = run.out.lines();
    for line in shown.trim().lines() {
        assert!(printed.any(|printed| printed == line), "`{line}` is not in:\n{}", run.out);
    }
}

#[test]
fn the_report_fits_any_screen() {
    for columns in [30, 45, 60, 75, 80, 132] {
        let run = plan_in(root(), &LAB, Some(columns));
        assert!(run.out.contains("Timeline"));
        for line in run.out.lines() {
            assert!(line.chars().count() <= columns, "wider than {columns}: {line}");
        }
    }
}
