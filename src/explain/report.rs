//! Lays histories of values out as text, with secrets hidden.

use console::{style, truncate_str};
use itertools::Itertools;

use super::key::KeyPath;
use super::reads::{Template, template_of};
use super::stack::{Kind, Layer, Setting, Stack};
use crate::redact::{self, MASK};
use crate::value::Value;
use crate::{table, yaml};

/// The most that a value may take up in a row.
const CELL_WIDTH: usize = 48;
/// How many of the values inside a map that a template reads are followed.
const MAX_FOLLOWED: usize = 8;

pub struct Report<'a> {
    pub text: String,
    pub environment: &'a Stack,
}

impl Report<'_> {
    pub fn line(&mut self, indent: usize, text: impl AsRef<str>) {
        self.text += &format!("{:indent$}{}\n", "", text.as_ref());
    }

    pub fn heading(&mut self, text: impl AsRef<str>) {
        self.text += &format!("\n{}\n", style(text.as_ref()).bold());
    }

    /// What each layer sets for one key, lowest first.
    pub fn history(&mut self, stack: &Stack, path: &KeyPath, indent: usize, title: &str) {
        let history = stack.history(path);
        let winner = stack.winner(path, &history);
        self.line(indent, format!("{title}{path} {}", self.outcome(stack, path, &history)));
        let row = |(position, setting): (usize, &Setting)| {
            let value = if self.is_secret(setting) { MASK.into() } else { cell(&setting.node.to_value()) };
            let value = setting.cut_at.as_ref().map_or(value.clone(), |above| format!("{above}: {value}"));
            let mark = if winner == Some(position) { ">" } else { " " };
            [format!("{mark} {value}"), setting.place.with_caller(), setting.layer.role.clone()]
        };
        let rows: Vec<_> = history.iter().enumerate().map(row).collect();
        for (line, setting) in table::lines(&rows, "  ").zip(&history) {
            self.line(indent + 2, line);
            // One level only: an environment's own templates see the values of earlier parts, not these.
            if !setting.layer.origin.is_secret && setting.layer.kind != Kind::ChartDefault {
                self.template(setting, path, indent + 6, !std::ptr::eq(stack, self.environment));
            }
        }
    }

    fn template(&mut self, setting: &Setting, path: &KeyPath, indent: usize, follow: bool) {
        let Some(template) = template_of(setting.node) else { return };
        if let Some(line) = template.line {
            self.line(indent, style(format!("written as: {line}")).dim().to_string());
        }
        for read in template.reads.iter().filter(|_| follow) {
            let leaves = self.sources(read, path);
            if leaves.is_empty() {
                self.line(indent, format!("reads .Values.{read}, which is not set"));
            }
            for leaf in leaves.iter().take(MAX_FOLLOWED) {
                self.history(self.environment, leaf, indent, "reads .Values.");
            }
            if leaves.len() > MAX_FOLLOWED {
                self.line(indent, format!("and {} more under .Values.{read}", leaves.len() - MAX_FOLLOWED));
            }
        }
    }

    /// The values under `read`. Where a whole map was copied, the one that `path` ends with.
    fn sources(&self, read: &KeyPath, path: &KeyPath) -> Vec<KeyPath> {
        let mut leaves = self.environment.leaves(read, |_| true);
        let is_copy = |leaf: &KeyPath| path.0.ends_with(&leaf.0[read.0.len()..]);
        if leaves.iter().any(is_copy) {
            leaves.retain(is_copy);
        }
        leaves
    }

    /// A template may have changed a secret beyond recognition, so whatever is made from one is hidden.
    fn is_secret(&self, setting: &Setting) -> bool {
        let is_from_secrets =
            |read: &KeyPath| !self.environment.leaves(read, |layer| layer.origin.is_secret).is_empty();
        let is_made = |template: Template| {
            template.line.is_some()
                && (template.reads.iter().any(is_from_secrets) || self.holds_secret_text(setting))
        };
        // A script names no key that could be followed.
        let is_scripted =
            crate::model::is_script(&setting.place.source.path) && self.holds_secret_text(setting);
        setting.layer.origin.is_secret || is_scripted || template_of(setting.node).is_some_and(is_made)
    }

    /// For templates that take `.Values` as a whole, and so name no key.
    fn holds_secret_text(&self, setting: &Setting) -> bool {
        let own = setting.node.to_value();
        let is_held = |secret: &str| !secret.is_empty() && own.any_string(|text| text == secret);
        let mut secrets = self.environment.layers.iter().filter(|layer| layer.origin.is_secret);
        secrets.any(|layer| layer.origin.values.to_value().any_string(is_held))
    }

    fn result<'stack>(
        &self,
        stack: &'stack Stack,
        path: &KeyPath,
        history: &[Setting],
    ) -> Option<Result<&'stack Value, &'static str>> {
        let value = path.in_value(&stack.result)?;
        let deciding = match (value, stack.winner(path, history)) {
            (Value::List(_) | Value::Map(_), _) | (_, None) => history,
            (_, Some(winner)) => &history[winner..=winner],
        };
        Some(if deciding.iter().any(|setting| self.is_secret(setting)) { Err(MASK) } else { Ok(value) })
    }

    fn outcome(&self, stack: &Stack, path: &KeyPath, history: &[Setting]) -> String {
        match self.result(stack, path, history) {
            None => "is not set".into(),
            Some(shown) => format!("= {}", shown.map_or_else(str::to_owned, one_line)),
        }
    }

    /// A row for each key that a layer which passes `counts` sets: its value, and the layer that wins.
    pub fn summary(&mut self, title: &str, stack: &Stack, counts: impl Fn(&Layer) -> bool) {
        let row = |path: &KeyPath| {
            let history = stack.history(path);
            let winner = &history[stack.winner(path, &history)?];
            let value = self
                .result(stack, path, &history)
                .map_or("(removed)".into(), |shown| shown.map_or_else(str::to_owned, cell));
            let beaten = match history.len() - 1 {
                0 => String::new(),
                count => format!("over {count} more"),
            };
            Some([path.to_string(), value, winner.place.with_caller(), beaten])
        };
        let rows: Vec<_> = stack.leaves(&KeyPath::default(), counts).iter().filter_map(row).collect();
        self.table(title, &rows);
    }

    pub fn layers(&mut self, title: &str, stack: &Stack) {
        let row = |layer: &Layer| {
            let (entry, values) = (layer.origin.entry.written(), layer.origin.values.span.written());
            let is_file = entry.source.path != values.source.path || layer.kind == Kind::ChartDefault;
            [
                if is_file { crate::paths::show(&values.source.path) } else { entry.with_caller() },
                layer.role.clone(),
            ]
        };
        let mut rows: Vec<_> = stack.layers.iter().map(row).collect();
        rows.dedup();
        self.table(title, &rows);
    }

    fn table<const N: usize>(&mut self, title: &str, rows: &[[String; N]]) {
        if !rows.is_empty() {
            self.heading(title);
            table::lines(rows, "  ").for_each(|line| self.line(2, line));
        }
    }
}

/// Secrets are hidden before the text is cut, or the start of one would show.
fn cell(value: &Value) -> String {
    truncate_str(&one_line(value), CELL_WIDTH, "...").into_owned()
}

fn one_line(value: &Value) -> String {
    match value {
        Value::List(items) => format!("[{}]", items.iter().map(one_line).join(", ")),
        Value::Map(map) => {
            let mut entries = map.iter().map(|(key, value)| format!("{}: {}", &**key, one_line(value)));
            format!("{{{}}}", entries.join(", "))
        }
        Value::String(text) if text.contains(char::is_control) => {
            serde_json::Value::from(redact::hide(text)).to_string()
        }
        Value::String(text) => {
            let shown = crate::paths::by_name(text.as_ref().as_ref()).unwrap_or_else(|| text.to_string());
            yaml::to_string(&Value::from(redact::hide(&shown))).trim_end().into()
        }
        other => redact::hide(yaml::to_string(other).trim_end()),
    }
}
