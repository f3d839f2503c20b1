//! The file and its write-ahead log.

use loginbook::Login;

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_long_log_is_copied_into_the_file_beside_the_writes() {
    const LONG: u64 = 128 << 20;
    let place = Place::new(Kind::Sqlite);
    let book = place.book().await;
    let size = |ending| std::fs::metadata(format!("{}{ending}", place.store)).unwrap().len();
    let wordy = |user| {
        let mut login = Login::named(&format!("user {user}")).unwrap();
        login.details.agent = Some("x".repeat(1000));
        login
    };
    let mut rounds = 0;
    while size("-wal") < LONG + (2 << 20) && size("") < 1 << 20 {
        record_all(&book, (0..1000).map(wordy)).await;
        rounds += 1;
    }
    // Nothing more is written, and SQLite's own checkpoint is not due.
    eventually("the file has the rows", || size("") > 1 << 20);
    book.erase(&[who("user 0")]).await.unwrap();
    assert_eq!(size("-wal"), 0);
    assert_eq!(book.show(who("user 1")).await.unwrap().user.login_times, rounds);
}
