//! One release's way from its chart to its objects: the chart's own templates, kustomize, and the script's patches.

use std::sync::{Arc, OnceLock};

use super::engines::{self, Engine};
use super::native::{self, Flags, ValuesFiles};
use super::uses::{ClusterView, Uses};
use super::{Live, Moment, Patcher};
use crate::chart::{Access, Chart, Package, Patches, Rebuild};
use crate::diagnostic::{Diagnostic, Locate, Result};
use crate::helm::{Helm, Target, Values, Word};
use crate::model::Release;
use crate::object::Document;
use crate::services::Services;
use crate::template::chart::{Chance, Dialect, Draws};
use crate::value::Value;

/// A chart, and what the native renderer has made of it for each of Helm's versions.
pub struct Loaded {
    pub package: Package,
    native: [OnceLock<Result<Arc<native::Chart>>>; 2],
}

impl Loaded {
    pub fn new(package: Package) -> Arc<Self> {
        Arc::new(Self { package, native: Default::default() })
    }

    pub fn native(&self, dialect: Dialect) -> Result<Arc<native::Chart>> {
        let load = || {
            self.package.refusal.clone().map_or_else(|| native::Chart::load(&self.package.tree, dialect), Err)
        };
        self.native[usize::from(dialect == Dialect::Helm4)].get_or_init(load).clone()
    }
}

/// All that a release's renders have in common.
pub struct Job {
    pub release: Arc<Release>,
    pub helm: Arc<Helm>,
    pub values: Values,
    pub live: Option<Live>,
    /// As its author made it.
    pub chart: Chart,
    /// That, with the release's `dependencies`. `None` for a folder of manifests with none.
    pub base: Option<Arc<Loaded>>,
    /// `Some` if what `base` renders goes into a chart of rrun's making.
    pub kustomize: Option<Patches>,
    pub patcher: Arc<dyn Patcher>,
    pub services: Arc<Services>,
    pub values_files: Arc<ValuesFiles>,
    pub flags: OnceLock<Result<Flags>>,
}

/// What sets one render of a job apart.
#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub engine: Engine,
    pub moment: Moment,
    /// A probe is rendered natively, whatever `engine` says, and no post-renderer runs.
    pub chance: Chance,
    pub view: Option<&'a ClusterView>,
    /// In place of the job's own.
    pub values: Option<&'a Value>,
    pub base: Option<&'a Arc<Loaded>>,
}

/// Whose word the objects rest on.
#[derive(Clone, Copy, PartialEq)]
pub enum Authority {
    Native,
    Both,
    /// The native renderer has failed, or has given other objects.
    Helm {
        natively_differs: bool,
    },
    /// Only helm runs one. Up to there, the native renderer has done the same work.
    PostRenderer,
}

pub struct Rendered {
    /// Those of `crds/`, the release's own, and its hooks.
    pub documents: Vec<Document>,
    pub notes: String,
    /// `None` if the native renderer could not tell.
    pub uses: Option<Uses>,
    pub draws: Draws,
    pub authority: Authority,
    /// Rendered without cluster access, because a CRD is not installed yet.
    pub is_approximate: bool,
    pub moment: Moment,
    pub chance: Chance,
    /// What helm must be given to deploy them.
    pub chart: Arc<Loaded>,
}

#[derive(Clone)]
pub struct Failure {
    pub error: Diagnostic,
    /// It may go away once the cluster has changed.
    pub has_asked_cluster: bool,
}

impl Job {
    pub fn dialect(&self) -> Dialect {
        if self.helm.is_4() { Dialect::Helm4 } else { Dialect::Helm3 }
    }

    /// Whether rrun works on what the chart renders before helm gets it.
    pub fn has_stages(&self) -> bool {
        self.kustomize.is_some() || self.patcher.has_script_patches()
    }

    /// Whether helm is given a chart of rrun's making.
    pub fn is_generated(&self) -> bool {
        self.has_stages() || !self.release.spec.items_of("dependencies").is_empty()
    }

    pub fn parse_flags(&self, words: &[Word]) -> Result<Flags> {
        let mut flags = Flags::parse(words, &self.release.file.dir, self.dialect(), &self.values_files)?;
        if flags.namespace.is_empty() {
            flags.namespace = self.services.clusters.default_namespace(&self.release)?;
        }
        Ok(flags)
    }

    pub fn flags(&self) -> Result<&Flags> {
        let parse =
            || self.parse_flags(&self.helm.preview_words(&self.target("".as_ref()), self.live.is_some())?);
        self.flags.get_or_init(parse).as_ref().map_err(Clone::clone)
    }

    /// Helm's record does not tell the whole numbers of `--set` from those of files, which are floats.
    pub fn with_own_integers(&self, mut recorded: Value) -> Value {
        fn restore(recorded: &mut Value, own: &Value) {
            match (recorded, own) {
                (Value::List(items), Value::List(own)) => {
                    Arc::make_mut(items)
                        .iter_mut()
                        .zip(own.iter())
                        .for_each(|(item, own)| restore(item, own));
                }
                (map @ Value::Map(_), _) => {
                    map.make_map()
                        .iter_mut()
                        .for_each(|(key, item)| restore(item, own.get(key).unwrap_or(&Value::Null)));
                }
                (number, Value::Int(own)) if *number == Value::Float(*own as f64) => {
                    *number = Value::Int(*own)
                }
                _ => {}
            }
        }
        self.flags().iter().for_each(|flags| restore(&mut recorded, &flags.values));
        recorded
    }

    pub fn target<'a>(&'a self, chart: &'a std::path::Path) -> Target<'a> {
        Target { release: &self.release, chart, values: &self.values, skip_crds: false }
    }

    pub fn render(&self, attempt: Attempt) -> std::result::Result<Rendered, Failure> {
        let post_renders = self.helm.settings(&self.release).post_renders() && !attempt.chance.is_probe();
        let base = attempt.base.or(self.base.as_ref());
        let base = base
            .map(|base| engines::render(self, base, attempt, post_renders && !self.has_stages()))
            .transpose()?;
        let has_asked_cluster =
            base.as_ref().is_some_and(|base| base.uses.as_ref().is_none_or(|uses| uses.has_asked));
        let finished = self.through_stages(base, attempt, post_renders && self.has_stages());
        finished.at(self.release.span()).map_err(|error| Failure { error, has_asked_cluster })
    }

    fn through_stages(
        &self,
        mut rendered: Option<Rendered>,
        attempt: Attempt,
        post_renders: bool,
    ) -> Result<Rendered> {
        let charts = &self.services.charts;
        // A chart of rrun's making prints fixed texts, which every version of Helm reads alike.
        let print = |chart: &Arc<Loaded>, before: Option<Rendered>| {
            let attempt = Attempt { values: None, ..attempt };
            let printed = engines::print(self, chart, attempt)?;
            Ok::<_, Diagnostic>(match before {
                Some(before) => Rendered { documents: printed.documents, chart: printed.chart, ..before },
                None => printed,
            })
        };
        if let Some(patches) = &self.kustomize {
            let live = self.live.as_ref();
            let rebuilt = charts.rebuild(&Rebuild {
                release: &self.release,
                chart: &self.chart,
                rendered: rendered
                    .as_ref()
                    .map(|one| (&one.chart.package, &one.documents[..], &one.notes[..])),
                values: &self.values,
                patches,
                access: live
                    .map(|live| Access { cluster: live.cluster.as_deref(), is_installed: live.revision > 0 }),
                render_file: &|path| self.patcher.render_file(path),
            })?;
            rendered = Some(print(&Loaded::new(rebuilt), rendered)?);
        }
        let mut rendered = rendered.ok_or_else(|| Diagnostic::new("the release has nothing to render"))?;
        if self.patcher.has_script_patches()
            && let Some(patched) = self.patcher.patched(&rendered.documents)?
        {
            let chart =
                Loaded::new(charts.of_documents(&rendered.chart.package, &patched, &rendered.notes)?);
            rendered = print(&chart, Some(rendered))?;
        }
        if post_renders {
            let last =
                engines::render(self, &rendered.chart, attempt, true).map_err(|failure| failure.error)?;
            let authority =
                if rendered.uses.is_some() { Authority::PostRenderer } else { rendered.authority };
            rendered = Rendered { documents: last.documents, authority, ..rendered };
        }
        Ok(rendered)
    }
}
