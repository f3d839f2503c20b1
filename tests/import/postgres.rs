//! One PostgreSQL server that speaks TLS, and wants a password from the user `app`.

use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Daemon, eventually, free_port, program};

pub const PASSWORD: &str = "s3cret";

/// The user `nobody`, since PostgreSQL will not run as root.
const NOBODY: u32 = 65534;

pub struct Postgres {
    pub port: u16,
    pub certificate: PathBuf,
    _daemon: Daemon,
}

/// Writes a certificate for `localhost` that is its own authority, and its key.
pub fn certify(directory: &Path) -> [PathBuf; 2] {
    let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    [("cert.pem", made.cert.pem()), ("key.pem", made.signing_key.serialize_pem())].map(
        |(name, pem)| {
            let file = directory.join(name);
            std::fs::write(&file, pem).unwrap();
            std::fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).unwrap();
            file
        },
    )
}

impl Postgres {
    pub fn start() -> Self {
        let (port, directory) = (free_port(), tempfile::tempdir().unwrap().keep());
        let ([certificate, key], password) = (certify(&directory), directory.join("password"));
        std::fs::write(&password, PASSWORD).unwrap();
        let mut run_as = Vec::new();
        if directory.metadata().unwrap().uid() == 0 {
            for file in [&directory, &certificate, &key, &password] {
                chown(file, Some(NOBODY), Some(NOBODY)).unwrap();
            }
            run_as = vec![
                program("setpriv"),
                format!("--reuid={NOBODY}"),
                format!("--regid={NOBODY}"),
                "--clear-groups".into(),
            ];
        }
        let command = |name, options: &[String]| {
            let data = directory.join("data").display().to_string();
            [&run_as, [program(name), "-D".into(), data].as_slice(), options].concat()
        };

        let options = [
            "--username=app",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--locale=C",
            "--no-sync",
        ];
        let initdb = command("initdb", &options.map(Into::into));
        let made = Command::new(&initdb[0])
            .args(&initdb[1..])
            .arg("--pwfile")
            .arg(password)
            .output()
            .unwrap();
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));

        let options = [
            format!("--port={port}"),
            "--listen_addresses=127.0.0.1".into(),
            "--unix_socket_directories=".into(),
            "--timezone=Asia/Kolkata".into(),
            "--datestyle=SQL,DMY".into(),
            "--ssl=on".into(),
            format!("--ssl_cert_file={}", certificate.display()),
            format!("--ssl_key_file={}", key.display()),
        ];
        let daemon = Daemon::start(&directory, &command("postgres", &options));
        let server = Self { port, certificate, _daemon: daemon };
        eventually("PostgreSQL answers", || server.psql("SELECT 1").status.success());
        server
    }

    pub fn url(&self, host: &str) -> String {
        format!("postgres://app:{PASSWORD}@{host}:{}/postgres", self.port)
    }

    pub fn psql(&self, sql: &str) -> std::process::Output {
        Command::new(program("psql"))
            .args(["--no-psqlrc", "-c", sql, &self.url("127.0.0.1")])
            .output()
            .unwrap()
    }
}
