//! Remote files and folders, and the cache that holds them. docs/remote-sources.md is the manual.

mod address;
pub mod archive;
pub mod cache;
mod download;
mod git;
pub mod http;
mod memo;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

pub use address::is_remote;
use address::{Address, Origin};
pub use cache::cache_dir;
pub use memo::Memo;

use crate::diagnostic::{Diagnostic, Result};
use crate::{log, paths};

const DISABLE_VARIABLE: &str = "HELMFILE_DISABLE_INSECURE_FEATURES";

/// Fetches each source once a run. What it hands out is shared with other runs, and must not be changed.
#[derive(Default)]
pub struct Fetcher {
    folders: Memo<(Origin, bool), Result<Option<PathBuf>>>,
}

impl Fetcher {
    /// The local path of a remote source. As the part inside a repository may be a pattern, it may not exist.
    pub fn locate(&self, source: &str) -> Result<PathBuf> {
        self.locate_optional(source)?.ok_or_else(|| {
            Diagnostic::new(format!("cannot fetch {}: the repository has no such ref", http::show(source)))
                .help("`ref=` takes a branch, a tag or a commit hash")
        })
    }

    /// Like [`Fetcher::locate`], but `None` where the git ref does not exist.
    pub fn locate_optional(&self, source: &str) -> Result<Option<PathBuf>> {
        let is_true = |text: String| matches!(text.as_str(), "1" | "t" | "T" | "true" | "TRUE" | "True");
        if std::env::var(DISABLE_VARIABLE).is_ok_and(is_true) {
            let message = format!("{DISABLE_VARIABLE} forbids the remote source {}", http::show(source));
            return Err(Diagnostic::new(message));
        }
        let Address { origin, inside, may_be_stale } = Address::parse(source)?;
        let folder = self.folders.get((origin.clone(), may_be_stale), || match &origin {
            Origin::Git(repository) => git::checkout(repository, may_be_stale),
            Origin::File(file) => download::fetch(file, may_be_stale).map(Some),
        })?;
        Ok(folder.map(|folder| paths::join(&folder, inside)))
    }
}

/// What an earlier run fetched for `key`, with a warning; or else the `failure` of this run.
fn last_copy(kind: &str, key: &str, source: &str, failure: Diagnostic) -> Result<PathBuf> {
    let Some((folder, time)) = cache::recall(kind, key).filter(|_| crate::process::interrupted().is_none())
    else {
        return Err(failure);
    };
    let time = jiff::Timestamp::try_from(time).unwrap_or_default().strftime("%F %R UTC");
    log::warn(
        &Diagnostic::new(format!("using the copy of {source} from {time}, which may be out of date"))
            .note(failure.message())
            .help("add `cache=false` to the source's query to make this an error"),
    );
    Ok(folder)
}
