//! Prints a result as text, YAML or a table, whichever suits it.

use std::collections::BTreeSet;

use crate::cli::output;
use crate::value::Value;
use crate::{cluster, rollout};

/// A table is no help where its cells or its rows are longer than this.
const MAX_CELL: usize = 80;
const MAX_COLUMNS: usize = 8;
const FIRST_COLUMNS: [&str; 3] = ["step", "name", "namespace"];

pub fn fitting(value: &Value) -> String {
    match value {
        Value::Null => "()\n".into(),
        Value::String(text) if !text.is_empty() => format!("{}\n", printable(text.trim_end_matches('\n'))),
        Value::List(items) if !items.is_empty() => table(items).unwrap_or_else(|| yaml(value)),
        _ => yaml(value),
    }
}

/// Objects are printed as kubectl prints them: one document each, without `managedFields`.
pub fn yaml(value: &Value) -> String {
    let document = |value: &Value| {
        let mut value = value.clone();
        if is_object(&value) {
            value.make_map().entry("metadata".into()).or_default().make_map().remove("managedFields");
        }
        crate::yaml::to_string(&value)
    };
    match value.as_list() {
        Some(items @ [_, ..]) if items.iter().all(is_object) => {
            items.iter().map(document).collect::<Vec<_>>().join("---\n")
        }
        _ => document(value),
    }
}

/// Text from a cluster must not control the terminal. Colours are all that is let through.
fn printable(text: &str) -> String {
    let keeps = |(at, character): (usize, char)| match character {
        '\n' | '\t' => true,
        '\x1b' => text[at + 1..].strip_prefix('[').is_some_and(|rest| {
            rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').starts_with('m')
        }),
        other => !other.is_control(),
    };
    text.char_indices()
        .map(|found| if keeps(found) { found.1.to_string() } else { found.1.escape_default().to_string() })
        .collect()
}

fn is_object(value: &Value) -> bool {
    value.get("kind").is_some() && value.get("metadata").is_some_and(|metadata| metadata.as_map().is_some())
}

fn table(items: &[Value]) -> Option<String> {
    let all = |test: fn(&Value) -> bool| items.iter().all(test);
    if all(|item| {
        is_object(item) && item.get("metadata").is_some_and(|metadata| metadata.get("uid").is_some())
    }) {
        let are_events = all(|item| item.get("kind").and_then(Value::as_str) == Some("Event"));
        return Some(if are_events { events(items) } else { live_objects(items) });
    }
    let keys =
        if all(|item| ["name", "chart", "installed", "hooks"].iter().all(|key| item.get(key).is_some())) {
            vec!["name", "namespace", "kubeContext", "chart", "version", "installed", "needs"]
        } else {
            let maps = items.iter().map(Value::as_map).collect::<Option<Vec<_>>>()?;
            let mut keys = Vec::from_iter(
                maps.into_iter().flat_map(|map| map.keys()).map(|key| &**key).collect::<BTreeSet<_>>(),
            );
            keys.sort_by_key(|key| {
                FIRST_COLUMNS.iter().position(|first| first == key).unwrap_or(FIRST_COLUMNS.len())
            });
            let fits = |value: &Value| {
                cell(value).is_some_and(|text| text.len() <= MAX_CELL || value.as_list().is_some())
            };
            let is_flat = items.iter().flat_map(Value::as_map).flat_map(|map| map.values()).all(fits);
            Some(keys).filter(|keys| is_flat && (1..=MAX_COLUMNS).contains(&keys.len()))?
        };
    let row =
        |item: &Value| keys.iter().map(|key| item.get(key).and_then(cell).unwrap_or_default()).collect();
    Some(with_header(&keys, items.iter().map(row).collect()))
}

fn live_objects(objects: &[Value]) -> String {
    let row = |object: &Value| {
        let field =
            |key| object.get("metadata").and_then(|metadata| cell(metadata.get(key)?)).unwrap_or_default();
        let status =
            object.get("status").map(|_| printable(&cluster::summary(&object.to_json())).replace('\n', " "));
        let status = console::truncate_str(&status.unwrap_or_default(), MAX_CELL, "...").into_owned();
        vec![
            field("name"),
            field("namespace"),
            object.get("kind").and_then(cell).unwrap_or_default(),
            field("creationTimestamp"),
            status,
        ]
    };
    with_header(&["name", "namespace", "kind", "created", "status"], objects.iter().map(row).collect())
}

/// The latest last. Both of Kubernetes' APIs for events are read.
fn events(events: &[Value]) -> String {
    let mut events: Vec<_> = events.iter().map(Value::to_json).collect();
    events.sort_by_key(rollout::last_seen);
    let row = |event: &serde_json::Value| {
        let text = |pointers: &[&str]| {
            let found = pointers.iter().find_map(|pointer| event.pointer(pointer)?.as_str());
            printable(found.unwrap_or_default()).trim().replace('\n', " ")
        };
        let count = [&event["series"]["count"], &event["count"]].into_iter().find_map(|count| count.as_u64());
        vec![
            rollout::last_seen(event).map(|time| format!("{time:.0}")).unwrap_or_default(),
            text(&["/type"]),
            text(&["/reason"]),
            format!(
                "{}/{}",
                text(&["/involvedObject/kind", "/regarding/kind"]),
                text(&["/involvedObject/name", "/regarding/name"])
            ),
            count.unwrap_or(1).to_string(),
            text(&["/message", "/note"]),
        ]
    };
    with_header(
        &["last seen", "type", "reason", "object", "count", "message"],
        events.iter().map(row).collect(),
    )
}

/// Columns with nothing in them are left out.
fn with_header(keys: &[&str], rows: Vec<Vec<String>>) -> String {
    let used: Vec<_> = (0..keys.len())
        .filter(|column| *column == 0 || rows.iter().any(|row| !row[*column].is_empty()))
        .collect();
    let header = keys.iter().map(|key| printable(key)).collect();
    let narrowed = |row: Vec<String>| used.iter().map(|column| row[*column].clone()).collect();
    output::columns(&std::iter::once(header).chain(rows).map(narrowed).collect::<Vec<Vec<_>>>(), "  ")
}

/// `None` for what does not fit on a line.
fn cell(value: &Value) -> Option<String> {
    let scalar = |value: &Value| {
        value.scalar_text().filter(|text| !text.contains(char::is_control)).map(|text| text.to_string())
    };
    match value {
        Value::Null => Some(String::new()),
        Value::List(items) => Some(items.iter().map(scalar).collect::<Option<Vec<_>>>()?.join(", ")),
        _ => scalar(value),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_flat_maps_make_a_table() {
        assert_eq!(
            fitting(&(&json!([{"a": 1, "name": "x"}, {"name": "long"}])).into()),
            "name  a\nx     1\nlong\n"
        );
        assert_eq!(fitting(&(&json!([{"a": {"b": 1}}])).into()), "- a:\n    b: 1\n");
    }

    #[test]
    fn text_keeps_its_colours_and_nothing_else_that_steers_a_terminal() {
        assert_eq!(printable("\x1b[31ma\x1b[0m\n\x1b[2J\r"), "\x1b[31ma\x1b[0m\n\\u{1b}[2J\\r");
    }
}
