//! All that the project says of an item beside its values, as data that is the same in every checkout.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::{Map, Value as Json, json};

use crate::diagnostic::Result;
use crate::helmfile::{self, ReleaseValues};
use crate::hooks::CommandHook;
use crate::model::{Event, Release, StateFile};
use crate::plan::Item;
use crate::render::digest;
use crate::run::{Run, RunRelease};
use crate::yaml::{Data, Node};
use crate::{paths, redact};

pub type Settings = Map<String, Json>;

pub fn of_item(run: &Run, index: usize) -> Settings {
    let item = &run.plan.items[index];
    let mut all = match item {
        Item::Release(release) => of_release(run, release),
        Item::External(external) => without_empty([("version", json!(external.version))]),
        Item::Task(task) => without_empty([
            ("function", function(run, task.function)),
            ("files", named_files(run, task.function)),
        ]),
    };
    let is_own = |key: &&String| !["name", "namespace", "chart"].contains(&key.as_str());
    let labels: Settings =
        item.labels().keys().filter(is_own).map(|key| (key.clone(), json!(item.labels()[key]))).collect();
    // What is in the same namespace or context goes without them, so that environments compare.
    let needs = run.plan.needs_of(index).iter().map(|need| {
        let (own, mut other) = (item.address(), run.plan.items[*need].address());
        if other.context == own.context {
            other.context.clear();
            other.namespace = Some(other.namespace).filter(|name| *name != own.namespace).unwrap_or_default();
        }
        other.to_string()
    });
    all.extend(without_empty([("labels", labels.into()), ("needs", needs.sorted().dedup().collect())]));
    all
}

fn of_release(run: &Run, release: &Release) -> Settings {
    let mut all: Settings = helmfile::settings_of(release)
        .into_iter()
        .map(|(key, value)| (key.into(), value.to_json()))
        .collect();
    let in_script = run.script.hooks.of(release).map(|hook| {
        let mut described = without_empty([
            ("events", json!([hook.event.name()])),
            ("onlyChanged", json!(hook.only_changed.then_some(true))),
            ("files", if hook.event.deploys() { named_files(run, hook.function) } else { Json::Null }),
        ]);
        described.insert("function".into(), function(run, hook.function));
        described.into()
    });
    all.extend(without_empty([
        ("hooks", hooks(&release.spec, &release.file).chain(in_script).collect()),
        ("policies", run.script.policies.of(release).map(|one| function(run, *one)).collect()),
        ("protected", json!(run.script.protected.of(release).next().map(|()| true))),
    ]));
    all
}

/// The hooks of the files, and a script's `on_start` and `on_finish`.
pub fn of_project(run: &Run) -> Settings {
    let of_files = run.project.files.iter().flat_map(|file| hooks(&file.spec, file));
    let of_scripts = run.script.run_hooks.iter().map(|hook| {
        without_empty([
            ("events", json!([hook.phase.name()])),
            ("function", function(run, hook.function)),
            ("files", named_files(run, hook.function)),
        ])
        .into()
    });
    without_empty([("hooks", of_files.chain(of_scripts).collect())])
}

/// For where the objects, which would show what they do, are not rendered.
pub fn patches(item: &RunRelease) -> Result<Settings> {
    let RunRelease { run, release, .. } = item;
    let files = item.read_values(|values| values.patches())?;
    let texts =
        |all: &[std::sync::Arc<str>]| all.iter().map(|text| Json::from(redact::hide_written(text))).collect();
    Ok(without_empty([
        ("jsonPatches", texts(&files.json)),
        ("strategicMergePatches", texts(&files.strategic_merge)),
        ("transformers", texts(&files.transformers)),
        ("patches", run.script.patches.of(release).map(|one| function(run, *one)).collect()),
    ]))
}

/// For where the values are not known in full: what they are made from.
pub fn sources_of_values(run: &Run, release: &Release) -> Settings {
    let late = release.spec.items_of("values").iter().filter_map(|entry| match entry.data {
        Data::Late(number) => Some(function(run, number)),
        _ => None,
    });
    let code = ReleaseValues::named_files(release)
        .into_iter()
        .filter(|path| crate::model::is_script(path) || helmfile::is_template(path));
    without_empty([("lateValues", late.collect()), ("valuesFiles", file_digests(code))])
}

fn hooks<'a>(owner: &'a Node, file: &'a StateFile) -> impl Iterator<Item = Json> {
    owner.items_of("hooks").iter().map(|hook| {
        let mut described = hook.to_value().to_json();
        let deploys = |event: &Event| {
            event.deploys() && CommandHook::all(owner, *event).iter().any(|one| std::ptr::eq(one.0, hook))
        };
        // A `prepare` hook has run by now, and the files that it names may be what it writes.
        let names = [
            hook.get("command"),
            hook.get("script"),
            hook.get("kubectlApply").and_then(|apply| apply.get("filename")),
        ];
        let names = names.into_iter().flatten().chain(hook.items_of("args")).filter_map(Node::as_text);
        let names = names.filter(|_| Event::ALL.iter().any(deploys));
        let more = without_empty([
            ("runsIn", json!(Some(paths::portable(&file.dir)).filter(|dir| !dir.is_empty()))),
            ("files", file_digests(names.flat_map(|name| files_named(&file.dir, name)))),
        ]);
        json_patch::merge(&mut described, &more.into());
        described
    })
}

/// What a function's strings name, such as the manifests that it applies and the programs that it runs.
fn named_files(run: &Run, number: usize) -> Json {
    let function = &run.script.functions[&number];
    let (code, captured) = function.definition();
    let literals = lazy_regex::regex!(r#""((?:\\.|[^"\\])*)""#).captures_iter(&code);
    let mut names: Vec<_> = literals.map(|found| found[1].to_owned()).collect();
    captured.iter().for_each(|value| value.for_each_string(&mut |text| names.push(text.into())));
    file_digests(names.iter().unique().flat_map(|name| files_named(function.dir(), name)))
}

/// That file, or the manifests in that folder. Nothing if it is one of the machine's own, or holds `dir` itself.
fn files_named(dir: &Path, name: &str) -> Vec<PathBuf> {
    let path = paths::join(dir, name);
    if (name.starts_with('/') && !path.starts_with(paths::working_dir())) || dir.starts_with(&path) {
        return vec![];
    }
    let is_wanted = |entry: &walkdir::DirEntry| {
        entry.depth() == 0
            || entry
                .path()
                .extension()
                .is_some_and(|ending| ending == "yaml" || ending == "yml" || ending == "json")
    };
    walkdir::WalkDir::new(path)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .filter(is_wanted)
        .map(walkdir::DirEntry::into_path)
        .collect()
}

/// Not their texts, which may be secret.
fn file_digests(paths: impl Iterator<Item = PathBuf>) -> Json {
    let of = |path: PathBuf| {
        let text = String::from_utf8_lossy(&std::fs::read(&path).ok()?).replace("\r\n", "\n");
        Some((paths::portable(&path), Json::from(&digest([&*text])[..12])))
    };
    Json::Object(paths.filter(|path| path.is_file()).filter_map(of).collect())
}

fn function(run: &Run, number: usize) -> Json {
    let (code, captured) = run.script.functions[&number].definition();
    captured.iter().for_each(|value| redact::register_passwords_in("", value));
    let captured = captured.iter().map(|value| value.to_json()).collect();
    without_empty([("code", redact::hide_written(&code).into()), ("captured", captured)]).into()
}

fn without_empty<const N: usize>(fields: [(&str, Json); N]) -> Settings {
    let is_empty = |value: &Json| value.is_null() || [json!([]), json!({}), json!("")].contains(value);
    fields.into_iter().filter(|(_, value)| !is_empty(value)).map(|(key, value)| (key.into(), value)).collect()
}
