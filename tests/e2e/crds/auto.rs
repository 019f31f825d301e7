//! The default mode: changes that only add are applied, and no object loses a field in silence.

use insta::assert_snapshot;

use super::{chart, crd, installed, object};
use crate::harness::{Project, for_each_helm};

const KILNS: &str = "kilns.$NS.example.com";
const APP: &str = "{name: app, namespace: $NS, chart: ./app}";
const LOSS: &str =
    "`$NS/app` needs the chart's version of the CRD kilns.$NS.example.com: Kiln/main would lose spec.glaze";

fn app() -> Project {
    chart(Project::new().cluster(), "app").file("helmfile.yaml", &format!("releases: [{APP}]"))
}

/// Gives the chart `app` this CRD, and an object with this `spec`.
fn ship(project: &Project, crd: &str, spec: &str) {
    project.write("app/crds/kiln.yaml", crd);
    project.write("app/templates/kiln.yaml", &object("Kiln", spec));
}

fn ship_glaze(project: &Project) {
    ship(project, &crd("Kiln", &["heat", "glaze"]), "heat: high, glaze: blue");
}

/// Puts the CRD without `glaze` into the cluster with a kubectl command.
fn store_plain(project: &Project, command: &str) {
    project.write("plain.yaml", &crd("Kiln", &["heat"]));
    project.kubectl(&format!("{command} -f plain.yaml")).succeeds();
    project.kubectl(&format!("wait crd/{KILNS} --for condition=Established")).succeeds();
}

fn stored(project: &Project, path: &str) -> String {
    project.kubectl(&format!("get crd {KILNS} -o jsonpath={{{path}}}")).succeeds().stdout.clone()
}

fn assert_glazed(project: &Project) {
    project.kubectl(&format!("get {KILNS} main -n $NS -o jsonpath={{.spec.glaze}}")).stdout_is("blue");
}

#[test]
fn an_added_field_reaches_the_object_and_an_older_chart_leaves_the_crd() {
    for_each_helm(|helm| {
        let project = app().helm(helm);
        ship(&project, &crd("Kiln", &["heat"]), "heat: high");
        project.helm_cli("install app ./app -n $NS --create-namespace").succeeds();
        ship_glaze(&project);
        project.rrun("apply").succeeds().stderr_lacks("warning").stderr_has("CRDs applied: kilns.");
        assert_glazed(&project);
        project.rrun("apply").succeeds().stdout_has("same inputs as revision 2");

        ship(&project, &crd("Kiln", &["heat"]), "heat: high");
        project
            .rrun("apply")
            .succeeds()
            .stderr_has("is older than the cluster's")
            .stderr_lacks("CRDs applied");
        assert!(stored(&project, ".spec").contains("glaze"));
    });
}

#[test]
fn a_patched_chart_gets_its_added_field_too() {
    let kustomized = "releases: [{name: app, namespace: $NS, chart: ./app, strategicMergePatches: \
        [{apiVersion: $NS.example.com/v1, kind: Kiln, metadata: {name: main, labels: {team: pots}}}]}]";
    let script = r#"helmfile("helmfile.yaml"); patch(|o| { o.metadata.labels.team = "pots"; o });"#;
    for_each_helm(|helm| {
        for (project, command) in [
            (app().helm(helm).file("helmfile.yaml", kustomized), "apply"),
            (app().helm(helm).file("deploy.rhai", script), "deploy.rhai apply"),
        ] {
            ship(&project, &crd("Kiln", &["heat"]), "heat: high");
            project.rrun(command).succeeds();
            ship_glaze(&project);
            project.rrun(command).succeeds().stderr_lacks("warning");
            assert_glazed(&project);
        }
    });
}

#[test]
fn a_lost_field_or_version_stops_the_run_before_its_first_write() {
    for_each_helm(|helm| {
        let project = app().helm(helm);
        store_plain(&project, "create --field-manager helm");
        ship(&project, &crd("Kiln", &["glaze"]), "glaze: blue");
        insta::allow_duplicates! {
            assert_snapshot!(project.rrun("apply").transcript(), @"
            exit code 1
            --- stdout
            RELEASE  OUTCOME  TIME  DETAIL
            $NS/app  failed         `$NS/app` needs the chart's version of the CRD kilns.$NS.example.com:...
            --- stderr
            error: app: `$NS/app` needs the chart's version of the CRD kilns.$NS.example.com: Kiln/main would lose spec.glaze
             --> helmfile.yaml:1:61
              |
            1 | releases: [{name: app, namespace: $NS, chart: ./app}]
              |                                                             ^^^^^
              |
              = note: the chart's kilns.$NS.example.com does more than add: it removes v1: spec.heat
              = help: review the change with `diff --crds upgrade`, then pass --crds upgrade

            error: stopped before deploying anything
            ");
        }
        let first = "{name: first, namespace: $NS, chart: ./charts/note}";
        project.write(
            "helmfile.yaml",
            &format!("releases: [{first}, {}]", APP.replace('}', ", needs: [first]}")),
        );
        for command in ["apply", "sync", "sync --crds create", "apply --crds skip", "sync --skip-crds"] {
            project.rrun(command).fails().stderr_has(LOSS);
        }
        ship(&project, &crd("Kiln", &["heat"]).replace("name: v1", "name: v2"), "");
        project.write("app/templates/kiln.yaml", &object("Kiln", "").replace("/v1", "/v2"));
        project.rrun("apply").fails().stderr_has("Kiln/main uses the version v2, which is not served");
        project.kubectl("get namespace $NS").fails();

        ship(&project, &crd("Kiln", &["glaze"]), "");
        project.rrun("apply").succeeds().stderr_has("does more than add: it removes v1: spec.heat");
        ship(&project, &crd("Kiln", &["glaze"]), "glaze: blue");
        project.rrun("apply --crds upgrade").succeeds();
        assert_glazed(&project);
    });
}

#[test]
fn a_crd_that_another_tool_manages_is_left_to_it() {
    for (command, mark, manager) in [
        ("apply", "", "`kubectl apply`"),
        ("apply --server-side --field-manager Terraform", "", "the field manager `Terraform`"),
        ("create --field-manager helm", "argocd.argoproj.io/tracking-id=a", "Argo CD"),
    ] {
        let project = app();
        store_plain(&project, command);
        if !mark.is_empty() {
            project.kubectl(&format!("annotate crd {KILNS} {mark}")).succeeds();
        }
        let reason = format!("{KILNS} is managed by {manager}");
        ship_glaze(&project);
        project.rrun("apply").fails().stderr_has(LOSS).stderr_has(&reason);
        ship(&project, &crd("Kiln", &["heat", "glaze"]), "heat: high");
        project.rrun("apply").succeeds().stderr_has("has stale CRDs").stderr_has(&reason);
        assert_eq!(stored(&project, ".metadata.generation"), "1");
    }
}

#[test]
fn what_comes_earlier_in_the_run_may_upgrade_the_crd() {
    let app_with =
        |more: &str| format!(r#"release(#{{ name: "app", namespace: "$NS", chart: "./app", {more} }});"#);
    let needing = app_with(r#"needs: ["owner"]"#);
    for (script, manager) in [
        (
            r#"release(#{ name: "owner", namespace: "$NS", chart: "./owner" });"#.to_owned() + &needing,
            "is managed by the Helm release `$NS/owner`",
        ),
        (
            r#"manifests(#{ name: "owner", namespace: "$NS", files: "owner/templates" });"#.to_owned()
                + &needing,
            "is managed by the manifest set `$NS/owner`",
        ),
        (
            app_with(r#"crds: "skip""#) + r#"on("presync", |ctx| ctx.kube.install_crds("owner/templates"));"#,
            "this release's CRDs are skipped",
        ),
    ] {
        let project = chart(app(), "owner").file("owner/templates/kiln.yaml", &crd("Kiln", &["heat"]));
        ship(&project, &crd("Kiln", &["heat"]), "heat: high");
        project.script(&script, "apply").succeeds();
        ship_glaze(&project);
        project
            .script(&script, "apply")
            .fails()
            .stderr_has(LOSS)
            .stderr_has(manager)
            .stderr_lacks("[app] sync");
        project.write("owner/templates/kiln.yaml", &crd("Kiln", &["heat", "glaze"]));
        project.script(&script, "diff").succeeds().stdout_has("glaze: blue");
        project.script(&script, "apply").succeeds();
        assert_glazed(&project);
    }
}

#[test]
fn a_user_who_may_only_read_crds_gets_the_warning() {
    let project = app();
    ship(&project, &crd("Kiln", &["heat"]), "heat: high");
    project.rrun("apply").succeeds();
    for command in [
        "create clusterrole $NS --verb=get --resource=customresourcedefinitions",
        "create clusterrolebinding $NS --clusterrole=$NS --serviceaccount=$NS:tenant",
        "create rolebinding tenant -n $NS --clusterrole=cluster-admin --serviceaccount=$NS:tenant",
        "create serviceaccount tenant -n $NS",
    ] {
        project.kubectl(command).succeeds();
    }
    let token = project.kubectl("create token tenant -n $NS").succeeds().stdout.clone();
    project.kubectl(&format!("config set-credentials tenant --token={}", token.trim())).succeeds();
    project.kubectl("config set-context --current --user=tenant").succeeds();
    ship(&project, &crd("Kiln", &["heat", "glaze"]), "heat: low");
    project.rrun("apply").succeeds().stderr_has("the server rejects the change to kilns.");
    ship_glaze(&project);
    project.rrun("diff").succeeds().stderr_has(LOSS);
    project.rrun("apply").fails().stderr_has(LOSS).stderr_has("stopped before deploying anything");
}

/// The releases `app` and `other`, which run at the same time.
fn pair(other_crd: &str, other_keys: &str) -> Project {
    let other = format!("{{name: other, namespace: $NS, chart: ./other, {other_keys}}}");
    chart(app(), "other")
        .file("other/crds/kiln.yaml", other_crd)
        .file("helmfile.yaml", &format!("releases: [{APP}, {other}]"))
}

#[test]
fn two_releases_settle_on_the_version_that_adds() {
    for is_stored in [false, true] {
        let project = pair(&crd("Kiln", &["heat", "size"]), "");
        if is_stored {
            store_plain(&project, "create --field-manager helm");
        }
        ship(&project, &crd("Kiln", &["heat", "size", "glaze"]), "glaze: blue");
        project.rrun("apply").succeeds();
        assert_glazed(&project);
        assert!(stored(&project, ".spec").contains("glaze"));
        project.rrun("sync").succeeds().stderr_lacks("CRDs applied");
    }
}

#[test]
fn versions_that_each_add_to_the_other_do_not_flip() {
    let described = |text: &str| {
        crd("Kiln", &["heat"]).replace("type: string", &format!("type: string, description: {text}"))
    };
    let project = pair(&described("hot"), "").file("app/crds/kiln.yaml", &described("warm"));
    project.rrun("apply").succeeds();
    for command in ["sync", "sync -l name=app", "sync -l name=other"] {
        project.rrun(command).succeeds().stderr_lacks("CRDs applied");
    }
    assert_eq!(stored(&project, ".metadata.generation"), "2");
}

#[test]
fn versions_that_cannot_both_hold_stop_the_run_before_its_first_write() {
    for (fields, keys, error) in
        [(&["size"][..], "", LOSS), (&["heat"], "crds: upgrade", "each would undo the other's upgrade")]
    {
        let project = pair(&crd("Kiln", fields), keys);
        ship(&project, &crd("Kiln", &["heat", "glaze"]), "glaze: blue");
        project.rrun("apply").fails().stderr_has(error);
        assert!(installed(&project).is_empty());
    }
}

#[test]
fn another_releases_object_loses_no_field_either() {
    let releases = format!("releases: [{APP}, {{name: user, namespace: $NS, chart: ./user, needs: [app]}}]");
    let project = chart(app(), "user").helm3().file("helmfile.yaml", &releases);
    store_plain(&project, "create");
    project.write("app/crds/kiln.yaml", &crd("Kiln", &["heat", "glaze"]));
    project.write("user/templates/kiln.yaml", &object("Kiln", "heat: high, glaze: blue"));
    project.rrun("apply").fails().stderr_has(&LOSS.replace("$NS/app", "$NS/user"));
    project.rrun("apply --crds upgrade").succeeds();
    assert_glazed(&project);
}
