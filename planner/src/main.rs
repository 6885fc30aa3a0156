//! The `resplan` command.

mod cli;

// Planning makes many small, short-lived values, and the server frees them on other threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::run()
}
