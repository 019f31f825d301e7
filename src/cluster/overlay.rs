//! Gives one command its own current context, without touching or copying the user's kubeconfig.

use std::path::PathBuf;

use kube::config::Kubeconfig;
use serde_json::json;
use tempfile::TempDir;

use super::ambient::path_list;
use crate::diagnostic::{Diagnostic, Result};
use crate::process::EnvChanges;
use crate::{disk, log, paths};

const FILE_NAME: &str = "kubeconfig";

/// Keep it until the command has ended.
pub struct ContextEnv {
    /// A folder, since kubectl puts a lock file beside what it edits.
    folder: TempDir,
    changes: EnvChanges,
}

impl ContextEnv {
    pub(super) fn new(context: &str, mut files: Vec<PathBuf>) -> Result<Self> {
        let folder = crate::process::scratch::folder()?;
        let file = paths::absolute(folder.path().join(FILE_NAME));
        let overlay = json!({"apiVersion": "v1", "kind": "Config", "current-context": context});
        // Helm warns of a kubeconfig that others may read.
        disk::write_atomically(&file, overlay.to_string().as_bytes(), 0o600)?;
        files.insert(0, file);
        let changes = vec![
            ("KUBECONFIG".into(), Some(path_list(&files)?)),
            ("HELM_KUBECONTEXT".into(), Some(context.into())),
        ];
        Ok(Self { folder, changes })
    }

    pub fn changes(&self) -> EnvChanges {
        self.changes.clone()
    }
}

impl Drop for ContextEnv {
    /// Tools that sign in write to the first file of KUBECONFIG, which is about to go.
    fn drop(&mut self) {
        let Ok(left) = Kubeconfig::read_from(self.folder.path().join(FILE_NAME)) else { return };
        if !(left.contexts.is_empty() && left.clusters.is_empty() && left.auth_infos.is_empty()) {
            log::warn(
                &Diagnostic::new(
                    "a hook added entries to its own temporary kubeconfig, which ends with the hook",
                )
                .help("run that command before rrun, or give it the kubeconfig's path with `--kubeconfig`"),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(env: &ContextEnv) -> Vec<PathBuf> {
        std::env::split_paths(env.changes()[0].1.as_ref().unwrap()).collect()
    }

    #[test]
    fn the_overlay_comes_first_and_ends_with_its_guard() {
        let name = "arn:aws:eks:eu-west-1:1:cluster/a \"b\"";
        let env = ContextEnv::new(name, vec!["/a".into()]).unwrap();
        let listed = files(&env);
        assert_eq!(Kubeconfig::read_from(&listed[0]).unwrap().current_context.unwrap(), name);
        assert_eq!(listed[1..], [PathBuf::from("/a")]);
        assert_eq!(env.changes()[1], ("HELM_KUBECONTEXT".into(), Some(name.into())));
        assert_ne!(files(&ContextEnv::new(name, vec![]).unwrap())[0], listed[0]);
        drop(env);
        assert!(!listed[0].exists());
    }
}
