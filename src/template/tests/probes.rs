//! The tables in tests/templates: each template, and under it what helmfile made of it.
//!
//! To add a probe, write its line (`␤` is a line break) and have helmfile answer it:
//!
//!     cargo test --bin rrun -- --ignored record_new_probes

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use data_encoding::BASE64;
use regex::Regex;

use super::{project, render};
use crate::paths;
use crate::process::{Command, tools};
use crate::template::functions;

const ANSWER: &str = "  => ";
const REFUSED: &str = "refused";
/// One refusal ends a run of helmfile, and the rest must be rendered again.
const BATCH: usize = 20;

struct Line {
    text: String,
    /// `REFUSED`, or the output as JSON.
    answer: Option<String>,
}

impl Line {
    fn is_probe(&self) -> bool {
        !self.text.is_empty() && !self.text.starts_with('#')
    }

    fn template(&self) -> String {
        self.text.replace('␤', "\n")
    }
}

fn tables() -> Vec<(PathBuf, Vec<Line>)> {
    let read = |path: PathBuf| {
        let mut lines: Vec<Line> = Vec::new();
        for text in fs::read_to_string(&path).unwrap().lines() {
            match text.strip_prefix(ANSWER) {
                Some(answer) => lines.last_mut().unwrap().answer = Some(answer.into()),
                None => lines.push(Line { text: text.into(), answer: None }),
            }
        }
        (path, lines)
    };
    paths::glob(&project(), "../*.txt").unwrap().into_iter().map(read).collect()
}

fn probes() -> impl Iterator<Item = Line> {
    tables().into_iter().flat_map(|(_, lines)| lines).filter(Line::is_probe)
}

pub fn templates() -> Vec<String> {
    probes().map(|probe| probe.template()).collect()
}

fn answer(output: Option<String>) -> String {
    output.map_or(REFUSED.into(), |text| serde_json::to_string(&text).unwrap())
}

fn ask_helmfile(probes: &[&mut Line]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    Command::new("cp").arg("-R").arg(project().join(".")).arg(folder.path()).run().unwrap();
    let mut waiting: Vec<usize> = (0..probes.len()).collect();
    let mut answers = vec![answer(None); probes.len()];
    let [result, mention] = [r"probe-(\d+): \((.*)\)", r"probe-(\d+)"].map(|text| Regex::new(text).unwrap());
    while !waiting.is_empty() {
        let line = |index: &usize| {
            fs::write(folder.path().join(format!("probe-{index}")), probes[*index].template()).unwrap();
            format!("probe-{index}: ({{{{ tpl (readFile \"probe-{index}\") (deepCopy .) | b64enc }}}})\n")
        };
        fs::write(folder.path().join("probes.yaml.gotmpl"), waiting.iter().map(line).collect::<String>())
            .unwrap();
        let output = Command::new(tools::find("helmfile").unwrap())
            .args(["build", "--embed-values", "--helm-binary"])
            .arg(tools::find("helm").unwrap())
            .env("HELMFILE_UPGRADE_NOTICE_DISABLED", "true")
            .dir(folder.path())
            .output()
            .unwrap();
        if output.success() {
            for found in result.captures_iter(&output.stdout_text()) {
                let text = String::from_utf8(BASE64.decode(found[2].as_bytes()).unwrap());
                answers[found[1].parse::<usize>().unwrap()] = answer(text.ok());
            }
            break;
        }
        let refused = mention.captures(&output.stderr).expect(&output.stderr);
        waiting.retain(|index| index.to_string() != refused[1]);
    }
    answers
}

/// Has helmfile answer the chosen probes, and lists the answers that changed.
fn record(is_chosen: fn(&Line) -> bool) -> Vec<String> {
    let mut changed = Vec::new();
    for (path, mut lines) in tables() {
        let mut chosen: Vec<_> = lines.iter_mut().filter(|line| line.is_probe() && is_chosen(line)).collect();
        for batch in chosen.chunks_mut(BATCH) {
            for (answer, probe) in ask_helmfile(batch).into_iter().zip(batch) {
                if probe.answer.replace(answer.clone()).is_some_and(|old| old != answer) {
                    changed.push(probe.text.clone());
                }
            }
        }
        let written = |line: &Line| match &line.answer {
            Some(answer) => format!("{}\n{ANSWER}{answer}\n", line.text),
            None => format!("{}\n", line.text),
        };
        fs::write(path, lines.iter().map(written).collect::<String>()).unwrap();
    }
    changed
}

#[test]
#[ignore = "runs helmfile and rewrites the tables"]
fn record_new_probes() {
    record(|probe| probe.answer.is_none());
    assert!(probes().all(|probe| probe.answer.is_some()));
}

#[test]
#[ignore = "runs helmfile some hundred times and rewrites the tables"]
fn helmfile_still_gives_the_recorded_answers() {
    assert_eq!(record(|_| true), [""; 0]);
}

#[test]
fn every_probe_renders_as_in_helmfile() {
    let disagreement = |probe: Line| {
        let result = render(&probe.template());
        let reason = result.as_ref().err().map(|error| error.message().to_owned()).unwrap_or_default();
        let (ours, theirs) = (answer(result.ok()), probe.answer.unwrap_or_else(|| "not recorded".into()));
        (ours != theirs).then(|| format!("{}\n  helmfile {theirs}\n  rrun     {ours} {reason}\n", probe.text))
    };
    let disagreements: String = probes().filter_map(disagreement).collect();
    assert!(disagreements.is_empty(), "\n{disagreements}");
}

#[test]
fn every_function_and_method_has_a_probe() {
    // These two have no call that succeeds.
    let counts = |probe: &Line| {
        probe.answer.as_deref() != Some(REFUSED)
            || ["{{ fail \"no\" }}", "{{ call .Values.s }}"].contains(&&*probe.text)
    };
    let text: String = probes().filter(counts).map(|probe| probe.text + "\n").collect();
    let text = Regex::new(r#""(\\.|[^"\\\n])*""#).unwrap().replace_all(&text, "");
    let words: HashSet<_> =
        Regex::new(r"[.$]?\w+").unwrap().find_iter(&text).map(|word| word.as_str()).collect();
    // `.Event.Error.Error` exists only in hooks, and has a test of its own.
    let names = functions::Dialect::Helmfile.names().filter(|name| *name != "errorString.Error");
    let missing: Vec<_> =
        names.filter(|name| !words.contains(&name[name.find('.').unwrap_or(0)..])).collect();
    assert_eq!(missing, [""; 0]);
}
