//! What SQLite's errors mean to a user.

use rusqlite::ErrorCode;

use crate::{Error, store::vanished};

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let message = error.to_string();
        let missing = message.strip_prefix("no such table: ").and_then(|it| it.split(' ').next());
        match error.sqlite_error_code() {
            _ if missing.is_some_and(|table| table.ends_with("_meta")) => vanished(),
            Some(ErrorCode::NotADatabase) => {
                Self::damaged("this is not a loginbook store; to load it, use `loginbook import`")
            }
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
                Self::unavailable("another process kept the file locked for too long; try again")
            }
            Some(ErrorCode::DatabaseCorrupt) => Self::damaged(format!(
                "{error}; move the file away and restore a backup, or salvage it with the `.recover` command of sqlite3"
            )),
            Some(ErrorCode::ConstraintViolation | ErrorCode::Unknown) | None => {
                Self::damaged(format!("{error}; run `loginbook check`"))
            }
            Some(_) => Self::unavailable(error.to_string()),
        }
    }
}
