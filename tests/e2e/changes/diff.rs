//! What `diff` shows, and what it hides.

use insta::assert_snapshot;

use super::{one_release, revision};
use crate::crds::crd;
use crate::harness::{Project, for_each_helm};

const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: {{ .Values.password | quote }} }}";

#[test]
fn a_diff_shows_each_object_that_changes_and_writes_nothing() {
    for_each_helm(|helm| {
        let project = one_release("").helm(helm);
        assert_snapshot!(project.rrun("diff --detailed-exitcode").transcript(), @"
        exit code 2
        --- stdout
        Comparing release=app, chart=./charts/note, namespace=$NS, context=rrun-sandbox
          install: not installed
        $NS, app, ConfigMap (v1) has been added:
        + apiVersion: v1
        + data:
        +   text: hello
        + kind: ConfigMap
        + metadata:
        +   name: app

        --- stderr
        1 to install
        ");
        project.kubectl("get namespace $NS").fails();
        project.rrun("apply").succeeds();
        assert_snapshot!(project.rrun("diff --detailed-exitcode").transcript(), @"
        exit code 0
        --- stdout
        --- stderr
        1 unchanged
        ");
        assert_snapshot!(project.rrun("diff --set text=new --context 1").transcript(), @"
        exit code 0
        --- stdout
        Comparing release=app, chart=./charts/note, namespace=$NS, context=rrun-sandbox
          upgrade: ConfigMap/app changes
        $NS, app, ConfigMap (v1) has changed:
          data:
        -   text: hello
        +   text: new
          kind: ConfigMap

        --- stderr
        1 to upgrade
        ");
        assert_eq!(revision(&project, "app"), 1);
    });
}

#[test]
fn each_format_shows_what_is_added_changed_and_removed() {
    let script = r#"
        let stage = read_file("stage");
        let plain = #{ apiVersion: "v1", kind: "ConfigMap", metadata: #{ name: "plain" }, data: #{ stage: stage } };
        namespace("$NS", #{ labels: #{ stage: stage } });
        release(#{ name: "app", namespace: "$NS", chart: "./charts/note", values: [#{ text: stage, password: `${stage}-word` }] });
        release(#{ name: "gone", namespace: "$NS", chart: "./gone", installed: stage == "old" });
        manifests(#{ name: "plain", namespace: "$NS", objects: plain });
    "#;
    let named = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: {{ .Values.text }} }}";
    let project = Project::new()
        .cluster()
        .file("deploy.rhai", script)
        .file("stage", "old")
        .file("charts/note/templates/secret.yaml", SECRET)
        .file("charts/note/templates/account.yaml", named)
        .file("gone/Chart.yaml", "{apiVersion: v2, name: gone, version: 1.0.0}")
        .file("gone/templates/gone.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: gone}}");
    project.rrun("deploy.rhai").succeeds();
    project.write("stage", "new");
    let diff = |flags: &str| project.rrun(&format!("deploy.rhai diff {flags}")).transcript();
    assert_snapshot!(diff(""), @"
    exit code 0
    --- stdout
    Deletions:
      $NS/app   ServiceAccount/old
      $NS/gone  the whole release, ConfigMap/gone

    Comparing namespace $NS
      upgrade: its labels or annotations change
    $NS, Namespace (v1) has changed:
      apiVersion: v1
      kind: Namespace
      metadata:
        labels:
          kubernetes.io/metadata.name: $NS
    -     stage: old
    +     stage: new
        name: $NS
      spec:
        finalizers:
          - kubernetes

    Comparing release=app, chart=./charts/note, namespace=$NS, context=rrun-sandbox
      upgrade: ConfigMap/app changes, and 3 more
    $NS, app, ConfigMap (v1) has changed:
      apiVersion: v1
      data:
    -   text: old
    +   text: new
      kind: ConfigMap
      metadata:
        name: app

    $NS, login, Secret (v1) has changed:
      apiVersion: v1
      kind: Secret
      metadata:
        name: login
      stringData:
    -   password: (hidden, before)
    +   password: (hidden, after)

    $NS, new, ServiceAccount (v1) has been added:
    + apiVersion: v1
    + kind: ServiceAccount
    + metadata:
    +   name: new

    $NS, old, ServiceAccount (v1) has been removed:
    - apiVersion: v1
    - kind: ServiceAccount
    - metadata:
    -   name: old

    Comparing release=gone, chart=./gone, namespace=$NS, context=rrun-sandbox
      uninstall: it has `installed: false`
    $NS, gone, ConfigMap (v1) has been removed:
    - apiVersion: v1
    - kind: ConfigMap
    - metadata:
    -   name: gone

    Comparing release=plain, chart=manifests, namespace=$NS, context=rrun-sandbox
      upgrade: ConfigMap/plain changes
    $NS, plain, ConfigMap (v1) has changed:
      apiVersion: v1
      data:
    -   stage: old
    +   stage: new
      kind: ConfigMap
      metadata:
        name: plain
        namespace: $NS

    --- stderr
    3 to upgrade, 1 to uninstall
    ");
    assert_snapshot!(diff("--output simple --detailed-exitcode"), @"
    exit code 2
    --- stdout
    Comparing namespace $NS
      upgrade: its labels or annotations change
    $NS, Namespace (v1) has changed

    Comparing release=app, chart=./charts/note, namespace=$NS, context=rrun-sandbox
      upgrade: ConfigMap/app changes, and 3 more
    $NS, app, ConfigMap (v1) has changed
    $NS, login, Secret (v1) has changed
    $NS, new, ServiceAccount (v1) has been added
    $NS, old, ServiceAccount (v1) has been removed

    Comparing release=gone, chart=./gone, namespace=$NS, context=rrun-sandbox
      uninstall: it has `installed: false`
    $NS, gone, ConfigMap (v1) has been removed

    Comparing release=plain, chart=manifests, namespace=$NS, context=rrun-sandbox
      upgrade: ConfigMap/plain changes
    $NS, plain, ConfigMap (v1) has changed

    --- stderr
    3 to upgrade, 1 to uninstall
    ");
    assert_snapshot!(diff("--output json"), @r#"
    exit code 0
    --- stdout
    [{"api":"v1","kind":"Namespace","namespace":"","name":"$NS","change":"MODIFY"}]
    [{"api":"v1","kind":"ConfigMap","namespace":"$NS","name":"app","change":"MODIFY"},{"api":"v1","kind":"Secret","namespace":"$NS","name":"login","change":"MODIFY"},{"api":"v1","kind":"ServiceAccount","namespace":"$NS","name":"new","change":"ADD"},{"api":"v1","kind":"ServiceAccount","namespace":"$NS","name":"old","change":"REMOVE"}]
    [{"api":"v1","kind":"ConfigMap","namespace":"$NS","name":"gone","change":"REMOVE"}]
    [{"api":"v1","kind":"ConfigMap","namespace":"$NS","name":"plain","change":"MODIFY"}]
    --- stderr
    3 to upgrade, 1 to uninstall
    "#);
    assert_snapshot!(diff("-l name=app --context 1 --suppress-secrets --suppress ServiceAccount"), @"
    exit code 0
    --- stdout
    Deletions:
      $NS/app  ServiceAccount/old

    Comparing namespace $NS
      upgrade: its labels or annotations change
    $NS, Namespace (v1) has changed:
          kubernetes.io/metadata.name: $NS
    -     stage: old
    +     stage: new
        name: $NS

    Comparing release=app, chart=./charts/note, namespace=$NS, context=rrun-sandbox
      upgrade: ConfigMap/app changes, and 3 more
    $NS, app, ConfigMap (v1) has changed:
      data:
    -   text: old
    +   text: new
      kind: ConfigMap

    $NS, login, Secret (v1) has changed:
      (changes to a Secret are suppressed)

    $NS, new, ServiceAccount (v1) has been added:
      (changes to a ServiceAccount are suppressed)

    $NS, old, ServiceAccount (v1) has been removed:
      (changes to a ServiceAccount are suppressed)

    --- stderr
    2 to upgrade
    ");
}

#[test]
fn a_crd_of_the_crds_folder_shows_when_it_would_be_applied() {
    let project = one_release("").file("charts/note/crds/kiln.yaml", &crd("Kiln", &["heat"]));
    assert_snapshot!(project.rrun("diff").transcript(), @"
    exit code 0
    --- stdout
    CRDs:
      $NS/app  added: kilns.$NS.example.com

    Comparing release=app, chart=./charts/note, namespace=$NS, context=rrun-sandbox
      install: not installed
    kilns.$NS.example.com, CustomResourceDefinition (apiextensions.k8s.io) has been added:
      (its schema is not shown)

    $NS, app, ConfigMap (v1) has been added:
    + apiVersion: v1
    + data:
    +   text: hello
    + kind: ConfigMap
    + metadata:
    +   name: app

    --- stderr
    1 to install
    ");
    project.rrun("apply").succeeds();
    project.write("charts/note/crds/kiln.yaml", &crd("Kiln", &["glaze", "heat"]));
    assert_snapshot!(project.rrun("diff --detailed-exitcode --crds create").transcript(), @"
    exit code 0
    --- stdout
    --- stderr
    warning: `$NS/app` has stale CRDs, which differ from its chart's: kilns.$NS.example.com
     |
     = note: Helm never upgrades what is in `crds/`
     = help: pass --crds upgrade
    1 unchanged
    ");
    let upgrade = project.rrun("diff --detailed-exitcode --crds upgrade --context 1").transcript();
    assert_eq!(project.rrun("diff --detailed-exitcode --context 1").transcript(), upgrade);
    assert_snapshot!(upgrade, @"
    exit code 2
    --- stdout
    CRDs:
      $NS/app  kilns.$NS.example.com changes

    Comparing release=app, chart=./charts/note, namespace=$NS, context=rrun-sandbox
      upgrade: CustomResourceDefinition/kilns.$NS.example.com changes
    kilns.$NS.example.com, CustomResourceDefinition (apiextensions.k8s.io) has changed:
                    properties:
    +                 glaze:
    +                   type: string
                      heat:

    --- stderr
    1 to upgrade
    ");
}

#[test]
fn suppressed_changes_are_not_shown_and_still_count() {
    let project = one_release("");
    project.rrun("sync").succeeds();
    let diff = |flags: &str| project.rrun(&format!("diff --set text=new --detailed-exitcode {flags}"));
    let suppressed = diff("--suppress ConfigMap").transcript();
    assert_snapshot!(suppressed, @"
    exit code 2
    --- stdout
    Comparing release=app, chart=./charts/note, namespace=$NS, context=rrun-sandbox
      upgrade: ConfigMap/app changes
    $NS, app, ConfigMap (v1) has changed:
      (changes to a ConfigMap are suppressed)

    --- stderr
    1 to upgrade
    ");
    assert_eq!(diff("--diff-args '--suppress ConfigMap'").transcript(), suppressed);
    assert_snapshot!(diff("--suppress-output-line-regex text:").transcript(), @"
    exit code 2
    --- stdout
    Comparing release=app, chart=./charts/note, namespace=$NS, context=rrun-sandbox
      upgrade: ConfigMap/app changes
    $NS, app, ConfigMap (v1) has changed:
      (all that differs is suppressed)

    --- stderr
    1 to upgrade
    ");
    assert_snapshot!(diff("--suppress-diff").transcript(), @"
    exit code 2
    --- stdout
    --- stderr
    1 to upgrade
    ");
    project.rrun("diff --set text=new --color").succeeds().stdout_has("\u{1b}[32m+   text: new");
}

#[test]
fn secrets_are_hidden_on_both_sides_unless_asked_for() {
    let script = r#"
        let token = env_var("TOKEN");
        let text = if token == () { "none" } else { `token=${secret(token)}` };
        release(#{ name: "app", namespace: "$NS", chart: "./charts/note", values: [#{ text: text, password: env_var("PASSWORD") }] });
    "#;
    let project = Project::new()
        .cluster()
        .file("charts/note/templates/secret.yaml", SECRET)
        .file("deploy.rhai", script);
    let run = |variables: &str, arguments: &str| {
        project.tool("env", &format!("{variables} {} deploy.rhai {arguments}", crate::harness::RRUN))
    };
    run("TOKEN=first-token PASSWORD=first-word", "apply --debug")
        .succeeds()
        .stdout_lacks("first-")
        .stderr_lacks("first-");

    let second = "TOKEN=second-token PASSWORD=second-word";
    for arguments in ["diff", "diff --live", "plan --output json"] {
        run(second, arguments)
            .succeeds()
            .stdout_has("login")
            .stdout_lacks("first-")
            .stdout_lacks("second-")
            .stdout_lacks("c2Vjb25k");
    }
    assert_snapshot!(run(second, "diff --context 1").transcript(), @"
    exit code 0
    --- stdout
    Comparing release=app, chart=./charts/note, namespace=$NS, context=rrun-sandbox
      upgrade: ConfigMap/app changes, and 1 more
    $NS, app, ConfigMap (v1) has changed:
      data:
    -   text: (hidden, before)
    +   text: token=(hidden, after)
      kind: ConfigMap

    $NS, login, Secret (v1) has changed:
      stringData:
    -   password: (hidden, before)
    +   password: (hidden, after)

    --- stderr
    1 to upgrade
    ");
    // No longer a secret, but the deployed value was one.
    assert_snapshot!(run("PASSWORD=first-word", "diff").transcript(), @"
    exit code 0
    --- stdout
    Comparing release=app, chart=./charts/note, namespace=$NS, context=rrun-sandbox
      upgrade: ConfigMap/app changes
    $NS, app, ConfigMap (v1) has changed:
      apiVersion: v1
      data:
    -   text: (hidden, before)
    +   text: none
      kind: ConfigMap
      metadata:
        name: app

    --- stderr
    1 to upgrade
    ");
    assert_snapshot!(run(second, "diff --context 1 --show-secrets").transcript(), @"
    exit code 0
    --- stdout
    Comparing release=app, chart=./charts/note, namespace=$NS, context=rrun-sandbox
      upgrade: ConfigMap/app changes, and 1 more
    $NS, app, ConfigMap (v1) has changed:
      data:
    -   text: token=first-token
    +   text: token=second-token
      kind: ConfigMap

    $NS, login, Secret (v1) has changed:
      stringData:
    -   password: first-word
    +   password: second-word

    --- stderr
    1 to upgrade
    ");
}

#[test]
fn a_tasks_result_is_known_after_apply() {
    let script = r#"
        task(#{ name: "mint" }, |ctx| "minted");
        release(#{ name: "app", namespace: "$NS", chart: "./charts/note", needs: ["mint"], values: [|ctx| #{ text: ctx.outputs.mint }] });
    "#;
    let project = Project::new().cluster().file("deploy.rhai", script);
    assert_snapshot!(project.rrun("deploy.rhai diff").transcript(), @"
    exit code 0
    --- stdout
    Comparing release=app, chart=./charts/note, namespace=$NS, context=rrun-sandbox
      install: not installed
      (known after apply: its values take the result of the task `mint`)
    $NS, app, ConfigMap (v1) has been added:
    + apiVersion: v1
    + data:
    +   text: (known after apply)
    + kind: ConfigMap
    + metadata:
    +   name: app

    --- stderr
    1 to install
    ");
    project.rrun("deploy.rhai").succeeds();
    assert_snapshot!(project.rrun("deploy.rhai plan").transcript(), @"
    exit code 0
    --- stdout
    RELEASE  ACTION   REASON                                                            HOOKS
    mint     run      a task runs every time
    $NS/app  upgrade  known after apply: its values take the result of the task `mint`
    --- stderr
    ");
    assert_snapshot!(project.rrun("deploy.rhai").transcript(), @"
    exit code 0
    --- stdout
    RELEASE  OUTCOME    TIME  DETAIL
    mint     changed    T     task ran
    $NS/app  unchanged  T     same inputs as revision 1
    --- stderr
    [mint] task
    [mint] changed: task ran (T)
    [app] unchanged: same inputs as revision 1 (T)
    ");
}

#[test]
fn a_release_whose_crd_is_missing_can_be_compared() {
    let template = "{apiVersion: $NS.example.com/v1, kind: Bell, metadata: {name: bell}, version: {{ .Capabilities.KubeVersion.Minor | quote }}, \
                    found: '{{ (lookup \"v1\" \"Namespace\" \"\" \"default\").kind }}' }";
    for_each_helm(|helm| {
        let project = one_release("").helm(helm).file("charts/note/templates/bell.yaml", template);
        let minor = project.kubectl("version -o json").json()["serverVersion"]["minor"].to_string();
        let run = project.rrun("diff");
        run.succeeds()
            .stdout_has("bell, Bell ($NS.example.com) has been added")
            .stdout_has(&format!("+ version: {minor}"));
        assert!(run.stdout.contains("+ found: Namespace") && !run.stdout.contains("approximate"), "{run}");
        let run = project.rrun("diff --engine helm");
        assert_eq!(run.stdout.contains("approximate"), helm == crate::harness::Helm::V4, "{run}");
    });
}

#[test]
fn interactive_shows_the_diff_and_asks() {
    let project = one_release("");
    project
        .answering("n", "apply -i")
        .succeeds()
        .stdout_has("+   text: hello")
        .stderr_has("nothing was changed");
    project.kubectl("get namespace $NS").fails();
    project.rrun("apply -i").fails().stderr_has("the question got no answer");
    project.answering("y", "apply -i").succeeds();
    assert_eq!(project.note("app"), "hello");
    project.rrun("apply -i").succeeds().stderr_lacks("Do you really");
}

#[test]
fn helms_error_about_a_secret_shows_none_of_its_data() {
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {port: {{ .Values.port }}, made: made-up-word}}";
    for_each_helm(|helm| {
        let project = one_release("").helm(helm).file("charts/note/templates/secret.yaml", secret);
        project.rrun("apply --set port=web").succeeds();
        let run = project.rrun("apply --set port=998877");
        run.fails()
            .stderr_has("login")
            .stderr_lacks("998877")
            .stderr_lacks("made-up")
            .stderr_lacks("bWFkZS11cC13b3Jk");
    });
}

#[test]
fn an_adopted_releases_secret_is_hidden_when_it_is_uninstalled() {
    let project = one_release("values: [{text: 'ref+file://word'}]").file("word", "Hidden-w0rd-5");
    project.helmfile("sync").succeeds();
    project.write(
        "helmfile.yaml",
        &project.read("helmfile.yaml").replace("values:", "installed: false, values:"),
    );
    project.rrun("diff").succeeds().stdout_has("-   text: (hidden)");
}

#[test]
fn helms_dry_run_writes_nothing_or_is_refused() {
    let project = one_release("hooks: [{events: [presync], command: 'true'}]");
    project.rrun("sync --args --dry-run").succeeds().stdout_has("helm's dry run succeeded");
    let script = r#"helmfile(); namespace("$NS");"#;
    project
        .script(script, "sync --args --dry-run")
        .fails()
        .stderr_has("would not hold back what rrun writes itself");
    project.kubectl("get namespace $NS").fails();
}
