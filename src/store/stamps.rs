//! The packed form of [`Stamp`]s. Reports read millions of them, so every store keeps each day's in
//! chunks, apart from the details.
//!
//! A stamp is little-endian 32-bit words. The first has the milliseconds into the day in its low 27
//! bits, and flags above them. Then comes the id: one signed word if it has at most nine characters,
//! and otherwise its text, padded with spaces to five words. `append.lua` writes the same, and
//! cannot do arithmetic on 64 bits.

use bytes::BufMut;

use crate::model::{DAY_MS, Day, Stamp};
use crate::{Error, Result, Time};

const MILLIS: u32 = (1 << 27) - 1;
const FAILED: u32 = 1 << 27;
const LONG_ID: u32 = 1 << 28;
/// The attempt has been removed, and only keeps its place.
const VOID: u32 = 1 << 29;
const LONG_ID_BYTES: usize = 20;

/// A chunk takes further stamps while it is shorter than this, so that logins which arrive one by one
/// are stored, and read, as cheaply as those which arrive together.
pub(super) const OPEN_CHUNK_BYTES: usize = 512;

/// Who tried to log in on one day, and when.
#[derive(Default)]
pub(crate) struct Stamps {
    pub(super) day: Day,
    pub(super) chunks: Vec<Vec<u8>>,
}

impl Stamps {
    /// In no order.
    pub fn for_each(&self, mut visit: impl FnMut(Stamp)) -> Result<()> {
        for chunk in &self.chunks {
            read(self.day, chunk, |stamp| stamp.into_iter().for_each(&mut visit))?;
        }
        Ok(())
    }
}

/// Appends a stamp, or with `None` a void.
pub(super) fn put(out: &mut Vec<u8>, stamp: Option<Stamp>) {
    let Some(Stamp { user, at, failed }) = stamp else { return out.put_u64_le(VOID.into()) };
    let header = at.millis().rem_euclid(DAY_MS) as u32 | if failed { FAILED } else { 0 };
    if (-99_999_999..=999_999_999).contains(&user) {
        out.put_u32_le(header);
        out.put_i32_le(user as i32);
    } else {
        out.put_u32_le(header | LONG_ID);
        out.put_slice(format!("{user:<LONG_ID_BYTES$}").as_bytes());
    }
}

/// Shows `visit` each stamp of a chunk, and `None` for each void.
#[inline]
pub(super) fn read(day: Day, mut chunk: &[u8], mut visit: impl FnMut(Option<Stamp>)) -> Result<()> {
    let start = Time::start_of(day);
    while let Some((header, mut rest)) = chunk.split_first_chunk() {
        let header = u32::from_le_bytes(*header);
        let user = if header & LONG_ID == 0 {
            rest.split_off(..4).and_then(|id| Some(i32::from_le_bytes(*id.first_chunk()?).into()))
        } else {
            let text = rest.split_off(..LONG_ID_BYTES).and_then(|id| str::from_utf8(id).ok());
            text.and_then(|text| text.trim_end().parse().ok())
        };
        let Some(user) = user else { break };
        let (at, failed) = (start.plus((header & MILLIS).into()), header & FAILED != 0);
        visit((header & VOID == 0).then_some(Stamp { user, at, failed }));
        chunk = rest;
    }
    if chunk.is_empty() { Ok(()) } else { Err(unreadable(day)) }
}

pub(super) fn unreadable(day: Day) -> Error {
    Error::damaged(format!("the journal of the day from {} is unreadable", Time::start_of(day)))
}
