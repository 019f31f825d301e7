//! A release that another project deploys, and that this one needs.

use std::sync::Arc;
use std::time::Duration;

use super::{Need, Release, ReleaseId, ScriptScope, StateFile};

#[derive(Clone)]
pub struct External {
    /// Only its address, its labels and the way to its cluster count.
    pub release: Arc<Release>,
    /// Otherwise it is looked for in the context of whatever needs it.
    pub names_context: bool,
    /// The range that its chart's version must be in. Empty for any.
    pub version: String,
    /// How long to wait while it is being deployed.
    pub timeout: Duration,
    /// That of the script which declares it.
    pub scope: ScriptScope,
}

impl External {
    pub fn is_named_by(&self, need: &Need) -> bool {
        let ReleaseId { context, namespace, name } = &self.release.id;
        need.name == *name
            && need.namespace.as_ref().is_none_or(|given| given == namespace)
            && need.context.as_ref().is_none_or(|given| !self.names_context || given == context)
    }

    /// The same one, in a context that `file` knows the way to.
    pub fn in_context(&self, context: &str, file: &Arc<StateFile>) -> Self {
        let mut release = Release { file: file.clone(), ..Release::clone(&self.release) };
        release.id.context = context.into();
        release.spec.insert("kubeContext", crate::yaml::Node::new(context, self.release.span()));
        Self { release: release.into(), ..self.clone() }
    }
}
