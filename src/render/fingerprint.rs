//! A digest of all that decides a release's manifests.

use std::path::Path;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::Desired;
use crate::chart::Traits;
use crate::cluster::Cluster;
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{Flags, SetValue, Values};
use crate::services::Freshness;

/// Changing what a fingerprint covers takes a new number, so that no old one matches by chance.
const VERSION: &str = "1";

impl Desired {
    /// `options` are those by which releases are compared. `None` where the same inputs may render differently.
    pub fn fingerprint(&self, options: &str) -> Option<String> {
        let Self { release, helm, traits, inputs: [values, capabilities], .. } = self;
        let may_vary =
            traits.uses.lookup || traits.uses.time_or_random || helm.settings(release).has_untracked_inputs();
        let signature = helm.upgrade_signature(release);
        (!may_vary).then(|| digest([VERSION, &traits.digest, values, capabilities, &signature, options]))
    }
}

pub fn digest<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut digest = Sha256::new();
    for part in parts {
        digest.update(part.len().to_le_bytes());
        digest.update(part);
    }
    hex::encode(digest.finalize())
}

/// Every value that helm is given, as texts.
pub fn given_texts(values: &Values, flags: &Flags) -> Result<Vec<Arc<str>>> {
    let read = |path: &Path| match std::fs::read(path) {
        Ok(bytes) => Ok(String::from_utf8(bytes).unwrap_or_else(|binary| hex::encode(binary.as_bytes()))),
        Err(error) => Err(Diagnostic::io("read", path, &error)),
    };
    let mut texts = values.layers.clone();
    for set in &values.sets {
        let value = match &set.value {
            SetValue::Text(text) => format!("text {text}"),
            SetValue::List(items) => format!("list {items:?}"),
            SetValue::File(path) => format!("file {}", read(path)?),
        };
        texts.push(format!("{}\0{}\0{value}", set.name, set.as_string).into());
    }
    texts.extend(flags.set.iter().map(|given| given.as_str().into()));
    Ok(texts)
}

/// As much of the cluster as the chart can see without `lookup`.
pub fn capabilities(cluster: Option<&Cluster>, traits: &Traits, freshness: Freshness) -> Result<String> {
    let Some(cluster) = cluster else { return Ok(String::new()) };
    let kinds = traits.uses.capabilities.then(|| cluster.kinds_since(freshness.write)).transpose()?;
    let kinds: Vec<_> = kinds.iter().flatten().map(ToString::to_string).collect();
    Ok(digest(cluster.version()?.into_iter().chain(kinds.iter().map(String::as_str))))
}
