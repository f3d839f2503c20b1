//! Starting, stopping, and living through an outage.

use std::{fs, net::TcpStream};

use serde_json::json;

use crate::service::{FULL, Service, head, loginbook, status};
use crate::support::{Redis, eventually};

#[test]
fn sigterm_finishes_the_work_that_was_accepted() {
    let mut service = Service::start(&[]);
    let (lock, _idle) = (service.lock_file(), service.connect(""));
    let request = head("POST /v1/logins", "content-length: 14\r\n") + r#"{"name":"ann"}"#;
    let mut waiting = service.connect(&request);
    eventually("the login is under way", || service.metric("loginbook_batch_size_sum") == 1.0);

    service.terminate();
    eventually("it stops listening", || TcpStream::connect(&service.address).is_err());
    drop(lock);
    assert_eq!(status(&mut waiting), 200);
    assert!(service.wait().success());
    let shown = loginbook().args(["show", "ann", "--store"]).arg(service.file()).output().unwrap();
    assert!(shown.status.success());
}

#[test]
fn an_outage_of_redis_is_answered_503_and_mends_itself() {
    let redis = Redis::start(&["appendfsync always", "requirepass open-sesame"]);
    let service = Service::start(&["--store", &redis.url()]);
    service.record(json!({"name": "ann"}));

    redis.kill();
    let login = json!({"name": "ann", "event_id": "during"});
    service.get("/readyz").problem(503, "does not accept writes");
    for body in [login.clone(), json!([login, {"name": ""}])] {
        let refusal = service.write("POST /v1/logins", body);
        let fate = refusal.problem(503, "")["fate"].take();
        assert!(fate == "not_recorded" || fate == "uncertain", "{fate}");
        assert_eq!(refusal.header("retry-after"), "1");
        assert!(!refusal.text.contains("open-sesame"));
    }
    assert!(service.get("/").page(503).contains("The store is not answering"));
    assert_eq!(service.get("/healthz").status, 200);

    redis.restart();
    eventually("it is ready", || service.get("/readyz").status == 200);
    assert_eq!(service.record(login)["user"]["login_times"], 2);
    let log = service.log();
    assert!(log.contains("accepts writes again") && !log.contains("open-sesame"), "{log}");
}

#[test]
fn a_table_that_has_gone_is_answered_503_until_it_is_restored() {
    let redis = Redis::start(&[]);
    let (on_file, on_redis) = (Service::start(&[]), Service::start(&["--store", &redis.url()]));
    let file = on_file.file().display().to_string();
    let losses: [(_, _, &dyn Fn()); 2] = [
        (on_file, file.clone(), &|| fs::remove_file(&file).unwrap()),
        (on_redis, redis.url(), &|| redis.say("FLUSHALL")),
    ];
    for (service, store, lose) in losses {
        let backup = service.file().with_file_name("backup.db").display().to_string();
        let copy = |from: &str, to: &str| {
            let copied = loginbook().args(["--store", from, "copy", "--to", to]).output().unwrap();
            assert!(copied.status.success(), "{copied:?}");
        };
        service.record(json!({"name": "ann"}));
        copy(&store, &backup);

        lose();
        let refusal = service.write("POST /v1/logins", json!({"name": "ann"}));
        assert_eq!(refusal.problem(503, "the table is gone")["fate"], "not_recorded");
        assert!(service.log().contains("the table is gone"), "{}", service.log());
        service.get("/readyz").problem(503, "does not accept writes");
        assert!(service.get("/").page(503).contains("The table is gone"));

        copy(&backup, &store);
        assert_eq!(service.get("/readyz").status, 200);
        assert_eq!(service.record(json!({"name": "ann"}))["user"]["login_times"], 2);
    }
}

#[test]
fn a_locked_file_is_not_ready_until_it_is_free() {
    let service = Service::start(&[]);
    let lock = service.lock_file();
    let refusal = service.get("/readyz");
    refusal.problem(503, "does not accept writes");
    assert!(!refusal.text.contains("logins.db"));
    service.get("/v1/recent").ok();
    drop(lock);
    eventually("it is ready", || service.get("/readyz").status == 200);
    service.record(json!({"name": "ann"}));
}

#[test]
fn a_taken_port_or_an_unfit_store_stops_the_start() {
    let service = Service::start(&[]);
    let text = tempfile::NamedTempFile::new().unwrap();
    fs::write(&text, "user_id,name\n".repeat(100)).unwrap();
    for (listen, code, cause) in [
        (service.address.as_str(), 2, "cannot listen"),
        ("127.0.0.1:0", 3, "not a loginbook store"),
    ] {
        let arguments = ["serve", "--listen", listen, "--store"];
        let output = loginbook().args(arguments).arg(text.path()).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(code), "{said}");
        assert!(said.contains(cause), "{said}");
    }
}

#[test]
fn the_demo_is_labelled_and_leaves_nothing_behind() {
    let scratch = tempfile::tempdir().unwrap();
    let environment = [("LOGINBOOK_TOKEN", FULL), ("TMPDIR", scratch.path().to_str().unwrap())];
    let mut service = Service::start_with(&environment, &["--demo"]);
    assert!(service.get("/").page(200).contains("generated sample data"));
    for list in ["/v1/recent", "/v1/top", "/v1/dormant?for=90d"] {
        assert!(service.get(list).ok()["next"].is_string(), "{list}");
    }
    assert_eq!(fs::read_dir(&scratch).unwrap().count(), 1);

    service.terminate();
    assert!(service.wait().success());
    assert_eq!(fs::read_dir(&scratch).unwrap().count(), 0);
    assert!(!service.file().exists());
}

#[test]
fn the_service_prunes_by_itself() {
    let directory = tempfile::tempdir().unwrap();
    let store = directory.path().join("old.db").display().to_string();
    for at in ["400d", "100d", "1d"] {
        let record = ["--store", &store, "record", "ann", "--ip", "192.0.2.1", "--at", at];
        assert!(crate::service::loginbook().args(record).output().unwrap().status.success());
    }
    let service =
        Service::start(&["--store", &store, "--keep-details", "90d", "--keep-journal", "1y"]);
    let addresses =
        || crate::service::each(&service.get("/v1/attempts?name=ann").ok()["attempts"], "ip");
    eventually("both have been pruned", || addresses() == json!(["192.0.2.1", null]));
}
