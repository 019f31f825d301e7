//! Lays one checked spec over another, as Helmfile does for parts, bases and release templates.

use crate::diagnostic::Diagnostic;
use crate::log;
use crate::model::schema::{ENVIRONMENT, STATE};
use crate::model::shape::{Record, Shape};
use crate::value::Value;
use crate::yaml::{Data, Entry, Node};

#[derive(Clone, Copy, PartialEq)]
pub enum Lists {
    Append,
    Replace,
}

pub fn overlay(below: &mut Node, top: &Node, record: &Record, lists: Lists) {
    for entry in top.entries() {
        let merged = match (below.get(&entry.key), record.shape_of(&entry.key)) {
            (Some(old), Some(shape)) => overlay_key(old, entry, shape, lists),
            _ => entry.value.clone(),
        };
        below.insert(&entry.key, merged);
    }
}

fn overlay_key(old: &Node, entry: &Entry, shape: &Shape, lists: Lists) -> Node {
    let new = &entry.value;
    let mut merged = old.clone();
    match shape {
        Shape::Record(record) => overlay(&mut merged, new, record, lists),
        Shape::MapOf(_) => {
            new.entries().iter().for_each(|entry| merged.insert(&entry.key, entry.value.clone()))
        }
        Shape::List(_) | Shape::OneOrList(_) if lists == Lists::Append => {
            merged = Node::list([old.items(), new.items()].concat(), &old.span);
        }
        _ if is_zero(new) => warn_of_ignored_zero(old, entry),
        _ => {
            warn_of_dropped_list(old, entry);
            merged = new.clone();
        }
    }
    merged
}

/// Helmfile cannot tell these from an absent key when it merges.
pub fn is_zero(node: &Node) -> bool {
    match &node.data {
        Data::Scalar { value, text } => {
            matches!(value, Value::Bool(false) | Value::Int(0)) || text.is_empty()
        }
        Data::List(items) => items.is_empty(),
        _ => false,
    }
}

fn warn_of_ignored_zero(old: &Node, entry: &Entry) {
    if let Some(text) = entry.value.as_text().filter(|text| !text.is_empty() && !is_zero(old)) {
        let warning = Diagnostic::new(format!("`{}: {text}` has no effect", &*entry.key))
            .at(&entry.value.span)
            .related(&old.span, "this value still applies")
            .note("as in Helmfile, false and 0 do not replace what a template, a base or an earlier part has set");
        log::warn(&warning);
    }
}

fn warn_of_dropped_list(old: &Node, entry: &Entry) {
    if matches!(&*entry.key, "releases" | "helmfiles") && !old.items().is_empty() {
        let warning =
            Diagnostic::new(format!("this `{}` list replaces that of an earlier part", &*entry.key))
                .at(&entry.key_span)
                .related(&old.span, "these are left out, as in Helmfile")
                .help("put them in one list");
        log::warn(&warning);
    }
}

/// Lays a file, or a later base, over a base. Unlike parts, bases add up their environments' values.
pub fn overlay_on_base(below: &mut Node, top: &Node) {
    let earlier = below.get("environments").cloned();
    overlay(below, top, &STATE, Lists::Append);
    let (Some(earlier), Some(mut environments)) = (earlier, below.get("environments").cloned()) else {
        return;
    };
    for later in top.entries_of("environments") {
        let Some(first) = earlier.get(&later.key) else { continue };
        let mut merged = first.clone();
        overlay(&mut merged, &later.value, &ENVIRONMENT, Lists::Append);
        if merged.text("mergeStrategy") == Some("fallback") {
            let values = [later.value.items_of("values"), first.items_of("values")].concat();
            merged.insert("values", Node::list(values, &merged.span));
        }
        environments.insert(&later.key, merged);
    }
    below.insert("environments", environments);
}

/// Fills `keys` of a nested file from its parent. What the file says itself wins.
pub fn inherit_keys(child: &mut Node, parent: &Node, keys: &[String]) {
    for key in keys.iter().filter(|key| *key != "environments") {
        let Some(mut merged) = parent.get(key).cloned() else { continue };
        match child.get(key) {
            None => {}
            Some(own) if own.is_map() => {
                own.entries().iter().for_each(|entry| merged.insert(&entry.key, entry.value.clone()));
            }
            Some(own) if own.as_text().is_some() => continue,
            Some(own) => {
                let name = |item: &Node| item.text("name").or(item.as_text()).map(str::to_owned);
                let kept = merged
                    .items()
                    .iter()
                    .filter(|item| own.items().iter().all(|own| name(own) != name(item)));
                merged = Node::list(kept.chain(own.items()).cloned().collect(), &own.span);
            }
        }
        child.insert(key, merged);
    }
}
