//! Which environment a nested helmfile gets, and with which values.

use crate::harness::{Project, Run};

const PARENT: &str = "
    environments:
      staging:
        kubeContext: east
        values: [{a: parent, b: parent, c: parent, d: parent}]
    ---
    helmfiles:
      - child.yaml.gotmpl
";

/// A release whose name shows the environment, and whose chart shows its values.
const SHOWS_VALUES: &str = r#"releases:
  - name: in-{{ .Environment.Name }}
    namespace: web
    chart: ./{{ range $key, $value := .Values }}{{ $key }}={{ $value }},{{ end }}
"#;

/// `head` is what the nested file says before its release.
fn family(head: &str) -> Project {
    Project::new()
        .file("helmfile.yaml", PARENT)
        .file("child.yaml.gotmpl", &format!("{head}\n---\n{SHOWS_VALUES}"))
}

fn with_policy(project: &Project, policy: &str, arguments: &str) -> Run {
    project.script(&format!("environment_policy({policy});\nhelmfile();"), &format!("-e staging {arguments}"))
}

#[test]
fn the_flag_decides_about_a_file_that_lacks_the_environment() {
    let project = family("environments: {production: {}}");
    let list = |flag: &str| project.rrun(&format!("-e staging list --allow-no-matching-release {flag}"));
    list("").succeeds().stdout_lacks("in-staging").stderr_is(
        "
        warning: child.yaml.gotmpl is left out: it has no environment `staging`
         --> helmfile.yaml:7:5
          |
        7 |   - child.yaml.gotmpl
          |     ^^^^^^^^^^^^^^^^^
          |
          = note: it declares: production
          = help: declare `staging` in it, or pass --missing-environment inherit to give it its parent's values
        ",
    );
    let run = list("--missing-environment skip");
    run.succeeds()
        .stdout_lacks("in-staging")
        .stderr_is("leaving out child.yaml.gotmpl in the environment `staging`\n");
    list("--missing-environment fail").fails().stderr_has("child.yaml.gotmpl has no environment `staging`");
    list("--missing-environment inherit").succeeds().stdout_has("in-staging").stderr_is("");
    with_policy(&project, r#"|file| "fail""#, "list --missing-environment inherit").succeeds();
}

#[test]
fn inherited_values_beat_only_the_childs_defaults() {
    let project = family(
        "values: [{a: child, z: child}]\nenvironments: {staging: {values: [{b: own, c: own, d: own}]}}",
    );
    let entry = "- {path: child.yaml.gotmpl, values: [{c: entry, d: entry}]}";
    project.write("helmfile.yaml", &PARENT.replace("- child.yaml.gotmpl", entry));
    let run = with_policy(&project, r#"#{ all: true }, |file| "inherit""#, "list --state-values-set d=flag");
    run.succeeds().stdout_has("./a=parent,b=own,c=entry,d=flag,z=child,");
    with_policy(&project, r#"#{ all: true }, |file| "own""#, "list")
        .stdout_has("./a=child,b=own,c=entry,d=entry,z=child,");
}

#[test]
fn values_and_context_pass_through_every_level_unless_a_file_has_its_own() {
    let project = family("values: [{z: middle}]\nhelmfiles: [inner.yaml.gotmpl, elsewhere.yaml]")
        .file("inner.yaml.gotmpl", &SHOWS_VALUES.replace("in-", "inner-"))
        .file(
            "elsewhere.yaml",
            "helmDefaults: {kubeContext: west}\nreleases: [{name: far, namespace: web, chart: ./x}]",
        );
    let run = project.rrun("-e staging list -l name=inner-staging --missing-environment inherit");
    run.succeeds().stdout_has("./a=parent,b=parent,c=parent,d=parent,z=middle,");
    let script = "helmfile(); print(releases().map(|r| `${r.name} ${r.kubeContext}`));";
    let run = project.script(script, "-e staging list --missing-environment inherit");
    run.succeeds().stderr_is("[\"inner-staging east\", \"far west\", \"in-staging east\"]\n");
}

#[test]
fn a_policy_is_told_about_the_file_and_has_every_answer() {
    let project = family("environments: {production: {values: [{a: production, b: production}]}}");
    let run = with_policy(&project, r#"|file| { print(to_json(file)); "inherit" }"#, "list");
    run.succeeds().stdout_has("in-staging").stdout_has("./a=parent,").stderr_is(concat!(
        r#"{"declared":["production"],"environment":"staging","parent":"helmfile.yaml","#,
        r#""parent_values":{"a":"parent","b":"parent","c":"parent","d":"parent"},"path":"child.yaml.gotmpl"}"#,
        "\n"
    ));
    let run =
        with_policy(&project, r#"|file| #{ environment: "production", values: #{ b: "policy" } }"#, "list");
    run.succeeds().stdout_has("in-production").stdout_has("./a=production,b=policy,\n");
    with_policy(&project, r#"|file| "skip""#, "list").exits(3).stderr_has("leaving out child.yaml.gotmpl");
    for (answer, error) in [
        (r#""fail""#, "child.yaml.gotmpl has no environment `staging`"),
        (r#""inhert""#, "did you mean `inherit`?"),
        (r#"#{ environment: "prodution" }"#, "did you mean `production`?"),
        (r#"#{ value: #{} }"#, "unknown key `value`"),
    ] {
        with_policy(&project, &format!("|file| {answer}"), "list").fails().stderr_has(error);
    }
    let run = project.script(r#"helmfile(); environment_policy(|file| "skip");"#, "-e staging list");
    run.fails().stderr_has("call `environment_policy` before `helmfile`");
}

#[test]
fn environments_that_come_from_bases_or_templates_count_as_declared() {
    let refuses = r#"|file| { throw `asked about ${file.declared}` }"#;
    let project = family("bases: [environments.yaml]")
        .file("environments.yaml", "environments: {staging: {values: [{a: base}]}}");
    with_policy(&project, refuses, "list").succeeds().stdout_has("./a=base,\n");

    // This one can be read only with its parent's values.
    let project = family("environments: { {{ .Values.a }}-only: {} }");
    with_policy(&project, refuses, "list").fails().stderr_has("asked about [\"parent-only\"]");
    with_policy(&project, r#"|file| "inherit""#, "list").succeeds().stdout_has("./a=parent,");
}

#[test]
fn loading_a_file_again_to_inherit_does_not_repeat_its_commands() {
    let count = r#"{{ exec "sh" (list "-c" "echo ran >> log; printf once") }}"#;
    for head in
        [format!("values: [{{z: {count} }}]"), format!("values: [{{z: {count}, y: {{{{ .Values.a }}}} }}]")]
    {
        let project = family(&head);
        project.rrun("-e staging list --missing-environment inherit").succeeds().stdout_has("z=once,");
        assert_eq!(project.read("log"), "ran\n");
    }
}

#[test]
fn an_environment_that_nothing_declares_is_an_error_that_lists_the_known_ones() {
    let project = family("environments: {production: {}}");
    // Without the flag, the nested file is never reached.
    for (flag, known) in
        [("", "default, staging"), ("--missing-environment inherit", "default, production, staging")]
    {
        project.rrun(&format!("-e stagin list {flag}")).fails().stderr_in_order(&[
            "the environment `stagin` is not declared",
            &format!("the known environments are: {known}"),
            "did you mean `staging`?",
        ]);
    }
    project.rrun("list").succeeds().stdout_has("in-default");
    let script =
        r#"environments(#{ preview: #{ a: "script" } }); environment_policy(|file| "inherit"); helmfile();"#;
    project.script(script, "-e preview list").succeeds().stdout_has("in-preview").stdout_has("./a=script,");
}
