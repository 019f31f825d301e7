//! Values that a chart does not use.

use insta::assert_snapshot;

use super::with_app;
use crate::harness::{Project, for_each_helm};

const WARNING: &str = "does not use the value";

#[test]
fn lint_and_plan_name_a_misspelt_key_with_its_place_and_the_near_one() {
    for_each_helm(|helm| {
        let helmfile = "releases: [{name: api, namespace: $NS, chart: ./charts/app, values: [api.yaml]}]";
        let project = with_app(Project::new().helm(helm).cluster()).file("helmfile.yaml", helmfile);
        project.write("api.yaml", "replicaCuont: 2\ntag: b\nimage:\n  pullSecret: a\n  registry: b\n");
        let lint = project.rrun("lint");
        assert_snapshot!(lint.succeeds().stderr.replace(project.namespace(), "$NS"), @"
        warning: the chart of `$NS/api` does not use the values `image.pullSecret`, `image.registry`
         --> api.yaml:4:3
          |
        4 |   pullSecret: a
          |   ^^^^^^^^^^
        warning: the chart of `$NS/api` does not use the value `replicaCuont`
         --> api.yaml:1:1
          |
        1 | replicaCuont: 2
          | ^^^^^^^^^^^^
          |
          = help: did you mean `replicaCount`?
        warning: the chart of `$NS/api` does not use the value `tag`
         --> api.yaml:2:1
          |
        2 | tag: b
          | ^^^
          |
          = help: did you mean `image.tag`?
        ");
        project.rrun("apply").succeeds().stderr_lacks(WARNING);
        // The stamp spares the comparison, and not this.
        project.rrun("plan").succeeds().stderr_is(&lint.stderr);
        let warnings = &project.rrun("plan --output json --set image.tga=c").json()["warnings"];
        assert!(warnings.to_string().contains("did you mean `image.tag`?"), "{warnings}");
    });
}

#[test]
fn a_key_that_the_chart_may_use_is_not_named() {
    let template = "
        {{ if .Values.off }}{{ .Values.inBranch }}{{ toYaml .Values.unread }}{{ end }}
        kind: ConfigMap
        apiVersion: v1
        metadata: {name: more}
        data:
          whole: {{ toJson .Values.whole | quote }}
          dynamic: {{ index .Values (print \"by\" \"Name\") | quote }}
          made: {{ tpl .Values.template . | quote }}
    ";
    let values = "
        shared: &shared {a: b}
        inBranch: x
        unread: {extra: x}
        whole: {inner: {extra: x}}
        byName: x
        template: '{{ .Values.viaTpl }}'
        viaTpl: x
        inSchema: x
        global: {anything: x}
        disabled: {enabled: false, anything: x}
        text: only the other release's chart reads this
    ";
    let helmfile = "releases: [{name: a, chart: ./charts/app, values: [all.yaml]}, {name: b, chart: ./charts/note, values: [all.yaml]}]";
    let project = with_app(Project::new())
        .file("charts/app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: disabled, version: 1.0.0, condition: disabled.enabled}]}")
        .file("charts/app/charts/disabled/Chart.yaml", "{apiVersion: v2, name: disabled, version: 1.0.0}")
        .file("charts/app/values.yaml", "{replicaCount: 1, image: {tag: a}, unread: {a: b}, whole: {inner: {a: b}}}")
        .file("charts/app/values.schema.json", r#"{"properties": {"inSchema": {}}}"#)
        .file("charts/app/templates/more.yaml", template)
        .file("all.yaml", values)
        .file("helmfile.yaml", helmfile);
    project.rrun("lint --skip-deps").succeeds().stderr_lacks(WARNING);
    project.rrun("lint --skip-deps -l name=a").succeeds().stderr_has("does not use the value `text`\n");
}

#[test]
fn a_subcharts_key_is_held_to_the_subchart() {
    let project = with_app(Project::new())
        .file("charts/note/Chart.yaml", "{apiVersion: v2, name: note, version: 1.0.0, dependencies: [{name: app, alias: web, version: 1.2.0, repository: 'file://../app'}]}")
        .file("helmfile.yaml", "releases: [{name: a, chart: ./charts/note, values: [{web: {replicaCount: 2, image: {Tag: b}}}]}]");
    project
        .rrun("lint")
        .succeeds()
        .stderr_has("the value `web.image.Tag`\n")
        .stderr_has("did you mean `web.image.tag`?");
}
