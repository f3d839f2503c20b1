//! A user's latest attempts of one kind, kept in their stored form: a login only appends to them.
//!
//! Entries run oldest first. Each is the length of its details (`u16`), the details (nothing, or four
//! texts with `u16` lengths) and its time (`i48`). The length at the front and the time at the back
//! let `record.lua` drop the oldest and check the newest without walking the rest.

use bytes::{Buf, BufMut};

use super::codec::{TIME_BYTES, put_text, take, take_text};
use crate::{Attempt, Details, Time};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct History {
    pub(super) len: u8,
    pub(super) bytes: Vec<u8>,
}

/// Appends the stored form of one attempt.
pub(crate) fn put_attempt(out: &mut Vec<u8>, at: Time, details: &Details) {
    let texts = details.texts();
    match texts.iter().map(|text| text.len()).sum::<usize>() {
        0 => out.put_u16(0),
        length => {
            out.put_u16((length + 2 * texts.len()) as u16);
            texts.iter().for_each(|text| put_text(out, text));
        }
    }
    out.put_int(at.millis(), TIME_BYTES);
}

impl History {
    /// Each entry's time, its details and the offset at which it ends.
    fn entries(&self) -> impl Iterator<Item = (Time, &[u8], usize)> {
        let mut rest = self.bytes.as_slice();
        std::iter::from_fn(move || {
            let details = take(&mut rest, 2)?;
            let at = Time::stored(rest.try_get_int(TIME_BYTES).ok()?);
            Some((at, details, self.bytes.len() - rest.len()))
        })
    }

    pub fn oldest(&self) -> Option<Time> {
        self.entries().next().map(|(at, ..)| at)
    }

    /// Files an attempt by its time, and keeps the latest `limit`.
    pub fn insert(&mut self, at: Time, details: &Details, limit: u8) {
        let place =
            self.entries().take_while(|entry| entry.0 <= at).last().map_or(0, |entry| entry.2);
        let later = self.bytes.split_off(place);
        put_attempt(&mut self.bytes, at, details);
        self.bytes.extend(later);
        self.len = self.len.saturating_add(1);
        self.drop_oldest(self.len.saturating_sub(limit).into());
    }

    pub fn forget_before(&mut self, cut_off: Time) {
        self.drop_oldest(self.entries().take_while(|entry| entry.0 < cut_off).count());
    }

    fn drop_oldest(&mut self, count: usize) {
        let end = self.entries().take(count).last().map_or(0, |entry| entry.2);
        self.bytes.drain(..end);
        self.len = self.len.saturating_sub(count as u8);
    }

    /// Oldest first.
    pub fn attempts(&self, failed: bool) -> impl Iterator<Item = Attempt> {
        self.entries().map(move |(at, mut texts, _)| {
            let mut next =
                || take_text(&mut texts).filter(|text| !text.is_empty()).map(str::to_owned);
            Attempt {
                at,
                failed,
                details: Details { ip: next(), agent: next(), method: next(), host: next() },
            }
        })
    }
}
