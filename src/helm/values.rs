//! A release's values, as the arguments that Helmfile would give helm.

use std::path::PathBuf;
use std::sync::Arc;

use super::Flags;
use super::arguments::Arguments;
use crate::diagnostic::{Diagnostic, ErrorKind, Locate, Result, Span};
use crate::value::{Merge, Value};
use crate::yaml::through_json;

/// What is made of a values file of this size is kept, since many releases may share it.
pub const LARGE_BYTES: usize = 4 << 10;

/// A release's rendered values: YAML texts in order, then `set` entries.
#[derive(Default, Clone)]
pub struct Values {
    pub layers: Vec<Arc<str>>,
    /// The numbers and places of the layers that are not the first document of their files.
    pub later: Vec<(usize, Span)>,
    pub sets: Vec<Set>,
}

#[derive(Clone)]
pub struct Set {
    pub name: String,
    pub value: SetValue,
    pub as_string: bool,
    /// It came from a reference, a variable or an encrypted file.
    pub secret: bool,
}

#[derive(Clone)]
pub enum SetValue {
    Text(String),
    List(Vec<String>),
    File(PathBuf),
}

impl Values {
    /// Leaves only what Helm 3 reads of each file, and says so if that makes a difference.
    pub fn drop_later_documents(&mut self) -> Option<Diagnostic> {
        let later = std::mem::take(&mut self.later);
        let (_, place) = later.first()?;
        let merged = |layers: &[Arc<str>]| {
            let maps = layers
                .iter()
                .filter_map(|text| through_json::read_values(text).ok())
                .filter(|one| one.as_map().is_some());
            maps.fold(Value::empty_map(), |merged, map| merged.merged(&map, Merge::Replace))
        };
        let all = merged(&self.layers);
        later.iter().rev().for_each(|(at, _)| drop(self.layers.remove(*at)));
        (merged(&self.layers) != all).then(|| {
            Diagnostic::new("Helm 3 ignores this later document of a values file, and Helm 4 merges it")
                .at(&place.source.span(place.range().start..place.range().start + 3))
                .help("merge it into the first document or move it to a file of its own, or else delete it")
                .with_kind(ErrorKind::Refused)
        })
    }

    /// With the command line's `--set` among its own, for whoever merges them in helm's place.
    pub fn with_sets(mut self, flags: &Flags) -> Result<Self> {
        self.sets.extend(flags.sets()?);
        Ok(self)
    }

    pub(super) fn add_to(&self, args: &mut Arguments, flags: &Flags) {
        for layer in &self.layers {
            args.attach("--values=", layer.clone());
        }
        self.sets.iter().for_each(|set| set.add_to(args));
        for given in &flags.set {
            args.value("set", given);
        }
    }
}

impl Flags {
    /// The assignments of `--set`.
    pub fn sets(&self) -> Result<Vec<Set>> {
        let texts = self.set.iter().flat_map(|text| assignments(text));
        texts.map(|text| parse_assignment(&text).at(&Span::named("--set"))).collect()
    }
}

/// Splits at the commas that are neither escaped nor between braces.
fn assignments(text: &str) -> Vec<String> {
    let (mut parts, mut part, mut in_list, mut characters) = (Vec::new(), String::new(), false, text.chars());
    while let Some(character) = characters.next() {
        match character {
            ',' if !in_list => parts.push(std::mem::take(&mut part)),
            '\\' => part.extend(std::iter::once(character).chain(characters.next())),
            _ => {
                in_list = (in_list || (character == '{' && part.ends_with('='))) && character != '}';
                part.push(character);
            }
        }
    }
    parts.extend((!part.is_empty()).then_some(part));
    parts
}

fn parse_assignment(text: &str) -> Result<Set> {
    let (name, value) = text
        .split_once('=')
        .ok_or_else(|| Diagnostic::new(format!("--set takes key=value, but got `{text}`")))?;
    let value = match value.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
        Some(items) => SetValue::List(assignments(items)),
        None => SetValue::Text(value.into()),
    };
    Ok(Set { name: name.into(), value, as_string: false, secret: false })
}

impl Set {
    /// Helm applies its flags by kind, and only then by their order.
    pub fn rank(&self) -> impl Ord + use<> {
        (matches!(self.value, SetValue::File(_)), self.as_string)
    }

    fn add_to(&self, args: &mut Arguments) {
        let (name, flag) = (escape(&self.name), if self.as_string { "set-string" } else { "set" });
        match &self.value {
            SetValue::File(path) => {
                let path = escape(&path.to_string_lossy().replace('\\', r"\\"));
                args.value("set-file", format!("{name}={path}"));
            }
            SetValue::Text(text) => args.value(flag, format!("{name}={}", escape(text))),
            SetValue::List(items) => {
                let items: Vec<_> = items.iter().map(|item| escape(item)).collect();
                args.value(flag, format!("{name}={{{}}}", items.join(",")));
            }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comma_never_starts_a_second_assignment() {
        let text = |name: &str, value: &str| Set {
            name: name.into(),
            value: SetValue::Text(value.into()),
            as_string: false,
            secret: false,
        };
        let (mut args, sets) = (Arguments::default(), vec![text("a", "x,b={y}"), text(r"c\.d", r"x\,b=y\")]);
        Values { sets, ..Values::default() }.add_to(&mut args, &Flags::default());
        assert_eq!(args.shown(), [r"--set=a=x\,b=\{y\}", r"--set=c\.d=x\,b=y\\"]);
    }
}
