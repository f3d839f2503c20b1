//! The kinds of write, and their results.

use super::{Identity, Row};
use crate::model::{Entry, EventKey, Origin, event_key};
use crate::{Columns, Edit, Login, Recorded, Result, Settings, Time, User, UserId, Who};

/// How far ahead of our clock a reported time is still believed.
const CLOCK_TOLERANCE_MS: i64 = 60_000;

/// One write. Each concerns a single user, and happens whole or not at all.
#[derive(Clone, Debug)]
pub(crate) enum Op {
    Record(Event),
    #[cfg_attr(not(feature = "import"), expect(dead_code))]
    Merge(Totals),
    Add {
        identity: Identity,
        at: Time,
    },
    Set(Who, Edit),
    /// Removes the row, and leaves tombstones and an [`Erasure`](crate::store::Erasure).
    Erase {
        who: Who,
        at: Time,
    },
    /// Puts a row from another table into this one, in place of any with its id.
    RestoreRow(Box<Row>),
    /// Adds an entry that its user's row already counts.
    RestoreEntry(Entry),
    /// Remembers an event id as if it had just arrived.
    RestoreEvent(UserId, EventKey),
}

#[derive(Clone, Debug)]
pub(crate) enum Outcome {
    Recorded(Recorded),
    User(User),
    #[cfg_attr(not(feature = "import"), expect(dead_code))]
    Done {
        created: bool,
        changed: bool,
    },
}

/// A validated login or failed attempt.
#[derive(Clone, Debug)]
pub(crate) struct Event {
    pub identity: Identity,
    pub at: Time,
    pub failed: bool,
    pub key: Option<EventKey>,
    pub origin: Origin,
    pub columns: Columns,
    /// It comes from a log, which the importer has already compared with the journal and the cut-off.
    pub is_imported: bool,
}

impl Event {
    /// An attempt that an application reports. One from a clock that runs well ahead is dated now:
    /// as the user's last login, it would hide every failure until its time had come.
    pub fn live(login: Login, now: Time) -> Result<Self> {
        let event = Self::new(login, now)?;
        let is_ahead = event.at > now.plus(CLOCK_TOLERANCE_MS);
        Ok(if is_ahead { Self { at: now, ..event } } else { event })
    }

    pub fn new(login: Login, now: Time) -> Result<Self> {
        login.check(now)?;
        Ok(Self {
            at: login.at.unwrap_or(now),
            failed: login.failed,
            key: login.event_id.as_deref().map(event_key),
            origin: Origin::new(&login.details),
            identity: Identity {
                name: login.name,
                id: login.user_id,
                external_id: login.external_id,
            },
            columns: login.columns,
            is_imported: false,
        })
    }

    /// What the journal of a table with these settings keeps of it.
    pub fn entry(&self, user: UserId, settings: &Settings) -> Entry {
        let origin = match settings.history {
            0 => self.origin.without_details(),
            _ => self.origin.clone(),
        };
        Entry { user, at: self.at, failed: self.failed, event: self.key, origin }
    }
}

/// A validated row of an imported table, with what the journal knows of the same user.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Totals {
    pub identity: Identity,
    pub count: u64,
    pub last: Option<Time>,
    /// The last instant that `count` covers: the end of `last` at the precision it was written in, but
    /// never later than the import.
    pub until: Option<Time>,
    pub created: Option<Time>,
    pub failed_attempts: u32,
    pub columns: Columns,
    /// The user's logins in the journal up to `until`; unknown once the journal has been pruned.
    pub known_until: Option<u64>,
    /// The user's logins in the journal after `until`.
    pub known_after: u64,
    /// The store did not have this user when the source was checked.
    pub is_new: bool,
}

impl Totals {
    /// The time by which the row is older or newer than an erasure. An undated row is older.
    pub fn date(&self) -> Option<Time> {
        self.last.or(self.created)
    }
}
