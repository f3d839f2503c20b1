//! The two questions, asked by 64 callers while logins arrive.

use std::time::Duration;

use loginbook::Login;
use mysql_async::prelude::Queryable;

use crate::baselines::Relational;
use crate::measure::{Board, Choice, Sample, drive, rounds, users};
use crate::support::Kind;
use crate::table::{Table, name};

const CALLERS: usize = 64;

/// The writer's rest between logins.
const PAUSE: Duration = Duration::from_millis(1);

pub const QUESTIONS: [(&str, usize); 4] =
    [("recent", 10), ("recent", 100), ("top", 10), ("top", 100)];

pub async fn ask(table: &Table, list: &'static str, n: usize) -> Sample {
    let (book, users) = (table.book.clone(), table.users);
    let writer = tokio::spawn(async move {
        loop {
            book.record(Login::named(&name(Choice::Uniform.pick(users))).unwrap()).await.unwrap();
            tokio::time::sleep(PAUSE).await;
        }
    });
    let sample = drive(vec![table.book.clone(); CALLERS], move |book| async move {
        let page = if list == "top" { book.top(n, None).await } else { book.recent(n, None).await };
        assert_eq!(page.unwrap().users.len(), n);
        book
    })
    .await;
    writer.abort();
    sample
}

async fn ask_sql(sql: &Relational, list: &str, n: usize) -> Sample {
    let mut connection = sql.connections(1).await.remove(0);
    let writer = tokio::spawn(async move {
        loop {
            Relational::login(&mut connection, Choice::Uniform.pick(users())).await;
            tokio::time::sleep(PAUSE).await;
        }
    });
    let query = if list == "top" {
        "select * from login order by login_times desc limit ?"
    } else {
        "select * from login order by last_login_time desc limit ?"
    };
    let sample = drive(sql.connections(CALLERS).await, move |mut connection| async move {
        assert_eq!(connection.exec::<mysql_async::Row, _, _>(query, (n,)).await.unwrap().len(), n);
        connection
    })
    .await;
    writer.abort();
    sample
}

pub async fn run() {
    let (sql, mut tables) = (Relational::new(users()).await, Vec::new());
    for kind in [Kind::Packed, Kind::Classic, Kind::Sqlite] {
        tables.push(Table::new(kind, users()).await);
    }
    Board::heading();
    for (list, n) in QUESTIONS {
        let mut board = Board::default();
        for _ in 0..rounds() {
            board.add("MariaDB", ask_sql(&sql, list, n).await);
            for table in &tables {
                board.add(&table.label(), ask(table, list, n).await);
            }
        }
        tables.iter().for_each(|table| {
            board.compare(
                &format!("{list} {n}, {}", table.label()),
                &table.label(),
                &["MariaDB"],
                Some(2.0),
            )
        });
    }
}
