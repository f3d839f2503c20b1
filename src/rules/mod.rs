//! What each write means, as pure functions from rows to rows.
//!
//! A store loads what a batch of [`Op`]s depends on into a [`Draft`], runs the batch there, and keeps
//! the resulting [`Change`]s: SQL inside a transaction, Redis by compare-and-set.
//!
//! | module | job |
//! |---|---|
//! | `op` | the kinds of write |
//! | `identity` | which user a name, an id and an external id stand for |
//! | `tombstone` | what an erasure leaves, so that older data cannot bring the user back |
//! | `row` | the arithmetic of one user's cells |
//! | `draft` | a batch of writes, worked out in memory |

mod change;
mod draft;
mod identity;
mod op;
mod row;
mod tombstone;

pub(crate) use change::Change;
pub(crate) use draft::{Draft, EVENT_LIFE_MS};
pub(crate) use identity::Identity;
#[cfg(feature = "import")]
pub(crate) use identity::{Clash, Directory, Match};
pub(crate) use op::{Event, Op, Outcome, Totals};
pub(crate) use row::Row;
pub(crate) use tombstone::{Digest, Tombstones};
