//! The choices that are fixed when a table is created.

use serde::Serialize;

use crate::{Error, Result};

const MAX_HISTORY: u8 = 100;

/// Declares an enum whose variants are stored, typed and printed as fixed words.
macro_rules! worded {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
        $(#[$doc])*
        pub enum $name { $($(#[$variant_doc])* #[serde(rename = $word)] $variant),+ }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(word: &str) -> $crate::Result<Self> {
                match word {
                    $($word => Ok(Self::$variant),)+
                    _ => Err($crate::Error::invalid(format!("{word:?} is not one of: {}", [$($word),+].join(", ")))),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$variant => $word),+ })
            }
        }
    };
}
pub(crate) use worded;

worded! {
    /// How a table is laid out in Redis.
    Layout {
        /// One key a cell, readable with `redis-cli`.
        Classic = "classic",
        /// Small binary rows in buckets; the only layout on Cluster.
        Packed = "packed",
    }
}

worded! {
    /// Where ids come from.
    Ids {
        /// A new user without an id gets one above the highest ever held.
        Assigned = "assigned",
        /// The application owns the ids, and a known id with an unused name renames the user.
        Given = "given",
    }
}

worded! {
    /// How names are matched.
    Names {
        /// `Ann` and `ann` are two users.
        Exact = "exact",
        /// `Ann` and `ann` are one.
        IgnoreCase = "ignore-case",
    }
}

/// A table's settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Settings {
    /// Absent on SQLite. When creating on Redis, absent means classic, or packed on Cluster.
    pub layout: Option<Layout>,
    /// Where ids come from.
    pub ids: Ids,
    /// How names are matched.
    pub names: Names,
    /// How many logins, and how many failed attempts, a user's history shows: 0 to 100. With 0, no
    /// address, agent, method or host is stored.
    pub history: u8,
    /// How many users a packed table is sized for; 10,000,000 if absent. It stays correct beyond.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { layout: None, ids: Ids::Assigned, names: Names::Exact, history: 10, capacity: None }
    }
}

/// `layout packed, ids assigned, names exact, history 10`
impl std::fmt::Display for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(layout) = self.layout {
            write!(f, "layout {layout}, ")?;
        }
        write!(f, "ids {}, names {}, history {}", self.ids, self.names, self.history)
    }
}

impl Settings {
    pub(crate) fn check(&self) -> Result<()> {
        if self.history > MAX_HISTORY {
            return Err(Error::invalid(format!("history shows at most {MAX_HISTORY} entries")));
        }
        Ok(())
    }
}
