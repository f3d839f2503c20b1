//! JSON objects: one a line, in an array, or in the array of a reply such as `{"users": [...]}`.

mod split;

use serde_json::{Map, Value};
use split::Wrapper;

use super::SystemLogs;
use super::lines::{self, Lines};
use super::system::is_journal_entry;
use crate::import::intake::Intake;
use crate::import::known::EXPORT_JSON;
use crate::import::{Field, Import};
use crate::{Error, Result};

pub(super) type Object = Map<String, Value>;

pub(super) fn starts(head: &[&str]) -> bool {
    let mut marks = without_remarks(head).flat_map(str::chars).filter(|c| !c.is_whitespace());
    match (marks.next(), marks.next()) {
        (Some('{'), _) | (Some('['), Some('{' | '[' | ']' | '"') | None) => true,
        // A title such as `[Report]` is no array.
        (Some('['), _) => {
            first_value(head).is_some()
                && without_remarks(head).all(|it| !it.contains(char::is_alphabetic))
        }
        _ => false,
    }
}

fn without_remarks<'a>(head: &[&'a str]) -> impl Iterator<Item = &'a str> {
    let is_remark = |line: &&str| line.starts_with("//") || line.starts_with("```");
    head.iter().map(|line| line.trim()).filter(move |line| !is_remark(line))
}

/// `None` if it is broken, or too long to end within `head`.
fn first_value(head: &[&str]) -> Option<Value> {
    let text = without_remarks(head).collect::<Vec<_>>().join("\n");
    serde_json::Deserializer::from_str(&text).into_iter().next()?.ok()
}

pub(super) fn read(
    lines: Lines,
    head: &[&str],
    intake: &mut Intake,
    logs: &mut SystemLogs,
) -> Result<String> {
    let (options, first) = (intake.options, first_value(head));
    let first = first.as_ref().and_then(Value::as_object);
    let wrapper = match &options.records {
        Some(key) => Wrapper::Named(key),
        None if first.is_some_and(|first| is_record(first, options)) => Wrapper::None,
        None => Wrapper::Usual,
    };
    if first.is_some_and(is_journal_entry) {
        let mut log = logs.begin(intake)?;
        for_each_object(lines, Wrapper::None, |line, entry| match entry {
            Ok(entry) => log.journal_entry(line, &entry),
            Err(error) => log.intake.bad_row(line, error),
        })?;
        log.end()?;
        return Ok("journalctl's JSON".into());
    }

    let mut path = String::new();
    for_each_object(lines, wrapper, |line, object| {
        let object = match object {
            Ok(object) if is_empty_page(&object) => return Ok(()),
            Ok(object) => object,
            Err(error) => return intake.bad_row(line, error),
        };
        if intake.header.len() == 0 && is_export(&object) {
            intake.known = Some(&EXPORT_JSON);
        }
        for_each_value(
            &object,
            &mut path,
            &mut |heading, value| match (intake.slot(heading), value) {
                (None, _) | (_, Value::Null) => {}
                (slot, Value::String(text)) => intake.cell(slot, text),
                (slot, other) => intake.cell(slot, &other.to_string()),
            },
        );
        intake.end_row(line)
    })?;
    Ok("JSON".into())
}

/// Gives `visit` each record, or why it is broken, and the line on which it starts.
fn for_each_object(
    lines: Lines,
    wrapper: Wrapper,
    mut visit: impl FnMut(u64, Result<Object>) -> Result<()>,
) -> Result<()> {
    split::for_each_object(lines.reader, wrapper, |line, bytes| {
        let Some(text) = lines::text(bytes, lines.decoded) else {
            let mut own_lines = bytes.split(|&byte| byte == b'\n');
            let offset = own_lines.position(|bytes| lines::text(bytes, lines.decoded).is_none());
            return Err(lines::undecodable(line + offset.unwrap_or(0) as u64));
        };
        let broken = |error| Error::invalid(format!("the object is not valid JSON: {error} of it"));
        visit(line, serde_json::from_str(text).map_err(broken))
    })
}

/// Each value is a cell of the column that its keys, joined by dots, name.
fn for_each_value(object: &Object, path: &mut String, visit: &mut impl FnMut(&str, &Value)) {
    let outer = path.len();
    for (key, value) in object {
        path.push_str(key);
        if let Value::Object(inner) = value {
            path.push('.');
            for_each_value(inner, path, visit);
        } else {
            visit(path, value);
        }
        path.truncate(outer);
    }
}

/// An object that says who and when is a record, and any array in it is only one of its values.
fn is_record(object: &Object, options: &Import) -> bool {
    let (mut says_who, mut says_when) = (false, false);
    for_each_value(object, &mut String::new(), &mut |heading, value| match options
        .candidate(heading)
    {
        _ if value.is_array() => {}
        Some(Field::Name | Field::UserId | Field::ExternalId) => says_who = true,
        Some(Field::At | Field::LastLoginTime | Field::LoginTimes) => says_when = true,
        _ => {}
    });
    // Google's records can lack the user.
    says_who && says_when || object.get("id").is_some_and(|id| id.get("time").is_some())
}

/// Google leaves the array out of a reply that has no records.
fn is_empty_page(object: &Object) -> bool {
    object.contains_key("etag") && object.keys().all(|key| key == "kind" || key == "etag")
}

fn is_export(object: &Object) -> bool {
    let has = |key| object.contains_key(key);
    has("columns") && EXPORT_JSON.fields.iter().all(|(_, names)| has(names[0]))
}
