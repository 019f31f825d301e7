//! `load`, and what a test can ask of the project that it gives.

use std::collections::BTreeMap;
use std::sync::Arc;

use rhai::{Dynamic, Map};

use super::{Recorder, Role};
use crate::diagnostic::{Diagnostic, Result};
use crate::graph::{Policy, Schedule};
use crate::helmfile::Loader;
use crate::hooks::{Access, Call, Hooks, Output, Phase};
use crate::model::shape::{Record, Shape};
use crate::model::{Event, Namespace, Task};
use crate::object::Document;
use crate::paths;
use crate::plan::Purpose;
use crate::run::{Run, RunRelease, Snapshot};
use crate::script::api::{Arguments, Builtin, Site, plain_node, unknown_event};
use crate::script::files::NamedScripts;
use crate::script::{self, Host, convert, imports, release_view};
use crate::value::Merge;
use crate::yaml::{Entry, Node};

pub const BUILTINS: &[Builtin] = &[
    Builtin {
        usage: "load(script [, environment] [, #{ values, variables, command }])",
        about: "Runs a script's top level, checks the needs, and returns the `project`. `script` is the path of a \
                script or a helmfile, or a function that makes declarations. `values` work like \
                `--state-values-set`, `variables` are the only ones that `env_var` sees, and `command` is \"apply\" \
                by default.",
        access: Access::Local,
        arity: 1..=3,
        run: load,
    },
    Builtin {
        usage: "project.releases([selector])",
        about: "Returns the releases as maps, with all transforms applied.",
        access: Access::Local,
        arity: 0..=1,
        run: |site, arguments| {
            let (selector, subject) = (arguments.selector()?, Subject::of(site)?);
            let matching =
                subject.run.project.releases.iter().filter(|release| selector.matches(&release.labels));
            Ok(matching.map(|release| release_view::view(release)).collect())
        },
    },
    Builtin {
        usage: "project.release(name)",
        about: "Returns one release, which is named as in `needs`. It is an error if there is no such release.",
        access: Access::Local,
        arity: 1..=1,
        run: |site, arguments| Ok(release_view::view(&Subject::of(site)?.release(arguments)?.release)),
    },
    Builtin {
        usage: "project.values(name [, #{ outputs, answers }])",
        about: "Returns a release's values as one map, with its late values and without the chart's defaults.",
        access: Access::Local,
        arity: 1..=2,
        run: |site, arguments| {
            let subject = Subject::of(site)?;
            let item = subject.release(arguments)?;
            subject.stage(site, arguments)?;
            Ok(convert::from_value(&item.read_values(|values| values.merged())?))
        },
    },
    Builtin {
        usage: "project.order()",
        about: "Returns the names of the releases and tasks, in the order in which they would run one at a time.",
        access: Access::Local,
        arity: 0..=0,
        run: order,
    },
    Builtin {
        usage: "project.waits_for(name, other)",
        about: "Returns whether a release or task starts only after `other` is done, because of `needs` or the order \
                of files.",
        access: Access::Local,
        arity: 2..=2,
        run: |site, arguments| {
            let subject = Subject::of(site)?;
            let (later, earlier) =
                (subject.item(&arguments.text("a name")?)?, subject.item(&arguments.text("two names")?)?);
            Ok((later != earlier && subject.run.plan.graph.leads_to(earlier, later)).into())
        },
    },
    Builtin {
        usage: "project.fire(event [, name] [, #{ answers, outputs, changed, error }])",
        about: "Runs the script's hooks of an event for a release. With no name, the event is \"start\" or \
                \"finish\". It returns the calls of `ctx` that the hooks would make, each as `#{ name, args }`, and \
                executes none of them.",
        access: Access::Local,
        arity: 1..=3,
        run: fire,
    },
    Builtin {
        usage: "project.run_task(name [, #{ answers, outputs }])",
        about: "Runs a task in the same way as `fire` runs a hook, and returns its `result` and its `calls`.",
        access: Access::Local,
        arity: 1..=2,
        run: |site, arguments| {
            let subject = Subject::of(site)?;
            let (index, task) = subject.task(&arguments.text("a task's name")?)?;
            subject.stage(site, arguments)?;
            if !task.context.is_empty() {
                subject.run.check_context(index)?;
            }
            let call = Arc::new(subject.run.item_call(Phase::Task, index));
            let result = convert::from_value(
                &subject.run.script.functions[&task.function].call(&call)?.unwrap_or_default(),
            );
            Ok(convert::map([("result", result), ("calls", subject.recorder.take_calls())]))
        },
    },
    Builtin {
        usage: "project.namespaces()",
        about: "Returns the declared namespaces, each with `name`, `labels`, `annotations` and `kubeContext`.",
        access: Access::Local,
        arity: 0..=0,
        run: |site, _| Ok(Subject::of(site)?.run.project.namespaces.iter().map(namespace).collect()),
    },
    Builtin {
        usage: "project.patch(name, object)",
        about: "Runs the patches on an object as if that release had rendered it. It returns the result, or `()` if \
                a patch drops the object.",
        access: Access::Local,
        arity: 2..=2,
        run: |site, arguments| {
            let (_, patched) = Subject::of(site)?.patched(arguments)?;
            Ok(patched.first().map_or(Dynamic::UNIT, |document| convert::from_json(&document.object)))
        },
    },
    Builtin {
        usage: "project.judge(name, object)",
        about: "Patches an object as `project.patch` does, and then runs the policies on it. A refusal is an error.",
        access: Access::Local,
        arity: 2..=2,
        run: |site, arguments| {
            let (item, patched) = Subject::of(site)?.patched(arguments)?;
            item.check_policies(&patched).map(Dynamic::from)
        },
    },
];

const COMMANDS: [(&str, Purpose); 7] = [
    ("apply", Purpose::Deploy),
    ("sync", Purpose::Deploy),
    ("destroy", Purpose::Destroy),
    ("plan", Purpose::Read),
    ("diff", Purpose::Read),
    ("template", Purpose::Read),
    ("lint", Purpose::Read),
];

const LOAD: Record = Record {
    name: "the options of `load`",
    fields: &[&[
        ("values", Shape::MapOf(&Shape::Any)),
        ("variables", Shape::MapOf(&Shape::Text)),
        ("command", Shape::Text),
    ]],
};

const STAGE: Record = Record {
    name: "the options of a test's call",
    fields: &[&[
        ("answers", Shape::Any),
        ("outputs", Shape::MapOf(&Shape::Any)),
        ("changed", Shape::Flag),
        ("error", Shape::Text),
    ]],
};

#[derive(Clone)]
pub struct Subject {
    run: Arc<Run>,
    recorder: Arc<Recorder>,
}

impl Subject {
    fn of<'site>(site: &'site Site) -> Result<&'site Self> {
        site.subject.as_ref().ok_or_else(|| Diagnostic::new("this needs a project from `load`"))
    }

    fn release(&self, arguments: &mut Arguments) -> Result<RunRelease> {
        let index = self.run.plan.find_release(&self.run.project, &arguments.text("a release's name")?)?;
        Ok(RunRelease::new(&self.run, index, &Snapshot::now()))
    }

    fn patched(&self, arguments: &mut Arguments) -> Result<(RunRelease, Vec<Document>)> {
        let item = self.release(arguments)?;
        let given = vec![Document::new("the test", arguments.map("an object")?.to_json())];
        let patched = self.run.script.patched(&item.release, &given)?.unwrap_or(given);
        Ok((item, patched))
    }

    fn task(&self, name: &str) -> Result<(usize, &Arc<Task>)> {
        let mut tasks =
            self.run.plan.items.iter().enumerate().filter_map(|(index, item)| Some((index, item.task()?)));
        tasks.find(|(_, task)| task.name == name).ok_or_else(|| {
            let names = self.run.project.tasks.iter().map(|task| &task.name);
            Diagnostic::new(format!("there is no task `{name}`")).suggest(name, names)
        })
    }

    fn item(&self, name: &str) -> Result<usize> {
        self.task(name)
            .map(|(index, _)| index)
            .or_else(|_| self.run.plan.find_release(&self.run.project, name))
    }

    /// Takes a call's options, and sets the answers and outputs that they give.
    fn stage(&self, site: &Site, arguments: &mut Arguments) -> Result<Node> {
        let mut options = arguments.take_if(Dynamic::is_map).map(Dynamic::cast::<Map>).unwrap_or_default();
        arguments.finish()?;
        let answers =
            options.remove("answers").map_or(Some(Map::new()), |answers| answers.flatten().try_cast());
        self.recorder.start(site, answers.ok_or_else(|| arguments.misuse("needs a map as `answers`"))?)?;
        let options = STAGE.check(&plain_node(site, &options.into())?)?;
        for task in &self.run.project.tasks {
            self.run.tasks.set(task, task.placeholder.clone().map(Output::Result));
        }
        for Entry { key, value, .. } in options.entries_of("outputs") {
            self.run.tasks.set(self.task(key)?.1, Some(Output::Result(value.to_value())));
        }
        Ok(options)
    }
}

fn load(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let Role::Test(bench) = &site.host.shared.role else {
        return Err(Diagnostic::new("`load` is only for tests, which `rrun check` runs")
            .help("a script takes in others with `import`, and helmfiles with `helmfile`"));
    };
    let (path, inline) = match arguments.optional_text() {
        Some(path) => (paths::join(&site.frame.dir, path), None),
        None => (site.span().source.path.clone(), Some(arguments.closure(site)?)),
    };
    let environment = arguments.optional_text().unwrap_or_else(|| site.host.environment.clone());
    let options = arguments.options(site, &LOAD)?;
    arguments.finish()?;
    let variables = options.get("variables").and_then(|variables| convert::from_node(variables).try_cast());
    let recorder = Arc::new(Recorder::new(variables.unwrap_or_default()));

    let run = bench.plan(command(&options)?, &|mut loader: Loader| {
        loader.options.environment = environment.clone();
        if let Some(values) = options.get("values") {
            loader.options.state_values.merge(&values.to_value(), Merge::Sparse);
        }
        // A few lines in a test need not declare the environment that they are tried in.
        loader.declare_environments(inline.iter().map(|_| environment.clone()));
        let scripts = NamedScripts::install(&loader, Role::Subject(recorder.clone()));
        let sources = site.host.sources.fork(inline.is_some());
        let host = Arc::new(Host::new(&scripts.shared, &path, loader).with_sources(sources));
        let ran = imports::apart(|| match &inline {
            None if !crate::model::is_script(&path) => {
                host.loader().load(paths::parent(&path), path.to_str(), None, &[]).map(drop)
            }
            None => script::run(&host, &path, None),
            Some(closure) => script::declare(&host, |engine| {
                closure.call(&host, engine, Phase::TopLevel, None, vec![Dynamic::UNIT]).map(drop)
            }),
        });
        scripts.finish(&host, ran)
    })?;
    Ok(Dynamic::from(Subject { run, recorder }))
}

fn command(options: &Node) -> Result<(&'static str, Purpose)> {
    let (name, names) = (options.text("command").unwrap_or("apply"), COMMANDS.map(|(name, _)| name));
    COMMANDS.into_iter().find(|(known, _)| *known == name).ok_or_else(|| {
        Diagnostic::new(format!("`command` must be one of {}", names.join(", "))).suggest(name, names)
    })
}

fn namespace(declared: &Namespace) -> Dynamic {
    let map = |texts: &BTreeMap<String, String>| {
        convert::map(texts.iter().map(|(key, text)| (key.as_str(), text.into())))
    };
    convert::map([
        ("name", declared.name.as_str().into()),
        ("labels", map(&declared.labels)),
        ("annotations", map(&declared.annotations)),
        ("kubeContext", declared.context.clone().map_or(Dynamic::UNIT, Dynamic::from)),
    ])
}

fn order(site: &Site, _: &mut Arguments) -> Result<Dynamic> {
    let run = &Subject::of(site)?.run;
    let policy = Policy { limit: 1, keep_going: false, backwards: run.command().purpose == Purpose::Destroy };
    let (mut schedule, mut names) = (Schedule::new(&run.plan.graph, policy), Vec::new());
    while let Some(next) = schedule.start_next() {
        names.extend(run.names.get(next).map(|name| name.as_str().into()));
        schedule.finish(next, true);
    }
    Ok(Dynamic::from_array(names))
}

fn fire(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let (subject, name) = (Subject::of(site)?, arguments.text("an event's name")?);
    let once_a_run = [Phase::Start, Phase::Finish];
    let fire = |mut hooks: Hooks, call: Call, options: Node| {
        let (error, changed) =
            (options.text("error").map(str::to_owned), options.flag("changed") != Some(false));
        // The YAML's commands are left out.
        hooks.commands.retain(|hook| hook.0.get("script").is_some());
        hooks.due(changed).fire(&Arc::new(Call { error, changed, ..call }))
    };
    let run = &subject.run;
    if let Some(phase) = once_a_run.into_iter().find(|phase| phase.name() == name) {
        let options = subject.stage(site, arguments)?;
        for hook in run.run_hooks(phase) {
            fire(run.script.run_hook(hook), run.file_call(phase, &hook.file), options.clone())?;
        }
    } else if let Some(event) = Event::parse(&name) {
        let item = subject.release(arguments)?;
        run.check_context(item.index)?;
        fire(
            run.script.hooks_of(&item.release, event),
            item.call(Phase::Hook(event)),
            subject.stage(site, arguments)?,
        )?;
    } else {
        return Err(unknown_event(&name, &once_a_run.map(Phase::name)));
    }
    Ok(subject.recorder.take_calls())
}
