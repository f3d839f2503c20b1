//! Ten times the users. It needs about 8 GB of memory, so it runs only when named.

use loginbook::Login;
use tokio::sync::oneshot;

use crate::commands::{DEEP, command, print_columns};
use crate::lists::{QUESTIONS, ask};
use crate::measure::{Board, Choice, duration, once, rounds, users};
use crate::memory::used;
use crate::support::Kind;
use crate::table::{Table, plain};

/// The logins come from another process than the erasure, and every one must be accepted.
async fn erase_beside_logins(table: &Table) -> (String, String) {
    let (book, users, (stop, mut stopped)) =
        (table.book.clone(), table.users, oneshot::channel::<()>());
    let logins = tokio::spawn(async move {
        let mut slowest = 0.0_f64;
        while stopped.try_recv() == Err(oneshot::error::TryRecvError::Empty) {
            let (sample, recorded) =
                once(book.record(Login::by_id(fastrand::i64(2..=users as i64)))).await;
            recorded.unwrap();
            slowest = slowest.max(1.0 / sample.rate);
        }
        slowest
    });
    let (label, took) =
        command(table, "`erase`; the slowest login meanwhile", "erase --yes --id 1").await;
    drop(stop);
    (label, format!("{took}; {}", duration(logins.await.unwrap())))
}

pub async fn run() {
    let (many, mut columns) = (10 * users(), Vec::new());
    Board::heading();
    for kind in [Kind::Sqlite, Kind::Classic, Kind::Packed] {
        let (small, large) = (Table::new(kind, 10_000).await, Table::empty(kind, many).await);
        let (import, large) = once(large.filled(plain)).await;
        let bytes = large
            .nodes
            .first()
            .map_or_else(|| std::fs::metadata(&large.place.store).unwrap().len() as f64, used);
        for (list, n) in [QUESTIONS[0], QUESTIONS[3]] {
            let mut board = Board::default();
            for _ in 0..rounds() {
                board.add("10,000 users", ask(&small, list, n).await);
                board.add("large", ask(&large, list, n).await);
            }
            board.compare(
                &format!("{list} {n}, {}, {many} users", large.label()),
                "large",
                &["10,000 users"],
                Some(0.67),
            );
        }
        let figures = vec![
            ("writing and importing the CSV".into(), duration(1.0 / import.rate)),
            ("bytes a user".into(), format!("{:.0}", bytes / many as f64)),
            (
                "logins, 256 at once, new handle".into(),
                format!("{:.0}k/s", large.record(256, Choice::Uniform).await.rate / 1000.0),
            ),
            command(&large, "`show`", "show --id 5").await,
            command(&large, "`top`, deep page", &format!("top --after {DEEP}")).await,
            erase_beside_logins(&large).await,
        ];
        columns.push((format!("{} {many}", large.label()), figures));
    }
    println!();
    print_columns(&columns);
}
