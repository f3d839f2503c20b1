//! Past a limit comes a quick refusal, and other clients go on being served.

use std::io::{Read, Write};

use serde_json::{Value, json};

use crate::service::{FULL, Service, head, status};
use crate::support::eventually;

#[test]
fn an_array_holds_ten_thousand_logins_and_no_more() {
    let service = Service::start(&[]);
    let logins = |count| vec![json!({"name": "ann", "agent": "a".repeat(1024)}); count];
    let refusal = service.write("POST /v1/logins", logins(10_001).into()).problem(400, "10000");
    assert_eq!(refusal["fate"], "not_recorded");
    assert_eq!(service.record(logins(10_000))[9_999]["user"]["login_times"], 10_000);
}

#[test]
fn an_oversized_request_is_refused_however_it_is_sent() {
    let service = Service::start(&[]);
    let body = " ".repeat((16 << 20) + 1);
    service.send_as(FULL, "POST /v1/logins", &body).problem(413, "limit");
    service.send("POST /sign-in", &[], &body[..20_000]).problem(413, "limit");

    let announced = head("POST /v1/logins", "content-length: 99999999999\r\n");
    assert_eq!(status(&mut service.connect(&announced)), 413);
    let chunked = head("POST /v1/logins", "transfer-encoding: chunked\r\n");
    assert_eq!(status(&mut service.connect(&format!("{chunked}{:x}\r\n{body}", body.len()))), 413);
    let long_head = head("GET /healthz", &format!("padding: {}\r\n", "a".repeat(70_000)));
    assert_eq!(status(&mut service.connect(&long_head)), 431);
}

#[test]
fn large_bodies_share_a_budget_that_single_logins_do_not_need() {
    let service = Service::start(&[]);
    // The service says to continue once it has set room aside.
    let announce = || {
        let more = format!("content-length: {}\r\nexpect: 100-continue\r\n", 16 << 20);
        let mut stream = service.connect(&head("POST /v1/logins", &more));
        (status(&mut stream), stream)
    };
    let uploads: Vec<_> = (0..9).map(|_| announce()).collect();
    let statuses: Vec<_> = uploads.iter().map(|&(status, _)| status).collect();
    assert_eq!(statuses, [100, 100, 100, 100, 100, 100, 100, 100, 503]);
    service.record(json!({"name": "ann"}));

    drop(uploads);
    eventually("the room is given back", || announce().0 == 100);
}

#[test]
fn slow_clients_are_dropped() {
    let service = Service::start(&["--client-timeout", "1"]);
    let mut slow_body = service.connect(&(head("POST /v1/logins", "content-length: 9\r\n") + "{"));
    for mut stalled in [service.connect(""), service.connect("GET /healthz HT")] {
        assert_eq!(stalled.read(&mut [0]).unwrap(), 0);
    }
    assert_eq!(status(&mut slow_body), 408);
}

#[test]
fn connections_past_the_limit_are_told_to_come_back() {
    let service = Service::start(&["--max-connections", "2"]);
    let mut held = [service.connect(""), service.connect("")];
    let refused = service.get("/healthz");
    refused.problem(503, "too many connections");
    assert_eq!(refused.header("retry-after"), "1");

    held[1].write_all(head("GET /healthz", "").as_bytes()).unwrap();
    assert_eq!(status(&mut held[1]), 200);
    drop(held);
    eventually("there is room again", || service.get("/healthz").status == 200);
}

#[test]
fn an_unfinished_report_holds_up_other_reports_for_a_while_and_logins_never() {
    let service = Service::start(&["--max-reports", "1", "--client-timeout", "5"]);
    // A page far larger than the buffers of a socket.
    let columns: Value = (0..30).map(|i| (format!("c{i}"), "x".repeat(4096))).collect();
    for id in 1..=120 {
        service.record(json!({"name": format!("user {id}")}));
        service.write(&format!("PATCH /v1/users/{id}"), json!({"columns": columns})).ok();
    }
    let mut unread = service.connect(&head("GET /v1/recent?n=1000", ""));
    assert_eq!(status(&mut unread), 200);

    service.record(json!({"name": "ann"}));
    service.get("/v1/recent?n=1").ok();
    let refused = service.get("/v1/activity");
    refused.problem(503, "too many reports");
    assert_eq!(refused.header("retry-after"), "1");
    eventually("the slow reader is dropped", || service.get("/v1/activity").status == 200);
}
