//! `rrun.yaml`: the libraries that a project or a library names.

use std::path::Path;

use super::{Permission, STANDARD};
use crate::diagnostic::{Diagnostic, Result, Source, Span};
use crate::model::shape::{Record, Shape};
use crate::paths;
use crate::semver::Version;
use crate::yaml::{self, Dialect, Node};

pub const FILE_NAME: &str = "rrun.yaml";
const FORMAT: &str = "1";

const MANIFEST: Record = Record {
    name: FILE_NAME,
    fields: &[&[
        ("version", Shape::Text),
        ("minRrunVersion", Shape::Text),
        ("entry", Shape::Text),
        ("missingEnvironment", Shape::OneOf(&["inherit", "skip", "fail"])),
        ("libraries", Shape::MapOf(&Shape::Record(&ENTRY))),
    ]],
};

const ENTRY: Record = Record {
    name: "a library",
    fields: &[&[
        ("git", Shape::Text),
        ("ref", Shape::Text),
        ("path", Shape::Text),
        ("dir", Shape::Text),
        ("allow", Shape::List(&Shape::OneOf(Permission::NAMES))),
    ]],
};

pub struct Entry {
    pub name: String,
    pub origin: Origin,
    pub dir: String,
    pub allow: Option<Vec<Permission>>,
    pub span: Span,
}

pub enum Origin {
    Git { url: String, reference: String },
    Path(String),
}

/// The entries of the manifest in `dir`, if it has one. `owner` is what errors call the folder.
pub fn read(dir: &Path, owner: &str) -> Result<Vec<Entry>> {
    checked(dir, owner)?.iter().flat_map(|manifest| manifest.entries_of("libraries")).map(entry).collect()
}

/// The script or helmfile that the manifest in `dir` names for commands that name none.
pub fn entry_file(dir: &Path) -> Result<Option<String>> {
    let Some(manifest) = checked(dir, "this project")? else { return Ok(None) };
    match manifest.text("entry") {
        Some(name) if !paths::join(dir, name).exists() => {
            Err(Diagnostic::new(format!("the entry `{name}` does not exist")).at(manifest.span_of("entry")))
        }
        name => Ok(name.map(str::to_owned)),
    }
}

/// A top-level text of the nearest manifest.
pub fn setting(dir: &Path, key: &str) -> Result<Option<String>> {
    let manifest = nearest(dir).map(|dir| checked(dir, "this project")).transpose()?.flatten();
    Ok(manifest.and_then(|manifest| manifest.text(key).map(str::to_owned)))
}

/// The folder of the manifest in `dir` or above it, within one git repository.
pub fn nearest(dir: &Path) -> Option<&Path> {
    let has_manifest = |dir: &Path| dir.join(FILE_NAME).is_file();
    dir.ancestors().find(|dir| has_manifest(dir) || dir.join(".git").exists()).filter(|dir| has_manifest(dir))
}

fn checked(dir: &Path, owner: &str) -> Result<Option<Node>> {
    let path = dir.join(FILE_NAME);
    if !path.is_file() {
        return Ok(None);
    }
    let Some(document) = document(&path)? else { return Ok(None) };
    // First, since a file for a later rrun may well have keys that this one does not know.
    check_rrun_version(&document, owner)?;
    check_format(&document, FORMAT)?;
    MANIFEST.check(&document).map(Some)
}

pub fn document(path: &Path) -> Result<Option<Node>> {
    let documents = yaml::parse_documents(&Source::read(path)?.whole(), Dialect::Helmfile)?;
    let mut documents = documents.into_iter().filter(|document| !document.is_null());
    match (documents.next(), documents.next()) {
        (_, Some(second)) => {
            Err(Diagnostic::new(format!("{} must be one document", paths::show(path))).at(&second.span))
        }
        (first, None) => Ok(first),
    }
}

pub fn check_format(document: &Node, known: &str) -> Result<()> {
    match document.text("version") {
        Some(version) if version != known => Err(Diagnostic::new(format!(
            "this file has the format {version}, but this rrun reads only {known}"
        ))
        .at(document.span_of("version"))
        .help("`version` is that of the file's format; a later one needs a later rrun")),
        _ => Ok(()),
    }
}

fn check_rrun_version(document: &Node, owner: &str) -> Result<()> {
    const OWN: &str = env!("CARGO_PKG_VERSION");
    let Some(text) = document.text("minRrunVersion") else { return Ok(()) };
    let problem = match Version::parse(text) {
        None => format!("`{text}` is not a version such as {OWN}"),
        least if least > Version::parse(OWN) => {
            format!("{owner} needs rrun {text} or later, but this is {OWN}")
        }
        _ => return Ok(()),
    };
    Err(Diagnostic::new(problem).at(document.span_of("minRrunVersion")))
}

fn entry(entry: &yaml::Entry) -> Result<Entry> {
    let (name, spec) = (entry.key.to_string(), &entry.value);
    let refuse =
        |problem: &str| Diagnostic::new(format!("the library `{name}` {problem}")).at(&entry.key_span);
    if name == STANDARD {
        return Err(refuse("has the name of the standard library"));
    }
    if !is_name(&name) {
        return Err(refuse("needs a name of letters, digits, `-` and `_`"));
    }
    let origin = match (spec.text("git"), spec.text("ref"), spec.text("path")) {
        (Some(url), reference, None) => {
            Origin::Git { url: url.into(), reference: reference.unwrap_or("HEAD").into() }
        }
        (None, None, Some(path)) => Origin::Path(path.into()),
        (None, Some(_), Some(_)) => return Err(refuse("has a `ref`, which goes only with `git`")),
        _ => return Err(refuse("needs either `git` or `path`")),
    };
    let dir = spec.text("dir").unwrap_or_default();
    if dir.starts_with('/') || paths::join(Path::new(""), dir).starts_with("..") {
        return Err(refuse("has a `dir` that leads out of it"));
    }
    let allow = spec
        .get("allow")
        .map(|_| spec.texts("allow").iter().filter_map(|name| Permission::parse(name)).collect());
    Ok(Entry { name, origin, dir: dir.into(), allow, span: entry.key_span.clone() })
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
}
