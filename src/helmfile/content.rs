//! Whether two declarations deploy the same release. What cannot be shown to be the same counts as different.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use lazy_regex::regex_replace_all;

use super::inputs::{Effects, Inputs, is_template, parse_map};
use super::values::ReleaseValues;
use crate::diagnostic::Source;
use crate::model::schema::{HELM_DEFAULTS, RELEASE};
use crate::model::{Event, Release};
use crate::value::{Merge, Value};
use crate::yaml::{self, Data, Dialect, Node};
use crate::{chart, fetch, paths};

/// These say which release it is, when it runs or how it is shown, or count through another key.
const IGNORED: [&str; 16] = [
    "name",
    "namespace",
    "kubeContext",
    "needs",
    "condition",
    "installed",
    "chartPath",
    "directory",
    "valuesPathPrefix",
    "missingFileHandler",
    "missingFileHandlerConfig",
    "unitTests",
    "suppressDiff",
    "suppressOutputLineRegex",
    "diffArgs",
    "templateArgs",
];
const FILE_LISTS: [&str; 5] = ["values", "secrets", "jsonPatches", "strategicMergePatches", "transformers"];
/// Helm's defaults, where they are not false or empty.
const DEFAULTS: [(&str, &str); 3] = [("createNamespace", "true"), ("historyMax", "10"), ("timeout", "300")];

/// The keys in which they differ. It reads local files, but runs no command and looks up no secret.
pub fn differences(first: &Release, second: &Release) -> Vec<&'static str> {
    if !first.installed || !second.installed {
        return Vec::from_iter((first.installed != second.installed).then_some("installed"));
    }
    let (first, second) = (Declaration(first, Paths::Absolute), Declaration(second, Paths::Absolute));
    let differs = |key: &&str| match *key {
        "chart" => first.chart() != second.chart(),
        "version" => first.version() != second.version(),
        "labels" => first.synced_labels() != second.synced_labels(),
        key if IGNORED.contains(&key) => false,
        key if FILE_LISTS.contains(&key) => {
            first.sources(key) != second.sources(key)
                && first.contents(key).is_none_or(|contents| Some(contents) != second.contents(key))
        }
        key => first.setting(key) != second.setting(key),
    };
    let keys: BTreeSet<_> =
        RELEASE.keys().chain(HELM_DEFAULTS.keys()).chain([Release::MANIFESTS_KEY]).collect();
    keys.into_iter().filter(differs).collect()
}

/// What a release says beside its name, place, labels, needs, hooks, values and patches. Defaults are left out.
pub fn settings_of(release: &Release) -> Vec<(&'static str, Value)> {
    const SAID_ELSEWHERE: [&str; 8] =
        ["chart", "version", "labels", "hooks", "set", "setString", "env", "inherit"];
    let declaration = Declaration(release, Paths::Portable);
    let chart =
        (!release.is_manifest_set()).then(|| ("chart", declaration.locate_chart(&release.chart).into()));
    let version = declaration.version().map(|version| ("version", version.into()));
    let keys: BTreeSet<_> = RELEASE.keys().chain(HELM_DEFAULTS.keys()).collect();
    let is_setting = |key: &&str| {
        !key.ends_with("Template") && ![&IGNORED[..], &FILE_LISTS, &SAID_ELSEWHERE].concat().contains(key)
    };
    let others = keys.into_iter().filter(is_setting).filter_map(|key| Some((key, declaration.setting(key)?)));
    chart.into_iter().chain(version).chain(others).collect()
}

#[derive(Clone, Copy)]
enum Paths {
    Absolute,
    Portable,
}

/// Describes a release's keys as values that do not depend on where it is declared.
#[derive(Clone, Copy)]
struct Declaration<'a>(&'a Release, Paths);

impl Declaration<'_> {
    fn path(self, name: &str) -> PathBuf {
        paths::join(&self.0.file.dir, name)
    }

    fn absolute(self, name: &str) -> String {
        match self.1 {
            _ if fetch::is_remote(name) => name.into(),
            Paths::Portable if !name.starts_with('/') => paths::portable(&self.path(name)),
            _ => self.path(name).to_string_lossy().into(),
        }
    }

    fn locate_chart(self, name: &str) -> String {
        if name.starts_with('.') || self.path(name).exists() {
            return self.absolute(name);
        }
        let in_repository = name.split_once('/').and_then(|(repository, rest)| {
            let url = self.0.file.repositories().find(|one| one.name() == repository)?.url();
            Some(format!("{}/{rest}", url.trim_end_matches('/')))
        });
        in_repository.as_deref().unwrap_or(name).trim_start_matches("oci://").into()
    }

    fn chart(self) -> (String, Option<Value>) {
        let folder = self.path(&self.0.chart);
        let has_templates =
            chart::is_bare_folder(&folder) && !paths::glob_readable(&folder, "**/*.gotmpl").is_empty();
        (self.locate_chart(&self.0.chart), has_templates.then(|| self.template_data()))
    }

    fn version(self) -> Option<String> {
        chart::pinned_version(self.0).or_else(|| self.0.spec.text("version").map(str::to_owned))
    }

    fn synced_labels(self) -> Option<Value> {
        (self.0.flag("syncReleaseLabels") == Some(true)).then(|| self.labels())
    }

    fn labels(self) -> Value {
        Value::map(self.0.labels.iter().map(|(key, value)| (key.as_str(), value.as_str())))
    }

    /// What a template can see, beside the keys that are compared anyway.
    fn template_data(self) -> Value {
        let (file, environment) = (&self.0.file, &self.0.file.environment);
        let names = [&environment.name, &environment.kube_context].map(|name| Value::from(name.as_str()));
        Value::list(names.into_iter().chain([file.values.clone(), environment.values.clone(), self.labels()]))
    }

    /// `None` where it has its default.
    fn setting(self, key: &str) -> Option<Value> {
        let owner = if HELM_DEFAULTS.shape_of(key).is_some() { self.0.settings(key) } else { &self.0.spec };
        let node = owner.get(key)?;
        let default = DEFAULTS.iter().find(|(known, _)| *known == key).map_or("false", |(_, text)| text);
        let is_default = match &node.data {
            Data::Scalar { .. } => {
                owner.text(key).is_none() || node.to_value().scalar_text().as_deref() == Some(default)
            }
            _ => node.items().is_empty() && node.entries().is_empty(),
        };
        (!is_default).then(|| self.resolved(key, node))
    }

    /// With the paths in it made absolute.
    fn resolved(self, key: &str, node: &Node) -> Value {
        match (&node.data, node.as_text()) {
            _ if key == "objects" => node.to_value(),
            (Data::List(items), _) => Value::list(items.iter().map(|item| self.resolved(key, item))),
            (Data::Map(entries), _) => Value::map(
                entries.iter().map(|entry| (entry.key.clone(), self.resolved(&entry.key, &entry.value))),
            ),
            (_, Some(text)) => match key {
                "chart" => self.locate_chart(text),
                "file" | "files" | "filename" | "kustomize" | "keyring" => self.absolute(text),
                "command" | "postRenderer" if text.contains('/') => self.absolute(text),
                _ => self.with_absolute_references(text),
            }
            .into(),
            _ => Value::Null,
        }
    }

    fn with_absolute_references(self, text: &str) -> String {
        regex_replace_all!(
            r"(ref\+(?:file|sops|tfstate)://)([^#?+\s]+)",
            text,
            |_, scheme: &str, name: &str| { format!("{scheme}{}", self.path(name).display()) }
        )
        .into()
    }

    fn data(self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.with_absolute_references(text).into(),
            Value::List(items) => Value::list(items.iter().map(|item| self.data(item))),
            Value::Map(map) => Value::map(map.iter().map(|(key, value)| (key.clone(), self.data(value)))),
            other => other.clone(),
        }
    }

    /// A patch's `path` may name a file beside the helmfile, or one in the chart.
    fn patch(self, patch: &Value) -> Value {
        let mut patch = self.data(patch);
        if let Some(name) = patch.get("path").and_then(Value::as_str).filter(|name| self.path(name).exists())
        {
            let path = self.absolute(name);
            patch.make_map().insert("path".into(), path.into());
        }
        patch
    }

    fn file_name(self, key: &str, entry: &Node) -> String {
        let prefix = self.0.spec.text("valuesPathPrefix").filter(|_| matches!(key, "values" | "secrets"));
        self.absolute(&format!("{}{}", prefix.unwrap_or_default(), entry.as_text().unwrap_or_default()))
    }

    /// The entries of a list of files and maps, each with all that its content depends on.
    fn sources(self, key: &str) -> Vec<Value> {
        let source = |entry: &Node| match &entry.data {
            Data::Late(function) => Value::Int(*function as i64),
            Data::Map(_) if key == "values" => self.data(&entry.to_value()),
            Data::Map(_) => self.patch(&entry.to_value()),
            _ => {
                let name = self.file_name(key, entry);
                let data = (name.contains(".gotmpl")
                    || name.contains(".rhai")
                    || paths::is_pattern(&name) && !fetch::is_remote(&name))
                .then(|| self.template_data());
                // The paths inside a file start from the helmfile that names it.
                let inner = Source::read(Path::new(&name)).ok().map(|file| self.inner_paths(key, &file.text));
                Value::list([name.into(), data.unwrap_or_default(), inner.unwrap_or_default()])
            }
        };
        self.0.spec.items_of(key).iter().map(source).collect()
    }

    fn inner_paths(self, key: &str, text: &str) -> Value {
        let may_name_file = matches!(key, "jsonPatches" | "transformers") && text.contains("path:");
        if may_name_file { self.absolute(".") } else { self.with_absolute_references(text) }.into()
    }

    /// What the entries hold. `None` if that is not known before the run.
    fn contents(self, key: &str) -> Option<Value> {
        let hooks = [&self.0.spec, &self.0.file.spec].into_iter().flat_map(|owner| owner.items_of("hooks"));
        let may_rewrite_files =
            hooks.flat_map(|hook| hook.texts("events")).any(|name| name == Event::Prepare.name());
        let inputs = Inputs::default();
        let effects = Effects::inert(&inputs);
        let values = ReleaseValues::without_late(self.0, &effects);
        let (mut merged, mut listed) = (Value::empty_map(), Vec::new());
        for entry in self.0.spec.items_of(key) {
            let source = match &entry.data {
                Data::Map(_) => Source::new("", yaml::to_string(&entry.to_value())),
                Data::Late(_) => return None,
                _ if may_rewrite_files || entry.as_text().is_some_and(crate::model::is_script) => {
                    return None;
                }
                _ => inputs.read(Path::new(&self.file_name(key, entry))).ok()?,
            };
            match key {
                "secrets" if is_template(&source.path) => return None,
                "secrets" => listed.push(source.text.as_str().into()),
                "values" => {
                    let layer = parse_map(&values.render(source).ok()?, Dialect::Kubernetes).ok()?;
                    merged.merge(&self.data(&layer), Merge::Replace);
                }
                _ => {
                    let patches =
                        yaml::parse_documents(&values.render(source).ok()?.whole(), Dialect::Kubernetes);
                    listed.extend(patches.ok()?.iter().map(|patch| self.patch(&patch.to_value())));
                }
            }
        }
        Some(if key == "values" { merged } else { Value::list(listed) })
    }
}
