//! Making namespaces, and setting their labels and annotations.

use std::collections::BTreeMap;
use std::time::Duration;

use http::Method;
use serde_json::{Value as Json, json};

use super::api::Request;
use super::kinds::segment;
use super::wait::summary;
use super::{Cluster, FIELD_MANAGER, text};
use crate::diagnostic::{Diagnostic, Result};
use crate::log;
use crate::wait::Poll;

const COLLECTION: &str = "/api/v1/namespaces";
const DELETION_TIMEOUT: Duration = Duration::from_secs(120);

pub type Changes = BTreeMap<String, Option<String>>;

impl Cluster {
    /// Makes the namespace if it is absent. A user who may neither see nor make it is trusted to have it.
    pub fn ensure_namespace(&self, name: &str) -> Result<()> {
        let ensure = || self.find_or_make_namespace(name, "labels", &Changes::new()).map(drop);
        self.namespaces.get(name.to_owned(), ensure)
    }

    /// False also for one that is being deleted. `None` if the user may not see it.
    pub fn has_namespace(&self, name: &str) -> Result<Option<bool>> {
        match self.api.send(&Request::get(path(name)?))? {
            response if response.status == 403 => Ok(None),
            response if response.status == 404 => Ok(Some(false)),
            response => {
                let found = self.api.expect(response, &format!("reading namespace `{name}`"))?;
                Ok(Some(text(&found, "/metadata/deletionTimestamp").is_empty()))
            }
        }
    }

    /// Sets these labels, removes those that are `None`, and leaves all others alone.
    pub fn label_namespace(&self, name: &str, labels: &Changes) -> Result<()> {
        self.change_namespace(name, "labels", labels)
    }

    pub fn annotate_namespace(&self, name: &str, annotations: &Changes) -> Result<()> {
        self.change_namespace(name, "annotations", annotations)
    }

    fn change_namespace(&self, name: &str, field: &str, changes: &Changes) -> Result<()> {
        let found = self.find_or_make_namespace(name, field, changes)?;
        let is_set = |(key, value): (&String, &Option<String>)| {
            found.as_ref().is_some_and(|found| found["metadata"][field][key].as_str() == value.as_deref())
        };
        // What is right already needs no permission to write.
        if changes.iter().all(is_set) {
            return Ok(());
        }
        let request = Request::new(Method::PATCH, path(name)?)
            .query("fieldManager", FIELD_MANAGER)
            .body("application/merge-patch+json", &json!({"metadata": {field: changes}}));
        self.api.fetch(&request, &format!("setting the {field} of namespace `{name}`")).map(drop)
    }

    /// The namespace, unless the user may not see it. A new one starts with `changes`, which a policy may demand.
    fn find_or_make_namespace(&self, name: &str, field: &str, changes: &Changes) -> Result<Option<Json>> {
        let mut fresh = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"name": name}}});
        for (key, value) in changes.iter().filter(|(_, value)| value.is_some()) {
            fresh["metadata"][field][key] = json!(value);
        }
        let read = Request::get(path(name)?);
        let create = Request::new(Method::POST, COLLECTION)
            .query("fieldManager", FIELD_MANAGER)
            .body("application/json", &fresh);
        let (mut poll, mut announced) = (Poll::new(DELETION_TIMEOUT), false);
        loop {
            let seen = self.api.send(&read)?;
            let obstacle = if matches!(seen.status, 403 | 404) {
                let made = self.api.send(&create)?;
                match (seen.status, made.status) {
                    (403, 403 | 409) => return Ok(None),
                    // Someone else was quicker.
                    (_, 409) => made.message(),
                    _ => return self.api.expect(made, &format!("creating namespace `{name}`")).map(Some),
                }
            } else {
                let found = self.api.expect(seen, &format!("reading namespace `{name}`"))?;
                if text(&found, "/metadata/deletionTimestamp").is_empty() {
                    return Ok(Some(found));
                }
                if !std::mem::replace(&mut announced, true) {
                    log::info(format!("namespace `{name}` is being deleted; waiting to make it again"));
                }
                summary(&found)
            };
            if !poll.again()? {
                return Err(Diagnostic::new(format!(
                    "namespace `{name}` is still being deleted after {DELETION_TIMEOUT:?}"
                ))
                .note(format!("last seen in {}: {obstacle}", self.api.place()))
                .help("look for objects in it whose finalizers nothing removes"));
            }
        }
    }
}

fn path(name: &str) -> Result<String> {
    Ok(format!("{COLLECTION}/{}", segment("namespace", name)?))
}
