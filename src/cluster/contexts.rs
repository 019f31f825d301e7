//! The clusters of a run, by context.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::ambient::Ambient;
use super::{Cluster, ContextEnv, kubeconfig, lock};
use crate::diagnostic::Result;
use crate::process::EnvChanges;

/// Reads no file until a cluster is asked for, and calls no server until that cluster is used.
pub struct Clusters {
    ambient: Ambient,
    /// The kubeconfig files of the user's own commands.
    for_commands: Vec<PathBuf>,
    known: Mutex<HashMap<String, Arc<Cluster>>>,
    /// The kubeconfig files as they were last seen.
    read: Mutex<Option<Vec<Option<Vec<u8>>>>>,
}

impl Clusters {
    /// Finds clusters as helm does. `kubeconfig` is the `--kubeconfig` flag.
    pub fn new(kubeconfig: Option<PathBuf>) -> Self {
        Self::within(Ambient::of_process(kubeconfig))
    }

    /// Uses only this file, and no variable. The user's own commands get its `copy`.
    pub fn isolated(kubeconfig: PathBuf, copy: PathBuf) -> Self {
        Self { for_commands: vec![copy], ..Self::within(Ambient::isolated(kubeconfig)) }
    }

    fn within(ambient: Ambient) -> Self {
        Self { for_commands: ambient.files(), ambient, known: Mutex::default(), read: Mutex::default() }
    }

    /// An empty name means the current context.
    pub fn get(&self, context: &str) -> Result<Arc<Cluster>> {
        let mut known = lock(&self.known);
        if let Some(cluster) = known.get(context) {
            return Ok(cluster.clone());
        }
        let connection = kubeconfig::connection(&self.ambient, context)?;
        let earlier = known.values().cloned().collect();
        let cluster = known
            .entry(connection.context.clone())
            .or_insert_with(|| Arc::new(Cluster::new(connection, earlier)))
            .clone();
        known.insert(context.to_owned(), cluster.clone());
        Ok(cluster)
    }

    /// What every child needs to find the same clusters from another folder.
    pub fn shared_env(&self) -> EnvChanges {
        self.ambient.shared_env()
    }

    /// Makes `context` the current one for one command. `None` if no context is named, or it is yet to be made: the
    /// command then gets the user's kubeconfig itself, and what it writes there lasts.
    pub fn context_env(&self, context: &str) -> Result<Option<ContextEnv>> {
        let named =
            Some(context).filter(|name| !name.is_empty()).or(self.ambient.variable("HELM_KUBECONTEXT"));
        named
            .filter(|name| self.get(name).is_ok())
            .map(|name| ContextEnv::new(name, self.for_commands.clone()))
            .transpose()
    }

    /// Before and after a user's command: forgets the clusters if the kubeconfig has changed, as helm reads it anew.
    pub fn notice_edits(&self) {
        let contents: Vec<_> = self.ambient.files().iter().map(|file| std::fs::read(file).ok()).collect();
        let mut known = lock(&self.known);
        if lock(&self.read).replace(contents.clone()).is_some_and(|before| before != contents) {
            known.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_current_context_and_its_name_share_a_client() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let clusters = Clusters::isolated(file.path().into(), PathBuf::new());
        let config = "current-context: a\ncontexts: [{name: a, context: {cluster: c}}]\n\
                      clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1'}}]";
        std::fs::write(&file, config).unwrap();
        assert!(Arc::ptr_eq(&clusters.get("").unwrap(), &clusters.get("a").unwrap()));
        assert_eq!(clusters.get("").unwrap().context(), "a");
    }
}
