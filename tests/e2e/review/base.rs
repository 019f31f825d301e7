//! `diff` against a revision, an environment or an entry file. No project here has a cluster.

use insta::assert_snapshot;

use super::{commit, edit, with_app};
use crate::harness::{Project, RRUN, for_each_helm};
use crate::secrets::encrypted;

const ONE_NOTE: &str =
    "releases: [{name: a, namespace: shop, chart: ./charts/note, values: [a.yaml.gotmpl]}]";

#[test]
fn a_revision_is_compared_and_the_repository_is_left_as_it_is() {
    let helmfile = "
        releases:
          - {name: api, namespace: shop, kubeContext: east, chart: ./charts/app, values: [{image: {tag: a}}]}
          - {name: old, namespace: shop, chart: ./charts/note}
    ";
    let project = with_app(Project::new()).file("helmfile.yaml", helmfile);
    commit(&project);
    project.rrun("diff --base main --detailed-exitcode").succeeds().stdout_is("").stderr_is("2 unchanged\n");
    project.write("helmfile.yaml", "releases: [{name: api, namespace: shop, kubeContext: east, chart: ./charts/app, wait: true, values: [{image: {tag: b}}]}]");
    edit(&project, "charts/app/Chart.yaml", "1.2.0", "1.1.0");
    let files =
        || project.tool("sh", "-c 'find . -type f | sort | xargs sha256sum'").succeeds().stdout.clone();
    let before = files();
    assert_snapshot!(project.rrun("diff --base main --context 1 --detailed-exitcode").transcript(), @r#"
    exit code 2
    --- stdout
    Deletions:
      shop/old  the whole release, ConfigMap/old
    Images:
      east/shop/api  Deployment/api image: example.com/app:a -> example.com/app:b
    Restarts:
      east/shop/api  Deployment/api
    Charts:
      east/shop/api  1.2.0 -> 1.1.0 (a downgrade)
    1 object changes only in its chart and version labels.

    Comparing release=api, chart=./charts/app, namespace=shop, context=east
      upgrade: chart 1.2.0 -> 1.1.0; Deployment/api changes, and 2 more
    shop, api, Deployment (apps) has changed:
        labels:
    -     helm.sh/chart: app-1.2.0
    +     helm.sh/chart: app-1.1.0
        name: api
    ...
            containers:
    -         - image: example.com/app:a
    +         - image: example.com/app:b
                name: main

    shop, api, Settings (rrun) has changed:
      chart: charts/app
    + wait: "true"

    1 object changes only in its chart and version labels

    Comparing release=old, chart=./charts/note, namespace=shop
      uninstall: no longer declared; `apply --prune` removes it
    shop, old, ConfigMap (v1) has been removed:
    - apiVersion: v1
    - data:
    -   text: hello
    - kind: ConfigMap
    - metadata:
    -   name: old

    --- stderr
    1 to upgrade, 1 to uninstall
    "#);
    assert_eq!(files(), before);
    assert_eq!(std::fs::read_dir(project.temp_dir()).unwrap().count(), 0);
}

#[test]
fn the_base_finds_its_own_files_and_its_own_commit_however_it_looks() {
    let values = r#"text: {{ readFile (print (env "PWD") "/text") }} {{ exec "git" (list "rev-list" "--count" "HEAD") | trim }} {{ env "PWD" }}"#;
    let project = Project::new()
        .file("team/helmfile.yaml", &ONE_NOTE.replace("./charts", "../charts"))
        .file("team/a.yaml.gotmpl", values)
        .file("team/text", "first");
    commit(&project);
    project.write("team/text", "second");
    commit(&project);
    let run = project
        .tool("sh", &format!("-c 'cd team && \"$0\" -f \"$PWD/helmfile.yaml\" diff --base HEAD~1' {RRUN}"));
    let team = project.path("team").display().to_string();
    run.succeeds().stdout_has(&format!("-   text: first 1 {team}\n+   text: second 2 {team}\n"));
}

#[test]
fn chance_and_the_clock_are_no_change_whoever_renders() {
    let template = "
        kind: ConfigMap
        apiVersion: v1
        metadata: {name: drawn}
        data: {a: {{ randAlphaNum 9 | quote }}, b: {{ now | unixEpoch | quote }}, c: {{ (genCA \"x\" 1).Cert | quote }}}
    ";
    let project = Project::new()
        .file("helmfile.yaml", ONE_NOTE)
        .file("a.yaml.gotmpl", "text: x{{ uuidv4 }} {{ now.UnixNano }}")
        .file("charts/note/templates/drawn.yaml", template);
    commit(&project);
    project.write("charts/note/templates/zz.yaml", "{{ $_ := randAlphaNum 3 }}");
    for flags in ["", "--engine helm", "--skip-charts"] {
        project.rrun(&format!("diff --base main --detailed-exitcode {flags}")).succeeds().stdout_is("");
    }
    let project = project.helm3();
    project.rrun("diff --base main --detailed-exitcode --post-renderer cat").succeeds().stdout_is("");
}

#[test]
fn secrets_of_either_side_stay_hidden() {
    let helmfile =
        "releases: [{name: a, chart: ./charts/note, secrets: [a.yaml], values: [{dbPassword: x9-plain}]}]";
    let derived = "{kind: ConfigMap, apiVersion: v1, metadata: {name: b}, data: {a: {{ print .Values.text (randAlpha 2) | b32enc | quote }}}}";
    let project =
        Project::new().file("helmfile.yaml", helmfile).file("charts/note/templates/b.yaml", derived);
    let project = encrypted(
        project.file("a.yaml", "text: x9-former").file("b.yaml", "text: x9-present"),
        &["a.yaml", "b.yaml"],
    );
    commit(&project);
    for helmfile in [&*helmfile.replace("a.yaml", "b.yaml").replace("x9-plain", "x9-other"), "releases: []"] {
        project.write("helmfile.yaml", helmfile);
        for flags in ["", "--skip-charts", "--output markdown"] {
            let run = project.rrun(&format!("diff --base main --detailed-exitcode {flags}"));
            // The second is how each of them begins in base32.
            run.exits(2).stdout_lacks("x9-").stdout_lacks("PA4S2").stderr_lacks("x9-");
        }
    }
    project.rrun("diff --base main --show-secrets").succeeds().stdout_has("x9-former");
}

#[test]
fn a_promotion_pairs_releases_across_contexts_namespaces_and_names() {
    let helmfile = "
        environments:
          staging: {kubeContext: test, values: [{tag: b}]}
          production: {kubeContext: live, values: [{tag: a}]}
        ---
        releases:
          - {name: api, namespace: shop-{{ .Environment.Name }}, chart: ./charts/app, values: [{image: {tag: {{ .Values.tag }}}}]}
          - {name: same, namespace: shop-{{ .Environment.Name }}, chart: ./charts/app, needs: [api]}
          - {name: note-{{ .Environment.Name }}, namespace: shop, chart: ./charts/note}
    ";
    let project = with_app(Project::new()).file("helmfile.yaml.gotmpl", helmfile);
    assert_snapshot!(project.rrun("-e staging diff --base-environment production --output simple").transcript(), @"
    exit code 0
    --- stdout
    Comparing release=api, chart=./charts/app, namespace=shop-staging, context=test
      upgrade: Deployment/api changes
    shop-staging, api, Deployment (apps) has changed

    Comparing release=note-staging, chart=./charts/note, namespace=shop, context=test
      upgrade: ConfigMap/note-staging changes
    shop, note-staging, ConfigMap (v1) has changed

    --- stderr
    2 to upgrade, 1 unchanged
    ");
}

#[test]
fn a_faithful_port_to_rhai_is_no_change_and_a_lost_setting_is_one() {
    for_each_helm(|helm| {
        let helmfile = "
            helmDefaults: {wait: true, timeout: 300}
            releases:
              - {name: db, namespace: shop, chart: charts/note, values: [{text: x}], set: [{name: n, value: 2}]}
              - {name: api, namespace: shop, chart: charts/note, needs: [shop/db], labels: {tier: web}}
        ";
        let script = r#"
            release(#{ name: "db", namespace: "shop", chart: "./charts/note", wait: true, values: [#{ text: "x", n: 2 }] });
            release(#{ name: "api", namespace: "shop", chart: "./charts/note", wait: true, needs: ["db"], labels: #{ tier: "web" } });
        "#;
        let project = Project::new().helm(helm).file("helmfile.yaml", helmfile);
        commit(&project);
        for flags in ["", "--skip-charts", "--base main"] {
            project
                .script(script, &format!("diff --base-file helmfile.yaml --detailed-exitcode {flags}"))
                .succeeds()
                .stdout_is("");
        }
        let run = project.script(&script.replace(r#"needs: ["db"], "#, ""), "diff --base-file helmfile.yaml");
        run.succeeds().stdout_has("- needs:\n-   - db\n");
        project.rrun("deploy.rhai diff --base main").fails().stderr_has("--base-file");
    });
}

#[test]
fn without_charts_values_and_hooks_compare_as_data() {
    let script = r#"
        repository(#{ name: "far", url: "https://charts.invalid" });
        fn greet() { print("hello") }
        release(#{ name: "a", namespace: "shop", chart: "far/a", version: "2.0.0", values: [#{ size: 1, same: true }],
                   hooks: [#{ events: ["presync"], command: "./hook.sh" }] });
        on("presync", "name=a", |ctx| greet());
    "#;
    let project = Project::new().file("deploy.rhai", script).file("hook.sh", "one");
    commit(&project);
    project.write("hook.sh", "two");
    let changed = script.replace("2.0.0", "2.1.0").replace("size: 1", "size: 2").replace("hello", "goodbye");
    assert_snapshot!(project.script(&changed, "diff --base main --skip-charts --context 1").transcript(), @r#"
    exit code 0
    --- stdout
    Charts:
      shop/a  2.0.0 -> 2.1.0

    Comparing release=a, chart=far/a, namespace=shop
      upgrade: chart 2.0.0 -> 2.1.0; Settings/a changes, and 1 more
    shop, a, Settings (rrun) has changed:
          files:
    -       hook.sh: d87f6914ee2e
    +       hook.sh: c65001463d0d
        - events:
    ...
              on("presync", "name=a", |ctx| greet())
    -         fn greet() { print("hello") }
    +         fn greet() { print("goodbye") }
      namespace: shop
    - version: 2.0.0
    + version: 2.1.0

    shop, a, Values (rrun) has changed:
      same: true
    - size: 1
    + size: 2

    --- stderr
    1 to upgrade
    "#);
}

#[test]
fn values_that_need_a_task_or_the_cluster_are_marked() {
    let script = r#"
        task(#{ name: "token" }, |ctx| "t");
        release(#{ name: "a", chart: "./charts/note", needs: ["token"], values: [|ctx| #{ text: ctx.outputs.token }] });
        release(#{ name: "b", chart: "./charts/note", values: [|ctx| #{ text: ctx.kube.get("configmap", "x").data.y }] });
    "#;
    let project = Project::new().file("deploy.rhai", script);
    commit(&project);
    project
        .script(&script.replace("data.y", "data.z"), "diff --base main")
        .succeeds()
        .stderr_has("[a] known after apply: its values take the result of the task `token`")
        .stdout_has("(known after apply: its values read the cluster)")
        .stdout_has("data.z");
}

#[test]
fn a_release_that_only_one_side_selects_or_renders_is_not_called_new_or_gone() {
    let project = Project::new()
        .file("helmfile.yaml", "releases: [{name: a, chart: ./charts/note, labels: {tier: web}}]");
    project.write("charts/note/templates/bad.yaml", "{{ fail \"broken\" }}");
    commit(&project);
    project.write("charts/note/templates/bad.yaml", "");
    project
        .rrun("diff --base main")
        .succeeds()
        .stdout_has("the base cannot be rendered")
        .stderr_has("broken");
    edit(&project, "helmfile.yaml", "web", "db");
    project
        .rrun("-l tier=web diff --base main")
        .succeeds()
        .stdout_has("the selector matches it only in the base")
        .stdout_lacks("Deletions");
    project.rrun("-l tier=none diff --base main").exits(3);
}

#[test]
fn a_submodule_is_at_the_commit_that_the_base_pins() {
    let project = Project::new()
        .file("helmfile.yaml", &ONE_NOTE.replace("a.yaml.gotmpl", "shared/a.yaml"))
        .file("shared/a.yaml", "text: first");
    let in_submodule = "-c 'cd shared; git init -q; git add -A; git -c user.name=test -c user.email=test@example.com commit -qm a'";
    project.tool("sh", in_submodule).succeeds();
    commit(&project);
    project.write("shared/a.yaml", "text: second");
    project.tool("sh", in_submodule).succeeds();
    project.rrun("diff --base main").succeeds().stdout_has("-   text: first\n+   text: second\n");
}

#[test]
fn a_base_that_cannot_be_had_names_the_cause() {
    let project = Project::new().file("helmfile.yaml", "releases: [{name: a, chart: ./charts/note}]");
    project.rrun("diff --base main").fails().stderr_has("--base needs a git repository");
    commit(&project);
    project.rrun("diff --base=--all").fails().stderr_has("git knows no revision `--all`");
    project
        .rrun("diff --base-environment nowhere")
        .fails()
        .stderr_has("cannot load the base, the environment `nowhere`");
    project.rrun("diff --base main --live").fails().stderr_has("need a cluster");
    project.rrun("diff --skip-charts").fails().stderr_has("--base");
}

#[test]
fn bare_values_and_captures_hide_what_came_from_outside_and_still_show_a_change() {
    let values = r#"{dsn: {{ env "DB" }}, key: {{ readFile "key" }}, extra: {kind: Secret, stringData: {a: x9-written}}, size: 1}"#;
    let script = r#"helmfile(); let db = env_var("DB"); on("presync", |ctx| print(db));"#;
    let project =
        Project::new().file("helmfile.yaml", ONE_NOTE).file("a.yaml.gotmpl", values).file("key", "x9-former");
    let project = project.file("deploy.rhai", script).env("DB", "x9-variable");
    commit(&project);
    project.rrun("deploy.rhai diff --base main --skip-charts --detailed-exitcode").succeeds();
    project.write("key", "x9-present");
    let run = project.rrun("deploy.rhai diff --base main --base-file helmfile.yaml --skip-charts");
    run.succeeds()
        .stdout_has("+ key: (hidden")
        .stdout_has("captured:")
        .stdout_has("size: 1")
        .stdout_lacks("x9-");
}

#[test]
fn a_variable_that_points_into_the_work_tree_points_into_the_base() {
    let helmfile = ONE_NOTE.replace("a.yaml.gotmpl", r#""{{ env "WORKSPACE" }}/a.yaml""#);
    let project = Project::new().file("helmfile.yaml.gotmpl", &helmfile).file("a.yaml", "text: first");
    commit(&project);
    let root = project.path("");
    let project = project.file("a.yaml", "text: second").env("WORKSPACE", root);
    project.rrun("diff --base main").succeeds().stdout_has("-   text: first\n+   text: second\n");
}
