//! A real `resplan serve` on a port of its own, and callers for it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;
use ureq::http::Request;

/// A process that is killed when this is dropped.
pub struct Process(pub Child);

impl Process {
    /// Sends a signal such as `TERM`.
    pub fn signal(&self, name: &str) {
        let command = format!("kill -{name} {}", self.0.id());
        assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// A server with a home directory of its own, which holds `cluster.toml` and its data.
pub struct Server {
    pub process: Option<Process>,
    pub url: String,
    home: TempDir,
}

impl Server {
    pub fn start(cluster: &str) -> Self {
        Self::start_with(cluster, &[])
    }

    pub fn start_with(cluster: &str, flags: &[&str]) -> Self {
        let mut server = Self::prepare(cluster);
        server.restart(flags).unwrap();
        server
    }

    /// A server that has not been started.
    pub fn prepare(cluster: &str) -> Self {
        let server = Self { process: None, url: String::new(), home: TempDir::new().unwrap() };
        fs::write(server.path("cluster.toml"), cluster).unwrap();
        server
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn data(&self) -> PathBuf {
        self.path(".local/state/resplan")
    }

    /// The binary, at home beside this server, with the words of `line` as its arguments.
    pub fn command(&self, line: &str) -> Command {
        self.at_home(env!("CARGO_BIN_EXE_resplan"), line)
    }

    /// Runs a [command](Self::command) that must exit with `code`, and returns all that it printed.
    #[track_caller]
    pub fn run(&self, line: &str, code: i32) -> String {
        let output = self.command(line).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{line}: {text}");
        text
    }

    pub fn at_home(&self, program: &str, line: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("HOME", self.home.path()).current_dir(self.home.path());
        command.args(line.split_whitespace());
        command
    }

    /// Kills the server outright if it runs, and starts it. If it does not start, returns its log.
    pub fn restart(&mut self, flags: &[&str]) -> Result<(), String> {
        let mut command = self.command("serve cluster.toml --listen 127.0.0.1:0");
        command.args(flags);
        self.launch(command)
    }

    pub fn launch(&mut self, mut command: Command) -> Result<(), String> {
        self.process = None;
        let log = File::create(self.path("log")).unwrap();
        let mut process = Process(command.stdout(Stdio::piped()).stderr(log).spawn().unwrap());
        let mut line = String::new();
        BufReader::new(process.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let Some(url) = line.split_whitespace().last() else {
            assert!(!process.0.wait().unwrap().success());
            return Err(self.log());
        };
        (self.url, self.process) = (url.to_owned(), Some(process));
        Ok(())
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap()
    }

    pub fn caller(&self, token: &str) -> Caller {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent = config.timeout_global(Some(PATIENCE)).build().into();
        Caller { agent, url: self.url.clone(), token: token.trim().to_owned() }
    }

    pub fn admin(&self) -> Caller {
        self.caller(&fs::read_to_string(self.data().join("admin.token")).unwrap())
    }

    /// A caller with a new token.
    pub fn enrol(&self, user: &str, role: &str) -> Caller {
        let token = self.admin().post("/v1/tokens", json!({"user": user, "role": role})).is(201);
        self.caller(token["token"].as_str().unwrap())
    }
}

/// Someone with a token. After a restart the server has another port, so make a new one.
#[derive(Clone)]
pub struct Caller {
    pub agent: ureq::Agent,
    pub url: String,
    pub token: String,
}

/// A status, and a body: JSON if it is that, else its text.
#[derive(Debug)]
pub struct Reply(pub u16, pub Value);

impl Reply {
    /// The body, if the status is as expected.
    #[track_caller]
    pub fn is(self, status: u16) -> Value {
        assert_eq!(self.0, status, "{}", self.1);
        self.1
    }
}

impl Caller {
    pub fn call(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<Reply, ureq::Error> {
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let request = request.header("Authorization", format!("Bearer {}", self.token));
        let mut response = self.agent.run(request.body(body).unwrap())?;
        let text = response.body_mut().with_config().read_to_string()?;
        Ok(Reply(
            response.status().as_u16(),
            serde_json::from_str(&text).unwrap_or(Value::String(text)),
        ))
    }

    pub fn get(&self, path: &str) -> Reply {
        self.call("GET", path, &[], "").unwrap()
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.call("POST", path, &[], &body.to_string()).unwrap()
    }

    pub fn put(&self, path: &str, body: Value) -> Reply {
        self.call("PUT", path, &[], &body.to_string()).unwrap()
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.call("DELETE", path, &[], "").unwrap()
    }

    /// The `items` at `path`.
    #[track_caller]
    pub fn items(&self, path: &str) -> Vec<Value> {
        self.get(path).is(200)["items"].as_array().unwrap().clone()
    }

    pub fn submit(&self, request: Value) -> Reply {
        self.post("/v1/reservations", request)
    }
}

const PATIENCE: Duration = Duration::from_secs(90);

/// Waits until `holds`, for long enough that a busy machine does not fail a test.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "it never came to pass that {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
