//! `template`.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::inspect::{prepared, print_in_order};
use super::output_dir::OutputDir;
use super::scripted;
use crate::cli::flags::{Batch, Global, Rendering};
use crate::cli::session::with_run;
use crate::cli::{Exit, output};
use crate::diagnostic::{Diagnostic, Result};
use crate::gitops::waves::{self, Part};
use crate::helm::Flags;
use crate::model::Namespace;
use crate::object::{self, Document};
use crate::plan::Purpose;
use crate::run::{Run, RunRelease};
use crate::{disk, execute, log};

#[derive(clap::Args)]
pub struct Template {
    #[command(flatten)]
    batch: Batch,
    /// Write files into this folder instead of printing
    #[arg(long, value_name = "PATH")]
    output_dir: Option<String>,
    /// A Go template for each release's folder, with .OutputDir, .State, .Release and .Environment
    #[arg(long, value_name = "TEMPLATE")]
    output_dir_template: Option<String>,
    /// Print the CRDs of each chart's `crds/` too
    #[arg(long)]
    include_crds: bool,
    /// Leave out every CRD, including those in templates. `rrun crds` prints them
    #[arg(long, conflicts_with = "include_crds")]
    skip_crds: bool,
    /// Leave out Helm's test hooks
    #[arg(long)]
    skip_tests: bool,
    /// Print only what this file of the chart renders
    #[arg(long, value_name = "PATH")]
    show_only: Vec<String>,
    /// Print one stream that Argo CD applies in the order of `needs`
    #[arg(long, conflicts_with_all = ["output_dir", "output_dir_template"])]
    sync_waves: bool,
    /// Render for this version of Kubernetes
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    #[command(flatten)]
    rendering: Rendering,
}

impl Template {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let helm = Flags {
            include_crds: self.include_crds || (self.sync_waves && !self.skip_crds),
            skip_tests: self.skip_tests,
            show_only: self.show_only.clone(),
            kube_version: self.kube_version.clone(),
            ..self.rendering.flags()
        };
        with_run(global, self.batch.request("template", Purpose::Read, helm), |run| {
            let skip_crds = self.skip_crds;
            let namespaces =
                if self.show_only.is_empty() { execute::selected_namespaces(run) } else { vec![] };
            let folders = (self.output_dir.is_some() || self.output_dir_template.is_some())
                .then(|| {
                    OutputDir::new(
                        run,
                        global,
                        self.output_dir.as_deref(),
                        self.output_dir_template.as_deref(),
                    )
                })
                .transpose()?;
            let text = move |item: &mut RunRelease| {
                render(item, None).map(|text| if skip_crds { object::without_crds(&text) } else { text })
            };
            let exit = execute::with_prepare_hooks(run, || match &folders {
                Some(folders) => folders.fill(&namespaces, skip_crds).map(|()| Exit::Success),
                None if self.sync_waves => print_waves(run, &namespaces, text),
                None => {
                    output::print_verbatim(&String::from_iter(
                        namespaces.iter().map(|one| namespace_text(one)),
                    ))?;
                    // Helmfile ends each release's output with an empty line.
                    print_in_order(run, false, move |mut item| Ok(text(&mut item)? + "\n"))
                }
            })?;
            scripted::beyond_manifests(run).iter().for_each(log::warn);
            Ok(exit)
        })
    }
}

pub fn namespace_text(namespace: &Namespace) -> String {
    format!("---\n{}", Document::new("", namespace.object()).text)
}

fn print_waves(
    run: &Arc<Run>,
    namespaces: &[&Namespace],
    text: impl Fn(&mut RunRelease) -> Result<String> + Send + Sync + 'static,
) -> Result<Exit> {
    let wanted = run.plan.releases().filter(|(_, release)| release.installed);
    let contexts: Vec<_> = wanted.map(|(_, release)| &release.id.context).unique().collect();
    if contexts.len() > 1 {
        let named = contexts
            .iter()
            .map(|name| if name.is_empty() { "the current one".into() } else { format!("`{name}`") });
        return Err(Diagnostic::new(
            "Argo CD applies a stream to one cluster, and these releases go to several",
        )
        .note(format!("their contexts are {}", named.collect::<Vec<_>>().join(", ")))
        .help("select the releases of one cluster with -l, and give each cluster an Application"));
    }
    let (depths, mut parts) = (run.plan.graph.depths(), Vec::new());
    let part = move |mut item: RunRelease| {
        let release = item.release.clone();
        let own = Some(release.id.namespace.clone()).filter(|name| !name.is_empty());
        Ok(Part {
            depth: depths[item.index],
            namespace: own.map_or_else(|| item.run.services.clusters.default_namespace(&release), Ok)?,
            creates_namespace: release.flag("createNamespace") != Some(false),
            documents: if release.is_manifest_set() {
                object::split_file("", &text(&mut item)?)
            } else {
                object::split(&text(&mut item)?)
            },
        })
    };
    execute::inspect(run, false, part, |_, part| parts.push(part))?;
    output::print_verbatim(&waves::stream(namespaces.iter().map(|one| one.object()).collect(), parts)?)?;
    Ok(Exit::Success)
}

/// The manifests, unless they are written into `folder`.
pub fn render(item: &mut RunRelease, folder: Option<&Path>) -> Result<String> {
    if !item.release.is_manifest_set() {
        return prepared(item)?.template(folder);
    }
    let documents = item.documents()?;
    item.check_policies(&documents)?;
    let text: String =
        documents.iter().map(|one| format!("---\n# Source: {}\n{}", one.source, one.text)).collect();
    folder.map_or(Ok(()), |folder| disk::write(&folder.join("manifests.yaml"), &text)).map(|()| text)
}
