//! The flags, environment variables and files that select a cluster.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Diagnostic, Result};
use crate::paths;
use crate::process::EnvChanges;

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

#[derive(Default)]
pub struct Ambient {
    /// The one kubeconfig to use, which must exist.
    pub explicit: Option<PathBuf>,
    pub variables: BTreeMap<OsString, OsString>,
    pub home: Option<PathBuf>,
    /// Where a pod finds its credentials.
    pub service_account: PathBuf,
}

impl Ambient {
    pub fn of_process(kubeconfig: Option<PathBuf>) -> Self {
        Self {
            explicit: kubeconfig.filter(|path| !path.as_os_str().is_empty()).map(paths::absolute),
            variables: std::env::vars_os().collect(),
            home: std::env::home_dir(),
            service_account: SERVICE_ACCOUNT.into(),
        }
    }

    pub fn isolated(kubeconfig: PathBuf) -> Self {
        Self { explicit: Some(paths::absolute(kubeconfig)), ..Self::default() }
    }

    fn raw(&self, name: &str) -> Option<&OsString> {
        self.variables.get(&OsString::from(name)).filter(|value| !value.is_empty())
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.raw(name)?.to_str()
    }

    /// The kubeconfig files, by absolute path. The first to define a thing wins.
    pub fn files(&self) -> Vec<PathBuf> {
        match (&self.explicit, self.raw("KUBECONFIG")) {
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
        if self.explicit.is_some() || listed.is_some() {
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
        let variables = variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
        Self { variables, ..Self::default() }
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
        let ambient = Ambient { explicit: Some("/flag".into()), ..Ambient::with(&[("KUBECONFIG", "/a")]) };
        assert_eq!(ambient.shared_env(), [("KUBECONFIG".into(), Some("/flag".into()))]);
    }
}
