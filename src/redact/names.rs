//! Secrets that give themselves away by their name or their place.

use std::ops::Range;

use lazy_regex::{regex, regex_is_match};

/// Such as `adminPassword` or `api_key`, and not `existingSecret` or `passwordKey`, which name one.
pub fn is_password_key(key: &str) -> bool {
    regex_is_match!(
        r"(?i)(pass(word|wd|phrase)|(^|[^a-z])(pass|pwd|pin)|token|(api|secret|access|private|license)[_-]?key|client[_-]?secret)$",
        key
    )
}

/// A variable that only says where a secret is, or switches something on, is none.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    let is_secret_like = regex_is_match!(
        r"(?i)passw(or)?d|passphrase|secret|token|credential|connection_?string|apikey|webhook|_pwd(_|$)|(^|_)(pass|pw|pat|pin|key|auth|dsn|salt|jwt|creds)(_|\d*$)",
        name
    );
    let is_a_setting = regex_is_match!(
        r"(?i)^HELM_SECRETS_|^HELMFILE_|_(file|path|dir|sock|name|namespace|id|arn|type|mode|method|provider|backend|driver|store|version|ttl|length|enabled|user|username|host|port|region|vault)$",
        name
    );
    // Vault's AppRole calls its password that.
    let is_a_setting = is_a_setting && !regex_is_match!(r"(?i)(vault|role)\w*_secret_id$", name);
    let is_a_place = value.starts_with('/') && std::path::Path::new(value).exists();
    is_secret_like && !is_a_setting && !is_a_place && !super::forms::is_keyword(value)
}

/// The password after a URL's user, a token in the user's place, and parameters such as `?token=`.
pub fn url_passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    let pattern = regex!(
        r#"(?x) ://[^\s/:@\[]* : (?: ([^\s/]+)@[\w\[] | ([^\s@]+)@[\w\[] )
              | ://([\w-]{20,})@
              | [?&;](?i:password|passwd|pwd|[a-z_]*token|secret|api_?key|sig|signature)=([^\s&;"'`]+)"#
    );
    let found = pattern.captures_iter(text).filter_map(|found| found.iter().skip(1).flatten().next());
    // A port, with an `@` somewhere after it, or a variable that stands for the password.
    let is_none = |part: &str| regex_is_match!(r#"^\d+[/"'?\#,]|^\$[({]\w+[)}]$|^\{\{|^\(hidden"#, part);
    found.filter(move |part| !is_none(part.as_str())).map(|part| part.range())
}

/// The value after a key such as `password`, unless it is a template or a reference.
pub fn written_passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    let pair = regex!(r#"([\w-]+)["']?[ \t]*[:=][ \t]*("(?:[^"\\\n]|\\.)+"|'[^'\n]+'|[^\s"'\[{|>][^\s,]*)"#);
    let (mut start, mut found) = (0, Vec::new());
    while let Some(next) = pair.captures_at(text, start) {
        let (Some(key), Some(value)) = (next.get(1), next.get(2)) else { break };
        let is_code = regex_is_match!(r"\{\{|ref\+|\w\(|^\(hidden", value.as_str());
        found.extend((is_password_key(key.as_str()) && !is_code).then(|| value.range()));
        start = key.end();
    }
    found.into_iter()
}
