//! Fills a chart's `charts` folder like `helm dependency build`, from the cache, with only what is missing or stale.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value as Json;

use super::files::{self, Files};
use super::remote::is_exact;
use super::requirements::{Lock, Pin, admits, hashed_form};
use super::vendored::{Requirements, present};
use super::{Chart, Scope, in_parallel};
use crate::diagnostic::{Diagnostic, Locate, Result};
use crate::yaml::Node;
use crate::{disk, log, paths, process, wait};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Build {
    InPlace,
    /// In place, to the highest versions, whatever the lock says.
    Update,
    /// In a copy, where a lock that is out of date is ignored.
    InCopy,
    /// The same for somebody else's chart, which may come with all that it needs even if this fails.
    InCopyIfPossible,
    /// Only check the versions of what is there.
    Skip,
}

struct Dependency {
    pin: Pin,
    hashed: Json,
    /// The name in `charts` of what provides it.
    file: String,
    content: Content,
}

enum Content {
    Present,
    Archive(PathBuf),
    Packed(Files),
}

/// A new content for each path in the chart, or none to remove it.
type Changes = BTreeMap<String, Option<Vec<u8>>>;

impl Scope<'_> {
    pub(super) fn build_dependencies(self, chart: &Path, build: Build) -> Result<Chart> {
        let built = if build == Build::Skip {
            Chart::at(chart.into())?
        } else {
            self.build_below(chart, build, &[])?
        };
        let _settled = hold(&built.path, File::try_lock_shared)?;
        Requirements::of(chart)?.check_versions(&built.path, build == Build::Skip).map(|()| built)
    }

    /// `above` are the charts that wait for this one.
    fn build_below(self, chart: &Path, build: Build, above: &[&Path]) -> Result<Chart> {
        let changes = match self.changes(chart, build, above) {
            Err(error) if build == Build::InCopyIfPossible && process::interrupted().is_none() => {
                if !Requirements::of(chart)?.are_met_in(chart)? {
                    return Err(
                        error.note("the chart's own charts/ does not hold the versions that it requires")
                    );
                }
                log::warn(
                    &error.note("the chart is used as it is, with the required versions in its charts/"),
                );
                Changes::new()
            }
            changes => changes?,
        };
        if changes.is_empty() {
            return Chart::at(chart.into());
        }
        if matches!(build, Build::InPlace | Build::Update) {
            match apply(chart, &changes) {
                Ok(()) => return Chart::at(chart.into()),
                Err(error) if build == Build::Update => return Err(error),
                Err(error) => log::debug(|| format!("building in a copy: {}", error.message())),
            }
        }
        let mut files = read_settled(chart)?;
        for (name, content) in changes {
            match content {
                Some(content) => files.0.insert(name, content),
                None => files.0.remove(&name),
            };
        }
        Chart::temporary(&files)
    }

    fn changes(self, chart: &Path, build: Build, above: &[&Path]) -> Result<Changes> {
        let requirements = Requirements::of(chart)?;
        let (entries, lock_name) = (requirements.entries(), requirements.lock_name);
        if entries.is_empty() {
            return Ok(Changes::new());
        }
        let (lock, present) = {
            let _settled = hold(chart, File::try_lock_shared)?;
            (Lock::read(&chart.join(lock_name))?, present(chart))
        };
        let parent =
            Parent { scope: self, chart, build, above, lock: lock.as_ref(), lock_name, present: &present };
        let numbered: Vec<_> = entries.iter().enumerate().collect();
        let found = in_parallel(&numbered, |(position, entry)| {
            parent.find(*position, entry).at(entry.span_of("name"))
        })?;

        let mut changes = Changes::new();
        let _settled = hold(chart, File::try_lock_shared)?;
        for Dependency { file, content, .. } in &found {
            let path = chart.join("charts").join(file);
            let bytes = match content {
                Content::Present => None,
                Content::Archive(from) => {
                    Some(disk::read(from)?).filter(|new| fs::read(&path).ok().as_ref() != Some(new))
                }
                Content::Packed(files) if Files::read(&path).is_ok_and(|old| old == *files) => None,
                Content::Packed(files) => Some(files.pack()?),
            };
            changes.extend(bytes.map(|bytes| (format!("charts/{file}"), Some(bytes))));
        }
        // Helm would install a left-over archive along with the rest.
        let is_left_over =
            |file: &&String| file.ends_with(".tgz") && found.iter().all(|one| one.file != **file);
        changes.extend(present.keys().filter(is_left_over).map(|file| (format!("charts/{file}"), None)));
        let (hashed, pins): (Vec<_>, _) = found.into_iter().map(|one| (one.hashed, one.pin)).unzip();
        let new = Lock::new(&hashed, pins);
        let is_due = match lock {
            Some(old) => build == Build::Update && old.digest != new.digest,
            None => build == Build::Update || build == Build::InPlace && !changes.is_empty(),
        };
        changes.extend(is_due.then(|| (lock_name.into(), Some(new.text().into()))));
        Ok(changes)
    }
}

/// A chart whose dependencies are looked for.
struct Parent<'a> {
    scope: Scope<'a>,
    chart: &'a Path,
    build: Build,
    above: &'a [&'a Path],
    lock: Option<&'a Lock>,
    lock_name: &'a str,
    present: &'a BTreeMap<String, files::Metadata>,
}

impl Parent<'_> {
    fn find(&self, position: usize, entry: &Node) -> Result<Dependency> {
        let mut pin = Pin::of(entry);
        let alias = pin.repository.strip_prefix('@').or(pin.repository.strip_prefix("alias:"));
        let named = alias
            .map(|name| self.scope.repository_named(name)?.ok_or_else(|| self.scope.no_repository(name)));
        let named = named.transpose()?;
        if let Some(repo) = &named {
            pin.repository = self.scope.written_url(repo);
        }
        let hashed = hashed_form(entry, &pin.repository);
        let found = |pin, file, content| Ok(Dependency { pin, hashed: hashed.clone(), file, content });

        if let Some(path) = pin.repository.strip_prefix("file://") {
            let files = self.local(&paths::join(self.chart, path))?;
            let metadata = files.metadata()?;
            if !admits(&pin.version, &metadata.version)? {
                let Pin { name, version, .. } = pin;
                return Err(Diagnostic::new(format!(
                    "`{name}` in {path} has the version {}, not `{version}`",
                    metadata.version
                )));
            }
            let file = metadata.archive_name();
            return found(Pin { version: metadata.version, ..pin }, file, Content::Packed(files));
        }
        let version =
            if pin.repository.is_empty() { pin.version.clone() } else { self.version_of(position, &pin)? };
        let fits =
            |one: &files::Metadata| one.name == pin.name && admits(&version, &one.version).unwrap_or(false);
        let present = self.present.iter().find(|(_, metadata)| fits(metadata));
        match present {
            Some((file, _)) if pin.repository.is_empty() => {
                return found(pin, file.clone(), Content::Present);
            }
            None if pin.repository.is_empty() => {
                let wanted = format!("{} {version}", pin.name);
                return Err(Diagnostic::new(format!(
                    "`{}` has no `repository`, and is not in the chart's charts/",
                    wanted.trim_end()
                )));
            }
            Some((file, metadata)) if is_exact(&version) && self.build != Build::Update => {
                return found(
                    Pin { version: metadata.version.clone(), ..pin },
                    file.clone(),
                    Content::Present,
                );
            }
            _ => {}
        }
        let repo = named.map_or_else(|| self.scope.repository_at(&pin.repository), Ok)?;
        let chart =
            self.scope.charts.downloads.get(self.scope.helm, &self.scope.want(repo, &pin.name, &version))?;
        let file = files::metadata(&chart.path)?.archive_name();
        found(Pin { version: chart.version, ..pin }, file, Content::Archive(chart.path))
    }

    /// The locked version, or else the range.
    fn version_of(&self, position: usize, wanted: &Pin) -> Result<String> {
        let Some(lock) = self.lock.filter(|_| self.build != Build::Update) else {
            return Ok(wanted.version.clone());
        };
        // A chart can be there twice, under two aliases.
        for pin in lock.pins.get(position).into_iter().chain(&lock.pins) {
            if pin.name == wanted.name
                && pin.is_from(&wanted.repository)
                && admits(&wanted.version, &pin.version)?
            {
                return Ok(pin.version.clone());
            }
        }
        if self.build != Build::InPlace {
            return Ok(wanted.version.clone());
        }
        Err(Diagnostic::new(format!(
            "{} is out of date for `{}`",
            paths::show(&self.chart.join(self.lock_name)),
            wanted.name
        ))
        .help("run `rrun deps`, or `helm dependency update`"))
    }

    /// Helm would pack a local dependency as it lies, and so drop those of its own dependencies that are not built.
    /// Only one that is also a release's chart is built in place, since that happens in this run anyway.
    fn local(&self, path: &Path) -> Result<Files> {
        let above = [self.above, &[self.chart]].concat();
        if above.contains(&path) {
            return Err(Diagnostic::new(format!("the chart {} depends on itself", paths::show(path))));
        }
        if !paths::is_file(&path.join("Chart.yaml"))? {
            return Err(Diagnostic::new(format!("there is no chart in {}", paths::show(path))));
        }
        let file = self.scope.file;
        let mut charts = file.spec.items_of("releases").iter().filter_map(|release| release.text("chart"));
        let build = if charts.any(|chart| paths::join(&file.dir, chart) == path) {
            self.build
        } else {
            let own = Requirements::of(path)?;
            let has_local =
                own.entries().iter().any(|entry| Pin::of(entry).repository.starts_with("file://"));
            if !has_local && own.are_met_in(path)? {
                return read_settled(path);
            }
            Build::InCopyIfPossible
        };
        read_settled(&self.scope.build_below(path, build, &above)?.path)
    }
}

/// Another run may have made the same changes meanwhile, and its helm may be reading: those are not made again.
fn apply(chart: &Path, changes: &Changes) -> Result<()> {
    let _alone = hold(chart, File::try_lock)?;
    for (name, content) in changes {
        let path = chart.join(name);
        let digest = |bytes: &[u8]| Some(files::parse(&path, bytes).ok()?.text("digest")?.to_owned());
        match (content, fs::read(&path)) {
            (Some(new), Ok(old)) if *new == old || name.ends_with(".lock") && digest(new) == digest(&old) => {
            }
            (Some(new), _) => files::replace(&path, new)?,
            (None, Ok(_)) => {
                fs::remove_file(&path).map_err(|error| Diagnostic::io("remove", &path, &error))?
            }
            (None, Err(_)) => {}
        }
    }
    log::debug(|| format!("built the dependencies of {}", paths::show(chart)));
    Ok(())
}

/// A chart's files, at a moment when no run is changing them.
pub fn read_settled(chart: &Path) -> Result<Files> {
    let _settled = hold(chart, File::try_lock_shared)?;
    Files::read(chart)
}

/// Locks the folder itself, so that nothing is added to it. Nobody holds two of these at once.
fn hold(chart: &Path, try_lock: fn(&File) -> Result<(), TryLockError>) -> Result<File> {
    let folder = File::open(chart).map_err(|error| Diagnostic::io("read", chart, &error))?;
    while let Err(TryLockError::WouldBlock) = try_lock(&folder) {
        wait::pause(Duration::from_millis(5))?;
    }
    Ok(folder)
}
