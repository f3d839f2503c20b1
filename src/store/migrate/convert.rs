//! Reading a table of format 1, and writing all of it to one of today's.
//!
//! The old journal is filed by day, and the details are in the users' rows. So the journal is sorted by
//! user in memory, a range of users at a time, and each row is read once.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use tokio::time::Instant;
use xxhash_rust::xxh3::xxh3_128;

use super::OldTable;
use super::format1::{EXTERNAL_ID, OldEntry, OldRow, read_chunk};
use crate::model::{Entry, Origin, Reporter};
use crate::rules::{Op, Row};
use crate::store::{ALL_DAYS, Store};
use crate::{Error, ExternalId, Result, Time, UserId};

/// How many users are read together, and how many ops are written together.
const STEP: usize = 4000;

/// About how many entries are held in memory, at 32 bytes each.
const ENTRIES_A_PASS: usize = 8_000_000;

#[derive(Default)]
pub(crate) struct Converted {
    pub users: u64,
    pub logins: u64,
    pub event_ids: u64,
    /// The users whose column `external_id` could not become their key.
    pub demoted: Vec<UserId>,
}

/// Takes up where an earlier call was cut off. `confirm` is awaited before each write.
pub(crate) async fn convert<F: Future<Output = Result<()>>>(
    old: &dyn OldTable,
    target: &dyn Store,
    confirm: impl Fn() -> F,
    progress: &Reporter,
    timeout: Duration,
) -> Result<Converted> {
    let total = count_entries(old).await?;
    let mut ids = old.ids().await?;
    ids.sort_unstable();
    ids.dedup();
    let repeated = repeated_external_ids(old, &ids, progress).await?;
    let erasures: HashMap<_, _> = old.erasures().await?.into_iter().collect();
    let written = entries_by_user(target).await?;
    let write = async |ops: &mut Vec<Op>, users_done| {
        for some in std::mem::take(ops).chunks(STEP) {
            progress.report("converting users", users_done, Some(ids.len()));
            confirm().await?;
            let outcomes = target.apply(Arc::new(some.to_vec()), Instant::now() + timeout).await;
            outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))?;
        }
        Ok::<_, Error>(())
    };

    let (mut converted, mut ops, mut entry_count) = (Converted::default(), Vec::new(), 0);
    let mut users = Vec::with_capacity(ids.len());
    for range in ids.chunks(ids.len().div_ceil(total / ENTRIES_A_PASS + 1).max(1)) {
        let mut journal = journal_of(old, range).await?;
        // These are of an earlier user with the same id.
        journal.retain(|entry| erasures.get(&entry.user).is_none_or(|&erased| entry.at > erased));
        for some in range.chunks(STEP) {
            let users_done = users.len();
            for OldRow { mut row, history } in old.rows(some).await? {
                let own = &journal[journal.partition_point(|entry| entry.user < row.id)..];
                let entries = with_details(
                    &own[..own.partition_point(|entry| entry.user == row.id)],
                    history,
                );
                if !take_external_id(&mut row, &repeated) {
                    converted.demoted.push(row.id);
                }
                mend(&mut row, &entries);
                converted.logins += entries.iter().filter(|entry| !entry.failed).count() as u64;
                entry_count += entries.len();
                users.push(row.id);
                let done = written.get(&row.id).copied().unwrap_or(0);
                ops.push(Op::RestoreRow(row.into()));
                ops.extend(entries.into_iter().skip(done).map(Op::RestoreEntry));
            }
            write(&mut ops, users_done).await?;
        }
    }

    let events =
        old.events().await?.into_iter().filter(|(user, _)| users.binary_search(user).is_ok());
    ops.extend(events.map(|(user, key)| Op::RestoreEvent(user, key)));
    (converted.users, converted.event_ids) = (users.len() as u64, ops.len() as u64);
    write(&mut ops, ids.len()).await?;
    let mut marks = old.state().await?.1.marks().await?;
    marks.columns.remove(EXTERNAL_ID);
    target.advance(marks).await?;

    if count_entries(old).await? != total {
        return Err(Error::unavailable(
            "loginbook 0.1.0 recorded logins during the copy; stop it, or run `loginbook upgrade` first",
        ));
    }
    if entries_by_user(target).await?.values().sum::<usize>() != entry_count {
        return Err(Error::damaged("the converted journal differs from the old one"));
    }
    Ok(converted)
}

async fn each_entry(old: &dyn OldTable, mut visit: impl FnMut(OldEntry)) -> Result<()> {
    for day in old.days().await? {
        old.chunks(day).await?.iter().try_for_each(|chunk| read_chunk(day, chunk, &mut visit))?;
    }
    Ok(())
}

pub(super) async fn count_entries(old: &dyn OldTable) -> Result<usize> {
    let mut count = 0;
    each_entry(old, |_| count += 1).await.map(|()| count)
}

/// The entries from the first of `ids` to the last, by user and time. Ties keep the order of their arrival.
async fn journal_of(old: &dyn OldTable, ids: &[UserId]) -> Result<Vec<OldEntry>> {
    let (range, mut entries) = (ids[0]..=ids[ids.len() - 1], Vec::new());
    each_entry(old, |entry| entries.extend(range.contains(&entry.user).then_some(entry))).await?;
    entries.sort_by_key(|entry| (entry.user, entry.at));
    Ok(entries)
}

/// How many entries each user has. They are written in a fixed order, so this says which those are.
async fn entries_by_user(target: &dyn Store) -> Result<HashMap<UserId, usize>> {
    let mut counts = HashMap::default();
    for day in target.days(ALL_DAYS).await? {
        target.stamps(day).await?.for_each(|stamp| *counts.entry(stamp.user).or_default() += 1)?;
    }
    Ok(counts)
}

/// The digests of the values that more than one user has in the column `external_id`.
pub(super) async fn repeated_external_ids(
    old: &dyn OldTable,
    ids: &[UserId],
    progress: &Reporter,
) -> Result<HashSet<u128>> {
    let mut digests = Vec::new();
    for (step, some) in ids.chunks(STEP).enumerate() {
        progress.report("reading users", step * STEP, Some(ids.len()));
        let rows = old.rows(some).await?;
        let values = rows.iter().filter_map(|old| old.row.columns.get(EXTERNAL_ID));
        digests.extend(values.map(|value| xxh3_128(value.as_bytes())));
    }
    digests.sort_unstable();
    Ok(digests.chunk_by(u128::eq).filter(|same| same.len() > 1).map(|same| same[0]).collect())
}

/// Makes the column `external_id` the user's key, or else renames it and gives false.
fn take_external_id(row: &mut Row, repeated: &HashSet<u128>) -> bool {
    let Some(value) = row.columns.remove(EXTERNAL_ID) else { return true };
    row.external_id =
        ExternalId::new(&value).ok().filter(|_| !repeated.contains(&xxh3_128(value.as_bytes())));
    if row.external_id.is_none() {
        let mut column = String::from("old_external_id");
        while row.columns.contains_key(&column) {
            column.push('_');
        }
        row.columns.insert(column, value);
    }
    row.external_id.is_some()
}

/// Each entry of the history lends its details to the latest entry of the journal that it could be.
fn with_details(journal: &[OldEntry], history: Vec<Entry>) -> Vec<Entry> {
    let bare = |&OldEntry { user, at, failed, host }: &OldEntry| Entry {
        user,
        at,
        failed,
        event: None,
        origin: Origin { dropped_host: host, ..Origin::default() },
    };
    let (mut entries, mut is_taken) =
        (Vec::from_iter(journal.iter().map(bare)), vec![false; journal.len()]);
    for detailed in history.into_iter().rev() {
        let same_time = journal.partition_point(|it| it.at < detailed.at)
            ..journal.partition_point(|it| it.at <= detailed.at);
        let kind = (detailed.failed, detailed.origin.host_digest());
        match same_time
            .rev()
            .find(|&i| !is_taken[i] && (journal[i].failed, journal[i].host) == kind)
        {
            Some(i) => (entries[i], is_taken[i]) = (detailed, true),
            None => entries.push(detailed),
        }
    }
    entries
}

/// Makes true what today's rules rely on, and format 1 did not keep to.
fn mend(row: &mut Row, entries: &[Entry]) {
    let times =
        |failed| entries.iter().filter(move |entry| entry.failed == failed).map(|entry| entry.at);
    row.last_failed = row.last_failed.max(times(true).max());
    row.created =
        row.created.and_then(|created| times(false).chain(row.last).chain([created]).min());
    row.counted_until = row.counted_until.min(Some(Time::now()));
}
