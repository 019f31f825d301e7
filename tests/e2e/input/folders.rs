//! No file of a folder of manifests is passed over in silence.

use crate::harness::Project;

fn object(name: &str) -> String {
    format!(r#"{{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {{"name": "{name}"}}}}"#)
}

fn folder() -> Project {
    Project::new()
        .file("objects/a.yaml", &object("plain"))
        .file("objects/a.yaml.bak", &object("backup"))
        .file("objects/dashboard.json", r#"{"panels": []}"#)
        .file("objects/README.md", "Objects.")
}

#[test]
fn a_releases_folder_deploys_json_too_and_stops_at_any_other_manifest() {
    let project = folder()
        .file("helmfile.yaml", "releases: [{name: a, chart: ./objects}]")
        .file("objects/a.yaml.gotmpl", &object("rendered-{{ .Release.Name }}"))
        .file("objects/more/b.json", &[object("one"), object("two")].concat());
    let run = project.rrun("template");
    for name in ["plain", "rendered-a", "name: one", "name: two"] {
        run.succeeds().stdout_has(name).stdout_lacks("backup");
    }
    for name in ["_c.yaml", "more/d.txt", "e.YAML"] {
        project.write(&format!("objects/{name}"), &object("other"));
        project.rrun("template").fails().stderr_has(&format!("objects/{name} holds Kubernetes objects"));
        project.write("objects/.helmignore", name);
        project.rrun("template").succeeds();
        std::fs::remove_file(project.path(format!("objects/{name}"))).unwrap();
    }
}

#[test]
fn a_manifest_set_and_a_hook_stop_at_a_manifest_that_they_would_not_read() {
    let project = folder().cluster().file("objects/more/b.txt", &object("other"));
    std::fs::remove_file(project.path("objects/dashboard.json")).unwrap();
    let set = |files: &str| {
        project.script(&format!(r#"manifests(#{{ name: "a", files: "{files}" }});"#), "template")
    };
    set("objects").fails().stderr_has("objects/more/b.txt holds Kubernetes objects, but would be left out");
    set("objects/*.yaml").succeeds().stdout_has("plain");

    std::fs::rename(project.path("objects/more/b.txt"), project.path("objects/more/b.yaml")).unwrap();
    set("objects").succeeds().stdout_has("other");
    let hook = "{events: [postsync], kubectlApply: {filename: objects}}";
    project.write(
        "helmfile.yaml",
        &format!("releases: [{{name: a, namespace: $NS, chart: ./charts/note, hooks: [{hook}]}}]"),
    );
    project
        .rrun("apply")
        .fails()
        .stderr_has("objects/more/b.yaml holds")
        .stderr_has("stopped before deploying");
}
