//! One Redis server. `LOGINBOOK_TEST_REDIS` names the program, which is `redis-server` by default.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use redis::{FromRedisValue, RedisResult, ToRedisArgs, Value};

use super::daemon::{Daemon, eventually, free_port};

pub struct Redis {
    pub port: u16,
    pub directory: PathBuf,
    command: Vec<String>,
    daemon: Mutex<Option<Daemon>>,
    /// For the tests' own commands.
    password: Option<String>,
}

impl Redis {
    /// Starts a server with an append-only file that it never waits for, and these further lines of
    /// configuration.
    pub fn start(configuration: &[&str]) -> Self {
        let defaults =
            ["save \"\"", "appendonly yes", "appendfsync no", "repl-diskless-sync-delay 0"];
        Self::launch(&[&defaults, configuration].concat(), &[])
    }

    /// Starts a server that keeps nothing on disk.
    pub fn forgetful() -> Self {
        Self::start(&["appendonly no"])
    }

    pub fn sentinel(configuration: &[&str]) -> Self {
        Self::launch(configuration, &["--sentinel"])
    }

    fn launch(configuration: &[&str], arguments: &[&str]) -> Self {
        let program =
            std::env::var("LOGINBOOK_TEST_REDIS").unwrap_or_else(|_| "redis-server".into());
        assert!(
            Command::new(&program).arg("--version").output().is_ok(),
            "{program} is not installed; scripts/test installs it"
        );
        let (port, directory) = (free_port(), tempfile::tempdir().unwrap().keep());
        let file = directory.join("redis.conf");
        let lines = configuration.join("\n");
        std::fs::write(
            &file,
            format!(
                "bind 127.0.0.1\nport {port}\ndir {}\nlogfile log\n{lines}\n",
                directory.display()
            ),
        )
        .unwrap();
        let command = [&program, file.to_str().unwrap()]
            .into_iter()
            .chain(arguments.iter().copied())
            .map(Into::into)
            .collect();
        let password =
            configuration.iter().find_map(|line| line.strip_prefix("requirepass ")).map(Into::into);
        let server = Self { port, directory, command, daemon: Mutex::default(), password };
        server.restart();
        server
    }

    pub fn url(&self) -> String {
        let password =
            self.password.as_ref().map(|password| format!(":{password}@")).unwrap_or_default();
        format!("redis://{password}127.0.0.1:{}", self.port)
    }

    /// SIGKILL.
    pub fn kill(&self) {
        self.daemon.lock().unwrap().take().into_iter().for_each(Daemon::kill);
    }

    pub fn restart(&self) {
        self.kill();
        *self.daemon.lock().unwrap() = Some(Daemon::start(&self.directory, &self.command));
        eventually("Redis answers", || self.try_run::<()>("PING").is_ok());
    }

    pub fn connection(&self) -> RedisResult<redis::Connection> {
        redis::Client::open(self.url())?.get_connection()
    }

    pub fn try_run<T: FromRedisValue>(&self, command: impl ToRedisArgs) -> RedisResult<T> {
        redis::Cmd::new().arg(command).query(&mut self.connection()?)
    }

    pub fn run<T: FromRedisValue>(&self, command: impl ToRedisArgs) -> T {
        self.try_run(command).unwrap()
    }

    /// Runs a command that is given as words.
    pub fn say(&self, words: &str) {
        self.run::<Value>(words.split(' ').collect::<Vec<_>>());
    }

    pub fn info(&self, field: &str) -> String {
        let info: String = self.try_run(("INFO", "everything")).unwrap_or_default();
        info.lines()
            .find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))
            .unwrap_or_default()
            .into()
    }

    pub fn is_primary(&self) -> bool {
        self.info("role") == "master"
    }

    pub fn has_replica(&self) -> bool {
        self.info("slave0").contains("state=online")
    }

    /// The keys that match, sorted, each followed by what it holds.
    pub fn contents(&self, pattern: &str) -> Vec<u8> {
        let mut connection = self.connection().unwrap();
        let mut keys: Vec<String> = redis::cmd("KEYS").arg(pattern).query(&mut connection).unwrap();
        keys.sort();
        let mut contents = Vec::new();
        for key in keys {
            let kind: String = redis::cmd("TYPE").arg(&key).query(&mut connection).unwrap();
            let (command, arguments): (_, &[&str]) = match kind.as_str() {
                "string" => ("MGET", &[]),
                "hash" => ("HGETALL", &[]),
                "list" => ("LRANGE", &["0", "-1"]),
                "zset" => ("ZRANGE", &["0", "-1", "WITHSCORES"]),
                other => panic!("{key} is a {other}"),
            };
            let mut items: Vec<Vec<u8>> =
                redis::cmd(command).arg(&key).arg(arguments).query(&mut connection).unwrap();
            // Even a read can change the order of a hash's fields.
            if kind == "hash" {
                items.as_chunks_mut::<2>().0.sort();
            }
            contents.extend([key.into_bytes(), items.join(&b' '), Vec::new()].join(&b'\n'));
        }
        contents
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.kill();
        let _ = std::fs::remove_dir_all(&self.directory);
    }
}
