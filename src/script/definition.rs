//! The text that a kept function is made of, so that a review can tell when it has changed.

use std::collections::BTreeSet;

use lazy_regex::{regex, regex_is_match};

use super::sources::File;
use crate::diagnostic::Span;

/// The call that has registered it, and then each function of `files` that this names, directly or not.
pub fn text(call: &Span, files: &[File]) -> String {
    let mut parts = vec![statement(&call.source.text[call.range().start..])];
    let (mut seen, mut next) = (BTreeSet::new(), 0);
    let definitions = files.iter().flat_map(|file| {
        let text = &file.locator.source.text;
        let starts = regex!(r"\bfn\s+(\w+)|\b(?:let|const)\s+(\w+)\s*=\s*\|").captures_iter(text);
        starts.filter_map(|found| {
            Some((found.get(1).or(found.get(2))?.as_str(), &text[found.get(0)?.start()..]))
        })
    });
    let definitions: Vec<_> = definitions.collect();
    while let Some(part) = parts.get(next).copied() {
        for word in regex!(r"\w+").find_iter(part).map(|word| word.as_str()).filter(|word| seen.insert(*word))
        {
            let named = definitions.iter().filter(|(name, _)| *name == word);
            parts.extend(named.map(|(_, rest)| statement(rest)));
        }
        next += 1;
    }
    parts.join("\n")
}

/// From the start of `text` to the end of a call, of a function's body, or of a `let`.
fn statement(text: &str) -> &str {
    let token = regex!(r#""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|`[^`]*`|//.*|/\*(?s:.*?)\*/|[(){}\[\];]"#);
    let last = if regex_is_match!(r"^fn\b", text) {
        "}"
    } else if regex_is_match!(r"^(let|const)\b", text) {
        ";"
    } else {
        ")"
    };
    let mut depth = 0;
    for found in token.find_iter(text) {
        depth += i32::from("({[".contains(found.as_str())) - i32::from(")}]".contains(found.as_str()));
        if depth < 0 || (depth == 0 && found.as_str() == last) {
            return &text[..found.end()];
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_in_strings_and_comments_do_not_end_a_statement() {
        let call = "presync(\"a)\", |ctx| { // )\n f(')'); `)` })";
        assert_eq!(statement(&format!("{call}; next()")), call);
        assert_eq!(statement("fn a(b) { if b { 1 } } fn c() {}"), "fn a(b) { if b { 1 } }");
        assert_eq!(statement("let a = |b| { c(); }; d();"), "let a = |b| { c(); };");
    }
}
