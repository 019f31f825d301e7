//! What a render has really used beside its chart and values, and the cluster as that render saw it.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::fingerprint::digest;
use crate::cluster::{Cluster, Query};
use crate::diagnostic::{Diagnostic, Result};
use crate::object::ObjectId;
use crate::redact;
use crate::sync::lock;
use crate::value::Value;

/// It is stored in stamps, and so holds no object's content.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Uses {
    /// Each with the version of its answer.
    lookups: Vec<(Query, String)>,
    /// What `.Capabilities.APIVersions.Has` was asked, and its answer.
    pub(super) api_versions: BTreeMap<String, bool>,
    /// Their digest, if the chart has read the list itself.
    pub(super) all_api_versions: Option<String>,
    pub revision: bool,
    /// It has read `IsUpgrade` or `IsInstall`.
    pub is_upgrade: bool,
    pub clock: bool,
    pub random: bool,
    /// It has asked about the cluster, whether or not there was one to answer.
    #[serde(skip)]
    pub has_asked: bool,
}

impl Uses {
    pub(super) fn note_lookup(&mut self, query: Query, version: String) {
        if self.lookups.iter().all(|(known, _)| *known != query) {
            self.lookups.push((query, version));
        }
    }

    pub fn reads_cluster(&self) -> bool {
        !self.lookups.is_empty() || !self.api_versions.is_empty() || self.all_api_versions.is_some()
    }

    /// Whether the cluster gives the same answers as of `since`.
    pub fn still_hold(&self, cluster: &Cluster, since: Instant) -> Result<bool> {
        if !self.api_versions.is_empty() || self.all_api_versions.is_some() {
            let served = cluster.api_versions_since(since)?;
            if self.api_versions.iter().any(|(name, was_served)| served.contains(name) != *was_served)
                || self
                    .all_api_versions
                    .as_ref()
                    .is_some_and(|all| *all != digest(served.iter().map(String::as_str)))
            {
                return Ok(false);
            }
        }
        // A lookup that fails now fails the render too, which then says why.
        let holds = |(query, version): &(Query, String)| {
            cluster.answer_version(query, since).is_ok_and(|now| now == *version)
        };
        Ok(self.lookups.iter().all(holds))
    }

    /// A chart may have made a name from a secret, and annotations have a limit.
    pub fn may_be_stored(&self) -> bool {
        const MAX_BYTES: usize = 24 << 10;
        let text = serde_json::json!(self).to_string();
        text.len() < MAX_BYTES && redact::hide(&text) == text
    }
}

#[derive(Clone)]
pub struct Answer {
    pub value: Option<Value>,
    pub version: String,
}

/// Gives every render that shares it the same answers, so that they can be compared.
pub struct ClusterView {
    cluster: Arc<Cluster>,
    pub since: Instant,
    pub installs_crds: bool,
    answers: Mutex<HashMap<Query, Answer>>,
    api_versions: OnceLock<Result<ApiVersions>>,
    /// Objects that it does not find.
    hidden: Vec<ObjectId>,
}

#[derive(Clone)]
pub struct ApiVersions {
    pub list: Arc<Vec<Value>>,
}

impl ApiVersions {
    pub fn digest(&self) -> String {
        digest(self.list.iter().filter_map(Value::as_str))
    }
}

impl ClusterView {
    pub fn new(cluster: &Arc<Cluster>, since: Instant, installs_crds: bool) -> Self {
        Self {
            cluster: cluster.clone(),
            since,
            installs_crds,
            answers: Mutex::default(),
            api_versions: OnceLock::new(),
            hidden: vec![],
        }
    }

    pub fn version(&self) -> Result<[String; 3]> {
        self.cluster
            .version_in_parts()?
            .cloned()
            .ok_or_else(|| Diagnostic::new("the cluster does not tell its version"))
    }

    pub fn api_versions(&self) -> Result<&ApiVersions> {
        let read = || {
            let served = self.cluster.api_versions_since(self.since)?;
            Ok(ApiVersions { list: Arc::new(served.iter().map(|one| one.as_str().into()).collect()) })
        };
        self.api_versions.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    pub fn lookup(&self, query: &Query) -> Result<Answer> {
        let is_asked = |id: &ObjectId| {
            (&id.kind, &id.namespace, &id.name) == (&query.kind, &query.namespace, &query.name)
        };
        if self.hidden.iter().any(is_asked) {
            return Ok(Answer { value: None, version: String::new() });
        } else if let Some(known) = lock(&self.answers).get(query) {
            return Ok(known.clone());
        }
        let (found, version) = self.cluster.answer(query)?;
        let answer = Answer { value: found.as_ref().map(Value::from), version };
        Ok(lock(&self.answers).entry(query.clone()).or_insert(answer).clone())
    }

    /// The same, but that the Secrets which were found have passed through `change`. `None` if none was found.
    pub fn with_secrets_changed(&self, change: impl Fn(&mut Value)) -> Option<Self> {
        let (mut answers, mut has_found) = (lock(&self.answers).clone(), false);
        let secrets = answers.iter_mut().filter(|(query, _)| query.kind == "Secret");
        secrets.filter_map(|(_, answer)| answer.value.as_mut()).for_each(|found| {
            has_found = true;
            change(found);
        });
        has_found.then(|| Self { answers: answers.into(), ..self.without(self.hidden.clone()) })
    }

    /// The same, before these objects were made.
    pub fn without(&self, hidden: Vec<ObjectId>) -> Self {
        let (cluster, api_versions) = (self.cluster.clone(), self.api_versions.clone());
        Self { cluster, answers: lock(&self.answers).clone().into(), api_versions, hidden, ..*self }
    }
}
