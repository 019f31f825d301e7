//! Finds the programs that rrun relies on, and says how to get the missing ones.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Diagnostic, Result};
use crate::paths;

/// Each program's conda-forge package, and its makers' page.
const SOURCES: &[(&str, &str, &str)] = &[
    ("helm", "kubernetes-helm", "https://helm.sh/docs/intro/install/"),
    ("etcd", "etcd", "https://etcd.io/docs/latest/install/"),
    ("kube-apiserver", "kubernetes-server", "https://kubernetes.io/releases/download/"),
    ("kube-controller-manager", "kubernetes-server", "https://kubernetes.io/releases/download/"),
    ("kustomize", "kustomize", "https://kubectl.docs.kubernetes.io/installation/kustomize/"),
    ("sops", "go-sops", "https://getsops.io/"),
    ("git", "git", "https://git-scm.com/downloads"),
];

/// `rrun sandbox install` can get the first four of them.
const INSTALLABLE: usize = 4;

/// Looks in the folders of `RRUN_TOOLS` (and their `bin`), on `PATH`, and among rrun's own. A name with a slash is a path.
pub fn locate(name: &str) -> Option<PathBuf> {
    if name.contains('/') {
        return Some(paths::absolute(name)).filter(|path| is_program(path));
    }
    let folders =
        |variable| std::env::split_paths(&std::env::var_os(variable).unwrap_or_default()).collect::<Vec<_>>();
    let own = folders("RRUN_TOOLS").into_iter().filter(|dir| !dir.as_os_str().is_empty());
    own.flat_map(|dir| [dir.join("bin"), dir])
        .chain(folders("PATH"))
        .chain(paths::tools_dir().map(|dir| dir.join("bin")))
        .map(|dir| paths::absolute(dir.join(name)))
        .find(|path| is_program(path))
}

pub fn find(name: &str) -> Result<PathBuf> {
    find_all([name]).map(|[path]| path)
}

/// Finds every program, or names all the missing ones at once.
pub fn find_all<const N: usize>(names: [&str; N]) -> Result<[PathBuf; N]> {
    let found = names.map(locate);
    let missing: Vec<_> =
        names.iter().zip(&found).filter(|(_, path)| path.is_none()).map(|(name, _)| *name).collect();
    if missing.is_empty() {
        return Ok(found.map(Option::unwrap_or_default));
    }
    let mut error = Diagnostic::new(format!("cannot find {} on PATH or in RRUN_TOOLS", missing.join(", ")));
    if SOURCES[..INSTALLABLE].iter().any(|(name, ..)| missing.contains(name)) {
        error = error.help("run `rrun sandbox install`, which downloads helm and the sandbox's programs");
    }
    for (name, package, page) in SOURCES.iter().filter(|(name, ..)| missing.contains(name)) {
        error = error.help(format!("get {name} from {page}, or as conda-forge's package `{package}`"));
    }
    Err(error)
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
