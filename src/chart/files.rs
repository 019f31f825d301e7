//! A chart's files in memory, from a folder or an archive and back.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use super::ignore::Ignore;
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::paths;
pub use crate::process::scratch::folder as scratch;
use crate::yaml::{self, Dialect, Node};

/// Well above what helm itself loads.
const MAX_BYTES: u64 = 512 << 20;

/// By their paths inside the chart.
#[derive(Clone, Default, PartialEq)]
pub struct Files(pub BTreeMap<String, Vec<u8>>);

pub struct Metadata {
    pub name: String,
    pub version: String,
}

impl Files {
    pub fn read(path: &Path) -> Result<Self> {
        let mut files = Self::default();
        if path.is_dir() {
            let ignore = Ignore::parse(&fs::read_to_string(path.join(".helmignore")).unwrap_or_default());
            files.add_folder(path, "", &ignore, &mut vec![])?;
        } else {
            files.add_archive(path, None).map_err(|error| Diagnostic::io("unpack", path, &error))?;
        }
        Ok(files)
    }

    /// Links are followed, as helm does, but not in circles.
    fn add_folder(
        &mut self,
        folder: &Path,
        prefix: &str,
        ignore: &Ignore,
        above: &mut Vec<std::path::PathBuf>,
    ) -> Result<()> {
        let unreadable = |error| Diagnostic::io("read", folder, &error);
        let real = folder.canonicalize().map_err(unreadable)?;
        if above.contains(&real) {
            return Err(Diagnostic::new(format!("the link {} leads in a circle", paths::show(folder))));
        }
        above.push(real);
        for entry in folder.read_dir().map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let (path, name) = (entry.path(), format!("{prefix}{}", entry.file_name().to_string_lossy()));
            if ignore.covers(&name, path.is_dir()) || entry.file_name() == ".git" {
                continue;
            } else if path.is_dir() {
                self.add_folder(&path, &format!("{name}/"), ignore, above)?;
            } else if path.is_file() || !path.exists() {
                self.0.insert(name, read(&path)?);
            }
        }
        above.pop();
        Ok(())
    }

    fn add_archive(&mut self, path: &Path, only: Option<&str>) -> io::Result<()> {
        let mut archive = tar::Archive::new(MultiGzDecoder::new(File::open(path)?).take(MAX_BYTES));
        for entry in archive.entries()? {
            let mut entry = entry?;
            let inside: std::path::PathBuf = entry.path()?.components().skip(1).collect();
            if !inside.components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(io::Error::other(format!("`{}` leads out of the chart", inside.display())));
            }
            let name = inside.to_string_lossy();
            if entry.header().entry_type().is_file()
                && !name.is_empty()
                && only.is_none_or(|only| only == name)
            {
                entry.read_to_end(self.0.entry(name.into()).insert_entry(vec![]).into_mut())?;
                if only.is_some() {
                    break;
                }
            }
        }
        Ok(())
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        self.0.iter().try_for_each(|(name, content)| write(&folder.join(name), content))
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
        return Metadata::of(&parse(&path, &read(&path)?)?);
    }
    let mut files = Files::default();
    files.add_archive(chart, Some("Chart.yaml")).map_err(|error| Diagnostic::io("unpack", chart, &error))?;
    let bytes = files
        .0
        .values()
        .next()
        .ok_or_else(|| Diagnostic::new(format!("{} holds no chart", paths::show(chart))))?;
    Metadata::of(&parse(&path, bytes)?)
}

/// The first document of a file, read as helm would.
pub fn parse(path: &Path, bytes: &[u8]) -> Result<Node> {
    let text = Source::decode(path, bytes)?.whole();
    let first = yaml::parse_documents(&text, Dialect::Kubernetes)?.into_iter().next();
    Ok(first.unwrap_or_else(|| Node::map(vec![], &text)))
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| Diagnostic::io("read", path, &error))
}

pub fn write(path: &Path, content: &[u8]) -> Result<()> {
    let written = fs::create_dir_all(paths::parent(path)).and_then(|()| fs::write(path, content));
    written.map_err(|error| Diagnostic::io("write", path, &error))
}

/// Writes a file that others may be reading: they see all of the old or all of the new.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let replace = || {
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        fs::create_dir_all(paths::parent(&path))?;
        let mut builder = tempfile::Builder::new();
        let mut file =
            builder.permissions(Permissions::from_mode(0o644)).tempfile_in(paths::parent(&path))?;
        file.write_all(content)?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    replace().map_err(|error| Diagnostic::io("write", path, &error))
}
