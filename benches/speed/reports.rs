//! Thirty days of three logins a user, against the same in SQL.

use loginbook::{Interval, Period, TimeZone};
use mysql_async::prelude::Queryable;

use crate::baselines::Relational;
use crate::measure::{Board, once, rounds, users};
use crate::support::Kind;
use crate::table::{DAY_MS, Table, month_user_sql, thirty_days_ago};

const BY_DAY: &str = "select count(distinct user_id), count(*) from logins where at >= ? group by at div 86400000 order by at div 86400000";
const IN_ALL: &str = "select count(distinct user_id) from logins where at >= ?";
const TOP: &str = "select logins, login.* from (select user_id, count(*) logins from logins where at >= ? group by user_id order by logins desc limit 10) top
    join login using (user_id) order by logins desc";

pub async fn run() {
    let (since, logins, sql) = (thirty_days_ago(), 3 * users(), Relational::new(users()).await);
    let at = format!("{} + (seq - 1) * {} div {logins}", since.millis(), 30 * DAY_MS);
    sql.run("create table logins (at bigint, user_id bigint, primary key (at, user_id))").await;
    sql.run(&format!(
        "insert into logins select {at}, {} from seq_1_to_{logins}",
        month_user_sql(users())
    ))
    .await;
    sql.run("alter table logins add index (user_id, at)").await;
    sql.run("analyze table logins").await;
    let packed = Table::new(Kind::Packed, users()).await;
    packed.month_of_logins(since).await;
    let tables = [packed.copied(Kind::Classic).await, packed.copied(Kind::Sqlite).await, packed];

    let (mut activity, mut top, mut connection) =
        (Board::default(), Board::default(), sql.connections(1).await.remove(0));
    let (period, start) = (Period { since: Some(since), before: None }, (since.millis(),));
    for _ in 0..rounds() {
        let (sample, (days, active)) = once(async {
            let days: Vec<(u64, u64)> = connection.exec(BY_DAY, start).await.unwrap();
            (days, connection.exec_first::<u64, _, _>(IN_ALL, start).await.unwrap())
        })
        .await;
        activity.add("MariaDB", sample);
        let (sample, leaders) = once(connection.exec::<mysql_async::Row, _, _>(TOP, start)).await;
        top.add("MariaDB", sample);
        let leaders: Vec<Option<u64>> = leaders.unwrap().iter().map(|row| row.get(0)).collect();

        for table in &tables {
            let (sample, report) = once(async {
                table.book.activity(Interval::Day, period, &TimeZone::UTC).await.unwrap()
            })
            .await;
            assert_eq!(report.active_users, active);
            assert!(
                report
                    .periods
                    .iter()
                    .map(|day| (day.active_users.unwrap(), day.logins.unwrap()))
                    .eq(days.iter().copied())
            );
            activity.add(&table.label(), sample);
            let (sample, report) = once(table.book.top_in(period, 10, None)).await;
            assert!(
                report
                    .unwrap()
                    .page
                    .users
                    .iter()
                    .map(|listed| listed.logins)
                    .eq(leaders.iter().copied())
            );
            top.add(&table.label(), sample);
        }
    }
    Board::heading();
    for (work, board) in [("activity", activity), ("top", top)] {
        for table in &tables {
            let target = if table.place.kind == Kind::Sqlite { 5.0 } else { 10.0 };
            board.compare(
                &format!("30-day {work}, {}", table.label()),
                &table.label(),
                &["MariaDB"],
                Some(target),
            );
        }
    }
}
