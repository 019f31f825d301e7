//! Loading helmfiles, and the environments in which they load.

use std::mem::take;
use std::path::Path;
use std::sync::Arc;

use rhai::Dynamic;

use super::arguments::plain_node;
use super::{Arguments, Builtin, Site};
use crate::diagnostic::{Diagnostic, Locate, Result};
use crate::helmfile::{Answer, NestedFile, Policy};
use crate::hooks::{Access, Phase};
use crate::model::is_script;
use crate::model::schema::ENVIRONMENT;
use crate::model::shape::{Record, Shape};
use crate::paths;
use crate::script::closure::Closure;
use crate::script::declarations::Declared;
use crate::script::{Host, convert, imports, missing, release_view};
use crate::sync::lock;
use crate::value::{Merge, Value};
use crate::yaml::{Entry, Node};

pub const BUILTINS: &[Builtin] = &[
    Builtin {
        usage: "helmfile([path] [, #{ values }])",
        about: "Loads a helmfile or a folder of helmfiles. With no path, it loads the default helmfile beside the \
                script. A path that ends in `.rhai` loads a script in a scope of its own. `values` are passed in the \
                same way as by an entry of `helmfiles`. It returns a map with the environment's `values`, the \
                `releases` and the `files`.",
        access: Access::Declare,
        arity: 0..=2,
        run: helmfile,
    },
    Builtin {
        usage: "environments(#{ NAME: values, ... })",
        about: "Declares environments, and returns the values of the chosen one. Each environment is a map of \
                values, or has the keys of a YAML environment, such as `values: [...]` and `kubeContext`. An array \
                declares only the names.",
        access: Access::Declare,
        arity: 1..=1,
        run: environments,
    },
    Builtin {
        usage: "environment_policy([#{ all },] |file| ...)",
        about: "Decides what happens to each nested helmfile that lacks the chosen environment, or with `all` to \
                every nested helmfile. `file` has `path`, `parent`, `declared`, `environment` and `parent_values`. \
                The function returns \"inherit\", \"skip\", \"fail\", \"own\" or `#{ environment, values }`.",
        access: Access::Declare,
        arity: 1..=2,
        run: environment_policy,
    },
];

const POLICY_OPTIONS: Record = Record { name: "a policy's options", fields: &[&[("all", Shape::Flag)]] };
const HELMFILE_OPTIONS: Record =
    Record { name: "the options of `helmfile`", fields: &[&[("values", Shape::OneOrList(&Shape::Values))]] };
const ANSWER: Record = Record {
    name: "a policy's answer",
    fields: &[&[("environment", Shape::Text), ("values", Shape::MapOf(&Shape::Any))]],
};

fn helmfile(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let (name, mut entry) = (arguments.optional_text(), arguments.options(site, &HELMFILE_OPTIONS)?);
    arguments.finish()?;
    let (dir, script) = (&site.frame.dir, name.as_deref().filter(|name| is_script(name)));
    let (outer, parent) = {
        let file = &lock(&site.host.declarations).file;
        (file.environment.clone(), script.map(|_| file.build(dir, &site.host.loader())).transpose()?)
    };

    let mut loader = site.host.loader();
    let known_files = loader.project.files.len();
    let tops = match script.zip(parent) {
        Some((script, parent)) => {
            entry.insert("path", Node::new(script, &site.span()));
            loader.load_from_script(&entry, &parent)?;
            loader.project.files[known_files..].last().cloned().into_iter().collect()
        }
        None => loader.load(dir, name.as_deref(), outer.as_ref(), entry.items_of("values"))?,
    };
    let (releases, tasks) = (take(&mut loader.project.releases), take(&mut loader.project.tasks));
    let files = loader.project.files[known_files..].iter().map(|file| shown(dir, &file.path));
    let values = tops.iter().fold(Value::empty_map(), |all, file| all.merged(&file.values, Merge::Sparse));
    let loaded = convert::map([
        ("values", convert::from_value(&values)),
        ("releases", releases.iter().map(|release| release_view::view(release)).collect()),
        ("files", files.collect()),
    ]);
    drop(loader);

    let declarations = &mut *lock(&site.host.declarations);
    declarations.nested_tasks.push((tasks, declarations.releases.len()));
    declarations.releases.extend(releases.into_iter().map(|release| Declared::Resolved(release, 0)));
    declarations.has_loaded_helmfile = true;
    // A team's script must not lend its context and defaults to the script that loads it.
    if script.is_none() && declarations.file.base.is_none() {
        declarations.file.base = Some(tops);
    } else if script.is_none() {
        declarations.later_helmfiles.extend(imports::running().map(|module| (module, site.span())));
    }
    Ok(loaded)
}

/// As the script would write it, so that a policy does not depend on where rrun was started.
fn shown(dir: &Path, path: &Path) -> Dynamic {
    paths::relative(path, dir).to_string_lossy().into_owned().into()
}

fn ask(host: &Host, closure: &Closure, file: &NestedFile) -> Result<Answer> {
    const WORDS: [&str; 4] = ["inherit", "skip", "fail", "own"];
    let question = convert::map([
        ("path", shown(&closure.dir, file.path)),
        ("parent", file.parent.map_or(Dynamic::UNIT, |parent| shown(&closure.dir, parent))),
        ("declared", file.declared.iter().cloned().collect()),
        ("environment", file.environment.into()),
        ("parent_values", convert::from_value(file.parent_values)),
    ]);
    let answer = closure
        .call(host, &*host.engine()?, Phase::EnvironmentPolicy, None, vec![question])?
        .unwrap_or_default();
    missing::refuse(&answer)?;
    if answer.is_map() {
        let answer = convert::to_value(&answer)
            .and_then(|answer| ANSWER.check(&Node::new(answer, &closure.span)))
            .at(&closure.span)?;
        let values = answer.get("values").map_or_else(Value::empty_map, Node::to_value);
        return Ok(Answer::As { environment: answer.text("environment").map(str::to_owned), values });
    }
    match answer.to_string().as_str() {
        "inherit" => Ok(Answer::Inherit),
        "skip" => Ok(Answer::Skip),
        "fail" => Ok(Answer::Fail),
        "own" => Ok(Answer::Own),
        word => {
            let given = if answer.is_string() { format!("\"{word}\"") } else { convert::kind(&answer) };
            Err(Diagnostic::new(format!(
                "the environment policy answers {given} for {}",
                paths::show(file.path)
            ))
            .at(&closure.span)
            .note("it must answer \"inherit\", \"skip\", \"fail\", \"own\" or #{ environment, values }")
            .suggest(word, WORDS))
        }
    }
}

fn environment_policy(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let all = arguments.options(site, &POLICY_OPTIONS)?.flag("all") == Some(true);
    let closure = arguments.closure(site)?;
    let mut declarations = lock(&site.host.declarations);
    if declarations.has_loaded_helmfile {
        return Err(Diagnostic::new("this policy comes too late: a helmfile is loaded already")
            .help("call `environment_policy` before `helmfile`"));
    }
    if let Some(first) = &declarations.policy {
        return Err(
            Diagnostic::new("a script has one environment policy").related(first, "the first is here")
        );
    }
    declarations.policy = Some(closure.span.clone());
    let host = site.host.clone();
    site.host.loader().policy = Some(Policy { all, ask: Arc::new(move |file| ask(&host, &closure, file)) });
    Ok(Dynamic::UNIT)
}

fn environments(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let place = site.span();
    let entries: Vec<_> = match arguments.take_if(Dynamic::is_map) {
        Some(given) => plain_node(site, &given)?.entries().iter().map(environment).collect::<Result<_>>()?,
        None => arguments
            .texts("a map or names")?
            .into_iter()
            .map(|name| Entry::new(name, Node::map(vec![], &place)))
            .collect(),
    };
    let mut declarations = lock(&site.host.declarations);
    if declarations.has_loaded_helmfile {
        return Err(Diagnostic::new("these environments come too late: a helmfile is loaded already")
            .note("their values and contexts would not reach its releases")
            .help("call `environments` before `helmfile`"));
    }
    let mut loader = site.host.loader();
    declarations.file.declare_environments(Node::map(entries, &place), &site.frame.dir, &mut loader)?;
    Ok(convert::from_value(&declarations.file.build(&site.frame.dir, &loader)?.values))
}

/// An environment in the form of a YAML one.
fn environment(entry: &Entry) -> Result<Entry> {
    let Entry { key, value, .. } = entry;
    if !value.is_map() && !value.is_null() {
        let message = format!("the environment `{}` must be a map, but is {}", &**key, value.kind());
        return Err(Diagnostic::new(message).at(&value.span));
    }
    let is_misspelt =
        |key: &str| key != "kubeContext" && crate::diagnostic::closest(key, ["kubeContext"]).is_some();
    if let Some(entry) = value.entries().iter().find(|entry| is_misspelt(&entry.key)) {
        return Err(Diagnostic::new(format!(
            "`{}` would be a plain value, and choose no context",
            &*entry.key
        ))
        .at(&entry.key_span)
        .help("write `kubeContext`, or put the value inside `values`"));
    }
    let mut spec = value.clone();
    let has_layers = !value.items_of("values").is_empty() || value.get("kubeContext").is_some();
    if has_layers || value.entries().iter().all(|entry| ENVIRONMENT.shape_of(&entry.key).is_some()) {
        if let Some(single) = value.get("values").filter(|values| values.is_map()) {
            spec.insert("values", Node::list(vec![single.clone()], &single.span));
        }
    } else {
        spec = Node::map(vec![Entry::new("values", Node::list(vec![spec], &value.span))], &value.span);
    }
    let advice = "beside `kubeContext` or a list of `values`, plain values go inside `values`";
    Ok(Entry { value: ENVIRONMENT.check(&spec).map_err(|error| error.help(advice))?, ..entry.clone() })
}
