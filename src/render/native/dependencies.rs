//! Which subcharts a release has, under which names, and what their parents import from them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use super::chart::Chart;
use super::metadata::{Dependency, Metadata};
use super::values::{Coalescer, Nulls, table};
use crate::diagnostic::{Diagnostic, Result};
use crate::semver::{Range, Version};
use crate::template::chart::{Dialect, Dict, Element, Object};
use crate::value::Value;

/// One use of a chart. Each alias has its own.
pub struct Instance {
    pub chart: Arc<Chart>,
    pub name: String,
    /// Its defaults, with what it imports.
    pub values: Value,
    pub subcharts: Vec<Instance>,
    dependencies: Option<Vec<Listed>>,
    /// It matches an entry of its parent's `dependencies`.
    is_listed: bool,
}

type Listed = Rc<RefCell<Dependency>>;

impl Instance {
    /// As the chart is before anything is resolved.
    pub fn of(chart: &Arc<Chart>) -> Self {
        let listed = |all: &Vec<Dependency>| all.iter().map(|one| Rc::new(one.clone().into())).collect();
        Self {
            chart: chart.clone(),
            name: chart.metadata.name.clone(),
            values: chart.values.clone(),
            subcharts: chart.subcharts.iter().map(Self::of).collect(),
            dependencies: chart.metadata.dependencies.as_ref().map(listed),
            is_listed: false,
        }
    }

    /// Helm 3's copies share their lists of dependencies, so that what one of them changes, the next one sees.
    fn copy(&self, dialect: Dialect) -> Self {
        let copy =
            |one: &Listed| if dialect == Dialect::Helm3 { one.clone() } else { Rc::new((**one).clone()) };
        Self {
            chart: self.chart.clone(),
            name: self.name.clone(),
            values: self.values.clone(),
            subcharts: self.subcharts.iter().map(|inner| inner.copy(dialect)).collect(),
            dependencies: self.dependencies.as_ref().map(|all| all.iter().map(copy).collect()),
            is_listed: self.is_listed,
        }
    }

    pub fn metadata(&self) -> Metadata {
        let dependencies =
            self.dependencies.as_ref().map(|all| all.iter().map(|one| one.borrow().clone()).collect());
        let mut metadata = self.chart.metadata.clone();
        (metadata.name, metadata.dependencies) = (self.name.clone(), dependencies);
        metadata
    }

    pub fn resolve(&mut self, values: &Dict, coalescer: &Coalescer) -> Result<()> {
        let listed = self.chart.metadata.dependencies.iter().flatten();
        let missing: Vec<_> = listed
            .map(|one| &*one.name)
            .filter(|name| self.subcharts.iter().all(|inner| inner.name != *name))
            .collect();
        if !missing.is_empty() {
            let message = format!("Chart.yaml lists what is missing in charts/: {}", missing.join(", "));
            return Err(
                Diagnostic::new(message).help("build the chart's dependencies: run without --skip-deps")
            );
        }
        self.select(values, "", coalescer)?;
        self.check_copies(&mut HashMap::new(), coalescer.dialect)?;
        self.import(coalescer)
    }

    /// Makes a copy for each entry of `dependencies`, and drops those that tags and conditions disable.
    fn select(&mut self, values: &Dict, path: &str, coalescer: &Coalescer) -> Result<()> {
        let Some(mut listed) = self.dependencies.take() else { return Ok(()) };
        let provides = |subchart: &Self, entry: &Listed| {
            let (entry, version) = (entry.borrow(), Version::parse(&subchart.chart.metadata.version));
            subchart.name == entry.name
                && Range::parse(&entry.version)
                    .ok()
                    .zip(version)
                    .is_some_and(|(range, own)| range.matches(&own))
        };
        let (provided, unlisted): (Vec<_>, _) = std::mem::take(&mut self.subcharts)
            .into_iter()
            .partition(|subchart| listed.iter().any(|entry| provides(subchart, entry)));
        self.subcharts = unlisted;
        for entry in &listed {
            let (found, name) =
                (provided.iter().find(|one| provides(one, entry)), entry.borrow().key().to_owned());
            self.subcharts.extend(found.map(|one| Self {
                name: name.clone(),
                is_listed: true,
                ..one.copy(coalescer.dialect)
            }));
            entry.borrow_mut().name = name;
        }
        // Below the top, Helm lays the top chart's values over the subchart's defaults. Clashes there mean nothing.
        let quiet = Coalescer { dialect: coalescer.dialect, warnings: Default::default() };
        let values = quiet.coalesce(self, values, Nulls::Delete)?;
        for entry in &listed {
            let is_enabled = is_enabled(&entry.borrow(), &values, path, coalescer);
            entry.borrow_mut().is_enabled = is_enabled;
            self.subcharts.retain(|subchart| is_enabled || subchart.name != entry.borrow().name);
        }
        listed.retain(|entry| entry.borrow().is_enabled);
        self.dependencies = Some(listed).filter(|listed| !listed.is_empty());
        self.subcharts
            .iter_mut()
            .try_for_each(|inner| inner.select(&values, &format!("{path}{}.", inner.name), coalescer))
    }

    /// Aliases share the subcharts that their chart does not list, in ways that depend on Helm's pointers.
    fn check_copies(&self, seen: &mut HashMap<*const Chart, usize>, dialect: Dialect) -> Result<()> {
        let count = *seen.entry(Arc::as_ptr(&self.chart)).and_modify(|count| *count += 1).or_insert(1);
        let is_shared = dialect == Dialect::Helm3 || !self.chart.subcharts.is_empty();
        let is_unlisted = |name: &str| self.chart.metadata.name == name && !self.is_listed;
        if is_unlisted(&self.name) && count > 1 && is_shared {
            let name = &self.name;
            return Err(Diagnostic::new(format!(
                "several aliases share the subchart `{name}`, which their chart does not list"
            )));
        } else if self.is_listed {
            seen.remove(&Arc::as_ptr(&self.chart));
        }
        self.subcharts.iter().try_for_each(|inner| inner.check_copies(seen, dialect))
    }

    /// Subcharts first. Only defaults are imported, and a chart's own values win over them.
    fn import(&mut self, coalescer: &Coalescer) -> Result<()> {
        self.subcharts.iter_mut().try_for_each(|inner| inner.import(coalescer))?;
        let Some(listed) = &self.dependencies else { return Ok(()) };
        let imported = Dict::new(Element::Any);
        let defaults = coalescer.coalesce(self, &imported, Nulls::Keep)?;
        for mut entry in listed.iter().map(|entry| entry.borrow_mut()) {
            let is_repeated = std::mem::replace(&mut entry.has_imported, true);
            let imports: Vec<_> =
                entry.imports.iter().filter(|_| !is_repeated).filter_map(child_and_parent).collect();
            for [child, parent] in &imports {
                let Some(found) = table(defaults.at_path(&format!("{}.{child}", entry.name))) else {
                    coalescer.warn(format!(
                        "`import-values` finds no map `{child}` in the subchart `{}`",
                        entry.name
                    ));
                    continue;
                };
                // A later import writes through to the subchart's own map, unless that is empty.
                let found = if found.len() == 0 { Dict::new(Element::Any) } else { found };
                let keys = parent.rsplit('.').filter(|_| parent != ".");
                let placed = keys.fold(found, |inner, key| Dict::of(Element::Any, [(key, inner.into())]));
                coalescer.merge(&imported, &placed, "", Nulls::Keep);
            }
            entry.imports = imports
                .iter()
                .map(|[child, parent]| Value::map([("child", &**child), ("parent", parent)]))
                .collect();
        }
        let defaults = defaults.deep_copy(0)?;
        coalescer.merge(&defaults, &imported, "", Nulls::Keep);
        self.values = Object::Dict(defaults).to_value();
        Ok(())
    }
}

fn child_and_parent(import: &Value) -> Option<[String; 2]> {
    let text =
        |key| import.get(key).and_then(Value::scalar_text).map_or("<nil>".into(), |text| text.to_string());
    match import {
        Value::String(name) => Some([format!("exports.{name}"), ".".into()]),
        Value::Map(_) => Some(["child", "parent"].map(text)),
        _ => None,
    }
}

/// The first condition that names a boolean decides. Without one, tags disable if some are false and none is true.
fn is_enabled(entry: &Dependency, values: &Dict, path: &str, coalescer: &Coalescer) -> bool {
    let as_flag = |name: &str, value| match value {
        Some(Object::Bool(flag)) => Some(flag),
        None | Some(Object::Dict(_)) => None,
        Some(_) => {
            coalescer.warn(format!(
                "`{name}` is not true or false, so it does not decide on the subchart `{}`",
                entry.name
            ));
            None
        }
    };
    let mut conditions =
        entry.condition.trim().split(',').filter(|one| !one.is_empty()).map(|one| format!("{path}{one}"));
    conditions.find_map(|condition| as_flag(&condition, values.at_path(&condition))).unwrap_or_else(|| {
        let tags = table(values.get("tags"));
        let flags: Vec<_> = entry
            .tags
            .iter()
            .filter_map(|tag| as_flag(&format!("tags.{tag}"), tags.as_ref()?.get(tag)))
            .collect();
        flags.is_empty() || flags.contains(&true)
    })
}
