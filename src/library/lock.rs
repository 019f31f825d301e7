//! `rrun.lock`: the commit and the content of each git library.

use std::collections::BTreeMap;
use std::path::Path;

use super::manifest;
use crate::diagnostic::{Diagnostic, Result};
use crate::model::shape::{Record, Shape};
use crate::value::Value;
use crate::{disk, yaml};

pub const FILE_NAME: &str = "rrun.lock";
const FORMAT: u8 = 1;
const HEADING: &str = "# Written by `rrun lib update`. Commit it.\n";

const LOCK: Record = Record {
    name: FILE_NAME,
    fields: &[&[("version", Shape::Text), ("libraries", Shape::MapOf(&Shape::Record(&PIN)))]],
};
const PIN: Record = Record {
    name: "a pinned library",
    fields: &[&[
        ("git", Shape::Text),
        ("ref", Shape::Text),
        ("commit", Shape::Text),
        ("sha256", Shape::Text),
    ]],
};

#[derive(Clone, PartialEq)]
pub struct Pin {
    /// Without credentials.
    pub git: String,
    pub reference: String,
    pub commit: String,
    pub sha256: String,
}

impl Pin {
    /// "v1 (3f2a9c0b1d4e)".
    pub fn title(&self) -> String {
        format!("{} ({:.12})", self.reference, self.commit)
    }
}

/// By the libraries' full names.
pub type Pins = BTreeMap<String, Pin>;

pub fn read(dir: &Path) -> Result<Pins> {
    let path = dir.join(FILE_NAME);
    if !path.exists() {
        return Ok(Pins::new());
    }
    let Some(document) = manifest::document(&path)? else { return Ok(Pins::new()) };
    manifest::check_format(&document, &FORMAT.to_string())?;
    LOCK.check(&document)?.entries_of("libraries").iter().map(pin).collect()
}

fn pin(entry: &yaml::Entry) -> Result<(String, Pin)> {
    let text = |key| entry.value.text(key).unwrap_or_default().to_owned();
    let pin =
        Pin { git: text("git"), reference: text("ref"), commit: text("commit"), sha256: text("sha256") };
    // Anything but a full hash would be looked up as a ref, which can move.
    if !matches!(pin.commit.len(), 40 | 64) || !pin.commit.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(Diagnostic::new(format!("the pin of `{}` has no full commit hash", &*entry.key))
            .at(&entry.key_span)
            .help("remove the entry, and run `rrun lib update`"));
    }
    Ok((entry.key.to_string(), pin))
}

pub fn write(dir: &Path, pins: &Pins) -> Result<()> {
    let entry = |Pin { git, reference, commit, sha256 }: &Pin| {
        Value::map([("git", &**git), ("ref", reference), ("commit", commit), ("sha256", sha256)])
    };
    let libraries = Value::map(pins.iter().map(|(name, pin)| (name.as_str(), entry(pin))));
    let text =
        yaml::to_string(&Value::map([("version", Value::Int(FORMAT.into())), ("libraries", libraries)]));
    disk::write_atomically(&dir.join(FILE_NAME), [HEADING, &text].concat().as_bytes(), 0o666)
}

/// A line for each library whose pin differs.
pub fn changes(old: &Pins, new: &Pins) -> Vec<String> {
    let changed = new.iter().filter_map(|(name, pin)| match old.get(name) {
        None => Some(format!("Pinned {name} at {}", pin.title())),
        Some(before) if before != pin => {
            Some(format!("Updated {name} from {} to {}", before.title(), pin.title()))
        }
        Some(_) => None,
    });
    let gone = old.keys().filter(|name| !new.contains_key(*name)).map(|name| format!("Removed {name}"));
    changed.chain(gone).collect()
}
