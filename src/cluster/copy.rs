//! A private kubeconfig for one command. Whatever is written there is the command's own doing.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tempfile::TempDir;

use super::ambient::{Ambient, path_list};
use super::entries::{Entries, Section};
use crate::diagnostic::{Diagnostic, Result};
use crate::paths;
use crate::process::{EnvChanges, scratch};

/// What a command's text suggests that it does with its kubeconfig.
#[derive(Clone, Copy, Default)]
pub struct KubeconfigUse {
    /// It signs in, or switches the context.
    pub may_switch: bool,
    /// It reads `KUBECONFIG` itself, and may take that for the path of one file.
    pub names_variable: bool,
}

pub struct KubeconfigCopy {
    _folder: TempDir,
    /// kubectl puts a lock file beside it for every edit, even one that changes nothing.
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
        // A script may tell clusters apart by the path of their kubeconfig, as in `*/prod/*`.
        let own = ambient.files().first().map(paths::absolute).filter(|_| is_whole);
        let inside =
            own.as_deref().and_then(|own| own.strip_prefix("/").ok()).unwrap_or("kubeconfig".as_ref());
        let path = paths::absolute(folder.path().join(inside));
        std::fs::create_dir_all(paths::parent(&path))
            .map_err(|error| Diagnostic::io("create", &path, &error))?;
        let content = scratch::file(&path, &given.to_text(), is_whole)?;
        // A time in the past shows a write however coarse the clock is.
        for path in [&path, paths::parent(&path)] {
            let _ = File::open(path).and_then(|opened| opened.set_modified(SystemTime::UNIX_EPOCH));
        }
        let files = [vec![path.clone()], if is_whole { vec![] } else { ambient.files() }].concat();
        let env =
            [vec![("KUBECONFIG".into(), Some(path_list(&files)?))], ambient.connection_env(&given.current)]
                .concat();
        Ok(Self { _folder: folder, path, _content: content, given, env })
    }

    /// What it was given and what it holds now, if the command has written to it.
    pub fn written(self) -> Option<(Entries, Entries)> {
        let modified = |path: &Path| path.metadata().and_then(|found| found.modified()).ok();
        let is_written =
            [&self.path, paths::parent(&self.path)].map(modified) != [Some(SystemTime::UNIX_EPOCH); 2];
        let left = is_written.then(|| Entries::read(std::slice::from_ref(&self.path)).ok())??;
        Some((self.given, left))
    }
}
