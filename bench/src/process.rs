//! The `resplan` binary and other programs, run as users run them. Memory is read from Linux's /proc.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::Result;
use crate::load::Target;

/// What a whole process took.
pub struct Cost {
    /// By the wall clock.
    pub time: Duration,
    pub peak_bytes: u64,
}

/// Runs `command` to its end, and throws away what it prints.
pub fn cost(command: &mut Command) -> Result<Cost> {
    let (start, mut peak_bytes) = (Instant::now(), 0);
    let mut child = command.stdout(Stdio::null()).spawn()?;
    loop {
        match child.try_wait()? {
            Some(status) if status.success() => {
                return Ok(Cost { time: start.elapsed(), peak_bytes });
            }
            Some(status) => return Err(format!("{command:?} ended with {status}").into()),
            None => peak_bytes = peak_memory(&child).unwrap_or(peak_bytes),
        }
        sleep(Duration::from_millis(2));
    }
}

/// The most that `child` has had resident; `None` once it has ended.
fn peak_memory(child: &Child) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).ok()?;
    let kibibytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

/// What `command` prints, if it succeeds.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("cannot run {program}: {error}"))?;
    if !output.status.success() {
        return Err(
            format!("{program} failed:\n{}", String::from_utf8_lossy(&output.stderr)).into()
        );
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// The address in the first line that a server prints.
pub fn first_url(child: &mut Child) -> Result<String> {
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().ok_or("its output is not piped")?).read_line(&mut line)?;
    let url = line.split_whitespace().find(|word| word.starts_with("http://"));
    Ok(url.ok_or("the server did not start")?.trim_end_matches([',', '.', ';']).to_owned())
}

/// A `resplan serve` with default settings on loopback. Dropping it kills it, as a crash would.
pub struct Server {
    child: Child,
    pub target: Target,
    pub data: PathBuf,
}

impl Server {
    /// Keeps its files in `folder`, and takes up whatever an earlier server left there.
    pub fn start(binary: &Path, folder: &Path, cluster: &str) -> Result<Self> {
        let (file, data) = (folder.join("cluster.toml"), folder.join("data"));
        fs::create_dir_all(folder)?;
        fs::write(&file, cluster)?;
        let mut command = Command::new(binary);
        command.arg("serve").arg(file).args(["--listen", "127.0.0.1:0", "--data"]).arg(&data);
        let child =
            command.stdout(Stdio::piped()).stderr(File::create(folder.join("log"))?).spawn()?;
        let mut server = Self { child, target: Target::default(), data };
        server.target.url = first_url(&mut server.child)?;
        let token = fs::read_to_string(server.data.join("admin.token"))?;
        server.target.token = Some(token.trim().to_owned());
        Ok(server)
    }

    pub fn peak_bytes(&self) -> u64 {
        peak_memory(&self.child).unwrap_or(0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
