//! Turns a release's `chart` into a local path that helm can install. docs/reference/charts.md is the manual.

mod defaults;
mod dependencies;
mod files;
mod ignore;
mod lock;
mod package;
mod rebuild;
mod remote;
mod repositories;
mod requirements;
mod source;
mod vendored;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use crate::diagnostic::{Diagnostic, Result};
use crate::fetch::{Fetcher, Memo};
use crate::helm::{Helm, Helms};
use crate::model::{Release, StateFile};
use crate::paths;
use crate::process::scratch;
use crate::sync::in_parallel;
use dependencies::Build;
use files::Files;
pub use lock::pinned_version;
pub use package::{Package, Tree};
pub use rebuild::{Access, Rebuild};
use remote::Downloads;
use repositories::Repositories;
pub use requirements::admits;
use source::Source;

#[derive(clap::Args, Default, Clone)]
#[group(skip)]
pub struct Options {
    /// Do not build chart dependencies or refresh repositories
    #[arg(long, global = true)]
    pub skip_deps: bool,
    /// Use cached repository indexes, and the cached copy of an unreachable remote source
    #[arg(long, global = true)]
    pub skip_refresh: bool,
    /// Do not replace a repository that helm knows under the same name
    #[arg(long, global = true)]
    pub disable_force_update: bool,
    /// Reach OCI registries without TLS
    #[arg(long, global = true)]
    pub oci_plain_http: bool,
}

#[derive(Clone)]
pub struct Chart {
    /// A folder or a .tgz.
    pub path: PathBuf,
    pub version: String,
    /// A chart made for this run may hold secrets, and goes when its last user does.
    _scratch: Option<Arc<TempDir>>,
}

impl Chart {
    fn at(path: PathBuf) -> Result<Self> {
        Ok(Self { version: files::metadata(&path)?.version, path, _scratch: None })
    }

    fn temporary(files: &Files) -> Result<Self> {
        let scratch = scratch::folder()?;
        let path = scratch.path().join("chart");
        files.write_private(&path)?;
        Ok(Self { _scratch: Some(Arc::new(scratch)), ..Self::at(path)? })
    }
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

pub struct Charts {
    options: Options,
    helms: Arc<Helms>,
    fetcher: Arc<Fetcher>,
    repositories: Repositories,
    downloads: Downloads,
    built: Memo<(PathBuf, Build), Result<Chart>>,
    locks: Memo<PathBuf, Result<Option<Arc<requirements::Lock>>>>,
    /// What this run has pinned in each lock file. A file may be loaded several times, with other values.
    pinned: std::sync::Mutex<std::collections::HashMap<PathBuf, Vec<requirements::Pin>>>,
}

/// The file on whose behalf charts are looked for.
#[derive(Clone, Copy)]
struct Scope<'a> {
    charts: &'a Charts,
    file: &'a StateFile,
    release: Option<&'a Release>,
    helm: &'a Helm,
    /// Whether what an earlier run cached from a repository must be checked.
    refresh: bool,
}

impl Charts {
    pub fn new(options: Options, helms: Arc<Helms>, fetcher: Arc<Fetcher>) -> Self {
        Self {
            options,
            helms,
            fetcher,
            repositories: Repositories::default(),
            downloads: Downloads::default(),
            built: Memo::default(),
            locks: Memo::default(),
            pinned: Default::default(),
        }
    }

    /// Lets each file use the others' repositories, as it can in Helmfile through helm's own list.
    pub fn share_repositories(&self, files: &[Arc<StateFile>]) {
        self.repositories.project.get_or_init(|| files.to_vec());
    }

    pub fn prepare(&self, release: &Release) -> Result<Chart> {
        let helm = self.helms.of(&release.file)?;
        let scope = self.scope(release, &helm);
        let (path, build) = match scope.source_of(release)? {
            Source::Remote(wanted) => return self.downloads.get(&helm, &wanted),
            Source::Local(path) if rebuild::is_asked_for(release) || crate::fetch::is_read_only(&path) => {
                (path, Build::InCopy)
            }
            Source::Local(path) => (path, Build::InPlace),
            Source::Fetched(path) => (path, Build::InCopyIfPossible),
        };
        if let Some(keyring) = source::keyring(release) {
            remote::verify(&helm, &path, &keyring)?;
        }
        if is_bare_folder(&path) {
            let version = release.spec.text("version").unwrap_or("1.0.0").into();
            return Ok(Chart { path, version, _scratch: None });
        }
        if !path.is_dir() {
            return Chart::at(path);
        }
        let build = if self.options.skip_deps || release.flag("skipDeps") == Some(true) {
            Build::Skip
        } else {
            build
        };
        self.built.get((path.clone(), build), || scope.build_dependencies(&path, build))
    }

    /// Adds the file's repositories to helm's own list, and logs in to its registries.
    pub fn add_repositories(&self, file: &StateFile) -> Result<()> {
        let helm = self.helms.of(file)?;
        let scope = Scope { charts: self, file, release: None, helm: &helm, refresh: true };
        Diagnostic::all(file.repositories().filter_map(|declared| scope.register(declared).err()))
    }

    /// The same ahead of a hook that calls helm, which in Helmfile finds the repositories there.
    pub fn add_repositories_for_hook(&self, file: &StateFile) -> Result<()> {
        if self.options.skip_deps || self.options.skip_refresh { Ok(()) } else { self.add_repositories(file) }
    }

    /// Updates the dependencies of local charts, and the file's lock file.
    pub fn update_dependencies(
        &self,
        file: &StateFile,
        releases: &[&Release],
        project: &crate::model::Project,
    ) -> Result<()> {
        let helm = self.helms.of(file)?;
        let scope =
            Scope { charts: self, file, release: None, helm: &helm, refresh: !self.options.skip_refresh };
        for release in releases.iter().filter(|release| release.installed) {
            let path = paths::join(&file.dir, &release.chart);
            if paths::is_file(&path.join("Chart.yaml"))? && !crate::fetch::is_read_only(&path) {
                let update = || scope.build_dependencies(&path, Build::Update);
                let updated = self.built.get((path.clone(), Build::Update), update);
                updated.map_err(|error| error.at(release.spec.span_of("chart")))?;
            }
        }
        scope.update_lock(releases, project)
    }

    /// Copies a chart out, and returns its folder: `into` itself, or for an archive its own folder in there.
    pub fn export(&self, chart: &Chart, into: &Path) -> Result<PathBuf> {
        let files = Files::read(&chart.path)?;
        let folder = if chart.path.is_dir() { into.into() } else { into.join(files.metadata()?.name) };
        // Templates of another version must not stay behind.
        if chart.path.is_file() && folder.join("Chart.yaml").is_file() {
            fs::remove_dir_all(&folder).map_err(|error| Diagnostic::io("replace", &folder, &error))?;
        }
        if folder != chart.path {
            files.write(&folder)?;
        }
        Ok(folder)
    }

    fn scope<'a>(&'a self, release: &'a Release, helm: &'a Helm) -> Scope<'a> {
        let Options { skip_deps, skip_refresh, .. } = self.options;
        let refresh = !(skip_deps || skip_refresh || release.flag("skipRefresh") == Some(true));
        Scope { charts: self, file: &release.file, release: Some(release), helm, refresh }
    }
}

/// A folder of manifests, or a kustomization. One whose Chart.yaml cannot be examined fails as a chart.
pub fn is_bare_folder(path: &Path) -> bool {
    path.is_dir() && matches!(paths::exists(&path.join("Chart.yaml")), Ok(false))
}
