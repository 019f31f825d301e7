//! `rrun check`: tests of scripts, written in Rhai. docs/guides/testing-scripts.md is the manual.

mod assertions;
mod recorder;
mod subject;

use std::path::Path;
use std::sync::Arc;

use rhai::{Engine, FnPtr, NativeCallContext, Position};

pub(super) use self::assertions::BUILTINS as ASSERTIONS;
pub(super) use self::recorder::Recorder;
pub(super) use self::subject::{BUILTINS as SUBJECTS, Subject};
use super::closure::Frame;
use super::files::NamedScripts;
use super::{Host, errors, imports, limits, variables};
use crate::diagnostic::{Diagnostic, Result, Source, Span};
use crate::helmfile::{Loader, Options};
use crate::hooks::{Phase, Scripted};
use crate::model::Project;
use crate::paths;
use crate::plan::Purpose;
use crate::run::Run;

/// How the command line sets a run up.
pub trait Bench: Send + Sync {
    fn options(&self) -> Result<Options>;

    fn plan(
        &self,
        command: (&'static str, Purpose),
        load: &dyn Fn(Loader) -> Result<(Project, Scripted)>,
    ) -> Result<Arc<Run>>;
}

/// Whose code a host runs.
pub(super) enum Role {
    Script,
    Test(Arc<dyn Bench>),
    /// A script that a test has loaded.
    Subject(Arc<Recorder>),
}

/// The names of a file's tests, as they are written.
pub fn tests_in(path: &Path, bench: &Arc<dyn Bench>) -> Result<Vec<String>> {
    let ((_scripts, host, engine), source) = (set_up(path, bench)?, Source::read(path)?);
    let (ast, _) = host.sources.compile(&engine, source.clone(), None)?;
    let offset = |name: &str| source.text.find(&format!("fn {name}(")).map_or(0, |at| at + "fn ".len());
    let mut tests: Vec<_> =
        ast.iter_functions().filter(|function| function.name.starts_with("test_")).collect();
    tests.sort_by_key(|test| (offset(test.name), test.name));
    if let Some(test) = tests.iter().find(|test| !test.params.is_empty()) {
        let place = source.span(offset(test.name)..offset(test.name) + test.name.len());
        return Err(Diagnostic::new(format!("the test `{}` must have no parameters", test.name)).at(&place));
    }
    if tests.is_empty() {
        return Err(Diagnostic::new(format!("{} has no tests", paths::show(path)))
            .help("a test is a function whose name starts with `test_`"));
    }
    Ok(tests.iter().map(|test| test.name.to_owned()).collect())
}

/// Each test starts afresh, with the file's top level.
pub fn run(path: &Path, test: &str, bench: &Arc<dyn Bench>) -> Result<()> {
    let (_scripts, host, engine) = set_up(path, bench)?;
    let frame = Frame::of_file(path, Phase::TopLevel);
    let result = limits::within(Span::named(path), || {
        let module = imports::evaluate(&host, &engine, path, None, &frame)?;
        let mut global = variables::new_state(&engine, frame);
        global.lib.push(module);
        let context = NativeCallContext::new_with_all_fields(&engine, test, None, &global, Position::NONE);
        FnPtr::new(test)?.call_raw(&context, None, [])
    });
    match result {
        // Otherwise a test that ends in a bare comparison could never fail.
        Ok(result) if result.as_bool() == Ok(false) => Err(Diagnostic::new("the test returns false")),
        Ok(_) => Ok(()),
        Err(error) => Err(errors::describe(&host, *error)),
    }
}

fn set_up(path: &Path, bench: &Arc<dyn Bench>) -> Result<(Arc<NamedScripts>, Arc<Host>, Arc<Engine>)> {
    let loader = Loader::new(Arc::default(), bench.options()?);
    let scripts = NamedScripts::install(&loader, Role::Test(bench.clone()));
    let host = Arc::new(Host::new(&scripts.shared, path, loader));
    Ok((scripts, host.clone(), host.start_engine()))
}
