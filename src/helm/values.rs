//! Hands a release's values to helm, with no secret among the arguments.

use std::path::PathBuf;
use std::sync::Arc;

use super::Flags;
use super::arguments::Arguments;

/// A release's rendered values: YAML texts in order, then `set` entries.
#[derive(Default, Clone)]
pub struct Values {
    pub layers: Vec<Arc<str>>,
    pub sets: Vec<Set>,
}

#[derive(Clone)]
pub struct Set {
    pub name: String,
    pub value: SetValue,
    pub as_string: bool,
    /// It must not appear in helm's arguments.
    pub secret: bool,
}

#[derive(Clone)]
pub enum SetValue {
    Text(String),
    List(Vec<String>),
    File(PathBuf),
}

impl Values {
    pub(super) fn add_to(&self, args: &mut Arguments, flags: &Flags) {
        for layer in &self.layers {
            args.attach("--values=", layer.clone());
        }
        for (index, set) in self.sets.iter().enumerate() {
            // Helm ranks `--set-file` above `--set`, which must not let a secret beat what overrides it.
            let overridden = self.sets[index + 1..].iter().any(|later| later.name == set.name)
                || !set.as_string && flags.set.iter().any(|given| names(given, &set.name));
            let set = Set { secret: set.secret || set.looks_like_a_password(), ..set.clone() };
            if !(set.secret && overridden) {
                set.add_to(args);
            }
        }
        for given in &flags.set {
            args.value("set", given);
        }
    }
}

fn names(assignments: &str, name: &str) -> bool {
    assignments.split(',').any(|assignment| assignment.split_once('=').is_some_and(|(key, _)| key == name))
}

impl Set {
    /// Only text, which helm reads from a file just as from `--set`.
    fn looks_like_a_password(&self) -> bool {
        let key = self.name.rsplit('.').next().unwrap_or_default().to_lowercase();
        let is_text =
            matches!(&self.value, SetValue::Text(text) if self.as_string || text.parse::<i64>().is_err());
        is_text
            && ["pass", "pwd", "secret", "token", "key", "credential", "dsn"]
                .iter()
                .any(|word| key.contains(word))
    }

    fn add_to(&self, args: &mut Arguments) {
        let (name, flag) = (escape(&self.name), if self.as_string { "set-string" } else { "set" });
        match &self.value {
            SetValue::File(path) => {
                let path = escape(&path.to_string_lossy().replace('\\', r"\\"));
                args.value("set-file", format!("{name}={path}"));
            }
            SetValue::Text(text) if self.secret => self.add_secret(args, &name, text),
            SetValue::Text(text) => args.value(flag, format!("{name}={}", escape(text))),
            SetValue::List(items) if self.secret => {
                args.value("set", format!("{name}={{{}}}", vec!["-"; items.len()].join(",")));
                for (index, item) in items.iter().enumerate() {
                    self.add_secret(args, &format!("{name}[{index}]"), item);
                }
            }
            SetValue::List(items) => {
                let items: Vec<_> = items.iter().map(|item| escape(item)).collect();
                args.value(flag, format!("{name}={{{}}}", items.join(",")));
            }
        }
    }

    /// `--set-file` makes text of everything, and a values file floats of integers, so those need `--set`.
    fn add_secret(&self, args: &mut Arguments, name: &str, text: &str) {
        // A port or a count. A longer number may be a password, and goes as text.
        const MAX_DIGITS: usize = 5;
        let integer =
            text == "0" || !text.starts_with('0') && text.len() <= MAX_DIGITS && text.parse::<i64>().is_ok();
        let keyword = ["true", "false", "null"].iter().any(|word| text.eq_ignore_ascii_case(word));
        if !self.as_string && (integer || keyword) {
            args.value("set", format!("{name}={text}"));
        } else {
            args.attach(&format!("--set-file={name}="), unescape(text).into());
        }
    }
}

/// As in Helmfile, a backslash is the user's own escape. It can never free a comma, though.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => escaped.extend([c, chars.next().unwrap_or(c)]),
            ',' | '{' | '}' => escaped.extend(['\\', c]),
            c => escaped.push(c),
        }
    }
    escaped
}

/// What helm reads from [`escape`]'s text.
fn unescape(text: &str) -> String {
    let mut chars = text.chars();
    std::iter::from_fn(|| chars.next().map(|c| if c == '\\' { chars.next().unwrap_or(c) } else { c }))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(sets: Vec<Set>, flags: &Flags) -> Vec<String> {
        let mut args = Arguments::default();
        Values { layers: vec![], sets }.add_to(&mut args, flags);
        args.shown()
    }

    fn text(name: &str, value: &str, secret: bool) -> Set {
        Set { name: name.into(), value: SetValue::Text(value.into()), as_string: false, secret }
    }

    #[test]
    fn a_comma_never_starts_a_second_assignment() {
        let sets = vec![text("a", "x,b={y}", false), text(r"c\.d", r"x\,b=y\", false)];
        assert_eq!(words(sets, &Flags::default()), [r"--set=a=x\,b=\{y\}", r"--set=c\.d=x\,b=y\\"]);
    }

    #[test]
    fn secrets_travel_as_attached_files() {
        let list = Set { value: SetValue::List(vec!["k1".into(), "k2".into()]), ..text("keys", "", true) };
        let sets = vec![text("db.password", "a,b", true), text("db.port", "5432", true), list];
        let expected = [
            "--set-file=db.password=<a,b>",
            "--set=db.port=5432",
            "--set=keys={-,-}",
            "--set-file=keys[0]=<k1>",
            "--set-file=keys[1]=<k2>",
        ];
        assert_eq!(words(sets, &Flags::default()), expected);
    }

    #[test]
    fn text_under_a_passwords_name_travels_as_a_file_too() {
        let sets = vec![text("db.password", "word", false), text("tokenSeconds", "864000", false)];
        assert_eq!(
            words(sets, &Flags::default()),
            ["--set-file=db.password=<word>", "--set=tokenSeconds=864000"]
        );
    }

    #[test]
    fn the_command_line_overrides_a_secret() {
        let flags = Flags { set: vec!["a=1,token=mine".into()], ..Flags::default() };
        assert_eq!(words(vec![text("token", "theirs", true)], &flags), ["--set=a=1,token=mine"]);
    }
}
