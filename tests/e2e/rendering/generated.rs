//! Values that nobody would write, from a seed. `RRUN_CHART_SEED` chooses another.

use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::assert_same;
use crate::harness::{Project, for_each_helm};

const PIECES: [&str; 64] = [
    " ",
    " ",
    " ",
    "  ",
    "\n",
    "\n",
    "\t",
    "\r",
    "a",
    "word",
    "a longer stretch of words",
    "K",
    "0",
    "1",
    "07",
    "10",
    "e3",
    "0x",
    "0b",
    "0o",
    "_",
    ".",
    "-",
    "+",
    ":",
    ": ",
    "#",
    " #",
    "'",
    "\"",
    "\\",
    "yes",
    "No",
    "~",
    "null",
    "true",
    ".inf",
    "<<",
    "=",
    "---",
    "...",
    "{",
    "]",
    ",",
    "&",
    "*",
    "!",
    "|",
    ">",
    "%",
    "@",
    "?",
    "é",
    "😀",
    "\u{a0}",
    "\u{85}",
    "\u{2028}",
    "\u{feff}",
    "\u{1}",
    "2024-01-02",
    "T03:04:05Z",
    "12:30",
    "/",
    "<",
];

fn seeded() -> Rng {
    Rng::with_seed(std::env::var("RRUN_CHART_SEED").map_or(3, |seed| seed.parse().unwrap()))
}

fn text(rng: &mut Rng) -> String {
    let (count, is_prose) = ([1, 2, 3, 5, 40][rng.usize(..5)], rng.bool());
    let pieces = if is_prose && count > 5 { &PIECES[..12] } else { &PIECES[..] };
    (0..rng.usize(..=count)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

fn any_value(rng: &mut Rng, depth: usize) -> Json {
    match rng.usize(..if depth == 0 { 6 } else { 10 }) {
        0 => [json!(null), json!(true), json!(0), json!(-1.5)][rng.usize(..4)].clone(),
        1 => json!(f64::from(rng.i32(-999..999)) * 10_f64.powi(rng.i32(-9..12))),
        2..6 => text(rng).into(),
        6 | 7 => (0..rng.usize(..4)).map(|_| any_value(rng, depth - 1)).collect(),
        _ => (0..rng.usize(..4))
            .map(|_| (text(rng).replace('\u{85}', ""), any_value(rng, depth - 1)))
            .collect(),
    }
}

/// YAML takes JSON whole only if it is ASCII, and has no surrogate pairs.
fn as_yaml(value: &Json) -> String {
    let escape = |c: char| if c.is_ascii() { c.into() } else { format!("\\U{:08x}", u32::from(c)) };
    value.to_string().chars().map(escape).collect()
}

fn project() -> Project {
    Project::new().file("helmfile.yaml", "releases: [{name: app, namespace: space, chart: ./charts/note}]")
}

#[test]
fn encoders_write_any_value_as_helm_does() {
    let encoders = ["toYaml", "toJson", "toYamlPretty", "toString", "toYaml | fromYaml | toJson"];
    let lines = encoders.map(|encoder| format!("# {{{{ dict \"v\" . | {encoder} | toJson }}}}\n")).concat();
    let template = format!("{{{{ range .Values.all }}}}{lines}# {{{{ toYaml . | toJson }}}}\n{{{{ end }}}}")
        .replace("| toJson }}\n", "| printf \"%+q\" }}\n");
    for_each_helm(|helm| {
        let rng = &mut seeded();
        let all: Vec<_> = (0..1500).map(|_| any_value(rng, 3)).collect();
        let project = project().helm(helm).file("charts/note/templates/note.yaml", &template);
        let project = project.bytes("charts/note/values.yaml", as_yaml(&json!({ "all": all })));
        assert!(assert_same(&project, "charts/note", ""));
    });
}

/// Few keys, so that the layers meet.
fn layer(rng: &mut Rng, depth: usize) -> Json {
    let entry = |rng: &mut Rng| {
        let key = ["a", "a", "b", "global", "global", "mid", "other", "low", "on", "tags"][rng.usize(..10)];
        let is_chart = ["mid", "other", "low"].contains(&key);
        let value = match rng.usize(..if is_chart { 200 } else { 9 }) {
            0 => json!(null),
            1 => json!(rng.u8(..)),
            _ if key == "on" => json!(rng.bool()),
            _ if depth == 0 && is_chart => json!({}),
            _ if depth == 0 => json!([rng.u8(..), null]),
            _ => layer(rng, depth - 1),
        };
        (key.replace("on", "use"), value)
    };
    (0..rng.usize(..6)).map(|_| entry(rng)).collect()
}

#[test]
fn values_merge_through_subcharts_as_in_helm() {
    let chart = |name: &str, dependencies: Json| {
        json!({"apiVersion": "v2", "name": name, "version": "1.0.0", "dependencies": dependencies})
            .to_string()
    };
    let needs = |name: &str, alias: &str| {
        let (key, imports) = (
            if alias.is_empty() { name } else { alias },
            json!([{"child": "a", "parent": "b"}, {"child": "b.a", "parent": "."}]),
        );
        json!({"name": name, "version": "1.0.0", "alias": alias, "condition": format!("{key}.use"), "tags": ["use"], "import-values": imports})
    };
    let folders = ["charts/note", "charts/note/charts/mid", "charts/note/charts/mid/charts/low"];
    for_each_helm(|helm| {
        let (project, rng, mut rendered) = (project().helm(helm), &mut seeded(), 0);
        let charts = [
            chart("note", json!([needs("mid", ""), needs("mid", "other")])),
            chart("mid", json!([needs("low", "")])),
            chart("low", json!(null)),
        ];
        for (folder, chart) in folders.iter().zip(charts) {
            project.write(&format!("{folder}/Chart.yaml"), &chart);
            project.write(&format!("{folder}/templates/note.yaml"), "# {{ toJson .Values }}");
        }
        for _ in 0..25 {
            folders.iter().for_each(|folder| {
                project.write(&format!("{folder}/values.yaml"), &layer(rng, 3).to_string())
            });
            project.write("own.yaml", &layer(rng, 3).to_string());
            let files =
                folders.iter().map(|folder| format!("{folder}/values.yaml")).chain(["own.yaml".into()]);
            println!("{}", files.map(|file| project.read(&file)).collect::<Vec<_>>().join(" under "));
            rendered += usize::from(assert_same(&project, "charts/note", "-f own.yaml"));
        }
        assert!(rendered > 12, "helm has refused too many: it rendered {rendered}");
    });
}
