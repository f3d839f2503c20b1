//! Stored formats. `formats/` has a table in each, as the release that introduced it wrote it; every
//! later release must open those whole. The files are never rewritten: a new format gets new ones.

use loginbook::{Book, Edit, ErrorKind, Login, Names, Period, Settings};
use serde_json::json;

use crate::support::*;

pub const DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/servers/formats");

fn event() -> Login {
    let mut event = login("Zoë", "2024-03-01T10:00:00.706Z").event_id("e1");
    (event.details.ip, event.details.host) = (Some("192.0.2.1".into()), Some("web1".into()));
    event
}

/// What the samples hold.
async fn fill(place: &Place) -> Book {
    let book = place
        .book_with(Settings { names: Names::IgnoreCase, history: 3, ..Settings::default() })
        .await;
    let logins = [
        login("Zoë", "2023-01-01"),
        event(),
        login("zoë", "2024-03-02").failed(),
        login("big", "2024-02-01").with_id(1 << 60),
        login("gone", "2024-02-01"),
    ];
    record_all(&book, logins).await;
    book.set(
        1,
        Edit {
            login_times: Some(40),
            columns: [("email".into(), "zoe@example.org".into())].into(),
            ..Edit::default()
        },
    )
    .await
    .unwrap();
    book.erase(&[who("gone")]).await.unwrap();
    book.prune(time("2024-01-01")).await.unwrap();
    book
}

async fn answers(book: &Book) -> serde_json::Value {
    let (top, recent) = (book.top(9, None).await.unwrap(), book.recent(9, None).await.unwrap());
    let (journal, history) = (
        book.top_in(Period::default(), 9, None).await.unwrap(),
        book.history(who("ZOË")).await.unwrap(),
    );
    let (settings, columns) = (book.settings().await.unwrap(), book.columns().await.unwrap());
    let (is_duplicate, next_id) = (
        book.record(event()).await.unwrap().duplicate,
        book.add(name("next"), None).await.unwrap().user_id,
    );
    json!([
        top,
        recent,
        journal,
        history,
        settings.names,
        settings.history,
        columns,
        is_duplicate,
        next_id
    ])
}

fn sample(kind: Kind, version: &str) -> String {
    format!(
        "{DIRECTORY}/{}-{version}.{}",
        format!("{kind:?}").to_lowercase(),
        if kind == Kind::Sqlite { "db" } else { "json" }
    )
}

/// A Redis sample is the commands that make its keys, each byte of an argument as one character.
fn replay(nodes: &[Redis], sample: &str) {
    for command in
        serde_json::from_str::<Vec<Vec<String>>>(&std::fs::read_to_string(sample).unwrap()).unwrap()
    {
        let command: Vec<Vec<u8>> =
            command.iter().map(|word| word.chars().map(|c| c as u8).collect()).collect();
        assert!(nodes.iter().any(|node| node.try_run::<redis::Value>(&command).is_ok()));
    }
}

fn commands(node: &Redis) -> Vec<Vec<String>> {
    let words = |command: &[&str]| {
        node.run::<Vec<Vec<u8>>>(command)
            .into_iter()
            .map(|word| word.into_iter().map(char::from).collect())
            .collect::<Vec<String>>()
    };
    let command = |key: String| {
        let (name, arguments) = match node.run::<String>(("TYPE", &key)).as_str() {
            "string" => ("SET", words(&["MGET", &key])),
            "hash" => ("HSET", words(&["HGETALL", &key])),
            "list" => ("RPUSH", words(&["LRANGE", &key, "0", "-1"])),
            _ => (
                "ZADD",
                words(&["ZRANGE", &key, "0", "-1", "WITHSCORES"]).into_iter().rev().collect(),
            ),
        };
        [name.into(), key.bytes().map(char::from).collect()].into_iter().chain(arguments).collect()
    };
    node.run::<Vec<String>>(("KEYS", "*")).into_iter().map(command).collect()
}

fn own_place(kind: Kind) -> (Place, Vec<Redis>) {
    let nodes = match kind {
        Kind::Sqlite => return (Place::new(kind), Vec::new()),
        Kind::Cluster => Cluster::start(3, 0).nodes,
        _ => vec![Redis::start(&[])],
    };
    (Place::on(kind, nodes[0].url()), nodes)
}

/// A store of the test's own that holds a sample.
pub fn load_sample(kind: Kind, version: &str) -> (Place, Vec<Redis>) {
    let (place, nodes) = own_place(kind);
    match kind {
        Kind::Sqlite => _ = std::fs::copy(sample(kind, version), &place.store).unwrap(),
        _ => replay(&nodes, &sample(kind, version)),
    }
    (place, nodes)
}

#[tokio::test]
async fn version_1_opens_whole() {
    for kind in Kind::ALL {
        let (place, _nodes) = load_sample(kind, "1");
        let book = place.open().await;
        book.upgrade().await.unwrap();
        assert_sound(&book).await;
        assert_eq!(answers(&book).await, answers(&fill(&Place::new(kind)).await).await, "{kind:?}");
    }
}

#[tokio::test]
#[ignore = "writes the samples of a new format version, which LOGINBOOK_FORMAT names"]
async fn write_samples() {
    let version = std::env::var("LOGINBOOK_FORMAT").unwrap();
    for kind in Kind::ALL {
        let ((place, nodes), path) = (own_place(kind), sample(kind, &version));
        assert!(!std::fs::exists(&path).unwrap(), "{path} has been released");
        let _book = fill(&place).await;
        match kind {
            Kind::Sqlite => {
                _ = rusqlite::Connection::open(&place.store)
                    .unwrap()
                    .execute("VACUUM INTO ?", [path])
                    .unwrap()
            }
            _ => std::fs::write(
                path,
                json!(nodes.iter().flat_map(commands).collect::<Vec<_>>())
                    .to_string()
                    .replace("],", "],\n"),
            )
            .unwrap(),
        }
    }
}

#[tokio::test]
async fn a_newer_format_is_refused() {
    let (file, keys) = (Place::new(Kind::Sqlite), Place::new(Kind::Classic));
    let _books = (file.book().await, keys.book().await);
    rusqlite::Connection::open(&file.store)
        .unwrap()
        .execute_batch("update _login_meta set value = 99 where key = 'format'")
        .unwrap();
    keys.nodes()[0].say(&format!("HSET {}:_meta format 99", keys.table));
    for place in [&file, &keys] {
        let error = place.open().await.record(event()).await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Unsafe && error.to_string().contains("version 99"),
            "{error}"
        );
    }
}
