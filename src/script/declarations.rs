//! What a script's top level has declared so far, and how that becomes the project.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rhai::{Engine, FnPtr};

use super::api::pairs;
use super::closure::Closure;
use super::permissions::Guard;
use super::{Host, convert, release_view};
use crate::diagnostic::{Diagnostic, Locate, Result, closest};
use crate::helmfile::{self, Effects, ScriptFile};
use crate::hooks::{Phase, Scripted};
use crate::model::{Namespace, Need, Order, Project, Release, Selector, StateFile, Task, Transformed};
use crate::sync::lock;
use crate::yaml::Node;
use crate::{log, paths};

#[derive(Default)]
pub struct Declarations {
    pub file: ScriptFile,
    pub has_loaded_helmfile: bool,
    /// The environment policy, and whether it is for all files.
    pub policy: Option<(Closure, bool)>,
    pub releases: Vec<Declared>,
    pub transforms: Vec<(Selector, Closure)>,
    /// Each task's checked options, its function's number, and how many releases came before it.
    pub tasks: Vec<(Node, usize, usize)>,
    pub namespaces: Vec<Namespace>,
    /// The selectors that the top level has given to `releases()`.
    pub listed_by: Vec<Selector>,
    /// For [`Project::empty_inputs`]. The loader's project is locked while an environment policy runs.
    pub empty_inputs: Vec<String>,
    pub scripted: Scripted,
    pub closures: Vec<Closure>,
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

    /// Keeps a function for the run, and returns its number.
    pub fn keep(&mut self, closure: Closure) -> usize {
        self.closures.push(closure);
        self.closures.len() - 1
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
                new.insert(lock(&host.declarations).file.build(dir, &lock(&host.loader))?).clone()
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
    let (mut files, effects) = (Files::default(), Effects::new(&host.inputs));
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
    if !result.is_map() {
        return Err(Diagnostic::new(format!(
            "a transform must return the release, but this gives {}",
            convert::kind(&result)
        ))
        .help("end it with the release: |r| { r.wait = true; r }"));
    }
    let mut keep = |function: &FnPtr| Ok(lock(&host.declarations).keep(closure.beside(function)?));
    let mut changed = release_view::transformed(
        release,
        &convert::to_node(&result, &closure.span, &mut keep)?,
        &closure.dir,
    )?;
    if let Some(guard) = Guard::of(host, closure.owner(host), &release.file.dir) {
        guard.change(release, &changed)?;
    }
    changed.overridden = release.overridden.clone();
    if host.inputs.is_traced {
        let step = Transformed { by: closure.span.clone(), before: release.spec.clone() };
        changed.transforms = [&release.transforms[..], &[step]].concat();
    }
    Ok(changed)
}

/// Adds the settled declarations to the project, and returns the code for the run.
pub fn finish(host: &Host, project: &mut Project) -> Result<(Scripted, Vec<Closure>)> {
    let script = lock(&host.declarations).file.path.clone();
    let mut files = Files::default();
    let main = files.get(host, paths::parent(&script))?;
    let releases: Vec<_> = lock(&host.declarations).resolved().cloned().collect();
    for release in releases {
        // Repositories and environments may have been declared since the release was resolved.
        project.releases.push(match release.file.path == script {
            true => Arc::new(Release {
                transforms: release.transforms.clone(),
                overridden: release.overridden.clone(),
                ..Release::new(release.spec.clone(), files.get(host, &release.file.dir)?)?
            }),
            false => release,
        });
    }
    let mut declarations = lock(&host.declarations);
    declarations.releases =
        project.releases.iter().map(|release| Declared::Resolved(release.clone(), 0)).collect();
    project.tasks = declarations
        .tasks
        .iter()
        .map(|(spec, function, before)| Arc::new(task(spec, *function, *before, &main)))
        .collect();
    project.namespaces = std::mem::take(&mut declarations.namespaces);
    declarations.empty_inputs.drain(..).for_each(|input| project.note_empty(input));
    project.patch_selectors =
        declarations.scripted.patches.iter().map(|patch| patch.selector.clone()).collect();
    project.orders.extend(files.0.values().cloned().map(Order::File));
    project.files.extend(files.0.into_values());

    let closures = std::mem::take(&mut declarations.closures);
    let scripted = Scripted { file: Some(main), ..std::mem::take(&mut declarations.scripted) };
    let mut selectors = std::mem::take(&mut declarations.listed_by);
    selectors
        .extend(scripted.ignored.iter().map(|(selector, _)| selector).chain(&scripted.protected).cloned());
    let hooks = scripted.hooks.iter().map(|hook| (&hook.selector, &closures[hook.function]));
    let on_objects = scripted.patches.iter().chain(&scripted.policies);
    let hooks = hooks.chain(on_objects.map(|hook| (&hook.selector, &closures[hook.function])));
    for (selector, closure) in
        hooks.chain(declarations.transforms.iter().map(|(selector, closure)| (selector, closure)))
    {
        project.conflicts.extend(likely_typo(selector, project).map(|typo| typo.at(&closure.span)));
        selectors.push(selector.clone());
    }
    for selector in &selectors {
        let releases = project.releases.iter();
        project
            .conflicts
            .extend(releases.filter_map(|release| release.label_conflict(std::slice::from_ref(selector))));
    }
    for (spec, ..) in &declarations.tasks {
        let label = spec.get("labels").and_then(|labels| labels.get("name"));
        project.conflicts.extend(label.filter(|label| label.as_text() != spec.text("name")).map(|label| {
            Diagnostic::new("the label `name` is always the task's own name")
                .at(&label.span)
                .help("give the label another key")
        }));
    }
    // A policy that matches nothing must not go unnoticed.
    for policy in scripted.policies.iter().filter(|policy| !policy.selector.to_string().is_empty()) {
        if !project.releases.iter().any(|release| policy.selector.matches(&release.labels)) {
            let warning = Diagnostic::new(format!(
                "this policy has no effect: no release matches `{}`",
                policy.selector
            ));
            log::warn(&warning.at(&closures[policy.function].span));
        }
    }
    Ok((scripted, closures))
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
        needs: Need::all_of(spec),
        placeholder: spec.get("placeholder").map(Node::to_value),
        releases_before,
        function,
        span: spec.span_of("name").clone(),
        file: file.clone(),
    }
}

/// A selector may rightly match nothing in some environment, so only one that is a slip away from a label counts.
fn likely_typo(selector: &Selector, project: &Project) -> Option<Diagnostic> {
    let labels = || {
        let of_tasks = project.tasks.iter().map(|task| &task.labels);
        project.releases.iter().map(|release| &release.labels).chain(of_tasks)
    };
    // What it means may be in a file that this run has not read.
    if !project.left_out.is_empty() {
        return None;
    }
    selector.terms().iter().find_map(|term| {
        let values = labels().filter_map(|labels| labels.get(&term.key));
        let (missing, close) = match values.clone().next() {
            None => {
                (term.key.clone(), closest(&term.key, labels().flat_map(|labels| labels.keys()))?.clone())
            }
            Some(_) if values.clone().any(|value| *value == term.value) => return None,
            Some(_) => {
                let close = values.filter(|value| is_slip(&term.value, value)).min()?;
                (format!("{}={}", term.key, term.value), format!("{}={close}", term.key))
            }
        };
        Some(
            Diagnostic::new(format!("no release has the label `{missing}` of the selector `{selector}`"))
                .help(format!("did you mean `{close}`?"))
                .help("if only some environments have that label, put this call under an `if`"),
        )
    })
}

/// Names such as `db-1` and `db-2`, or `api` and `app`, are close on purpose.
fn is_slip(written: &str, known: &str) -> bool {
    let letters = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    let is_substitution = written.len() == known.len() && strsim::hamming(written, known) == Ok(1);
    strsim::damerau_levenshtein(written, known) == 1
        && letters(written) != letters(known)
        && !(is_substitution && written.len() < 5)
}
