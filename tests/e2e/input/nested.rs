//! A nested file is neither left out nor sent to another cluster in silence.

use crate::harness::{BLUE_CONTEXT, Project};

fn with_plain_file() -> Project {
    Project::new()
        .file("plain.yaml", "releases: [{name: plain, chart: ./charts/note}]")
        .file("empty.yaml", "repositories: []")
        .file(
            "other.yaml",
            "environments: {production: {}}\n---\nreleases: [{name: other, chart: ./charts/note}]",
        )
        .file(
            "helmfile.yaml",
            "
            environments: {staging: {values: [{wanted: true}]}}
            ---
            helmfiles: [other.yaml, empty.yaml, 'plain.yaml*']
            releases: [{name: top, chart: ./charts/note}]
            ",
        )
}

#[test]
fn a_file_with_releases_and_no_environments_stops_the_run() {
    let project = with_plain_file();
    for command in ["apply", "destroy", "diff", "template", "write-values"] {
        let run = project.rrun(&format!("-e staging {command}"));
        run.fails().stderr_has("error: the releases of plain.yaml would be left out");
        run.stderr_lacks("releases of empty.yaml").stderr_lacks("releases of other.yaml");
    }
    project.rrun("-e staging list").succeeds().stderr_has("warning: the releases of plain.yaml");

    std::fs::remove_file(project.path("plain.yaml")).unwrap();
    let releases =
        r#"{{ if .Values | get "wanted" false }}releases: [{name: a, chart: ./charts/note}]{{ end }}"#;
    project.write("plain.yaml.gotmpl", releases);
    project.rrun("-e staging template").fails().stderr_has("the releases of plain.yaml.gotmpl");
}

#[test]
fn the_flag_beats_a_policy_and_that_beats_rrun_yaml() {
    let project = with_plain_file().file("rrun.yaml", "missingEnvironment: inherit");
    project.rrun("-e staging template").succeeds().stdout_has("name: plain");
    project.rrun("-e staging --missing-environment skip template").succeeds().stdout_lacks("name: plain");
    let script = r#"environment_policy(|file| "own"); helmfile("helmfile.yaml");"#;
    project.script(script, "-e staging template").succeeds().stdout_lacks("name: plain");
    project
        .script(script, "-e staging --missing-environment inherit template")
        .succeeds()
        .stdout_has("name: plain");

    project.write("rrun.yaml", "missingEnvironment: skip");
    project.rrun("-e staging template").succeeds().stdout_has("name: top").stdout_lacks("name: plain");
    project.write("rrun.yaml", "missingEnvironment: skp");
    project.rrun("-e staging template").fails().stderr_has("did you mean `skip`?");
}

#[test]
fn a_nested_file_does_not_fall_back_to_another_context_than_its_parents() {
    let part = "environments: {staging: {}}\n---\n";
    let project = Project::new()
        .cluster()
        .file("middle.yaml", &format!("{part}helmfiles: [inner.yaml]"))
        .file(
            "inner.yaml",
            &format!("{part}releases: [{{name: inner, namespace: $NS, chart: ./charts/note}}]"),
        )
        .file(
            "helmfile.yaml",
            &format!(
                "environments: {{staging: {{kubeContext: {BLUE_CONTEXT}}}}}\n---\nhelmfiles: [middle.yaml]\n\
                 releases: [{{name: top, namespace: $NS, chart: ./charts/note}}]"
            ),
        );
    for command in ["apply", "sync", "destroy", "diff", "plan"] {
        let run = project.rrun(&format!("-e staging {command}"));
        run.fails().stderr_has("inner: it would go to the current context");
        run.stderr_has(&format!("name a `kubeContext` in inner.yaml, or pass --kube-context {BLUE_CONTEXT}"));
    }
    project.rrun("-e staging template").succeeds();
    project.rrun("-e staging -l name=top plan").succeeds();
    project.rrun(&format!("-e staging --kube-context {BLUE_CONTEXT} plan")).succeeds();

    let inner = project.read("inner.yaml");
    let with_hook = |arguments: &str| {
        project.write(
            "inner.yaml",
            &format!("{inner}\nhooks: [{{events: [prepare], command: kubectl, args: [{arguments}]}}]"),
        );
        project.rrun("-e staging apply")
    };
    with_hook("create, namespace, $NS").fails().stderr_has("nested-helmfile-needs-a-kubeContext");
    project.kubectl("get namespace $NS").fails();
    with_hook(&format!("config, use-context, '{BLUE_CONTEXT}'")).succeeds();
    project.write("inner.yaml", &inner);
    project.rrun("-e staging plan --detailed-exitcode").succeeds();
}
