//! What may follow the text before the cursor: a function, a variable, a release's name or a key.

use lazy_regex::{Lazy, Regex, lazy_regex};
use rhai::Dynamic;

use super::{Interpreter, help};
use crate::script::api;

/// Only what changes nothing is evaluated for its keys: a variable, `values(..)` or `releases(..)`, and steps into it.
static MEMBER: Lazy<Regex> = lazy_regex!(
    r#"(?:^|[^\w.\])])((?:(?:values|releases)\((?:"[^"\\]*")?\)|\w+)(?:\.\w+|\[\d+\]|\["[^"\\]*"\])*)\.(\w*)$"#
);
static NAME: Lazy<Regex> = lazy_regex!(r"(?:^|[^\w.:])((?:\w+::)?\w*)$");

impl Interpreter {
    /// The word that `before` ends with, and all that may stand in its place.
    pub fn candidates<'text>(&self, before: &'text str) -> (&'text str, Vec<String>) {
        if before.matches('"').count() % 2 == 1 {
            let names = self.release_names().into_iter().map(|name| name + "\"");
            return (before.rsplit('"').next().unwrap_or_default(), names.collect());
        }
        if let Some((_, [owner, word])) = MEMBER.captures(before).map(|found| found.extract()) {
            return (word, self.members(owner));
        }
        match NAME.captures(before).map(|found| found.extract()) {
            Some((_, [word])) => (word, self.names()),
            None => ("", Vec::new()),
        }
    }

    /// Each in the shortest spelling that means it alone.
    pub fn release_names(&self) -> Vec<String> {
        let releases = &self.run.project.releases;
        let spelling = |id: &crate::model::ReleaseId| {
            let is_shared = releases.iter().any(|other| other.id.name == id.name && other.id != *id);
            if is_shared { id.to_string() } else { id.name.clone() }
        };
        releases.iter().map(|release| spelling(&release.id)).collect()
    }

    fn names(&self) -> Vec<String> {
        let is_of_use = |topic: &help::Topic| {
            !topic.name.contains('.') && !["Declarations", "Tests"].contains(&&*topic.group)
        };
        let builtins = help::topics().into_iter().filter(is_of_use).map(|topic| topic.name);
        let own = self.prelude.iter_functions().map(|function| function.name.to_owned());
        let functions = builtins.chain(own.filter(|name| !name.contains('$'))).chain(["print".into()]);
        let variables = self.scope.iter_raw().map(|(name, ..)| name.to_owned()).chain(["env".into()]);
        functions.map(|name| name + "(").chain(variables).collect()
    }

    fn members(&self, owner: &str) -> Vec<String> {
        let Ok(value) = self.engine.eval_expression_with_scope::<Dynamic>(&mut self.scope.clone(), owner)
        else {
            return Vec::new();
        };
        let functions = |prefix: &str| {
            let paths = api::builtins().filter_map(|builtin| builtin.path().strip_prefix(prefix));
            paths.filter(|name| !name.contains('.')).map(|name| format!("{name}(")).collect::<Vec<_>>()
        };
        if value.is::<api::Kube>() {
            return functions("ctx.kube.");
        }
        if value.is::<api::Env>() {
            return vec!["name".into(), "values".into()];
        }
        if value.is::<api::Context>() {
            return api::FIELDS.iter().map(|(name, ..)| name.to_string()).chain(functions("ctx.")).collect();
        }
        let is_word = |key: &&rhai::Identifier| key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let keys = |map: &rhai::Map| map.keys().filter(is_word).map(ToString::to_string).collect();
        value.read_lock::<rhai::Map>().map(|map| keys(&map)).unwrap_or_default()
    }
}
