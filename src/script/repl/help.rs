//! `:help`, from the tables that the manual is made of.

use std::collections::BTreeMap;

use crate::diagnostic::{Diagnostic, Result, Source};
use crate::paths;
use crate::script::{Host, api, imports, reference, stdlib};

/// The groups whose functions are of use at the prompt.
const LISTED: [&str; 4] = [OWN_TOPIC, "Anywhere", "ctx.kube", "ctx"];
const OWN_TOPIC: &str = "REPL";

pub(super) struct Topic {
    pub name: String,
    pub group: String,
    usage: String,
    about: String,
}

/// The REPL's own functions, and those of scripts that they do not replace.
pub(super) fn topics() -> Vec<Topic> {
    let own = api::repl::BUILTINS.iter().map(|builtin| Topic {
        name: builtin.path().into(),
        group: OWN_TOPIC.into(),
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
            group: entry.topic.into(),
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

/// The functions of the project's libraries and of the modules that it has imported, with their `///` comments.
fn of_modules(host: &Host) -> Vec<Topic> {
    let mut modules = BTreeMap::new();
    for library in host.libraries().iter().flat_map(|libraries| &libraries.top) {
        for path in paths::glob_readable(&library.dir, "*.rhai") {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            modules.insert((format!("{}/{stem}", library.short_name()), stem), path);
        }
    }
    for import in host.sources.all().iter().flat_map(|file| &file.names.imports) {
        if let Some(name) = import.name.as_ref().filter(|name| !stdlib::holds(name.as_str().as_ref()))
            && let Ok((path, _)) = imports::locate(host, name, import.position)
            && !import.alias.is_empty()
        {
            modules.retain(|(known, _), _| known != name.as_str());
            modules.insert((name.to_string(), import.alias.to_string()), path);
        }
    }
    let mut topics = Vec::new();
    for ((group, alias), path) in modules {
        for function in Source::read(&path).iter().flat_map(|source| reference::functions_in(&source.text)) {
            let (name, about) = (format!("{alias}::{}", function.name), function.comment.join("\n  "));
            topics.push(Topic {
                usage: format!("{name}({})", function.parameters),
                name,
                group: group.clone(),
                about,
            });
        }
    }
    topics
}

/// A function, by its full name or its last word, or a group such as `kube`, `std/crds` or `platform/web`.
pub(super) fn about(host: &Host, name: &str) -> Result<String> {
    let name = name.trim_end_matches("()").replacen("ctx.kube", "kube", 1);
    let topics: Vec<_> = of_modules(host).into_iter().chain(topics()).collect();
    let is_in_group = |topic: &Topic| {
        topic.group == name
            || topic.group.split_once('/').is_some_and(|(library, _)| library == name)
            || topic.name.split(['.', ':']).next() == Some(&name)
    };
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
