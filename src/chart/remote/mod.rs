//! Gets charts from repositories and registries into the cache, each once a run.

mod index;
mod pull;
mod retry;
mod web;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use pull::{run_with_retries, verify};
pub use web::split_credentials;

use super::Chart;
use super::repositories::Repo;
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::fetch::{Memo, cache};
use crate::helm::Helm;
use crate::semver::Version;
use crate::{disk, log, process};
use index::{Entry, Index};
use retry::Failure;

const KIND: &str = "charts";
const ARCHIVE: &str = "chart.tgz";

/// A file of public keys, or else helm's default one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Keyring(pub Option<PathBuf>);

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Wanted {
    pub repo: Repo,
    /// Empty where the repository's URL is that of the chart itself.
    pub name: String,
    /// A version, a range, or nothing for the latest.
    pub version: String,
    pub devel: bool,
    pub keyring: Option<Keyring>,
    /// The project's, since an index may point into one.
    pub registries: Vec<Repo>,
    pub refresh: bool,
    /// If it cannot be refreshed, a cached copy will not do.
    pub refuses_stale: bool,
}

/// Whether a `version` names one version, and not a range.
pub fn is_exact(version: &str) -> bool {
    let numbers = version.split(['-', '+']).next().unwrap_or_default();
    Version::parse(version).is_some() && numbers.split('.').count() == 3
}

type Listed = (Repo, Entry, Option<Keyring>);

#[derive(Default)]
pub struct Downloads {
    indexes: Memo<Repo, Result<Arc<Index>, Failure>>,
    stored_indexes: Memo<Repo, Option<Arc<Index>>>,
    archives: Memo<Listed, Result<Option<Chart>>>,
    pulled: Memo<Wanted, Result<Chart>>,
}

impl Downloads {
    pub fn get(&self, helm: &Helm, wanted: &Wanted) -> Result<Chart> {
        if wanted.repo.is_registry() || wanted.name.is_empty() {
            let wanted = pull::normalize(wanted)?;
            return self.pulled.get(wanted.clone(), || pull::by_reference(helm, &wanted));
        }
        let entry = self.entry(helm, wanted)?;
        let key = (wanted.repo.clone(), entry.clone(), wanted.keyring.clone());
        match self.archives.get(key, || listed_archive(helm, wanted, &entry))? {
            Some(chart) => Ok(chart),
            // The index came from the cache, and may be what is out of date.
            None if !wanted.refresh => self.get(helm, &Wanted { refresh: true, ..wanted.clone() }),
            None => {
                let (name, version, repo) = (&wanted.name, &entry.version, wanted.repo.shown());
                Err(Diagnostic::new(format!("the archive of {name} {version} does not have the digest that {repo} lists"))
                    .note("it was replaced or damaged after the repository's index.yaml was made")
                    .help("have the repository's owner rebuild the index; if you trust the archive, give its URL as the `chart`").with_kind(ErrorKind::Refused))
            }
        }
    }

    /// The version that [`Downloads::get`] would give.
    pub fn resolve(&self, helm: &Helm, wanted: &Wanted) -> Result<String> {
        if !wanted.repo.is_registry() {
            return Ok(self.entry(helm, wanted)?.version);
        }
        let chart = self.get(helm, wanted)?;
        Ok(if is_exact(&wanted.version) { wanted.version.clone() } else { chart.version })
    }

    fn entry(&self, helm: &Helm, wanted: &Wanted) -> Result<Entry> {
        let repo = &wanted.repo;
        let stored = || {
            let index = self.stored_indexes.get(repo.clone(), || web::stored_index(helm, repo).map(Arc::new));
            index?.choose(wanted).ok()
        };
        if let Some(entry) = (!wanted.refresh).then(stored).flatten() {
            return Ok(entry);
        }
        match self.indexes.get(repo.clone(), || web::index(helm, repo).map(Arc::new)) {
            Ok(index) => index.choose(wanted),
            Err(failure) => fall_back_to_cache(failure, wanted, stored),
        }
    }
}

/// What an earlier run cached, if the server is unavailable. Not for a range, which could match a newer version.
fn fall_back_to_cache<T>(failure: Failure, wanted: &Wanted, stored: impl FnOnce() -> Option<T>) -> Result<T> {
    let may = failure.is_transient() && is_exact(&wanted.version) && process::interrupted().is_none();
    let Some(stored) = may.then(stored).flatten() else { return Err(failure.error) };
    if wanted.refuses_stale {
        return Err((failure.error)
            .note("the cached chart may be out of date, since a version can be published again")
            .help("run again when the server is available, or pass --skip-refresh to use the cached chart")
            .with_kind(ErrorKind::Refused));
    }
    let message =
        format!("{} is unavailable, so rrun uses cached charts for exact versions", wanted.repo.shown());
    log::warn(&Diagnostic::new(message).note(failure.error.message()));
    Ok(stored)
}

/// The archive that an index lists. It is known by its digest, so one that was replaced is fetched again.
/// `None` if the server sends one with another digest.
fn listed_archive(helm: &Helm, wanted: &Wanted, entry: &Entry) -> Result<Option<Chart>> {
    let download = || match wanted.keyring.is_none() && web::can_fetch(&wanted.repo, entry) {
        true => web::or_helm(web::archive(&wanted.repo, entry), || {
            pull::listed(helm, wanted, entry).map_err(Failure::from)
        })
        .map_err(|failure| failure.error),
        false => pull::listed(helm, wanted, entry),
    };
    let label = format!("{} {}", wanted.name, entry.version);
    let listed = entry.digest.as_deref().unwrap_or_default().trim_start_matches("sha256:");
    let is_listed = |bytes: &[u8]| listed.is_empty() || cache::digest(bytes).eq_ignore_ascii_case(listed);
    if listed.is_empty() || wanted.keyring.is_some() {
        let bytes = download()?;
        return is_listed(&bytes).then(|| store(&label, &bytes)).transpose();
    }
    let mut is_another = false;
    let folder = cache::entry(KIND, &format!("{label} {listed}"), |folder| {
        let bytes = download()?;
        save(&label, &bytes, folder)?;
        is_another = !is_listed(&bytes);
        if is_another { Err(Diagnostic::new("another digest")) } else { Ok(()) }
    });
    (!is_another).then(|| Chart::at(folder?.join(ARCHIVE))).transpose()
}

fn store(label: &str, bytes: &[u8]) -> Result<Chart> {
    let key = format!("{label} {}", cache::digest(bytes));
    Chart::at(cache::entry(KIND, &key, |folder| save(label, bytes, folder))?.join(ARCHIVE))
}

fn save(label: &str, bytes: &[u8], folder: &Path) -> Result<()> {
    check_is_archive(label, bytes).and_then(|()| disk::write(&folder.join(ARCHIVE), bytes))
}

fn check_is_archive(label: &str, bytes: &[u8]) -> Result<()> {
    let error = || Diagnostic::new(format!("what the server sent for {label} is not a chart archive"));
    bytes.starts_with(&[0x1f, 0x8b]).then_some(()).ok_or_else(error)
}
