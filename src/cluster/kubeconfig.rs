//! Works out the server and the user of a context by helm's rules, which differ from the kube crate's.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::Config;
use kube::config::{AuthInfo, Cluster, Context, ExecAuthCluster, Kubeconfig, KubeconfigError};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::ambient::{Ambient, path_list};
use super::{filled, proxy};
use crate::diagnostic::{Diagnostic, Result};
use crate::{paths, redact};

pub struct Connection {
    /// Empty if no kubeconfig is in use.
    pub context: String,
    pub config: Config,
}

pub fn connection(ambient: &Ambient, wanted: &str) -> Result<Connection> {
    let merged = read(ambient)?;
    let name = Some(wanted)
        .filter(|name| !name.is_empty())
        .or(ambient.variable("HELM_KUBECONTEXT"))
        .or(filled(&merged.current_context))
        .unwrap_or_default();
    let context = match merged.contexts.iter().find(|named| named.name == name) {
        Some(named) => named.context.clone().unwrap_or_default(),
        None if name.is_empty() => Context::default(),
        None => return Err(no_context(ambient, &merged, name)),
    };
    let cluster = merged.clusters.iter().find(|named| named.name == context.cluster);
    let mut cluster = cluster.and_then(|named| named.cluster.clone()).unwrap_or_default();
    let user = merged.auth_infos.iter().find(|named| Some(&named.name) == context.user.as_ref());
    let mut user = user.and_then(|named| named.auth_info.clone()).unwrap_or_default();

    if name.is_empty() && ambient.variable("HELM_KUBEAPISERVER").is_none() {
        if !ambient.in_pod() {
            return Err(no_context(ambient, &merged, name));
        }
        (cluster, user) = own_pod(ambient);
    }
    override_cluster(ambient, &mut cluster);
    override_user(ambient, &mut user);
    let mut config = client_config(ambient, &cluster, user)
        .map_err(|error| if name.is_empty() { error } else { error.note(format!("in context `{name}`")) })?;
    config.default_namespace = default_namespace(ambient, &context);
    Ok(Connection { context: name.to_owned(), config })
}

fn read(ambient: &Ambient) -> Result<Kubeconfig> {
    let files = ambient.files();
    path_list(&files)?;
    let mut merged = Kubeconfig::default();
    for file in files {
        let next = match Kubeconfig::read_from(&file) {
            Ok(next) => next,
            Err(KubeconfigError::ReadConfig(error, _)) => match error.kind() {
                std::io::ErrorKind::NotFound if ambient.explicit.is_none() => continue,
                _ => return Err(Diagnostic::io("read the kubeconfig", &file, &error)),
            },
            Err(error) => {
                // The lines after the first quote the file, credentials and all.
                let error = error.to_string();
                let reason = error.lines().next().unwrap_or_default();
                return Err(Diagnostic::new(format!("{}: {reason}", paths::show(&file))));
            }
        };
        if filled(&merged.current_context).is_none() {
            merged.current_context = next.current_context;
        }
        // Look-ups take the first of a name.
        merged.contexts.extend(next.contexts);
        merged.clusters.extend(next.clusters);
        merged.auth_infos.extend(next.auth_infos);
    }
    Ok(merged)
}

fn no_context(ambient: &Ambient, merged: &Kubeconfig, name: &str) -> Diagnostic {
    let mut known: Vec<_> = merged.contexts.iter().map(|named| named.name.as_str()).collect();
    known.sort_unstable();
    known.dedup();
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

fn own_pod(ambient: &Ambient) -> (Cluster, AuthInfo) {
    let file = |name| Some(ambient.service_account.join(name).to_string_lossy().into_owned());
    let host = ambient.variable("KUBERNETES_SERVICE_HOST").unwrap_or_default();
    let port = ambient.variable("KUBERNETES_SERVICE_PORT").unwrap_or_default();
    let server = if host.contains(':') {
        format!("https://[{host}]:{port}")
    } else {
        format!("https://{host}:{port}")
    };
    (
        Cluster { server: Some(server), certificate_authority: file("ca.crt"), ..Cluster::default() },
        AuthInfo { token_file: file("token"), ..AuthInfo::default() },
    )
}

fn override_cluster(ambient: &Ambient, cluster: &mut Cluster) {
    let owned = |name| ambient.variable(name).map(str::to_owned);
    let (server, server_name) = (owned("HELM_KUBEAPISERVER"), owned("HELM_KUBETLS_SERVER_NAME"));
    if server.is_some() || server_name.is_some() {
        cluster.tls_server_name = server_name;
    }
    cluster.server = server.or(cluster.server.take());
    let insecure = ambient.variable("HELM_KUBEINSECURE_SKIP_TLS_VERIFY");
    let insecure = insecure.and_then(crate::value::parse_go_bool) == Some(true);
    let authority = owned("HELM_KUBECAFILE");
    if insecure || authority.is_some() {
        cluster.insecure_skip_tls_verify = Some(insecure);
        cluster.certificate_authority = authority;
        cluster.certificate_authority_data = None;
    }
}

fn override_user(ambient: &Ambient, user: &mut AuthInfo) {
    if let Some(token) = ambient.variable("HELM_KUBETOKEN") {
        redact::register(token);
        // A `tokenFile` still comes first, as it does for helm.
        user.token = Some(token.into());
    }
    if let Some(name) = ambient.variable("HELM_KUBEASUSER") {
        user.impersonate = Some(name.into());
    }
    if let Some(groups) = ambient.variable("HELM_KUBEASGROUPS") {
        user.impersonate_groups = Some(groups.trim_matches([',', ' ']).split(',').map(Into::into).collect());
    }
}

fn default_namespace(ambient: &Ambient, context: &Context) -> String {
    let of_pod = || {
        let stored = || std::fs::read_to_string(ambient.service_account.join("namespace")).ok();
        let name = ambient.variable("POD_NAMESPACE").map(str::to_owned).or_else(stored)?;
        Some(name.trim().to_owned()).filter(|name| !name.is_empty())
    };
    let named = ambient.variable("HELM_NAMESPACE").or(filled(&context.namespace)).map(str::to_owned);
    named.or_else(|| ambient.in_pod().then(of_pod)?).unwrap_or_else(|| "default".into())
}

fn client_config(ambient: &Ambient, cluster: &Cluster, mut user: AuthInfo) -> Result<Config> {
    let server = filled(&cluster.server).ok_or_else(|| Diagnostic::new("the kubeconfig names no server"))?;
    let url = if server.contains("://") { server.to_owned() } else { format!("http://{server}") };
    let url = url.parse::<http::Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    let mut config =
        Config::new(url.ok_or_else(|| Diagnostic::new(format!("`{server}` is not a server's URL")))?);
    config.proxy_url = proxy::choose(ambient, filled(&cluster.proxy_url), &config.cluster_url)?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    config.tls_server_name = filled(&cluster.tls_server_name).map(Into::into);
    let authority = inline_or_file(
        "certificate-authority",
        &cluster.certificate_authority_data,
        &cluster.certificate_authority,
    )?;
    if let Some(pem) = &authority {
        let found: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().map(|der| der.to_vec()).collect();
        if found.is_empty() {
            return Err(Diagnostic::new("the cluster's certificate authority holds no PEM certificate"));
        }
        config.root_cert = Some(found);
    }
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

/// The content of a pair of fields such as `client-key-data` and `client-key`.
pub fn inline_or_file(field: &str, data: &Option<String>, file: &Option<String>) -> Result<Option<Vec<u8>>> {
    if let Some(data) = filled(data) {
        let decoded = BASE64_STANDARD.decode(data.split_whitespace().collect::<String>());
        return decoded.map(Some).map_err(|_| Diagnostic::new(format!("`{field}-data` is not base64")));
    }
    let Some(file) = named_file(file) else { return Ok(None) };
    std::fs::read(file).map(Some).map_err(|error| Diagnostic::io(&format!("read the {field}"), file, &error))
}

/// An empty path counts as none. The kube crate has made it the kubeconfig's folder by now.
pub fn named_file(path: &Option<String>) -> Option<&Path> {
    filled(path).filter(|path| !path.ends_with('/')).map(Path::new)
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
        connection(&ambient, context).map(|connection| connection.config)
    }

    #[test]
    fn the_first_file_to_define_a_thing_wins() {
        let config = connect("", &[]).unwrap();
        assert_eq!(config.cluster_url.port_u16(), Some(1));
        assert_eq!(config.default_namespace, "shop");
        assert!(Path::new(&config.auth_info.token_file.unwrap()).is_absolute());
    }

    #[test]
    fn helms_context_variable_yields_to_a_named_context() {
        let variables = [("HELM_KUBECONTEXT", "prod")];
        assert_eq!(connect("", &variables).unwrap().cluster_url.port_u16(), Some(2));
        assert_eq!(connect("staging", &variables).unwrap().cluster_url.port_u16(), Some(1));
    }

    #[test]
    fn helms_other_variables_beat_the_context() {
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
        let config = connection(&ambient, "").unwrap().config;
        assert_eq!(config.cluster_url, "https://[::1]:6/");
        assert_eq!(config.default_namespace, "ci");
        assert!(connection(&ambient, "prod").is_err());
    }

    #[test]
    fn a_broken_kubeconfig_is_named_but_not_quoted() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "users:\n- name: a\n  user:\n    token: very-private\n   oops: [\n").unwrap();
        let error = connection(&Ambient::isolated(file.path().into()), "").err().unwrap().to_string();
        assert!(error.contains(&paths::show(file.path())) && !error.contains("very-private"), "{error}");
    }
}
