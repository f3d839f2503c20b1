//! Reading rows by id and by name. The row is the authority, and a name's key only points to one.

use std::{collections::BTreeSet, fmt};

use redis::Value;
use tokio::time::Instant;

use super::connection::{NO_ARGUMENTS, Request};
use super::script::{Call, Script};
use super::{Keys, Redis};
use crate::model::NameKey;
use crate::rules::Row;
use crate::store::vanished;
use crate::{Error, Result, UserId, Who};

/// The most users in one script call, which then holds the server for a millisecond or two.
pub(super) const CALL_ITEMS: usize = 256;

/// The value of a name's key: `<id>`, or on Cluster `<id>:<epoch>`. See `claims.rs`.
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

/// A row as it was stored, and the epoch of its shard at that instant.
#[derive(Clone, Default)]
pub(super) struct Fetched {
    pub bytes: Option<Vec<u8>>,
    pub epoch: u64,
}

impl Fetched {
    pub fn row(&self, id: UserId) -> Result<Option<Row>> {
        self.bytes.as_deref().map(|bytes| decode(id, bytes)).transpose()
    }
}

pub(super) fn decode(id: UserId, bytes: &[u8]) -> Result<Row> {
    Row::decode(id, bytes)
        .ok_or_else(|| Error::damaged(format!("the row of user {id} is unreadable")))
}

pub(super) fn into_bytes(value: Value) -> Option<Vec<u8>> {
    if let Value::BulkString(bytes) = value { Some(bytes) } else { None }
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
    /// A call that has the keys and arguments of `shard.lua`.
    pub(super) fn call(&self, script: &'static Script, shard: usize) -> Call {
        let shard = &self.keys.shards()[shard];
        let mut call = Call::new(script, shard.slot);
        call.key(&shard.state).arg(&self.instance);
        call
    }

    /// Runs plain commands that each give one value or none, and then makes sure that these shards
    /// are still there. Unlike a script, such a command takes a shard that has gone for an empty one.
    async fn read_values(
        &self,
        mut requests: Vec<Request>,
        shards: BTreeSet<usize>,
        deadline: Instant,
    ) -> Result<Vec<Option<Vec<u8>>>> {
        let count = requests.len();
        let state =
            |shard: usize| Request::on("HGET", &self.keys.shards()[shard].state, "instance");
        requests.extend(shards.into_iter().map(state));
        let mut values: Vec<Option<Vec<u8>>> =
            self.server.read_by(&requests, deadline).await.into_iter().collect::<Result<_>>()?;
        let is_ours = |found: Option<Vec<u8>>| found.as_deref() == Some(self.instance.as_bytes());
        if values.drain(count..).all(is_ours) { Ok(values) } else { Err(vanished()) }
    }

    /// Follows plain commands that have read from a shard.
    pub(super) async fn confirm(&self, shard: usize) -> Result<()> {
        self.read_values(Vec::new(), [shard].into(), self.server.deadline()).await.map(drop)
    }

    /// What each name's key holds.
    pub(super) async fn owners(
        &self,
        names: &[NameKey],
        deadline: Instant,
    ) -> Result<Vec<Option<Vec<u8>>>> {
        let ask = |name: &NameKey| match self.keys.name_key(name) {
            key if matches!(self.keys, Keys::Classic(_)) => Request::on("GET", &key, &NO_ARGUMENTS),
            key => Request::on("HGET", &key, name.as_str()),
        };
        let shards = names.iter().map(|name| self.keys.shard_of_name(name)).collect();
        self.read_values(names.iter().map(ask).collect(), shards, deadline).await
    }

    pub(super) async fn fetch(&self, ids: &[UserId], deadline: Instant) -> Result<Vec<Fetched>> {
        let groups = group(ids.iter().map(|&id| self.keys.shard_of_user(id)).enumerate());
        let request = |group: &Group| {
            let mut call = self.call(&self.keys.scripts().fetch, group.shard);
            self.keys.declare_rows(&mut call, &group.pick(ids));
            call.finish()
        };
        let requests: Vec<_> = groups.iter().map(request).collect();
        let replies = self.server.read_by::<(u64, Vec<Value>)>(&requests, deadline).await;
        let mut fetched = vec![Fetched::default(); ids.len()];
        for (group, reply) in groups.iter().zip(replies) {
            let (epoch, rows) = reply?;
            group.places.iter().zip(rows).for_each(|(&place, row)| {
                fetched[place] = Fetched { bytes: into_bytes(row), epoch }
            });
        }
        Ok(fetched)
    }

    pub(super) async fn find(&self, who: &[Who]) -> Result<Vec<Option<Row>>> {
        let deadline = self.server.deadline();
        let key = |who: &Who| {
            if let Who::Name(name) = who { Some(name.key(self.settings.names)) } else { None }
        };
        let names: Vec<_> = who.iter().filter_map(key).collect();
        let mut owners = self.owners(&names, deadline).await?.into_iter().zip(&names);
        let target = |who: &Who| match who {
            Who::Id(id) => Some((*id, None)),
            Who::Name(_) => owners
                .next()
                .and_then(|(owner, name)| Some((Pointer::parse(&owner?)?.id, Some(name)))),
        };
        let targets: Vec<_> = who.iter().map(target).collect();
        let ids: Vec<_> = targets.iter().flatten().map(|target| target.0).collect();
        let mut fetched = self.fetch(&ids, deadline).await?.into_iter();
        let row = |target: Option<(UserId, Option<&NameKey>)>| {
            let Some((id, name)) = target else { return Ok(None) };
            Ok(fetched
                .next()
                .unwrap_or_default()
                .row(id)?
                .filter(|row| name.is_none_or(|name| row.key == *name)))
        };
        targets.into_iter().map(row).collect()
    }
}
