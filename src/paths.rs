//! Paths, handled by their text: only `cycle` follows links, and nothing changes the working directory.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::diagnostic::{Diagnostic, Result};

static WORKING_DIR: LazyLock<PathBuf> = LazyLock::new(|| std::env::current_dir().unwrap_or_default());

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
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let state = variable("XDG_STATE_HOME").or_else(|| variable("HOME").map(|home| home.join(".local/state")));
    Some(state?.join("rrun"))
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
    match path.strip_prefix(working_dir()) {
        Ok(relative) if relative.as_os_str().is_empty() => ".".into(),
        Ok(relative) => relative.display().to_string(),
        Err(_) => path.display().to_string(),
    }
}

/// "a -> b -> a", if `next` is among the `open` files, be it through a link to its folder.
pub fn cycle(open: &[PathBuf], next: &Path) -> Option<String> {
    let folder = |path: &Path| parent(path).canonicalize().unwrap_or_else(|_| parent(path).into());
    let is_next = |path: &PathBuf| path.file_name() == next.file_name() && folder(path) == folder(next);
    let chain = open[open.iter().position(is_next)?..].iter().map(|path| show(path));
    Some(chain.chain([show(next)]).collect::<Vec<_>>().join(" -> "))
}

/// The sorted paths that `pattern` matches from `base`, whose own name is never read as a pattern.
pub fn glob(base: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let plain = join(base, pattern);
    if !pattern.contains(['*', '?', '[']) {
        return Ok(plain.exists().then_some(plain).into_iter().collect());
    }
    let base = glob::Pattern::escape(&base.to_string_lossy());
    let mut found: Vec<_> = glob::glob(&join(Path::new(&base), pattern).to_string_lossy())
        .map_err(|error| Diagnostic::new(format!("`{pattern}` is not a valid pattern: {}", error.msg)))?
        .filter_map(Result::ok)
        .collect();
    found.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(found)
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

    #[test]
    fn brackets_in_the_base_folder_are_not_a_pattern() {
        let root = tempfile::tempdir().unwrap();
        let base = root.path().join("team [a]");
        std::fs::create_dir(&base).unwrap();
        std::fs::write(base.join("x.yaml"), "").unwrap();
        assert_eq!(glob(&base, "*.yaml").unwrap(), [base.join("x.yaml")]);
    }
}
