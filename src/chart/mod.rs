//! Turns a release's `chart` into a local path that helm can install.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Result};
use crate::fetch::Fetcher;
use crate::helm::{Helms, Values};
use crate::model::{Release, StateFile};
use crate::paths;

#[derive(Default, Clone)]
pub struct Options {
    pub skip_deps: bool,
    pub skip_refresh: bool,
    pub disable_force_update: bool,
    pub oci_plain_http: bool,
}

#[derive(Clone)]
pub struct Chart {
    /// A folder or a .tgz.
    pub path: PathBuf,
    pub version: String,
}

/// A release's rendered patches, each a YAML text.
#[derive(Default, Clone)]
pub struct Patches {
    pub json: Vec<Arc<str>>,
    pub strategic_merge: Vec<Arc<str>>,
    pub transformers: Vec<Arc<str>>,
}

/// Renders a `.gotmpl` file of a manifest folder, with the release's template data.
pub type RenderFile<'a> = &'a dyn Fn(&Path) -> Result<String>;

pub struct Charts {}

impl Charts {
    pub fn new(_options: Options, _helms: Arc<Helms>, _fetcher: Arc<Fetcher>) -> Self {
        Self {}
    }

    pub fn prepare(&self, release: &Release) -> Result<Chart> {
        let path = paths::join(&release.file.dir, &release.chart);
        if !path.exists() {
            let message = format!("there is no local chart `{}`", release.chart);
            return Err(Diagnostic::new(message).at(release.spec.span_of("chart")));
        }
        Ok(Chart { path, version: release.spec.text("version").unwrap_or_default().into() })
    }

    pub fn needs_rebuild(&self, _release: &Release, chart: &Chart) -> bool {
        chart.path.is_dir() && !chart.path.join("Chart.yaml").exists()
    }

    pub fn rebuild(
        &self,
        _release: &Release,
        _chart: &Chart,
        _values: &Values,
        _patches: &Patches,
        _cluster_access: bool,
        _render: RenderFile,
    ) -> Result<Chart> {
        Err(not_yet("rebuilding a chart"))
    }

    pub fn locked_version(&self, _release: &Release) -> Result<Option<String>> {
        Ok(None)
    }

    pub fn add_repositories(&self, _file: &StateFile) -> Result<()> {
        Err(not_yet("`repos`"))
    }

    pub fn update_dependencies(&self, _file: &StateFile, _releases: &[&Release]) -> Result<()> {
        Err(not_yet("`deps`"))
    }

    pub fn export(&self, _chart: &Chart, _into: &Path) -> Result<PathBuf> {
        Err(not_yet("`fetch`"))
    }
}

fn not_yet(what: &str) -> Diagnostic {
    Diagnostic::new(format!("{what} is not supported yet"))
}
