//! The event logs of identity providers, in which logins are a few kinds among many.

use serde_json::Value;

use super::Object;
use crate::import::Field;
use crate::import::cell::Verdict;
use crate::import::field::Preset;

/// The key under which both say what kind of event it is.
pub(super) const KIND: &str = "type";

const KEYCLOAK: Preset = Preset {
    columns: &[
        (Field::UserId, "userId"),
        (Field::Name, "details.username"),
        (Field::At, "time"),
        (Field::EventId, "id"),
        (Field::Ip, "ipAddress"),
        (Field::Method, "details.auth_method"),
        (Field::Failed, KIND),
    ],
    keeps: None,
};

const AUTH0: Preset = Preset {
    columns: &[
        (Field::UserId, "user_id"),
        (Field::Name, "user_name"),
        (Field::At, "date"),
        (Field::EventId, "log_id"),
        (Field::Ip, "ip"),
        (Field::Agent, "user_agent"),
        (Field::Method, "connection"),
        (Field::Failed, KIND),
    ],
    keeps: None,
};

/// What Auth0's streams wrap an event in, from the outside in.
const AUTH0_ENVELOPES: [&str; 2] = ["detail", "data"];

#[derive(Clone, Copy)]
pub(super) enum Provider {
    Keycloak,
    Auth0,
}

impl Provider {
    pub fn of(event: &Object) -> Option<Self> {
        let mut event = event.clone();
        unwrap(&mut event);
        let has = |keys: &[&str]| keys.iter().any(|key| event.contains_key(*key));
        if !has(&[KIND]) || has(&["name", "username"]) {
            None
        } else if has(&["date"]) && has(&["log_id", "_id"]) {
            Some(Self::Auth0)
        } else {
            (has(&["time"]) && has(&["realmId", "clientId", "userId", "details"]))
                .then_some(Self::Keycloak)
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Keycloak => "Keycloak events",
            Self::Auth0 => "an Auth0 log",
        }
    }

    pub fn preset(self) -> &'static Preset {
        match self {
            Self::Keycloak => &KEYCLOAK,
            Self::Auth0 => &AUTH0,
        }
    }

    /// Takes an event out of its envelopes, and says what it records.
    pub fn open(self, event: &mut Object) -> Verdict {
        unwrap(event);
        let kind = event.get(KIND).and_then(Value::as_str).unwrap_or_default();
        match (self, kind.trim().to_ascii_lowercase().as_str()) {
            // Success and failure, in the browser or by exchanging a password for a token.
            (Self::Keycloak, "login") | (Self::Auth0, "s" | "sepft") => Verdict::Login,
            (Self::Keycloak, "login_error") | (Self::Auth0, "f" | "fp" | "fu" | "fepft") => {
                Verdict::Failure
            }
            _ => Verdict::Other,
        }
    }
}

fn unwrap(event: &mut Object) {
    for envelope in AUTH0_ENVELOPES {
        if let Some(Value::Object(inner)) = event.remove(envelope) {
            event.extend(inner);
        }
    }
}
