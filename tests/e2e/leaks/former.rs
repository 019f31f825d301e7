//! A secret stays hidden once the project has dropped it.

use crate::harness::stack::{declare, project, release};
use crate::harness::{Helm, Project, for_each_helm};

const REJECTED: &str =
    "{apiVersion: v1, kind: Service, metadata: {name: bad}, spec: {ports: [{port: 99999}]}}";

fn map(name: &str, text: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{a: '{text}'}}}}")
}

fn with_secret(project: &Project, keys: &str, more: &[&str]) {
    project.write("word", "marlin");
    declare(project, &[release("app", keys, &[&[&*map("held", "ref+file://word")], more].concat())]);
}

#[track_caller]
fn is_hidden_once_dropped(project: &Project) {
    declare(project, &[release("app", "", &[&map("other", "open")])]);
    project
        .rrun("diff")
        .succeeds()
        .stdout_has("-   a: (hidden)")
        .stdout_has("+   a: open")
        .stdout_lacks("marlin");
}

#[test]
fn that_of_a_failed_revision() {
    for_each_helm(|helm| {
        let project = project(helm);
        with_secret(&project, "", &[REJECTED]);
        project.rrun("apply").fails();
        is_hidden_once_dropped(&project);
    });
}

#[test]
fn that_of_a_revision_that_a_rollback_has_made() {
    for (keys, flags) in [("", "--rollback-all"), ("atomic: true", "")] {
        let project = project(Helm::V4);
        with_secret(&project, keys, &[]);
        project.rrun("apply").succeeds();
        with_secret(&project, keys, &[REJECTED]);
        project.rrun(&format!("apply {flags}")).fails();
        is_hidden_once_dropped(&project);
        project.rrun("apply").succeeds();
        project.helm_cli("rollback app 1 -n $NS").succeeds();
        is_hidden_once_dropped(&project);
    }
}

#[test]
fn that_of_a_revision_that_rrun_could_not_stamp() {
    let project = project(Helm::V4);
    with_secret(&project, "", &[REJECTED]);
    project.helmfile("sync").fails();
    is_hidden_once_dropped(&project);
}

#[test]
fn one_that_reused_values_carry_on() {
    let project = project(Helm::V4);
    with_secret(&project, "", &[]);
    project.rrun("apply").succeeds();
    project.write(
        "helmfile.yaml",
        "releases: [{name: app, namespace: $NS, chart: ./charts/list, reuseValues: true}]",
    );
    project.rrun("sync").succeeds();
    is_hidden_once_dropped(&project);
}

#[test]
fn that_of_a_revision_that_someones_own_helm_has_made() {
    for by_hand in ["rollback app 1", "upgrade app charts/note --reuse-values"] {
        let helmfile = |values: &str| {
            format!("releases: [{{name: app, namespace: $NS, chart: ./charts/note, values: [{values}]}}]")
        };
        let project = Project::new()
            .cluster()
            .file("word", "marlin")
            .file("helmfile.yaml", &helmfile("{text: ref+file://word}"));
        project.rrun("apply").succeeds();
        project.write("helmfile.yaml", &helmfile(""));
        if by_hand.starts_with("rollback") {
            project.rrun("apply").succeeds();
        }
        project.helm_cli(&format!("{by_hand} -n $NS")).succeeds();
        project.rrun("diff").succeeds().stdout_has("-   text: (hidden").stdout_lacks("marlin");
    }
}
