//! Declaring plain objects and namespaces, and having a say in what releases render.

use rhai::Dynamic;

use super::{Arguments, Builtin, Site};
use crate::cluster::ContextRule;
use crate::crds::crds_among;
use crate::diagnostic::{Diagnostic, Result};
use crate::diff::Ignored;
use crate::hooks::{Access, Scripted};
use crate::model::shape::Record;
use crate::model::shape::Shape;
use crate::model::shape::Shape::{Any, Flag, Integer, List, MapOf, OneOrList, Text};
use crate::model::{BySelector, Release};
use crate::script::convert;
use crate::sync::lock;
use crate::yaml::Node;

pub const BUILTINS: &[Builtin] = &[
    Builtin {
        usage: "manifests(#{ name, namespace, needs, labels, files, kustomize, objects, force, ... })",
        about: "Declares a manifest set: plain objects that are applied server-side, with no Helm release. `files` are \
                files, folders, patterns or URLs. `force` takes fields over from other managers. It also takes a \
                release's `kubeContext`, `installed`, `condition`, `createNamespace` and `timeout`.",
        access: Access::Declare,
        arity: 1..=1,
        run: manifests,
    },
    Builtin {
        usage: "namespace(name [, #{ labels, annotations, kubeContext }])",
        about: "Declares a namespace, which rrun applies before any release. Several calls for one namespace are \
                merged. rrun removes a label that is no longer declared, keeps labels that others have set, and \
                never deletes the namespace.",
        access: Access::Declare,
        arity: 1..=2,
        run: namespace,
    },
    Builtin {
        usage: "patch([selector,] |object [, release]| ...)",
        about: "Edits each object that a matching release renders. The function returns the object, or `false` to drop it.",
        access: Access::Declare,
        arity: 1..=2,
        run: |site, arguments| object_hook(site, arguments, |scripted| &mut scripted.patches),
    },
    Builtin {
        usage: "policy([selector,] |object [, release]| ...)",
        about: "Checks each object that a matching release renders, after the patches and before the run's first \
                write. The function refuses an object by returning a reason or `false`, or by throwing.",
        access: Access::Declare,
        arity: 1..=2,
        run: |site, arguments| object_hook(site, arguments, |scripted| &mut scripted.policies),
    },
    Builtin {
        usage: "ignore_differences([selector,] #{ kind, name, paths })",
        about: "Ignores drift in these fields of the matching releases' live objects, as `--ignore-difference` does. \
                A path is written as `spec.replicas` or `webhooks[*].clientConfig`, and `*` means the whole object.",
        access: Access::Declare,
        arity: 1..=2,
        run: ignore_differences,
    },
    Builtin {
        usage: "prevent_pruning([selector])",
        about: "Records on each matching release or manifest set, when it is deployed, that `--prune` and `rollback` \
                must not uninstall it. `policies::protect` calls this function.",
        access: Access::Declare,
        arity: 0..=1,
        run: |site, arguments| {
            let selector = site.selector(arguments)?;
            lock(&site.host.declarations).scripted.protected.push(selector, ());
            Ok(Dynamic::UNIT)
        },
    },
    Builtin {
        usage: "restrict_contexts(#{ ENVIRONMENT: [context, ...], ... })",
        about: "Restricts the whole run to the contexts of its environment. `policies::allowed_contexts` calls this \
                function, and its description gives the rules.",
        access: Access::Declare,
        arity: 1..=1,
        run: restrict_contexts,
    },
    Builtin {
        usage: "ctx.manifests()",
        about: "Returns the release's rendered objects, with patches applied and without its CRDs.",
        access: Access::Read,
        arity: 0..=0,
        run: |site, _| {
            let documents = site.call()?.documents()?;
            let others =
                documents.iter().filter(|one| !one.is_test() && !crate::object::crd::is_crd(&one.object));
            Ok(others.map(|document| convert::from_json(&document.object)).collect())
        },
    },
    Builtin {
        usage: "ctx.chart_crds()",
        about: "Returns the CRDs of the release's chart and its enabled subcharts, from `crds/` and from templates.",
        access: Access::Read,
        arity: 0..=0,
        run: |site, _| Ok(crds_among(&site.call()?.documents()?).map(convert::from_json).collect()),
    },
];

const SOURCE_KEYS: [&str; 3] = ["files", "kustomize", "objects"];

const MANIFESTS: Record = Record {
    name: "`manifests`",
    fields: &[&[
        ("name", Text),
        ("namespace", Text),
        ("needs", List(&Text)),
        ("labels", MapOf(&Text)),
        ("files", OneOrList(&Text)),
        ("kustomize", OneOrList(&Text)),
        ("objects", OneOrList(&Any)),
        ("force", Flag),
        ("kubeContext", Text),
        ("installed", Flag),
        ("condition", Text),
        ("createNamespace", Flag),
        ("timeout", Integer),
    ]],
};

const NAMESPACE: Record = Record {
    name: "a namespace",
    fields: &[&[("labels", MapOf(&Text)), ("annotations", MapOf(&Text)), ("kubeContext", Text)]],
};

fn manifests(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let mut spec = arguments.record(site, &MANIFESTS)?;
    check_name(spec.text("name").unwrap_or_default(), "a manifest set")
        .map_err(|error| error.at(spec.span_of("name")))?;
    if SOURCE_KEYS.iter().all(|key| spec.get(key).is_none()) {
        return Err(arguments.misuse("needs `files`, `kustomize` or `objects`"));
    }
    let mut source = Node::map(vec![], &spec.span);
    for key in SOURCE_KEYS.into_iter().chain(["force"]) {
        spec.remove(key).into_iter().for_each(|value| source.insert(key, value));
    }
    spec.insert("chart", Node::new("manifests", &site.span()));
    spec.insert(Release::MANIFESTS_KEY, source);
    super::declare::add_release(site, spec);
    Ok(Dynamic::UNIT)
}

fn namespace(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let (name, mut options) = (arguments.text("a name")?, arguments.options(site, &NAMESPACE)?);
    check_name(&name, "a namespace")?;
    options.insert("name", Node::new(name, &site.span()));
    lock(&site.host.declarations).namespaces.push(options);
    Ok(Dynamic::UNIT)
}

fn restrict_contexts(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let (span, contexts) = (site.span(), Shape::MapOf(&Shape::List(&Shape::Text)));
    let given = contexts.check(&Node::new(arguments.map("a map of contexts")?, &span), "the contexts")?;
    let allowed =
        given.entries().iter().map(|entry| (entry.key.to_string(), given.texts(&entry.key))).collect();
    let rule =
        ContextRule { environment: site.host.environment.clone(), allowed, scope: site.host.scope.clone() };
    lock(&site.host.declarations).scripted.context_rules.push(rule);
    Ok(Dynamic::UNIT)
}

fn ignore_differences(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    const RULE: Record = Record {
        name: "`ignore_differences`",
        fields: &[&[("kind", Text), ("name", Text), ("paths", OneOrList(&Text))]],
    };
    let (selector, rule) = (site.selector(arguments)?, arguments.record(site, &RULE)?);
    let (Some(kind), paths @ [_, ..]) = (rule.text("kind"), rule.items_of("paths")) else {
        return Err(arguments.misuse("needs `kind` and `paths`"));
    };
    for path in paths {
        let ignored = Ignored::new(kind, rule.text("name"), path.as_text().unwrap_or_default());
        let ignored = ignored.map_err(|problem| Diagnostic::new(problem).at(&path.span))?;
        lock(&site.host.declarations).scripted.ignored.push(selector.clone(), ignored);
    }
    Ok(Dynamic::UNIT)
}

fn check_name(name: &str, what: &str) -> Result<()> {
    let is_plain = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    if is_plain && (1..=63).contains(&name.len()) && !name.starts_with('-') && !name.ends_with('-') {
        return Ok(());
    }
    Err(Diagnostic::new(format!("`{name}` cannot be the name of {what}"))
        .help("use up to 63 lower-case letters, digits and inner dashes"))
}

fn object_hook(
    site: &Site,
    arguments: &mut Arguments,
    list: fn(&mut Scripted) -> &mut BySelector<usize>,
) -> Result<Dynamic> {
    let (selector, closure) = (site.selector(arguments)?, arguments.closure(site)?);
    let function = site.host.keep(closure);
    list(&mut lock(&site.host.declarations).scripted).push(selector, function);
    Ok(Dynamic::UNIT)
}
