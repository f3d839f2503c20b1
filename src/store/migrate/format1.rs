//! The bytes of format 1. Integers are big-endian unless noted, and a time is 48 bits, or -1 for none.
//!
//! A row is a head (count 5, last login 6, name after 1), and then its *extras*, whose trailing parts
//! can be left out:
//!
//! | part | fields, with their bytes |
//! |---|---|
//! | origin | created 6, counted until 6, carried 5 |
//! | activity | failed 4, last failure 6, numbers of logins and of failures in the history 1 each, folded name after 2, columns after 3, failures' history after 3, logins' history |
//!
//! "After 2" means after a length of two bytes. Columns are names and values, each after 2. A history
//! runs oldest first; an entry is its details after 2 (nothing, or four texts, each after 2) and its time.
//!
//! A journal entry is a little-endian word (27 bits of milliseconds into the day, a bit for failed, a
//! bit for a host's digest, 3 bits for the id's length less one), the id, and that digest.

use bytes::Buf;
use smol_str::SmolStr;

use crate::model::{Day, Entry, EventKey, Key, Origin};
use crate::rules::Row;
use crate::{Error, Name, Result, Time, UserId};

/// The extra column in which imports kept ids that are text.
pub(super) const EXTERNAL_ID: &str = "external_id";

pub(crate) struct OldRow {
    /// Any external id is still among its columns.
    pub(super) row: Row,
    /// The latest logins and failed attempts, each kind oldest first.
    pub(super) history: Vec<Entry>,
}

/// An entry of the old journal.
#[derive(Clone, Copy)]
pub(super) struct OldEntry {
    pub user: UserId,
    pub at: Time,
    pub failed: bool,
    pub host: Option<u32>,
}

fn take<'a>(bytes: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let length = bytes.try_get_uint(width).ok()?;
    bytes.split_off(..length as usize)
}

fn take_text<'a>(bytes: &mut &'a [u8], width: usize) -> Option<&'a str> {
    str::from_utf8(take(bytes, width)?).ok()
}

pub(super) fn take_time(bytes: &mut &[u8]) -> Option<Option<Time>> {
    let millis = bytes.try_get_int(6).ok()?;
    Some((millis >= 0).then(|| Time::stored(millis)))
}

pub(super) fn unreadable(id: UserId) -> Error {
    Error::damaged(format!(
        "the row of user {id} is unreadable, so the table cannot be upgraded; run `check --repair` with loginbook 0.1.0"
    ))
}

impl OldRow {
    pub(super) fn decode(id: UserId, mut bytes: &[u8]) -> Option<Self> {
        let (count, last) = (bytes.try_get_uint(5).ok()?, take_time(&mut bytes)?);
        let name = take_text(&mut bytes, 1)?;
        Self::with_extras(Row::from_cells(id, Name::stored(name), count, last), bytes)
    }

    /// From the reference design's cells.
    pub(super) fn from_cells(
        id: UserId,
        name: &str,
        count: u64,
        last: Option<&str>,
        extras: &[u8],
    ) -> Option<Self> {
        let last = last.map_or(Some(None), |cell| Time::from_cell(cell).map(Some))?;
        Self::with_extras(Row::from_cells(id, Name::stored(name), count, last), extras)
    }

    fn with_extras(mut row: Row, mut bytes: &[u8]) -> Option<Self> {
        let (bytes, mut history) = (&mut bytes, Vec::new());
        if !bytes.is_empty() {
            row.created = take_time(bytes)?;
            row.counted_until = take_time(bytes)?;
            row.carried = bytes.try_get_uint(5).ok()?;
        }
        if !bytes.is_empty() {
            row.failed = bytes.try_get_u32().ok()?;
            row.last_failed = take_time(bytes)?;
            bytes.try_get_u16().ok()?;
            match take_text(bytes, 2)? {
                "" => {}
                folded => row.key = Key::new(folded),
            }
            let mut columns = take(bytes, 3)?;
            while !columns.is_empty() {
                row.columns
                    .insert(take_text(&mut columns, 2)?.into(), take_text(&mut columns, 2)?.into());
            }
            for (failed, mut entries) in [(true, take(bytes, 3)?), (false, *bytes)] {
                while !entries.is_empty() {
                    let mut texts = take(&mut entries, 2)?;
                    let [ip, agent, method, host] = [(); 4]
                        .map(|()| SmolStr::new(take_text(&mut texts, 2).unwrap_or_default()));
                    let origin = Origin { ip, agent, method, host, dropped_host: None };
                    history.push(Entry {
                        user: row.id,
                        at: take_time(&mut entries)??,
                        failed,
                        event: None,
                        origin,
                    });
                }
            }
        }
        Some(Self { row, history })
    }
}

pub(super) fn read_chunk(
    day: Day,
    mut bytes: &[u8],
    mut visit: impl FnMut(OldEntry),
) -> Result<()> {
    let entry = |bytes: &mut &[u8]| {
        let header = bytes.try_get_u32_le()?;
        Ok::<_, bytes::TryGetError>(OldEntry {
            at: Time::start_of(day).plus((header & ((1 << 27) - 1)).into()),
            user: bytes.try_get_uint_le((header >> 29) as usize + 1)?.cast_signed(),
            failed: header & 1 << 27 != 0,
            host: (header & 1 << 28 != 0).then(|| bytes.try_get_u32_le()).transpose()?,
        })
    };
    while !bytes.is_empty() {
        visit(entry(&mut bytes).map_err(|_| crate::store::stamps::unreadable(day))?);
    }
    Ok(())
}

/// An event id was kept as 128 bits, of which today's digest is the lower half.
pub(super) fn event_key(digest: [u8; 16]) -> EventKey {
    u128::from_be_bytes(digest) as EventKey
}
