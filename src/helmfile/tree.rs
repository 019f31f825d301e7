//! Walks from the top files down through `helmfiles`, and gathers the project.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::blank::is_blank;
use super::declared_environments::DeclaredEnvironments;
use super::discovery::{default_path, files_in, read_stdin};
use super::environment::EnvironmentReader;
use super::inheritance::{Caller, Candidate, Policy};
use super::inputs::{Effects, Inputs, Missing};
use super::overlay::inherit_keys;
use super::parts::{Given, PartReader, State};
use super::{Options, nested_script, release, state_file};
use crate::diagnostic::{Diagnostic, Locate, Result, Source, Span};
use crate::model::{
    Environment, LeftOut, Omission, Order, Origins, Project, ScriptScope, Selector, StateFile,
    WithoutContext, is_script,
};
use crate::yaml::Node;
use crate::{fetch, paths};

/// A few files that each name the next twice would otherwise load for ever.
const MAX_FILES: usize = 10_000;

pub struct Loader {
    pub inputs: Arc<Inputs>,
    pub options: Options,
    pub project: Project,
    pub policy: Option<Policy>,
    pub scope: ScriptScope,
    /// What a nested script gets from the file that names it, in place of the command line's values.
    given: Option<Given>,
    /// How many files the loaders above this one had loaded.
    files_before: usize,
    environments: DeclaredEnvironments,
    /// The files being loaded, outermost first.
    open: Vec<PathBuf>,
}

impl Loader {
    pub fn new(inputs: Arc<Inputs>, options: Options) -> Self {
        let (project, policy, scope, given, files_before) = Default::default();
        let (environments, open) = Default::default();
        Self { inputs, options, project, policy, scope, given, files_before, environments, open }
    }

    pub(super) fn for_nested_script(&self, given: &Given, caller: &Caller) -> Self {
        let (environment, selectors) = (given.below.name.clone(), caller.selectors.clone());
        Self {
            policy: caller.policy.clone(),
            scope: self.scope.child(self.project.files.len()),
            given: Some(given.clone()),
            files_before: self.file_count(),
            open: self.open.clone(),
            ..Self::new(self.inputs.clone(), Options { environment, selectors, ..self.options.clone() })
        }
    }

    pub fn enter_script(&mut self, path: &Path) {
        self.open.push(path.into());
    }

    fn file_count(&self) -> usize {
        self.files_before + self.project.files.len() + self.project.left_out.len()
    }

    pub(super) fn declared_environments(&self) -> Vec<String> {
        self.environments.names.iter().cloned().collect()
    }

    /// What lies under, and what over, the environment of a top file or a script.
    pub(super) fn given(&self) -> Result<Given> {
        let from_command_line = || {
            Ok(Given {
                below: Environment::new(&self.options.environment),
                above: self.command_line_values()?,
            })
        };
        self.given.clone().map_or_else(from_command_line, Ok)
    }

    /// `env.values`.
    pub fn given_to_script(&self) -> Result<crate::value::Value> {
        self.given().map(|given| given.below.under(&given.above).merged_values())
    }

    pub fn declare_environments(&mut self, names: impl IntoIterator<Item = String>) {
        self.environments.names.extend(names);
    }

    /// Loads a file or a folder of files, or with no `name` the default ones in `dir`. Returns the top files.
    /// `outer` is the environment that a script has declared for them, and `values` are as an entry's of `helmfiles`.
    pub fn load(
        &mut self,
        dir: &Path,
        name: Option<&str>,
        outer: Option<&Environment>,
        values: &[Node],
    ) -> Result<Vec<Arc<StateFile>>> {
        let Given { below, above } = self.given()?;
        let has_values = |environment: &Environment| {
            environment.merged_values().as_map().is_some_and(|map| !map.is_empty())
        };
        let given_values = outer.is_some()
            || self.has_command_line_values()
            || !values.is_empty()
            || has_values(&below)
            || has_values(&above);
        let above = self.given_values(values, dir, &below.name)?.under(&above);
        let own = Given { below: outer.cloned().unwrap_or(below), above };
        let caller = Caller {
            parent: None,
            working_dir: dir,
            place: None,
            given_values,
            inherited: own.clone(),
            own,
            selectors: self.options.selectors.clone(),
            outer_context: "",
            inherits: None,
            policy: self.policy.clone(),
        };
        let sources = match name {
            Some("-") => vec![read_stdin(dir)?],
            Some(name) if fetch::is_remote(name) => {
                let path = self.inputs.fetcher.locate(name)?;
                self.sources_at(&path)?
            }
            Some(name) => self.sources_at(&paths::join(dir, name))?,
            None => self.sources_at(&default_path(dir)?)?,
        };
        let (order, files) = self.load_all(&sources, &caller)?;
        self.project.orders.push(order);
        Ok(files)
    }

    /// Loads the scripts that a script's call of `helmfile` names, as if `entry` were in `parent`'s `helmfiles`.
    pub fn load_from_script(&mut self, entry: &Node, parent: &StateFile) -> Result<()> {
        let order = self.load_entry(entry, parent, parent.kube_context())?;
        self.project.orders.push(order);
        Ok(())
    }

    /// Ends the loading, whose outcome so far is `loaded`, and says what was left out.
    pub fn finish(&mut self, loaded: Result<()>) -> Result<Project> {
        let stale = self.inputs.fetcher.stale_sources().into_iter();
        self.project
            .left_out
            .extend(stale.map(|source| LeftOut { path: source.into(), reason: Omission::Stale }));
        let has_values = self.has_command_line_values();
        self.environments.finish(std::mem::take(&mut self.project), loaded, &self.options, has_values)
    }

    fn has_command_line_values(&self) -> bool {
        !self.options.state_values_files.is_empty()
            || self.options.state_values.as_map().is_some_and(|values| !values.is_empty())
    }

    fn command_line_values(&self) -> Result<Environment> {
        let place = Span::named("--state-values-file");
        let files =
            self.options.state_values_files.iter().map(|path| Node::new(&*path.to_string_lossy(), &place));
        let dir = self.options.state_values_dir.as_path();
        let values = self.given_values(&files.collect::<Vec<_>>(), dir, &self.options.environment)?;
        Ok(Environment { overrides: self.options.state_values.clone(), ..values })
    }

    fn given_values(&self, entries: &[Node], dir: &Path, name: &str) -> Result<Environment> {
        let known = Environment::new(name);
        let reader = EnvironmentReader { effects: &Effects::new(&self.inputs), dir, known: &known };
        let mut origins = Origins::default();
        let values = reader.values(entries, &Missing::new("values file", &[]), &mut origins.values)?;
        Ok(Environment { values, origins, ..known })
    }

    fn sources_at(&mut self, path: &Path) -> Result<Vec<Arc<Source>>> {
        if !path.is_dir() {
            return Ok(vec![self.inputs.read(path)?]);
        }
        let files = files_in(path)?;
        if files.is_empty() {
            self.project.note_empty(paths::show(path));
        }
        files.iter().map(|file| self.inputs.read(file)).collect()
    }

    fn load_all(&mut self, sources: &[Arc<Source>], caller: &Caller) -> Result<(Order, Vec<Arc<StateFile>>)> {
        let (mut orders, mut files) = (Vec::new(), Vec::new());
        for source in sources {
            self.check_can_open(&source.path)?;
            if is_script(&source.path) {
                orders.extend(self.add_script(source, caller)?);
            } else if let Some(file) = self.read_file(source, caller)? {
                let file = Arc::new(StateFile {
                    read_from: (sources.len() > 1).then(|| caller.working_dir.into()),
                    ..file
                });
                let context =
                    Some(file.kube_context()).filter(|own| !own.is_empty()).unwrap_or(caller.outer_context);
                if let Some(place) = caller.place.filter(|_| context != file.kube_context()) {
                    self.project.without_context.push(WithoutContext {
                        file: file.clone(),
                        parent_context: context.into(),
                        entry: place.clone(),
                    });
                }
                orders.push(self.add_file(&file, context)?);
                files.push(file);
            }
        }
        Ok((if self.options.sequential { Order::Sequence(orders) } else { Order::Parallel(orders) }, files))
    }

    fn check_can_open(&self, path: &Path) -> Result<()> {
        if let Some(cycle) = paths::cycle(&self.open, path) {
            return Err(Diagnostic::new(format!("helmfiles include each other: {cycle}")));
        }
        if self.file_count() >= MAX_FILES {
            return Err(Diagnostic::new(format!("the project loads more than {MAX_FILES} helmfiles"))
                .note("a file counts each time that an entry of `helmfiles` names it"));
        }
        Ok(())
    }

    fn add_script(&mut self, source: &Arc<Source>, caller: &Caller) -> Result<Option<Order>> {
        let (declared, verdict) = nested_script::load(self, source, caller);
        let Some(mut nested) =
            self.environments.unless_left_out(&mut self.project, &source.path, caller, &declared, verdict)?
        else {
            return Ok(None);
        };
        self.environments.take_reports(&mut nested.environments);
        let Project { files, without_context, .. } = &mut nested.project;
        for file in
            files.iter().filter(|file| file.kube_context().is_empty() && !caller.outer_context.is_empty())
        {
            if let Some(entry) =
                caller.place.filter(|_| without_context.iter().all(|one| !Arc::ptr_eq(&one.file, file)))
            {
                let (file, entry) = (file.clone(), entry.clone());
                without_context.push(WithoutContext {
                    file,
                    parent_context: caller.outer_context.into(),
                    entry,
                });
            }
        }
        Ok(Some(self.project.absorb(nested.project)))
    }

    fn read_file(&mut self, source: &Arc<Source>, caller: &Caller) -> Result<Option<StateFile>> {
        let (path, dir) = (&source.path, paths::parent(&source.path));
        let (effects, blank_bases) = (&Effects::new(&self.inputs), &RefCell::default());
        let reader = PartReader { effects, options: &self.options, dir, blank_bases };
        let (declared, verdict) = Candidate { source, caller, reader }.load();
        if is_blank(&source.text) {
            let is_stdin = path.ends_with("-");
            self.project.note_empty(if is_stdin { "the standard input".into() } else { paths::show(path) });
        }
        blank_bases.take().iter().for_each(|base| self.project.note_empty(paths::show(base)));
        let Some(mut state) =
            self.environments.unless_left_out(&mut self.project, path, caller, &declared, verdict)?
        else {
            return Ok(None);
        };
        if let Some((parent, keys)) = &caller.inherits {
            inherit_keys(&mut state.spec, parent, keys);
        }
        self.project.conflicts.append(&mut state.conflicts);
        self.new_file(path, dir, state, caller.selectors.clone()).map(Some)
    }

    pub(super) fn new_file(
        &self,
        path: &Path,
        dir: &Path,
        State { mut spec, environment, .. }: State,
        selectors: Vec<Selector>,
    ) -> Result<StateFile> {
        state_file::apply_flags(&mut spec, &self.options)?;
        state_file::register_passwords(&spec);
        let values = environment.merged_values();
        Ok(StateFile {
            path: path.into(),
            dir: dir.into(),
            read_from: None,
            connection: super::connection::flags(&spec, dir, &self.options)?,
            spec,
            environment,
            values,
            selectors,
            scope: self.scope.clone(),
        })
    }

    /// Adds a file's nested files, and then its own releases. `context` is its own, or else that of a file above.
    fn add_file(&mut self, file: &Arc<StateFile>, context: &str) -> Result<Order> {
        self.open.push(file.path.clone());
        let (entries, first_nested) = (file.spec.items_of("helmfiles").iter(), self.project.releases.len());
        let nested: Result<Vec<_>> =
            entries.map(|entry| self.load_entry(entry, file, context).at(&entry.span)).collect();
        self.open.pop();
        let mut sequence = nested?;
        let strays =
            super::connection::check_nested(file, &self.project.releases[first_nested..], &self.options);
        self.project.conflicts.extend(strays.err());
        let effects = Effects::new(&self.inputs);
        for written in file.spec.items_of("releases") {
            self.project.releases.push(Arc::new(release::resolve(written, file, &effects)?));
        }
        self.project.files.push(file.clone());
        sequence.push(Order::File(file.clone()));
        Ok(Order::Sequence(sequence))
    }

    fn load_entry(&mut self, entry: &Node, parent: &StateFile, outer_context: &str) -> Result<Order> {
        let Some(pattern) = entry.text("path") else {
            return Err(Diagnostic::new("this entry has no `path`"));
        };
        let place = entry.span_of("path");
        let found =
            self.inputs.find(pattern, place, &parent.dir, &Missing::new("helmfile", &[&parent.spec]))?;
        if found.is_empty() && paths::is_pattern(pattern) && !fetch::is_remote(pattern) {
            self.project.note_empty(format!("the pattern `{pattern}`"));
        } else if found.is_empty() {
            self.project.left_out.push(LeftOut {
                path: paths::join(&parent.dir, fetch::http::show(pattern)),
                reason: Omission::Missing,
            });
        }
        let Some(selectors) = state_file::selectors_of(entry, parent, &self.options.selectors)? else {
            self.project
                .left_out
                .extend(found.into_iter().map(|path| LeftOut { path, reason: Omission::Selector }));
            return Ok(Order::Sequence(vec![]));
        };
        let name = &parent.environment.name;
        let mut above = self.given_values(entry.items_of("values"), &parent.dir, name)?;
        // What a script is given goes to every file that it loads.
        if parent.is_script() {
            above = above.under(&self.given()?.above);
        }
        let inherited = Given {
            below: Environment {
                values: parent.values.clone(),
                origins: Origins::merged_from(&parent.environment),
                kube_context: parent.kube_context().into(),
                ..Environment::new(name)
            },
            above: above.under(&self.command_line_values()?),
        };
        let inherits = entry.texts("inherits");
        let script = found.iter().find(|path| is_script(path));
        if let Some((key, path)) = inherits.iter().find(|key| *key != "environments").zip(script) {
            return Err(Diagnostic::new(format!("the script {} cannot inherit `{key}`", paths::show(path)))
                .at(entry.span_of("inherits"))
                .help("move it to a base or a helmfile that the script loads, or set it in the parent's `transform`"));
        }
        let inherits_environment = inherits.iter().any(|key| key == "environments");
        let below = if inherits_environment { parent.environment.clone() } else { Environment::new(name) };
        let caller = Caller {
            parent: Some(&parent.path),
            working_dir: parent.working_dir(),
            place: Some(place),
            own: Given { below, above },
            given_values: inherits_environment || !entry.items_of("values").is_empty(),
            inherited,
            selectors,
            outer_context,
            inherits: Some((&parent.spec, inherits)),
            policy: self.policy.clone(),
        };
        let mut sequence = Vec::new();
        for path in found {
            let sources = self.sources_at(&path)?;
            sequence.push(self.load_all(&sources, &caller)?.0);
        }
        Ok(Order::Sequence(sequence))
    }
}
