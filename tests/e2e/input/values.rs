//! Every line, document and digit of the values reaches the chart, or the run stops.

use crate::harness::Project;

fn release(values: &str) -> String {
    format!("releases: [{{name: a, chart: ./charts/note, {values}}}]")
}

fn in_environment(values: &str) -> String {
    format!(
        "environments: {{default: {{values: [{values}]}}}}\n---\n{}",
        release("values: [text.yaml.gotmpl]")
    )
}

#[test]
fn dedented_lines_stop_the_run_at_their_line() {
    let project = Project::new()
        .file("slip.yaml", " name: x\ntext: large\n")
        .file("text.yaml.gotmpl", "text: small")
        .file("read.yaml.gotmpl", r#"{{ readFile "slip.yaml" | fromYaml | toYaml }}"#);
    for (helmfile, flags) in [
        (release("values: [slip.yaml]"), ""),
        (release("values: [read.yaml.gotmpl]"), ""),
        (release(""), "--values slip.yaml"),
        (release(""), "--state-values-file slip.yaml"),
        (in_environment("slip.yaml"), ""),
    ] {
        project.write("helmfile.yaml", &helmfile);
        for command in ["template", "write-values"] {
            let run = project.rrun(&format!("{command} {flags}"));
            run.fails().stderr_has("the document has ended before this line").stderr_has("slip.yaml:2");
        }
    }
    project.rrun("list").succeeds().stderr_has("warning: invalid YAML: the document has ended");
}

const TWO_DOCUMENTS: [(&str, &str); 3] =
    [("", "--values two.yaml"), ("values: [late.yaml]", ""), ("values: [two.yaml]", "")];

fn with_two_documents(project: Project) -> Project {
    project
        .file("two.yaml", "text: small\nmap: {a: 1}\n---\ntext: large\nmap: {b: 2}\n")
        .file("late.yaml", "---\n# none\n---\ntext: ref+echo://large\n")
}

#[test]
fn every_document_of_a_releases_values_counts_with_helm_4() {
    let project = with_two_documents(Project::new());
    for (values, flags) in TWO_DOCUMENTS {
        project.write("helmfile.yaml", &release(values));
        project.rrun(&format!("template {flags}")).succeeds().stdout_has(r#"text: "large""#);
    }
    project.rrun("write-values --output-file-template out.yaml").succeeds();
    assert_eq!(project.read("out.yaml"), "map:\n  a: 1\n  b: 2\ntext: large\n");
    project.rrun("explain a text").succeeds().stdout_has("two.yaml:4");
}

#[test]
fn a_later_document_that_helm_3_would_ignore_stops_a_deployment() {
    const IGNORED: &str = "Helm 3 ignores this later document";
    let project = with_two_documents(Project::new().helm3().cluster());
    for (values, flags) in TWO_DOCUMENTS {
        project.write("helmfile.yaml", &release(values));
        project.rrun(&format!("template {flags}")).succeeds().stderr_has(IGNORED).stdout_lacks("large");
        project.rrun(&format!("sync {flags}")).fails().stderr_has(IGNORED);
    }
    project.write("two.yaml", "text: small\n---\ntext: small\n");
    assert_eq!(project.rrun("template").succeeds().stderr, "");
}

#[test]
fn a_later_document_of_an_environments_values_stops_the_run_unless_it_changes_nothing() {
    let project = Project::new()
        .file("helmfile.yaml", &in_environment("two.yaml"))
        .file("text.yaml.gotmpl", "text: {{ .Values.size }}")
        .file("two.yaml", "size: small\n---\nsize: large\n");
    project
        .rrun("template")
        .fails()
        .stderr_has("Helmfile ignores this later document")
        .stderr_has("two.yaml:2");
    project.rrun("list").succeeds().stderr_has("warning: Helmfile ignores this later document");
    project.write("two.yaml", "---\nsize: small\n---\nsize: small\n---\n# the end\n");
    project.rrun("template").succeeds().stdout_has(r#"text: "small""#);
}

#[test]
fn a_long_number_keeps_its_digits_in_templates_and_scripts() {
    let project = Project::new();
    for digits in ["9007199254740993", "12345678901234567891", "-123456789012345678901234567890"] {
        let expected = format!(r#"text: "{digits}""#);
        project.write("helmfile.yaml", &in_environment(&format!("{{id: {digits}}}")));
        for action in [
            ".Values.id",
            "toYaml .Values.id | trim",
            "toJson .Values.id | fromJson",
            r#"printf "%d" .Values.id"#,
        ] {
            project.write("text.yaml.gotmpl", &format!("text: {{{{ {action} | quote }}}}"));
            project.rrun("template").succeeds().stdout_has(&expected);
        }
        let script = format!(
            r#"let id = from_yaml("{digits}");
            release(#{{ name: "b", chart: "./charts/note", values: [#{{ text: `${{id}}` }}] }});"#
        );
        project.script(&script, "template").succeeds().stdout_has(&expected);
    }
    project.write("text.yaml.gotmpl", "text: {{ add1 .Values.id }}");
    project.rrun("template").fails().stderr_has("a number that fits in an int64");
    project.script("let id = 12345678901234567891;", "list").fails().stderr_has("does not fit in 64 bits");
    project.write("id.hcl", "values {\n  id = 9007199254740993\n}\n");
    project.write("helmfile.yaml", &in_environment("id.hcl"));
    project.rrun("template").fails().stderr_has("the number 9007199254740993 would lose digits");
}

#[test]
fn a_number_that_helm_would_round_stops_the_run() {
    let project = Project::new();
    for digits in ["9007199254740993", "12345678901234567891", "123456789012345678901234567890"] {
        project.write("id.yaml", &format!("text: {digits}"));
        for values in ["values: [id.yaml]".to_owned(), format!("values: [{{list: [{digits}]}}]")] {
            project.write("helmfile.yaml", &release(&values));
            project
                .rrun("template")
                .fails()
                .stderr_has(&format!("the number {digits} has more digits than Helm"));
        }
        project.write("helmfile.yaml", &release(&format!("set: [{{name: text, value: {digits}}}]")));
        project.rrun("template").succeeds().stdout_has(&format!(r#"text: "{digits}""#));
    }
    project.write(
        "helmfile.yaml",
        &release("values: [{a: 9007199254740992, b: 10000000000000000000, c: 1e30}]"),
    );
    project.rrun("template").succeeds();
}

#[test]
fn an_empty_set_value_counts_unless_a_template_gave_it() {
    let project = Project::new().file("text.txt", "from a file");
    for (entry, expected) in [
        (r#"set: [{name: text, value: ""}]"#, "hello"),
        (r#"set: [{name: text, value: "{{ env "UNSET" }}"}]"#, "given"),
        ("setString: [{name: text, file: text.txt}]", "from a file"),
    ] {
        project.write("helmfile.yaml.gotmpl", &release(&format!("values: [{{text: given}}], {entry}")));
        project.rrun("template").succeeds().stdout_has(&format!(r#"text: "{expected}""#));
    }
}

#[test]
fn written_files_lose_no_values() {
    let project = Project::new().file(
        "helmfile.yaml",
        "releases: [{name: a, namespace: east, chart: ./charts/note}, {name: a, namespace: west, chart: ./charts/note}]",
    );
    for command in ["write-values", "template --output-dir out"] {
        project.rrun(command).fails().stderr_has("`east/a` and `west/a` would both be written to");
    }
    let late = |value| {
        format!(r#"release(#{{ name: "a", chart: "./charts/note", values: [|ctx| #{{ text: {value} }}] }});"#)
    };
    project.script(&late("1"), "build").fails().stderr_has("late values, for a");
    project
        .script(&late("#{}.get(\"absent\")"), "template")
        .fails()
        .stderr_has("the late value `text` is `()`");
}

#[test]
fn helm_diffs_three_way_setting_repairs_drift() {
    let project = Project::new()
        .cluster()
        .env("HELM_DIFF_THREE_WAY_MERGE", "true")
        .file("helmfile.yaml", &release("namespace: $NS"));
    project.rrun("apply").succeeds();
    project.kubectl(r#"patch configmap a -n $NS -p '{"data": {"text": "edited"}}'"#).succeeds();
    project.rrun("diff --detailed-exitcode --diff-args=--three-way-merge=false").succeeds();
    project.rrun("apply").succeeds();
    assert_eq!(project.note("a"), "hello");
}
