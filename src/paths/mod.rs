//! Paths, handled by their text: only `cycle` and `search` follow links, and nothing changes the working directory.

mod search;

use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

pub use search::{exists, glob, glob_readable, is_file, is_pattern};

static WORKING_DIR: LazyLock<PathBuf> = LazyLock::new(|| std::env::current_dir().unwrap_or_default());

/// Folders in the cache, each with the name by which the user knows it.
static NAMED: Mutex<Vec<(PathBuf, PathBuf, String)>> = Mutex::new(Vec::new());

/// From now on, a path inside `root` is shown from `dir`, as if that were called `name`.
pub fn show_as(root: &Path, dir: &Path, name: &str) {
    crate::sync::lock(&NAMED).push((root.into(), dir.into(), name.into()));
}

/// The path by its folder's name, if [`show_as`] has given one.
pub fn by_name(path: &Path) -> Option<String> {
    let named = crate::sync::lock(&NAMED);
    let holding = named.iter().filter(|(root, ..)| path.starts_with(root));
    let (_, dir, name) =
        holding.max_by_key(|(_, dir, _)| path.starts_with(dir).then(|| dir.as_os_str().len()))?;
    Some(Path::new(name).join(relative(path, dir)).display().to_string())
}

pub fn working_dir() -> &'static Path {
    &WORKING_DIR
}

/// `path` seen from `base`, with `.` and `..` worked out.
pub fn join(base: &Path, path: impl AsRef<Path>) -> PathBuf {
    path_clean::clean(base.join(path))
}

pub fn absolute(path: impl AsRef<Path>) -> PathBuf {
    join(working_dir(), path)
}

/// Where rrun keeps what outlasts a run and is no cache. It may not exist yet.
pub fn state_dir() -> Option<PathBuf> {
    own_dir("XDG_STATE_HOME", ".local/state")
}

/// Where `rrun sandbox install` puts programs.
pub fn tools_dir() -> Option<PathBuf> {
    own_dir("XDG_DATA_HOME", ".local/share").map(|data| data.join("tools"))
}

fn own_dir(name: &str, in_home: &str) -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(variable(name).or_else(|| variable("HOME").map(|home| home.join(in_home)))?.join("rrun"))
}

pub fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// The way from the folder `from` to `path`. Both are absolute.
pub fn relative(path: &Path, from: &Path) -> PathBuf {
    pathdiff::diff_paths(path, from).unwrap_or_else(|| path.into())
}

/// A path as the user would type it.
pub fn show(path: &Path) -> String {
    if let Some(named) = by_name(path) {
        return named;
    }
    match path.strip_prefix(working_dir()) {
        Ok(relative) if relative.as_os_str().is_empty() => ".".into(),
        Ok(relative) => relative.display().to_string(),
        Err(_) => path.display().to_string(),
    }
}

/// From the top of its git checkout, or else from the working directory.
pub fn in_checkout(path: &Path) -> PathBuf {
    relative(path, path.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(working_dir()))
}

/// The same in every checkout of the project, and on every machine.
pub fn portable(path: &Path) -> String {
    by_name(path).unwrap_or_else(|| relative(path, working_dir()).display().to_string())
}

/// "a -> b -> a", if `next` is among the `open` files, be it through a link to its folder.
pub fn cycle(open: &[PathBuf], next: &Path) -> Option<String> {
    let folder = |path: &Path| parent(path).canonicalize().unwrap_or_else(|_| parent(path).into());
    let is_next = |path: &PathBuf| path.file_name() == next.file_name() && folder(path) == folder(next);
    let chain = open[open.iter().position(is_next)?..].iter().map(|path| show(path));
    Some(chain.chain([show(next)]).collect::<Vec<_>>().join(" -> "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joining_works_out_dots() {
        assert_eq!(join(Path::new("/a/b"), "../c/./d"), Path::new("/a/c/d"));
        assert_eq!(join(Path::new("/a"), "../../c"), Path::new("/c"));
        assert_eq!(join(Path::new("/a"), "/b"), Path::new("/b"));
    }
}
