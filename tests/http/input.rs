//! Bad input is refused by name, and stores nothing.

use serde_json::json;

use crate::service::{FULL, Service};

#[test]
fn a_bad_body_is_refused_by_its_field() {
    let service = Service::start(&[]);
    let long_host = json!({"name": "ann", "host": "h".repeat(256)}).to_string();
    for (route, body, cause) in [
        ("POST /v1/logins", r#"{"name": "ann", "colour": 1}"#, "colour"),
        ("POST /v1/logins", r#"{"name": "ann", "name": "bob"}"#, "duplicate field `name`"),
        ("POST /v1/logins", r#"{"name": 7}"#, "name: "),
        ("POST /v1/logins", r#"{"name": "a\nb"}"#, "name: "),
        ("POST /v1/logins", r#"{"user_id": 9223372036854775808}"#, "user_id: "),
        ("POST /v1/logins", r#"{"user_id": 1.5}"#, "user_id: "),
        ("POST /v1/logins", r#"{"name": "ann", "at": "soon"}"#, "at: "),
        ("POST /v1/logins", r#"{"name": "ann", "at": "2999-01-01"}"#, "future"),
        ("POST /v1/logins", r#"{"name": "ann", "failed": "no"}"#, "failed: "),
        ("POST /v1/logins", &long_host, "host"),
        ("POST /v1/logins", "{}", "a name, a user_id or an external_id"),
        ("POST /v1/logins", r#"{"name": "ann"} x"#, "malformed JSON"),
        ("POST /v1/logins", r#"[{"name": "ann"}, "#, "malformed JSON"),
        ("POST /v1/logins", "name=ann", "JSON object"),
        ("POST /v1/logins?failed=true", r#"{"name": "ann"}"#, "failed"),
        ("POST /v1/users", r#"["ann", 1]"#, "JSON object"),
        ("POST /v1/users", "{}", "name"),
        ("PATCH /v1/users/1", r#"{"login_times": -1}"#, "login_times: "),
        ("PATCH /v1/users/1", r#"{"login_times": null}"#, "login_times: "),
        ("PATCH /v1/users/1", r#"{"columns": {"team": 1}}"#, "columns.team: "),
        ("PATCH /v1/users/1", r#"{"columns": {"rank": "1"}}"#, "rank"),
    ] {
        let problem = service.send_as(FULL, route, body).problem(400, cause);
        assert_eq!(problem["fate"], "not_recorded", "{body}");
    }
    assert_eq!(service.get("/v1/users?name=ann").ok(), json!({"users": [null]}));
}

#[test]
fn a_bad_query_is_refused_by_its_parameter() {
    let service = Service::start(&[]);
    for (path, cause) in [
        ("/v1/recent?limit=5", "limit"),
        ("/v1/recent?n=many", "n: "),
        ("/v1/recent?n=", "n: "),
        ("/v1/recent?n=0", "n must be"),
        ("/v1/recent?n=10001", "10000"),
        ("/v1/recent?after=x", "after: "),
        ("/v1/recent?after=t5.1", "another list"),
        ("/v1/top?since=never", "since: "),
        ("/v1/top?tz=Mars/Olympus", "tz: "),
        ("/v1/dormant", "for"),
        ("/v1/dormant?for=6m", "for: "),
        ("/v1/dormant?for=1d&as_of=x", "as_of: "),
        ("/v1/activity?by=hour", "by: "),
        ("/v1/activity?since=2024-02-01&before=2024-01-01", "since"),
        ("/v1/activity?since=1970-01-01&before=2200-01-01", "60000 periods"),
        ("/v1/users?names=ann", "names"),
        ("/v1/users?id=ann", "id: "),
        ("/v1/users/ann", "id: "),
        ("/v1/users/1?full=true", "full"),
    ] {
        assert_eq!(service.get(path).problem(400, cause).get("fate"), None);
    }
}

#[test]
fn a_wrong_route_or_method_is_a_problem_too() {
    let service = Service::start(&[]);
    service.get("/v2/recent").problem(404, "/docs");
    let answer = service.get("/v1/logins");
    answer.problem(405, "Allow");
    assert_eq!(answer.header("allow"), "POST");
}

#[test]
fn a_time_without_an_offset_is_in_the_zone_of_the_service() {
    let service = Service::start(&["--tz", "Asia/Kolkata"]);
    let recorded = service.record(json!({"name": "ann", "at": "2024-03-01 05:00:00"}));
    assert_eq!(recorded["user"]["last_login_time"], "2024-02-29T23:30:00Z");
    assert_eq!(service.get("/v1/activity").ok()["periods"][0]["start"], "2024-03-01");
    assert_eq!(service.get("/v1/activity?tz=UTC").ok()["periods"][0]["start"], "2024-02-29");
}
