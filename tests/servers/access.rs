//! Ways of reaching Redis, and the rights that are needed there.

use loginbook::{Book, ErrorKind, Login};

use crate::support::*;

pub async fn logs_in(url: &str) -> loginbook::Result<()> {
    Book::open(url).await?.record(Login::named("ann")?).await.map(drop)
}

/// A certificate for 127.0.0.1 that is its own authority, and configuration that serves it on `port`.
pub fn tls(directory: &std::path::Path, port: u16) -> (String, String) {
    let [certificate, key] =
        ["cert.pem", "key.pem"].map(|file| directory.join(file).display().to_string());
    if !std::fs::exists(&key).unwrap() {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        std::fs::write(&certificate, made.cert.pem()).unwrap();
        std::fs::write(&key, made.signing_key.serialize_pem()).unwrap();
    }
    let configuration = format!(
        "tls-port {port}\ntls-cert-file {certificate}\ntls-key-file {key}\ntls-ca-cert-file {certificate}\ntls-auth-clients no"
    );
    (certificate, configuration)
}

#[tokio::test]
async fn tcp_tls_and_a_socket_reach_the_same_database() {
    let (directory, port) = (tempfile::tempdir().unwrap(), free_port());
    let (certificate, configuration) = tls(directory.path(), port);
    let socket = directory.path().join("socket").display().to_string();
    let redis = Redis::start(&[
        &configuration,
        &format!("unixsocket {socket}"),
        "requirepass s3cret",
        "user app on >p/w ~* +@all",
    ]);
    for url in [
        format!("{}/3", redis.url()),
        format!("redis://app:p%2Fw@127.0.0.1:{}/3", redis.port),
        format!("rediss://:s3cret@127.0.0.1:{port}/3?ca={certificate}"),
        format!("redis+unix://{socket}?db=3&pass=s3cret"),
    ] {
        logs_in(&url).await.unwrap();
    }
    assert_eq!(
        Book::open(&format!("{}/3", redis.url()))
            .await
            .unwrap()
            .show(1)
            .await
            .unwrap()
            .user
            .login_times,
        4
    );
    assert_eq!(redis.run::<u64>("DBSIZE"), 0);

    for (url, kind) in [
        (format!("redis://:wr0ng@127.0.0.1:{}", redis.port), ErrorKind::Unavailable),
        (format!("redis://127.0.0.1:{}", redis.port), ErrorKind::Unavailable),
        (format!("rediss://:s3cret@127.0.0.1:{port}"), ErrorKind::Unavailable),
        (format!("redis://:s3cret@127.0.0.1:{}", free_port()), ErrorKind::Unavailable),
        (format!("redis+unix://{socket}?pass=wr0ng"), ErrorKind::Unavailable),
        (format!("redis://:12/s3cret@127.0.0.1:{}", redis.port), ErrorKind::Invalid),
        (format!("{}?wiat=off", redis.url()), ErrorKind::Invalid),
        ("reddis://:s3cret@127.0.0.1".into(), ErrorKind::Invalid),
    ] {
        let error = logs_in(&url).await.unwrap_err();
        assert!(
            error.kind() == kind
                && !["s3cret", "wr0ng"].iter().any(|secret| error.to_string().contains(secret)),
            "{url}: {error}"
        );
    }
}

/// The rule that the manual gives, read from the manual.
pub fn documented_acl() -> Vec<String> {
    let page = include_str!("../../docs/operations.md");
    let rule = page.split_once("ACL SETUSER").unwrap().1.split_once("```").unwrap().0;
    ["ACL", "SETUSER"]
        .into_iter()
        .chain(rule.split_whitespace().filter(|word| *word != "\\"))
        .map(|word| word.trim_matches('\'').to_owned())
        .collect()
}

/// Every kind of work, as the documented user.
pub async fn works_fully(nodes: &[Redis], kind: Kind) {
    nodes.iter().for_each(|node| node.run(documented_acl()));
    let place = Place::on(kind, nodes[0].url().replace("//", "//loginbook:PASSWORD@"));
    let (book, file) = (place.book().await, Place::new(Kind::Sqlite));
    let backup = file.book().await;
    crate::reference::fill(&backup).await;
    let mut old =
        login("ken thompson", "2020-01-01").event_id("e1").with_external_id("u1").unwrap();
    old.details.agent = Some("curl".into());
    backup.record(old.clone()).await.unwrap();
    backup.copy_to(&book, None).await.unwrap();
    backup.copy_over(&book, None).await.unwrap();
    record_all(
        &book,
        (0..3000)
            .map(|i| Login::named(&format!("user {}", i % 2500)).unwrap().event_id(i.to_string())),
    )
    .await;
    book.record(Login::by_id(2)).await.unwrap();
    record_all(&book, vec![Login { event_id: None, ..old }; 40]).await;
    book.history(1).await.unwrap();
    book.prune_details(time("2024-01-01")).await.unwrap();
    book.erase(&[1.into()]).await.unwrap();
    book.prune(time("2024-01-01")).await.unwrap();
    book.dormant(time("2024-01-01"), 9, None).await.unwrap();
    book.top(9, book.top(9, None).await.unwrap().next).await.unwrap();
    nodes.iter().for_each(|node| {
        node.run::<Vec<String>>(("KEYS", "login:_*recent"))
            .iter()
            .for_each(|key| node.run(("DEL", key)))
    });
    assert!(book.repair(None).await.unwrap().ok);
    assert_sound(&book).await;
    assert_eq!(
        book.copy_to(&Place::new(Kind::Sqlite).open().await, None).await.unwrap().logins,
        3001
    );
    for node in nodes {
        assert_eq!(node.run::<Vec<redis::Value>>(("ACL", "LOG")), []);
    }
}

#[tokio::test]
async fn the_documented_acl_is_enough_and_a_lesser_one_is_refused_up_front() {
    for kind in [Kind::Classic, Kind::Packed] {
        let redis = Redis::start(&[]);
        works_fully(std::slice::from_ref(&redis), kind).await;
        redis.say("ACL SETUSER loginbook -ltrim");
        let error = logs_in(&redis.url().replace("//", "//loginbook:PASSWORD@")).await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Unsafe && error.to_string().contains("LTRIM"),
            "{error}"
        );
    }
}
