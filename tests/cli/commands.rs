//! Output and exit status.

use std::io::Read;
use std::process::Stdio;

use serde_json::json;

use crate::support::*;
use crate::{json, run, stdout};

each_store!(
    json_has_the_documented_shapes,
    bad_input_names_its_cause_and_writes_nothing,
    fifty_processes_make_one_user,
    every_command_takes_an_external_id,
);

async fn json_has_the_documented_shapes(place: Place) {
    let ann = json!({"user_id": 1, "external_id": null, "name": "ann", "login_times": 1, "last_login_time": "2024-03-01T09:00:00Z",
        "created_time": "2024-03-01T09:00:00Z", "failed_attempts": 0, "columns": {}});
    let with = |more: serde_json::Value| {
        serde_json::Value::Object(
            ann.as_object()
                .unwrap()
                .clone()
                .into_iter()
                .chain(more.as_object().unwrap().clone())
                .collect(),
        )
    };
    assert_eq!(
        json(&place, "--tz Europe/Paris record ann --at 2024-03-01T10:00 --ip 192.0.2.1"),
        json!({"user": ann, "previous_login_time": null, "previous_failed_attempts": 0, "created": true, "duplicate": false})
    );
    assert_eq!(json(&place, "record nobody --failed")["user"], json!(null));
    assert_eq!(json(&place, "show --id 1"), with(json!({"rank": 1})));
    assert_eq!(json(&place, "recent"), json!({"users": [ann], "next": null}));
    assert_eq!(json(&place, "dormant --for 90d"), json!({"users": [ann], "next": null}));
    assert_eq!(
        json(&place, "dormant --for 90d --as-of 2024-04-01"),
        json!({"users": [], "next": null})
    );
    assert_eq!(
        json(&place, "top --since 2024-03-01")["users"],
        json!([with(json!({"rank": 1, "logins": 1}))])
    );
    assert_eq!(
        json(&place, "activity --by month"),
        json!({"periods": [{"start": "2024-03-01", "active_users": 1, "logins": 1}], "active_users": 1, "logins": 1, "journal_since": "2024-03-01T09:00:00Z"})
    );
    assert_eq!(
        json(&place, "history ann"),
        json!({"attempts": [{"at": "2024-03-01T09:00:00Z", "failed": false, "ip": "192.0.2.1", "agent": null, "method": null, "host": null}]})
    );
    assert_eq!(
        json(&place, "set ann --column team=ops"),
        with(json!({"columns": {"team": "ops"}}))
    );
    assert_eq!(json(&place, "add bob --id -7")["user_id"], -7);
    assert_eq!(json(&place, "check")["ok"], true);
    assert_eq!(json(&place, "erase ann --id -7 --yes"), json!({"erased": 2}));
}

async fn bad_input_names_its_cause_and_writes_nothing(place: Place) {
    run(&place, "record ann --at 2024-03-01").success();
    let before = stdout(&place, "top --format csv");
    for (arguments, status, cause) in [
        ("record ann --at 2024-02-30", 2, "--at"),
        ("record ann --at 2999-01-01", 2, "future"),
        ("record ann --id 2", 2, "belongs to"),
        ("record ann --tz Mars/Olympus", 2, "time zone"),
        ("record --id 9", 1, "no user with id 9"),
        ("show bob", 1, "no user named"),
        ("erase bob --yes", 1, "no user named"),
        ("erase ann", 2, "--yes"),
        ("prune --before 2025-01-01", 2, "--yes"),
        ("add ann", 2, "belongs to"),
        ("set ann --column id=1", 2, "reserved"),
        ("top -n 0", 2, "from 1 to"),
        ("top --after nonsense", 2, "cursor"),
        ("activity --since 1900-01-01 --before 2100-01-01", 2, "at most"),
        ("dormant --for soon", 2, "90d"),
        ("init --history 3", 2, "other settings"),
        ("top --table Login", 2, "cannot name a table"),
        ("top --table absent", 3, "loginbook init"),
        ("top redis://:s3cret@127.0.0.1", 2, "redis://..."),
    ] {
        let output = run(&place, arguments).code(status).stdout("").get_output().clone();
        assert!(
            contains(&output.stderr, cause),
            "{arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    place.command().args(["record", " "]).assert().code(2);
    assert_eq!(stdout(&place, "top --format csv"), before);
}

async fn fifty_processes_make_one_user(place: Place) {
    drop(place.command());
    let children: Vec<_> = (0..50)
        .map(|_| place.process().args(["record", "ann"]).stdout(Stdio::null()).spawn().unwrap())
        .collect();
    children.into_iter().for_each(|mut child| assert!(child.wait().unwrap().success()));
    let top = json(&place, "top");
    assert_eq!(
        (top["users"].as_array().unwrap().len(), &top["users"][0]["login_times"]),
        (1, &json!(50))
    );
}

#[test]
fn record_greets_as_sshd_does() {
    let place = Place::new(Kind::Sqlite);
    assert_eq!(
        stdout(&place, "record ann --at 2024-03-01"),
        "Login 1 for ann, a new user with id 1.\n"
    );
    assert_eq!(
        stdout(&place, "record ann --failed"),
        "ann: 1 failed attempt since the last login.\n"
    );
    assert_eq!(
        stdout(&place, "record ann --tz Asia/Tokyo"),
        "Login 2 for ann. Last login: 2024-03-01 09:00:00 JST.\n1 failed attempt since the last login.\n"
    );
}

#[test]
fn users_text_stays_text() {
    let place = Place::new(Kind::Sqlite);
    run(&place, "record =1+1 --at 2024-03-01 --agent \u{1b}[2J").success();
    assert!(stdout(&place, "history =1+1").contains(r"\u{1b}[2J"));
    assert_eq!(
        stdout(&place, "dormant --for 1d --as-of 2024-03-31 --format csv"),
        "user_id,name,login_times,last_login_time,created_time,failed_attempts,external_id,days_idle\n1,'=1+1,1,2024-03-01T00:00:00Z,2024-03-01T00:00:00Z,0,,30\n"
    );
}

#[tokio::test]
async fn a_closed_pipe_ends_a_long_list_quietly() {
    let place = Place::new(Kind::Sqlite);
    record_all(&place.book().await, (0..5000).map(|i| login(&format!("user {i}"), "2020-01-01")))
        .await;
    for format in ["csv", "json", "table"] {
        let mut child = place
            .process()
            .args(["dormant", "--for", "90d", "--format", format])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
    }
}

#[test]
fn a_file_that_is_no_store_is_left_alone() {
    let (text, database) = (Place::new(Kind::Sqlite), Place::new(Kind::Sqlite));
    std::fs::write(&text.store, "user_id,name\n1,ann\n").unwrap();
    rusqlite::Connection::open(&database.store)
        .unwrap()
        .execute_batch("create table login (x)")
        .unwrap();
    for place in [text, database] {
        let before = place.stored_bytes();
        assert!(contains(
            &run(&place, "record ann").code(3).get_output().stderr,
            "not a loginbook store"
        ));
        assert_eq!(place.stored_bytes(), before);
    }
}

#[test]
fn damage_is_exit_status_1() {
    let place = Place::new(Kind::Classic);
    run(&place, "record ann").success();
    place.nodes()[0].say(&format!("DEL {}:login_times", place.table));
    run(&place, "check").code(1);
    run(&place, "check --repair").success();
    run(&place, "check").success();
}

/// Large enough for the lists' indexes to be built at the end.
#[test]
fn a_large_load_into_an_empty_file_leaves_it_whole() {
    let place = Place::new(Kind::Sqlite);
    let rows: String = (1..=50_000).map(|id| format!("{id},user {id},{id}\n")).collect();
    std::fs::write(
        place.directory.path().join("users.csv"),
        format!("user_id,name,login_times\n{rows}"),
    )
    .unwrap();
    run(&place, "import users.csv").success();
    assert_eq!(json(&place, "top -n 1")["users"][0]["user_id"], 50_000);
    run(&place, "check").success();
}

async fn every_command_takes_an_external_id(place: Place) {
    for at in ["100d", "2d", "1d"] {
        stdout(
            &place,
            &format!("record ann --external-id u1 --column team=unix --ip 192.0.2.1 --at {at}"),
        );
    }
    assert_eq!(json(&place, "show --external-id u1")["columns"]["team"], "unix");
    assert_eq!(json(&place, "set --external-id u1 --name anne")["name"], "anne");
    assert_eq!(json(&place, "set anne --external-id u2")["external_id"], "u2");
    assert_eq!(json(&place, "add bob --external-id u1")["external_id"], "u1");
    run(&place, "set --external-id u1").code(2);
    run(&place, "attempts --external-id u3").code(1);

    assert_eq!(json(&place, "prune --details --before 90d --yes"), json!({"attempts": 1}));
    let first = json(&place, "attempts --external-id u2 --succeeded -n 2");
    let rest = json(&place, &format!("attempts anne --after {}", first["next"].as_str().unwrap()));
    assert_eq!(
        [&first["attempts"][1]["ip"], &rest["attempts"][0]["ip"]],
        [&json!("192.0.2.1"), &json!(null)]
    );
    assert_eq!(json(&place, "attempts anne --failed"), json!({"attempts": [], "next": null}));
    assert_eq!(stdout(&place, "export --logins").matches(",192.0.2.1,,,\n").count(), 2);
    assert_eq!(json(&place, "history --external-id u2")["attempts"].as_array().unwrap().len(), 3);
    assert_eq!(json(&place, "erase --external-id u2 --yes"), json!({"erased": 1}));
    assert!(stdout(&place, "record --external-id u2 --at 1d").contains("before the erasure"));
}
