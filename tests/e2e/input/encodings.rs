//! How a file was saved, and where, makes no difference.

use crate::harness::Project;

/// One of each kind of file that rrun reads. Each leaves a word in the result.
const FILES: &[(&str, &str)] = &[
    (
        "deploy.rhai",
        "import \"./module\" as m;\nhelmfile();\nlet data = from_yaml(read_file(\"data.yaml\"));\n\
         release(#{ name: \"scripted\", chart: \"./note\", values: [#{ text: `${m::WORD}\n${data.word}` }] });\n",
    ),
    ("module.rhai", "// A comment.\nexport const WORD = \"módule\";\n"),
    ("data.yaml", "word: dáta\n"),
    (
        "helmfile.yaml.gotmpl",
        "bases: [base.yaml]\n---\nhelmfiles: [nested.yaml]\nreleases:\n\
         - {name: {{ .Values.name }}, chart: ./note, values: [values.yaml.gotmpl]}\n",
    ),
    ("base.yaml", "environments:\n  default:\n    values: [environment.yaml]\n"),
    ("environment.yaml", "name: rendered\nword: énvironment\n"),
    ("nested.yaml", "releases:\n- name: plain\n  chart: ./note\n  values:\n  - values.yaml\n"),
    ("values.yaml", "text: |-\n  twö\n  lines\n"),
    (
        "values.yaml.gotmpl",
        "text: |-\n  {{ .Values.word }}\n  {{ (readFile \"data.yaml\" | fromYaml).word }}\n",
    ),
];

fn assert_reads_well(folder: &str, save: impl Fn(&str) -> Vec<u8>) {
    let project = FILES
        .iter()
        .fold(Project::new(), |project, (name, text)| project.bytes(format!("{folder}/{name}"), save(text)));
    std::fs::rename(project.path("charts/note"), project.path(folder).join("note")).unwrap();
    let run = project.rrun(&format!("'{folder}/deploy.rhai' template"));
    let lines = run.succeeds().stdout.lines().filter_map(|line| line.strip_prefix("  text: "));
    let expected = [r#""twö\nlines""#, r#""énvironment\ndáta""#, r#""módule\ndáta""#];
    assert_eq!(lines.collect::<Vec<_>>(), expected, "{run}");
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn a_byte_order_mark_is_passed_over() {
    assert_reads_well("app", |text| format!("\u{feff}{text}").into());
}

#[test]
fn crlf_reads_as_a_line_feed() {
    assert_reads_well("app", |text| text.replace('\n', "\r\n").into());
}

#[test]
fn utf16_is_read_in_either_byte_order() {
    assert_reads_well("app", |text| utf16(text, u16::to_le_bytes));
    assert_reads_well("app", |text| utf16(text, u16::to_be_bytes));
}

#[test]
fn the_last_line_needs_no_line_feed() {
    assert_reads_well("app", |text| text.trim_end().into());
}

#[test]
fn a_folder_may_have_spaces_accents_and_punctuation_in_its_name() {
    assert_reads_well("Équipe été/a, b [1] $(x) {{y}} #2", |text| text.into());
}

#[test]
fn a_values_file_may_be_empty() {
    for nothing in ["", "\n", "\u{feff}", "# nothing yet\r\n", "---\n", "null"] {
        let helmfile = "environments: {default: {values: [v.yaml, v.gotmpl]}}\n---\n\
                        releases: [{name: a, chart: ./charts/note, values: [{text: kept}, v.yaml, v.gotmpl]}]";
        let project = Project::new().file("helmfile.yaml", helmfile);
        let project = project.bytes("v.yaml", nothing).bytes("v.gotmpl", nothing);
        project.rrun("template --state-values-file v.yaml").succeeds().stdout_has("text: \"kept\"");
    }
}

#[test]
fn a_legacy_encoding_is_refused_at_its_line() {
    let project = Project::new().bytes("helmfile.yaml", b"releases:\n- name: caf\xe9\n");
    project.rrun("list").fails().stderr_has("is not UTF-8 text").stderr_has("helmfile.yaml:2:");
}
