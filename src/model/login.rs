//! A login as an application reports it, and what it is told in return.

use serde::Serialize;

use crate::{Error, Name, Result, Time, User, UserId};

const MAX_TEXT_BYTES: usize = 255;
const MAX_AGENT_BYTES: usize = 1024;

/// One login or failed attempt. A name or an id is enough.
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
    /// When it happened; now if absent.
    pub at: Option<Time>,
    /// Lets a retry be recognised, for this user, for at least 24 hours. 1 to 255 bytes.
    pub event_id: Option<String>,
    /// A failed attempt counts as no login.
    pub failed: bool,
    /// Kept in the user's history.
    pub details: Details,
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

/// An entry of a user's history.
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
        if self.name.is_none() && self.user_id.is_none() {
            return Err(Error::invalid("a login needs a name or a user_id"));
        }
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

impl Details {
    /// The four texts in stored order, empty where absent.
    pub(crate) fn texts(&self) -> [&str; 4] {
        let [ip, agent, method, host] = [&self.ip, &self.agent, &self.method, &self.host]
            .map(|text| text.as_deref().unwrap_or_default());
        // The visitor chooses the agent: refusing a long one would let them go unrecorded.
        [ip, &agent[..agent.floor_char_boundary(MAX_AGENT_BYTES)], method, host]
    }
}
