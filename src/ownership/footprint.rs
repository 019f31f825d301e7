//! The objects that one release or manifest set has, and those that it is to have.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value as Json;

use super::{Cause, Class, Owner};
use crate::cluster::{Cluster, Target};
use crate::diagnostic::Result;
use crate::model::Release;
use crate::object::{self, Document, Kind, ObjectId, crd};

/// By identity as the server sees it: an object of a kind without namespaces has none.
pub type Objects = BTreeMap<ObjectId, Listed>;

/// What a manifest or an inventory says of an object.
#[derive(Clone, Default)]
pub struct Listed {
    pub api_version: String,
    pub has_keep_policy: bool,
    /// Only a revision that failed before the deployed one lists it.
    pub is_leftover: bool,
    /// The deployed revision does not list it, so it may be older than this owner's hold on it.
    pub is_unsettled: bool,
}

impl Listed {
    pub fn kind(&self, id: &ObjectId) -> Kind {
        Kind { api_version: self.api_version.clone(), name: id.kind.clone() }
    }

    /// The version that was applied may be served no longer, so a kind of a group goes by that.
    pub fn target(&self, id: &ObjectId) -> Target {
        let kind =
            if id.group.is_empty() { self.kind(id).to_string() } else { format!("{}.{}", id.kind, id.group) };
        Target { kind, name: id.name.clone(), namespace: Some(id.namespace.clone()) }
    }
}

/// Helm deletes no object that has this annotation in an uninstall, whatever its value.
pub(super) fn has_keep_policy(object: &Json) -> bool {
    object::annotation(object, "helm.sh/resource-policy").is_some()
}

/// Leaves out objects that only the server names.
pub fn objects_of<'a>(
    objects: impl IntoIterator<Item = &'a Json>,
    cluster: Option<&Cluster>,
    namespace: &str,
) -> Result<Objects> {
    let objects: Vec<_> = objects.into_iter().filter(|object| !object::name(object).is_empty()).collect();
    let own_crds = objects.iter().filter(|object| crd::is_crd(object));
    let mut is_namespaced: BTreeMap<_, _> = own_crds
        .flat_map(|one| crd::kinds(one).map(|kind| (kind, one["spec"]["scope"] != "Cluster")))
        .collect();
    let mut identified = Objects::new();
    for object in objects {
        let (kind, mut id) = (Kind::of(object), ObjectId::of(object, namespace));
        if !is_namespaced.contains_key(&kind) {
            let served = cluster.map(|cluster| cluster.is_namespaced(&kind)).transpose()?.flatten();
            is_namespaced.insert(kind.clone(), served.unwrap_or(true));
        }
        if !is_namespaced[&kind] {
            id.namespace.clear();
        }
        let has_keep_policy = has_keep_policy(object);
        identified.insert(id, Listed { api_version: kind.api_version, has_keep_policy, ..Listed::default() });
    }
    Ok(identified)
}

/// The CRDs of a chart's `crds/`.
pub fn shipped(documents: &[Document]) -> BTreeSet<ObjectId> {
    let crds = documents.iter().filter(|one| one.is_in_crds_folder() && crd::is_crd(&one.object));
    crds.map(|one| ObjectId::of(&one.object, "")).collect()
}

/// The hooks for these events that hold data, and that helm deletes before it makes them.
pub fn recreated<'a>(documents: &'a [Document], events: [&'a str; 2]) -> impl Iterator<Item = &'a Json> {
    let is_recreated = move |one: &&Document| {
        let (id, policy) =
            (ObjectId::of(&one.object, ""), object::annotation(&one.object, "helm.sh/hook-delete-policy"));
        // Helm never deletes a CRD that is a hook.
        Class::of(&id) != Class::Other
            && !id.is_crd()
            && events.iter().any(|event| one.is_hook_for(event))
            && policy.is_none_or(|policy| policy.contains("before-hook-creation"))
    };
    documents.iter().filter(is_recreated).map(|one| &*one.object)
}

/// Why nothing of an owner may be deleted.
#[derive(Clone)]
pub enum Veto {
    /// This input declares nothing.
    EmptyInput(String),
    /// Another stack or environment wrote the inventory.
    OtherStack,
    Protected,
}

#[derive(Clone)]
pub struct Footprint {
    pub owner: Owner,
    pub release: Arc<Release>,
    /// `None` where only helm knows the cluster.
    pub cluster: Option<Arc<Cluster>>,
    /// Why what it has and does not want would go.
    pub cause: Cause,
    pub has: Objects,
    pub wants: Objects,
    /// The volumes and Namespaces among its chart's hooks that helm is about to delete, and make anew.
    pub recreates: Objects,
    /// The claims that Kubernetes deletes when one of its StatefulSets is scaled down.
    pub scales_away: Objects,
    /// The CRDs of its chart's `crds/`.
    pub ships: BTreeSet<ObjectId>,
    /// Whether it takes over objects that belong to someone else.
    pub takes_ownership: bool,
    /// Whether rrun can take an object out of its record, and so keep helm from deleting it.
    pub is_editable: bool,
    pub veto: Option<Veto>,
    /// What this run took over, and from whom.
    pub adopted: BTreeMap<ObjectId, Option<Owner>>,
    /// When the work that is being undone began. An older object was only adopted by it.
    pub undoes_since: Option<jiff::Timestamp>,
}

impl Footprint {
    /// One that neither has nor wants anything.
    pub fn new(release: &Arc<Release>, cluster: Option<&Arc<Cluster>>, cause: Cause) -> Self {
        let namespace: String =
            cluster.map_or(&*release.id.namespace, |cluster| cluster.namespace_of(release)).into();
        let (name, is_set) = (release.id.name.clone(), release.is_manifest_set());
        Self {
            owner: if is_set {
                Owner::manifest_set(&namespace, &name)
            } else {
                Owner::Release { namespace, name }
            },
            release: release.clone(),
            cluster: cluster.cloned(),
            cause,
            has: Objects::new(),
            wants: Objects::new(),
            recreates: Objects::new(),
            scales_away: Objects::new(),
            ships: BTreeSet::new(),
            takes_ownership: is_set,
            is_editable: true,
            veto: None,
            adopted: BTreeMap::new(),
            undoes_since: None,
        }
    }

    /// What tells its cluster from others. Two contexts may lead to one.
    pub fn address(&self) -> String {
        self.cluster.as_ref().map_or_else(|| self.release.id.to_string(), |cluster| cluster.address())
    }

    pub fn namespace(&self) -> &str {
        self.cluster
            .as_ref()
            .map_or(&self.release.id.namespace, |cluster| cluster.namespace_of(&self.release))
    }

    pub fn dropped(&self) -> impl Iterator<Item = (&ObjectId, &Listed)> {
        let goes = |id| {
            !self.recreates.contains_key(id)
                && (self.cause == Cause::Reinstall || !self.wants.contains_key(id))
        };
        self.has.iter().filter(move |(id, _)| goes(*id)).chain(&self.recreates).chain(&self.scales_away)
    }

    pub fn added(&self) -> impl Iterator<Item = (&ObjectId, &Listed)> {
        self.wants.iter().filter(|(id, _)| self.has.get(id).is_none_or(|listed| listed.is_unsettled))
    }

    /// Whether its record or inventory goes too.
    pub fn is_removed(&self) -> bool {
        matches!(self.cause, Cause::Uninstall | Cause::Prune | Cause::Reinstall)
            || (matches!(self.cause, Cause::Rollback | Cause::Revert) && self.wants.is_empty())
    }
}
