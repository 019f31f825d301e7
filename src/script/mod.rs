//! Runs Rhai scripts. No other module knows Rhai.

mod api;
mod bound;
mod captures;
mod closure;
mod convert;
mod declarations;
mod definition;
mod engine;
mod errors;
mod files;
mod host;
mod imports;
mod limits;
mod missing;
mod names;
mod permissions;
pub mod reference;
mod release_view;
pub mod repl;
mod rewrite;
mod selectors;
mod sources;
mod stdlib;
mod syntax;
pub mod testing;
#[cfg(test)]
mod tests;
mod variables;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rhai::Engine;

use self::closure::Frame;
use self::files::NamedScripts;
use self::host::Host;
use self::testing::Role;
use crate::diagnostic::{Result, Span};
use crate::helmfile::Loader;
use crate::hooks::{Phase, Scripted};
use crate::library::Library;
use crate::model::Project;
use crate::paths;

/// What a command starts from.
pub enum Entry<'a> {
    Script(PathBuf),
    /// The value of `-f`.
    Helmfile(Option<&'a str>),
}

/// Loads the project, with every script that it names.
pub fn load(entry: &Entry, loader: Loader) -> Result<(Project, Scripted)> {
    load_with_host(entry, loader).map(|(_, loaded)| loaded)
}

/// Also returns the host of the entry script, or an empty one.
fn load_with_host(entry: &Entry, loader: Loader) -> Result<(Arc<Host>, (Project, Scripted))> {
    let scripts = NamedScripts::install(&loader, Role::Script);
    let path = match entry {
        Entry::Script(path) => path.clone(),
        Entry::Helmfile(_) => paths::working_dir().join("<input>"),
    };
    let host = Arc::new(Host::new(&scripts.shared, &path, loader));
    let ran = match entry {
        Entry::Script(path) => run(&host, path, None),
        Entry::Helmfile(name) => host.loader().load(paths::working_dir(), *name, None, &[]).map(drop),
    };
    let loaded = scripts.finish(&host, ran)?;
    Ok((host, loaded))
}

/// Runs a script's top level, and adds what it declares to its host's loader.
fn run(host: &Arc<Host>, path: &Path, owner: Option<Arc<Library>>) -> Result<()> {
    let frame = Frame::of_file(path, Phase::TopLevel);
    host.loader().enter_script(path);
    declare(host, |engine| {
        limits::within(Span::named(path), || imports::evaluate(host, engine, path, owner, &frame))
            .map(drop)
            .map_err(|error| errors::describe(host, *error))
    })
}

fn declare(host: &Arc<Host>, top_level: impl FnOnce(&Engine) -> Result<()>) -> Result<()> {
    let engine = host.start_engine();
    let ran = top_level(&engine).and_then(|()| host.check_names(&engine));
    let ran = ran.and_then(|()| declarations::settle(host, &engine));
    crate::sync::lock(&host.captures).forget_variables();
    host.loader().policy = None;
    ran.and_then(|()| declarations::finish(host, &engine))
}
