//! One side of a comparison with no cluster: what a project declares and renders, as plain data.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::settings::{self, Settings};
use crate::diagnostic::{ErrorKind, Result};
use crate::hooks::Placeholders;
use crate::model::{Namespace, ReleaseId};
use crate::run::{Run, RunRelease};
use crate::yaml::Dialect;
use crate::{helmfile, redact, render};

#[derive(Serialize, Deserialize)]
pub struct Side {
    pub environment: String,
    pub entries: Vec<Entry>,
    /// What it declares, and the selector leaves out.
    pub unselected: Vec<ReleaseId>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Entry {
    /// `release`, `manifests`, `task`, `external`, `namespace` or `project`.
    pub kind: String,
    pub id: ReleaseId,
    /// Its number in the plan of the process that made it.
    #[serde(skip)]
    pub index: Option<usize>,
    pub chart: String,
    pub version: String,
    /// It has `installed: false`.
    pub is_removed: bool,
    pub settings: Settings,
    /// Only where charts are skipped.
    pub values: Option<Json>,
    /// `None` where they are not known.
    pub objects: Option<Vec<Json>>,
    /// Those of the chart's `crds/`, which are never deleted.
    pub crds: Vec<Json>,
    pub caveat: Option<String>,
    pub error: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Depth {
    pub skip_charts: bool,
    /// What the charts' clock says.
    pub now: Timestamp,
}

impl Entry {
    /// All that takes no rendering.
    pub fn declared(run: &Run, index: usize) -> Self {
        let item = &run.plan.items[index];
        Self {
            kind: item.kind().into(),
            id: item.address(),
            index: Some(index),
            chart: item.release().map(|release| release.chart.clone()).unwrap_or_default(),
            is_removed: !item.is_wanted(),
            settings: settings::of_item(run, index),
            ..Self::default()
        }
    }

    /// Values and captured variables are shown bare, without the Secret that a chart or a hook would put them in.
    /// So what has come from a variable, a command or a file is hidden too.
    pub fn conceal(&mut self, salt: &str) {
        self.values.iter_mut().for_each(|values| conceal(values, Exposure::Bare, salt));
        self.settings.values_mut().for_each(|setting| conceal(setting, Exposure::Written, salt));
    }

    pub fn of_project(run: &Run) -> Self {
        let id = ReleaseId { name: "(project)".into(), ..ReleaseId::default() };
        Self { kind: "project".into(), id, settings: settings::of_project(run), ..Self::default() }
    }

    pub fn of_namespace(namespace: &Namespace) -> Self {
        let context = namespace.context.clone().unwrap_or_default();
        let id = ReleaseId { context, namespace: String::new(), name: namespace.name.clone() };
        Self { kind: "namespace".into(), id, objects: Some(vec![namespace.object()]), ..Self::default() }
    }

    pub fn of_release(mut item: RunRelease, depth: Depth) -> Result<Self> {
        let mut entry = Self::declared(&item.run, item.index);
        if entry.is_removed {
            return Ok(entry);
        }
        let placeholders = item.placeholders.insert(Arc::new(Placeholders::default())).clone();
        let filled = entry.fill(&mut item, depth);
        entry.caveat = placeholders.caveat();
        if entry.caveat.is_some() {
            entry.settings.extend(settings::sources_of_values(&item.run, &item.release));
        }
        match filled {
            Err(error) if entry.caveat.is_none() || error.is(ErrorKind::Refused) => Err(error),
            _ => Ok(entry),
        }
    }

    fn fill(&mut self, item: &mut RunRelease, Depth { skip_charts, now }: Depth) -> Result<()> {
        if skip_charts {
            self.settings.extend(settings::patches(item)?);
        }
        let documents = match (item.release.is_manifest_set(), skip_charts) {
            (true, _) => item.documents()?.to_vec(),
            (false, true) => {
                let given = item.helm_values()?.with_sets(item.run.services.helms.flags())?;
                let values = helmfile::merge_values(&given, Dialect::Kubernetes)?;
                redact::register_passwords_in("", &values);
                self.values = Some(Some(values.to_json()).filter(Json::is_object).unwrap_or(json!({})));
                return Ok(());
            }
            (false, false) => {
                let desired = item.prepare(item.helm_values()?, None)?;
                self.version.clone_from(&desired.chart.version);
                render::repeatable(&desired, now)?
            }
        };
        item.check_policies(&documents)?;
        let (options, is_set) = (item.diff_options()?, item.release.is_manifest_set());
        let (crds, rest): (Vec<_>, Vec<_>) =
            documents.iter().partition(|one| !is_set && one.is_in_crds_folder());
        self.crds = crds.into_iter().map(|one| Json::clone(&one.object)).collect();
        let counted = rest.into_iter().filter(|one| is_set || options.counts(one));
        self.objects = Some(counted.map(|one| Json::clone(&one.object)).collect());
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Exposure {
    Written,
    Bare,
    InSecret,
}

/// A salted digest stands in, so that a change still shows.
fn conceal(data: &mut Json, exposure: Exposure, salt: &str) {
    let is_secret = data["kind"] == "Secret";
    match data {
        Json::Array(items) => items.iter_mut().for_each(|item| conceal(item, exposure, salt)),
        Json::Object(fields) => fields.iter_mut().for_each(|(key, inner)| match key.as_str() {
            "data" | "stringData" if is_secret => conceal(inner, Exposure::InSecret, salt),
            "captured" if exposure == Exposure::Written => conceal(inner, Exposure::Bare, salt),
            _ => conceal(inner, exposure, salt),
        }),
        Json::String(text) if exposure != Exposure::Written => {
            let holds_secret =
                exposure == Exposure::InSecret || lazy_regex::regex_is_match!(r"kind: *.?Secret\b", text);
            if holds_secret || redact::hide_rendered(text) != redact::hide_written(text) {
                *text = format!("(hidden, {:.6})", render::digest([salt, text]));
            }
        }
        _ => {}
    }
}
