//! The keys of the reference design, and the private kinds that the classic layout adds.

use std::fmt::{self, Display};

use crate::model::Key;
use crate::store::redis::keys::Shard;
use crate::{ExternalId, UserId};

/// The cells that every row has, in the order in which `rows.lua` takes their keys.
pub(in crate::store) const CELLS: [&str; 3] = ["name", "login_times", "last_login_time"];

/// The cell that has a user's external id, if they have one.
pub(in crate::store) const EXTERNAL_ID: &str = "external_id";

pub(in crate::store) struct Classic {
    table: String,
    pub shard: Shard,
    /// `login:login_times`: a sorted set of the users who have logged in, by count.
    pub top: String,
    /// `login:last_login_times`: a list of the first 100 ids of `recent`.
    pub latest: String,
    /// A sorted set of all users, by last login; -1 stands for never.
    pub recent: String,
}

/// A key of one user, which is spelt out only where it is written to.
#[derive(Clone, Copy)]
pub(in crate::store) struct UserKey<'a> {
    table: &'a str,
    id: UserId,
    /// Without one, the key is that of the row's extras.
    column: Option<&'a str>,
}

impl Display for UserKey<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.column {
            Some(column) => write!(f, "{}:{}:{column}", self.table, self.id),
            None => write!(f, "{}:_user:{}", self.table, self.id),
        }
    }
}

/// What a key under the table's prefix is.
#[derive(Debug, PartialEq)]
pub(in crate::store) enum Kind<'a> {
    Cell(UserId, &'a str),
    Extras(UserId),
    Pointer(Key),
    List,
    Private,
    /// What the recipe writes when it is given an unknown name.
    NoneUser,
    Foreign,
}

impl Classic {
    pub fn new(table: &str) -> Self {
        Self {
            table: table.into(),
            shard: Shard::new(table, None),
            top: format!("{table}:login_times"),
            latest: format!("{table}:last_login_times"),
            recent: format!("{table}:_recent"),
        }
    }

    /// `login:<id>:<column>`
    pub fn cell<'a>(&'a self, id: UserId, column: &'a str) -> UserKey<'a> {
        UserKey { table: &self.table, id, column: Some(column) }
    }

    /// The three cells, and the extras.
    pub fn row(&self, id: UserId) -> [UserKey<'_>; 4] {
        let [name, count, last] = CELLS.map(|column| self.cell(id, column));
        [name, count, last, UserKey { column: None, ..name }]
    }

    /// `login:<name>:id`, or for an external id a private key with another ending.
    pub fn pointer(&self, key: &Key) -> String {
        match key.external_id() {
            Some(external_id) => format!("{}:_external:{external_id}:user", self.table),
            None => format!("{}:{}:id", self.table, key.as_str()),
        }
    }

    /// Matches every key of a table of this name, in either layout.
    pub fn pattern(&self) -> String {
        format!("{}:*", self.table)
    }

    pub fn extras_pattern(&self) -> String {
        format!("{}:_user:*", self.table)
    }

    pub fn kind<'a>(&self, key: &'a str) -> Kind<'a> {
        let Some(rest) = key.strip_prefix(&self.table).and_then(|rest| rest.strip_prefix(':'))
        else {
            return Kind::Foreign;
        };
        if let Some(name) = rest.strip_suffix(":id") {
            return Kind::Pointer(Key::new(name));
        }
        if let Some(id) = rest.strip_prefix("_external:").and_then(|it| it.strip_suffix(":user")) {
            return Kind::Pointer(ExternalId::stored(id).key());
        }
        match rest.split_once(':') {
            _ if key == self.top || key == self.latest => Kind::List,
            Some(("_user", id)) => exact_id(id).map_or(Kind::Foreign, Kind::Extras),
            _ if rest.starts_with('_') => Kind::Private,
            Some(("None", _)) => Kind::NoneUser,
            Some((id, column)) => exact_id(id).map_or(Kind::Foreign, |id| Kind::Cell(id, column)),
            None => Kind::Foreign,
        }
    }
}

/// `007` would read as 7, but its keys are not those of user 7.
pub(super) fn exact_id(text: &str) -> Option<UserId> {
    text.parse().ok().filter(|id: &UserId| id.to_string() == text)
}
