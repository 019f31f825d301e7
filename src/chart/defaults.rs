//! A chart's own values, and those of the charts inside it, with their places.

use std::path::Path;

use super::Chart;
use super::files::{self, Files, MAX_NESTING};
use crate::diagnostic::{Diagnostic, Result};
use crate::yaml::{Entry, Node};

impl Chart {
    /// Each `values.yaml`, lowest first. A subchart's stands under its name or alias.
    /// Places are named as if the chart were the folder `shown_as`.
    pub fn default_values(&self, shown_as: &Path) -> Result<Vec<Node>> {
        layers(&Files::read(&self.path)?, shown_as, 0)
    }
}

fn layers(chart: &Files, folder: &Path, depth: usize) -> Result<Vec<Node>> {
    let declared = [chart.document("Chart.yaml")?, chart.document("requirements.yaml")?];
    let dependencies = || declared.iter().flatten().flat_map(|file| file.items_of("dependencies"));
    let mut found = Vec::new();
    for (name, subchart) in subcharts(chart)?.into_iter().filter(|_| depth < MAX_NESTING) {
        let Ok(own) = subchart.metadata() else { continue };
        let uses = dependencies().filter(|entry| entry.text("name") == Some(&own.name));
        let mut keys: Vec<_> = uses.map(|entry| entry.text("alias").unwrap_or(&own.name)).collect();
        if keys.is_empty() {
            keys.push(&own.name);
        }
        for inner in layers(&subchart, &folder.join("charts").join(name), depth + 1)? {
            let entries = keys.iter().map(|key| Entry::new(*key, inner.clone()));
            found.push(Node::map(entries.collect(), &inner.span));
        }
    }
    let own = chart.0.get("values.yaml").map(|bytes| files::parse(&folder.join("values.yaml"), bytes));
    found.extend(own.transpose()?.filter(Node::is_map));
    Ok(found)
}

/// The folders and archives in `charts/`, by their names there.
fn subcharts(chart: &Files) -> Result<std::collections::BTreeMap<&str, Files>> {
    let mut found = std::collections::BTreeMap::<_, Files>::new();
    for (path, bytes) in &chart.0 {
        let Some(inside) = path.strip_prefix("charts/") else { continue };
        match inside.split_once('/') {
            Some((name, rest)) => drop(found.entry(name).or_default().0.insert(rest.into(), bytes.clone())),
            None if inside.ends_with(".tgz") => {
                let listing = files::list_archive(bytes.as_slice(), None)
                    .map_err(|error| Diagnostic::io("unpack", path.as_ref(), &error))?;
                found.insert(inside, Files(listing.into_iter().collect()));
            }
            None => {}
        }
    }
    Ok(found)
}
