//! Helmfile's lock file, which pins the charts of a file's releases.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use super::requirements::{Lock, Pin, admits};
use super::{Charts, Scope, files, in_parallel, source};
use crate::diagnostic::{Diagnostic, Locate, Result};
use crate::helmfile::DEFAULT_ENVIRONMENT;
use crate::model::{Project, Release, StateFile};
use crate::semver::Version;
use crate::yaml::Node;
use crate::{log, paths};

fn path_of(file: &StateFile) -> PathBuf {
    let name = file.path.file_name().unwrap_or_default().to_string_lossy();
    let stem = [".gotmpl", ".yaml", ".yml", ".rhai"]
        .iter()
        .fold(&*name, |name, ending| name.strip_suffix(ending).unwrap_or(name));
    paths::join(
        &file.dir,
        file.spec.text("lockFilePath").map_or_else(|| format!("{stem}.lock"), str::to_owned),
    )
}

/// What a release asks for, with its range as the version. Only charts of the file's `repositories` are pinned.
fn request(release: &Release) -> Option<Pin> {
    let (repository, name) = release.repository()?;
    let version = release.spec.text("version").unwrap_or_default();
    let needs_scheme = repository.spec.flag("oci") == Some(true) && !repository.url().starts_with("oci://");
    let (url, _) = super::remote::split_credentials(repository.url());
    let repository = format!("{}{url}", if needs_scheme { "oci://" } else { "" });
    let has_digest = name.contains('@') || version.contains('@');
    (!has_digest).then(|| Pin { name: name.into(), repository, version: version.into() })
}

/// The first pin that fits. One that was made for the release's environment comes first, and one of only other
/// environments last. As in Helmfile one of another repository will do, so that a mirror can be used.
fn find<'a>(lock: &'a Lock, request: &Pin, release: &Release) -> Result<Option<&'a Pin>> {
    let (devel, environment) = (release.flag("devel") == Some(true), &release.file.environment.name);
    let range = if request.version.is_empty() && !devel { "*" } else { &request.version };
    let mut fitting = Vec::new();
    // Later versions of Helmfile move the path of a chart in a registry from its name to its repository.
    let is_named = |pin: &&Pin| {
        pin.name == request.name
            || request.name.rsplit_once('/').is_some_and(|(path, name)| {
                pin.name == name && pin.repository.trim_end_matches('/').ends_with(&format!("/{path}"))
            })
    };
    for pin in lock.pins.iter().filter(is_named) {
        fitting.extend(admits(range, &pin.version)?.then_some(pin));
    }
    let rank = |pin: &&Pin| {
        (
            !lock.is_for(pin, environment),
            lock.environments.contains_key(pin),
            !pin.is_from(&request.repository),
        )
    };
    Ok(fitting.into_iter().min_by_key(rank))
}

/// [`Charts::locked_version`] for before the run, which reports any fault of the lock file itself.
pub fn pinned_version(release: &Release) -> Option<String> {
    let (request, lock) = (request(release)?, Lock::read(&path_of(&release.file)).ok()??);
    Some(find(&lock, &request, release).ok()??.version.clone())
}

impl Charts {
    /// The version that the lock file holds for a release, if there is a lock file and the chart belongs in it.
    pub fn locked_version(&self, release: &Release) -> Result<Option<String>> {
        let Some(request) = request(release) else { return Ok(None) };
        let path = path_of(&release.file);
        let lock = self.locks.get(path.clone(), || Ok(Lock::read(&path)?.map(Arc::new)))?;
        let Some(lock) = lock else { return Ok(None) };
        let place = release.spec.span_of(if request.version.is_empty() { "chart" } else { "version" });
        let pin = find(&lock, &request, release).at(place)?.ok_or_else(|| {
            let wanted = format!("{} {}", request.name, request.version);
            Diagnostic::new(format!("{} pins no version for `{}`", paths::show(&path), wanted.trim_end()))
                .at(place)
                .help("run `rrun deps` to bring it up to date")
        })?;
        Ok(Some(pin.version.clone()))
    }
}

impl Scope<'_> {
    pub(super) fn update_lock(self, releases: &[&Release], project: &Project) -> Result<()> {
        let requests: Vec<_> =
            releases.iter().filter_map(|release| Some((*release, request(release)?))).collect();
        if requests.is_empty() {
            return Ok(());
        }
        let pins = in_parallel(&requests, |(release, request)| {
            self.resolve(release, request).at(release.spec.span_of("chart"))
        })?;
        let hashed = requests.iter().map(|(release, Pin { name, repository, version })| {
            let alias = format!("{}-{}", release.id.namespace, release.id.name);
            let version = if version.is_empty() { "*" } else { version };
            json!({ "name": name, "version": version, "repository": repository, "alias": alias })
        });
        let (mut lock, path) = (Lock::new(&hashed.collect::<Vec<_>>(), pins), path_of(self.file));
        let mut pinned = crate::sync::lock(&self.charts.pinned);
        let in_this_run = pinned.entry(path.clone()).or_default();
        in_this_run.append(&mut lock.pins);
        lock.pins.clone_from(in_this_run);
        let old = Lock::read(&path).ok().flatten();
        if self.file.is_script() {
            self.keep_for_others(&mut lock, old.as_ref(), releases, project);
        } else {
            let kept = old.iter().flat_map(|old| &old.pins).filter(|pin| self.others_may_need(pin, releases));
            lock.pins.extend(kept.cloned());
        }
        // Highest first, since a reader takes the first that fits its range.
        let version = |pin: &Pin| std::cmp::Reverse(Version::parse(&pin.version));
        let sort = |pins: &mut Vec<Pin>| {
            pins.sort_by_key(|pin| (pin.name.clone(), version(pin), pin.repository.clone()))
        };
        sort(&mut lock.pins);
        lock.pins.dedup();
        if old.is_some_and(|old| old.pins == lock.pins && old.environments == lock.environments) {
            log::info(format!("{} is up to date", paths::show(&path)));
            return Ok(());
        }
        files::replace(&path, format!("version: {}\n{}", env!("CARGO_PKG_VERSION"), lock.text()).as_bytes())?;
        log::info(format!("wrote {}", paths::show(&path)));
        Ok(())
    }

    /// A script has one lock for all of its environments. `lock` holds the new pins of the chosen one.
    fn keep_for_others(self, lock: &mut Lock, old: Option<&Lock>, selected: &[&Release], project: &Project) {
        let chosen = &self.file.environment.name;
        lock.environments = lock.pins.iter().map(|pin| (pin.clone(), [chosen.clone()].into())).collect();
        let Some(old) = old else { return };
        let unselected = project.releases.iter().filter(|release| {
            release.file.path == self.file.path && !selected.iter().any(|one| std::ptr::eq(*one, &***release))
        });
        let in_use: Vec<_> =
            unselected.filter_map(|release| find(old, &request(release)?, release).ok()?).collect();
        let has_own_pins =
            |name: &String| name == chosen || old.environments.values().any(|names| names.contains(name));
        let mut declared =
            project.environments.iter().filter(|name| *name != DEFAULT_ENVIRONMENT || !project.lacks_default);
        let all_have_own_pins = declared.all(has_own_pins);
        for pin in &old.pins {
            let mut names = old.environments.get(pin).cloned().unwrap_or_default();
            // A pin that names no environment may be that of any which has none of its own yet.
            let is_shared = names.is_empty() && !all_have_own_pins;
            if in_use.contains(&pin) {
                names.insert(chosen.clone())
            } else {
                names.remove(chosen)
            };
            lock.pins.extend((is_shared || !names.is_empty()).then(|| pin.clone()));
            if !names.is_empty() {
                lock.environments.entry(pin.clone()).or_default().append(&mut names);
            }
        }
    }

    /// Whether a release that the selectors or its condition left out could be using `pin`.
    fn others_may_need(self, pin: &Pin, selected: &[&Release]) -> bool {
        let (all, ending) = (self.file.spec.items_of("releases"), format!("/{}", pin.name));
        let may_use = |spec: &&Node| {
            spec.text("chart").is_none_or(|chart| chart.ends_with(&ending) || chart.contains("{{"))
        };
        let using = selected.iter().filter(|release| release.chart.ends_with(&ending));
        selected.len() < all.len() && using.count() < all.iter().filter(may_use).count()
    }

    fn resolve(self, release: &Release, request: &Pin) -> Result<Pin> {
        let (name, _) = release.chart.split_once('/').unwrap_or_default();
        let repo = self.repository_named(name)?.ok_or_else(|| self.no_repository(name))?;
        let mut wanted = Scope { release: Some(release), ..self }.want(repo, &request.name, &request.version);
        source::apply_settings(release, &mut wanted);
        Ok(Pin { version: self.charts.downloads.resolve(self.helm, &wanted)?, ..request.clone() })
    }
}
