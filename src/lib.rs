//! The record of who logs in: how often, when last, who was most recent, who has gone quiet.
//!
//! An application tells a [`Book`] about each login, and asks it questions:
//!
//! ```
//! use loginbook::{Book, Login};
//!
//! # #[tokio::main] async fn main() -> loginbook::Result<()> {
//! # let directory = tempfile::tempdir().unwrap();
//! # let path = directory.path().join("logins.db");
//! # let path = path.to_str().unwrap();
//! let book = Book::open(path).await?; // or "redis://localhost"
//! book.record(Login::named("ann")?).await?;
//! book.record(Login::named("bob")?).await?;
//! let again = book.record(Login::named("ann")?).await?;
//! assert!(again.previous_login_time.is_some());
//!
//! let top = book.top(10, None).await?;
//! assert_eq!((top.users[0].user.name.as_str(), top.users[0].user.login_times), ("ann", 2));
//! # Ok(()) }
//! ```
//!
//! The library needs a Tokio runtime with I/O and time enabled.
//!
//! # Map of the source
//!
//! Each module uses only those listed after it.
//!
//! | module | job |
//! |---|---|
//! | `import` | reads other systems' tables and logs (feature `import`) |
//! | `book` | the handle: group commit, lists, reports, erasure, copy, check |
//! | `store` | keeps users and the journal: SQL, and Redis in two layouts |
//! | `rules` | what a write does to a row, as pure functions |
//! | `model` | validated values |

mod book;
mod error;
#[cfg(feature = "import")]
pub mod import;
mod model;
mod rules;
mod store;
mod sync;
mod tls;

pub use book::{
    Activity, ActivityPeriod, AttemptFilter, AttemptPage, Book, Census, Checked, Copied, Erased,
    JournalLogin, Listed, Logins, MAX_BATCH, MAX_PAGE, Options, Page, PeriodPage, Pruned, Ranked,
    Upgraded, UserAttempt, Users,
};
pub use error::{Error, ErrorKind, Fate, Result};
pub use jiff::tz::TimeZone;
pub use model::{
    Attempt, AttemptCursor, Columns, Cursor, Details, Dropped, Edit, ExternalId, Finding, Ids,
    Interval, Layout, Login, MAX_LOGIN_TIMES, Name, Names, Period, Progress, Recorded, Settings,
    Severity, Stored, Time, User, UserId, Who, idle_since, parse_zone,
};
