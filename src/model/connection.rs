//! The flags among helm's `args` that say where a release goes, and as whom.

use std::path::{Path, PathBuf};

use crate::paths;
use crate::value::parse_go_bool;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ConnectionFlags {
    pub context: Option<String>,
    pub namespace: Option<String>,
    pub overrides: Overrides,
}

/// What replaces the kubeconfig, or parts of a context.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Overrides {
    pub kubeconfig: Option<PathBuf>,
    pub server: Option<String>,
    pub token: Option<String>,
    pub user: Option<String>,
    pub groups: Vec<String>,
    pub ca_file: Option<PathBuf>,
    pub tls_server_name: Option<String>,
    pub insecure: Option<bool>,
}

impl ConnectionFlags {
    /// Takes them out of `words`, and returns the others. As for helm, the last one wins. Paths start from `dir`.
    pub fn split_off(words: Vec<String>, dir: &Path) -> (Self, Vec<String>) {
        let (mut flags, mut others, mut words) = (Self::default(), Vec::new(), words.into_iter());
        while let Some(word) = words.next() {
            let (name, attached) = match word.strip_prefix("-n") {
                Some("") => ("--namespace", None),
                Some(rest) => ("--namespace", Some(rest.strip_prefix('=').unwrap_or(rest))),
                None => word.split_once('=').map_or((&*word, None), |(name, value)| (name, Some(value))),
            };
            let mut value = || attached.map(str::to_owned).or_else(|| words.next());
            let filled = |text: Option<String>| text.filter(|text| !text.is_empty());
            let path = |text| filled(text).map(|name| paths::join(dir, name));
            let overrides = &mut flags.overrides;
            match name {
                "--kube-context" => flags.context = value(),
                "--namespace" => flags.namespace = value(),
                "--kubeconfig" => overrides.kubeconfig = path(value()),
                "--kube-apiserver" => overrides.server = filled(value()),
                "--kube-token" => overrides.token = filled(value()),
                "--kube-as-user" => overrides.user = filled(value()),
                "--kube-as-group" => overrides.groups.extend(value()),
                "--kube-ca-file" => overrides.ca_file = path(value()),
                "--kube-tls-server-name" => overrides.tls_server_name = filled(value()),
                "--kube-insecure-skip-tls-verify" => {
                    overrides.insecure = attached.map_or(Some(true), parse_go_bool)
                }
                _ => others.push(word),
            }
        }
        (flags, others)
    }
}

impl Overrides {
    /// As helm's flags, but for the token, which does not belong among a process's arguments.
    pub fn words(&self) -> Vec<String> {
        let shown = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let flags = [
            ("kubeconfig", shown(&self.kubeconfig)),
            ("kube-apiserver", self.server.clone()),
            ("kube-as-user", self.user.clone()),
            ("kube-ca-file", shown(&self.ca_file)),
            ("kube-tls-server-name", self.tls_server_name.clone()),
            ("kube-insecure-skip-tls-verify", self.insecure.map(|on| on.to_string())),
        ];
        let groups = self.groups.iter().map(|group| ("kube-as-group", Some(group.clone())));
        flags
            .into_iter()
            .chain(groups)
            .filter_map(|(name, value)| Some(format!("--{name}={}", value?)))
            .collect()
    }
}

/// Splits `args` as Helmfile does: at spaces, with no quoting, keeping each flag and at most one word after it.
pub fn helm_words(text: &str) -> Vec<String> {
    let mut wants_value = false;
    let kept = text.split(' ').filter(|word| !word.is_empty()).filter(|word| {
        let is_flag = word.starts_with('-');
        std::mem::replace(&mut wants_value, is_flag && !word.contains('=')) || is_flag
    });
    kept.map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str) -> (ConnectionFlags, String) {
        let (flags, others) = ConnectionFlags::split_off(helm_words(text), Path::new("/project"));
        (flags, others.join(" "))
    }

    #[test]
    fn every_spelling_of_the_namespace_counts_and_the_last_one_wins() {
        for text in ["-n b", "-nb", "-n=b", "--namespace b", "--namespace=a --wait -n b"] {
            assert_eq!(split(text).0.namespace.as_deref(), Some("b"), "{text}");
        }
    }

    #[test]
    fn other_flags_stay_and_the_token_is_no_argument() {
        let (flags, others) = split(
            "--kube-version 1.30 --kubeconfig k/config --kube-token=t --no-hooks --kube-as-group a,b \
             --kube-as-group=c --kube-insecure-skip-tls-verify --set a=b",
        );
        assert_eq!(others, "--kube-version 1.30 --no-hooks --set a=b");
        assert_eq!(flags.overrides.token.as_deref(), Some("t"));
        assert_eq!(
            flags.overrides.words().join(" "),
            "--kubeconfig=/project/k/config --kube-insecure-skip-tls-verify=true --kube-as-group=a,b --kube-as-group=c"
        );
    }
}
