//! `secrets:` through real sops and age, and `ref+` references.

use crate::harness::{Project, for_each_helm};

/// Makes a key, and encrypts `files` in place.
pub fn encrypted(project: Project, files: &[&str]) -> Project {
    let key = project.home().join("age.txt");
    let made = project.tool("age-keygen", &format!("-o '{}'", key.display()));
    let recipient = made.succeeds().stderr.split_whitespace().last().unwrap();
    for file in files {
        project.tool("sops", &format!("--encrypt --in-place --age {recipient} {file}")).succeeds();
    }
    project.env("SOPS_AGE_KEY_FILE", key)
}

#[test]
fn secrets_of_releases_and_environments_are_deployed_and_never_shown_or_stored() {
    for_each_helm(|helm| {
        let helmfile = r#"
            environments:
              default:
                values: [{token: loses}]
                secrets: [env.yaml, env.hcl]
            ---
            releases:
              - {name: file, namespace: $NS, chart: charts/note, values: [{text: loses}], secrets: [app.yaml]}
              - name: env
                namespace: $NS
                chart: charts/note
                values: [{text: "{{ .Values.token }} {{ .Values.salt }}"}]
                hooks:
                  - events: [presync]
                    showlogs: true
                    command: sh
                    args: [-c, 'echo "said {{ .Values.token }}"; ! grep -rs "x9[-]" . "$TMPDIR" "$HOME"']
              - {name: set, namespace: $NS, chart: charts/note, set: [{name: text, value: "ref+sops://ref.yaml#/a"}]}
        "#;
        let project = Project::new()
            .helm(helm)
            .cluster()
            .file("helmfile.yaml.gotmpl", helmfile)
            .file("app.yaml", "text: x9-app")
            .file("env.yaml", "token: x9-env")
            .file("env.hcl", "values {\n  salt = \"x9-hcl\"\n}\n")
            .file("ref.yaml", "a: x9-ref");
        let project = encrypted(project, &["app.yaml", "env.yaml", "env.hcl", "ref.yaml"]);
        project
            .rrun("--debug sync")
            .succeeds()
            .stderr_has("said (hidden)")
            .stderr_lacks("x9-")
            .stdout_lacks("x9-");
        assert_eq!(
            ["file", "env", "set"].map(|name| project.note(name)),
            ["x9-app", "x9-env x9-hcl", "x9-ref"]
        );
    });
}

#[test]
fn errors_name_the_place_and_hide_the_secret() {
    let project = Project::new()
        .file("helmfile.yaml", "releases:\n  - name: a\n    chart: charts/note\n    secrets: [app.yaml]\n")
        .file(
            "charts/note/templates/note.yaml",
            r#"{{ fail (printf "bad %q %s" .Values.text (b64enc .Values.text)) }}"#,
        )
        .file("app.yaml", r#"text: x9-"quoted""#);
    project.rrun("template").fails().stderr_has("app.yaml is not encrypted").stderr_has("helmfile.yaml:4");
    let project = encrypted(project, &["app.yaml"]);
    project.rrun("template").fails().stderr_has(r#"bad "(hidden)" (hidden)"#);

    project.write(
        "helmfile.yaml.gotmpl",
        "environments: {default: {secrets: [app.yaml]}}\n---\nreleases: [ {{ .Values.text }}: }\n",
    );
    project.rrun("-f helmfile.yaml.gotmpl list").fails().stderr_has("(hidden)").stderr_lacks("x9-");

    let project = project.env("SOPS_AGE_KEY_FILE", "/dev/null");
    project
        .rrun("-f helmfile.yaml template")
        .fails()
        .stderr_has("cannot decrypt app.yaml")
        .stderr_has("SOPS_AGE_KEY_FILE");
}

#[test]
fn references_in_set_entries_get_the_types_that_helmfile_gives_them() {
    let helmfile = r#"
        releases:
          - name: a
            chart: charts/note
            set:
              - {name: port, value: "ref+file://source.yaml#/port"}
              - {name: account, value: "ref+echo://12345"}
              - {name: padded, value: "ref+echo://007"}
              - {name: list, values: ["ref+echo://a,b", "22", "ref+echo://true"]}
            setString: [{name: text, value: "ref+echo://5432"}]
    "#;
    let project = Project::new().file("helmfile.yaml", helmfile).file("source.yaml", "port: '5432'").file(
        "charts/note/templates/note.yaml",
        "all: {{ toJson .Values }}\nport: {{ kindOf .Values.port }}",
    );
    let theirs = project.helmfile("template");
    project.rrun("template").succeeds().stdout_has(theirs.succeeds().stdout.trim()).stdout_has("port: int64");
}

#[test]
fn a_helm_secrets_plugin_that_is_set_up_does_the_decrypting() {
    for_each_helm(|helm| {
        let project = Project::new()
            .helm(helm)
            .file("helmfile.yaml", "releases: [{name: a, chart: charts/note, secrets: [app.yaml]}]")
            .file("app.yaml", "text: in a vault")
            .env("HELM_SECRETS_BACKEND", "vals");
        project.rrun("template").fails().stderr_has("the backend `vals` needs the helm-secrets plugin");
        let plugins = project.path("plugins");
        let project = project
            .file(
                "plugins/secrets/plugin.yaml",
                "{name: secrets, version: 4.6.0, command: $HELM_PLUGIN_DIR/run}",
            )
            .executable("plugins/secrets/run", "#!/bin/sh\necho \"text: $1 ${2##*/}\"\n")
            .env("HELM_PLUGINS", plugins);
        project.rrun("template").succeeds().stdout_has(r#"text: "decrypt app.yaml""#);
    });
}

#[test]
fn the_references_of_all_releases_go_to_vals_in_one_batch() {
    let helmfile = r#"
        releases:
          - {name: a, chart: charts/note, values: [{text: "ref+vault://aa+ ref+echo://bb+ ref+file://c.txt"}]}
          - {name: b, chart: charts/note, values: [values.yaml]}
          - {name: c, chart: charts/note, set: [{name: text, value: "ref+vault://set"}]}
          - {name: d, chart: charts/note, values: [values.yaml.gotmpl]}
          - {name: left-out, chart: charts/note, values: [{text: "ref+vault://unselected"}]}
    "#;
    let project = Project::new()
        .file("sub/helmfile.yaml", &helmfile.replace("charts/", "../charts/"))
        .file("sub/c.txt", "c")
        .file("sub/values.yaml", "text: ref+vault://file")
        .file("sub/values.yaml.gotmpl", "text: ref+vault://of-{{ .Release.Name }}")
        .executable("own/vals", "#!/bin/sh\n{ tee -a asked; echo >>asked; } | sed 's|ref+vault://|got-|g'\n");
    let template = "-f sub/helmfile.yaml -l name!=left-out template";
    project.rrun(template).fails().stderr_has("needs the vals program").stderr_has("helmfile.yaml:2");
    let project = project.env("RRUN_TOOLS", "own");
    let run = project.rrun(template);
    for text in ["got-aa bb c", "got-file", "got-set", "got-of-d"] {
        run.succeeds().stdout_has(&format!("text: \"{text}\""));
    }
    let asked = project.read("sub/asked");
    assert!(asked.lines().count() == 1 && !asked.contains("unselected"), "{asked}");
}
