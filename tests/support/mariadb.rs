//! One MariaDB server, with an empty database `app` that `root` may use without a password.

use std::net::TcpStream;
use std::process::Command;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, OptsBuilder};

use super::daemon::{Daemon, eventually, free_port, program};

pub struct MariaDb {
    pub port: u16,
    _daemon: Daemon,
}

impl MariaDb {
    /// Starts a server with these further options, such as `--innodb-buffer-pool-size=1G`.
    pub fn start(options: &[&str]) -> Self {
        let (port, directory) = (free_port(), tempfile::tempdir().unwrap().keep());
        let path = |name: &str| directory.join(name).display().to_string();
        // The server refuses to run as root unless it is told to.
        let user =
            String::from_utf8(Command::new("id").arg("-un").output().unwrap().stdout).unwrap();
        let common = [
            "--no-defaults".into(),
            format!("--user={}", user.trim()),
            format!("--datadir={}", path("data")),
        ];
        let installed = Command::new(program("mariadb-install-db"))
            .args(&common)
            .args(["--auth-root-authentication-method=normal", "--skip-test-db"])
            .output()
            .unwrap();
        assert!(installed.status.success(), "{}", String::from_utf8_lossy(&installed.stderr));

        std::fs::write(path("init.sql"), "CREATE DATABASE app CHARACTER SET utf8mb4;\n").unwrap();
        let own = [
            "--bind-address=127.0.0.1".into(),
            format!("--port={port}"),
            format!("--socket={}", path("socket")),
            format!("--init-file={}", path("init.sql")),
        ];
        let command = [program("mariadbd")].into_iter().chain(common).chain(own);
        let command: Vec<_> = command.chain(options.iter().map(|&option| option.into())).collect();
        let daemon = Daemon::start(&directory, &command);
        eventually("MariaDB listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { port, _daemon: daemon }
    }

    pub fn url(&self) -> String {
        format!("mysql://root@127.0.0.1:{}/app", self.port)
    }

    /// A connection over TCP.
    pub async fn connect(&self) -> Conn {
        let options = OptsBuilder::from_opts(Opts::from_url(&self.url()).unwrap());
        Conn::new(options.prefer_socket(false)).await.unwrap()
    }

    /// Runs one or more statements.
    pub async fn run(&self, sql: &str) {
        let mut connection = self.connect().await;
        connection.query_drop(sql).await.unwrap();
        connection.disconnect().await.unwrap();
    }
}
