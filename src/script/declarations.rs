//! What a script's top level has declared so far, and how that becomes the project.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rhai::{Engine, FnPtr};

use super::api::{pairs, timeout_of};
use super::bound::Bound;
use super::closure::Closure;
use super::permissions::Guard;
use super::{Host, convert, missing, release_view, selectors};
use crate::diagnostic::{Diagnostic, Locate, Result, Span};
use crate::helmfile::{self, Effects, ScriptFile};
use crate::hooks::{Function, Phase, RunHook, Scripted};
use crate::model::{External, Namespace, Need, Order, Release, Selector, StateFile, Task, Transformed};
use crate::sync::lock;
use crate::value::Value;
use crate::yaml::Node;
use crate::{log, paths};

#[derive(Default)]
pub struct Declarations {
    pub file: ScriptFile,
    pub has_loaded_helmfile: bool,
    /// Where the environment policy is declared.
    pub policy: Option<Span>,
    pub releases: Vec<Declared>,
    pub transforms: Vec<(Selector, Closure)>,
    /// Each task's checked options, its function's number, and how many releases came before it.
    pub tasks: Vec<(Node, usize, usize)>,
    /// Those of nested scripts.
    pub nested_tasks: Vec<(Vec<Arc<Task>>, usize)>,
    /// The options of each, with its `name`.
    pub externals: Vec<Node>,
    /// The same.
    pub namespaces: Vec<Node>,
    /// The `on_start` and `on_finish` functions.
    pub run_hooks: Vec<(Phase, usize)>,
    /// Every selector that the top level has given.
    pub selectors: Vec<(Selector, Span)>,
    /// The modules whose top level has loaded a helmfile that is not the script's first, and those that declare releases.
    pub later_helmfiles: Vec<(PathBuf, Span)>,
    pub declaring_modules: BTreeMap<PathBuf, Span>,
    /// For the project's own list. The loader is locked while an environment policy runs.
    pub empty_inputs: Vec<String>,
    pub scripted: Scripted,
    pub closures: Vec<(usize, Closure)>,
}

#[derive(Clone)]
pub enum Declared {
    /// A script's release, as checked, and where its paths start.
    Written(Node, PathBuf),
    /// With the number of transforms that it has been through.
    Resolved(Arc<Release>, usize),
}

impl Declarations {
    pub fn new(script: &Path) -> Self {
        Self { file: ScriptFile { path: script.into(), ..ScriptFile::default() }, ..Self::default() }
    }

    /// A module that loads a helmfile and declares releases beside it was written as a script of its own.
    fn check_modules(&self) -> Result<()> {
        let is_mixed = |(module, _): &&(PathBuf, Span)| {
            *module != self.file.path && self.declaring_modules.contains_key(module)
        };
        let Some((module, helmfile)) = self.later_helmfiles.iter().find(is_mixed) else { return Ok(()) };
        let name = paths::relative(module, paths::parent(&self.file.path));
        Err(Diagnostic::new(format!("the releases of {} would get the context and values of another helmfile", paths::show(module)))
            .at(&self.declaring_modules[module])
            .related(helmfile, "they would not get those of this one")
            .note("an imported module is a part of the script, whose releases get the settings of its first helmfile")
            .help(format!("to give it a scope of its own, write `helmfile({name:?});` in place of the `import`")))
    }

    pub fn resolved(&self) -> impl Iterator<Item = &Arc<Release>> {
        self.releases.iter().filter_map(|declared| {
            if let Declared::Resolved(release, _) = declared { Some(release) } else { None }
        })
    }
}

/// The script as a helmfile, once for each folder that its paths start from.
#[derive(Default)]
struct Files(BTreeMap<PathBuf, Arc<StateFile>>);

impl Files {
    fn get(&mut self, host: &Host, dir: &Path) -> Result<Arc<StateFile>> {
        Ok(match self.0.entry(dir.into()) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => {
                new.insert(lock(&host.declarations).file.build(dir, &host.loader())?).clone()
            }
        })
    }
}

/// Resolves every release declared so far, and puts it through the transforms that it has not met yet.
pub fn settle(host: &Host, engine: &Engine) -> Result<()> {
    let (count, transforms) = {
        let declarations = lock(&host.declarations);
        (declarations.releases.len(), declarations.transforms.clone())
    };
    let (mut files, effects) = (Files::default(), Effects::new(&host.shared.inputs));
    for index in 0..count {
        let declared = lock(&host.declarations).releases[index].clone();
        let (mut release, done) = match declared {
            Declared::Resolved(release, done) => (release, done),
            Declared::Written(spec, dir) if spec.get(Release::MANIFESTS_KEY).is_some() => {
                (Arc::new(Release::new(spec, files.get(host, &dir)?)?), 0)
            }
            Declared::Written(spec, dir) => {
                (Arc::new(helmfile::resolve_release(&spec, &files.get(host, &dir)?, &effects)?), 0)
            }
        };
        for (selector, closure) in &transforms[done..] {
            if selector.matches(&release.labels) && !release.is_manifest_set() {
                let concerning = format!("while transforming the release `{}`", release.id);
                release = Arc::new(
                    transform(host, engine, closure, &release)
                        .at(&closure.span)
                        .map_err(|error| error.note(concerning))?,
                );
            }
        }
        lock(&host.declarations).releases[index] = Declared::Resolved(release, transforms.len());
    }
    Ok(())
}

fn transform(host: &Host, engine: &Engine, closure: &Closure, release: &Release) -> Result<Release> {
    let result = closure
        .call(host, engine, Phase::Transform, None, vec![release_view::view(release)])?
        .unwrap_or_default();
    missing::refuse(&result)?;
    convert::check_version(&result)?;
    if !result.is_map() {
        return Err(Diagnostic::new(format!(
            "a transform must return the release, but this gives {}",
            convert::kind(&result)
        ))
        .help("end it with the release: |r| { r.wait = true; r }"));
    }
    let mut keep = |function: &FnPtr| Ok(host.keep(closure.beside(host, function)?));
    let mut changed = release_view::transformed(
        release,
        &convert::to_node(&result, &closure.span, &mut keep)?,
        &closure.dir,
    )?;
    if let Some(guard) = Guard::of(host, closure.owner(host), &release.file.dir) {
        guard.change(release, &changed)?;
    }
    changed.overridden = release.overridden.clone();
    if host.shared.inputs.is_traced {
        let step = Transformed { by: closure.span.clone(), before: release.spec.clone() };
        changed.transforms = [&release.transforms[..], &[step]].concat();
    }
    Ok(changed)
}

/// Adds the settled declarations to the project of the host's loader.
pub fn finish(host: &Arc<Host>, engine: &Arc<Engine>) -> Result<()> {
    lock(&host.declarations).check_modules()?;
    let script = lock(&host.declarations).file.path.clone();
    let mut files = Files::default();
    let main = files.get(host, paths::parent(&script))?;
    let mut releases: Vec<_> = lock(&host.declarations).resolved().cloned().collect();
    // Repositories and environments may have been declared since the release was resolved.
    for release in releases.iter_mut().filter(|release| release.file.path == script) {
        *release = Arc::new(Release {
            transforms: release.transforms.clone(),
            overridden: release.overridden.clone(),
            ..Release::new(release.spec.clone(), files.get(host, &release.file.dir)?)?
        });
    }
    let declared = std::mem::replace(&mut *lock(&host.declarations), Declarations::new(&script));
    let project = &mut host.loader().project;
    project.releases = releases;
    declared.nested_tasks.into_iter().for_each(|(tasks, before)| project.add_tasks(tasks, before));
    let tasks =
        declared.tasks.iter().map(|(spec, function, before)| Arc::new(task(spec, *function, *before, &main)));
    project.add_tasks(tasks.collect(), 0);
    project.conflicts.extend(declared.tasks.iter().filter_map(|(spec, ..)| overwritten_name(spec)));
    for spec in &declared.externals {
        project.externals.push(external(spec, &main)?);
    }
    project.namespaces.extend(namespaces(&declared.namespaces, &main));
    declared.empty_inputs.into_iter().for_each(|input| project.note_empty(input));
    project.orders.extend(files.0.values().cloned().map(Order::File));
    project.files.extend(files.0.into_values());
    project.conflicts.extend(selectors::conflicts(&declared.selectors, project));

    let mut scripted = declared.scripted;
    let run_hook = |(phase, function)| RunHook { phase, function, file: main.clone() };
    scripted.run_hooks = declared.run_hooks.into_iter().map(run_hook).collect();
    let bind = |(number, closure)| {
        (number, Box::new(Bound { host: host.clone(), engine: engine.clone(), closure }) as Box<dyn Function>)
    };
    scripted.functions = declared.closures.into_iter().map(bind).collect();
    // A policy that matches nothing must not go unnoticed.
    for (selector, function) in scripted.policies.iter().filter(|(selector, _)| !selector.terms().is_empty())
    {
        if !project.releases.iter().any(|release| selector.selects(release)) {
            let warning =
                Diagnostic::new(format!("this policy has no effect: no release matches `{selector}`"));
            log::warn(&warning.at(scripted.functions[function].place()));
        }
    }
    project.scripts.push(host.shared.keep_code(scripted));
    Ok(())
}

fn overwritten_name(task: &Node) -> Option<Diagnostic> {
    let label = task.get("labels")?.get("name").filter(|label| label.as_text() != task.text("name"))?;
    Some(
        Diagnostic::new("the label `name` is always the task's own name")
            .at(&label.span)
            .help("give the label another key"),
    )
}

/// Several declarations of one namespace add up.
fn namespaces(specs: &[Node], file: &Arc<StateFile>) -> Vec<Namespace> {
    let mut all = indexmap::IndexMap::new();
    for spec in specs {
        let (name, context) = (spec.text("name").unwrap_or_default(), spec.text("kubeContext"));
        let namespace = all.entry((name, context)).or_insert_with(|| Namespace {
            name: name.into(),
            context: context.map(str::to_owned),
            labels: BTreeMap::new(),
            annotations: BTreeMap::new(),
            span: spec.span_of("name").clone(),
            file: file.clone(),
        });
        namespace.labels.extend(pairs(spec, "labels"));
        namespace.annotations.extend(pairs(spec, "annotations"));
    }
    all.into_values().collect()
}

fn external(spec: &Node, file: &Arc<StateFile>) -> Result<External> {
    const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
    let mut address = Node::new(Value::map([("chart", "external")]), &spec.span);
    for key in ["name", "namespace", "kubeContext"] {
        spec.get(key).into_iter().for_each(|value| address.insert(key, value.clone()));
    }
    let mut release = Release::new(address, file.clone())?;
    // `--namespace` moves the project's own releases, and no others.
    release.id.namespace = spec.text("namespace").unwrap_or_default().into();
    release.spec.insert("namespace", Node::new(release.id.namespace.as_str(), &spec.span));
    let seconds = release.number("timeout").filter(|seconds| *seconds > 0);
    let by_default = seconds.map_or(DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.unsigned_abs()));
    Ok(External {
        release: release.into(),
        names_context: spec.text("kubeContext").is_some(),
        version: spec.text("version").unwrap_or_default().into(),
        timeout: timeout_of(spec)?.unwrap_or(by_default),
        scope: file.scope.clone(),
    })
}

fn task(spec: &Node, function: usize, releases_before: usize, file: &Arc<StateFile>) -> Task {
    let name = spec.text("name").unwrap_or_default().to_owned();
    Task {
        context: file
            .spec
            .text("kubeContext")
            .or(spec.text("kubeContext"))
            .unwrap_or(file.kube_context())
            .into(),
        labels: pairs(spec, "labels").chain([("name".into(), name.clone())]).collect(),
        name,
        has_namesake: false,
        needs: Need::all_of(spec),
        placeholder: spec.get("placeholder").map(Node::to_value),
        releases_before,
        function,
        span: spec.span_of("name").clone(),
        file: file.clone(),
    }
}
