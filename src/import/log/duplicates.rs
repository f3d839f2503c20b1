//! Finding the attempts that the journal, or another source of the same import, already has.
//!
//! Two attempts with different event ids are always two. Without one, attempts have no identity but
//! user, time and host, and two real ones can agree in all three. So
//! each known attempt accounts for one attempt of the source and no more: first for one that is the
//! same, and failing that for one that could be.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Mark;
use crate::import::job::Job;
use crate::import::people::{Index, People};
use crate::import::records::Records;
use crate::model::DAY_MS;
use crate::rules::Directory;
use crate::{Period, Result, Time};

/// An attempt that is already known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Known {
    person: Index,
    failed: bool,
    /// The host's digest, or 0.
    host: u32,
    at: Time,
}

impl Known {
    fn like(mark: &Mark) -> Self {
        Self { person: mark.person, failed: mark.failed, host: mark.host, at: mark.at }
    }
}

/// Drops those of `marks`, which are in order of time, that the journal has.
pub(super) fn drop_those_in_journal(job: &Job, people: &People, marks: &mut [Mark]) -> Result<()> {
    let (Some(first), Some(last)) = (marks.first(), marks.last()) else { return Ok(()) };
    let slack = marks.iter().map(|mark| i64::from(mark.slack)).max().unwrap_or(0);
    let before = Time::stored(last.at.millis() + slack + 1);
    let with_ids = marks
        .iter()
        .enumerate()
        .filter(|(_, mark)| mark.event_id != 0 && people[mark.person].stored);
    let by_event: HashMap<_, _> =
        with_ids.map(|(i, mark)| ((mark.person, mark.event_id), i)).collect();
    // An event id is recognised in the day before its time, too.
    let reach = if by_event.is_empty() { 0 } else { DAY_MS };
    let period = Period { since: Some(first.at.plus(-reach)), before: Some(before) };
    let days = job.wait(job.book.journal_days(period))?;
    for (done, &day) in days.iter().enumerate() {
        job.reached("reading the journal", done, Some(days.len()))?;
        let from = marks.partition_point(|mark| mark.at.millis() + slack < day * DAY_MS);
        let to = marks.partition_point(|mark| mark.at.day() <= day);
        if marks.get(from).is_none_or(|mark| mark.at.plus(-reach).day() > day) {
            continue;
        }
        let (mut with_id, mut without_id) = (Vec::new(), Vec::new());
        job.wait(job.book.each_entry(day, |entry| {
            let Some(person) = people.with_id(entry.user).filter(|&it| people[it].stored) else {
                return;
            };
            let (failed, at, host) =
                (entry.failed, entry.at, entry.origin.host_digest().unwrap_or(0));
            let known = Known { person, failed, host, at };
            let Some(key) = entry.event else { return without_id.push(known) };
            match by_event.get(&(person, key)).map(|&i| &mut marks[i]) {
                Some(mark) if mark.at.plus(-DAY_MS) <= at && at <= mark.until() => {
                    mark.dropped = true
                }
                _ => with_id.push(known),
            }
        }))?;
        drop_known(with_id, &mut marks[from..to], |mark| mark.event_id == 0);
        drop_known(without_id, &mut marks[from..to], |_| true);
    }
    Ok(())
}

/// Drops what importing the sources one after another would, those with the more exact times first.
/// Leaves `marks` in no order.
pub(super) fn drop_those_of_other_sources(records: &Records, mut marks: &mut [Mark]) {
    marks.sort_unstable_by_key(|mark| (mark.person, mark.failed, mark.at));
    while !marks.is_empty() {
        let overlapping;
        (overlapping, marks) = marks.split_at_mut(count_overlapping(marks));
        let source = |mark: &Mark| records.source_of(mark.place);
        if overlapping.len() == 1 {
            continue;
        }
        let slacks: BTreeMap<_, _> = overlapping.iter().map(|it| (source(it), it.slack)).collect();
        overlapping.sort_unstable_by_key(|it| (slacks[&source(it)], source(it), it.at, it.place));
        let mut done = 0;
        while done < overlapping.len() {
            let (earlier, rest) = overlapping.split_at_mut(done);
            let count = rest.partition_point(|mark| source(mark) == source(&rest[0]));
            // Equal event ids have been dealt with, and different ones are different attempts.
            let has_ids = rest[..count].iter().all(|mark| mark.event_id != 0);
            let earlier = earlier.iter().filter(|it| !it.dropped && (it.event_id == 0 || !has_ids));
            drop_known(earlier.map(Known::like).collect(), &mut rest[..count], |_| true);
            done += count;
        }
    }
}

/// How many of the first marks are one user's, and so close in time that any could be another.
fn count_overlapping(marks: &[Mark]) -> usize {
    let (first, mut end) = (marks[0], marks[0].at);
    let overlaps = |mark: &&Mark| {
        let is_near = whole_second(mark.at) <= end;
        end = end.max(mark.until());
        is_near && (mark.person, mark.failed) == (first.person, first.failed)
    };
    marks.iter().take_while(overlaps).count()
}

/// Goes from the closest likeness to the loosest, so that nothing gets a worse match than it has.
fn drop_known(known: Vec<Known>, marks: &mut [Mark], may_match: fn(&Mark) -> bool) {
    if known.is_empty() {
        return;
    }
    let mut unmatched = Unmatched::new(known);
    let mut drop_if = |is_known: &mut dyn FnMut(&Mark) -> bool| {
        for mark in marks.iter_mut().filter(|mark| !mark.dropped && may_match(mark)) {
            mark.dropped = is_known(mark);
        }
    };
    drop_if(&mut |mark| unmatched.take(Known::like(mark), mark.at));
    drop_if(&mut |mark| unmatched.take_overlapping(mark, mark.host));
    drop_if(&mut |mark| unmatched.take_overlapping(mark, 0));
    let mut unmatched = unmatched.without_hosts();
    drop_if(&mut |mark| mark.host == 0 && unmatched.take_overlapping(mark, 0));
}

/// The known attempts that have not yet accounted for any, each with how often it occurs.
struct Unmatched(BTreeMap<Known, u32>);

impl Unmatched {
    fn new(mut known: Vec<Known>) -> Self {
        known.sort_unstable();
        Self(known.chunk_by(Known::eq).map(|same| (same[0], same.len() as u32)).collect())
    }

    fn without_hosts(self) -> Self {
        let each = |(known, count)| std::iter::repeat_n(Known { host: 0, ..known }, count as usize);
        Self::new(self.0.into_iter().flat_map(each).collect())
    }

    /// Takes an attempt on `host` that can be of the same instant. One that is known to the second
    /// can be of any instant in that second.
    fn take_overlapping(&mut self, mark: &Mark, host: u32) -> bool {
        let (first, second) = (Known { host, ..Known::like(mark) }, whole_second(mark.at));
        self.take(Known { at: second, ..first }, second) || self.take(first, mark.until())
    }

    /// Takes the earliest attempt that is like `first`, and no later than `until`.
    fn take(&mut self, first: Known, until: Time) -> bool {
        let Some((&found, count)) = self.0.range_mut(first..=Known { at: until, ..first }).next()
        else {
            return false;
        };
        *count -= 1;
        if *count == 0 {
            self.0.remove(&found);
        }
        true
    }
}

fn whole_second(time: Time) -> Time {
    Time::stored(time.millis() - time.millis() % 1000)
}
