//! Classifies everything at once, with no write, for `diff`, `plan` and `--interactive`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::{Action, Verdict};
use crate::diagnostic::{Diagnostic, Result};
use crate::execute::preflight::Foreseen;
use crate::execute::{Progress, Run};
use crate::log;
use crate::model::{Release, Task};
use crate::plan::Purpose;
use crate::redact;
use crate::sync::lock;
use crate::value::Value;

const KNOWN_AFTER_APPLY: &str = redact::NEVER_SECRET;

pub struct Survey {
    /// Declared namespaces, by the name that output gives them.
    pub namespaces: Vec<(String, Verdict)>,
    /// The selected items, in the order of output.
    pub items: Vec<(usize, Verdict)>,
}

impl Survey {
    pub fn changes_something(&self) -> bool {
        let of_items = self.items.iter().map(|(_, verdict)| verdict);
        self.namespaces.iter().map(|(_, verdict)| verdict).chain(of_items).any(Verdict::changes_something)
    }
}

/// Which tasks' results a survey had to do without.
#[derive(Default)]
pub struct StandIns {
    wanted: AtomicBool,
    by_item: Mutex<BTreeMap<usize, BTreeSet<String>>>,
}

impl StandIns {
    /// What `item` gets for the result of `task`, if a survey is asking.
    pub fn provide(&self, item: Option<usize>, task: &Task) -> Option<Value> {
        let item = item.filter(|_| self.wanted.load(Ordering::SeqCst))?;
        let marked = if task.placeholder.is_some() { " (its placeholder stands in)" } else { "" };
        lock(&self.by_item).entry(item).or_default().insert(format!("`{}`{marked}", task.name));
        Some(task.placeholder.clone().unwrap_or_else(|| KNOWN_AFTER_APPLY.into()))
    }

    fn caveat(&self, item: usize) -> Option<String> {
        let tasks = Vec::from_iter(lock(&self.by_item).remove(&item)?);
        Some(format!("known after apply: its values take the result of the task {}", tasks.join(" and ")))
    }
}

impl Run {
    pub fn survey(self: &Arc<Self>) -> Result<Survey> {
        self.findings.stand_ins.wanted.store(true, Ordering::SeqCst);
        let depths = self.plan.graph.depths();
        let verdicts =
            self.describe(move |run, index, release| run.foresee(index, release, depths[index] == 0));
        self.findings.stand_ins.wanted.store(false, Ordering::SeqCst);
        let mut verdicts = verdicts?;
        if self.settings.purpose == Purpose::Compare {
            self.check_crds_across_releases().into_values().for_each(|problem| log::warn(&problem));
        }
        let with_verdict = |index| {
            (
                index,
                verdicts
                    .remove(&index)
                    .unwrap_or_else(|| Verdict::new(Action::Run, "a task runs every time")),
            )
        };
        let items = self.plan.in_stable_order(&self.project).into_iter().map(with_verdict).collect();
        Ok(Survey { namespaces: self.classify_namespaces()?, items })
    }

    /// A survey of one release, selected or not.
    pub(super) fn survey_of(self: &Arc<Self>, index: usize) -> Result<Survey> {
        self.findings.stand_ins.wanted.store(true, Ordering::SeqCst);
        let is_first = self.plan.needs_of(index).is_empty();
        let verdict = self.plan.items[index].release().map(|release| self.foresee(index, release, is_first));
        self.findings.stand_ins.wanted.store(false, Ordering::SeqCst);
        self.observer.observe(Progress::Idle { name: &self.names[index] });
        Ok(Survey {
            namespaces: vec![],
            items: Vec::from_iter(verdict.transpose()?.map(|verdict| (index, verdict))),
        })
    }

    fn foresee(self: &Arc<Self>, index: usize, release: &Arc<Release>, is_first: bool) -> Result<Verdict> {
        self.enter(index, "compare");
        let is_removal = !release.installed || self.settings.purpose == Purpose::Destroy;
        match (release.is_manifests(), is_removal) {
            (true, true) => return self.classify_manifests_removal(release),
            (true, false) => return self.classify_manifests(index, release),
            (false, true) => return self.classify_removal(release),
            (false, false) => {}
        }
        let (verdict, may_mend) = match self.helm_values(index, release) {
            Ok(values) => (self.classify(index, release, values), self.may_render_later(release, is_first)),
            Err(error) => {
                (Err(error), !is_first && matches!(self.foresee_values(release), Ok(Foreseen::Unknown)))
            }
        };
        let unknown = |caveat: String| -> Result<Verdict> {
            let action = if self.deployed(release)?.is_some() { Action::Upgrade } else { Action::Install };
            let reason = if action == Action::Install { "not installed" } else { "known after apply" };
            Ok(Verdict { caveat: Some(caveat), ..Verdict::new(action, reason) })
        };
        let why = |error: &Diagnostic| {
            format!("it cannot be rendered yet: {}", error.message().lines().next().unwrap_or_default())
        };
        match (verdict, self.findings.stand_ins.caveat(index)) {
            (Ok(verdict), Some(caveat)) => Ok(Verdict { changes: verdict.changes, ..unknown(caveat)? }),
            (Err(_), Some(caveat)) => unknown(caveat),
            (Err(error), None) if may_mend && !self.is_refusal(&error) => {
                unknown(format!("known after apply: {}", why(&error)))
            }
            (verdict, None) => verdict,
        }
    }
}
