//! What a values template makes of a secret is one too.

use crate::harness::Project;

#[test]
fn a_decoded_or_derived_secret_is_hidden() {
    let values = r#"
        text: >-
          {{ requiredEnv "DB_PASSWORD" | b64dec }} {{ (requiredEnv "APP_CREDENTIALS" | fromJson).user }}
          {{ requiredEnv "DB_PASSWORD" | sha256sum | trunc 12 }} {{ requiredEnv "VAULT_SECRET_ID" }} {{ exec "cat" (list "word") }} open
        password: {{ exec "cat" (list "word") }}
    "#;
    let project = Project::new()
        .cluster()
        .env("DB_PASSWORD", "bWFybGlu")
        .env("APP_CREDENTIALS", r#"{"user":"halibut"}"#)
        .env("VAULT_SECRET_ID", "turbot-77")
        .file("word", "grouper")
        .file("v.yaml.gotmpl", values)
        .file(
            "helmfile.yaml",
            "releases: [{name: app, namespace: $NS, chart: ./charts/note, values: [v.yaml.gotmpl]}]",
        );
    project.rrun("diff").succeeds().stdout_has("text: (hidden) (hidden) (hidden) (hidden) (hidden) open");
}

#[test]
fn secrets_in_json_and_literal_flags_reach_helm_outside_its_arguments() {
    let args = r#"[--set-json, 'db={"a.b":["{{ env "DB_PASSWORD" }}",1]}', '--set-literal=word=x,{{ env "DB_PASSWORD" }}']"#;
    let project = Project::new()
        .env("DB_PASSWORD", "marlin-42")
        .executable("helm.sh", "#!/bin/sh\necho \"$@\" >> calls\nexec helm \"$@\"\n")
        .file("charts/note/templates/note.yaml", "# {{ toJson .Values }}")
        .file(
            "helmfile.yaml.gotmpl",
            &format!("helmDefaults: {{args: {args}}}\nreleases: [{{name: app, chart: ./charts/note}}]"),
        );
    let run = project.rrun("template --engine both -b ./helm.sh");
    run.succeeds().stdout_has(r#"{"db":{"a.b":["marlin-42",1]},"word":"x,marlin-42"}"#);
    assert!(project.read("calls").contains("--set-json") && !project.read("calls").contains("marlin"));
}
