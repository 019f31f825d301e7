//! Folders that are filled once and then only read, shared among threads and concurrent runs.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

use crate::diagnostic::{Diagnostic, Result};
use crate::{disk, paths, wait};

/// Everything is kept under this name, so that clearing is safe even where the cache folder holds other files.
const ENTRIES: &str = "entries-v1";

pub fn cache_dir() -> PathBuf {
    if cfg!(test) {
        return paths::parent(&std::env::current_exe().unwrap_or_default()).join("test-cache");
    }
    let folder = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(paths::absolute);
    folder("RRUN_CACHE_HOME").unwrap_or_else(|| {
        let parent = folder("HELMFILE_CACHE_HOME").or_else(|| folder("XDG_CACHE_HOME"));
        parent
            .unwrap_or_else(|| folder("HOME").unwrap_or_else(|| paths::absolute("")).join(".cache"))
            .join("rrun")
    })
}

/// The folder for `key`. If there is none yet, `fill` gets an empty one, which is moved into place on success.
/// The start of `key` shows in the folder's name, so it must hold no password.
pub fn entry(kind: &str, key: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let (parent, name) = (kind_dir(kind), name(key));
    let folder = parent.join(&name);
    if folder.is_dir() {
        return Ok(folder);
    }
    make_private(&parent)?;
    let _lock = lock(&parent.join(format!(".{name}.lock")))?;
    if folder.is_dir() {
        return Ok(folder);
    }
    let staging = tempfile::Builder::new()
        .prefix(".partial-")
        .tempdir_in(&parent)
        .map_err(|error| Diagnostic::io("write in", &parent, &error))?;
    fill(staging.path())?;
    match fs::rename(staging.path(), &folder) {
        // Where locks do not work, another run may have come first.
        Err(error) if !folder.is_dir() => Err(Diagnostic::io("write", &folder, &error)),
        _ => Ok(folder),
    }
}

/// Notes that `key`, whose content can change, stands for the entry `folder` at present.
pub fn remember(kind: &str, key: &str, folder: &Path) {
    let name = folder.file_name().unwrap_or_default().as_encoded_bytes();
    // The note only serves a later run that is offline, and a read-only cache must not stop this one.
    let _ = disk::write_atomically(&note_path(kind, key), name, 0o600);
}

/// The entry that was last remembered for `key`, and when.
pub fn recall(kind: &str, key: &str) -> Option<(PathBuf, SystemTime)> {
    let note = note_path(kind, key);
    let name = fs::read_to_string(&note).ok().filter(|name| !name.is_empty())?;
    let folder = Some(kind_dir(kind).join(name)).filter(|folder| folder.is_dir())?;
    Some((folder, note.metadata().ok()?.modified().ok()?))
}

pub fn holds(path: &Path) -> bool {
    path.starts_with(cache_dir().join(ENTRIES))
}

/// Every entry, as `kind/name`.
pub fn list() -> Result<Vec<String>> {
    let root = cache_dir().join(ENTRIES);
    let folders = paths::glob(&root, "*/[!.]*")?;
    Ok(folders.iter().filter_map(|path| Some(path.strip_prefix(&root).ok()?.display().to_string())).collect())
}

pub fn clear() -> Result<()> {
    let root = cache_dir().join(ENTRIES);
    // Renamed first, so that no run can take a half-deleted entry for a whole one.
    let bin = match tempfile::Builder::new().prefix(".removed-").tempdir_in(cache_dir()) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        other => other,
    };
    let removed = bin.and_then(|bin| fs::rename(&root, bin.path().join(ENTRIES)).and_then(|()| bin.close()));
    disk::removed(&root, removed)
}

pub fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn kind_dir(kind: &str) -> PathBuf {
    cache_dir().join(ENTRIES).join(kind)
}

fn note_path(kind: &str, key: &str) -> PathBuf {
    kind_dir(kind).join(format!(".{}.latest", digest(key.as_bytes())))
}

fn name(key: &str) -> String {
    let shown = super::http::show(key);
    let words = shown.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut label = words.collect::<Vec<_>>().join("_");
    label.truncate(60);
    format!("{label}-{}", &digest(key.as_bytes())[..24])
}

fn make_private(folder: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.map_err(|error| {
        Diagnostic::io("create", folder, &error).help("set RRUN_CACHE_HOME to a writable folder")
    })
}

fn lock(path: &Path) -> Result<File> {
    let file = File::create(path).map_err(|error| Diagnostic::io("write", path, &error))?;
    // A file system without locks only costs double work.
    while let Err(TryLockError::WouldBlock) = file.try_lock() {
        wait::pause(Duration::from_millis(10))?;
    }
    Ok(file)
}
