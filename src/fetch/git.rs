//! Checkouts of git repositories, one for each commit.

use std::io::Write;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::address::Repository;
use super::{cache, http};
use crate::diagnostic::{Diagnostic, Result};
use crate::process::{Command, Output, variable};
use crate::{git, log};

const KIND: &str = "git";

/// Hands git the credentials of a URL through variables, since arguments are there for all to see.
const CREDENTIAL_HELPER: &str =
    r#"!f() { printf 'username=%s\npassword=%s\n' "$RRUN_GIT_USER" "$RRUN_GIT_PASSWORD"; }; f"#;

/// `None` if the ref does not exist. With `stale`, an earlier copy will do.
pub fn checkout(repository: &Repository, stale: Option<&super::StaleSources>) -> Result<Option<PathBuf>> {
    let remote = Remote::new(repository)?;
    let reference = repository.reference.as_str();
    let is_hash = reference.len() >= 4 && reference.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hash && matches!(reference.len(), 40 | 64) {
        return remote.entry(reference, reference);
    }
    let key = format!("{} {reference}", remote.url);
    // Remembered only once the ref has turned out to be a commit, and no branch or tag.
    let commit_key = format!("{key} commit");
    let folder = match remote.look_up(reference) {
        Ok(Some((name, commit))) => remote.entry(&name, &commit)?,
        Ok(None) if is_hash => {
            remote.entry(reference, reference)?.inspect(|folder| cache::remember(KIND, &commit_key, folder))
        }
        Ok(None) => None,
        Err(_) if let Some((folder, _)) = cache::recall(KIND, &commit_key) => return Ok(Some(folder)),
        Err(error) if let Some(stale) = stale => {
            let source = format!("{} at {reference}", http::show(&remote.url));
            return super::last_copy(KIND, &key, &source, error, stale).map(Some);
        }
        Err(error) => return Err(error),
    };
    Ok(folder.inspect(|folder| cache::remember(KIND, &key, folder)))
}

/// The commit of a checkout. `None` if its files are no longer that commit's.
pub fn untouched_commit(folder: &Path) -> Result<Option<String>> {
    let git = git::command()?.dir(folder).arg("--no-optional-locks");
    let changes = git.clone().args(["status", "--porcelain", "--ignored", "--untracked-files=all"]).run()?;
    let commit = git.args(["rev-parse", "HEAD"]).run()?.stdout_text();
    Ok(changes.stdout_text().is_empty().then(|| commit.trim().to_owned()))
}

/// It needs a name, since ssh closes the files that it inherits. Only this user can read it.
fn key_file(key: &[u8]) -> Result<NamedTempFile> {
    let file = NamedTempFile::new().and_then(|mut file| file.write_all(key).map(|()| file));
    file.map_err(|error| Diagnostic::io("write in", &std::env::temp_dir(), &error))
}

struct Remote {
    /// Without a password or a token.
    url: String,
    git: Command,
    _ssh_key: Option<NamedTempFile>,
}

impl Remote {
    fn new(repository: &Repository) -> Result<Self> {
        let mut url = repository.url.clone();
        let mut git = git::command()?;
        // A bare name stays, so that the user's own credential helper is asked for that name's password.
        if url.scheme().starts_with("http")
            && http::holds_secret(&url)
            && let Some((user, password)) = http::take_credentials(&mut url)
        {
            // The empty setting keeps the user's own helpers from answering first, or storing the password.
            let helper = format!("credential.{}.helper=", url.origin().ascii_serialization());
            git = git.args(["-c", &helper, "-c", &format!("{helper}{CREDENTIAL_HELPER}")]);
            git = git.env("RRUN_GIT_USER", user).env("RRUN_GIT_PASSWORD", password);
        }
        let ssh_key = repository.ssh_key.as_deref().map(key_file).transpose()?;
        if let Some(file) = &ssh_key {
            let ssh = variable("GIT_SSH_COMMAND");
            let ssh = format!(r#"{} -i "$RRUN_GIT_KEY""#, ssh.as_deref().unwrap_or("ssh"));
            git = git.env("GIT_SSH_COMMAND", ssh).env("RRUN_GIT_KEY", file.path());
        }
        Ok(Self { url: url.into(), git, _ssh_key: ssh_key })
    }

    /// The full name of a branch or a tag, and its commit.
    fn look_up(&self, reference: &str) -> Result<Option<(String, String)>> {
        let branch = reference.strip_prefix("origin/").unwrap_or(reference);
        let names = [
            reference.to_owned(),
            format!("refs/{reference}"),
            format!("refs/tags/{reference}"),
            format!("refs/heads/{reference}"),
            format!("refs/heads/{branch}"),
        ];
        // Outside any repository, so that the same settings hold as for the fetch.
        let listing = self.run(
            Path::new("/"),
            &["ls-remote", "--", &self.url, branch, reference, &format!("{reference}^{{}}")],
        )?;
        let listing = listing.stdout_text();
        let commit =
            |name: &str| listing.lines().find_map(|line| line.strip_suffix(name)?.strip_suffix('\t'));
        Ok(names.into_iter().find_map(|name| {
            let commit = commit(&format!("{name}^{{}}")).or_else(|| commit(&name))?;
            Some((name, commit.to_owned()))
        }))
    }

    fn entry(&self, name: &str, commit: &str) -> Result<Option<PathBuf>> {
        let mut exists = true;
        let folder = cache::entry(KIND, &format!("{} {commit}", self.url), |folder| {
            log::info(format!("Fetching {} at {name}", http::show(&self.url)));
            exists = self.fill(folder, name, commit)?;
            if exists { Ok(()) } else { Err(Diagnostic::new("no such commit")) }
        });
        if exists { folder.map(Some) } else { Ok(None) }
    }

    /// Says whether the commit exists.
    fn fill(&self, folder: &Path, name: &str, commit: &str) -> Result<bool> {
        let run = |arguments: &[&str]| self.run(folder, arguments);
        let object = format!("{commit}^{{commit}}");
        let has_commit = || run(&["cat-file", "-e", &object]).is_ok();
        let format = (commit.len() == 64).then_some("--object-format=sha256");
        run(&["init", "--quiet"].into_iter().chain(format).collect::<Vec<_>>())?;
        run(&["remote", "add", "--", "origin", &self.url])?;
        // Short hashes, and servers that cannot cut history short, need all of it.
        if run(&["fetch", "--quiet", "--depth=1", "--", "origin", name]).is_err() || !has_commit() {
            let mut everything = vec!["fetch", "--quiet", "--tags"];
            everything.extend(folder.join(".git/shallow").exists().then_some("--unshallow"));
            everything.extend(["--", "origin", "+refs/heads/*:refs/remotes/origin/*"]);
            everything.extend((name != commit).then_some(name));
            run(&everything)?;
            if name == commit && !has_commit() {
                return Ok(false);
            }
        }
        run(&["checkout", "--quiet", "--detach", &object, "--"])?;
        if folder.join(".gitmodules").exists() {
            run(&["submodule", "--quiet", "update", "--init", "--recursive"])?;
        }
        Ok(true)
    }

    fn run(&self, folder: &Path, arguments: &[&str]) -> Result<Output> {
        let outcome = self.git.clone().dir(folder).args(arguments).run();
        outcome.map_err(|error| {
            Diagnostic::new(format!("cannot fetch {}: {}", http::show(&self.url), error.message()))
        })
    }
}
