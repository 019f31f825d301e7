//! Evaluates what is typed in the REPL, with a loaded project at hand. docs/guides/inspect.md is the manual.

mod complete;
pub mod help;
pub(super) mod secrets;
mod show;

use std::sync::{Arc, Weak};

use rhai::{AST, Dynamic, Engine, EvalAltResult, Expr, FnCallExpr, Module, ParseErrorType, Scope, Stmt};

use super::closure::Frame;
use super::{Entry, Host, api, convert, engine, errors, limits};
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::helmfile::Loader;
use crate::hooks::{Call, Scripted};
use crate::model::Project;
use crate::run::Run;
use crate::value::Value;
use crate::{paths, process};

/// Holds the result of the latest input that had one.
const LAST_RESULT: &str = "last";

/// The script of one loading, or the lack of one.
pub struct Program {
    host: Arc<Host>,
    is_script: bool,
}

impl Program {
    pub fn load(entry: &Entry, loader: Loader) -> Result<(Self, (Project, Scripted))> {
        let (host, loaded) = super::load_with_host(entry, loader)?;
        Ok((Self { host, is_script: matches!(entry, Entry::Script(_)) }, loaded))
    }
}

/// What `diff` prints now, for one release or for all that are selected.
pub type Diff = fn(&Arc<Run>, Option<usize>) -> Result<String>;

/// What the REPL's own functions look at. The run holds the script, which must not hold the run.
pub(super) struct Session {
    pub run: Weak<Run>,
    pub diff: Diff,
}

pub struct Interpreter {
    pub run: Arc<Run>,
    host: Arc<Host>,
    engine: Engine,
    call: Arc<Call>,
    scope: Scope<'static>,
    /// The functions and imports so far, which go ahead of each input.
    prelude: AST,
    /// The inputs that added to `prelude`.
    definitions: Vec<Arc<Source>>,
    inputs: usize,
}

impl Interpreter {
    /// `print` shows what the code prints.
    pub fn new(program: Program, run: Arc<Run>, call: Arc<Call>, diff: Diff, print: fn(&str)) -> Self {
        let Program { host, is_script } = program;
        host.session.get_or_init(|| Session { run: Arc::downgrade(&run), diff });

        let mut engine = engine::build(&host);
        api::register_table(&mut engine, &host, api::repl::BUILTINS);
        engine.on_print(print);
        let (mut scope, mut prelude) = (Scope::new(), AST::empty());
        if let Some(script) = host.sources.all().first().filter(|_| is_script) {
            prelude = AST::new([], script.functions.clone().unwrap_or_default());
            for module in script.module.iter() {
                module
                    .iter_var()
                    .for_each(|(name, value)| _ = scope.push_dynamic(name, value.flatten_clone()));
                module
                    .iter_sub_modules()
                    .for_each(|(name, inner)| _ = engine.register_static_module(name, inner.clone()));
            }
        }
        let mut interpreter = Self {
            run,
            host,
            engine,
            call: call.clone(),
            scope,
            prelude,
            definitions: Vec::new(),
            inputs: 0,
        };
        interpreter.enter(call);
        interpreter
    }

    /// Takes over the functions, imports and plain variables that were typed before the project was loaded again.
    pub fn succeed(&mut self, earlier: &Self) {
        self.inputs = earlier.inputs;
        let own: Vec<_> = self.scope.iter_raw().map(|(name, ..)| name.to_owned()).collect();
        let kept = earlier.scope.iter().filter(|(name, _, value)| {
            !own.iter().any(|own| own == name) && convert::to_value(value).is_ok()
        });
        kept.for_each(|(name, _, value)| _ = self.scope.push_dynamic(name, value));
        for source in &earlier.definitions {
            if let Ok((ast, _)) = self.host.sources.compile(&self.engine, source.clone(), None) {
                self.define(source, &ast);
            }
        }
    }

    pub fn help(&self, name: &str) -> Result<String> {
        help::about(&self.host, name)
    }

    pub fn call(&self) -> &Arc<Call> {
        &self.call
    }

    /// Makes `call` the one that `ctx` and `kube` stand for.
    pub fn enter(&mut self, call: Arc<Call>) {
        let frame = Frame {
            phase: call.phase,
            dir: paths::working_dir().into(),
            call: Some(call.clone()),
            callers: Vec::new(),
        };
        self.engine.set_default_tag(Dynamic::from(frame));
        self.scope.set_or_push("ctx", api::Context::of(&call)).set_or_push("kube", api::Kube);
        self.call = call;
    }

    /// Whether more lines could not help `text` to parse.
    pub fn is_complete(&self, text: &str) -> bool {
        let Err(error) = self.engine.compile(format!("{text}\n")) else { return true };
        let is_at_end = error.position().line().is_none_or(|line| line > text.split('\n').count());
        let in_long_string = text.matches('`').count() % 2 == 1;
        !(is_at_end || in_long_string || *error.err_type() == ParseErrorType::UnexpectedEOF)
    }

    /// The result as plain data with its secrets hidden, or `None` for a statement.
    pub fn evaluate(&mut self, text: &str) -> Result<Option<Value>> {
        self.inputs += 1;
        let source = Source::new(paths::working_dir().join(format!("<input {}>", self.inputs)), text);
        let (ast, _) = self.host.sources.compile(&self.engine, source.clone(), None)?;
        let result = limits::within(source.whole(), || {
            self.engine.eval_ast_with_scope::<Dynamic>(&mut self.scope, &self.prelude.merge(&ast))
        });
        let result = result.map_err(|error| self.describe(*error))?;
        self.define(&source, &ast);
        if text.trim_end().ends_with(';') {
            return Ok(None);
        }
        if result.is_unit() {
            // An object that is not there deserves an answer; `print(..)` and `let` do not.
            let is_query = ast.statements().last().is_some_and(is_query);
            return Ok(is_query.then_some(Value::Null));
        }
        let shown = show::plain(&result)?;
        let _ = self.scope.remove::<Dynamic>(LAST_RESULT);
        self.scope.push_dynamic(LAST_RESULT, result);
        Ok(Some(secrets::hidden(shown)))
    }

    fn define(&mut self, source: &Arc<Source>, ast: &AST) {
        let imports: Vec<_> = ast
            .statements()
            .iter()
            .filter(|statement| matches!(statement, Stmt::Import(..)))
            .cloned()
            .collect();
        let is_lasting = !imports.is_empty()
            || ast.iter_functions().any(|function| !super::rewrite::is_closure(function.name));
        let functions: &rhai::Shared<Module> = ast.shared_lib();
        let prelude = self.prelude.merge(&AST::new(imports, functions.clone()));
        // An import that no longer works must not fail every input after it.
        if self.engine.run_ast_with_scope(&mut self.scope, &prelude).is_ok() {
            self.prelude = prelude;
            self.definitions.extend(is_lasting.then(|| source.clone()));
        }
    }

    fn describe(&self, error: EvalAltResult) -> Diagnostic {
        if process::interrupted().is_some() {
            Diagnostic::new("interrupted")
        } else if api::HeldBack::has_stopped(&error) {
            Diagnostic::new("the sandbox held back what this relies on")
        } else {
            errors::describe(&self.host, error)
        }
    }
}

fn is_query(statement: &Stmt) -> bool {
    let asks = |call: &FnCallExpr| !["print", "debug", "sleep"].contains(&call.name.as_str());
    match statement {
        Stmt::Expr(expression) => match &**expression {
            Expr::FnCall(call, _) => asks(call),
            _ => true,
        },
        _ => false,
    }
}
