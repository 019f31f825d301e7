//! A chart's files in memory, from a folder or an archive and back.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use walkdir::WalkDir;

use super::ignore::Ignore;
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::yaml::{self, Dialect, Node};
use crate::{disk, paths};

/// Well above what helm itself loads.
const MAX_BYTES: u64 = 512 << 20;
/// How many levels of subcharts are opened.
pub const MAX_NESTING: usize = 16;

/// By their paths inside the chart.
#[derive(Clone, Default, PartialEq)]
pub struct Files(pub BTreeMap<String, Vec<u8>>);

pub struct Metadata {
    pub name: String,
    pub version: String,
}

/// Files by their paths inside the chart, in the order in which helm reads them.
pub type Listing = Vec<(String, Vec<u8>)>;

pub fn list(path: &Path) -> Result<Listing> {
    if path.is_dir() { list_folder(path) } else { list_archive_at(path, None) }
}

/// Symbolic links are followed, as helm does.
fn list_folder(root: &Path) -> Result<Listing> {
    let ignore = Ignore::parse(&fs::read_to_string(root.join(".helmignore")).unwrap_or_default());
    let name = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_string_lossy().into_owned();
    let is_ignored = |path: &Path, is_folder| ignore.covers(&name(path), is_folder) || path.ends_with(".git");
    let mut files = Listing::new();
    let walk = WalkDir::new(root).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| !is_ignored(entry.path(), entry.file_type().is_dir())) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => {
                files.push((name(entry.path()), disk::read(entry.path())?))
            }
            // A broken or looping link fails before the filter sees it.
            Err(error)
                if error.path().is_none_or(|path| path == root || !is_ignored(path, path.is_dir())) =>
            {
                return Err(Diagnostic::walk(root, &error));
            }
            _ => {}
        }
    }
    Ok(files)
}

fn list_archive_at(path: &Path, only: Option<&str>) -> Result<Listing> {
    File::open(path)
        .and_then(|file| list_archive(file, only))
        .map_err(|error| Diagnostic::io("unpack", path, &error))
}

/// The files in a chart archive's top folder: all, or `only` one.
pub fn list_archive(archive: impl Read, only: Option<&str>) -> io::Result<Listing> {
    let mut files = Listing::new();
    for entry in tar::Archive::new(MultiGzDecoder::new(archive).take(2 * MAX_BYTES)).entries()? {
        let mut entry = entry?;
        if entry.raw_file_position().saturating_add(entry.size()) > MAX_BYTES {
            return Err(io::Error::other(format!("it holds more than {} MiB", MAX_BYTES >> 20)));
        }
        let path = entry.path()?.into_owned();
        if !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(io::Error::other(format!("`{}` leads out of the chart", path.display())));
        }
        let name = path.iter().skip(1).collect::<PathBuf>().to_string_lossy().into_owned();
        if entry.header().entry_type().is_file() && !name.is_empty() && only.is_none_or(|only| only == name) {
            let mut content = Vec::new();
            entry.read_to_end(&mut content)?;
            files.push((name, content));
            if only.is_some() {
                break;
            }
        }
    }
    Ok(files)
}

impl Files {
    pub fn read(path: &Path) -> Result<Self> {
        list(path).map(|files| Self(files.into_iter().collect()))
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        self.0.iter().try_for_each(|(name, content)| disk::write(&folder.join(name), content))
    }

    /// For a chart that holds rendered values.
    pub fn write_private(&self, folder: &Path) -> Result<()> {
        self.0.iter().try_for_each(|(name, content)| disk::write_private(&folder.join(name), content))
    }

    /// An archive whose bytes depend on the files alone.
    pub fn pack(&self) -> Result<Vec<u8>> {
        let top = self.metadata()?.name;
        let pack = || {
            let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
            for (name, content) in &self.0 {
                let mut header = tar::Header::new_gnu();
                header.set_mode(0o644);
                header.set_size(content.len() as u64);
                archive.append_data(&mut header, format!("{top}/{name}"), content.as_slice())?;
            }
            archive.into_inner()?.finish()
        };
        pack().map_err(|error| Diagnostic::new(format!("cannot pack the chart `{top}`: {error}")))
    }

    pub fn document(&self, name: &str) -> Result<Option<Node>> {
        self.0.get(name).map(|bytes| parse(Path::new(name), bytes)).transpose()
    }

    pub fn metadata(&self) -> Result<Metadata> {
        Metadata::of(
            &self.document("Chart.yaml")?.ok_or_else(|| Diagnostic::new("the chart has no Chart.yaml"))?,
        )
    }
}

impl Metadata {
    fn of(document: &Node) -> Result<Self> {
        // Both become parts of file names.
        let field = |key| match document.text(key) {
            Some(text) if !text.contains('/') && text != ".." && text != "." => Ok(text.to_owned()),
            _ => Err(Diagnostic::new(format!("Chart.yaml has no valid `{key}`")).at(document.span_of(key))),
        };
        Ok(Self { name: field("name")?, version: field("version")? })
    }

    pub fn archive_name(&self) -> String {
        format!("{}-{}.tgz", self.name, self.version)
    }
}

/// The name and version of the chart in a folder or an archive.
pub fn metadata(chart: &Path) -> Result<Metadata> {
    let path = chart.join("Chart.yaml");
    if chart.is_dir() {
        return Metadata::of(&parse(&path, &disk::read(&path)?)?);
    }
    let files = list_archive_at(chart, Some("Chart.yaml"))?;
    let (_, bytes) =
        files.first().ok_or_else(|| Diagnostic::new(format!("{} holds no chart", paths::show(chart))))?;
    Metadata::of(&parse(&path, bytes)?)
}

/// The first document of a file, read as helm would.
pub fn parse(path: &Path, bytes: &[u8]) -> Result<Node> {
    let text = Source::decode(path, bytes)?.whole();
    let first = yaml::parse_documents(&text, Dialect::Kubernetes)?.into_iter().next();
    Ok(first.unwrap_or_else(|| Node::map(vec![], &text)))
}

/// Writes a file that others may be reading: they see all of the old or all of the new.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    fs::create_dir_all(paths::parent(&real)).map_err(|error| Diagnostic::io("write", path, &error))?;
    disk::write_atomically(&real, content, 0o644)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_are_followed_and_a_bad_one_fails_unless_it_is_ignored() {
        let chart = tempfile::tempdir().unwrap();
        let path = |name| chart.path().join(name);
        disk::write(&path("real/a.yaml"), b"a").unwrap();
        disk::write(&path(".helmignore"), b"broken\nloop/\nreal/\n").unwrap();
        for (target, link) in [("real", "linked"), ("nowhere", "broken"), (".", "loop")] {
            symlink(target, path(link)).unwrap();
        }
        let names = Vec::from_iter(Files::read(chart.path()).unwrap().0.into_keys());
        assert_eq!(names, [".helmignore", "linked/a.yaml"]);
        for (ignored, ending) in
            [("broken", "/loop forms a loop"), ("loop", "/broken: no such file or directory")]
        {
            disk::write(&path(".helmignore"), ignored.as_bytes()).unwrap();
            let error = Files::read(chart.path()).err().unwrap();
            assert!(error.message().ends_with(ending), "{error}");
        }
    }
}
