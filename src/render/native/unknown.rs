//! Finds the keys that a release sets, that no template reads, and that the chart's defaults and schema lack.

use bstr::ByteSlice;

use super::chart::Chart;
use super::dependencies::Instance;
use super::values::table;
use crate::diagnostic::closest;
use crate::template::chart::Dict;
use crate::value::Value;

pub struct UnknownKey {
    pub path: Vec<String>,
    pub near: Option<Vec<String>>,
}

/// Those that only a render can still clear. Most releases have none.
pub fn suspects(root: &Instance, given: &Value) -> Vec<UnknownKey> {
    let (mut texts, mut found) = (Vec::new(), Vec::new());
    add_texts(&root.chart, &mut texts);
    // `tpl` renders values too.
    let mut templates = String::new();
    given.for_each_string(&mut |text| templates.extend(text.contains("{{").then_some(text)));
    texts.push(templates.as_bytes());
    Search { texts, found: &mut found }.chart(root, &[], &[], given);
    found
}

fn add_texts<'a>(chart: &'a Chart, texts: &mut Vec<&'a [u8]>) {
    texts.extend(chart.templates.iter().map(|file| &*file.content));
    let files = chart.files.iter().filter(|(name, _)| !name.starts_with("crds/") && !name.ends_with(".md"));
    texts.extend(files.map(|(_, content)| &**content).filter(|content| content.contains_str(".Values")));
    texts.extend(chart.values_text.as_deref().filter(|text| text.contains_str("{{")));
    chart.subcharts.iter().for_each(|inner| add_texts(inner, texts));
}

struct Search<'a> {
    texts: Vec<&'a [u8]>,
    found: &'a mut Vec<UnknownKey>,
}

/// A map among a chart's values.
#[derive(Clone)]
struct Level<'a> {
    instance: &'a Instance,
    path: Vec<String>,
    /// How much of `path` leads to the chart.
    depth: usize,
    /// The chart's own, and those that its parents give it.
    defaults: Vec<&'a Value>,
}

impl Search<'_> {
    fn chart(&mut self, instance: &Instance, path: &[String], above: &[&Value], given: &Value) {
        let defaults = above.iter().copied().chain([&instance.values]).collect();
        self.level(&Level { instance, path: path.into(), depth: path.len(), defaults }, given);
    }

    fn level(&mut self, level: &Level, given: &Value) {
        let (Level { instance, path, .. }, is_top) = (level, level.path.len() == level.depth);
        for (key, value) in given.as_map().into_iter().flatten().filter(|(_, value)| **value != Value::Null) {
            let (key, defaults): (&str, Vec<_>) =
                (key, level.defaults.iter().filter_map(|one| one.get(key)).collect());
            let path = [&path[..], &[key.to_owned()]].concat();
            let mut listed = instance.chart.metadata.dependencies.iter().flatten();
            if let Some(inner) = instance.subcharts.iter().find(|inner| is_top && inner.name == key) {
                self.chart(inner, &path, &defaults, value);
            } else if is_top && (["global", "tags"].contains(&key) || listed.any(|one| one.key() == key)) {
                // Every chart may read these, and a subchart that is disabled reads nothing.
            } else if !defaults.is_empty() || self.is_named(level, key) {
                self.level(&Level { path, defaults, ..level.clone() }, value);
            } else if let Some(near) = self.near(level, key).map(Some).or(has_keys(level).then_some(None)) {
                self.found.push(UnknownKey { path, near });
            }
        }
    }

    /// A branch that this render does not take may read it, so a chart that names it gets the benefit of the doubt.
    fn is_named(&self, level: &Level, key: &str) -> bool {
        let Chart { schema, metadata, .. } = &*level.instance.chart;
        let (quoted, field) = (format!("\"{key}\""), format!(".{key}"));
        let is_condition = metadata
            .dependencies
            .iter()
            .flatten()
            .any(|one| one.condition.split(['.', ',']).any(|word| word.trim() == key));
        let is_field = |text: &[u8], at: usize| {
            let chain =
                text[..at].rsplit(|byte| !is_in_name(*byte) && *byte != b'.').next().unwrap_or_default();
            let owner = chain.rsplit_str(".").next().unwrap_or_default();
            !text.get(at + field.len()).is_some_and(|next| is_in_name(*next))
                && (!chain.contains_str("Values")
                    || owner == level.owner().as_bytes()
                    || level.path.last().is_some_and(|last| owner == last.as_bytes()))
        };
        is_condition
            || schema.as_ref().is_some_and(|schema| schema.text.contains_str(&quoted))
            || self
                .texts
                .iter()
                .any(|text| text.contains_str(&quoted) || text.find_iter(&field).any(|at| is_field(text, at)))
    }

    /// A key beside it that it is a typo of, or the same key one level up or down.
    fn near(&self, level: &Level, key: &str) -> Option<Vec<String>> {
        let entries = || level.defaults.iter().filter_map(|one| one.as_map()).flatten();
        let lead = format!("{}.", level.owner());
        let read = self.texts.iter().flat_map(|text| {
            let name =
                |at: usize| text[at + lead.len()..].split(|byte| !is_in_name(*byte)).next()?.to_str().ok();
            text.find_iter(&lead).filter_map(name)
        });
        let at = |path: &[String], rest: &[&str]| {
            path.iter().cloned().chain(rest.iter().map(|one| one.to_string())).collect()
        };
        // `minAvailable` is close to `maxUnavailable`, and no typo of it.
        let is_typo =
            |name: &&str| strsim::damerau_levenshtein(&key.to_lowercase(), &name.to_lowercase()) <= 2;
        let beside = closest(key, entries().map(|(name, _)| &**name).chain(read).filter(is_typo));
        let beside = beside.map(|name| at(&level.path, &[name]));
        let below = || {
            entries()
                .find(|(_, inner)| inner.get(key).is_some())
                .map(|(name, _)| at(&level.path, &[name, key]))
        };
        let above = || {
            let (_, outer) = level.path[level.depth..].split_last().filter(|_| has_keys(level))?;
            outer.iter().try_fold(&level.instance.values, |values, name| values.get(name))?.get(key)?;
            Some(at(&level.path[..level.path.len() - 1], &[key]))
        };
        beside.or_else(below).or_else(above)
    }
}

impl Level<'_> {
    /// The word before a key of this map in a template.
    fn owner(&self) -> &str {
        self.path[self.depth..].last().map_or("Values", |last| last)
    }
}

/// A map that is empty by default, such as `podLabels`, takes any key.
fn has_keys(level: &Level) -> bool {
    level.path.len() == level.depth
        || level.defaults.iter().filter_map(|one| one.as_map()).any(|map| !map.is_empty())
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Starts to note which keys beside each suspect are read. The result tells, after the render, whether it is unused.
pub fn watch(values: &Dict, UnknownKey { path, .. }: &UnknownKey) -> impl Fn() -> bool + use<> {
    let (key, owners) = path.split_last().map(|(key, owners)| (key.clone(), owners)).unwrap_or_default();
    let owner = owners.iter().try_fold(values.clone(), |map, name| table(map.peek(name)));
    let reads = owner.map(|owner: Dict| owner.record_reads());
    // Where nothing of a map is read, a branch that is not taken may print all of it.
    move || {
        reads
            .as_ref()
            .is_some_and(|reads| !reads.borrow().is_empty() && !reads.borrow().contains(key.as_str()))
    }
}
