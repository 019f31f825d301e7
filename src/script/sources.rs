//! The script files in use. Rhai's positions name no file, and a closure may run far from its own, so each
//! file is compiled as if it began on the line after the previous one ends. A line then tells the file.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rhai::{AST, Engine, Module, Position, Shared};

use super::names::Names;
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
    pub locator: Arc<Locator>,
    /// The library whose code it is, or `None` for the project's.
    pub owner: Option<Arc<Library>>,
    /// The functions and closures written in it.
    pub functions: Option<Shared<Module>>,
    pub names: Arc<Names>,
    /// What importing it gives; `None` until its top level has run.
    pub module: Option<Shared<Module>>,
}

impl File {
    pub fn path(&self) -> &Path {
        &self.locator.source.path
    }
}

/// Turns Rhai's positions in one file into places.
pub struct Locator {
    pub source: Arc<Source>,
    lines_before: usize,
    line_starts: Vec<usize>,
}

impl Locator {
    fn end(&self) -> usize {
        self.lines_before + self.line_starts.len()
    }

    /// The word at `position`.
    pub fn span(&self, position: Position) -> Span {
        let line = position.line().unwrap_or_default().saturating_sub(self.lines_before + 1);
        let start = self.line_starts.get(line).copied().unwrap_or(self.source.text.len());
        self.source.word_in_line(start, position.position().unwrap_or(1))
    }
}

impl Sources {
    pub fn compile(
        &self,
        engine: &Engine,
        source: Arc<Source>,
        owner: Option<Arc<Library>>,
    ) -> Result<(AST, File)> {
        let locator = self.reserve(&source, owner.clone())?;
        let text =
            source.text.strip_prefix("#!").map_or_else(|| source.text.clone(), |rest| format!("//{rest}"));
        let parsed = engine
            .compile("\n".repeat(locator.lines_before) + text.as_str())
            .map_err(|error| super::syntax::explain(error.err_type(), &locator.span(error.position())))?;
        if let Some((name, position)) = super::variables::lost_capture(&parsed) {
            return Err(Diagnostic::new(format!("`{name}` is both a function and a variable in this file"))
                .at(&locator.span(position))
                .note("inside a closure, Rhai would take the function")
                .help("rename one of them"));
        }
        let (mut ast, names) = super::rewrite::rewrite(&parsed, &locator);
        ast.set_source(&*source.path.to_string_lossy());
        let functions = Some(ast.shared_lib().clone());
        let file = File { locator, owner, functions, names: names.into(), module: None };
        self.update(&file);
        Ok((ast, file))
    }

    fn reserve(&self, source: &Arc<Source>, owner: Option<Arc<Library>>) -> Result<Arc<Locator>> {
        let shown = paths::show(&source.path);
        if source.text.len() > MAX_SCRIPT_BYTES {
            return Err(Diagnostic::new(format!("{shown} is larger than {} MiB", MAX_SCRIPT_BYTES >> 20))
                .help("keep data in a file of its own, for `read_file`"));
        }
        let line_starts =
            [0].into_iter().chain(source.text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let mut files = lock(&self.0);
        let lines_before = files.last().map_or(0, |last| last.locator.end());
        let locator = Arc::new(Locator { source: source.clone(), lines_before, line_starts });
        if locator.end() > MAX_LINES {
            return Err(Diagnostic::new(format!(
                "with {shown}, the scripts have more than {MAX_LINES} lines"
            )));
        }
        files.push(File {
            locator: locator.clone(),
            owner,
            functions: None,
            names: Arc::default(),
            module: None,
        });
        Ok(locator)
    }

    /// A copy for another engine, in which this one's functions can run too.
    pub fn fork(&self, keep_modules: bool) -> Self {
        let file = |file: File| File { module: file.module.filter(|_| keep_modules), ..file };
        Self(Mutex::new(self.all().into_iter().map(file).collect()))
    }

    pub fn update(&self, file: &File) {
        let mut files = lock(&self.0);
        files
            .iter_mut()
            .filter(|known| Arc::ptr_eq(&known.locator, &file.locator))
            .for_each(|known| *known = file.clone());
    }

    pub fn is_half_full(&self) -> bool {
        lock(&self.0).last().is_some_and(|last| last.locator.end() > MAX_LINES / 2)
    }

    pub fn all(&self) -> Vec<File> {
        lock(&self.0).clone()
    }

    pub fn span(&self, position: Position) -> Option<Span> {
        Some(self.file(position)?.locator.span(position))
    }

    pub fn owner(&self, position: Position) -> Option<Arc<Library>> {
        self.file(position)?.owner
    }

    pub fn file(&self, position: Position) -> Option<File> {
        let line = position.line()?;
        lock(&self.0).iter().rev().find(|file| file.locator.lines_before < line).cloned()
    }

    pub fn path(&self, position: Position) -> Option<PathBuf> {
        self.file(position).map(|file| file.path().into())
    }

    /// The place of a call, with the line of the project that led to it through `callers`, which are outermost first.
    pub fn call_span(&self, position: Position, callers: &[Position]) -> Option<Span> {
        let file = self.file(position)?;
        let caller = callers.iter().rev().find_map(|position| {
            let other = self.file(*position).filter(|other| other.owner.is_none())?;
            (other.path() != file.path() && !super::stdlib::holds(other.path()))
                .then(|| other.locator.span(*position))
        });
        Some(file.locator.span(position).called_from(caller))
    }
}
