//! Layers of values, lowest first, and what each of them sets for one key.

use std::collections::BTreeSet;

use super::key::{KeyPath, Step};
use crate::diagnostic::Span;
use crate::model::{Origin, StateFile};
use crate::value::Value;
use crate::yaml::Node;

pub struct Layer {
    pub origin: Origin,
    /// What kind of layer it is, and how it came in: "values file, listed at helmfile.yaml:9".
    pub role: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    ChartDefault,
    /// A map that Helm lays over the others.
    Values,
    /// One assignment. Nulls only pad its lists.
    Set,
    /// An environment's layer, in which a null may keep what is below.
    Environment,
    /// A transform has taken it out of the release.
    Dropped,
}

pub struct Stack {
    pub layers: Vec<Layer>,
    pub result: Value,
}

/// What one layer sets for a key.
pub struct Setting<'stack> {
    pub layer: &'stack Layer,
    pub node: &'stack Node,
    pub place: &'stack Span,
    /// Set where `node` is not the key's value but that of this key above it, which leaves no room for it.
    pub cut_at: Option<KeyPath>,
}

impl Layer {
    pub fn new(kind: Kind, role: impl Into<String>, origin: Origin) -> Self {
        Self { origin, role: role.into(), kind }
    }

    fn setting(&self, path: &KeyPath) -> Option<Setting<'_>> {
        let (mut node, mut place) = (&self.origin.values, &self.origin.values.span);
        for (depth, step) in path.0.iter().enumerate() {
            let Some(inner) = step.in_node(node) else {
                let merges = node.is_map() || (self.kind == Kind::Set && !node.items().is_empty());
                let cut_at = Some(KeyPath(path.0[..depth].to_vec()));
                return (!merges && depth > 0).then_some(Setting { layer: self, node, place, cut_at });
            };
            place = match step {
                // An alias's value stands where the anchor is, which is where one would edit it.
                Step::Name(name) if inner.as_text().is_none() => node
                    .entries()
                    .iter()
                    .find(|entry| *entry.key == **name)
                    .map_or(place, |entry| &entry.key_span),
                Step::Index(index)
                    if self.kind == Kind::Set && *index + 1 < node.items().len() && inner.is_null() =>
                {
                    return None;
                }
                _ => &inner.span,
            };
            node = inner;
        }
        Some(Setting { layer: self, node, place, cut_at: None })
    }
}

impl Stack {
    /// The values that a file's templates see as `.Values`.
    pub fn of_environment(file: &StateFile) -> Self {
        let (environment, flag) = (&file.environment, Span::named("--state-values-set"));
        let layer = |what: &str, origin: &Origin| {
            let what = if origin.is_secret { "environment secrets" } else { what };
            Layer::new(Kind::Environment, role(what, origin, file), origin.clone())
        };
        let defaults = environment.origins.defaults.iter().map(|origin| layer("default values", origin));
        let values = environment.origins.values.iter().map(|origin| layer("environment values", origin));
        let overrides = Origin::inline(Node::new(environment.overrides.clone(), &flag));
        let overrides = (!overrides.values.entries().is_empty())
            .then(|| Layer::new(Kind::Set, "command line", overrides));
        Self { layers: defaults.chain(values).chain(overrides).collect(), result: file.values.clone() }
    }

    pub fn find(&self, text: &str) -> Option<KeyPath> {
        self.layers.iter().rev().find_map(|layer| KeyPath::find(text, &layer.origin.values))
    }

    /// The keys at or under `path` that a layer which passes `counts` gives a value.
    pub fn leaves(&self, path: &KeyPath, counts: impl Fn(&Layer) -> bool) -> Vec<KeyPath> {
        let nodes = self
            .layers
            .iter()
            .filter(|layer| counts(layer))
            .filter_map(|layer| path.in_node(&layer.origin.values));
        let all: BTreeSet<_> = nodes.flat_map(|node| path.leaves(node)).collect();
        let was_filled = |leaf: &KeyPath| {
            leaf.in_value(&self.result).and_then(Value::as_map).is_some_and(|map| !map.is_empty())
        };
        all.into_iter().filter(|leaf| !was_filled(leaf)).collect()
    }

    pub fn history(&self, path: &KeyPath) -> Vec<Setting<'_>> {
        let mut settings: Vec<Setting> = Vec::new();
        for setting in self.layers.iter().filter_map(|layer| layer.setting(path)) {
            if setting.cut_at.is_some() && settings.is_empty() {
                continue;
            }
            // A transform that edits a map leaves the rest of it as it was written.
            settings.retain(|old| {
                old.layer.kind != Kind::Dropped
                    || old.place.to_string() != setting.place.to_string()
                    || old.node.to_value() != setting.node.to_value()
            });
            settings.push(setting);
        }
        settings
    }

    /// The place in `history` of the layer that wins.
    pub fn winner(&self, path: &KeyPath, history: &[Setting]) -> Option<usize> {
        let counts = |setting: &Setting| setting.layer.kind != Kind::Dropped;
        let is_passed_over = |setting: &Setting| {
            setting.node.is_null() && path.in_value(&self.result).is_some_and(|value| *value != Value::Null)
        };
        history.iter().rposition(|setting| counts(setting) && !is_passed_over(setting))
    }
}

/// `what`, and for a file the entry that lists it.
pub fn role(what: &str, origin: &Origin, file: &StateFile) -> String {
    let (entry, values) = (origin.entry.written(), origin.values.span.written());
    let is_base = |name: &String| crate::paths::join(&file.dir, name) == entry.source.path;
    let in_base = file.spec.texts("bases").iter().any(is_base);
    match (entry.source.path == values.source.path, in_base) {
        (true, true) => format!("{what}, in a base"),
        (true, false) => what.into(),
        _ if entry.source.text.is_empty() => format!("{what}, from {entry}"),
        (false, true) => format!("{what}, listed in the base {entry}"),
        (false, false) => format!("{what}, listed at {entry}"),
    }
}
