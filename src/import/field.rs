//! What a column can stand for, and the headings by which that is recognised.

use std::collections::BTreeSet;

use super::intake::MAX_COLUMNS;
use super::{Import, known};
use crate::model::spelling::Written;
use crate::model::worded;

worded! {
    /// What a column of a source can stand for.
    #[derive(PartialOrd, Ord)]
    Field {
        /// A whole number. Ids that are text are taken for external ids.
        UserId = "user_id",
        /// The application's own key for the user. It is matched before the name.
        ExternalId = "external_id",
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
        /// Of a login: its outcome. The heading says whether `true` is a success or a failure.
        Failed = "failed",
    }
}

use Field::*;

pub(super) const OF_USERS: [Field; 7] =
    [UserId, ExternalId, Name, LoginTimes, LastLoginTime, CreatedTime, FailedAttempts];
pub(super) const OF_LOGINS: [Field; 9] =
    [UserId, ExternalId, Name, At, EventId, Ip, Agent, Method, Host];

/// [Folded](fold) headings. Of two that a source has, the earlier is taken; but all columns of last
/// logins are read.
#[rustfmt::skip]
const HEADINGS: [(Field, &[&str]); 13] = [
    (UserId, &["userid", "uid", "accountid", "id", "pk"]),
    (ExternalId, &["externalid"]),
    // `name` comes last, since beside any of the others it is only for display.
    (Name, &[
        "username", "userlogin", "loginname", "accountname", "samaccountname", "userprincipalname",
        "user", "login", "account", "email", "emailaddress", "useremail", "primaryemail", "mail",
        "name",
    ]),
    (LoginTimes, &[
        "logintimes", "signincount", "logincount", "loginscount", "logoncount", "numlogins",
        "numberoflogins", "totallogins", "logins", "signins",
    ]),
    (LastLoginTime, &[
        "currentsigninat", "currentloginat", "lastlogintime", "lastlogin", "lastloginat",
        "lastlogindate", "lastloggedin", "lastloggedinat", "lastsigninat", "lastsignin",
        "lastsignintime", "lastsignindate", "lastlogon", "lastlogondate", "lastlogontime",
        "lastlogontimestamp", "lastsuccessfullogin", "lastsuccessfulsignindatetime",
        LAST_ATTEMPT,
    ]),
    (CreatedTime, &[
        "createdtime", "createdat", "datejoined", "created", "createdon", "createddate",
        "datecreated", "createdtimestamp", "createddatetime", "creationtime", "whencreated",
        "registeredat", "userregistered", "joined",
    ]),
    (FailedAttempts, &["failedattempts"]),
    (At, &[
        "at", "loginat", "loggedinat", "signedinat", "logintime", "logindate", "logintimestamp",
        "logontime", "signintime", "attempttime", "eventtime", "occurredat", "timestamp",
        "datetime", "time", "date", "when", "ts",
    ]),
    (EventId, &["eventid", "logid"]),
    (Ip, &["ip", "ipaddress", "clientip", "remoteip", "sourceip", "remoteaddr"]),
    (Agent, &["agent", "useragent"]),
    (Method, &["method", "authmethod"]),
    (Host, &["host", "hostname", "server"]),
];

/// Entra ID moves this at failed attempts too, so it is read only where there is nothing else.
const LAST_ATTEMPT: &str = "lastsignindatetime";

/// JSON objects whose keys count as the record's own.
const ENVELOPES: [&str; 4] = ["fields.", "data.", "attributes.", "signInActivity."];

const SECRET_PARTS: [&str; 3] = ["passw", "token", "secret"];
const SECRET_ENDS: [&str; 6] = ["pass", "pwd", "hash", "salt", "digest", "key"];

/// These are harmless in a column that the user has asked for, but may hold secrets in another.
#[rustfmt::skip]
const SENSITIVE_PARTS: [&str; 16] = [
    "session", "cookie", "credential", "authorization", "postdata", "otp", "kennwort", "senha",
    "contrase", "motdepasse", "wachtwoord", "clave", "haslo", "hasło", "passcode", "answer",
];

/// How far down a file its header may be.
pub(super) const HEADER_ROWS: usize = 50;

impl Field {
    pub(super) fn is_time(self) -> bool {
        matches!(self, LastLoginTime | CreatedTime | At)
    }
}

/// A heading without its case, spacing and punctuation.
pub(super) fn fold(heading: &str) -> String {
    folded(heading).collect()
}

pub(super) fn folded(heading: &str) -> impl Iterator<Item = char> {
    heading.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
}

/// A JSON key without the envelope that it is in.
pub(super) fn unwrapped(heading: &str) -> &str {
    ENVELOPES.iter().find_map(|envelope| heading.strip_prefix(envelope)).unwrap_or(heading)
}

/// The field that `heading` usually stands for, and its rank among that field's headings.
pub(super) fn recognise(heading: &str) -> Option<(Field, usize)> {
    let folded = fold(unwrapped(heading));
    let folded = folded.strip_suffix("utc").unwrap_or(&folded);
    HEADINGS.iter().find_map(|(field, headings)| {
        headings.iter().position(|known| *known == folded).map(|rank| (*field, rank))
    })
}

/// Whether a column of last logins also counts failed attempts.
pub(super) fn includes_failures(heading: &str) -> bool {
    fold(heading).contains(LAST_ATTEMPT)
}

/// Whether a heading such as `Date (UTC)` gives the zone of its times.
pub(super) fn is_in_utc(heading: &str) -> bool {
    fold(heading).ends_with("utc")
}

pub(super) fn looks_secret(heading: &str) -> bool {
    let folded = fold(heading);
    SECRET_PARTS.iter().any(|part| folded.contains(part))
        || SECRET_ENDS.iter().any(|end| folded.ends_with(end))
}

pub(super) fn may_be_secret(heading: &str) -> bool {
    let folded = fold(heading);
    looks_secret(heading)
        || matches!(folded.as_str(), "pin" | "pw" | "jwt")
        || SENSITIVE_PARTS.iter().any(|part| folded.contains(part))
}

impl Import {
    /// The column that the caller has given for `field`. It is empty to leave the field out.
    pub(super) fn column_of(&self, field: Field) -> Option<&str> {
        self.map.iter().rfind(|given| given.0 == field).map(|given| given.1.as_str())
    }

    /// The field that the caller says `heading` stands for, alone or as half of `DATE+TIME`.
    pub(super) fn mapped(&self, heading: &str) -> Option<Field> {
        let is_it = |name: &str| !name.is_empty() && folded(name).eq(folded(heading));
        let names_it = |column: &str| is_it(column) || column.split('+').any(is_it);
        self.map.iter().find(|(_, column)| names_it(column)).map(|(field, _)| *field)
    }

    /// The field that `heading` could stand for, in any source.
    pub(super) fn candidate(&self, heading: &str) -> Option<Field> {
        let usual = || recognise(heading).map(|(field, _)| field);
        let of_product = || known::ALL.iter().find_map(|known| known.field(heading));
        self.mapped(heading).or_else(usual).or_else(of_product)
    }

    /// Which of a file's first rows is its header, and how many fields that names.
    pub(super) fn find_header<'a>(
        &self,
        rows: impl Iterator<Item = impl Iterator<Item = &'a str>>,
    ) -> Option<(usize, usize)> {
        let merits = rows.take(HEADER_ROWS).map(|cells| {
            let cells = cells.map(|cell| cell.trim().trim_matches('"'));
            let cells: Vec<_> = cells.filter(|cell| !cell.is_empty()).collect();
            let fields = cells.iter().take(MAX_COLUMNS).filter_map(|cell| self.candidate(cell));
            let fields = fields.collect::<BTreeSet<_>>().len();
            // A row such as `ann,2024-03-01,login` has what could be a heading, but is none.
            let is_data = fields < 2 && cells.iter().any(|cell| Written::parse(cell).is_ok());
            (!cells.is_empty(), !is_data && cells.len() > 1, fields, cells.len().min(3))
        });
        let best = merits.enumerate().min_by_key(|(_, merit)| std::cmp::Reverse(*merit));
        best.filter(|(_, merit)| merit.0).map(|(row, merit)| (row, merit.2))
    }
}
