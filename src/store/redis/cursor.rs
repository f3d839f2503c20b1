//! `SCAN` and its kin, a step at a time. An item can come twice, and a step can be empty.

use super::connection::{Request, Server, slot_of};
use crate::Result;

pub(super) const STEP: usize = 1000;

pub(super) struct Scan {
    slot: u16,
    command: &'static str,
    key: Option<String>,
    pattern: Option<String>,
    cursor: Option<u64>,
}

impl Scan {
    /// The keys that match `pattern` on the primary of `slot`.
    pub fn keys(slot: u16, pattern: String) -> Self {
        Self { slot, command: "SCAN", key: None, pattern: Some(pattern), cursor: Some(0) }
    }

    /// The members and scores of a sorted set, or the fields and values of a hash, alternating.
    pub fn pairs(command: &'static str, key: &str) -> Self {
        Self {
            slot: slot_of(key.as_bytes()),
            command,
            key: Some(key.into()),
            pattern: None,
            cursor: Some(0),
        }
    }

    pub async fn next(&mut self, server: &Server) -> Result<Option<Vec<Vec<u8>>>> {
        let Some(cursor) = self.cursor else { return Ok(None) };
        let arguments = (
            &self.key,
            cursor,
            self.pattern.as_ref().map(|pattern| ("MATCH", pattern)),
            "COUNT",
            STEP,
        );
        let (cursor, items): (u64, _) =
            server.read(Request::at(self.slot, self.command, arguments)).await?;
        self.cursor = (cursor != 0).then_some(cursor);
        Ok(Some(items))
    }
}

/// The number that `bytes` spell.
pub(super) fn number<T: std::str::FromStr>(bytes: &[u8]) -> Option<T> {
    str::from_utf8(bytes).ok()?.parse().ok()
}

/// A score, which some servers print as `1.7e+12`.
pub(super) fn score(bytes: &[u8]) -> Option<i64> {
    number(bytes).or_else(|| number::<f64>(bytes).map(|score| score as i64))
}
