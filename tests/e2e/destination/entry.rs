//! A deployment does not guess its environment, or go past its script.

use super::{installed, note, project};

#[test]
fn a_script_with_environments_but_no_default_needs_one_chosen() {
    let project = project()
        .file("helmfile.yaml", &format!("environments: {{qa: {{}}}}\n---\nreleases: [{}]", note("app", "")));
    insta::assert_snapshot!(project.script(r#"environments(["staging"]); helmfile();"#, "").transcript(), @"
    exit code 1
    --- stdout
    --- stderr
    error: no environment is chosen, and the project declares none named `default`
     |
     = note: its environments are: qa, staging
     = help: choose one with -e, or declare `default`
    ");
    for command in ["apply", "sync", "destroy"] {
        project.script("helmfile();", command).fails().stderr_has("its environments are: qa");
    }
    assert_eq!(installed(&project), ["", ""]);
    project.rrun("deploy.rhai list").succeeds().stderr_is("");
    project.rrun("deploy.rhai plan").succeeds().stderr_has("warning: no environment is chosen");
    project.rrun("deploy.rhai -e default").succeeds();
    project.script(r#"environments(["default"]); helmfile();"#, "").succeeds();
}

#[test]
fn a_helmfile_is_not_deployed_past_the_script_that_loads_it() {
    let script = r#"helmfile(); transform(|r| { r.values = [#{ text: "scripted" }]; r });"#;
    let project = project()
        .file("helmfile.yaml", &format!("releases: [{}]", note("app", "")))
        .file("deploy.rhai", script);
    insta::assert_snapshot!(project.rrun("apply").transcript(), @"
    exit code 1
    --- stdout
    --- stderr
    error: deploy.rhai loads helmfile.yaml, and this command would go past it
     |
     = note: the script's patches, hooks and policies would not apply
     = help: run `rrun deploy.rhai`, or pass `-f helmfile.yaml` to go without the script
     = help: to settle it, write `entry: deploy.rhai` or `entry: helmfile.yaml` in rrun.yaml
    ");
    project.rrun("destroy").fails().stderr_has("deploy.rhai loads helmfile.yaml");
    project.rrun("template").succeeds().stderr_is("");
    project.rrun("-f helmfile.yaml apply").succeeds();
    for (entry, text) in [("deploy.rhai", "scripted"), ("helmfile.yaml", "hello")] {
        project.write("rrun.yaml", &format!("entry: {entry}"));
        project.rrun("apply").succeeds();
        assert_eq!(project.note("app"), text);
    }
    project.write("rrun.yaml", "entry: gone.rhai");
    project.rrun("list").fails().stderr_has("the entry `gone.rhai` does not exist").stderr_has("rrun.yaml:1");

    project.write("rrun.yaml", "");
    project.write("deploy.rhai", "helmfile(");
    project.rrun("apply").fails().stderr_has("deploy.rhai may load helmfile.yaml");
    project.write("deploy.rhai", r#"release(#{ name: "other", chart: "./charts/note" });"#);
    project.rrun("apply").succeeds();
}
