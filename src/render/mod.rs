//! From a release and its values to what helm will be given, and to the objects that it renders.

mod fingerprint;
mod helm;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use self::fingerprint::digest;
pub use self::helm::Rendered;
use crate::chart::{Access, Chart, Patches, Traits};
use crate::cluster::Cluster;
use crate::diagnostic::{Locate, Result};
use crate::fetch::Memo;
use crate::helm::{Helm, Target, Values};
use crate::model::Release;
use crate::object::Document;
use crate::services::{Freshness, Services};

pub struct Request<'a> {
    pub release: &'a Arc<Release>,
    pub values: Values,
    /// `None` renders without cluster access.
    pub live: Option<Live>,
    pub patcher: &'a dyn Patcher,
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
    /// The deployed values, if the upgrade reuses them.
    pub reused_values: Option<Arc<str>>,
}

/// How a release and the script change what a chart renders.
pub trait Patcher {
    fn kustomize_patches(&self) -> Result<Patches>;
    /// Renders a `.gotmpl` file of a folder of manifests.
    fn render_file(&self, path: &Path) -> Result<String>;
    fn has_script_patches(&self) -> bool;
    /// `None` if no patch changes anything.
    fn patched(&self, documents: &[Document]) -> Result<Option<Vec<Document>>>;
}

/// A release as the project wants it, ready for helm.
pub struct Desired {
    pub release: Arc<Release>,
    pub helm: Arc<Helm>,
    pub chart: Chart,
    pub values: Values,
    /// Of the chart that helm gets, with the values.
    pub traits: Traits,
    /// Whether that chart is rrun's making, from patches or from plain manifests.
    pub is_rebuilt: bool,
    live: Option<Live>,
    freshness: Freshness,
    /// The digests of the values and of the cluster's capabilities.
    inputs: [String; 2],
    /// While this stays the same, so does all the rest.
    key: String,
    rendered: OnceLock<Result<Rendered>>,
    coming: OnceLock<Result<Rendered>>,
}

impl Desired {
    pub fn target(&self) -> Target<'_> {
        Target { release: &self.release, chart: &self.chart.path, values: &self.values, skip_crds: false }
    }

    /// What helm would deploy. The chart is rendered once.
    pub fn rendered(&self) -> Result<&Rendered> {
        self.rendered.get_or_init(|| helm::as_deployed(self)).as_ref().map_err(Clone::clone)
    }

    /// Whether the next revision may render other objects than the deployed one does from the same inputs.
    pub fn depends_on_revision(&self) -> bool {
        let (uses, revision) = (self.traits.uses, self.live.as_ref().map_or(0, |live| live.revision));
        (uses.is_upgrade && revision == 1) || (uses.revision && revision > 0)
    }

    /// What the next revision will hold.
    pub fn coming(&self) -> Result<&Rendered> {
        if !self.depends_on_revision() {
            return self.rendered();
        }
        self.coming.get_or_init(|| helm::as_next(self)).as_ref().map_err(Clone::clone)
    }

    pub fn documents(&self) -> Result<&[Document]> {
        Ok(&self.rendered()?.documents)
    }

    pub fn is_rendered(&self) -> bool {
        self.rendered.get().is_some()
    }
}

pub struct Renderer {
    services: Arc<Services>,
    /// By the chart's path, and the last command that may have changed its files.
    traits: Memo<(PathBuf, Instant), Result<Traits>>,
}

impl Renderer {
    pub fn new(services: Arc<Services>) -> Self {
        Self { services, traits: Memo::default() }
    }

    pub fn chart_of(&self, release: &Release) -> Result<Chart> {
        self.services.charts.prepare(release).at(release.spec.span_of("chart"))
    }

    /// Of the release's chart as its author made it.
    pub fn traits_of(&self, release: &Release, freshness: Freshness) -> Result<Traits> {
        let chart = self.chart_of(release)?;
        let traits = self.traits.get((chart.path.clone(), freshness.command), || Traits::of(&chart));
        traits.at(release.spec.span_of("chart"))
    }

    /// Gets the chart ready, and builds it anew where the release or the script patches it.
    pub fn prepare(&self, request: Request) -> Result<Arc<Desired>> {
        let Request { release, values, live, patcher, freshness, previous } = request;
        let (helm, charts) = (self.services.helms.of(&release.file)?, &self.services.charts);
        let texts = fingerprint::given_texts(&values, helm.flags())?;
        let with_values = |mut traits: Traits| {
            texts.iter().for_each(|text| traits.add_data(text));
            traits
        };
        let (chart, traits) = (self.chart_of(release)?, with_values(self.traits_of(release, freshness)?));
        let needs_rebuild = charts.needs_rebuild(release, &chart);
        let is_rebuilt = needs_rebuild || patcher.has_script_patches();
        let cluster = live.as_ref().and_then(|live| live.cluster.as_ref());
        let inputs = [
            digest(texts.iter().map(|text| &**text)),
            fingerprint::capabilities(cluster.map(Arc::as_ref), &traits, freshness)?,
        ];
        let state = (
            live.as_ref().map(|live| (cluster.map(Arc::as_ptr), live.revision)),
            traits.uses.lookup.then_some(freshness.write),
            is_rebuilt.then_some(freshness.command),
        );
        let key = digest([&*traits.digest, &inputs[0], &inputs[1], &format!("{state:?}")]);
        if let Some(same) = previous.filter(|previous| previous.key == key) {
            return Ok(same.clone());
        }

        let (release, rendered, coming) = (release.clone(), OnceLock::new(), OnceLock::new());
        let mut desired = Desired {
            release,
            helm,
            chart,
            values,
            traits,
            is_rebuilt,
            live,
            freshness,
            inputs,
            key,
            rendered,
            coming,
        };
        if needs_rebuild {
            let Desired { release, chart, values, live, .. } = &desired;
            let (patches, render_file) =
                (patcher.kustomize_patches()?, |path: &Path| patcher.render_file(path));
            let access = live
                .as_ref()
                .map(|live| Access { cluster: live.cluster.as_deref(), is_installed: live.revision > 0 });
            desired.chart =
                charts.rebuild(release, chart, values, &patches, access, &render_file).at(release.span())?;
        }
        if patcher.has_script_patches()
            && let Some(patched) = patcher.patched(&helm::for_patches(&desired)?)?
        {
            desired.chart = charts.of_documents(&desired.chart, &patched).at(desired.release.span())?;
        }
        if is_rebuilt {
            desired.traits = with_values(Traits::of(&desired.chart)?);
        }
        Ok(Arc::new(desired))
    }
}
