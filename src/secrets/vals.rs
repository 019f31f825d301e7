//! References to secret stores, looked up in batches by the `vals` program.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde_json::Value as Json;

use crate::diagnostic::{Diagnostic, Result};
use crate::process::{Command, tools};
use crate::redact;
use crate::sync::lock;
use crate::value::Value;

/// By folder too, since some kinds of reference hold relative paths.
type Results = HashMap<(PathBuf, String), Value>;

pub struct Vals {
    pub program: String,
    pub results: Mutex<Results>,
}

impl Default for Vals {
    fn default() -> Self {
        Self { program: "vals".into(), results: Mutex::default() }
    }
}

impl Vals {
    /// The answer for `uri`. If there is none yet, it joins `wanted`.
    pub fn known_or_wanted(&self, uri: &str, dir: &Path, wanted: &mut BTreeSet<String>) -> Option<Value> {
        let known = lock(&self.results).get(&(dir.to_owned(), uri.to_owned())).cloned();
        wanted.extend(known.is_none().then(|| uri.to_owned()));
        known
    }

    /// Makes every one of `uris` known.
    pub fn fetch(&self, mut uris: BTreeSet<String>, dir: &Path) -> Result<()> {
        // Held throughout, so that a store that makes a new secret on each read is read once.
        let mut results = lock(&self.results);
        uris.retain(|uri| !results.contains_key(&(dir.to_owned(), uri.clone())));
        let Some(first) = uris.first() else { return Ok(()) };
        let program = tools::locate(&self.program).ok_or_else(|| {
            Diagnostic::new(format!("`ref+{first}` needs the vals program, which is not on PATH or in RRUN_TOOLS"))
                .help("get it from https://github.com/helmfile/vals/releases; only echo, file and sops work without it")
        })?;
        let key = |index: usize| format!("r{index}");
        let question: Json =
            uris.iter().enumerate().map(|(index, uri)| (key(index), format!("ref+{uri}"))).collect();
        let command = Command::new(program).args(["eval", "-f", "-", "-o", "json"]);
        let output = command.dir(dir).stdin(question.to_string()).output()?;
        if !output.success() {
            return Err(Diagnostic::new(format!("vals cannot expand a reference: {}", output.stderr.trim())));
        }
        let answer: Json = serde_json::from_slice(&output.stdout).unwrap_or_default();
        for (index, uri) in uris.into_iter().enumerate() {
            // Some versions answer null for a key that is not there. An empty password must not be deployed.
            let value = answer.get(key(index)).filter(|value| !value.is_null()).map(Value::from);
            let value =
                value.ok_or_else(|| Diagnostic::new(format!("vals gave no value for `ref+{uri}`")))?;
            redact::register_value(uri.rsplit('/').next().unwrap_or_default(), &value);
            results.insert((dir.to_owned(), uri), value);
        }
        Ok(())
    }
}
