//! Kubernetes objects that a hook names by a file, a folder or a URL.

use std::path::Path;

use serde_json::Value as Json;

use crate::diagnostic::{Diagnostic, Result, Source};
use crate::{cluster, fetch, paths};

/// Reads the objects as they stand: nothing in them is a template.
pub fn read(name: &str, dir: &Path) -> Result<Vec<Json>> {
    let mut objects = Vec::new();
    if name.starts_with("http://") || name.starts_with("https://") {
        let shown = fetch::http::show(name);
        objects = cluster::parse_objects(&Source::decode(Path::new(&shown), &fetch::http::get(name)?)?)?;
    } else {
        let found = paths::glob(dir, name)?;
        if found.is_empty() {
            return Err(Diagnostic::new(format!("{} does not exist", paths::show(&paths::join(dir, name)))));
        }
        for path in found {
            objects.extend(cluster::read_objects(&path, false)?);
        }
    }
    if objects.is_empty() {
        return Err(Diagnostic::new(format!("`{}` holds no objects", fetch::http::show(name))));
    }
    Ok(objects)
}

/// "ConfigMap/settings".
pub fn title(object: &Json) -> String {
    format!(
        "{}/{}",
        object["kind"].as_str().unwrap_or_default(),
        object["metadata"]["name"].as_str().unwrap_or_default()
    )
}
