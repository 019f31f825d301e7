//! The project's own hooks can change the current context. Another terminal cannot.

use super::{GREEN_CONTEXT, hook, installed, note, project};
use crate::harness::{BLUE_CONTEXT, Project, eventually};

const TO_BLUE: &str = "kubectl config use-context $BLUE";
const TO_GREEN: &str = "kubectl config use-context rrun-sandbox";

/// Runs `sync`, and `meanwhile` while the first of two releases is in a hook.
fn interrupted(meanwhile: &[&str]) -> (Project, crate::harness::Run) {
    let wait = hook("presync", "touch waits; until [ -e go ]; do sleep 0.05; done");
    let look = hook("presync", "kubectl config current-context > hook");
    let releases =
        [note("first", &wait), note("second", &format!("needs: [first], values: [v.yaml.gotmpl], {look}"))];
    let project = project()
        .file("v.yaml.gotmpl", r#"text: {{ exec "kubectl" (list "config" "current-context") }}"#)
        .file("helmfile.yaml", &format!("releases: [{}]", releases.join(", ")));
    let mut running = project.spawn("sync");
    eventually("the hook waits", || project.path("waits").exists());
    meanwhile.iter().for_each(|edit| _ = project.kubectl(&format!("config {edit}")).succeeds());
    project.write("go", "");
    let run = running.finish();
    (project, run)
}

#[test]
fn use_context_in_another_terminal_changes_nothing() {
    let (project, run) = interrupted(&[&format!("use-context {BLUE_CONTEXT}")]);
    run.succeeds();
    assert_eq!(installed(&project), ["first second", ""]);
    assert_eq!(project.read("hook").trim(), GREEN_CONTEXT);
    project.kubectl("config current-context").stdout_is(&format!("{BLUE_CONTEXT}\n"));
    project.kubectl(&format!("config use-context {GREEN_CONTEXT}")).succeeds();
    assert_eq!(project.note("second"), GREEN_CONTEXT);
}

#[test]
fn a_context_that_is_pointed_at_another_server_stops_the_run() {
    let (project, run) =
        interrupted(&[&format!("set-context --current --cluster {BLUE_CONTEXT} --user {BLUE_CONTEXT}")]);
    run.fails().stderr_has("the kubeconfig has changed during the run");
    assert_eq!(installed(&project), ["", ""]);
}

#[test]
fn a_hooks_switch_moves_the_release_and_its_lease_and_lasts() {
    let lease = "{events: [postsync], command: sh, args: [-c, 'kubectl get leases -A -o yaml | grep -c $NS/app > leases']}]";
    for event in ["prepare", "presync"] {
        let hooks = hook(event, TO_BLUE).replace("]}]", &format!("]}}, {lease}"));
        let project = project().file("helmfile.yaml", &format!("releases: [{}]", note("app", &hooks)));
        project.rrun("sync").succeeds();
        assert_eq!(installed(&project), ["", "app"]);
        assert_eq!(project.read("leases"), "1\n");
        project.kubectl("config current-context").stdout_is(&format!("{BLUE_CONTEXT}\n"));
        project.kubectl(&format!("get namespace $NS --context {GREEN_CONTEXT}")).fails();
    }
}

#[test]
fn each_file_goes_where_its_own_prepare_hook_has_switched() {
    let file = |name, hooks: &str| format!("{hooks}\nreleases: [{}]", note(name, ""));
    let project = project()
        .file("before.yaml", &file("before", ""))
        .file("blue.yaml", &file("blue", &hook("prepare", TO_BLUE)))
        .file("after.yaml", &file("after", ""))
        .file("green.yaml", &file("green", &hook("prepare", TO_GREEN)))
        .file("last.yaml", &file("last", &hook("prepare", TO_BLUE)))
        .file("helmfile.yaml", "helmfiles: [before.yaml, blue.yaml, after.yaml, green.yaml, last.yaml]");
    project.rrun("sync").succeeds();
    assert_eq!(installed(&project), ["before green", "after blue last"]);
}

#[test]
fn releases_that_switch_at_the_same_time_keep_their_own_contexts() {
    let switch = |name, line| {
        note(
            name,
            &hook("presync", &format!("{line}; touch {name}; until [ -e a -a -e b ]; do sleep 0.05; done")),
        )
    };
    let project = project()
        .file("helmfile.yaml", &format!("releases: [{}, {}]", switch("a", TO_GREEN), switch("b", TO_BLUE)));
    project.rrun("sync").succeeds();
    assert_eq!(installed(&project), ["a", "b"]);
}

#[test]
fn a_sign_in_hook_works_however_it_writes_the_kubeconfig() {
    let rename = "config rename-context $BLUE made";
    for (line, keys) in [
        (format!("kubectl {rename}"), "kubeContext: made"),
        (format!("kubectl --kubeconfig \"$KUBECONFIG\" {rename}"), "kubeContext: made"),
        (format!("kubectl --kubeconfig ~/kubeconfig {rename}"), "kubeContext: made"),
        ("kubectl --kubeconfig ~/kubeconfig config use-context $BLUE".into(), ""),
        ("kubectl config view --flatten --minify --context $BLUE > new; cp new \"$KUBECONFIG\"".into(), ""),
    ] {
        let project = project()
            .file("helmfile.yaml", &format!("{}\nreleases: [{}]", hook("prepare", &line), note("app", keys)));
        project.rrun("sync").succeeds().stderr_lacks("warning");
        let context = if keys.is_empty() { BLUE_CONTEXT } else { "made" };
        project.helm_cli(&format!("status app -n $NS --kube-context {context}")).succeeds();
        project
            .kubectl(&format!("get namespace $NS --context {GREEN_CONTEXT}"))
            .fails()
            .stderr_has("not found");
    }
}

#[test]
fn the_first_sign_in_makes_the_kubeconfig() {
    let project = project();
    std::fs::rename(project.home().join("kubeconfig"), project.path("issued")).unwrap();
    project.write(
        "helmfile.yaml",
        &format!("{}\nreleases: [{}]", hook("prepare", "cp issued $KUBECONFIG"), note("app", "")),
    );
    project.rrun("sync").succeeds();
    assert_eq!(installed(&project), ["app", ""]);
}

#[test]
fn a_hook_sees_its_releases_context_whatever_it_looks_like() {
    let project = project()
        .executable(
            "get-credentials.sh",
            "#!/bin/sh\nkubectl --kubeconfig $KUBECONFIG config current-context > seen",
        )
        .file(
            "helmfile.yaml",
            &format!(
                "releases: [{}]",
                note(
                    "app",
                    &format!("kubeContext: '{BLUE_CONTEXT}', {}", hook("prepare", "./get-credentials.sh"))
                )
            ),
        );
    let before = std::fs::read(project.home().join("kubeconfig")).unwrap();
    project.rrun("template").succeeds();
    assert_eq!(project.read("seen").trim(), BLUE_CONTEXT);
    assert_eq!(std::fs::read(project.home().join("kubeconfig")).unwrap(), before);
}

#[test]
fn two_files_that_sign_in_under_one_name_are_refused() {
    let file = |name, to: &str| {
        let sign_in = hook("prepare", &format!("kubectl config set-context own --cluster {to} --user {to}"));
        format!("{sign_in}\nreleases: [{}]", note(name, "kubeContext: own"))
    };
    let project = project()
        .file("a.yaml", &file("a", GREEN_CONTEXT))
        .file("b.yaml", &file("b", BLUE_CONTEXT))
        .file("helmfile.yaml", "helmfiles: [a.yaml, b.yaml]");
    project
        .rrun("sync")
        .fails()
        .stderr_has("the hooks of two helmfiles point the context `own` at different clusters");
    assert_eq!(installed(&project), ["", ""]);
}

#[test]
fn a_hook_that_names_its_kubeconfig_is_not_moved_by_another_terminal_either() {
    let makefile = "all:\n\ttouch waits; until [ -e go ]; do sleep 0.05; done\n\tkubectl --kubeconfig $(KUBECONFIG) config current-context > hook\n\techo $(KUBECONFIG) > path\n";
    let project = project()
        .file("Makefile", makefile)
        .executable("make", "#!/bin/sh\nsed '1d; s/[$](KUBECONFIG)/$KUBECONFIG/' Makefile | sh -e\n")
        .file(
            "helmfile.yaml",
            &format!("releases: [{}]", note("app", &hook("presync", "PATH=.:$PATH make"))),
        );
    let mut running = project.spawn("sync");
    eventually("the hook waits", || project.path("waits").exists());
    project.kubectl(&format!("config use-context {BLUE_CONTEXT}")).succeeds();
    project.write("go", "");
    running.finish().succeeds();
    assert_eq!(project.read("hook").trim(), GREEN_CONTEXT);
    assert!(project.read("path").trim().ends_with(project.home().join("kubeconfig").to_str().unwrap()));
    assert_eq!(installed(&project), ["app", ""]);
}
