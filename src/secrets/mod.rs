//! Encrypted files and `ref+` references. Nothing here writes to the disk. docs/secrets.md is the manual.

mod conceal;
mod decrypt;
mod providers;
mod references;
mod sops;
#[cfg(test)]
mod tests;
mod vals;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::diagnostic::{Result, Source};
use crate::fetch::Memo;
use crate::value::Value;

/// Decrypts each file, and looks up each reference, once a run.
#[derive(Default)]
pub struct Secrets {
    sops: sops::Sops,
    plugin: decrypt::Plugin,
    vals: vals::Vals,
    files: Memo<PathBuf, Result<Arc<Source>>>,
    /// The files that references point into.
    documents: Memo<(PathBuf, providers::Document), Result<Value>>,
}

/// Helmfile's test of whether a values file must be parsed and expanded.
pub fn has_references(text: &str) -> bool {
    text.contains("ref+")
}

impl Secrets {
    /// Replaces every reference. Relative paths in references start from `dir`.
    pub fn expand_references(&self, value: &Value, dir: &Path) -> Result<Value> {
        Ok(self.expand_all(&[value], dir)?.remove(0))
    }

    /// Looks up the references of many values in one go, so that expanding them starts no more programs.
    pub fn prefetch(&self, values: &[&Value], dir: &Path) -> Result<()> {
        self.expand_all(values, dir).map(drop)
    }

    /// Takes one more round for each level of references inside references.
    fn expand_all(&self, values: &[&Value], dir: &Path) -> Result<Vec<Value>> {
        loop {
            let mut wanted = BTreeSet::new();
            let mut look_up = |uri: &str| {
                if let Some(reference) = providers::Reference::native(uri) {
                    return self.read(&reference, dir).map(Some);
                }
                let known = self.vals.known(uri, dir);
                wanted.extend(known.is_none().then(|| uri.to_owned()));
                Ok(known)
            };
            let expanded = values.iter().map(|value| references::expand(value, &mut look_up));
            let expanded = expanded.collect::<Result<_>>()?;
            if wanted.is_empty() {
                return Ok(expanded);
            }
            self.vals.fetch(wanted, dir)?;
        }
    }
}
