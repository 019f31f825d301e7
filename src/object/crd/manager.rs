//! Who manages a stored CRD, other than the charts that ship it in `crds/`.

use std::fmt;

use lazy_regex::regex_is_match;
use serde_json::Value as Json;

use super::is_current;
use crate::object::{annotation, helm_owner, items, text};

/// Keys of labels and annotations, or their prefixes, that a tool puts on what it manages.
const MARKS: [(&str, &str); 11] = [
    ("argocd.argoproj.io/tracking-id", "Argo CD"),
    ("argocd.argoproj.io/instance", "Argo CD"),
    ("kustomize.toolkit.fluxcd.io/name", "Flux"),
    ("helm.toolkit.fluxcd.io/name", "Flux"),
    ("olm.managed", "OLM"),
    ("olm.owner", "OLM"),
    ("operators.coreos.com/", "OLM"),
    ("addonmanager.kubernetes.io/mode", "the add-on manager"),
    ("config.k8s.io/owning-inventory", "Config Sync or kpt"),
    ("kapp.k14s.io/app", "kapp"),
    ("objectset.rio.cattle.io/hash", "Rancher"),
];
const CLIENT_CONFIG: &str = "/f:conversion/f:webhook/f:clientConfig";

#[derive(Clone, Debug, PartialEq)]
pub enum Manager {
    /// Each of these two holds NAMESPACE/NAME.
    Release(String),
    ManifestSet(String),
    Tool(String),
}

impl fmt::Display for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Release(id) => write!(f, "the Helm release `{id}`"),
            Self::ManifestSet(id) => write!(f, "the manifest set `{id}`"),
            Self::Tool(name) => f.write_str(name),
        }
    }
}

/// `release` is the name and namespace of the release that ships it. A mark that `shipped` has too says nothing.
pub fn other_manager(stored: &Json, shipped: &Json, release: (&str, &str)) -> Option<Manager> {
    // A patch, or a new chart version, may have moved the release's own CRD from its templates to `crds/`.
    let owner = helm_owner(stored).filter(|owner| *owner != release && Some(*owner) != helm_owner(shipped));
    if let Some((name, namespace)) = owner {
        return Some(Manager::Release(format!("{namespace}/{name}")));
    }
    let field_manager = foreign_managers(stored, "/f:versions").next();
    if let Some(set) = field_manager.and_then(|name| name.strip_prefix("rrun/")) {
        return Some(Manager::ManifestSet(set.into()));
    }
    let owner = items(stored, "/metadata/ownerReferences").first();
    owner
        .map(|owner| format!("its owner {}/{}", text(owner, "/kind"), text(owner, "/name")))
        .or_else(|| by_marks(stored, shipped))
        .or_else(|| is_applied_by_kubectl(stored, shipped).then(|| "`kubectl apply`".into()))
        .or_else(|| field_manager.map(|name| format!("the field manager `{name}`")))
        .map(Manager::Tool)
}

fn by_marks(stored: &Json, shipped: &Json) -> Option<String> {
    let mut added = ["labels", "annotations"].into_iter().flat_map(|field| {
        let marks = stored["metadata"][field].as_object().into_iter().flatten();
        marks.filter(move |(key, value)| shipped["metadata"][field][*key] != **value)
    });
    added.find_map(|(key, value)| match (key.as_str(), text(value, "")) {
        // Scaffolding leaves `kustomize` in charts' own CRDs, and kustomize applies nothing.
        ("app.kubernetes.io/managed-by", tool) if shipped["metadata"]["labels"][key].is_null() => {
            (!regex_is_match!("^(helm|rrun|kustomize|)$"i, tool)).then(|| format!("`{tool}`"))
        }
        _ => MARKS.iter().find(|(mark, _)| key.starts_with(mark)).map(|(_, tool)| (*tool).into()),
    })
}

/// The annotation outlives a takeover, and then describes a CRD that is no longer there.
fn is_applied_by_kubectl(stored: &Json, shipped: &Json) -> bool {
    const KEY: &str = "kubectl.kubernetes.io/last-applied-configuration";
    let applied = annotation(stored, KEY).filter(|applied| Some(*applied) != annotation(shipped, KEY));
    applied.is_some_and(|applied| {
        managers(stored, "/f:versions").next().is_none()
            || serde_json::from_str(applied).is_ok_and(|applied| is_current(stored, &applied))
    })
}

/// Whether an operator has set up the conversion webhook.
pub fn has_foreign_webhook(stored: &Json) -> bool {
    let service =
        ["/f:url", "/f:service/f:name", "/f:service/f:namespace"].map(|at| format!("{CLIENT_CONFIG}{at}"));
    let mut fields = service.iter().map(String::as_str).chain(["/f:conversion/f:strategy"]);
    fields.any(|field| foreign_managers(stored, field).next().is_some())
}

pub fn has_injected_ca(stored: &Json) -> bool {
    foreign_managers(stored, &format!("{CLIENT_CONFIG}/f:caBundle")).next().is_some()
}

/// `field` is a pointer below `f:spec`.
fn managers<'a>(stored: &'a Json, field: &str) -> impl Iterator<Item = &'a str> {
    let pointer = format!("/fieldsV1/f:spec{field}");
    let entries = items(stored, "/metadata/managedFields").iter();
    let names =
        entries.filter(move |entry| entry.pointer(&pointer).is_some()).map(|entry| text(entry, "/manager"));
    // The server's name for whoever wrote before it kept track.
    names.filter(|name| *name != "before-first-apply")
}

fn foreign_managers<'a>(stored: &'a Json, field: &str) -> impl Iterator<Item = &'a str> {
    // Helm goes by the name of its binary, such as `helm3`.
    managers(stored, field).filter(|name| !regex_is_match!(r"^(rrun|helm[-_.v\d]*(\.exe)?)$", name))
}

#[cfg(test)]
mod tests {
    use super::super::samples::{kiln, patched, with_spec, yaml};
    use super::*;

    fn found(stored: &Json, shipped: &Json) -> String {
        other_manager(stored, shipped, ("app", "shop")).map(|one| one.to_string()).unwrap_or_default()
    }

    fn written_by(manager: &str, fields: &str) -> Json {
        let entries = format!("[{{manager: {manager}, fieldsV1: {{'f:spec': {fields}}}}}]");
        patched(kiln(), "/metadata/managedFields", &entries)
    }

    #[test]
    fn whoever_manages_the_versions_manages_the_crd() {
        for (manager, expected) in [
            ("helm", ""),
            ("helm3", ""),
            ("helm-v4.0.1.exe", ""),
            ("rrun", ""),
            ("before-first-apply", ""),
            ("rrun/shop/crds", "the manifest set `shop/crds`"),
            ("helm-controller", "the field manager `helm-controller`"),
            ("Terraform", "the field manager `Terraform`"),
            ("kubectl", "the field manager `kubectl`"),
        ] {
            assert_eq!(found(&written_by(manager, "{'f:versions': {}}"), &kiln()), expected);
        }
    }

    #[test]
    fn a_ca_injector_does_not() {
        let fields = "{'f:conversion': {'f:webhook': {'f:clientConfig': {'f:caBundle': {}}}}}";
        let stored = written_by("cainjector", fields);
        assert_eq!(found(&stored, &kiln()), "");
        assert!(has_injected_ca(&stored) && !has_foreign_webhook(&stored));
    }

    #[test]
    fn marks_name_the_tool_unless_the_chart_ships_them() {
        let release =
            |name| format!("{{meta.helm.sh/release-name: {name}, meta.helm.sh/release-namespace: shop}}");
        for (field, value, expected) in [
            ("annotations", &*release("crds"), "the Helm release `shop/crds`"),
            ("annotations", &release("app"), ""),
            ("annotations", "{argocd.argoproj.io/tracking-id: a}", "Argo CD"),
            ("annotations", "{argocd.argoproj.io/sync-options: Replace=true}", ""),
            ("annotations", "{cert-manager.io/inject-ca-from: a/b}", ""),
            ("labels", "{kustomize.toolkit.fluxcd.io/name: a}", "Flux"),
            ("labels", "{operators.coreos.com/kiln.shop: ''}", "OLM"),
            ("labels", "{app.kubernetes.io/managed-by: pulumi}", "`pulumi`"),
            ("labels", "{app.kubernetes.io/managed-by: Helm}", ""),
        ] {
            let marked = patched(kiln(), &format!("/metadata/{field}"), value);
            assert_eq!([found(&marked, &kiln()), found(&marked, &marked)], [expected, ""], "{value}");
        }
        let owned = patched(kiln(), "/metadata/ownerReferences", "[{kind: Provider, name: aws}]");
        assert_eq!(found(&owned, &kiln()), "its owner Provider/aws");
    }

    #[test]
    fn kubectls_annotation_counts_until_rrun_has_replaced_what_it_describes() {
        let applied = |last: Json| {
            let mut stored = written_by("rrun", "{'f:versions': {}}");
            stored["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] =
                last.to_string().into();
            stored
        };
        assert_eq!(found(&applied(kiln()), &kiln()), "`kubectl apply`");
        let mut replaced = applied(with_spec(""));
        assert_eq!(found(&replaced, &kiln()), "");
        replaced["metadata"]["managedFields"] = yaml("[]");
        assert_eq!(found(&replaced, &kiln()), "`kubectl apply`");
    }
}
