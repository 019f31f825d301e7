//! `build`: each file as plain Helmfile YAML, which loads again.

use std::collections::HashMap;
use std::sync::Arc;

use super::scripted;
use crate::cli::flags::Global;
use crate::cli::session::{Request, with_run};
use crate::cli::{Exit, output};
use crate::diagnostic::Result;
use crate::execute;
use crate::helmfile::DEFAULT_ENVIRONMENT;
use crate::log;
use crate::model::{Environment, Need, ReleaseId, StateFile};
use crate::plan::{Plan, Purpose};
use crate::run::{Run, RunRelease};
use crate::value::{Key, Merge, Value};
use crate::yaml::{self, Data, Entry, Node};

#[derive(clap::Args)]
pub struct Build {
    /// Replace the name of each values file with its content
    #[arg(long)]
    embed_values: bool,
    /// If plain YAML cannot express all of a script, print the rest and warn instead of failing
    #[arg(long)]
    allow_incomplete: bool,
}

impl Build {
    pub fn run(self, global: &Global) -> Result<Exit> {
        with_run(global, Request::new("build", Purpose::Describe), |run| {
            let embed = self.embed_values;
            match scripted::beyond_yaml(run, embed) {
                Some(lost) if self.allow_incomplete => log::warn(&lost),
                Some(lost) => return Err(lost.help("pass --allow-incomplete to print the rest")),
                None => {}
            }
            let work = move |item| built_release(&item, embed).map(list_item);
            execute::with_prepare_hooks(run, || print_files(run, execute::describe(run, work)?))?;
            Ok(Exit::Success)
        })
    }
}

/// Prints every file, with those of its `releases` that are given.
pub fn print_files(run: &Run, releases: impl IntoIterator<Item = (usize, String)>) -> Result<()> {
    let mut by_file: HashMap<_, String> = HashMap::new();
    for (index, text) in releases {
        by_file
            .entry(Arc::as_ptr(run.plan.items[index].file()))
            .or_insert_with(|| "releases:\n".into())
            .push_str(&text);
    }
    run.project.files.iter().try_for_each(|file| {
        output::print_verbatim(&document(file, &by_file.remove(&Arc::as_ptr(file)).unwrap_or_default()))
    })
}

/// A map whose keys keep their order.
pub type Fields = Vec<(Key, Value)>;

fn to_yaml(fields: Fields) -> String {
    fields.into_iter().map(|field| yaml::to_string(&Value::map([field]))).collect()
}

/// A release as an item of the list `releases`.
pub fn list_item(fields: Fields) -> String {
    let text = to_yaml(fields);
    let indented = text.split_inclusive('\n').enumerate().flat_map(|(number, line)| match (number, line) {
        (0, _) => ["  - ", line],
        (_, "\n") => ["", line],
        _ => ["    ", line],
    });
    indented.collect()
}

fn document(file: &StateFile, releases: &str) -> String {
    const WRITTEN_APART: [&str; 6] =
        ["filepath", "helmBinary", "kustomizeBinary", "releases", "templates", "renderedvalues"];
    let name = file.name().to_string_lossy();
    let programs = [
        ("filepath", &*name),
        ("helmBinary", file.helm_binary()),
        ("kustomizeBinary", file.kustomize_binary()),
    ];
    let own = file.spec.entries().iter().filter(|entry| !WRITTEN_APART.contains(&&*entry.key));
    let mut head: Fields =
        programs.into_iter().map(|(key, text)| (key.into(), text.into())).chain(own.map(field)).collect();
    if let Some(environments) = environments(file) {
        set(&mut head, "environments", environments);
    }
    let templates = file.spec.get("templates").map_or_else(Value::empty_map, Node::to_value);
    let tail = vec![("templates".into(), templates), ("renderedvalues".into(), file.values.clone())];
    format!("---\n#  Source: {}\n\n{}{releases}{}", file.path.display(), to_yaml(head), to_yaml(tail))
}

/// Where the file's own `environments` do not give its context and values: it is a script's, or has them from a parent.
fn environments(file: &StateFile) -> Option<Value> {
    let Environment { name, kube_context, .. } = &file.environment;
    let is_declared = file.spec.get("environments").is_some_and(|all| all.get(name).is_some());
    let has_values = file.values.as_map().is_some_and(|values| !values.is_empty());
    let is_implied =
        name == DEFAULT_ENVIRONMENT && kube_context.is_empty() && !(file.is_script() && has_values);
    let context = (!kube_context.is_empty()).then(|| ("kubeContext", kube_context.as_str().into()));
    let own = Value::map(
        context.into_iter().chain(has_values.then(|| ("values", Value::list([file.values.clone()])))),
    );
    let others = file.spec.get("environments").map_or_else(Value::empty_map, Node::to_value);
    (!is_declared && !is_implied).then(|| others.merged(&Value::map([(name.as_str(), own)]), Merge::Replace))
}

fn field(entry: &Entry) -> (Key, Value) {
    (entry.key.clone(), entry.value.to_value())
}

pub fn set(fields: &mut Fields, key: &str, value: Value) {
    match fields.iter_mut().find(|(known, _)| &**known == key) {
        Some((_, old)) => *old = value,
        None => fields.push((key.into(), value)),
    }
}

pub fn built_release(item: &RunRelease, embed_values: bool) -> Result<Fields> {
    let RunRelease { run, index, release, .. } = item;
    let mut built: Fields =
        release.spec.entries().iter().filter(|entry| &*entry.key != "crds").map(field).collect();
    set(
        &mut built,
        "labels",
        Value::map(release.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()))),
    );
    for key in ["set", "setString", "env"].into_iter().filter(|key| release.spec.get(key).is_some()) {
        set(&mut built, key, Value::list(release.spec.items_of(key).iter().map(built_set)));
    }
    if let Some(version) = run.services.charts.locked_version(release)? {
        set(&mut built, "version", version.into());
    }
    if !release.needs.is_empty() {
        // A task or an external release has no form in YAML, so a need of one would keep the output from loading.
        let targets = run.plan.needs_of(*index).iter().map(|target| &run.plan.items[*target]);
        let others: Vec<_> = targets.filter(|item| item.release().is_none()).collect();
        let is_other = |name: &String| others.iter().any(|item| item.address().matches(name));
        set(
            &mut built,
            "needs",
            Value::list(written_needs(&run.plan, *index).into_iter().filter(|name| !is_other(name))),
        );
    }
    if embed_values {
        for key in ["values", "secrets"].into_iter().filter(|key| release.spec.get(key).is_some()) {
            set(&mut built, key, Value::list(item.read_values(|values| values.embedded(key))?));
        }
    } else if release.has_late_values() {
        let early = release.spec.items_of("values").iter().filter(|item| !matches!(item.data, Data::Late(_)));
        set(&mut built, "values", Value::list(early.map(Node::to_value)));
    }
    Ok(built)
}

/// Helmfile leaves out what is empty, and keeps the text of each of `values`.
fn built_set(entry: &Node) -> Value {
    let item = |item: &Node| item.as_text().map_or_else(|| item.to_value(), Value::from);
    let present = entry.entries().iter().filter_map(|Entry { key, value, .. }| match value.items() {
        [] => Some((key.clone(), entry.text(key)?.into())),
        items => Some((key.clone(), Value::list(items.iter().map(item)))),
    });
    Value::map(present)
}

/// An item's needs as Helmfile writes them: what a need leaves out is as in the release that has it.
pub fn written_needs(plan: &Plan, index: usize) -> Vec<String> {
    let spell = |need: &Need| {
        let is_task = |target: &usize| plan.items[*target].task().is_some_and(|task| task.name == need.text);
        let Some(release) = plan.items[index].release().filter(|_| !plan.needs_of(index).iter().any(is_task))
        else {
            return need.text.clone();
        };
        let context = need.context.as_deref().or(release.spec.text("kubeContext")).unwrap_or_default().into();
        // A bare name may have found its release in another namespace.
        let targets = plan.needs_of(index).iter().map(|target| plan.items[*target].address());
        let found = targets.filter(|target| target.name == need.name).map(|target| target.namespace);
        let found = found.min_by_key(|namespace| *namespace != release.id.namespace);
        let namespace = need.namespace.clone().or(found).unwrap_or_else(|| release.id.namespace.clone());
        ReleaseId { context, namespace, name: need.name.clone() }.to_string()
    };
    plan.items[index].needs().iter().map(spell).collect()
}
