//! From a release and its values to the objects that it renders, and to what helm will be given.
//! docs/reference/rendering.md is the manual.

pub mod compare;
mod derived;
mod desired;
mod engines;
mod fingerprint;
mod helm;
mod job;
mod native;
pub mod proof;
mod repeatable;
mod template;
mod uses;
mod variation;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

pub use self::desired::Desired;
pub use self::engines::Engine;
pub use self::fingerprint::digest;
use self::job::Job;
pub use self::job::{Authority, Loaded, Rendered};
use self::native::ValuesFiles;
pub use self::native::{UnknownKey, with_floats};
pub use self::repeatable::repeatable;
pub use self::variation::Variation;
use crate::chart::{Chart, Package, Patches};
use crate::cluster::Cluster;
use crate::diagnostic::{Locate, Result};
use crate::fetch::Memo;
use crate::helm::{Reuse, Values};
use crate::model::Release;
use crate::object::Document;
use crate::services::{Freshness, Services};
use crate::value::Value;

pub struct Request<'a> {
    pub release: &'a Arc<Release>,
    pub values: Values,
    /// `None` renders without cluster access.
    pub live: Option<Live>,
    pub patcher: Arc<dyn Patcher>,
    pub freshness: Freshness,
    /// Comes back, with all that it has rendered, if no input has changed.
    pub previous: Option<&'a Arc<Desired>>,
}

/// What a chart sees of the cluster and of its own release.
#[derive(Clone)]
pub struct Live {
    /// `None` where only helm knows the cluster.
    pub cluster: Option<Arc<Cluster>>,
    /// The latest revision, or 0.
    pub revision: u32,
    pub is_unfinished_install: bool,
    pub reused: Option<Reused>,
    /// Helm has once deployed it otherwise than the native renderer said.
    pub needs_helm: bool,
}

/// The deployed revision's values, if the upgrade takes them over.
#[derive(Clone)]
pub struct Reused {
    pub mode: Reuse,
    pub config: Value,
    /// Those of its chart.
    pub defaults: Value,
}

/// What `.Release` says of the revision.
#[derive(Clone, Copy, PartialEq)]
pub struct Moment {
    pub revision: u32,
    pub is_install: bool,
}

impl Moment {
    pub const INSTALL: Self = Self { revision: 1, is_install: true };
}

/// How a release and the script change what a chart renders.
pub trait Patcher: Send + Sync {
    fn kustomize_patches(&self) -> Result<Patches>;
    /// Renders a `.gotmpl` file of a folder of manifests.
    fn render_file(&self, path: &Path) -> Result<String>;
    fn has_script_patches(&self) -> bool;
    /// `None` if no patch changes anything.
    fn patched(&self, documents: &[Document]) -> Result<Option<Vec<Document>>>;
}

pub struct Renderer {
    services: Arc<Services>,
    engine: Engine,
    /// By the chart's path, and the last command that may have changed its files.
    loaded: Memo<(PathBuf, Instant), Result<Arc<Loaded>>>,
    values_files: Arc<ValuesFiles>,
}

impl Renderer {
    pub fn new(services: Arc<Services>, engine: Engine) -> Self {
        Self { services, engine, loaded: Memo::default(), values_files: Arc::default() }
    }

    pub fn chart_of(&self, release: &Release) -> Result<Chart> {
        self.services.charts.prepare(release).at(release.spec.span_of("chart"))
    }

    fn base_of(&self, release: &Release, chart: &Chart, freshness: Freshness) -> Result<Option<Arc<Loaded>>> {
        if let Some(extended) = self.services.charts.with_dependencies(release, chart).at(release.span())? {
            return Ok(Some(Loaded::new(extended)));
        }
        let load = || {
            self.loaded.get((chart.path.clone(), freshness.command), || Package::read(chart).map(Loaded::new))
        };
        (!crate::chart::is_bare_folder(&chart.path)).then(load).transpose().at(release.spec.span_of("chart"))
    }

    /// Gets the chart and the values ready. Nothing is rendered yet.
    pub fn prepare(&self, request: Request) -> Result<Arc<Desired>> {
        let Request { release, mut values, live, patcher, freshness, previous } = request;
        let chart = self.chart_of(release)?;
        let base = self.base_of(release, &chart, freshness)?;
        let helm = self.services.helms.of(&release.file)?;
        match (!helm.is_4()).then(|| values.drop_later_documents()).flatten() {
            // Reading on would change what the project deploys today.
            Some(dropped) if live.is_some() => return Err(dropped),
            dropped => dropped.iter().for_each(crate::log::warn),
        }
        let needs_rebuild = self.services.charts.needs_rebuild(release, &chart);
        let cluster = live.as_ref().and_then(|live| live.cluster.as_ref());
        // Without a cluster there is no stamp, and no write after which a chart would be read again.
        let chart_digest = base.as_ref().filter(|_| live.is_some()).map_or("", |base| base.package.digest());
        let version = cluster.map(|cluster| cluster.version()).transpose()?.flatten().unwrap_or_default();
        let inputs = digest([chart_digest, &fingerprint::of_values(&values, helm.flags())?, version]);
        let reads_files_again = needs_rebuild || patcher.has_script_patches() || live.is_none();
        let state = (
            live.as_ref().map(|live| (cluster.map(Arc::as_ptr), live.revision, live.is_unfinished_install)),
            reads_files_again.then_some(freshness.command),
        );
        let key = digest([&*inputs, &format!("{state:?}")]);
        let needs_helm = self.engine == Engine::Auto && live.as_ref().is_some_and(|live| live.needs_helm);
        let engine = if needs_helm { Engine::Helm } else { self.engine };
        let job = match previous.filter(|previous| previous.key == key) {
            Some(same) if same.is_current(freshness.write)? => return Ok(same.clone()),
            Some(same) => same.job.clone(),
            None => Arc::new(Job {
                release: release.clone(),
                helm,
                values,
                live,
                chart,
                base,
                kustomize: needs_rebuild.then(|| patcher.kustomize_patches()).transpose()?,
                patcher,
                services: self.services.clone(),
                values_files: self.values_files.clone(),
                flags: OnceLock::new(),
            }),
        };
        Ok(Desired::new(job, [inputs, key], engine, freshness.write))
    }
}
