//! Checking the packed layout against its rows, and rebuilding the index of a shard that is wrong.

use std::collections::{BTreeMap, BTreeSet};

use super::histogram::{self, Histogram, QUARTER_MS};
use super::keys::{HISTOGRAM, RECENT, TOP};
use super::{Packed, scan};
use crate::model::{Key, Marks, Order};
use crate::store::redis::check::Auditor;
use crate::store::redis::cursor::{self, Scan};
use crate::store::redis::layout::Layout;
use crate::store::redis::script::{REBUILD, RELIST, UNLISTED};
use crate::store::{Bookmark, unique};
use crate::{Error, Result, UserId};

/// How many buckets a step of a rebuild declares. It reads fewer if they are full.
const BUCKETS_A_CALL: usize = 128;

/// What a shard's rows add up to.
#[derive(Default)]
struct Count {
    histogram: Histogram,
    /// Those who were above a floor when the check began. Floors only rise.
    leaders: BTreeSet<UserId>,
}

pub(super) async fn run(auditor: &mut Auditor<'_>, keys: &Packed) -> Result<()> {
    let store = auditor.store;
    let index = (0..keys.shards.len()).flat_map(|shard| {
        [(RECENT, "zset"), (TOP, "zset"), (HISTOGRAM, "hash")]
            .map(|(part, kind)| (keys.index(shard, part), kind))
    });
    let active = keys.active.iter().map(|active| (active.pointers.clone(), "hash"));
    let index: Vec<_> = index.chain(active).collect();
    auditor.derived_keys(&index.iter().map(|(key, kind)| (key, *kind)).collect::<Vec<_>>()).await?;

    let before = histogram::read_all(keys, store).await?;
    let (counts, rows) = count_rows(auditor, keys, &before).await?;
    let after = histogram::read_all(keys, store).await?;
    for (shard, mut count) in counts.into_iter().enumerate() {
        let mut is_sound = adds_up(&count.histogram, &before[shard], &after[shard]);
        for set in [TOP, RECENT] {
            let members = Scan::pairs("ZSCAN", &keys.index(shard, set)).all(&store.server).await?;
            let members: Vec<Option<UserId>> =
                members.keys().map(|id| cursor::number(id)).collect();
            is_sound &= !members.contains(&None);
            count.leaders.extend(members.into_iter().flatten());
        }
        if !is_sound {
            auditor.fault(format!(
                "the index at {} disagreed with the rows",
                keys.index(shard, HISTOGRAM)
            ));
        }
        is_sound &= auditor
            .places(&keys.scripts().verify, false, &count.leaders.into_iter().collect::<Vec<_>>())
            .await?;
        if !is_sound {
            relist(auditor, keys).await?;
        }
        // Logins can hide a small error in the figures that they move, so a repair takes no chances.
        let was_busy = before[shard].moves != after[shard].moves;
        if auditor.audit.repair && (!is_sound || was_busy) {
            rebuild(auditor, keys, shard).await?;
        }
    }
    auditor
        .marks(Marks {
            highest_id: rows.iter().map(|row| row.0).max().unwrap_or(0),
            ..Marks::default()
        })
        .await?;
    auditor.pointers(&scan::keys(keys, store, |_| true).await?, &rows).await
}

async fn count_rows(
    auditor: &Auditor<'_>,
    keys: &Packed,
    histograms: &[Histogram],
) -> Result<(Vec<Count>, Vec<(UserId, Key)>)> {
    let mut counts: Vec<Count> = histograms.iter().map(|_| Count::default()).collect();
    let (mut named, mut from) = (Vec::new(), Some(Bookmark::default()));
    let total = histograms.iter().map(|histogram| histogram.users.max(0) as usize).sum();
    while let Some(bucket) = from {
        auditor.audit.progress.report("checking users", named.len(), Some(total));
        let (shard, rows) = (keys.shard_of(bucket.at), keys.scan(auditor.store, bucket).await?);
        let (Count { histogram, leaders }, floors) = (&mut counts[shard], &histograms[shard]);
        from = rows.1;
        for row in rows.0 {
            *histogram.by_count.entry(row.count.cast_signed()).or_default() += 1;
            if let Some(last) = row.last {
                *histogram.by_quarter.entry(last.millis() / QUARTER_MS).or_default() += 1;
            }
            if row.position(Order::Top) > floors.top_floor
                || row.position(Order::Recent) > floors.recent_floor
            {
                leaders.insert(row.id);
            }
            named.extend(row.keys().map(|key| (row.id, key)));
        }
    }
    Ok((counts, named))
}

/// The scan is no snapshot, but logins only ever raise a count or a last login. So the number of users
/// at or above any value lies between the two histograms', give or take the few writes that lowered one.
fn adds_up(counted: &Histogram, before: &Histogram, after: &Histogram) -> bool {
    let drops = (after.drops - before.drops).abs();
    let is_between = |[before, counted, after]: [&BTreeMap<i64, i64>; 3], first: i64| {
        let all = [before, counted, after];
        let values: BTreeSet<_> =
            all.iter().flat_map(|it| it.range(first..)).map(|it| it.0).collect();
        let mut sums = [0; 3];
        values.into_iter().rev().all(|value| {
            for (sum, users) in sums.iter_mut().zip(all) {
                *sum += users.get(value).unwrap_or(&0);
            }
            (sums[0] - drops..=sums[2] + drops).contains(&sums[1])
        })
    };
    // The histogram itself is read at one instant, so this much holds exactly.
    after.users == after.by_count.values().sum::<i64>()
        && after.by_count.values().chain(after.by_quarter.values()).all(|&users| users > 0)
        && is_between([before, counted, after].map(|histogram| &histogram.by_count), 0)
        && is_between(
            [before, counted, after].map(|histogram| &histogram.by_quarter),
            after.horizon,
        )
}

/// A bucket that is lost leaves its active rows behind, where a login finds them and a scan does not.
async fn relist(auditor: &mut Auditor<'_>, keys: &Packed) -> Result<()> {
    let (store, Some(active)) = (auditor.store, &keys.active) else { return Ok(()) };
    let (mut scan, repair) = (Scan::pairs("HSCAN", &active.rows), auditor.audit.repair);
    while let Some(pairs) = scan.next(&store.server).await? {
        let mut call = store.call(if repair { &RELIST } else { &UNLISTED }, 0);
        call.key(&active.rows);
        for id in pairs.iter().step_by(2).filter_map(|id| cursor::number(id)) {
            call.key(keys.rows(keys.row_bucket(id))).arg(id);
        }
        for id in auditor.look_or_mend(call, repair).await? {
            auditor.fault(format!("user {id} was missing from their bucket"));
        }
    }
    Ok(())
}

async fn rebuild(auditor: &Auditor<'_>, keys: &Packed, shard: usize) -> Result<()> {
    let (store, token) = (auditor.store, unique());
    let (mut step, mut done) = ("begin", 0);
    loop {
        auditor.audit.progress.report(
            "rebuilding an index",
            done as usize,
            Some(keys.buckets as usize),
        );
        let mut call = store.call(&REBUILD, shard);
        keys.declare_index(&mut call, shard);
        call.arg(keys.active.is_some());
        keys.active.iter().for_each(|active| _ = call.key(&active.rows));
        keys.buckets_of(shard, done)
            .take(BUCKETS_A_CALL)
            .for_each(|bucket| _ = call.key(keys.rows(bucket)));
        let reached: i64 = store.server.write(call.arg(token).arg(step).finish()).await?;
        done = u64::try_from(reached)
            .map_err(|_| Error::unavailable("another repair of this table has taken over"))?;
        step = match step {
            "finish" => return Ok(()),
            _ if keys.buckets_of(shard, done).next().is_some() => "add",
            _ => "finish",
        };
    }
}
