//! Finished YAML, and the chart that hands it to helm untouched.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::namespace;
use crate::chart::RenderFile;
use crate::chart::files::Files;
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::paths;
use crate::yaml::{self, Dialect, Node};

/// Helm deletes `<no value>` from what a template prints, in one pass, which leaves one of two nested ones.
const KEEP_NO_VALUE: &str = r#"replace "<no value>" "<no <no value>value>""#;

/// Texts by their paths in a chart.
#[derive(Default)]
pub struct Manifests(pub BTreeMap<String, Arc<Source>>);

impl Manifests {
    /// The YAML files at any depth. Only those named `.gotmpl` are rendered.
    pub fn of_folder(folder: &Path, render: RenderFile) -> Result<Self> {
        let mut found = BTreeMap::new();
        for (name, bytes) in Files::read(folder)?.0 {
            let (path, plain) = (folder.join(&name), name.strip_suffix(".gotmpl").unwrap_or(&name));
            // Helm takes a file that begins with `_` for a partial.
            let is_partial = plain.rsplit('/').next().is_some_and(|file| file.starts_with('_'));
            if (plain.ends_with(".yaml") || plain.ends_with(".yml")) && !is_partial && !plain.starts_with('.')
            {
                let source = if plain == name {
                    Source::decode(&path, &bytes)?
                } else {
                    Source::new(&path, render(&path)?)
                };
                yaml::parse_documents(&source.whole(), Dialect::Kubernetes)?;
                found.insert(format!("templates/{plain}"), source);
            }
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

    /// Sorts what `helm template` printed back into its files.
    pub fn of_rendering(chart: &str, text: &str) -> Self {
        Self::of_documents(format!("\n{text}").split("\n---\n# Source: ").skip(1).map(|part| {
            let (path, body) = part.split_once('\n').unwrap_or((part, ""));
            (path.strip_prefix(chart).and_then(|rest| rest.strip_prefix('/')).unwrap_or(path), body)
        }))
    }

    pub fn default_namespace(&mut self, name: &str) -> Result<()> {
        for source in self.0.values_mut() {
            *source = Source::new(&source.path, namespace::fill_in(source, name)?);
        }
        Ok(())
    }

    /// Lays out kustomize's output as Helmfile does, so that helm owns the same objects after a switch:
    /// CRDs go to `crds`, unless the chart has a `templates/crds`.
    pub fn replaced_by(&self, patched: &str, wants_crds: bool) -> Result<Self> {
        let templates_crds = self.0.keys().any(|path| path.starts_with("templates/crds/"));
        let mut unwanted = BTreeSet::new();
        for (_, source) in self.0.iter().filter(|(path, _)| templates_crds && !wants_crds && is_in_crds(path))
        {
            unwanted.extend(
                yaml::parse_documents(&source.whole(), Dialect::Kubernetes)?.iter().filter_map(crd_name),
            );
        }
        let mut documents = Vec::new();
        for text in patched.split("\n---\n").filter(|text| !text.trim().is_empty()) {
            let may_be_crd = text.contains("CustomResourceDefinition");
            let document = may_be_crd
                .then(|| crate::chart::files::parse("kustomize's output".as_ref(), text.as_bytes()));
            let path = match document.transpose()?.as_ref().and_then(crd_name) {
                Some(name) if templates_crds && !unwanted.contains(&name) => {
                    "templates/crds/patched_crds.yaml"
                }
                Some(_) => "crds/patched_crds.yaml",
                None => "templates/patched_resources.yaml",
            };
            documents.push((path, text.strip_suffix('\n').unwrap_or(text)));
        }
        Ok(Self::of_documents(documents))
    }

    /// A chart with the name, version and default values of `original`, whose templates print these texts.
    pub fn into_chart(self, original: &Files, wants_crds: bool) -> Result<Files> {
        let mut files = BTreeMap::new();
        if let Some(mut metadata) = original.document("Chart.yaml")? {
            metadata.remove("dependencies");
            files.insert("Chart.yaml".to_owned(), yaml::to_string(&metadata.to_value()).into_bytes());
        }
        files.extend(original.0.get("values.yaml").map(|values| ("values.yaml".into(), values.clone())));
        for (path, source) in self.0 {
            let text = source.text.clone().into_bytes();
            if path.starts_with("crds/") {
                files.insert(path, text);
            } else if is_in_crds(&path) && !wants_crds {
                files.insert(format!("crds/{path}"), text);
            } else {
                let stored = format!("files/{path}");
                let template =
                    format!("{{{{ .Files.Get {} | {KEEP_NO_VALUE} }}}}", serde_json::json!(stored));
                files.insert(
                    format!("templates/{}", path.strip_prefix("templates/").unwrap_or(&path)),
                    template.into(),
                );
                files.insert(stored, text);
            }
        }
        Ok(Files(files))
    }

    /// Puts files back into subcharts, which Helm leaves out of the record: large CRDs would take it past 1 MiB.
    pub fn add_as_subcharts(self, files: &mut Files) {
        for (path, source) in self.0 {
            let mut rest = path.as_str();
            while let Some((name, inside)) =
                rest.strip_prefix("charts/").and_then(|rest| rest.split_once('/'))
            {
                let metadata = serde_json::json!({"apiVersion": "v2", "name": name, "version": "0.0.0"});
                let folder = &path[..path.len() - inside.len()];
                files.0.insert(format!("{folder}Chart.yaml"), metadata.to_string().into());
                rest = inside;
            }
            files.0.insert(path, source.text.clone().into_bytes());
        }
    }
}

/// Whether a path is in the `crds` of the chart or of a subchart.
pub fn is_in_crds(path: &str) -> bool {
    let subchart = path.strip_prefix("charts/").and_then(|rest| rest.split_once('/'));
    subchart.map_or(path.starts_with("crds/"), |(_, inside)| is_in_crds(inside))
}

fn crd_name(object: &Node) -> Option<String> {
    let metadata = object.get("metadata").filter(|_| object.text("kind") == Some("CustomResourceDefinition"));
    Some(metadata?.text("name")?.into())
}
