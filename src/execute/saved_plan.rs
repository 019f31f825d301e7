//! Describes a survey as the items of a saved plan, for `plan --out` to write and for `apply --plan` to check.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::survey::Survey;
use super::{each, namespaces};
use crate::diagnostic::Result;
use crate::diff::{Verb, Verdict};
use crate::helm::Values;
use crate::model::{ConnectionFlags, helm_words};
use crate::release::Destination;
use crate::review::saved::{self, Basis, Item, SavedPlan};
use crate::review::settings::{self, Settings};
use crate::run::{Run, RunRelease, Snapshot};
use crate::yaml::Dialect;
use crate::{helmfile, render};

pub fn items(run: &Arc<Run>, snapshot: &Snapshot, survey: &Survey, basis: Basis) -> Result<Vec<Item>> {
    let known_later: Vec<_> =
        survey.items.iter().filter(|(_, one)| one.is_known_later).map(|(index, _)| *index).collect();
    let read = move |item: RunRelease| {
        let is_known = !known_later.contains(&item.index);
        if item.release.installed { inputs(item, basis, is_known) } else { Ok(vec![]) }
    };
    let mut inputs: BTreeMap<_, _> = each::collect(run, each::selected(run, snapshot), read)?;
    let mut project = Item::new("(project)", "project", &Verdict::new(Verb::Unchanged, ""));
    project.add_input("hooks", &settings::of_project(run).into());
    let arguments = helm_words(run.services.helms.flags().args.as_deref().unwrap_or_default());
    project.add_input("settings", &json!(ConnectionFlags::split_off(arguments, "".as_ref()).1));
    let mut all = vec![project];
    for (namespace, (title, verdict)) in namespaces::declared(run)?.iter().zip(&survey.namespaces) {
        let mut item = Item::new(title, "namespace", verdict);
        item.cluster = Some(namespace.cluster.identity());
        item.add_input("settings", &namespace.declared.object());
        all.push(item);
    }
    let of_items =
        survey.items.iter().map(|(index, verdict)| (Some(*index), run.plan.items[*index].clone(), verdict));
    let of_orphans = survey
        .orphans
        .iter()
        .map(|(orphan, verdict)| (None, crate::plan::Item::Release(orphan.clone()), verdict));
    for (index, planned, verdict) in of_items.chain(of_orphans) {
        let mut item = Item::new(&planned.id(), planned.kind(), verdict);
        // A task need not use a cluster, and may be what makes it.
        item.cluster = run.services.clusters.get(planned.route()).ok().map(|cluster| cluster.identity());
        if let Some(release) = planned.release().filter(|release| !release.is_manifest_set()) {
            let destination = Destination::resolve(release, &run.services)?;
            item.set_revision(snapshot.listing.latest(&destination, snapshot.freshness.command)?.as_ref());
        }
        let mut settings: Settings = index.map(|index| settings::of_item(run, index)).unwrap_or_default();
        if let Some(release) = planned.release().filter(|_| verdict.is_known_later) {
            settings.extend(settings::sources_of_values(run, release));
        }
        item.add_input("hooks", &settings.shift_remove("hooks").unwrap_or_default());
        item.add_input("settings", &settings.into());
        let read = index.and_then(|index| inputs.remove(&index)).unwrap_or_default();
        read.into_iter().for_each(|(what, input)| item.add(what, input));
        all.push(item);
    }
    Ok(all)
}

/// Of a release that is not known in full, as many as can be read.
fn inputs(mut item: RunRelease, basis: Basis, is_known: bool) -> Result<Vec<(&'static str, saved::Input)>> {
    let mut all = Vec::new();
    let mut add = |what, data: Json| all.push((what, saved::Input::of(&data)));
    let mut read = || {
        item.placeholders = Some(Arc::default());
        let documents = if item.release.is_manifest_set() {
            item.documents()?.to_vec()
        } else {
            let values = item.repeatable_values(basis.salt)?;
            add("values", as_data(&item, &values)?);
            let desired = item.prepare_for_command(values)?;
            add("chart", json!(desired.chart_digest()));
            render::repeatable(&desired, basis.created)?
        };
        add("objects", documents.iter().map(|one| Json::clone(&one.object)).collect());
        Ok(())
    };
    read().or_else(|error| if is_known { Err(error) } else { Ok(()) })?;
    Ok(all)
}

fn as_data(item: &RunRelease, values: &Values) -> Result<Json> {
    let all = values.clone().with_sets(item.run.services.helms.flags())?;
    Ok(helmfile::merge_values(&all, Dialect::Kubernetes)?.to_json())
}

/// A release's values are read again at its turn, and what has come before it may have changed them.
pub fn check_values(plan: &SavedPlan, item: &RunRelease, values: &Values) -> Result<()> {
    let allows = |values: &Values| {
        as_data(item, values).map(|data| plan.allows_values(&item.release.id.to_string(), &data))
    };
    if item.release.is_manifest_set()
        || allows(values)?
        || (item.run.services.inputs.has_drawn() && allows(&item.repeatable_values(plan.basis.salt)?)?)
    {
        return Ok(());
    }
    Err(saved::outdated("its values are no longer those of the saved plan")
        .note("they depend on something that this run has changed"))
}
