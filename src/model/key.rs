//! External ids, and the keys by which a store finds a user.

use std::{fmt, str::FromStr};

use serde::{Serialize, Serializer};
use smol_str::{SmolStr, format_smolstr};

use crate::{Error, Result, UserId};

const MAX_EXTERNAL_ID_BYTES: usize = 255;

/// The application's own key for a user, such as a UUID. It is matched exactly, has 1 to 255 bytes,
/// and is free of control characters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "server", schema(value_type = String, examples("auth0|a1")))]
pub struct ExternalId(SmolStr);

impl ExternalId {
    /// Validates `text`.
    pub fn new(text: &str) -> Result<Self> {
        if text.trim().is_empty() {
            Err(Error::invalid("the external id is empty"))
        } else if text.len() > MAX_EXTERNAL_ID_BYTES {
            let length = text.len();
            Err(Error::invalid(format!(
                "the external id has {length} bytes; the limit is {MAX_EXTERNAL_ID_BYTES}"
            )))
        } else if text.contains(char::is_control) {
            Err(Error::invalid(format!("the external id {text:?} has a control character")))
        } else {
            Ok(Self(text.into()))
        }
    }

    /// An external id read back from a store, which was validated on its way in.
    pub(crate) fn stored(text: &str) -> Self {
        Self(text.into())
    }

    /// The external id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The number that this spells. `007` spells none, since it is another external id than `7`.
    pub(crate) fn as_integer(&self) -> Option<UserId> {
        self.0.parse().ok().filter(|id: &UserId| id.to_string() == self.0)
    }

    pub(crate) fn key(&self) -> Key {
        Key(format_smolstr!("{}{}", Key::EXTERNAL, self.0))
    }
}

impl FromStr for ExternalId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::new(text)
    }
}

impl fmt::Display for ExternalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Serialize for ExternalId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

/// What a user is looked up by, apart from their id: a name, case-folded if the table ignores case, or
/// an external id. No two users share a key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key(SmolStr);

impl Key {
    /// Starts the key of an external id. No name has a control character, so the two kinds never meet.
    const EXTERNAL: char = '\u{1}';

    /// From a name that is already folded, or from what [`Self::as_str`] gave.
    pub fn new(text: impl Into<SmolStr>) -> Self {
        Self(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The external id, unless this is the key of a name.
    pub fn external_id(&self) -> Option<&str> {
        self.0.strip_prefix(Self::EXTERNAL)
    }
}

/// `the name "ann"`, `the external id "a1"`
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.external_id() {
            Some(external_id) => write!(f, "the external id {external_id:?}"),
            None => write!(f, "the name {:?}", self.as_str()),
        }
    }
}
