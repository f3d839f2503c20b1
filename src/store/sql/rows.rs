//! Users and entries as lists of values, in the order of the statements' columns.

use smol_str::SmolStr;

use super::database::{Value, values};
use crate::model::{Entry, EventKey, Key, Numbered, Origin};
use crate::rules::{Digest, Row};
use crate::{Error, ExternalId, Name, Result, Time, UserId};

pub(super) fn read_row(values: &[Value]) -> Result<Row> {
    let read = || {
        let [id, name, count, last, extras @ ..] = values else { return None };
        let count = u64::try_from(count.integer()?).ok().filter(|&count| count < 1 << 40)?;
        let row = Row::from_cells(id.integer()?, Name::stored(name.text()?), count, last.time()?);
        with_extras(row, extras)
    };
    read().ok_or_else(|| unreadable_row(values[0].integer().unwrap_or_default()))
}

pub(super) fn with_extras(row: Row, extras: &[Value]) -> Option<Row> {
    let [key, external_id, created, counted_until, carried, failed, last_failed, columns] = extras
    else {
        return None;
    };
    if *carried == Value::Null {
        return Some(row);
    }
    Some(Row {
        key: key.text().map_or(row.key, Key::new),
        external_id: external_id.text().map(ExternalId::stored),
        created: created.time()?,
        counted_until: counted_until.time()?,
        carried: carried.integer()?.try_into().ok()?,
        failed: failed.integer()?.try_into().ok()?,
        last_failed: last_failed.time()?,
        columns: columns.text().map(serde_json::from_str).transpose().ok()?.unwrap_or_default(),
        ..row
    })
}

/// The extras that no index depends on, after the id.
pub(super) fn plain_extras(row: &Row) -> [Value; 7] {
    let columns = (!row.columns.is_empty()).then(|| serde_json::json!(row.columns).to_string());
    let Row { id, created, counted_until, carried, failed, last_failed, .. } = *row;
    values![id, created, counted_until, carried, failed, last_failed, columns.as_deref()]
}

/// The folded name, where that is not the name, and the external id.
pub(super) fn indexed_extras(row: &Row) -> [Value; 2] {
    let key = Some(row.key.as_str()).filter(|&key| key != row.name.as_str());
    values![key, row.external_id.as_ref().map(ExternalId::as_str)]
}

pub(super) fn unreadable_row(id: impl std::fmt::Display) -> Error {
    Error::damaged(format!("the row of user {id} is unreadable; run `loginbook check --repair`"))
}

pub(super) fn entry_values(entry: &Entry) -> [Value; 9] {
    let Origin { ip, agent, method, host, dropped_host } = &entry.origin;
    let [ip, agent, method, host] = [ip, agent, method, host]
        .map(|text| if text.is_empty() { Value::Null } else { Value::Text(text.clone()) });
    let Entry { user, at, failed, event, .. } = *entry;
    values![user, at, u32::from(failed), event, ip, agent, method, host, *dropped_host]
}

pub(super) fn read_entry(values: &[Value]) -> Result<Numbered> {
    let text = |value: &Value| match value {
        Value::Text(text) => text.clone(),
        _ => SmolStr::default(),
    };
    let read = || {
        let [id, user, at, failed, event, ip, agent, method, host, dropped_host] = values else {
            return None;
        };
        let [ip, agent, method, host] = [ip, agent, method, host].map(text);
        let dropped_host = dropped_host.integer().map(|digest| digest as u32);
        let entry = Entry {
            user: user.integer()?,
            at: at.time()??,
            failed: failed.integer()? != 0,
            event: event.integer().map(i64::cast_unsigned),
            origin: Origin { ip, agent, method, host, dropped_host },
        };
        Some(Numbered { sequence: id.integer()?.cast_unsigned(), entry })
    };
    read().ok_or_else(|| Error::damaged("an entry of the journal is unreadable"))
}

pub(super) fn read_event(values: Vec<Value>) -> Option<(UserId, EventKey)> {
    Some((values[0].integer()?, values[1].integer()?.cast_unsigned()))
}

pub(super) fn read_tombstone(mut values: Vec<Value>) -> Option<(Digest, Time)> {
    let at = values.pop()?.time()??;
    Some((values.pop()?.into_bytes()?.try_into().ok()?, at))
}
