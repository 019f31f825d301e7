//! Gathers a release's layers in the order in which Helm applies them.

use std::sync::Arc;

use super::stack::{Kind, Layer, Stack, role};
use crate::diagnostic::{Diagnostic, Locate, Result, Source, Span};
use crate::helm::Set;
use crate::helmfile::{self, ReleaseValues, assign, value_of};
use crate::model::{Origin, Release};
use crate::run::{Run, RunRelease};
use crate::value::{Merge, Value};
use crate::yaml::{Data, Entry, Node};
use crate::{log, paths};

/// The layers that can be read, and the places of those that cannot.
pub fn stack(item: &RunRelease) -> Result<(Stack, Vec<String>)> {
    let RunRelease { run, release, .. } = item;
    item.read_values(|values| {
        let stack = Stack { layers: Vec::new(), result: Value::empty_map() };
        let mut gathering = Gathering { release, values, stack, unknown: Vec::new() };
        if !release.is_manifest_set() {
            gathering.add_all(run)?;
        }
        Ok((gathering.stack, gathering.unknown))
    })
}

/// The same without the chart's defaults.
pub fn given_stack(item: &RunRelease) -> Result<Stack> {
    item.read_values(|values| {
        let stack = Stack { layers: Vec::new(), result: Value::empty_map() };
        let mut gathering = Gathering { release: &item.release, values, stack, unknown: Vec::new() };
        gathering.add_given(&item.run).map(|()| gathering.stack)
    })
}

struct Gathering<'a> {
    release: &'a Release,
    values: &'a ReleaseValues<'a>,
    stack: Stack,
    unknown: Vec<String>,
}

impl Gathering<'_> {
    fn add_all(&mut self, run: &Run) -> Result<()> {
        let defaults = self.attempt(
            "the chart's defaults",
            self.release.spec.span_of("chart"),
            chart_defaults(run, self.release),
        );
        let mut chart = Value::empty_map();
        for values in defaults.unwrap_or_default() {
            chart.merge(&values.to_value(), Merge::Replace);
            self.add(Layer::new(Kind::ChartDefault, "chart default", Origin::inline(values)));
        }
        self.add_given(run)?;
        self.stack.result = over_defaults(&chart, &self.stack.result);
        Ok(())
    }

    fn add_given(&mut self, run: &Run) -> Result<()> {
        self.add_files("values");
        self.add_files("secrets");
        let helm = run.services.helms.flags();
        for path in &helm.values {
            let values = helmfile::traced_file(&Source::read(path)?)?;
            self.add(Layer::new(Kind::Values, "--values", Origin::new(values, &Span::named("--values"))));
        }
        let mut sets = self.sets();
        for set in helm.sets()? {
            sets.push((set, Node::new(Value::Null, &Span::named("--set")), "command line".into(), Kind::Set));
        }
        sets.sort_by_key(|(set, ..)| set.rank());
        for (set, entry, role, kind) in sets {
            self.add_set(&set, &entry, role, kind).at(&entry.span)?;
        }
        Ok(())
    }

    /// A layer that cannot be read must not keep the others from being explained.
    fn attempt<T>(&mut self, what: &str, place: &Span, result: Result<T>) -> Option<T> {
        let give_up = |error: Diagnostic| {
            self.unknown.push(format!("{what} ({place})"));
            log::warn(&error.at(place));
        };
        result.map_err(give_up).ok()
    }

    fn add(&mut self, layer: Layer) {
        if layer.kind == Kind::Values {
            self.stack.result.merge(&layer.origin.values.to_value(), Merge::Replace);
        }
        self.stack.layers.push(layer);
    }

    fn add_files(&mut self, key: &str) {
        for item in items(self.release, key) {
            let what = match &item.node.data {
                _ if key == "secrets" => "secrets",
                Data::Late(_) => "late values",
                Data::Map(_) => "inline values",
                _ => "values file",
            };
            let read = match key {
                "secrets" => self.values.trace_secrets(&item.node),
                _ => self.values.trace_values(&item.node),
            };
            let origin = match item.dropped_by {
                Some(_) => read.ok(),
                None => self.attempt(what, &item.node.span, read),
            };
            if let Some(origin) = origin.flatten() {
                let role = item.role(role(what, &origin, &self.release.file));
                self.add(Layer::new(item.kind(Kind::Values), role, origin));
            }
        }
    }

    fn sets(&mut self) -> Vec<(Set, Node, String, Kind)> {
        let mut sets = Vec::new();
        for key in ["set", "env", "setString"] {
            for item in items(self.release, key) {
                let read = self.values.trace_set(key, &item.node);
                if let Some(set) = self.attempt(&format!("`{key}`"), &item.node.span, read).flatten() {
                    let origin = Origin::inline(item.node.clone());
                    let role = item.role(role(key, &origin, &self.release.file));
                    sets.push((set, item.node.clone(), role, item.kind(Kind::Set)));
                }
            }
        }
        sets
    }

    fn add_set(&mut self, set: &Set, entry: &Node, role: String, kind: Kind) -> Result<()> {
        let value = value_of(set)?;
        let mut alone = Value::empty_map();
        assign(&mut alone, &set.name, value.clone())?;
        if kind == Kind::Set {
            assign(&mut self.stack.result, &set.name, value)?;
        }
        let origin =
            Origin { is_secret: set.secret, ..Origin::inline(Node::new(alone, entry.span_of("value"))) };
        self.stack.layers.push(Layer::new(kind, role, origin));
        Ok(())
    }
}

fn chart_defaults(run: &Run, release: &Release) -> Result<Vec<Node>> {
    let (chart, local) = (run.renderer.chart_of(release)?, paths::join(&release.file.dir, &release.chart));
    let shown_as = if local.exists() { local } else { format!("{}@{}", release.chart, chart.version).into() };
    chart.default_values(&shown_as)
}

/// As Helm does it: a null takes a default away.
fn over_defaults(defaults: &Value, given: &Value) -> Value {
    let (Some(defaults), Some(given)) = (defaults.as_map(), given.as_map()) else { return given.clone() };
    let mut merged = defaults.clone();
    for (key, value) in given {
        match defaults.get(key) {
            Some(_) if *value == Value::Null => merged.remove(key),
            Some(default) => merged.insert(key.clone(), over_defaults(default, value)),
            None => merged.insert(key.clone(), value.clone()),
        };
    }
    merged.into()
}

/// An item that one of the release's lists has, or had before a transform.
struct Item {
    node: Node,
    added_by: Option<Span>,
    dropped_by: Option<Span>,
}

impl Item {
    fn kind(&self, in_force: Kind) -> Kind {
        if self.dropped_by.is_some() { Kind::Dropped } else { in_force }
    }

    fn role(&self, what: String) -> String {
        match (&self.dropped_by, &self.added_by) {
            (Some(transform), _) => format!("{what}, replaced by the transform at {transform}"),
            (None, Some(transform)) => format!("{what}, through the transform at {transform}"),
            (None, None) => what,
        }
    }
}

fn items(release: &Release, key: &str) -> Vec<Item> {
    let mut specs = release.transforms.iter().map(|step| &step.before).chain([&release.spec]);
    let written = specs.next().map_or(&[][..], |spec| spec.items_of(key));
    let mut items: Vec<_> =
        written.iter().map(|node| Item { node: node.clone(), added_by: None, dropped_by: None }).collect();
    for (step, after) in release.transforms.iter().zip(specs) {
        let after = after.items_of(key);
        let (mut next, mut before): (Vec<_>, Vec<_>) =
            items.into_iter().partition(|item| item.dropped_by.is_some());
        let is_gone = |item: &Item| !after.iter().any(|node| is_same_item(&item.node, node));
        let gone: Vec<_> = before.extract_if(.., |item| is_gone(item)).collect();
        let in_force =
            after.iter().map(|node| match before.iter().find(|item| is_same_item(&item.node, node)) {
                Some(kept) => {
                    Item { node: kept.node.clone(), added_by: kept.added_by.clone(), dropped_by: None }
                }
                None => {
                    let edited = gone.iter().filter(|_| key == "values" && node.is_map());
                    let node = edited.fold(node.clone(), |node, old| with_old_places(&node, &old.node));
                    Item { node, added_by: Some(step.by.clone()), dropped_by: None }
                }
            });
        let in_force: Vec<_> = in_force.collect();
        next.extend(gone.into_iter().map(|item| Item { dropped_by: Some(step.by.clone()), ..item }));
        next.extend(in_force);
        items = next;
    }
    items
}

fn is_same_item(a: &Node, b: &Node) -> bool {
    Arc::ptr_eq(&a.span.source, &b.span.source)
        && a.span.range() == b.span.range()
        && a.to_value() == b.to_value()
}

/// A transform returns a whole map, but what it left alone was written elsewhere.
fn with_old_places(new: &Node, old: &Node) -> Node {
    let restore = |entry: &Entry| match old.entries().iter().find(|old| old.key == entry.key) {
        Some(old) if old.value.to_value() == entry.value.to_value() => old.clone(),
        Some(old) if entry.value.is_map() => {
            Entry { value: with_old_places(&entry.value, &old.value), ..entry.clone() }
        }
        _ => entry.clone(),
    };
    Node::map(new.entries().iter().map(restore).collect(), &new.span)
}

/// The release's own keys as layers: `helmDefaults`, what is written, and what each transform changed.
pub fn settings(release: &Release) -> Stack {
    const LAYERS: [&str; 5] = ["values", "secrets", "set", "setString", "env"];
    let mut stack = Stack { layers: Vec::new(), result: Value::empty_map() };
    let mut add = |what: String, spec: &Node, before: Option<&Node>| {
        let is_new = |entry: &&Entry| {
            !LAYERS.contains(&&*entry.key)
                && before.and_then(|before| before.get(&entry.key)).map(Node::to_value)
                    != Some(entry.value.to_value())
        };
        let values = Node::map(spec.entries().iter().filter(is_new).cloned().collect(), &spec.span);
        stack
            .result
            .make_map()
            .extend(values.entries().iter().map(|entry| (entry.key.clone(), entry.value.to_value())));
        stack.layers.push(Layer::new(Kind::Values, what, Origin::inline(values)));
    };
    if let Some(defaults) = release.file.spec.get("helmDefaults") {
        add("helmDefaults".into(), defaults, None);
    }
    let mut specs = release.transforms.iter().map(|step| &step.before).chain([&release.spec]);
    add("release".into(), specs.next().unwrap_or(&release.spec), None);
    for (step, after) in release.transforms.iter().zip(specs) {
        add("transform".into(), after, Some(&step.before));
    }
    stack
}
