//! What a project says about the way to a cluster, and which contexts it may use.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::model::{Release, ScriptScope, StateFile, Task, WithoutContext};
use crate::paths;

#[derive(Clone)]
pub struct Route<'a> {
    /// Empty for the current one.
    pub context: &'a str,
    /// Its `args` and its hooks have a say too.
    pub file: &'a StateFile,
    /// The id of the release or task.
    pub item: Option<String>,
}

impl<'a> From<&'a Release> for Route<'a> {
    fn from(release: &'a Release) -> Self {
        Self { context: &release.id.context, file: &release.file, item: Some(release.id.to_string()) }
    }
}

impl<'a> From<&'a Task> for Route<'a> {
    fn from(task: &'a Task) -> Self {
        Self { context: &task.context, file: &task.file, item: Some(task.id()) }
    }
}

impl<'a> From<&'a StateFile> for Route<'a> {
    fn from(file: &'a StateFile) -> Self {
        Self { context: file.kube_context(), file, item: None }
    }
}

/// For a route that names no context, and so would go to the `current` one.
pub fn check_nested(nested: &[WithoutContext], route: &Route, current: &str) -> Result<()> {
    let own = nested.iter().find(|one| std::ptr::eq(&*one.file, route.file) && one.parent_context != current);
    let Some(WithoutContext { file, parent_context, entry }) = own else { return Ok(()) };
    let message = format!(
        "it would go to the current context `{current}`, but the file above it uses `{parent_context}`"
    );
    Err(Diagnostic::new(message)
        .related(entry, "a nested file does not inherit its parent's context")
        .help(format!(
            "name a `kubeContext` in {}, or pass --kube-context {parent_context}",
            paths::show(&file.path)
        ))
        .with_kind(ErrorKind::Refused))
}

/// A script's `restrict_contexts`.
#[derive(Clone)]
pub struct ContextRule {
    /// That of the run.
    pub environment: String,
    /// The contexts of each environment.
    pub allowed: BTreeMap<String, Vec<String>>,
    pub scope: ScriptScope,
}

impl ContextRule {
    pub fn applies_to(&self, file: &StateFile) -> bool {
        self.scope.contains(&file.scope)
    }

    pub fn check(&self, context: &str) -> Result<()> {
        let environment = &self.environment;
        let owner = self.allowed.iter().find(|(_, contexts)| contexts.iter().any(|name| name == context));
        match (self.allowed.get(environment), owner) {
            (Some(own), _) if own.iter().any(|name| name == context) => Ok(()),
            (Some(own), _) => Err(self.refuse(own, &format!("the context `{context}`"))),
            (None, Some((owner, _))) => Err(Self::refusal(format!(
                "the context `{context}` is for {owner}, but this is {environment}"
            ))),
            (None, None) => Ok(()),
        }
    }

    /// For a release, which in a listed environment must name its context.
    pub fn check_unnamed(&self) -> Result<()> {
        self.allowed
            .get(&self.environment)
            .map_or(Ok(()), |own| Err(self.refuse(own, "whichever context is current")))
    }

    /// For a server that replaces that of the context. `server_of` looks a context up.
    pub fn check_server(&self, server: &str, server_of: impl Fn(&str) -> Option<String>) -> Result<()> {
        let leads_there = |name: &&String| {
            server_of(name).is_some_and(|own| own.trim_end_matches('/') == server.trim_end_matches('/'))
        };
        match self.allowed.get(&self.environment) {
            Some(own) if own.iter().any(|name| leads_there(&name)) => Ok(()),
            Some(own) => Err(self.refuse(own, &format!("the server {server}"))),
            None => self.allowed.values().flatten().filter(leads_there).try_for_each(|name| self.check(name)),
        }
    }

    fn refuse(&self, own: &[String], actual: &str) -> Diagnostic {
        let own = if own.is_empty() {
            "no context".into()
        } else {
            own.iter().map(|name| format!("`{name}`")).join(", ")
        };
        Self::refusal(format!("{} may deploy only to {own}, and not to {actual}", self.environment))
    }

    fn refusal(message: String) -> Diagnostic {
        Diagnostic::new(message)
            .note("the script says so with `policies::allowed_contexts`")
            .help("give it, or its environment, a `kubeContext` that is allowed")
            .with_kind(ErrorKind::Refused)
    }
}
