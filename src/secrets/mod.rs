//! Encrypted files and `ref+` references. Nothing here writes to the disk. docs/guides/secrets.md is the manual.

mod conceal;
mod decrypt;
pub mod locked;
pub mod places;
mod providers;
mod references;
mod sops;
#[cfg(test)]
mod tests;
mod vals;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::diagnostic::{Result, Source};
use crate::fetch::Memo;
use crate::process::tools;
use crate::sync::lock;
use crate::value::Value;

/// A template may make a new reference each time that it is rendered.
const MAX_ROUNDS: usize = 8;

/// Decrypts each file, and looks up each reference, once a run.
#[derive(Default)]
pub struct Secrets {
    pub locked: locked::Locked,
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
    /// Takes one more round for each level of references inside references.
    pub fn expand_references(&self, value: &Value, dir: &Path) -> Result<Value> {
        loop {
            let mut wanted = BTreeSet::new();
            let expanded = references::expand(value, &mut |uri| match providers::Reference::native(uri) {
                Some(reference) => self.read(&reference, dir).map(Some),
                None => Ok(self.vals.known_or_wanted(uri, dir, &mut wanted)),
            })?;
            if wanted.is_empty() {
                return Ok(expanded);
            }
            self.vals.fetch(wanted, dir)?;
        }
    }

    /// Looks up in one go all that `gather` asks of a [`Batch`], and again while answers lead it to more.
    /// Mistakes are left for [`Secrets::expand_references`], whose callers know their places.
    pub fn prefetch(&self, gather: impl Fn(&Batch)) {
        if tools::locate(&self.vals.program).is_none() {
            return;
        }
        for _ in 0..MAX_ROUNDS {
            let batch = Batch { vals: &self.vals, wanted: Mutex::default() };
            gather(&batch);
            let mut wanted = std::mem::take(&mut *lock(&batch.wanted));
            wanted.retain(|_, uris| !uris.is_empty());
            if wanted.is_empty() || wanted.into_iter().any(|(dir, uris)| self.vals.fetch(uris, &dir).is_err())
            {
                return;
            }
        }
    }
}

/// The references that vals will be asked for next, by folder.
pub struct Batch<'a> {
    vals: &'a vals::Vals,
    wanted: Mutex<BTreeMap<PathBuf, BTreeSet<String>>>,
}

impl Batch<'_> {
    /// Notes the references in `value`. Gives it expanded if vals has answered them all before.
    pub fn add(&self, value: &Value, dir: &Path) -> Option<Value> {
        let (mut wanted, mut complete) = (lock(&self.wanted), true);
        let wanted = wanted.entry(dir.to_owned()).or_default();
        let expanded = references::expand(value, &mut |uri| {
            let is_native = providers::Reference::native(uri).is_some();
            let known = if is_native { None } else { self.vals.known_or_wanted(uri, dir, wanted) };
            complete &= known.is_some();
            Ok(known)
        });
        expanded.ok().filter(|_| complete)
    }
}
