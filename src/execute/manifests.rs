//! A `manifests()` node: plain objects, applied server-side, with an inventory in place of Helm's record.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value as Json;

use super::change::{Action, Doubt, Verdict, live_changes};
use super::world::namespace_of;
use super::{Outcome, Run, objects};
use crate::cluster::inventory::{Entry, Inventory};
use crate::cluster::{ApplyOptions, Cluster, FIELD_MANAGER, Target};
use crate::diagnostic::{Diagnostic, Locate, Result};
use crate::diff::{self, Change};
use crate::model::Release;
use crate::object::{self, Document, Kind, ObjectId, crd};
use crate::sync::in_parallel;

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

    /// The live objects among `entries` that are this node's alone to delete.
    fn removable<'a>(&self, entries: impl Iterator<Item = &'a Entry>) -> Result<Vec<Json>> {
        let named: Vec<_> =
            entries.map(Entry::object).filter(|object| !ObjectId::of(object, "").holds_others()).collect();
        let is_ours = |live: &Json| {
            let managers = object::items(live, "/metadata/managedFields")
                .iter()
                .map(|fields| object::text(fields, "/manager"));
            let nodes: BTreeSet<_> =
                managers.filter(|name| name.starts_with(&format!("{FIELD_MANAGER}/"))).collect();
            nodes.iter().all(|name| *name == self.manager())
                && object::annotation(live, "meta.helm.sh/release-name").is_none()
        };
        let find = |object: &Json| {
            // The version that was applied may be served no longer.
            let (id, target) = (ObjectId::of(object, ""), Target::of(object, &self.namespace));
            self.cluster.find(&if id.group.is_empty() {
                target
            } else {
                Target { kind: format!("{}.{}", id.kind, id.group), ..target }
            })
        };
        Ok(in_parallel(&named, find)?.into_iter().flatten().filter(is_ours).collect())
    }
}

fn removal(live: Json) -> Change {
    Change { id: ObjectId::of(&live, ""), before: Some(object::without_bookkeeping(live)), after: None }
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

    /// What the inventory lists and no node declares: an object may have moved from one node to another.
    fn dropped(&self, placed: &Placed, inventory: &Inventory, kept: &BTreeSet<Entry>) -> Result<Vec<Json>> {
        let id = |entry: &Entry| ObjectId::of(&entry.object(), "");
        let mut declared: BTreeSet<_> = kept.iter().map(id).collect();
        if inventory.entries.iter().all(|entry| declared.contains(&id(entry))) {
            return Ok(vec![]);
        }
        for (index, item) in
            self.plan.items.iter().enumerate().filter(|(_, item)| item.context() == placed.release.id.context)
        {
            let stays = |other: &&Arc<Release>| {
                other.is_manifests() && other.installed && other.id != placed.release.id
            };
            if let Some(other) = item
                .release()
                .filter(stays)
                .filter(|_| self.settings.purpose != crate::plan::Purpose::Destroy)
            {
                declared.extend(
                    self.place(other)?.entries(&plain(&self.manifests_of(index, other)?))?.iter().map(id),
                );
            }
        }
        placed.removable(inventory.entries.iter().filter(|entry| !declared.contains(&id(entry))))
    }

    pub fn classify_manifests(&self, index: usize, release: &Release) -> Result<Verdict> {
        let (placed, documents) = (self.place(release)?, self.manifests_of(index, release)?);
        self.check_policies(release, &documents)?;
        let (objects, inventory) = (plain(&documents), placed.inventory()?);
        let mut changes =
            live_changes(&placed.cluster, &objects, &placed.options(), Doubt::Always).at(release.span())?;
        let Some(inventory) = inventory else {
            return Ok(Verdict { changes, ..Verdict::new(Action::Install, "not applied yet") });
        };
        let entries = placed.entries(&objects)?;
        changes.extend(self.dropped(&placed, &inventory, &entries)?.into_iter().map(removal));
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
        let changes = self.dropped(&placed, &inventory, &BTreeSet::new())?.into_iter().map(removal).collect();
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
        // Listed before they are applied, so that no failure leaves an object unaccounted for.
        write(&entries | &former.entries)?;
        let applied = cluster.apply(&objects, &placed.options()).at(release.span());
        self.world.note_write();
        applied?;
        let pruned = self.dropped(&placed, &former, &entries)?;
        pruned.iter().try_for_each(|live| cluster.delete(&Target::of(live, namespace)).map(drop))?;
        write(entries)?;
        let pruned = if pruned.is_empty() { String::new() } else { format!(", pruned {}", pruned.len()) };
        Ok(Outcome::Changed(format!("applied {}{pruned}", objects::count(objects.len()))))
    }

    /// Leaves CRDs and namespaces.
    pub fn remove_manifests(&self, release: &Release) -> Result<()> {
        let placed = self.place(release)?;
        let inventory = placed.inventory()?.unwrap_or_default();
        let delete = |live: &Json| placed.cluster.delete(&Target::of(live, &placed.namespace)).err();
        self.world.note_write();
        Diagnostic::all(self.dropped(&placed, &inventory, &BTreeSet::new())?.iter().filter_map(delete))?;
        placed.cluster.delete_inventory(&placed.namespace, &release.id.name)
    }
}
