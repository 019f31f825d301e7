//! Compares everything at once, with no write, for `diff`, `plan` and `--interactive`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::check::Checked;
use super::examine::{self, Depth, Finding};
use super::order::{self, EarlyValues};
use super::{crd_order, each, namespaces};
use crate::diagnostic::{ErrorKind, Result};
use crate::diff::{Verb, Verdict};
use crate::helm::Values;
use crate::hooks::Placeholders;
use crate::log;
use crate::plan::Purpose;
use crate::run::{Run, RunRelease, Snapshot};

pub struct Survey {
    /// Declared namespaces, by the name that output gives them.
    pub namespaces: Vec<(String, Verdict)>,
    /// The selected items, in the order of output.
    pub items: Vec<(usize, Verdict)>,
}

impl Survey {
    pub fn verdicts(&self) -> impl Iterator<Item = &Verdict> {
        self.namespaces
            .iter()
            .map(|(_, verdict)| verdict)
            .chain(self.items.iter().map(|(_, verdict)| verdict))
    }

    pub fn changes_something(&self) -> bool {
        self.verdicts().any(Verdict::changes_something)
    }

    /// What `diff` prints.
    pub fn diff(&self, run: &Run) -> Result<String> {
        let options = &run.settings.diff;
        let namespaces = self.namespaces.iter().map(|(title, verdict)| Ok(verdict.text(title, options)));
        let releases = self.items.iter().filter_map(|(index, verdict)| {
            Some(verdict.text_for(run.plan.items[*index].release()?, options))
        });
        namespaces.chain(releases).collect()
    }
}

pub fn survey(run: &Arc<Run>, snapshot: &Snapshot) -> Result<Survey> {
    survey_of(run, snapshot, each::selected(run, snapshot))
}

/// `items` are the selected releases, with whatever they have rendered already.
pub fn survey_of(run: &Arc<Run>, snapshot: &Snapshot, items: Vec<RunRelease>) -> Result<Survey> {
    let depths = run.plan.graph.depths();
    let previews = each::collect(run, items, move |item| {
        let is_first = depths[item.index] == 0;
        preview(item, is_first)
    })?;
    let split = |(index, (verdict, checked))| ((index, verdict), (index, checked));
    let (mut verdicts, checked): (BTreeMap<_, _>, _) = previews.into_iter().map(split).unzip();
    if run.command().purpose == Purpose::Compare {
        crd_order::check(run, snapshot, &checked).0.values().for_each(log::warn);
    }
    let task = || Verdict::new(Verb::Run, "a task runs every time");
    let in_order = run.plan.in_stable_order(&run.project).into_iter();
    let items = in_order.map(|index| (index, verdicts.remove(&index).unwrap_or_else(task))).collect();
    Ok(Survey { namespaces: namespaces::compare(run)?, items })
}

/// For the REPL: what `diff` prints now, for one release or for all that are selected.
pub fn diff_now(run: &Arc<Run>, only: Option<usize>) -> Result<String> {
    let Some(index) = only else { return survey(run, &Snapshot::now())?.diff(run) };
    let item = RunRelease::new(run, index, &Snapshot::now());
    let previewed = preview(item.clone(), run.plan.needs_of(index).is_empty());
    item.reporter().idle();
    previewed?.0.text_for(&item.release, &run.settings.diff)
}

fn preview(mut item: RunRelease, is_first: bool) -> Result<(Verdict, Checked)> {
    item.reporter().enter("compare");
    let placeholders = item.placeholders.insert(Arc::new(Placeholders::default())).clone();
    let (found, may_work_later) = if item.run.command().removes(&item.release) {
        (examine::removal(&item), false)
    } else if item.release.is_manifest_set() {
        (examine::wanted(&mut item, &Values::default(), Depth::Changes, None), false)
    } else {
        match item.helm_values() {
            Ok(values) => {
                let found = examine::wanted(&mut item, &values, Depth::Changes, None);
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
        Ok(Verdict { caveat: Some(caveat), ..verdict })
    };
    let verdict = match (found.as_ref().map(Finding::verdict), placeholders.caveat()) {
        (Ok(verdict), None) => verdict.clone(),
        (Ok(verdict), Some(caveat)) => Verdict { changes: verdict.changes.clone(), ..unknown(caveat)? },
        (Err(_), Some(caveat)) => unknown(caveat)?,
        (Err(error), None) if may_work_later && !error.is(ErrorKind::Refused) => {
            unknown(format!("known after apply: it cannot be rendered yet: {}", error.headline()))?
        }
        (Err(error), None) => return Err(error.clone()),
    };
    Ok((verdict, Checked { values: None, desired: item.desired, finding: found.ok() }))
}
