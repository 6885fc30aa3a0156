//! Measures resplan against its targets, and beside Hadoop's planner. See docs/performance.md.

mod hadoop;
mod load;
mod measure;
mod planning;
mod process;
mod sections;
mod table;
mod workload;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};

use sections::{Bench, Section};

// The one that the `resplan` binary has.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Measures resplan against its targets, and beside Hadoop's planner.
#[derive(Parser)]
#[command(bin_name = "bench/run")]
struct Arguments {
    /// What to run [default: all but `agents`, which `hadoop` includes]
    sections: Vec<Section>,
    /// Compare the agents on this in place of the generated workloads; may be given again
    #[arg(long, num_args = 2, value_names = ["CLUSTER", "REQUESTS"])]
    files: Vec<PathBuf>,
    /// The same, for folders that each hold cluster.toml and requests.jsonl
    #[arg(long, num_args = 1.., value_name = "FOLDER")]
    folders: Vec<PathBuf>,
    /// Run only the workloads and growth cases that have this in their name
    #[arg(long, default_value = "", hide_default_value = true, value_name = "TEXT")]
    only: String,
    /// Generates other workloads of the same kinds
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn run(arguments: Arguments) -> Result<()> {
    let Arguments { mut sections, files, folders, only, seed } = arguments;
    let pairs = files.chunks_exact(2).map(|pair| workload::Files::new(&pair[0], &pair[1]));
    let given = pairs.chain(folders.iter().map(|it| workload::Files::in_folder(it))).collect();
    let own = std::env::current_exe()?;
    // Beside the build and not in /tmp, where a write may never reach a disk.
    let scratch = own.with_file_name(format!("bench-{}", std::process::id()));
    let binary = own.with_file_name("resplan");
    let mut bench = Bench { binary, scratch, given, only, seed, targets: Vec::new() };
    if sections.is_empty() {
        sections.extend(Section::value_variants().iter().filter(|it| **it != Section::Agents));
    }
    fs::create_dir_all(&bench.scratch)?;
    let result = sections.into_iter().try_for_each(|section| bench.run(section));
    bench.print_targets();
    result
        .map_err(|error| format!("{error}\nInputs and logs are in {}", bench.scratch.display()))?;
    Ok(fs::remove_dir_all(&bench.scratch)?)
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
