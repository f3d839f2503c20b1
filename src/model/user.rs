//! A user, the ways to refer to one, and corrections to one.

use std::{collections::BTreeMap, fmt};

use serde::Serialize;

use super::{Key, check_identifier};
use crate::{Error, ErrorKind, ExternalId, Name, Names, Result, Time};

/// A user's id. Any value is allowed.
pub type UserId = i64;

/// Extra text cells of a user, by column name.
pub type Columns = BTreeMap<String, String>;

/// The highest count that can be set or imported.
pub const MAX_LOGIN_TIMES: u64 = 1_000_000_000_000;

pub(crate) const MAX_COLUMNS: usize = 64;
const MAX_CELL_BYTES: usize = 4096;

/// Names that a key, a JSON field or a CSV header of a user already has.
const RESERVED_COLUMNS: [&str; 10] = [
    "id",
    "user_id",
    "name",
    "login_times",
    "last_login_time",
    "created_time",
    "failed_attempts",
    "columns",
    "rank",
    "logins",
];

/// What is known of one user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct User {
    /// Never changes.
    #[cfg_attr(feature = "server", schema(value_type = i64))]
    pub user_id: UserId,
    /// The application's own key for the user, if it has given one. Unique in the table.
    pub external_id: Option<ExternalId>,
    /// Unique in the table.
    pub name: Name,
    /// How often the user has logged in.
    pub login_times: u64,
    /// Absent if the user never has.
    pub last_login_time: Option<Time>,
    /// Absent if unknown.
    pub created_time: Option<Time>,
    /// Failed attempts since the last login.
    pub failed_attempts: u32,
    /// Extra cells.
    #[cfg_attr(feature = "server", schema(value_type = BTreeMap<String, String>))]
    pub columns: Columns,
}

/// A user, by name, id or external id.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Who {
    /// By name; `"7"` is a name like any other.
    Name(Name),
    /// By id.
    Id(UserId),
    /// By the application's own key.
    ExternalId(ExternalId),
}

impl Who {
    /// The user called `name`.
    pub fn named(name: &str) -> Result<Self> {
        Name::new(name).map(Self::Name)
    }

    /// The user with this external id.
    pub fn external(external_id: &str) -> Result<Self> {
        ExternalId::new(external_id).map(Self::ExternalId)
    }

    /// What the user is looked up by, unless that is their id.
    pub(crate) fn key(&self, names: Names) -> Option<Key> {
        match self {
            Self::Name(name) => Some(name.key(names)),
            Self::Id(_) => None,
            Self::ExternalId(external_id) => Some(external_id.key()),
        }
    }

    /// The error for when there is no such user.
    pub fn not_found(&self) -> Error {
        Error::new(ErrorKind::NoSuchUser, format!("there is no user {self}"))
    }
}

impl From<Name> for Who {
    fn from(name: Name) -> Self {
        Self::Name(name)
    }
}

impl From<ExternalId> for Who {
    fn from(external_id: ExternalId) -> Self {
        Self::ExternalId(external_id)
    }
}

impl From<UserId> for Who {
    fn from(id: UserId) -> Self {
        Self::Id(id)
    }
}

impl fmt::Display for Who {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "named {:?}", name.as_str()),
            Self::Id(id) => write!(f, "with id {id}"),
            Self::ExternalId(id) => write!(f, "with external id {:?}", id.as_str()),
        }
    }
}

/// Corrections to a user's cells. What is left at its default stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Edit {
    /// A name that nobody else has.
    pub name: Option<Name>,
    /// An external id that nobody else has; `Some(None)` removes it.
    pub external_id: Option<Option<ExternalId>>,
    /// The count, higher or lower.
    pub login_times: Option<u64>,
    /// The last login, earlier or later; `Some(None)` means never.
    pub last_login_time: Option<Option<Time>>,
    /// Cells to write. An empty value removes the cell.
    pub columns: Columns,
}

impl Edit {
    pub(crate) fn check(&self, now: Time) -> Result<()> {
        self.login_times.map(check_login_times).transpose()?;
        self.last_login_time
            .flatten()
            .map(|at| at.check_past("the last login", now))
            .transpose()?;
        self.columns.iter().try_for_each(|(column, value)| check_column(column, value))
    }
}

pub(crate) fn check_login_times(count: u64) -> Result<()> {
    if count > MAX_LOGIN_TIMES {
        return Err(Error::invalid(format!(
            "{count} logins is past the limit of {MAX_LOGIN_TIMES}"
        )));
    }
    Ok(())
}

pub(crate) fn check_column_name(column: &str) -> Result<()> {
    if column == "external_id" {
        return Err(Error::invalid("external_id is a field of its own, not an extra column"));
    }
    if RESERVED_COLUMNS.contains(&column) {
        return Err(Error::invalid(format!(
            "the column name {column:?} is reserved; choose another"
        )));
    }
    check_identifier("column", column)
}

pub(crate) fn check_column(column: &str, value: &str) -> Result<()> {
    if value.len() > MAX_CELL_BYTES {
        return Err(Error::invalid(format!(
            "column {column:?} has {} bytes; the limit is {MAX_CELL_BYTES}",
            value.len()
        )));
    }
    check_column_name(column)
}
