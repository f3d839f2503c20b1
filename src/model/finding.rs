//! What a store says about itself: the findings of a check, and where it keeps a user.

use serde::Serialize;

super::worded! {
    /// How much a [`Finding`] matters.
    Severity {
        /// Structures disagree, and answers may be wrong.
        Damage = "damage",
        /// It was damage until this run.
        Repaired = "repaired",
        /// The server's settings put data at risk, or something needs a person's eye.
        Warning = "warning",
        /// For information.
        Note = "note",
    }
}

/// Something that a check or an upgrade found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// What and where.
    pub message: String,
}

impl Finding {
    pub(crate) fn new(severity: Severity, message: impl Into<String>) -> Self {
        Self { severity, message: message.into() }
    }
}

/// A key or a row that holds part of a user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Stored {
    /// The Redis key, or the SQL table and row.
    pub place: String,
    /// What is there, in readable form.
    pub holds: String,
}
