//! Reads, renders and decrypts the user's files, doing each piece of work once.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use jiff::Timestamp;

use super::{Scripts, ValuesRequest};
use crate::cluster::{Clusters, KubeconfigUse, Route};
use crate::diagnostic::{Diagnostic, ErrorKind, Locate, Result, Source, Span};
use crate::fetch::{self, Fetcher, Memo};
use crate::process::Command;
use crate::secrets::{Batch, Secrets};
use crate::sync::lock;
use crate::template::chart::Chance;
use crate::template::{Context, Data, Effect, Exec, Host, Templates};
use crate::value::{Merge, Value};
use crate::yaml::{self, Dialect, Node};
use crate::{log, paths};

#[derive(Default)]
pub struct Inputs {
    pub templates: Templates,
    pub fetcher: Arc<Fetcher>,
    pub secrets: Secrets,
    /// Keep where each value came from.
    pub is_traced: bool,
    /// The command only shows the project, so text that Helmfile would drop only gets a warning.
    pub only_describes: bool,
    /// The command line's `--values`, as typed.
    pub added_values: Vec<PathBuf>,
    /// What templates' clock says, where two runs must agree on it.
    pub clock: Option<Timestamp>,
    /// With `clock`, fixes their random numbers too. Never for what is deployed.
    pub seed: Option<[u8; 32]>,
    has_drawn: AtomicBool,
    /// Weak, since the scripts hold these inputs.
    scripts: OnceLock<Weak<dyn Scripts>>,
    files: Mutex<HashMap<PathBuf, CachedFile>>,
    /// Large values files that have passed their check, by their digest.
    texts: Memo<String, Option<Arc<str>>>,
    /// What was last made of each part of a base, by its file and its place there.
    bases: Mutex<HashMap<(PathBuf, usize), CachedPart>>,
}

/// A text, and its checked documents.
type CachedPart = (Span, Vec<Node>);

struct CachedFile {
    source: Arc<Source>,
    values: Option<Value>,
}

impl Inputs {
    pub fn set_scripts(&self, scripts: &Arc<dyn Scripts>) {
        self.scripts.get_or_init(|| Arc::downgrade(scripts));
    }

    /// Whether some template has given what it may not give again.
    pub fn has_drawn(&self) -> bool {
        self.has_drawn.load(Ordering::Relaxed)
    }

    pub fn scripts(&self) -> Result<Arc<dyn Scripts>> {
        self.scripts
            .get()
            .and_then(Weak::upgrade)
            .ok_or_else(|| Diagnostic::new("a script cannot be run here"))
    }

    /// Reads the file again, since a hook may have changed the file, but keeps what was made of an unchanged one.
    pub fn read(&self, path: &Path) -> Result<Arc<Source>> {
        let source = Source::read(path)?;
        let mut files = lock(&self.files);
        if let Some(known) = files.get(path).filter(|known| known.source.text == source.text) {
            return Ok(known.source.clone());
        }
        files.insert(path.into(), CachedFile { source: source.clone(), values: None });
        Ok(source)
    }

    /// One copy of a text for all who have it, once it has passed `check`.
    pub fn shared_text(&self, text: &Span, check: impl Fn(&Span) -> Result<()>) -> Result<Arc<str>> {
        let checked = || check(text).map(|()| Arc::from(text.text()));
        self.texts
            .get(fetch::cache::digest(text.text().as_bytes()), || checked().ok())
            .map_or_else(checked, Ok)
    }

    /// Renders a values file if its name says that it is a template.
    pub fn render_values(&self, source: Arc<Source>, data: &Data, host: &dyn Host) -> Result<Arc<Source>> {
        if !is_template(&source.path) {
            return Ok(source);
        }
        self.templates.render(&source.whole(), &Context { data, dir: paths::parent(&source.path), host })
    }

    /// The map in the first document of a values file, or of a part of one.
    pub fn parse_values(&self, text: &Span) -> Result<Value> {
        let source = &text.source;
        let is_current = |known: &&mut CachedFile| {
            Arc::ptr_eq(&known.source, source) && text.range().len() == source.text.len()
        };
        if let Some(CachedFile { values: Some(values), .. }) =
            lock(&self.files).get_mut(&source.path).filter(is_current)
        {
            return Ok(values.clone());
        }
        let (first, stray) =
            yaml::parse_start(text, Dialect::Helmfile).map_err(|error| hint_at_templates(error, source))?;
        stray.into_iter().try_for_each(|stray| self.refuse(stray))?;
        let values = to_map(checked_map(first)?);
        if let Some(known) = lock(&self.files).get_mut(&source.path).filter(is_current) {
            known.values = Some(values.clone());
        }
        Ok(values)
    }

    /// Helmfile reads only the first document of these. Reading on could change what is installed, and where.
    pub fn parse_environment_values(&self, source: &Arc<Source>) -> Result<Value> {
        let first = self.parse_values(&source.whole())?;
        for document in yaml::split_documents(&source.whole()) {
            let start = document.range().start;
            if start > 0
                && !self
                    .parse_values(&document)
                    .is_ok_and(|more| first.merged(&more, Merge::Replace) == first)
            {
                self.refuse(
                    Diagnostic::new("Helmfile ignores this later document of an environment's values")
                        .at(&source.span(start..start + 3))
                        .note("reading it could change which releases are installed, and where")
                        .help("merge it into the first document or move it to a file of its own, or else delete it"),
                )?;
            }
        }
        Ok(first)
    }

    fn refuse(&self, dropped: Diagnostic) -> Result<()> {
        if !self.only_describes {
            return Err(dropped);
        }
        log::warn(&dropped);
        Ok(())
    }

    /// Calls `parse` unless it has had this text of this base before: many files may name one base.
    pub fn parse_base(
        &self,
        text: &Span,
        parse: impl FnOnce(&Span) -> Result<Vec<Node>>,
    ) -> Result<Vec<Node>> {
        let key = (text.source.path.clone(), text.range().start);
        if let Some((_, state)) = lock(&self.bases).get(&key).filter(|(known, _)| known.text() == text.text())
        {
            return Ok(state.clone());
        }
        let state = parse(text)?;
        lock(&self.bases).insert(key, (text.clone(), state.clone()));
        Ok(state)
    }

    /// The files that a name or pattern stands for. None, where `missing` lets that pass.
    pub fn find(&self, name: &str, place: &Span, dir: &Path, missing: &Missing) -> Result<Vec<PathBuf>> {
        let found = if fetch::is_remote(name) {
            let local = match missing.ignore_git_branch {
                true => self.fetcher.locate_optional(name),
                false => self.fetcher.locate(name).map(Some),
            };
            local.and_then(|local| local.map_or(Ok(vec![]), |path| paths::glob(dir, &path.to_string_lossy())))
        } else {
            paths::glob(dir, &go_pattern(name))
        };
        let found = found.at(place)?;
        if found.is_empty() {
            missing.report(name, place, dir)?;
        }
        Ok(found)
    }
}

/// Go's patterns have no `**`, negate with `^`, and escape with a backslash.
fn go_pattern(pattern: &str) -> String {
    let (mut translated, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        match character {
            '*' if translated.ends_with('*') => {}
            '^' if translated.ends_with('[') => translated.push('!'),
            '\\' => translated += &glob::Pattern::escape(&String::from_iter(characters.next())),
            other => translated.push(other),
        }
    }
    translated
}

pub fn is_template(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "gotmpl")
}

/// All the documents of a values file, each laid over those before it.
pub fn parse_map(source: &Arc<Source>, dialect: Dialect) -> Result<Value> {
    yaml::split_documents(&source.whole()).iter().try_fold(Value::empty_map(), |merged, document| {
        Ok(merged.merged(&to_map(parse_document(document, dialect)?), Merge::Replace))
    })
}

/// The map in one document of a values file. `None` if that is empty.
pub fn parse_document(text: &Span, dialect: Dialect) -> Result<Option<Node>> {
    checked_map(yaml::parse_first(text, dialect).map_err(|error| hint_at_templates(error, &text.source))?)
}

fn checked_map(document: Option<Node>) -> Result<Option<Node>> {
    match document.filter(|node| !node.is_null()) {
        Some(node) if !node.is_map() => {
            Err(Diagnostic::new(format!("values must be a map, but this is {}", node.kind())).at(&node.span))
        }
        map => Ok(map),
    }
}

/// At the top, and only there, Helmfile reads a key such as `80` as text.
fn to_map(document: Option<Node>) -> Value {
    Value::map(
        document.iter().flat_map(Node::entries).map(|entry| (entry.key.text.clone(), entry.value.to_value())),
    )
}

fn hint_at_templates(error: Diagnostic, source: &Source) -> Diagnostic {
    if source.rendering.is_some() || !source.text.contains("{{") {
        return error;
    }
    error.help("Go templates in a values file are rendered only if its name ends in `.gotmpl`")
}

/// What to do about a file that is not there.
pub struct Missing<'spec> {
    what: &'static str,
    handler: &'spec str,
    ignore_git_branch: bool,
}

impl<'spec> Missing<'spec> {
    /// Takes each setting from the first of `specs` that has it.
    pub fn new(what: &'static str, specs: &[&'spec Node]) -> Self {
        let config = specs.iter().find_map(|spec| spec.get("missingFileHandlerConfig"));
        Self {
            what,
            handler: specs.iter().find_map(|spec| spec.text("missingFileHandler")).unwrap_or("Error"),
            ignore_git_branch: config.and_then(|config| config.flag("ignoreMissingGitBranch")) == Some(true),
        }
    }

    fn report(&self, name: &str, place: &Span, dir: &Path) -> Result<()> {
        let name = if fetch::is_remote(name) { fetch::http::show(name) } else { name.to_owned() };
        let skipping = format!("skipping the missing {} `{name}`", self.what);
        match self.handler {
            "Warn" => log::warn(&Diagnostic::new(skipping).at(place)),
            "Info" => log::info(skipping),
            "Debug" => log::debug(|| skipping),
            // Helmfile looks at the word only now, so a project may hold a wrong one and still run.
            handler if handler != "Error" => {
                const HANDLERS: [&str; 4] = ["Error", "Warn", "Info", "Debug"];
                let message = format!("`missingFileHandler` must be one of {}", HANDLERS.join(", "));
                return Err(Diagnostic::new(format!("{message}, but is `{handler}`"))
                    .at(place)
                    .note(format!("the {} `{name}` does not exist", self.what))
                    .suggest(handler, HANDLERS));
            }
            _ => {
                let path = paths::join(dir, &name);
                let siblings = paths::glob_readable(paths::parent(&path), "*");
                let names = siblings.iter().filter_map(|sibling| sibling.file_name()?.to_str());
                return Err(Diagnostic::new(format!("the {} `{name}` does not exist", self.what))
                    .at(place)
                    .note(format!("the path starts from {}", dir.display()))
                    .suggest(&path.file_name().unwrap_or_default().to_string_lossy(), names));
            }
        }
        Ok(())
    }
}

/// A command's results so far, and how many of them the present reading has used.
type Replay = (Vec<Result<Vec<u8>>>, usize);

/// Performs templates' side effects: commands and secret references.
pub struct Effects<'inputs> {
    inputs: &'inputs Inputs,
    /// In place of that of `inputs`.
    pub seed: Option<[u8; 32]>,
    postponing: bool,
    postpones_references: bool,
    postponed: AtomicBool,
    batch: Option<&'inputs Batch<'inputs>>,
    /// Once a run has begun, commands get the kubeconfig as the run knows it.
    kubeconfig: Option<(&'inputs Clusters, Route<'inputs>)>,
    /// `.Values` as the last template that changed them left them.
    changed_values: Mutex<Option<Value>>,
    results: Mutex<HashMap<Exec, Replay>>,
}

impl<'inputs> Effects<'inputs> {
    pub fn new(inputs: &'inputs Inputs) -> Self {
        let (postponed, changed_values, results) = Default::default();
        Self {
            inputs,
            seed: inputs.seed,
            postponing: false,
            postpones_references: false,
            postponed,
            batch: None,
            kubeconfig: None,
            changed_values,
            results,
        }
    }

    /// For a release's values. As in Helmfile, their commands get the current context, whichever the release names.
    pub fn in_run(inputs: &'inputs Inputs, clusters: &'inputs Clusters, route: Route<'inputs>) -> Self {
        Self { kubeconfig: Some((clusters, Route { context: "", ..route })), ..Self::new(inputs) }
    }

    /// Refuses whatever could depend on what the run has yet to deploy.
    pub fn postponing(inputs: &'inputs Inputs) -> Self {
        Self { postponing: true, ..Self::new(inputs) }
    }

    /// Runs no command and looks up no reference, since not even a `prepare` hook has run yet.
    pub(super) fn inert(inputs: &'inputs Inputs) -> Self {
        Self { postpones_references: true, ..Self::postponing(inputs) }
    }

    /// Only notes references in `batch`, and postpones whatever needs their results.
    pub fn batching(inputs: &'inputs Inputs, batch: &'inputs Batch) -> Self {
        Self { batch: Some(batch), ..Self::postponing(inputs) }
    }

    pub fn inputs(&self) -> &'inputs Inputs {
        self.inputs
    }

    pub fn postponed_something(&self) -> bool {
        self.postponed.load(Ordering::Relaxed)
    }

    pub fn take_changed_values(&self) -> Option<Value> {
        lock(&self.changed_values).take()
    }

    /// The same files are about to be read again: answer their commands from the earlier reading.
    pub fn rewind(&self) {
        lock(&self.results).values_mut().for_each(|(_, used)| *used = 0);
    }

    /// The map that a values file in Rhai gives.
    pub fn script_values(&self, source: &Arc<Source>, request: ValuesRequest) -> Result<Node> {
        match self.inputs.scripts()?.values(source, request) {
            Err(error) if error.is(ErrorKind::NeedsRun) && self.postponing => self.postpone(),
            values => values,
        }
    }

    fn postpone<T>(&self) -> Result<T> {
        self.postponed.store(true, Ordering::Relaxed);
        Err(Diagnostic::new("this cannot be evaluated until the release is deployed"))
    }
}

impl Host for Effects<'_> {
    fn chance(&self) -> Chance {
        let now = self.inputs.clock.unwrap_or_else(Timestamp::now);
        self.seed.map_or_else(|| Chance::at(now), |seed| Chance::fixed(now, seed))
    }

    fn note_impure(&self) {
        self.inputs.has_drawn.store(true, Ordering::Relaxed);
    }

    fn admit(&self, place: &Span, effect: Effect, dir: &Path) -> Result<()> {
        self.inputs.scripts().map_or(Ok(()), |scripts| scripts.admit(place, effect, dir))
    }

    fn note_changed_values(&self, values: Value) {
        *lock(&self.changed_values) = Some(values);
    }

    fn exec(&self, call: &Exec) -> Result<Vec<u8>> {
        if self.postponing {
            return self.postpone();
        }
        let mut results = lock(&self.results);
        let (results, used) = results.entry(call.clone()).or_default();
        if *used == results.len() {
            let variables = call.env.iter().map(|(name, value)| (name.into(), Some(value.into())));
            let mut command = Command::new(&call.command).args(&call.args).dir(&call.dir);
            if let Some(input) = &call.stdin {
                command = command.stdin(input.as_slice());
            }
            let command = command.envs(variables.collect());
            let output = match &self.kubeconfig {
                Some((clusters, route)) => clusters.run(
                    route,
                    &command,
                    KubeconfigUse { names_variable: true, ..KubeconfigUse::default() },
                ),
                None => command.output(),
            };
            results.push(output.and_then(|output| command.checked(output)).map(|output| output.stdout));
        }
        *used += 1;
        results[*used - 1].clone()
    }

    fn expand_references(&self, value: &Value, dir: &Path) -> Result<Value> {
        let reads_cluster = || value.any_string(|text| text.contains("ref+k8s:"));
        if self.postpones_references || (self.postponing && reads_cluster()) {
            return self.postpone();
        }
        match self.batch {
            Some(batch) => batch.add(value, dir).map_or_else(|| self.postpone(), Ok),
            None => self.inputs.secrets.expand_references(value, dir),
        }
    }
}
