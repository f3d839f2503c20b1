//! Starts `loginbook serve`, and talks to it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;
use ureq::http::{HeaderMap, Request};

use crate::support::{Place, eventually};

pub const FULL: &str = "full-0123456789abcdef";
pub const READ: &str = "read-0123456789abcdef";
pub const RECORD: &str = "record-0123456789abcdef";

/// Far longer than anything should take, even on a busy machine.
const PATIENCE: Duration = Duration::from_secs(60);

/// The binary, with none of the caller's own settings.
pub fn loginbook() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_loginbook"));
    for setting in ["STORE", "TABLE", "TOKEN", "READ_TOKEN", "RECORD_TOKEN"] {
        command.env_remove(format!("LOGINBOOK_{setting}"));
    }
    command
}

pub struct Service {
    process: Child,
    directory: TempDir,
    agent: ureq::Agent,
    /// `HOST:PORT`.
    pub address: String,
    /// What it printed as it started.
    pub greeting: String,
}

impl Service {
    /// With the three tokens, on a new SQLite file unless `options` name a store.
    pub fn start(options: &[&str]) -> Self {
        let tokens = [
            ("LOGINBOOK_TOKEN", FULL),
            ("LOGINBOOK_READ_TOKEN", READ),
            ("LOGINBOOK_RECORD_TOKEN", RECORD),
        ];
        Self::start_with(&tokens, options)
    }

    pub async fn on(place: &Place) -> Self {
        place.book().await;
        Self::start(&["--store", &place.store, "--table", &place.table])
    }

    pub fn start_with(environment: &[(&str, &str)], options: &[&str]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let mut process = loginbook()
            .args(["serve", "--listen", "127.0.0.1:0"])
            .args(options)
            .env("LOGINBOOK_STORE", directory.path().join("logins.db"))
            .envs(environment.iter().copied())
            .stdout(Stdio::piped())
            .stderr(File::create(directory.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        let mut out = BufReader::new(process.stdout.take().unwrap());
        let mut greeting = String::new();
        while !greeting.contains("Dashboard:") && out.read_line(&mut greeting).unwrap() > 0 {}

        let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0);
        let agent = config.proxy(None).timeout_global(Some(PATIENCE)).build().into();
        let address = greeting.rsplit_once("http://").and_then(|(_, url)| url.split('/').next());
        let address = address.unwrap_or_default().to_owned();
        let service = Self { process, directory, agent, address, greeting };
        assert!(!service.address.is_empty(), "it did not start: {}", service.log());
        service
    }

    /// The SQLite file that it uses by default.
    pub fn file(&self) -> PathBuf {
        self.directory.path().join("logins.db")
    }

    /// Keeps every write to [`Self::file`] waiting until the result is dropped.
    pub fn lock_file(&self) -> rusqlite::Connection {
        let connection = rusqlite::Connection::open(self.file()).unwrap();
        connection.execute_batch("BEGIN IMMEDIATE").unwrap();
        connection
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.directory.path().join("log")).unwrap()
    }

    /// `route` is a method and a path: `GET /healthz`.
    pub fn send(&self, route: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        let (method, path) = route.split_once(' ').unwrap();
        let mut request =
            Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        for &(name, value) in headers {
            request = request.header(name, value);
        }
        let response = match body {
            "" => self.agent.run(request.body(()).unwrap()),
            _ => self.agent.run(request.body(body).unwrap()),
        };
        let (head, body) = response.unwrap().into_parts();
        let text = std::io::read_to_string(body.into_reader()).unwrap();
        Answer { status: head.status.as_u16(), headers: head.headers, text }
    }

    pub fn send_as(&self, token: &str, route: &str, body: &str) -> Answer {
        self.send(route, &[("authorization", &format!("Bearer {token}"))], body)
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send_as(FULL, &format!("GET {path}"), "")
    }

    pub fn write(&self, route: &str, body: Value) -> Answer {
        self.send_as(FULL, route, &body.to_string())
    }

    /// Records logins, which must all be accepted.
    pub fn record(&self, logins: impl Into<Value>) -> Value {
        let answer = self.write("POST /v1/logins", logins.into());
        assert!(!answer.text.contains(r#""status":"#), "{}", answer.text);
        answer.ok()
    }

    /// The value of one series of `/metrics`; 0 if it has not begun.
    pub fn metric(&self, series: &str) -> f64 {
        let text = self.get("/metrics").text;
        let value = text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.map_or(0.0, |value| value.parse().unwrap())
    }

    /// A connection on which `text` has been sent, for what no HTTP client would do.
    pub fn connect(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }

    pub fn terminate(&self) {
        let kill = format!("kill -TERM {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn wait(&mut self) -> ExitStatus {
        eventually("the service exits", || self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    headers: HeaderMap,
    pub text: String,
}

impl Answer {
    /// Empty if absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(
            (self.status, self.header("content-type")),
            (200, "application/json"),
            "{self:?}"
        );
        self.json()
    }

    /// The problem document, which must have this status and mention `cause`.
    #[track_caller]
    pub fn problem(&self, status: u16, cause: &str) -> Value {
        let kind = (self.status, self.header("content-type"));
        assert_eq!(kind, (status, "application/problem+json"), "{self:?}");
        let problem = self.json();
        assert_eq!(problem["status"], status);
        assert!(problem["detail"].as_str().unwrap().contains(cause), "no {cause:?} in {problem}");
        problem
    }

    /// The HTML page, which must have this status.
    #[track_caller]
    pub fn page(self, status: u16) -> String {
        let kind = (self.status, self.header("content-type"));
        assert_eq!(kind, (status, "text/html; charset=utf-8"), "{self:?}");
        self.text
    }
}

/// The head of a request with the full token; `more` is further header lines.
pub fn head(route: &str, more: &str) -> String {
    format!("{route} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {FULL}\r\n{more}\r\n")
}

/// The status of the next answer on a connection.
pub fn status(stream: &mut TcpStream) -> u16 {
    let mut start = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut start).unwrap();
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}

/// One field of each item of an array.
pub fn each(items: &Value, field: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
