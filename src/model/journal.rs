//! What the journal holds, and the questions that are asked of it.

use std::{fmt, str::FromStr};

use serde::{Serialize, Serializer};
use smol_str::SmolStr;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::{Attempt, Details, Error, Period, Result, Time, UserId};

const MAX_AGENT_BYTES: usize = 1024;

/// The digest by which an `event_id` is remembered. It only has to differ among one user's events.
pub(crate) type EventKey = u64;

pub(crate) fn event_key(event_id: &str) -> EventKey {
    xxh3_128(event_id.as_bytes()) as u64
}

/// The number that a store gives to an entry. Each of a user's entries gets a higher one than those
/// that were reported before it.
pub(crate) type Sequence = u64;

/// One attempt, whole.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Entry {
    pub user: UserId,
    pub at: Time,
    pub failed: bool,
    pub event: Option<EventKey>,
    pub origin: Origin,
}

/// An entry as a store has it.
#[derive(Clone, Debug)]
pub(crate) struct Numbered {
    pub sequence: Sequence,
    pub entry: Entry,
}

/// The part of an entry that reports count, which stores can read in bulk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stamp {
    pub user: UserId,
    pub at: Time,
    pub failed: bool,
}

/// [`Details`] as the journal keeps them. An empty text stands for none, and clones share their text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    pub ip: SmolStr,
    pub agent: SmolStr,
    pub method: SmolStr,
    pub host: SmolStr,
    /// Stands in for a host that has been dropped, so that an import can still tell logins apart.
    pub dropped_host: Option<u32>,
}

impl Entry {
    pub fn stamp(&self) -> Stamp {
        Stamp { user: self.user, at: self.at, failed: self.failed }
    }

    pub fn to_attempt(&self) -> Attempt {
        let text = |text: &SmolStr| (!text.is_empty()).then(|| text.to_string());
        let Origin { ip, agent, method, host, .. } = &self.origin;
        let details =
            Details { ip: text(ip), agent: text(agent), method: text(method), host: text(host) };
        Attempt { at: self.at, failed: self.failed, details }
    }
}

impl Numbered {
    pub fn place(&self) -> AttemptCursor {
        AttemptCursor { at: self.entry.at, sequence: self.sequence }
    }
}

impl Origin {
    pub fn new(details: &Details) -> Self {
        let [ip, agent, method, host] =
            [&details.ip, &details.agent, &details.method, &details.host]
                .map(|text| text.as_deref().unwrap_or_default());
        // The visitor chooses the agent: refusing a long one would let them go unrecorded.
        let agent = &agent[..agent.floor_char_boundary(MAX_AGENT_BYTES)];
        let [ip, agent, method, host] = [ip, agent, method, host].map(SmolStr::new);
        Self { ip, agent, method, host, dropped_host: None }
    }

    pub fn has_details(&self) -> bool {
        [&self.ip, &self.agent, &self.method, &self.host].iter().any(|text| !text.is_empty())
    }

    pub fn without_details(&self) -> Self {
        Self { dropped_host: self.host_digest(), ..Self::default() }
    }

    pub fn host_digest(&self) -> Option<u32> {
        if self.host.is_empty() {
            return self.dropped_host;
        }
        Some(xxh3_64(self.host.as_bytes()) as u32)
    }
}

/// Asks for one user's logins, or for their failed attempts, newest first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EntryQuery {
    pub user: UserId,
    pub failed: bool,
    /// The earliest time that is wanted.
    pub since: Time,
    /// Only entries before this place are wanted.
    pub before: AttemptCursor,
    pub limit: usize,
}

impl EntryQuery {
    pub fn new(user: UserId, failed: bool, period: Period, limit: usize) -> Self {
        let clamped = |time: Time| time.clamp(Time::stored(0), Time::END);
        let before = AttemptCursor { at: period.before.map_or(Time::END, clamped), sequence: 0 };
        Self { user, failed, since: period.since.map_or(Time::stored(0), clamped), before, limit }
    }
}

/// Where a page of attempts ended. It holds a place, not an offset, so later attempts repeat nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AttemptCursor {
    pub(crate) at: Time,
    pub(crate) sequence: Sequence,
}

impl fmt::Display for AttemptCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a{}.{}", self.at.millis(), self.sequence)
    }
}

impl FromStr for AttemptCursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let (millis, sequence) = text.strip_prefix('a')?.split_once('.')?;
            let millis = millis.parse().ok().filter(|it| (0..=Time::END.millis()).contains(it))?;
            let sequence = sequence.parse().ok().filter(|&it: &Sequence| it < 1 << 63)?;
            Some(Self { at: Time::stored(millis), sequence })
        };
        read().ok_or_else(|| {
            Error::invalid(format!("{text:?} is not a cursor; use the `next` of the page before"))
        })
    }
}

impl Serialize for AttemptCursor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
