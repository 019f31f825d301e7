//! `:help`, from the tables that the manual is made of.

use crate::diagnostic::{Diagnostic, Result};
use crate::script::{api, reference};

/// The groups whose functions are of use at the prompt.
const LISTED: [&str; 4] = [OWN_TOPIC, "Anywhere", "ctx.kube", "ctx"];
const OWN_TOPIC: &str = "REPL";

pub(super) struct Topic {
    pub name: String,
    pub group: &'static str,
    usage: String,
    about: String,
}

/// The REPL's own functions, and those of scripts that they do not replace.
pub(super) fn topics() -> Vec<Topic> {
    let own = api::repl::BUILTINS.iter().map(|builtin| Topic {
        name: builtin.path().into(),
        group: OWN_TOPIC,
        usage: builtin.usage.into(),
        about: builtin.about.into(),
    });
    let is_replaced = |name: &str| api::repl::BUILTINS.iter().any(|builtin| builtin.path() == name);
    let short = |text: String| text.replacen("ctx.kube.", "kube.", 1);
    let shared = reference::entries()
        .into_iter()
        .filter(|entry| !is_replaced(&entry.name) && entry.phases != reference::IN_TESTS)
        .map(|entry| Topic {
            name: short(entry.name),
            group: entry.topic,
            usage: short(entry.usage),
            about: format!("{}\n  In a script: {}.", entry.about, entry.phases),
        });
    own.chain(shared).collect()
}

pub fn names() -> Vec<String> {
    topics().into_iter().map(|topic| topic.name).collect()
}

/// The names of the functions, a line for each group.
pub fn overview() -> String {
    let topics = topics();
    let line = |group: &&str| {
        let names = topics.iter().filter(|topic| topic.group == *group).map(|topic| topic.name.as_str());
        format!("  {}\n", names.collect::<Vec<_>>().join("  "))
    };
    LISTED.iter().map(line).collect()
}

/// A function, by its full name or its last word, or a group such as `kube` or `std/crds`.
pub fn about(name: &str) -> Result<String> {
    let name = name.trim_end_matches("()").replacen("ctx.kube", "kube", 1);
    let topics = topics();
    let is_in_group =
        |topic: &Topic| topic.group == name || topic.name.split(['.', ':']).next() == Some(&name);
    let tests: [&dyn Fn(&Topic) -> bool; 3] = [&|topic| topic.name == name, &is_in_group, &|topic| {
        topic.name.rsplit(['.', ':']).next() == Some(&name)
    }];
    for test in tests {
        let texts: Vec<_> = topics
            .iter()
            .filter(|topic| test(topic))
            .map(|topic| format!("{}\n  {}\n", topic.usage, topic.about))
            .collect();
        if !texts.is_empty() {
            return Ok(texts.concat());
        }
    }
    Err(Diagnostic::new(format!("there is no help for `{name}`"))
        .suggest(&name, topics.iter().map(|topic| &topic.name)))
}
