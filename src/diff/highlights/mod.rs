//! What a reviewer must not miss in a diff, by topic.

mod access;
mod workloads;

use std::collections::BTreeMap;

use console::style;
use itertools::Itertools;
use serde_json::Value as Json;

use super::conceal::conceal;
use super::{Block, Change, Verb, labels};
use crate::object::{self, items, text};
use crate::semver::Version;
use crate::table;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub enum Topic {
    Deletions,
    Images,
    Restarts,
    #[display("Replicas and resources")]
    Resources,
    #[display("RBAC")]
    Rbac,
    #[display("CRDs")]
    Crds,
    Charts,
}

/// Secrets are hidden in it.
#[derive(Default)]
pub struct Highlights {
    /// Each line with the name of its release.
    pub topics: BTreeMap<Topic, Vec<[String; 2]>>,
    only_labels: usize,
}

/// Both sides of a change. One that is absent is null.
struct Sides<'a> {
    change: &'a Change,
    before: &'a Json,
    after: &'a Json,
}

impl Highlights {
    pub fn of(blocks: &[Block]) -> Self {
        let mut all = Self::default();
        for block in blocks.iter().filter(|block| block.is_shown()) {
            let mut found = Found::default();
            block.shown_changes().iter().for_each(|change| found.look_at(change, block));
            found.lines.extend(block.verdict.chart.as_ref().map(|change| (Topic::Charts, chart(change))));
            if block.verdict.verb == Verb::Uninstall {
                found.lists.entry((Topic::Deletions, "")).or_default().insert(0, "the whole release".into());
            }
            let lists = found
                .lists
                .into_iter()
                .map(|((topic, lead), names)| (topic, format!("{lead}{}", names.iter().unique().join(", "))));
            for (topic, line) in found.lines.into_iter().unique_by(|(_, line)| line.clone()).chain(lists) {
                all.topics
                    .entry(topic)
                    .or_default()
                    .push([block.name.clone(), line].map(|cell| block.hide(cell)));
            }
            all.only_labels += found.only_labels;
        }
        all
    }

    pub fn labels_line(&self) -> Option<String> {
        (self.only_labels > 0).then(|| format!("{}.", labels::phrase(self.only_labels)))
    }

    /// Empty if there are none, and otherwise ends in an empty line.
    pub fn text(&self) -> String {
        let section = |(topic, rows): (&Topic, &Vec<[String; 2]>)| {
            let lines = table::lines(rows, "  ").map(|line| format!("  {line}\n"));
            format!("{}\n{}", style(format!("{topic}:")).bold(), String::from_iter(lines))
        };
        let text: String =
            self.topics.iter().map(section).chain(self.labels_line().map(|line| line + "\n")).collect();
        if text.is_empty() { text } else { text + "\n" }
    }
}

/// In one block.
#[derive(Default)]
struct Found {
    lines: Vec<(Topic, String)>,
    /// Names that share a line, by the words that lead it.
    lists: BTreeMap<(Topic, &'static str), Vec<String>>,
    only_labels: usize,
}

impl Found {
    fn list(&mut self, topic: Topic, lead: &'static str, name: impl ToString) {
        self.lists.entry((topic, lead)).or_default().push(name.to_string());
    }

    fn look_at(&mut self, change: &Change, Block { options, verdict, .. }: &Block) {
        let id = &change.id;
        if change.after.is_none() {
            // Helm leaves the object of a hook that is no longer rendered.
            let is_hook = change.before.iter().any(|old| object::annotation(old, "helm.sh/hook").is_some());
            if change.verb() == "remove" && !is_hook && !id.is_rruns_own() {
                self.list(Topic::Deletions, "", id);
            }
            return;
        }
        let is_only_labels = change.is_only_chart_labels();
        match workloads::restarts(change) {
            Some(true) => self.list(Topic::Restarts, "", id),
            Some(false) => self.list(Topic::Restarts, "only for chart and version labels: ", id),
            None => {}
        }
        self.only_labels += usize::from(is_only_labels);
        let is_rbac = id.group == "rbac.authorization.k8s.io";
        let (before, after) = (change.before.as_ref(), change.after.as_ref().unwrap_or(&Json::Null));
        if is_only_labels || before == Some(after) || id.is_rruns_own() {
            return;
        } else if id.is_crd() {
            return match before {
                None => self.list(Topic::Crds, "added: ", &id.name),
                Some(before) => self.lines.push((Topic::Crds, crd(&id.name, before, after))),
            };
        } else if options.suppress.contains(&id.kind) {
            if is_rbac {
                self.list(Topic::Rbac, "changed: ", id);
            }
            return;
        }
        // What a secret replaces is found only beside it.
        let concealed = before.filter(|_| !options.show_secrets).map(|before| {
            let (mut before, mut after) = (before.clone(), after.clone());
            conceal(&mut before, &mut after);
            (before, after)
        });
        let (before, after) = concealed
            .as_ref()
            .map_or((before.unwrap_or(&Json::Null), after), |(before, after)| (before, after));
        let sides = Sides { change, before, after };
        let is_shown =
            |line: &String| !options.suppress_output_line_regex.iter().any(|one| one.is_match(line));
        let mut add = |topic, lines: Vec<String>| {
            self.lines.extend(lines.into_iter().filter(is_shown).map(|line| (topic, format!("{id} {line}"))));
        };
        add(Topic::Images, workloads::images(&sides));
        add(Topic::Resources, workloads::resources(&sides));
        if is_rbac {
            // That a new chart binds its own roles goes without saying.
            let is_new_role = |other: &Change| {
                other.before.is_none()
                    && after["roleRef"]["kind"] == *other.id.kind
                    && after["roleRef"]["name"] == *other.id.name
            };
            let lines = if verdict.verb == Verb::Install && verdict.changes.iter().any(is_new_role) {
                vec![]
            } else {
                access::changes(&sides)
            };
            let is_said = !lines.is_empty();
            add(Topic::Rbac, lines);
            if !is_said {
                self.list(Topic::Rbac, if before.is_null() { "added: " } else { "changed: " }, id);
            }
        }
    }
}

fn chart([from, to]: &[String; 2]) -> String {
    let is_downgrade = Version::parse(from).zip(Version::parse(to)).is_some_and(|(from, to)| to < from);
    format!("{from} -> {to}{}", if is_downgrade { " (a downgrade)" } else { "" })
}

fn crd(name: &str, before: &Json, after: &Json) -> String {
    let served = |crd: &Json| -> Vec<String> {
        let versions = items(crd, "/spec/versions").iter().filter(|version| version["served"] != false);
        versions.map(|version| text(version, "/name").into()).collect()
    };
    let said = gains_and_losses(&served(before), &served(after), ["now serves", "no longer serves"], ", ");
    format!("{name} {}", if said.is_empty() { "changes".into() } else { said.join(", and ") })
}

/// "gains a, b" and "loses c", as far as there are any.
fn gains_and_losses(before: &[String], after: &[String], verbs: [&str; 2], gap: &str) -> Vec<String> {
    let only = |own: &[String], other: &[String]| own.iter().filter(|one| !other.contains(one)).join(gap);
    let lists = [only(after, before), only(before, after)].into_iter().zip(verbs);
    lists.filter(|(list, _)| !list.is_empty()).map(|(list, verb)| format!("{verb} {list}")).collect()
}

#[cfg(test)]
mod tests;
