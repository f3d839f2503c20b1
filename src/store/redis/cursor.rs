//! `SCAN` and its kin, a step at a time. An item can come twice, and a step can be empty.

use std::collections::BTreeMap;

use super::connection::{Request, Server, slot_of};
use crate::Result;
use crate::store::Bookmark;

pub(in crate::store) const STEP: usize = 1000;

pub(in crate::store) struct Scan {
    slot: u16,
    command: &'static str,
    key: Option<String>,
    pattern: Option<String>,
    /// `None` after the last step.
    pub next: Option<Bookmark>,
}

impl Scan {
    /// The keys that match `pattern` on the primary of `slot`.
    pub fn keys(slot: u16, pattern: String) -> Self {
        let next = Some(Bookmark::default());
        Self { slot, command: "SCAN", key: None, pattern: Some(pattern), next }
    }

    /// The members and scores of a sorted set, or the fields and values of a hash, alternating.
    pub fn pairs(command: &'static str, key: &str) -> Self {
        let (slot, next) = (slot_of(key.as_bytes()), Some(Bookmark::default()));
        Self { slot, command, key: Some(key.into()), pattern: None, next }
    }

    /// Only the fields or members that match `pattern`.
    pub fn matching(self, pattern: &str) -> Self {
        Self { pattern: Some(pattern.into()), ..self }
    }

    /// Goes through a scan of pairs to its end.
    pub async fn all(mut self, server: &Server) -> Result<BTreeMap<Vec<u8>, Vec<u8>>> {
        let mut pairs = BTreeMap::new();
        while let Some(items) = self.next(server).await? {
            pairs.extend(
                items.as_chunks().0.iter().map(|[field, value]| (field.clone(), value.clone())),
            );
        }
        Ok(pairs)
    }

    /// A cursor means something only to the process that gave it: another would skip items. So the
    /// scan starts again whenever another could be answering.
    pub async fn next(&mut self, server: &Server) -> Result<Option<Vec<Vec<u8>>>> {
        let Some(mut from) = self.next else { return Ok(None) };
        if from.at == 0 {
            from.within = server.session();
        }
        let pattern = self.pattern.as_ref().map(|pattern| ("MATCH", pattern));
        let arguments = (&self.key, from.at, pattern, "COUNT", STEP);
        let (at, items) = server.read(Request::at(self.slot, self.command, arguments)).await?;
        self.next = match at {
            _ if from.at != 0 && server.session() != from.within => Some(Bookmark::default()),
            0 => None,
            _ => Some(Bookmark { at, ..from }),
        };
        Ok(Some(items))
    }
}

/// The number that `bytes` spell.
pub(in crate::store) fn number<T: std::str::FromStr>(bytes: &[u8]) -> Option<T> {
    str::from_utf8(bytes).ok()?.parse().ok()
}

/// A score, which some servers print as `1.7e+12`.
pub(in crate::store) fn score(bytes: &[u8]) -> Option<i64> {
    number(bytes).or_else(|| number::<f64>(bytes).map(|score| score as i64))
}
