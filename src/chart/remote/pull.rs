//! Downloads that helm makes. Credentials reach it in a private file, and its own lists stay as they are.

use std::path::Path;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tempfile::TempDir;

use super::index::Entry;
use super::retry::{Failure, with_retries};
use super::{ARCHIVE, KIND, Keyring, Wanted, fall_back_to_cache, is_exact, split_credentials, store};
use crate::chart::Chart;
use crate::chart::repositories::{List, Named, Repo};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::fetch::{cache, http};
use crate::helm::{Helm, pull_errors};
use crate::process::{Command, scratch};
use crate::{disk, paths};

/// What a repository is called in the list that is made for one call of helm.
const NAME: &str = "repository";

pub fn run_with_retries(helm: &Helm, command: &Command, subject: &str) -> Result<()> {
    with_retries(|| Ok(helm.run(command, subject).map(drop)?)).map_err(|failure| failure.error)
}

/// Helm would wait for a silent server for minutes, and for a silent registry for ever. One that takes long is
/// therefore asked by rrun, and gets more time only if it answers.
fn unless_silent<T>(repo: &Repo, command: &Command, run: impl Fn(&Command) -> Result<T>) -> Result<T> {
    const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
    let request = http::Request::get(&match repo.is_registry() {
        true => format!("{}://{}/v2/", if repo.plain_http { "http" } else { "https" }, repo.host()),
        false => repo.url.clone(),
    });
    let (patient, silence) = (command.clone().timeout(request.timeout), http::silence_limit()?);
    // A plugin may ask the user to sign in.
    if !request.url.starts_with("http") {
        return run(command);
    }
    match run(&command.clone().timeout(silence)) {
        Err(error) if error.is(ErrorKind::TimedOut) => {
            match http::send(&http::Request {
                method: "HEAD".into(),
                silence: Some(PROBE_TIMEOUT),
                ..request
            }) {
                Err(error) if error.is(ErrorKind::TimedOut) => Err(http::silent(&repo.shown(), silence)),
                _ => run(&patient),
            }
        }
        result => result,
    }
}

/// Moves a tag or a digest from the name into the version. A digest beats any version.
pub fn normalize(wanted: &Wanted) -> Result<Wanted> {
    let (name, digest) = wanted.name.split_once('@').unzip();
    let name = name.unwrap_or(&wanted.name);
    let (name, tag) = name.split_once(':').unwrap_or((name, ""));
    let version = match digest.or(wanted.version.split_once('@').map(|(_, digest)| digest)) {
        Some(digest) => format!("@{digest}"),
        None if wanted.version.is_empty() => tag.into(),
        None => wanted.version.clone(),
    };
    if version == "latest" {
        return Err(Diagnostic::new("`latest` is not a version of a chart")
            .help("leave `version` out to get the highest one"));
    }
    Ok(Wanted { name: name.into(), devel: wanted.devel && version.is_empty(), version, ..wanted.clone() })
}

/// A chart in a registry, or at a URL. A tag can move, so only a digest is taken from the cache unasked.
pub fn by_reference(helm: &Helm, wanted: &Wanted) -> Result<Chart> {
    let Wanted { repo, name, version, .. } = wanted;
    let is_digest = version.starts_with('@');
    let address = if name.is_empty() { repo.url.clone() } else { format!("{}/{name}", repo.url) };
    let (shown, key) = (http::show(&address), format!("{address} {version}"));
    let stored = || {
        let (folder, _) = cache::recall(KIND, &key).filter(|_| wanted.keyring.is_none())?;
        Chart::at(folder.join(ARCHIVE)).ok()
    };
    if let Some(chart) = (is_digest || !wanted.refresh && is_exact(version)).then(stored).flatten() {
        return Ok(chart);
    }
    let call = Call::new(helm, repo)?;
    // Helm gives a URL the credentials of the repository whose index lists it.
    let (address, _) = split_credentials(&address);
    call.list("chart", "0.0.0", &address)?;
    let mut flags = Vec::from_iter(wanted.devel.then(|| "--devel".into()));
    flags.extend((!is_digest && !version.is_empty()).then(|| format!("--version={version}")));
    let reference = if is_digest { address + version.as_str() } else { address };
    match call.pull(wanted, repo, &reference, flags) {
        Ok(bytes) => {
            let chart = store(if name.is_empty() { &shown } else { name }, &bytes)?;
            cache::remember(KIND, &key, paths::parent(&chart.path));
            Ok(chart)
        }
        Err(failure) => {
            let error = Diagnostic::new(format!("cannot pull {shown}: {}", failure.error.message()));
            fall_back_to_cache(failure, wanted, stored).map_err(|refusal| {
                if refusal.is(ErrorKind::Refused) {
                    refusal.about(&format!("cannot pull {shown}"))
                } else {
                    error
                }
            })
        }
    }
}

pub fn index(helm: &Helm, repo: &Repo) -> Result<Vec<u8>, Failure> {
    let call = Call::new(helm, repo)?;
    let (command, path) = (call.command.clone().args(["repo", "update"]), call.index_path());
    with_retries(|| {
        // Helm gives the reason on stdout, and before version 4 it may even claim success.
        let output = unless_silent(repo, &command, Command::output)?;
        std::fs::read(&path).ok().filter(|_| output.success()).ok_or_else(|| {
            let said = output.stdout_text();
            let reason =
                said.lines().find_map(|line| line.strip_prefix('\t')).unwrap_or(output.stderr.trim());
            let error = pull_errors::classify(Diagnostic::new(reason));
            error.about(&format!("cannot read the index of {}", repo.shown())).into()
        })
    })
}

/// The archive of an index's entry.
pub fn listed(helm: &Helm, wanted: &Wanted, entry: &Entry) -> Result<Vec<u8>> {
    let (name, at, version) = (&wanted.name, Repo::at(entry.url()), format!("--version={}", entry.version));
    let declared =
        wanted.registries.iter().filter(|registry| at.is_registry() && registry.host() == at.host());
    let pulled = match declared.min_by_key(|registry| !registry.has_credentials()) {
        // On the way through an index, helm would look for a login only in its default file.
        Some(registry) => {
            let has_tag = at.url.rsplit('/').next().is_some_and(|last| last.contains(':'));
            Call::new(helm, registry)?.pull(
                wanted,
                registry,
                &at.url,
                Vec::from_iter((!has_tag).then_some(version)),
            )
        }
        None => {
            let call = Call::new(helm, &wanted.repo)?;
            call.list(name, &entry.version, entry.url())?;
            call.pull(wanted, &wanted.repo, &format!("{NAME}/{name}"), vec![version])
        }
    };
    pulled.map_err(|Failure { error, .. }| {
        Diagnostic::new(format!("cannot pull {name} {}: {}", entry.version, error.message()))
    })
}

/// Checks a local archive against the `.prov` file beside it.
pub fn verify(helm: &Helm, path: &Path, keyring: &Keyring) -> Result<()> {
    if path.is_dir() {
        return Err(Diagnostic::new("`verify` is set, but a chart in a folder has no signature")
            .help("set `verify: false` for this release"));
    }
    helm.run(&helm.command().arg("verify").arg(path).args(keyring.flag()), &paths::show(path)).map(drop)
}

impl Keyring {
    fn flag(&self) -> Option<String> {
        self.0.as_ref().map(|path| format!("--keyring={}", path.display()))
    }
}

/// A helm that knows one repository.
struct Call<'a> {
    helm: &'a Helm,
    command: Command,
    folder: TempDir,
}

impl<'a> Call<'a> {
    fn new(helm: &'a Helm, repo: &Repo) -> Result<Self> {
        let folder = scratch::folder()?;
        let mut call = Self { helm, command: helm.command(), folder };
        if repo.is_registry() {
            return call.sign_in(repo).map(|()| call);
        }
        let (mut repo, settings) = (repo.clone(), call.folder.path().join("repositories"));
        if let (url, Some((username, password))) = split_credentials(&repo.url) {
            repo = Repo { url, username, password, ..repo };
        }
        let list = List { repositories: Some(vec![Named { name: NAME.into(), repo }]) };
        disk::write_private(&settings, json!(list).to_string())?;
        call.command = call
            .command
            .env("HELM_REPOSITORY_CONFIG", settings)
            .env("HELM_REPOSITORY_CACHE", call.folder.path());
        Ok(call)
    }

    fn sign_in(&mut self, registry: &Repo) -> Result<()> {
        let mut settings = self.folder.path().join("logins");
        if registry.has_credentials() {
            let login = json!({ "auth": BASE64_STANDARD.encode(format!("{}:{}", registry.username, registry.password)) });
            let mut logins = json!({ registry.host(): login });
            // Docker Hub's logins are filed under its old address.
            if ["docker.io", "registry-1.docker.io"].contains(&registry.host()) {
                logins["https://index.docker.io/v1/"] = login;
            }
            disk::write_private(&settings, json!({ "auths": logins }).to_string())?;
        } else if registry.registry_config.is_empty() {
            return Ok(());
        } else {
            settings = registry.registry_config.clone().into();
        }
        self.command = self.command.clone().env("HELM_REGISTRY_CONFIG", settings);
        Ok(())
    }

    fn index_path(&self) -> std::path::PathBuf {
        self.folder.path().join(format!("{NAME}-index.yaml"))
    }

    /// Gives the repository an index with one entry.
    fn list(&self, name: &str, version: &str, url: &str) -> Result<()> {
        let entry = json!({ "apiVersion": "v2", "name": name, "version": version, "urls": [url] });
        let index = json!({ "apiVersion": "v1", "entries": { name: [entry] } });
        disk::write(&self.index_path(), index.to_string())
    }

    /// `repo` serves the archive.
    fn pull(
        &self,
        wanted: &Wanted,
        repo: &Repo,
        reference: &str,
        flags: Vec<String>,
    ) -> Result<Vec<u8>, Failure> {
        let into = self.folder.path().join("pulled");
        std::fs::create_dir(&into).map_err(|error| Diagnostic::io("create", &into, &error))?;
        let mut command = self.command.clone().arg("pull").args(flags).arg("--destination").arg(&into);
        command = match repo.plain_http && repo.is_registry() {
            true => command.arg("--plain-http"),
            false => command
                .args(repo.certificate_flags())
                .args(repo.skip_tls_verify.then_some("--insecure-skip-tls-verify")),
        };
        if let Some(keyring) = &wanted.keyring {
            command = command.arg("--verify").args(keyring.flag());
        }
        let (command, subject) = (command.args(["--", reference]), http::show(reference));
        with_retries(|| Ok(unless_silent(repo, &command, |command| self.helm.run(command, &subject))?))?;
        let mut found = into.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let archive = found.find(|path| path.extension().is_none_or(|ending| ending != "prov"));
        Ok(disk::read(&archive.ok_or_else(|| Diagnostic::new("helm saved no chart"))?)?)
    }
}
