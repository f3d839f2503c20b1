//! What each route answers, on every store.

use serde_json::{Value, json};

use crate::service::{FULL, Service, each};
use crate::support::{Place, each_store};

each_store!(
    a_login_counts_once_and_is_answered_with_the_user,
    an_array_is_answered_item_by_item,
    lists_are_ordered_and_paged,
    reports_follow_the_period_and_the_zone,
    a_user_is_added_corrected_and_erased,
    users_are_found_in_the_order_asked,
    users_are_known_by_their_external_ids,
    attempts_are_paged,
    ids_keep_every_digit,
    concurrent_logins_all_count,
    every_page_shows_the_store,
);

/// The reference table: three users, with 5, 1 and 2 logins.
fn reference(service: &Service) {
    let logins = [("ken thompson", 1, 5), ("dennis ritchie", 2, 1), ("Joe Armstrong", 3, 2)]
        .into_iter()
        .flat_map(|(name, month, times)| {
            vec![json!({"name": name, "user_id": month, "at": format!("2011-0{month}-01")}); times]
        });
    service.record(logins.collect::<Value>());
}

async fn a_login_counts_once_and_is_answered_with_the_user(place: Place) {
    let service = Service::on(&place).await;
    let login = json!({"name": " ann ", "at": "2024-03-01T10:00:00+01:00", "event_id": "a",
        "ip": "192.0.2.1", "agent": "curl", "method": "password", "host": "web"});
    let user = json!({"user_id": 1, "external_id": null, "name": "ann", "login_times": 1, "failed_attempts": 0,
        "last_login_time": "2024-03-01T09:00:00Z", "created_time": "2024-03-01T09:00:00Z",
        "columns": {}});
    assert_eq!(
        service.record(login.clone()),
        json!({"user": user, "previous_login_time": null, "previous_failed_attempts": 0,
            "created": true, "duplicate": false})
    );
    let again = service.record(login);
    assert_eq!((&again["duplicate"], &again["user"]), (&json!(true), &user));

    service.record(json!({"user_id": 1, "at": "2024-03-02", "failed": true}));
    assert_eq!(
        service.get("/v1/users/1/history").ok(),
        json!({"attempts": [
            {"at": "2024-03-02T00:00:00Z", "failed": true,
                "ip": null, "agent": null, "method": null, "host": null},
            {"at": "2024-03-01T09:00:00Z", "failed": false,
                "ip": "192.0.2.1", "agent": "curl", "method": "password", "host": "web"},
        ]})
    );
    assert_eq!(service.record(json!({"name": "nobody", "failed": true}))["user"], Value::Null);
}

async fn an_array_is_answered_item_by_item(place: Place) {
    let service = Service::on(&place).await;
    let logins = json!([{"name": "ann"}, {"nmae": "bob"}, {"user_id": 99}, 7, {}, {"name": "ann"}]);
    let outcomes = service.write("POST /v1/logins", logins).ok();
    assert_eq!(each(&outcomes, "status"), json!([null, 400, 404, 400, 400, null]));
    assert_eq!(outcomes[1]["fate"], "not_recorded");
    assert!(outcomes[1]["detail"].as_str().unwrap().contains("nmae"));
    assert_eq!(outcomes[5]["user"]["login_times"], 2);
    assert_eq!(service.record(json!([])), json!([]));
}

async fn lists_are_ordered_and_paged(place: Place) {
    let service = Service::on(&place).await;
    assert_eq!(service.get("/v1/recent").ok(), json!({"users": [], "next": null}));
    reference(&service);
    for (list, expected) in [
        ("/v1/recent?n=2", [3, 2, 1]),
        ("/v1/top?n=2", [1, 3, 2]),
        ("/v1/top?n=2&since=2011-01-01", [1, 3, 2]),
        ("/v1/dormant?n=2&for=90d", [1, 2, 3]),
    ] {
        let first = service.get(list).ok();
        let second = service.get(&format!("{list}&after={}", first["next"].as_str().unwrap())).ok();
        assert_eq!(each(&first["users"], "user_id"), json!(expected[..2]), "{list}");
        assert_eq!(each(&second["users"], "user_id"), json!(expected[2..]), "{list}");
        assert_eq!(second["next"], Value::Null);
    }
    assert_eq!(each(&service.get("/v1/top").ok()["users"], "rank"), json!([1, 2, 3]));
}

async fn reports_follow_the_period_and_the_zone(place: Place) {
    let service = Service::on(&place).await;
    reference(&service);
    let top = service.get("/v1/top?since=2011-02-01&before=2011-03-01").ok();
    assert_eq!(each(&top["users"], "name"), json!(["dennis ritchie"]));
    let top = service.get("/v1/top?since=2011-02-01&before=2011-03-01&tz=America/New_York").ok();
    assert_eq!(each(&top["users"], "logins"), json!([2]));

    let dormant = service.get("/v1/dormant?for=30d&as_of=2011-03-01").ok();
    assert_eq!(each(&dormant["users"], "user_id"), json!([1]));

    let activity = service.get("/v1/activity?by=month&since=2010-12-01&before=2011-05-01").ok();
    assert_eq!(each(&activity["periods"], "logins"), json!([null, 5, 1, 2, 0]));
    assert_eq!(activity["active_users"], 3);
    assert_eq!(activity["journal_since"], "2011-01-01T00:00:00Z");
}

async fn a_user_is_added_corrected_and_erased(place: Place) {
    let service = Service::on(&place).await;
    let added = service.write("POST /v1/users", json!({"name": "ann", "user_id": 7}));
    assert_eq!((added.status, added.header("location")), (201, "/v1/users/7"));
    service.write("POST /v1/users", json!({"name": "ann"})).problem(409, "ann");

    let set = |corrections| service.write("PATCH /v1/users/7", corrections).ok();
    set(
        json!({"login_times": 3, "last_login_time": "2020-01-01", "columns": {"a": "1", "b": "2"}}),
    );
    let user = set(json!({"name": "anne", "columns": {"a": null}}));
    assert_eq!(user["last_login_time"], "2020-01-01T00:00:00Z");
    assert_eq!((&user["name"], &user["columns"]), (&json!("anne"), &json!({"b": "2"})));
    assert_eq!(set(json!({"last_login_time": null}))["last_login_time"], Value::Null);
    assert_eq!(service.get("/v1/users/7").ok()["rank"], 1);

    assert_eq!(service.send_as(FULL, "DELETE /v1/users/7", "").status, 204);
    for route in ["GET /v1/users/7", "GET /v1/users/7/history", "DELETE /v1/users/7"] {
        service.send_as(FULL, route, "").problem(404, "id 7");
    }
}

async fn users_are_found_in_the_order_asked(place: Place) {
    let service = Service::on(&place).await;
    reference(&service);
    service.record(json!({"name": "1"}));
    let found = service.get("/v1/users?name=Joe+Armstrong&id=1&name=nobody&name=1&id=9").ok();
    assert_eq!(each(&found["users"], "user_id"), json!([3, 1, null, 4, null]));
    assert_eq!(found["users"][2], Value::Null);
}

async fn users_are_known_by_their_external_ids(place: Place) {
    let service = Service::on(&place).await;
    let user = &service
        .record(json!({"external_id": 42, "name": "ann", "columns": {"team": "unix"}}))["user"];
    assert_eq!((&user["external_id"], &user["columns"]), (&json!("42"), &json!({"team": "unix"})));
    assert_eq!(
        service.write("POST /v1/users", json!({"name": "bob", "external_id": "a|b"})).status,
        201
    );
    service.write("PATCH /v1/users/2", json!({"external_id": "42"})).problem(409, "external id");
    service.write("PATCH /v1/users/1", json!({"external_id": null})).ok();
    let found = service.get("/v1/users?external_id=a%7Cb&external_id=42").ok();
    assert_eq!(each(&found["users"], "name"), json!(["bob", null]));
    service.write("POST /v1/logins", json!({"external_id": ""})).problem(400, "external_id");

    service.send_as(FULL, "DELETE /v1/users/2", "");
    assert_eq!(
        service.record(json!({"external_id": "a|b", "at": "2024-03-01"}))["dropped"],
        "erased"
    );
}

async fn attempts_are_paged(place: Place) {
    let service = Service::on(&place).await;
    let attempt = |day| json!({"name": "ann", "external_id": "u1", "at": format!("2024-03-0{day}"), "failed": day == 2});
    service.record(Value::from_iter([1, 2, 3].map(attempt)));
    let first = service.get("/v1/attempts?external_id=u1&n=2").ok();
    assert_eq!(each(&first["attempts"], "failed"), json!([false, true]));
    assert_eq!(
        service.get(&format!("/v1/attempts?id=1&after={}", first["next"].as_str().unwrap())).ok(),
        json!({"attempts": [{"user_id": 1, "name": "ann", "at": "2024-03-01T00:00:00Z", "failed": false,
            "ip": null, "agent": null, "method": null, "host": null}], "next": null})
    );
    let chosen = service.get("/v1/attempts?name=ann&failed=false&since=2024-03-02&before=1d").ok();
    assert_eq!(each(&chosen["attempts"], "at"), json!(["2024-03-03T00:00:00Z"]));
    service.get("/v1/attempts?name=ann&id=1").problem(400, "exactly one");
    service.get("/v1/attempts?name=bob").problem(404, "bob");
}

async fn ids_keep_every_digit(place: Place) {
    let service = Service::on(&place).await;
    for id in [i64::MIN, (1 << 53) + 1, i64::MAX] {
        let login = json!({"name": format!("user {id}"), "user_id": id});
        assert_eq!(service.record(json!([login]))[0]["user"]["user_id"], id);
        assert_eq!(service.get(&format!("/v1/users/{id}")).ok()["user_id"], id);
        assert!(service.get(&format!("/users/{id}")).page(200).contains(&format!("Id {id}")));
    }
}

async fn concurrent_logins_all_count(place: Place) {
    let service = Service::on(&place).await;
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| (0..20).for_each(|_| drop(service.record(json!({"name": "ann"})))));
        }
    });
    assert_eq!(service.get("/v1/users?name=ann").ok()["users"][0]["login_times"], 320);
    assert_eq!(service.metric("loginbook_batch_size_sum"), 320.0);
    assert!(service.metric("loginbook_batch_size_count") < 320.0, "no batch was shared");
}

async fn every_page_shows_the_store(place: Place) {
    let service = Service::on(&place).await;
    assert!(service.get("/").page(200).contains("No users yet"));
    reference(&service);
    for path in ["/", "/?chart=1y&tz=Asia/Kolkata", "/recent", "/top", "/dormant", "/users/1"] {
        assert!(service.get(path).page(200).contains("ken thompson"), "{path}");
    }
    assert_eq!(service.get("/dormant.csv").text.lines().count(), 4);
}
