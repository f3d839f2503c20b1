//! The dashboard, as far as it can be judged without a browser.

use loginbook::Time;
use serde_json::{Value, json};

use crate::service::{Answer, FULL, READ, RECORD, Service, loginbook};

fn sign_in(service: &Service, form: &str, headers: &[(&str, &str)]) -> Answer {
    service.send("POST /sign-in", headers, form)
}

/// The text of `html` from the first `start` to the `end` after it.
fn between<'a>(html: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(html.split_once(start)?.1.split_once(end)?.0)
}

#[test]
fn a_session_opens_the_pages_only_and_ends_at_sign_out() {
    let service = Service::start(&[]);
    for path in ["/", "/recent", "/top", "/dormant", "/dormant.csv", "/find?q=a", "/users/1"] {
        let route = format!("GET {path}");
        assert!(service.send(&route, &[], "").header("location").starts_with("/sign-in"), "{path}");
        assert_eq!(service.send_as(RECORD, &route, "").status, 403, "{path}");
    }
    assert!(sign_in(&service, "token=wrong", &[]).page(401).contains("not one of"));
    assert!(sign_in(&service, &format!("token={RECORD}"), &[]).page(403).contains("only record"));
    service.send(&format!("GET /sign-in?token={FULL}"), &[], "").page(401);

    let signed_in = sign_in(&service, &format!("token={FULL}&next=%2Ftop"), &[]);
    assert_eq!(signed_in.header("location"), "/top");
    let (cookie, attributes) = signed_in.header("set-cookie").split_once("; ").unwrap();
    assert_eq!(attributes, "HttpOnly; SameSite=Strict; Path=/");
    assert!(!cookie.contains(FULL));

    let browser = [("cookie", cookie)];
    let page = service.send("GET /", &browser, "");
    assert_eq!((page.status, page.header("cache-control")), (200, "no-store"));
    assert!(page.header("content-security-policy").contains("frame-ancestors 'none'"));
    assert_eq!(service.send("GET /v1/recent", &browser, "").status, 401);
    assert_eq!(service.send("POST /v1/logins", &browser, r#"{"name": "ann"}"#).status, 401);

    service.send("POST /sign-out", &browser, "");
    assert_eq!(service.send("GET /", &browser, "").status, 303);
}

#[test]
fn other_sites_cannot_use_the_forms() {
    let service = Service::start(&[]);
    let form = format!("token={READ}");
    for foreign in [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
    ] {
        sign_in(&service, &form, &[foreign]).problem(403, "another site");
        service.send("POST /sign-out", &[foreign], "").problem(403, "another site");
    }
    let behind_tls =
        sign_in(&service, &form, &[("origin", &format!("https://{}", service.address))]);
    assert!(behind_tls.header("set-cookie").contains("Secure"));

    for next in ["//example.com", "/%5Cexample.com", "/%09/example.com", "https://example.com"] {
        assert_eq!(sign_in(&service, &format!("{form}&next={next}"), &[]).header("location"), "/");
    }
}

#[test]
fn the_overview_counts_by_last_login_without_any_journal() {
    let service = Service::start(&[]);
    for (id, days_ago) in [0, 3, 20, 25, 100].into_iter().enumerate() {
        // A minute ahead, in case midnight passes before the page is asked for.
        let last =
            Time::from_millis(Time::now().millis() + 60_000 - days_ago * 86_400_000).unwrap();
        service.write("POST /v1/users", json!({"name": format!("user {id}"), "user_id": id}));
        service.write(&format!("PATCH /v1/users/{id}"), json!({"last_login_time": last})).ok();
    }
    let page = service.get("/").page(200);
    let figure = |label| between(&page, &format!("<dt>{label}</dt><dd>"), "<").unwrap();
    let figures = ["Users", "Active today", "Active in 7 days", "Active in 30 days"].map(figure);
    assert_eq!(figures, ["5", "1", "2", "4"]);
    assert!(page.contains("The journal has no logins yet"));
}

#[test]
fn every_list_pages_to_its_end_in_the_chosen_zone() {
    let service = Service::start(&[]);
    let login = |i| json!({"name": format!("user {i}"), "at": "2020-01-01T00:00:00Z"});
    service.record((0..120).map(login).collect::<Value>());
    for list in ["/recent?", "/top?", "/top?since=2020-01-01&", "/dormant?for=1y&"] {
        let (mut next, mut sizes) = (Some(format!("{list}tz=Asia/Tokyo")), Vec::new());
        while let Some(path) = next {
            let page = service.get(&path).page(200);
            sizes.push(page.matches(r#"muted">2020-01-01 09:00:00"#).count());
            next = between(&page, r#"rel="next" href=""#, "\"").map(|to| to.replace("&#38;", "&"));
        }
        assert_eq!(sizes, [50, 50, 20], "{list}");
    }
}

#[test]
fn a_search_never_takes_a_name_for_an_id() {
    let service = Service::start(&[]);
    service.record(json!([{"name": "ann", "user_id": 7}, {"name": "7", "user_id": 8}]));
    assert_eq!(service.get("/find?q=7&by=name").header("location"), "/users/8");
    assert_eq!(service.get("/find?q=7&by=id&tz=UTC").header("location"), "/users/7?tz=UTC");
}

#[test]
fn a_problem_is_shown_as_a_page_with_its_input_as_text() {
    let service = Service::start(&[]);
    for (path, status, cause) in [
        ("/find?q=%3Ci%3E", 404, "there is no user named"),
        ("/users/5", 404, "there is no user with id 5"),
        ("/?tz=%3Ci%3E", 400, "is not a time zone"),
        ("/dormant?for=%22%3E%3Ci%3E", 400, "is not a length of time"),
    ] {
        let page = service.get(path).page(status);
        assert!(page.contains(cause) && !page.contains("<i>"), "{page}");
    }
}

#[test]
fn the_download_is_the_whole_report_of_the_command() {
    let service = Service::start(&[]);
    let login = |i| json!({"name": format!("=user {i}"), "at": "2020-01-01"});
    service.record((0..4500).map(login).collect::<Value>());
    service.write("PATCH /v1/users/1", json!({"columns": {"team": "a, \"b\""}})).ok();

    let download = service.get("/dormant.csv?for=1y&as_of=2024-01-01");
    assert!(download.header("content-disposition").contains("dormant-since-2023-01-01.csv"));
    assert_eq!(download.text.matches(",'=user ").count(), 4500);
    let command = ["dormant", "--for", "1y", "--as-of", "2024-01-01", "--format", "csv", "--store"];
    let printed = loginbook().args(command).arg(service.file()).output().unwrap().stdout;
    assert_eq!(download.text, String::from_utf8(printed).unwrap());
}
