//! The one answer to "which cluster is this?", for rrun's own client, for helm and for the project's commands.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::ambient::{Ambient, path_list};
use super::copy::{KubeconfigCopy, KubeconfigUse};
use super::entries::Section;
use super::pinned::{Pinned, Visit};
use super::records::Store;
use super::route::{self, ContextRule, Route};
use super::switches::Scope;
use super::{Cluster, kubeconfig, lock};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{Overrides, Project, Release, StateFile, WithoutContext};
use crate::process::{Command, EnvChanges, Output};

/// The current contexts of a command that may not use its own. kubectl's error then names the cause.
const FORBIDDEN: &str = "forbidden-by-allowed_contexts";
const NOT_THE_PARENTS: &str = "nested-helmfile-needs-a-kubeContext";

/// Calls no server until a cluster is used.
pub struct Clusters {
    ambient: Ambient,
    /// In a sandbox, nothing that the project says or does may lead to another kubeconfig or server.
    is_isolated: bool,
    rules: Vec<ContextRule>,
    nested: Vec<WithoutContext>,
    /// By the address of each file of the project.
    scopes: HashMap<usize, Scope>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    kubeconfigs: HashMap<Vec<PathBuf>, Pinned>,
    clusters: HashMap<(Overrides, String), Arc<Cluster>>,
}

/// What sends helm where rrun's own client goes.
pub struct HelmConnection {
    pub words: Vec<String>,
    pub env: EnvChanges,
}

impl Clusters {
    /// Finds clusters as helm does. `kubeconfig` is the `--kubeconfig` flag.
    pub fn new(kubeconfig: Option<PathBuf>) -> Self {
        Self::within(Ambient::of_process(kubeconfig), false)
    }

    /// Uses only this file, and no variable or flag.
    pub fn isolated(kubeconfig: PathBuf) -> Self {
        Self::within(Ambient::isolated(kubeconfig), true)
    }

    fn within(ambient: Ambient, is_isolated: bool) -> Self {
        Self {
            ambient,
            is_isolated,
            rules: Vec::new(),
            nested: Vec::new(),
            scopes: HashMap::new(),
            state: Mutex::default(),
        }
    }

    /// Pins the project's kubeconfigs as they are now. `switches_back` is as in [`Scope`].
    pub fn for_project(mut self, project: &Project, switches_back: impl Fn(&StateFile) -> bool) -> Self {
        for (rank, (file, nested)) in project.files.iter().zip(project.nested_counts()).enumerate() {
            let scope = Scope {
                file: rank,
                first_nested: rank - nested,
                switches_back: switches_back(file),
                item: None,
            };
            self.scopes.insert(Arc::as_ptr(file).addr(), scope);
        }
        let overrides: std::collections::HashSet<_> =
            project.files.iter().map(|file| self.overrides(file)).collect();
        // One that cannot be read is an error only where it is used.
        overrides
            .iter()
            .for_each(|overrides| _ = lock(&self.state).kubeconfig(&self.ambient.under(overrides)));
        self
    }

    pub fn restricted(self, rules: &[ContextRule], nested: &[WithoutContext]) -> Self {
        Self { rules: rules.into(), nested: nested.into(), ..self }
    }

    /// Where Helm keeps its records, if that is in the cluster.
    pub fn record_store(&self) -> Option<Store> {
        Store::of(&self.ambient)
    }

    /// What every child needs to find the same clusters from another folder.
    pub fn shared_env(&self) -> EnvChanges {
        self.ambient.shared_env()
    }

    pub fn get<'a>(&self, route: impl Into<Route<'a>>) -> Result<Arc<Cluster>> {
        let (route, mut state) = (route.into(), lock(&self.state));
        let (overrides, ambient) = (self.overrides(route.file), self.ambient_of(&route));
        let key = (overrides, self.allowed_name(&route, &ambient, state.kubeconfig(&ambient)?)?);
        if let Some(cluster) = state.clusters.get(&key) {
            return Ok(cluster.clone());
        }
        let connection = kubeconfig::connection(&ambient, state.refreshed(&ambient)?.entries(), &key.1)?;
        let cluster = Arc::new(Cluster::new(connection, state.clusters.values().cloned().collect()));
        Ok(state.clusters.entry(key).insert_entry(cluster).get().clone())
    }

    /// Empty only if no context is named and none is current.
    pub fn context_name(&self, route: &Route) -> String {
        let (ambient, mut state) = (self.ambient_of(route), lock(&self.state));
        let name = state.kubeconfig(&ambient).and_then(|pinned| self.name(route, &ambient, pinned));
        name.unwrap_or_else(|_| route.context.into())
    }

    /// Refuses a context that the script does not allow, or that a nested file only falls back to. It need not exist.
    pub fn check_allowed(&self, route: &Route) -> Result<()> {
        let (ambient, mut state) = (self.ambient_of(route), lock(&self.state));
        match state.kubeconfig(&ambient) {
            Ok(pinned) => self.allowed_name(route, &ambient, pinned).map(drop),
            Err(_) => self
                .rules
                .iter()
                .filter(|rule| rule.applies_to(route.file))
                .try_for_each(|rule| rule.check(route.context)),
        }
    }

    /// The item's turn begins: from now on, only its own hooks can change its current context.
    pub fn settle(&self, route: &Route) {
        if let Ok(pinned) = lock(&self.state).kubeconfig(&self.ambient_of(route)) {
            pinned.switches.settle(&self.scope(route));
        }
    }

    /// Where helm puts a release that names no namespace. The context need not exist.
    pub fn default_namespace(&self, release: &Release) -> Result<String> {
        let route = Route::from(release);
        let (ambient, mut state) = (self.ambient_of(&route), lock(&self.state));
        let pinned = state.kubeconfig(&ambient)?;
        let name = self.name(&route, &ambient, pinned)?;
        Ok(kubeconfig::default_namespace(&ambient, pinned.entries(), &name))
    }

    /// A missing kubeconfig or context is left for helm to report, since `template` needs none.
    pub fn helm_connection(&self, release: &Release) -> Result<HelmConnection> {
        let route = Route::from(release);
        let (overrides, ambient) = (self.overrides(route.file), self.ambient_of(&route));
        let mut words = overrides.words();
        if let Ok(pinned) = lock(&self.state).kubeconfig(&ambient) {
            let name = self.allowed_name(&route, &ambient, pinned)?;
            pinned.check_unmoved(&name)?;
            if pinned.entries().get(Section::Context, &name).is_some() {
                let namespace = || kubeconfig::default_namespace(&ambient, pinned.entries(), &name);
                words.extend(route.context.is_empty().then(|| format!("--kube-context={name}")));
                words.extend(release.id.namespace.is_empty().then(|| format!("--namespace={}", namespace())));
            }
        }
        let env = overrides.token.map(|token| ("HELM_KUBETOKEN".into(), Some(token.into())));
        Ok(HelmConnection { words, env: env.into_iter().collect() })
    }

    /// Runs one of the project's own commands with the route's context as its current one, and follows what it
    /// does to the kubeconfig.
    pub fn run(&self, route: &Route, command: &Command, usage: KubeconfigUse) -> Result<Output> {
        let ambient = self.ambient_of(route);
        let prepared = match lock(&self.state).refreshed(&ambient) {
            Ok(pinned) => Some(self.prepare(route, &ambient, pinned, usage)?),
            // The command may be what repairs the file.
            Err(_) => None,
        };
        let (copy, visit) = prepared.map_or((None, None), |(copy, visit)| (copy, Some(visit)));
        let env = copy.as_ref().map_or_else(|| ambient.shared_env(), |copy| copy.env.clone());
        let output = command.clone().envs_below(env).output();
        if let Some(visit) = visit.filter(|_| !self.is_isolated) {
            let mut state = lock(&self.state);
            let pinned = state.kubeconfig(&ambient)?;
            let before = pinned.entries().clone();
            pinned.follow(&Visit { copy: copy.and_then(KubeconfigCopy::written), ..visit })?;
            if *pinned.entries() != before {
                state.clusters.clear();
            }
            state.refreshed(&ambient)?;
        }
        output
    }

    /// With no copy, the command gets the user's own files.
    fn prepare(
        &self,
        route: &Route,
        ambient: &Ambient,
        pinned: &mut Pinned,
        usage: KubeconfigUse,
    ) -> Result<(Option<KubeconfigCopy>, Visit)> {
        let (scope, stored, mut entries) = (self.scope(route), pinned.stored()?, pinned.entries().clone());
        let name = self.name(route, ambient, pinned)?;
        let had_context = entries.server(&name).is_some();
        // A context that is yet to be made leaves the command where it would be under Helmfile.
        entries.current = if had_context { name } else { pinned.current(&scope)?.into() };
        if self.check_nested(route, pinned, &entries.current).is_err() {
            entries.current = NOT_THE_PARENTS.into();
        } else if self.check_rules(route, ambient, pinned, &entries.current).is_err() {
            entries.current = FORBIDDEN.into();
        } else {
            kubeconfig::write_overrides(ambient, &mut entries);
        }
        let needs_none = !self.is_isolated && entries.named.is_empty();
        let has_own_user =
            pinned.entries().edits_to(&entries).named.keys().any(|(section, _)| *section == Section::User);
        let is_whole = usage.names_variable || has_own_user || self.is_isolated;
        let copy = (!needs_none).then(|| KubeconfigCopy::new(entries, ambient, is_whole)).transpose()?;
        Ok((copy, Visit { scope, stored, had_context, copy: None, may_switch: usage.may_switch }))
    }

    fn overrides(&self, file: &StateFile) -> Overrides {
        if self.is_isolated { Overrides::default() } else { file.connection.overrides.clone() }
    }

    fn ambient_of(&self, route: &Route) -> Ambient {
        self.ambient.under(&self.overrides(route.file))
    }

    fn scope(&self, route: &Route) -> Scope {
        let last = || Scope { file: self.scopes.len(), ..Scope::default() };
        let of_file = self.scopes.get(&std::ptr::from_ref(route.file).addr()).cloned().unwrap_or_else(last);
        Scope { item: route.item.clone(), ..of_file }
    }

    fn name(&self, route: &Route, ambient: &Ambient, pinned: &Pinned) -> Result<String> {
        let named =
            Some(route.context).filter(|name| !name.is_empty()).or(ambient.variable("HELM_KUBECONTEXT"));
        named.map_or_else(|| pinned.current(&self.scope(route)), Ok).map(str::to_owned)
    }

    fn allowed_name(&self, route: &Route, ambient: &Ambient, pinned: &Pinned) -> Result<String> {
        let name = self.name(route, ambient, pinned)?;
        self.check_nested(route, pinned, &name)?;
        self.check_rules(route, ambient, pinned, &name).map(|()| name)
    }

    /// What the file's `args` or one of the project's hooks has chosen is no accident.
    fn check_nested(&self, route: &Route, pinned: &Pinned, name: &str) -> Result<()> {
        let Overrides { kubeconfig, server, .. } = &route.file.connection.overrides;
        let is_chosen =
            kubeconfig.is_some() || server.is_some() || pinned.switches.get(&self.scope(route)).is_some();
        if is_chosen || self.is_isolated || !route.context.is_empty() || name.is_empty() {
            return Ok(());
        }
        route::check_nested(&self.nested, route, name)
    }

    fn check_rules(&self, route: &Route, ambient: &Ambient, pinned: &Pinned, name: &str) -> Result<()> {
        let is_current = route.context.is_empty();
        // The sandbox's own context stands for whichever is current, and no script lists it.
        let mut rules =
            self.rules.iter().filter(|rule| rule.applies_to(route.file) && !(self.is_isolated && is_current));
        let server_of = |name: &str| pinned.entries().server(name).map(str::to_owned);
        let check = |rule: &ContextRule| {
            rule.check(name)?;
            ambient.overrides.server.iter().try_for_each(|server| rule.check_server(server, server_of))
        };
        let explain = |error: Diagnostic| match is_current {
            true => error.note("no context is named for it, so it would go to the kubeconfig's current one"),
            false => error,
        };
        rules.try_for_each(check).map_err(explain)
    }
}

impl State {
    fn refreshed(&mut self, ambient: &Ambient) -> Result<&mut Pinned> {
        if self.kubeconfig(ambient)?.refresh()? {
            self.clusters.clear();
        }
        self.kubeconfig(ambient)
    }

    fn kubeconfig(&mut self, ambient: &Ambient) -> Result<&mut Pinned> {
        Ok(match self.kubeconfigs.entry(ambient.files()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                path_list(new.key())?;
                let pinned = Pinned::read(new.key().clone())?;
                new.insert(pinned)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_current_context_and_its_name_share_a_client() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let clusters = Clusters::isolated(file.path().into());
        let config = "current-context: a\ncontexts: [{name: a, context: {cluster: c}}]\n\
                      clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1'}}]";
        std::fs::write(&file, config).unwrap();
        let text = "releases: [{name: x, chart: x}, {name: y, chart: y, kubeContext: a}]";
        let releases = crate::helm::fixture::releases("/".as_ref(), text);
        let [current, named] = [&releases[0], &releases[1]].map(|release| clusters.get(release).unwrap());
        assert!(Arc::ptr_eq(&current, &named) && current.context() == "a");
    }
}
