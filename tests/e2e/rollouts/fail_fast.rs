//! `--fail-fast`. Each timeout here is longer than the harness waits, so only the flag can end these runs.

use super::project;
use crate::faults::{exists, statuses};
use crate::harness::for_each_helm;

const ENDED: &str = "--fail-fast has ended the wait";

#[test]
fn the_release_is_left_failed_and_the_fix_goes_through() {
    for_each_helm(|helm| {
        let project = project(helm, "wait: true, timeout: 900, cleanupOnFail: true");
        project
            .rrun("apply --fail-fast --set fail=crash")
            .fails()
            .stderr_in_order(&["crashes with exit code 1", ENDED]);
        assert_eq!(statuses(&project, "api"), ["failed"]);
        // The pods that still crash are no reason to give this one up.
        project.rrun("apply --fail-fast").succeeds();
        project
            .rrun("apply --fail-fast --set fail=image,extra=new")
            .fails()
            .stderr_in_order(&["cannot pull", ENDED]);
        assert_eq!(statuses(&project, "api")[1..], ["deployed", "failed"]);
        assert!(exists(&project, "configmap/api") && !exists(&project, "configmap/new"));
    });
}

#[test]
fn an_atomic_release_is_taken_back() {
    for_each_helm(|helm| {
        let project = project(helm, "atomic: true, timeout: 900");
        project
            .rrun("apply --fail-fast --set fail=image")
            .fails()
            .stderr_has("uninstalled again, as `atomic` asks");
        assert!(statuses(&project, "api").is_empty() && !exists(&project, "deployment/api"));
        project.rrun("apply").succeeds();
        project
            .rrun("apply --fail-fast --set fail=image,text=new")
            .fails()
            .stderr_in_order(&[ENDED, "back to revision 1"]);
        assert_eq!(statuses(&project, "api"), ["superseded", "failed", "deployed"]);
        assert_eq!(project.note("api"), "hello");
    });
}

#[test]
fn a_hook_that_cannot_start_is_deleted_as_its_policy_says() {
    for_each_helm(|helm| {
        let project = project(helm, "timeout: 900");
        project
            .rrun("apply --fail-fast --set hook=image")
            .fails()
            .stderr_in_order(&["the hook Job/migrate: cannot pull", ENDED]);
        assert_eq!(statuses(&project, "api"), ["failed"]);
        assert!(!exists(&project, "job/migrate"));
    });
}

#[test]
fn a_pod_that_recovers_is_waited_for() {
    for_each_helm(|helm| {
        let project = project(helm, "wait: true, timeout: 900");
        let mut running = project.spawn("apply --fail-fast --set fail=unschedulable");
        running.wait_for_stderr("0/2 ready (unschedulable)");
        project.kubectl("annotate pods --all -n $NS rrun/sandbox-fail-").succeeds();
        running.finish().succeeds();
    });
}

#[test]
fn it_says_so_where_nothing_waits() {
    project(crate::harness::Helm::V4, "")
        .rrun("apply --fail-fast")
        .succeeds()
        .stderr_has("no selected release waits");
}
