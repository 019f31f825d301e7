//! From the entries of `rrun.yaml` to folders whose content is what `rrun.lock` says.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use url::Url;

use super::lock::{self, Pin, Pins};
use super::manifest::{self, Entry, Origin};
use super::permission::Limit;
use super::{Libraries, Library, MANIFEST_NAME, content, is_inside};
use crate::diagnostic::{Diagnostic, Locate, Result};
use crate::fetch::{self, Fetcher, VENDOR_FOLDER, http};
use crate::paths;

const MAX_LIBRARIES: usize = 200;

#[derive(Default)]
pub struct Mode {
    /// Any change to the lock is an error.
    pub locked: bool,
    /// The libraries whose refs are looked up again; all, if the list is empty.
    pub update: Option<Vec<String>>,
    /// Copy the libraries into the project.
    pub vendor: bool,
}

impl Mode {
    fn updates(&self, library: &str) -> bool {
        let is_named = |name: &String| Path::new(library).starts_with(name);
        self.update.as_ref().is_some_and(|names| names.is_empty() || names.iter().any(is_named))
    }
}

pub fn all(project: &Path, mode: &Mode) -> Result<Libraries> {
    let (old, fetcher) = (lock::read(project)?, Fetcher::default());
    let mut resolver = Resolver { project, mode, fetcher, old, new: Pins::new(), open: Vec::new(), count: 0 };
    let top = resolver.named_by(&Parent { name: None, dir: project, checkout: None, limits: &[] })?;
    let changes = lock::changes(&resolver.old, &resolver.new);
    let libraries = Libraries { project: Some(project.into()), top, changes };

    let all = libraries.all();
    let names = || all.iter().map(|library| &library.name);
    if let Some(name) = mode.update.iter().flatten().find(|name| names().all(|known| known != *name)) {
        return Err(
            Diagnostic::new(format!("{MANIFEST_NAME} names no library `{name}`")).suggest(name, names())
        );
    }
    let has_changed = !libraries.changes.is_empty();
    if has_changed && mode.locked {
        return Err(libraries.changes.iter().fold(out_of_date(), |error, change| {
            error.note(format!("an update would make this change: {change}"))
        }));
    }
    if mode.vendor || ((has_changed || mode.update.is_some()) && project.join(VENDOR_FOLDER).is_dir()) {
        let pinned = all.iter().filter(|library| library.pin.is_some());
        content::vendor(
            project,
            &pinned.map(|library| (&*library.name, &*library.root)).collect::<Vec<_>>(),
        )?;
    }
    if has_changed {
        lock::write(project, &resolver.new)?;
    }
    Ok(libraries)
}

fn out_of_date() -> Diagnostic {
    Diagnostic::new(format!("{} is not up to date, and --locked forbids changing it", lock::FILE_NAME))
        .help(format!("run `rrun lib update`, and commit {}", lock::FILE_NAME))
}

struct Resolver<'a> {
    project: &'a Path,
    mode: &'a Mode,
    fetcher: Fetcher,
    old: Pins,
    new: Pins,
    /// The libraries being resolved, outermost first, each with what tells it from others.
    open: Vec<(String, String)>,
    count: usize,
}

/// The project or the library whose manifest is being read.
struct Parent<'a> {
    name: Option<&'a str>,
    dir: &'a Path,
    /// The fetched repository that it is part of.
    checkout: Option<&'a Path>,
    limits: &'a [Limit],
}

impl Resolver<'_> {
    fn named_by(&mut self, parent: &Parent) -> Result<Vec<Arc<Library>>> {
        let owner = parent.name.map_or("this project".into(), |name| format!("the library `{name}`"));
        let entries = manifest::read(parent.dir, &owner)?;
        entries.iter().map(|entry| self.library(entry, parent).at(&entry.span).map(Arc::new)).collect()
    }

    fn library(&mut self, entry: &Entry, parent: &Parent) -> Result<Library> {
        let name = parent.name.map_or_else(|| entry.name.clone(), |outer| format!("{outer}/{}", entry.name));
        let refuse = |problem: String| Diagnostic::new(format!("the library `{name}` {problem}"));
        self.count += 1;
        if self.count > MAX_LIBRARIES {
            return Err(refuse(format!("exceeds the limit of {MAX_LIBRARIES} libraries in a project")));
        }
        let (root, pin) = match &entry.origin {
            Origin::Path(path) => (paths::join(parent.dir, path), None),
            Origin::Git { url, reference } => {
                let (root, pin) = self.pinned(&name, url, reference, parent)?;
                self.new.insert(name.clone(), pin.clone());
                (root, Some(pin))
            }
        };
        let (dir, checkout) =
            (paths::join(&root, &entry.dir), pin.as_ref().map(|_| &*root).or(parent.checkout));
        if checkout.is_some_and(|checkout| !is_inside(&dir, checkout)) {
            return Err(refuse("lies outside the repository that names it".into()));
        }
        if !dir.is_dir() {
            let shown = if pin.is_some() { format!("`{}`", entry.dir) } else { paths::show(&dir) };
            return Err(refuse(format!("has no folder {shown}")));
        }
        let identity = match &pin {
            Some(pin) => format!("{} {}", pin.commit, entry.dir),
            None => dir.canonicalize().unwrap_or_else(|_| dir.clone()).display().to_string(),
        };
        if let Some((outer, _)) = self.open.iter().find(|(_, open)| *open == identity) {
            return Err(refuse(format!("is `{outer}` again: the libraries depend on each other in a cycle")));
        }

        let allow = entry.allow.clone().or_else(|| pin.as_ref().map(|_| Vec::new()));
        let own = allow.map(|allow| Limit { name: name.clone(), allow, span: entry.span.clone() });
        let limits: Vec<_> = parent.limits.iter().cloned().chain(own).collect();
        self.open.push((name.clone(), identity));
        // A library in the project's own folder has no manifest of its own.
        let libraries = match dir == self.project {
            true => Vec::new(),
            false => self.named_by(&Parent { name: Some(&name), dir: &dir, checkout, limits: &limits })?,
        };
        self.open.pop();
        if fetch::is_read_only(&root) || pin.is_some() {
            paths::show_as(&root, &dir, &name);
        }
        Ok(Library { name, root, dir, pin, libraries, limits })
    }

    fn pinned(&self, name: &str, url: &str, reference: &str, parent: &Parent) -> Result<(PathBuf, Pin)> {
        let (address, git) = (address(url, parent)?, http::show(url));
        let known = self.old.get(name).filter(|pin| pin.git == git && pin.reference == reference);
        if let Some(pin) = known.filter(|_| !self.mode.updates(name)) {
            return Ok((self.verified(name, &address, pin)?, pin.clone()));
        }
        if known.is_none() && self.mode.locked {
            return Err(out_of_date().note(format!("it does not pin `{name}` at `{reference}` of {git}")));
        }
        let root = self
            .fetcher
            .repository(&address, reference)?
            .ok_or_else(|| Diagnostic::new(format!("{git} has no branch, tag or commit `{reference}`")))?;
        let commit = fetch::untouched_commit(&root)?.ok_or_else(|| changed(name, &root).help(CLEAR_CACHE))?;
        let pin = Pin { git, reference: reference.into(), commit, sha256: content::hash(&root)? };
        Ok((root, pin))
    }

    /// The vendored copy if there is one, or else the cache's.
    fn verified(&self, name: &str, address: &Url, pin: &Pin) -> Result<PathBuf> {
        let vendored = content::vendored(self.project, name);
        if vendored.is_dir() {
            if content::hash(&vendored)? == pin.sha256 {
                return Ok(vendored);
            }
            if !self.mode.vendor && self.mode.update.is_none() {
                return Err(changed(name, &vendored).help("`rrun lib vendor` puts the pinned content back"));
            }
        }
        let root = self.fetcher.repository(address, &pin.commit)?.ok_or_else(|| {
            Diagnostic::new(format!(
                "{} no longer has the commit {}, at which `{name}` is pinned",
                pin.git, pin.commit
            ))
            .help(format!("`rrun lib update {name}` pins what `{}` is now", pin.reference))
        })?;
        match content::hash(&root)? {
            found if found == pin.sha256 => Ok(root),
            found => Err(changed(name, &root)
                .note(format!("{} has the hash {}, but its content has {found}", lock::FILE_NAME, pin.sha256))
                .help(CLEAR_CACHE)),
        }
    }
}

const CLEAR_CACHE: &str = "if the cached copy was edited, remove that folder, and it is fetched again";

fn changed(name: &str, root: &Path) -> Diagnostic {
    Diagnostic::new(format!("the content of the library `{name}` has changed"))
        .note(format!("it is in {}", paths::show(root)))
}

/// Takes what `git clone` takes: a URL, `user@host:path`, or a folder.
fn address(text: &str, parent: &Parent) -> Result<Url> {
    let url = match text.split_once(':').filter(|(before, _)| !before.contains('/')) {
        Some((_, rest)) if rest.starts_with("//") => Url::parse(text).ok(),
        Some((host, path)) => Url::parse(&format!("ssh://{host}/{}", path.trim_start_matches('/'))).ok(),
        None if parent.checkout.is_some() && !text.starts_with('/') => None,
        None => Url::from_file_path(paths::join(parent.dir, text)).ok(),
    };
    url.filter(|url| matches!(url.scheme(), "https" | "http" | "ssh" | "git" | "file")).ok_or_else(|| {
        Diagnostic::new(format!("`{}` is not the address of a git repository", http::show(text)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_written_as_for_git_clone() {
        let parent = Parent { name: None, dir: Path::new("/work/shop"), checkout: None, limits: &[] };
        let url_of = |text| address(text, &parent).map(String::from).ok();
        assert_eq!(url_of("git@example.com:team/lib.git").unwrap(), "ssh://git@example.com/team/lib.git");
        assert_eq!(url_of("https://example.com/lib").unwrap(), "https://example.com/lib");
        assert_eq!(url_of("../lib").unwrap(), "file:///work/lib");
        assert_eq!(url_of("ftp://example.com/lib"), None);
    }
}
