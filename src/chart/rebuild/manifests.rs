//! Finished YAML, and the chart that hands it to helm untouched.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use serde_json::Value as Json;

use super::namespace;
use crate::chart::files::{self, Files};
use crate::chart::{RenderFile, Tree};
use crate::diagnostic::{Diagnostic, ErrorKind, Result, Source};
use crate::object::{self, Document, crd, is_in_crds_folder};
use crate::value::Value;
use crate::yaml::{self, Dialect};
use crate::{cluster, paths};

pub const PATCHED: &str = "templates/patched_resources.yaml";
pub const PATCHED_CRDS: &str = "crds/patched_crds.yaml";

/// The subchart that holds the texts. Helm leaves subcharts out of its record, which would otherwise hold each twice.
const STORE: &str = "rrun-manifests";
/// Helm deletes `<no value>` from what a template prints, in one pass, which leaves one of two nested ones.
const KEEP_NO_VALUE: &str = r#"replace "<no value>" "<no <no value>value>""#;

/// Texts by their paths in a chart.
#[derive(Default)]
pub struct Manifests(pub BTreeMap<String, Arc<Source>>);

impl Manifests {
    /// The YAML and JSON files at any depth. Only those named `.gotmpl` are rendered.
    pub fn of_folder(folder: &Path, render: RenderFile) -> Result<Self> {
        let mut found = BTreeMap::new();
        for (name, bytes) in Files::read(folder)?.0 {
            let (path, plain) = (folder.join(&name), name.strip_suffix(".gotmpl").unwrap_or(&name));
            // Helm takes a file that begins with `_` for a partial.
            let is_hidden =
                plain.starts_with('.') || plain.rsplit('/').next().is_some_and(|file| file.starts_with('_'));
            let read = || {
                if plain == name {
                    Source::decode(&path, &bytes)
                } else {
                    Ok(Source::new(&path, render(&path)?))
                }
            };
            let (mut stored, source) = match plain.rsplit_once('.').filter(|_| !is_hidden) {
                Some((_, "yaml" | "yml")) => {
                    let source = read()?;
                    yaml::parse_documents(&source.whole(), Dialect::Kubernetes)?;
                    (format!("templates/{plain}"), source)
                }
                _ if !object::is_manifest(&path, &bytes) => continue,
                Some((_, "json")) => {
                    let objects = cluster::parse_objects(&read()?)?;
                    let texts = objects
                        .iter()
                        .map(|object| format!("---\n{}", yaml::to_string(&Value::from(object))));
                    (format!("templates/{plain}.yaml"), Source::new(&path, texts.collect::<String>()))
                }
                _ => {
                    let shown = paths::show(&path);
                    return Err(Diagnostic::new(format!("{shown} holds Kubernetes objects, but its name would leave it out"))
                        .help("to deploy it, end its name in .yaml, .yml or .json, and do not begin it with `_` or `.`")
                        .help(format!("to leave it out, list it in {}", paths::show(&folder.join(".helmignore")))).with_kind(ErrorKind::Refused));
                }
            };
            // `a.yaml` and `a.yaml.gotmpl` both count.
            while found.contains_key(&stored) {
                stored += ".yaml";
            }
            found.insert(stored, source);
        }
        if found.is_empty() {
            let message = format!(
                "{} holds no Chart.yaml, no kustomization.yaml and no manifests",
                paths::show(folder)
            );
            return Err(Diagnostic::new(message));
        }
        Ok(Self(found))
    }

    /// Joins the documents of each path into one file.
    pub fn of_documents<'a>(documents: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut texts = BTreeMap::<&str, String>::new();
        for (path, body) in documents {
            *texts.entry(path).or_default() += &format!("---\n{body}\n");
        }
        Self(texts.into_iter().map(|(path, text)| (path.into(), Source::new(path, text))).collect())
    }

    pub fn of_objects(documents: &[Document]) -> Self {
        Self::of_documents(documents.iter().map(|one| (&*one.source, body(one))))
    }

    pub fn default_namespace(&mut self, name: &str) -> Result<()> {
        for source in self.0.values_mut() {
            *source = Source::new(&source.path, namespace::fill_in(source, name)?);
        }
        Ok(())
    }

    /// Lays out kustomize's output. What came from a `crds` folder goes back there, and the rest is the release's.
    pub fn replaced_by(&self, patched: &str) -> Self {
        let (mut in_crds, mut templated) = (BTreeMap::new(), BTreeSet::new());
        for (path, source) in &self.0 {
            for document in object::split(&source.text) {
                match is_in_crds_folder(path) {
                    true => _ = in_crds.insert(kind_and_name(&document.object), path.as_str()),
                    false => _ = templated.insert(kind_and_name(&document.object)),
                }
            }
        }
        let templates_crds = templated.iter().any(|(kind, _)| kind == "CustomResourceDefinition");
        let path_of = |object: &Json| match kind_and_name(object) {
            id if templated.contains(&id) => PATCHED,
            id if let Some(path) = in_crds.get(&id) => path,
            // A patch has renamed it, and it can only have come from `crds`.
            _ if crd::is_crd(object) && !templates_crds => PATCHED_CRDS,
            _ => PATCHED,
        };
        let documents = object::split(patched);
        Self::of_documents(documents.iter().map(|one| (path_of(&one.object), body(one))))
    }

    /// A chart with the name, version and default values of `original`, whose templates print these texts.
    pub fn into_chart(self, original: &Tree, notes: &str) -> Result<Files> {
        let mut files = BTreeMap::new();
        if let Some(written) = original.file("Chart.yaml") {
            let mut metadata = files::parse("Chart.yaml".as_ref(), written)?.to_value();
            let store = Value::map([("name", STORE), ("version", "0.0.0")]);
            metadata
                .make_map()
                .extend([("apiVersion".into(), "v2".into()), ("dependencies".into(), Value::list([store]))]);
            files.insert("Chart.yaml".to_owned(), yaml::to_string(&metadata).into_bytes());
        }
        files.extend(original.file("values.yaml").map(|values| ("values.yaml".into(), values.to_vec())));
        declare_subcharts(&format!("charts/{STORE}/"), &mut files);
        let notes = (!notes.is_empty()).then(|| ("templates/NOTES.txt".to_owned(), notes));
        for (path, text) in self.0.iter().map(|(path, source)| (path.clone(), &*source.text)).chain(notes) {
            if is_in_crds_folder(&path) {
                declare_subcharts(&path, &mut files);
                files.insert(path, text.into());
            } else {
                let stored = format!("files/{path}");
                let read = format!(r#"(index .Subcharts "{STORE}").Files.Get {}"#, serde_json::json!(stored));
                files.insert(
                    format!("templates/{}", path.strip_prefix("templates/").unwrap_or(&path)),
                    format!("{{{{ {read} | {KEEP_NO_VALUE} }}}}").into(),
                );
                files.insert(format!("charts/{STORE}/{stored}"), text.into());
            }
        }
        Ok(Files(files))
    }
}

/// A subchart's `crds` stay in a subchart, which Helm leaves out of the record: large CRDs would take it past 1 MiB.
fn declare_subcharts(path: &str, files: &mut BTreeMap<String, Vec<u8>>) {
    let mut rest = path;
    while let Some((name, inside)) = rest.strip_prefix("charts/").and_then(|rest| rest.split_once('/')) {
        let metadata = serde_json::json!({"apiVersion": "v2", "name": name, "version": "0.0.0"});
        let folder = &path[..path.len() - inside.len()];
        files.insert(format!("{folder}Chart.yaml"), metadata.to_string().into());
        rest = inside;
    }
}

/// Without the namespace, which a patch or `forceNamespace` may set.
pub fn kind_and_name(object: &Json) -> (String, String) {
    (object::text(object, "/kind").into(), object::name(object).into())
}

/// A document's text as [`Manifests::of_documents`] takes it.
pub fn body(document: &Document) -> &str {
    document.text.strip_suffix('\n').unwrap_or(&document.text)
}
