//! Keeps secrets out of everything that rrun shows. A value is a secret because of where it came from, and is
//! registered there. docs/guides/secrets.md is the manual.

mod forms;
mod names;
mod search;
mod stream;
#[cfg(test)]
mod tests;

use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

pub use names::is_password_key;
use serde_json::Value as Json;

use self::search::Known;
pub use self::stream::Stream;
use crate::value::Value;

pub const MASK: &str = "(hidden)";

/// What stands for a task's result in a diff. A script may pass it to `secret()`.
pub const NEVER_SECRET: &str = "(known after apply)";

/// In rrun's own JSON these hold fixed words, which programs rely on.
const FIXED_FIELDS: [&str; 7] = ["action", "change", "command", "event", "outcome", "started", "type"];

static SECRETS: LazyLock<RwLock<Known>> = LazyLock::new(RwLock::default);
/// What templates have read from outside the project's text, and so may be secret.
static INPUTS: LazyLock<RwLock<Known>> = LazyLock::new(RwLock::default);

fn read(known: &RwLock<Known>) -> RwLockReadGuard<'_, Known> {
    known.read().unwrap_or_else(PoisonError::into_inner)
}

fn write(known: &RwLock<Known>) -> RwLockWriteGuard<'_, Known> {
    known.write().unwrap_or_else(PoisonError::into_inner)
}

pub fn register(secret: &str) {
    register_under("", secret);
}

/// `key` is what held the secret: a key of a map, or the name of a variable.
pub fn register_under(key: &str, secret: &str) {
    if secret != NEVER_SECRET {
        write(&SECRETS).add(key, secret);
    }
}

/// Registers each scalar of `value`, which stands under `key`.
pub fn register_value(key: &str, value: &Value) {
    match value {
        Value::Map(map) => map.iter().for_each(|(key, inner)| register_value(key, inner)),
        Value::List(items) => items.iter().for_each(|item| register_value(key, item)),
        Value::Null => {}
        _ => register_under(key, &value.scalar_text().unwrap_or_default()),
    }
}

/// Registers the variables with secret-like names, and the passwords of URLs in any variable. Hooks inherit them all.
pub fn register_environment() {
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        register_url_passwords(&value);
        if names::is_secret_variable(&name, &value) {
            register_under(&name, &value);
        }
    }
}

/// A URL's password is hidden wherever the URL shows. This hides it where it stands alone too.
pub fn register_url_passwords(text: &str) {
    for password in names::url_passwords(text).map(|range| &text[range]) {
        register(password);
        register(&percent_encoding::percent_decode_str(password).decode_utf8_lossy());
    }
}

/// A variable, a command's output or a small file that a template or a script has read.
pub fn register_input(bytes: &[u8]) {
    const MAX_BYTES: usize = 16 << 10;
    if bytes.len() <= MAX_BYTES {
        write(&INPUTS).add("", &String::from_utf8_lossy(bytes));
    }
}

/// Registers those inputs that a template has put under a key such as `password`.
pub fn register_inputs_used_as_passwords(rendered: &str) {
    if !read(&INPUTS).is_empty() {
        let values =
            names::written_passwords(rendered).map(|range| rendered[range].trim_matches(['"', '\'']));
        values.filter(|value| read(&INPUTS).holds(value)).collect::<Vec<_>>().into_iter().for_each(register);
    }
}

/// The same for one value of a script.
pub fn register_input_under(key: &str, text: &str) {
    let is_input = read(&INPUTS).holds(text);
    if is_input && is_password_key(key) {
        register(text);
    }
}

/// Each key with its secret, for another process of rrun that is to show what this one has found.
pub fn all() -> Vec<[String; 2]> {
    read(&SECRETS).all()
}

/// For values that are shown as they are, and not inside the Secret that a chart would put them in.
pub fn register_passwords_in(key: &str, value: &Value) {
    match value {
        Value::Map(map) => map.iter().for_each(|(key, inner)| register_passwords_in(key, inner)),
        Value::List(items) => items.iter().for_each(|item| register_passwords_in(key, item)),
        Value::Bool(_) => {}
        _ if is_password_key(key) => register_value(key, value),
        _ => {}
    }
}

/// Changes whenever another secret is registered.
pub fn generation() -> usize {
    read(&SECRETS).generation
}

/// Whether the whole of `text` is one.
pub fn is_secret(text: &str) -> bool {
    read(&SECRETS).holds(text)
}

/// A name that the project spells out is no secret, even if an encrypted file has the same word, say as a user's name.
pub fn declare_public(name: &str) {
    write(&SECRETS).add_public(name);
}

/// The result has as many lines as `text`.
pub fn hide(text: &str) -> String {
    search::masked(text, read(&SECRETS).find(text).into_iter().chain(names::url_passwords(text)))
}

/// For a whole value, in which a secret counts that is too short or too common to look for in running text.
pub fn hide_field(key: Option<&str>, text: &str) -> String {
    if read(&SECRETS).is_faint_secret(key, text) { MASK.into() } else { hide(text) }
}

/// For a line of a user's file, where a password may stand as it is.
pub fn hide_written(line: &str) -> String {
    hide(&search::masked(line, names::written_passwords(line)))
}

/// For what a template has rendered.
pub fn hide_rendered(text: &str) -> String {
    let (secrets, inputs) = (read(&SECRETS).find(text), read(&INPUTS).find(text));
    let by_name = names::url_passwords(text).chain(names::written_passwords(text));
    search::masked(text, secrets.into_iter().chain(inputs).chain(by_name))
}

/// Hides within each text, so that the result is still JSON.
pub fn hide_json(mut json: Json) -> Json {
    match &mut json {
        Json::String(text) => *text = hide(text),
        Json::Array(items) => items.iter_mut().for_each(|item| *item = hide_json(item.take())),
        Json::Object(fields) => {
            let open = fields.iter_mut().filter(|(key, _)| !FIXED_FIELDS.contains(&key.as_str()));
            open.for_each(|(_, inner)| *inner = hide_json(inner.take()));
        }
        _ => {}
    }
    json
}

/// Whether a file of these values or manifests is for its owner only.
pub fn may_hold_secrets(yaml: &str) -> bool {
    let has_faint = || {
        let pairs = yaml.lines().filter_map(|line| line.split_once(": "));
        pairs.into_iter().any(|(key, text)| {
            read(&SECRETS)
                .is_faint_secret(Some(key.trim_matches([' ', '-'])), text.trim_matches([' ', '"', '\'']))
        })
    };
    lazy_regex::regex_is_match!(r#"kind"?:\s*["']?Secret\b"#, yaml)
        || hide_rendered(yaml) != yaml
        || has_faint()
}
