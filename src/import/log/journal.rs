//! Finding the attempts that the journal already has.
//!
//! Attempts have no identity but user, time and host, and two real ones can agree in all three. So
//! each entry of the journal accounts for one attempt of the source and no more: first for one that
//! is the same, and failing that for one that could be.

use super::Mark;
use crate::import::job::Job;
use crate::import::people::{Index, People};
use crate::model::DAY_MS;
use crate::rules::Row;
use crate::{Period, Result, Time};

/// Equal entries of the journal, and how many of them have not yet accounted for an attempt.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Stock {
    person: Index,
    failed: bool,
    at: Time,
    host: u32,
    left: u32,
}

/// Drops those of `marks`, which are in order of time, that the journal has.
pub(super) fn drop_known(job: &Job, people: &People, marks: &mut [Mark]) -> Result<()> {
    let (Some(first), Some(last)) = (marks.first(), marks.last()) else { return Ok(()) };
    let slack = marks.iter().map(|mark| i64::from(mark.slack)).max().unwrap_or(0);
    let before = Time::stored(last.at.millis() + slack + 1);
    let period = Period { since: Some(first.at), before: Some(before) };
    let days = job.wait(job.book.journal_days(period))?;
    for (done, &day) in days.iter().enumerate() {
        job.reached("reading the journal", done, Some(days.len()))?;
        let from = marks.partition_point(|mark| mark.at.millis() + slack < day * DAY_MS);
        let to = marks.partition_point(|mark| mark.at.day() <= day);
        if from == to {
            continue;
        }
        let mut stock = Vec::new();
        for chunk in job.wait(async { job.book.store().await?.read_journal(day).await })? {
            chunk.for_each(|entry| {
                let (failed, at, host) = (entry.failed, entry.at, entry.host.unwrap_or(0));
                let person = people.with_id(entry.user).filter(|&person| people[person].stored);
                stock.extend(person.map(|person| Stock { person, failed, at, host, left: 1 }));
            })?;
        }
        account(stock, &mut marks[from..to]);
    }
    Ok(())
}

fn account(mut stock: Vec<Stock>, marks: &mut [Mark]) {
    stock.sort_unstable();
    stock.dedup_by(|next, kept| {
        let same = Stock { left: kept.left, ..*next } == *kept;
        kept.left += u32::from(same);
        same
    });
    // From the closest likeness to the loosest, so that no entry goes to a worse match than it has.
    let likenesses: [fn(&Mark, &Stock) -> bool; 3] = [
        |mark, entry| mark.at == entry.at && mark.host == entry.host,
        |mark, entry| overlap(mark, entry) && mark.host == entry.host,
        |mark, entry| overlap(mark, entry) && (mark.host == 0 || entry.host == 0),
    ];
    for alike in likenesses {
        for mark in marks.iter_mut().filter(|mark| !mark.dropped) {
            let key = |millis| (mark.person, mark.failed, Time::stored(millis));
            let second = key(mark.at.millis() - mark.at.millis() % 1000);
            let end = key(mark.at.millis() + i64::from(mark.slack));
            let from =
                stock.partition_point(|entry| (entry.person, entry.failed, entry.at) < second);
            let near = stock[from..].iter_mut();
            let mut near = near.take_while(|entry| (entry.person, entry.failed, entry.at) <= end);
            if let Some(entry) = near.find(|entry| entry.left > 0 && alike(mark, entry)) {
                entry.left -= 1;
                mark.dropped = true;
            }
        }
    }
}

/// Whether an entry that is no later than the end of `mark` can be of the same instant.
fn overlap(mark: &Mark, entry: &Stock) -> bool {
    mark.at <= Row::implied_tally_end(entry.at)
}
