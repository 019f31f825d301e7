//! Helm's record of one revision of a release.

use std::io::{Read, Write};
use std::sync::OnceLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use super::Status;
use crate::diagnostic::{Diagnostic, Result};
use crate::object::{self, Document};

const MAX_BYTES: u64 = 512 << 20;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Record {
    #[serde(rename = "version")]
    pub revision: u32,
    pub info: Info,
    chart: Option<Chart>,
    config: Option<Box<RawValue>>,
    manifest: String,
    hooks: Option<Vec<Hook>>,
    apply_method: String,
    /// As it is stored, in place of its chart's files, which are large and seldom needed.
    #[serde(skip)]
    packed: Option<Vec<u8>>,
    #[serde(skip)]
    documents: OnceLock<Vec<Document>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Info {
    pub status: Status,
    pub description: String,
    pub notes: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chart {
    metadata: Metadata,
    /// These are seldom needed, and are read only then.
    values: Option<Box<RawValue>>,
    templates: Option<Box<RawValue>>,
    files: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct File {
    name: String,
    data: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    version: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Hook {
    manifest: String,
    events: Option<Vec<String>>,
    last_run: Json,
}

/// How far the hooks of one event have come, by the record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HookProgress {
    NoHooks,
    NotStarted,
    Succeeded,
    /// Helm records a hook before it creates it, so such a hook may or may not have run.
    Unfinished,
}

impl Record {
    /// From what `--output json` prints. A wrapper around helm may have printed something else too.
    pub(super) fn from_output(said: &str) -> Option<Self> {
        said.lines()
            .rev()
            .find_map(|line| serde_json::from_str(line).ok().filter(|record: &Self| record.revision > 0))
    }

    pub fn from_stored(stored: &Json) -> Result<Self> {
        let packed = packed(stored)?;
        let mut record: Self = decode(&packed).map_err(|error| unreadable(stored, &error))?;
        record.chart.iter_mut().for_each(|chart| (chart.templates, chart.files) = (None, None));
        Ok(Self { packed: Some(packed), ..record })
    }

    /// The merge patch that merges `edit` into the record in `stored`, unless that has changed meanwhile.
    pub fn patch_for(stored: &Json, edit: &Json) -> Result<Json> {
        let mut record: Json = decode(&packed(stored)?).map_err(|error| unreadable(stored, &error))?;
        json_patch::merge(&mut record, edit);
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        let packed = packed.write_all(record.to_string().as_bytes()).and_then(|()| packed.finish());
        let packed =
            packed.map_err(|error| Diagnostic::new(format!("cannot write Helm's record: {error}")))?;
        let metadata = json!({"resourceVersion": stored["metadata"]["resourceVersion"], "labels": {"status": record["info"]["status"]}});
        let text = BASE64_STANDARD.encode(packed);
        let text = if stored["kind"] == "Secret" { BASE64_STANDARD.encode(text) } else { text };
        Ok(json!({"metadata": metadata, "data": {"release": text}}))
    }

    pub fn hook_progress(&self, event: &str) -> HookProgress {
        let hooks =
            self.hooks.iter().flatten().filter(|hook| hook.events.iter().flatten().any(|name| name == event));
        let phases: Vec<_> = hooks.map(|hook| object::text(&hook.last_run, "/phase")).collect();
        match phases.as_slice() {
            [] => HookProgress::NoHooks,
            _ if phases.iter().all(|phase| phase.is_empty()) => HookProgress::NotStarted,
            _ if phases.iter().all(|phase| *phase == "Succeeded") => HookProgress::Succeeded,
            _ => HookProgress::Unfinished,
        }
    }

    /// Unknown where `helm status` has left the chart out.
    pub fn chart_version(&self) -> Option<&str> {
        self.chart.as_ref().map(|chart| chart.metadata.version.as_str())
    }

    pub fn chart_name(&self) -> Option<&str> {
        self.chart.as_ref().map(|chart| chart.metadata.name.as_str())
    }

    /// Helm may supersede a failed revision too, and then only its description tells.
    pub fn had_failed(&self) -> bool {
        lazy_regex::regex_is_match!(
            r#"^(Release|Upgrade|Rollback) "[^"]*" failed|^Install interrupted$|^Interrupted before helm"#,
            &self.info.description
        )
    }

    /// The text of a manifest that holds just these objects.
    pub fn manifest_of(&self, documents: &[&Document]) -> String {
        let chart = self.chart.as_ref().map_or("", |chart| &chart.metadata.name);
        documents
            .iter()
            .map(|one| {
                format!(
                    "---\n# Source: {chart}/{}\n{}\n",
                    one.source,
                    one.text.strip_suffix('\n').unwrap_or(&one.text)
                )
            })
            .collect()
    }

    /// Whether Helm 4 applied it server-side.
    pub fn is_server_side(&self) -> bool {
        self.apply_method == "ssa"
    }

    /// Its objects, and then its hooks.
    pub fn documents(&self) -> &[Document] {
        // Helm reads a hook as if it ended in a line break, which counts in a block scalar.
        let hooks =
            self.hooks.iter().flatten().flat_map(|hook| object::split(&format!("{}\n", hook.manifest)));
        self.documents.get_or_init(|| object::split(&self.manifest).into_iter().chain(hooks).collect())
    }

    /// The values that it was given. They are large when parsed, and so are not kept.
    pub fn config(&self) -> Json {
        self.config.as_ref().and_then(|values| serde_json::from_str(values.get()).ok()).unwrap_or_default()
    }

    /// Its chart's default values.
    pub fn defaults(&self) -> Json {
        let values = self.chart.as_ref().and_then(|chart| chart.values.as_ref());
        values.and_then(|values| serde_json::from_str(values.get()).ok()).unwrap_or_default()
    }

    /// Its chart's templates, values and files, by their paths. Unknown where `helm status` has left the chart out.
    pub fn chart_files(&self) -> Option<Vec<(String, Vec<u8>)>> {
        if let Some(packed) = &self.packed {
            return decode::<Self>(packed).ok()?.chart_files();
        }
        let chart = self.chart.as_ref()?;
        let mut all = vec![("values.yaml".to_owned(), self.defaults().to_string().into_bytes())];
        for list in [&chart.templates, &chart.files].into_iter().flatten() {
            for File { name, data } in serde_json::from_str::<Vec<File>>(list.get()).ok()? {
                all.push((name, BASE64_STANDARD.decode(data.unwrap_or_default()).ok()?));
            }
        }
        Some(all)
    }
}

/// A record is base64 around gzip, around JSON. A Secret adds its own base64.
fn packed(stored: &Json) -> Result<Vec<u8>> {
    let once = BASE64_STANDARD.decode(object::text(stored, "/data/release"));
    let packed =
        if stored["kind"] == "Secret" { once.and_then(|once| BASE64_STANDARD.decode(once)) } else { once };
    packed.map_err(|error| unreadable(stored, &error))
}

fn decode<T: serde::de::DeserializeOwned>(packed: &[u8]) -> std::io::Result<T> {
    if !packed.starts_with(&[0x1f, 0x8b]) {
        return Ok(serde_json::from_slice(packed)?);
    }
    let mut json = Vec::new();
    flate2::read::GzDecoder::new(packed).take(MAX_BYTES).read_to_end(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}

fn unreadable(stored: &Json, error: &dyn std::error::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot read Helm's record `{}`: {error}", object::name(stored)))
}
