//! What is deleted, what is not, and who owns it afterwards.

mod data;
mod declared_twice;
mod kubectl_apply;
mod moves;
mod patched_crds;
mod removal_order;
mod resource_policy;
mod selectors;
mod unreadable_input;
mod update_strategy;

use crate::harness::Project;
use crate::harness::stack::uid;

/// With the value `broken`, an object that the server refuses, but only once helm has begun.
const BROKEN: &str =
    "{{ if .Values.broken }}{apiVersion: v1, kind: Service, metadata: {name: broken}}{{ end }}";

/// The status of each revision of `app`, oldest first.
fn history(project: &Project) -> String {
    let arguments = "get secrets -n $NS -l name=app -o jsonpath={.items[*].metadata.labels.status}";
    project.kubectl(arguments).succeeds().stdout.clone()
}
