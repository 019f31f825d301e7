//! Finds files. What cannot be read is an error and never "absent", or its releases would count as orphans.

use std::fs::Metadata;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use glob::Pattern;

use super::{join, show};
use crate::diagnostic::{Diagnostic, Result};

/// Follows links. `None` only if it is certain that nothing is there.
fn metadata(path: &Path) -> Result<Option<Metadata>> {
    let error = match path.metadata() {
        Ok(metadata) => return Ok(Some(metadata)),
        Err(error) => error,
    };
    match error.kind() {
        ErrorKind::NotADirectory | ErrorKind::InvalidFilename => Ok(None),
        ErrorKind::NotFound => match path.ancestors().find(|part| part.symlink_metadata().is_ok()) {
            Some(link) if link.is_symlink() && !link.exists() => {
                Err(Diagnostic::new(format!("cannot read {}: the symbolic link is dangling", show(link)))
                    .help("restore its target, or remove the link"))
            }
            _ => Ok(None),
        },
        _ => Err(Diagnostic::io("read", path, &error)),
    }
}

pub fn exists(path: &Path) -> Result<bool> {
    Ok(metadata(path)?.is_some())
}

pub fn is_file(path: &Path) -> Result<bool> {
    Ok(metadata(path)?.is_some_and(|found| found.is_file()))
}

pub fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?', '['])
}

/// The sorted paths that `pattern` matches from `base`, whose own name is never read as a pattern.
pub fn glob(base: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let Search { found, failure, .. } = Search::run(base, pattern)?;
    match failure {
        Some(error) if is_pattern(pattern) => Err(error.note(format!("`{pattern}` may match files there"))),
        Some(error) => Err(error),
        None => Ok(found),
    }
}

/// As much of [`glob`]'s answer as can be read, for callers to which an unreadable path makes no difference.
pub fn glob_readable(base: &Path, pattern: &str) -> Vec<PathBuf> {
    Search::run(base, pattern).map(|search| search.found).unwrap_or_default()
}

/// One component of a pattern.
enum Step {
    Name(PathBuf),
    Wildcard(Pattern),
    /// `**`.
    AnyFolders,
}

/// The glob crate's own walk passes over the paths that it cannot examine.
#[derive(Default)]
struct Search {
    found: Vec<PathBuf>,
    /// The first one.
    failure: Option<Diagnostic>,
    /// The device and inode of each folder that `**` is inside, so that no link can loop.
    open: Vec<(u64, u64)>,
}

impl Search {
    fn run(base: &Path, pattern: &str) -> Result<Self> {
        let step = |part: &std::ffi::OsStr| match &*part.to_string_lossy() {
            "**" => Ok(Step::AnyFolders),
            text if is_pattern(text) => Pattern::new(text).map(Step::Wildcard).map_err(|error| {
                Diagnostic::new(format!("`{pattern}` is not a valid pattern: {}", error.msg))
            }),
            _ => Ok(Step::Name(part.into())),
        };
        let steps = path_clean::clean(pattern).iter().map(step).collect::<Result<Vec<_>>>()?;
        let mut search = Self::default();
        search.visit(base, &steps);
        search.found.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        search.found.dedup();
        Ok(search)
    }

    fn visit(&mut self, path: &Path, steps: &[Step]) {
        match steps {
            [] => {
                if self.keep_failure(exists(path)) {
                    self.found.push(path.into());
                }
            }
            [Step::Name(name), rest @ ..] => self.visit(&join(path, name), rest),
            [Step::Wildcard(pattern), rest @ ..] => {
                for child in self.keep_failure(children(path)) {
                    if pattern.matches(&child.file_name().unwrap_or_default().to_string_lossy()) {
                        self.visit(&child, rest);
                    }
                }
            }
            [Step::AnyFolders, rest @ ..] => {
                let outer = std::mem::take(&mut self.open);
                self.descend(path, rest);
                self.open = outer;
            }
        }
    }

    fn descend(&mut self, path: &Path, rest: &[Step]) {
        let folder = self.keep_failure(metadata(path)).filter(Metadata::is_dir);
        let Some(id) = folder.map(|folder| (folder.dev(), folder.ino())).filter(|id| !self.open.contains(id))
        else {
            return;
        };
        // At the end of a pattern, `**` matches the folders inside its start, and not the start itself.
        if !rest.is_empty() || !self.open.is_empty() {
            self.visit(path, rest);
        }
        self.open.push(id);
        self.keep_failure(children(path)).iter().for_each(|child| self.descend(child, rest));
        self.open.pop();
    }

    fn keep_failure<T: Default>(&mut self, result: Result<T>) -> T {
        result.unwrap_or_else(|error| {
            self.failure.get_or_insert(error);
            T::default()
        })
    }
}

/// Empty for anything but a folder.
fn children(folder: &Path) -> Result<Vec<PathBuf>> {
    if !metadata(folder)?.is_some_and(|found| found.is_dir()) {
        return Ok(Vec::new());
    }
    let listed = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut children: Vec<_> = listed.map_err(|error| Diagnostic::io("list", folder, &error))?;
    children.sort();
    Ok(children)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::{disk, paths};

    fn tree() -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for name in
            ["top.yaml", "apps/.hidden.yaml", "apps/a/x.yaml", "apps/a/deep/x.yaml", "team [a]/x.yaml"]
        {
            disk::write(&root.path().join(name), "").unwrap();
        }
        root
    }

    #[test]
    fn patterns_match_in_order_and_a_link_cannot_loop() {
        let root = tree();
        symlink("..", root.path().join("apps/a/up")).unwrap();
        for (base, pattern, expected) in [
            ("", "apps/*/x.yaml", "apps/a/x.yaml"),
            ("", "apps/*.yaml", "apps/.hidden.yaml"),
            ("", "apps/**/x.yaml", "apps/a/deep/x.yaml apps/a/x.yaml"),
            ("", "apps/**", "apps/a apps/a/deep"),
            ("apps/a", "../../t?p.*", "top.yaml"),
            ("team [a]", "*.yaml", "team [a]/x.yaml"),
            ("", "top.yaml/*", ""),
            ("", "absent/*/x.yaml", ""),
            ("", "absent.yaml", ""),
        ] {
            let found = glob(&root.path().join(base), pattern).unwrap();
            let found = found.iter().map(|path| paths::relative(path, root.path()).display().to_string());
            assert_eq!(Vec::from_iter(found).join(" "), expected, "{pattern}");
        }
    }

    #[test]
    fn a_dangling_link_is_an_error_only_where_the_pattern_reaches_it() {
        let root = tree();
        symlink("nowhere", root.path().join("apps/b")).unwrap();
        for pattern in ["apps/b", "apps/b/x.yaml", "apps/*", "apps/*/x.yaml", "**/x.yaml"] {
            let error = glob(root.path(), pattern).unwrap_err();
            assert!(error.message().ends_with("apps/b: the symbolic link is dangling"), "{pattern}: {error}");
        }
        assert_eq!(glob(root.path(), "apps/*.yaml").unwrap().len(), 1);
        assert_eq!(glob_readable(root.path(), "apps/*/x.yaml"), [root.path().join("apps/a/x.yaml")]);
    }
}
