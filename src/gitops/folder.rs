//! Keeps an output folder to what the project renders now, and removes only files that rrun has written there.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Diagnostic, Result, Source};
use crate::{disk, log, paths};

/// Without an ending, so that Argo CD, Flux and kubectl do not take it for a manifest.
const LIST_NAME: &str = ".rrun-files";
const VERSION: u32 = 1;

/// The files of one release or namespace, by their paths from `root`.
pub struct Output {
    pub root: PathBuf,
    pub owner: String,
    pub files: BTreeMap<PathBuf, String>,
}

/// What rrun has written below one folder: by scope, and then by owner.
#[derive(Serialize, Deserialize)]
struct List {
    version: u32,
    files: BTreeMap<String, BTreeMap<String, BTreeSet<PathBuf>>>,
}

pub struct Update<'a> {
    /// Tells this project, environment and layout from others that write into the same folder.
    pub scope: &'a str,
    /// Whether the files of an owner that has no output now are to go.
    pub is_gone: &'a dyn Fn(&str) -> bool,
    pub write: &'a dyn Fn(&Path, &str) -> Result<()>,
}

impl Update<'_> {
    /// Writes nothing if one owner would overwrite another's file.
    pub fn carry_out(&self, outputs: &[Output]) -> Result<()> {
        let roots: BTreeSet<_> = outputs.iter().map(|output| &output.root).collect();
        let lists =
            roots.into_iter().map(|root| Ok((root, List::read(root)?))).collect::<Result<Vec<_>>>()?;
        let mut taken = BTreeMap::new();
        for (root, list) in &lists {
            let owners = list.files.get(self.scope).into_iter().flatten();
            for (owner, files) in owners.filter(|(owner, _)| self.stays(owner, outputs)) {
                taken.extend(files.iter().map(|file| (root.join(file), (owner, None))));
            }
        }
        for Output { root, owner, files } in outputs {
            for (file, text) in files {
                let before = taken.insert(root.join(file), (owner, Some(text)));
                if let Some((other, _)) = before.filter(|(_, theirs)| *theirs != Some(text)) {
                    let shown = paths::show(&root.join(file));
                    return Err(Diagnostic::new(format!("`{other}` and `{owner}` would both be written to {shown}"))
                        .help("put {{ .Release.Name }}, {{ .Release.Namespace }} or {{ .Release.KubeContext }} into --output-dir-template"));
                }
            }
        }
        lists.into_iter().try_for_each(|(root, list)| self.update(root, list, outputs))
    }

    fn stays(&self, owner: &str, outputs: &[Output]) -> bool {
        !(self.is_gone)(owner) && outputs.iter().all(|output| output.owner != owner)
    }

    fn update(&self, root: &Path, mut list: List, outputs: &[Output]) -> Result<()> {
        let before = list.all();
        let own = list.files.entry(self.scope.into()).or_default();
        own.retain(|owner, _| self.stays(owner, outputs));
        let outputs = outputs.iter().filter(|output| output.root == root);
        for Output { owner, files, .. } in outputs.clone() {
            own.entry(owner.clone()).or_default().extend(files.keys().cloned());
        }
        // In this order, a run that is cut short leaves no file of rrun's that the list lacks.
        before.difference(&list.all()).try_for_each(|file| remove(root, file))?;
        disk::write(&root.join(LIST_NAME), format!("{:#}\n", serde_json::json!(list)))?;
        outputs
            .flat_map(|output| &output.files)
            .try_for_each(|(file, text)| (self.write)(&root.join(file), text))
    }
}

impl List {
    fn read(root: &Path) -> Result<Self> {
        let path = root.join(LIST_NAME);
        if !paths::exists(&path)? {
            return Ok(Self { version: VERSION, files: BTreeMap::new() });
        }
        let refuse = |why: String| {
            Diagnostic::new(format!(
                "cannot tell from {} which files rrun has written: {why}",
                paths::show(&path)
            ))
            .help("delete it, and with it the files in that folder that are no longer rendered")
        };
        let list: Self =
            serde_json::from_str(&Source::read(&path)?.text).map_err(|error| refuse(error.to_string()))?;
        let leads_out = |file: &PathBuf| file.components().any(|part| !matches!(part, Component::Normal(_)));
        match (list.version, list.all().into_iter().find(leads_out)) {
            (VERSION, None) => Ok(list),
            (VERSION, Some(file)) => Err(refuse(format!("`{}` is not inside the folder", file.display()))),
            (later, _) => {
                Err(refuse(format!("it has version {later}, and this rrun reads version {VERSION}")))
            }
        }
    }

    fn all(&self) -> BTreeSet<PathBuf> {
        self.files.values().flat_map(BTreeMap::values).flatten().cloned().collect()
    }
}

/// Also the folders that this leaves empty. A link that someone has put in the way is not followed.
fn remove(root: &Path, file: &Path) -> Result<()> {
    let (path, steps) = (root.join(file), || file.ancestors().filter(|step| !step.as_os_str().is_empty()));
    if !path.is_file() || steps().any(|step| root.join(step).is_symlink()) {
        return Ok(());
    }
    disk::removed(&path, fs::remove_file(&path))?;
    log::info(format!("removed {}", paths::show(&path)));
    steps().skip(1).take_while(|folder| fs::remove_dir(root.join(folder)).is_ok()).for_each(drop);
    Ok(())
}
