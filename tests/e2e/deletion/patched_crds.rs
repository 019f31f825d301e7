//! Patching a chart moves no CRD into or out of its release.

use super::uid;
use crate::harness::{Helm, Project, for_each_helm};

const PATCH: &str =
    "jsonPatches: [{target: {kind: ConfigMap}, patch: [{op: add, path: /data/more, value: x}]}]";
const KINDS: [&str; 3] = ["Ant", "Bee", "Cat"];

fn name(kind: &str) -> String {
    format!("{}s.$NS.example.com", kind.to_lowercase())
}

/// A chart with the CRD for Ant in the file `templated`, for Bee in `crds`, and for Cat in a subchart's `crds`.
fn project(helm: Helm, templated: &str) -> Project {
    let project = Project::new()
        .helm(helm)
        .cluster()
        .file("charts/note/charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}");
    for (kind, path) in KINDS.into_iter().zip([templated, "crds/bee.yaml", "charts/sub/crds/cat.yaml"]) {
        let (name, plural) = (name(kind), format!("{}s", kind.to_lowercase()));
        let crd = format!(
            "
            apiVersion: apiextensions.k8s.io/v1
            kind: CustomResourceDefinition
            metadata: {{name: {name}}}
            spec:
              group: $NS.example.com
              scope: Namespaced
              names: {{kind: {kind}, plural: {plural}}}
              versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]
            "
        );
        project.write(&format!("charts/note/{path}"), &crd);
    }
    project
}

fn declare(project: &Project, keys: &str) {
    project.write(
        "helmfile.yaml",
        &format!("releases: [{{name: app, namespace: $NS, chart: ./charts/note, {keys}}}]"),
    );
}

fn in_manifest(project: &Project) -> Vec<&'static str> {
    let manifest = project.helm_cli("get manifest app -n $NS").succeeds().stdout.clone();
    KINDS.into_iter().filter(|kind| manifest.contains(&format!("kind: {kind}"))).collect()
}

fn uids(project: &Project) -> [String; 3] {
    let uids = KINDS.map(|kind| uid(project, &format!("crd/{}", name(kind))));
    assert!(!uids.contains(&String::new()), "{uids:?}");
    uids
}

#[test]
fn every_way_of_patching_keeps_each_crd_where_the_chart_has_it() {
    for (helm, templated) in [(Helm::V3, "templates/crds/ant.yaml"), (Helm::V4, "templates/ant.yaml")] {
        let project = project(helm, templated);
        declare(&project, "");
        project.rrun("sync").succeeds();
        let before = uids(&project);
        let script = r#"helmfile(); patch(|o| { o.metadata.labels.team = "a"; o });"#;
        for (keys, script) in
            [(PATCH, "helmfile();"), ("forceNamespace: $NS", "helmfile();"), (PATCH, script)]
        {
            declare(&project, keys);
            project.script(script, "sync").succeeds();
            assert_eq!(
                (in_manifest(&project), uids(&project)),
                (vec!["Ant"], before.clone()),
                "{keys} {script}"
            );
        }
    }
}

#[test]
fn a_templated_crd_that_helmfile_kept_out_of_the_release_stays_out_until_it_is_adopted() {
    for_each_helm(|helm| {
        let project = project(helm, "templates/ant.yaml");
        declare(&project, PATCH);
        project.helmfile("sync").succeeds();
        let before = uids(&project);
        declare(&project, &format!("{PATCH}, values: [{{text: new}}]"));
        project.rrun("apply").succeeds().outcomes_are("$NS/app changed");
        assert_eq!((in_manifest(&project), uids(&project)), (vec![], before.clone()));
        declare(&project, &format!("{PATCH}, takeOwnership: true"));
        project.rrun("apply").succeeds();
        assert_eq!((in_manifest(&project), uids(&project)), (vec!["Ant"], before));
    });
}

#[test]
fn a_crd_that_helmfile_moved_into_the_release_stays_in_it() {
    let project = project(Helm::V4, "templates/crds/ant.yaml");
    declare(&project, PATCH);
    project.helmfile("sync").succeeds();
    let before = (in_manifest(&project), uids(&project));
    assert_eq!(before.0, KINDS);
    project.rrun("sync").succeeds();
    assert_eq!((in_manifest(&project), uids(&project)), before);
}
