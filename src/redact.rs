//! Keeps known secrets out of everything that rrun prints for people.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock, PoisonError, RwLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use lazy_regex::regex;
use regex::{Captures, Regex};

pub const MASK: &str = "(hidden)";

/// What stands for a task's result in a diff. A script may pass it to `secret()`.
pub const NEVER_SECRET: &str = "(known after apply)";

/// Hiding shorter text would mangle ordinary words, and the gaps would reveal the secret.
const MIN_LENGTH: usize = 4;

#[derive(Default)]
struct Known {
    /// Each way in which a secret may be written. One with spaces has a pattern that takes line breaks in
    /// their place, as `toYaml` folds a long text.
    forms: IndexMap<String, Option<Regex>>,
    /// Finds each form, or the first word of one that has a pattern. Built on first use.
    searcher: OnceLock<AhoCorasick>,
}

static KNOWN: LazyLock<RwLock<Known>> = LazyLock::new(RwLock::default);

/// Hides `secret` from now on: as it stands, line by line, inside base64, and as quotes and URLs escape it.
pub fn register(secret: &str) {
    if secret == NEVER_SECRET || secret.trim().len() < MIN_LENGTH {
        return;
    }
    let quoted = serde_json::Value::from(secret.trim()).to_string();
    let quoted = &quoted[1..quoted.len() - 1];
    let encoded = [
        BASE64_STANDARD.encode(secret),
        quoted.to_owned(),
        // As Go's JSON has it.
        quoted.replace('&', r"\u0026").replace('<', r"\u003c").replace('>', r"\u003e"),
        secret.trim().replace('\'', "''"),
        url::form_urlencoded::byte_serialize(secret.trim().as_bytes()).collect(),
    ];
    let texts =
        secret.lines().map(str::trim).chain([secret.trim()]).chain(encoded.iter().map(String::as_str));
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    for text in texts.filter(|text| text.len() >= MIN_LENGTH) {
        if !known.forms.contains_key(text) {
            let words = || text.split_whitespace().map(regex::escape).collect::<Vec<_>>().join(r"[\s\\]+");
            let can_fold = text.contains(' ') && !text.contains('\n');
            let folded = can_fold.then(|| Regex::new(&format!("^{}", words())).ok()).flatten();
            known.forms.insert(text.into(), folded);
            known.searcher.take();
        }
    }
}

pub fn knows_any() -> bool {
    !KNOWN.read().unwrap_or_else(PoisonError::into_inner).forms.is_empty()
}

/// The result has as many lines as `text`.
pub fn hide(text: &str) -> String {
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    if known.forms.is_empty() {
        return text.into();
    }
    let text = regex!("[A-Za-z0-9+/]{12,}={0,2}").replace_all(text, |found: &Captures| {
        let decoded = BASE64_STANDARD.decode(&found[0]).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        if decoded.is_some_and(|inner| known.find(&inner).next().is_some()) { MASK } else { &found[0] }
            .to_owned()
    });
    let mut secrets: Vec<_> = known.find(&text).collect();
    secrets.sort_by_key(|secret| secret.start);
    let (mut shown, mut done) = (String::new(), 0);
    for Range { start, end } in secrets {
        // A secret that overlaps the one before extends its mask.
        if start >= done {
            shown.extend([&text[done..start], MASK]);
        }
        let rest = text.get(start.max(done)..end).unwrap_or_default();
        shown.extend(rest.matches('\n').flat_map(|line_break| [line_break, MASK]));
        done = done.max(end);
    }
    shown + &text[done..]
}

impl Known {
    /// Overlapping matches too: with only the leftmost, the end of a secret that begins inside another would show.
    fn find(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let searcher = self.searcher.get_or_init(|| {
            let needles = self.forms.iter().map(|(form, folded)| {
                form.split_whitespace().next().filter(|_| folded.is_some()).unwrap_or(form)
            });
            // The default for few needles is a DFA, which is huge if one of them is a whole file.
            let built = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(needles);
            built.expect("the secrets take less than 2 GiB")
        });
        searcher.find_overlapping_iter(text).filter_map(|found| {
            match &self.forms[found.pattern().as_usize()] {
                Some(folded) => {
                    Some(found.start()..found.start() + folded.find(&text[found.start()..])?.end())
                }
                None => Some(found.range()),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_in_each_of_its_forms() {
        register("first-line-9f\nsecond-line-9f\n");
        register("hunter-9f");
        assert_eq!(hide("a hunter-9f b aHVudGVyLTlm c second-line-9f"), "a (hidden) b (hidden) c (hidden)");
        register(r#"it's"9f"#);
        assert_eq!(hide(r#""it's\"9f" 'it''s"9f' it%27s%229f"#), r#""(hidden)" '(hidden)' (hidden)"#);
    }

    #[test]
    fn secrets_that_overlap_are_hidden_together() {
        register("3d-left");
        assert_eq!(hide("3d-left3d-left"), "(hidden)(hidden)");
        register("left-and-right-3d");
        register("-and-right-3");
        assert_eq!(hide("a 3d-left-and-right-3d b"), "a (hidden) b");
        register("top-3d\n}\nend-3d");
        assert_eq!(hide("a top-3d\n}\nend-3d b"), "a (hidden)\n(hidden)\n(hidden) b");
    }

    #[test]
    fn what_a_charts_functions_make_of_a_secret_is_hidden_too() {
        register("a&b<9f>");
        register("correct horse 9f");
        assert_eq!(hide(r#"{"key":"a\u0026b\u003c9f\u003e"}"#), r#"{"key":"(hidden)"}"#);
        assert_eq!(hide("key: correct horse\n  9f"), "key: (hidden)\n(hidden)");
        assert_eq!(
            hide(&format!("all: {}", BASE64_STANDARD.encode("key: a&b<9f>\nother: 1"))),
            "all: (hidden)"
        );
    }
}
