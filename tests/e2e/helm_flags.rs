//! Each setting of a release becomes a flag that the real helm takes, and the one that Helmfile gives.

use std::collections::BTreeSet;

use crate::harness::{Helm, Project, for_each_helm};

/// Writes down each call, and passes it on.
const RECORDER: &str = "#!/bin/sh\necho \"$@\" >> \"$HOME/../project/calls\"\nexec helm \"$@\"\n";

/// The flags of the last call of a command, as `name value`, without those for values or the output's form.
fn flags(project: &Project, command: &str) -> BTreeSet<String> {
    let calls = project.read("calls");
    let call = calls.lines().rfind(|call| call.split(' ').any(|word| word == command)).unwrap();
    let flags = call.split(" --").skip(1).map(|flag| match flag.split_once(['=', ' ']) {
        Some((name, value)) => format!("{name} {}", value.split(' ').next().unwrap()),
        None => flag.into(),
    });
    let flags = flags.map(|flag| if flag.starts_with("install") { "install".into() } else { flag });
    flags
        .filter(|flag| {
            !["values ", "set ", "set-string ", "output json", "labels rrun/run-v1="]
                .iter()
                .any(|name| flag.starts_with(name))
        })
        .collect()
}

#[test]
fn settings_become_the_flags_that_helmfile_gives() {
    for_each_helm(|helm| {
        let only_here = if helm == Helm::V3 { "force: true, atomic: true" } else { "forceConflicts: true" };
        let text = format!(
            "
            helmBinary: ./recorder
            helmDefaults: {{wait: true, waitForJobs: true, timeout: 90, historyMax: 3, cleanupOnFail: true,
              reuseValues: true, cascade: foreground, deleteWait: true, deleteTimeout: 70, syncArgs: [--no-hooks]}}
            releases:
              - {{name: a, namespace: $NS, chart: ./charts/note, timeout: 80, description: first, enableDNS: true,
                  skipSchemaValidation: true, disableOpenAPIValidation: true, takeOwnership: true, {only_here},
                  trackMode: helm-legacy, set: [{{name: text, value: b}}], setString: [{{name: c, value: 1}}]}}
            "
        );
        let project =
            Project::new().helm(helm).cluster().executable("recorder", RECORDER).file("helmfile.yaml", &text);
        project.rrun("sync").succeeds().stderr_lacks("warning");
        let mut ours = flags(&project, "upgrade");
        // Without it, Helm 4 cannot force conflicts on a release that Helm 3 made.
        assert_eq!(ours.remove("server-side true"), helm == Helm::V4);
        assert!(ours.remove("kube-context rrun-sandbox"));
        project.helmfile("sync").succeeds();
        assert_eq!(ours, flags(&project, "upgrade"));

        // With no garbage collector, a foreground deletion would never end.
        project.rrun("destroy --cascade background").succeeds();
        let expected = [
            "cascade background",
            "kube-context rrun-sandbox",
            &format!("namespace {}", project.namespace()),
            "timeout 70s",
            "wait",
        ];
        assert_eq!(flags(&project, "uninstall"), expected.map(String::from).into());
    });
}

#[test]
fn a_post_renderer_path_works_and_renamed_flags_are_taken_on_both_versions() {
    for_each_helm(|helm| {
        let project = Project::new()
            .helm(helm)
            .cluster()
            .executable("bin/render.sh", "#!/bin/sh\nsed \"s/hello/$1 $2/\"\n")
            .file(
                "helmfile.yaml",
                "
                helmDefaults:
                  postRenderer: ./bin/render.sh
                  postRendererArgs: [dear, '{{ .Release.Name }}']
                releases:
                  - {name: a, namespace: $NS, chart: ./charts/note, force: true, atomic: true,
                     syncReleaseLabels: true, labels: {team: shop}}
                ",
            );
        project.rrun("template").succeeds().stdout_has("dear a");
        project.rrun("sync").succeeds().stderr_lacks("warning");
        assert_eq!(project.note("a"), "dear a");
        project.kubectl("get secrets -n $NS -l team=shop -o name").succeeds().stdout_has("release.v1.a.v1");
    });
}

#[test]
fn kubedog_tracking_waits_for_readiness() {
    for_each_helm(|helm| {
        // With no such class, its pods are never admitted.
        let stuck = "
            apiVersion: apps/v1
            kind: Deployment
            metadata: {name: web}
            spec:
              selector: {matchLabels: {app: web}}
              template:
                metadata: {labels: {app: web}}
                spec: {priorityClassName: absent, containers: [{name: web, image: web}]}
            ";
        let release = "{name: a, namespace: $NS, chart: ./manifests, trackMode: kubedog, trackTimeout: 1}";
        let project = Project::new().helm(helm).cluster().file("manifests/web.yaml", stuck);
        project.write("helmfile.yaml", &format!("releases: [{release}]"));
        project.rrun("sync").fails().stderr_has("deadline");
    });
}
