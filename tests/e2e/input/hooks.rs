//! A hook runs when it is meant to, until it has succeeded, and at no other time.

use crate::harness::Project;

fn release(rest: &str) -> String {
    format!("releases: [{{name: a, namespace: $NS, chart: ./charts/note, {rest}}}]")
}

/// `./migrate` fails until there is a file `up`, and adds a line to `ran` whenever it succeeds.
fn with_migration() -> Project {
    Project::new().cluster().executable("migrate", "#!/bin/sh\n[ -e up ] && echo migrated >> ran\n")
}

#[track_caller]
fn assert_runs_again(project: &Project, command: &str) {
    project.rrun(command).fails();
    project.write("up", "");
    project.rrun(command).succeeds();
    project.rrun(command).succeeds().stdout_has("unchanged");
    assert_eq!(project.read("ran"), "migrated\n");
    project.kubectl("get secrets,configmaps -n $NS -l rrun/unfinished-v1 -o name").succeeds().stdout_is("");
}

#[test]
fn a_hook_that_would_never_run_stops_the_run() {
    let project = Project::new();
    for (helmfile, message) in [
        (release("hooks: [{events: [pre-uninstall], command: a}]"), "did you mean `preuninstall`?"),
        (release("hooks: [{command: a}]"), "this hook has no `events`"),
        (release("hooks: [{events: [presync], command: a, kubectlApply: {filename: b}}]"), "make two hooks"),
        (release("") + "\nhooks: [{events: [presync], command: a}]", "move the hook to a release"),
    ] {
        project.write("helmfile.yaml", &helmfile);
        for command in ["apply", "destroy --skip-charts", "template"] {
            project.rrun(command).fails().stderr_has(message);
        }
        project.rrun("list").succeeds().stderr_has(message);
    }
    project.write("helmfile.yaml", &release("hooks: [{events: [], command: a}]"));
    project.rrun("template").succeeds();
}

#[test]
fn only_a_deploying_command_carries_out_kubectl_apply() {
    let hooks = "hooks: [{events: [prepare, cleanup], kubectlApply: {filename: hooked.yaml}}]";
    let project = Project::new()
        .cluster()
        .file("hooked.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: hooked, namespace: $NS}}")
        .file("helmfile.yaml", &format!("{hooks}\n{}", release(hooks)));
    project.kubectl("create namespace $NS").succeeds();
    for command in ["plan", "diff", "template", "lint", "list", "build"] {
        project.rrun(command).succeeds().stderr_has("skipping the `kubectlApply` hook at helmfile.yaml:1");
    }
    project.kubectl("get configmap hooked -n $NS").fails();
    project.rrun("apply").succeeds();
    project.kubectl("get configmap hooked -n $NS").succeeds();
}

#[test]
fn a_failed_postsync_hook_runs_again_with_no_new_revision() {
    let project =
        with_migration().file("helmfile.yaml", &release("hooks: [{events: [postsync], command: ./migrate}]"));
    project.rrun("apply").fails();
    project.rrun("plan").succeeds().stdout_has("its postsync hooks have not succeeded");
    assert_runs_again(&project, "apply");
    assert_eq!(project.helm_cli("status a -n $NS -o json").json()["version"], 1);
}

#[test]
fn a_kill_between_helm_and_postsync_is_not_forgotten() {
    let project = with_migration()
        .executable(
            "wrapper",
            "#!/bin/sh\nhelm \"$@\" || exit\ncase \" $* \" in *' upgrade '*) kill -9 $PPID; esac\n",
        )
        .file("helmfile.yaml", &release("hooks: [{events: [postsync], command: ./migrate}]"));
    project.rrun(&format!("-b {} apply", project.path("wrapper").display())).is_killed_by(9);
    project.kubectl("delete leases --all -n $NS").succeeds();
    assert_runs_again(&project, "apply");
}

#[test]
fn a_release_that_helm_deployed_gets_no_postsync_hook() {
    let project =
        with_migration().file("helmfile.yaml", &release("hooks: [{events: [postsync], command: ./migrate}]"));
    project.helm_cli("install a charts/note -n $NS --create-namespace").succeeds();
    project.rrun("apply").succeeds().outcomes_are("$NS/a unchanged");
}

#[test]
fn a_manifest_sets_failed_hook_runs_again() {
    let project = with_migration().file(
        "deploy.rhai",
        r#"
        let object = #{ apiVersion: "v1", kind: "ConfigMap", metadata: #{ name: "a" } };
        manifests(#{ name: "a", namespace: "$NS", objects: [object] });
        on("postsync", #{ only_changed: true }, |ctx| ctx.exec(["./migrate"]));
        "#,
    );
    assert_runs_again(&project, "deploy.rhai apply");
}

#[test]
fn a_failed_hook_after_a_removal_runs_again() {
    for (event, command) in [("postsync", "apply"), ("postuninstall", "apply"), ("postuninstall", "destroy")]
    {
        let project = with_migration().file("helmfile.yaml", &release(""));
        project.rrun("apply").succeeds();
        let hooks = format!("installed: false, hooks: [{{events: [{event}], command: ./migrate}}]");
        project.write("helmfile.yaml", &release(&hooks));
        project.rrun(command).fails();
        project.helm_cli("status a -n $NS").fails();
        assert_runs_again(&project, command);
    }
}
