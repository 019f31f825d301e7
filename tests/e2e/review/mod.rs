//! Reviewing a change with and without a cluster, and handing it on.

mod base;
mod manual;
mod output;
mod saved;
mod summary;
mod unknown_values;

use crate::harness::Project;

const APP: &str = r#"
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: {{ .Release.Name }}
      labels: {helm.sh/chart: app-{{ .Chart.Version }}}
    spec:
      replicas: {{ .Values.replicaCount }}
      selector: {matchLabels: {app: {{ .Release.Name }}}}
      template:
        metadata: {labels: {app: {{ .Release.Name }}}}
        spec: {containers: [{name: main, image: "example.com/app:{{ .Values.image.tag }}"}]}
    ---
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: {{ .Release.Name }}
      labels: {helm.sh/chart: app-{{ .Chart.Version }}}
"#;

/// With `charts/app`: a Deployment and a ServiceAccount.
pub fn with_app(project: Project) -> Project {
    project
        .file("charts/app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.2.0}")
        .file("charts/app/values.yaml", "{replicaCount: 1, image: {tag: a}}")
        .file("charts/app/templates/app.yaml", APP)
}

/// Commits all of the project's files, on the branch `main`.
pub fn commit(project: &Project) {
    for arguments in
        ["init -q -b main", "add -A", "-c user.name=test -c user.email=test@example.com commit -qm change"]
    {
        project.tool("git", arguments).succeeds();
    }
}

fn edit(project: &Project, name: &str, from: &str, to: &str) {
    let text = project.read(name);
    assert!(text.contains(from), "{name} lacks {from}");
    project.write(name, &text.replace(from, to));
}
