//! The object plan: who owns each object before and after a run, and the one guard on deletion.
//! docs/guides/deleting.md is the manual.

mod annotate;
mod claims;
mod consent;
mod contents;
mod footprint;
mod guard;
pub mod orphans;
mod plan;
mod refusals;
mod transfer;

use std::fmt;

pub use claims::scaled_away;
pub use consent::{AllowDelete, Consent};
pub use contents::Going;
pub use footprint::{Footprint, Listed, Objects, Veto, objects_of, recreated, shipped};
pub use guard::{Cause, Class, Ruling};
pub use plan::{ItemPlan, Surroundings, plan};
pub use refusals::{AtRisk, Refusal, two_owners};
use serde_json::Value as Json;

use crate::cluster::FIELD_MANAGER;
use crate::object;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Release {
        namespace: String,
        name: String,
    },
    ManifestSet {
        namespace: String,
        name: String,
    },
    /// The script's `namespace()`.
    Namespace,
    /// The `crds/` folder of the named release's chart.
    CrdsFolder(String),
}

impl Owner {
    /// A name that would outgrow a field manager's 128 bytes ends in its digest.
    pub fn manifest_set(namespace: &str, name: &str) -> Self {
        const MAX_MANAGER_BYTES: usize = 128;
        let owner = |name: &str| Self::ManifestSet { namespace: namespace.into(), name: name.into() };
        match owner(name).field_manager().len() <= MAX_MANAGER_BYTES {
            true => owner(name),
            false => owner(&format!("{name:.48}~{:.8}", crate::fetch::cache::digest(name.as_bytes()))),
        }
    }

    /// The owners whose marks a live object carries: Helm's annotations, and the field managers of manifest sets.
    pub fn all_of(live: &Json) -> Vec<Self> {
        let release = object::helm_owner(live)
            .map(|(name, namespace)| Self::Release { namespace: namespace.into(), name: name.into() });
        let sets = object::items(live, "/metadata/managedFields").iter().filter_map(|entry| {
            let rest = object::text(entry, "/manager").strip_prefix(FIELD_MANAGER)?.strip_prefix('/')?;
            let (namespace, name) = rest.split_once('/')?;
            Some(Self::ManifestSet { namespace: namespace.into(), name: name.into() })
        });
        release.into_iter().chain(sets).collect()
    }

    /// Each manifest set has a name of its own, so that two cannot overwrite each other in silence.
    pub fn field_manager(&self) -> String {
        match self {
            Self::Release { .. } => "helm".into(),
            Self::ManifestSet { namespace, name } => format!("{FIELD_MANAGER}/{namespace}/{name}"),
            Self::Namespace => format!("{FIELD_MANAGER}-namespace"),
            Self::CrdsFolder(_) => FIELD_MANAGER.into(),
        }
    }

    fn is_release(&self) -> bool {
        matches!(self, Self::Release { .. })
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Release { namespace, name } => write!(f, "the release `{namespace}/{name}`"),
            Self::ManifestSet { namespace, name } => write!(f, "the manifest set `{namespace}/{name}`"),
            Self::Namespace => f.write_str("the script's `namespace()`"),
            Self::CrdsFolder(release) => write!(f, "the `crds/` folder of `{release}`"),
        }
    }
}
