//! Objects that have been deleted behind a release's back, and fields that are someone else's to set.

use super::{one_release, revision};
use crate::harness::stack::{declare, map, project, release, uid};
use crate::harness::{Helm, for_each_helm};

const JOB: &str = "{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {suspend: true, \
    template: {spec: {restartPolicy: Never, containers: [{name: job, image: job}]}}}}";
const WORKLOAD: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {replicas: 0, \
    selector: {matchLabels: {app: app}}, template: {metadata: {labels: {app: app}}, \
    spec: {priorityClassName: absent, containers: [{name: app, image: app}]}}}}";

#[test]
fn a_default_apply_brings_a_deleted_object_back_without_helm() {
    for_each_helm(|helm| {
        let project = project(helm).executable("logged", "#!/bin/sh\necho $1 >> calls\nexec helm \"$@\"");
        declare(&project, &[release("app", "", &[&map("a"), JOB]), release("other", "", &[&map("b")])]);
        project.rrun("apply -b ./logged").succeeds();
        project.kubectl("delete configmap/a job/once -n $NS").succeeds();
        project.write("calls", "");
        project.rrun("plan -b ./logged --detailed-exitcode").exits(2).stdout_has("ConfigMap/a");
        project.rrun("apply -b ./logged").succeeds().outcomes_are("$NS/app changed, $NS/other unchanged");
        assert_eq!(project.read("calls").replace("version\n", ""), "");
        assert_ne!(uid(&project, "configmap/a"), "");
        assert_eq!((uid(&project, "job/once"), revision(&project, "app")), (String::new(), 1));
        project.rrun("apply -b ./logged --detailed-exitcode --live").succeeds();
        project.rrun("destroy").succeeds();
        assert_eq!(uid(&project, "configmap/a"), "");
    });
}

#[test]
fn a_run_over_many_namespaces_tells_a_deleted_object_from_one_that_has_lost_its_label() {
    let project = project(Helm::V4);
    let names = ["a", "b", "c", "d"];
    declare(
        &project,
        &names.map(|name| release(name, "", &[&map("same")]).replace("$NS", &format!("$NS-{name}"))),
    );
    project.rrun("apply").succeeds();
    project.kubectl("delete configmap/same -n $NS-a").succeeds();
    project.kubectl("label configmap/same -n $NS-b app.kubernetes.io/managed-by-").succeeds();
    let outcomes = "$NS-a/a changed, $NS-b/b unchanged, $NS-c/c unchanged, $NS-d/d unchanged";
    project.rrun("apply").succeeds().outcomes_are(outcomes);
}

#[test]
fn live_leaves_an_autoscalers_replicas_alone() {
    for_each_helm(|helm| {
        let project = project(helm);
        declare(&project, &[release("app", "", &[WORKLOAD])]);
        project.rrun("apply").succeeds();
        project.kubectl("scale deployment/app -n $NS --replicas 2").succeeds();
        project.rrun("plan --live --detailed-exitcode").exits(2);
        project.kubectl("autoscale deployment/app -n $NS --min 2 --max 2").succeeds();
        project.rrun("apply --live --detailed-exitcode").succeeds();
        declare(&project, &[release("app", "", &[&WORKLOAD.replace("image: app", "image: new")])]);
        project.rrun("apply --live").succeeds().stderr_has("rrun has put it back");
        project.kubectl("get deployment/app -n $NS -o jsonpath={.spec.replicas}").succeeds().stdout_is("2");
    });
}

#[test]
fn an_object_that_only_helm_3_accepts_comes_back_too() {
    let project = project(Helm::V3);
    declare(
        &project,
        &[release("app", "", &[&WORKLOAD.replace("image: app", "image: app, env: [{name: A}, {name: A}]")])],
    );
    project.rrun("apply").succeeds();
    project.kubectl("delete deployment/app -n $NS").succeeds();
    project.rrun("apply").succeeds().stdout_has("repaired 1 object");
    assert_ne!(uid(&project, "deployment/app"), "");
}

#[test]
fn removing_a_failed_revisions_record_changes_nothing() {
    let project = project(Helm::V4);
    declare(
        &project,
        &[release("app", "", &[&map("a"), "{apiVersion: v1, kind: Service, metadata: {name: broken}}"])],
    );
    project.rrun("apply").fails();
    declare(&project, &[release("app", "", &[&map("a")])]);
    project.rrun("apply").succeeds();
    project.kubectl(r#"patch configmap a -n $NS -p '{"data": {"a": "by hand"}}'"#).succeeds();
    for edit in
        ["label secret/sh.helm.release.v1.app.v1 saved=yes", "delete secret/sh.helm.release.v1.app.v1"]
    {
        project.kubectl(&format!("{edit} -n $NS")).succeeds();
        project.rrun("apply --detailed-exitcode").succeeds();
    }
}

#[test]
fn an_ignored_field_or_object_is_no_difference() {
    let project = one_release("");
    project.rrun("apply").succeeds();
    project.kubectl(r#"patch configmap app -n $NS -p '{"data": {"text": "by hand"}}'"#).succeeds();
    let live = "apply --live --detailed-exitcode";
    project.rrun(&format!("{live} --ignore-difference ConfigMap:data.text")).succeeds();
    let script = r#"helmfile(); ignore_differences("name=app", #{ kind: "ConfigMap", name: "app", paths: ["data.text"] });"#;
    project.script(script, live).succeeds();
    assert_eq!(project.note("app"), "by hand");
    project.write("rrun.yaml", "entry: helmfile.yaml");
    project.rrun(&format!("{live} --ignore-difference ConfigMap/other:data.text")).exits(2);
    assert_eq!(project.note("app"), "hello");

    project.kubectl("delete configmap app -n $NS").succeeds();
    project.rrun("apply --detailed-exitcode --ignore-difference ConfigMap/app:*").succeeds();
    project.rrun("apply --ignore-difference ConfigMap").fails().stderr_has("write KIND[/NAME]:PATH");
}
