//! Helmfile's functions for files and folders.

use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::rc::Rc;

use jiff::Timestamp;

use super::helmfile::check_allowed;
use super::{Table, numbers};
use crate::diagnostic::{Diagnostic, MAX_FILE_BYTES, Result, closest};
use crate::paths;
use crate::template::machine::Machine;
use crate::template::object::{Element, Entry, Int, List, Object, Text};
use crate::template::time::{Time, Zone};
use crate::template::{Effect, budget};

pub fn add(table: &mut Table) {
    table.add("isFile", |machine: &Machine, path: String| {
        is_dir(machine, &path).map(|found| found == Some(false))
    });
    table.add("isDir", |machine: &Machine, path: String| {
        is_dir(machine, &path).map(|found| found == Some(true))
    });
    table.add("readFile", read_file);
    table.add("readDir", |machine: &Machine, path: String| {
        let files = entries(machine, "readDir", &path)?.into_iter().filter(|entry| !entry.is_dir());
        let folder = if path.is_empty() { "." } else { &path };
        let paths = files.map(|entry| super::paths::clean(&format!("{folder}/{}", entry.name)).into());
        Ok(List::or_nil(Element::Text, paths.collect()))
    });
    table.add("readDirEntries", |machine: &Machine, path: String| {
        let entries = entries(machine, "readDirEntries", &path)?.into_iter();
        Ok(List::new(Element::Entry, entries.map(|entry| Object::Entry(Rc::new(entry))).collect()))
    });

    // One object stands for both Go's `DirEntry` and its `FileInfo`.
    table.add("unixDirent.Info", Object::Entry);
    table.add("unixDirent.Name", |entry: Rc<Entry>| entry.name.clone());
    table.add("unixDirent.IsDir", |entry: Rc<Entry>| entry.is_dir());
    table.add("unixDirent.Size", |entry: Rc<Entry>| numbers::int64(entry.size));
    table.add("unixDirent.ModTime", |entry: Rc<Entry>| Time {
        moment: entry.modified.as_duration(),
        zone: Zone::local(),
    });
    table.add("unixDirent.Mode", |entry: Rc<Entry>| Object::Int(entry.mode, Int::FileMode));
    table.add("unixDirent.Type", |entry: Rc<Entry>| Object::Int(entry.mode & !0o777, Int::FileMode));
    table.add("unixDirent.String FileMode.String", |value: Object| value.own_text().unwrap_or_default());
    table.add(
        "FileMode.IsDir",
        |mode: Object| matches!(mode, Object::Int(mode, _) if mode & Entry::FOLDER != 0),
    );
    table.add("FileMode.IsRegular", |mode: Object| matches!(mode, Object::Int(..=0o777, _)));
}

fn locate(machine: &Machine, path: &str) -> Result<PathBuf> {
    let path = if path.starts_with('/') { path.into() } else { paths::join(machine.context()?.dir, path) };
    machine.admit(Effect::File(&path)).map(|()| path)
}

/// `None` if nothing is there. A dangling link is an error.
fn is_dir(machine: &Machine, path: &str) -> Result<Option<bool>> {
    let path = locate(machine, path)?;
    match path.metadata() {
        Ok(metadata) => Ok(Some(metadata.is_dir())),
        Err(error) if error.kind() == ErrorKind::NotFound => paths::exists(&path).map(|_| None),
        Err(error) => Err(Diagnostic::io("look at", &path, &error)),
    }
}

fn read_file(machine: &Machine, name: String) -> Result<Text> {
    check_allowed("readFile")?;
    let (path, mut bytes) = (locate(machine, &name)?, Vec::new());
    let read =
        std::fs::File::open(&path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    read.map_err(|error| {
        let siblings = paths::glob_readable(paths::parent(&path), "*");
        let names = siblings.iter().filter_map(|sibling| sibling.file_name()?.to_str());
        let error = Diagnostic::io("read", &path, &error);
        match closest(&path.file_name().unwrap_or_default().to_string_lossy(), names) {
            Some(close) if !path.exists() => error.help(format!("did you mean `{close}`?")),
            _ => error,
        }
    })?;
    budget::spend(bytes.len() / 256)?;
    // A file of several lines is more likely a part of the template than a password.
    if !bytes.trim_ascii().contains(&b'\n') {
        crate::redact::register_input(&bytes);
    }
    let text = Text::from(bytes);
    machine.run.last_read.replace(Some((path, text.clone())));
    Ok(text)
}

/// Sorted by name. Links are not followed.
fn entries(machine: &Machine, function: &str, path: &str) -> Result<Vec<Entry>> {
    check_allowed(function)?;
    let path = locate(machine, path)?;
    let entries = path.read_dir().and_then(|entries| entries.map(|entry| describe(&entry?)).collect());
    let mut entries: Vec<_> = entries.map_err(|error| Diagnostic::io("list", &path, &error))?;
    budget::spend(16 * entries.len())?;
    entries.sort_by(|a: &Entry, b| a.name.cmp(&b.name));
    Ok(entries)
}

fn describe(entry: &std::fs::DirEntry) -> io::Result<Entry> {
    let metadata = entry.metadata()?;
    let kind = match metadata.file_type() {
        kind if kind.is_file() => 0,
        kind if kind.is_dir() => Entry::FOLDER,
        kind if kind.is_symlink() => Entry::LINK,
        _ => Entry::IRREGULAR,
    };
    Ok(Entry {
        name: entry.file_name().to_string_lossy().into_owned(),
        mode: kind | i64::from(metadata.mode() & 0o777),
        size: metadata.len() as i64,
        modified: Timestamp::try_from(metadata.modified()?).unwrap_or_default(),
    })
}
