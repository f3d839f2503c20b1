//! Reading and removing the event ids that `events.lua` keeps.

use foldhash::HashSet;
use tokio::time::Instant;

use crate::model::EventKey;
use crate::store::redis::Redis;
use crate::store::redis::connection::Request;
use crate::store::redis::cursor::{self, Scan};
use crate::{Result, UserId};

type Event = (UserId, EventKey);

fn field(&(user, key): &Event) -> Vec<u8> {
    [format!("{user}:").as_bytes(), &key.to_be_bytes()].concat()
}

fn read_field(field: &[u8]) -> Option<Event> {
    let (user, key) = field.split_last_chunk()?;
    Some((cursor::number(user.strip_suffix(b":")?)?, EventKey::from_be_bytes(*key)))
}

impl Redis {
    /// Runs a command with these events' fields on both of their hashes. Gives the events of each request too.
    fn event_requests(&self, command: &str, events: &[Event]) -> (Vec<Request>, Vec<Vec<Event>>) {
        let groups = self.group_by_user(&Vec::from_iter(events.iter().map(|event| event.0)));
        let requests = groups.iter().flat_map(|group| {
            let events = group.pick(events);
            let fields: Vec<_> = events.iter().map(field).collect();
            self.shards()[group.shard]
                .events
                .each_ref()
                .map(|key| (Request::on(command, key, &fields), events.clone()))
        });
        requests.unzip()
    }

    /// Those of `events` that have arrived lately.
    pub(in crate::store::redis) async fn find_events(
        &self,
        events: &[Event],
        deadline: Instant,
    ) -> Result<Vec<Event>> {
        let (requests, asked) = self.event_requests("HMGET", events);
        let mut found = Vec::new();
        for (asked, reply) in asked
            .into_iter()
            .zip(self.server.read_by::<Vec<Option<String>>>(&requests, deadline).await)
        {
            found.extend(
                asked.into_iter().zip(reply?).filter_map(|(event, it)| it.and(Some(event))),
            );
        }
        Ok(found)
    }

    pub(in crate::store::redis) async fn remove_events(
        &self,
        events: HashSet<Event>,
    ) -> Result<()> {
        self.write_in_steps(self.event_requests("HDEL", &Vec::from_iter(events)).0).await
    }

    /// The event ids that have arrived lately in one shard, for the users who are `wanted`.
    pub(in crate::store::redis) async fn arrived_events(
        &self,
        shard: usize,
        wanted: impl Fn(UserId) -> bool,
    ) -> Result<HashSet<Event>> {
        let mut events = HashSet::default();
        for key in &self.shards()[shard].events {
            let mut scan = Scan::pairs("HSCAN", key);
            while let Some(pairs) = scan.next(&self.server).await? {
                let found = pairs.iter().step_by(2).filter_map(|field| read_field(field));
                events.extend(found.filter(|event| wanted(event.0)));
            }
        }
        Ok(events)
    }
}
