//! The classic layout: the reference design's keys, which `redis-cli` and older programs can read.

mod cells;
mod check;
mod discard;
mod keys;

use std::collections::BTreeMap;

use async_trait::async_trait;
pub(in crate::store) use keys::{CELLS, Classic, EXTERNAL_ID, Kind};

use super::{Layout, List};
use crate::model::{Key, Order};
use crate::rules::{Change, Row};
use crate::store::redis::Redis;
use crate::store::redis::check::Auditor;
use crate::store::redis::connection::{NO_ARGUMENTS, Request};
use crate::store::redis::cursor::{self, Scan};
use crate::store::redis::keys::Shard;
use crate::store::redis::script::{CLASSIC, Call, Scripts, Texts};
use crate::store::{Bookmark, EXTRAS};
use crate::{Result, Stored, Time, UserId};

#[async_trait]
impl Layout for Classic {
    fn shards(&self) -> &[Shard] {
        std::slice::from_ref(&self.shard)
    }

    fn scripts(&self) -> &'static Scripts {
        &CLASSIC
    }

    fn shard_of_user(&self, _: UserId) -> usize {
        0
    }

    fn shard_of_pointer(&self, _: &Key) -> usize {
        0
    }

    fn pointer_key(&self, key: &Key) -> String {
        self.pointer(key)
    }

    fn read_pointer(&self, key: &Key) -> Request {
        Request::on("GET", &self.pointer(key), &NO_ARGUMENTS)
    }

    fn declare_rows(&self, call: &mut Call, ids: &[UserId]) {
        ids.iter().flat_map(|&id| self.row(id)).for_each(|key| _ = call.key(key));
        call.texts(&Texts::spelling(ids));
    }

    fn declare_index(&self, call: &mut Call, _: usize) {
        call.key(&self.recent).key(&self.top).key(&self.latest);
    }

    fn changed_cells<'a>(&self, change: &'a Change) -> Vec<(String, &'a str)> {
        let [before, after] = [&change.before, &change.after].map(|row| extra_cells(row.as_ref()));
        let removed =
            before.keys().filter(|column| !after.contains_key(*column)).map(|it| (it, &""));
        let written = after.iter().filter(|(column, value)| before.get(*column) != Some(value));
        let changed = removed.chain(written);
        changed.map(|(column, &value)| (self.cell(change.id, column).to_string(), value)).collect()
    }

    fn list(&self, _: usize, order: Order) -> Option<List> {
        let key = if order == Order::Top { &self.top } else { &self.recent };
        Some(List { key: key.clone(), floor: None })
    }

    async fn scan(&self, store: &Redis, from: Bookmark) -> Result<(Vec<Row>, Option<Bookmark>)> {
        let (ids, next) = self.scan_ids(store, from).await?;
        Ok((store.existing_rows(&ids).await?, next))
    }

    async fn scan_ids(
        &self,
        store: &Redis,
        from: Bookmark,
    ) -> Result<(Vec<UserId>, Option<Bookmark>)> {
        let mut scan = Scan::pairs("ZSCAN", &self.recent);
        scan.next = Some(from);
        let pairs = scan.next(&store.server).await?.unwrap_or_default();
        store.confirm(0).await?;
        Ok((pairs.iter().step_by(2).filter_map(|id| cursor::number(id)).collect(), scan.next))
    }

    async fn user_count(&self, store: &Redis) -> Result<u64> {
        store.server.read(Request::on("ZCARD", &self.recent, &NO_ARGUMENTS)).await
    }

    async fn users_above(&self, store: &Redis, counts: &[u64]) -> Result<Vec<u64>> {
        let request = |count: &u64| Request::on("ZCOUNT", &self.top, (count + 1, "+inf"));
        store.server.read_all(&Vec::from_iter(counts.iter().map(request))).await
    }

    async fn users_since(&self, store: &Redis, times: &[Time]) -> Result<Option<Vec<u64>>> {
        let request =
            |time: &Time| Request::on("ZCOUNT", &self.recent, (time.millis().max(0), "+inf"));
        store.server.read_all(&Vec::from_iter(times.iter().map(request))).await.map(Some)
    }

    fn describe(&self, row: &Row) -> Vec<Stored> {
        let [name, count, last, extras] = self.row(row.id).map(|key| key.to_string());
        let rank = (row.count > 0).then(|| format!("member {}, score {}", row.id, row.count));
        let mut places = vec![
            (name, Some(row.name.to_string())),
            (count, Some(row.count.to_string())),
            (last, row.last.map(Time::cell)),
        ];
        places.extend(row.keys().map(|key| (self.pointer(&key), Some(row.id.to_string()))));
        places
            .extend([(self.top.clone(), rank), (extras, (!row.is_bare()).then(|| EXTRAS.into()))]);
        for (column, value) in extra_cells(Some(row)) {
            places.push((self.cell(row.id, column).to_string(), Some(value.into())));
        }
        places
            .into_iter()
            .filter_map(|(place, holds)| Some(Stored { place, holds: holds? }))
            .collect()
    }

    /// Removes the keys that adoption found and could not make columns of.
    async fn remove_leftovers(
        &self,
        store: &Redis,
        erased: &[UserId],
        returned: &[UserId],
    ) -> Result<()> {
        let meta = store.read_meta(store.server.deadline()).await?;
        let endings: Vec<_> =
            meta.0.keys().filter_map(|field| field.strip_prefix("found:")).collect();
        let remove = |&id: &UserId| {
            let keys = endings.iter().map(|ending| self.cell(id, ending).to_string());
            Request::at(0, "UNLINK", Vec::from_iter(keys))
        };
        let gone = erased.iter().filter(|id| !returned.contains(id) && !endings.is_empty());
        store.write_in_steps(gone.map(remove).collect()).await
    }

    async fn check(&self, auditor: &mut Auditor<'_>) -> Result<()> {
        check::run(auditor, self).await
    }

    fn has_private_key(&self, name: &str) -> bool {
        name == "recent" || name.starts_with("external:") && name.ends_with(":user")
    }

    async fn discard_public_keys(&self, store: &Redis) -> Result<()> {
        self.discard_users(store).await
    }
}

/// The cells beyond the reference design's that have a key each: the columns and the external id.
fn extra_cells(row: Option<&Row>) -> BTreeMap<&str, &str> {
    let columns =
        row.iter().flat_map(|row| &row.columns).map(|(it, value)| (it.as_str(), value.as_str()));
    let external_id = row.and_then(|row| row.external_id.as_ref());
    columns.chain(external_id.map(|id| (EXTERNAL_ID, id.as_str()))).collect()
}
