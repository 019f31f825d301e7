//! The flags, environment variables and files that select a cluster.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Result};
use crate::model::Overrides;
use crate::paths;
use crate::process::EnvChanges;

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// What helm takes from its environment, and kubectl does not.
const CONNECTION_VARIABLES: [&str; 8] = [
    "HELM_KUBECONTEXT",
    "HELM_KUBEAPISERVER",
    "HELM_KUBETOKEN",
    "HELM_KUBEASUSER",
    "HELM_KUBEASGROUPS",
    "HELM_KUBECAFILE",
    "HELM_KUBETLS_SERVER_NAME",
    "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
];

#[derive(Clone, Default)]
pub struct Ambient {
    /// From flags, or else from helm's variables. With a `kubeconfig`, that is the one file to use.
    pub overrides: Overrides,
    pub variables: Arc<BTreeMap<OsString, OsString>>,
    pub home: Option<PathBuf>,
    /// Where a pod finds its credentials.
    pub service_account: PathBuf,
}

impl Ambient {
    pub fn of_process(kubeconfig: Option<PathBuf>) -> Self {
        let kubeconfig = kubeconfig.filter(|path| !path.as_os_str().is_empty()).map(paths::absolute);
        let (home, service_account) = (std::env::home_dir(), SERVICE_ACCOUNT.into());
        Self { home, service_account, ..Self::of_variables(std::env::vars_os().collect()) }
            .under(&Overrides { kubeconfig, ..Overrides::default() })
    }

    pub fn isolated(kubeconfig: PathBuf) -> Self {
        Self::default()
            .under(&Overrides { kubeconfig: Some(paths::absolute(kubeconfig)), ..Overrides::default() })
    }

    fn of_variables(variables: BTreeMap<OsString, OsString>) -> Self {
        let ambient = Self { variables: variables.into(), ..Self::default() };
        let [_, server, token, user, groups, ca_file, tls_server_name, insecure] =
            CONNECTION_VARIABLES.map(|name| ambient.variable(name).map(str::to_owned));
        let overrides = Overrides {
            kubeconfig: None,
            server,
            token,
            user,
            groups: groups
                .iter()
                .flat_map(|all| all.trim_matches([',', ' ']).split(','))
                .map(Into::into)
                .collect(),
            ca_file: ca_file.map(paths::absolute),
            tls_server_name,
            insecure: insecure.as_deref().and_then(crate::value::parse_go_bool),
        };
        Self { overrides, ..ambient }
    }

    /// With `flags` over what the variables say.
    pub fn under(&self, flags: &Overrides) -> Self {
        let (top, below) = (flags.clone(), self.overrides.clone());
        let overrides = Overrides {
            kubeconfig: top.kubeconfig.or(below.kubeconfig),
            server: top.server.or(below.server),
            token: top.token.or(below.token),
            user: top.user.or(below.user),
            groups: if top.groups.is_empty() { below.groups } else { top.groups },
            ca_file: top.ca_file.or(below.ca_file),
            tls_server_name: top.tls_server_name.or(below.tls_server_name),
            insecure: top.insecure.or(below.insecure),
        };
        Self { overrides, ..self.clone() }
    }

    /// New values for those of helm's variables that are set, so that none leads elsewhere than the flags.
    pub fn connection_env(&self, context: &str) -> EnvChanges {
        let Overrides { server, token, user, groups, ca_file, tls_server_name, insecure, .. } =
            self.overrides.clone();
        let (ca_file, insecure) =
            (ca_file.map(|file| file.display().to_string()), insecure.map(|on| on.to_string()));
        let values = [
            Some(context.into()),
            server,
            token,
            user,
            Some(groups.join(",")),
            ca_file,
            tls_server_name,
            insecure,
        ];
        let set = CONNECTION_VARIABLES.into_iter().zip(values).filter(|(name, _)| self.raw(name).is_some());
        set.map(|(name, value)| (name.into(), value.map(Into::into))).collect()
    }

    fn raw(&self, name: &str) -> Option<&OsString> {
        self.variables.get(&OsString::from(name)).filter(|value| !value.is_empty())
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.raw(name)?.to_str()
    }

    /// The kubeconfig files, by absolute path. The first to define a thing wins.
    pub fn files(&self) -> Vec<PathBuf> {
        match (&self.overrides.kubeconfig, self.raw("KUBECONFIG")) {
            (Some(file), _) => vec![file.clone()],
            (None, Some(list)) => std::env::split_paths(list)
                .filter(|path| !path.as_os_str().is_empty())
                .map(paths::absolute)
                .collect(),
            (None, None) => self.home.iter().map(|home| paths::absolute(home.join(".kube/config"))).collect(),
        }
    }

    pub fn in_pod(&self) -> bool {
        self.variable("KUBERNETES_SERVICE_HOST").is_some()
            && self.variable("KUBERNETES_SERVICE_PORT").is_some()
            && self.service_account.join("token").is_file()
    }

    pub fn shared_env(&self) -> EnvChanges {
        let mut changes = EnvChanges::new();
        let listed = self.raw("KUBECONFIG");
        if self.overrides.kubeconfig.is_some() || listed.is_some() {
            // Files that cannot be listed are refused on use. Until then, children must not fall back on others.
            let list = path_list(&self.files()).unwrap_or_else(|_| "/dev/null".into());
            if !list.is_empty() && Some(&list) != listed {
                changes.push(("KUBECONFIG".into(), Some(list)));
            }
        }
        if let Some(file) = self.raw("HELM_KUBECAFILE").filter(|file| Path::new(file).is_relative()) {
            changes.push(("HELM_KUBECAFILE".into(), Some(paths::absolute(file).into())));
        }
        changes
    }
}

/// `files` as a value for KUBECONFIG.
pub fn path_list(files: &[PathBuf]) -> Result<OsString> {
    std::env::join_paths(files).map_err(|_| {
        let names: Vec<_> = files.iter().map(|file| file.display().to_string()).collect();
        Diagnostic::new(format!(
            "a kubeconfig's path holds a `:`, which KUBECONFIG cannot carry: {}",
            names.join(", ")
        ))
        .help("move the file, or name it through a link")
    })
}

#[cfg(test)]
impl Ambient {
    pub fn with(variables: &[(&str, &str)]) -> Self {
        Self::of_variables(variables.iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn children_get_absolute_paths() {
        let changes = Ambient::with(&[("KUBECONFIG", "a::/b"), ("HELM_KUBECAFILE", "ca.pem")]).shared_env();
        let here = paths::working_dir().display();
        let expected: EnvChanges = vec![
            ("KUBECONFIG".into(), Some(format!("{here}/a:/b").into())),
            ("HELM_KUBECAFILE".into(), Some(format!("{here}/ca.pem").into())),
        ];
        assert_eq!(changes, expected);
    }

    #[test]
    fn nothing_changes_where_nothing_needs_to() {
        assert_eq!(Ambient::with(&[("KUBECONFIG", "/a:/b")]).shared_env(), []);
        assert_eq!(Ambient { home: Some("/home/a".into()), ..Ambient::default() }.shared_env(), []);
    }

    #[test]
    fn the_flag_beats_the_variable() {
        let flag = Overrides { kubeconfig: Some("/flag".into()), ..Overrides::default() };
        let ambient = Ambient::with(&[("KUBECONFIG", "/a")]).under(&flag);
        assert_eq!(ambient.shared_env(), [("KUBECONFIG".into(), Some("/flag".into()))]);
    }
}
