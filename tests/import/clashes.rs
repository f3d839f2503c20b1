//! Who a row is about, and what happens when that is in doubt.

use std::sync::Once;

use loginbook::import::{Field, Import};
use loginbook::{Ids, Login, Names, Settings, Who};
use tokio::runtime::Handle;

use crate::support::{Place, assert_sound, each_store, login, name, record_all};
use crate::{assert_says, bytes, counts, import, read, refusal, users};

each_store!(
    a_clash_with_the_store_writes_nothing,
    a_clash_that_arises_after_the_check_fails_only_its_row,
    names_clash_across_case_where_case_is_ignored,
    given_ids_rename_and_are_never_assigned,
    an_id_names_its_user_until_a_real_name_comes,
    a_text_id_without_a_name_finds_its_user,
    a_table_renames_by_external_id_and_a_log_does_not,
    a_log_gives_external_ids_to_the_users_it_finds_by_name,
    any_id_can_be_made_the_external_id,
    tables_come_before_logs_in_one_import,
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

async fn an_id_names_its_user_until_a_real_name_comes(place: Place) {
    let (book, by_id) = (place.book().await, "user_id,at\n7,2024-03-01\n8,2024-03-01\n");
    import(&book, by_id).await;
    assert_eq!(counts(&book).await, "7 1 0; 8 1 0");
    import(&book, "user_id,name,at\n7,ann,2024-03-01").await;
    book.record(login("bob", "2024-01-01").with_id(8)).await.unwrap();
    import(&book, by_id).await;
    assert_eq!(counts(&book).await, "ann 1 0; bob 2 0");
    assert!(book.record(Login::named("cy").unwrap().with_id(8)).await.is_err());

    book.add(name("99"), None).await.unwrap();
    let error = book.import(bytes("user_id,at\n99,2024-03-01"), Import::default()).await;
    assert_says(&error.unwrap_err().to_string(), &["\"99\" has id 99 here, but id 9"]);
    assert_sound(&book).await;
}

async fn a_text_id_without_a_name_finds_its_user(place: Place) {
    let (book, by_id) = (place.book().await, "user_id,at\na-1,2024-03-01\nb-2,2024-03-01\n");
    import(&book, "id,name,logins\na-1,ann,0").await;
    import(&book, by_id).await;
    assert_eq!(counts(&book).await, "ann 1 0; b-2 1 0");
    import(&book, "user_id,name,at\nb-2,bob,2024-03-02").await;
    import(&book, by_id).await;
    assert_eq!(counts(&book).await, "ann 1 0; bob 2 0");
}

async fn a_table_renames_by_external_id_and_a_log_does_not(place: Place) {
    let book = place.book().await;
    // Newest first, as many products list their events.
    let log = "user_id,name,at\nu1,ANN,2024-03-03\nu2,ann,2024-03-02\nu1,ann@x.org,2024-03-01\n";
    import(&book, log).await;
    assert_eq!(counts(&book).await, "ann@x.org 2 0; ann 1 0");
    import(&book, "user_id,name,at\nu1,typed,2024-03-05\n").await;
    import(
        &book,
        "id,name,last_login\nu1,anne,2024-03-05\nu2,out of date,2024-01-01\nu3,anne,2024-03-05",
    )
    .await;
    assert_eq!(counts(&book).await, "anne 3 0; ann 2 0; anne (u3) 1 0");
    for _ in 0..2 {
        import(&book, "user_id,name,at\nu4,BO,2024-03-03\nu4,bo,2024-03-01\n,BO,2024-03-04\n")
            .await;
        assert!(counts(&book).await.ends_with("(u3) 1 0; BO 3 0"));
    }
    assert_sound(&book).await;
}

async fn a_log_gives_external_ids_to_the_users_it_finds_by_name(place: Place) {
    let book = place.book().await;
    record_all(&book, [login("ann", "2024-03-01"), login("u2", "2024-03-01")]).await;
    let summary = import(&book, "user_id,name,at\nu1,ann,2024-03-01\nu2,bob,2024-03-01\n").await;
    assert_eq!((summary.counts.duplicates, summary.counts.updated_users), (2, 2));
    record_all(&book, ["u1", "u2"].map(|id| Login::by_external_id(id).unwrap())).await;
    assert_eq!(counts(&book).await, "ann 2 0; bob 2 0");
}

async fn any_id_can_be_made_the_external_id(place: Place) {
    let book = place.book().await;
    record_all(&book, [login("bob", "2024-03-01"), login("ann", "2024-03-01")]).await;
    let options = Import { map: vec![(Field::ExternalId, "id".into())], ..Import::default() };
    book.import(bytes("id,name,logins\n1,ann,5\n9,cy,2\n"), options).await.unwrap();
    let found = book.users(&["1", "9"].map(|id| Who::external(id).unwrap())).await.unwrap();
    assert_eq!(
        Vec::from_iter(found.iter().flatten().map(|it| (it.user_id, it.login_times))),
        [(2, 5), (3, 2)]
    );
}

async fn tables_come_before_logs_in_one_import(place: Place) {
    let book = place.book().await;
    let log = "name,at\nann,2024-03-01 10:00\nann,2024-03-01 11:00\nbob,2024-01-01";
    let table = "id,name,logins,last_login\n7,ann,3,2024-03-01 10:00";
    let import = async |sources: &[&str]| {
        book.import(sources.iter().map(bytes).collect(), Import::default()).await
    };
    let error = import(&[table, log, "name,at\ncy,soon"]).await.unwrap_err();
    assert_says(&error.to_string(), &["source 3, line 2"]);
    assert_eq!(counts(&book).await, "");
    for _ in 0..2 {
        import(&[log, table]).await.unwrap();
        assert_eq!(
            users(&book).await,
            ["7 ann 4 2024-03-01T11:00:00Z", "8 bob 1 2024-01-01T00:00:00Z"]
        );
    }
}

#[tokio::test]
async fn clashes_within_a_source_name_both_lines() {
    let error = refusal("id,name,logins\n1,ann,1\n1,bob,1\n2,ann,1\n1,ann,2\n1,ann,1\n").await;
    assert_says(&error, &["3 of 5 rows", "line 3: id 1", "line 4: \"ann\"", "line 5: line 2 has"]);
    let error = refusal("id,external_id,name,logins\n1,a,ann,1\n2,a,bob,1\n").await;
    assert_says(&error, &["line 3: the external id \"a\" has id 2 here, but id 1 on line 2"]);
}

#[tokio::test]
async fn a_placeholder_is_no_external_id() {
    let log = "user_id,name,at\na1,ann,2024-01-01\n-,bob,2024-01-02\n-,cy,2024-01-03\n";
    assert_eq!(read(log).await.len(), 3);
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
