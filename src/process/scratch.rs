//! Temporary folders that go with the process, however it ends. Some hold rendered values.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::ChildStdin;
use std::sync::Mutex;

use tempfile::TempDir;

use super::Command;
use super::server::Companion;
use crate::diagnostic::{Diagnostic, Result};
use crate::sync::lock;

/// Its input closes when rrun ends, even by SIGKILL.
const JANITOR: &str = r#"read -r _; rm -rf -- "$0""#;

static ROOT: Mutex<Option<(TempDir, Option<ChildStdin>)>> = Mutex::new(None);

/// A new folder that only this user can enter.
pub fn folder() -> Result<TempDir> {
    let unusable = |error| Diagnostic::io("write in", &std::env::temp_dir(), &error);
    let mut builder = tempfile::Builder::new();
    builder.prefix("rrun-").permissions(std::fs::Permissions::from_mode(0o700));
    let mut root = lock(&ROOT);
    let (root, _) = match &mut *root {
        Some(known) => known,
        None => {
            let folder = builder.tempdir().map_err(unusable)?;
            let janitor = Companion::start(&Command::new("/bin/sh").args(["-c", JANITOR]).arg(folder.path()));
            root.insert((folder, janitor.ok().map(|(_, input, _)| input)))
        }
    };
    builder.tempdir_in(root.path()).map_err(unusable)
}

/// A private file at `path`, which lasts while the result is open. On Linux, one that `is_secret` is only a link to
/// this process's memory.
pub fn file(path: &Path, content: &str, is_secret: bool) -> Result<File> {
    let memory = super::os::anonymous_file().map_err(|error| Diagnostic::io("write", path, &error))?;
    if is_secret && cfg!(target_os = "linux") {
        let target = format!("/proc/{}/fd/{}", std::process::id(), memory.as_raw_fd());
        std::os::unix::fs::symlink(target, path).map_err(|error| Diagnostic::io("write", path, &error))?;
    }
    crate::disk::write_private(path, content).map(|()| memory)
}

/// For an orderly end, after which nothing should be left even for a moment.
pub fn remove_all() {
    lock(&ROOT).take();
}
