//! Remote files and folders, and the cache that holds them. docs/reference/charts.md is the manual.

mod address;
pub mod archive;
pub mod cache;
mod download;
mod git;
pub mod http;
mod memo;
pub mod proxy;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

pub use address::is_remote;
use address::{Address, Origin};
pub use cache::cache_dir;
pub use git::untouched_commit;
pub use memo::Memo;

use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::sync::lock;
use crate::value::parse_go_bool;
use crate::{log, paths};

const DISABLE_VARIABLE: &str = "HELMFILE_DISABLE_INSECURE_FEATURES";

/// Where a project keeps its own copies of script libraries.
pub const VENDOR_FOLDER: &str = "rrun_vendor";

/// Whether `path` is part of something fetched, in which nothing may be written.
pub fn is_read_only(path: &Path) -> bool {
    cache::holds(path) || path.iter().any(|name| name == VENDOR_FOLDER)
}

/// Fetches each source once a run. What it hands out is shared with other runs, and must not be changed.
#[derive(Default)]
pub struct Fetcher {
    folders: Memo<(Origin, bool), Result<Option<PathBuf>>>,
    stale: StaleSources,
}

/// What becomes of a source that cannot be fetched, and of which an earlier run has left a copy.
#[derive(Default)]
struct StaleSources {
    are_refused: bool,
    used: Mutex<Vec<String>>,
}

impl Fetcher {
    /// With `refuses_stale`, a source that cannot be refreshed is an error even if it is cached.
    pub fn new(refuses_stale: bool) -> Self {
        Self {
            stale: StaleSources { are_refused: refuses_stale, ..StaleSources::default() },
            ..Self::default()
        }
    }

    pub fn refuses_stale(&self) -> bool {
        self.stale.are_refused
    }

    /// The local path of a remote source. As the part inside a repository may be a pattern, it may not exist.
    pub fn locate(&self, source: &str) -> Result<PathBuf> {
        self.locate_optional(source)?.ok_or_else(|| {
            Diagnostic::new(format!("cannot fetch {}: the repository has no such ref", http::show(source)))
                .help("`ref=` takes a branch, a tag or a commit hash")
        })
    }

    /// A whole repository at a ref as it is now, never as an earlier run saw it. `None` if there is no such ref.
    pub fn repository(&self, url: &url::Url, reference: &str) -> Result<Option<PathBuf>> {
        let mut url = url.clone();
        url.set_path(&url.path().trim_end_matches('/').replace('@', "%40"));
        let reference = percent_encoding::utf8_percent_encode(reference, percent_encoding::NON_ALPHANUMERIC);
        self.locate_optional(&format!("git::{url}//?ref={reference}&cache=false"))
    }

    /// Like [`Fetcher::locate`], but `None` where the git ref does not exist.
    pub fn locate_optional(&self, source: &str) -> Result<Option<PathBuf>> {
        if std::env::var(DISABLE_VARIABLE).is_ok_and(|text| parse_go_bool(&text) == Some(true)) {
            let message = format!("{DISABLE_VARIABLE} forbids the remote source {}", http::show(source));
            return Err(Diagnostic::new(message));
        }
        let Address { origin, inside, may_be_stale } = Address::parse(source)?;
        let stale = may_be_stale.then_some(&self.stale);
        let folder = self.folders.get((origin.clone(), may_be_stale), || match &origin {
            Origin::Git(repository) => git::checkout(repository, stale),
            Origin::File(file) => download::fetch(file, stale).map(Some),
        })?;
        Ok(folder.map(|folder| paths::join(&folder, inside)))
    }

    pub fn stale_sources(&self) -> Vec<String> {
        lock(&self.stale.used).clone()
    }
}

/// What an earlier run fetched for `key`, with a warning; or else the `failure` of this run.
fn last_copy(
    kind: &str,
    key: &str,
    source: &str,
    failure: Diagnostic,
    stale: &StaleSources,
) -> Result<PathBuf> {
    let Some((folder, time)) = cache::recall(kind, key).filter(|_| crate::process::interrupted().is_none())
    else {
        return Err(failure);
    };
    let time = jiff::Timestamp::try_from(time).unwrap_or_default().strftime("%F %R UTC");
    if stale.are_refused {
        return Err(failure
            .note(format!("the cached copy of {source} from {time} may be older than what is deployed"))
            .help("run again when the source can be reached, or pass --skip-refresh to use that copy")
            .with_kind(ErrorKind::Refused));
    }
    log::warn(
        &Diagnostic::new(format!("using the copy of {source} from {time}, which may be out of date"))
            .note(failure.message())
            .help("add `cache=false` to the source's query to make this an error"),
    );
    lock(&stale.used).push(source.into());
    Ok(folder)
}
