//! Environment values in HCL.

use crate::harness::Project;

fn project() -> Project {
    Project::new()
        .file(
            "helmfile.yaml.gotmpl",
            r#"
        environments:
          default:
            values: [base.hcl, plain.yaml, shops.hcl]
        ---
        releases:
        {{- range .Values.shops }}
          - name: {{ .name }}
            chart: charts/note
            values: [{text: "{{ .host }} {{ .port }} {{ $.Values.limits }} {{ $.Values.tier }}"}]
        {{- end }}
    "#,
        )
        .file("plain.yaml", "{tier: yaml, limits: {disk: 3}}")
        .file("base.hcl", "values {\n  domain = \"example.com\"\n  limits = { cpu = 1, memory = 2000000 }\n}\n")
        .file(
            "shops.hcl",
            r#"
        locals {
          names = ["books", "tea"]
        }
        values {
          tier   = upper("hcl")
          limits = { cpu = 0.5 }
          shops  = [for i, name in local.names : { name = name, host = "${name}.${hv.domain}", port = 80 + i }]
        }
    "#,
        )
}

#[test]
fn hcl_values_mix_with_yaml_and_render_as_under_helmfile() {
    let project = project();
    let (ours, theirs) = (project.rrun("template"), project.helmfile("template"));
    let texts = |output: &str| -> Vec<String> {
        output.lines().filter(|line| line.contains("text:")).map(Into::into).collect()
    };
    ours.succeeds().stdout_has("tea.example.com 81 map[cpu:0.5 disk:3 memory:2e+06] HCL");
    assert_eq!(texts(&ours.stdout), texts(&theirs.succeeds().stdout));
}

#[test]
fn a_mistake_is_shown_in_its_hcl_file() {
    let project = project();
    project.write("base.hcl", "values {\n  domain = uper(\"a\")\n}\n");
    project.rrun("list").fails().stderr_has("`uper` is not supported").stderr_has("base.hcl:2");
}
