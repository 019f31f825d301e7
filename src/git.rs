//! The git repository that the project is in. Nothing here changes it.

use std::path::{Path, PathBuf};

use crate::diagnostic::{Diagnostic, Result};
use crate::process::{Command, tools};
use crate::{disk, paths};

/// Set inside git's hooks, where they would turn our commands on the user's own repository.
pub const REPOSITORY_VARIABLES: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
];

pub fn command() -> Result<Command> {
    Ok(Command::new(tools::find("git")?).envs(REPOSITORY_VARIABLES.map(|name| (name.into(), None)).into()))
}

pub struct WorkTree {
    pub root: PathBuf,
}

impl WorkTree {
    pub fn around(folder: &Path) -> Result<Self> {
        let inside = Self { root: folder.into() };
        Ok(Self { root: inside.ask(&["rev-parse", "--show-toplevel"])?.into() })
    }

    fn git(&self) -> Result<Command> {
        Ok(command()?.dir(&self.root).arg("--no-optional-locks"))
    }

    fn ask(&self, arguments: &[&str]) -> Result<String> {
        Ok(self.git()?.args(arguments).run()?.stdout_text().trim_end_matches('\n').into())
    }

    pub fn commit_of(&self, revision: &str) -> Result<String> {
        self.ask(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")])
            .map_err(|_| {
                Diagnostic::new(format!("git knows no revision `{revision}`"))
                    .help("in a shallow clone, such as CI makes, fetch it first")
            })
    }

    /// The commit that is checked out, and whether the files differ from it. Of the files that git does not track, only
    /// those count that a project is made of, and not a report or a saved plan.
    pub fn state(&self) -> Result<(String, bool)> {
        let said = self.ask(&[
            "status",
            "--porcelain=v2",
            "--branch",
            "--no-ahead-behind",
            "--untracked-files=all",
        ])?;
        let commit = lazy_regex::regex_captures!(r"(?m)^# branch\.oid (\w+)$", &said);
        let (_, commit) = commit.ok_or_else(|| Diagnostic::new("the repository has no commit"))?;
        let is_change = |line: &str| {
            lazy_regex::regex_is_match!(r#"^[12u] |^\? .*\.(ya?ml|gotmpl|tpl|rhai|hcl)"?$"#, line)
        };
        Ok((commit.into(), said.lines().any(is_change)))
    }

    /// Writes a commit's files, and those of its submodules, into `folder`. Git works there as in a linked work tree,
    /// for the templates that ask it, but this repository has no record of it.
    pub fn check_out(&self, commit: &str, folder: &Path) -> Result<()> {
        let own = folder.join(".git");
        let common = paths::join(&self.root, self.ask(&["rev-parse", "--git-common-dir"])?);
        disk::write(&own.join("commondir"), common.as_os_str().as_encoded_bytes())?;
        disk::write(&own.join("HEAD"), format!("{commit}\n"))?;
        // From here, so that filters such as git-crypt find their keys.
        let settings = ["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"];
        let git = self.git()?.env("GIT_INDEX_FILE", own.join("index")).args(settings);
        git.clone().args(["read-tree", commit]).run()?;
        git.args(["checkout-index", "--all", "--prefix"]).arg(folder.join("")).run()?;
        for entry in self.ask(&["ls-tree", "-r", "-z", commit])?.split('\0') {
            let Some((_, pinned, path)) =
                lazy_regex::regex_captures!(r"(?s)^160000 commit (\w+)\t(.+)", entry)
            else {
                continue;
            };
            let inner = Self { root: self.root.join(path) };
            if inner.root.join(".git").exists() {
                let checked =
                    inner.commit_of(pinned).and_then(|pinned| inner.check_out(&pinned, &folder.join(path)));
                checked.map_err(|error| error.about(&format!("the submodule {path}")))?;
            }
        }
        Ok(())
    }
}
