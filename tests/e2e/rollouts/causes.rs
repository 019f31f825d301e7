//! What a run says while helm waits, and when the wait fails.

use serde_json::Value as Json;

use super::project;
use crate::faults::{exists, statuses};
use crate::harness::{Fault, Helm, Relayed, for_each_helm};

#[test]
fn progress_and_the_cause_reach_the_output_the_report_and_the_hooks() {
    for_each_helm(|helm| {
        let project = project(helm, "wait: true, timeout: 6");
        let script = r#"helmfile(); on("postsync", |ctx| print(`told: ${ctx.error}`));"#;
        let cause = "Deployment/api: the container `main` crashes with exit code 1";
        let run = project.script(script, "--set fail=crash --report report.json");
        run.fails().stdout_has(cause).stderr_in_order(&[
            "[api] waiting for Deployment/api 0/2 ready (crash)\n",
            &format!("told: {cause}"),
            &format!("error: api: {cause}"),
            "0/2 ready; in the pod api-",
            " and 1 more, after ",
            "deadline",
        ]);
        assert_eq!(run.stderr.matches("(crash)").count(), 1, "{run}");
        let report: Json = serde_json::from_str(&project.read("report.json")).unwrap();
        assert_eq!(report["releases"][0]["reason"], cause);
        assert!(report["releases"][0]["error"].as_str().unwrap().contains("in the pod api-"), "{report}");
    });
}

#[test]
fn the_cause_outlasts_an_atomic_rollback() {
    for_each_helm(|helm| {
        let project = project(helm, "atomic: true, timeout: 5");
        project
            .rrun("apply --set fail=unschedulable")
            .fails()
            .stderr_has("error: api: Deployment/api: a pod is unschedulable: 0/1 nodes");
        assert!(!exists(&project, "deployment/api"));
        project.rrun("apply").succeeds();
        project
            .rrun("apply --set fail=image,tag=2")
            .fails()
            .stderr_has("error: api: Deployment/api: cannot pull the image `app:2`");
        assert_eq!(statuses(&project, "api"), ["superseded", "failed", "deployed"]);
        let history = project.rrun("history --output json").json();
        assert_eq!(history["runs"][0]["releases"].as_array().unwrap().len(), 2, "{history}");
        project
            .rrun("rollback")
            .succeeds()
            .stdout_has("it is the same as revision 1")
            .stderr_has("nothing to roll back");
    });
}

#[test]
fn a_hook_is_explained_though_helm_deletes_it() {
    for_each_helm(|helm| {
        let run = project(helm, "timeout: 60").rrun("apply --set hook=crash");
        run.fails()
            .stderr_has("error: api: the hook Job/migrate: the container `job` crashes with exit code 1");
    });
}

#[test]
fn pods_that_a_quota_or_admission_refuses_are_explained() {
    for_each_helm(|helm| {
        let project = project(helm, "wait: true, timeout: 3");
        project
            .rrun("apply --set priority=absent")
            .fails()
            .stderr_has("Deployment/api: cannot create pods: no PriorityClass with name absent");
        project.kubectl("create quota none -n $NS --hard=pods=0").succeeds();
        project.kubectl("wait quota/none -n $NS --for=jsonpath={.status.hard.pods}=0").succeeds();
        project.rrun("apply").fails().stderr_has("Deployment/api: cannot create pods: exceeded quota: none");
    });
}

#[test]
fn without_permission_for_pods_helms_error_stands_alone() {
    let project = project(Helm::V3, "wait: true, timeout: 3")
        .tenant("secrets,configmaps,leases,deployments,replicasets");
    let run = project.rrun("apply --set fail=image");
    run.fails()
        .stderr_lacks("waiting for")
        .stderr_lacks("warning")
        .stderr_lacks("Deployment/api")
        .stderr_has("deadline");
    project
        .rrun("status --output table")
        .fails()
        .stdout_has("system:serviceaccount:$NS:tenant  Deployment/api: 0/2 ready");
}

#[test]
fn a_release_that_does_not_wait_is_not_watched() {
    let relayed = Relayed::new(project(Helm::V3, ""));
    let requests = relayed.outlasts("apply --set fail=crash", "POST /apis/apps", Fault::Status(429), 2);
    assert!(!requests.contains("watch=") && !requests.contains("/pods"), "{requests}");
}

/// The sandbox has no kubelet, so the relay stands in for the log.
#[test]
fn the_last_log_lines_are_shown_without_secrets() {
    const LOG: &str = "starting\n\x1b[31mcannot log in with x9-from-the-pod\x1b[0m\npassword: x9-written\n";
    let relayed = Relayed::new(project(Helm::V4, "wait: true, timeout: 6"));
    let project = &relayed.project;
    project.kubectl("create namespace $NS").succeeds();
    project.kubectl("create secret generic outside -n $NS --from-literal key=x9-from-the-pod").succeeds();
    let (run, requests) =
        relayed.meets("apply --set fail=crash --report report.json", "/log?", Fault::Answer(LOG), 0);
    run.fails().stderr_in_order(&[
        "| starting\n",
        "| cannot log in with (hidden)\n",
        "| password: (hidden)\n",
    ]);
    assert!(requests.contains("container=main&previous=true"), "{requests}");
    assert!(
        project.read("report.json").contains("| starting") && !project.read("report.json").contains("x9-")
    );

    let script = r#"task(#{ name: "read" }, |ctx| {
        print(ctx.kube.logs(ctx.kube.list("pods", "$NS")[0].metadata.name, #{ namespace: "$NS", tail: 20 }));
    });"#;
    project.write("logs.rhai", script);
    let (run, requests) =
        relayed.meets("apply logs.rhai", "/log?", Fault::Answer("{ \"a\": \"x9-from-the-pod\" }"), 0);
    run.succeeds().stderr_has("{ \"a\": \"(hidden)\" }");
    assert!(requests.contains("tailLines=20"), "{requests}");
}
