//! Releases that a killed helm has left pending.

use super::{exists, expire_leases, leases, statuses, stuck_project, wait_for};
use crate::harness::{Project, for_each_helm};

const INSTALL_HOOK: &str = r#"{apiVersion: v1, kind: ConfigMap, metadata: {name: greeted, annotations: {helm.sh/hook: post-install}}}"#;

/// Kills a run once helm has made the ConfigMap `extra`.
fn kill_while_making(project: &Project, extra: &str) {
    let mut running = project.spawn(&format!("sync --wait --set extra={extra}"));
    wait_for(project, &format!("configmap/{extra}"));
    running.signal(9).finish().is_killed_by(9);
}

#[test]
fn the_next_run_waits_for_a_killed_runs_lease_and_recovers() {
    let project = stuck_project();
    kill_while_making(&project, "kept");
    assert_eq!(statuses(&project, "app"), ["pending-install"]);
    project
        .rrun("apply --set extra=kept")
        .succeeds()
        .stderr_has("recovering revision 1, left pending-install");
    assert_eq!(statuses(&project, "app").last().unwrap(), "deployed");
    assert!(exists(&project, "configmap/kept") && leases(&project).is_empty());
}

#[test]
fn recovery_neither_loses_nor_orphans_an_object() {
    for_each_helm(|helm| {
        let project = stuck_project().helm(helm).file("charts/note/templates/hook.yaml", INSTALL_HOOK);
        kill_while_making(&project, "first");
        expire_leases(&project);
        project.rrun("apply").succeeds();
        assert!(!exists(&project, "configmap/first") && exists(&project, "configmap/greeted"));

        kill_while_making(&project, "second");
        expire_leases(&project);
        project
            .rrun("apply --set text=new")
            .succeeds()
            .stderr_has("left pending-upgrade, by rolling back to revision 2");
        assert!(!exists(&project, "configmap/second"));

        kill_while_making(&project, "third");
        let uid = || {
            project
                .kubectl("get configmap third -n $NS -o jsonpath={.metadata.uid}")
                .succeeds()
                .stdout
                .clone()
        };
        let before = uid();
        expire_leases(&project);
        project.rrun("apply --set extra=third --set text=last").succeeds();
        assert_eq!((uid(), project.note("app")), (before, "last".into()));
    });
}

#[test]
fn what_someone_else_left_pending_takes_recover() {
    for_each_helm(|helm| {
        let project = stuck_project().helm(helm);
        project.rrun("sync").succeeds();
        let mut by_hand =
            project.spawn_tool("helm", "upgrade app charts/note -n $NS --wait --set extra=stray");
        wait_for(&project, "configmap/stray");
        by_hand.signal(9).finish().is_killed_by(9);
        project
            .rrun("apply")
            .fails()
            .stderr_has("revision 2 is pending-upgrade")
            .stderr_has("pass --recover");
        assert_eq!(statuses(&project, "app"), ["deployed", "pending-upgrade"]);
        project.rrun("apply --recover").succeeds();
        assert!(!exists(&project, "configmap/stray"));
    });
}

const ENDLESS_HOOK: &str = r#"
    {{- with .Values.holdAt }}
    apiVersion: batch/v1
    kind: Job
    metadata: {name: {{ . }}, annotations: {helm.sh/hook: {{ . }} }}
    spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: job, image: job}]}}}
    {{- end }}
"#;

#[test]
fn an_unfinished_upgrade_or_uninstall_leaves_nothing_behind_or_stuck() {
    for_each_helm(|helm| {
        let project = stuck_project().helm(helm).file("charts/note/templates/hook.yaml", ENDLESS_HOOK);
        let stop_at = |event: &str, arguments: &str, signal: i32| {
            let mut running = project.spawn(arguments);
            wait_for(&project, &format!("job/{event}"));
            let _ = running.signal(signal).finish();
        };
        project.rrun("sync --set holdAt=pre-delete").succeeds();
        stop_at("pre-delete", "destroy", 15);
        project.rrun("apply --set extra=first").succeeds();

        stop_at("post-upgrade", "sync --set extra=first,holdAt=post-upgrade --set extra=added", 15);
        project.rrun("apply --set extra=first").succeeds();
        assert!(!exists(&project, "configmap/added"));

        stop_at("pre-upgrade", "sync --set extra=renamed,holdAt=pre-upgrade", 9);
        expire_leases(&project);
        project.rrun("destroy").succeeds();
        assert!(!exists(&project, "configmap/first"));
    });
}

#[test]
fn what_helm_did_is_read_from_the_record_and_not_from_its_output() {
    for_each_helm(|helm| {
        let project = stuck_project()
            .helm(helm)
            .file(
                "charts/note/templates/broken.yaml",
                "{{ if .Values.broken }}{apiVersion: v1, kind: Service, metadata: {name: a}}{{ end }}",
            )
            .executable(
                "noisy",
                "#!/bin/sh\nhelm \"$@\" || exit\n[ $1 != upgrade ] || echo '{\"audit\": \"done\"}'",
            )
            .executable("idle", "#!/bin/sh\n[ $1 = upgrade ] || exec helm \"$@\"");
        project.rrun("sync").succeeds();
        project.rrun("sync --set broken=true").fails();
        project.rrun("sync -b ./noisy --set text=new").succeeds().stdout_has("revision 3");
        assert_eq!(project.note("app"), "new");
        project
            .rrun("sync -b ./idle")
            .fails()
            .stderr_has("helm reports success, but the release has no new revision");
    });
}
