//! A slip is reported at its true line, with what to write instead.

use crate::harness::Project;

/// Puts `line` at line 9, after a `---` and after a template whose output is longer than itself.
#[track_caller]
fn assert_reported(line: &str, problem: &str, advice: &str) {
    for (name, comment) in [("helmfile.yaml", "# é"), ("helmfile.yaml.gotmpl", "{{ repeat 5 \"# é\\n\" }}")]
    {
        let text = format!(
            "environments:\n  default: {{}}\n---\n{comment}\nreleases:\n  - name: a\n    chart: ./charts/note\n\n{line}\n"
        );
        let run = Project::new().bytes(name, text.replace('\n', "\r\n")).rrun("list");
        run.fails().stderr_has(problem).stderr_has(&format!("--> {name}:9:")).stderr_has(advice);
    }
}

#[test]
fn a_misspelt_key() {
    assert_reported("    namspace: x", "unknown key `namspace`", "did you mean `namespace`?");
    assert_reported("helmDefault: {}", "unknown key `helmDefault`", "did you mean `helmDefaults`?");
}

#[test]
fn a_wrong_type() {
    assert_reported("    wait: ture", "`wait` must be true or false", "did you mean `true`?");
    assert_reported("    timeout: 5m", "`timeout` must be a whole number", "it counts seconds: write 300");
    assert_reported("    historyMax: '3'", "must be a whole number", "write 3 without quotes");
    assert_reported("    needs: b", "`needs` must be a list", "put it in [ ]");
    assert_reported("    version: [1]", "`version` must be text", "quote a text that begins with `[`");
}

#[test]
fn a_tab() {
    assert_reported("\twait: true", "invalid YAML", "indented with a tab; YAML needs spaces");
}

#[test]
fn a_repeated_key() {
    assert_reported("    chart: other", "the key `chart` appears twice", "first here");
}

#[test]
fn a_no_break_space() {
    assert_reported("    needs: -\u{a0}b", "`needs` must be a list", "line 9 holds a no-break space");
}

#[test]
fn a_space_after_a_separator() {
    let text = "environments: {default: {values: [{a: b}]}}\n--- \nreleases: [{name: {{ .Values.a }} }]";
    let run = Project::new().file("helmfile.yaml.gotmpl", text).rrun("list");
    run.fails().stderr_has("helmfile.yaml.gotmpl:2:").stderr_has("this line does not start a new part");
}

#[test]
fn a_slip_in_a_values_file_names_that_file() {
    let project = Project::new()
        .file("helmfile.yaml", "releases: [{name: a, chart: ./charts/note, values: [values.yaml]}]")
        .file("values.yaml", "---\nimage:\n\ttag: 1\n");
    project.rrun("template").fails().stderr_has("--> values.yaml:3:").stderr_has("indented with a tab");
}

#[test]
fn a_slip_in_a_script_names_the_line_of_the_key() {
    let script = "\u{feff}// é\r\nrelease(#{\r\n  name: \"a\",\r\n  chrat: \"./charts/note\",\r\n});";
    let run = Project::new().bytes("deploy.rhai", script).rrun("deploy.rhai list");
    run.fails().stderr_has("--> deploy.rhai:4:").stderr_has("did you mean `chart`?");
}
