//! Values that are validated once, where they enter. Nothing here does I/O.

mod cursor;
mod finding;
mod journal;
mod key;
mod login;
mod marks;
mod name;
mod period;
mod progress;
mod settings;
pub(crate) mod spelling;
mod time;
mod user;

pub use cursor::Cursor;
pub(crate) use cursor::{Order, Position};
pub use finding::{Finding, Severity, Stored};
pub use journal::AttemptCursor;
pub(crate) use journal::{
    Entry, EntryQuery, EventKey, Numbered, Origin, Sequence, Stamp, event_key,
};
pub use key::ExternalId;
pub(crate) use key::Key;
pub use login::{Attempt, Details, Dropped, Login, Recorded};
pub(crate) use marks::Marks;
pub use name::Name;
pub(crate) use name::{MAX_IDENTIFIER_BYTES, check_identifier};
pub use period::{Interval, Period, idle_since};
pub use progress::Progress;
pub(crate) use progress::Reporter;
pub(crate) use settings::worded;
pub use settings::{Ids, Layout, Names, Settings};
pub(crate) use time::{DAY_MS, Day};
pub use time::{Time, parse_zone};
#[cfg(feature = "import")]
pub(crate) use user::check_login_times;
pub use user::{Columns, Edit, MAX_LOGIN_TIMES, User, UserId, Who};
pub(crate) use user::{MAX_COLUMNS, check_column, check_column_name};
