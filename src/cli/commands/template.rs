//! `template`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::inspect::{prepared, print_each};
use super::output_paths::PathTemplate;
use walkdir::WalkDir;

use crate::cli::flags::{Batch, Global, Rendering};
use crate::cli::session::with_run;
use crate::cli::{Exit, output};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::Flags;
use crate::object;
use crate::plan::Purpose;
use crate::process::scratch;
use crate::run::{Run, RunRelease};
use crate::{disk, paths};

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
                let Some(folder) = folders.get(&item.index) else {
                    let text = render(&mut item, None)?;
                    // Helmfile ends each release's output with an empty line.
                    return Ok(if skip_crds { object::without_crds(&text) } else { text } + "\n");
                };
                // Helm's own files could be read by anyone.
                let private = scratch::folder()?;
                render(&mut item, Some(private.path()))?;
                copy_out(private.path(), folder, skip_crds).map(|()| String::new())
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

/// The manifests, unless they are written into `folder`.
fn render(item: &mut RunRelease, folder: Option<&Path>) -> Result<String> {
    if !item.release.is_manifest_set() {
        return prepared(item)?.template(folder);
    }
    let documents = item.documents()?;
    item.check_policies(&documents)?;
    let text: String =
        documents.iter().map(|one| format!("---\n# Source: {}\n{}", one.source, one.text)).collect();
    folder.map_or(Ok(()), |folder| disk::write(&folder.join("manifests.yaml"), &text)).map(|()| text)
}

fn copy_out(from: &Path, to: &Path, skip_crds: bool) -> Result<()> {
    fs::create_dir_all(to).map_err(|error| Diagnostic::io("create", to, &error))?;
    for entry in WalkDir::new(from).sort_by_file_name() {
        let entry = entry.map_err(|error| Diagnostic::walk(from, &error))?;
        if entry.file_type().is_file() {
            let text = String::from_utf8_lossy(&disk::read(entry.path())?).into_owned();
            let text = if skip_crds { object::without_crds(&text) } else { text };
            if !skip_crds || !object::split(&text).is_empty() {
                output::write(&to.join(paths::relative(entry.path(), from)), &text)?;
            }
        }
    }
    Ok(())
}
