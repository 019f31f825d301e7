//! CRDs as they pass between releases: who ships which, and whether its users come after it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value as Json;

use super::{CrdMode, crds_among};
use crate::diagnostic::{Diagnostic, Result};
use crate::execute::Run;
use crate::execute::prepare::Failures;
use crate::log;
use crate::model::{Event, Release};
use crate::object::{self, Document, Kind, crd};
use crate::sync::{in_parallel, lock};

impl Run {
    /// A release's objects, as far as they can be told before its turn. None unless `worth_it` says yes to the
    /// release's text, or if they cannot be rendered yet.
    fn objects_in_advance(
        self: &Arc<Self>,
        index: usize,
        worth_it: &dyn Fn(&crate::chart::Traits, bool) -> bool,
    ) -> Vec<Document> {
        let look = || {
            let release = self.plan.items[index]
                .release()
                .filter(|release| release.installed && matches!(release.enabled(), Ok(true)))?;
            if release.is_manifests() {
                return self.manifests_of(index, release).ok().map(|documents| documents.to_vec());
            }
            let built = self
                .last_build(index)
                .or_else(|| self.build(index, release, self.foresee_values(release).ok()?.or_empty()).ok())?;
            let is_unchanged = self
                .deployed(release)
                .ok()?
                .is_some_and(|deployed| self.is_known_unchanged(&built, &deployed).unwrap_or(false));
            worth_it(&built.traits, is_unchanged)
                .then(|| Some(self.rendering(&built).ok()?.documents.clone()))?
        };
        look().unwrap_or_default()
    }

    /// The CRDs of each of these releases.
    fn shipped_by(self: &Arc<Self>, indices: &[usize], even_if_unchanged: bool) -> Vec<(usize, Json)> {
        let shipped = |index: &usize| {
            let documents = self.objects_in_advance(*index, &|traits, is_unchanged| {
                traits.mentions_crds && (even_if_unchanged || !is_unchanged)
            });
            Ok(crds_among(&documents).map(|crd| (*index, crd.clone())).collect::<Vec<_>>())
        };
        in_parallel(indices, shipped).unwrap_or_default().concat()
    }

    /// Before the first write: reports CRDs that releases disagree about, and users of a CRD that may run before it.
    pub fn check_crds_across_releases(self: &Arc<Self>) -> Failures {
        let ships = |(index, release): &(usize, &Arc<Release>)| {
            release.is_manifests() || self.last_build(*index).is_some_and(|built| built.traits.mentions_crds)
        };
        let shipped = self.shipped_by(
            &self.plan.releases().filter(ships).map(|(index, _)| index).collect::<Vec<_>>(),
            false,
        );
        let mut failures = self.check_for_rivals(&shipped);
        let mut coming = BTreeMap::<(&str, Kind), Vec<usize>>::new();
        for (index, crd) in &shipped {
            let context = self.plan.items[*index].context();
            let served = self
                .services
                .clusters
                .get(context)
                .and_then(|cluster| self.served_kinds(&cluster))
                .unwrap_or_default();
            crd::kinds(crd)
                .filter(|kind| !served.contains(kind))
                .for_each(|kind| coming.entry((context, kind)).or_default().push(*index));
        }
        let groups: BTreeSet<_> =
            coming.keys().filter_map(|(_, kind)| kind.api_version.split('/').next()).collect();
        let users: Vec<_> = self
            .plan
            .releases()
            .filter(|(_, release)| !coming.is_empty() && !self.has_early_hooks(release))
            .collect();
        let check = |(index, release): &(usize, &Arc<Release>)| {
            let documents = self.objects_in_advance(*index, &|traits, _| {
                traits.groups.iter().any(|group| groups.contains(&**group))
            });
            let mut kinds = documents
                .iter()
                .filter(|document| document.is_managed())
                .map(|document| Kind::of(&document.object));
            Ok(kinds.find_map(|kind| {
                let owners = coming.get(&(&*release.id.context, kind.clone()))?;
                let is_in_time = |owner: &usize| owner == index || self.comes_before(*owner, *index);
                let is_lost = !owners.iter().any(is_in_time) && !self.a_hook_comes_before(*index);
                is_lost.then(|| (*index, self.out_of_order(*index, owners[0], &kind)))
            }))
        };
        failures.extend(in_parallel(&users, check).unwrap_or_default().into_iter().flatten());
        failures
    }

    fn check_for_rivals(&self, shipped: &[(usize, Json)]) -> Failures {
        let (mut first_seen, mut failures) = (BTreeMap::new(), Failures::new());
        for (index, crd) in shipped {
            let item = &self.plan.items[*index];
            let (first, known) =
                *first_seen.entry((item.context(), object::name(crd))).or_insert((*index, crd));
            if first == *index || crd::definition(known) == crd::definition(crd) {
                continue;
            }
            let other = &self.plan.items[first];
            let message = format!(
                "`{}` and `{}` ship different versions of the CRD {}",
                other.id(),
                item.id(),
                object::name(crd)
            );
            let problem = Diagnostic::new(message).at(item.span()).related(other.span(), "the other release");
            let modes = [item, other].map(|item| self.mode_of(item.release()));
            if modes == [CrdMode::Upgrade; 2] {
                failures.insert(
                    *index,
                    problem.note("each would undo the other's upgrade").help("give one of them `crds: skip`"),
                );
            } else if !modes.contains(&CrdMode::Skip) {
                let releases = [item, other].into_iter().filter_map(|item| item.release());
                lock(&self.findings.rivals).extend(releases.map(|release| release.id.clone()));
                log::warn(&problem.help("give one of them `crds: skip`"));
            }
        }
        failures
    }

    pub(super) fn mode_of(&self, release: Option<&Arc<Release>>) -> CrdMode {
        let of_chart = |release: &Arc<Release>| {
            Some(self.crd_mode(release, &*self.services.helms.of(&release.file).ok()?))
        };
        release.filter(|release| !release.is_manifests()).and_then(of_chart).unwrap_or(CrdMode::Upgrade)
    }

    /// Refuses to wait for a kind whose CRD belongs to a release that does not come first.
    pub(super) fn check_for_owner(
        self: &Arc<Self>,
        index: usize,
        release: &Release,
        missing: &BTreeSet<Kind>,
    ) -> Result<()> {
        let may_own = |other: &usize| {
            *other != index
                && self.plan.items[*other].context() == release.id.context
                && !self.comes_before(*other, index)
        };
        let shipped = self.shipped_by(&(0..self.plan.items.len()).filter(may_own).collect::<Vec<_>>(), true);
        let owned = shipped
            .iter()
            .find_map(|(owner, crd)| Some((*owner, crd::kinds(crd).find(|kind| missing.contains(kind))?)));
        owned.map_or(Ok(()), |(owner, kind)| Err(self.out_of_order(index, owner, &kind)))
    }

    fn comes_before(&self, first: usize, then: usize) -> bool {
        let graph = &self.plan.graph;
        let by_turns = self.settings.concurrency == 1 && first < then && graph.depths()[first] == 0;
        graph.is_work(first) && (by_turns || graph.leads_to(first, then))
    }

    /// Such a hook or task may install a CRD itself.
    fn a_hook_comes_before(&self, index: usize) -> bool {
        let acts = |other: &usize| {
            let has_hooks = |release: &Arc<Release>| {
                [Event::Presync, Event::Postsync].iter().any(|event| self.has_hooks(release, *event))
            };
            self.plan.items[*other].release().is_none_or(has_hooks)
        };
        self.plan
            .selected()
            .into_iter()
            .filter(acts)
            .any(|other| other != index && self.comes_before(other, index))
    }

    fn out_of_order(&self, index: usize, owner: usize, kind: &Kind) -> Diagnostic {
        let (item, other) = (&self.plan.items[index], &self.plan.items[owner]);
        let problem = |why: &str| {
            let message =
                format!("the CRD of {} ({}) belongs to `{}`, {why}", kind.name, kind.api_version, other.id());
            Diagnostic::new(message).at(item.span()).related(other.span(), "it comes with this release")
        };
        match (self.plan.graph.leads_to(owner, index), self.plan.graph.leads_to(index, owner)) {
            (true, _) => problem("which this run leaves out")
                .help("pass --include-needs, or deploy that release first"),
            (_, true) => problem("which comes after this release")
                .help(format!("turn the order round, with `needs: [{}]` here", other.id())),
            _ => {
                let selected = if self.plan.graph.is_work(owner) { "" } else { ", and pass --include-needs" };
                problem("which does not come before this release").help(format!(
                    "add to `{}`: needs: [{}]{selected}",
                    item.name(),
                    other.id()
                ))
            }
        }
    }
}
