//! `import`: finds a module, and runs its top level once.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rhai::{Dynamic, Engine, GlobalRuntimeState, Module, ModuleResolver, Position, Scope, Shared};

use super::Host;
use super::closure::Frame;
use super::errors::{Thrown, throw};
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::execute::Phase;
use crate::paths;

thread_local! {
    /// The files whose top level is running, outermost first.
    static OPEN: RefCell<Vec<PathBuf>> = const { RefCell::new(Vec::new()) };
}

pub struct Imports(pub Arc<Host>);

impl ModuleResolver for Imports {
    fn resolve(
        &self,
        engine: &Engine,
        _: Option<&str>,
        name: &str,
        position: Position,
    ) -> Thrown<Shared<Module>> {
        self.resolve_raw(engine, &mut engine.new_global_runtime_state(), &mut Scope::new(), name, position)
    }

    fn resolve_raw(
        &self,
        engine: &Engine,
        global: &mut GlobalRuntimeState,
        _: &mut Scope,
        name: &str,
        position: Position,
    ) -> Thrown<Shared<Module>> {
        let importer = self.0.sources.path(position).unwrap_or_default();
        let path = locate(name, &importer).map_err(|error| throw(error, position))?;
        let known = self.0.sources.all().into_iter().find(|file| file.source.path == path);
        if let Some(module) = known.and_then(|file| file.module) {
            return Ok(module);
        }
        let phase = Frame::of(&global.tag).map_or(Phase::TopLevel, |frame| frame.phase);
        evaluate(&self.0, engine, &path, &Frame { phase, dir: paths::parent(&path).into(), call: None })
            .map_err(|error| rhai::EvalAltResult::ErrorInModule(name.into(), error, position).into())
    }
}

fn locate(name: &str, importer: &Path) -> Result<PathBuf> {
    let file_name = if name.ends_with(".rhai") { name.to_owned() } else { format!("{name}.rhai") };
    let path = paths::join(paths::parent(importer), file_name);
    if !name.starts_with("./") && !name.starts_with("../") && !name.starts_with('/') {
        return Err(Diagnostic::new(format!("there is no library module `{name}`"))
            .help(format!("to import a file beside this script, write \"./{name}\"")));
    }
    if !path.is_file() {
        return Err(Diagnostic::new(format!(
            "cannot import `{name}`: {} does not exist",
            paths::show(&path)
        )));
    }
    OPEN.with_borrow(|open| {
        let Some(start) = open.iter().position(|open| *open == path) else { return Ok(path.clone()) };
        let chain: Vec<_> = open[start..].iter().chain([&path]).map(|path| paths::show(path)).collect();
        Err(Diagnostic::new(format!("scripts import each other: {}", chain.join(" -> "))))
    })
}

pub fn evaluate(host: &Host, engine: &Engine, path: &Path, frame: &Frame) -> Thrown<Shared<Module>> {
    let compiled = Source::read(path).and_then(|source| host.sources.compile(engine, source));
    let ast = compiled.map_err(|error| throw(error, Position::NONE))?;
    let mut global = engine.new_global_runtime_state();
    global.tag = Dynamic::from(frame.clone());
    OPEN.with_borrow_mut(|open| open.push(path.into()));
    let module = Module::eval_ast_as_new_raw(engine, &mut Scope::new(), &mut global, &ast);
    OPEN.with_borrow_mut(Vec::pop);
    let module = Shared::new(module?);
    host.sources.update(path, |file| file.module = Some(module.clone()));
    Ok(module)
}
