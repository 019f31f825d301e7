//! What this run says of itself on each revision that it makes.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, OnceLock};

use jiff::Timestamp;

use crate::cluster::{Cluster, Provenance};
use crate::git::WorkTree;
use crate::model::ReleaseId;
use crate::process::variable;
use crate::sync::lock;
use crate::{log, redact};

pub static RUN_ID: LazyLock<String> = LazyLock::new(|| format!("{:08x}", rand::random::<u32>()));

/// A link to the CI job that runs this, or else its number.
pub fn ci_job() -> Option<String> {
    let on_github = || {
        let id = variable("GITHUB_RUN_ID")?;
        let repository = variable("GITHUB_SERVER_URL").zip(variable("GITHUB_REPOSITORY"));
        Some(repository.map_or(format!("workflow run {id}"), |(server, name)| {
            format!("{server}/{name}/actions/runs/{id}")
        }))
    };
    let link =
        ["CI_JOB_URL", "BUILD_URL", "BUILDKITE_BUILD_URL", "CIRCLE_BUILD_URL"].into_iter().find_map(variable);
    link.or_else(on_github).map(|job| redact::hide(&job))
}

pub struct Author {
    command: &'static str,
    environment: String,
    /// That of the entry file.
    folder: PathBuf,
    shared: OnceLock<Provenance>,
    /// The releases whose latest revision this run has made.
    signed: Mutex<BTreeSet<ReleaseId>>,
}

impl Author {
    pub fn new(command: &'static str, environment: &str, folder: PathBuf) -> Self {
        Self {
            command,
            environment: environment.into(),
            folder,
            shared: OnceLock::new(),
            signed: Mutex::default(),
        }
    }

    pub fn environment(&self) -> &str {
        &self.environment
    }

    /// After helm has run.
    pub fn note(&self, release: &ReleaseId, has_own_revision: bool) {
        let mut signed = lock(&self.signed);
        if has_own_revision {
            signed.insert(release.clone())
        } else {
            signed.remove(release)
        };
    }

    pub fn has_left_a_revision(&self) -> bool {
        !lock(&self.signed).is_empty()
    }

    pub fn provenance(&self, cluster: &Cluster, revision: u32) -> Provenance {
        let shared = self.shared.get_or_init(|| {
            let state = WorkTree { root: self.folder.clone() }.state();
            let (commit, dirty) = state.inspect_err(|error| log::debug(|| error.to_string())).ok().unzip();
            Provenance {
                id: RUN_ID.clone(),
                started: Timestamp::now(),
                command: self.command.into(),
                environment: self.environment.clone(),
                job: ci_job(),
                commit,
                dirty: dirty == Some(true),
                ..Provenance::default()
            }
        });
        let local = || variable("USER").map_or("unknown".into(), |name| format!("{name} (local)"));
        Provenance { revision, user: cluster.user().map_or_else(local, Into::into), ..shared.clone() }
    }
}
