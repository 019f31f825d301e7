//! The script libraries that `rrun.yaml` names and `rrun.lock` pins. docs/guides/libraries.md is the manual.

mod content;
mod lock;
mod manifest;
mod permission;
mod resolve;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use lock::Pin;
pub use manifest::{FILE_NAME as MANIFEST_NAME, entry_file as entry, nearest as project_of, setting};
pub use permission::Permission;
pub use resolve::Mode;

use self::permission::Limit;
use crate::diagnostic::{Diagnostic, Result};
use crate::paths;

/// The name under which scripts import the standard library.
pub const STANDARD: &str = "std";

pub struct Library {
    /// With the names of the libraries that it is named by: `team/base`.
    pub name: String,
    /// The repository's checkout, or a local library's folder.
    pub root: PathBuf,
    /// Where its modules are.
    pub dir: PathBuf,
    /// `None` for a `path`.
    pub pin: Option<Pin>,
    /// What its own `rrun.yaml` names.
    pub libraries: Vec<Arc<Library>>,
    /// One for each entry between it and the project that limits it.
    limits: Vec<Limit>,
}

impl Library {
    /// The name that imports give it.
    pub fn short_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_limited(&self) -> bool {
        !self.limits.is_empty()
    }

    pub fn may(&self, permission: Permission) -> bool {
        self.limits.iter().all(|limit| limit.allow.contains(&permission))
    }

    /// `action` completes "the library may not ...".
    pub fn admit(&self, permission: Permission, action: &str) -> Result<()> {
        let Some(limit) = self.limits.iter().find(|limit| !limit.allow.contains(&permission)) else {
            return Ok(());
        };
        let wider: Vec<_> = limit.allow.iter().chain([&permission]).map(|allowed| allowed.name()).collect();
        Err(Diagnostic::new(format!("the library `{}` may not {action}", self.name))
            .related(&limit.span, format!("`{}` is not allowed here", permission.name()))
            .help(format!(
                "if you trust the library, add this to the entry for `{}` in {MANIFEST_NAME}: `allow: [{}]`",
                limit.name,
                wider.join(", ")
            )))
    }
}

/// All the libraries of a project.
#[derive(Default)]
pub struct Libraries {
    /// The folder of `rrun.yaml`. `None` if there is no such file.
    pub project: Option<PathBuf>,
    pub top: Vec<Arc<Library>>,
    /// A line for each change that was made to the lock.
    pub changes: Vec<String>,
}

impl Libraries {
    /// Those of the nearest `rrun.yaml` in `dir` or above it, within one git repository.
    pub fn load(dir: &Path, mode: &Mode) -> Result<Self> {
        manifest::nearest(dir).map_or_else(|| Ok(Self::default()), |dir| resolve::all(dir, mode))
    }

    /// Each library, followed by its own.
    pub fn all(&self) -> Vec<&Arc<Library>> {
        let (mut all, mut pending) = (Vec::new(), self.top.iter().rev().collect::<Vec<_>>());
        while let Some(next) = pending.pop() {
            pending.extend(next.libraries.iter().rev());
            all.push(next);
        }
        all
    }

    /// Whether `path` is in the project or in one of its libraries.
    pub fn hold(&self, path: &Path) -> bool {
        let roots = self.all().into_iter().map(|library| &library.root);
        self.project.iter().chain(roots).any(|root| is_inside(path, root))
    }
}

/// With links followed, as far as the path exists.
pub fn is_inside(path: &Path, folder: &Path) -> bool {
    let real = |path: &Path| {
        let found = path.ancestors().find_map(|part| Some((part, part.canonicalize().ok()?)));
        found.map_or_else(|| path.into(), |(part, real)| paths::join(&real, paths::relative(path, part)))
    };
    real(path).starts_with(real(folder))
}
