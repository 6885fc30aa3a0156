//! `resplan init`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::Failure;

const FILES: [(&str, &str); 2] = [
    ("cluster.toml", include_str!("cluster.toml")),
    ("requests.toml", include_str!("requests.toml")),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to write them [default: here]
    directory: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let directory = arguments.directory.clone().unwrap_or_default();
    let files = FILES.map(|(name, text)| (directory.join(name), text));
    let cannot =
        |path: &Path, error| Failure::Other(format!("cannot write {}: {error}", path.display()));
    if let Some((path, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        let problem = format!("{} exists already, so nothing was written", path.display());
        return Err(Failure::Other(problem));
    }
    fs::create_dir_all(&directory).map_err(|error| cannot(&directory, error))?;
    for (path, text) in &files {
        let written = File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(|error| cannot(path, error))?;
    }
    let [cluster, requests] = files.each_ref().map(|(path, _)| path.display());
    writeln!(
        io::stdout(),
        "Wrote {cluster} and {requests}. Try:\n  resplan plan {cluster} {requests}"
    )?;
    Ok(ExitCode::SUCCESS)
}
