//! `rollback`.

use crate::faults::{exists, statuses};
use crate::harness::stack::{claim, declare, map, owner, project, release, uid};
use crate::harness::{Helm, Project, for_each_helm};
use crate::secrets::encrypted;

const SCRIPT: &str = r#"
    let text = env_var("TEXT");
    fn note(name, needs, text) { release(#{ name: name, namespace: "$NS", chart: "./charts/note", needs: needs, values: [#{ text: text }] }); }
    note("same", [], "same");
    note("db", [], text);
    task(#{ name: "migrate", needs: ["db"] }, |ctx| 1);
    note("api", ["migrate"], text);
    if text != "one" { note("fresh", ["api"], "fresh"); }
    on("postsync", "name=db", |ctx| 1);
"#;

fn run_ids(project: &Project, script: &str) -> Vec<String> {
    let history = project.rrun(&format!("{script} history --output json")).json();
    history["runs"].as_array().unwrap().iter().map(|run| run["id"].as_str().unwrap().into()).collect()
}

#[test]
fn the_latest_run_is_undone_in_reverse_order_after_a_plan_and_a_question() {
    for_each_helm(|helm| {
        let mut project = Project::new().cluster().helm(helm).file("deploy.rhai", SCRIPT);
        for text in ["one", "two"] {
            project = project.env("TEXT", text);
            project.rrun("deploy.rhai").succeeds();
        }
        project.rrun("deploy.rhai rollback").fails().stderr_has("pass --yes");
        let declined = project.answering("n", "deploy.rhai rollback --suppress-diff");
        let (heading, plan) = declined.succeeds().stdout.split_once("\n\n").unwrap();
        assert!(heading.starts_with(&format!(
            "Undoing the run {} (apply -e default, by admin, ",
            run_ids(&project, "deploy.rhai")[0]
        )));
        insta::assert_snapshot!(plan.replace(project.namespace(), "a-namespace-alike"), @"
        Deletions:
          a-namespace-alike/fresh  the whole release, ConfigMap/fresh

        RELEASE                  ACTION     REASON
        a-namespace-alike/fresh  uninstall  it was not installed before
        a-namespace-alike/api    rollback   from revision 2 to 1; ConfigMap/api changes
        a-namespace-alike/db     rollback   from revision 2 to 1; ConfigMap/db changes

        A rollback cannot undo these, if the run changed them:
          what the postsync hooks of db did
          what the task migrate did

        The project's files stay as they are, so the next `apply` will deploy them again.
        ");
        assert_eq!(project.note("db"), "two");

        let run = project.answering("y", "deploy.rhai rollback");
        run.succeeds().stdout_has("-   text: two\n+   text: one\n").stderr_in_order(&[
            "[fresh] rolled back",
            "[api] rollback",
            "[api] rolled back",
            "[db] rollback",
        ]);
        assert_eq!([project.note("db"), project.note("api")], ["one", "one"]);
        assert!(!exists(&project, "configmap/fresh") && statuses(&project, "same").len() == 1);
        assert_eq!(
            project.rrun("deploy.rhai history --output json").json()["runs"][0]["command"],
            "rollback"
        );
        project.rrun("deploy.rhai").succeeds();
        assert_eq!([project.note("db"), project.note("fresh")], ["two", "fresh"]);
    });
}

#[test]
fn to_goes_back_over_several_runs_unless_a_revision_is_gone() {
    let helmfile = "releases: [{name: a, namespace: $NS, chart: ./charts/note}, {name: b, namespace: $NS, chart: ./charts/note, historyMax: 2}]";
    let project = Project::new().cluster().file("helmfile.yaml", helmfile);
    project.rrun("rollback --yes").fails().stderr_has("no run of rrun has made a revision");
    for text in ["one", "two", "three"] {
        project.rrun(&format!("apply --set text={text}")).succeeds();
    }
    project.helm_cli("upgrade a charts/note -n $NS --set text=four").succeeds();
    let first = run_ids(&project, "").pop().unwrap();
    project.rrun("rollback --yes --to nothing").fails().stderr_has("no revision of the run `nothing`");
    project.rrun(&format!("rollback --yes --to {first}")).fails().stderr_has("b: revision 1 is gone");
    assert_eq!([project.note("a"), project.note("b")], ["four", "three"]);
    let run = project.rrun(&format!("rollback --yes --to {first} -l name=a"));
    run.succeeds()
        .stdout_has("undoes revision 4, which rrun did not make")
        .stdout_has("$NS/b, which is not selected");
    assert_eq!([project.note("a"), project.note("b")], ["one", "three"]);
}

#[test]
fn data_goes_only_with_consent_and_what_was_there_before_stays() {
    for_each_helm(|helm| {
        let project = project(helm);
        let kept =
            map("kept").replace("name: kept", "name: kept, annotations: {helm.sh/resource-policy: keep}");
        let before = [release("a", "", &[&map("a"), &map("moved"), &kept]), release("b", "", &[&map("b")])];
        declare(&project, &before);
        project.rrun("apply").succeeds();
        // Kubernetes keeps an object's age in whole seconds.
        std::thread::sleep(std::time::Duration::from_secs(1));
        declare(
            &project,
            &[release("a", "", &[&map("a")]), release("b", "", &[&map("b"), &map("moved"), &claim("data")])],
        );
        project.rrun("apply").succeeds();
        let uids = || ["configmap/moved", "configmap/kept"].map(|object| uid(&project, object));
        let first = uids();
        project
            .rrun("rollback --yes")
            .fails()
            .stderr_has("rolling it back would delete PersistentVolumeClaim/data");
        assert_eq!(statuses(&project, "a").len(), 2);
        project
            .rrun("rollback --yes --allow-delete pvc/data")
            .succeeds()
            .stdout_has("since it was there before");
        assert!(!exists(&project, "pvc/data"));
        declare(&project, &before);
        project.rrun("apply").succeeds();
        assert_eq!((uids(), owner(&project, "configmap/moved")), (first, "a".into()));
    });
}

#[test]
fn a_protected_release_is_not_uninstalled_and_stays_protected() {
    let project = Project::new()
        .cluster()
        .file("helmfile.yaml", "releases: [{name: a, namespace: $NS, chart: ./charts/note}]");
    project.rrun("apply").succeeds();
    let script = "helmfile(); prevent_pruning();";
    project.script(script, "rollback --yes").fails().stderr_has("is protected from being uninstalled");
    project.script(script, "--set text=new").succeeds();
    project.rrun("-f helmfile.yaml rollback --yes").succeeds();
    project.kubectl("get secrets -n $NS -l version=3,rrun/protected-v1=true -o name").stdout_has("a.v3");
}

#[test]
fn the_plan_hides_the_secrets_of_both_revisions() {
    let helmfile = "releases: [{name: a, namespace: $NS, chart: ./charts/note, secrets: [a.yaml]}]";
    let project = Project::new().cluster().helm(Helm::V3).file("helmfile.yaml", helmfile);
    let project = encrypted(
        project.file("a.yaml", "text: x9-former").file("b.yaml", "text: x9-present"),
        &["a.yaml", "b.yaml"],
    );
    project.rrun("apply").succeeds();
    project.write("a.yaml", &project.read("b.yaml"));
    project.rrun("apply").succeeds();
    let project = project.env("SOPS_AGE_KEY_FILE", "absent");
    project.rrun("rollback --yes").succeeds().stdout_has("text: (hidden").stdout_lacks("x9-");
    assert_eq!(project.note("a"), "x9-former");
}

#[test]
fn an_older_run_is_never_taken_for_the_last_thing_that_happened() {
    let project = super::project(
        Helm::V4,
        "atomic: true, timeout: 900}, {name: old, namespace: $NS, chart: ./charts/note",
    );
    project.rrun("apply -l name=old").succeeds();
    project.rrun("apply -l name=api --fail-fast --set fail=image").fails();
    project.rrun("rollback --yes").fails().stderr_has("left no revision to take back");
    project.rrun("history").succeeds().stderr_has("left no revision");

    project.rrun("apply").succeeds();
    project.rrun("rollback --yes").succeeds().outcomes_are("$NS/api rolled");
    project.rrun("rollback --yes").fails().stderr_has("(rollback -e default, by admin, ");

    project.rrun("sync -l name=old").succeeds();
    project.write(
        "other.yaml",
        &format!("environments: {{other: {{}}}}\n---\n{}", project.read("helmfile.yaml")),
    );
    project.rrun("-f other.yaml -e other rollback --yes").fails().stderr_has("was for another environment");
    project.helm_cli("upgrade old charts/note -n $NS --set text=hotfix").succeeds();
    let latest = format!("--to {}", run_ids(&project, "")[0]);
    project
        .rrun("rollback --yes")
        .fails()
        .stderr_in_order(&["revision 3 of $NS/old came after the latest run", &latest]);
    project.rrun(&format!("rollback --yes {latest}")).succeeds();
    assert_eq!(project.note("old"), "hello");
}

#[test]
fn the_claims_of_replicas_that_go_need_consent_in_an_upgrade_and_in_a_rollback() {
    let set = |replicas: u8| {
        format!(
            "{{apiVersion: apps/v1, kind: StatefulSet, metadata: {{name: db}}, spec: {{replicas: {replicas}, serviceName: db, \
             persistentVolumeClaimRetentionPolicy: {{whenScaled: Delete}}, selector: {{matchLabels: {{a: b}}}}, \
             template: {{metadata: {{labels: {{a: b}}}}, spec: {{containers: [{{name: db, image: db}}]}}}}, \
             volumeClaimTemplates: [{}]}}}}",
            claim("data")
        )
    };
    let project = project(Helm::V4);
    for replicas in [1, 2] {
        declare(&project, &[release("db", "wait: true", &[&set(replicas)])]);
        project.rrun("apply").succeeds();
    }
    declare(&project, &[release("db", "", &[&set(1)])]);
    project.rrun("plan").succeeds().stdout_has("Deletions:\n  $NS/db  PersistentVolumeClaim/data-db-1\n");
    for command in ["apply", "rollback --yes"] {
        project
            .rrun(command)
            .fails()
            .stderr_in_order(&["would delete PersistentVolumeClaim/data-db-1", "whenScaled: Delete"]);
    }
    assert!(exists(&project, "pvc/data-db-1"));
    project.rrun("rollback --yes --allow-delete pvc/data-db-1").succeeds();
    crate::harness::eventually("Kubernetes deletes the claim", || !exists(&project, "pvc/data-db-1"));
    assert!(exists(&project, "pvc/data-db-0"));
}
