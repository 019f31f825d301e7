//! Releases that patch their chart, or whose `chart` is a folder of manifests or a kustomization.

use crate::charts_servers::{objects, publish};
use crate::harness::{Helm, HttpServer, Project, for_each_helm};

fn crd(plural: &str) -> String {
    format!(
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {{name: {plural}.example.com}}\n"
    )
}

const POD: &str = "
    apiVersion: v1
    kind: Pod
    metadata:
      name: web
    spec:
      containers: [{name: web, image: 'nginx:1.0'}, {name: side, image: busybox}]
    ";

const RELEASES: &str = "
releases:
  - name: patched
    namespace: shop
    chart: ./charts/app
    values: [{cache: {enabled: false}, note: {text: given}}]
    dependencies:
      - {chart: ./charts/note, version: 0.1.0}
      - {chart: r/db, version: ^1, alias: store}
      - {chart: r/db, version: ^1, alias: cache}
    jsonPatches:
      - target: {version: v1, kind: Pod, name: web}
        patch: [{op: add, path: /spec/priority, value: 1000000}]
    strategicMergePatches: [patch.yaml.gotmpl]
    transformers:
      - apiVersion: builtin
        kind: LabelTransformer
        metadata: {name: team}
        labels: {team: 'yes'}
        fieldSpecs: [{path: metadata/labels, create: true}]
  - {name: forced, namespace: shop, chart: ./charts/app, forceNamespace: other}
  - {name: remote, chart: r/db, forceNamespace: other}
  - {name: added, chart: ./charts/note, dependencies: [{chart: r/db, version: 1.0.0}]}
  - {name: folder, namespace: shop, chart: ./manifests}
  - name: overlay
    namespace: shop
    chart: ./overlay
    values:
      - {namePrefix: lost-, nameSuffix: -b, namespace: lost}
      - {namePrefix: a-, images: [{name: nginx, newName: mirror/nginx, newTag: '1.10'}]}
";

#[test]
fn patches_manifests_and_kustomizations_give_helmfiles_objects() {
    let mut project = Project::new()
        .file("charts/app/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n")
        .file("charts/app/crds/a.yaml", &format!("{}---\n{}", crd("ants"), crd("bees")))
        .file("charts/app/templates/crd.yaml", &crd("cats"))
        .file("charts/app/templates/pod.yaml", POD)
        .file(
            "charts/app/templates/hook.yaml",
            "apiVersion: v1\nkind: Secret\nmetadata: {name: h, namespace: own, annotations: {helm.sh/hook: pre-install}}",
        )
        .file(
            "patch.yaml.gotmpl",
            "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec: {containers: [{name: side, image: {{ .Release.Name }} }]}",
        )
        .file("manifests/deep/pod.yml", &POD.replace("name: web", "name: plain"))
        .file("manifests/README.md", "not a manifest")
        .file("manifests/map.yaml.gotmpl", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n")
        .file("base/pod.yaml", POD)
        .file("overlay/kustomization.yaml", "resources: [../base/pod.yaml]");
    publish(&project, &[("db", "1.0.0")]);
    let server = HttpServer::folder(project.path("repo"));
    project
        .write("helmfile.yaml", &format!("repositories: [{{name: r, url: '{}'}}]{RELEASES}", server.url()));
    for (helm, command, count) in [(Helm::V3, "template", 13), (Helm::V4, "template --include-crds", 18)] {
        project = project.helm(helm);
        let mut ours = objects(project.rrun(command).stderr_lacks("warning"));
        if command == "template" {
            // Helmfile moves the patched release's templated CRD to `crds/`, which this command leaves out.
            let is_moved = |object: &serde_json::Value| {
                object["metadata"]["name"] == "cats.example.com"
                    && object["metadata"]["labels"]["team"] == "yes"
            };
            ours.remove(ours.iter().position(is_moved).expect("the templated CRD is in the manifest"));
        }
        assert_eq!(ours, objects(&project.helmfile(command)));
        assert_eq!(ours.len(), count);
    }
}

#[test]
fn text_reaches_the_cluster_as_written() {
    const ALERT: &str = "{{$labels.pod}} is <no value>\n  {{ end }} ---\n";
    let map = |name: &str| {
        let text = ALERT.replace('\n', "\n    ");
        format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  text: |\n    {}\n",
            text.trim_end()
        )
    };
    for_each_helm(|helm| {
        let project = Project::new()
            .helm(helm)
            .cluster()
            .file("folder/map.yaml", &map("folder"))
            .file("overlay/map.yaml", &map("overlay"))
            .file("overlay/kustomization.yaml", "resources: [map.yaml]")
            .file(
                "helmfile.yaml",
                "
                releases:
                  - {name: folder, namespace: $NS, chart: ./folder}
                  - name: overlay
                    namespace: $NS
                    chart: ./overlay
                    jsonPatches: [{target: {kind: ConfigMap}, patch: [{op: add, path: /data/more, value: x}]}]
                  - name: chart
                    namespace: $NS
                    chart: ./charts/note
                    strategicMergePatches: [patch.yaml]
                ",
            )
            .file("patch.yaml", &map("chart"));
        project.rrun("sync").succeeds();
        for name in ["folder", "overlay", "chart"] {
            assert_eq!(project.note(name), ALERT);
        }
        assert_eq!(project.temp_dir().read_dir().unwrap().count(), 0, "rendered charts may hold secrets");
    });
}

#[test]
fn a_patched_chart_with_a_kind_of_its_own_installs_in_one_run_and_upgrades() {
    for_each_helm(|helm| {
        let definition = "
            apiVersion: apiextensions.k8s.io/v1
            kind: CustomResourceDefinition
            metadata: {name: ants.$NS.example.com}
            spec:
              group: $NS.example.com
              scope: Namespaced
              names: {kind: Ant, plural: ants}
              versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
            ";
        let ant = r#"
            apiVersion: $NS.example.com/v1
            kind: Ant
            metadata: {name: a, labels: {seen: "{{ not (empty (lookup "v1" "Namespace" "" "$NS")) }}"}}
            "#;
        let patch = "{target: {kind: Ant}, patch: [{op: add, path: /metadata/labels/patched, value: x}]}";
        let project = Project::new()
            .helm(helm)
            .cluster()
            .file("charts/note/templates/crd.yaml", definition)
            .file("charts/note/templates/ant.yaml", ant);
        project.write(
            "helmfile.yaml",
            &format!("releases: [{{name: a, namespace: $NS, chart: ./charts/note, jsonPatches: [{patch}]}}]"),
        );
        project.rrun("sync").succeeds();
        project.rrun("sync").succeeds();
        project
            .kubectl("get ants.$NS.example.com -n $NS -l patched=x,seen=true -o name")
            .succeeds()
            .stdout_has("/a");
    });
}

#[test]
fn a_chart_that_cannot_be_made_is_refused_with_its_place() {
    let project = Project::new()
        .file("empty/README.md", "")
        .file("broken/a.yaml", "a: 1\nb: [\n")
        .file("overlay/kustomization.yaml", "resources: []");
    let cases = [
        ("chart: ./charts/nite", "did you mean `note`?"),
        ("chart: shop/web", "there is no repository `shop`"),
        ("chart: ./empty", "empty holds no Chart.yaml, no kustomization.yaml and no manifests"),
        ("chart: ./broken", "broken/a.yaml:"),
        ("chart: ./overlay, set: [{name: a, value: b}]", "`set` has no meaning for a kustomization"),
        ("chart: ./charts/note, verify: true", "a chart in a folder has no signature"),
        ("chart: ./charts/note, jsonPatches: [{target: {kind: Pod}}]", "needs a list under `patch`"),
    ];
    for (keys, expected) in cases {
        project.write("helmfile.yaml", &format!("releases: [{{name: a, {keys}}}]"));
        project.rrun("template").fails().stderr_has(expected);
    }
}
