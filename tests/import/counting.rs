//! Every login counts once, however often and in whatever order it arrives.

use std::sync::Arc;

use futures_util::future::join_all;
use loginbook::import::Import;
use loginbook::{Book, Time};
use tokio::sync::Notify;

use crate::support::{Place, assert_sound, each_store, login, record_all, time, who};
use crate::{bytes, import, users};

each_store!(
    two_hosts_in_one_second_are_two_logins,
    a_live_login_is_not_counted_again,
    a_spooled_login_is_known_by_its_event_id,
    a_failure_before_the_first_login_is_imported_once,
    a_table_and_a_log_agree_in_any_order,
    different_event_ids_are_different_logins,
    a_login_that_a_table_counted_is_not_counted_when_it_arrives,
    a_table_lowers_nothing,
    a_bare_date_covers_its_day,
    a_count_without_a_date_covers_the_past_once,
    before_the_prune_cut_off_only_later_logins_count,
    imports_at_once_take_turns,
    an_interrupted_import_finishes_when_run_again,
);

async fn count(book: &Book, name: &str) -> u64 {
    book.show(who(name)).await.unwrap().user.login_times
}

async fn two_hosts_in_one_second_are_two_logins(place: Place) {
    let book = place.book().await;
    for host in ["web1", "web2", "web1", "web2"] {
        import(&book, format!("Mar  1 10:00:00 {host} sshd[1]: Accepted password for deploy from 192.0.2.1 port 5 ssh2")).await;
    }
    assert_eq!(count(&book, "deploy").await, 2);
}

async fn a_live_login_is_not_counted_again(place: Place) {
    let book = place.book().await;
    let live =
        [login("ann", "2024-03-01 10:00:00.250"), login("ann", "2024-03-01 11:00:00.900").failed()];
    record_all(&book, live).await;
    let log = "name,at,host,failed\n\
               ann,2024-03-01 10:00:00,web,no\n\
               ann,2024-03-01 10:00:00,web,no\n\
               ann,2024-03-01 11:00:00,web,yes\n";
    let counts = import(&book, log).await.counts;
    assert_eq!((counts.logins, counts.failed_attempts, counts.duplicates), (1, 0, 2));
    assert_eq!(import(&book, log).await.counts.duplicates, 3);
    let ann = book.show(who("ann")).await.unwrap().user;
    assert_eq!((ann.login_times, ann.failed_attempts), (2, 1));
}

async fn a_spooled_login_is_known_by_its_event_id(place: Place) {
    let book = place.book().await;
    record_all(&book, [login("ann", "2024-03-01 10:00:07").event_id("e1")]).await;
    let spool = r#"{"name": "ann", "at": "2024-03-01T10:00:00Z", "event_id": "e1"}
                   {"user_id": 1, "at": "2024-03-01T12:00:00Z", "event_id": "e2"}
                   {"name": "bob", "at": "2024-03-01T12:00:00Z", "event_id": "e2", "failed": false}
                   {"name": "ann", "at": "2024-03-01T12:00:05Z", "event_id": "e2"}"#;
    let counts = import(&book, spool).await.counts;
    assert_eq!((counts.logins, counts.duplicates), (2, 2));
    assert_eq!(
        users(&book).await,
        ["1 ann 2 2024-03-01T12:00:00Z", "2 bob 1 2024-03-01T12:00:00Z"]
    );
}

async fn a_failure_before_the_first_login_is_imported_once(place: Place) {
    let book = place.book().await;
    let log = "user,time,success\nann,2024-03-01 10:00,true\nann,2024-03-01 09:00,false\n";
    for _ in 0..2 {
        import(&book, log).await;
        let history = book.history(who("ann")).await.unwrap();
        assert_eq!(history.iter().map(|attempt| attempt.failed).collect::<Vec<_>>(), [false, true]);
        assert_eq!(book.show(who("ann")).await.unwrap().user.failed_attempts, 0);
    }
}

async fn a_table_and_a_log_agree_in_any_order(place: Place) {
    let book = place.book().await;
    for (name, order) in [("ann", "tl"), ("bob", "lt"), ("cy", "tltl"), ("di", "ltlt")] {
        let table = format!("name,login_times,last_login_time\n{name},3,2024-03-01 10:00:00");
        let times = ["09:00:00", "10:00:00.400", "11:00:00"];
        let log = times.map(|clock| format!("{name},2024-03-01 {clock}\n")).concat();
        for source in order.chars() {
            import(&book, if source == 't' { table.clone() } else { format!("name,at\n{log}") })
                .await;
        }
        assert_eq!(count(&book, name).await, 4, "{order}");
    }
    assert_sound(&book).await;
}

async fn different_event_ids_are_different_logins(place: Place) {
    let book = place.book().await;
    record_all(&book, [login("ann", "2024-03-01 10:00:00").event_id("A")]).await;
    for _ in 0..2 {
        import(&book, "name,at,event_id\nann,2024-03-01 10:00:00,B\n").await;
        assert_eq!(count(&book, "ann").await, 2);
    }
    // The journal knows an event id in the day before its time too, so a dry run can tell.
    let later = bytes("name,at,event_id\nann,2024-03-02 09:00:00,A\nann,2024-03-01 10:00:00,\n");
    let counts =
        book.import(later, Import { dry_run: true, ..Import::default() }).await.unwrap().counts;
    assert_eq!((counts.logins, counts.duplicates), (0, 2));
}

async fn a_login_that_a_table_counted_is_not_counted_when_it_arrives(place: Place) {
    let book = place.book().await;
    let today = &Time::now().to_string()[..10];
    import(
        &book,
        format!(
            "name,logins,last_login,failed_attempts\nann,3,2024-03-01 10:00:00,2\nbob,3,{today},0"
        ),
    )
    .await;
    let ann = book.record(login("ann", "2024-03-01 10:00:00.400")).await.unwrap().user.unwrap();
    assert_eq!((ann.login_times, ann.failed_attempts), (3, 2));
    // A date covers its day only as far as that had come when it was imported.
    record_all(&book, [loginbook::Login::named("bob").unwrap()]).await;
    assert_eq!(count(&book, "bob").await, 4);
}

async fn a_table_lowers_nothing(place: Place) {
    let book = place.book().await;
    let header = "name,login_count,last_login,created_at";
    import(&book, format!("{header}\nann,9,2024-03-01 10:00,2020-01-01")).await;
    import(&book, format!("{header}\nann,4,2023-03-01 10:00,2021-01-01")).await;
    assert_eq!(users(&book).await, ["1 ann 9 2024-03-01T10:00:00Z"]);
    assert_eq!(book.show(who("ann")).await.unwrap().user.created_time, Some(time("2020-01-01")));
}

async fn a_bare_date_covers_its_day(place: Place) {
    let book = place.book().await;
    record_all(&book, [login("ann", "2024-03-01 23:00"), login("ann", "2024-03-02 01:00")]).await;
    import(&book, "name,login_count,last_login\nann,5,2024-03-01").await;
    assert_eq!(count(&book, "ann").await, 6);
}

async fn a_count_without_a_date_covers_the_past_once(place: Place) {
    let (book, table) = (place.book().await, "name,logins\nann,5");
    import(&book, table).await;
    let afterwards = Time::from_millis(Time::now().millis() + 1000).unwrap();
    tokio::time::sleep(std::time::Duration::from_millis(1100)).await;
    assert_eq!(import(&book, table).await.counts.updated_users, 0);
    import(&book, format!("name,at\nann,2024-03-01\nann,{afterwards}")).await;
    assert_eq!(count(&book, "ann").await, 6);
}

async fn before_the_prune_cut_off_only_later_logins_count(place: Place) {
    let book = place.book().await;
    let old =
        "name,at,failed\nann,2023-01-01 10:00,\nann,2023-02-01 10:00,\nann,2023-02-02 10:00,1\n";
    import(&book, old).await;
    for new_logins in [2, 0] {
        book.prune(time("2024-01-01")).await.unwrap();
        let counts = import(&book, format!("{old}ann,2023-02-01 11:00,\nbob,2023-01-01 10:00,"))
            .await
            .counts;
        assert_eq!((counts.logins, counts.skipped), (new_logins, 5 - new_logins));
    }
    let ann = book.show(who("ann")).await.unwrap().user;
    assert_eq!((ann.login_times, ann.failed_attempts), (3, 1));
}

/// So many logins, a minute apart, by ten users in turn.
fn long_log(logins: i64) -> String {
    let at = |number| Time::from_millis(1_700_000_000_000 + number * 60_000).unwrap();
    let rows = (0..logins).map(|number| format!("u{},{}\n", number % 10, at(number)));
    std::iter::once("name,at\n".into()).chain(rows).collect()
}

async fn imports_at_once_take_turns(place: Place) {
    if place.layout().is_some() {
        place.book().await;
    }
    let imports =
        (0..3).map(async |_| import(&place.open().await, long_log(1000)).await.counts.logins);
    assert_eq!(join_all(imports).await.iter().sum::<u64>(), 1000);
    assert_eq!(count(&place.open().await, "u0").await, 100);
}

async fn an_interrupted_import_finishes_when_run_again(place: Place) {
    let (book, log) = (place.book().await, long_log(5000));
    // The import is held after its first batch until its future has been dropped.
    let (under_way, dropped) = (Arc::new(Notify::new()), Arc::new(std::sync::Barrier::new(2)));
    let (notify, wait) = (under_way.clone(), dropped.clone());
    let watched = book.with_progress(move |progress| {
        if progress.stage == "writing" && progress.done > 0 {
            notify.notify_one();
            wait.wait();
        }
    });
    tokio::select! {
        result = watched.import(bytes(&log), Import::default()) => panic!("too soon: {result:?}"),
        () = under_way.notified() => {}
    }
    dropped.wait();
    let counts = import(&book, &log).await.counts;
    assert!(counts.duplicates > 0 && counts.logins > 0, "{counts:?}");
    assert_eq!([count(&book, "u0").await, count(&book, "u9").await], [500; 2]);
    assert_sound(&book).await;
}
