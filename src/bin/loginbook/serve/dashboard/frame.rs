//! What every page has: its parameters, the reader's time zone, and links that keep that zone.

use std::sync::{Arc, LazyLock};

use axum::http::Uri;
use jiff::{ToSpan, civil::Date};
use loginbook::{Time, TimeZone, UserId};
use url::form_urlencoded;

use super::wording::{self, Moment};
use crate::serve::{App, Problem};

/// The zones on offer. The database also has old aliases, which would double the list.
static ZONES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let regions = [
        "Africa",
        "America",
        "Antarctica",
        "Asia",
        "Atlantic",
        "Australia",
        "Europe",
        "Indian",
        "Pacific",
    ];
    let is_current =
        |name: &String| name.split_once('/').is_some_and(|(region, _)| regions.contains(&region));
    let mut names: Vec<_> =
        jiff::tz::db().available().map(|name| name.to_string()).filter(is_current).collect();
    names.sort_unstable();
    names.insert(0, "UTC".into());
    names
});

#[derive(Clone)]
pub struct Frame {
    pub app: Arc<App>,
    pub path: String,
    /// Without the empty ones, which are the fields of a form that were left blank.
    parameters: Vec<(String, String)>,
    pub zone: TimeZone,
    pub now: Time,
}

/// One of a row of alternative views.
pub struct Choice {
    pub label: &'static str,
    pub link: String,
    pub chosen: bool,
}

impl Frame {
    pub fn new(app: Arc<App>, uri: &Uri) -> Self {
        let parameters = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
            .into_owned()
            .filter(|(_, value)| !value.is_empty())
            .collect();
        Self { path: uri.path().into(), parameters, zone: app.zone.clone(), now: Time::now(), app }
    }

    /// Takes up the zone that `tz` names. One that is unknown is dropped, so that links work.
    pub fn choose_zone(&mut self) -> Result<(), Problem> {
        let chosen = self.app.zone(self.parameter("tz"));
        self.zone = chosen.inspect_err(|_| self.parameters.retain(|(name, _)| name != "tz"))?;
        Ok(())
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The parameters other than `names`.
    pub fn without<'a>(&'a self, names: &[&str]) -> Vec<(&'a str, &'a str)> {
        let all = self.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        all.filter(|(name, _)| !names.contains(name)).collect()
    }

    /// Another page, in the same zone.
    pub fn link(&self, path: &str) -> String {
        self.link_with(path, &[])
    }

    /// Another page, in the same zone and with the same values for `names`.
    pub fn link_with(&self, path: &str, names: &[&str]) -> String {
        let kept = names.iter().chain(&["tz"]);
        address(path, kept.filter_map(|&name| Some((name, self.parameter(name)?))))
    }

    pub fn user_link(&self, id: UserId) -> String {
        self.link(&format!("/users/{id}"))
    }

    /// This page from its start, with other values, or none, for some parameters.
    pub fn varied(&self, changes: &[(&str, Option<&str>)]) -> String {
        let dropped: Vec<_> = changes.iter().map(|&(name, _)| name).chain(["after"]).collect();
        let changed = changes.iter().filter_map(|&(name, value)| Some((name, value?)));
        address(&self.path, self.without(&dropped).into_iter().chain(changed))
    }

    /// The view of this page that has these `values`.
    pub fn choice(&self, label: &'static str, values: &[(&str, Option<&str>)]) -> Choice {
        let chosen = values.iter().all(|&(name, value)| self.parameter(name) == value);
        Choice { label, link: self.varied(values), chosen }
    }

    pub fn sections(&self) -> [Choice; 4] {
        [
            ("Overview", "/"),
            ("Latest", "/recent"),
            ("Most frequent", "/top"),
            ("Dormant", "/dormant"),
        ]
        .map(|(label, path)| Choice {
            label,
            link: self.link(path),
            chosen: self.path == path,
        })
    }

    pub fn zone_name(&self) -> String {
        let offset = || {
            self.now.timestamp().to_zoned_datetime(self.zone.clone()).strftime("%:z").to_string()
        };
        self.zone.iana_name().map_or_else(offset, String::from)
    }

    pub fn other_zones(&self) -> impl Iterator<Item = &'static String> {
        let current = self.zone_name();
        ZONES.iter().filter(move |&name| *name != current)
    }

    /// The first of the last `days` days, today being one of them.
    pub fn first_of_last(&self, days: i64) -> Date {
        self.zone.to_datetime(self.now.timestamp()).date().saturating_sub((days - 1).days())
    }

    pub fn start_of(&self, date: Date) -> Result<Time, Problem> {
        let start = date.to_zoned_datetime(self.zone.clone()).map_err(Problem::internal)?;
        Ok(start.timestamp().into())
    }

    pub fn moment(&self, time: Time) -> Moment {
        wording::moment(time, self.now, &self.zone)
    }
}

pub fn address<'a>(path: &str, parameters: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
    if query.is_empty() { path.into() } else { format!("{path}?{query}") }
}
