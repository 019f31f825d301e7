//! Works out the server and the user of a context by helm's rules, which differ from the kube crate's.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::Config;
use kube::config::{AuthInfo, Cluster, ExecAuthCluster};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use serde_json::json;

use super::ambient::Ambient;
use super::entries::{Edits, Entries, Section};
use super::filled;
use super::records::Store;
use crate::diagnostic::{Diagnostic, Result};
use crate::fetch::proxy;
use crate::model::Overrides;
use crate::paths;

/// The context that overrides make where the kubeconfig has none.
const OWN_CONTEXT: &str = "rrun";

pub struct Connection {
    /// Empty if no kubeconfig is in use.
    pub context: String,
    pub config: Config,
    /// Equal for two connections to one server as one user.
    pub key: String,
    pub user: User,
    pub record_store: Option<Store>,
}

/// A context's user, whose credentials may be renewed in the kubeconfig during a run.
pub struct User {
    ambient: Ambient,
    /// The context as the run has pinned it.
    entries: Entries,
}

impl User {
    fn key(&self) -> (Section, String) {
        (Section::User, self.entries.field(&self.entries.current, "user").unwrap_or_default().into())
    }

    fn config(&self, mut entries: Entries) -> Result<Config> {
        write_overrides(&self.ambient, &mut entries);
        let context = &entries.current;
        client_config(
            &self.ambient,
            &entries.part(context, Section::Cluster)?,
            entries.part(context, Section::User)?,
        )
    }

    /// As the kubeconfig has it now.
    pub fn current(&self) -> Result<AuthInfo> {
        let (mut entries, mut stored) =
            (self.entries.clone(), Entries::read(&self.ambient.files()).unwrap_or_default());
        entries.named.extend(stored.named.remove_entry(&self.key()));
        Ok(self.config(entries)?.auth_info)
    }

    pub fn store(&self, field: &str, value: serde_json::Value) -> Result<()> {
        let fields = [(field.to_owned(), value)].into_iter().collect();
        Edits { current: None, named: [(self.key(), Some(fields))].into() }.write(&self.ambient.files())
    }
}

/// `name` is empty if there is no current context.
pub fn connection(ambient: &Ambient, entries: &Entries, name: &str) -> Result<Connection> {
    if let Some(file) = &ambient.overrides.kubeconfig {
        file.metadata().map_err(|error| Diagnostic::io("read the kubeconfig", file, &error))?;
    }
    let mut own = Entries { current: name.into(), ..entries.clone() };
    if name.is_empty() && ambient.overrides.server.is_none() && ambient.in_pod() {
        own_pod(ambient, &mut own);
    } else if entries.get(Section::Context, name).is_none()
        && (!name.is_empty() || ambient.overrides.server.is_none())
    {
        return Err(no_context(ambient, entries, name));
    }
    let user = User { ambient: ambient.clone(), entries: own.clone() };
    let mut config = user
        .config(own)
        .map_err(|error| if name.is_empty() { error } else { error.note(format!("in context `{name}`")) })?;
    config.default_namespace = default_namespace(ambient, entries, name);
    let key = crate::fetch::cache::digest(
        format!("{name} {} {:?}", config.cluster_url, ambient.overrides).as_bytes(),
    );
    Ok(Connection { context: name.to_owned(), config, key, user, record_store: Store::of(ambient) })
}

fn no_context(ambient: &Ambient, entries: &Entries, name: &str) -> Diagnostic {
    let known: Vec<_> = entries.contexts().collect();
    let mut error = match name {
        "" if known.is_empty() => Diagnostic::new("no cluster is configured"),
        "" => {
            Diagnostic::new("the kubeconfig has no current context").help("choose one with `--kube-context`")
        }
        name => Diagnostic::new(format!("the kubeconfig has no context `{name}`")).suggest(name, &known),
    };
    let files: Vec<_> = ambient.files().iter().map(|file| paths::show(file)).collect();
    if !files.is_empty() {
        error = error.note(format!("looked in {}", files.join(", ")));
    }
    match known.is_empty() {
        true => error.help("name a kubeconfig with `--kubeconfig` or KUBECONFIG, or try `--sandbox`"),
        false => error.note(format!("known contexts: {}", known.join(", "))),
    }
}

fn own_pod(ambient: &Ambient, entries: &mut Entries) {
    let file = |name| json!(ambient.service_account.join(name).to_string_lossy());
    let host = ambient.variable("KUBERNETES_SERVICE_HOST").unwrap_or_default();
    let port = ambient.variable("KUBERNETES_SERVICE_PORT").unwrap_or_default();
    let server = if host.contains(':') {
        format!("https://[{host}]:{port}")
    } else {
        format!("https://{host}:{port}")
    };
    entries.current = OWN_CONTEXT.into();
    let cluster = [("server".into(), json!(server)), ("certificate-authority".into(), file("ca.crt"))];
    entries.part_mut(OWN_CONTEXT, Section::Cluster).extend(cluster);
    entries.part_mut(OWN_CONTEXT, Section::User).insert("tokenFile".into(), file("token"));
}

/// Writes what helm's flags and variables say into the current context.
pub fn write_overrides(ambient: &Ambient, entries: &mut Entries) {
    let Overrides { kubeconfig: _, server, token, user, groups, ca_file, tls_server_name, insecure } =
        &ambient.overrides;
    if entries.current.is_empty() && server.is_some() {
        entries.current = OWN_CONTEXT.into();
    } else if entries.get(Section::Context, &entries.current).is_none() {
        return;
    }
    let mut set = |section, field: &str, value: serde_json::Value| {
        let fields = entries.part_mut(&entries.current.clone(), section);
        if value.is_null() {
            fields.remove(field)
        } else {
            fields.insert(field.into(), value)
        };
    };
    if server.is_some() || tls_server_name.is_some() {
        set(Section::Cluster, "tls-server-name", json!(tls_server_name));
    }
    server.iter().for_each(|server| set(Section::Cluster, "server", json!(server)));
    if *insecure == Some(true) || ca_file.is_some() {
        set(Section::Cluster, "insecure-skip-tls-verify", json!(insecure.filter(|on| *on)));
        set(
            Section::Cluster,
            "certificate-authority",
            json!(ca_file.as_ref().map(|file| file.to_string_lossy())),
        );
        set(Section::Cluster, "certificate-authority-data", json!(null));
    }
    // A `tokenFile` still comes first, as it does for helm.
    token.iter().for_each(|token| set(Section::User, "token", json!(token)));
    user.iter().for_each(|user| set(Section::User, "as", json!(user)));
    if !groups.is_empty() {
        set(Section::User, "as-groups", json!(groups));
    }
}

pub fn default_namespace(ambient: &Ambient, entries: &Entries, context: &str) -> String {
    let of_pod = || {
        let stored = || std::fs::read_to_string(ambient.service_account.join("namespace")).ok();
        let name = ambient.variable("POD_NAMESPACE").map(str::to_owned).or_else(stored)?;
        Some(name.trim().to_owned()).filter(|name| !name.is_empty())
    };
    let named = ambient.variable("HELM_NAMESPACE").or(entries.field(context, "namespace")).map(str::to_owned);
    named.or_else(|| ambient.in_pod().then(of_pod)?).unwrap_or_else(|| "default".into())
}

fn client_config(ambient: &Ambient, cluster: &Cluster, mut user: AuthInfo) -> Result<Config> {
    let server = filled(&cluster.server).ok_or_else(|| Diagnostic::new("the kubeconfig names no server"))?;
    let url = if server.contains("://") { server.to_owned() } else { format!("http://{server}") };
    let url = url.parse::<http::Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    let mut config =
        Config::new(url.ok_or_else(|| Diagnostic::new(format!("`{server}` is not a server's URL")))?);
    config.proxy_url = match filled(&cluster.proxy_url) {
        Some(own) => Some(proxy::parse(own, "the kubeconfig's `proxy-url`")?),
        None => proxy::for_url(&config.cluster_url, |name| ambient.variable(name).map(Into::into))?,
    };
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    config.tls_server_name = filled(&cluster.tls_server_name).map(Into::into);
    let authority = inline_or_file(
        "certificate-authority",
        &cluster.certificate_authority_data,
        &cluster.certificate_authority,
    )?;
    config.root_cert = authority.as_deref().map(authorities).transpose()?;
    if let Some(exec) = user.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        let plain =
            Cluster { certificate_authority: None, certificate_authority_data: None, ..cluster.clone() };
        let info = ExecAuthCluster::try_from(&plain).map_err(|error| Diagnostic::new(error.to_string()))?;
        exec.cluster = Some(ExecAuthCluster { certificate_authority_data: authority, ..info });
    }
    if config.cluster_url.scheme_str() == Some("http") {
        // Credentials never travel in the clear.
        let AuthInfo { impersonate, impersonate_uid, impersonate_groups, impersonate_user_extra, .. } = user;
        user = AuthInfo {
            impersonate,
            impersonate_uid,
            impersonate_groups,
            impersonate_user_extra,
            ..AuthInfo::default()
        };
        config.root_cert.get_or_insert_default();
    }
    config.auth_info = user;
    Ok(config)
}

pub fn authorities(pem: &[u8]) -> Result<Vec<Vec<u8>>> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().map(|der| der.to_vec()).collect();
    if found.is_empty() {
        return Err(Diagnostic::new("the certificate authority holds no PEM certificate"));
    }
    Ok(found)
}

/// The content of a pair of fields such as `client-key-data` and `client-key`.
pub fn inline_or_file(field: &str, data: &Option<String>, file: &Option<String>) -> Result<Option<Vec<u8>>> {
    if let Some(data) = filled(data) {
        let decoded = BASE64_STANDARD.decode(data.split_whitespace().collect::<String>());
        return decoded.map(Some).map_err(|_| Diagnostic::new(format!("`{field}-data` is not base64")));
    }
    let Some(file) = filled(file).map(Path::new) else { return Ok(None) };
    std::fs::read(file).map(Some).map_err(|error| Diagnostic::io(&format!("read the {field}"), file, &error))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "
current-context: ''
contexts: [{name: staging, context: {cluster: staging, user: me, namespace: shop}}]
clusters: [{name: staging, cluster: {server: 'https://127.0.0.1:1', tls-server-name: inner}}]
users: [{name: me, user: {tokenFile: token}}]";
    const SECOND: &str = "
current-context: staging
contexts: [{name: staging, context: {cluster: prod}}, {name: prod, context: {cluster: prod}}, {name: plain, context: {cluster: plain, user: me}}]
clusters: [{name: prod, cluster: {server: 'https://127.0.0.1:2', certificate-authority: ''}}, {name: plain, cluster: {server: '127.0.0.1:3'}}]";

    fn connect(context: &str, variables: &[(&str, &str)]) -> Result<Config> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("first"), FIRST).unwrap();
        std::fs::write(folder.path().join("second"), SECOND).unwrap();
        let list = format!("{0}/missing:{0}/first:{0}/second", folder.path().display());
        let ambient = Ambient::with(&[variables, &[("KUBECONFIG", &list)]].concat());
        let entries = Entries::read(&ambient.files())?;
        let name = if context.is_empty() { &entries.current } else { context };
        connection(&ambient, &entries, name).map(|connection| connection.config)
    }

    #[test]
    fn the_first_file_to_define_a_thing_wins() {
        let config = connect("", &[]).unwrap();
        assert_eq!(config.cluster_url.port_u16(), Some(1));
        assert_eq!(config.default_namespace, "shop");
        assert!(Path::new(&config.auth_info.token_file.unwrap()).is_absolute());
    }

    #[test]
    fn helms_variables_beat_the_context() {
        let variables = [
            ("HELM_KUBEAPISERVER", "https://127.0.0.1:9"),
            ("HELM_KUBETOKEN", "token-from-variable"),
            ("HELM_NAMESPACE", "other"),
            ("HELM_KUBEASGROUPS", "a,b"),
        ];
        let config = connect("staging", &variables).unwrap();
        assert_eq!((config.cluster_url.port_u16(), config.tls_server_name), (Some(9), None));
        assert_eq!(config.default_namespace, "other");
        assert!(config.auth_info.token.is_some() && config.auth_info.token_file.is_some());
        assert_eq!(config.auth_info.impersonate_groups.unwrap(), ["a", "b"]);
    }

    #[test]
    fn an_odd_entry_stops_only_the_context_that_uses_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let config = "\u{feff}preferences: null\r
common: &common {server: 'https://127.0.0.1:1', insecure-skip-tls-verify: yes}
clusters: [null, {name: c, cluster: {<<: *common, extensions: [{name: e, extension: null}]}}, {name: bare}]
contexts: [{name: good, context: {cluster: c, user: u}}, {name: odd, context: {cluster: c, user: odd}}, {name: half, context: {namespace: a}}]
users: [{name: u, user: {exec: {command: bin/sign-in, args: null, env: null, interactiveMode: ''}}}, {name: odd, user: {as-groups: private-4e}}]";
        std::fs::write(&file, config).unwrap();
        let entries = Entries::read(&[file.path().into()]).unwrap();
        let connect = |name| connection(&Ambient::default(), &entries, name).map(|found| found.config);
        let good = connect("good").unwrap();
        assert!(
            good.accept_invalid_certs
                && Path::new(&good.auth_info.exec.unwrap().command.unwrap()).is_absolute()
        );
        let error = connect("odd").unwrap_err().to_string();
        assert!(error.contains("`as-groups` of the user `odd`") && !error.contains("private-4e"), "{error}");
    }

    #[test]
    fn a_plain_http_server_gets_no_credentials() {
        assert_eq!(connect("plain", &[]).unwrap().auth_info.token_file, None);
    }

    #[test]
    fn an_unknown_context_lists_the_known_ones() {
        let error = connect("stagign", &[]).unwrap_err().to_string();
        assert!(
            error.contains("plain, prod, staging") && error.contains("did you mean `staging`?"),
            "{error}"
        );
    }

    #[test]
    fn a_pod_with_no_kubeconfig_uses_its_service_account() {
        let folder = tempfile::tempdir().unwrap();
        let authority = rcgen::generate_simple_self_signed([]).unwrap().cert.pem();
        for (name, content) in [("token", "t"), ("namespace", "ci\n"), ("ca.crt", &authority)] {
            std::fs::write(folder.path().join(name), content).unwrap();
        }
        let variables = [("KUBERNETES_SERVICE_HOST", "::1"), ("KUBERNETES_SERVICE_PORT", "6")];
        let ambient = Ambient { service_account: folder.path().into(), ..Ambient::with(&variables) };
        let config = connection(&ambient, &Entries::default(), "").unwrap().config;
        assert_eq!(config.cluster_url, "https://[::1]:6/");
        assert_eq!(config.default_namespace, "ci");
        assert!(connection(&ambient, &Entries::default(), "prod").is_err());
    }
}
