//! Kubernetes objects that a hook or a manifest set names by a file, a folder, a URL or a kustomization.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value as Json;
use walkdir::WalkDir;

use crate::diagnostic::{Diagnostic, Locate, Result, Source};
use crate::model::{Release, StateFile};
use crate::object::{self, Document, ObjectId};
use crate::process::{Command, tools};
use crate::yaml::Node;
use crate::{cluster, fetch, paths};

/// Reads the objects as they stand: nothing in them is a template.
pub fn read(name: &str, dir: &Path) -> Result<Vec<Json>> {
    read_at_depth(name, dir, false)
}

fn read_at_depth(name: &str, dir: &Path, recursive: bool) -> Result<Vec<Json>> {
    let mut objects = Vec::new();
    if name.starts_with("http://") || name.starts_with("https://") {
        let shown = fetch::http::show(name);
        objects = cluster::parse_objects(&Source::decode(Path::new(&shown), &fetch::http::get(name)?)?)?;
    } else {
        let found = paths::glob(dir, name)?;
        if found.is_empty() {
            return Err(Diagnostic::new(format!("{} does not exist", paths::show(&paths::join(dir, name)))));
        }
        for path in found {
            check_folder(&path, recursive)?;
            objects.extend(cluster::read_objects(&path, recursive)?);
        }
    }
    if objects.is_empty() {
        return Err(Diagnostic::new(format!("`{}` holds no objects", fetch::http::show(name))));
    }
    Ok(objects)
}

/// Refuses a folder with objects in a file that reading it would pass over.
pub fn check_folder(folder: &Path, recursive: bool) -> Result<()> {
    if !folder.is_dir() {
        return Ok(());
    }
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    let taken: BTreeSet<_> =
        cluster::manifest_files(folder, recursive)?.iter().map(|file| real(file)).collect();
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let mut files = walk
        .filter_entry(|entry| entry.file_name() != ".git")
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let is_left_out = |path: &Path| {
        !taken.contains(&real(path))
            && Source::read(path).is_ok_and(|file| object::is_manifest(path, file.text.as_bytes()))
    };
    let Some(file) = files.find(|entry| is_left_out(entry.path())) else { return Ok(()) };
    let depth =
        if recursive { "links to folders are not followed" } else { "those of its subfolders are not" };
    Err(Diagnostic::new(format!("{} holds Kubernetes objects, but would be left out", paths::show(file.path())))
        .note(format!("the .yaml, .yml and .json files of a folder are read, and {depth}"))
        .help("rename or move the file, or name just the files that you want with a pattern such as `folder/*.yaml`"))
}

pub fn kustomized(name: &str, file: &StateFile) -> Result<Vec<Json>> {
    let command = match (tools::find(file.kustomize_binary()), tools::locate("kubectl")) {
        (Err(_), Some(kubectl)) => Command::new(kubectl).arg("kustomize"),
        (kustomize, _) => Command::new(kustomize?).arg("build"),
    };
    let built = command.args(["--", name]).dir(&file.dir).run()?;
    cluster::parse_objects(&Source::new(format!("{name}, built"), built.stdout_text()))
}

/// The paths from which a manifest set reads.
pub fn named_paths(release: &Release) -> Vec<String> {
    let source = release.spec.get(Release::MANIFESTS_KEY);
    source.iter().flat_map(|source| [source.texts("files"), source.texts("kustomize")]).flatten().collect()
}

/// The objects of a manifest set.
pub fn load(release: &Release) -> Result<Vec<Document>> {
    let Some(source) = release.spec.get(Release::MANIFESTS_KEY) else { return Ok(vec![]) };
    let (mut documents, mut seen) = (Vec::new(), BTreeSet::new());
    for (key, entry) in ["files", "kustomize", "objects"]
        .into_iter()
        .flat_map(|key| source.items_of(key).iter().map(move |entry| (key, entry)))
    {
        let name = entry.as_text().unwrap_or(key);
        let objects = match key {
            "files" if is_kustomization(&paths::join(&release.file.dir, name)) => {
                Err(Diagnostic::new(format!("`{name}` is a kustomization"))
                    .help("name it in `kustomize`, not in `files`"))
            }
            "files" => read_at_depth(name, &release.file.dir, true),
            "kustomize" => kustomized(name, &release.file),
            _ => written(entry),
        };
        for object in objects.at(&entry.span)? {
            let id = ObjectId::of(&object, &release.id.namespace);
            if !seen.insert(id.clone()) {
                return Err(
                    Diagnostic::new(format!("{id} is in `{}` twice", release.id.name)).at(&entry.span)
                );
            }
            documents.push(Document::new(&format!("manifests/{}", fetch::http::show(name)), object));
        }
    }
    Ok(documents)
}

/// Names a source that holds nothing, as when a generator has failed or a folder has moved.
pub fn empty_input(release: &Release, objects: &[Json]) -> Option<String> {
    let source = release.spec.get(Release::MANIFESTS_KEY)?;
    let is_empty = |key: &&str| source.get(key).is_some() && source.items_of(key).is_empty();
    let list = ["files", "kustomize"].into_iter().find(is_empty).map(|key| format!("its `{key}`"));
    let named =
        source.texts("files").into_iter().flat_map(|name| paths::glob(&release.file.dir, &name)).flatten();
    let mut files = named.flat_map(|path| cluster::manifest_files(&path, true)).flatten();
    let file = files.find(|file| cluster::read_objects(file, false).is_ok_and(|objects| objects.is_empty()));
    list.or(file.map(|file| paths::show(&file))).or(objects.is_empty().then(|| "the manifest set".into()))
}

fn is_kustomization(folder: &Path) -> bool {
    ["kustomization.yaml", "kustomization.yml", "Kustomization"]
        .iter()
        .any(|name| folder.join(name).is_file())
}

fn written(entry: &Node) -> Result<Vec<Json>> {
    let object = entry.to_value().to_json();
    let missing = cluster::missing_field(&object)
        .map(|field| Diagnostic::new(format!("this object needs `{field}`, as text")));
    missing.map_or(Ok(vec![object]), Err)
}
