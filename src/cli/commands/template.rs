//! `template`.

use std::collections::HashMap;
use std::path::PathBuf;

use super::inspect::print_each;
use super::output_paths::PathTemplate;
use crate::cli::Exit;
use crate::cli::flags::{Global, Needs, Pace, Rendering};
use crate::cli::session::{Request, with_run};
use crate::diagnostic::Result;
use crate::execute::Run;
use crate::helm::Flags;
use crate::log;
use crate::plan::Purpose;

const DEFAULT_DIR: &str =
    "{{ .OutputDir }}/{{ .State.BaseName }}-{{ .State.AbsPathSHA1 }}-{{ .Release.Name }}";

#[derive(clap::Args)]
pub struct Template {
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    needs: Needs,
    /// Write files into this folder instead of printing
    #[arg(long, value_name = "PATH")]
    output_dir: Option<String>,
    /// A Go template for each release's folder, with .OutputDir, .State, .Release and .Environment
    #[arg(long, value_name = "TEMPLATE")]
    output_dir_template: Option<String>,
    /// Print the CRDs of each chart's `crds/` too
    #[arg(long)]
    include_crds: bool,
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
        let request = Request {
            selection: self.needs.selection(),
            pace: self.pace,
            helm,
            ..Request::new("template", Purpose::Read)
        };
        with_run(global, request, |run| {
            let folders = self.folders(run)?;
            print_each(run, false, move |run, index, release| {
                let prepared = run.prepared(index, release)?;
                let folder = folders.get(&index).map(PathBuf::as_path);
                let printed = prepared.helm.template(&prepared.target(), folder)?;
                if folder.is_none() {
                    // Helmfile ends each release's output with an empty line.
                    return Ok(printed + "\n");
                }
                printed.lines().filter(|line| !line.is_empty()).for_each(log::info);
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
