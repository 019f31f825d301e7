//! Helmfile and rrun load the same small projects, and must make the same of them.

use serde::Deserialize;
use serde_yaml::Value;

use crate::harness::{Project, Run};

/// The same exit code, and the same bytes on stdout.
#[track_caller]
pub fn same_output(project: &Project, arguments: &str) -> Run {
    let (expected, run) = (project.helmfile(arguments), project.rrun(arguments));
    assert_ne!(expected.code, Some(1), "{expected}");
    assert!((run.code, &run.stdout) == (expected.code, &expected.stdout), "{expected}\n{run}");
    run
}

/// The same releases, key by key, with the same values.
#[track_caller]
fn same_releases(project: &Project, flags: &str) -> Run {
    let arguments = format!("{flags} build --embed-values");
    let (expected, run) = (project.helmfile(&arguments), project.rrun(&arguments));
    assert_eq!(releases(run.succeeds()), releases(expected.succeeds()), "{expected}\n{run}");
    run
}

fn releases(built: &Run) -> Vec<Value> {
    let files =
        serde_yaml::Deserializer::from_str(&built.stdout).map(|file| Value::deserialize(file).unwrap());
    let mut releases: Vec<_> =
        files.flat_map(|file| file["releases"].as_sequence().cloned().unwrap_or_default()).collect();
    for release in &mut releases {
        // What Helmfile keeps of its own work on the way.
        let is_working_key =
            |key: &Value| ["chartPath", "valuesTemplate", "setTemplate"].iter().any(|known| key == known);
        release.as_mapping_mut().unwrap().retain(|key, _| !is_working_key(key));
    }
    releases.sort_by_key(|release| release["name"].as_str().map(str::to_owned));
    assert!(!releases.is_empty(), "{built}");
    releases
}

/// One release, whose values are those of `values.yaml`.
fn with_values_file(text: &str) -> Project {
    Project::new()
        .file("helmfile.yaml", "releases: [{name: web, chart: ./charts/note, values: [values.yaml]}]")
        .bytes("values.yaml", text)
}

#[test]
fn environment_layers_merge_alike() {
    let project = Project::new()
        .file(
            "helmfile.yaml",
            "
            bases: [base.yaml]
            values:
              - {flag: true, count: 1, list: [1, 2], map: {a: 1}, gone: {a: 1}}
              - {flag: false, count: 0, list: [], map: {}, gone: null}
            environments:
              default: {values: [{own: 1, sparse: [null, 3], kept: null}]}
            ---
            environments:
              default: {mergeStrategy: fallback, values: [{first: wins, ratio: 1.0}, {first: loses, html: <&>}]}
            ---
            helmfiles: [{path: nested.yaml, values: [{given: [x]}]}]
            ",
        )
        .file("base.yaml", "values: [{sparse: [1, 2], kept: 1}]\nenvironments: {default: {values: [{base: 1}]}}")
        .file("nested.yaml", "environments: {default: {values: [{given: [1, 2], own: 2}]}}")
        .file("more.yaml", "list: [9]\n");
    for flags in ["", "--state-values-set sparse[0]=7,a.b=null", "--state-values-file more.yaml"] {
        same_output(&project, &format!("{flags} print-env")).succeeds();
    }
    same_output(&project, "print-env --output json").succeeds();
}

#[test]
fn each_part_and_base_sees_the_values_before_it() {
    let project = Project::new()
        .file(
            "helmfile.yaml.gotmpl",
            "
            bases: [common/environments.yaml.gotmpl]
            ---
            bases: [common/derived.yaml.gotmpl]
            ---
            releases:
              - {name: web, chart: ./charts/note, values: [{{ toJson .Values }}]}
            ",
        )
        .file(
            "common/environments.yaml.gotmpl",
            "environments: { {{ .Environment.Name }}: {values: [seen.yaml.gotmpl]}}",
        )
        .file("common/derived.yaml.gotmpl", "values: [{known: {{ keys .Values | sortAlpha | toJson }} }]")
        .file("seen.yaml.gotmpl", "all: {{ toJson . | quote }}");
    same_releases(&project, "-e staging --state-values-set given=1").succeeds();
}

#[test]
fn release_fields_are_templates_that_see_each_other() {
    let project = Project::new()
        .file(
            "helmfile.yaml",
            r#"
            values: [{wanted: true, size: 3}]
            commonLabels: {of: "{{ .Release.Name }}"}
            defaultInherit: app
            templates:
              app:
                chart: "./charts/{{ .Release.Labels.kind }}"
                namespace: "{{ .Release.Name }}-space"
                labels: {kind: note, context: "{{ .Release.KubeContext }}"}
                installedTemplate: "{{ .Values.wanted }}"
                valuesTemplate: [{size: "{{ .Values.size }}"}]
                setTemplate: [{name: "{{ .Release.Name }}", values: ["{{ .Values.size }}", 1.10]}]
                values: [release.yaml.gotmpl]
            releases:
              - {name: a, version: 1.10, set: [{name: raw, value: "{{ x }}"}, {name: empty, value: ""}]}
              - {name: b, needs: ["{{ `a-space` }}/a"], inherit: [{template: app, except: [values]}]}
            "#,
        )
        .file("release.yaml.gotmpl", "all: {{ toJson . | quote }}");
    for flags in ["", "--kube-context blue", "--chart ./charts/../charts/note"] {
        same_releases(&project, flags).succeeds();
    }
}

#[test]
fn settings_over_a_template_agree() {
    let project = Project::new().file(
        "helmfile.yaml",
        "
        templates:
          base: {chart: ./charts/note, timeout: 60, installed: false, wait: true}
          slow: {inherit: [{template: base}], timeout: 600}
        releases:
          - {name: a, inherit: [{template: base}]}
          - {name: b, inherit: [{template: slow}], installed: true}
        ",
    );
    same_releases(&project, "").stderr_lacks("warning");
}

#[test]
fn an_override_stays_with_its_release_where_helmfile_passes_it_on() {
    let helmfile = |first: &str| {
        format!(
            "
            templates:
              base: &base
                {{chart: ./charts/note, timeout: 60, installed: false, waitTemplate: 'false', cascade: orphan,
                 labels: {{a: b}}, values: [{{a: b}}], set: [{{name: a, value: b}}]}}
              slow: {{inherit: [{{template: base}}], timeout: 600}}
            releases:
              {first}
              - {{name: y, inherit: [{{template: base}}]}}
              - {{name: z, <<: *base}}
            "
        )
    };
    let project = Project::new().file("helmfile.yaml", &helmfile(""));
    let untouched = releases(project.helmfile("build --embed-values").succeeds());
    let overrides = "installed: true, waitTemplate: 'true', cascade: foreground, labels: {a: c}, values: [{a: c}], \
                     set: [{name: a, value: c}]";
    for link in ["inherit: [{template: base}]", "inherit: [{template: slow}]", "<<: *base"] {
        project.write("helmfile.yaml", &helmfile(&format!("- {{name: a, {link}, {overrides}}}")));
        let built = releases(project.rrun("build --embed-values").succeeds().stderr_is(""));
        assert_eq!(built[0]["installed"], true, "{link}");
        assert_eq!(built[1..], untouched, "{link}");
    }
}

#[test]
fn what_a_values_file_changes_in_values_shows_in_the_next() {
    let project = Project::new()
        .file(
            "helmfile.yaml",
            "
            values: [{shared: {a: 1}, list: [{a: 1}]}]
            releases: [{name: web, chart: ./charts/note, values: [first.yaml.gotmpl, second.yaml.gotmpl]}]
            ",
        )
        .file(
            "first.yaml.gotmpl",
            r#"{{ $_ := mergeOverwrite .Values.shared (dict "b" 2) }}{{ $_ := set (first .Values.list) "c" 3 }}"#,
        )
        .file("second.yaml.gotmpl", "text: {{ toJson .Values | quote }}");
    same_output(&project, "template").stdout_has(r#"\"b\":2"#).stdout_has(r#"\"c\":3"#);
}

#[test]
fn values_files_are_read_as_go_reads_them() {
    let scalars =
        "a: yes\nb: 0755\nc: 1_000\nd: 1.10\ne: 2024-01-02\nf: ._5\ng: ! 12\n80: top\nh: {80: inner}\n";
    let only_go = "# one\n\t# two\na: \"it\\'s\"\nb: [x:]\n";
    for text in [scalars, only_go, "", "a: 1\n---\n# none\n", "\u{feff}a: |\r\n  x\r\n"] {
        same_releases(&with_values_file(text), "").succeeds();
    }
}

#[test]
fn a_line_that_go_drops_from_a_values_file_is_pointed_out() {
    same_releases(&with_values_file("  a: 1\nb: 2\n"), "")
        .stderr_has("the document has ended before this line");
}

#[test]
fn patterns_are_those_of_go() {
    let release = |name: &str| format!("releases: [{{name: {name}, chart: repo/chart}}]");
    let project = Project::new()
        .file("helmfile.yaml", r#"helmfiles: ["teams/**/h**.yaml", "[^a].yaml"]"#)
        .file("teams/h.yaml", &release("too-high"))
        .file("teams/one/h.yaml", &release("one"))
        .file("teams/one/two/h.yaml", &release("too-deep"))
        .file("a.yaml", &release("a"))
        .file("b.yaml", &release("b"));
    same_output(&project, "list").stdout_has("name:one").stdout_has("name:b");
}

#[test]
fn a_wrong_missing_file_handler_matters_only_once_a_file_is_missing() {
    let project = with_values_file("a: 1").file(
        "helmfile.yaml",
        "releases: [{name: web, chart: ./charts/note, missingFileHandler: warn, values: [values.yaml]}]",
    );
    same_releases(&project, "").succeeds();
    std::fs::remove_file(project.path("values.yaml")).unwrap();
    project.helmfile("template").fails();
    project.rrun("template").fails().stderr_has("did you mean `Warn`?");
}

#[test]
fn selectors_and_conditions_choose_the_same_releases() {
    let pair = |a: &str, b: &str| {
        format!(
            "releases: [{{name: {a}, chart: r/c, labels: {{t: 1}}}}, {{name: {b}, chart: r/c, labels: {{t: 2}}}}]"
        )
    };
    let project = Project::new()
        .file(
            "helmfile.yaml",
            "
            values: [{extra: {enabled: false}}]
            helmfiles: [{path: own.yaml, selectors: [t=1]}, {path: all.yaml, selectors: []}, plain.yaml]
            releases: [{name: extra, chart: r/c, version: '>=1 <2', condition: extra.enabled, labels: {t: 1}}]
            ",
        )
        .file("own.yaml", &pair("a", "b"))
        .file("all.yaml", &pair("c", "d"))
        .file("plain.yaml", &pair("e", "f"));
    for arguments in ["list", "list --output json", "-l t=2 list", "-l t=1,name!=e -l name=f -n x list"] {
        same_output(&project, arguments).succeeds();
    }
}

#[test]
fn the_locals_of_an_hcl_file_can_be_taken_whole() {
    let project = Project::new()
        .file("helmfile.yaml", "environments: {default: {values: [values.hcl]}}")
        .file("values.hcl", "locals {\n  a = \"one\"\n}\nvalues {\n  all = local\n}\n");
    same_output(&project, "print-env").stdout_has("a: one");
}
