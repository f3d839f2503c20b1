//! Reading rows by id and by key. The row is the authority, and a pointer only leads to one.

use std::{collections::BTreeSet, fmt};

use redis::Value;
use tokio::time::Instant;

use super::connection::Request;
use super::{Redis, codec};
use crate::model::{Key, Sequence};
use crate::rules::Row;
use crate::store::vanished;
use crate::{Result, UserId, Who};

/// The most users in one script call, which then holds the server for a millisecond or two.
pub(super) const CALL_ITEMS: usize = 256;

/// The value under a name or an external id: `<id>`, or on Cluster `<id>:<epoch>`. See `claims.rs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Pointer {
    pub id: UserId,
    pub epoch: u64,
}

impl Pointer {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?;
        let (id, epoch) = text.split_once(':').unwrap_or((text, "0"));
        Some(Self { id: id.parse().ok()?, epoch: epoch.parse().ok()? })
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.epoch {
            0 => write!(f, "{}", self.id),
            epoch => write!(f, "{}:{epoch}", self.id),
        }
    }
}

/// A row as it was stored, with its shard's epoch and sequence number at that instant.
#[derive(Clone, Default)]
pub(super) struct Fetched {
    /// Empty if there was no row.
    pub bytes: Vec<u8>,
    pub epoch: u64,
    pub sequence: Sequence,
}

impl Fetched {
    /// The row and its trail.
    pub fn decode(&self, id: UserId) -> Result<Option<(Row, &[u8])>> {
        (!self.bytes.is_empty()).then(|| codec::decode(id, &self.bytes)).transpose()
    }

    pub fn row(&self, id: UserId) -> Result<Option<Row>> {
        Ok(self.decode(id)?.map(|(row, _)| row))
    }
}

/// Some of a caller's items, by their places, that are all in one shard.
pub(super) struct Group {
    pub shard: usize,
    pub places: Vec<usize>,
}

impl Group {
    pub fn pick<T: Copy>(&self, items: &[T]) -> Vec<T> {
        self.places.iter().map(|&place| items[place]).collect()
    }
}

/// Sorts places into groups that are each fit for one script call, keeping their order within a shard.
pub(super) fn group(shards: impl IntoIterator<Item = (usize, usize)>) -> Vec<Group> {
    let (mut groups, mut open) = (Vec::<Group>::new(), Vec::<Option<usize>>::new());
    for (place, shard) in shards {
        open.resize(open.len().max(shard + 1), None);
        match open[shard]
            .map(|group| &mut groups[group])
            .filter(|group| group.places.len() < CALL_ITEMS)
        {
            Some(group) => group.places.push(place),
            None => {
                open[shard] = Some(groups.len());
                groups.push(Group { shard, places: vec![place] });
            }
        }
    }
    groups
}

impl Redis {
    /// Runs plain commands that each give one value or none, and then makes sure that these shards
    /// are still there. Unlike a script, such a command takes a shard that has gone for an empty one.
    async fn read_values(
        &self,
        mut requests: Vec<Request>,
        shards: BTreeSet<usize>,
        deadline: Instant,
    ) -> Result<Vec<Option<Vec<u8>>>> {
        let count = requests.len();
        let state = |shard: usize| Request::on("HGET", &self.shards()[shard].state, "instance");
        requests.extend(shards.into_iter().map(state));
        let mut values: Vec<Option<Vec<u8>>> =
            self.server.read_by(&requests, deadline).await.into_iter().collect::<Result<_>>()?;
        let is_ours = |found: Option<Vec<u8>>| found.as_deref() == Some(self.instance.as_bytes());
        if values.drain(count..).all(is_ours) { Ok(values) } else { Err(vanished()) }
    }

    /// Follows plain commands that have read from a shard.
    pub async fn confirm(&self, shard: usize) -> Result<()> {
        self.read_values(Vec::new(), [shard].into(), self.server.deadline()).await.map(drop)
    }

    /// What each key's pointer holds.
    pub(super) async fn pointers(
        &self,
        keys: &[Key],
        deadline: Instant,
    ) -> Result<Vec<Option<Vec<u8>>>> {
        let requests = keys.iter().map(|key| self.layout.read_pointer(key)).collect();
        let shards = keys.iter().map(|key| self.layout.shard_of_pointer(key)).collect();
        self.read_values(requests, shards, deadline).await
    }

    pub(super) fn group_by_user(&self, ids: &[UserId]) -> Vec<Group> {
        group(ids.iter().map(|&id| self.layout.shard_of_user(id)).enumerate())
    }

    pub(super) async fn fetch(&self, ids: &[UserId], deadline: Instant) -> Result<Vec<Fetched>> {
        let groups = self.group_by_user(ids);
        let request = |group: &Group| {
            let mut call = self.call(&self.layout.scripts().fetch, group.shard);
            self.layout.declare_rows(&mut call, &group.pick(ids));
            call.finish()
        };
        let requests: Vec<_> = groups.iter().map(request).collect();
        let replies = self.server.read_by::<(u64, Sequence, Vec<Value>)>(&requests, deadline).await;
        let mut fetched = vec![Fetched::default(); ids.len()];
        for (group, reply) in groups.iter().zip(replies) {
            let (epoch, sequence, rows) = reply?;
            for (&place, row) in group.places.iter().zip(rows) {
                let bytes = if let Value::BulkString(bytes) = row { bytes } else { Vec::new() };
                fetched[place] = Fetched { bytes, epoch, sequence };
            }
        }
        Ok(fetched)
    }

    /// The rows of those of `ids` who exist.
    pub(super) async fn existing_rows(&self, ids: &[UserId]) -> Result<Vec<Row>> {
        let fetched = self.fetch(ids, self.server.deadline()).await?;
        ids.iter().zip(fetched).filter_map(|(&id, it)| it.row(id).transpose()).collect()
    }

    pub(super) async fn find(&self, who: &[Who]) -> Result<Vec<Option<Row>>> {
        let deadline = self.server.deadline();
        let keys: Vec<_> = who.iter().filter_map(|who| who.key(self.settings.names)).collect();
        let mut pointers = self.pointers(&keys, deadline).await?.into_iter().zip(&keys);
        let target = |who: &Who| match who {
            Who::Id(id) => Some((*id, None)),
            _ => pointers.next().and_then(|(it, key)| Some((Pointer::parse(&it?)?.id, Some(key)))),
        };
        let targets: Vec<_> = who.iter().map(target).collect();
        let ids: Vec<_> = targets.iter().flatten().map(|target| target.0).collect();
        let mut fetched = self.fetch(&ids, deadline).await?.into_iter();
        let row = |target: Option<(UserId, Option<&Key>)>| {
            let Some((id, key)) = target else { return Ok(None) };
            let row = fetched.next().unwrap_or_default().row(id)?;
            Ok(row.filter(|row| key.is_none_or(|key| row.has_key(key))))
        };
        targets.into_iter().map(row).collect()
    }
}
