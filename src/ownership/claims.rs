//! The PersistentVolumeClaims that Kubernetes deletes with their owner, as with a StatefulSet's `whenDeleted: Delete`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::{Cause, Footprint};
use crate::diagnostic::Result;
use crate::object::{Kind, ObjectId, items, text};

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
