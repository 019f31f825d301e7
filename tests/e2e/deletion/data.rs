//! Volumes, and Namespaces and CRDs that hold objects, go only with consent.

use insta::assert_snapshot;

use super::history;
use crate::harness::stack::{claim, declare, map, project, release, uid};
use crate::harness::{Helm, Project, for_each_helm};

const CRD: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, \
    metadata: {name: tins.$NS.example.com}, spec: {group: $NS.example.com, scope: Namespaced, \
    names: {kind: Tin, plural: tins}, versions: [{name: v1, served: true, storage: true, \
    schema: {openAPIV3Schema: {type: object}}}]}}";

fn tin(name: &str) -> String {
    format!("{{apiVersion: $NS.example.com/v1, kind: Tin, metadata: {{name: {name}}}}}")
}

/// A project whose next run would replace the claim `old` of `app`, and whose `first` comes before that.
fn about_to_rename_a_claim(helm: Helm) -> (Project, String) {
    let project = project(helm);
    declare(&project, &[release("app", "", &[&claim("old")])]);
    project.rrun("apply").succeeds();
    declare(
        &project,
        &[release("first", "", &[&map("first")]), release("app", "needs: [first]", &[&claim("new")])],
    );
    let old = uid(&project, "pvc/old");
    (project, old)
}

#[test]
fn an_upgrade_that_drops_a_claim_stops_the_run_before_its_first_write() {
    for_each_helm(|helm| {
        let (project, old) = about_to_rename_a_claim(helm);
        assert_snapshot!(project.rrun("plan").transcript(), @"
        exit code 0
        --- stdout
        Deletions:
          $NS/app  PersistentVolumeClaim/old

        RELEASE    ACTION   REASON                                                                                                               HOOKS
        $NS/first  install  not installed
        $NS/app    upgrade  PersistentVolumeClaim/new is added, and 1 more; refused: this upgrade would delete PersistentVolumeClaim/old in $NS
        --- stderr
        warning: `apply` would stop at app: this upgrade would delete PersistentVolumeClaim/old in $NS
         --> helmfile.yaml:3:10
          |
        3 | - {name: app, namespace: $NS, chart: ./charts/list, values: [{objects: [{apiVersion: v1, kind: PersistentVolumeClaim, m...
          |          ^^^
          |
          = help: to delete the data, pass --allow-delete PersistentVolumeClaim/old
          = help: to keep it, annotate the live object with helm.sh/resource-policy=keep
        ");
        assert_snapshot!(project.rrun("apply").transcript(), @"
        exit code 1
        --- stdout
        RELEASE    OUTCOME    TIME  DETAIL
        $NS/first  cancelled        not started
        $NS/app    failed           this upgrade would delete PersistentVolumeClaim/old in $NS
        --- stderr
        error: app: this upgrade would delete PersistentVolumeClaim/old in $NS
         --> helmfile.yaml:3:10
          |
        3 | - {name: app, namespace: $NS, chart: ./charts/list, values: [{objects: [{apiVersion: v1, kind: PersistentVolumeClaim, m...
          |          ^^^
          |
          = help: to delete the data, pass --allow-delete PersistentVolumeClaim/old
          = help: to keep it, annotate the live object with helm.sh/resource-policy=keep

        error: stopped before deploying anything
        ");
        for arguments in [
            "sync",
            "apply --yes",
            "apply --keep-going",
            "apply --allow-delete pvc/other",
            "apply --allow-delete pv",
        ] {
            project.rrun(arguments).fails().stderr_has("--allow-delete PersistentVolumeClaim/old");
        }
        assert_eq!(
            [uid(&project, "pvc/old"), uid(&project, "configmap/first"), history(&project)],
            [&old, "", "deployed"]
        );
        project.rrun("apply --allow-delete PersistentVolumeClaim/old").succeeds();
        assert_eq!(uid(&project, "pvc/old"), "");
    });
}

#[test]
fn a_yes_to_a_prompt_that_lists_the_claim_is_consent() {
    let (project, old) = about_to_rename_a_claim(Helm::V4);
    project
        .answering("n", "apply -i")
        .succeeds()
        .stdout_has("These are deleted, with their data:\n  PersistentVolumeClaim/old in $NS");
    assert_eq!(uid(&project, "pvc/old"), old);
    project.answering("y", "apply -i").succeeds();
    assert_eq!(uid(&project, "pvc/old"), "");
}

#[test]
fn the_annotation_that_the_error_names_keeps_the_claim() {
    for_each_helm(|helm| {
        let (project, old) = about_to_rename_a_claim(helm);
        project.kubectl("annotate pvc/old -n $NS helm.sh/resource-policy=keep").succeeds();
        project.rrun("apply").succeeds();
        assert_eq!(uid(&project, "pvc/old"), old);

        // Helm's uninstall looks for the annotation only in its record.
        let new = uid(&project, "pvc/new");
        project.kubectl("annotate pvc/new -n $NS helm.sh/resource-policy=keep").succeeds();
        project.rrun("destroy").succeeds();
        assert_eq!([uid(&project, "pvc/new"), history(&project)], [&new, ""]);
    });
}

#[test]
fn an_uninstall_deletes_the_releases_own_claims_and_a_prune_asks() {
    for_each_helm(|helm| {
        let project = project(helm);
        let with_claim = |name: &str, keys: &str| release(name, keys, &[&claim(name)]);
        declare(&project, &["off", "pruned", "last"].map(|name| with_claim(&format!("{name}-a"), "")));
        project.rrun("apply --stack $NS").succeeds();
        declare(&project, &[with_claim("off-a", "installed: false"), with_claim("last-a", "")]);
        project
            .rrun("apply --stack $NS --prune --yes")
            .fails()
            .stderr_has("pruning it would delete PersistentVolumeClaim/pruned-a");
        assert_ne!(uid(&project, "pvc/off-a"), "");
        project.rrun("apply --stack $NS --prune --yes --allow-delete pvc/pruned-a").succeeds();
        project.rrun("destroy").succeeds();
        assert_eq!(
            ["off", "pruned", "last"].map(|name| uid(&project, &format!("pvc/{name}-a"))),
            ["", "", ""]
        );
    });
}

#[test]
fn a_crd_goes_only_with_objects_that_are_going_anyway() {
    for_each_helm(|helm| {
        let project = project(helm).file("stray.yaml", &tin("stray"));
        declare(&project, &[release("app", "", &[CRD]), release("user", "needs: [app]", &[&tin("own")])]);
        project.rrun("apply").succeeds();
        project.kubectl("apply -n $NS -f stray.yaml").succeeds();
        project.rrun("destroy").fails().stderr_has("would take with it Tin/stray in $NS\n");
        project.kubectl("delete -n $NS -f stray.yaml").succeeds();
        project.rrun("destroy -l name=app").fails().stderr_has("would take with it Tin/own in $NS\n");
        project.rrun("destroy").succeeds();
        assert_eq!(uid(&project, "crd/tins.$NS.example.com"), "");
    });
}

#[test]
fn a_namespace_that_holds_another_release_needs_consent() {
    for_each_helm(|helm| {
        let project = project(helm);
        let inner = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-inner}}";
        declare(&project, &[release("app", "", &[inner, &map("a")])]);
        project.rrun("apply").succeeds();
        project.helm_cli("install guest charts/note -n $NS-inner").succeeds();
        project.rrun("destroy").fails().stderr_has("the release `$NS-inner/guest`");
        declare(&project, &[release("app", "", &[&map("a")])]);
        project.rrun("apply").fails().stderr_has("--allow-delete Namespace/$NS-inner");
        assert_ne!(uid(&project, "namespace/$NS-inner"), "");
        project.rrun("apply --allow-delete namespace").succeeds();
        assert_eq!(uid(&project, "namespace/$NS-inner"), "");
    });
}

#[test]
fn a_chart_that_renders_nothing_deletes_nothing() {
    let project = project(Helm::V4);
    declare(&project, &[release("app", "", &[&map("a")])]);
    project.rrun("apply").succeeds();
    declare(&project, &[release("app", "", &[])]);
    project.rrun("apply").fails().stderr_has("declares nothing, and that would delete ConfigMap/a");
    project.rrun("apply --allow-empty").succeeds();
    assert_eq!(uid(&project, "configmap/a"), "");
}

#[test]
fn an_empty_nested_file_prunes_nothing() {
    let project = project(Helm::V4).file("top.yaml", "helmfiles: [helmfile.yaml, rest.yaml]");
    project.write("rest.yaml", &format!("releases: [{}]", release("rest", "", &[&map("rest")])));
    declare(&project, &[release("app", "", &[&map("a")])]);
    let prune = "-f top.yaml apply --stack $NS --prune --yes";
    project.rrun(prune).succeeds();
    project.write("helmfile.yaml", "");
    project
        .rrun(prune)
        .fails()
        .stderr_has("helmfile.yaml declares nothing, and that would delete ConfigMap/a");
    project.rrun(&format!("{prune} --allow-empty")).succeeds();
    assert_eq!(history(&project), "");
}

#[test]
fn protection_outlasts_the_releases_place_in_the_project() {
    let project = project(Helm::V4);
    let (protect, prune) = (
        r#"import "std/policies" as policies; policies::protect("name=app");"#,
        "apply --stack $NS --prune --yes",
    );
    let both = [release("rest", "", &[&map("rest")]), release("app", "", &[&map("a")])];
    let run = |policy: &str, releases: &[String]| {
        declare(&project, releases);
        project.script(&format!("{policy} helmfile();"), prune)
    };
    run(protect, &both).succeeds();
    run("", &both[..1]).fails().stderr_has("it was protected when it was deployed");
    assert_eq!(history(&project), "deployed");
    run("", &both).succeeds();
    run("", &both[..1]).succeeds();
    assert_eq!(history(&project), "");
}

#[test]
fn a_claim_that_would_go_with_its_owner_needs_consent() {
    let project = project(Helm::V4);
    declare(&project, &[release("app", "", &[&map("owner"), &map("other")])]);
    project.rrun("apply").succeeds();
    let owner = format!(
        "{{apiVersion: v1, kind: ConfigMap, name: owner, uid: '{}'}}",
        uid(&project, "configmap/owner")
    );
    project.write("claim.yaml", &claim(&format!("data, ownerReferences: [{owner}]")));
    project.kubectl("create -n $NS -f claim.yaml").succeeds();
    declare(&project, &[release("app", "", &[&map("other")])]);
    project
        .rrun("apply")
        .fails()
        .stderr_has("ConfigMap/owner goes, and Kubernetes deletes the claims that it owns");
    project
        .rrun("apply --allow-delete pvc/data")
        .succeeds()
        .stdout_has("PersistentVolumeClaim/data is deleted");
}

#[test]
fn a_claim_that_is_a_hook_is_not_made_anew_without_consent() {
    let project = project(Helm::V4);
    let hook =
        claim("data, annotations: {helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/resource-policy: keep}");
    declare(&project, &[release("app", "", &[&hook, &map("a")])]);
    project.rrun("apply").succeeds();
    let before = uid(&project, "pvc/data");
    project.rrun("apply --detailed-exitcode").succeeds();
    project.rrun("sync --no-hooks").fails().stderr_has("PersistentVolumeClaim/data is a Helm hook");
    project.rrun("sync --sync-args=--no-hooks").succeeds();
    assert_eq!(uid(&project, "pvc/data"), before);
}
