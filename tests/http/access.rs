//! Tokens: who may do what, and what is kept from whom.

use serde_json::{Value, json};

use crate::service::{FULL, READ, RECORD, Service, loginbook};

/// Taken from the OpenAPI document, so that a new route cannot be forgotten here.
fn data_routes(service: &Service) -> Vec<String> {
    let document = service.send("GET /openapi.json", &[], "").ok();
    let paths = document["paths"].as_object().unwrap();
    let routes =
        paths.iter().filter(|(path, _)| path.starts_with("/v1/")).flat_map(|(path, item)| {
            let methods = item.as_object().unwrap().keys();
            methods.map(|method| format!("{} {}", method.to_uppercase(), path.replace("{id}", "1")))
        });
    routes.collect()
}

#[test]
fn each_token_opens_its_own_routes_and_no_others() {
    let service = Service::start(&[]);
    let routes = data_routes(&service);
    assert_eq!(routes.len(), 12);
    for route in &routes {
        let anonymous = service.send(route, &[], "");
        anonymous.problem(401, "Bearer");
        assert_eq!(anonymous.header("www-authenticate"), "Bearer");
        service.send_as(&FULL[..FULL.len() - 1], route, "").problem(401, "token");

        let (reads, records) = (route.starts_with("GET"), route == "POST /v1/logins");
        for (token, allowed) in [(FULL, true), (READ, reads), (RECORD, records)] {
            let status = service.send_as(token, route, "").status;
            assert!(status != 401 && (status != 403) == allowed, "{token} {route}: {status}");
        }
    }
    for path in ["/healthz", "/readyz", "/metrics", "/docs", "/docs/swagger-ui-bundle.js"] {
        assert_eq!(service.send(&format!("GET {path}"), &[], "").status, 200, "{path}");
    }
}

#[test]
fn the_record_token_learns_nothing_about_users() {
    let service = Service::start(&[]);
    service.record(json!({"name": "secret-name", "user_id": 4711}));
    let record = |body: Value| service.send_as(RECORD, "POST /v1/logins", &body.to_string());

    let login = json!({"user_id": 4711, "event_id": "a"});
    assert_eq!(record(login.clone()).ok(), json!({"duplicate": false}));
    assert_eq!(record(json!([login])).ok(), json!([{"duplicate": true}]));
    assert_eq!(record(json!({"name": "nobody", "failed": true})).ok(), json!({"duplicate": false}));

    let probes = json!([{"name": "x", "user_id": 4711}, {"name": "secret-name", "user_id": 1}]);
    let refusals = record(probes).text;
    assert_eq!(refusals.matches("409").count(), 2);
    assert!(!refusals.contains("secret-name") && !refusals.contains("4711"), "{refusals}");
}

#[test]
fn without_tokens_one_is_made_and_its_link_signs_in() {
    let service = Service::start_with(&[], &[]);
    let token = service.greeting.rsplit_once("?token=").unwrap().1.trim();
    assert_eq!(service.send("GET /v1/recent", &[], "").status, 401);
    assert_eq!(service.send_as(token, "GET /v1/recent", "").status, 200);
    assert!(!service.log().contains(token));
    assert!(!Service::start_with(&[], &[]).greeting.contains(token));

    let signed_in = service.send(&format!("GET /sign-in?token={token}"), &[], "");
    assert_eq!((signed_in.status, signed_in.header("location")), (303, "/"));
    let cookie = signed_in.header("set-cookie").split(';').next().unwrap();
    service.send("GET /", &[("cookie", cookie)], "").page(200);
}

#[test]
fn unfit_tokens_stop_the_start() {
    for (tokens, cause) in [
        (vec![("LOGINBOOK_TOKEN", "")], "LOGINBOOK_TOKEN is empty"),
        (vec![("LOGINBOOK_READ_TOKEN", "two words")], "LOGINBOOK_READ_TOKEN must be"),
        (vec![("LOGINBOOK_TOKEN", FULL), ("LOGINBOOK_RECORD_TOKEN", FULL)], "must differ"),
    ] {
        let output = loginbook().args(["serve", "--demo"]).envs(tokens).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(said.contains(cause) && !said.contains(FULL), "{said}");
    }
}

#[test]
fn logs_and_metrics_count_requests_and_hold_nothing_personal() {
    let service = Service::start(&["--log-level", "debug"]);
    let login = json!({"name": "zelda", "user_id": 987_654_321_012_i64, "ip": "192.0.2.77",
        "event_id": "a"});
    service.record(json!([login, login, {"name": "zelda", "failed": true}]));
    service.write("POST /v1/logins", json!({"name": "zelda", "at": "zelda"})).problem(400, "zelda");
    for path in ["/v1/users?name=zelda", "/v1/users/987654321012", "/find?q=zelda", "/zelda"] {
        service.get(path);
    }
    service.send(&format!("GET /sign-in?token={READ}"), &[], "");

    for series in [
        r#"http_requests_total{method="GET",route="/v1/users/{id}",status="200"}"#,
        r#"http_request_duration_seconds_count{method="POST",route="/v1/logins",status="200"}"#,
        r#"attempts_total{outcome="login"}"#,
        r#"attempts_total{outcome="duplicate"}"#,
        r#"attempts_total{outcome="failed"}"#,
        r#"errors_total{code="invalid"}"#,
    ] {
        assert_eq!(service.metric(&format!("loginbook_{series}")), 1.0, "{series}");
    }
    let log: Vec<Value> = service.log().lines().map(|line| line.parse().unwrap()).collect();
    assert!(log.iter().any(|line| line["route"] == "/v1/logins" && line["status"] == 400));
    let told = service.log() + &service.get("/metrics").text + &service.greeting;
    for private in ["zelda", "987654321012", "192.0.2.77", FULL, READ, RECORD] {
        assert!(!told.contains(private), "{private} in {told}");
    }
}
