//! The arguments and the result of `record.lua`.

use bytes::{Buf, BufMut};
use foldhash::{HashMap, HashMapExt};
use redis::Value;

use crate::model::Key;
use crate::rules::Event;
use crate::store::redis::connection::{Request, Writer};
use crate::store::redis::journal::Appendix;
use crate::store::redis::{Redis, codec, cursor};
use crate::{Error, ExternalId, Fate, Recorded, Result, Settings, UserId};

/// The statuses of an outcome, other than that of a login which has been counted.
const NOT_FOUND: u8 = 0;
const DEFERRED: u8 = 1;
const DUPLICATE: u8 = 3;

/// What a login's user is found by. The rest of its identity is only compared with the row.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Target {
    Id(UserId),
    ExternalId(Key),
    Name(Key),
}

impl Target {
    pub fn of(event: &Event, settings: &Settings) -> Self {
        let identity = &event.identity;
        match (identity.id_under(settings.ids), &identity.external_id, &identity.name) {
            (Some(id), ..) => Self::Id(id),
            (_, Some(external_id), _) => Self::ExternalId(external_id.key()),
            (.., name) => {
                Self::Name(name.as_ref().expect("a login says whose it is").key(settings.names))
            }
        }
    }

    pub fn key(&self) -> Option<&Key> {
        match self {
            Self::Id(_) => None,
            Self::ExternalId(key) | Self::Name(key) => Some(key),
        }
    }

    fn id(&self) -> Option<UserId> {
        if let Self::Id(id) = self { Some(*id) } else { None }
    }
}

/// A login on its way.
#[derive(Clone)]
pub(super) struct Login<'a> {
    /// Its place in the batch.
    pub index: usize,
    pub event: &'a Event,
    pub target: Target,
    /// It has to go through `commit`.
    pub is_deferred: bool,
    /// Its target was looked up, and has no pointer.
    pub is_nobody: bool,
}

pub(super) enum Verdict {
    Recorded(Result<Recorded>),
    /// Its target led to no row, or to one with another name or external id.
    NotFound,
    Deferred,
}

/// The outcomes, the ids and the rows.
pub(super) type Reply = (Vec<u8>, Vec<u8>, Vec<Value>);

impl Redis {
    /// The targets are all ids or all keys. Also gives each login's place among the different targets.
    pub(super) fn record_call(
        &self,
        writer: &Writer,
        turn: usize,
        shard: usize,
        logins: &[&Login],
    ) -> (Request, Vec<usize>) {
        let (mut targets, mut known) =
            (Vec::with_capacity(logins.len()), HashMap::with_capacity(logins.len()));
        let (mut packed, mut events) = (Vec::with_capacity(64 * logins.len()), Vec::new());
        let (mut appendix, mut places) = (Appendix::default(), Vec::with_capacity(logins.len()));
        for Login { event, target, .. } in logins {
            let place = *known.entry(target).or_insert_with(|| {
                targets.push(target);
                targets.len() - 1
            });
            places.push(place);
            // Lua counts from 1.
            packed.put_u16(place as u16 + 1);
            packed.put_u8(event.key.is_some().into());
            let name = event.identity.name.as_ref().map(|name| name.key(self.settings.names));
            codec::put(&mut packed, 2, name.as_ref().map_or("", Key::as_str));
            codec::put(
                &mut packed,
                1,
                event.identity.external_id.as_ref().map_or("", ExternalId::as_str),
            );
            appendix.put_attempt(&mut packed, &event.entry(0, &self.settings));
            if let Some(key) = event.key {
                events.put_u16(place as u16 + 1);
                events.put_u64(key);
            }
        }

        let keys: Vec<_> = targets.iter().filter_map(|target| target.key()).collect();
        let by_key = self.layout.by_key().filter(|_| !keys.is_empty());
        let script = by_key.map_or(&self.layout.scripts().record, |rows| rows.record_script());
        let mut call = self.begin(script, shard, writer, turn, &appendix);
        match by_key {
            Some(rows) => rows.declare_rows(&mut call, &keys),
            None => self
                .layout
                .declare_rows(&mut call, &Vec::from_iter(targets.iter().filter_map(|it| it.id()))),
        }
        self.layout.declare_index(&mut call, shard);
        (call.arg(logins.len()).arg(packed).arg(events).finish(), places)
    }
}

pub(super) fn read_reply((outcomes, ids, rows): &Reply, places: &[usize]) -> Result<Vec<Verdict>> {
    let ids: Vec<Option<UserId>> = ids.split(|&byte| byte == b' ').map(cursor::number).collect();
    let mut outcomes = outcomes.as_slice();
    let verdict = |(&place, row): (&usize, &Value)| {
        let status = outcomes.try_get_u8().ok()?;
        let previous_login_time = codec::take_time(&mut outcomes)?;
        let previous_failed_attempts = outcomes.try_get_u32().ok()?;
        let user = match (status, ids.get(place)?, row) {
            (NOT_FOUND, ..) => return Some(Verdict::NotFound),
            (DEFERRED, ..) => return Some(Verdict::Deferred),
            (_, Some(id), Value::BulkString(row)) => {
                codec::decode(*id, row).map(|(row, _)| Some(row.into_user()))
            }
            // The request was sent twice, and the user has been erased in between.
            _ => Ok(None),
        };
        let recorded = user.map(|user| Recorded {
            user,
            previous_login_time,
            previous_failed_attempts,
            duplicate: status == DUPLICATE,
            ..Recorded::default()
        });
        Some(Verdict::Recorded(recorded.map_err(|error| error.with_fate(Fate::Uncertain))))
    };
    let unreadable = || Error::damaged("a replay marker is unreadable").with_fate(Fate::Uncertain);
    places.iter().zip(rows).map(verdict).collect::<Option<_>>().ok_or_else(unreadable)
}
