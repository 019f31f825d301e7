//! One release in two files.

use crate::harness::Project;

/// `nested/helmfile.yaml` and its parent each declare `web`, with a top part and further keys of the release.
fn declare(project: &Project, nested: (&str, &str), parent: (&str, &str)) {
    let file = |(top, keys): (&str, &str), up: &str| {
        format!("{top}\nreleases: [{{name: web, namespace: $NS, chart: {up}/charts/note, {keys}}}]")
    };
    project.write("nested/helmfile.yaml", &file(nested, ".."));
    project.write("helmfile.yaml", &format!("helmfiles: [nested/helmfile.yaml]\n{}", file(parent, ".")));
}

fn project() -> Project {
    Project::new()
        .cluster()
        .file("values.yaml", "text: top")
        .file("nested/values.yaml", "text: nested")
        .file("values.yaml.gotmpl", "text: {{ .Values.text }}")
        .file("exec.yaml.gotmpl", r#"text: {{ exec "echo" (list .Values.text) }}"#)
}

#[test]
fn different_content_is_refused_by_what_deploys_or_compares() {
    let project = project();
    declare(&project, ("", "labels: {from: nested}"), ("", "values: [{text: own}]"));
    insta::assert_snapshot!(project.rrun("apply").transcript(), @"
    exit code 1
    --- stdout
    --- stderr
    error: the release `$NS/web` is declared twice, with different content
     --> helmfile.yaml:3:19
      |
    3 | releases: [{name: web, namespace: $NS, chart: ./charts/note, values: [{text: own}]}]
      |                   ^^^
      |
     ::: nested/helmfile.yaml:1:19
      |
    1 | releases: [{name: web, namespace: $NS, chart: ../charts/note, labels: {from: nested}}]
      |                   --- first here
      |
      = note: the declarations differ in `values`
      = note: each would undo the other, and delete the objects that only the other has
      = help: remove one, give it another name or namespace, or leave it out with `selectors: [name!=web]` on its file's entry of `helmfiles`
    ");
    for command in ["sync", "plan", "diff", "apply -l from=nested", "apply -l from!=nested"] {
        project.rrun(command).fails().stderr_has("declared twice, with different content");
    }
    project.kubectl("get namespace $NS").fails();
    for command in ["list", "build", "template", "destroy"] {
        project.rrun(command).succeeds().stderr_has("warning: the release `$NS/web` is declared twice");
    }
}

#[test]
fn each_kind_of_difference_is_named() {
    let project = project();
    let (a, b) = ("values: [{text: a}]", "values: [{text: b}]");
    for (nested, parent, key) in [
        (("", "installed: false"), ("", ""), "installed"),
        (("", "version: 0.1.0"), ("", "version: 0.2.0"), "version"),
        (("", "values: [values.yaml]"), ("", "values: [values.yaml]"), "values"),
        (("", "secrets: [values.yaml]"), ("", "secrets: [values.yaml]"), "secrets"),
        ((a, "values: [../values.yaml.gotmpl]"), (b, "values: [values.yaml.gotmpl]"), "values"),
        ((a, "values: [../exec.yaml.gotmpl]"), (b, "values: [exec.yaml.gotmpl]"), "values"),
        (
            ("", "values: [{a: 'ref+file://values.yaml'}]"),
            ("", "values: [{a: 'ref+file://values.yaml'}]"),
            "values",
        ),
        (("", "set: [{name: a, file: values.yaml}]"), ("", "set: [{name: a, file: values.yaml}]"), "set"),
        (("", "strategicMergePatches: [{kind: Pod}]"), ("", ""), "strategicMergePatches"),
        (("helmDefaults: {force: true}", ""), ("", ""), "force"),
        (("", "createNamespace: false"), ("", ""), "createNamespace"),
    ] {
        declare(&project, nested, parent);
        project.rrun("plan").fails().stderr_has(&format!("the declarations differ in `{key}`\n"));
    }
    declare(&project, ("", "labels: {from: nested}"), ("", ""));
    let run = project.script(r#"helmfile(); patch("from=nested", |o| o);"#, "plan");
    run.fails().stderr_has("differ in the script's patches");
}

#[test]
fn the_kubeconfigs_context_spelt_out_is_the_same_context() {
    let project = project();
    let context = project.kubectl("config current-context").succeeds().stdout.trim().to_owned();
    declare(
        &project,
        (&format!("helmDefaults: {{kubeContext: '{context}'}}"), ""),
        ("", "values: [values.yaml]"),
    );
    project.rrun("plan").fails().stderr_has("declared twice, with different content");
}

#[test]
fn declarations_that_are_the_same_in_effect_both_run() {
    let project = project();
    let (a, more) = ("values: [{text: top}]", "values: [{text: top, unused: 1}]");
    for (nested, parent) in [
        ((a, "values: [../exec.yaml.gotmpl]"), (a, "values: [exec.yaml.gotmpl]")),
        ((a, "values: [../values.yaml.gotmpl]"), (more, "values: [values.yaml.gotmpl]")),
        (
            ("helmDefaults: {timeout: 60}", a),
            ("", "values: [values.yaml], timeout: 60, wait: false, labels: {a: b}"),
        ),
    ] {
        declare(&project, nested, parent);
        let run = project.rrun("sync");
        run.succeeds().stderr_has("is declared twice").outcomes_are("$NS/web changed, $NS/web changed");
        assert_eq!(project.note("web"), "top");
    }
}

#[test]
fn a_declaration_that_the_project_rules_out_does_not_count() {
    let project = project();
    declare(&project, ("", "condition: 'false'"), ("", "values: [values.yaml]"));
    project.rrun("sync").succeeds().outcomes_are("$NS/web changed");
    declare(&project, ("", ""), ("", "values: [values.yaml]"));
    let entry = "{path: nested/helmfile.yaml, selectors: [name!=web]}";
    project.write("helmfile.yaml", &project.read("helmfile.yaml").replace("nested/helmfile.yaml", entry));
    project.rrun("sync").succeeds().outcomes_are("$NS/web changed");
    assert_eq!(project.note("web"), "top");
}
