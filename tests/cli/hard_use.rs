//! Processes that are killed, and a disk that fills.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use loginbook::{Login, Period};

use crate::support::*;
use crate::{json, run};

each_store!(a_killed_record_counts_once_when_retried, killed_work_finishes_when_run_again);

/// Runs a command again and again, killing it ever later, until it gets to its end.
fn through_kills(place: &Place, arguments: &str, mut after_kill: impl FnMut()) {
    let mut life = Duration::from_millis(2);
    loop {
        let mut child = place
            .process()
            .args(arguments.split_whitespace())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let began = Instant::now();
        while began.elapsed() < life && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_micros(200));
        }
        child.kill().unwrap();
        match child.wait().unwrap().code() {
            // A panic is 101. Others say that the run before was killed with its work done.
            Some(status) => return assert!(status <= 2, "{arguments} ended with {status}"),
            None => after_kill(),
        }
        life = life.mul_f64(1.3 + fastrand::f64() * 0.4);
    }
}

async fn a_killed_record_counts_once_when_retried(place: Place) {
    drop(place.command());
    for event in 0..10 {
        through_kills(&place, &format!("record user{} --event-id {event}", event % 5), || {});
    }
    let top = json(&place, "top");
    assert_eq!(
        top["users"]
            .as_array()
            .unwrap()
            .iter()
            .map(|user| user["login_times"].as_u64().unwrap())
            .collect::<Vec<_>>(),
        [2; 5]
    );
    run(&place, "check").success();
}

async fn killed_work_finishes_when_run_again(place: Place) {
    let book = place.book().await;
    let lines = (0..3000)
        .map(|i| format!("user{},2024-03-{:02}T{:02}:00:00Z\n", i % 1000, i % 28 + 1, i % 24));
    std::fs::write(
        place.directory.path().join("logins.csv"),
        format!("name,at\n{}", lines.collect::<String>()),
    )
    .unwrap();
    through_kills(&place, "import logins.csv", || {});
    let everyone = async |book: &loginbook::Book| {
        book.top_in(Period::default(), 5000, None).await.unwrap().page.users
    };
    let imported = everyone(&book).await;
    assert!(
        imported.len() == 1000
            && imported
                .iter()
                .all(|listed| listed.user.login_times == 3 && listed.logins == Some(3))
    );

    let target = Place::new(place.kind);
    let layout = target.layout().map(|layout| format!("--layout {layout}")).unwrap_or_default();
    through_kills(
        &place,
        &format!("copy --to {} --to-table {} {layout}", target.store, target.table),
        || {
            let output =
                target.process().args(["top", "-n", "5000", "--format", "csv"]).output().unwrap();
            assert!(
                output.status.code() == Some(3)
                    || output.stdout.iter().filter(|&&byte| byte == b'\n').count() == 1001
            );
        },
    );
    assert_eq!(everyone(&target.open().await).await, imported);

    let leavers: Vec<_> = (0..500).map(|i| format!("user{i}")).collect();
    through_kills(&place, &format!("erase --yes {}", leavers.join(" ")), || {});
    assert_eq!(everyone(&book).await.len(), 500);
    assert!(!contains(&place.stored_bytes(), "user499"));

    for node in place.nodes() {
        node.run::<Vec<String>>(("KEYS", format!("{}:_*recent", place.table)))
            .iter()
            .for_each(|key| node.run(("DEL", key)));
    }
    through_kills(&place, "check --repair", || {});
    book.record(Login::named("user999").unwrap()).await.unwrap();
    assert_eq!(book.recent(5000, None).await.unwrap().users.len(), 500);
    assert_sound(&book).await;
}

/// A limit on the size of files stands in for a full disk, which a test cannot have without root.
#[test]
fn a_full_disk_loses_nothing_that_was_acknowledged() {
    let place = Place::new(Kind::Sqlite);
    run(&place, "init --history 100").success();
    let record = |user: usize| {
        let mut shell = Command::new("sh");
        shell.args([
            "-c",
            r#"trap '' XFSZ; ulimit -f 200; exec "$@""#,
            "sh",
            env!("CARGO_BIN_EXE_loginbook"),
            "--store",
            &place.store,
        ]);
        shell
            .args(["record", &format!("user{user}"), "--agent", &"x".repeat(1000)])
            .output()
            .unwrap()
    };
    let (acknowledged, refusal) = (0..500)
        .map(|user| (user, record(user)))
        .find(|(_, output)| !output.status.success())
        .unwrap();
    assert_eq!(refusal.status.code(), Some(3));
    let users = json(&place, "check")["users"].as_u64().unwrap() as usize;
    assert!(
        users == acknowledged
            || users == acknowledged + 1 && contains(&refusal.stderr, "uncertain")
    );
}
