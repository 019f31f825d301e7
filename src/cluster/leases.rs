//! The Leases by which runs tell each other which releases they are working on.

use std::collections::{BTreeMap, BTreeSet};

use http::Method;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::api::Request;
use super::kinds::{collection_path, segment};
use super::{Cluster, FIELD_MANAGER, items, text};
use crate::diagnostic::Result;

/// Its value is the version of the claim's format.
const LOCK_LABEL: &str = "rrun/lock";
const FORMAT: &str = "1";
const CLAIM_ANNOTATION: &str = "rrun/claim";
const API_VERSION: &str = "coordination.k8s.io/v1";

/// Releases are written as `namespace/name`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Claim {
    pub releases: BTreeSet<String>,
    /// Those for which helm was started and is not known to have left a finished record, with the revision to come.
    pub running: BTreeMap<String, u32>,
    /// When the run last wrote this, in Unix time. A person may set `renewTime` back to end the Lease early.
    pub written: i64,
}

/// Times are by the server's clock.
#[derive(Clone)]
pub struct Lease {
    pub namespace: String,
    pub name: String,
    pub holder: String,
    pub claim: Claim,
    pub acquired: Timestamp,
    pub renewed: Timestamp,
    pub seconds: i64,
}

#[derive(PartialEq)]
pub enum Creation {
    Made,
    NoNamespace,
    Forbidden,
}

impl Lease {
    fn of(stored: &Json) -> Self {
        let time = |pointer| text(stored, pointer).parse().unwrap_or_default();
        let claim = stored["metadata"]["annotations"][CLAIM_ANNOTATION].as_str().unwrap_or_default();
        Self {
            namespace: text(stored, "/metadata/namespace").into(),
            name: text(stored, "/metadata/name").into(),
            holder: text(stored, "/spec/holderIdentity").into(),
            claim: serde_json::from_str(claim).unwrap_or_default(),
            acquired: time("/spec/acquireTime"),
            renewed: time("/spec/renewTime"),
            seconds: stored["spec"]["leaseDurationSeconds"].as_i64().unwrap_or_default(),
        }
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        now.duration_since(self.renewed) > SignedDuration::from_secs(self.seconds)
    }

    fn spec(&self) -> Json {
        let [acquired, renewed] = [self.acquired, self.renewed].map(|time| format!("{time:.6}"));
        json!({"holderIdentity": self.holder, "leaseDurationSeconds": self.seconds, "acquireTime": acquired, "renewTime": renewed})
    }

    fn annotations(&self) -> Json {
        let claim = Claim { written: self.renewed.as_second(), ..self.claim.clone() };
        json!({CLAIM_ANNOTATION: json!(claim).to_string()})
    }

    fn path(&self) -> Result<String> {
        Ok(format!("{}/{}", collection(Some(&self.namespace))?, segment("name", &self.name)?))
    }
}

fn collection(namespace: Option<&str>) -> Result<String> {
    collection_path(API_VERSION, namespace, "leases")
}

/// rrun's Leases in one namespace or in all. `None` if the user may not list that much.
pub fn list(cluster: &Cluster, namespace: Option<&str>) -> Result<Option<Vec<Lease>>> {
    let request = Request::get(collection(namespace)?).query("labelSelector", LOCK_LABEL);
    let list = cluster.api.fetch_unless(403, &request, "listing Leases")?;
    Ok(list.map(|list| items(&list, "/items").iter().map(Lease::of).collect()))
}

pub fn create(cluster: &Cluster, lease: &Lease) -> Result<Creation> {
    let metadata =
        json!({"name": lease.name, "labels": {LOCK_LABEL: FORMAT}, "annotations": lease.annotations()});
    let object =
        json!({"apiVersion": API_VERSION, "kind": "Lease", "metadata": metadata, "spec": lease.spec()});
    let request =
        Request::new(Method::POST, collection(Some(&lease.namespace))?).query("fieldManager", FIELD_MANAGER);
    let response = cluster.api.send(&request.body("application/json", &object))?;
    match response.status {
        404 => Ok(Creation::NoNamespace),
        403 if text(&response.body, "/details/causes/0/reason") == "NamespaceTerminating" => {
            Ok(Creation::NoNamespace)
        }
        403 => Ok(Creation::Forbidden),
        // No other run has this name, so an earlier try got through.
        409 => Ok(Creation::Made),
        _ => cluster.api.expect(response, "making a Lease").map(|_| Creation::Made),
    }
}

/// Stores the Lease's times and claim. False if it is gone, or is another's now.
pub fn update(cluster: &Cluster, lease: &Lease) -> Result<bool> {
    let read = cluster.api.fetch_unless(404, &Request::get(lease.path()?).urgent(), "reading a Lease")?;
    let Some(mut stored) = read.filter(|stored| text(stored, "/spec/holderIdentity") == lease.holder) else {
        return Ok(false);
    };
    json_patch::merge(
        &mut stored,
        &json!({"metadata": {"annotations": lease.annotations()}, "spec": lease.spec()}),
    );
    // `update` is the verb that roles for Leases usually grant.
    let request = Request::new(Method::PUT, lease.path()?).urgent().query("fieldManager", FIELD_MANAGER);
    match cluster.api.send(&request.body("application/json", &stored))? {
        response if response.status == 409 => update(cluster, lease),
        response if response.status == 404 => Ok(false),
        response => cluster.api.expect(response, "renewing a Lease").map(|_| true),
    }
}

pub fn delete(cluster: &Cluster, lease: &Lease) -> Result<()> {
    cluster.api.fetch_unless(404, &Request::new(Method::DELETE, lease.path()?), "removing a Lease").map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens() {
        let claim = r#"{"releases":["web/api"],"running":{"web/api":4},"written":1767225600}"#;
        let spec = json!({"renewTime": "2026-01-01T00:00:00.000000Z", "leaseDurationSeconds": 30});
        let lease = Lease::of(&json!({"metadata": {"annotations": {"rrun/claim": claim}}, "spec": spec}));
        assert!(lease.claim.releases.contains("web/api") && lease.claim.running["web/api"] == 4);
        let expired = ["2026-01-01T00:00:30Z", "2026-01-01T00:00:31Z"]
            .map(|now| lease.has_expired(now.parse().unwrap()));
        assert_eq!(expired, [false, true]);
    }
}
