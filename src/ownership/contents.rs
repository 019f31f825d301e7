//! What a Namespace or a CRD would take with it.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::guard::Class;
use super::{Footprint, Owner};
use crate::cluster::Cluster;
use crate::cluster::inventory::INVENTORY_LABEL;
use crate::diagnostic::Result;
use crate::object::{self, Kind, ObjectId, items, text};
use crate::sync::in_parallel;

/// Kinds that only record or report, and hold nothing of a user's.
const TRANSIENT_KINDS: [&str; 4] = ["Endpoints", "Event", "Lease", "PodMetrics"];
/// The field managers of Kubernetes' own controllers.
const CONTROLLERS: [&str; 4] = ["kube-controller-manager", "kube-apiserver", "kube-scheduler", "kubelet"];
/// What the control plane, or a service mesh, puts into every namespace.
const IN_EVERY_NAMESPACE: [&str; 4] = [
    "ServiceAccount/default",
    "ConfigMap/kube-root-ca.crt",
    "ConfigMap/openshift-service-ca.crt",
    "ConfigMap/istio-ca-root-cert",
];

/// What a run deletes in any case.
#[derive(Clone, Default)]
pub struct Going {
    pub(super) uids: BTreeSet<String>,
    /// With their clusters' addresses. Their records and inventories go.
    pub(super) owners: BTreeSet<(String, Owner)>,
}

/// Names each object that would be lost with `container`, and each that the project is about to put into it.
pub fn lost_with(
    container: &Json,
    footprint: &Footprint,
    going: &Going,
    others: &[&Footprint],
) -> Result<Vec<String>> {
    let Some(cluster) = &footprint.cluster else { return Ok(vec!["objects that rrun cannot see".into()]) };
    let (name, is_namespace) = (object::name(container), container["kind"] == "Namespace");
    let (group, kind) = (text(container, "/spec/group"), text(container, "/spec/names/kind"));
    let is_inside = |id: &ObjectId| {
        if is_namespace { id.namespace == name } else { id.group == group && id.kind == kind }
    };
    let mut lost = BTreeSet::new();
    // A reinstall brings its own objects back.
    for other in others.iter().filter(|other| other.owner != footprint.owner || !footprint.is_removed()) {
        if is_namespace && !other.wants.is_empty() && other.namespace() == name {
            lost.insert(other.owner.to_string());
        } else {
            lost.extend(other.wants.keys().filter(|id| is_inside(id)).map(ObjectId::in_full));
        }
    }
    let (kinds, namespace) = match is_namespace {
        true => (cluster.namespaced_kinds()?, Some(name)),
        false => (object::crd::kinds(container).take(1).collect(), None),
    };
    let list = |kind: &Kind| lost_of_kind(cluster, kind, namespace, going);
    let kinds: Vec<_> = kinds.into_iter().filter(|kind| !TRANSIENT_KINDS.contains(&&*kind.name)).collect();
    let (unseen, seen): (Vec<_>, Vec<_>) = in_parallel(&kinds, list)?.into_iter().partition(Option::is_none);
    lost.extend(seen.into_iter().flatten().flatten());
    lost.extend(unseen.first().map(|_| "objects that rrun cannot list".into()));
    Ok(lost.into_iter().collect())
}

/// `None` if the server refuses to list them.
fn lost_of_kind(
    cluster: &Cluster,
    kind: &Kind,
    namespace: Option<&str>,
    going: &Going,
) -> Result<Option<Vec<String>>> {
    let losses = |objects: Vec<Json>| {
        objects.iter().filter_map(|object| loss(object, &cluster.address(), going)).collect()
    };
    Ok(cluster.list_headers(kind, namespace)?.map(losses))
}

/// What to call the object, if losing it would matter.
fn loss(object: &Json, cluster: &str, going: &Going) -> Option<String> {
    let (id, labels) = (ObjectId::of(object, ""), &object["metadata"]["labels"]);
    let record_of = match (&*id.kind, labels["name"].as_str(), labels[INVENTORY_LABEL].as_str()) {
        ("Secret" | "ConfigMap", Some(name), _) if labels["owner"] == "helm" => {
            Some(Owner::Release { namespace: id.namespace.clone(), name: name.into() })
        }
        ("ConfigMap", _, Some(name)) => Some(Owner::manifest_set(&id.namespace, name)),
        _ => None,
    };
    if let Some(owner) = record_of {
        return (!going.owners.contains(&(cluster.into(), owner.clone()))).then(|| owner.to_string());
    }
    let follows_owner =
        |owner: &Json| owner["controller"] == true || going.uids.contains(text(owner, "/uid"));
    let goes_anyway = going.uids.contains(text(object, "/metadata/uid"))
        || object["metadata"]["deletionTimestamp"].is_string()
        || items(object, "/metadata/ownerReferences").iter().any(follows_owner);
    let managers = items(object, "/metadata/managedFields");
    let is_generated = IN_EVERY_NAMESPACE.contains(&&*id.to_string())
        || labels[object::UNFINISHED_LABEL].is_string()
        || object::annotation(object, "helm.sh/hook").is_some()
        || (!managers.is_empty()
            && managers.iter().all(|entry| CONTROLLERS.contains(&text(entry, "/manager"))));
    // The claims that a StatefulSet's controller makes outlive it, and hold the user's data.
    (!goes_anyway && (!is_generated || Class::of(&id) == Class::Volume)).then(|| id.in_full())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_someone_put_there_and_still_wants_is_a_loss() {
        let release = |name: &str| Owner::Release { namespace: "web".into(), name: name.into() };
        let going = Going { uids: ["gone".into()].into(), owners: [(String::new(), release("old"))].into() };
        let by_controller = json!({"managedFields": [{"manager": "kube-controller-manager"}]});
        for (kind, metadata, expected) in [
            ("ConfigMap", json!({}), Some("ConfigMap/a in web")),
            ("ConfigMap", json!({"uid": "gone"}), None),
            ("ConfigMap", json!({"name": "kube-root-ca.crt"}), None),
            ("ConfigMap", json!({"ownerReferences": [{"uid": "gone"}]}), None),
            ("ConfigMap", json!({"ownerReferences": [{"uid": "stays"}]}), Some("ConfigMap/a in web")),
            ("Pod", json!({"ownerReferences": [{"uid": "stays", "controller": true}]}), None),
            ("Job", json!({"annotations": {"helm.sh/hook": "pre-install"}}), None),
            ("Endpoints", by_controller.clone(), None),
            ("PersistentVolumeClaim", by_controller, Some("PersistentVolumeClaim/a in web")),
            ("Secret", json!({"labels": {"owner": "helm", "name": "old"}}), None),
            ("Secret", json!({"labels": {"owner": "helm", "name": "db"}}), Some("the release `web/db`")),
        ] {
            let mut object =
                json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a", "namespace": "web"}});
            json_patch::merge(&mut object["metadata"], &metadata);
            assert_eq!(loss(&object, "", &going).as_deref(), expected, "{object}");
        }
    }
}
