use super::{DATA, World, refusal, render, render_with};

fn assert_refused(templates: &[&str], reason: &str) {
    for template in templates {
        let shown = refusal(template);
        assert!(shown.contains(reason) && shown.contains("f.gotmpl:1"), "{template:.200}\n{shown:.2000}");
    }
}

#[test]
fn endless_recursion_is_refused() {
    let templates = [
        r#"{{ define "a" }}{{ template "a" . }}{{ end }}{{ template "a" . }}"#,
        r#"{{ define "a" }}{{ if 1 }}{{ (include "a" .) }}{{ end }}{{ end }}{{ include "a" . }}"#,
        r#"{{ $t := "{{ tpl . . }}" }}{{ tpl $t $t }}"#,
    ];
    assert_refused(&templates, "call each other without end");
}

#[test]
fn a_map_that_holds_itself_is_refused_wherever_it_is_walked() {
    let uses = ["$a", "toYaml $a", "toJson $a", "quote $a", "deepCopy $a", "merge $a $a", "deepEqual $a $b"];
    for action in uses.into_iter().chain(["expandSecretRefs $a", "dict $a 1", "printf \"%#v\" $a"]) {
        let start = r#"{{ $a := dict }}{{ $b := dict }}{{ $_ := set $a "k" $a }}{{ $_ := set $b "k" $b }}"#;
        assert_refused(&[&format!("{start}{{{{ {action} }}}}")], "holds itself");
    }
}

#[test]
fn huge_text_is_refused() {
    let templates = [
        r#"{{ repeat 9000000000000000000 "abc" }}"#,
        r#"{{ indent 9000000000000000000 "a" }}"#,
        r#"{{ randAlpha 9000000000 }}"#,
        r#"{{ $s := "x" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}"#,
        r#"{{ $s := repeat 100000 "a" }}{{ replace "a" $s $s }}"#,
        r#"{{ $s := repeat 100000 "a" }}{{ regexReplaceAll "" $s $s }}"#,
        r#"{{ $s := repeat 100000 "a" }}{{ range 100000 }}{{ $s }}{{ end }}"#,
        r#"{{ $l := repeat 100000 "a" }}{{ range 60 }}{{ $l = list $l $l }}{{ end }}{{ toJson $l }}"#,
    ];
    assert_refused(&templates, "more than 64 MiB of text");
}

#[test]
fn hoarding_memory_is_refused() {
    let templates = [
        "{{ until 9000000000000000000 }}",
        "{{ seq -9000000000000000000 9000000000000000000 }}",
        r#"{{ $l := list }}{{ range 999 }}{{ $l = append $l (repeat 50000000 "a") }}{{ end }}"#,
        r#"{{ define "a" }}{{ repeat 50000000 "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}"#,
    ];
    assert_refused(&templates, "more than 256 MiB of memory");
}

#[test]
fn an_endless_loop_is_refused_and_not_run_again() {
    let template = "{{ $_ := now }}{{ range 9000000000000000000 }}{{ end }}";
    assert_refused(&[template], "still computing after");
    let world = World::default();
    assert!(render_with(template, &DATA, &world).is_err());
    assert!(!world.is_impure.into_inner(), "it read the clock again");
}

#[test]
fn deep_nesting_is_refused() {
    let parentheses = format!("{{{{ {} }}}}", "(".repeat(100_000));
    assert_refused(&[&parentheses, &"{{ if 1 }}".repeat(100_000)], "nests more than 250 levels");
}

#[test]
fn a_very_deep_value_is_dropped_without_recursion() {
    assert_eq!(render("{{ $l := 1 }}{{ range 50000 }}{{ $l = list $l }}{{ end }}ok").unwrap(), "ok");
}
