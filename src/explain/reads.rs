//! Finds the environment values that a template reads to write one value. It goes by the template's text.

use itertools::Itertools;
use lazy_regex::{Lazy, Regex, lazy_regex};

use super::key::KeyPath;
use crate::diagnostic::Span;
use crate::yaml::Node;

static ACTION: Lazy<Regex> = lazy_regex!(r"(?s)\{\{-?\s*(.*?)\s*-?\}\}");
static VARIABLE: Lazy<Regex> = lazy_regex!(r"\$\w+");
static QUOTED: Lazy<Regex> = lazy_regex!(r#""([^"]*)""#);
static READ: Lazy<Regex> = lazy_regex!(
    r#"(?x)
    (?:\b(?:get|getOrNil)\s+"(?<got>[^"]*)"\s+(?:(?:"[^"]*"|[\w-]+)\s+)?|(?<index>\bindex\s+))?
    \$?(?:\.Environment)?\.(?:State)?Values\b(?<fields>(?:\.\w+)*)
    (?:\s*\|\s*(?:get|getOrNil)\s+"(?<piped>[^"]*)"|(?<keys>(?:\s+"[^"]*")+))?"#
);

pub struct Template {
    /// The template's line that gave the value, if an action did.
    pub line: Option<String>,
    pub reads: Vec<KeyPath>,
}

/// `None` for a value that no template had a part in.
pub fn template_of(node: &Node) -> Option<Template> {
    let is_left_for_the_chart = node.to_value().any_string(|text| text.contains("{{"));
    let is_rendered = node.span.source.rendering.is_some();
    let written = node.span.written();
    let text = &written.source.text;
    let range = if is_rendered { lines_of(&node.span) } else { written.range() };
    let own = text.get(range.clone()).filter(|_| !is_left_for_the_chart).unwrap_or_default();
    let mut actions = actions_in(own);
    let line = own.lines().find(|line| line.contains("{{")).map(|line| line.trim().to_owned());
    if is_rendered {
        let earlier = actions_in(&text[..range.start]);
        actions.extend(open_blocks(&earlier));
        add_definitions(&mut actions, &earlier);
    }
    let reads: Vec<_> =
        actions.into_iter().filter(|action| !action.starts_with("/*")).flat_map(reads_in).unique().collect();
    (line.is_some() || !reads.is_empty()).then_some(Template { line, reads })
}

fn actions_in(text: &str) -> Vec<&str> {
    ACTION.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str())).collect()
}

/// The whole lines of the template that made a stretch of rendered text.
fn lines_of(rendered: &Span) -> std::ops::Range<usize> {
    let start = rendered.range().start;
    let last = start + rendered.text().trim_end().len().saturating_sub(1);
    let (first, last) = (rendered.written(), rendered.source.span(last..last).written());
    let (text, start) = (&first.source.text, first.range().start);
    let end = if last.source.path == first.source.path { last.range().start.max(start) } else { start };
    let end = text.floor_char_boundary(end);
    text[..start].rfind('\n').map_or(0, |at| at + 1)..text[end..].find('\n').map_or(text.len(), |at| end + at)
}

/// The `if`, `with` and `range` actions that are not ended yet.
fn open_blocks<'text>(earlier: &[&'text str]) -> Vec<&'text str> {
    let mut open: Vec<Vec<&str>> = Vec::new();
    for action in earlier {
        match action.split_whitespace().next() {
            Some("if" | "with" | "range" | "define" | "block") => open.push(vec![action]),
            Some("else") => open.last_mut().into_iter().for_each(|block| block.push(action)),
            Some("end") => drop(open.pop()),
            _ => {}
        }
    }
    open.concat()
}

/// Adds the actions that set the variables which `actions` use.
fn add_definitions<'text>(actions: &mut Vec<&'text str>, earlier: &[&'text str]) {
    let mut next = 0;
    while let Some(&action) = actions.get(next) {
        for variable in VARIABLE.find_iter(action) {
            let sets = |other: &&&str| {
                let rest = other.strip_prefix(variable.as_str()).unwrap_or_default().trim_start();
                rest.starts_with(":=") || rest.starts_with('=')
            };
            let definition = earlier.iter().rev().find(sets).filter(|found| !actions.contains(found));
            actions.extend(definition);
        }
        next += 1;
    }
}

fn reads_in(action: &str) -> Vec<KeyPath> {
    let path = |found: regex::Captures| {
        let part = |name| found.name(name).map_or("", |part| part.as_str());
        let dotted = ["fields", "got", "piped"].into_iter().flat_map(|name| part(name).split('.'));
        let keys = QUOTED.captures_iter(part("keys")).filter(|_| !part("index").is_empty());
        let keys = keys.filter_map(|quoted| Some(quoted.get(1)?.as_str()));
        KeyPath::of_names(dotted.filter(|name| !name.is_empty()).chain(keys))
    };
    READ.captures_iter(action).map(path).filter(|path| !path.0.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_ways_to_read_a_value_are_recognised() {
        for action in [
            ".Values.a.b | quote",
            "$.Environment.Values.a.b",
            r#"printf "%s" .StateValues.a.b "other""#,
            r#".Values | get "a.b" "x""#,
            r#"get "b" 1 .Values.a"#,
            r#"index .Values "a" "b""#,
        ] {
            assert_eq!(
                reads_in(action).iter().map(KeyPath::to_string).collect::<Vec<_>>(),
                ["a.b"],
                "{action}"
            );
        }
    }

    #[test]
    fn a_block_that_has_ended_has_no_part() {
        assert_eq!(
            open_blocks(&["if a", "end", "with b", "if c", "else if d"]),
            ["with b", "if c", "else if d"]
        );
    }
}
