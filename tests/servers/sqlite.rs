//! The file and its write-ahead log.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;

use loginbook::{Book, ErrorKind, Fate, Login};

use crate::reference::fill;
use crate::support::*;

fn size(place: &Place, ending: &str) -> u64 {
    fs::metadata(format!("{}{ending}", place.store)).unwrap().len()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_log_stays_in_proportion_to_the_file() {
    let place = Place::new(Kind::Sqlite);
    let book = place.book().await;
    for _ in 0..3000 {
        book.record(Login::named("ann").unwrap()).await.unwrap();
    }
    assert!(size(&place, "") < 1 << 20 && size(&place, "-wal") < 10 << 20);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_log_is_copied_into_the_file_beside_the_writes() {
    const LONG: u64 = 4 << 20;
    let place = Place::new(Kind::Sqlite);
    let book = place.book().await;
    let wordy = |user| {
        let mut login = Login::named(&format!("user {user}")).unwrap();
        // The rows are written again and again, so the log grows and the file need not.
        login.columns.insert("note".into(), fastrand::alphabetic().to_string().repeat(1000));
        login
    };
    while size(&place, "-wal") < LONG + (1 << 19) && size(&place, "") < 1 << 17 {
        record_all(&book, (0..100).map(wordy)).await;
    }
    // Nothing more is written, and SQLite's own checkpoint is not due.
    eventually("the file has the rows", || size(&place, "") > 1 << 17);
}

#[tokio::test]
async fn a_file_that_is_removed_moved_or_replaced_takes_no_more_logins() {
    let (ann, other) = (Login::named("ann").unwrap(), Place::new(Kind::Sqlite));
    let backup = other.book().await;
    fill(&backup).await;
    for fate in ["removed", "moved", "replaced"] {
        let place = Place::new(Kind::Sqlite);
        let (book, elsewhere) = (place.book().await, format!("{}.2", place.store));
        book.record(ann.clone()).await.unwrap();
        match fate {
            "removed" => fs::remove_file(&place.store).unwrap(),
            "moved" => fs::rename(&place.store, &elsewhere).unwrap(),
            _ => {
                let file = rusqlite::Connection::open(&other.store).unwrap();
                file.execute("vacuum into ?", [&elsewhere]).unwrap();
                fs::rename(&elsewhere, &place.store).unwrap();
            }
        }
        let recorded = book.record(ann.clone()).await;
        if fate != "replaced" {
            let error = recorded.unwrap_err();
            assert_eq!((error.kind(), error.fate()), (ErrorKind::NoTable, Fate::NotRecorded));
            assert!(!fs::exists(&place.store).unwrap());
            backup.copy_to(&place.open().await, None).await.unwrap();
            book.record(ann.clone()).await.unwrap();
        }
        // The login is in the file that the path now names, and nothing of the old one is.
        let reopened = place.open().await;
        assert_eq!(reopened.show(who("ann")).await.unwrap().user.login_times, 1, "{fate}");
        assert_eq!(reopened.check().await.map(|it| (it.ok, it.users)), Ok((true, 4)), "{fate}");
        if fate == "moved" {
            assert_eq!(
                Book::open(&elsewhere).await.unwrap().show(1).await.unwrap().user.login_times,
                1
            );
        }
    }
}

#[test]
fn a_backup_in_a_read_only_directory_can_be_read_and_restored() {
    const NOBODY: u32 = 65_534;
    let (backup, restored) = (Place::new(Kind::Sqlite), Place::new(Kind::Sqlite));
    backup.command().args(["record", "ann"]).assert().success();
    let allow = |path: &std::path::Path, mode| {
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap()
    };
    // Root may write anywhere, so it runs these as another user, who needs a way to the program.
    let is_root = backup.directory.path().metadata().unwrap().uid() == 0;
    let program = restored.directory.path().join("loginbook");
    let copied = std::process::Command::new("cp")
        .arg(env!("CARGO_BIN_EXE_loginbook"))
        .arg(&program)
        .status();
    assert!(copied.unwrap().success());
    allow(backup.store.as_ref(), 0o444);
    allow(backup.directory.path(), 0o555);
    allow(restored.directory.path(), 0o777);
    let succeeds = |arguments: &[&str]| {
        let mut command = std::process::Command::new(&program);
        if is_root {
            command.uid(NOBODY);
        }
        command.args(["--store", &backup.store]).args(arguments).output().unwrap().status.success()
    };
    let outcomes =
        [&["show", "ann"][..], &["check"], &["copy", "--to", &restored.store], &["record", "bob"]]
            .map(succeeds);
    allow(backup.directory.path(), 0o755);
    assert_eq!(outcomes, [true, true, true, false]);
}

#[tokio::test]
async fn a_copy_that_sqlite_has_made_goes_back_into_wal_mode() {
    let (place, copy) = (Place::new(Kind::Sqlite), Place::new(Kind::Sqlite));
    fill(&place.book().await).await;
    let open = |place: &Place| rusqlite::Connection::open(&place.store).unwrap();
    open(&place).execute("vacuum into ?", [&copy.store]).unwrap();
    copy.open().await.record(Login::by_id(1)).await.unwrap();
    let mode: String = open(&copy).query_row("pragma journal_mode", [], |row| row.get(0)).unwrap();
    assert_eq!(mode, "wal");
}

#[test]
fn a_malformed_file_gets_advice_that_can_be_followed() {
    let place = Place::new(Kind::Sqlite);
    place.command().args(["record", "ann"]).assert().success();
    let mut bytes = fs::read(&place.store).unwrap();
    bytes[2048..].fill(0xff);
    fs::write(&place.store, bytes).unwrap();
    let output = place.command().arg("check").assert().failure().get_output().clone();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(said.contains("restore a backup") && !said.contains("loginbook check"), "{said}");
}

#[tokio::test]
async fn the_views_are_readable_and_use_the_indexes() {
    let place = Place::new(Kind::Sqlite);
    let mut ann = login("ann", "2024-03-01 10:00:00.5").with_external_id("u1").unwrap();
    ann.columns.insert("team".into(), "un\"ix".into());
    ann.details.ip = Some("192.0.2.1".into());
    record_all(&place.book().await, [ann.clone(), ann.at(time("2024-03-02")).failed()]).await;
    let file = rusqlite::Connection::open(&place.store).unwrap();
    file.execute_batch("insert into login values (9, 'by hand', 2, null)").unwrap();
    let column = |query: &str, column: usize| {
        let mut statement = file.prepare(query).unwrap();
        Vec::from_iter(
            statement
                .query_map([], |row| row.get::<_, String>(column))
                .unwrap()
                .map(Result::unwrap),
        )
    };
    let users = "select concat_ws('|', user_id, external_id, name, login_times, last_login_time, created_time,
        failed_attempts, columns ->> 'team') from login_users";
    assert_eq!(
        column(users, 0),
        ["1|u1|ann|1|2024-03-01 10:00:00.500|2024-03-01 10:00:00.500|1|un\"ix", "9|by hand|2|0"]
    );
    let attempts = "select concat_ws('|', user_id, date(at), failed, ip, agent, method, host) from login_attempts";
    assert_eq!(column(attempts, 0), ["1|2024-03-01|0|192.0.2.1", "1|2024-03-02|1|192.0.2.1"]);
    for filter in [
        "login_attempts where user_id = 1",
        "login_attempts where at >= '2024-03-02'",
        "login_users where external_id = 'u1'",
    ] {
        let plan = column(&format!("explain query plan select * from {filter}"), 3);
        assert!(plan.iter().all(|step| step.starts_with("SEARCH")), "{plan:?}");
    }
}

/// Rows that arrive in no order split pages again and again, which leaves copies of them behind.
#[tokio::test(flavor = "multi_thread")]
async fn erasure_overwrites_the_copies_that_page_splits_left_while_logins_go_on() {
    let place = Place::new(Kind::Sqlite);
    let book = place.book().await;
    let mut users: Vec<_> =
        (0..6000).map(|n| format!("{n:04}-{}", ["leaver", "stayer"][n % 2])).collect();
    fastrand::Rng::with_seed(14).shuffle(&mut users);
    record_all(
        &book,
        users.iter().map(|user| login(user, "2024-03-01").with_external_id(user).unwrap()),
    )
    .await;

    let load = crate::load::Load::start(&place).await;
    let leavers: Vec<_> =
        users.iter().filter(|user| user.ends_with("leaver")).map(|user| who(user)).collect();
    assert_eq!(book.erase(&leavers).await.unwrap().erased.len(), 3000);
    load.flows().await;
    load.finish().await;
    assert!(!contains(&place.stored_bytes(), "leaver"));
    assert_eq!(
        book.top(10_000, None)
            .await
            .unwrap()
            .users
            .iter()
            .filter(|it| it.user.name.as_str().ends_with("stayer"))
            .count(),
        3000
    );
}
