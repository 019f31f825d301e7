//! Reads the very arguments that `helm template` would be given. One that is not known here is left to helm.

use std::path::Path;
use std::sync::Arc;

use super::assignments::{self, Reading};
use super::values;
use crate::diagnostic::{Diagnostic, Result};
use crate::disk;
use crate::fetch::Memo;
use crate::helm::Word;
use crate::template::chart::Dialect;
use crate::value::{Merge, Value};

/// In the order in which helm applies them.
const VALUE_FLAGS: [&str; 6] =
    ["--values", "--set-json", "--set", "--set-string", "--set-file", "--set-literal"];

#[derive(Clone, Default)]
pub struct Flags {
    pub name: String,
    /// Empty for that of the context.
    pub namespace: String,
    pub kube_version: Option<String>,
    pub api_versions: Vec<String>,
    pub values: Value,
    pub show_only: Vec<String>,
    pub is_upgrade: bool,
    pub include_crds: bool,
    pub no_hooks: bool,
    pub skip_tests: bool,
    pub skip_schema: bool,
    pub enable_dns: bool,
}

/// Large values files, read once however many releases share them.
#[derive(Default)]
pub struct ValuesFiles(Memo<(Arc<str>, bool), Result<Value>>);

impl ValuesFiles {
    fn read(&self, text: Arc<str>, dialect: Dialect) -> Result<Value> {
        let read = || values::read("a values file", &text, dialect);
        if text.len() < crate::helm::LARGE_BYTES {
            read()
        } else {
            self.0.get((text.clone(), dialect == Dialect::Helm4), read)
        }
    }
}

impl Flags {
    /// `words` start with the command, the release and the chart. Helm would run in `dir`.
    pub fn parse(words: &[Word], dir: &Path, dialect: Dialect, files: &ValuesFiles) -> Result<Self> {
        let mut flags = Self { name: words[1].0.clone(), values: Value::empty_map(), ..Self::default() };
        let (mut rest, mut given) = (words[3..].iter(), Vec::new());
        while let Some((word, content)) = rest.next() {
            let (name, attached) =
                word.split_once('=').map_or((&**word, None), |(name, text)| (name, Some(text)));
            let unknown = || Diagnostic::new(format!("the native renderer does not take helm's flag {name}"));
            let mut text = || attached.or_else(|| rest.next().map(|(next, _)| &**next)).ok_or_else(unknown);
            let is_on = || attached.map_or(Some(true), crate::value::parse_go_bool).ok_or_else(unknown);
            match name {
                "--namespace" => flags.namespace = text()?.into(),
                "--kube-context" => _ = text()?,
                "--kube-version" => {
                    flags.kube_version = Some(text()?.to_owned()).filter(|text| !text.is_empty())
                }
                "--api-versions" | "-a" => flags.api_versions.extend(text()?.split(',').map(str::to_owned)),
                "--show-only" | "-s" => flags.show_only.push(text()?.into()),
                "--is-upgrade" => flags.is_upgrade = is_on()?,
                "--include-crds" => flags.include_crds = is_on()?,
                "--no-hooks" => flags.no_hooks = is_on()?,
                "--skip-tests" => flags.skip_tests = is_on()?,
                "--skip-schema-validation" => flags.skip_schema = is_on()?,
                "--enable-dns" => flags.enable_dns = is_on()?,
                // These change nothing that `helm template` prints.
                "--debug"
                | "--wait"
                | "--wait-for-jobs"
                | "--atomic"
                | "--create-namespace"
                | "--skip-crds"
                | "--devel"
                | "--disable-openapi-validation"
                | "--take-ownership"
                | "--force" => {}
                // The caller has helm run a post-renderer.
                "--post-renderer" | "--post-renderer-args" => _ = text()?,
                "--timeout" | "--burst-limit" | "--qps" | "--description" => _ = text()?,
                _ => {
                    let rank = VALUE_FLAGS
                        .iter()
                        .position(|flag| *flag == if name == "-f" { "--values" } else { name });
                    given.push((rank.ok_or_else(unknown)?, text()?, content.clone()));
                }
            }
        }
        given.sort_by_key(|(rank, ..)| *rank);
        for (rank, text, content) in given {
            let read = |path: &str| match &content {
                Some(content) if path == ATTACHED => Ok(content.to_string()),
                _ => read_file(dir, path),
            };
            let mut assign = |text: &str, reading| assignments::assign(&mut flags.values, text, reading);
            match VALUE_FLAGS[rank] {
                "--values" => {
                    let read = |path| read_file(dir, path).map(Arc::from);
                    let texts =
                        content.map_or_else(|| text.split(',').map(read).collect(), |text| Ok(vec![text]));
                    for text in texts? {
                        flags.values.merge(&files.read(text, dialect)?, Merge::Replace);
                    }
                }
                "--set-json" if dialect == Dialect::Helm4 && text.trim().starts_with('{') => {
                    let json = serde_json::from_str(text)
                        .map_err(|_| Diagnostic::new("--set-json is not given JSON"))?;
                    flags.values.merge(&assignments::with_floats(&json), Merge::Replace);
                }
                "--set-json" => assign(text, Reading::Json)?,
                "--set" => assign(text, Reading::Typed)?,
                "--set-string" => assign(text, Reading::Text)?,
                "--set-file" => {
                    assign(&[text, content.as_ref().map_or("", |_| ATTACHED)].concat(), Reading::File(&read))?
                }
                _ => assign(text, Reading::Literal)?,
            }
        }
        Ok(flags)
    }
}

/// Stands for the path of a word's own content.
const ATTACHED: &str = "\0";

fn read_file(dir: &Path, path: &str) -> Result<String> {
    if path.contains("://") || path.trim() == "-" {
        return Err(Diagnostic::new("the native renderer reads values only from local files"));
    }
    super::fields::utf8(path, &disk::read(&dir.join(path))?).map(str::to_owned)
}
