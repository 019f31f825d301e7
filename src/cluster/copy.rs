//! A private kubeconfig for one command. Whatever is written there is the command's own doing.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tempfile::TempDir;

use super::ambient::{Ambient, path_list};
use super::entries::{Entries, Section};
use crate::diagnostic::Result;
use crate::paths;
use crate::process::{EnvChanges, scratch};

/// What a command's text suggests that it does with its kubeconfig.
#[derive(Clone, Copy, Default)]
pub struct KubeconfigUse {
    /// It signs in, or switches the context.
    pub may_switch: bool,
    /// It reads `KUBECONFIG` itself.
    pub names_variable: bool,
    /// It takes that for the path of one file.
    pub needs_one_file: bool,
}

pub struct KubeconfigCopy {
    /// kubectl puts a lock file in it for every edit, even one that changes nothing.
    folder: TempDir,
    path: PathBuf,
    _content: File,
    given: Entries,
    pub env: EnvChanges,
}

impl KubeconfigCopy {
    /// Unless it `is_whole`, it has no users, and the user's own files follow it in `KUBECONFIG`.
    pub fn new(mut given: Entries, ambient: &Ambient, is_whole: bool) -> Result<Self> {
        given.named.retain(|(section, _), _| is_whole || *section != Section::User);
        let folder = scratch::folder()?;
        let path = paths::absolute(folder.path().join("kubeconfig"));
        let content = scratch::file(&path, &given.to_text(), is_whole)?;
        // A time in the past shows a write however coarse the clock is.
        for path in [&path, folder.path()] {
            let _ = File::open(path).and_then(|opened| opened.set_modified(SystemTime::UNIX_EPOCH));
        }
        let files = [vec![path.clone()], if is_whole { vec![] } else { ambient.files() }].concat();
        let env =
            [vec![("KUBECONFIG".into(), Some(path_list(&files)?))], ambient.connection_env(&given.current)]
                .concat();
        Ok(Self { folder, path, _content: content, given, env })
    }

    /// What it was given and what it holds now, if the command has written to it.
    pub fn written(self) -> Option<(Entries, Entries)> {
        let modified = |path: &Path| path.metadata().and_then(|found| found.modified()).ok();
        let is_written = [&self.path, self.folder.path()].map(modified) != [Some(SystemTime::UNIX_EPOCH); 2];
        let left = is_written.then(|| Entries::read(std::slice::from_ref(&self.path)).ok())??;
        Some((self.given, left))
    }
}
