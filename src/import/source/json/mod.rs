//! JSON objects: one a line, in an array, or in the array of a reply such as `{"users": [...]}`.

mod provider;
mod split;

use provider::Provider;
use serde_json::{Map, Value};

use super::lines::{self, Lines};
use crate::Result;
use crate::import::cell::Verdict;
use crate::import::field::{EXPORTED, Preset};
use crate::import::intake::Intake;

type Object = Map<String, Value>;

const EXPORTED_JSON: Preset = Preset { columns: EXPORTED, keeps: Some("columns.") };

pub(super) fn starts(head: &[&str]) -> bool {
    let is_remark = |line: &&str| line.starts_with("//") || line.starts_with("```");
    let lines = head.iter().map(|line| line.trim()).filter(|line| !is_remark(line));
    let mut marks = lines.flat_map(str::chars).filter(|c| !c.is_whitespace());
    // A title such as `[Report]` is no array.
    matches!(
        (marks.next(), marks.next()),
        (Some('{'), _) | (Some('['), Some('{' | '[' | ']') | None)
    )
}

pub(super) fn read(lines: Lines, intake: &mut Intake) -> Result<String> {
    let (mut kind, mut path) = (None, String::new());
    split::for_each_object(lines.reader, |line, bytes| {
        let Some(text) = lines::text(bytes, lines.decoded) else {
            let mut own_lines = bytes.split(|&byte| byte == b'\n');
            let offset = own_lines.position(|bytes| lines::text(bytes, lines.decoded).is_none());
            return Err(lines::undecodable(line + offset.unwrap_or(0) as u64));
        };
        let mut object: Object = match serde_json::from_str(text) {
            Ok(object) => object,
            Err(error) => {
                return intake
                    .bad_row(line, format_args!("the object is not valid JSON: {error} of it"));
            }
        };
        if let Some(provider) = *kind.get_or_insert_with(|| recognise(&object, intake)) {
            match provider.open(&mut object) {
                Verdict::Other => return intake.other_event(),
                verdict => {
                    object.insert(provider::KIND.into(), (verdict == Verdict::Failure).into())
                }
            };
        }
        deliver(&object, &mut path, intake);
        intake.end_row(line)
    })?;
    Ok(kind.flatten().map_or("JSON", Provider::name).into())
}

/// Goes by the first object.
fn recognise(object: &Object, intake: &mut Intake) -> Option<Provider> {
    if object.contains_key("columns") && EXPORTED.iter().all(|(_, key)| object.contains_key(*key)) {
        intake.expect(&EXPORTED_JSON);
        return None;
    }
    Provider::of(object).inspect(|provider| drop(intake.expect(provider.preset())))
}

/// Each value is a cell of the column that its keys, joined by dots, name.
fn deliver(object: &Object, path: &mut String, intake: &mut Intake) {
    let outer = path.len();
    for (key, value) in object {
        path.push_str(key);
        if let Value::Object(inner) = value {
            path.push('.');
            deliver(inner, path, intake);
        } else if let slot @ Some(_) = intake.slot(path) {
            match value {
                Value::Null => {}
                Value::String(text) => intake.cell(slot, text),
                other => intake.cell(slot, &other.to_string()),
            }
        }
        path.truncate(outer);
    }
}
