//! Keeps known secrets out of everything that rrun prints for people.

use std::sync::{PoisonError, RwLock};

use base64::prelude::{BASE64_STANDARD, Engine};

pub const MASK: &str = "(hidden)";

/// What stands for a task's result in a diff. A script may pass it to `secret()`.
pub const NEVER_SECRET: &str = "(known after apply)";

/// Hiding shorter text would mangle ordinary words, and the gaps would give the secret away.
const MIN_LENGTH: usize = 4;

/// Longest first, so that a secret that holds another is hidden whole.
static SECRETS: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// Hides `secret` from now on: as it stands, line by line, in base64, and as quotes and URLs escape it.
pub fn register(secret: &str) {
    if secret == NEVER_SECRET || secret.trim().len() < MIN_LENGTH {
        return;
    }
    let quoted = serde_json::Value::from(secret.trim()).to_string();
    let encoded = [
        BASE64_STANDARD.encode(secret),
        quoted[1..quoted.len() - 1].to_owned(),
        secret.trim().replace('\'', "''"),
        url::form_urlencoded::byte_serialize(secret.trim().as_bytes()).collect(),
    ];
    let forms =
        secret.lines().map(str::trim).chain([secret.trim()]).chain(encoded.iter().map(String::as_str));
    let mut secrets = SECRETS.write().unwrap_or_else(PoisonError::into_inner);
    for form in forms.filter(|form| form.len() >= MIN_LENGTH) {
        let by_length = |known: &String| form.len().cmp(&known.len()).then_with(|| form.cmp(known));
        if let Err(position) = secrets.binary_search_by(by_length) {
            secrets.insert(position, form.to_owned());
        }
    }
}

pub fn knows_any() -> bool {
    !SECRETS.read().unwrap_or_else(PoisonError::into_inner).is_empty()
}

pub fn hide(text: &str) -> String {
    let mut text = text.to_owned();
    for secret in SECRETS.read().unwrap_or_else(PoisonError::into_inner).iter() {
        if text.contains(secret) {
            text = text.replace(secret, MASK);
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
}
