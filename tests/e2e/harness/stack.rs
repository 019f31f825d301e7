//! Projects whose releases render just the objects that a test lists.

use crate::harness::{Helm, Project};

pub fn project(helm: Helm) -> Project {
    Project::new()
        .cluster()
        .helm(helm)
        .file("charts/list/Chart.yaml", "{apiVersion: v2, name: list, version: 0.1.0}")
        .file("charts/list/templates/all.yaml", "{{ range .Values.objects }}\n---\n{{ toJson . }}\n{{ end }}")
}

/// An entry of `releases`, with more `keys`.
pub fn release(name: &str, keys: &str, objects: &[&str]) -> String {
    let objects = objects.join(", ");
    format!(
        "{{name: {name}, namespace: $NS, chart: ./charts/list, values: [{{objects: [{objects}]}}], {keys}}}"
    )
}

pub fn declare(project: &Project, releases: &[String]) {
    project.write(
        "helmfile.yaml",
        &format!("releases:\n{}", releases.iter().fold(String::new(), |all, one| format!("{all}- {one}\n"))),
    );
}

pub fn map(name: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{a: b}}}}")
}

pub fn claim(name: &str) -> String {
    let spec = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    format!("{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: {name}}}, spec: {spec}}}")
}

/// Empty if there is no such object, or it is on its way out. One that was deleted and made again has another.
pub fn uid(project: &Project, object: &str) -> String {
    let format = "jsonpath='{.metadata.uid} {.metadata.deletionTimestamp}'";
    let found = project.kubectl(&format!("get {object} -n $NS --ignore-not-found -o {format}"));
    found.succeeds().stdout.strip_suffix(' ').unwrap_or_default().into()
}

/// The release that an object's annotation names.
pub fn owner(project: &Project, object: &str) -> String {
    let format = r"jsonpath='{.metadata.annotations.meta\.helm\.sh/release-name}'";
    project.kubectl(&format!("get {object} -n $NS -o {format}")).succeeds().stdout.clone()
}
