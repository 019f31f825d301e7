use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{DATA, TEMPLATES, World, project, render, render_with};
use crate::diagnostic::Source;
use crate::template::{Context, Data, Templates, budget};
use crate::value::Value;

#[test]
fn rendered_text_leads_back_to_the_lines_of_its_part() {
    let source =
        Source::new("f", "first\n---\n{{- range 3 }}\nitem\n{{- end }}\n{{ toYaml .Values.l }}last\n");
    let context = Context { data: &DATA, dir: &project(), host: &World::default() };
    let rendered = TEMPLATES.render(&source.span(10..source.text.len()), &context).unwrap();
    let place = |word: &str| rendered.text.rfind(word).map(|at| rendered.span(at..at + word.len())).unwrap();
    assert_eq!(["item", "two", "last"].map(|word| place(word).to_string()), ["f:4", "f:6", "f:6"]);
    assert_eq!(place("last").written().text(), "last");
}

#[test]
fn a_change_to_values_lasts_one_render() {
    let show = "{{ .Values.m }} {{ .Values.maps }}";
    let change = r#"{{ $_ := set .Values.m.a "x" 9 }}{{ $_ := unset .Values.m "b" }}{{ $_ := set (index .Values.maps 0) "k" 0 }}"#;
    assert_eq!(render(&format!("{change}{show}")).unwrap(), "map[a:map[x:9]] [map[k:0] map[k:2]]");
    assert_eq!(render(show).unwrap(), "map[a:map[x:1] b:2] [map[k:1] map[k:2]]");
}

#[test]
fn values_that_a_render_does_not_use_are_not_copied() {
    // Copying either of these would take more memory than a render may have.
    let wide = Value::map((0..10_000).map(|number| (format!("k{number}"), Value::empty_map())));
    let map = Value::map((0..1000).map(|number| (format!("k{number}"), wide.clone())));
    let data = Data::Value(Value::map([("map", map), ("list", Value::list(vec![wide; 1000]))]));
    let template = r#"{{ $copy := deepCopy . }}{{ range .list }}{{ $_ := set .k1 "a" 1 }}{{ end }}
        {{- range .map }}{{ $_ := set . "new" (len .) }}{{ end }}{{ .map.k5.new }} {{ (last .list).k1 }} {{ (last $copy.list).k1 }}"#;
    assert_eq!(render_with(template, &data, &World::default()).unwrap().text, "10000 map[a:1] map[]");
}

#[test]
fn a_text_is_parsed_once() {
    let cache = Templates::default().cache;
    let [first, second] = [(); 2].map(|()| cache.parse("{{ 1 }}").ok().unwrap());
    assert!(Arc::ptr_eq(&first, &second));
}

#[test]
fn maps_that_hold_each_other_are_freed() {
    let template = r#"{{ $d := dict "text" (repeat 1000000 "x") }}{{ $_ := set $d "self" (list $d) }}ok"#;
    assert_eq!(render(template).unwrap(), "ok");
    assert!(budget::room(budget::MAX_HELD_BYTES).is_ok());
}

#[test]
fn the_caller_learns_of_clocks_and_randomness() {
    let is_impure = |template| {
        let world = World::default();
        render_with(template, &DATA, &world).unwrap();
        world.is_impure.load(Ordering::Relaxed)
    };
    let impure = ["{{ now }}", "{{ uuidv4 }}", "{{ date \"2006\" nil }}", "{{ genPrivateKey \"ecdsa\" }}"];
    assert_eq!(impure.map(is_impure), [true; 4]);
    assert_eq!(["{{ date \"2006\" 0 }}", "{{ if false }}{{ now }}{{ end }}"].map(is_impure), [false; 2]);
}

#[test]
fn a_hook_sees_its_error_as_go_shows_it() {
    let template =
        "{{ .Error }} {{ if .Error }}{{ .Error.Error | upper }}{{ else }}{{ eq .Error nil }}{{ end }}";
    let shown = |error| {
        let data = Data::Struct("event.event", vec![("Error", Data::Error(error))]);
        render_with(template, &data, &World::default()).unwrap().text.clone()
    };
    assert_eq!([None, Some("boom".into())].map(shown), ["<nil> true", "boom BOOM"]);
}
