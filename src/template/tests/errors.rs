use super::{DATA, TEMPLATES, World, project, refusal, render};
use crate::diagnostic::Source;
use crate::template::Context;

fn assert_shows(template: &str, expected: &[&str]) {
    let shown = refusal(template);
    assert!(expected.iter().all(|part| shown.contains(part)), "{shown}");
}

#[test]
fn a_missing_key_is_underlined_and_a_close_one_is_offered() {
    let expected = r#"error: `.Values` has no key `bug`
 --> f.gotmpl:2:15
  |
2 | b: {{ .Values.bug.x }}
  |               ^^^
  |
  = help: did you mean `big`?
  = help: if the key is optional, write `.Values | get "bug" DEFAULT`"#;
    assert_eq!(refusal("a: 1\nb: {{ .Values.bug.x }}\n"), expected);
}

#[test]
fn each_mistake_names_its_line_and_column() {
    for (template, place, words) in [
        ("a\n{{ toYamll 1 }}", "2:4", "did you mean `toYaml`?"),
        ("{{ lookup }}", "1:4", "Helm's charts have that function"),
        ("a\n  {{ if true }}\nb\n", "2:6", "`if` is never closed"),
        ("{{ end }}", "1:4", "closes nothing"),
        ("é {{ .Values.s", "1:3", "never closed with `}}`"),
        ("{{ .Values.my-key }}", "1:14", "index .Values \"my-key\""),
        ("{{ $name := 1 }}{{ $nam }}", "1:20", "did you mean `$name`?"),
        ("{{ indent (add 1 1) \"a\" }}", "1:11", "convert it with `int`"),
        ("{{ .Values.m | nindent 2 }}", "1:16", "convert it with `toYaml`"),
        ("{{ trim }}", "1:4", "`trim` takes 1 argument, but is given 0"),
        ("{{ range .Values.l }}{{ .Values }}{{ end }}", "1:26", "write `$.Values`"),
        ("{{ .Release.name }}", "1:13", "did you mean `Name`?"),
        ("{{ required \"set the host\" .Values.e }}", "1:4", "error: set the host"),
        ("{{ readFile \"notes.txt\" }}", "1:4", "did you mean `note.txt`?"),
        ("{{ include \"greet\" . }}{{ include \"gret\" . }}", "1:27", "did you mean `greet`?"),
        ("a: {{ b64dec \"/w==\" }}", "1:7", "not UTF-8"),
    ] {
        assert_shows(template, &[&format!("f.gotmpl:{place}\n"), words]);
    }
}

#[test]
fn an_error_in_a_partial_shows_its_file_and_the_call() {
    assert_shows(
        "\n{{ include \"port\" .Values }}",
        &["_helpers.tpl:2:24", "f.gotmpl:2:4", "called from here"],
    );
}

#[test]
fn an_error_in_a_text_given_to_tpl_shows_the_call_and_the_text() {
    let template = "\n{{ tpl (print \"a\\n{\" \"{ .Values.nope }}\") . }}";
    assert_eq!(render(template).unwrap_err().span().unwrap().to_string(), "f.gotmpl:2");
    assert_shows(template, &["2 | {{ .Values.nope }}"]);
}

#[test]
fn an_error_in_a_file_that_was_read_names_that_file() {
    assert_shows("{{ tpl (readFile \"folder/b.txt\") 1 }}", &["folder/b.txt:2:8", "f.gotmpl:1:4"]);
    assert_shows("{{ readFile \"folder/b.txt\" | fromYaml }}", &["folder/b.txt:2", "f.gotmpl:1:30"]);
}

#[test]
fn an_error_in_a_field_is_found_inside_its_quotes() {
    let source = Source::new("f.yaml", "a: 1\nname: 'x-{{ .Release.Nam }}'\n");
    let context = Context { data: &DATA, dir: &project(), host: &World::default() };
    let error = TEMPLATES.render_text("x-{{ .Release.Nam }}", &source.span(11..33), &context).unwrap_err();
    assert_eq!(error.span().unwrap().text(), "Nam");
}
