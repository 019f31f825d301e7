//! `template`.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use super::inspect::{prepared, print_each};
use super::output_paths::PathTemplate;
use crate::cli::Exit;
use crate::cli::flags::{Batch, Global, Rendering};
use crate::cli::session::with_run;
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::Flags;
use crate::object;
use crate::plan::Purpose;
use crate::run::{Run, RunRelease};
use crate::{disk, log};

const DEFAULT_DIR: &str =
    "{{ .OutputDir }}/{{ .State.BaseName }}-{{ .State.AbsPathSHA1 }}-{{ .Release.Name }}";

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
    /// Leave out every CRD, also those of templates; `rrun crds` prints them
    #[arg(long, conflicts_with = "include_crds")]
    skip_crds: bool,
    /// Leave out Helm's test hooks
    #[arg(long)]
    skip_tests: bool,
    /// Print only what this file of the chart renders
    #[arg(long, value_name = "PATH")]
    show_only: Vec<String>,
    /// Render for this version of Kubernetes
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    #[command(flatten)]
    rendering: Rendering,
}

impl Template {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let helm = Flags {
            include_crds: self.include_crds,
            skip_tests: self.skip_tests,
            show_only: self.show_only.clone(),
            kube_version: self.kube_version.clone(),
            ..self.rendering.flags()
        };
        with_run(global, self.batch.request("template", Purpose::Read, helm), |run| {
            let (folders, skip_crds) = (self.folders(run)?, self.skip_crds);
            print_each(run, false, move |mut item| {
                let folder = folders.get(&item.index).map(PathBuf::as_path);
                let text = if item.release.is_manifest_set() {
                    plain_manifests(&mut item, folder)?
                } else {
                    let prepared = prepared(&mut item)?;
                    prepared.helm.template(&prepared.target(), folder)?
                };
                if folder.is_none() {
                    // Helmfile ends each release's output with an empty line.
                    return Ok(if skip_crds { object::without_crds(&text) } else { text } + "\n");
                }
                let written = if skip_crds { take_crds_out(&text)? } else { text };
                written.lines().filter(|line| !line.is_empty()).for_each(log::info);
                Ok(String::new())
            })
        })
    }

    fn folders(&self, run: &Run) -> Result<HashMap<usize, PathBuf>> {
        if self.output_dir.is_none() && self.output_dir_template.is_none() {
            return Ok(HashMap::new());
        }
        let text = self.output_dir_template.as_deref().unwrap_or(DEFAULT_DIR);
        let output_dir = self.output_dir.as_deref().unwrap_or_default();
        PathTemplate { flag: "--output-dir-template", text, output_dir }
            .render_all(run, self.output_dir_template.is_none())
    }
}

/// As `helm template` would print or write them.
fn plain_manifests(item: &mut RunRelease, folder: Option<&Path>) -> Result<String> {
    let documents = item.documents()?;
    item.check_policies(&documents)?;
    let text: String =
        documents.iter().map(|one| format!("---\n# Source: {}\n{}", one.source, one.text)).collect();
    let Some(folder) = folder else { return Ok(text) };
    let path = folder.join("manifests.yaml");
    disk::write(&path, text)?;
    Ok(format!("wrote {}\n", path.display()))
}

/// Edits the files that helm says it has written, and says which are left.
fn take_crds_out(said: &str) -> Result<String> {
    let mut left = String::new();
    for path in
        said.lines().filter_map(|line| line.strip_prefix("wrote ")).map(Path::new).collect::<BTreeSet<_>>()
    {
        let rest = object::without_crds(
            &fs::read_to_string(path).map_err(|error| Diagnostic::io("read", path, &error))?,
        );
        let is_empty = object::split(&rest).is_empty();
        if is_empty { fs::remove_file(path) } else { fs::write(path, rest) }
            .map_err(|error| Diagnostic::io("write", path, &error))?;
        left.extend((!is_empty).then(|| format!("wrote {}\n", path.display())));
    }
    Ok(left)
}
