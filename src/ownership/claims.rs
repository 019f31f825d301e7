//! The PersistentVolumeClaims that Kubernetes deletes: with their owner, or when a StatefulSet is scaled down.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde_json::Value as Json;

use super::{Cause, Footprint, Listed, Objects};
use crate::cluster::{Cluster, Target};
use crate::diagnostic::Result;
use crate::object::{self, Kind, ObjectId, items, text};

/// By the uid of their owner among `going`. An uninstall is meant to take them, and a rollback has just made them.
pub fn by_owner<'a>(
    footprint: &Footprint,
    going: impl Iterator<Item = (&'a ObjectId, &'a Json)>,
) -> Result<BTreeMap<String, Vec<ObjectId>>> {
    let mut owned = BTreeMap::<_, Vec<_>>::new();
    let (Some(cluster), false) =
        (&footprint.cluster, matches!(footprint.cause, Cause::Uninstall | Cause::Rollback))
    else {
        return Ok(owned);
    };
    // A Pod's own claims are ephemeral.
    let (namespaces, uids): (BTreeSet<_>, BTreeSet<_>) = going
        .filter(|(id, _)| id.kind != "Pod")
        .map(|(id, live)| (&*id.namespace, text(live, "/metadata/uid")))
        .unzip();
    let kind = Kind { api_version: "v1".into(), name: "PersistentVolumeClaim".into() };
    for namespace in namespaces.into_iter().filter(|name| !name.is_empty()) {
        for claim in cluster.list_headers(&kind, Some(namespace))?.unwrap_or_default() {
            let owners = items(&claim, "/metadata/ownerReferences").iter().map(|owner| text(owner, "/uid"));
            for uid in owners.filter(|uid| uids.contains(uid)) {
                owned.entry(uid.into()).or_default().push(ObjectId::of(&claim, namespace));
            }
        }
    }
    Ok(owned)
}

/// Those of the replicas that would go if the `wanted` objects were applied, under `whenScaled: Delete`.
pub fn scaled_away<'a>(
    wanted: impl Iterator<Item = &'a Json>,
    cluster: &Cluster,
    namespace: &str,
) -> Result<Objects> {
    let ordinals = |set: &Json| {
        let first = set["spec"]["ordinals"]["start"].as_u64().unwrap_or(0);
        set["spec"]["replicas"].as_u64().map(|count| first..first + count)
    };
    let deletes = |set: &&Json| {
        set["kind"] == "StatefulSet"
            && set["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete"
    };
    let mut claims = Objects::new();
    for set in wanted.filter(deletes) {
        let live = cluster.find(&Target::of(set, namespace))?.unwrap_or_default();
        let Some((kept, present)) = ordinals(set).zip(ordinals(&live)) else { continue };
        for (ordinal, template) in present
            .filter(|one| !kept.contains(one))
            .cartesian_product(items(&live, "/spec/volumeClaimTemplates"))
        {
            let name = format!("{}-{}-{ordinal}", object::name(template), object::name(set));
            let id = ObjectId {
                name,
                kind: "PersistentVolumeClaim".into(),
                group: String::new(),
                ..ObjectId::of(set, namespace)
            };
            claims.insert(id, Listed { api_version: "v1".into(), ..Listed::default() });
        }
    }
    Ok(claims)
}
