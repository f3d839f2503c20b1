//! Reading one user's attempts out of ten for each user, made over a year.

use loginbook::{AttemptFilter, Login, Period, Time};

use crate::measure::{duration, once, users};
use crate::record::with_details;
use crate::support::{Kind, record_all};
use crate::table::{DAY_MS, Table};

/// Makes one attempt in a hundred, of which only the very first succeeds.
const ATTACKED: i64 = 1;
/// Makes only the first 200 logins.
const LONG_GONE: i64 = 2;

pub async fn run() {
    let (attempts, since) = (10 * users() as i64, Time::now().millis() - 365 * DAY_MS);
    let at = |n: i64| Time::from_millis(since + n * (364 * DAY_MS / attempts)).unwrap();
    println!(
        "| slowest of 20, over {attempts} attempts | `history` | a page of 100 | the oldest page |"
    );
    println!("|---|---|---|---|");
    for kind in Kind::ALL {
        let table = Table::new(kind, users()).await;
        for first in (0..attempts).step_by(100_000) {
            let attempt = |n| match n {
                0 => Login::by_id(ATTACKED),
                1..=200 => Login::by_id(LONG_GONE),
                _ if n % 100 == 0 => Login::by_id(ATTACKED).failed(),
                _ => Login::by_id(fastrand::i64(LONG_GONE + 1..=users() as i64)),
            };
            let some =
                (first..attempts.min(first + 100_000)).map(|n| with_details(attempt(n).at(at(n))));
            record_all(&table.book, some).await;
        }

        let early = Period { since: None, before: Some(at(attempts / 50)) };
        let (book, mut slowest) = (&table.book, [0.0_f64; 3]);
        for id in
            (1..=20).map(|n| if n <= LONG_GONE { n } else { fastrand::i64(1..=users() as i64) })
        {
            let samples = [
                once(async { book.history(id).await.unwrap() }).await.0,
                once(async {
                    book.attempts(id, AttemptFilter::default(), 100, None).await.unwrap()
                })
                .await
                .0,
                once(async {
                    book.attempts(id, AttemptFilter { period: early, failed: None }, 100, None)
                        .await
                        .unwrap()
                })
                .await
                .0,
            ];
            slowest
                .iter_mut()
                .zip(samples)
                .for_each(|(slowest, sample)| *slowest = slowest.max(1.0 / sample.rate));
        }
        println!("| {} | {} |", table.label(), slowest.map(duration).join(" | "));
    }
}
