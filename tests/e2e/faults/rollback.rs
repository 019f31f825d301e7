//! `--rollback-all` and `--report`.

use serde_json::{Value as Json, json};

use super::{exists, statuses};
use crate::harness::{Project, for_each_helm};

const SCRIPT: &str = r#"
    environments(["old", "new"]);
    let is_new = env.name == "new";
    fn note(name, needs, text) { release(#{ name: name, namespace: "$NS", chart: "./charts/note", needs: needs, values: [#{ text: text }] }); }
    note("same", [], "same");
    note("db", [], env.name);
    if is_new { note("fresh", ["db"], "new"); }
    task(#{ name: "migrate", needs: if is_new { ["fresh"] } else { ["db"] } }, |ctx| 1);
    release(#{ name: "api", namespace: "$NS", chart: "./charts/note", needs: ["migrate"], values: [#{ text: env.name, broken: is_new }] });
    on("postsync", "name=db", |ctx| 1);
"#;

/// The server refuses this, but only once helm has begun.
const BROKEN: &str =
    "{{ if .Values.broken }}{apiVersion: v1, kind: Service, metadata: {name: broken}}{{ end }}";

#[test]
fn a_failure_takes_every_changed_release_back_and_the_report_says_what_stays() {
    for_each_helm(|helm| {
        let project = Project::new()
            .cluster()
            .helm(helm)
            .file("deploy.rhai", SCRIPT)
            .file("charts/note/templates/broken.yaml", BROKEN);
        project.rrun("deploy.rhai -e old").succeeds();
        let run = project.rrun("deploy.rhai -e new --rollback-all --report out/report.json");
        run.fails()
            .stderr_in_order(&["[api] rollback", "[fresh] rollback", "[db] rollback"])
            .stdout_has("Could not be undone:");
        assert_eq!([project.note("db"), project.note("api")], ["old", "old"]);
        assert!(!exists(&project, "configmap/fresh") && statuses(&project, "same").len() == 1);

        let report: Json = serde_json::from_str(&project.read("out/report.json")).unwrap();
        let rows = report["releases"].as_array().unwrap();
        let outcomes: Json =
            rows.iter().map(|row| (row["name"].as_str().unwrap(), row["outcome"].clone())).collect();
        assert_eq!(
            outcomes,
            json!({"same": "unchanged", "db": "rolled back", "fresh": "rolled back", "migrate": "changed", "api": "failed"})
        );
        assert_eq!((&report["version"], &report["outcome"]), (&json!(1), &json!("failed")));
        assert_eq!(report["notUndone"], json!(["the postsync hooks of db", "the task migrate"]));
        assert!(rows.iter().all(|row| row["seconds"].is_number() && row["reason"].is_string()));
    });
}

#[test]
fn a_project_that_does_not_load_is_reported_too() {
    let project = Project::new().file("helmfile.yaml", "releses: []");
    project.rrun("sync --report report.json").fails();
    let report: Json = serde_json::from_str(&project.read("report.json")).unwrap();
    assert_eq!(
        (&report["outcome"], &report["error"]),
        (&json!("failed"), &json!("unknown key `releses` in a helmfile"))
    );
}
