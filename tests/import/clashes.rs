//! Who a row is about, and what happens when that is in doubt.

use std::sync::Once;

use loginbook::import::Import;
use loginbook::{Ids, Names, Settings};
use tokio::runtime::Handle;

use crate::support::{Place, assert_sound, each_store, login, name, record_all};
use crate::{assert_says, bytes, import, read, refusal, users};

each_store!(
    a_clash_with_the_store_writes_nothing,
    a_clash_that_arises_after_the_check_fails_only_its_row,
    names_clash_across_case_where_case_is_ignored,
    given_ids_rename_and_are_never_assigned,
);

async fn a_clash_that_arises_after_the_check_fails_only_its_row(place: Place) {
    let book = place.book().await;
    for (table, rival, id, bad_line) in [
        ("id,name\n1,ann\n2,bob\n3,cy\n", "cy", 99, 4),
        ("id,name\n14,di\n15,ed\n16,flo\n", "gus", 15, 3),
    ] {
        let (other, runtime, once) = (book.clone(), Handle::current(), Once::new());
        let overtaken = book.with_progress(move |progress| {
            if progress.stage == "writing" {
                once.call_once(|| _ = runtime.block_on(other.add(name(rival), Some(id))).unwrap());
            }
        });
        let skipping = Import { skip_bad_rows: true, roster: true, ..Import::default() };
        let problems = overtaken.import(bytes(table), skipping).await.unwrap().problems;
        assert_eq!(problems.iter().map(|problem| problem.line).collect::<Vec<_>>(), [bad_line]);
    }
    let kept = ["1 ann", "2 bob", "14 di", "15 gus", "16 flo", "99 cy"];
    assert_eq!(users(&book).await, kept.map(|user| format!("{user} 0 never")));
    assert_sound(&book).await;
}

async fn a_clash_with_the_store_writes_nothing(place: Place) {
    let book = place.book().await;
    record_all(&book, [login("ann", "2024-03-01")]).await;
    let table = "id,name,logins\n9,cy,1\n7,ann,5\n1,bob,2\n";
    let error = book.import(bytes(table), Import::default()).await.unwrap_err().to_string();
    assert_says(
        &error,
        &["line 3: \"ann\" has id 7 here, but id 1", "line 4: id 1", "import the table first"],
    );
    assert_eq!(users(&book).await.len(), 1);

    let skipping = Import { skip_bad_rows: true, ..Import::default() };
    let summary = book.import(bytes(table), skipping).await.unwrap();
    assert_eq!(summary.problems.iter().map(|problem| problem.line).collect::<Vec<_>>(), [3, 4]);
    assert_eq!(users(&book).await, ["1 ann 1 2024-03-01T00:00:00Z", "9 cy 1 never"]);
}

async fn names_clash_across_case_where_case_is_ignored(place: Place) {
    let table = "id,name,logins\n1,Ann,1\n2,ann,1\n";
    assert_eq!(read(table).await.len(), 2);
    let book = place.book_with(Settings { names: Names::IgnoreCase, ..Settings::default() }).await;
    let error = book.import(bytes(table), Import::default()).await.unwrap_err();
    assert_says(&error.to_string(), &["line 3", "id 1 on line 2"]);
}

async fn given_ids_rename_and_are_never_assigned(place: Place) {
    let book = place.book_with(Settings { ids: Ids::Given, ..Settings::default() }).await;
    let log =
        "user_id,name,at\n7,,2024-01-01\n7,anne,2024-03-01\n7,ann,2024-02-01\n7,,2024-04-01\n";
    for _ in 0..2 {
        import(&book, log).await;
        assert_eq!(users(&book).await, ["7 anne 4 2024-04-01T00:00:00Z"]);
    }
    let error = book.import(bytes("name,at\nbob,2024-01-01"), Import::default()).await.unwrap_err();
    assert_says(&error.to_string(), &["line 2", "assigns none"]);
}

#[tokio::test]
async fn clashes_within_a_source_name_both_lines() {
    let error = refusal("id,name,logins\n1,ann,1\n1,bob,1\n2,ann,1\n1,ann,2\n1,ann,1\n").await;
    assert_says(&error, &["3 of 5 rows", "line 3: id 1", "line 4: \"ann\"", "line 5: line 2 has"]);
    let error = refusal("user_id,name,at\na1,ann,2024-01-01\nb2,ann,2024-01-02\n").await;
    assert_says(&error, &["line 3", "on line 2", "--map name=user_id"]);
}

#[tokio::test]
async fn ids_are_assigned_in_order_of_time_above_those_given() {
    let users = read("user_id,name,at\n,bob,2024-01-02\n,ann,2024-01-01\n1,cy,2024-01-03\n").await;
    let names: Vec<_> = users.iter().map(|user| &user[..5]).collect();
    assert_eq!(names, ["1 cy ", "2 ann", "3 bob"]);
}

#[tokio::test]
async fn a_text_id_alone_is_the_name() {
    assert_eq!(read("user_id,at\n7c9e-42,2024-01-01").await, ["1 7c9e-42 1 2024-01-01T00:00:00Z"]);
}
