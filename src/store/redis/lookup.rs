//! Reading rows by id and by name. The row is the authority, and a name's key only points to one.

use std::fmt;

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

    /// What each name's key holds. Plain commands cost Redis half of what a script would, but find
    /// nothing in a table that has gone, so whoever is told of no owner has that to rule out.
    pub(super) async fn owners(
        &self,
        names: &[NameKey],
        deadline: Instant,
    ) -> Result<Vec<Option<Vec<u8>>>> {
        let ask = |name: &NameKey| match self.keys.name_key(name) {
            key if matches!(self.keys, Keys::Classic(_)) => Request::on("GET", &key, &NO_ARGUMENTS),
            key => Request::on("HGET", &key, name.as_str()),
        };
        self.server
            .read_by(&names.iter().map(ask).collect::<Vec<_>>(), deadline)
            .await
            .into_iter()
            .collect()
    }

    /// The highest id ever held. Fails if the table has gone.
    pub(super) async fn highest_id(&self, deadline: Instant) -> Result<UserId> {
        let request = [Request::on("HMGET", &self.meta, ("instance", "highest_id"))];
        match self
            .server
            .read_by::<(Option<String>, Option<UserId>)>(&request, deadline)
            .await
            .remove(0)?
        {
            (Some(instance), highest) if instance == self.instance => Ok(highest.unwrap_or(0)),
            _ => Err(vanished()),
        }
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
        if ids.is_empty() {
            self.highest_id(deadline).await?;
        }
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
