//! Upgrading format 1. The binary of 0.1.0 made the samples `*-1-imported.*`, by importing a table with
//! text ids, the log `imported-1.csv` and 4,200 logins of one user, and by recording some more. It also
//! gave the answers in `answers-1-imported.json`.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use loginbook::import::{Import, Source};
use loginbook::{AttemptFilter, Book, ErrorKind, Interval, Login, Period, TimeZone, Who};
use serde_json::{Value, json};

use crate::formats::{DIRECTORY, load_sample};
use crate::support::*;

const SAMPLE: &str = "1-imported";

async fn assert_whole(book: &Book) {
    let answers = std::fs::read_to_string(format!("{DIRECTORY}/answers-{SAMPLE}.json")).unwrap();
    let mut answers: Value = serde_json::from_str(&answers).unwrap();
    for user in answers["users"].as_array_mut().unwrap() {
        let external_id =
            user["columns"].as_object_mut().unwrap().remove("external_id").unwrap_or_default();
        user["external_id"] = Value::Null;
        match user["name"].as_str().unwrap() {
            "di" | "ed" | "flo" => user["columns"]["old_external_id"] = external_id,
            _ => user["external_id"] = external_id,
        }
    }
    let users = book.all_users().await.unwrap().next().await.unwrap();
    let activity = book.activity(Interval::Month, Period::default(), &TimeZone::UTC).await.unwrap();
    let history = book.history(Who::external("u-ann").unwrap()).await.unwrap();
    assert_eq!(json!({"users": users, "activity": activity, "history": history}), answers);
    assert_eq!(book.columns().await.unwrap(), ["old_external_id", "team"]);

    let attempts = all_attempts(book, who("ann"), AttemptFilter::default(), 100).await;
    assert_eq!(
        (attempts.len(), attempts.iter().filter(|it| it.details.ip.is_some()).count()),
        (17, 11)
    );
    assert!(book.record(Login::named("bob").unwrap().event_id("e1")).await.unwrap().duplicate);
    let log = Source::file(format!("{DIRECTORY}/imported-1.csv"));
    assert_eq!(book.import(log, Import::default()).await.unwrap().counts.duplicates, 17);
    assert_sound(book).await;
}

fn stored(place: &Place, nodes: &[Redis]) -> Vec<u8> {
    match place.kind {
        Kind::Sqlite => place.stored_bytes(),
        _ => nodes.iter().flat_map(|node| node.contents("*")).collect(),
    }
}

/// The table's instance wherever it is kept. 0.1.0 compares it before every write.
fn instances(place: &Place, nodes: &[Redis]) -> Vec<String> {
    if place.kind == Kind::Sqlite {
        let query = "select value from _login_meta where key = 'instance'";
        return vec![
            rusqlite::Connection::open(&place.store)
                .unwrap()
                .query_row(query, [], |row| row.get(0))
                .unwrap(),
        ];
    }
    let of_node = |node: &Redis| {
        let keys = ["login:_meta", "login:_*state"]
            .map(|pattern| node.run::<Vec<String>>(("KEYS", pattern)));
        Vec::from_iter(
            keys.concat().iter().map(|key| node.run::<String>(("HGET", key, "instance"))),
        )
    };
    nodes.iter().flat_map(of_node).collect()
}

#[tokio::test]
async fn an_upgrade_loses_nothing_and_shuts_the_old_release_out() {
    for kind in Kind::ALL {
        let (place, nodes) = load_sample(kind, SAMPLE);
        let old_instance = instances(&place, &nodes).remove(0);
        let output = place.process().arg("upgrade").output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success() && said.contains("old_external_id: ids 5, 6, 7"), "{said}");
        assert!(!instances(&place, &nodes).contains(&old_instance));

        let book = place.open().await;
        assert_whole(&book).await;
        assert!(!book.upgrade().await.unwrap().upgraded);
        // Nothing of the old data is left behind for an erasure to miss.
        book.erase(&[who("ann"), who("di"), who("ed")]).await.unwrap();
        for trace in ["u-ann", "192.0.2.", "web1", "twice"] {
            assert!(!contains(&stored(&place, &nodes), trace), "{kind:?}: {trace}");
        }
    }
}

#[tokio::test]
async fn a_write_upgrades_and_a_read_does_only_in_a_file() {
    for kind in Kind::ALL {
        let (place, nodes) = load_sample(kind, SAMPLE);
        let before = stored(&place, &nodes);
        let output = place.process().args(["show", "ann"]).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        if kind == Kind::Sqlite {
            assert!(output.status.success() && said.contains("old_external_id"), "{said}");
        } else {
            assert!(
                output.status.code() == Some(3) && said.contains("loginbook upgrade"),
                "{said}"
            );
            assert_eq!(stored(&place, &nodes), before);
        }
        let writers = [(); 3].map(async |()| {
            place.open().await.record(Login::named("nobody").unwrap().failed()).await
        });
        futures_util::future::try_join_all(writers).await.unwrap();
        assert_whole(&place.open().await).await;
    }
}

#[tokio::test]
async fn an_upgrade_that_is_cut_off_anywhere_is_taken_up_again() {
    for kind in Kind::ALL {
        let (place, _nodes) = load_sample(kind, SAMPLE);
        let mut tries = 0;
        // Each try gets one step further than the last, and finds what that one has left.
        while let Err(death) = {
            let steps = AtomicUsize::new(0);
            let dying = place.open().await.with_progress(move |progress| {
                assert!(
                    progress.stage.starts_with("waiting") || steps.fetch_add(1, SeqCst) < tries,
                    "dies on purpose"
                )
            });
            tokio::spawn(async move { dying.upgrade().await.unwrap() }).await
        } {
            assert!(death.to_string().contains("dies on purpose"), "{death}");
            tries += 1;
        }
        assert!(tries > 3);
        assert_whole(&place.open().await).await;
    }
}

#[tokio::test]
async fn a_copy_converts_and_leaves_its_source_as_it_is() {
    for (kind, target) in Kind::ALL.into_iter().zip(Kind::ALL.into_iter().rev()) {
        let ((place, nodes), target) = (load_sample(kind, SAMPLE), Place::new(target));
        let (before, copy) = (stored(&place, &nodes), target.open().await);
        let copied = place.open().await.copy_to(&copy, target.layout()).await.unwrap();
        assert_eq!((copied.users, copied.logins, copied.findings.len()), (7, 4221, 1));
        assert_eq!(stored(&place, &nodes), before);
        assert_whole(&copy).await;

        // The next backup replaces one of the old format.
        copy.copy_over(&place.open().await, None).await.unwrap();
        assert_whole(&place.open().await).await;
    }
}

#[tokio::test]
async fn a_view_whose_name_is_taken_is_left_out() {
    let (place, _) = load_sample(Kind::Sqlite, SAMPLE);
    let file = rusqlite::Connection::open(&place.store).unwrap();
    file.execute_batch("create view login_users as select name from login").unwrap();
    let findings = place.open().await.upgrade().await.unwrap().findings;
    assert!(findings[1].message.contains("login_users"), "{findings:?}");
    let columns = |view| file.prepare(&format!("select * from {view}")).unwrap().column_count();
    assert_eq!((columns("login_attempts"), columns("login_users")), (7, 1));
}

#[tokio::test]
async fn damage_is_found_while_the_old_release_can_still_repair_it() {
    let (place, nodes) = load_sample(Kind::Classic, SAMPLE);
    nodes[0].say("SET login:2:login_times many");
    let before = stored(&place, &nodes);
    let error = place.open().await.upgrade().await.unwrap_err();
    assert!(error.kind() == ErrorKind::Damaged && error.to_string().contains("0.1.0"), "{error}");
    assert_eq!(stored(&place, &nodes), before);
}
