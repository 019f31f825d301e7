//! Whether the charts in a chart's `charts` are the versions that it requires. Helm checks only their names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::files::{self, Metadata};
use super::requirements::{Lock, Pin, admits};
use crate::diagnostic::{Diagnostic, Result};
use crate::yaml::Node;
use crate::{disk, paths};

/// A chart's `dependencies`.
pub struct Requirements {
    chart: PathBuf,
    document: Node,
    pub lock_name: &'static str,
}

impl Requirements {
    pub fn of(chart: &Path) -> Result<Self> {
        let is_old = paths::exists(&chart.join("requirements.yaml"))?;
        let list = chart.join(if is_old { "requirements.yaml" } else { "Chart.yaml" });
        let document = files::parse(&list, &disk::read(&list)?)?;
        let is_v1 = is_old || document.text("apiVersion") == Some("v1");
        Ok(Self {
            chart: chart.into(),
            document,
            lock_name: if is_v1 { "requirements.lock" } else { "Chart.lock" },
        })
    }

    pub fn entries(&self) -> &[Node] {
        self.document.items_of("dependencies")
    }

    /// Whether `chart` holds every dependency.
    pub fn are_met_in(&self, chart: &Path) -> Result<bool> {
        let present = present(chart);
        Ok(self.wanted(true)?.iter().all(|wanted| present.values().any(|one| fits(wanted, one))))
    }

    /// Refuses a chart in `built` that has a dependency's name and not its version: helm would deploy it.
    pub fn check_versions(&self, built: &Path, as_locked: bool) -> Result<()> {
        if self.entries().is_empty() {
            return Ok(());
        }
        let wanted = self.wanted(as_locked)?;
        Diagnostic::all(present(built).iter().filter_map(|(file, one)| {
            let (entry, Pin { name, version, .. }) =
                self.entries().iter().zip(&wanted).find(|(_, pin)| pin.name == one.name)?;
            let message =
                format!("the chart requires `{name}` {version}, but its charts/{file} is {}", one.version);
            (!wanted.iter().any(|pin| fits(pin, one))).then(|| {
                Diagnostic::new(message).at(entry.span_of("version")).help(format!(
                    "replace charts/{file}, as `helm dependency build` does, or require its version"
                ))
            })
        }))
    }

    /// Each entry, with `as_locked` at the version that the lock file pins for it.
    fn wanted(&self, as_locked: bool) -> Result<Vec<Pin>> {
        let lock = as_locked.then(|| Lock::read(&self.chart.join(self.lock_name))).transpose()?.flatten();
        let pinned = |(position, entry): (usize, &Node)| {
            let wanted = Pin::of(entry);
            let is_local = wanted.repository.is_empty() || wanted.repository.starts_with("file://");
            let pins = lock.iter().flat_map(|lock| lock.pins.get(position).into_iter().chain(&lock.pins));
            let mut pins = pins.filter(|pin| !is_local && pin.name == wanted.name);
            pins.find(|pin| admits(&wanted.version, &pin.version).unwrap_or(false))
                .cloned()
                .unwrap_or(wanted.clone())
        };
        Ok(self.entries().iter().enumerate().map(pinned).collect())
    }
}

/// A range that cannot be read is for helm to report.
fn fits(wanted: &Pin, chart: &Metadata) -> bool {
    chart.name == wanted.name && admits(&wanted.version, &chart.version).unwrap_or(true)
}

/// The charts in a chart's `charts`, by their file names.
pub fn present(chart: &Path) -> BTreeMap<String, Metadata> {
    let entries = chart.join("charts").read_dir().into_iter().flatten().flatten();
    let named = entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()));
    let loaded = named.filter(|(name, _)| !name.starts_with(['.', '_']));
    loaded.filter_map(|(name, path)| Some((name, files::metadata(&path).ok()?))).collect()
}
