//! An object that the project still declares changes its owner, and keeps its uid.

use insta::assert_snapshot;

use crate::harness::stack::{claim, declare, map, owner, project, release, uid};
use crate::harness::{Helm, Project, for_each_helm};

#[test]
fn the_rename_example_keeps_the_data() {
    for_each_helm(|helm| {
        let project = Project::example("rename-release").cluster().helm(helm);
        for file in ["before.yaml", "after.yaml"] {
            project.write(file, &project.read(file).replace("orders", "$NS"));
        }
        project.rrun("-f before.yaml apply").succeeds();
        let data = uid(&project, "pvc/db-data");
        assert_snapshot!(project.rrun("-f after.yaml diff --output simple").transcript(), @"
        exit code 0
        --- stdout
        Comparing release=db, chart=./charts/database, namespace=$NS, context=rrun-sandbox
          uninstall: it has `installed: false`; PersistentVolumeClaim/db-data moves to the release `$NS/postgres`
        $NS, db, Deployment (apps) has been removed
        $NS, db-data, PersistentVolumeClaim (v1) moves to the release `$NS/postgres`

        Comparing release=postgres, chart=./charts/database, namespace=$NS, context=rrun-sandbox
          install: not installed
        $NS, db-data, PersistentVolumeClaim (v1) is adopted from the release `$NS/db`
        $NS, postgres, Deployment (apps) has been added

        --- stderr
        1 to install, 1 to uninstall
        ");
        project.rrun("-f after.yaml apply").succeeds();
        assert_eq!([uid(&project, "pvc/db-data"), owner(&project, "pvc/db-data")], [&data, "postgres"]);
        assert_eq!(uid(&project, "deployment/db"), "");
        project.rrun("-f after.yaml apply --detailed-exitcode").succeeds();
    });
}

#[test]
fn an_object_moves_between_releases_whichever_goes_first() {
    for_each_helm(|helm| {
        let project = project(helm);
        let (data, one, two) = (claim("data"), map("one"), map("two"));
        declare(&project, &[release("one", "", &[&one, &data]), release("two", "needs: [one]", &[&two])]);
        project.rrun("apply").succeeds();
        let (before, there) = (uid(&project, "pvc/data"), project.read("helmfile.yaml"));
        declare(&project, &[release("one", "", &[&one]), release("two", "needs: [one]", &[&two, &data])]);
        project.rrun("apply").succeeds();
        assert_eq!([uid(&project, "pvc/data"), owner(&project, "pvc/data")], [&before, "two"]);
        project.write("helmfile.yaml", &there);
        project.rrun("sync").succeeds();
        assert_eq!([uid(&project, "pvc/data"), owner(&project, "pvc/data")], [&before, "one"]);
    });
}

#[test]
fn an_object_outlasts_a_run_that_selects_only_its_old_owner() {
    let project = project(Helm::V4);
    let (moved, one, two) = (map("moved"), map("one"), map("two"));
    declare(&project, &[release("one", "", &[&one, &moved]), release("two", "", &[&two])]);
    project.rrun("apply").succeeds();
    let before = uid(&project, "configmap/moved");
    declare(&project, &[release("one", "", &[&one]), release("two", "", &[&two, &moved])]);
    project.rrun("apply -l name=one").succeeds();
    project.rrun("apply -l name=two").succeeds();
    assert_eq!([uid(&project, "configmap/moved"), owner(&project, "configmap/moved")], [&before, "two"]);
}

#[test]
fn a_pruned_release_hands_its_objects_to_its_successor() {
    for_each_helm(|helm| {
        let project = project(helm);
        declare(&project, &[release("old", "", &[&claim("data"), &map("old")])]);
        project.rrun("apply --stack $NS").succeeds();
        let before = uid(&project, "pvc/data");
        declare(&project, &[release("new", "", &[&claim("data")])]);
        project.rrun("apply --stack $NS").fails().stderr_has("--stack and --prune move them");
        assert_snapshot!(project.rrun("plan --stack $NS --prune").transcript(), @"
        exit code 0
        --- stdout
        Deletions:
          $NS/old  the whole release, ConfigMap/old

        RELEASE  ACTION   REASON                                                                                     HOOKS
        $NS/new  install  not installed
        $NS/old  orphan   no longer declared; PersistentVolumeClaim/data moves to the release `$NS/new`, and 1 more
        --- stderr
        ");
        project.rrun("apply --stack $NS --prune --yes").succeeds();
        assert_eq!([uid(&project, "pvc/data"), uid(&project, "configmap/old")], [&before, ""]);
    });
}

#[test]
fn an_object_moves_between_a_release_and_a_manifest_set() {
    for_each_helm(|helm| {
        let project = project(helm);
        let (data, own) = (claim("data"), map("own"));
        let run = |in_release: &[&str], in_set: &str| {
            declare(&project, &[release("app", "", in_release)]);
            project.write("set.yaml", &format!("{}\n---\n{in_set}", map("set")));
            project
                .script(
                    r#"helmfile(); manifests(#{ name: "set", namespace: "$NS", files: "set.yaml" });"#,
                    "apply",
                )
                .succeeds();
            [uid(&project, "pvc/data"), owner(&project, "pvc/data")]
        };
        let [before, _] = run(&[&own, &data], "");
        assert_eq!(run(&[&own], &data), [&before, ""]);
        assert_eq!(run(&[&own, &data], ""), [&before, "app"]);
    });
}

#[test]
fn two_owners_of_one_object_are_refused() {
    let project = project(Helm::V4);
    // The server ignores the namespace of a kind that has none.
    let role = |namespace: &str| {
        format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: $NS, namespace: {namespace}}}}}"
        )
    };
    declare(
        &project,
        &[release("one", "", &[&role("a")]), release("two", "takeOwnership: true", &[&role("b")])],
    );
    project
        .rrun("apply")
        .fails()
        .stderr_has("ClusterRole/$NS has two owners: the release `$NS/one` and the release `$NS/two`");
    assert_eq!(uid(&project, "clusterrole/$NS"), "");
}

#[test]
fn a_rollback_leaves_what_the_run_only_adopted() {
    for_each_helm(|helm| {
        for (keys, flag) in
            [("takeOwnership: true", "--rollback-all"), ("takeOwnership: true, atomic: true", "")]
        {
            let project = project(helm).file("data.yaml", &claim("data"));
            project.kubectl("create namespace $NS").succeeds();
            project.kubectl("apply -n $NS -f data.yaml").succeeds();
            let (before, broken) =
                (uid(&project, "pvc/data"), "{apiVersion: v1, kind: Service, metadata: {name: broken}}");
            declare(&project, &[release("app", keys, &[&claim("data"), &map("new"), broken])]);
            project.rrun(&format!("apply {flag}")).fails();
            assert_eq!(
                [uid(&project, "pvc/data"), owner(&project, "pvc/data"), uid(&project, "configmap/new")],
                [&before, "", ""]
            );
        }
    });
}

#[test]
fn a_rollback_leaves_what_an_earlier_failed_run_has_moved() {
    let project = project(Helm::V4);
    let (data, one, two) = (claim("data"), map("one"), map("two"));
    declare(&project, &[release("one", "", &[&one, &data]), release("two", "", &[&two])]);
    project.rrun("apply").succeeds();
    let (before, broken) =
        (uid(&project, "pvc/data"), "{apiVersion: v1, kind: Service, metadata: {name: broken}}");
    for (keys, flag) in [("", ""), ("", "--rollback-all"), ("atomic: true", "")] {
        declare(&project, &[release("one", "", &[&one]), release("two", keys, &[&two, &data, broken])]);
        project.rrun(&format!("apply {flag}")).fails();
        assert_eq!(uid(&project, "pvc/data"), before, "{keys} {flag}");
    }
}

#[test]
fn a_claim_moves_to_a_release_whose_values_come_late_and_stays_for_one_that_cannot_be_rendered() {
    let project = project(Helm::V4);
    declare(&project, &[release("old", "", &[&claim("data")])]);
    project.rrun("apply").succeeds();
    let before = uid(&project, "pvc/data");
    declare(&project, &[release("old", "installed: false", &[])]);
    project.write(
        "charts/note/templates/claim.yaml",
        &format!("# {{{{ required \"give a key\" .Values.key }}}}\n{}", claim("data")),
    );
    let script = |value: &str| {
        format!(
            r#"helmfile(); task(#{{ name: "mint" }}, |ctx| "minted");
            release(#{{ name: "new", namespace: "$NS", chart: "./charts/note", needs: ["mint"], values: [|ctx| {value}] }});"#
        )
    };
    project.script(&script("#{}"), "apply").fails().stderr_has("cannot be rendered in advance may declare");
    project.script(&script("#{ key: ctx.outputs.mint }"), "apply").succeeds();
    assert_eq!([uid(&project, "pvc/data"), owner(&project, "pvc/data")], [&before, "new"]);
}

#[test]
fn two_contexts_that_lead_to_one_cluster_hold_one_release() {
    let project = project(Helm::V4);
    let current =
        project.kubectl("config view --minify -o json").succeeds().json()["contexts"][0]["context"].clone();
    project
        .kubectl(&format!(
            "config set-context alias --cluster {} --user {}",
            current["cluster"], current["user"]
        ))
        .succeeds();
    let twice =
        [release("app", "", &[&claim("data")]), release("app", "kubeContext: alias, installed: false", &[])];
    declare(&project, &twice[..1]);
    project.rrun("apply").succeeds();
    declare(&project, &twice);
    project.rrun("apply").fails().stderr_has("is declared twice, with different content");

    let own =
        project.kubectl("config view --minify --flatten").succeeds().stdout.replace("rrun-sandbox", "second");
    project.write(
        "second",
        &own.replace(
            "server: https://127.0.0.1",
            "tls-server-name: 127.0.0.1\n    server: https://localhost",
        ),
    );
    declare(&project, &[twice[0].clone(), twice[1].replace("alias", "second")]);
    let files = format!("{}:second", project.home().join("kubeconfig").display());
    let project = project.env("KUBECONFIG", files);
    project.rrun("apply").fails().stderr_has("is declared twice, with different content");
    assert_ne!(uid(&project, "pvc/data"), "");
}
