//! The stored form of a [`Row`], which `codec.lua` knows too. Integers are big-endian.
//!
//! | part | fields |
//! |---|---|
//! | head | count `u40`, last login `i48`, name (`u8` length) |
//! | origin | created `i48`, counted until `i48`, carried `u40` |
//! | activity | failed `u32`, last failure `i48`, folded name (`u16` length, empty if it is the name), external id (`u8` length), columns (`u24` length) |
//! | trail | see [`super::journal`]; a zero byte if the row has activity and no attempts |
//!
//! A time is milliseconds since 1970, or -1 for none. Trailing parts that say nothing are left out,
//! so a row from a plain table import is a head alone. All that follows the head is the row's
//! *extras*: the classic layout keeps the head as readable cells, and the extras aside.

use bytes::{Buf, BufMut};

use crate::model::Key;
use crate::rules::Row;
use crate::{Columns, Error, ExternalId, Name, Result, Time, UserId};

pub(super) const TIME_BYTES: usize = 6;
const COUNT_BYTES: usize = 5;

pub(super) fn put_time(out: &mut Vec<u8>, time: Option<Time>) {
    out.put_int(time.map_or(-1, Time::millis), TIME_BYTES);
}

/// Appends `bytes` after their length, which takes `width` bytes.
pub(super) fn put(out: &mut Vec<u8>, width: usize, bytes: impl AsRef<[u8]>) {
    out.put_uint(bytes.as_ref().len() as u64, width);
    out.put_slice(bytes.as_ref());
}

/// Appends what `write` does, after its length.
pub(super) fn put_with(out: &mut Vec<u8>, width: usize, write: impl FnOnce(&mut Vec<u8>)) {
    out.put_bytes(0, width);
    let start = out.len();
    write(out);
    let length = out.len() - start;
    (&mut out[start - width..]).put_uint(length as u64, width);
}

/// The outer `None` means that the bytes ran out.
pub(super) fn take_time(bytes: &mut &[u8]) -> Option<Option<Time>> {
    let millis = bytes.try_get_int(TIME_BYTES).ok()?;
    Some((millis >= 0).then(|| Time::stored(millis)))
}

fn take<'a>(bytes: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let length = bytes.try_get_uint(width).ok()?;
    bytes.split_off(..length as usize)
}

pub(super) fn take_text<'a>(bytes: &mut &'a [u8], width: usize) -> Option<&'a str> {
    str::from_utf8(take(bytes, width)?).ok()
}

/// With `has_trail`, no part is left out, and the caller appends the trail.
pub(super) fn encode(row: &Row, has_trail: bool) -> Vec<u8> {
    let mut out = Vec::with_capacity(64);
    out.put_uint(row.count, COUNT_BYTES);
    put_time(&mut out, row.last);
    put(&mut out, 1, row.name.as_str());
    put_extras(&mut out, row, has_trail);
    out
}

pub(super) fn put_extras(out: &mut Vec<u8>, row: &Row, has_trail: bool) {
    if has_trail || !row.is_bare() {
        put_time(out, row.created);
        put_time(out, row.counted_until);
        out.put_uint(row.carried, COUNT_BYTES);
    }
    let folded = if row.key.as_str() == row.name.as_str() { "" } else { row.key.as_str() };
    let external_id = row.external_id.as_ref().map_or("", ExternalId::as_str);
    let has_texts = !(folded.is_empty() && external_id.is_empty() && row.columns.is_empty());
    if has_trail || has_texts || row.failed > 0 || row.last_failed.is_some() {
        out.put_u32(row.failed);
        put_time(out, row.last_failed);
        put(out, 2, folded);
        put(out, 1, external_id);
        let texts = row.columns.iter().flat_map(|(column, value)| [column, value]);
        put_with(out, 3, |out| texts.for_each(|text| put(out, 2, text)));
        out.extend((!has_trail).then_some(0));
    }
}

/// Gives the row and its trail.
pub(super) fn decode(id: UserId, mut bytes: &[u8]) -> Result<(Row, &[u8])> {
    let row = take_row(id, &mut bytes);
    Ok((row.ok_or_else(|| Error::damaged(format!("the row of user {id} is unreadable")))?, bytes))
}

/// Leaves the trail in `bytes`.
fn take_row(id: UserId, bytes: &mut &[u8]) -> Option<Row> {
    let (count, last) = (bytes.try_get_uint(COUNT_BYTES).ok()?, take_time(bytes)?);
    let name = take_text(bytes, 1).filter(|name| !name.is_empty())?;
    take_extras(Row::from_cells(id, Name::stored(name), count, last), bytes)
}

/// Leaves the trail in `bytes`.
pub(super) fn take_extras(mut row: Row, bytes: &mut &[u8]) -> Option<Row> {
    if !bytes.is_empty() {
        row.created = take_time(bytes)?;
        row.counted_until = take_time(bytes)?;
        row.carried = bytes.try_get_uint(COUNT_BYTES).ok()?;
    }
    if !bytes.is_empty() {
        row.failed = bytes.try_get_u32().ok()?;
        row.last_failed = take_time(bytes)?;
        match take_text(bytes, 2)? {
            "" => {}
            folded => row.key = Key::new(folded),
        }
        row.external_id =
            Some(take_text(bytes, 1)?).filter(|id| !id.is_empty()).map(ExternalId::stored);
        row.columns = take_columns(take(bytes, 3)?)?;
        if *bytes == [0] {
            *bytes = &[];
        }
    }
    Some(row)
}

fn take_columns(mut bytes: &[u8]) -> Option<Columns> {
    let mut columns = Columns::new();
    while !bytes.is_empty() {
        columns.insert(take_text(&mut bytes, 2)?.to_owned(), take_text(&mut bytes, 2)?.to_owned());
    }
    Some(columns)
}
