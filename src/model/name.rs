//! User names, and the identifiers that name tables and columns.

use std::{borrow::Cow, fmt, str::FromStr};

use icu_casemap::CaseMapper;
use icu_normalizer::ComposingNormalizerBorrowed as Normalizer;
use serde::{Serialize, Serializer};
use smol_str::SmolStr;

use super::Key;
use crate::{Error, ExternalId, Names, Result, UserId};

const MAX_NAME_BYTES: usize = 255;
pub(crate) const MAX_IDENTIFIER_BYTES: usize = 63;

/// A user's name: trimmed, NFC-normalised, 1 to 255 bytes, free of control characters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "server", schema(value_type = String, examples("ann")))]
pub struct Name(SmolStr);

impl Name {
    /// Tidies and validates `text`.
    pub fn new(text: &str) -> Result<Self> {
        let name = tidied(text);
        if name.is_empty() {
            Err(Error::invalid("the name is empty"))
        } else if name.len() > MAX_NAME_BYTES {
            let length = name.len();
            Err(Error::invalid(format!(
                "the name has {length} bytes; the limit is {MAX_NAME_BYTES}"
            )))
        } else if name.contains(char::is_control) {
            Err(Error::invalid(format!("the name {name:?} has a control character")))
        } else {
            Ok(Self(name.into()))
        }
    }

    /// A name read back from a store, which was validated on its way in.
    pub(crate) fn stored(text: &str) -> Self {
        Self(text.into())
    }

    /// The name of a user who is known only by an id. It gives way to the first real name.
    pub(crate) fn of_id(id: UserId) -> Self {
        Self(smol_str::ToSmolStr::to_smolstr(&id))
    }

    /// The name of a user who is known only by an external id. It gives way to the first real name.
    pub(crate) fn of_external_id(external_id: &ExternalId) -> Self {
        Self(shortened(&tidied(external_id.as_str()), MAX_NAME_BYTES).into())
    }

    /// `NAME (DISTINCTION)`, for a user whose name is another's. Both parts are shortened to fit.
    pub(crate) fn distinguished(&self, distinction: &str) -> Self {
        let (room, distinction) = (MAX_NAME_BYTES - " ()".len(), tidied(distinction));
        let distinction = shortened(&distinction, room - self.0.len().min(room / 4));
        let name = shortened(&self.0, room - distinction.len());
        Self(smol_str::format_smolstr!("{name} ({distinction})"))
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn key(&self, names: Names) -> Key {
        match names {
            Names::Exact => Key::new(self.0.clone()),
            Names::IgnoreCase => {
                Key::new(Normalizer::new_nfc().normalize(&CaseMapper::new().fold_string(&self.0)))
            }
        }
    }
}

fn tidied(text: &str) -> Cow<'_, str> {
    Normalizer::new_nfc().normalize(text.trim())
}

fn shortened(text: &str, bytes: usize) -> &str {
    text[..text.floor_char_boundary(bytes)].trim_end()
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::new(text)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

/// Table and column names become parts of keys and of SQL, so their alphabet is small.
pub(crate) fn check_identifier(what: &str, text: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    if text.starts_with(|c: char| c.is_ascii_lowercase())
        && text.chars().all(allowed)
        && text.len() <= MAX_IDENTIFIER_BYTES
    {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{text:?} cannot name a {what}: start with a to z, go on with a to z, digits or _, \
         and stop at {MAX_IDENTIFIER_BYTES} characters"
    )))
}
