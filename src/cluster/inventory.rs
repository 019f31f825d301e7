//! The ConfigMap that lists what a manifest set has applied, so that it can be pruned and removed.

use std::collections::BTreeSet;
use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::records::{PROTECTED_LABEL, STACK_LABEL};
use super::{ApplyOptions, Cluster, Target, text};
use crate::diagnostic::{Diagnostic, Result};

/// Its value is the manifest set's name.
pub const INVENTORY_LABEL: &str = "rrun/inventory";
const FORMAT: &str = "1";
/// A longer list is compressed, to stay within a ConfigMap's 1 MiB.
const MAX_PLAIN_BYTES: usize = 256 << 10;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub api_version: String,
    pub kind: String,
    /// Empty for a kind without namespaces.
    pub namespace: String,
    pub name: String,
}

impl Entry {
    /// As much of the object as names it.
    pub fn object(&self) -> Json {
        json!({"apiVersion": self.api_version, "kind": self.kind, "metadata": {"name": self.name, "namespace": self.namespace}})
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Inventory {
    pub entries: BTreeSet<Entry>,
    pub stack: Option<String>,
    pub is_protected: bool,
    /// The lines of its objects that held a secret.
    pub secret_fields: Vec<String>,
}

fn target(namespace: &str, name: &str) -> Target {
    Target {
        kind: "v1/ConfigMap".into(),
        name: format!("rrun-inventory-{name}"),
        namespace: Some(namespace.into()),
    }
}

pub fn read(cluster: &Cluster, namespace: &str, name: &str) -> Result<Option<Inventory>> {
    let target = target(namespace, name);
    let Some(stored) = cluster.get(&target)? else { return Ok(None) };
    let refuse = |why: String| {
        Diagnostic::new(format!("cannot read the inventory `{namespace}/{}`: {why}", target.name))
    };
    if text(&stored, "/data/format") != FORMAT {
        let error = refuse(format!("its format is `{}`, not {FORMAT}", text(&stored, "/data/format")));
        return Err(error.help("if a later rrun wrote it, upgrade this one"));
    }
    let entries = unpack(&stored).map_err(|error| refuse(error.to_string()))?;
    Ok(Some(Inventory {
        entries,
        secret_fields: text(&stored, "/data/secretFields").lines().map(Into::into).collect(),
        is_protected: stored["metadata"]["labels"][PROTECTED_LABEL] == "true",
        stack: stored["metadata"]["labels"][STACK_LABEL].as_str().map(str::to_owned),
    }))
}

pub fn write(cluster: &Cluster, namespace: &str, name: &str, inventory: &Inventory) -> Result<()> {
    let metadata = json!({"name": target(namespace, name).name, "namespace": namespace, "labels": {INVENTORY_LABEL: name}});
    let mut stored =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"format": FORMAT}});
    if let Some(stack) = &inventory.stack {
        stored["metadata"]["labels"][STACK_LABEL] = stack.as_str().into();
    }
    if inventory.is_protected {
        stored["metadata"]["labels"][PROTECTED_LABEL] = "true".into();
    }
    if !inventory.secret_fields.is_empty() {
        stored["data"]["secretFields"] = inventory.secret_fields.join("\n").into();
    }
    pack(&inventory.entries, &mut stored)
        .map_err(|error| Diagnostic::new(format!("cannot write an inventory: {error}")))?;
    cluster.apply(&[stored], &ApplyOptions { force: true, ..ApplyOptions::default() }).map(drop)
}

pub fn delete(cluster: &Cluster, namespace: &str, name: &str) -> Result<()> {
    let target = target(namespace, name);
    let Some(stored) = cluster.get(&target)? else { return Ok(()) };
    cluster.delete_exactly(&target, text(&stored, "/metadata/uid")).map(drop)
}

/// One line of JSON for each entry.
fn pack(entries: &BTreeSet<Entry>, stored: &mut Json) -> std::io::Result<()> {
    let lines: String = entries.iter().map(|entry| format!("{}\n", json!(entry))).collect();
    if lines.len() <= MAX_PLAIN_BYTES {
        stored["data"]["objects"] = lines.into();
        return Ok(());
    }
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(lines.as_bytes())?;
    stored["binaryData"]["objects.gz"] = BASE64_STANDARD.encode(encoder.finish()?).into();
    Ok(())
}

fn unpack(stored: &Json) -> Result<BTreeSet<Entry>, Box<dyn std::error::Error>> {
    let mut lines = text(stored, "/data/objects").to_owned();
    if let Some(packed) = stored["binaryData"]["objects.gz"].as_str() {
        flate2::read::GzDecoder::new(&BASE64_STANDARD.decode(packed)?[..])
            .take(256 << 20)
            .read_to_string(&mut lines)?;
    }
    Ok(lines.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(number: usize) -> Entry {
        Entry {
            api_version: "v1".into(),
            kind: "ConfigMap".into(),
            namespace: "web".into(),
            name: format!("page-{number}"),
        }
    }

    #[test]
    fn format_1_opens() {
        let line = r#"{"apiVersion":"v1","kind":"ConfigMap","namespace":"web","name":"page-0"}"#;
        assert!(
            unpack(&json!({"data": {"format": "1", "objects": line}})).unwrap() == BTreeSet::from([entry(0)])
        );
    }

    #[test]
    fn a_long_list_fits_and_comes_back_whole() {
        let (entries, mut stored) = ((0..50_000).map(entry).collect(), json!({}));
        pack(&entries, &mut stored).unwrap();
        assert!(stored.to_string().len() < 1 << 20);
        assert!(unpack(&stored).unwrap() == entries);
    }
}
