//! Why a release is in the run, or out of it.

use regex::Regex;

use crate::diagnostic::{Diagnostic, Result, Source};
use crate::helmfile::is_template;
use crate::model::{LeftOut, Omission, Selector};
use crate::paths;
use crate::plan::Item;
use crate::run::Run;

pub fn verdict(run: &Run, index: usize) -> &'static str {
    match (run.plan.graph.is_work(index), run.plan.items[index].is_wanted()) {
        (true, true) => "In this run",
        (true, false) => "In this run, to be uninstalled",
        (false, _) => "Not in this run",
    }
}

pub fn reasons(run: &Run, index: usize) -> Result<Vec<String>> {
    let (plan, item) = (&run.plan, &run.plan.items[index]);
    let (selectors, labels) = (&item.file().selectors, item.labels());
    let mut qualifies = Selector::any_matches(selectors, labels);
    let mut reasons = match selectors.iter().find(|selector| selector.matches(labels)) {
        Some(selector) => vec![format!("it matches the selector `{selector}`{}", source_of(selector))],
        None if qualifies => vec!["no selector narrows its file".into()],
        None => selectors.iter().map(|selector| mismatch(selector, item)).collect(),
    };
    if let Some(release) = item.release() {
        if let Some(condition) = release.spec.text("condition") {
            let (holds, place) = (release.enabled()?, release.spec.span_of("condition"));
            reasons.push(format!("its condition `{condition}` ({place}) is {holds}"));
            qualifies &= holds;
        }
        if !release.installed {
            reasons.push(format!("it has `installed: false` ({})", release.spec.span_of("installed")));
        }
    }
    let is_selected = plan.graph.is_work(index);
    for other in
        plan.selected().into_iter().filter(|other| !qualifies && plan.needs_of(*other).contains(&index))
    {
        let other = &plan.items[other];
        let need = other.needs().iter().find(|need| need.name == item.name());
        let needs = format!("`{}` needs it ({})", other.id(), need.map_or(other.span(), |need| &need.span));
        reasons.push(match (is_selected, item) {
            (true, Item::Task(_) | Item::External(_)) => format!("{needs}, which brings it in"),
            (true, _) => format!("{needs}, and --include-needs brings it in"),
            (false, _) => format!("{needs}, so --include-needs would bring it in"),
        });
    }
    Ok(reasons)
}

fn mismatch(selector: &Selector, item: &Item) -> String {
    let text = selector.to_string();
    let fails = |term: &&str| Selector::parse(term).is_ok_and(|term| !term.matches(item.labels()));
    let labels = text.split(',').filter(fails).filter_map(|term| term.split(['!', '=']).next());
    let labels = labels.map(|key| match item.labels().get(key) {
        Some(value) => format!("its `{key}` is `{value}`"),
        None => format!("it has no label `{key}`"),
    });
    let why = labels.collect::<Vec<_>>().join(" and ");
    format!("it does not match the selector `{text}`{}: {why}", source_of(selector))
}

/// The place of a selector that an entry of `helmfiles` gives.
fn source_of(selector: &Selector) -> String {
    selector.entry().map(|place| format!(" ({place})")).unwrap_or_default()
}

fn why_left_out(file: &LeftOut, environment: &str) -> String {
    let path = paths::show(&file.path);
    match file.reason {
        Omission::Missing | Omission::Stale => file.to_string(),
        Omission::Selector => format!(
            "{path} is left out: the selectors of its `helmfiles` entry contradict the command line's"
        ),
        Omission::Environment => format!(
            "{path} is left out in the environment `{environment}`: it lacks it, or a policy skips it"
        ),
    }
}

/// For a name that no loaded release has: the places that spell it out, each with why it does not count.
pub fn undeclared(run: &Run, name: &str, environment: &str) -> Result<Vec<(String, String)>> {
    let bare = name.rsplit('/').next().unwrap_or(name);
    let pattern =
        Regex::new(&format!(r#"(?m)^[^#\n]*\bname: *["']?{}["']? *(?:[,}}#].*)?$"#, regex::escape(bare)));
    let place_in = |path: &std::path::Path| {
        let source = Source::read(path).ok()?;
        let start = source.text.find("releases:")?;
        Some(source.span(pattern.as_ref().ok()?.find_at(&source.text, start)?.range()).to_string())
    };
    let project = &run.project;
    let left_out = project
        .left_out
        .iter()
        .filter_map(|file| Some((place_in(&file.path)?, why_left_out(file, environment))));
    let is_loaded = project.releases.iter().any(|release| release.id.name == bare);
    let templates = project.files.iter().filter(|file| !is_loaded && is_template(&file.path));
    let unrendered = templates.filter_map(|file| {
        Some((
            place_in(&file.path)?,
            format!("the template renders no such release in the environment `{environment}`"),
        ))
    });
    let found: Vec<_> = left_out.chain(unrendered).collect();
    if !found.is_empty() {
        return Ok(found);
    }
    let error = Diagnostic::new(format!("there is no release `{name}` in the environment `{environment}`"));
    let error =
        project.left_out.iter().fold(error, |error, file| error.note(why_left_out(file, environment)));
    Err(error.suggest(bare, run.plan.items.iter().map(Item::name)))
}
