//! A manifest set, which `manifests()` declares: plain objects, applied server-side, with an inventory in place
//! of Helm's record. docs/guides/scripting.md is the manual.

mod compare;
pub mod namespaces;
pub mod sources;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value as Json;

use crate::cluster::inventory::{self, Entry, Inventory};
use crate::cluster::{ApplyOptions, Cluster, Clusters, Target};
use crate::crds::CrdMode;
use crate::diagnostic::{ErrorKind, Locate, Result};
use crate::diff::{self, Change, Ignored, Verb, Verdict};
use crate::model::Release;
use crate::object::{self, ObjectId, crd};
use crate::ownership::{Cause, Footprint, ItemPlan, Listed, Objects, Owner, Veto, objects_of};
use crate::progress::Outcome;
use crate::secrets::places;
use crate::sync::in_parallel;
use crate::wait;

/// What the project wants of a manifest set.
#[derive(PartialEq)]
pub struct Request {
    pub objects: Vec<Json>,
    pub stack: Option<String>,
    pub is_protected: bool,
    pub ignored: Vec<Ignored>,
    /// Its CRDs are always applied. This only says whether objects may lose a field by that.
    pub crds: CrdMode,
}

/// A manifest set in its cluster.
pub struct ManifestSet<'a> {
    release: &'a Arc<Release>,
    pub cluster: Arc<Cluster>,
    namespace: String,
}

fn entries(objects: &Objects) -> BTreeSet<Entry> {
    let entry = |(ObjectId { namespace, name, kind, .. }, listed): (&ObjectId, &Listed)| Entry {
        api_version: listed.api_version.clone(),
        kind: kind.clone(),
        namespace: namespace.clone(),
        name: name.clone(),
    };
    objects.iter().map(entry).collect()
}

fn register_former_secrets(changes: &[Change], inventory: &Inventory) {
    places::register_objects(
        changes.iter().filter_map(|change| change.before.as_ref()),
        &inventory.secret_fields,
    );
}

impl<'a> ManifestSet<'a> {
    pub fn new(release: &'a Arc<Release>, clusters: &Clusters) -> Result<Self> {
        let cluster = clusters.get(&**release)?;
        Ok(Self { release, namespace: cluster.namespace_of(release).into(), cluster })
    }

    /// `is_first` says that nothing in the run comes before the set, so the server's answers will not change.
    pub fn compare(
        &self,
        request: &Request,
        inventory: Option<Inventory>,
        is_first: bool,
    ) -> Result<(Verdict, Footprint)> {
        let mut footprint = self.footprint(inventory.as_ref(), Cause::Upgrade, request.stack.as_deref());
        footprint.wants = objects_of(&request.objects, Some(&self.cluster), &self.namespace)?;
        if footprint.veto.is_none() && footprint.dropped().next().is_some() {
            footprint.veto = sources::empty_input(self.release, &request.objects).map(Veto::EmptyInput);
        }
        let mut changes = self
            .compare_objects(&self.to_apply(request, &footprint)?, request.crds, is_first)
            .at(self.release.span())?;
        let Some(inventory) = inventory else {
            return Ok((Verdict { changes, ..Verdict::new(Verb::Install, "not applied yet") }, footprint));
        };
        changes.extend(self.removals(&footprint)?);
        register_former_secrets(&changes, &inventory);
        let verdict = match diff::summary(&changes) {
            Some(summary) => Verdict { changes, ..Verdict::new(Verb::Upgrade, summary) },
            None if inventory == self.next_inventory(request, &inventory, entries(&footprint.wants)) => {
                Verdict::new(Verb::Unchanged, "the cluster has these objects")
            }
            None => Verdict::new(Verb::Upgrade, "only its inventory changes"),
        };
        Ok((verdict, footprint))
    }

    pub fn compare_removal(&self, cause: Cause, stack: Option<&str>) -> Result<(Verdict, Footprint)> {
        let inventory = self.inventory()?;
        let footprint = self.footprint(inventory.as_ref(), cause, stack);
        let reason = if self.release.installed { "it is installed" } else { "it has `installed: false`" };
        let verdict = match inventory {
            Some(inventory) => {
                let changes = self.removals(&footprint)?;
                register_former_secrets(&changes, &inventory);
                Verdict { changes, ..Verdict::new(Verb::Uninstall, reason) }
            }
            None => Verdict::new(Verb::Unchanged, "not installed"),
        };
        Ok((verdict, footprint))
    }

    pub fn apply(&self, request: &Request, plan: &ItemPlan) -> Result<Outcome> {
        let Self { release, cluster, namespace } = self;
        let (objects, wanted) = (self.to_apply(request, &plan.footprint)?, entries(&plan.footprint.wants));
        let former = self.inventory()?.unwrap_or_default();
        let write = |entries, former_secrets: &[String]| {
            let secret_fields =
                places::within_limit([former_secrets, &places::in_objects(objects.iter())].concat());
            let inventory = Inventory { secret_fields, ..self.next_inventory(request, &former, entries) };
            inventory::write(cluster, namespace, &release.id.name, &inventory)
        };
        // A namespace of its own comes with its labels, which a policy of the cluster may demand.
        let is_own = |object: &&Json| object["kind"] == "Namespace" && object::name(object) == namespace;
        cluster.apply(&objects.iter().filter(is_own).cloned().collect::<Vec<_>>(), &self.options())?;
        if release.flag("createNamespace") != Some(false) {
            cluster.ensure_namespace(namespace)?;
        }
        // Listed before they are made, so that no failure leaves one unaccounted for. One that is there already
        // becomes this set's to delete only once it is applied.
        write(&self.absent(&wanted - &former.entries)? | &former.entries, &former.secret_fields)?;
        plan.move_objects()?;
        // The server takes a moment to follow a CRD's new schema.
        let delays = std::iter::repeat_n(
            Duration::from_millis(100),
            50 * usize::from(objects.iter().any(crd::is_crd)),
        );
        wait::retry(
            delays,
            || cluster.apply(&objects, &self.options()),
            |error| error.is(ErrorKind::SchemaViolation),
        )
        .at(release.span())?;
        let pruned = plan.delete(|_| true)?;
        write(wanted, &[])?;
        let pruned = if pruned == 0 { String::new() } else { format!(", pruned {pruned}") };
        Ok(Outcome::Changed(format!("applied {}{pruned}", object::count(objects.len()))))
    }

    pub fn remove(&self, plan: &ItemPlan) -> Result<()> {
        plan.move_objects()?;
        plan.delete(|_| true)?;
        inventory::delete(&self.cluster, &self.namespace, &self.release.id.name)
    }

    /// An object that is ignored as a whole is applied only once.
    fn to_apply(&self, request: &Request, footprint: &Footprint) -> Result<Vec<Json>> {
        let is_ignored = |object: &&Json| {
            let id = ObjectId::of(object, &self.namespace);
            request.ignored.iter().any(|rule| rule.covers_whole(&id))
                && footprint.has.keys().any(|had| id.is_at(had))
        };
        let objects: Vec<_> = request.objects.iter().filter(|object| !is_ignored(object)).cloned().collect();
        diff::with_live_fields(&self.cluster, &objects, &self.namespace, &request.ignored)
    }

    fn footprint(&self, inventory: Option<&Inventory>, cause: Cause, stack: Option<&str>) -> Footprint {
        let mut footprint = Footprint::new(self.release, Some(&self.cluster), cause);
        let Some(inventory) = inventory else { return footprint };
        let listed = |entry: &Entry| Listed { api_version: entry.api_version.clone(), ..Listed::default() };
        footprint.has = inventory
            .entries
            .iter()
            .map(|entry| (ObjectId::of(&entry.object(), ""), listed(entry)))
            .collect();
        let is_others = stack.zip(inventory.stack.as_deref()).is_some_and(|(own, written)| own != written);
        let is_protected = inventory.is_protected && cause == Cause::Prune;
        footprint.veto = is_protected.then_some(Veto::Protected).or(is_others.then_some(Veto::OtherStack));
        footprint
    }

    fn removals(&self, footprint: &Footprint) -> Result<Vec<Change>> {
        let removal = |(id, listed): &(&ObjectId, &Listed)| {
            let live = self.cluster.find(&listed.target(id))?;
            Ok(live.map(|live| Change::new((*id).clone(), Some(object::without_bookkeeping(live)), None)))
        };
        Ok(in_parallel(&Vec::from_iter(footprint.dropped()), removal)?.into_iter().flatten().collect())
    }

    fn options(&self) -> ApplyOptions {
        let force = self.release.spec.get(Release::MANIFESTS_KEY).and_then(|source| source.flag("force"))
            == Some(true);
        let owner = Owner::manifest_set(&self.namespace, &self.release.id.name);
        ApplyOptions {
            default_namespace: Some(self.namespace.clone()),
            field_manager: owner.field_manager(),
            force,
            ..ApplyOptions::default()
        }
    }

    pub fn inventory(&self) -> Result<Option<Inventory>> {
        inventory::read(&self.cluster, &self.namespace, &self.release.id.name)
    }

    fn next_inventory(&self, request: &Request, former: &Inventory, entries: BTreeSet<Entry>) -> Inventory {
        Inventory {
            entries,
            stack: request.stack.clone().or(former.stack.clone()),
            is_protected: request.is_protected,
            secret_fields: former.secret_fields.clone(),
        }
    }

    /// Those of `entries` that the cluster lacks.
    fn absent(&self, entries: BTreeSet<Entry>) -> Result<BTreeSet<Entry>> {
        let keep = |entry: &Entry| {
            let live = self.cluster.find(&Target::of(&entry.object(), &self.namespace))?;
            Ok(live.is_none().then(|| entry.clone()))
        };
        Ok(in_parallel(&Vec::from_iter(entries), keep)?.into_iter().flatten().collect())
    }
}
