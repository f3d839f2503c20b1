//! The short way for a login by a known user: one call to `record.lua`, shared with its neighbours.

use bytes::{Buf, BufMut};
use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use redis::Value;
use tokio::time::Instant;

use super::Redis;
use super::connection::{Request, Writer, lock};
use super::ledger::Days;
use super::lookup::{CALL_ITEMS, Group, Pointer, decode, group, into_bytes};
use crate::model::NameKey;
use crate::rules::{Event, Op, Origin, Outcome, codec, put_attempt};
use crate::{Error, ErrorKind, Fate, Recorded, Result, UserId};

/// A login, and whom it is taken to be for.
struct Aimed<'a> {
    event: &'a Event,
    name: Option<NameKey>,
    id: Option<UserId>,
}

impl Op {
    pub(super) fn as_live_login(&self) -> Option<&Event> {
        if let Self::Record(event) = self {
            Some(event).filter(|event| event.origin != Origin::Imported)
        } else {
            None
        }
    }
}

impl Redis {
    /// Applies ops that are all live logins.
    pub(super) async fn record(
        &self,
        writer: &mut Writer,
        ops: &[Op],
        deadline: Instant,
    ) -> Vec<Result<Outcome>> {
        let mut outcomes = Vec::with_capacity(ops.len());
        // Any of these may be in one shard, whose calls must run in order, so they go one by one.
        for ops in ops.chunks(CALL_ITEMS) {
            let (quick, unowned) = match self.aim(ops, deadline).await {
                Ok(logins) => (self.record_known(writer, &logins, deadline).await, unowned(logins)),
                // The long way finds out which of them the damage concerns.
                Err(error) if error.kind() == ErrorKind::Damaged => {
                    (vec![None; ops.len()], HashSet::new())
                }
                Err(error) => (vec![Some(Err(error)); ops.len()], HashSet::new()),
            };
            let deferred: Vec<_> = ops
                .iter()
                .zip(&quick)
                .filter(|(_, outcome)| outcome.is_none())
                .map(|(op, _)| op)
                .collect();
            let mut slow = self.commit(writer, &deferred, unowned, deadline).await.into_iter();
            outcomes
                .extend(quick.into_iter().filter_map(|outcome| outcome.or_else(|| slow.next())));
        }
        outcomes
    }

    /// Gives no outcome for a login that needs the long way.
    async fn record_known(
        &self,
        writer: &mut Writer,
        logins: &[Aimed<'_>],
        deadline: Instant,
    ) -> Vec<Option<Result<Outcome>>> {
        let mut outcomes = vec![None; logins.len()];
        let groups = group(
            logins
                .iter()
                .enumerate()
                .filter_map(|(place, login)| Some((place, self.keys.shard_of_user(login.id?)))),
        );
        let requests: Vec<_> =
            groups.iter().map(|group| self.record_call(writer, group, logins)).collect();
        let replies =
            self.server.write_by::<(Vec<u8>, Vec<Value>)>(writer, &requests, deadline).await;
        for (group, reply) in groups.iter().zip(replies) {
            let (verdicts, rows) = match reply {
                Ok(reply) => reply,
                Err(error) => {
                    group
                        .places
                        .iter()
                        .for_each(|&place| outcomes[place] = Some(Err(error.clone())));
                    continue;
                }
            };
            let mut verdicts = verdicts.as_slice();
            for (&place, row) in group.places.iter().zip(rows) {
                let Aimed { name, id, .. } = &logins[place];
                outcomes[place] =
                    read_outcome(&mut verdicts, id.unwrap_or_default(), into_bytes(row))
                        .transpose();
                if let (None, Some(name)) = (&outcomes[place], name) {
                    lock(&self.hints).forget(name);
                }
            }
        }
        outcomes
    }

    /// Finds an id for each login that came without one, if its name has a key.
    async fn aim<'a>(&self, ops: &'a [Op], deadline: Instant) -> Result<Vec<Aimed<'a>>> {
        let mut logins: Vec<_> = {
            // A stale hint sends its login the long way, where it could be overtaken by a later login
            // of the same user, if that one came by id.
            let all_by_name =
                ops.iter().filter_map(Op::as_live_login).all(|event| event.id.is_none());
            let hints = lock(&self.hints);
            let aim = |event: &'a Event| {
                let name = event.name.as_ref().map(|name| name.key(self.settings.names));
                Aimed {
                    event,
                    id: event.id.or_else(|| hints.get(name.as_ref().filter(|_| all_by_name)?)),
                    name,
                }
            };
            ops.iter().filter_map(Op::as_live_login).map(aim).collect()
        };
        let names: Vec<_> = logins
            .iter()
            .filter(|login| login.id.is_none())
            .filter_map(|login| login.name.clone())
            .collect();
        if !names.is_empty() {
            let owners = self.owners(&names, deadline).await?;
            let mut hints = lock(&self.hints);
            for ((login, name), owner) in
                logins.iter_mut().filter(|login| login.id.is_none()).zip(&names).zip(owners)
            {
                login.id = owner.and_then(|owner| Pointer::parse(&owner)).map(|pointer| pointer.id);
                login.id.into_iter().for_each(|id| hints.put(name, id));
            }
        }
        Ok(logins)
    }

    fn record_call(&self, writer: &Writer, group: &Group, logins: &[Aimed]) -> Request {
        let count = group.places.len();
        let (mut ids, mut seats) = (Vec::with_capacity(count), HashMap::with_capacity(count));
        let (mut packed, mut spans) =
            (Vec::with_capacity(48 * count), Vec::with_capacity(5 * count));
        let (mut days, mut journal) = (Days::default(), Vec::<Vec<u8>>::new());
        let members = group.places.iter().map(|&place| &logins[place]);
        for (Aimed { event, name, .. }, id) in members.filter_map(|login| Some((login, login.id?)))
        {
            packed.put_u16(*seats.entry(id).or_insert_with(|| {
                ids.push(id);
                ids.len() as u16
            }));
            codec::put(&mut packed, 2, name.as_deref().unwrap_or_default().as_bytes());
            codec::put_time(&mut packed, Some(event.at));
            packed.put_u8(if event.failed { 1 } else { 2 * u8::from(event.origin == Origin::Now) });
            codec::put(&mut packed, 1, event.key.as_ref().map_or(&[], |key| key));
            codec::put_with(&mut packed, 2, |out| put_attempt(out, event.at, &event.details));

            let day = days.number(event.at.day());
            journal.resize(journal.len().max(day), Vec::new());
            let entries = &mut journal[day - 1];
            let offset = entries.len();
            event.entry(id).encode(entries);
            spans.put_u16(day as u16);
            spans.put_u16(offset as u16);
            spans.put_u8((entries.len() - offset) as u8);
        }
        let mut call = self.ledger_call(&self.keys.scripts().record, group.shard, writer, 0, &days);
        self.keys.declare_rows(&mut call, &ids);
        self.keys.declare_index(&mut call, group.shard);
        call.arg(self.settings.history).arg(packed).arg(spans).arg(journal).finish()
    }
}

/// The names that were looked up and led to nobody.
fn unowned(logins: Vec<Aimed>) -> HashSet<NameKey> {
    logins.into_iter().filter(|login| login.id.is_none()).filter_map(|login| login.name).collect()
}

/// Reads one of the script's outcomes; `None` if it deferred the login.
fn read_outcome(verdicts: &mut &[u8], id: UserId, row: Option<Vec<u8>>) -> Result<Option<Outcome>> {
    let mut read = || {
        Some((
            verdicts.try_get_u8().ok()?,
            codec::take_time(verdicts)?,
            verdicts.try_get_u32().ok()?,
        ))
    };
    let unreadable = |error: Error| error.with_fate(Fate::Uncertain);
    let (status, previous_login_time, previous_failed_attempts) =
        read().ok_or_else(|| unreadable(Error::damaged("a replay marker is unreadable")))?;
    if status == 0 {
        return Ok(None);
    }
    let user =
        row.map(|row| decode(id, &row)).transpose().map_err(unreadable)?.map(|row| row.to_user());
    Ok(Some(Outcome::Recorded(Recorded {
        user,
        previous_login_time,
        previous_failed_attempts,
        created: false,
        duplicate: status == 2,
    })))
}
