//! Chart repositories and their credentials: from `repositories`, or from helm's own list.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::Scope;
use crate::diagnostic::{Diagnostic, Locate, Result};
use crate::fetch::{Memo, http};
use crate::helm::Helm;
use crate::model::{Repository, StateFile};
use crate::process::{Command, tools};
use crate::{log, paths, redact};

/// Read and written as an entry of helm's repositories.yaml. Empty text stands for none.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Repo {
    /// A registry's begins with `oci://`.
    pub url: String,
    pub username: String,
    pub password: String,
    pub ca_file: String,
    pub cert_file: String,
    pub key_file: String,
    #[serde(rename = "insecure_skip_tls_verify")]
    pub skip_tls_verify: bool,
    #[serde(rename = "pass_credentials_all")]
    pub pass_credentials: bool,
    #[serde(skip)]
    pub plain_http: bool,
    #[serde(skip)]
    pub registry_config: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Named {
    pub name: String,
    #[serde(flatten)]
    pub repo: Repo,
}

/// Helm's repositories.yaml.
#[derive(Default, Serialize, Deserialize)]
pub struct List {
    pub repositories: Option<Vec<Named>>,
}

impl Repo {
    pub fn at(url: &str) -> Self {
        Self { url: url.trim_end_matches('/').into(), ..Self::default() }
    }

    fn declared(declared: Repository) -> Self {
        let (spec, url) = (declared.spec, declared.url());
        let on = |key| spec.flag(key) == Some(true);
        let path = |key| {
            let path = spec.text(key).map(|path| paths::join(&declared.file.dir, path));
            path.unwrap_or_default().to_string_lossy().into_owned()
        };
        let credential = |key: &str| {
            let variable = format!("{}_{key}", declared.name().replace('-', "_")).to_uppercase();
            spec.text(key).map(str::to_owned).or_else(|| std::env::var(variable).ok()).unwrap_or_default()
        };
        let scheme = if on("oci") && !url.starts_with("oci://") { "oci://" } else { "" };
        let password = credential("password");
        redact::register(&password);
        Self {
            username: credential("username"),
            password,
            ca_file: path("caFile"),
            cert_file: path("certFile"),
            key_file: path("keyFile"),
            skip_tls_verify: on("skipTLSVerify"),
            pass_credentials: on("passCredentials"),
            plain_http: on("plainHttp"),
            registry_config: path("registryConfig"),
            ..Self::at(&format!("{scheme}{url}"))
        }
    }

    pub fn is_registry(&self) -> bool {
        self.url.starts_with("oci://")
    }

    pub fn has_credentials(&self) -> bool {
        !self.username.is_empty() && !self.password.is_empty()
    }

    pub fn host(&self) -> &str {
        self.url.split('/').nth(2).unwrap_or_default()
    }

    /// A login holds for a registry's whole host.
    fn shares_login_with(&self, other: &Self) -> bool {
        self.url == other.url || self.is_registry() && other.is_registry() && self.host() == other.host()
    }

    pub fn shown(&self) -> String {
        http::show(&self.url)
    }

    /// The flags for certificates, which helm's commands share.
    pub fn certificate_flags(&self) -> Vec<String> {
        let files = [("ca", &self.ca_file), ("cert", &self.cert_file), ("key", &self.key_file)];
        let given = files.into_iter().filter(|(_, path)| !path.is_empty());
        given.map(|(name, path)| format!("--{name}-file={path}")).collect()
    }
}

/// What the user added with `helm repo add`.
pub fn added_to(helm: &Helm) -> Result<Vec<Named>> {
    let path = PathBuf::from(helm.setting("HELM_REPOSITORY_CONFIG")?);
    let text = match std::fs::read(&path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(vec![]),
        read => read.map_err(|error| Diagnostic::io("read", &path, &error))?,
    };
    let unreadable = |why: &str| Diagnostic::new(format!("cannot read {}: {why}", paths::show(&path)));
    let text = String::from_utf8_lossy(&text);
    let list =
        crate::yaml::through_json::read(&text).map_err(|error| unreadable(error.in_line(&text).message()))?;
    let list: Option<List> =
        serde_json::from_value(list.to_json()).map_err(|_| unreadable("it is not a list of repositories"))?;
    let mut added = list.unwrap_or_default().repositories.unwrap_or_default();
    for Named { repo, .. } in &mut added {
        redact::register(&repo.password);
        repo.url.truncate(repo.url.trim_end_matches('/').len());
    }
    Ok(added)
}

#[derive(Default)]
pub struct Repositories {
    pub project: OnceLock<Vec<Arc<StateFile>>>,
    managed: Memo<String, Result<()>>,
    registered: Memo<(String, Repo), Result<()>>,
}

impl<'a> Scope<'a> {
    /// The file's own come first.
    fn declared(self) -> impl Iterator<Item = Repository<'a>> {
        let others = self.charts.repositories.project.get().into_iter().flatten();
        self.file.repositories().chain(others.flat_map(|file| file.repositories()))
    }

    pub(super) fn repository_named(self, name: &str) -> Result<Option<Repo>> {
        match self.declared().find(|declared| declared.name() == name) {
            Some(declared) if declared.spec.text("managed").is_some() => self.add_managed(declared)?,
            Some(declared) if declared.url().is_empty() => return Err(no_url(declared)),
            Some(declared) => return self.with_stored_credentials(Repo::declared(declared)).map(Some),
            None => {}
        }
        Ok(added_to(self.helm)?.into_iter().find(|added| added.name == name).map(|added| added.repo))
    }

    pub(super) fn registries(self) -> Vec<Repo> {
        self.declared().filter(|one| one.spec.flag("oci") == Some(true)).map(Repo::declared).collect()
    }

    /// The credentials for `url`.
    pub(super) fn repository_at(self, url: &str) -> Result<Repo> {
        let plain = Repo::at(url);
        let fits = |repo: &Repo| repo.shares_login_with(&plain);
        let fitting = self.declared().map(Repo::declared).filter(fits);
        match fitting.min_by_key(|repo| (!repo.has_credentials(), !plain.url.starts_with(&repo.url))) {
            Some(repo) => self.with_stored_credentials(Repo { url: plain.url, ..repo }),
            None if plain.is_registry() => Ok(plain),
            None => Ok(added_to(self.helm)?.into_iter().map(|added| added.repo).find(fits).unwrap_or(plain)),
        }
    }

    fn with_stored_credentials(self, repo: Repo) -> Result<Repo> {
        if repo.has_credentials() {
            return Ok(repo);
        }
        let fits = |other: &Repo| other.has_credentials() && other.shares_login_with(&repo);
        let mut found = self.declared().map(Repo::declared).find(fits);
        if found.is_none() && !repo.is_registry() {
            found = added_to(self.helm)?.into_iter().map(|added| added.repo).find(fits);
        }
        Ok(match found {
            Some(Repo { username, password, .. }) => Repo { username, password, ..repo },
            None => repo,
        })
    }

    /// A repository's URL exactly as written, which is what helm hashes into a lock.
    pub(super) fn written_url(self, repo: &Repo) -> String {
        let mut written = self.declared().map(|declared| declared.url());
        written.find(|url| url.trim_end_matches('/') == repo.url).unwrap_or(&repo.url).into()
    }

    pub(super) fn no_repository(self, name: &str) -> Diagnostic {
        Diagnostic::new(format!("there is no repository `{name}`"))
            .suggest(name, self.declared().map(|declared| declared.name()))
            .help("list it under `repositories`, or add it with `helm repo add`")
    }

    fn add_managed(self, declared: Repository) -> Result<()> {
        let place = declared.spec.span_of("managed");
        if let Some(other) = declared.spec.text("managed").filter(|kind| *kind != "acr") {
            return Err(Diagnostic::new(format!("`managed: {other}` is not supported, only `acr`")).at(place));
        }
        let add = || {
            let command = Command::new(tools::find("az")?).args(["acr", "helm", "repo", "add", "--name"]);
            command.arg(declared.name()).run().map(drop)
        };
        self.charts.repositories.managed.get(declared.name().into(), add).at(place)
    }

    /// Makes a repository known to helm itself.
    pub(super) fn register(self, declared: Repository) -> Result<()> {
        if declared.spec.text("managed").is_some() {
            return self.add_managed(declared);
        }
        if declared.url().is_empty() {
            return Err(no_url(declared));
        }
        let (name, repo) = (declared.name(), self.want(Repo::declared(declared), "", "").repo);
        let switch = |flag, on: bool| on.then_some(flag);
        let mut command = self.helm.command().dir(&declared.file.dir);
        let (done, subject) = if repo.is_registry() {
            if !repo.has_credentials() {
                return Ok(());
            }
            command = command
                .args(["registry", "login"])
                .args(switch("--insecure", repo.skip_tls_verify))
                .args(switch(
                    if self.helm.since_3(18) { "--plain-http" } else { "--insecure" },
                    repo.plain_http,
                ));
            if !repo.registry_config.is_empty() {
                command = command.env("HELM_REGISTRY_CONFIG", &repo.registry_config);
            }
            (format!("logged in to {}", repo.host()), vec![repo.host()])
        } else {
            command = command
                .args(["repo", "add"])
                .args(switch("--force-update", !self.charts.options.disable_force_update))
                .args(switch("--pass-credentials", repo.pass_credentials))
                .args(switch("--insecure-skip-tls-verify", repo.skip_tls_verify));
            (format!("added the repository {name} ({})", repo.shown()), vec![name, declared.url()])
        };
        let (url, inline) = super::remote::split_credentials(subject.last().unwrap_or(&""));
        let given = repo.has_credentials().then(|| (repo.username.clone(), repo.password.clone()));
        if let Some((username, password)) = given.or(inline) {
            command =
                command.arg(format!("--username={username}")).arg("--password-stdin").stdin(password + "\n");
        }
        let command =
            command.args(repo.certificate_flags()).arg("--").args(&subject[..subject.len() - 1]).arg(url);
        let add = || super::remote::run_with_retries(self.helm, &command, name).map(|()| log::info(done));
        self.charts.repositories.registered.get((name.into(), repo.clone()), add).at(declared.span())
    }
}

fn no_url(declared: Repository) -> Diagnostic {
    Diagnostic::new(format!("the repository `{}` has no `url`", declared.name())).at(declared.span())
}
