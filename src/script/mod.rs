//! Runs Rhai scripts. No other module knows Rhai.

mod api;
mod bound;
mod closure;
mod convert;
mod declarations;
mod engine;
mod errors;
mod imports;
mod limits;
mod permissions;
pub mod reference;
mod release_view;
pub mod repl;
mod sources;
mod stdlib;
mod syntax;
pub mod testing;
#[cfg(test)]
mod tests;
mod variables;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use rhai::Engine;

use self::bound::Bound;
use self::closure::Frame;
use self::declarations::Declarations;
use self::sources::Sources;
use self::testing::Role;
use crate::diagnostic::{Result, Span};
use crate::helmfile::{Inputs, Loader};
use crate::hooks::{Function, Phase, Scripted};
use crate::library::{self, Libraries};
use crate::model::Project;
use crate::sync::lock;
use crate::{log, paths};

/// What all of a script's code shares.
pub struct Host {
    environment: String,
    inputs: Arc<Inputs>,
    sources: Sources,
    /// Held while a helmfile loads, during which only an environment policy runs.
    loader: Mutex<Loader>,
    declarations: Mutex<Declarations>,
    /// Where the search for `rrun.yaml` starts.
    dir: PathBuf,
    locked: bool,
    libraries: OnceLock<Result<Libraries>>,
    role: Role,
    /// Set in the REPL.
    session: OnceLock<repl::Session>,
}

impl Host {
    fn new(script: &Path, loader: Loader) -> Self {
        Self {
            environment: loader.options.environment.clone(),
            inputs: loader.inputs.clone(),
            sources: Sources::default(),
            declarations: Mutex::new(Declarations::new(script)),
            dir: paths::parent(script).into(),
            locked: loader.options.locked,
            libraries: OnceLock::new(),
            role: Role::Script,
            session: OnceLock::new(),
            loader: Mutex::new(loader),
        }
    }

    /// Fetched and checked when the first is imported.
    fn libraries(&self) -> Result<&Libraries> {
        let load = || {
            let mode = library::Mode { locked: self.locked, ..library::Mode::default() };
            Libraries::load(&self.dir, &mode)
                .inspect(|libraries| libraries.changes.iter().for_each(log::info))
        };
        self.libraries.get_or_init(load).as_ref().map_err(Clone::clone)
    }
}

/// Runs a script's top level, and returns what it declares.
pub fn load(path: &Path, loader: Loader) -> Result<(Project, Scripted)> {
    run(&Arc::new(Host::new(path, loader)), path)
}

fn run(host: &Arc<Host>, path: &Path) -> Result<(Project, Scripted)> {
    let frame = Frame::of_file(path, Phase::TopLevel);
    declare(host, |engine| {
        limits::within(Span::named(path), || imports::evaluate(host, engine, path, None, &frame))
            .map(drop)
            .map_err(|error| errors::describe(host, *error))
    })
}

fn declare(host: &Arc<Host>, top_level: impl FnOnce(&Engine) -> Result<()>) -> Result<(Project, Scripted)> {
    let engine = Arc::new(engine::build(host));
    let ran = top_level(&engine).and_then(|()| declarations::settle(host, &engine));
    let mut project = lock(&host.loader).finish(ran)?;
    let (mut scripted, closures) = declarations::finish(host, &mut project)?;
    let bind = |closure| {
        Box::new(Bound { host: host.clone(), engine: engine.clone(), closure }) as Box<dyn Function>
    };
    scripted.functions = closures.into_iter().map(bind).collect();
    Ok((project, scripted))
}
