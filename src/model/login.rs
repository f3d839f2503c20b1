//! A login as an application reports it, and what it is told in return.

use serde::Serialize;

use super::{MAX_COLUMNS, check_column};
use crate::{Columns, Error, ExternalId, Name, Result, Time, User, UserId};

const MAX_TEXT_BYTES: usize = 255;

/// One login or failed attempt. A name, an id or an external id is enough.
///
/// ```
/// # use loginbook::Login;
/// let mut login = Login::named("ann")?.event_id("session-81f3");
/// login.details.ip = Some("192.0.2.1".into());
/// # Ok::<(), loginbook::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Login {
    /// A name that is new creates the user.
    pub name: Option<Name>,
    /// With a name, both must be new or belong to one user.
    pub user_id: Option<UserId>,
    /// The application's own key for the user. Where it is given, it says who the user is, and the
    /// name follows it.
    pub external_id: Option<ExternalId>,
    /// When it happened; now if absent.
    pub at: Option<Time>,
    /// Lets a retry be recognised, for this user: for 24 hours, and after that if it has the same
    /// time. 1 to 255 bytes.
    pub event_id: Option<String>,
    /// A failed attempt counts as no login.
    pub failed: bool,
    /// Kept in the journal until it is pruned.
    pub details: Details,
    /// Extra cells, which are written if this is the user's latest login. An empty value removes one.
    pub columns: Columns,
}

/// Where an attempt came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Details {
    /// The client's address. Up to 255 bytes, as are `method` and `host`.
    pub ip: Option<String>,
    /// The browser or client. Its first 1,024 bytes are kept.
    pub agent: Option<String>,
    /// How the user authenticated.
    pub method: Option<String>,
    /// The machine that they logged in to.
    pub host: Option<String>,
}

/// A login or a failed attempt, as the journal has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Attempt {
    /// When it happened.
    pub at: Time,
    /// Whether it failed.
    pub failed: bool,
    /// Where it came from.
    #[serde(flatten)]
    pub details: Details,
}

/// The answer to a [`Login`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Recorded {
    /// The user afterwards; absent for a failed attempt on an unknown name.
    pub user: Option<User>,
    /// The last login before this call.
    pub previous_login_time: Option<Time>,
    /// The failed attempts before this call.
    pub previous_failed_attempts: u32,
    /// This login created the user.
    pub created: bool,
    /// The `event_id` had been seen, so nothing changed.
    pub duplicate: bool,
    /// Why the attempt was not stored, if it was too old for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped: Option<Dropped>,
}

super::worded! {
    /// Why an attempt was too old to be stored.
    #[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
    Dropped {
        /// It is dated before the erasure of its user.
        Erased = "erased",
        /// It is from before the prune cut-off and no later than the user's last, so it may have been
        /// counted already.
        Pruned = "pruned",
    }
}

impl Login {
    /// A login, now, by the user called `name`.
    pub fn named(name: &str) -> Result<Self> {
        Ok(Self { name: Some(Name::new(name)?), ..Self::default() })
    }

    /// A login, now, by the user with this id.
    pub fn by_id(id: UserId) -> Self {
        Self { user_id: Some(id), ..Self::default() }
    }

    /// A login, now, by the user with this external id.
    pub fn by_external_id(external_id: &str) -> Result<Self> {
        Self::default().with_external_id(external_id)
    }

    /// Gives the user's external id as well.
    pub fn with_external_id(self, external_id: &str) -> Result<Self> {
        Ok(Self { external_id: Some(ExternalId::new(external_id)?), ..self })
    }

    /// Gives the user's id as well.
    #[must_use]
    pub fn with_id(self, id: UserId) -> Self {
        Self { user_id: Some(id), ..self }
    }

    /// Says when it happened.
    #[must_use]
    pub fn at(self, at: Time) -> Self {
        Self { at: Some(at), ..self }
    }

    /// Makes it safe to send again.
    #[must_use]
    pub fn event_id(self, event_id: impl Into<String>) -> Self {
        Self { event_id: Some(event_id.into()), ..self }
    }

    /// Marks it as a failed attempt.
    #[must_use]
    pub fn failed(self) -> Self {
        Self { failed: true, ..self }
    }

    pub(crate) fn check(&self, now: Time) -> Result<()> {
        if self.name.is_none() && self.user_id.is_none() && self.external_id.is_none() {
            return Err(Error::invalid("a login needs a name, a user_id or an external_id"));
        }
        if self.columns.len() > MAX_COLUMNS {
            return Err(Error::invalid(format!("a login can have at most {MAX_COLUMNS} columns")));
        }
        self.columns.iter().try_for_each(|(column, value)| check_column(column, value))?;
        if self.event_id.as_deref() == Some("") {
            return Err(Error::invalid(
                "event_id is empty; leave it out, or give each login its own",
            ));
        }
        let Details { ip, method, host, .. } = &self.details;
        for (field, text) in
            [("event_id", &self.event_id), ("ip", ip), ("method", method), ("host", host)]
        {
            let length = text.as_ref().map_or(0, String::len);
            if length > MAX_TEXT_BYTES {
                let limit = MAX_TEXT_BYTES;
                return Err(Error::invalid(format!(
                    "{field} has {length} bytes; the limit is {limit}"
                )));
            }
        }
        self.at.map_or(Ok(()), |at| at.check_past("the login time", now))
    }
}
