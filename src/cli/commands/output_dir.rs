//! `template --output-dir`: which folder each release and namespace gets.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use lazy_regex::regex;
use walkdir::WalkDir;

use super::output_paths::{PathTemplate, check_no_input_is_overwritten};
use super::template::{namespace_text, render};
use crate::cli::flags::Global;
use crate::cli::output;
use crate::diagnostic::{self, Diagnostic, Result};
use crate::gitops::folder::{Output, Update};
use crate::model::{Namespace, Release, StateFile};
use crate::process::scratch;
use crate::render::digest;
use crate::run::{Run, RunRelease};
use crate::yaml::Node;
use crate::{disk, execute, object, paths};

const DEFAULT_DIR: &str =
    "{{ .OutputDir }}/{{ .State.BaseName }}-{{ .State.AbsPathSHA1 }}-{{ .Release.Name }}";

pub struct OutputDir<'a> {
    run: &'a Arc<Run>,
    template: PathTemplate<'a>,
    folders: HashMap<usize, PathBuf>,
    scope: String,
}

impl<'a> OutputDir<'a> {
    pub fn new(
        run: &'a Arc<Run>,
        global: &Global,
        dir: Option<&'a str>,
        text: Option<&'a str>,
    ) -> Result<Self> {
        let template = PathTemplate {
            flag: "--output-dir-template",
            text: text.unwrap_or(DEFAULT_DIR),
            output_dir: dir.unwrap_or_default(),
        };
        let entry = global.entry_path().as_deref().map(paths::in_checkout).unwrap_or_default();
        let layout = template.variable_part();
        let flags =
            format!("{:?}", (&global.namespace, &global.kube_context, &run.services.helms.flags().show_only));
        let scope =
            format!("{} -e {} ({})", entry.display(), global.environment(), &digest([layout, &flags])[..8]);
        Ok(Self { run, folders: template.render_all(run, text.is_none())?, template, scope })
    }

    /// Under `--keep-going`, a release that fails keeps the files that it has.
    pub fn fill(&self, namespaces: &[&Namespace], skip_crds: bool) -> Result<()> {
        let (run, mut outputs) = (self.run, Vec::new());
        let work = move |mut item: RunRelease| {
            // Helm's own files could be read by anyone.
            let private = scratch::folder()?;
            render(&mut item, Some(private.path()))?;
            files_in(private.path(), skip_crds)
        };
        let rendered = execute::inspect(run, false, work, |index, files| {
            let release = &run.project.releases[index];
            outputs.push(self.output(release, release.id.to_string(), &self.folders[&index], files));
        });
        if rendered.is_err() && (!run.settings.keep_going || crate::process::interrupted().is_some()) {
            return rendered;
        }
        for namespace in namespaces {
            for stand_in in stand_ins(run, namespace)? {
                let files = [("namespace.yaml".into(), namespace_text(namespace))].into();
                let folder = self.template.render(run, &stand_in, vec![])?;
                outputs.push(self.output(&stand_in, owner_of(namespace), &folder, files));
            }
        }
        check_no_input_is_overwritten(
            run,
            outputs.iter().flat_map(|one| one.files.keys().map(|file| one.root.join(file))),
        )?;
        let is_whole = !run.settings.has_selector && run.project.left_out.is_empty();
        let is_gone = |owner: &str| {
            let mut selected =
                run.plan.releases().filter(|(_, release)| release.id.to_string() == owner).peekable();
            if selected.peek().is_some() { selected.all(|(_, release)| !release.installed) } else { is_whole }
        };
        let update = Update { scope: &self.scope, is_gone: &is_gone, write: &output::write };
        diagnostic::both(rendered, update.carry_out(&outputs))
    }

    fn output(
        &self,
        release: &Release,
        owner: String,
        folder: &Path,
        files: BTreeMap<PathBuf, String>,
    ) -> Output {
        let shared = paths::join(release.file.working_dir(), self.template.fixed_part());
        let root = if folder.starts_with(&shared) { shared } else { folder.into() };
        let files = files
            .into_iter()
            .map(|(file, text)| (paths::relative(&folder.join(file), &root), text))
            .collect();
        Output { root, owner, files }
    }
}

impl PathTemplate<'_> {
    /// The folder that all of its paths are in.
    fn fixed_part(&self) -> String {
        let start = &self.text[..self.text.len() - self.variable_part().len()];
        regex!(r"\{\{-?\s*\.OutputDir\s*-?\}\}").replace_all(start, regex::NoExpand(self.output_dir)).into()
    }

    fn variable_part(&self) -> &str {
        let fixed = regex!(r"^((\{\{-?\s*\.OutputDir\s*-?\}\}|[^{/])*(/|$))*").find(self.text);
        &self.text[fixed.map_or(0, |fixed| fixed.end())..]
    }
}

fn owner_of(namespace: &Namespace) -> String {
    format!("namespace {}", namespace.name)
}

/// A namespace gets the folder that a release named `namespace-NAME` in it would get, in each context that uses it.
fn stand_ins(run: &Run, namespace: &Namespace) -> Result<Vec<Release>> {
    let text = |text: &str| Node::new(text, &namespace.span);
    let users =
        run.plan.releases().map(|(_, release)| release).filter(|release| namespace.is_used_by(release));
    let mut models: Vec<_> =
        users.unique_by(|release| &release.id.context).map(|one| (one.spec.clone(), &one.file)).collect();
    if models.is_empty() {
        models.push((Node::map(vec![], &namespace.span), &namespace.file));
    }
    let stand_in = |(mut spec, file): (Node, &Arc<StateFile>)| {
        spec.insert("name", text(&format!("namespace-{}", namespace.name)));
        spec.insert("namespace", text(&namespace.name));
        spec.insert("chart", text("namespace"));
        namespace.context.iter().for_each(|context| spec.insert("kubeContext", text(context)));
        Release::new(spec, file.clone())
    };
    models.into_iter().map(stand_in).collect()
}

fn files_in(folder: &Path, skip_crds: bool) -> Result<BTreeMap<PathBuf, String>> {
    let mut files = BTreeMap::new();
    for entry in WalkDir::new(folder) {
        let entry = entry.map_err(|error| Diagnostic::walk(folder, &error))?;
        if entry.file_type().is_file() {
            let text = String::from_utf8_lossy(&disk::read(entry.path())?).into_owned();
            let text = if skip_crds { object::without_crds(&text) } else { text };
            if !skip_crds || !object::split(&text).is_empty() {
                files.insert(paths::relative(entry.path(), folder), text);
            }
        }
    }
    Ok(files)
}
