//! The API server is asked about an upgrade before helm begins it.

use insta::assert_snapshot;

use super::{one_release, revision};
use crate::harness::{Project, for_each_helm};

const FIXED: &str = r#"{apiVersion: v1, kind: Secret, metadata: {name: fixed}, immutable: true, stringData: {a: "v{{ .Values.fixed }}"}}"#;
const CHANGE: &str = "apply --set fixed=2,text=new";

fn with_immutable_secret(keys: &str) -> Project {
    one_release(keys).file("charts/note/templates/fixed.yaml", FIXED)
}

#[test]
fn an_immutable_field_stops_the_release_before_any_of_it_has_changed() {
    for_each_helm(|helm| {
        let project = with_immutable_secret("").helm(helm);
        project.rrun("apply").succeeds();
        assert_snapshot!(project.rrun(CHANGE).transcript(), @r#"
        exit code 1
        --- stdout
        RELEASE  OUTCOME  TIME  DETAIL
        $NS/app  failed         the API server would reject this upgrade: Secret "fixed" is invalid: data: Forbidden: field is im...
        --- stderr
        error: app: the API server would reject this upgrade: Secret "fixed" is invalid: data: Forbidden: field is immutable when `immutable` is set
         --> helmfile.yaml:1:19
          |
        1 | releases: [{name: app, namespace: $NS, chart: ./charts/note, }]
          |                   ^^^
          |
          = note: this was a dry run, which --skip-dry-run leaves out; the release is as it was
          = help: undo that change, or delete the object first, by hand or in a presync hook

        error: stopped before deploying anything
        "#);
        project.rrun("plan --set fixed=2").succeeds().stdout_has("refused: the API server would reject");
        assert_eq!((revision(&project, "app"), project.note("app")), (1, "hello".into()));
        project.rrun(&format!("{CHANGE} --skip-dry-run")).fails();
        assert_eq!(revision(&project, "app"), 2);
    });
}

#[test]
fn a_hook_may_clear_the_way() {
    for_each_helm(|helm| {
        let hook = "hooks: [{events: [presync], command: kubectl, args: [delete, secret/fixed, -n, $NS, --ignore-not-found]}]";
        let project = with_immutable_secret(hook).helm(helm);
        project.rrun("apply").succeeds();
        project.rrun("plan --set fixed=2").succeeds().stdout_lacks("refused");
        project.rrun(CHANGE).succeeds();
        assert_eq!(project.note("app"), "new");
    });
}

#[test]
fn a_conflict_with_another_field_manager_stops_helm_4() {
    let project =
        one_release("").file("charts/note/templates/more.yaml", &FIXED.replace("immutable: true,", ""));
    project.rrun("apply").succeeds();
    project.kubectl(r#"patch configmap app -n $NS -p '{"data": {"text": "by hand"}}'"#).succeeds();
    project
        .rrun("apply --set fixed=2")
        .fails()
        .stderr_has("kubectl-patch")
        .stderr_has("forceConflicts: true");
    assert_eq!(revision(&project, "app"), 1);
    project.rrun("apply --set fixed=2 --live").succeeds();
    assert_eq!(project.note("app"), "hello");
}

#[test]
fn removing_an_immutable_field_is_a_change_too() {
    for_each_helm(|helm| {
        let class = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: none, parameters: {a: b, c: d}}";
        let project = one_release("").helm(helm).file("charts/note/templates/class.yaml", class);
        project.rrun("apply").succeeds();
        project.write("charts/note/templates/class.yaml", &class.replace(", c: d", ""));
        project.rrun("apply").fails().stderr_has("the API server would reject this upgrade");
        assert_eq!(revision(&project, "app"), 1);
    });
}
