//! What to do about one CRD of `crds/`. Nothing here reads or writes.

use serde_json::Value as Json;

use super::CrdMode;
use crate::object::crd::{self, Manager};

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    /// The cluster has this very definition.
    Keep,
    Create,
    /// Apply a change that only adds.
    Extend,
    Replace,
    Leave(Reason),
}

/// Why a CRD is not applied.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    Mode(CrdMode),
    Managed(Manager),
    Older(String),
    NotAdditive(String),
    /// The server's answer to a dry run.
    Rejected(String),
}

impl Decision {
    /// `release` is the name and namespace of the release that ships it.
    pub fn of(mode: CrdMode, release: (&str, &str), stored: Option<&Json>, shipped: &Json) -> Self {
        match (mode, stored) {
            (_, Some(stored)) if crd::is_current(stored, shipped) => Self::Keep,
            (CrdMode::Skip, _) | (CrdMode::Create, Some(_)) => Self::Leave(Reason::Mode(mode)),
            (_, None) => Self::Create,
            (CrdMode::Upgrade, _) => Self::Replace,
            (CrdMode::Auto, Some(stored)) => crd::other_manager(stored, shipped, release)
                .map(Reason::Managed)
                .or_else(|| Reason::against(stored, shipped))
                .map_or(Self::Extend, Self::Leave),
        }
    }

    pub fn writes(&self) -> bool {
        matches!(self, Self::Create | Self::Extend | Self::Replace)
    }
}

impl Reason {
    /// What keeps `auto` from applying `shipped`, whoever manages `stored`.
    pub fn against(stored: &Json, shipped: &Json) -> Option<Self> {
        match crd::why_older(stored, shipped) {
            Some(evidence) => Some(Self::Older(evidence)),
            None => crd::only_adds(stored, shipped).err().map(Self::NotAdditive),
        }
    }

    pub fn sentence(&self, name: &str) -> String {
        match self {
            Self::Mode(CrdMode::Skip) => "this release's CRDs are skipped".into(),
            Self::Mode(_) => "Helm never upgrades what is in `crds/`".into(),
            Self::Managed(manager) => format!("{name} is managed by {manager}"),
            Self::Older(evidence) => format!("the chart's {name} is older than the cluster's: {evidence}"),
            Self::NotAdditive(problem) => format!("the chart's {name} does more than add: it {problem}"),
            Self::Rejected(answer) => format!("the server rejects the change to {name}: {answer}"),
        }
    }

    pub fn help(&self) -> &'static str {
        match self {
            Self::Mode(CrdMode::Skip) => "upgrade the CRD first where it came from, or stop skipping it",
            Self::Mode(_) => "pass --crds upgrade",
            Self::Managed(_) => "upgrade the CRD where it is managed, or take it over with --crds upgrade",
            Self::Older(_) => "upgrade the chart, or go back to its CRD with --crds upgrade",
            Self::NotAdditive(_) => "review the change with `diff --crds upgrade`, then pass --crds upgrade",
            Self::Rejected(_) => "have a cluster administrator apply the output of `rrun crds`",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::CrdMode::*;
    use super::Decision::*;
    use super::*;
    use crate::object::crd::samples::{kiln, patched, with_spec};

    #[test]
    fn each_mode_decides_by_what_the_cluster_has() {
        let argo = patched(with_spec(""), "/metadata/annotations", "{argocd.argoproj.io/tracking-id: a}");
        let retyped = with_spec("properties: {heat: {type: integer}}");
        let newer = patched(
            with_spec("properties: {heat: {type: string, maxLength: 9}}"),
            "/metadata/labels",
            "{version: 2.0.0}",
        );
        let shipped = patched(kiln(), "/metadata/labels", "{version: 1.0.0}");
        for (mode, stored, expected) in [
            (Auto, None, Decision::Create),
            (Auto, Some(kiln()), Keep),
            (Auto, Some(with_spec("")), Extend),
            (Auto, Some(argo.clone()), Leave(Reason::Managed(Manager::Tool("Argo CD".into())))),
            (Auto, Some(retyped), Leave(Reason::NotAdditive("changes `type` of v1: spec.heat".into()))),
            (
                Auto,
                Some(newer),
                Leave(Reason::Older("its `version` is 1.0.0, and the cluster's is 2.0.0".into())),
            ),
            (CrdMode::Create, None, Decision::Create),
            (CrdMode::Create, Some(with_spec("")), Leave(Reason::Mode(CrdMode::Create))),
            (Upgrade, Some(argo), Replace),
            (Skip, None, Leave(Reason::Mode(Skip))),
        ] {
            assert_eq!(Decision::of(mode, ("app", "shop"), stored.as_ref(), &shipped), expected);
        }
    }
}
