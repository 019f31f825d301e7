//! Signals, killed runs, concurrent runs, outages and missing RBAC permissions.

mod kills;
mod locks;
mod outages;
mod pending;
mod rbac;
mod rollback;
mod signals;

use serde_json::Value as Json;

use crate::harness::{Project, eventually};

/// A workload that never becomes ready, so that `--wait` keeps helm at work. With `extra`, one more object.
const STUCK_CHART: &str = r#"
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: {{ .Release.Name }}}
    spec:
      selector: {matchLabels: {app: {{ .Release.Name }}}}
      template:
        metadata: {labels: {app: {{ .Release.Name }}}}
        spec:
          priorityClassName: absent
          containers: [{name: app, image: app}]
    {{- with .Values.extra }}
    ---
    {apiVersion: v1, kind: ConfigMap, metadata: {name: {{ . }} }}
    {{- end }}
"#;

/// One release, `app`, whose helm does not end under `--wait`.
fn stuck_project() -> Project {
    Project::new()
        .cluster()
        .file("charts/note/templates/stuck.yaml", STUCK_CHART)
        .file("helmfile.yaml", "releases: [{name: app, namespace: $NS, chart: ./charts/note}]")
}

/// Each revision's status, oldest first.
pub fn statuses(project: &Project, release: &str) -> Vec<String> {
    let arguments =
        format!("get secrets -n $NS -l name={release} -o jsonpath={{.items[*].metadata.labels.status}}");
    project.kubectl(&arguments).succeeds().stdout.split_whitespace().map(str::to_owned).collect()
}

pub fn exists(project: &Project, object: &str) -> bool {
    !project.kubectl(&format!("get {object} -n $NS --ignore-not-found -o name")).succeeds().stdout.is_empty()
}

fn wait_for(project: &Project, object: &str) {
    eventually(&format!("{object} exists"), || exists(project, object));
}

/// The Leases that claim a release in the project's namespace, wherever they are.
fn leases(project: &Project) -> Vec<Json> {
    let all = project.kubectl("get leases -A -l rrun/lock -o json").succeeds().json();
    let claims_own =
        |lease: &&Json| lease["metadata"]["annotations"].to_string().contains(project.namespace());
    all["items"].as_array().unwrap().iter().filter(claims_own).cloned().collect()
}

/// Runs `kubectl VERB lease NAME ... REST` for each of the project's Leases.
fn for_each_lease(project: &Project, verb: &str, rest: &str) {
    let found = leases(project);
    assert!(!found.is_empty(), "the run has no Lease");
    for lease in found {
        let [namespace, name] = ["namespace", "name"].map(|key| lease["metadata"][key].as_str().unwrap());
        project.kubectl(&format!("{verb} lease {name} -n {namespace} {rest}")).succeeds();
    }
}

fn expire_leases(project: &Project) {
    for_each_lease(
        project,
        "patch",
        r#"--type=merge -p '{"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}}'"#,
    );
}
