//! A `manifests()` node: plain objects, applied server-side, with an inventory in place of Helm's record.

mod compare;
mod pruning;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value as Json;

use super::change::{Action, Verdict};
use super::world::namespace_of;
use super::{Outcome, Run, objects};
use crate::cluster::inventory::{Entry, Inventory};
use crate::cluster::{ApplyOptions, Cluster, FIELD_MANAGER, Target};
use crate::diagnostic::{Diagnostic, Locate, Result};
use crate::diff;
use crate::model::Release;
use crate::object::{self, Document, Kind, ObjectId, crd};
use crate::sync::in_parallel;
use crate::wait::Poll;

/// A node in its cluster.
struct Placed<'a> {
    release: &'a Release,
    cluster: Arc<Cluster>,
    namespace: String,
}

impl Placed<'_> {
    /// Each node manages its fields under a name of its own, so that two cannot overwrite each other in silence.
    fn manager(&self) -> String {
        format!("{FIELD_MANAGER}/{}/{}", self.namespace, self.release.id.name)
    }

    fn options(&self) -> ApplyOptions {
        let force = self.release.spec.get(Release::MANIFESTS_KEY).and_then(|source| source.flag("force"))
            == Some(true);
        ApplyOptions {
            default_namespace: Some(self.namespace.clone()),
            field_manager: self.manager(),
            force,
            dry_run: false,
        }
    }

    fn inventory(&self) -> Result<Option<Inventory>> {
        self.cluster.read_inventory(&self.namespace, &self.release.id.name)
    }

    fn entries(&self, objects: &[Json]) -> Result<BTreeSet<Entry>> {
        let own_crds = objects.iter().filter(|object| crd::is_crd(object));
        let mut scopes: BTreeMap<_, _> = own_crds
            .flat_map(|one| crd::kinds(one).map(|kind| (kind, one["spec"]["scope"] != "Cluster")))
            .collect();
        let mut entries = BTreeSet::new();
        for object in objects {
            let kind = Kind::of(object);
            if !scopes.contains_key(&kind) {
                scopes.insert(kind.clone(), self.cluster.is_namespaced(&kind)?.unwrap_or(true));
            }
            let ObjectId { namespace, name, .. } = ObjectId::of(object, &self.namespace);
            let namespace = if scopes[&kind] { namespace } else { String::new() };
            entries.insert(Entry { api_version: kind.api_version, kind: kind.name, namespace, name });
        }
        Ok(entries)
    }

    /// Those of `entries` that the cluster lacks.
    fn absent(&self, entries: BTreeSet<Entry>) -> Result<BTreeSet<Entry>> {
        let keep = |entry: &Entry| {
            let live = self.cluster.find(&Target::of(&entry.object(), &self.namespace))?;
            Ok(live.is_none().then(|| entry.clone()))
        };
        Ok(in_parallel(&Vec::from_iter(entries), keep)?.into_iter().flatten().collect())
    }

    fn apply(&self, objects: &[Json]) -> Result<()> {
        // The server takes a moment to follow a CRD's new schema.
        let mut poll = Poll::new(Duration::from_secs(5));
        loop {
            match self.cluster.apply(objects, &self.options()) {
                Err(error) if breaks_schema(&error) && objects.iter().any(crd::is_crd) && poll.again()? => {}
                applied => return applied.map(drop),
            }
        }
    }
}

fn breaks_schema(error: &Diagnostic) -> bool {
    error.message().starts_with("failed to create typed patch object")
}

fn plain(documents: &[Document]) -> Vec<Json> {
    documents.iter().map(|document| document.object.clone()).collect()
}

impl Run {
    fn place<'a>(&self, release: &'a Release) -> Result<Placed<'a>> {
        let cluster = self.services.clusters.get(&release.id.context)?;
        Ok(Placed { release, namespace: namespace_of(release, Some(&cluster)).into(), cluster })
    }

    /// The node's objects, patched.
    pub fn manifests_of(&self, index: usize, release: &Release) -> Result<Arc<[Document]>> {
        self.manifests.get((index, self.world.commands()), || {
            let documents = objects::of_node(release)?;
            Ok(self.patched(release, &documents)?.unwrap_or(documents).into())
        })
    }

    pub fn classify_manifests(&self, index: usize, release: &Release) -> Result<Verdict> {
        let (placed, documents) = (self.place(release)?, self.manifests_of(index, release)?);
        self.check_policies(release, &documents)?;
        let (objects, inventory) = (plain(&documents), placed.inventory()?);
        let mut changes = self.compare_objects(index, &placed, &objects).at(release.span())?;
        let Some(inventory) = inventory else {
            return Ok(Verdict { changes, ..Verdict::new(Action::Install, "not applied yet") });
        };
        let entries = placed.entries(&objects)?;
        changes.extend(self.removals(&placed, &inventory, &entries)?);
        let is_claimed = self.settings.stack.is_none() || inventory.stack == self.settings.stack;
        Ok(match (changes.is_empty(), entries == inventory.entries && is_claimed) {
            (true, true) => Verdict::new(Action::Unchanged, "the cluster has these objects"),
            (true, false) => Verdict::new(Action::Upgrade, "only its inventory changes"),
            _ => Verdict { reason: diff::summary(&changes), changes, ..Verdict::new(Action::Upgrade, "") },
        })
    }

    pub fn classify_manifests_removal(&self, release: &Release) -> Result<Verdict> {
        let placed = self.place(release)?;
        let Some(inventory) = placed.inventory()? else {
            return Ok(Verdict::new(Action::Unchanged, "not installed"));
        };
        let changes = self.removals(&placed, &inventory, &BTreeSet::new())?;
        let reason = if release.installed { "it is installed" } else { "it has `installed: false`" };
        Ok(Verdict { changes, ..Verdict::new(Action::Uninstall, reason) })
    }

    pub fn apply_manifests(self: &Arc<Self>, index: usize, release: &Release) -> Result<Outcome> {
        let (placed, documents) = (self.place(release)?, self.manifests_of(index, release)?);
        self.check_policies(release, &documents)?;
        let objects = plain(&documents);
        self.await_kinds(index, release, objects.iter())?;
        self.enter(index, "sync");
        let Placed { cluster, namespace, .. } = &placed;
        let (entries, former) = (placed.entries(&objects)?, placed.inventory()?.unwrap_or_default());
        let stack = self.settings.stack.clone().or(former.stack.clone());
        let write = |entries| {
            cluster.write_inventory(namespace, &release.id.name, &Inventory { entries, stack: stack.clone() })
        };
        self.world.note_write();
        // A namespace of its own comes with its labels, which a policy of the cluster may demand.
        let is_home = |object: &&Json| object["kind"] == "Namespace" && object::name(object) == namespace;
        cluster.apply(&objects.iter().filter(is_home).cloned().collect::<Vec<_>>(), &placed.options())?;
        if release.flag("createNamespace") != Some(false) {
            cluster.ensure_namespace(namespace)?;
        }
        // Listed before they are made, so that no failure leaves one unaccounted for. One that is there already
        // becomes this node's to delete only once it is applied.
        write(&placed.absent(&entries - &former.entries)? | &former.entries)?;
        let applied = placed.apply(&objects).at(release.span());
        self.world.note_write();
        applied?;
        let pruned = self.prune_objects(&placed, &former, &entries)?;
        write(entries)?;
        let pruned = if pruned == 0 { String::new() } else { format!(", pruned {pruned}") };
        Ok(Outcome::Changed(format!("applied {}{pruned}", objects::count(objects.len()))))
    }

    /// Leaves CRDs and namespaces.
    pub fn remove_manifests(&self, release: &Release) -> Result<()> {
        let placed = self.place(release)?;
        let inventory = placed.inventory()?.unwrap_or_default();
        self.world.note_write();
        self.prune_objects(&placed, &inventory, &BTreeSet::new())?;
        placed.cluster.delete_inventory(&placed.namespace, &release.id.name)
    }
}
