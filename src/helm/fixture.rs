//! Releases for unit tests.

use std::path::Path;
use std::sync::Arc;

use crate::diagnostic::Source;
use crate::model::{Environment, Release, StateFile, schema};
use crate::value::Value;
use crate::yaml::{self, Dialect};

/// The releases of a helmfile.yaml with this text in `dir`.
pub fn releases(dir: &Path, text: &str) -> Vec<Release> {
    let path = dir.join("helmfile.yaml");
    let documents = yaml::parse_documents(&Source::new(&path, text).whole(), Dialect::Helmfile).unwrap();
    let file = Arc::new(StateFile {
        path,
        dir: dir.into(),
        read_from: None,
        connection: Default::default(),
        spec: schema::STATE.check(&documents[0]).unwrap(),
        environment: Environment::new("default"),
        values: Value::empty_map(),
        selectors: vec![],
        scope: Default::default(),
    });
    file.spec
        .items_of("releases")
        .iter()
        .map(|spec| Release::new(spec.clone(), file.clone()).unwrap())
        .collect()
}
