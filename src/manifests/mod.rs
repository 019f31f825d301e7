//! A manifest set, which `manifests()` declares: plain objects, applied server-side, with an inventory in place
//! of Helm's record. docs/manifests.md is the manual.

mod compare;
pub mod namespaces;
mod pruning;
pub mod sources;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value as Json;

use crate::cluster::inventory::{Entry, Inventory};
use crate::cluster::{ApplyOptions, Cluster, Clusters, FIELD_MANAGER, Target};
use crate::diagnostic::{ErrorKind, Locate, Result};
use crate::diff::{self, Verb, Verdict};
use crate::model::Release;
use crate::object::{self, Kind, ObjectId, crd};
use crate::progress::Outcome;
use crate::sync::in_parallel;
use crate::wait;

/// Objects, each with the field manager of the set that declares it.
pub type Owners = BTreeMap<ObjectId, String>;
/// Reads what the project's other sets declare in the same cluster.
pub type OtherSets<'a> = &'a dyn Fn() -> Result<Owners>;

/// A manifest set in its cluster.
pub struct ManifestSet<'a> {
    release: &'a Release,
    pub cluster: Arc<Cluster>,
    namespace: String,
}

impl<'a> ManifestSet<'a> {
    pub fn new(release: &'a Release, clusters: &Clusters) -> Result<Self> {
        let cluster = clusters.get(&release.id.context)?;
        Ok(Self { release, namespace: cluster.namespace_of(release).into(), cluster })
    }

    pub fn as_owner_of(&self, objects: &[Json]) -> Result<Owners> {
        Ok(self.entries(objects)?.iter().map(|entry| (pruning::id_of(entry), self.manager())).collect())
    }

    pub fn compare(
        &self,
        objects: &[Json],
        is_first: bool,
        stack: Option<&str>,
        others: OtherSets,
    ) -> Result<Verdict> {
        let inventory = self.inventory()?;
        let mut changes = self.compare_objects(objects, is_first).at(self.release.span())?;
        let Some(inventory) = inventory else {
            return Ok(Verdict { changes, ..Verdict::new(Verb::Install, "not applied yet") });
        };
        let entries = self.entries(objects)?;
        changes.extend(self.removals(&inventory, &entries, others)?);
        let is_claimed = stack.is_none() || inventory.stack.as_deref() == stack;
        Ok(match diff::summary(&changes) {
            Some(summary) => Verdict { changes, ..Verdict::new(Verb::Upgrade, summary) },
            None if entries == inventory.entries && is_claimed => {
                Verdict::new(Verb::Unchanged, "the cluster has these objects")
            }
            None => Verdict::new(Verb::Upgrade, "only its inventory changes"),
        })
    }

    pub fn compare_removal(&self, others: OtherSets) -> Result<Verdict> {
        let Some(inventory) = self.inventory()? else {
            return Ok(Verdict::new(Verb::Unchanged, "not installed"));
        };
        let changes = self.removals(&inventory, &BTreeSet::new(), others)?;
        let reason = if self.release.installed { "it is installed" } else { "it has `installed: false`" };
        Ok(Verdict { changes, ..Verdict::new(Verb::Uninstall, reason) })
    }

    pub fn apply(&self, objects: &[Json], stack: Option<&str>, others: OtherSets) -> Result<Outcome> {
        let Self { release, cluster, namespace } = self;
        let (entries, former) = (self.entries(objects)?, self.inventory()?.unwrap_or_default());
        let stack = stack.map(str::to_owned).or(former.stack.clone());
        let write = |entries| {
            cluster.write_inventory(namespace, &release.id.name, &Inventory { entries, stack: stack.clone() })
        };
        // A namespace of its own comes with its labels, which a policy of the cluster may demand.
        let is_own = |object: &&Json| object["kind"] == "Namespace" && object::name(object) == namespace;
        cluster.apply(&objects.iter().filter(is_own).cloned().collect::<Vec<_>>(), &self.options())?;
        if release.flag("createNamespace") != Some(false) {
            cluster.ensure_namespace(namespace)?;
        }
        // Listed before they are made, so that no failure leaves one unaccounted for. One that is there already
        // becomes this set's to delete only once it is applied.
        write(&self.absent(&entries - &former.entries)? | &former.entries)?;
        // The server takes a moment to follow a CRD's new schema.
        let delays = std::iter::repeat_n(
            Duration::from_millis(100),
            50 * usize::from(objects.iter().any(crd::is_crd)),
        );
        wait::retry(
            delays,
            || cluster.apply(objects, &self.options()),
            |error| error.is(ErrorKind::SchemaViolation),
        )
        .at(release.span())?;
        let pruned = self.prune_objects(&former, &entries, others)?;
        write(entries)?;
        let pruned = if pruned == 0 { String::new() } else { format!(", pruned {pruned}") };
        Ok(Outcome::Changed(format!("applied {}{pruned}", object::count(objects.len()))))
    }

    /// Leaves CRDs and namespaces.
    pub fn remove(&self, others: OtherSets) -> Result<()> {
        self.prune_objects(&self.inventory()?.unwrap_or_default(), &BTreeSet::new(), others)?;
        self.cluster.delete_inventory(&self.namespace, &self.release.id.name)
    }

    /// Each set manages its fields under a name of its own, so that two cannot overwrite each other in silence.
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
}
