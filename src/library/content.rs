//! A library's files: their hash, and their copy in the project.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::diagnostic::{Diagnostic, Result};
use crate::disk;
use crate::fetch::{VENDOR_FOLDER, cache};

/// The hash of each file's name and content. Modes are left out, since not every copy keeps them.
pub fn hash(root: &Path) -> Result<String> {
    let mut all = Sha256::new();
    for name in files(root)? {
        let path = root.join(&name);
        let (kind, content) = match fs::read_link(&path) {
            Ok(target) => ("link", target.into_os_string().into_encoded_bytes()),
            Err(_) => ("file", disk::read(&path)?),
        };
        all.update(format!("{kind} {} ", cache::digest(&content)));
        all.update(name.as_os_str().as_encoded_bytes());
        all.update([0]);
    }
    Ok(hex::encode(all.finalize()))
}

pub fn vendored(project: &Path, library: &str) -> PathBuf {
    project.join(VENDOR_FOLDER).join(library.replace('/', "+"))
}

/// Makes the project's vendor folder hold just these libraries, each given by its name and its root.
pub fn vendor(project: &Path, libraries: &[(&str, &Path)]) -> Result<()> {
    let folder = project.join(VENDOR_FOLDER);
    let failed = |error| Diagnostic::io("write in", &folder, &error);
    fs::create_dir_all(&folder).map_err(failed)?;
    for (name, root) in libraries {
        let target = vendored(project, name);
        if target == *root {
            continue;
        }
        let (staging, names) = (tempfile::tempdir_in(&folder).map_err(failed)?, files(root)?);
        let new = staging.path().join("new");
        fs::create_dir(&new).map_err(failed)?;
        names.iter().try_for_each(|name| copy(&root.join(name), &new.join(name))).map_err(failed)?;
        if target.exists() {
            fs::rename(&target, staging.path().join("old")).map_err(failed)?;
        }
        fs::rename(&new, &target).map_err(failed)?;
    }
    for entry in fs::read_dir(&folder).map_err(failed)? {
        let path = entry.map_err(failed)?.path();
        if path.is_dir() && libraries.iter().all(|(name, _)| vendored(project, name) != path) {
            fs::remove_dir_all(&path).map_err(failed)?;
        }
    }
    Ok(())
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(crate::paths::parent(to))?;
    match fs::read_link(from) {
        Ok(target) => std::os::unix::fs::symlink(target, to),
        Err(_) => fs::copy(from, to).map(drop),
    }
}

/// Sorted, relative, and without git's own. Links are not followed.
fn files(root: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    let walk = WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != ".DS_Store") {
        let entry = entry.map_err(|error| Diagnostic::walk(root, &error))?;
        if entry.file_type().is_file() || entry.file_type().is_symlink() {
            found.push(entry.relative_path().to_owned());
        }
    }
    Ok(found)
}
