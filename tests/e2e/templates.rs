//! What Go templates do with the real process: its variables and its commands.

use crate::harness::Project;

fn naming(template: &str) -> Project {
    let state = format!("releases:\n  - chart: repo/chart\n    name: {template}\n");
    Project::new().file("helmfile.yaml.gotmpl", &state).file("name.txt", "web")
}

#[test]
fn either_variable_turns_off_files_and_commands() {
    for variable in ["HELMFILE_DISABLE_INSECURE_FEATURES", "HELMFILE_DISABLE_INSECURE_TEMPLATE_FUNCTIONS"] {
        for call in [r#"readFile "name.txt""#, r#"exec "cat" (list "name.txt")"#] {
            let project = || naming(&format!("{{{{ {call} }}}}"));
            project().env(variable, "false").rrun("list").succeeds().stdout_has("web");
            project().env(variable, "1").rrun("list").fails().stderr_has(variable).stderr_has("gotmpl:3");
        }
    }
}

#[test]
fn bytes_pass_through_a_command_unchanged() {
    let project = naming(r#"{{ b64dec "/wA=" | exec "cat" (list) | printf "x%x" }}"#);
    project.rrun("list").succeeds().stdout_has("xff00");
}

#[test]
fn a_variable_sets_the_time_that_a_template_may_take() {
    let project = || naming("{{ range 9000000000000000000 }}{{ end }}");
    project().env("RRUN_TEMPLATE_TIMEOUT", "1").rrun("list").fails().stderr_has("still computing after 1 s");
    project()
        .env("RRUN_TEMPLATE_TIMEOUT", "soon")
        .rrun("list")
        .fails()
        .stderr_has("must be a number of seconds");
}
