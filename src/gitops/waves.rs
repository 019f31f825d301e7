//! One stream of objects that Argo CD applies in the order of `needs`.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde_json::{Value as Json, json};

use crate::diagnostic::{Diagnostic, Result};
use crate::object::{self, Document, Kind, ObjectId, annotation, crd, text};

const WAVE: &str = "argocd.argoproj.io/sync-wave";
const ARGO_HOOK: &str = "argocd.argoproj.io/hook";

/// Kubernetes' own kinds that are in no namespace.
const CLUSTER_KINDS: &str = "APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding \
    ClusterTrustBundle CustomResourceDefinition DeviceClass FlowSchema IPAddress IngressClass MutatingAdmissionPolicy \
    MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node PersistentVolume PodSecurityPolicy \
    PriorityClass PriorityLevelConfiguration ResourceSlice RuntimeClass ServiceCIDR StorageClass \
    ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment \
    VolumeAttributesClass";

/// A release or a manifest set.
pub struct Part {
    /// How long a chain of needs leads to it.
    pub depth: usize,
    pub namespace: String,
    pub creates_namespace: bool,
    pub documents: Vec<Document>,
}

/// The steps of a Helm install, in their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Crds,
    HooksBefore,
    Objects,
    HooksAfter,
}

/// `declared` are the project's namespaces.
pub fn stream(declared: Vec<Json>, mut parts: Vec<Part>) -> Result<String> {
    parts.sort_by_key(|part| part.depth);
    let all = || parts.iter().flat_map(|part| part.documents.iter().map(move |document| (part, document)));
    let cluster_wide = all()
        .map(|(_, one)| &*one.object)
        .filter(|one| crd::is_crd(one) && one["spec"]["scope"] == "Cluster");
    let cluster_wide: BTreeSet<_> = cluster_wide.flat_map(crd::kinds).collect();
    let mut namespaces: BTreeMap<String, Json> =
        declared.into_iter().map(|one| (object::name(&one).into(), one)).collect();
    let (mut placed, mut in_charts, mut crds) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for (part, document) in all() {
        let (mut object, kind) = (document.readable()?.clone(), Kind::of(&document.object));
        let id = ObjectId::of(&object, "");
        if kind.name == "Namespace" && kind.is_built_in() {
            let declared = namespaces.remove(&id.name).unwrap_or(json!({}));
            json_patch::merge(&mut object, &declared);
            in_charts.insert(id.name.clone());
            namespaces.insert(id.name, object);
            continue;
        }
        // Several charts may ship one CRD, and Helm installs the first.
        if document.is_in_crds_folder() && !crds.insert(id.name.clone()) {
            continue;
        }
        let is_cluster_wide = cluster_wide.contains(&kind)
            || (kind.is_built_in() && CLUSTER_KINDS.split(' ').any(|one| one == kind.name));
        if !is_cluster_wide && id.namespace.is_empty() {
            json_patch::merge(&mut object, &json!({"metadata": {"namespace": part.namespace}}));
        }
        let step = step_of(document);
        // Argo CD would run it before or after all releases, and not beside its own.
        if matches!(step, Step::HooksBefore | Step::HooksAfter) {
            annotate(&mut object, ARGO_HOOK, "Sync");
        }
        placed.push((Some((part.depth, step, own_wave(&object)?)), object));
    }
    let is_built_in = |name: &str| name == "default" || name.starts_with("kube-");
    for part in parts.iter().filter(|part| part.creates_namespace && !is_built_in(&part.namespace)) {
        let bare = || json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": part.namespace}});
        namespaces.entry(part.namespace.clone()).or_insert_with(bare);
    }
    for (name, mut object) in namespaces {
        // Neither rrun nor helm ever deletes such a namespace, with all that is in it.
        if !in_charts.contains(&name) && annotation(&object, "argocd.argoproj.io/sync-options").is_none() {
            annotate(&mut object, "argocd.argoproj.io/sync-options", "Prune=false,Delete=false");
        }
        placed.push((None, object));
    }
    placed.sort_by_key(|(place, _)| *place);
    let waves = placed.into_iter().chunk_by(|(place, _)| *place);
    let numbered = waves.into_iter().enumerate().flat_map(|(wave, (_, documents))| {
        documents.map(move |(_, mut object)| {
            annotate(&mut object, WAVE, &wave.to_string());
            format!("---\n{}", Document::new("", object).text)
        })
    });
    Ok(numbered.collect())
}

fn step_of(document: &Document) -> Step {
    let is_for = |events: [&str; 2]| {
        annotation(&document.object, ARGO_HOOK).is_none()
            && events.iter().any(|event| document.is_hook_for(event))
    };
    if document.is_in_crds_folder() {
        Step::Crds
    } else if is_for(["pre-install", "pre-upgrade"]) {
        Step::HooksBefore
    } else if is_for(["post-install", "post-upgrade"]) {
        Step::HooksAfter
    } else {
        Step::Objects
    }
}

/// The order that a chart gives its own objects holds within its release.
fn own_wave(object: &Json) -> Result<i64> {
    let weight = annotation(object, "helm.sh/hook-weight").and_then(|weight| weight.trim().parse().ok());
    let Some(written) = annotation(object, WAVE) else { return Ok(weight.unwrap_or(0)) };
    written.trim().parse().map_err(|_| {
        let (kind, name) = (text(object, "/kind"), object::name(object));
        Diagnostic::new(format!("the {WAVE} of {kind}/{name} is `{written}`, which is not a whole number"))
    })
}

fn annotate(object: &mut Json, key: &str, value: &str) {
    json_patch::merge(object, &json!({"metadata": {"annotations": {key: value}}}));
}
