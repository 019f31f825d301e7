//! Runs kustomize: on a release's kustomization, and for its patches.

use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use super::manifests::Manifests;
use crate::chart::Patches;
use crate::chart::files::{self, Files};
use crate::diagnostic::{Diagnostic, Locate, Result, Source};
use crate::helm::{Helm, Values, find_program};
use crate::model::Release;
use crate::process::{Command, scratch, tools};
use crate::yaml::{self, Dialect, Node};
use crate::{disk, paths};

pub fn is_kustomization(folder: &Path) -> bool {
    ["kustomization.yaml", "kustomization.yml", "Kustomization"]
        .iter()
        .any(|name| folder.join(name).is_file())
}

pub struct Kustomize<'a> {
    pub release: &'a Release,
    pub helm: &'a Helm,
}

impl Kustomize<'_> {
    /// Builds `folder` under an overlay made of the release's values.
    pub fn build(&self, folder: &Path, values: &Values) -> Result<Manifests> {
        if !values.sets.is_empty() && self.release.spec.items_of("dependencies").is_empty() {
            return Err(Diagnostic::new("`set` has no meaning for a kustomization, and nor has `setString`")
                .at(self.release.spec.span_of("set"))
                .help("give `images`, `namePrefix`, `nameSuffix` or `namespace` under `values`"));
        }
        let scratch = scratch::folder()?;
        let mut overlay = json!({ "resources": [relative(scratch.path(), folder)?] });
        for layer in &values.layers {
            take_settings(&files::parse("values".as_ref(), layer.as_bytes())?, &mut overlay);
        }
        if !self.release.id.namespace.is_empty() {
            overlay["namespace"] = self.release.id.namespace.as_str().into();
        }
        let helm = format!("--helm-command={}", self.helm.program().display());
        let built = self.run(scratch.path(), &overlay, &["--enable-helm", &helm])?;
        let path = "templates/kustomized.yaml";
        Ok(Manifests([(path.into(), Source::new(path, built))].into()))
    }

    /// The objects with the patches applied, as one text.
    pub fn patch(&self, manifests: &Manifests, patches: &Patches, chart: &Path) -> Result<String> {
        let scratch = scratch::folder()?;
        let folder = scratch.path();
        // Patches and transformers may name the chart's files.
        Files::read(chart)?.write(folder)?;
        let put = |name: String, text: &str| disk::write_private(&folder.join(&name), text).map(|()| name);
        let resources =
            manifests.0.iter().map(|(path, source)| put(format!("rendered/{path}"), &source.text));
        let resources = resources.collect::<Result<Vec<_>>>()?;
        let (mut entries, mut transformers) = (Vec::new(), Vec::new());
        for text in &patches.json {
            entries.push(self.json_patch(text, folder).at(self.release.spec.span_of("jsonPatches"))?);
        }
        for (number, text) in (1..).zip(&patches.strategic_merge) {
            entries.push(json!({ "path": put(format!("strategicMergePatches/{number}.yaml"), text)? }));
        }
        for (number, text) in (1..).zip(&patches.transformers) {
            transformers.push(put(format!("transformers/{number}.yaml"), &self.transformer(text, folder)?)?);
        }
        self.run(
            folder,
            &json!({ "resources": resources, "patches": entries, "transformers": transformers }),
            &[],
        )
    }

    fn json_patch(&self, text: &str, folder: &Path) -> Result<Json> {
        let patch = files::parse("jsonPatches".as_ref(), text.as_bytes())?;
        let target = texts_of(patch.get("target").unwrap_or(&Node::map(vec![], &patch.span)));
        match (patch.text("path"), patch.get("patch").filter(|steps| !steps.items().is_empty())) {
            (Some(path), _) => {
                Ok(json!({ "target": target, "path": self.beside_file(path, folder).unwrap_or(path.into()) }))
            }
            (None, Some(steps)) => {
                Ok(json!({ "target": target, "patch": steps.to_value().to_json().to_string() }))
            }
            (None, None) => {
                Err(Diagnostic::new("an entry of `jsonPatches` needs a list under `patch`, or a `path`"))
            }
        }
    }

    /// A transformer's text, with each `path` to one of the project's files made absolute.
    fn transformer(&self, text: &str, folder: &Path) -> Result<String> {
        let mut documents =
            yaml::parse_documents(&Source::new("transformers", text).whole(), Dialect::Kubernetes)?;
        let mut changed = false;
        for document in &mut documents {
            if let Some(path) = document.text("path").and_then(|path| self.beside_file(path, folder)) {
                document.insert("path", Node::new(&*path.to_string_lossy(), &document.span));
                changed = true;
            }
        }
        let written =
            documents.iter().map(|document| format!("---\n{}", yaml::to_string(&document.to_value())));
        Ok(if changed { written.collect() } else { text.into() })
    }

    fn beside_file(&self, path: &str, folder: &Path) -> Option<PathBuf> {
        Some(paths::join(&self.release.file.dir, path))
            .filter(|own| own.is_file() && !folder.join(path).is_file())
    }

    fn run(&self, folder: &Path, kustomization: &Json, flags: &[&str]) -> Result<String> {
        for name in ["kustomization.yml", "Kustomization"] {
            let _ = std::fs::remove_file(folder.join(name));
        }
        disk::write_private(&folder.join("kustomization.yaml"), kustomization.to_string())?;
        let file = &self.release.file;
        let command = match (find_program(file.kustomize_binary(), &file.dir), tools::locate("kubectl")) {
            (Ok(program), _) => Command::new(program).arg("build"),
            (Err(_), Some(kubectl)) if file.kustomize_binary() == "kustomize" => {
                Command::new(kubectl).arg("kustomize")
            }
            (Err(error), _) => return Err(error),
        };
        let command = command.args(["--enable-alpha-plugins", "--load-restrictor=LoadRestrictionsNone"]);
        Ok(command.args(flags).arg(folder).dir(folder).run()?.stdout_text())
    }
}

/// The values that mean something to a kustomization. A later file's key replaces an earlier one's.
fn take_settings(values: &Node, overlay: &mut Json) {
    for key in ["namePrefix", "nameSuffix", "namespace"] {
        if let Some(text) = values.get(key).and_then(Node::as_text) {
            overlay[key] = text.into();
        }
    }
    if let Some(images) = values.get("images") {
        let known = |image: &Node| -> Json {
            let keys = ["name", "newName", "newTag", "digest"].into_iter();
            keys.filter_map(|key| Some((key, image.text(key)?))).collect()
        };
        overlay["images"] = images.items().iter().map(known).collect();
    }
    if let Some(order) = values.get("sortOptions").and_then(|options| options.text("order")) {
        overlay["sortOptions"] = json!({ "order": order });
    }
}

/// A map with each scalar as it was written, since kustomize takes no numbers for names.
fn texts_of(map: &Node) -> Json {
    map.entries().iter().filter_map(|entry| Some((&*entry.key, entry.value.as_text()?))).collect()
}

/// The way from one folder to another, as kustomize takes no absolute path for a base.
fn relative(from: &Path, to: &Path) -> Result<PathBuf> {
    let real = |path: &Path| path.canonicalize().map_err(|error| Diagnostic::io("read", path, &error));
    Ok(paths::relative(&real(to)?, &real(from)?))
}
