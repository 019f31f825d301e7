//! A sandbox's private folder, through which processes also learn whether it is alive and wanted.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Diagnostic, Result};
use crate::disk;

/// Locked for as long as the supervisor lives. Unlike a process id, a lock is never mistaken for another's.
const ALIVE: &str = "alive.lock";
/// Lists the contexts of a sandbox that stays up. Removing it asks the supervisor to stop.
const KEPT: &str = "kept.json";

pub struct Folder(PathBuf);

impl Folder {
    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.0.join("kubeconfig")
    }

    /// Makes the folder, which must be new as it will be removed. It counts as alive until the result is dropped.
    pub fn create(&self) -> Result<File> {
        create_private(&self.0)?;
        let path = self.0.join(ALIVE);
        File::create(&path)
            .and_then(|file| file.lock().map(|()| file))
            .map_err(|error| Diagnostic::io("lock", &path, &error))
    }

    pub fn is_alive(&self) -> bool {
        let attempt = File::open(self.0.join(ALIVE)).map(|file| file.try_lock_shared());
        matches!(attempt, Ok(Err(TryLockError::WouldBlock)))
    }

    pub fn keep(&self, contexts: &[String]) -> Result<()> {
        write(&self.0.join(KEPT), &serde_json::json!(contexts).to_string())
    }

    pub fn kept_contexts(&self) -> Option<Vec<String>> {
        serde_json::from_slice(&fs::read(self.0.join(KEPT)).ok()?).ok()
    }

    pub fn stop_keeping(&self) -> Result<()> {
        let path = self.0.join(KEPT);
        disk::removed(&path, fs::remove_file(&path))
    }

    pub fn remove(&self) -> Result<()> {
        disk::removed(&self.0, fs::remove_dir_all(&self.0))
    }
}

pub fn create_private(path: &Path) -> Result<()> {
    DirBuilder::new().mode(0o700).create(path).map_err(|error| Diagnostic::io("create", path, &error))
}

/// Writes a file for this user alone, in one step: a reader sees the old text or the new.
pub fn write(path: &Path, text: &str) -> Result<()> {
    disk::write_atomically(path, text.as_bytes(), 0o600)
}
