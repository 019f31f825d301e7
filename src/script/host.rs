//! What script code runs against: the state of one script with its modules, and what all of a project's share.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};

use rhai::Engine;

use super::captures::Captures;
use super::closure::Closure;
use super::declarations::Declarations;
use super::sources::Sources;
use super::testing::Role;
use super::{engine, names, repl, stdlib};
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::helmfile::{Inputs, Loader, Options};
use crate::hooks::Scripted;
use crate::library::{self, Libraries, Library, is_inside};
use crate::model::{Release, ScriptScope};
use crate::sync::lock;
use crate::value::Value;
use crate::{log, paths};

pub struct Shared {
    pub inputs: Arc<Inputs>,
    pub options: Options,
    pub role: Role,
    /// Set once the project is loaded.
    pub releases: OnceLock<Vec<Arc<Release>>>,
    functions: AtomicUsize,
    /// What each loading of a script has left. One that a policy loads again, or leaves out, is not used.
    code: Mutex<Vec<Scripted>>,
    /// By the folder of their `rrun.yaml`.
    libraries: Mutex<BTreeMap<Option<PathBuf>, Result<Arc<Libraries>>>>,
    /// The standard library's files are on no disk, so a limited library's copies are known only by identity.
    standard_copies: Mutex<Vec<(Arc<Source>, Owner)>>,
}

/// A library, and the project's set that it is in.
#[derive(Clone)]
pub struct Owner {
    pub library: Arc<Library>,
    pub libraries: Arc<Libraries>,
}

impl Shared {
    pub fn new(loader: &Loader, role: Role) -> Self {
        let (releases, functions, code, libraries, standard_copies) = Default::default();
        let (inputs, options) = (loader.inputs.clone(), loader.options.clone());
        Self { inputs, options, role, releases, functions, code, libraries, standard_copies }
    }

    pub fn keep_code(&self, scripted: Scripted) -> usize {
        let mut code = lock(&self.code);
        code.push(scripted);
        code.len() - 1
    }

    /// The code of these loadings as one. That of all others is dropped.
    pub fn take_code(&self, loadings: &[usize]) -> Scripted {
        let (mut code, mut all) = (std::mem::take(&mut *lock(&self.code)), Scripted::default());
        loadings.iter().for_each(|number| all.append(std::mem::take(&mut code[*number])));
        all
    }

    /// Fetched and checked when the first is imported.
    fn libraries(&self, dir: &Path) -> Result<Arc<Libraries>> {
        let load = || {
            let mode = library::Mode { locked: self.options.locked, ..library::Mode::default() };
            let libraries = Libraries::load(dir, &mode)?;
            libraries.changes.iter().for_each(log::info);
            Ok(Arc::new(libraries))
        };
        lock(&self.libraries).entry(library::project_of(dir).map(Into::into)).or_insert_with(load).clone()
    }

    /// The library that a file is part of. Of a library and a project that lie in each other, the inner one has it.
    pub fn owner_of(&self, source: &Arc<Source>) -> Option<Owner> {
        if stdlib::holds(&source.path) {
            let copies = lock(&self.standard_copies);
            return copies.iter().find(|(copy, _)| Arc::ptr_eq(copy, source)).map(|(_, owner)| owner.clone());
        }
        let sets: Vec<_> = lock(&self.libraries).values().flatten().cloned().collect();
        let owners = sets.iter().flat_map(|libraries| {
            let holds = |library: &&Arc<Library>| {
                let is_projects =
                    |project: &PathBuf| is_inside(project, &library.root) && is_inside(&source.path, project);
                is_inside(&source.path, &library.root) && !libraries.project.as_ref().is_some_and(is_projects)
            };
            let owner =
                |library: &Arc<Library>| Owner { library: library.clone(), libraries: libraries.clone() };
            libraries.all().into_iter().filter(holds).map(owner)
        });
        owners.max_by_key(|Owner { library, .. }| {
            (source.path.starts_with(&library.dir), library.root.as_os_str().len(), library.is_limited())
        })
    }

    pub fn note_standard_copy(&self, source: &Arc<Source>, owner: Owner) {
        lock(&self.standard_copies).push((source.clone(), owner));
    }
}

pub struct Host {
    pub shared: Arc<Shared>,
    pub environment: String,
    pub scope: ScriptScope,
    /// `env.values`.
    pub given_values: Result<Value>,
    pub sources: Sources,
    pub declarations: Mutex<Declarations>,
    pub captures: Mutex<Captures>,
    /// Set in the REPL.
    pub session: OnceLock<repl::Session>,
    /// Where the search for `rrun.yaml` starts.
    pub dir: PathBuf,
    /// Held while a helmfile loads, during which only an environment policy of this script runs.
    loader: Mutex<Loader>,
    /// Weak, since the engine's functions hold the host.
    engine: OnceLock<Weak<Engine>>,
}

impl Host {
    pub fn new(shared: &Arc<Shared>, script: &Path, loader: Loader) -> Self {
        let (sources, captures, session, engine) = Default::default();
        Self {
            shared: shared.clone(),
            environment: loader.options.environment.clone(),
            scope: loader.scope.clone(),
            given_values: loader.given_to_script(),
            declarations: Mutex::new(Declarations::new(script)),
            dir: paths::parent(script).into(),
            loader: Mutex::new(loader),
            sources,
            captures,
            session,
            engine,
        }
    }

    pub fn with_sources(self, sources: Sources) -> Self {
        Self { sources, ..self }
    }

    pub fn with_libraries_of(self, dir: PathBuf) -> Self {
        Self { dir, ..self }
    }

    pub fn start_engine(self: &Arc<Self>) -> Arc<Engine> {
        let engine = Arc::new(engine::build(self));
        self.engine.get_or_init(|| Arc::downgrade(&engine));
        engine
    }

    pub fn engine(&self) -> Result<Arc<Engine>> {
        self.engine.get().and_then(Weak::upgrade).ok_or_else(|| Diagnostic::new("no script is loading"))
    }

    pub fn loader(&self) -> MutexGuard<'_, Loader> {
        lock(&self.loader)
    }

    pub fn libraries(&self) -> Result<Arc<Libraries>> {
        self.shared.libraries(&self.dir)
    }

    /// Keeps a function for the run, and returns its number in the project.
    pub fn keep(&self, closure: Closure) -> usize {
        let number = self.shared.functions.fetch_add(1, Ordering::Relaxed);
        lock(&self.declarations).closures.push((number, closure));
        number
    }

    /// Once the top level has run, and so has imported its modules.
    pub fn check_names(&self, engine: &Engine) -> Result<()> {
        let files = self.sources.all();
        let ran = files.iter().filter(|file| !stdlib::holds(file.path()));
        let checks = ran.filter_map(|file| {
            let module = file.module.as_ref()?;
            names::check(engine, file, &files, |alias| module.get_sub_module(alias)).err()
        });
        Diagnostic::all(checks)
    }
}
