//! Everything that a script can call, for the manual, the REPL's help and editors.

use std::fmt::Write;

use lazy_regex::regex;

use super::api::{self, Builtin, builtins};
use super::{stdlib, testing};
use crate::hooks::{Access, Phase};
use crate::model::Event;

pub struct Entry {
    /// The heading that it stands under; for the standard library, the module: `std/crds`.
    pub topic: &'static str,
    /// `release`, `ctx.kube.get`, `ctx.event`, `crds::install`.
    pub name: String,
    pub usage: String,
    pub about: String,
    /// Where it may be used, in words.
    pub phases: String,
    /// The numbers of arguments that it takes. None, for a field.
    arities: Vec<usize>,
}

/// The `phases` of what only `rrun check` offers.
pub const IN_TESTS: &str = "tests";

/// Grouped by topic.
pub fn entries() -> Vec<Entry> {
    const TOPICS: [&str; 5] = ["Declarations", "Anywhere", "ctx", "ctx.kube", "Tests"];
    let field = |topic, name: String, about: &str, access| Entry {
        topic,
        usage: name.clone(),
        name,
        about: about.into(),
        phases: phases(access),
        arities: Vec::new(),
    };
    let given = "These are the values that the script is given. A nested script gets those of its entry in `helmfiles` and \
                 those that it inherits. The entry script gets those of the command line.";
    let mut entries = vec![
        field("Anywhere", "env.name".into(), "This is the name of the chosen environment.", Access::Local),
        field("Anywhere", "env.values".into(), given, Access::Local),
    ];
    entries.extend(
        api::FIELDS.iter().map(|(name, about, _)| field("ctx", format!("ctx.{name}"), about, Access::Read)),
    );
    entries.extend(builtins().map(of_builtin));
    let names = crate::template::pure_functions().collect::<Vec<_>>().join(", ");
    let sprig = format!(
        "Calls a template function. The arguments have the same order as in a template, so the piped value comes last: \
         `sprig::trunc(63, name)`. A function that changes a map returns a changed copy. A call that uses the clock or \
         random numbers is an error. The names are: {names}."
    );
    entries.push(Entry {
        usage: "sprig::NAME(arguments)".into(),
        ..field("Anywhere", "sprig".into(), &sprig, Access::Local)
    });
    entries.sort_by_key(|entry| TOPICS.iter().position(|topic| *topic == entry.topic));
    entries.extend(stdlib::MODULES.iter().flat_map(|(name, text)| of_module(name, text)));
    entries
}

fn of_builtin(builtin: &Builtin) -> Entry {
    let is_in = |table: &[Builtin]| table.iter().any(|other| other.usage == builtin.usage);
    let topic = match builtin.path().rsplit_once('.') {
        _ if is_in(testing::ASSERTIONS) || is_in(testing::SUBJECTS) => "Tests",
        Some((receiver, _)) => receiver,
        None if builtin.access == Access::Declare => "Declarations",
        None => "Anywhere",
    };
    Entry {
        topic,
        name: builtin.path().into(),
        usage: builtin.usage.into(),
        about: builtin.about.into(),
        phases: if is_in(testing::SUBJECTS) { IN_TESTS.into() } else { phases(builtin.access) },
        arities: builtin.arity.clone().collect(),
    }
}

/// Asks the phase check itself, so that the manual cannot say otherwise.
fn phases(access: Access) -> String {
    let hooks = Event::ALL.map(|event| (event.name(), Phase::Hook(event)));
    let later = [("tasks", Phase::Task), ("on_start", Phase::Start), ("on_finish", Phase::Finish)];
    let all = [("the top level", Phase::TopLevel), ("late values", Phase::LateValues)]
        .into_iter()
        .chain(hooks)
        .chain(later);
    let (allowed, refused): (Vec<_>, Vec<_>) = all.partition(|(_, phase)| phase.admit(access, "").is_ok());
    if refused.is_empty() {
        return "every phase".into();
    }
    if let [(only, _)] = refused[..] {
        return format!("every phase that has a `ctx`, but not at {only}");
    }
    allowed.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
}

pub struct Function {
    pub name: String,
    pub parameters: String,
    /// The lines of its `///` comment.
    pub comment: Vec<String>,
}

/// A module's public functions.
pub fn functions_in(text: &str) -> Vec<Function> {
    let function = regex!(r"(?m)((?:^[ \t]*///.*\n)*)^[ \t]*fn\s+(\w+)\s*\(([^)]*)\)");
    let describe = |(_, [comment, name, parameters]): (_, [&str; 3])| Function {
        name: name.into(),
        parameters: parameters.split_whitespace().collect::<Vec<_>>().join(" "),
        comment: comment.lines().map(|line| line.trim().trim_start_matches('/').trim().into()).collect(),
    };
    function.captures_iter(text).map(|found| describe(found.extract())).collect()
}

/// The functions that have a `///` comment. Its last line may be `Phases: any` or `Phases: as ctx.http`;
/// without one, the function declares.
fn of_module(module: &'static str, text: &str) -> Vec<Entry> {
    let mut entries = Vec::new();
    for Function { name: function, parameters, mut comment } in functions_in(text) {
        if comment.is_empty() {
            continue;
        }
        let access = match comment.pop_if(|last| last.starts_with("Phases: ")) {
            None => Access::Declare,
            Some(line) => {
                let like =
                    builtins().find(|builtin| line.strip_prefix("Phases: as ") == Some(builtin.path()));
                like.map_or(Access::Local, |builtin| builtin.access)
            }
        };
        let name = format!("{}::{function}", alias(module));
        entries.push(Entry {
            topic: module,
            usage: format!("{name}({parameters})"),
            name,
            about: comment.join(" "),
            phases: phases(access),
            arities: vec![parameters.split(',').filter(|word| !word.is_empty()).count()],
        });
    }
    entries
}

fn alias(module: &str) -> &str {
    module.rsplit('/').next().unwrap_or_default()
}

const INTRODUCTION: &str = "# Scripting reference

This page lists every function that a script can call. `rrun lib reference` generates it from rrun's source.
Arguments in square brackets are optional. \"Every phase\" includes the functions given to `environment_policy`,
`transform`, `patch` and `policy`, which may call nothing else. A function gets a `ctx` in hooks, tasks and late values.
";

/// docs/reference/scripting.md.
pub fn markdown() -> String {
    let mut page = String::from(INTRODUCTION);
    for topic in entries().chunk_by(|a, b| a.topic == b.topic) {
        let name = topic[0].topic;
        let _ = writeln!(page, "\n## {name}");
        if let Some((_, text)) = stdlib::MODULES.iter().find(|(module, _)| *module == name) {
            let about: Vec<_> =
                text.lines().map_while(|line| line.strip_prefix("//!")).map(str::trim).collect();
            let _ = writeln!(page, "\n`import \"{name}\" as {};`\n\n{}", alias(name), about.join("\n"));
        }
        for Entry { usage, about, phases, .. } in topic {
            let _ = writeln!(page, "\n### `{usage}`\n\n{about}\n\nAllowed in: {phases}.");
        }
    }
    page
}

/// A definition file, as Rhai's language server reads them.
pub fn definitions() -> String {
    let mut file = String::from("// Written by `rrun lib reference --definitions`.\nmodule static;\n");
    for topic in entries().chunk_by(|a, b| a.topic == b.topic) {
        let functions: String = topic.iter().map(definition).collect();
        if stdlib::holds(topic[0].topic.as_ref()) {
            let indented = functions.trim_start().replace("\n", "\n    ").replace("    \n", "\n");
            let _ = writeln!(file, "\nmodule {} {{\n    {}\n}}", alias(topic[0].topic), indented.trim_end());
        } else {
            file += &functions;
        }
    }
    file
}

fn definition(entry: &Entry) -> String {
    let comment = format!(
        "\n/// `{}`\n///\n/// {}\n///\n/// Allowed in: {}.\n",
        entry.usage, entry.about, entry.phases
    );
    let name = entry.name.rsplit(['.', ':']).next().unwrap_or_default();
    let receiver = entry.name.rsplit('.').nth(1);
    match receiver {
        Some("env") if name != "name" => return String::new(),
        Some("env") => return format!("{comment}const env: Map;\n"),
        Some(receiver) if entry.arities.is_empty() => {
            return format!("{comment}fn get {name}({receiver}: ?) -> ?;\n");
        }
        _ => {}
    }
    let overload = |count: &usize| {
        let names = receiver.map(str::to_owned).into_iter().chain(parameter_names(&entry.usage, *count));
        format!(
            "{comment}fn {name}({}) -> ?;\n",
            names.map(|name| name + ": ?").collect::<Vec<_>>().join(", ")
        )
    };
    entry.arities.iter().map(overload).collect()
}

/// The names for a call with `count` arguments, which leaves out the last optional ones.
fn parameter_names(usage: &str, count: usize) -> Vec<String> {
    let mut rest = usage.split_once('(').map_or("", |(_, rest)| rest);
    let (mut names, mut is_optional) = (Vec::new(), false);
    while let Some(start) = rest.find(|c: char| c.is_alphabetic() || c == '#' || c == '|') {
        is_optional = rest[..start].rfind(['[', ']']).map_or(is_optional, |at| rest[at..].starts_with('['));
        rest = &rest[start..];
        let word_end = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        let (name, end) = match rest.as_bytes()[0] {
            b'#' => ("options", rest.find('}').unwrap_or(rest.len())),
            b'|' => ("function", rest[1..].find('|').map_or(rest.len(), |at| at + 2)),
            _ => (&rest[..word_end], word_end),
        };
        names.push((name.to_owned(), is_optional));
        rest = &rest[end..];
    }
    while let Some(last) =
        names.iter().rposition(|(_, is_optional)| *is_optional).filter(|_| names.len() > count)
    {
        names.remove(last);
    }
    (0..count)
        .map(|at| names.get(at).map_or_else(|| format!("argument{}", at + 1), |(name, _)| name.clone()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_public_function_of_the_standard_library_has_a_comment() {
        for (module, text) in stdlib::MODULES {
            let public = text.lines().filter(|line| line.starts_with("fn ")).count();
            assert_eq!(of_module(module, text).len(), public, "in {module}");
        }
    }

    #[test]
    fn no_function_of_the_standard_library_hides_a_builtin() {
        for builtin in builtins() {
            let signature = format!("fn {}(", builtin.name());
            assert!(stdlib::MODULES.iter().all(|(_, text)| !text.contains(&signature)), "{signature}");
        }
    }

    #[test]
    fn phases_come_from_the_gate() {
        let phases_of = |name| entries().into_iter().find(|entry| entry.name == name).unwrap().phases;
        assert_eq!(phases_of("release"), "the top level");
        assert_eq!(phases_of("merge"), "every phase");
        assert_eq!(phases_of("ctx.exec"), "every phase that has a `ctx`, but not at the top level");
        assert!(phases_of("ctx.http").contains("presync") && !phases_of("ctx.http").contains("prepare"));
        assert_eq!(phases_of("notify::send"), phases_of("ctx.http"));
    }

    #[test]
    fn parameters_are_named_after_the_usage() {
        let usage = "on(event [, selector] [, #{ a, b }], |ctx [, more]| ...)";
        assert_eq!(parameter_names(usage, 4), ["event", "selector", "options", "function"]);
        assert_eq!(parameter_names(usage, 2), ["event", "function"]);
        assert_eq!(parameter_names("patch([selector,] |object| ...)", 1), ["function"]);
    }
}
