//! Keeps known secrets out of everything that rrun prints for people.

use std::sync::{LazyLock, PoisonError, RwLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::{Captures, Regex};

pub const MASK: &str = "(hidden)";

/// What stands for a task's result in a diff. A script may pass it to `secret()`.
pub const NEVER_SECRET: &str = "(known after apply)";

/// Hiding shorter text would mangle ordinary words, and the gaps would give the secret away.
const MIN_LENGTH: usize = 4;

/// One way in which a secret may be written.
struct Form {
    text: String,
    /// Matches it with line breaks in place of its spaces, as `toYaml` folds a long text.
    folded: Option<Regex>,
}

/// Longest first, so that a secret that holds another is hidden whole.
static FORMS: RwLock<Vec<Form>> = RwLock::new(Vec::new());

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
    let mut forms = FORMS.write().unwrap_or_else(PoisonError::into_inner);
    for text in texts.filter(|text| text.len() >= MIN_LENGTH) {
        let by_length = |known: &Form| text.len().cmp(&known.text.len()).then_with(|| text.cmp(&known.text));
        if let Err(position) = forms.binary_search_by(by_length) {
            let words = || text.split_whitespace().map(regex::escape).collect::<Vec<_>>().join(r"[\s\\]+");
            let folded =
                (text.contains(' ') && !text.contains('\n')).then(|| Regex::new(&words()).ok()).flatten();
            forms.insert(position, Form { text: text.into(), folded });
        }
    }
}

pub fn knows_any() -> bool {
    !FORMS.read().unwrap_or_else(PoisonError::into_inner).is_empty()
}

/// The result has as many lines as `text`.
pub fn hide(text: &str) -> String {
    static BASE64: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("[A-Za-z0-9+/]{12,}={0,2}").expect("a valid pattern"));
    let forms = FORMS.read().unwrap_or_else(PoisonError::into_inner);
    if forms.is_empty() {
        return text.into();
    }
    let outside_base64 = BASE64.replace_all(text, |found: &Captures| {
        let decoded = BASE64_STANDARD.decode(&found[0]).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        if decoded.is_some_and(|inner| mask(&inner, &forms) != inner) { MASK } else { &found[0] }.to_owned()
    });
    mask(&outside_base64, &forms)
}

fn mask(text: &str, forms: &[Form]) -> String {
    let line_by_line = |secret: &str| vec![MASK; secret.split('\n').count()].join("\n");
    let mut text = text.to_owned();
    for Form { text: secret, folded } in forms {
        if let Some(folded) = folded.as_ref().filter(|folded| folded.is_match(&text)) {
            text = folded.replace_all(&text, |found: &Captures| line_by_line(&found[0])).into_owned();
        } else if text.contains(secret) {
            text = text.replace(secret, &line_by_line(secret));
        }
    }
    text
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
