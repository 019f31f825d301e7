//! `.Capabilities`: those of a cluster, or those that are built into helm.

use std::rc::Rc;
use std::sync::Arc;

use lazy_regex::regex_captures;

use super::Flags;
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::Build;
use crate::template::chart::{Dialect, List, Object, Struct};
use crate::value::Value;

/// The groups that helm knows without a cluster, in its order, with the versions of Helm 3.19 and of Helm 4.2
/// where they differ.
const BUILT_IN: [(&str, &str, Option<&str>); 23] = [
    ("", "v1", None),
    ("admissionregistration.k8s.io", "v1 v1alpha1 v1beta1", None),
    ("internal.apiserver.k8s.io", "v1alpha1", None),
    ("apps", "v1 v1beta1 v1beta2", None),
    ("authentication.k8s.io", "v1 v1alpha1 v1beta1", None),
    ("authorization.k8s.io", "v1 v1beta1", None),
    ("autoscaling", "v1 v2 v2beta1 v2beta2", Some("v1 v2")),
    ("batch", "v1 v1beta1", None),
    ("certificates.k8s.io", "v1 v1beta1 v1alpha1", None),
    ("coordination.k8s.io", "v1alpha2 v1beta1 v1", None),
    ("discovery.k8s.io", "v1 v1beta1", None),
    ("events.k8s.io", "v1 v1beta1", None),
    ("extensions", "v1beta1", None),
    ("flowcontrol.apiserver.k8s.io", "v1 v1beta1 v1beta2 v1beta3", None),
    ("networking.k8s.io", "v1 v1beta1", None),
    ("node.k8s.io", "v1 v1alpha1 v1beta1", None),
    ("policy", "v1 v1beta1", None),
    ("rbac.authorization.k8s.io", "v1 v1beta1 v1alpha1", None),
    ("resource.k8s.io", "v1 v1beta2 v1beta1 v1alpha3", None),
    ("scheduling.k8s.io", "v1alpha1 v1beta1 v1", Some("v1alpha2 v1beta1 v1")),
    ("storage.k8s.io", "v1beta1 v1 v1alpha1", None),
    ("storagemigration.k8s.io", "v1alpha1", Some("v1beta1")),
    ("apiextensions.k8s.io", "v1beta1 v1", None),
];

#[derive(Clone)]
pub struct Capabilities {
    pub version: String,
    /// Without a vendor's suffix. Only Helm 4 keeps both, and only without a cluster.
    short_version: String,
    major: String,
    minor: String,
    pub api_versions: Arc<Vec<Value>>,
}

impl Capabilities {
    pub fn of_cluster([version, major, minor]: [String; 3], api_versions: Arc<Vec<Value>>) -> Self {
        Self { version, short_version: String::new(), major, minor, api_versions }
    }

    pub fn offline(flags: &Flags, dialect: Dialect) -> Result<Self> {
        let is_4 = dialect == Dialect::Helm4;
        let given = flags.kube_version.as_deref().unwrap_or(if is_4 { "v1.36.0" } else { "v1.34.0" });
        let (_, numbers, major, minor) =
            regex_captures!(r"^v?((0|[1-9]\d*)\.(0|[1-9]\d*)(?:\.(?:0|[1-9]\d*))*)(?:$|[^.\d])", given)
                .ok_or_else(|| Diagnostic::new(format!("`{given}` is not a version of Kubernetes")))?;
        let short_version = format!("v{numbers}");
        let versions = BUILT_IN.iter().flat_map(|(group, in_3, in_4)| {
            let versions = in_4.filter(|_| is_4).unwrap_or(in_3).split(' ');
            versions.map(move |version| format!("{group}/{version}").trim_start_matches('/').into())
        });
        Ok(Self {
            version: if is_4 { format!("v{}", given.trim_start_matches('v')) } else { short_version.clone() },
            short_version: if is_4 { short_version } else { String::new() },
            major: major.into(),
            minor: minor.into(),
            api_versions: Arc::new(
                versions.chain(flags.api_versions.iter().map(|one| one.as_str().into())).collect(),
            ),
        })
    }

    /// What a chart's `kubeVersion` is held against.
    pub fn constrained_version(&self) -> &str {
        if self.short_version.is_empty() { &self.version } else { &self.short_version }
    }

    /// Also gives the list of API versions, which tells whether it was read.
    pub fn to_object(&self, build: &Build, dialect: Dialect) -> (Object, List) {
        let is_4 = dialect == Dialect::Helm4;
        let text = |name, text: &str| (name, Object::from(text));
        let public =
            vec![text("Version", &self.version), text("Major", &self.major), text("Minor", &self.minor)];
        let mut fields = public.clone();
        fields.splice(1..1, is_4.then(|| text("normalizedVersion", &self.short_version)));
        let type_name = if is_4 { "common.KubeVersion" } else { "chartutil.KubeVersion" };
        let kube_version = Object::Struct(Rc::new(Struct { type_name, fields, as_json: Some(public) }));

        let names = [
            ("Version", "version"),
            ("GitCommit", "git_commit"),
            ("GitTreeState", "git_tree_state"),
            ("GoVersion", "go_version"),
            ("KubeClientVersion", "kube_client_version"),
        ];
        let names = &names[..if is_4 { 5 } else { 4 }];
        let fields = names.iter().map(|(name, _)| text(name, build.field(name))).collect();
        let as_json =
            names.iter().map(|(name, key)| text(key, build.field(name))).filter(|(_, text)| text.is_true());
        let helm_version =
            Struct { type_name: "version.BuildInfo", fields, as_json: Some(as_json.collect()) };

        let api_versions = List::of_api_versions(&self.api_versions);
        let fields = vec![
            ("KubeVersion", kube_version),
            ("APIVersions", api_versions.clone().into()),
            ("HelmVersion", Object::Struct(helm_version.into())),
        ];
        (
            Object::structure(if is_4 { "*common.Capabilities" } else { "*chartutil.Capabilities" }, fields),
            api_versions,
        )
    }
}
