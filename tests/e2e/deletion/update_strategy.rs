//! `updateStrategy: reinstallIfForbidden`.

use insta::assert_snapshot;

use super::{BROKEN, history, uid};
use crate::harness::{Helm, Project, for_each_helm};

/// The server forbids a change of `serviceName`.
const STATEFUL_SET: &str = r#"
    apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: app}
    spec:
      replicas: 0
      serviceName: {{ .Values.service | default "old" }}
      selector: {matchLabels: {app: app}}
      template:
        metadata: {labels: {app: app}}
        spec: {containers: [{name: app, image: app}]}
    ---
    {apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}
    ---
    {apiVersion: v1, kind: ConfigMap, metadata: {name: fixed}, immutable: true, data: {a: "{{ .Values.fixed }}"}}
"#;

/// Says which event it is, and whether the StatefulSet is there. It fails if a file is named after the event.
const HOOK: &str = r#"#!/bin/sh
echo "$1 sees [$(kubectl get statefulsets -n $NS -o name)]"
[ ! -e "$1" ]
"#;

const REINSTALL: &str = "updateStrategy: reinstallIfForbidden";

fn deployed(helm: Helm, key: &str) -> Project {
    let helmfile = format!(
        "
        releases:
          - name: app
            namespace: $NS
            chart: ./charts/note
            {key}
            hooks:
              - events: [presync, preuninstall, postuninstall, postsync]
                showlogs: true
                command: ./hook
                args: ['{{{{ .Event.Name }}}}']
        "
    );
    let project = Project::new()
        .cluster()
        .helm(helm)
        .file("helmfile.yaml", &helmfile)
        .file("charts/note/templates/set.yaml", STATEFUL_SET)
        .file("charts/note/templates/broken.yaml", BROKEN)
        .executable("hook", HOOK);
    project.rrun("apply").succeeds();
    project
}

fn uids(project: &Project) -> [String; 3] {
    let uids = ["statefulset/app", "configmap/app", "configmap/kept"].map(|object| uid(project, object));
    assert!(uids.iter().all(|uid| !uid.is_empty()), "an object is missing: {uids:?}");
    uids
}

fn service(project: &Project) -> String {
    project.kubectl("get statefulset app -n $NS -o jsonpath={.spec.serviceName}").succeeds().stdout.clone()
}

#[test]
fn a_forbidden_update_reinstalls_between_the_uninstall_hooks() {
    for_each_helm(|helm| {
        let project = deployed(helm, REINSTALL);
        let [set, note, kept] = uids(&project);
        assert_snapshot!(project.rrun("apply --set service=new --context 1").transcript(), @"
        exit code 0
        --- stdout
        Comparing release=app, chart=./charts/note, namespace=$NS, context=rrun-sandbox
          upgrade: StatefulSet/app changes
        $NS, app, StatefulSet (apps) has changed:
                app: app
        -   serviceName: old
        +   serviceName: new
            template:

        RELEASE  OUTCOME  TIME  DETAIL
        $NS/app  changed  T     reinstalled 0.1.0, revision 1
        --- stderr
        [app] presync
        [app] presync sees [statefulset.apps/app]
        [app] sync
        [app] the update is forbidden, so `updateStrategy` reinstalls the release
        [app] preuninstall
        [app] preuninstall sees [statefulset.apps/app]
        [app] uninstall
        [app] postuninstall
        [app] postuninstall sees []
        [app] sync
        [app] postsync
        [app] postsync sees [statefulset.apps/app]
        [app] changed: reinstalled 0.1.0, revision 1 (T)
        ");
        let after = uids(&project);
        assert_eq!([after[0] == set, after[1] == note, after[2] == kept], [false, false, true]);
        assert_eq!([service(&project), history(&project)], ["new", "deployed"]);
        project.rrun("apply --set service=new").succeeds().stdout_has("same inputs as revision 1");

        // Helm words the failure differently once it has rolled back.
        let atomic = project.read("helmfile.yaml").replace("hooks:", "atomic: true\n    hooks:");
        project.write("helmfile.yaml", &atomic);
        project.rrun("sync --set service=last").succeeds().stdout_has("reinstalled 0.1.0, revision 1");
        assert_eq!(service(&project), "last");
    });
}

#[test]
fn without_the_key_a_forbidden_update_fails_and_deletes_nothing() {
    for_each_helm(|helm| {
        let project = deployed(helm, "");
        let before = uids(&project);
        let run = project.rrun("apply --set service=new");
        run.fails().outcomes_are("$NS/app failed").stderr_has("Forbidden: updates").stderr_lacks("uninstall");
        assert_eq!(uids(&project), before);
        assert_eq!([service(&project), history(&project)], ["old", "deployed"]);
    });
}

#[test]
fn no_other_update_or_failure_reinstalls() {
    for_each_helm(|helm| {
        let project = deployed(helm, REINSTALL);
        let before = uids(&project);
        project.rrun("apply --set text=new").succeeds().stdout_has("upgraded 0.1.0, revision 2");
        for (value, why) in
            [("broken=true", "spec.ports: Required value"), ("fixed=new", "Forbidden: field is immutable")]
        {
            let run = project.rrun(&format!("apply --set {value}"));
            run.fails().outcomes_are("$NS/app failed").stderr_has(why).stderr_lacks("uninstall");
        }
        assert_eq!(uids(&project), before);
        assert_eq!(history(&project), "superseded deployed failed");
    });
}

#[test]
fn a_preuninstall_hook_that_fails_prevents_the_reinstall() {
    for_each_helm(|helm| {
        let project = deployed(helm, REINSTALL).file("preuninstall", "");
        let before = uids(&project);
        assert_snapshot!(project.rrun("sync --set service=new").transcript(), @"
        exit code 1
        --- stdout
        RELEASE  OUTCOME  TIME  DETAIL
        $NS/app  failed   T     preuninstall hook: `./hook` exited with 1: preuninstall sees [statefulset.apps/app]
        --- stderr
        [app] presync
        [app] presync sees [statefulset.apps/app]
        [app] sync
        [app] the update is forbidden, so `updateStrategy` reinstalls the release
        [app] preuninstall
        [app] preuninstall sees [statefulset.apps/app]
        [app] postsync
        [app] postsync sees [statefulset.apps/app]
        [app] failed (T)
        error: app: preuninstall hook: `./hook` exited with 1: preuninstall sees [statefulset.apps/app]
         --> helmfile.yaml:9:18
          |
        9 |         command: ./hook
          |                  ^^^^^^

        error: app failed: preuninstall hook: `./hook` exited with 1: preuninstall sees [statefulset.apps/app]
        ");
        assert_eq!(uids(&project), before);
        assert_eq!([service(&project), history(&project)], ["old", "deployed failed"]);
    });
}
