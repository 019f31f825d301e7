//! Compares everything at once, with no write, for `diff`, `plan` and `--interactive`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::check::Checked;
use super::each::Failures;
use super::examine::{self, Mode};
use super::object_plan::{ObjectPlan, Review};
use super::order::{self, EarlyValues};
use super::{crd_order, each, external, locking, namespaces, prune};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::diff::{self, Block, Verb, Verdict};
use crate::helm::Values;
use crate::hooks::Placeholders;
use crate::model::Release;
use crate::ownership::{Cause, Going, Refusal};
use crate::plan::Purpose;
use crate::review::unknown_values;
use crate::run::{Run, RunRelease, Snapshot};
use crate::{lock, log};

pub struct Survey {
    /// Declared namespaces, by the name that output gives them.
    pub namespaces: Vec<(String, Verdict)>,
    /// The selected items, in the order of output.
    pub items: Vec<(usize, Verdict)>,
    /// What `--prune` removes.
    pub orphans: Vec<(Arc<Release>, Verdict)>,
    /// Why `apply` would stop, each with the name of the item or orphan.
    pub refusals: Vec<(String, Refusal)>,
    /// About values that a chart does not use, and concurrent runs. Only `plan` looks for them.
    pub warnings: Vec<Diagnostic>,
    /// The errors that `--keep-going` has gone on after.
    pub failed: Result<()>,
    pub(super) going: Going,
}

impl Survey {
    pub fn verdicts(&self) -> impl Iterator<Item = &Verdict> {
        self.namespaces
            .iter()
            .map(|(_, verdict)| verdict)
            .chain(self.items.iter().map(|(_, verdict)| verdict))
    }

    pub fn changes_something(&self) -> bool {
        !self.orphans.is_empty() || self.verdicts().any(Verdict::changes_something)
    }

    pub fn tally(&self) -> String {
        diff::tally(self.verdicts(), self.orphans.len())
    }

    /// In the order of output.
    pub fn blocks(&self, run: &Run) -> Result<Vec<Block<'_>>> {
        let block = |name: &str, title, verdict| {
            Ok(Block { name: name.into(), title, verdict, options: run.settings.diff.clone() })
        };
        let namespaces = self.namespaces.iter().map(|(title, verdict)| block(title, title.clone(), verdict));
        let releases = self
            .items
            .iter()
            .filter_map(|(index, verdict)| Some(run.block(run.plan.items[*index].release()?, verdict)));
        let orphans = self.orphans.iter().map(|(orphan, verdict)| {
            let (id, context) = (&orphan.id, run.services.clusters.context_name(&(&**orphan).into()));
            let title =
                Block::with_context(format!("orphan={}, namespace={}", id.name, id.namespace), &context);
            block(&id.to_string(), title, verdict)
        });
        namespaces.chain(releases).chain(orphans).collect()
    }

    pub fn diff(&self, run: &Run) -> Result<String> {
        Ok(self.blocks(run)?.iter().map(Block::text).collect())
    }
}

pub fn survey(run: &Arc<Run>, snapshot: &Snapshot) -> Result<Survey> {
    each::warm_up(run, snapshot);
    survey_of(run, snapshot, each::selected(run, snapshot))
}

/// `items` are the selected releases, with whatever they have rendered already.
pub fn survey_of(run: &Arc<Run>, snapshot: &Snapshot, items: Vec<RunRelease>) -> Result<Survey> {
    let depths = run.plan.graph.depths();
    let work = move |item: RunRelease| {
        let is_first = depths[item.index] == 0;
        let (unknown, checked) = preview(item.clone(), is_first)?;
        let desired =
            checked.desired.as_ref().filter(|_| item.run.command().name == "plan" && unknown.is_none());
        Ok((desired.map(|desired| unknown_values::find(&item, desired)), (unknown, checked)))
    };
    let (mut previews, mut findings) = (BTreeMap::new(), Vec::new());
    let mut failures =
        each::for_each(run, items, run.settings.keep_going, work, |index, (finding, preview)| {
            previews.insert(index, preview);
            findings.extend(finding);
        });
    each::refuse(run, if run.settings.keep_going { Failures::new() } else { failures.clone() })?;
    let mut warnings = unknown_values::warnings(&mut findings);
    if run.command().name == "plan" {
        warnings.extend(lock::holders(locking::claims(run, &[])));
    }
    let split = |(index, (unknown, checked))| ((index, unknown), (index, checked));
    let (mut unknown, checked): (BTreeMap<_, _>, _) = previews.into_iter().map(split).unzip();
    if run.command().purpose == Purpose::Compare {
        crd_order::check(run, snapshot, &checked).0.values().for_each(log::warn);
    }
    let (objects, mut reviews) =
        ObjectPlan::new(run, snapshot, &checked, &prune::examine_orphans(run, snapshot)?)?;
    // What a placeholder renders is nothing to ask the server about.
    objects.dry_run_all(&checked, &mut reviews, |index| unknown[&index].is_none());

    let (mut refusals, mut of_externals, mut items) = (Vec::new(), Vec::new(), Vec::new());
    let mut verdict_of = |name: &str, Review { mut verdict, refusals: own, .. }: Review| {
        verdict.refusals = own.iter().map(|refusal| refusal.error().headline()).collect();
        refusals.extend(own.into_iter().map(|refusal| (name.to_owned(), refusal)));
        verdict
    };
    for index in run.plan.in_stable_order(&run.project).into_iter() {
        let name = &run.names[index];
        if let Some(declared) = run.plan.items[index].external() {
            let (verdict, refusal) = external::preview(run, index, declared)?;
            of_externals.extend(refusal.map(|refusal| (name.clone(), refusal)));
            items.push((index, verdict));
            continue;
        }
        let review = match reviews.items.remove(&index).transpose() {
            Err(error) if run.settings.keep_going => failures.insert(index, error).and(None),
            review => review.map_err(|error| error.about(name))?,
        };
        if let Some(error) = failures.get(&index) {
            items.push((index, Verdict::new(Verb::Fail, error.headline())));
            continue;
        }
        items.push((
            index,
            match (review.map(|review| verdict_of(name, review)), unknown.remove(&index).flatten()) {
                (Some(Verdict { changes, chart, refusals, .. }), Some(unknown)) => {
                    Verdict { changes, chart, refusals, ..unknown }
                }
                (Some(verdict), None) | (None, Some(verdict)) => verdict,
                (None, None) => Verdict::new(Verb::Run, "a task runs every time"),
            },
        ));
    }
    let pruned = |review: Review| {
        let orphan = review.plan.footprint.release.clone();
        let mut verdict = verdict_of(&orphan.id.to_string(), review);
        let objects = diff::summary(&verdict.changes).map(|summary| format!("; {summary}"));
        verdict.reason = format!("no longer declared{}", objects.unwrap_or_default());
        (orphan, verdict)
    };
    let orphans = reviews.orphans.into_iter().map(pruned).collect();
    refusals.append(&mut of_externals);
    let (namespaces, failed) = (namespaces::compare(run)?, each::refuse(run, failures));
    Ok(Survey { namespaces, items, orphans, refusals, warnings, failed, going: objects.going })
}

/// For the REPL: what `diff` prints now, for one release or for all that are selected.
pub fn diff_now(run: &Arc<Run>, only: Option<usize>) -> Result<String> {
    let snapshot = Snapshot::now();
    let Some(index) = only else { return survey(run, &snapshot)?.diff(run) };
    let item = RunRelease::new(run, index, &snapshot);
    let previewed = preview(item.clone(), run.plan.needs_of(index).is_empty());
    item.reporter().idle();
    let (unknown, checked) = previewed?;
    let review = ObjectPlan::new(run, &snapshot, &[(index, checked)].into(), &[])?
        .1
        .items
        .remove(&index)
        .transpose()?;
    let verdict = match (review.map(|review| review.verdict), unknown) {
        (Some(Verdict { changes, .. }), Some(unknown)) => Some(Verdict { changes, ..unknown }),
        (verdict, unknown) => verdict.or(unknown),
    };
    verdict.map_or(Ok(String::new()), |verdict| Ok(run.block(&item.release, &verdict)?.text()))
}

/// With a verdict of its own for a release that is fully known only after `apply`.
fn preview(mut item: RunRelease, is_first: bool) -> Result<(Option<Verdict>, Checked)> {
    item.reporter().enter("compare");
    let placeholders = item.placeholders.insert(Arc::new(Placeholders::default())).clone();
    let (found, may_work_later) = if item.run.command().removes(&item.release) {
        (examine::removal(&item, Cause::Uninstall), false)
    } else if item.release.is_manifest_set() {
        (examine::wanted(&mut item, &Values::default(), Mode::Compare, None), false)
    } else {
        match item.helm_values() {
            Ok(values) => {
                let found = examine::wanted(&mut item, &values, Mode::Compare, None);
                (found, order::may_render_later(&item, is_first))
            }
            Err(error) => {
                (Err(error), !is_first && matches!(EarlyValues::of(&item), Ok(EarlyValues::Unknown)))
            }
        }
    };
    let unknown = |caveat: String| -> Result<Verdict> {
        let verdict = match item.latest(&item.destination()?)? {
            Some(_) => Verdict::new(Verb::Upgrade, "known after apply"),
            None => Verdict::new(Verb::Install, "not installed"),
        };
        Ok(Verdict { caveat: Some(caveat), is_known_later: true, ..verdict })
    };
    let verdict = match (&found, placeholders.caveat()) {
        (Ok(_), None) => None,
        (_, Some(caveat)) => Some(unknown(caveat)?),
        (Err(error), None) if may_work_later && !error.is(ErrorKind::Refused) => {
            Some(unknown(format!("known after apply: it cannot be rendered yet: {}", error.headline()))?)
        }
        (Err(error), None) => return Err(error.clone()),
    };
    Ok((verdict, Checked { values: None, desired: item.desired, finding: found.ok() }))
}
