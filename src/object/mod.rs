//! Kubernetes objects as plain data: their identity, and how two of them compare. Nothing here reaches a cluster.

pub mod crd;
mod documents;
mod files;
mod images;
mod projection;

use std::fmt;

pub use documents::{Document, is_in_crds_folder, managed, of_text, split, split_file, without_crds};
pub use files::is_manifest;
pub use images::{containers, images};
pub use projection::{as_stored, encode_string_data, projected, restored, without_bookkeeping};
use serde_json::Value as Json;

/// On the note that a release's hooks have yet to succeed. Its value is their event.
pub const UNFINISHED_LABEL: &str = "rrun/unfinished-v1";

/// What makes two objects the same one. The version is no part of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId {
    pub namespace: String,
    pub name: String,
    pub kind: String,
    pub group: String,
}

impl ObjectId {
    pub fn of(object: &Json, default_namespace: &str) -> Self {
        let filled = |pointer| Some(text(object, pointer)).filter(|text| !text.is_empty());
        let (group, kind) = (group_of(text(object, "/apiVersion")), text(object, "/kind"));
        let is_global = crd::is_crd(object) || (group, kind) == ("", "Namespace");
        Self {
            namespace: if is_global {
                ""
            } else {
                filled("/metadata/namespace").unwrap_or(default_namespace)
            }
            .into(),
            name: filled("/metadata/name").unwrap_or(text(object, "/metadata/generateName")).into(),
            kind: kind.into(),
            group: group.into(),
        }
    }

    /// Whether this, in which an object of a kind without namespaces may have one, names the object `exact`.
    pub fn is_at(&self, exact: &Self) -> bool {
        (&self.name, &self.kind, &self.group) == (&exact.name, &exact.kind, &exact.group)
            && (exact.namespace.is_empty() || self.namespace == exact.namespace)
    }

    /// "Deployment/web in shop".
    pub fn in_full(&self) -> String {
        if self.namespace.is_empty() { self.to_string() } else { format!("{self} in {}", self.namespace) }
    }

    pub fn is_crd(&self) -> bool {
        self.group == "apiextensions.k8s.io" && self.kind == "CustomResourceDefinition"
    }

    /// For what a diff shows beside objects: a release's `Settings` and its `Values`.
    pub fn of_rruns_own(kind: &str, namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into(), kind: kind.into(), group: "rrun".into() }
    }

    pub fn is_rruns_own(&self) -> bool {
        self.group == "rrun"
    }

    /// Deleting such an object deletes others too.
    pub fn holds_others(&self) -> bool {
        self.is_crd() || (self.group.is_empty() && self.kind == "Namespace")
    }

    /// Such an object may be gone because it is done.
    pub fn runs_once(&self) -> bool {
        matches!((&*self.group, &*self.kind), ("batch", "Job") | ("", "Pod"))
    }
}

/// "Deployment/web".
impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// A kind in one version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind {
    pub api_version: String,
    pub name: String,
}

impl Kind {
    pub fn of(object: &Json) -> Self {
        Self { api_version: text(object, "/apiVersion").into(), name: text(object, "/kind").into() }
    }

    /// Whether it is Kubernetes' own, so that no CRD can add it. Add-ons have `k8s.io` groups too.
    pub fn is_built_in(&self) -> bool {
        const OWN: &str = "admissionregistration apiextensions apiregistration authentication authorization \
            certificates coordination discovery events flowcontrol.apiserver internal.apiserver networking node \
            rbac.authorization resource scheduling storage storagemigration";
        let group = group_of(&self.api_version);
        !group.contains('.')
            || group.strip_suffix(".k8s.io").is_some_and(|name| OWN.split(' ').any(|own| own == name))
    }
}

/// "apps/v1/Deployment".
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.api_version, self.name)
    }
}

fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// The text at a JSON pointer, or "".
pub fn text<'a>(json: &'a Json, pointer: &str) -> &'a str {
    json.pointer(pointer).and_then(Json::as_str).unwrap_or_default()
}

/// The list at a JSON pointer, or an empty one.
pub fn items<'a>(json: &'a Json, pointer: &str) -> &'a [Json] {
    json.pointer(pointer).and_then(Json::as_array).map_or(&[], Vec::as_slice)
}

pub fn name(object: &Json) -> &str {
    text(object, "/metadata/name")
}

pub fn annotation<'a>(object: &'a Json, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

/// The name and namespace of the release that Helm's annotations give as the object's owner.
pub fn helm_owner(object: &Json) -> Option<(&str, &str)> {
    let namespace = annotation(object, "meta.helm.sh/release-namespace").unwrap_or_default();
    Some((annotation(object, "meta.helm.sh/release-name")?, namespace))
}

/// "1 object", "2 objects".
pub fn count(number: usize) -> String {
    format!("{number} object{}", if number == 1 { "" } else { "s" })
}

/// The object with the marks by which Helm knows it for one of a release's own.
pub fn owned_by_helm(object: &Json, release: &str, namespace: &str) -> Json {
    let marks = serde_json::json!({"metadata": {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": namespace},
    }});
    let mut owned = object.clone();
    json_patch::merge(&mut owned, &marks);
    owned
}

/// Close to what helm and kubectl send where they do not apply server-side. Unless it `is_whole`, only what changes.
pub fn merge_patch(old: &Json, new: &Json, is_whole: bool) -> Json {
    let (Json::Object(old), Json::Object(new)) = (old, new) else { return new.clone() };
    let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Json::Null));
    let sent = new.iter().filter(|(key, value)| is_whole || old.get(*key) != Some(value));
    let sent = sent
        .map(|(key, value)| (key.clone(), merge_patch(old.get(key).unwrap_or(&Json::Null), value, is_whole)));
    Json::Object(removed.chain(sent).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_add_ons_group_is_not_built_in_even_under_k8s_io() {
        let is_built_in =
            |version: &str| Kind { api_version: version.into(), name: "A".into() }.is_built_in();
        for own in ["v1", "autoscaling/v2", "networking.k8s.io/v1", "rbac.authorization.k8s.io/v1"] {
            assert!(is_built_in(own), "{own}");
        }
        for added in ["autoscaling.k8s.io/v1", "gateway.networking.k8s.io/v1", "traefik.io/v1alpha1"] {
            assert!(!is_built_in(added), "{added}");
        }
    }
}
