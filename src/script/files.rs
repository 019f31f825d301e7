//! The scripts that YAML names: values files, hooks, and entries of `helmfiles`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rhai::{
    AST, Caches, Dynamic, Engine, EvalAltResult, EvalContext, Expr, Expression, Position, Scope, StmtBlock,
};

use super::api::{self, Context, HeldBack};
use super::closure::Frame;
use super::host::{Host, Shared};
use super::permissions::Guard;
use super::testing::Role;
use super::{convert, errors, imports, limits, missing, names, variables};
use crate::diagnostic::{Diagnostic, Locate, Result, Source, Span};
use crate::helmfile::{Loader, Options, Scripts, ValuesRequest};
use crate::hooks::{Call, CommandHook, Phase, ScriptFiles, Scripted};
use crate::model::Project;
use crate::sync::lock;
use crate::template::Effect;
use crate::yaml::Node;
use crate::{library, paths};

thread_local! {
    /// The values files that are running, each with the release that it is for.
    static RUNNING: RefCell<Vec<(PathBuf, String)>> = const { RefCell::new(Vec::new()) };
}

pub struct NamedScripts {
    pub shared: Arc<Shared>,
    programs: Mutex<Programs>,
}

/// An engine is for one `rrun.yaml`, and for one environment, since a policy can load a file in another.
#[derive(Default)]
struct Programs {
    engines: HashMap<(PathBuf, String), (Arc<Host>, Arc<Engine>)>,
    compiled: HashMap<(PathBuf, String), Arc<Program>>,
}

/// A values file or a hook. It is compiled once, and may run on many threads.
struct Program {
    source: Arc<Source>,
    host: Arc<Host>,
    engine: Arc<Engine>,
    ast: AST,
    body: Expr,
}

impl NamedScripts {
    pub fn install(loader: &Loader, role: Role) -> Arc<Self> {
        let scripts = Arc::new(Self { shared: Shared::new(loader, role).into(), programs: Mutex::default() });
        loader.inputs.set_scripts(&(scripts.clone() as Arc<dyn Scripts>));
        scripts
    }

    /// Ends the loading, whose outcome so far is `ran`.
    pub fn finish(self: Arc<Self>, host: &Host, ran: Result<()>) -> Result<(Project, Scripted)> {
        let project = host.loader().finish(ran);
        let scripted = self.shared.take_code(project.as_ref().map_or(&[], |project| &project.scripts));
        let patch_selectors = scripted.patches.iter().map(|(selector, _)| selector.clone()).collect();
        let project = Project { patch_selectors, ..project? };
        self.shared.releases.get_or_init(|| project.releases.clone());
        let of_files = project.files.iter().map(|file| (&file.spec, file));
        for (spec, file) in
            of_files.chain(project.releases.iter().map(|release| (&release.spec, &release.file)))
        {
            for hook in spec.items_of("hooks") {
                if let Some(path) = CommandHook(hook).fixed_script(&file.dir)? {
                    let source = self.shared.inputs.read(&path).at(hook.span_of("script"))?;
                    self.program(&source, &file.environment.name)?;
                }
            }
        }
        Ok((project, Scripted { files: Some(self), ..scripted }))
    }

    fn run_values(
        &self,
        source: &Arc<Source>,
        request: ValuesRequest,
        call: Option<Arc<Call>>,
    ) -> Result<Node> {
        let program = self.program(source, request.environment)?;
        let key =
            (source.path.clone(), request.release.map(|release| release.id.to_string()).unwrap_or_default());
        if RUNNING.with_borrow(|running| running.contains(&key)) {
            let message = format!("the values of `{}` depend on themselves", key.1);
            return Err(Diagnostic::new(message).note(format!("{} asks for them", paths::show(&key.0))));
        }
        RUNNING.with_borrow_mut(|running| running.push(key));
        let result = program.run(Context::of_values_file(request, call));
        RUNNING.with_borrow_mut(Vec::pop);

        let (result, place) = (result?.unwrap_or_default(), program.result_span());
        missing::refuse(&result)?;
        match result {
            map if map.is_map() => convert::file_to_node(&map, &place, self.shared.inputs.is_traced)
                .at(&place)
                .map_err(|error| {
                    let is_shown = error.places().any(|own| own.source.path == source.path);
                    if is_shown { error } else { error.related(&place, "used here") }
                }),
            _ if imports::is_blank(&program.engine, &source.text) => Ok(Node::map(vec![], &place)),
            other => {
                let message =
                    format!("a values file must end in a map, but this gives {}", convert::kind(&other));
                Err(Diagnostic::new(message)
                    .at(&place)
                    .help("end the file with the values: #{ replicas: 2 }"))
            }
        }
    }

    fn host_for(&self, source: &Arc<Source>, loader: Loader) -> Host {
        let owner = self.shared.owner_of(source);
        let own = || library::project_of(paths::parent(&source.path)).map(PathBuf::from);
        let project = owner.map_or_else(own, |owner| owner.libraries.project.clone());
        let host = Host::new(&self.shared, &source.path, loader);
        project.into_iter().fold(host, Host::with_libraries_of)
    }

    fn program(&self, source: &Arc<Source>, environment: &str) -> Result<Arc<Program>> {
        let key = (source.path.clone(), environment.to_owned());
        let is_current = |known: &&Arc<Program>| Arc::ptr_eq(&known.source, source);
        let mut programs = lock(&self.programs);
        if let Some(known) = programs.compiled.get(&key).filter(is_current) {
            return Ok(known.clone());
        }
        let mut options = Options { environment: environment.into(), ..self.shared.options.clone() };
        // This may be one of them.
        options.state_values_files.retain(|path| !crate::model::is_script(path));
        let host = self.host_for(source, Loader::new(self.shared.inputs.clone(), options));
        let project = library::project_of(&host.dir).map(PathBuf::from).unwrap_or_default();
        let slot = (project, environment.to_owned());
        // An engine holds only so many lines, and a large project has thousands of values files.
        if programs.engines.get(&slot).is_some_and(|(host, _)| host.sources.is_half_full()) {
            programs.engines.remove(&slot);
        }
        let (host, engine) = programs.engines.entry(slot).or_insert_with(|| {
            let host = Arc::new(host);
            (host.clone(), host.start_engine())
        });
        let owner = self.shared.owner_of(source).map(|owner| owner.library);
        let (ast, file) = host.sources.compile(engine, source.clone(), owner)?;
        let body =
            Expr::Stmt(StmtBlock::new(ast.statements().to_vec(), Position::NONE, Position::NONE).into());
        let program =
            Program { source: source.clone(), host: host.clone(), engine: engine.clone(), ast, body };

        // Under the lock, so that a module's top level runs once, and that of a hook's before any write.
        let mut modules = HashMap::new();
        for import in &file.names.imports {
            let Some(name) = &import.name else { continue };
            let module = limits::within(source.whole(), || {
                imports::import(host, engine, name, import.position, Phase::Import)
            });
            modules.insert(import.alias.as_str(), module.map_err(|error| errors::describe(host, *error))?);
        }
        names::check(engine, &file, &host.sources.all(), |alias| modules.get(alias).map(|module| &**module))?;
        names::check_variables(&file)?;
        if !modules.is_empty() {
            host.check_names(engine)?;
        }
        Ok(programs.compiled.entry(key).insert_entry(Arc::new(program)).get().clone())
    }
}

impl Program {
    /// `None` if it ended early, at the result of something that the sandbox held back.
    fn run(&self, context: Context) -> Result<Option<Dynamic>> {
        let frame = Frame { call: context.call.clone(), ..Frame::of_file(&self.source.path, context.phase) };
        let (mut global, mut scope) = (variables::new_state(&self.engine, frame), Scope::new());
        global.lib.push(self.ast.shared_lib().clone());
        scope.push("ctx", context.clone());
        let mut evaluate = || {
            let mut caches = Caches::new();
            let mut evaluation = EvalContext::new(&self.engine, &mut global, &mut caches, &mut scope, None);
            #[allow(
                deprecated,
                reason = "Rhai marks its low-level functions so, to say that they may change"
            )]
            evaluation.eval_expression_tree_raw(&Expression::from(&self.body), false)
        };
        let result = limits::within(self.source.span(0..0), || {
            api::printing_for(context.call.as_ref(), &mut evaluate)
        });
        match result.map_err(|error| *error) {
            Ok(value) | Err(EvalAltResult::Return(value, _) | EvalAltResult::Exit(value, _)) => {
                Ok(Some(value.flatten()).filter(|value| !value.is::<HeldBack>()))
            }
            Err(error) if HeldBack::has_stopped(&error) => Ok(None),
            Err(error) => Err(errors::describe(&self.host, error).at(&self.source.span(0..0))),
        }
    }

    /// Where its last statement starts.
    fn result_span(&self) -> Span {
        let position = self.ast.statements().last().map_or(Position::NONE, |last| last.position());
        let start = self.host.sources.span(position).map_or(0, |span| span.range().start);
        self.source.span(start..start)
    }
}

impl Scripts for NamedScripts {
    fn values(&self, source: &Arc<Source>, request: ValuesRequest) -> Result<Node> {
        self.run_values(source, request, None)
    }

    fn load_nested(&self, source: &Arc<Source>, loader: Loader) -> (Loader, Result<()>) {
        let spare = Loader::new(loader.inputs.clone(), loader.options.clone());
        let host = Arc::new(self.host_for(source, loader));
        let owner = self.shared.owner_of(source).map(|owner| owner.library);
        let ran = imports::apart(|| super::run(&host, &source.path, owner));
        (std::mem::replace(&mut host.loader(), spare), ran)
    }

    fn admit(&self, place: &Span, effect: Effect, dir: &Path) -> Result<()> {
        let owner = self.shared.owner_of(&place.written().source);
        owner.and_then(|owner| Guard::new(owner, dir)).map_or(Ok(()), |guard| guard.effect(effect))
    }
}

impl ScriptFiles for NamedScripts {
    fn run_hook(&self, source: &Arc<Source>, call: &Arc<Call>) -> Result<bool> {
        Ok(self.program(source, &call.file.environment.name)?.run(Context::of(call))?.is_some())
    }

    fn values(&self, source: &Arc<Source>, request: ValuesRequest, call: &Arc<Call>) -> Result<Node> {
        self.run_values(source, request, Some(call.clone()))
    }
}
