//! A table's settings and marks, which every store keeps as named texts.

use std::{collections::HashMap, str::FromStr};

use super::{Status, unique};
use crate::model::Marks;
use crate::{Error, ErrorKind, Result, Settings, Time};

/// The version of the stored formats that this release writes, and the newest that it reads.
pub(crate) const FORMAT: u32 = 2;

/// The field that is there from the first step of an upgrade to the last.
pub(super) const UPGRADE: &str = "upgrade";

pub(super) struct Meta(pub HashMap<String, String>);

/// How a field may change.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    Raise,
    Lower,
    /// It is set only if it is not there yet.
    Once,
}

impl Meta {
    /// The fields of a new table.
    pub fn fields(settings: &Settings, status: Status) -> Vec<(&'static str, String)> {
        let mut fields = vec![
            ("format", FORMAT.to_string()),
            ("instance", Self::new_instance()),
            ("status", status.to_string()),
            ("ids", settings.ids.to_string()),
            ("names", settings.names.to_string()),
            ("history", settings.history.to_string()),
        ];
        fields.extend(settings.layout.map(|layout| ("layout", layout.to_string())));
        fields.extend(settings.capacity.map(|capacity| ("capacity", capacity.to_string())));
        fields
    }

    pub fn new_instance() -> String {
        format!("{:x}", unique())
    }

    /// Tells this table from an earlier one of its name. Every write checks it.
    pub fn instance(&self) -> &str {
        self.0.get("instance").map_or("", String::as_str)
    }

    pub fn get<T: FromStr>(&self, field: &str) -> Option<T> {
        self.0.get(field)?.parse().ok()
    }

    fn setting<T: FromStr>(&self, field: &str) -> Result<T> {
        self.get(field).ok_or_else(|| {
            Error::damaged(format!("the table's setting {field:?} is missing or unreadable"))
        })
    }

    fn optional_setting<T: FromStr>(&self, field: &str) -> Result<Option<T>> {
        self.0.contains_key(field).then(|| self.setting(field)).transpose()
    }

    pub fn settings(&self) -> Result<(Settings, Status)> {
        let format: u32 = self.setting("format")?;
        if format > FORMAT {
            let message = format!(
                "the table has format version {format}, and this loginbook reads up to {FORMAT}: install a newer one"
            );
            return Err(Error::new(ErrorKind::Unsafe, message));
        }
        let settings = Settings {
            layout: self.optional_setting("layout")?,
            capacity: self.optional_setting("capacity")?,
            ids: self.setting("ids")?,
            names: self.setting("names")?,
            history: self.setting("history")?,
        };
        Ok((settings, self.setting("status")?))
    }

    pub fn needs_upgrade(&self) -> bool {
        self.get("format") != Some(FORMAT) || self.0.contains_key(UPGRADE)
    }

    pub fn marks(&self) -> Marks {
        let time = |field| self.get(field).map(Time::stored);
        let columns = self.0.keys().filter_map(|field| field.strip_prefix("column:"));
        Marks {
            highest_id: self.get("highest_id").unwrap_or(0),
            first_login: time("first_login"),
            pruned_before: time("pruned_before"),
            last_erasure: time("last_erasure"),
            digest_key: self.0.get("digest_key").and_then(|hex| u128::from_str_radix(hex, 16).ok()),
            columns: columns.map(String::from).collect(),
        }
    }

    /// The changes that move the stored marks on to these.
    pub fn advances(marks: &Marks) -> Vec<(Way, String, String)> {
        let numbers = [
            (Way::Raise, "highest_id", Some(marks.highest_id).filter(|&id| id > 0)),
            (Way::Lower, "first_login", marks.first_login.map(Time::millis)),
            (Way::Raise, "pruned_before", marks.pruned_before.map(Time::millis)),
            (Way::Raise, "last_erasure", marks.last_erasure.map(Time::millis)),
        ];
        let numbers = numbers
            .into_iter()
            .filter_map(|(way, field, it)| Some((way, field.into(), it?.to_string())));
        let digest_key = marks
            .digest_key
            .map(|digest_key| (Way::Once, "digest_key".into(), format!("{digest_key:x}")));
        let columns =
            marks.columns.iter().map(|it| (Way::Once, format!("column:{it}"), "1".into()));
        numbers.chain(digest_key).chain(columns).collect()
    }
}
