//! Declaring releases, external releases, repositories and tasks.

use rhai::{Dynamic, FnPtr};

use super::{Arguments, Builtin, Site};
use crate::diagnostic::{Diagnostic, Locate, Result};
use crate::hooks::Access;
use crate::model::schema::{RELEASE, REPOSITORY};
use crate::model::shape::{Record, Shape};
use crate::script::closure::Closure;
use crate::script::declarations::Declared;
use crate::script::{convert, imports};
use crate::semver::Range;
use crate::sync::lock;
use crate::yaml::Node;

pub const BUILTINS: &[Builtin] = &[
    Builtin {
        usage: "release(#{ name, chart, ... })",
        about: "Declares a release, with the same keys as a YAML release. An item of `values` may be a function of \
                `ctx` that returns a map, which rrun calls just before it deploys the release.",
        access: Access::Declare,
        arity: 1..=1,
        run: release,
    },
    Builtin {
        usage: "repository(#{ name, url, ... })",
        about: "Declares a chart repository, with the same keys as in YAML.",
        access: Access::Declare,
        arity: 1..=1,
        run: repository,
    },
    Builtin {
        usage: "task(#{ name, needs, labels, placeholder, kubeContext }, |ctx| ...)",
        about: "Declares a task, which runs a function in the order of `needs`. Anything that needs the task can \
                read its result as `ctx.outputs.NAME`. In commands that do not run tasks, `placeholder` is used \
                instead.",
        access: Access::Declare,
        arity: 2..=2,
        run: task,
    },
    Builtin {
        usage: "external(name [, #{ version, timeout, kubeContext }])",
        about: "Lets `needs` name a release that another project deploys, written as \"namespace/name\". A \
                deployment checks that the release is deployed with a chart version in the range `version`, and \
                waits for up to `timeout` if it is still being deployed. rrun looks for it in the context of \
                whatever needs it, and never changes it.",
        access: Access::Declare,
        arity: 1..=2,
        run: external,
    },
    Builtin {
        usage: "transform([selector,] |release| ...)",
        about: "Changes every matching release, whether it is declared before or after this call. The function \
                returns the release.",
        access: Access::Declare,
        arity: 1..=2,
        run: transform,
    },
];

const TASK: Record = Record {
    name: "a task",
    fields: &[&[
        ("name", Shape::Text),
        ("needs", Shape::List(&Shape::Text)),
        ("labels", Shape::MapOf(&Shape::Text)),
        ("placeholder", Shape::Any),
        ("kubeContext", Shape::Text),
    ]],
};

const EXTERNAL: Record = Record {
    name: "the options of `external`",
    fields: &[&[("version", Shape::Text), ("timeout", Shape::Text), ("kubeContext", Shape::Text)]],
};

fn release(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let mut keep = |function: &FnPtr| Ok(site.host.keep(Closure::capture(site, function)?));
    let given = arguments.take("a map", Dynamic::is_map)?;
    convert::check_version(&given)?;
    add_release(site, RELEASE.check(&convert::to_node(&given, &site.span(), &mut keep)?)?);
    Ok(Dynamic::UNIT)
}

pub fn add_release(site: &Site, spec: Node) {
    let mut declarations = lock(&site.host.declarations);
    if let Some(module) = imports::running() {
        declarations.declaring_modules.entry(module).or_insert_with(|| spec.span.clone());
    }
    declarations.releases.push(Declared::Written(spec, site.frame.dir.clone()));
}

fn external(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let (address, mut spec) = (arguments.text("a release's name")?, arguments.options(site, &EXTERNAL)?);
    let parts: Vec<_> = address.rsplitn(3, '/').collect();
    if parts.len() < 2 || parts[..2].contains(&"") {
        return Err(arguments.misuse(&format!("needs \"namespace/name\", but gets \"{address}\"")));
    }
    for (key, part) in ["name", "namespace", "kubeContext"].into_iter().zip(parts) {
        spec.insert(key, Node::new(part, &site.span()));
    }
    spec.text("version").map(Range::parse).transpose().at(spec.span_of("version"))?;
    lock(&site.host.declarations).externals.push(spec);
    Ok(Dynamic::UNIT)
}

fn repository(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let spec = arguments.record(site, &REPOSITORY)?;
    required(&spec, "name", "repository")?;
    if spec.get("managed").is_none() {
        required(&spec, "url", "repository")?;
    }
    lock(&site.host.declarations).file.repositories.push(spec);
    Ok(Dynamic::UNIT)
}

fn task(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let (spec, closure) = (arguments.record(site, &TASK)?, arguments.closure(site)?);
    let name = required(&spec, "name", "task")?;
    let refuse =
        |problem: &str| Diagnostic::new(format!("the task `{name}` {problem}")).at(spec.span_of("name"));
    if name.contains('/') {
        return Err(refuse("has a slash in its name").note("tasks have no namespace"));
    }
    let function = site.host.keep(closure);
    let mut declarations = lock(&site.host.declarations);
    if let Some((first, ..)) = declarations.tasks.iter().find(|(other, ..)| other.text("name") == Some(name))
    {
        return Err(refuse("is declared twice").related(first.span_of("name"), "first here"));
    }
    let releases_before = declarations.releases.len();
    declarations.tasks.push((spec, function, releases_before));
    Ok(Dynamic::UNIT)
}

fn transform(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let transform = (site.selector(arguments)?, arguments.closure(site)?);
    lock(&site.host.declarations).transforms.push(transform);
    Ok(Dynamic::UNIT)
}

fn required<'spec>(spec: &'spec Node, key: &str, what: &str) -> Result<&'spec str> {
    spec.text(key).ok_or_else(|| Diagnostic::new(format!("this {what} has no `{key}`")))
}
