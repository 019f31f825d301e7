//! Takes the text of `--set` and `--set-string` out of helm's arguments, which every user of the machine can read.
//! Helm ends up with the same values. Numbers and booleans stay, since only `--set` gives them their types.

use std::sync::Arc;

use itertools::Itertools;
use lazy_regex::regex;
use serde_json::Value as Json;

use crate::value::Value;
use crate::{redact, yaml};

/// A word, and the content of the file whose path ends it.
pub type Word = (String, Option<Arc<str>>);

/// Holds the place of a text, so that lists and maps come about as they would have.
const PLACEHOLDER: &str = "-";

struct Assignment {
    flag: &'static str,
    /// As it is written, escapes and all.
    name: String,
    /// Its keys, and its indices in their brackets.
    path: Vec<String>,
    items: Vec<String>,
    is_list: bool,
}

pub fn without_text(words: &[Word]) -> Vec<Word> {
    let (mut others, mut all, mut rest) = (Vec::new(), Vec::new(), words.iter().peekable());
    while let Some(word) = rest.next() {
        let (name, attached) =
            word.0.split_once('=').map_or((&*word.0, None), |(name, text)| (name, Some(text)));
        let flag = ["--set", "--set-string"].into_iter().find(|flag| *flag == name);
        match flag.and_then(|flag| parse(flag, attached.or(rest.peek().map(|next| &*next.0))?)) {
            Some(assignments) => {
                all.extend(assignments);
                rest.next_if(|_| attached.is_none());
            }
            // Helm reports one that is malformed.
            None => others.push(word.clone()),
        }
    }
    // Helm's own order.
    all.sort_by_key(|assignment| assignment.flag);
    // These may reach into any map, between the values files and `--set`.
    let has_json = others.iter().any(|word| word.0.starts_with("--set-json"));
    let (mut layer, mut sets, mut files) = (Value::Null, Vec::new(), Vec::new());
    for (index, one) in all.iter().enumerate() {
        let meets = |others: &[Assignment], path: &[String]| {
            others.iter().any(|other| other.path.starts_with(path) || path.starts_with(&other.path))
        };
        let is_alone = !meets(&all[..index], &one.path) && !meets(&all[index + 1..], &one.path);
        // One file for all of these, since a process may hold only so many open.
        if is_alone && !has_json && !one.name.contains('[') && one.items.iter().all(|item| one.is_text(item))
        {
            let slot = one
                .path
                .iter()
                .fold(&mut layer, |map, key| map.make_map().entry(key.as_str().into()).or_default());
            *slot = if one.is_list {
                Value::list(one.items.iter().map(String::as_str))
            } else {
                one.items[0].as_str().into()
            };
            continue;
        }
        let shown: Vec<_> =
            one.items.iter().map(|item| if one.is_text(item) { PLACEHOLDER } else { item }).collect();
        let (open, close) = if one.is_list { ("{", "}") } else { ("", "") };
        sets.push((format!("{}={}={open}{}{close}", one.flag, one.name, shown.join(",")), None));
        for (position, item) in one.items.iter().enumerate().filter(|(_, item)| one.is_text(item)) {
            let place = one.is_list.then(|| format!("[{position}]"));
            let path: Vec<_> = one.path.iter().cloned().chain(place.clone()).collect();
            // Helm ranks `--set-file` above `--set`, which must not bring back what a later assignment replaces.
            if !meets(&all[index + 1..], &path) {
                files.push((
                    format!("--set-file={}{}=", one.name, place.unwrap_or_default()),
                    Some(item.as_str().into()),
                ));
            }
        }
    }
    others = others
        .into_iter()
        .coalesce(join_raw_flag)
        .flat_map(|word| without_secrets(word, &all, &mut files))
        .collect();
    let layer = (layer != Value::Null).then(|| ("--values=".into(), Some(yaml::to_string(&layer).into())));
    // The user's own `--set-file` still comes last.
    let own_files = others.iter().position(|word| word.0.starts_with("--set-file")).unwrap_or(others.len());
    others.splice(own_files..own_files, files);
    others.into_iter().chain(layer).chain(sets).collect()
}

const RAW_FLAGS: [&str; 2] = ["--set-json", "--set-literal"];

fn join_raw_flag(word: Word, next: Word) -> Result<Word, (Word, Word)> {
    if RAW_FLAGS.contains(&&*word.0) {
        Ok((format!("{}={}", word.0, next.0), None))
    } else {
        Err((word, next))
    }
}

/// Of `--set-json` and `--set-literal`, just the secrets go into `files`, since nothing else has their meaning.
fn without_secrets(word: Word, later: &[Assignment], files: &mut Vec<Word>) -> Vec<Word> {
    let is_secret = |text: &str| redact::hide(text) != text;
    let raw = word.0.split_once('=').filter(|(flag, text)| RAW_FLAGS.contains(flag) && is_secret(text));
    let Some((flag, text)) = raw else { return vec![word] };
    let escaped = |key: &str| regex!(r"[\\.,=\[]").replace_all(key, r"\$0").into_owned();
    let mut take = |name: String, secret: &str| {
        let path = parse("--set", &format!("{name}="))
            .and_then(|mut own| own.pop())
            .map(|own| own.path)
            .unwrap_or_default();
        let is_replaced = flag == "--set-json" && later.iter().any(|other| path.starts_with(&other.path));
        files.extend((!is_replaced).then(|| (format!("--set-file={name}="), Some(secret.into()))));
    };
    if let Some((name, secret)) = text.split_once('=').filter(|_| flag == "--set-literal") {
        take(name.replace('\\', r"\\").replace(',', r"\,"), secret);
        return vec![];
    }
    let (mut rest, mut shown) = (text, Vec::new());
    while !rest.is_empty() {
        // Helm 4 also takes a whole object.
        let (name, json) = rest.split_once('=').filter(|_| !rest.starts_with('{')).unwrap_or(("", rest));
        let mut stream = serde_json::Deserializer::from_str(json).into_iter::<Json>();
        let Some(Ok(mut value)) = stream.next() else { return vec![word] };
        let mut open = vec![(name.to_owned(), &mut value)];
        while let Some((path, value)) = open.pop() {
            match value {
                Json::Object(fields) => open.extend(fields.iter_mut().map(|(key, inner)| {
                    (format!("{path}{}{}", if path.is_empty() { "" } else { "." }, escaped(key)), inner)
                })),
                Json::Array(items) => {
                    open.extend(items.iter_mut().zip(0..).map(|(item, at)| (format!("{path}[{at}]"), item)))
                }
                Json::String(text) if is_secret(text) => {
                    take(path, &std::mem::replace(text, PLACEHOLDER.into()))
                }
                _ => {}
            }
        }
        shown.push((format!("{flag}={name}{}{value}", if name.is_empty() { "" } else { "=" }), None));
        rest = json[stream.byte_offset()..].trim_start_matches([',', ' ']);
    }
    shown
}

impl Assignment {
    fn is_text(&self, item: &str) -> bool {
        // A port or a count. A longer secret number may be a password, and goes as text.
        const MAX_DIGITS: usize = 5;
        let is_integer = item == "0" || (!item.starts_with('0') && item.parse::<i64>().is_ok());
        let is_keyword = ["true", "false", "null"].iter().any(|word| item.eq_ignore_ascii_case(word));
        let key = self.path.last().map(String::as_str);
        let may_be_password = item.len() > MAX_DIGITS || key.is_some_and(redact::is_password_key);
        let is_typed =
            is_keyword || (is_integer && !(may_be_password && redact::hide_field(key, item) != item));
        self.flag == "--set-string" || !is_typed
    }
}

/// Helm's syntax: `a.b[0]=x,c={y,z}`, in which a backslash escapes the next character.
fn parse(flag: &'static str, mut text: &str) -> Option<Vec<Assignment>> {
    let assignment = regex!(
        r"(?s)^((?:\\.|[^\\=,])+)=(?:\{((?:\\.|[^\\}])*)\},?|((?:\\.|[^\\,{])(?:\\.|[^\\,])*)?(?:,|\\?$))"
    );
    let mut all = Vec::new();
    while !text.is_empty() {
        let found = assignment.captures(text)?;
        let steps = regex!(r"(?s)\[\d+\]|(?:\\.|[^\\.\[])+").find_iter(&found[1]);
        let items = match found.get(2) {
            Some(list) => {
                let list = format!("{},", list.as_str());
                regex!(r"(?s)((?:\\.|[^\\,])*),")
                    .captures_iter(&list)
                    .map(|item| unescape(&item[1]))
                    .collect()
            }
            None => vec![unescape(found.get(3).map_or("", |value| value.as_str()))],
        };
        let path: Vec<_> = steps.map(|step| unescape(step.as_str())).collect();
        all.extend((!path.is_empty()).then(|| Assignment {
            flag,
            name: found[1].into(),
            path,
            items,
            is_list: found.get(2).is_some(),
        }));
        text = &text[found[0].len()..];
    }
    Some(all)
}

fn unescape(text: &str) -> String {
    regex!(r"(?s)\\(.)").replace_all(text, "$1").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passed(line: &str) -> String {
        let words: Vec<_> = line.split(' ').map(|word| (word.to_owned(), None)).collect();
        let show = |(word, content): Word| {
            content.map_or(word.clone(), |content| format!("{word}<{}>", content.trim()))
        };
        without_text(&words).into_iter().map(show).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn text_travels_in_files_and_numbers_keep_their_type() {
        assert_eq!(
            passed(r"lint --set a\.b=x\,y,n=73914682 --wait --set=l={k,2} --set-string=m[0]=1"),
            "lint --wait --set-file=l[0]=<k> --set-file=m[0]=<1> --values=<a.b: x,y> --set=n=73914682 --set=l={-,2} --set-string=m[0]=-"
        );
    }

    #[test]
    fn what_helm_would_replace_does_not_come_back() {
        assert_eq!(passed("--set=a.b=x --set=a=null"), "--set=a.b=- --set=a=null");
        assert_eq!(passed("--set-string=a=x --set=a=y"), "--set-file=a=<x> --set=a=- --set-string=a=-");
        assert_eq!(
            passed("--set-file=a[0]=own --set=a[0]=x"),
            "--set-file=a[0]=<x> --set-file=a[0]=own --set=a[0]=-"
        );
    }

    #[test]
    fn the_secrets_of_json_and_of_a_literal_travel_in_files() {
        redact::register("s3cret-e5");
        assert_eq!(
            passed(
                r#"--set-json db={"a.b":["s3cret-e5"],"n":1},c=2 --set-literal=k=x,s3cret-e5 --set-json=open=[1]"#
            ),
            r#"--set-json=db={"a.b":["-"],"n":1} --set-json=c=2 --set-json=open=[1] --set-file=db.a\.b[0]=<s3cret-e5> --set-file=k=<x,s3cret-e5>"#
        );
    }

    #[test]
    fn a_secret_number_that_may_be_a_password_goes_as_text() {
        ["88107254", "8810"].into_iter().for_each(redact::register);
        assert_eq!(passed("--set=a=88107254,port=8810"), "--values=<a: \"88107254\"> --set=port=8810");
        assert_eq!(passed("--set=pin=8810"), "--values=<pin: \"8810\">");
    }
}
