//! The connection flags in `args` count for all that rrun does, as they do for helm.

use super::{GREEN_CONTEXT, hook, installed, note, project};
use crate::harness::{BLUE_CONTEXT, for_each_helm};

const SCRIPT: &str = r#"
    helmfile();
    namespace("$NS", #{ labels: #{ by: "script" } });
    task(#{ name: "job" }, |ctx| ctx.kube.annotate_namespace("$NS", #{ by: "task" }));
    on("postsync", "name=web", |ctx| print(`${ctx.release.namespace}: ${ctx.kube.get("configmap", "web").data.text}`));
"#;

#[test]
fn every_way_to_name_another_cluster_leads_everything_there() {
    let view = |path: &str| format!("config view --raw --minify --context {BLUE_CONTEXT} -o jsonpath={path}");
    let [server, token] =
        ["{..server}", "{..token}"].map(|path| project().kubectl(&view(path)).succeeds().stdout.clone());
    for args in [
        format!("--kube-context {BLUE_CONTEXT}"),
        "--kubeconfig=blue".into(),
        format!("--kube-apiserver={server} --kube-token {token} --kube-insecure-skip-tls-verify"),
    ] {
        let look = hook(
            "postsync",
            "kubectl -n $NS get configmap web; kubectl get leases -A -o yaml | grep $NS/web",
        );
        let releases = [note("db", ""), note("web", &format!("needs: [$NS/db], {look}"))]
            .join(", ")
            .replace("$NS,", "written,")
            .replace("$NS/db", "written/db");
        let project = project().executable("spy", "#!/bin/sh\necho \"$*\" >> argv; exec helm \"$@\"").file(
            "helmfile.yaml",
            &format!("helmDefaults: {{args: ['{args}', -n, $NS]}}\nreleases: [{releases}]"),
        );
        let blue = project.kubectl(&format!("config view --flatten --minify --context {BLUE_CONTEXT}"));
        // The same name as in the user's own kubeconfig, for another cluster.
        project.write("blue", &blue.succeeds().stdout.replace(BLUE_CONTEXT, GREEN_CONTEXT));
        project.script(SCRIPT, "-b ./spy").succeeds().stderr_has("[web] $NS: hello");
        assert_eq!(installed(&project), ["", "db web"], "{args}");
        assert!(!project.read("argv").contains(&token));
        project.kubectl("get namespace $NS").fails();
        let namespace = project.kubectl(&format!("get namespace $NS -o yaml --context {BLUE_CONTEXT}"));
        namespace.stdout_has("by: script").stdout_has("by: task");
        project.rrun("deploy.rhai plan --detailed-exitcode").succeeds();
        project.rrun("deploy.rhai destroy").succeeds();
        assert_eq!(installed(&project), ["", ""]);
    }
}

#[test]
fn a_release_that_is_installed_elsewhere_is_not_unchanged() {
    for_each_helm(|helm| {
        let project = project().helm(helm).file("helmfile.yaml", &format!("releases: [{}]", note("app", "")));
        project.rrun("apply").succeeds();
        project.rrun("apply --args -n$NS-b").succeeds().outcomes_are("$NS-b/app changed");
        project.kubectl("get configmap app -n $NS-b").succeeds();
    });
}

#[test]
fn rrun_and_hooks_act_as_the_impersonated_user() {
    let whoami = hook(
        "prepare",
        "kubectl auth whoami -o jsonpath={.status.userInfo} > user; ! grep -r token: $TMPDIR",
    );
    let helmfile = format!(
        "helmDefaults: {{args: [--kube-as-user=guest, '--kube-as-group=a,b']}}\nreleases: [{}]",
        note("app", &whoami)
    );
    let project = project().file("helmfile.yaml", &helmfile);
    project.rrun("sync").fails().stderr_has("you may not create Leases");
    assert_eq!(project.read("user"), r#"{"groups":["a,b","system:authenticated"],"username":"guest"}"#);
}

#[test]
fn args_cannot_overrule_the_command_line() {
    let helmfile = format!("helmDefaults: {{args: [--kube-context=prod]}}\nreleases: [{}]", note("app", ""));
    let project = project().file("helmfile.yaml", &helmfile);
    insta::assert_snapshot!(project.rrun("apply --kube-context stage").transcript(), @"
    exit code 1
    --- stdout
    --- stderr
    error: --kube-context is `stage`, but the arguments for helm say `prod`
     --> helmfile.yaml:1:22
      |
    1 | helmDefaults: {args: [--kube-context=prod]}
      |                      ^
      |
      = help: keep one of them
    ");
}

#[test]
fn a_nested_file_does_not_leave_the_kubeconfig_of_its_parents_args() {
    let project = project()
        .file("helmfile.yaml", "helmDefaults: {args: [--kubeconfig=other]}\nhelmfiles: [nested.yaml]")
        .file("nested.yaml", &format!("releases: [{}]", note("app", "")));
    project
        .rrun("sync")
        .fails()
        .stderr_has("would go to the current context, but helmfile.yaml passes --kubeconfig");
    assert_eq!(installed(&project), ["", ""]);
    project.write(
        "nested.yaml",
        &format!("releases: [{}]", note("app", &format!("kubeContext: {BLUE_CONTEXT}"))),
    );
    project.rrun("template").succeeds();
}
