//! `import`: finds a module, and runs its top level once.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rhai::{Engine, GlobalRuntimeState, Module, ModuleResolver, Position, Scope, Shared, Token};

use super::closure::Frame;
use super::errors::{Thrown, throw};
use super::host::Owner;
use super::sources::File;
use super::{Host, limits, stdlib, variables};
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::hooks::Phase;
use crate::library::{self, Library, MANIFEST_NAME, Permission};
use crate::paths;
use crate::sync::lock;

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
        let phase = Frame::of(&global.tag).map_or(Phase::TopLevel, |frame| frame.phase);
        import(&self.0, engine, name, position, phase)
    }
}

pub fn import(
    host: &Host,
    engine: &Engine,
    name: &str,
    position: Position,
    phase: Phase,
) -> Thrown<Shared<Module>> {
    // Finding a module may mean fetching its library.
    let (path, owner) =
        limits::exempt(|| locate(host, name, position)).map_err(|error| throw(error, position))?;
    let name_of = |owner: &Option<Arc<Library>>| owner.as_ref().map(|library| library.name.clone());
    let mut known = host.sources.all().into_iter().rev();
    let known = known.find(|file| file.path() == path && name_of(&file.owner) == name_of(&owner));
    if let Some(module) = known.and_then(|file| file.module) {
        return Ok(module);
    }
    let frame = Frame { callers: vec![position], ..Frame::of_file(&path, phase) };
    evaluate(host, engine, &path, owner, &frame)
        .map_err(|error| rhai::EvalAltResult::ErrorInModule(name.into(), error, position).into())
}

/// The file whose top level is running.
pub fn running() -> Option<PathBuf> {
    OPEN.with_borrow(|open| open.last().cloned())
}

/// Runs a nested script, which may import what the scripts above it are in the middle of.
pub fn apart<T>(run: impl FnOnce() -> T) -> T {
    let outer = OPEN.take();
    let result = run();
    OPEN.set(outer);
    result
}

/// The file, and the library whose code it then is.
pub fn locate(host: &Host, name: &str, position: Position) -> Result<(PathBuf, Option<Arc<Library>>)> {
    let importer = host.sources.owner(position);
    let name = name.strip_suffix(".rhai").unwrap_or(name);
    let file_name = format!("{name}.rhai");
    let (path, owner) = match name.split_once('/').unwrap_or((name, "")) {
        ("." | ".." | "", _) => (
            paths::join(paths::parent(&host.sources.path(position).unwrap_or_default()), file_name),
            importer,
        ),
        (library::STANDARD, _) => {
            let known: Vec<_> = stdlib::MODULES.iter().map(|(known, _)| known.to_string()).collect();
            if !known.iter().any(|known| known == name) {
                return Err(no_module(name, &known));
            }
            // It acts for whoever imports it, and may do no more.
            return Ok((file_name.into(), importer.filter(|library| library.is_limited())));
        }
        (first, module) => {
            let library = library_named(host, importer.as_deref(), first, name)?;
            let path = paths::join(&library.dir, format!("{module}.rhai"));
            if !paths::is_file(&path)? {
                return Err(no_module(name, &modules_of(&library)));
            }
            (path, Some(library))
        }
    };
    if !paths::is_file(&path)? {
        let message = format!("cannot import `{name}`: {} does not exist", paths::show(&path));
        return Err(Diagnostic::new(message));
    }
    if let Some(library) = owner.as_ref().filter(|library| library.is_limited())
        && !host.libraries()?.hold(&path)
    {
        let action = format!("import {}, which is outside the project", paths::show(&path));
        library.admit(Permission::Files, &action)?;
    }
    match OPEN.with_borrow(|open| paths::cycle(open, &path)) {
        Some(cycle) => Err(Diagnostic::new(format!("scripts import each other: {cycle}"))),
        None => Ok((path, owner)),
    }
}

/// A library sees only what its own `rrun.yaml` names.
fn library_named(host: &Host, importer: Option<&Library>, name: &str, import: &str) -> Result<Arc<Library>> {
    let all = host.libraries()?;
    let visible = importer.map_or(&all.top, |library| &library.libraries);
    visible.iter().find(|library| library.short_name() == name).cloned().ok_or_else(|| {
        let note = match (importer, &all.project) {
            (Some(library), _) => {
                format!("the {MANIFEST_NAME} of the library `{}` does not name it", library.name)
            }
            (None, Some(project)) => {
                format!("{} does not name it", paths::show(&project.join(MANIFEST_NAME)))
            }
            (None, None) => {
                format!("libraries are named in {MANIFEST_NAME}, and there is none beside the script")
            }
        };
        Diagnostic::new(format!("there is no library `{name}`"))
            .note(note)
            .suggest(name, visible.iter().map(|library| library.short_name()).chain([library::STANDARD]))
            .help(format!("to import a file beside this script, write \"./{import}\""))
    })
}

fn modules_of(library: &Library) -> Vec<String> {
    let files = paths::glob_readable(&library.dir, "*.rhai");
    let stems = files.iter().filter_map(|file| file.file_stem()?.to_str());
    stems
        .filter(|stem| !stem.ends_with("_test"))
        .map(|stem| format!("{}/{stem}", library.short_name()))
        .collect()
}

fn no_module(name: &str, known: &[String]) -> Diagnostic {
    let error = Diagnostic::new(format!("there is no module `{name}`"));
    match known {
        [] => error
            .note("that library has no .rhai files at its top")
            .help("if they are in a folder, name it as `dir`"),
        _ => error.note(format!("that library has {}", known.join(", "))).suggest(name, known),
    }
}

/// Runs the top level of a file. With no `owner`, it is one of the project's own.
pub fn evaluate(
    host: &Host,
    engine: &Engine,
    path: &Path,
    owner: Option<Arc<Library>>,
    frame: &Frame,
) -> Thrown<Shared<Module>> {
    let source = stdlib::source(path).map_or_else(|| Source::read(path), Ok);
    if source.as_ref().is_ok_and(|source| is_blank(engine, &source.text)) {
        lock(&host.declarations).empty_inputs.push(paths::show(path));
    }
    if let (Ok(source), Some(library), true) = (&source, &owner, stdlib::holds(path)) {
        let libraries = host.libraries().map_err(|error| throw(error, Position::NONE))?;
        host.shared.note_standard_copy(source, Owner { library: library.clone(), libraries });
    }
    let compiled = source.and_then(|source| host.sources.compile(engine, source, owner));
    let (ast, file) = compiled.map_err(|error| throw(error, Position::NONE))?;
    let mut global = variables::new_state(engine, frame.clone());
    OPEN.with_borrow_mut(|open| open.push(path.into()));
    let module = Module::eval_ast_as_new_raw(engine, &mut Scope::new(), &mut global, &ast);
    OPEN.with_borrow_mut(Vec::pop);
    let module = Shared::new(module?);
    host.sources.update(&File { module: Some(module.clone()), ..file });
    Ok(module)
}

/// Whether a script holds only comments and white space.
pub fn is_blank(engine: &Engine, text: &str) -> bool {
    let code = [text.strip_prefix("#!").map_or(text, |rest| rest.split_once('\n').unwrap_or_default().1)];
    let mut tokens = engine.lex(&code).0.map(|(token, _)| token);
    matches!(tokens.find(|token| !matches!(token, Token::Comment(_))), None | Some(Token::EOF))
}
