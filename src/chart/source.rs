//! Works out what a `chart` stands for.

use std::path::{Path, PathBuf};

use super::Scope;
use super::remote::{Keyring, Wanted};
use super::repositories::Repo;
use crate::diagnostic::{Diagnostic, Result};
use crate::fetch::{self, http};
use crate::model::Release;
use crate::paths;

pub enum Source {
    Local(PathBuf),
    /// From git or a URL. It lies in the cache, and must not be changed.
    Fetched(PathBuf),
    Remote(Box<Wanted>),
}

impl Scope<'_> {
    pub(super) fn source_of(self, release: &Release) -> Result<Source> {
        let chart = &release.chart;
        if release.spec.flag("forceGoGetter") == Some(true) && !fetch::is_remote(chart) {
            return Err(Diagnostic::new(format!(
                "`forceGoGetter` is set, but `{chart}` is not a remote source"
            ))
            .help("write it like `git::https://example.com/charts.git@web?ref=v1`"));
        }
        let keyring = keyring(release);
        // Only helm can check a signature, for which it must do the download.
        let mut source = if keyring.is_some() && chart.starts_with("http") && chart.contains("://") {
            Source::Remote(self.want(Repo::at(chart), "", "").into())
        } else {
            self.source(chart, release.spec.text("version").unwrap_or_default())?
        };
        if let Source::Remote(wanted) = &mut source {
            if let Some(locked) = self.charts.locked_version(release)? {
                wanted.version = locked;
            }
            wanted.keyring = keyring;
            apply_settings(release, wanted);
        }
        Ok(source)
    }

    pub(super) fn source(self, chart: &str, version: &str) -> Result<Source> {
        let remote = |repo, name| Ok(Source::Remote(self.want(repo, name, version).into()));
        if fetch::is_remote(chart) {
            let path = self.charts.fetcher.locate(chart)?;
            if !paths::exists(&path)? {
                return Err(Diagnostic::new(format!("there is no chart at {}", http::show(chart))));
            }
            return Ok(Source::Fetched(path));
        }
        if let Some((url, name)) = chart.rsplit_once('/').filter(|_| chart.starts_with("oci://")) {
            return remote(self.repository_at(url)?, name);
        }
        if chart.contains("://") {
            return remote(Repo::at(chart), "");
        }
        let path = paths::join(&self.file.dir, chart);
        let named = chart.split_once('/').filter(|(first, _)| !["", ".", ".."].contains(first));
        // A folder beats a repository of the same name, but not a registry.
        let is_registry = |name| {
            self.file.repositories().any(|one| one.name() == name && one.spec.flag("oci") == Some(true))
        };
        if !named.is_some_and(|(name, _)| is_registry(name)) && paths::exists(&path)? {
            // A folder of values may be named after its release's chart.
            let repository = named
                .filter(|_| holds_nothing_to_deploy(&path))
                .map(|(first, _)| self.repository_named(first));
            if repository.transpose()?.flatten().is_none() {
                return Ok(Source::Local(path));
            }
        }
        let Some((repository, name)) = named else { return Err(no_local_chart(chart, &path)) };
        match self.repository_named(repository)? {
            Some(repo) => remote(repo, name),
            None if self.file.dir.join(repository).is_dir() => Err(no_local_chart(chart, &path)),
            None => Err(self.no_repository(repository).note(format!("nor is there a local chart `{chart}`"))),
        }
    }

    pub(super) fn want(self, mut repo: Repo, name: &str, version: &str) -> Wanted {
        let by_default = |key| {
            let is_turned_off = self.release.is_some_and(|release| release.spec.flag(key) == Some(false));
            !is_turned_off && self.file.spec.get("helmDefaults").and_then(|all| all.flag(key)) == Some(true)
        };
        repo.plain_http |=
            repo.is_registry() && (self.charts.options.oci_plain_http || by_default("plainHttp"));
        repo.skip_tls_verify |= by_default("insecureSkipTLSVerify");
        let (name, version, is_registry) = (name.into(), version.trim().into(), repo.is_registry());
        Wanted {
            repo,
            name,
            version,
            devel: false,
            keyring: None,
            registries: if is_registry { vec![] } else { self.registries() },
            refresh: self.refresh,
            refuses_stale: self.charts.fetcher.refuses_stale(),
        }
    }
}

fn holds_nothing_to_deploy(folder: &Path) -> bool {
    let is_deployable = |file: walkdir::DirEntry| {
        file.file_name().to_string_lossy().to_lowercase().starts_with("kustomization")
            || std::fs::read(file.path()).is_ok_and(|bytes| crate::object::is_manifest(file.path(), &bytes))
    };
    super::is_bare_folder(folder) && !walkdir::WalkDir::new(folder).into_iter().flatten().any(is_deployable)
}

/// Applies a release's own settings for how its chart is found.
pub fn apply_settings(release: &Release, wanted: &mut Wanted) {
    let on = |key| release.flag(key) == Some(true);
    wanted.devel = on("devel");
    wanted.repo.plain_http |= wanted.repo.is_registry() && on("plainHttp");
    wanted.repo.skip_tls_verify |= on("insecureSkipTLSVerify");
}

/// The keys against which the release's chart must be verified, if it must.
pub fn keyring(release: &Release) -> Option<Keyring> {
    let repository = release.repository().map(|(repository, _)| repository.spec);
    let by_repository = repository.and_then(|spec| spec.flag("verify")).filter(|on| *on);
    let verify = release.spec.flag("verify").or(by_repository).or(release.flag("verify"));
    let own = release.spec.text("keyring").or(repository.and_then(|spec| spec.text("keyring")));
    let path = own.or(release.text("keyring")).map(|path| paths::join(&release.file.dir, path));
    (verify == Some(true)).then_some(Keyring(path))
}

fn no_local_chart(chart: &str, path: &Path) -> Diagnostic {
    let beside = paths::parent(path).read_dir().into_iter().flatten().flatten();
    Diagnostic::new(format!("there is no local chart `{chart}`")).suggest(
        &path.file_name().unwrap_or_default().to_string_lossy(),
        beside.map(|entry| entry.file_name().to_string_lossy().into_owned()),
    )
}
