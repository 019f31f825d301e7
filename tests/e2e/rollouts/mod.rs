//! Rollouts that are stuck, who deployed what, and undoing a run.

mod causes;
mod fail_fast;
mod history;
mod repl;
mod rollback;

use crate::harness::{Helm, Project};

/// `fail` and `hookFail` are values of `rrun/sandbox-fail`. With `hook`, a Job runs first.
const APP: &str = r#"
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: {{ .Release.Name }}}
    spec:
      replicas: 2
      selector: {matchLabels: {app: {{ .Release.Name }}}}
      template:
        metadata:
          labels: {app: {{ .Release.Name }}}
          annotations: {rrun/sandbox-fail: "{{ .Values.fail }}"}
        spec:
          priorityClassName: "{{ .Values.priority }}"
          containers: [{name: main, image: "app:{{ .Values.tag | default 1 }}", envFrom: [{secretRef: {name: outside}}]}]
    {{- with .Values.extra }}
    ---
    {apiVersion: v1, kind: ConfigMap, metadata: {name: {{ . }} }}
    {{- end }}
    {{- with .Values.hook }}
    ---
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: migrate
      annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-delete-policy: "hook-failed,hook-succeeded"}
    spec:
      backoffLimit: 0
      template:
        metadata: {annotations: {rrun/sandbox-fail: "{{ . }}"}}
        spec: {restartPolicy: Never, containers: [{name: job, image: job}]}
    {{- end }}
"#;

/// One release, `api`, with these further keys.
fn project(helm: Helm, keys: &str) -> Project {
    Project::new().cluster().helm(helm).file("charts/note/templates/app.yaml", APP).file(
        "helmfile.yaml",
        &format!("releases: [{{name: api, namespace: $NS, chart: ./charts/note, {keys}}}]"),
    )
}
