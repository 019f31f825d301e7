//! Drift, and its repair.

use insta::assert_snapshot;

use super::{one_release, revision};
use crate::harness::for_each_helm;

const WORKLOAD: &str = r#"
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: app, creationTimestamp: null}
    spec:
      replicas: {{ .Values.replicas | default 2 }}
      paused: false
      selector: {matchLabels: {app: app}}
      template:
        metadata: {labels: {app: app}, annotations: {}}
        spec:
          containers:
            - {name: app, image: "app:1", env: [{name: EMPTY, value: ""}], resources: {limits: {cpu: 0.5, memory: 1024Mi}}}
    ---
    {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: first-word}}
"#;

#[test]
fn drift_is_a_rendered_field_that_differs_and_apply_takes_it_back() {
    for_each_helm(|helm| {
        let project = one_release("").helm(helm).file("charts/note/templates/workload.yaml", WORKLOAD);
        let read = |path: &str| {
            project
                .kubectl(&format!("get deployment app -n $NS -o jsonpath={{{path}}}"))
                .succeeds()
                .stdout
                .clone()
        };
        project.rrun("apply").succeeds();
        project.kubectl("set env deployment/app -n $NS ADDED=1").succeeds();
        project.kubectl("label configmap app -n $NS added=1").succeeds();
        project.rrun("diff --live --detailed-exitcode").succeeds().stdout_is("");

        project.kubectl("scale deployment app -n $NS --replicas=5").succeeds();
        project
            .kubectl(r#"patch secret login -n $NS -p '{"stringData": {"password": "other-word"}}'"#)
            .succeeds();
        project.rrun("diff --detailed-exitcode").succeeds();
        project.kubectl("delete configmap app -n $NS").succeeds();
        assert_snapshot!(project.rrun("diff --live --detailed-exitcode --context 1").transcript(), @"
        exit code 2
        --- stdout
        Replicas and resources:
          $NS/app  Deployment/app replicas: 5 -> 2

        Comparing release=app, chart=./charts/note, namespace=$NS, context=rrun-sandbox
          upgrade: drift: Secret/login changes, and 2 more
        $NS, login, Secret (v1) has changed:
          data:
        -   password: (hidden, before)
        +   password: (hidden, after)
          kind: Secret

        $NS, app, ConfigMap (v1) has been added:
        + apiVersion: v1
        + data:
        +   text: hello
        + kind: ConfigMap
        + metadata:
        +   annotations:
        +     meta.helm.sh/release-name: app
        +     meta.helm.sh/release-namespace: $NS
        +   labels:
        +     app.kubernetes.io/managed-by: Helm
        +   name: app

        $NS, app, Deployment (apps) has changed:
            progressDeadlineSeconds: 600
        -   replicas: 5
        +   replicas: 2
            revisionHistoryLimit: 10

        --- stderr
        1 to upgrade
        ");
        assert_snapshot!(project.rrun("apply --live --suppress-diff").transcript(), @"
        exit code 0
        --- stdout
        RELEASE  OUTCOME  TIME  DETAIL
        $NS/app  changed  T     repaired 3 objects
        --- stderr
        [app] changed: repaired 3 objects (T)
        ");
        assert_eq!(
            (read(".spec.replicas"), project.note("app"), revision(&project, "app")),
            ("2".into(), "hello".into(), 1)
        );
        assert!(read(".spec.template.spec.containers[0].env").contains("ADDED"));
        project.rrun("diff --live --detailed-exitcode").succeeds();

        // Helm can go on from there, and a change together with drift meets no conflict.
        project.rrun("apply --set replicas=3").succeeds();
        project.kubectl("set image deployment/app -n $NS app=app:hotfix").succeeds();
        project.rrun("apply --live --set replicas=4").succeeds();
        assert_eq!([read(".spec.replicas"), read(".spec.template.spec.containers[0].image")], ["4", "app:1"]);
    });
}

#[test]
fn drift_that_an_apply_cannot_merge_is_repaired_too() {
    let service =
        "{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {ports: [{name: http, port: 80}]}}";
    let workload = WORKLOAD.replace(r#"{name: EMPTY, value: ""}"#, "{name: MODE, value: calm}");
    for_each_helm(|helm| {
        let project = one_release("")
            .helm(helm)
            .file("charts/note/templates/workload.yaml", &workload)
            .file("charts/note/templates/service.yaml", service);
        project.rrun("apply").succeeds();
        for arguments in ["apply --live", "apply --live --set replicas=3"] {
            project.kubectl(r#"patch service app -n $NS --type=json -p '[{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]'"#).succeeds();
            let variable = r#"{"name": "MODE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}"#;
            let path = "/spec/template/spec/containers/0/env/0";
            project.kubectl(&format!(r#"patch deployment app -n $NS --type=json -p '[{{"op": "replace", "path": "{path}", "value": {variable}}}]'"#)).succeeds();
            project.rrun(arguments).succeeds();
            project.kubectl("get service app -n $NS -o jsonpath={.spec.ports[*].port}").stdout_is("80");
            project
                .kubectl("get deployment app -n $NS -o jsonpath={..env}")
                .stdout_is(r#"[{"name":"MODE","value":"calm"}]"#);
        }
        project.rrun("apply --set replicas=4").succeeds();
    });
}
