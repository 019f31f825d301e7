//! Makes a chart of its own for a release that adds to its chart or patches it, or whose `chart` is none.

mod deployed_crds;
mod kustomize;
mod manifests;
mod namespace;

use super::dependencies::read_settled;
use super::files::Files;
use super::source::{self, Source};
use super::{Chart, Charts, Package, Patches, RenderFile, Scope, is_bare_folder};
use crate::cluster::Cluster;
use crate::diagnostic::{Diagnostic, Locate, Result};
use crate::disk;
use crate::helm::Values;
use crate::model::Release;
use crate::object::Document;
use crate::semver::Version;
use crate::value::Value;
use crate::yaml::{self, Node};
use deployed_crds::DeployedCrds;
use kustomize::Kustomize;
use manifests::Manifests;

/// What a command with cluster access knows of the release.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    /// `None` where only helm knows the cluster.
    pub cluster: Option<&'a Cluster>,
    pub is_installed: bool,
}

pub struct Rebuild<'a> {
    pub release: &'a Release,
    pub chart: &'a Chart,
    /// The chart, its objects and its notes. A folder of manifests has none, unless it gains dependencies.
    pub rendered: Option<(&'a Package, &'a [Document], &'a str)>,
    pub values: &'a Values,
    pub patches: &'a Patches,
    pub access: Option<Access<'a>>,
    pub render_file: RenderFile<'a>,
}

pub fn is_asked_for(release: &Release) -> bool {
    changes_objects(release) || !release.spec.items_of("dependencies").is_empty()
}

fn changes_objects(release: &Release) -> bool {
    let lists = ["jsonPatches", "strategicMergePatches", "transformers"];
    lists.iter().any(|key| !release.spec.items_of(key).is_empty())
        || release.spec.text("forceNamespace").is_some()
}

impl Charts {
    pub fn needs_rebuild(&self, release: &Release, chart: &Chart) -> bool {
        changes_objects(release) || is_bare_folder(&chart.path)
    }

    /// The chart with the release's `dependencies` as its subcharts, if it has any.
    pub fn with_dependencies(&self, release: &Release, chart: &Chart) -> Result<Option<Package>> {
        let (added, helm) = (release.spec.items_of("dependencies"), || self.helms.of(&release.file));
        if added.is_empty() {
            return Ok(None);
        }
        let mut files = if is_bare_folder(&chart.path) {
            empty_chart(release, chart)?
        } else {
            read_settled(&chart.path)?
        };
        for entry in added {
            self.scope(release, &*helm()?)
                .add_dependency(release, entry, &mut files)
                .at(entry.span_of("chart"))?;
        }
        Package::of_files(files).map(Some)
    }

    /// A chart that goes by the name of `chart`, and renders just these objects and notes.
    pub fn of_documents(&self, chart: &Package, documents: &[Document], notes: &str) -> Result<Package> {
        Package::of_files(Manifests::of_objects(documents).into_chart(&chart.tree, notes)?)
    }

    pub fn rebuild(&self, request: &Rebuild) -> Result<Package> {
        let Rebuild { release, chart, rendered, values, patches, access, render_file } = *request;
        let helm = self.helms.of(&release.file)?;
        let kustomize = Kustomize { release, helm: &helm };
        let mut namespace = release.spec.text("forceNamespace");
        let empty;
        let (original, documents, notes) = match rendered {
            Some(rendered) => rendered,
            None => {
                empty = Package::of_files(empty_chart(release, chart)?)?;
                (&empty, &[][..], "")
            }
        };
        let mut manifests = Manifests::of_objects(documents);
        if is_bare_folder(&chart.path) && kustomize::is_kustomization(&chart.path) {
            manifests.0.extend(kustomize.build(&chart.path, values)?.0);
        } else if is_bare_folder(&chart.path) {
            namespace = namespace.or(Some(release.id.namespace.as_str()).filter(|name| !name.is_empty()));
            manifests.0.extend(Manifests::of_folder(&chart.path, render_file)?.0);
        }
        if let Some(namespace) = namespace {
            manifests.default_namespace(namespace)?;
        }
        let is_patched = [&patches.json, &patches.strategic_merge, &patches.transformers]
            .iter()
            .any(|all| !all.is_empty());
        if is_patched && !manifests.0.is_empty() {
            manifests = manifests.replaced_by(&kustomize.patch(&manifests, patches, &chart.path)?);
        }
        if let Some(Access { cluster, is_installed: true }) = access {
            DeployedCrds { release, helm: &helm, cluster, is_patched }.keep_in_place(&mut manifests)?;
        }
        Package::of_files(manifests.into_chart(&original.tree, notes)?)
    }
}

fn empty_chart(release: &Release, chart: &Chart) -> Result<Files> {
    if Version::parse(&chart.version).is_none() {
        let message = format!("a folder of manifests needs a plain version, not `{}`", chart.version);
        return Err(Diagnostic::new(message).at(release.spec.span_of("version")));
    }
    let name = chart.path.file_name().unwrap_or("manifests".as_ref()).to_string_lossy();
    let metadata = Value::map([("apiVersion", "v2"), ("name", &*name), ("version", &chart.version)]);
    Ok(Files([("Chart.yaml".into(), yaml::to_string(&metadata).into())].into()))
}

impl Scope<'_> {
    fn add_dependency(self, release: &Release, entry: &Node, files: &mut Files) -> Result<()> {
        let chart = entry.text("chart").ok_or_else(|| Diagnostic::new("this dependency has no `chart`"))?;
        let path = match self.source(chart, entry.text("version").unwrap_or_default())? {
            Source::Local(path) | Source::Fetched(path) => path,
            Source::Remote(mut wanted) => {
                source::apply_settings(release, &mut wanted);
                wanted.devel = false;
                self.charts.downloads.get(self.helm, &wanted)?.path
            }
        };
        let added = read_settled(&path)?;
        let metadata = added.metadata()?;
        let archive = if path.is_dir() { added.pack()? } else { disk::read(&path)? };
        files.0.insert(format!("charts/{}", metadata.archive_name()), archive);

        let condition = format!("{}.enabled", entry.text("alias").unwrap_or(&metadata.name));
        let fields = [("name", &*metadata.name), ("version", &metadata.version), ("condition", &condition)];
        let listed = Value::map(fields.into_iter().chain(entry.text("alias").map(|alias| ("alias", alias))));
        let list = if files.0.contains_key("requirements.yaml") { "requirements.yaml" } else { "Chart.yaml" };
        if let Some(mut document) = files.document(list)? {
            let all = [document.items_of("dependencies"), &[Node::new(listed, &entry.span)]].concat();
            document.insert("dependencies", Node::list(all, &entry.span));
            files.0.insert(list.into(), yaml::to_string(&document.to_value()).into());
        }
        Ok(())
    }
}
