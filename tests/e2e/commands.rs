//! What came after the Helmfile that the tests run, and what is refused by name.

use crate::harness::Project;

const WEB: &str = "releases: [{name: web, chart: ./charts/note}]";

#[test]
fn a_nested_file_takes_what_its_entry_inherits() {
    let project = Project::new()
        .file(
            "helmfile.yaml",
            "
            environments: {staging: {values: [{text: parent, other: parent}]}}
            commonLabels: {team: platform, tier: parent}
            templates: {app: {chart: ./charts/note}}
            helmfiles: [{path: child.yaml.gotmpl, inherits: [environments, commonLabels, templates]}]
            ",
        )
        .file(
            "child.yaml.gotmpl",
            "
            environments: {staging: {values: [{other: child}]}}
            ---
            commonLabels: {tier: child}
            releases:
              - name: web
                inherit: [{template: app}]
                values: [{text: {{ .Values.text }}-{{ .Values.other }} }]
            ",
        );
    project.rrun("-e staging -l team=platform,tier=child template").succeeds().stdout_has("\"parent-child\"");
}

#[test]
fn a_condition_can_be_a_template_or_a_word() {
    let project = Project::new().file(
        "helmfile.yaml",
        r#"
        environments: {default: {defaults: [{wanted: a}], values: [{wanted: b}]}}
        ---
        releases:
          - {name: a, chart: ./charts/note, conditionTemplate: "{{ eq .Values.wanted .Release.Name }}"}
          - {name: b, chart: ./charts/note, conditionTemplate: "{{ eq .Values.wanted .Release.Name }}"}
          - {name: c, chart: ./charts/note, condition: "False"}
        "#,
    );
    let listed = project.rrun("list --output json").succeeds().json();
    assert_eq!([0, 1, 2].map(|index| listed[index]["enabled"] == true), [false, true, false]);
}

#[test]
fn newer_keys_and_flags_are_taken() {
    let project = Project::new().file(
        "helmfile.yaml",
        "
        llm: {model: any}
        helmDefaults: {templateArgs: [--set=text=given], helmStuckGrace: 30}
        releases: [{name: web, chart: ./charts/note, trackFailedLogs: true, set: [{name: l, values: [{a: 1}]}]}]
        ",
    );
    project.rrun("--repo-retries 3 template").succeeds().stdout_has("\"given\"");
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let project = Project::new().file("helmfile.yaml", WEB);
    project.rrun("doctor --llm-model x").fails().stderr_has("`doctor` is not supported");
    project.env("HELMFILE_GO_YAML_V3", "false").rrun("list").fails().stderr_has("HELMFILE_GO_YAML_V3=false");
}

#[test]
fn disabled_hooks_stop_a_run_that_has_any() {
    let hooks = "hooks: [{events: [prepare], command: touch, args: [ran]}]";
    let project = Project::new().env("HELMFILE_DISABLE_HOOKS", "1").file("helmfile.yaml", WEB);
    project.rrun("template").succeeds();
    for text in
        [format!("{hooks}\n{WEB}"), format!("releases: [{{name: web, chart: ./charts/note, {hooks}}}]")]
    {
        project.write("helmfile.yaml", &text);
        project.rrun("template").fails().stderr_has("hooks are disabled by HELMFILE_DISABLE_HOOKS");
        assert!(!project.path("ran").exists());
    }
}

#[test]
fn what_build_and_fetch_print_deploys_the_same() {
    let project = Project::new()
        .file("helmfile.yaml", "releases: [{name: web, chart: ./charts/note, values: [values.yaml.gotmpl]}]")
        .file("values.yaml.gotmpl", "text: {{ .Release.Name }}");
    let expected = project.rrun("template").succeeds().stdout_has("\"web\"").stdout.clone();
    project.write("built.yaml", &project.rrun("build --embed-values").succeeds().stdout);
    project.rrun("-f built.yaml template").succeeds().stdout_is(&expected);
    project.write("fetched.yaml", &project.rrun("fetch --output-dir out --write-output").succeeds().stdout);
    std::fs::remove_dir_all(project.path("charts")).unwrap();
    project.rrun("-f fetched.yaml template").succeeds().stdout_is(&expected);
}

#[test]
fn only_the_selected_releases_have_their_values_read() {
    let project = Project::new()
        .file(
            "helmfile.yaml",
            "releases: [{name: web, chart: ./charts/note}, {name: bad, chart: ./gone, values: [bad.yaml.gotmpl]}]",
        )
        .file("bad.yaml.gotmpl", r#"{{ exec "touch" (list "ran") }}{{ fail "read" }}"#);
    project.rrun("-l name=web build --embed-values").succeeds();
    project.rrun("-l name=web template").succeeds();
    assert!(!project.path("ran").exists());
}

#[test]
fn templates_that_inherit_each_other_many_times_over_are_refused() {
    let level =
        |n: usize| format!("  t{n}: {{inherit: [{}]}}\n", format!("{{template: t{}}}, ", n + 1).repeat(9));
    let templates: String = (0..14).map(level).collect();
    let text =
        format!("templates:\n{templates}  t14: {{}}\nreleases: [{{name: a, inherit: [{{template: t0}}]}}]");
    Project::new()
        .file("helmfile.yaml", &text)
        .rrun("list")
        .fails()
        .stderr_has("inherit from each other in a cycle");
}
