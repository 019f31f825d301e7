//! Lays one checked spec over another, for parts, bases and release templates.
//!
//! Helmfile passes over `false`, 0 and empty values when it merges, and lets a later part's list replace an earlier
//! one. rrun takes what is written. Where that could uninstall, move or add a release, it keeps Helmfile's result
//! and notes a conflict, which stops the run.

use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Span};
use crate::model::schema::{ENVIRONMENT, STATE};
use crate::model::shape::{Record, Shape};
use crate::value::Value;
use crate::yaml::{Data, Entry, Node};

/// Emptying one of these changes whether a release is installed, where it goes, or which chart it gets.
const DECISIVE_KEYS: [&str; 15] = [
    "installed",
    "installedTemplate",
    "condition",
    "conditionTemplate",
    "name",
    "namespace",
    "forceNamespace",
    "kubeContext",
    "args",
    "syncArgs",
    "chart",
    "directory",
    "version",
    "lockFilePath",
    "defaultInherit",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Lists {
    Append,
    Replace,
}

/// Gathers the conflicts of a series of overlays.
#[derive(Default)]
pub struct Overlays {
    /// Each with the place of the value that was kept, if a still later value can settle the conflict.
    conflicts: Vec<(Option<Span>, Diagnostic)>,
}

impl Overlays {
    pub fn lay(&mut self, below: &mut Node, top: &Node, record: &Record, lists: Lists) {
        for entry in top.entries() {
            let merged = match (below.get(&entry.key), record.shape_of(&entry.key)) {
                (Some(old), Some(shape)) => self.lay_key(old, entry, shape, lists),
                _ => entry.value.clone(),
            };
            below.insert(&entry.key, merged);
        }
    }

    /// Lays a file, or a later base, over a base. Unlike parts, bases add up their environments' values.
    pub fn lay_on_base(&mut self, below: &mut Node, top: &Node, environment: &str) {
        let earlier = below.get("environments").cloned();
        self.lay(below, top, &STATE, Lists::Append);
        let (Some(earlier), Some(mut environments)) = (earlier, below.get("environments").cloned()) else {
            return;
        };
        for later in top.entries_of("environments") {
            let Some(first) = earlier.get(&later.key) else { continue };
            let (mut merged, mut of_another) = (first.clone(), Self::default());
            let overlays = if &*later.key == environment { &mut *self } else { &mut of_another };
            overlays.lay(&mut merged, &later.value, &ENVIRONMENT, Lists::Append);
            if merged.text("mergeStrategy") == Some("fallback") {
                let values = [later.value.items_of("values"), first.items_of("values")].concat();
                merged.insert("values", Node::list(values, &merged.span));
            }
            environments.insert(&later.key, merged);
        }
        below.insert("environments", environments);
    }

    /// Notes the items of `old` that the list of a later part leaves out.
    pub fn check_replaced_list(&mut self, key: &str, old: &[Node], new: &[Node], place: &Span) {
        // A base that two parts name may render differently in each.
        let place_of = |item: &Node| {
            let written = item.span.written();
            (written.source.path.clone(), written.range())
        };
        let kept: Vec<_> = new.iter().map(|item| (item.to_value(), place_of(item))).collect();
        let is_lost = |item: &&Node| {
            let (value, place) = (item.to_value(), place_of(item));
            let is_same = |(other, at): &(Value, _)| {
                *other == value || (*at == place && other.get("name") == value.get("name"))
            };
            !kept.iter().any(is_same)
        };
        if let Some(lost) = old.iter().find(is_lost) {
            let conflict = Diagnostic::new(format!("this part replaces the `{key}` list of an earlier part"))
                .at(place)
                .related(&lost.span, "this entry would be left out, as it is by Helmfile")
                .help("put the entries in one list, or delete those that are not meant to count");
            self.conflicts.push((None, conflict));
        }
    }

    pub fn add(&mut self, conflict: Diagnostic) {
        self.conflicts.push((None, conflict));
    }

    /// Those that still matter in `result`.
    pub fn conflicts_in(self, result: &Node) -> Vec<Diagnostic> {
        let matters = |kept: &Option<Span>| kept.as_ref().is_none_or(|kept| holds(result, kept));
        self.conflicts.into_iter().filter(|(kept, _)| matters(kept)).map(|(_, conflict)| conflict).collect()
    }

    fn lay_key(&mut self, old: &Node, entry: &Entry, shape: &Shape, lists: Lists) -> Node {
        let (key, new, mut merged) = (&*entry.key, &entry.value, old.clone());
        match shape {
            Shape::Record(record) => self.lay(&mut merged, new, record, lists),
            Shape::MapOf(_) => {
                new.entries().iter().for_each(|entry| merged.insert(&entry.key, entry.value.clone()))
            }
            Shape::List(_) | Shape::OneOrList(_) if lists == Lists::Append => {
                merged = Node::list([old.items(), new.items()].concat(), &old.span);
            }
            _ if key == "repositories" => merged = with_namesakes_replaced(old, new),
            // An empty list, as a `range` over nothing leaves one, adds no entries and takes none away.
            _ if matches!(key, "releases" | "helmfiles" | "hooks" | "values" | "bases") && is_zero(new) => {}
            _ if matches!(key, "releases" | "helmfiles" | "hooks") => {
                self.check_replaced_list(key, old.items(), new.items(), &entry.key_span);
                merged = new.clone();
            }
            _ if DECISIVE_KEYS.contains(&key) && is_zero(new) && !is_zero(old) => {
                self.conflicts.push((Some(old.span.clone()), ignored_by_helmfile(key, new, old)));
            }
            _ => merged = new.clone(),
        }
        merged
    }
}

/// For a `new` value of a decisive key, over which Helmfile keeps the `old` one.
pub fn ignored_by_helmfile(key: &str, new: &Node, old: &Node) -> Diagnostic {
    let written = new.as_text().map_or("[]", |text| if text.is_empty() { "\"\"" } else { text });
    Diagnostic::new(format!(
        "Helmfile ignores this `{key}: {written}`, and following it could uninstall, move or change a release"
    ))
    .at(&new.span)
    .related(&old.span, "Helmfile uses this value")
    .help("delete this key to go on as Helmfile does, or delete the other one to let this value count")
}

/// Helmfile cannot tell these from an absent key when it merges.
fn is_zero(node: &Node) -> bool {
    match &node.data {
        Data::Scalar { value, text } => {
            matches!(value, Value::Bool(false) | Value::Int(0)) || text.is_empty()
        }
        Data::List(items) => items.is_empty(),
        _ => false,
    }
}

/// Whether a setting of `spec` was written at `place`.
fn holds(spec: &Node, place: &Span) -> bool {
    spec.entries().iter().any(|Entry { value, .. }| {
        (Arc::ptr_eq(&value.span.source, &place.source) && value.span.range() == place.range())
            || holds(value, place)
    })
}

/// Both lists, without those of `old` whose names `new` has too.
fn with_namesakes_replaced(old: &Node, new: &Node) -> Node {
    let name = |item: &Node| item.text("name").or(item.as_text()).map(str::to_owned);
    let kept = old.items().iter().filter(|item| new.items().iter().all(|own| name(own) != name(item)));
    Node::list(kept.chain(new.items()).cloned().collect(), &new.span)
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
            Some(own) => merged = with_namesakes_replaced(&merged, own),
        }
        child.insert(key, merged);
    }
}
