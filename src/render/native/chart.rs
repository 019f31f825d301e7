//! A chart with its metadata and default values read. Releases of one chart share it.

use std::sync::{Arc, OnceLock};

use super::metadata::Metadata;
use super::output::Heads;
use super::schema::Schema;
use super::{fields, values};
use crate::chart::Tree;
use crate::diagnostic::Result;
use crate::object::{self, Document};
use crate::template::chart::{Dialect, Template};
use crate::value::Value;

pub struct Chart {
    pub metadata: Metadata,
    pub values: Value,
    pub values_text: Option<Arc<[u8]>>,
    pub schema: Option<Schema>,
    pub templates: Vec<TemplateFile>,
    /// What `.Files` holds.
    pub files: Vec<(Arc<str>, Arc<[u8]>)>,
    pub crds: Vec<Arc<CrdFile>>,
    pub subcharts: Vec<Arc<Chart>>,
    pub heads: Heads,
}

pub struct TemplateFile {
    pub name: String,
    pub content: Arc<[u8]>,
    parsed: OnceLock<Result<Template>>,
}

impl TemplateFile {
    /// Those of a disabled subchart are never parsed.
    pub fn parsed(&self, path: &str, dialect: Dialect) -> Result<Template> {
        self.parsed.get_or_init(|| Template::parse(path, &self.content, dialect)).clone()
    }
}

pub struct CrdFile {
    pub name: String,
    pub content: Arc<[u8]>,
    documents: OnceLock<Vec<Document>>,
}

impl CrdFile {
    pub fn documents(&self) -> &[Document] {
        self.documents.get_or_init(|| object::split_file(&self.name, &String::from_utf8_lossy(&self.content)))
    }
}

pub fn is_crd_file(name: &str) -> bool {
    let ending = name.rsplit_once('.').map_or(String::new(), |(_, ending)| ending.to_lowercase());
    name.starts_with("crds/") && matches!(&*ending, "yaml" | "yml" | "json")
}

impl Chart {
    pub fn load(tree: &Tree, dialect: Dialect) -> Result<Arc<Self>> {
        let metadata = Metadata::read(tree)?;
        let defaults = tree.file("values.yaml").map(|bytes| {
            let name = format!("{}/values.yaml", metadata.name);
            values::read(&name, fields::utf8(&name, bytes)?, dialect)
        });
        let mut chart = Self {
            values: defaults.transpose()?.unwrap_or_else(Value::empty_map),
            values_text: tree.file("values.yaml").cloned(),
            schema: tree.file("values.schema.json").map(Schema::new),
            templates: vec![],
            files: vec![],
            crds: vec![],
            heads: Heads::default(),
            subcharts: tree
                .subcharts
                .iter()
                .map(|inner| Self::load(inner, dialect))
                .collect::<Result<_>>()?,
            metadata,
        };
        for (name, content) in &tree.files {
            let (name, content) = (name.clone(), content.clone());
            match &*name {
                "Chart.yaml" | "Chart.lock" | "values.yaml" | "values.schema.json" => {}
                "requirements.yaml" | "requirements.lock" if chart.metadata.api_version != "v1" => {}
                _ if name.starts_with("templates/") => {
                    chart.templates.push(TemplateFile { name, content, parsed: OnceLock::new() });
                }
                _ => {
                    chart.files.push((name.as_str().into(), content.clone()));
                    if is_crd_file(&name) {
                        chart.crds.push(Arc::new(CrdFile { name, content, documents: OnceLock::new() }));
                    }
                }
            }
        }
        Ok(Arc::new(chart))
    }
}
