//! Changes as text. The headings are those of the helm-diff plugin, which people's tools look for.

use std::time::Duration;

use console::style;
use serde_json::{Value as Json, json};
use similar::{ChangeTag, TextDiff};

use super::conceal::conceal;
use super::{Change, Format, Options, labels};
use crate::value::Value;
use crate::{redact, yaml};

/// A CRD, or a release's values, can run to thousands of lines.
const SHORT_CONTEXT: usize = 3;
/// After this long the diff of an object is still right, but may not be the shortest.
const TIMEOUT: Duration = Duration::from_secs(2);

pub fn show(changes: &[Change], options: &Options) -> String {
    match options.format {
        Format::Diff => {
            let (folded, others): (Vec<_>, Vec<_>) =
                changes.iter().partition(|one| one.is_only_chart_labels());
            let folded =
                (!folded.is_empty()).then(|| format!("{}\n\n", style(labels::phrase(folded.len())).yellow()));
            others
                .into_iter()
                .map(|change| heading(change) + body(change, options).as_str())
                .chain(folded)
                .collect()
        }
        Format::Simple => changes.iter().map(|change| heading(change).replace(":\n", "\n")).collect(),
        Format::Json => {
            let entries = Json::from_iter(changes.iter().map(entry));
            format!("{}\n", if options.show_secrets { entries } else { redact::hide_json(entries) })
        }
    }
}

fn entry(change: &Change) -> Json {
    let Change { id, .. } = change;
    let verb = if change.verb() == "change" { "MODIFY".into() } else { change.verb().to_uppercase() };
    let api = if id.group.is_empty() { "v1" } else { &id.group };
    json!({"api": api, "kind": id.kind, "namespace": id.namespace, "name": id.name, "change": verb})
}

fn heading(change: &Change) -> String {
    let Change { id, .. } = change;
    let what = match (&change.ownership, change.verb()) {
        (Some(ownership), _) => ownership.to_string(),
        (_, "add") => "has been added".into(),
        (_, "remove") => "has been removed".into(),
        _ => "has changed".into(),
    };
    let place = if id.namespace.is_empty() { String::new() } else { format!("{}, ", id.namespace) };
    let api = if id.group.is_empty() { "v1" } else { &id.group };
    format!("{}\n", style(format!("{place}{}, {} ({api}) {what}:", id.name, id.kind)).yellow())
}

fn body(change: &Change, options: &Options) -> String {
    let kind = &change.id.kind;
    if change.ownership.is_some() && (change.after.is_none() || change.before == change.after) {
        return "  (the object does not change)\n\n".into();
    }
    if options.suppress.contains(kind) || (options.suppress_secrets && kind == "Secret") {
        return format!("  (changes to a {kind} are suppressed)\n\n");
    }
    let is_crd = kind == "CustomResourceDefinition";
    if is_crd && (change.before.is_none() || change.after.is_none()) {
        return "  (its schema is not shown)\n\n".into();
    }
    let [mut before, mut after] =
        [&change.before, &change.after].map(|side| side.clone().unwrap_or_default());
    if !options.show_secrets {
        conceal(&mut before, &mut after);
    }
    let context = options.context.and_then(|lines| usize::try_from(lines).ok()).filter(|lines| *lines > 0);
    let context = context.or((is_crd || change.id.is_rruns_own()).then_some(SHORT_CONTEXT));
    lines(&as_text(before, options), &as_text(after, options), context) + "\n"
}

fn as_text(mut object: Json, options: &Options) -> String {
    if object.is_null() {
        return String::new();
    }
    if options.strip_trailing_cr {
        strip_carriage_returns(&mut object);
    }
    let is_shown = |line: &&str| {
        !options.suppress_output_line_regex.iter().any(|pattern| pattern.is_match(line.trim_end()))
    };
    yaml::to_string(&Value::from(&object)).split_inclusive('\n').filter(is_shown).collect()
}

fn strip_carriage_returns(value: &mut Json) {
    match value {
        Json::String(text) => *text = text.replace("\r\n", "\n"),
        Json::Array(items) => items.iter_mut().for_each(strip_carriage_returns),
        Json::Object(fields) => fields.values_mut().for_each(strip_carriage_returns),
        _ => {}
    }
}

fn lines(before: &str, after: &str, context: Option<usize>) -> String {
    if before == after {
        return "  (all that differs is suppressed)\n".into();
    }
    let diff = TextDiff::configure().timeout(TIMEOUT).diff_lines(before, after);
    let groups = context.map_or_else(|| vec![diff.ops().to_vec()], |context| diff.grouped_ops(context));
    let line = |change: similar::Change<&str>| {
        let text = change.value().trim_end_matches('\n');
        match change.tag() {
            ChangeTag::Delete => format!("{}\n", style(format!("- {text}")).red()),
            ChangeTag::Insert => format!("{}\n", style(format!("+ {text}")).green()),
            ChangeTag::Equal => format!("  {text}\n"),
        }
    };
    let group = |ops: &Vec<_>| ops.iter().flat_map(|op| diff.iter_changes(op)).map(line).collect::<String>();
    groups.iter().map(group).collect::<Vec<_>>().join("...\n")
}
