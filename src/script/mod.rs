//! Runs Rhai scripts. No other module knows Rhai.

mod api;
mod closure;
mod convert;
mod declarations;
mod engine;
mod errors;
mod imports;
mod release_view;
mod sources;

use std::path::Path;
use std::sync::{Arc, Mutex};

use self::closure::{Bound, Frame};
use self::declarations::Declarations;
use self::sources::Sources;
use crate::diagnostic::Result;
use crate::execute::{Function, Phase, Scripted};
use crate::helmfile::{Inputs, Loader};
use crate::model::Project;
use crate::paths;
use crate::sync::lock;

/// What all of a script's code shares.
struct Host {
    environment: String,
    inputs: Arc<Inputs>,
    sources: Sources,
    /// Held while a helmfile loads, during which only an environment policy runs.
    loader: Mutex<Loader>,
    declarations: Mutex<Declarations>,
}

/// Runs a script's top level, and returns what it declares.
pub fn load(path: &Path, loader: Loader) -> Result<(Project, Scripted)> {
    let host = Arc::new(Host {
        environment: loader.options.environment.clone(),
        inputs: loader.inputs.clone(),
        sources: Sources::default(),
        loader: Mutex::new(loader),
        declarations: Mutex::new(Declarations::new(path)),
    });
    let engine = Arc::new(engine::build(&host));
    let frame = Frame { phase: Phase::TopLevel, dir: paths::parent(path).into(), call: None };
    let ran = imports::evaluate(&host, &engine, path, &frame)
        .map_err(|error| errors::describe(&host, *error))
        .and_then(|_| declarations::settle(&host, &engine));
    let mut project = lock(&host.loader).finish(ran)?;
    let (mut scripted, closures) = declarations::finish(&host, &mut project)?;
    let bind = |closure| {
        Box::new(Bound { host: host.clone(), engine: engine.clone(), closure }) as Box<dyn Function>
    };
    scripted.functions = closures.into_iter().map(bind).collect();
    Ok((project, scripted))
}
