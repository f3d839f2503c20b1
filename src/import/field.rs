//! What a column can stand for, and the headings by which that is recognised.

use std::collections::BTreeSet;

use super::Import;
use crate::model::worded;

worded! {
    /// What a column of a source can stand for.
    #[derive(PartialOrd, Ord)]
    Field {
        /// A whole number. Ids that are text become the column `external_id`, or else the name.
        UserId = "user_id",
        /// The user's name.
        Name = "name",
        /// Of a user: the count of logins.
        LoginTimes = "login_times",
        /// Of a user: the latest login.
        LastLoginTime = "last_login_time",
        /// Of a user: when the account was made.
        CreatedTime = "created_time",
        /// Of a user: failed attempts since the latest login.
        FailedAttempts = "failed_attempts",
        /// Of a login: when.
        At = "at",
        /// Of a login: rows of one user that share it are one login.
        EventId = "event_id",
        /// Of a login: the client's address.
        Ip = "ip",
        /// Of a login: the browser or client.
        Agent = "agent",
        /// Of a login: how the user authenticated.
        Method = "method",
        /// Of a login: the machine logged in to.
        Host = "host",
        /// Of a login: whether it was only an attempt.
        Failed = "failed",
    }
}

use Field::*;

pub(super) const OF_USERS: [Field; 6] =
    [UserId, Name, LoginTimes, LastLoginTime, CreatedTime, FailedAttempts];
pub(super) const OF_LOGINS: [Field; 9] =
    [UserId, Name, At, EventId, Ip, Agent, Method, Host, Failed];

/// [Folded](fold) headings. Of two that a source has, the earlier is taken.
#[rustfmt::skip]
const HEADINGS: [(Field, &[&str]); 13] = [
    (UserId, &["userid", "uid", "accountid", "id", "pk"]),
    (Name, &[
        "username", "userlogin", "loginname", "accountname", "samaccountname", "userprincipalname",
        "name", "login", "user", "account", "email", "emailaddress", "useremail", "mail",
    ]),
    (LoginTimes, &[
        "logintimes", "signincount", "logincount", "loginscount", "logoncount", "numlogins",
        "numberoflogins", "totallogins", "logins", "signins", "count",
    ]),
    // In Devise, `last_sign_in_at` is the login before the latest.
    (LastLoginTime, &[
        "currentsigninat", "currentloginat", "lastlogintime", "lastlogin", "lastloginat",
        "lastlogindate", "lastloggedin", "lastloggedinat", "lastsigninat", "lastsignin",
        "lastsignintime", "lastlogon", "lastlogondate",
    ]),
    (CreatedTime, &[
        "createdtime", "createdat", "datejoined", "created", "createdon", "createddate",
        "datecreated", "createdtimestamp", "registeredat", "userregistered", "joined",
    ]),
    (FailedAttempts, &["failedattempts"]),
    (At, &[
        "at", "loginat", "loggedinat", "signedinat", "logintime", "logindate", "attempttime",
        "eventtime", "occurredat", "timestamp", "datetime", "time", "date", "when", "ts",
    ]),
    (EventId, &["eventid", "logid"]),
    (Ip, &["ip", "ipaddress", "clientip", "remoteip", "sourceip", "remoteaddr"]),
    (Agent, &["agent", "useragent"]),
    (Method, &["method", "authmethod"]),
    (Host, &["host", "hostname", "server"]),
    (Failed, &[
        "failed", "isfailed", "failure", "success", "issuccess", "successful", "succeeded",
        "outcome", "result", "status", "event", "eventtype", "action",
    ]),
];

/// JSON objects whose keys count as the record's own.
const ENVELOPES: [&str; 3] = ["fields.", "data.", "attributes."];

const SECRET_PARTS: [&str; 3] = ["passw", "token", "secret"];
const SECRET_ENDS: [&str; 6] = ["pass", "pwd", "hash", "salt", "digest", "key"];

/// How far down a file its header may be.
pub(super) const HEADER_ROWS: usize = 50;

/// A known kind of source, whose columns are not left to the usual headings.
pub(super) struct Preset {
    pub columns: &'static [(Field, &'static str)],
    /// Other headings that start so are kept, under the rest of their name.
    pub keeps: Option<&'static str>,
}

/// The fields of `loginbook export`.
pub(super) const EXPORTED: &[(Field, &str)] = &[
    (UserId, "user_id"),
    (Name, "name"),
    (LoginTimes, "login_times"),
    (LastLoginTime, "last_login_time"),
    (CreatedTime, "created_time"),
    (FailedAttempts, "failed_attempts"),
];

impl Field {
    pub(super) fn is_time(self) -> bool {
        matches!(self, LastLoginTime | CreatedTime | At)
    }
}

/// A heading without its case, spacing and punctuation.
pub(super) fn fold(heading: &str) -> String {
    heading.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The field that `heading` usually stands for, and its place among that field's headings.
pub(super) fn recognise(heading: &str) -> Option<(Field, usize)> {
    let bare = ENVELOPES.iter().find_map(|envelope| heading.strip_prefix(envelope));
    let folded = fold(bare.unwrap_or(heading));
    HEADINGS.iter().find_map(|(field, headings)| {
        headings.iter().position(|known| *known == folded).map(|place| (*field, place))
    })
}

pub(super) fn looks_secret(heading: &str) -> bool {
    let folded = fold(heading);
    SECRET_PARTS.iter().any(|part| folded.contains(part))
        || SECRET_ENDS.iter().any(|end| folded.ends_with(end))
}

impl Import {
    /// The field that the caller says `heading` stands for.
    pub(super) fn mapped(&self, heading: &str) -> Option<Field> {
        let folded = fold(heading);
        let named = |column: &str| !column.is_empty() && fold(column) == folded;
        self.map.iter().find(|(_, column)| named(column)).map(|(field, _)| *field)
    }

    /// Which of a file's first rows is its header, and how many fields that names.
    pub(super) fn find_header<'a>(
        &self,
        rows: impl Iterator<Item = impl Iterator<Item = &'a str>>,
    ) -> Option<(usize, usize)> {
        let merits = rows.take(HEADER_ROWS).map(|cells| {
            let cells: Vec<_> = cells.filter(|cell| !cell.trim().is_empty()).collect();
            let field = |cell: &&str| self.mapped(cell).or(recognise(cell).map(|known| known.0));
            (cells.iter().filter_map(field).collect::<BTreeSet<_>>().len(), cells.len().min(2))
        });
        let best = merits.enumerate().min_by_key(|(_, merit)| std::cmp::Reverse(*merit));
        best.filter(|(_, (_, cells))| *cells > 0).map(|(row, (fields, _))| (row, fields))
    }
}
