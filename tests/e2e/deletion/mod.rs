//! What a release or a chart can say about the deletion of its objects.

mod declared_twice;
mod kubectl_apply;
mod patched_crds;
mod removal_order;
mod resource_policy;
mod selectors;
mod unreadable_input;
mod update_strategy;

use crate::harness::Project;

/// With the value `broken`, an object that the server refuses, but only once helm has begun.
const BROKEN: &str =
    "{{ if .Values.broken }}{apiVersion: v1, kind: Service, metadata: {name: broken}}{{ end }}";

/// Empty if there is no such object. One that was deleted and made again has another.
fn uid(project: &Project, object: &str) -> String {
    let arguments = format!("get {object} -n $NS --ignore-not-found -o jsonpath={{.metadata.uid}}");
    project.kubectl(&arguments).succeeds().stdout.clone()
}

/// The status of each revision of `app`, oldest first.
fn history(project: &Project) -> String {
    let arguments = "get secrets -n $NS -l name=app -o jsonpath={.items[*].metadata.labels.status}";
    project.kubectl(arguments).succeeds().stdout.clone()
}
