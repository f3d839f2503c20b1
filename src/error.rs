//! The one error type of the crate.

use std::fmt;

use serde::Serialize;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in words that name the cause and the way out. Never holds a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    fate: Fate,
}

/// The classes of failure that callers treat differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A value is malformed or past a limit.
    Invalid,
    /// The request contradicts what is stored: a taken name, say.
    Conflict,
    /// Nobody has that name or id.
    NoSuchUser,
    /// The table has not been created.
    NoTable,
    /// The store is unreachable, busy or full. Trying again may work.
    Unavailable,
    /// The store could lose data as it is set up, or is not ready for use.
    Unsafe,
    /// The store holds something that loginbook cannot read.
    Damaged,
}

/// What became of a write that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub enum Fate {
    /// Nothing was stored.
    NotRecorded,
    /// The store may have it. Only a retry with the same `event_id` is sure to count once.
    Uncertain,
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotRecorded => "not_recorded",
            Self::Uncertain => "uncertain",
        })
    }
}

impl Error {
    /// An error that left the store as it was.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), fate: Fate::NotRecorded }
    }

    /// The class of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the write that failed may have been stored all the same.
    pub fn fate(&self) -> Fate {
        self.fate
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn conflict(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    pub(crate) fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub(crate) fn damaged(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Damaged, message)
    }

    /// For a step that comes before the write itself, and so cannot leave that in doubt.
    pub(crate) fn before_any_write(self) -> Self {
        self.with_fate(Fate::NotRecorded)
    }

    pub(crate) fn with_advice(self, advice: &str) -> Self {
        Self { message: format!("{self}; {advice}"), ..self }
    }

    /// For long work that has been cut off, and can be run again.
    pub(crate) fn half_done(self) -> Self {
        self.with_advice("running it again finishes it").with_fate(Fate::Uncertain)
    }

    /// Whoever is running `check` has no use for the advice to run it.
    pub(crate) fn without_advice_to_check(self) -> Self {
        Self { message: self.message.replace("; run `loginbook check`", ""), ..self }
    }

    pub(crate) fn with_fate(self, fate: Fate) -> Self {
        Self { fate, ..self }
    }
}
