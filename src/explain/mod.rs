//! Answers "why is this value what it is?" and "why is this release in the run?". docs/guides/inspect.md is the manual.

mod key;
mod reads;
mod release;
mod report;
mod selection;
mod stack;

use std::collections::BTreeSet;
use std::sync::Arc;

use console::style;

use self::key::KeyPath;
use self::report::Report;
use self::stack::{Kind, Stack};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::model::Release;
use crate::plan::Item;
use crate::redact;
use crate::run::{Run, RunRelease, Snapshot};

/// Explains every release or task that `name` spells. The run's loading must have been traced.
pub fn explain(run: &Arc<Run>, environment: &str, name: &str, key: Option<&str>) -> Result<String> {
    let is_named = |index: &usize| match &run.plan.items[*index] {
        Item::Task(task) => task.name == name,
        other => other.address().matches(name),
    };
    let named = (0..run.plan.items.len()).filter(is_named);
    let mut texts = named.map(|index| explain_item(run, index, key)).collect::<Result<Vec<_>>>()?;
    if texts.is_empty() {
        let text = |(place, why)| {
            format!("{name} ({place}), in the environment {environment}\nNot in this run:\n  {why}\n")
        };
        texts.extend(selection::undeclared(run, name, environment)?.into_iter().map(text));
    }
    Ok(redact::hide(&texts.join("\n")))
}

/// Those of `keys` that the release sets, each with the place of the key in the last layer that has it.
pub fn places_of_values<'a>(
    item: &RunRelease,
    keys: &BTreeSet<&'a [String]>,
) -> Vec<(&'a [String], Option<Span>)> {
    let Ok(stack) = release::given_stack(item) else { return keys.iter().map(|key| (*key, None)).collect() };
    let place = |key: &[String]| {
        let (name, owners) = key.split_last()?;
        let layers = stack.layers.iter().rev().filter(|layer| layer.kind != Kind::Dropped);
        let mut owners = layers.filter_map(|layer| KeyPath::of_names(owners).in_node(&layer.origin.values));
        owners.find_map(|owner| {
            Some(owner.entries().iter().find(|entry| *entry.key == **name)?.key_span.clone())
        })
    };
    keys.iter().filter_map(|key| Some((*key, Some(place(key)?)))).collect()
}

fn explain_item(run: &Arc<Run>, index: usize, key: Option<&str>) -> Result<String> {
    let item = &run.plan.items[index];
    let environment = Stack::of_environment(item.file());
    let mut report = Report { text: String::new(), environment: &environment };
    let name = &item.file().environment.name;
    report.line(
        0,
        format!("{} ({}), in the environment {name}", style(item.id()).bold(), item.span().with_caller()),
    );
    report.line(0, format!("{}:", selection::verdict(run, index)));
    selection::reasons(run, index)?.into_iter().for_each(|reason| report.line(2, reason));
    let Some(release) = item.release() else { return Ok(report.text) };
    if let Some(path) = release.spec.text("condition").and_then(|condition| environment.find(condition)) {
        report.history(&environment, &path, 2, ".Values.");
    }

    let (values, unknown) = release::stack(&RunRelease::new(run, index, &Snapshot::now()))?;
    match key.filter(|key| !key.is_empty()) {
        Some(key) => explain_key(&mut report, release, &values, key, !unknown.is_empty())?,
        None => {
            report.summary("Settings", &release::settings(release), |_| true);
            report.layers("Layers of the environment, lowest first", &environment);
            report.layers("Layers of the release's values, lowest first", &values);
            report.summary("Values that the project sets", &values, |layer| layer.kind != Kind::ChartDefault);
        }
    }
    if !unknown.is_empty() {
        report.heading("Left out of this account, since they cannot be read now");
        unknown.into_iter().for_each(|layer| report.line(2, layer));
    }
    Ok(report.text)
}

fn explain_key(
    report: &mut Report,
    release: &Release,
    values: &Stack,
    key: &str,
    has_gaps: bool,
) -> Result<()> {
    let key = key.strip_prefix(".Values.").unwrap_or(key);
    let settings = release::settings(release);
    let stacks = [("Value", values), ("Environment value", report.environment), ("Setting", &settings)];
    let mut is_known = false;
    for (title, stack) in stacks {
        let Some(path) = stack.find(key) else { continue };
        report.heading(title);
        stack.leaves(&path, |_| true).iter().for_each(|leaf| report.history(stack, leaf, 2, ""));
        is_known = true;
    }
    if is_known || has_gaps {
        return Ok(());
    }
    let leaves = stacks.iter().flat_map(|(_, stack)| stack.leaves(&KeyPath::default(), |_| true));
    let known = leaves.flat_map(|leaf| {
        (1..=leaf.0.len()).map(move |length| KeyPath(leaf.0[..length].to_vec()).to_string())
    });
    Err(Diagnostic::new(format!("nothing sets `{key}` for the release `{}`", release.id))
        .note("it is not among the chart's defaults, the release's values and settings, or the environment's values")
        .suggest(key, known))
}
