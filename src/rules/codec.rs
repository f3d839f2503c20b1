//! The stored form of a [`Row`], which `record.lua` reads and writes too. Integers are big-endian.
//!
//! | part | fields |
//! |---|---|
//! | head | count `u40`, last login `i48`, name (`u8` length) |
//! | origin | created `i48`, tallied until `i48`, carried `u40` |
//! | activity | failed `u32`, last failure `i48`, numbers of logins and of failures in history (`u8` each), name key (`u16` length, empty if it is the name), columns and failure history (`u24` lengths), login history |
//!
//! A time is milliseconds since 1970, or -1 for none. Trailing parts that say nothing are left out,
//! so a row from a plain table import is a head alone. Origin and activity together are the row's
//! *extras*: the classic layout and SQLite keep the head as readable cells, and the extras aside.

use bytes::{Buf, BufMut};

use super::{History, Row};
use crate::{Columns, Name, Time, UserId};

pub(super) const TIME_BYTES: usize = 6;
const COUNT_BYTES: usize = 5;

pub(crate) fn put_time(out: &mut Vec<u8>, time: Option<Time>) {
    out.put_int(time.map_or(-1, Time::millis), TIME_BYTES);
}

pub(crate) fn put_count(out: &mut Vec<u8>, count: u64) {
    out.put_uint(count, COUNT_BYTES);
}

/// Appends `bytes` after their length, which takes `width` bytes.
pub(crate) fn put(out: &mut Vec<u8>, width: usize, bytes: &[u8]) {
    out.put_uint(bytes.len() as u64, width);
    out.put_slice(bytes);
}

/// Appends what `write` does, after its length.
pub(crate) fn put_with(out: &mut Vec<u8>, width: usize, write: impl FnOnce(&mut Vec<u8>)) {
    out.put_bytes(0, width);
    let start = out.len();
    write(out);
    let length = out.len() - start;
    (&mut out[start - width..]).put_uint(length as u64, width);
}

pub(super) fn put_text(out: &mut Vec<u8>, text: &str) {
    put(out, 2, text.as_bytes());
}

/// The outer `None` means that the bytes ran out.
pub(crate) fn take_time(bytes: &mut &[u8]) -> Option<Option<Time>> {
    let millis = bytes.try_get_int(TIME_BYTES).ok()?;
    Some((millis >= 0).then(|| Time::stored(millis)))
}

pub(crate) fn take_count(bytes: &mut &[u8]) -> Option<u64> {
    bytes.try_get_uint(COUNT_BYTES).ok()
}

pub(crate) fn take<'a>(bytes: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let length = bytes.try_get_uint(width).ok()?;
    bytes.split_off(..length as usize)
}

pub(super) fn take_text<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    str::from_utf8(take(bytes, 2)?).ok()
}

/// A stored row's head and origin, which are a stored row too.
pub(crate) fn without_activity(row: &[u8]) -> &[u8] {
    let name = row.get(COUNT_BYTES + TIME_BYTES).map_or(0, |&length| 1 + usize::from(length));
    row.get(..2 * COUNT_BYTES + 3 * TIME_BYTES + name).unwrap_or(row)
}

impl Row {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(64);
        put_count(&mut out, self.count);
        put_time(&mut out, self.last);
        put(&mut out, 1, self.name.as_str().as_bytes());
        self.put_extras(&mut out);
        out
    }

    pub fn put_extras(&self, out: &mut Vec<u8>) {
        let key = if self.key == self.name.as_str() { "" } else { &self.key };
        let has_activity = self.failed > 0
            || self.last_failed.is_some()
            || self.logins.len > 0
            || self.failures.len > 0
            || !key.is_empty()
            || !self.columns.is_empty();
        let has_origin = self.created.is_some()
            || self.carried != self.count
            || self.tallied_until != self.last.map(Self::implied_tally_end);
        if has_origin || has_activity {
            put_time(out, self.created);
            put_time(out, self.tallied_until);
            put_count(out, self.carried);
        }
        if has_activity {
            out.put_u32(self.failed);
            put_time(out, self.last_failed);
            out.put_slice(&[self.logins.len, self.failures.len]);
            put_text(out, key);
            let mut cells = Vec::new();
            self.columns
                .iter()
                .flat_map(|(column, value)| [column, value])
                .for_each(|text| put_text(&mut cells, text));
            put(out, 3, &cells);
            put(out, 3, &self.failures.bytes);
            out.put_slice(&self.logins.bytes);
        }
    }

    pub fn decode(id: UserId, mut bytes: &[u8]) -> Option<Self> {
        let (count, last) = (take_count(&mut bytes)?, take_time(&mut bytes)?);
        let name = Name::stored(str::from_utf8(take(&mut bytes, 1)?).ok()?);
        Self::from_cells(id, name, count, last).with_extras(bytes)
    }

    pub fn with_extras(mut self, mut bytes: &[u8]) -> Option<Self> {
        let bytes = &mut bytes;
        if !bytes.is_empty() {
            self.created = take_time(bytes)?;
            self.tallied_until = take_time(bytes)?;
            self.carried = take_count(bytes)?;
        }
        if !bytes.is_empty() {
            self.failed = bytes.try_get_u32().ok()?;
            self.last_failed = take_time(bytes)?;
            let (logins, failures) = (bytes.try_get_u8().ok()?, bytes.try_get_u8().ok()?);
            match take_text(bytes)? {
                "" => {}
                key => self.key = key.into(),
            }
            self.columns = take_columns(take(bytes, 3)?)?;
            self.failures = History { len: failures, bytes: take(bytes, 3)?.to_vec() };
            self.logins = History { len: logins, bytes: bytes.to_vec() };
        }
        Some(self)
    }
}

fn take_columns(mut bytes: &[u8]) -> Option<Columns> {
    let mut columns = Columns::new();
    while !bytes.is_empty() {
        columns.insert(take_text(&mut bytes)?.to_owned(), take_text(&mut bytes)?.to_owned());
    }
    Some(columns)
}
