//! The runs that made a project's revisions, from Helm's records. docs/guides/failures.md is the manual.

mod author;
mod target;

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;

pub use self::author::{Author, RUN_ID, ci_job};
pub use self::target::{Target, target};
use crate::cluster::Provenance;
use crate::cluster::records::{self, Summary};
use crate::diagnostic::{Diagnostic, Result};
use crate::fetch::Memo;
use crate::release::Destination;
use crate::sync::in_parallel;

pub struct History {
    /// By the number of their item, the oldest revision first.
    pub releases: BTreeMap<usize, Vec<Summary>>,
    /// The revisions of the other releases in the same namespaces.
    pub others: Vec<Summary>,
}

pub struct PastRun<'a> {
    pub provenance: &'a Provenance,
    /// Each with the number of its item, in the order in which they were made.
    pub revisions: Vec<(usize, &'a Summary)>,
}

impl PastRun<'_> {
    /// One that came after it, and left no revision.
    pub fn later_run(&self) -> Option<&Provenance> {
        self.revisions.iter().filter_map(|(_, one)| one.later_run.as_ref()).max_by_key(|later| later.started)
    }

    /// The server's clock comes first, since the machines that deploy may disagree about the time.
    fn order(&self) -> (&str, Timestamp) {
        (&self.revisions[0].1.created, self.provenance.started)
    }
}

impl History {
    pub fn read(destinations: &BTreeMap<usize, Destination>) -> Result<Self> {
        let lists = Memo::default();
        let in_namespace = |destination: &&Destination| -> Result<Arc<Vec<Summary>>> {
            let cluster = destination
                .record_store()
                .ok_or_else(|| records::unsupported_driver("the history of runs"))?;
            let read = || {
                records::revisions(cluster, &destination.namespace, None)?
                    .map(Arc::new)
                    .ok_or_else(|| destination.may_not_list())
            };
            lists.get((cluster.key().to_owned(), destination.namespace.clone()), read)
        };
        let listed = in_parallel(&Vec::from_iter(destinations.values()), in_namespace)?;
        let own = |((index, destination), all): ((&usize, &Destination), &Arc<Vec<Summary>>)| {
            (
                *index,
                Vec::from_iter(all.iter().filter(|one| one.name == destination.release.id.name).cloned()),
            )
        };
        // Two files may declare one release.
        let mut releases: Vec<_> =
            destinations.iter().zip(&listed).map(own).filter(|(_, all)| !all.is_empty()).collect();
        releases = releases.into_iter().unique_by(|(_, all)| all[0].uid.clone()).collect();
        let known: std::collections::HashSet<_> =
            releases.iter().flat_map(|(_, all)| all).map(|one| &one.uid).collect();
        let all = listed.iter().unique_by(|list| Arc::as_ptr(list)).flat_map(|list| list.iter());
        let others = all.filter(|one| !known.contains(&one.uid)).cloned().collect();
        Ok(Self { releases: releases.into_iter().collect(), others })
    }

    /// The newest first.
    pub fn runs(&self) -> Vec<PastRun<'_>> {
        let all = self.releases.iter().flat_map(|(index, all)| all.iter().map(|one| (*index, one)));
        let mut runs = BTreeMap::new();
        for (index, revision) in all.sorted_by_key(|(_, one)| (&one.created, one.revision)) {
            if let Some(provenance) = &revision.provenance {
                runs.entry(&provenance.id)
                    .or_insert(PastRun { provenance, revisions: vec![] })
                    .revisions
                    .push((index, revision));
            }
        }
        runs.into_values().sorted_by(|one, other| other.order().cmp(&one.order())).collect()
    }

    /// What to take back: for each release, the first of its revisions that goes. With no run to go back `to`, that is
    /// the work of the latest run. Also returns the run that is named, or that latest one.
    pub fn undone(&self, to: Option<&str>, environment: &str) -> Result<(Provenance, BTreeMap<usize, u32>)> {
        let runs = self.runs();
        let Some(id) = to else {
            let latest = runs.first().ok_or_else(|| {
                Diagnostic::new("no run of rrun has made a revision of these releases")
                    .help("take a revision of helm or Helmfile back with `helm rollback`")
            })?;
            self.check_is_last(latest, environment)?;
            let firsts = latest.revisions.iter().rev().map(|(index, one)| (*index, one.revision));
            return Ok((latest.provenance.clone(), firsts.collect()));
        };
        let at = runs.iter().position(|run| run.provenance.id == id).ok_or_else(|| {
            Diagnostic::new(format!("these releases have no revision of the run `{id}`"))
                .note("Helm keeps only the latest `historyMax` revisions of a release")
                .suggest(id, runs.iter().map(|run| &run.provenance.id))
                .help("`rrun history` lists the runs")
        })?;
        let ended = runs[at].revisions.iter().map(|(_, one)| &one.created).max();
        let is_later = |one: &&Summary| match &one.provenance {
            Some(own) => runs[..at].iter().any(|run| run.provenance.id == own.id),
            None => Some(&one.created) > ended,
        };
        let first_later = |(index, all): (&usize, &Vec<Summary>)| {
            let own =
                runs[at].revisions.iter().rfind(|(other, _)| other == index).map(|(_, one)| one.revision);
            let first =
                own.map_or_else(|| all.iter().find(is_later).map(|one| one.revision), |own| Some(own + 1))?;
            (first <= all.last()?.revision).then_some((*index, first))
        };
        Ok((runs[at].provenance.clone(), self.releases.iter().filter_map(first_later).collect()))
    }

    /// With no run named, a rollback must undo the last thing that has happened, and nothing older.
    fn check_is_last(&self, run: &PastRun, environment: &str) -> Result<()> {
        let Provenance { id, environment: own, .. } = run.provenance;
        let ended = run.revisions.iter().map(|(_, one)| &one.created).max();
        let is_after =
            |index: usize, one: &Summary| match run.revisions.iter().find(|(other, _)| *other == index) {
                Some((_, own)) => one.revision > own.revision,
                None => Some(&one.created) > ended,
            };
        let mut all = self.releases.iter().flat_map(|(index, all)| all.iter().map(|one| (*index, one)));
        let problem = if let Some(later) = run.later_run() {
            Diagnostic::new(format!("the latest run, {}, left no revision to take back", later.describe()))
                .note("it failed before helm ran, its install was taken back, or it only removed or repaired something")
        } else if let Some((_, one)) =
            all.find(|(index, one)| one.provenance.is_none() && is_after(*index, one))
        {
            Diagnostic::new(format!(
                "revision {} of {}/{} came after the latest run, and rrun did not make it",
                one.revision, one.namespace, one.name
            ))
            .help(format!("to undo only what came after that run, pass --to {id}"))
        } else if own != environment {
            Diagnostic::new(format!(
                "the latest run, {}, was for another environment",
                run.provenance.describe()
            ))
        } else {
            return Ok(());
        };
        Err(problem.help("to go further back, pass --to with a run of `rrun history`"))
    }

    /// The ids of the runs that `undone` takes back.
    pub fn runs_in(&self, undone: &BTreeMap<usize, u32>) -> Vec<&str> {
        let revisions = undone
            .iter()
            .flat_map(|(index, first)| self.releases[index].iter().filter(|one| one.revision >= *first));
        revisions.filter_map(|one| Some(&*one.provenance.as_ref()?.id)).unique().collect()
    }
}
