//! The script files in use. Rhai's positions name no file, and a closure may run far from its own, so each
//! file is compiled as if it began on the line after the previous one ends. A line then tells the file.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rhai::{AST, Engine, Module, Position, Shared};

use crate::diagnostic::{Diagnostic, Result, Source, Span};
use crate::library::Library;
use crate::paths;
use crate::sync::lock;

/// Rhai counts lines in 16 bits.
const MAX_LINES: usize = 65_000;
/// Compiling cannot be stopped halfway.
const MAX_SCRIPT_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Sources(Mutex<Vec<File>>);

#[derive(Clone)]
pub struct File {
    pub source: Arc<Source>,
    lines_before: usize,
    /// The library whose code it is, or `None` for the project's.
    pub owner: Option<Arc<Library>>,
    /// The functions and closures written in it.
    pub functions: Option<Shared<Module>>,
    /// What importing it gives; `None` until its top level has run.
    pub module: Option<Shared<Module>>,
}

impl Sources {
    pub fn compile(&self, engine: &Engine, source: Arc<Source>, owner: Option<Arc<Library>>) -> Result<AST> {
        let path = source.path.clone();
        if source.text.len() > MAX_SCRIPT_BYTES {
            let message = format!("{} is larger than {} MiB", paths::show(&path), MAX_SCRIPT_BYTES >> 20);
            return Err(Diagnostic::new(message).help("keep data in a file of its own, for `read_file`"));
        }
        let lines_before = {
            let mut files = lock(&self.0);
            let lines_before = files.last().map_or(0, |last| last.lines_before + line_count(&last.source));
            if lines_before + line_count(&source) > MAX_LINES {
                let message =
                    format!("with {}, the scripts have more than {MAX_LINES} lines", paths::show(&path));
                return Err(Diagnostic::new(message));
            }
            files.push(File { source: source.clone(), lines_before, owner, functions: None, module: None });
            lines_before
        };
        let text =
            source.text.strip_prefix("#!").map_or_else(|| source.text.clone(), |rest| format!("//{rest}"));
        let mut ast = engine.compile("\n".repeat(lines_before) + text.as_str()).map_err(|error| {
            let place = self.span(error.position()).unwrap_or_else(|| source.span(0..0));
            super::syntax::explain(error.err_type(), &place)
        })?;
        if let Some((name, position)) = super::variables::lost_capture(&ast) {
            let error = Diagnostic::new(format!("`{name}` is both a function and a variable in this file"))
                .note("inside a closure, Rhai would take the function")
                .help("rename one of them");
            return Err(self.span(position).iter().fold(error, Diagnostic::at));
        }
        ast.set_source(&*path.to_string_lossy());
        self.update(&path, |file| file.functions = Some(ast.shared_lib().clone()));
        Ok(ast)
    }

    /// A copy for another engine, in which this one's functions can run too.
    pub fn fork(&self, keep_modules: bool) -> Self {
        let file = |file: File| File { module: file.module.filter(|_| keep_modules), ..file };
        Self(Mutex::new(self.all().into_iter().map(file).collect()))
    }

    pub fn update(&self, path: &Path, change: impl FnOnce(&mut File)) {
        lock(&self.0).iter_mut().rev().find(|file| file.source.path == path).map(change);
    }

    pub fn all(&self) -> Vec<File> {
        lock(&self.0).clone()
    }

    pub fn span(&self, position: Position) -> Option<Span> {
        let file = self.file(position)?;
        Some(file.source.word_at(position.line()? - file.lines_before, position.position().unwrap_or(1)))
    }

    pub fn owner(&self, position: Position) -> Option<Arc<Library>> {
        self.file(position)?.owner
    }

    fn file(&self, position: Position) -> Option<File> {
        let line = position.line()?;
        lock(&self.0).iter().rev().find(|file| file.lines_before < line).cloned()
    }

    pub fn path(&self, position: Position) -> Option<PathBuf> {
        self.span(position).map(|span| span.source.path.clone())
    }
}

fn line_count(source: &Source) -> usize {
    source.text.matches('\n').count() + 1
}
