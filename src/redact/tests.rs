use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

/// Apart from the secrets of other tests.
fn hidden(secrets: &[&str], text: &str) -> String {
    let mut known = Known::default();
    secrets.iter().for_each(|secret| known.add("", secret));
    search::masked(text, known.find(text).into_iter())
}

#[test]
fn a_secret_is_hidden_however_it_is_quoted() {
    let secret = r#"it's "a&b" <9f>\end"#;
    let json = |text: &str| Json::from(text).to_string().trim_matches('"').to_owned();
    for text in [
        secret.into(),
        json(secret),
        json(&json(secret)),
        secret.replace('\'', r"'\''"),
        secret.replace('&', r"\u0026").replace('"', "&#34;"),
        percent_encoding::utf8_percent_encode(secret, percent_encoding::NON_ALPHANUMERIC).to_string(),
        secret.to_uppercase(),
        BASE64_STANDARD.encode(format!("auth: {}", BASE64_STANDARD.encode(format!("me:{secret}")))),
    ] {
        assert_eq!(hidden(&[secret], &format!("a {text} b")), "a (hidden) b", "{text}");
    }
    assert_eq!(hidden(&[r#"i'"9f"#], r#""i'\"9f" 'i''"9f' i%27%229f"#), r#""(hidden)" '(hidden)' (hidden)"#);
    assert_eq!(hidden(&["correct horse 9f"], "key: correct horse\n  9f"), "key: (hidden)\n(hidden)");
    assert_eq!(hidden(&["pässw0rd-😀-9f"], r"p\u00e4ssw0rd-\U0001F600-9f"), "(hidden)");
}

#[test]
fn what_yaml_and_helm_make_of_a_secret_is_hidden() {
    for (secret, text) in [
        ("*Ab9f", "Ab9f"),
        ("Marker-9f #rest", "Marker-9f"),
        ("73914680", "7.391468e+07"),
        ("12345678901234567891", "1.2345678901234567e+19"),
        ("0x1f9f", "8095"),
        ("user: me\npassword: Marker-9f\n", "Marker-9f"),
    ] {
        assert_eq!(hidden(&[secret], text), MASK, "{secret}");
    }
}

#[test]
fn a_short_word_or_number_is_hidden_where_it_stands_alone() {
    let text = "fish fishy \x1b[31mfish a\\nfish db_fish 443 4431 port443";
    assert_eq!(
        hidden(&["fish", "443"], text),
        "(hidden) fishy \x1b[31m(hidden) a\\n(hidden) db_(hidden) (hidden) 4431 port(hidden)"
    );
}

#[test]
fn secrets_that_overlap_are_hidden_together() {
    assert_eq!(hidden(&["3d-left"], "3d-left3d-left"), "(hidden)(hidden)");
    assert_eq!(hidden(&["3d-left", "left-and-right-3d"], "a 3d-left-and-right-3d b"), "a (hidden) b");
    assert_eq!(
        hidden(&["top-3d\n}\nend-3d"], "a top-3d\n}\nend-3d b }"),
        "a (hidden)\n(hidden)\n(hidden) b }"
    );
}

#[test]
fn a_faint_secret_is_hidden_only_as_a_whole_value() {
    let mut known = Known::default();
    [("replicas", "3"), ("pin", "42"), ("user", "grafana"), ("tls", "true")]
        .iter()
        .for_each(|(key, text)| known.add(key, text));
    known.add_public("grafana");
    assert!(known.find("3 42 grafana true").is_empty());
    let is_hidden = |key, text| known.is_faint_secret(Some(key), text);
    assert!(is_hidden("replicas", "3") && is_hidden("any", "42") && is_hidden("password", "grafana"));
    assert!(!is_hidden("retries", "3") && !is_hidden("name", "grafana") && !is_hidden("enabled", "true"));
}

#[test]
fn a_urls_password_is_hidden_without_being_known() {
    let shown = |text| search::masked(text, names::url_passwords(text));
    for (text, expected) in [
        (
            "git::https://me:p@ss@host/repo.git@dir?ref=v1",
            "git::https://me:(hidden)@host/repo.git@dir?ref=v1",
        ),
        ("redis://:a/b+c@db:6379", "redis://:(hidden)@db:6379"),
        ("https://ghp_0123456789abcdefghij@host", "https://(hidden)@host"),
        ("jdbc:pg://db/app?user=me&password=pw&ssl=1", "jdbc:pg://db/app?user=me&password=(hidden)&ssl=1"),
    ] {
        assert_eq!(shown(text), expected);
    }
    for text in [
        "oci://host:5000/app@sha256:1",
        "ssh://git@host:22/a",
        "pg://me:$(PASSWORD)@db",
        r#""http://a:80","b@c""#,
    ] {
        assert_eq!(shown(text), text);
    }
}

#[test]
fn variables_are_told_by_their_names() {
    for name in [
        "DB_PASSWORD",
        "PGPASSWORD",
        "GITHUB_TOKEN",
        "AWS_SECRET_ACCESS_KEY",
        "SOPS_AGE_KEY",
        "MYSQL_PWD",
        "db_pass",
    ] {
        assert!(names::is_secret_variable(name, "value"), "{name}");
    }
    for name in [
        "PWD",
        "OLDPWD",
        "SSH_AUTH_SOCK",
        "GIT_AUTHOR_EMAIL",
        "SOPS_AGE_KEY_FILE",
        "SECRET_NAME",
        "KEYCLOAK_REALM",
    ] {
        assert!(!names::is_secret_variable(name, "value"), "{name}");
    }
    assert!(
        !names::is_secret_variable("USE_TOKEN", "true") && !names::is_secret_variable("APP_CREDENTIALS", "/")
    );
}

#[test]
fn a_password_in_a_users_own_line_is_hidden_and_code_is_not() {
    assert_eq!(
        hide_written("- {url: x, password: \"a b\", db_token: c, n: 1}"),
        "- {url: x, password: (hidden), db_token: (hidden), n: 1}"
    );
    for line in
        ["password: {{ env \"X\" }}", "token: ref+vault://a", "existingSecret: db", "token: secret(x)"]
    {
        assert_eq!(hide_written(line), line);
    }
}
