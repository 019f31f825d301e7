//! Mutates good input at random. Whatever comes of it is rendered or refused, and never panics.
//!
//! For a longer run: `FUZZ_ROUNDS=1000000 FUZZ_SEED=2 cargo test --bin rrun mutated`

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{DATA, probes, project, render_with};
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::paths;
use crate::template::{Exec, Host, functions};
use crate::value::Value;
use crate::yaml::{self, Dialect};

/// Slow by nature, or reaching outside the test.
const LEFT_OUT: [&str; 8] = ["gen", "bcrypt", "htpasswd", "derive", "getHost", "read", "isFile", "isDir"];

struct NoEffects;

impl Host for NoEffects {
    fn exec(&self, _: &Exec) -> Result<Vec<u8>> {
        Err(Diagnostic::new("no commands here"))
    }

    fn expand_references(&self, value: &Value, _: &Path) -> Result<Value> {
        Ok(value.clone())
    }
}

fn fuzz(seeds: &[String], words: &[&str], check: impl Fn(&str)) {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let random = &mut StdRng::seed_from_u64(setting("FUZZ_SEED", 1));
    for _ in 0..setting("FUZZ_ROUNDS", 3000) {
        let mut text = seeds.choose(random).unwrap().clone();
        for _ in 0..random.random_range(1..4) {
            let (donor, word) = (seeds.choose(random).unwrap(), *words.choose(random).unwrap());
            let (place, graft) = (stretch(random, &text), stretch(random, donor));
            let new = *["", word, word, &donor[graft]].choose(random).unwrap();
            text.replace_range(place, new);
        }
        assert!(catch_unwind(AssertUnwindSafe(|| check(&text))).is_ok(), "{text:?}");
    }
}

/// A few characters, or what stands between two spaces.
fn stretch(random: &mut StdRng, text: &str) -> std::ops::Range<usize> {
    let start = text.floor_char_boundary(random.random_range(..=text.len()));
    if random.random() {
        return start..text.floor_char_boundary(start + random.random_range(..4usize));
    }
    text[..start].rfind(' ').map_or(0, |at| at + 1)
        ..text[start..].find(' ').map_or(text.len(), |at| start + at)
}

#[test]
fn mutated_templates_never_panic() {
    let is_safe = |text: &str| !LEFT_OUT.iter().any(|name| text.contains(name));
    let seeds: Vec<_> = probes::templates().into_iter().filter(|text| is_safe(text)).collect();
    let marks = r#"{{ }} {{- -}} ( ) | . $ := , " ' ` \ % é 😀 /* */ nil end else range 0 -1 9223372036854775807
        -9223372036854775808 1e308 0.5 "" "é" "\xff" (list) (dict) now .Values .Values.nul .Values.l [ ] { } * :"#;
    let words: Vec<_> = marks
        .split_whitespace()
        .flat_map(|mark| [mark; 5])
        .chain(functions::Dialect::Helmfile.names())
        .collect();
    fuzz(&seeds, &words, |text| {
        // A loop over a huge number is refused only when its time is up.
        let is_endless = text.contains("range") && text.contains("92233");
        if is_safe(text)
            && !is_endless
            && let Err(error) = render_with(text, &DATA, &NoEffects)
        {
            assert!(error.to_string().contains("f.gotmpl"));
        }
    });
}

#[test]
fn mutated_yaml_never_panics() {
    let files = paths::glob(&project(), "*.yaml").unwrap();
    let mut seeds: Vec<_> = files.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
    seeds.push("%YAML 1.1\n---\na: &x {b: [1, 'c', \"d\\n\"]}\n? e\n: >-\n  f\n\n  g\nh: {<<: [*x], i: !!binary aGk=}\n...\n".into());
    let marks = r#"- : ? # &x *x <<: ! !!int !!float | >+ |2 [ ] { } , " ' \ % --- ... ~ é 😀 0x 1e999 2024-13-01 - _"#;
    let spaces = ["\n", "\n  ", "\t", "\r", "\0", "\u{85}", "\u{feff}", "\u{2028}", "\n---\n", ": ", "- "];
    let words: Vec<_> = marks.split(' ').chain(spaces).collect();
    fuzz(&seeds, &words, |text| {
        for dialect in [Dialect::Helmfile, Dialect::Kubernetes] {
            match yaml::parse_documents(&Source::new("f.yaml", text).whole(), dialect) {
                Ok(documents) => {
                    assert!(documents.iter().all(|node| yaml::to_string(&node.to_value()).ends_with('\n')))
                }
                Err(error) => assert!(error.to_string().contains("f.yaml")),
            }
        }
    });
}
