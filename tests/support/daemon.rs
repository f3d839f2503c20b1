//! Server processes that cannot outlive the tests.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// A shell waits on a pipe from this process and kills the server when it closes. That covers a
/// server in a `static`, which is never dropped, and a test run that is itself killed.
pub struct Daemon(Child);

const WATCH: &str = r#"scratch=$1; shift; "$@" </dev/null & server=$!
    read -r wish; kill -9 $server; wait $server; [ "$wish" = keep ] || rm -rf "$scratch""#;

impl Daemon {
    /// Runs `command`, and removes the directory `scratch` after it.
    pub fn start(scratch: &std::path::Path, command: &[String]) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", WATCH, "sh"]).arg(scratch).args(command);
        Self(
            shell
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    }

    /// SIGKILL, keeping the server's files.
    pub fn kill(mut self) {
        std::io::Write::write_all(self.0.stdin.as_mut().unwrap(), b"keep\n").unwrap();
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

/// Below the range that outgoing connections use, so that it is still free after a restart.
pub fn free_port() -> u16 {
    static TAKEN: std::sync::Mutex<Vec<u16>> = std::sync::Mutex::new(Vec::new());
    let mut taken = TAKEN.lock().unwrap();
    let mut ports = std::iter::repeat_with(|| fastrand::u16(10_000..32_000));
    let port = ports
        .find(|port| !taken.contains(port) && TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap();
    taken.push(port);
    port
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(90), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Finds a server's program on the `PATH`, or where Debian keeps those that users do not run.
pub fn program(name: &str) -> String {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let places = std::env::split_paths(&path)
        .chain(["/usr/sbin".into()])
        .chain(versions.map(|version| version.path().join("bin")));
    let found = places.map(|place| place.join(name)).find(|file| file.is_file());
    found
        .unwrap_or_else(|| panic!("{name} is not installed; scripts/test installs it"))
        .display()
        .to_string()
}
