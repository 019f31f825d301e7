//! A container's log.

use super::Cluster;
use super::api::Request;
use super::kinds::{collection_path, segment};
use crate::diagnostic::Result;

const MAX_BYTES: &str = "4194304";

#[derive(Default)]
pub struct LogRequest<'a> {
    /// Empty for the context's default.
    pub namespace: &'a str,
    pub pod: &'a str,
    /// Empty for the pod's only one.
    pub container: &'a str,
    /// That of the run before its latest restart.
    pub previous: bool,
    pub tail: Option<u64>,
}

impl LogRequest<'_> {
    /// It is tried once and briefly, since a node that is down would hold up the error about it.
    pub fn send(&self, cluster: &Cluster) -> Result<String> {
        let pods = collection_path("v1", Some(cluster.namespace_or_default(Some(self.namespace))), "pods")?;
        let mut request = Request::get(format!("{pods}/{}/log", segment("name", self.pod)?))
            .query("container", self.container)
            .query("previous", &self.previous.to_string())
            .query("limitBytes", MAX_BYTES);
        if let Some(lines) = self.tail {
            request = request.query("tailLines", &lines.to_string());
        }
        match cluster.api.send(&request.for_text().once())? {
            response if response.is_success() => Ok(response.body.as_str().unwrap_or_default().into()),
            response => cluster
                .api
                .expect(response, &format!("reading the log of `{}`", self.pod))
                .map(|_| String::new()),
        }
    }
}
