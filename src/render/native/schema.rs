//! A chart's values.schema.json.

use std::error::Error;
use std::sync::{Arc, OnceLock};

use boon::{Compiler, SchemaIndex, Schemas, UrlLoader};
use serde_json::Value as Json;

use crate::diagnostic::{Diagnostic, Result};
use crate::template::chart::Dialect;

const URL: &str = "file:///values.schema.json";

pub struct Schema {
    pub text: Arc<[u8]>,
    compiled: OnceLock<Result<(Schemas, SchemaIndex)>>,
}

/// What a schema refers to outside itself is left to helm.
struct Outside(Dialect);

impl UrlLoader for Outside {
    fn load(&self, url: &str) -> std::result::Result<Json, Box<dyn Error>> {
        match self.0 {
            Dialect::Helm4 if url.starts_with("urn:") => Ok(true.into()),
            _ => Err("the native renderer reads no schema outside the chart".into()),
        }
    }
}

impl Schema {
    pub fn new(text: &Arc<[u8]>) -> Self {
        Self { text: text.clone(), compiled: OnceLock::new() }
    }

    pub fn check(&self, values: &Json, dialect: Dialect) -> Result<()> {
        let compile = || -> std::result::Result<_, Box<dyn Error>> {
            let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
            compiler.use_loader(Box::new(Outside(dialect)));
            compiler.add_resource(URL, serde_json::from_slice(&self.text)?)?;
            let index = compiler.compile(URL, &mut schemas)?;
            Ok((schemas, index))
        };
        let compiled = self.compiled.get_or_init(|| {
            compile().map_err(|error| Diagnostic::new(format!("cannot use values.schema.json: {error:#}")))
        });
        let (schemas, index) = compiled.as_ref().map_err(Clone::clone)?;
        schemas.validate(values, *index).map_err(|error| {
            let findings = format!("{error:#}");
            let findings = findings.split_once('\n').map_or(&*findings, |(_, findings)| findings);
            Diagnostic::new(format!("the values do not meet values.schema.json:\n{findings}"))
        })
    }
}
