//! What Helmfile has gained since the version that the tests compare with.

use crate::harness::stack::{declare, map, project, release};
use crate::harness::{Helm, Project};

#[test]
fn continue_on_error_stops_only_what_needs_the_release() {
    let project = project(Helm::V4);
    for (keys, object) in [("", "NOT_A_NAME"), (", secrets: [absent.yaml]", "dud")] {
        let others =
            [release("child", "needs: [dud]", &[&map("child")]), release("other", "", &[&map("other")])];
        let with = |flag: &str| {
            [&[release("dud", &format!("continueOnError: {flag}{keys}"), &[&map(object)])], &others[..]]
                .concat()
        };
        declare(&project, &with("false"));
        project
            .rrun("sync --concurrency 1")
            .fails()
            .outcomes_are("$NS/dud failed, $NS/other cancelled, $NS/child blocked");
        declare(&project, &with("true"));
        project
            .rrun("sync --concurrency 1")
            .fails()
            .outcomes_are("$NS/dud failed, $NS/other changed, $NS/child blocked");
    }
}

const PATCHED: &str = "
    environments: {default: {values: [{tier: bronze, zone: north}]}}
    ---
    releases:
      - name: a
        chart: ./charts/note
        values: [{tier: gold}]
        strategicMergePatches: [patch.yaml.gotmpl]
";

#[test]
fn a_patch_template_sees_the_releases_values_and_passes_an_empty_chart_over() {
    let patch = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {b: {{ .Values.tier }}-{{ .Values.zone }} }}";
    let project = Project::new().file("helmfile.yaml", PATCHED).file("patch.yaml.gotmpl", patch);
    project.rrun("template").succeeds().stdout_has("b: gold-north");
    std::fs::remove_dir_all(project.path("charts/note/templates")).unwrap();
    project.rrun("template").succeeds().stdout_lacks("kind:");
}
