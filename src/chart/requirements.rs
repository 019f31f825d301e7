//! Lists of dependencies, and the lock files that pin them: Chart.lock and helmfile.lock share one format.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::{Value as Json, json};

use super::files;
use crate::diagnostic::{Diagnostic, Result};
use crate::disk;
use crate::fetch::cache;
use crate::semver::{Range, Version};
use crate::value::Value;
use crate::yaml::{self, Node};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pin {
    pub name: String,
    pub repository: String,
    pub version: String,
}

impl Pin {
    pub fn of(entry: &Node) -> Self {
        let text = |key| entry.text(key).unwrap_or_default().to_owned();
        Self { name: text("name"), repository: text("repository"), version: text("version") }
    }

    pub fn is_from(&self, repository: &str) -> bool {
        self.repository.trim_end_matches('/') == repository.trim_end_matches('/')
    }
}

pub struct Lock {
    pub pins: Vec<Pin>,
    pub digest: String,
    /// In a script's lock: the environments that each pin was made for.
    pub environments: BTreeMap<Pin, BTreeSet<String>>,
}

/// Of a lock that names environments. One without `format` has Helmfile's.
const FORMAT: i64 = 2;

impl Lock {
    pub fn read(path: &Path) -> Result<Option<Self>> {
        if !crate::paths::exists(path)? {
            return Ok(None);
        }
        let document = files::parse(path, &disk::read(path)?)?;
        if !document.is_map() && !document.is_null() {
            return Err(Diagnostic::new("a lock file must be a map with `dependencies`").at(&document.span));
        }
        if document.number("format").is_some_and(|format| format > FORMAT) {
            return Err(Diagnostic::new("a later rrun has written this lock file")
                .at(document.span_of("format"))
                .help("upgrade rrun"));
        }
        let entries = document.items_of("dependencies");
        let named = entries.iter().filter(|entry| entry.get("environments").is_some());
        Ok(Some(Self {
            pins: entries.iter().map(Pin::of).collect(),
            digest: document.text("digest").unwrap_or_default().into(),
            environments: named
                .map(|entry| (Pin::of(entry), entry.texts("environments").into_iter().collect()))
                .collect(),
        }))
    }

    /// `wanted` are the entries of `dependencies` that gave the `pins`. Helm refuses a lock with another digest.
    pub fn new(wanted: &[Json], pins: Vec<Pin>) -> Self {
        let pinned = pins
            .iter()
            .map(|pin| json!({"name": pin.name, "version": pin.version, "repository": pin.repository}));
        let text = json!([wanted, pinned.collect::<Vec<_>>()]).to_string();
        let as_go_writes = text.replace('<', r"\u003c").replace('>', r"\u003e").replace('&', r"\u0026");
        Self {
            digest: format!("sha256:{}", cache::digest(as_go_writes.as_bytes())),
            pins,
            environments: BTreeMap::new(),
        }
    }

    pub fn is_for(&self, pin: &Pin, environment: &str) -> bool {
        self.environments.get(pin).is_some_and(|names| names.contains(environment))
    }

    pub fn text(&self) -> String {
        let scalar = |text: &str| yaml::to_string(&Value::from(text));
        let entry = |pin: &Pin| {
            let [name, repository, version] =
                [&pin.name, &pin.repository, &pin.version].map(|text| scalar(text));
            let names = self.environments.get(pin).map(|names| format!("  environments: {}\n", json!(names)));
            format!(
                "- name: {name}  repository: {repository}  version: {version}{}",
                names.unwrap_or_default()
            )
        };
        let entries: String = self.pins.iter().map(entry).collect();
        let format = if self.environments.is_empty() { String::new() } else { format!("format: {FORMAT}\n") };
        format!(
            "{format}dependencies:\n{entries}digest: {}\ngenerated: \"{}\"\n",
            self.digest,
            jiff::Timestamp::now()
        )
    }
}

/// An entry of `dependencies` as helm hashes it: these keys in this order, and no empty ones but two.
pub fn hashed_form(entry: &Node, repository: &str) -> Json {
    let mut form = json!({});
    for key in ["name", "version", "repository", "condition", "tags", "enabled", "import-values", "alias"] {
        let value = match key {
            "repository" => Some(repository.into()),
            "enabled" => entry.flag(key).filter(|on| *on).map(Json::from),
            "tags" | "import-values" => {
                entry.get(key).filter(|list| !list.items().is_empty()).map(|list| list.to_value().to_json())
            }
            _ => entry.text(key).map(Json::from),
        };
        if let Some(value) = value {
            form[key] = value;
        }
    }
    form
}

/// Whether `version` is in `range`. No range admits every version.
pub fn admits(range: &str, version: &str) -> Result<bool> {
    if range.is_empty() || range == version {
        return Ok(true);
    }
    // Two builds of one version are equal in a range, but are different charts.
    if super::remote::is_exact(range) && range.contains('+') {
        return Ok(range.trim_start_matches('v') == version.trim_start_matches('v'));
    }
    let range = Range::parse(range)?;
    Ok(Version::parse(version).is_some_and(|version| range.matches(&version)))
}
