//! `images`, and the output of `template`, `build` and `write-values` for other tools.

use insta::assert_snapshot;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{edit, with_app};
use crate::harness::{Project, for_each_helm};

const FLAT: &str = "--output-dir out --output-dir-template {{.OutputDir}}/{{.Release.Name}}";

fn job(name: &str, events: &str) -> String {
    format!(
        "---\n{{kind: Job, apiVersion: batch/v1, metadata: {{name: {{{{ .Release.Name }}}}-{name}, annotations: {{helm.sh/hook: '{events}'}}}}, \
         spec: {{template: {{spec: {{restartPolicy: Never, containers: [{{name: c, image: {name}}}]}}}}}}}}\n"
    )
}

fn files(project: &Project) -> String {
    project
        .tool("sh", "-c 'cd out; find . -type f ! -name .rrun-files | sort | xargs'")
        .succeeds()
        .stdout
        .trim()
        .into()
}

#[test]
fn images_are_listed_with_their_releases() {
    let helmfile = "
        releases:
          - {name: a, namespace: shop, chart: ./charts/app}
          - {name: b, namespace: shop, chart: ./charts/app, values: [{image: {tag: b}}]}
          - {name: gone, chart: ./charts/app, installed: false}
    ";
    let project = with_app(Project::new()).file("helmfile.yaml", helmfile);
    project.write("charts/app/templates/jobs.yaml", &(job("migrate", "pre-install") + &job("probe", "test")));
    assert_snapshot!(project.rrun("images --skip-tests").transcript(), @"
    exit code 0
    --- stdout
    IMAGE              RELEASES
    example.com/app:a  shop/a
    example.com/app:b  shop/b
    migrate            shop/a, shop/b
    --- stderr
    ");
    assert_eq!(
        project.rrun("images --output json -l name=a --no-hooks").json(),
        json!({"version": 1, "images": [{"image": "example.com/app:a", "releases": ["shop/a"]}]})
    );
}

#[test]
fn template_gives_declared_namespaces_and_names_what_it_leaves_out() {
    let script = r#"
        namespace("shop", #{ labels: #{ team: "books" } });
        namespace("other");
        task(#{ name: "seed" }, |ctx| 1);
        release(#{ name: "a", namespace: "shop", chart: "./charts/note", hooks: [#{ events: ["postsync"], command: "notify" }] });
        on("presync", "name=a", |ctx| print("x"));
    "#;
    let project = Project::new();
    assert_snapshot!(project.script(script, "template").transcript(), @r#"
    exit code 0
    --- stdout
    ---
    apiVersion: v1
    kind: Namespace
    metadata:
      labels:
        team: books
      name: shop
    ---
    apiVersion: v1
    kind: Namespace
    metadata:
      name: other
    ---
    # Source: note/templates/note.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: a
    data:
      text: "hello"

    --- stderr
    warning: the output leaves out these hooks and tasks, which only `apply` and `sync` run
     |
     = note: the presync hook `deploy.rhai:5`, for a
     = note: the postsync hook `notify`, for a
     = note: the task `seed` at deploy.rhai:3
    "#);
    project
        .rrun("deploy.rhai template -l name=a")
        .succeeds()
        .stdout_has("name: shop")
        .stdout_lacks("name: other");
    project.rrun(&format!("deploy.rhai template {FLAT}")).succeeds();
    assert_eq!(
        files(&project),
        "./a/note/templates/note.yaml ./namespace-other/namespace.yaml ./namespace-shop/namespace.yaml"
    );
}

#[test]
fn an_output_folder_loses_what_rrun_no_longer_writes_and_nothing_else() {
    let helmfile = "{environments: {default: {}, other: {}}}\n---\nreleases: [{name: a, chart: ./charts/note}, {name: b, chart: ./charts/note}]";
    let project = Project::new()
        .file("helmfile.yaml", helmfile)
        .file("charts/note/templates/old.yaml", &job("old", "test"));
    let project = project.file("out/a/kustomization.yaml", "mine").file("outside/old.yaml", "mine");
    project.rrun(&format!("template {FLAT}")).succeeds();
    project.rrun("-e other -l name=a template --output-dir out --output-dir-template {{.OutputDir}}/{{.Environment.Name}}").succeeds();
    project.write("charts/note/templates/old.yaml", "");
    project
        .rrun(&format!("template {FLAT} -l name=a"))
        .succeeds()
        .stderr_has("removed out/a/note/templates/old.yaml");
    let kept = "./a/kustomization.yaml ./a/note/templates/note.yaml";
    let other = "./other/note/templates/note.yaml ./other/note/templates/old.yaml";
    assert_eq!(
        files(&project),
        format!("{kept} ./b/note/templates/note.yaml ./b/note/templates/old.yaml {other}")
    );

    edit(&project, "helmfile.yaml", ", {name: b, chart: ./charts/note}", "");
    project.rrun(&format!("template {FLAT} --values missing.yaml")).fails().stderr_lacks("removed");
    project.rrun(&format!("template {FLAT}")).succeeds();
    assert_eq!(files(&project), format!("{kept} {other}"));
    assert!(!project.path("out/b").exists());

    edit(&project, "out/.rrun-files", "a/note/templates/note.yaml", "../outside/old.yaml");
    project
        .rrun(&format!("template {FLAT}"))
        .fails()
        .stderr_has("`../outside/old.yaml` is not inside the folder");
    assert_eq!(project.read("outside/old.yaml"), "mine");
}

#[test]
fn releases_never_overwrite_each_other() {
    let helmfile = "releases: [{name: a, namespace: east, chart: ./charts/note}, {name: a, namespace: west, chart: ./charts/note, values: [{text: west}]}]";
    let project = Project::new().file("helmfile.yaml", helmfile);
    let said = "`east/a` and `west/a` would both be written to out/a/note/templates/note.yaml";
    project.rrun(&format!("template {FLAT}")).fails().stderr_has(said);
    assert!(!project.path("out").exists());
    project.rrun(&format!("template {FLAT} -l namespace=east")).succeeds();
    project.rrun(&format!("template {FLAT} -l namespace=west")).fails().stderr_has(said);
}

#[test]
fn sync_waves_follow_needs_and_apply_in_their_order() {
    for_each_helm(|helm| {
        let script = r#"
            namespace("$NS", #{ labels: #{ team: "books" } });
            release(#{ name: "api", namespace: "$NS", chart: "./charts/app", needs: ["$NS-db/db"] });
            release(#{ name: "db", namespace: "$NS-db", chart: "./charts/note" });
        "#;
        let more = "
            {kind: ClusterRole, apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: $NS, annotations: {argocd.argoproj.io/sync-wave: '5'}}}
            ---
            {kind: Kiln, apiVersion: $NS.example.com/v1, metadata: {name: kiln}}
        ";
        let crd = "{kind: CustomResourceDefinition, apiVersion: apiextensions.k8s.io/v1, metadata: {name: kilns.$NS.example.com}, spec: {group: $NS.example.com, scope: Cluster, \
            names: {kind: Kiln, plural: kilns}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}";
        let project = with_app(Project::new().helm(helm).cluster())
            .file(
                "charts/app/templates/jobs.yaml",
                &(job("migrate", "pre-install,pre-upgrade") + &job("tell", "post-install")),
            )
            .file("charts/app/templates/more.yaml", more)
            .file("charts/note/crds/kiln.yaml", crd);
        let run = project.script(script, "template --sync-waves");
        let objects = serde_yaml::Deserializer::from_str(&run.succeeds().stdout)
            .map(|one| Json::deserialize(one).unwrap());
        let mut lines = String::new();
        for object in objects {
            let word =
                |pointer: &str| object.pointer(pointer).and_then(Json::as_str).unwrap_or("-").to_owned();
            let argo = |key: &str| word(&format!("/metadata/annotations/argocd.argoproj.io~1{key}"));
            lines += &([
                argo("sync-wave"),
                word("/kind"),
                word("/metadata/name"),
                word("/metadata/namespace"),
                argo("hook"),
                argo("sync-options"),
            ]
            .join(" ")
                + "\n");
            project.write("one.json", &object.to_string());
            crate::harness::eventually("the object applies", || {
                project.kubectl("apply -f one.json").code == Some(0)
            });
        }
        assert_snapshot!(lines.replace(project.namespace(), "$NS"), @"
        0 Namespace $NS - - Prune=false,Delete=false
        0 Namespace $NS-db - - Prune=false,Delete=false
        1 CustomResourceDefinition kilns.$NS.example.com - - -
        2 ConfigMap db $NS-db - -
        3 Job api-migrate $NS Sync -
        4 ServiceAccount api $NS - -
        4 Deployment api $NS - -
        4 Kiln kiln - - -
        5 ClusterRole $NS - - -
        6 Job api-tell $NS Sync -
        ");
        let split = script
            .replace(r#"name: "db","#, r#"name: "db", kubeContext: "far","#)
            .replace("$NS-db/db", "far/$NS-db/db");
        project.script(&split, "template --sync-waves").fails().stderr_has("these releases go to several");
    });
}

#[test]
fn a_built_script_keeps_its_environment_or_names_what_is_lost() {
    let script = r#"
        environments(#{ production: #{ kubeContext: "far", values: [#{ text: "from the environment" }] } });
        release(#{ name: "a", namespace: "shop", chart: "./charts/note", values: ["a.yaml.gotmpl"] });
    "#;
    let project = Project::new().file("a.yaml.gotmpl", "text: {{ .Values.text }}");
    project.write("built.yaml", &project.script(script, "-e production build").succeeds().stdout);
    let compare = "deploy.rhai -e production diff --base-file built.yaml --skip-charts --detailed-exitcode";
    project.rrun(compare).succeeds().stderr_is("1 unchanged\n");
    let more = r#"
        namespace("shop");
        release(#{ name: "b", chart: "./charts/note", values: [|ctx| #{ text: "late" }] });
        patch("name=a", |object| object);
        on("postsync", "name=a", |ctx| 1);
    "#;
    assert_snapshot!(project.script(&[script, more].concat(), "-e production build").transcript(), @"
    exit code 1
    --- stdout
    --- stderr
    error: plain Helmfile YAML cannot hold all of this project
     |
     = note: the postsync hook at deploy.rhai:7, for a
     = note: the patch at deploy.rhai:6, for a
     = note: late values, for b
     = note: the namespace `shop` at deploy.rhai:4
     = help: pass --embed-values to put in what late values give now
     = help: pass --allow-incomplete to print the rest
    ");
    project
        .rrun("deploy.rhai -e production build --embed-values --allow-incomplete")
        .succeeds()
        .stdout_has("text: late")
        .stderr_lacks("late");
}

#[test]
fn written_values_are_those_that_helm_gets() {
    let helmfile = "releases: [{name: a, chart: ./charts/note, values: [{a: 1, b: 1}], setString: [{name: c, value: 2}], set: [{name: b, value: 2}]}]";
    let project = Project::new().file("helmfile.yaml", helmfile);
    project.rrun("write-values --output-file-template out.yaml --set c=3,d={x,z}").succeeds();
    assert_eq!(project.read("out.yaml"), "a: 1\nb: 2\nc: \"2\"\nd:\n  - x\n  - z\n");
}

#[test]
fn output_never_overwrites_the_projects_own_files() {
    let project = Project::new()
        .file("helmfile.yaml", "releases: [{name: a, chart: ./charts/note, values: [a.yaml]}]")
        .file("a.yaml", "text: own # kept");
    project
        .rrun("write-values --output-file-template '{{ .Release.Name }}.yaml'")
        .fails()
        .stderr_has("would overwrite a.yaml");
    project
        .rrun("template --output-dir charts --output-dir-template '{{ .OutputDir }}'")
        .fails()
        .stderr_has("would overwrite charts/note/templates/note.yaml");
    assert!(
        project.read("a.yaml").ends_with("# kept")
            && project.read("charts/note/templates/note.yaml").contains("{{")
    );
}
