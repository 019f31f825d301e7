//! A release made ready for helm, with a fingerprint of all that decides its manifests.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use sha2::{Digest, Sha256};

use super::render::Rendering;
use crate::chart::Traits;
use crate::diagnostic::{Diagnostic, Locate, Result};
use crate::execute::{Prepared, Run};
use crate::helm::{self, SetValue};
use crate::model::Release;
use crate::sync::lock;

/// Changing what a fingerprint covers takes a new number, so that no old one matches by chance.
const FINGERPRINT_VERSION: &str = "1";

pub struct Built {
    /// While this stays the same, so does all the rest.
    key: String,
    pub prepared: Prepared,
    /// Of the chart that helm gets, with the values.
    pub traits: Traits,
    /// Whether that chart is rrun's making, from patches or from plain manifests.
    pub is_rebuilt: bool,
    /// `None` where the same inputs may render differently.
    pub fingerprint: Option<String>,
    pub(super) rendering: OnceLock<Result<Arc<Rendering>>>,
}

impl Built {
    pub fn is_rendered(&self) -> bool {
        self.rendering.get().is_some()
    }
}

fn digest<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut digest = Sha256::new();
    for part in parts {
        digest.update(part.len().to_le_bytes());
        digest.update(part);
    }
    hex::encode(digest.finalize())
}

/// Every value that helm is given, as texts.
fn given_texts(values: &helm::Values, flags: &helm::Flags) -> Result<Vec<Arc<str>>> {
    let read = |path: &Path| match std::fs::read(path) {
        Ok(bytes) => Ok(String::from_utf8(bytes).unwrap_or_else(|binary| hex::encode(binary.as_bytes()))),
        Err(error) => Err(Diagnostic::io("read", path, &error)),
    };
    let mut texts = values.layers.clone();
    for set in &values.sets {
        let value = match &set.value {
            SetValue::Text(text) => format!("text {text}"),
            SetValue::List(items) => format!("list {items:?}"),
            SetValue::File(path) => format!("file {}", read(path)?),
        };
        texts.push(format!("{}\0{}\0{value}", set.name, set.as_string).into());
    }
    texts.extend(flags.set.iter().map(|given| given.as_str().into()));
    Ok(texts)
}

impl Run {
    /// Of the release's chart as its author made it.
    pub fn source_traits(&self, release: &Release) -> Result<Traits> {
        let chart = self.chart_of(release)?;
        self.findings
            .traits
            .get((chart.path.clone(), self.world.commands()), || Traits::of(&chart))
            .at(release.spec.span_of("chart"))
    }

    /// Does the work again only if an input has changed since the last call.
    pub fn build(
        self: &Arc<Self>,
        index: usize,
        release: &Arc<Release>,
        values: helm::Values,
    ) -> Result<Arc<Built>> {
        let helm = self.services.helms.of(&release.file)?;
        let texts = given_texts(&values, helm.flags())?;
        let with_values = |mut traits: Traits| {
            texts.iter().for_each(|text| traits.add_data(text));
            traits
        };
        let (given, source) =
            (digest(texts.iter().map(|text| &**text)), with_values(self.source_traits(release)?));
        let is_rebuilt = self.rebuilds(release, &self.chart_of(release)?);
        let state =
            (source.uses.lookup.then(|| self.world.last_write()), is_rebuilt.then(|| self.world.commands()));
        let capabilities = self.capabilities(release, &source)?;
        let key = digest([&*source.digest, &given, &capabilities, &format!("{state:?}")]);
        if let Some(known) = lock(&self.findings.built).get(&index).filter(|known| known.key == key) {
            return Ok(known.clone());
        }

        let prepared = self.prepare(index, release, values, &source)?;
        let traits = if is_rebuilt { with_values(Traits::of(&prepared.chart)?) } else { source };
        let is_certain =
            !traits.uses.lookup && !traits.uses.clock_or_chance && !helm.has_unseen_inputs(release);
        let options = self.settings.diff.for_release(release)?;
        let manner = format!(
            "{} {} {}",
            self.crd_mode(release, &helm).word(),
            options.include_tests,
            options.no_hooks
        );
        let parts =
            [FINGERPRINT_VERSION, &traits.digest, &given, &capabilities, &helm.conduct(release), &manner];
        let fingerprint = is_certain.then(|| digest(parts));
        let built =
            Arc::new(Built { key, prepared, traits, is_rebuilt, fingerprint, rendering: OnceLock::new() });
        lock(&self.findings.built).insert(index, built.clone());
        Ok(built)
    }

    pub fn last_build(&self, index: usize) -> Option<Arc<Built>> {
        lock(&self.findings.built).get(&index).cloned()
    }

    /// Lets go of the release's chart and manifests.
    pub fn forget_build(&self, index: usize) {
        lock(&self.findings.built).remove(&index);
    }

    /// As much of the cluster as the chart can see without `lookup`.
    fn capabilities(&self, release: &Release, traits: &Traits) -> Result<String> {
        let cluster = if self.sees_cluster() { self.cluster_of(release)? } else { None };
        let Some(cluster) = cluster else { return Ok(String::new()) };
        let kinds = if traits.uses.capabilities { self.served_kinds(&cluster)? } else { Default::default() };
        let kinds: Vec<_> = kinds.iter().map(ToString::to_string).collect();
        Ok(digest(cluster.version()?.into_iter().chain(kinds.iter().map(String::as_str))))
    }
}
