//! The REPL with a stuck release, and with no key.

use super::project;
use crate::harness::{Helm, Project, eventually};
use crate::repl::piped;
use crate::secrets::encrypted;

#[test]
fn events_and_the_diagnosis_say_what_is_wrong() {
    let project = project(Helm::V4, "");
    project.rrun("apply --set fail=image").succeeds();
    eventually("the pods fail", || project.rrun("status --output table").code == Some(1));
    let run = piped(&project, "repl", "diagnose(\"api\")\n:use api\nkube.list(\"events\")\n");
    run.succeeds()
        .stdout_has("Deployment/api: cannot pull the image `app:1`")
        .stdout_has("revision 1 is deployed\n");
    assert!(
        lazy_regex::regex_is_match!(
            r#"Warning +Failed +Pod/api-\S+ +\d+ +Failed to pull image "app:1""#,
            &run.stdout
        ),
        "{run}"
    );
}

#[test]
fn it_opens_without_the_key_and_decrypts_once_a_value_is_asked_for() {
    let helmfile = r#"
        environments: {default: {secrets: [env.yaml]}}
        ---
        releases: [{name: a, namespace: $NS, chart: ./charts/note, values: [{text: "{{ .Values.db.token }}"}], secrets: [a.yaml]}]
    "#;
    let project = Project::new()
        .cluster()
        .file("helmfile.yaml.gotmpl", helmfile)
        .file("env.yaml", "db: {token: x9-env}")
        .file("a.yaml", "more: x9-own");
    let project = encrypted(project, &["env.yaml", "a.yaml"]);
    project.rrun("apply").succeeds();
    let project = project.env("SOPS_AGE_KEY_FILE", "late.txt");
    let run = piped(&project, "repl", "releases()[0].name\ndeployed(\"a\").values\ndiagnose(\"a\")\n");
    run.succeeds().stderr_has("cannot be decrypted, and stand as `(encrypted)`");
    run.stdout_is("a\nmore: (hidden)\ntext: (hidden)\nrevision 1 is deployed, and all of it is ready\n");
    for input in ["values(\"a\")", "rendered(\"a\")", "diff()"] {
        piped(&project, "repl", input).fails().stdout_is("").stderr_has("cannot decrypt env.yaml");
    }
    piped(&project, "repl --write", "1").fails().stdout_is("").stderr_has("cannot decrypt env.yaml");

    let input = r#"(echo 1; until [ -s out ]; do sleep 0.1; done; cp "$HOME/age.txt" late.txt; echo 'values("a").text.len()')"#;
    project.write("late.sh", &format!("{input} | {} repl > out", crate::harness::RRUN));
    project.tool("sh", "late.sh").succeeds();
    assert_eq!(project.read("out"), "1\n6\n");

    project.helm_cli("upgrade a charts/note -n $NS --reuse-values").succeeds();
    let run = piped(&project.env("SOPS_AGE_KEY_FILE", "absent"), "repl", "deployed(\"a\")");
    run.succeeds().stdout_lacks("x9-").stderr_has("without its values and objects");
}
