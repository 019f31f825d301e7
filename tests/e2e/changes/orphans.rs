//! Releases that a stack no longer declares.

use crate::harness::Project;

fn helmfile(names: &[&str]) -> String {
    let releases: Vec<_> =
        names.iter().map(|name| format!("{{name: {name}, namespace: $NS, chart: ./charts/note}}")).collect();
    format!("environments: {{default: {{}}, other: {{}}}}\n---\nreleases: [{}]\n", releases.join(", "))
}

fn installed(project: &Project) -> String {
    project.helm_cli("list -q -n $NS").succeeds().stdout.trim().replace('\n', " ")
}

#[test]
fn only_the_same_stack_environment_and_entry_file_have_orphans() {
    let project = Project::new().cluster().file("helmfile.yaml", &helmfile(&["kept", "adopted"]));
    project.rrun("sync").succeeds();
    project.write("helmfile.yaml", &helmfile(&["kept", "adopted", "dropped"]));
    project.rrun("apply --stack $NS").succeeds();
    project.helm_cli("upgrade dropped charts/note -n $NS").succeeds();
    project.helm_cli("install stranger charts/note -n $NS").succeeds();
    project.write("helmfile.yaml", &helmfile(&["kept"]));
    project.write("twin.yaml", &helmfile(&["kept"]));

    project
        .rrun("plan --stack $NS")
        .succeeds()
        .stdout_has("$NS/adopted  orphan")
        .stdout_has("$NS/dropped  orphan")
        .stdout_lacks("stranger");
    for others in ["", "--stack $NS-2", "--stack $NS -e other", "--stack $NS -f twin.yaml"] {
        project.rrun(&format!("plan {others}")).succeeds().stdout_lacks("orphan");
    }
    project.rrun("apply --stack $NS").succeeds();
    project.rrun("apply --prune --yes").fails().stderr_has("--stack");
    project.rrun("apply --stack $NS --prune").fails().stdout_has("--prune removes:").stderr_has("pass --yes");
    project.answering("n", "apply --stack $NS --prune").succeeds();
    project.rrun("apply --stack $NS --prune --yes -l name=kept").fails().stderr_has("a selector is in force");
    assert_eq!(installed(&project), "adopted dropped kept stranger");

    project.answering("y", "apply --stack $NS --prune").succeeds().stdout_has("pruned");
    assert_eq!(installed(&project), "kept stranger");
    project.write("helmfile.yaml", &helmfile(&[]));
    project.rrun("apply --stack $NS --prune --yes").fails().stderr_has("the project declares nothing");
    project.rrun("apply --stack $NS --prune --yes --allow-empty").succeeds();
    assert_eq!(installed(&project), "stranger");
}

#[test]
fn a_file_that_is_left_out_forbids_pruning() {
    let project = Project::new()
        .cluster()
        .file("helmfile.yaml", &(helmfile(&["top"]) + "helmfiles: [part.yaml]"))
        .file("part.yaml", "releases: [{name: part, namespace: $NS, chart: ./charts/note}]");
    project.rrun("apply -e other --stack $NS --missing-environment inherit").succeeds();
    project
        .rrun("apply -e other --stack $NS --prune --yes --missing-environment skip")
        .fails()
        .stderr_has("part.yaml is left out of this run");
    project.rrun("plan -e other --stack $NS --missing-environment skip").succeeds().stdout_lacks("orphan");
    assert_eq!(installed(&project), "part top");
}

#[test]
fn a_missing_file_forbids_pruning_too() {
    let project = Project::new()
        .cluster()
        .file("helmfile.yaml", &(helmfile(&["top"]) + "missingFileHandler: Warn\nhelmfiles: [gone.yaml]"));
    project.rrun("apply --stack $NS --prune --yes").fails().stderr_has("gone.yaml is left out of this run");
}

#[test]
fn what_the_project_has_taken_over_from_an_orphan_stays() {
    let script = r#"
        if env_var("WRAPPED") != () {
            for name in ["plain", "renamed"] { release(#{ name: name, namespace: "$NS", chart: "./charts/note" }); }
        } else {
            release(#{ name: "heir", namespace: "$NS", chart: "./heir", takeOwnership: true });
            manifests(#{ name: "node", namespace: "$NS", force: true,
                objects: #{ apiVersion: "v1", kind: "ConfigMap", metadata: #{ name: "plain" }, data: #{ text: "hello" } } });
        }
    "#;
    crate::harness::for_each_helm(|helm| {
        let project = Project::new()
            .cluster()
            .helm(helm)
            .file("deploy.rhai", script)
            .file("heir/Chart.yaml", "{apiVersion: v2, name: heir, version: 1.0.0}")
            .file(
                "heir/templates/note.yaml",
                "{apiVersion: v1, kind: ConfigMap, metadata: {name: renamed}, data: {text: hello}}",
            );
        project
            .tool("env", &format!("WRAPPED=1 {} deploy.rhai --stack $NS", crate::harness::RRUN))
            .succeeds();
        project.rrun("deploy.rhai --stack $NS --prune --yes").succeeds();
        assert_eq!(
            [installed(&project), project.note("plain"), project.note("renamed")],
            ["heir", "hello", "hello"]
        );
        project.rrun("deploy.rhai destroy").succeeds();
        project.kubectl("get configmap plain -n $NS").fails();
    });
}
