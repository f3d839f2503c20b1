//! The short way for a login by a known user, and the steps by which a batch of logins finds it.
//!
//! 1. Where the layout can, logins are recorded by their names or external ids.
//! 2. For the rest, the ids are looked up, and the logins are recorded by id.
//! 3. Whatever is left needs more than counting, and goes through `commit`.

use std::mem::discriminant;
use std::sync::{Arc, Mutex};

use foldhash::HashSet;
use futures_util::future::{FutureExt, join_all, ready};
use tokio::time::Instant;

use super::record_call::{Login, Target, Verdict, read_reply};
use super::waves::{Pace, in_waves};
use crate::rules::{Event, Op, Outcome};
use crate::store::Answer;
use crate::store::redis::Redis;
use crate::store::redis::connection::Writer;
use crate::store::redis::lookup::{CALL_ITEMS, Group, Pointer, group};
use crate::sync::lock;
use crate::{ErrorKind, Result, Time};

impl Op {
    fn as_live_login(&self) -> Option<&Event> {
        if let Self::Record(event) = self { Some(event).filter(|it| !it.is_imported) } else { None }
    }
}

impl Redis {
    /// A login that takes the short way can overtake one that does not. That is kept from happening
    /// to logins with the same target, and matters to no others if all targets are of one kind.
    pub(in crate::store::redis) async fn apply_in_order(
        &self,
        ops: &[Op],
        deadline: Instant,
    ) -> Vec<Result<Outcome>> {
        let kind =
            |op: &Op| op.as_live_login().map(|it| discriminant(&Target::of(it, &self.settings)));
        let first_kind = ops.first().and_then(kind);
        if first_kind.is_none() || ops.iter().any(|op| kind(op) != first_kind) {
            return self.commit(&Vec::from_iter(ops), HashSet::default(), deadline).await;
        }
        let outcomes = Mutex::new(vec![None; ops.len()]);
        let answer = |index: usize, outcome| lock(&outcomes)[index] = Some(outcome);
        let batch = Batch { store: self, ops, pace: Pace::Together, deadline, answer: &answer };
        // Any of these may be in one shard, whose calls must run in order, so they go one by one.
        for first in (0..ops.len()).step_by(CALL_ITEMS) {
            batch.record(first).await;
        }
        lock(&outcomes).drain(..).map(|outcome| outcome.expect("every login is answered")).collect()
    }

    pub(in crate::store::redis) async fn record_in_any_order(
        &self,
        ops: &[Op],
        deadline: Instant,
        answer: &Answer<'_>,
    ) {
        let batch = Batch { store: self, ops, pace: Pace::Apart, deadline, answer };
        join_all((0..ops.len()).step_by(CALL_ITEMS).map(|first| batch.record(first))).await;
    }

    /// Sorts logins by the node that has their target, keeping their order.
    fn by_node<'a>(&self, logins: Vec<Login<'a>>) -> Vec<Vec<Login<'a>>> {
        self.server.by_node(logins, |login| self.shards()[self.shard_of(&login.target)].slot)
    }

    fn shard_of(&self, target: &Target) -> usize {
        match target {
            Target::Id(id) => self.layout.shard_of_user(*id),
            Target::Name(key) | Target::ExternalId(key) => self.layout.shard_of_pointer(key),
        }
    }
}

/// Live logins, and where their answers go.
#[derive(Clone, Copy)]
struct Batch<'a> {
    store: &'a Redis,
    ops: &'a [Op],
    pace: Pace,
    deadline: Instant,
    answer: &'a Answer<'a>,
}

impl<'a> Batch<'a> {
    /// Records as many logins, from the index `first` on, as fit one call to a script.
    async fn record(self, first: usize) {
        let needs_id = |login: &Login| !login.is_deferred && login.target.key().is_some();
        let (mut by_key, mut rest): (Vec<_>, Vec<_>) =
            self.logins(first).into_iter().partition(needs_id);
        if self.store.layout.by_key().is_some() && !by_key.is_empty() {
            let left = self.record_in_place(Arc::new(self.store.server.writer()), by_key).await;
            let deferred: Vec<_>;
            (by_key, deferred) = left.into_iter().partition(needs_id);
            rest.extend(deferred);
        }
        let mut steps: Vec<_> =
            self.store.by_node(by_key).into_iter().map(|it| self.look_up(it).boxed()).collect();
        steps.extend((!rest.is_empty()).then(|| ready(rest).boxed()));
        in_waves(steps, self.pace, &|logins| self.record_by_id(logins).boxed()).await
    }

    /// Defers those that the script could not decide, and with them any later ones for the same target.
    fn logins(self, first: usize) -> Vec<Login<'a>> {
        let (now, settings, mut deferred) = (Time::now(), &self.store.settings, HashSet::default());
        let events = self.ops[first..].iter().take(CALL_ITEMS).filter_map(Op::as_live_login);
        let login = |(index, event): (usize, &'a Event)| {
            let target = Target::of(event, settings);
            if !event.columns.is_empty()
                || event.needs_journal(now)
                || event.identity.has_two_ids(settings.ids)
            {
                deferred.insert(target.clone());
            }
            let is_deferred = deferred.contains(&target);
            Login { index, event, target, is_deferred, is_nobody: false }
        };
        (first..).zip(events).map(login).collect()
    }

    /// Gives each login the id that its key points to, or defers it. Gives back those that have not failed.
    async fn look_up(self, mut logins: Vec<Login<'a>>) -> Vec<Login<'a>> {
        let keys: Vec<_> = logins.iter().filter_map(|login| login.target.key().cloned()).collect();
        match self.store.pointers(&keys, self.deadline).await {
            Ok(pointers) => {
                for (login, pointer) in logins.iter_mut().zip(pointers) {
                    match pointer.as_deref().and_then(Pointer::parse) {
                        Some(pointer) => login.target = Target::Id(pointer.id),
                        None => (login.is_deferred, login.is_nobody) = (true, pointer.is_none()),
                    }
                }
            }
            // The long way finds out which of them the damage concerns.
            Err(error) if error.kind() == ErrorKind::Damaged => {
                logins.iter_mut().for_each(|login| login.is_deferred = true)
            }
            Err(error) => {
                logins.drain(..).for_each(|it| (self.answer)(it.index, Err(error.clone())))
            }
        }
        logins
    }

    async fn record_by_id(self, mut logins: Vec<Login<'a>>) {
        logins.sort_unstable_by_key(|login| login.index);
        let (deferred, by_id): (Vec<_>, Vec<_>) = logins.into_iter().partition(|it| it.is_deferred);
        if by_id.is_empty() {
            return self.commit(deferred).await;
        }
        // The writer is free again as soon as its last write is over, so a commit can take it.
        let writer = Arc::new(self.store.server.writer());
        let write = move |logins| self.record_in_place(writer.clone(), logins).boxed();
        let mut writes: Vec<_> = self.store.by_node(by_id).into_iter().map(write).collect();
        writes.extend((!deferred.is_empty()).then(|| ready(deferred).boxed()));
        in_waves(writes, self.pace, &|logins| self.commit(logins).boxed()).await
    }

    /// Calls `record.lua`, and gives back the logins that it has not recorded.
    async fn record_in_place(self, writer: Arc<Writer>, logins: Vec<Login<'a>>) -> Vec<Login<'a>> {
        let (store, groups) = (self.store, self.groups(&logins));
        let request = |(turn, group): (usize, &Group)| {
            let members: Vec<_> = group.places.iter().map(|&place| &logins[place]).collect();
            store.record_call(&writer, turn, group.shard, &members)
        };
        let (requests, places): (Vec<_>, Vec<_>) = groups.iter().enumerate().map(request).unzip();
        let replies = store.server.write_part(&writer, &requests, self.deadline).await;
        Arc::into_inner(writer).into_iter().for_each(|writer| store.server.put_back(writer));

        let mut left = Vec::new();
        for ((group, places), reply) in groups.iter().zip(places).zip(replies) {
            let members = group.places.iter().map(|&place| &logins[place]);
            match reply.and_then(|reply| read_reply(&reply, &places)) {
                Ok(verdicts) => {
                    for (login, verdict) in members.zip(verdicts) {
                        match verdict {
                            Verdict::Recorded(it) => {
                                (self.answer)(login.index, it.map(Outcome::Recorded))
                            }
                            Verdict::NotFound => left.push(login.clone()),
                            Verdict::Deferred => {
                                left.push(Login { is_deferred: true, ..login.clone() })
                            }
                        }
                    }
                }
                Err(error) => {
                    members.for_each(|login| (self.answer)(login.index, Err(error.clone())))
                }
            }
        }
        left
    }

    /// A name and an external id can lead to one row, so they are never in one call.
    fn groups(self, logins: &[Login]) -> Vec<Group> {
        let of_kind = |is_external: bool| {
            let logins = logins.iter().enumerate();
            let logins =
                logins.filter(|(_, it)| matches!(it.target, Target::ExternalId(_)) == is_external);
            group(logins.map(|(place, login)| (place, self.store.shard_of(&login.target))))
        };
        of_kind(false).into_iter().chain(of_kind(true)).collect()
    }

    async fn commit(self, mut logins: Vec<Login<'a>>) {
        if logins.is_empty() {
            return;
        }
        logins.sort_unstable_by_key(|login| login.index);
        let ops: Vec<_> = logins.iter().map(|login| &self.ops[login.index]).collect();
        let free_keys =
            logins.iter().filter(|it| it.is_nobody).filter_map(|it| it.target.key().cloned());
        let outcomes = self.store.commit(&ops, free_keys.collect(), self.deadline).await;
        logins
            .iter()
            .zip(outcomes)
            .for_each(|(login, outcome)| (self.answer)(login.index, outcome));
    }
}
