//! `ctx.kube`: the cluster of the call's own context.

use std::time::Duration;

use rhai::{Dynamic, FnPtr};
use serde_json::Value as Json;

use super::arguments::timeout_of;
use super::{Arguments, Builtin, Site};
use crate::cluster::{self, ApplyOptions, FIELD_MANAGER, LogRequest, Target};
use crate::diagnostic::{Diagnostic, Result};
use crate::hooks::Access;
use crate::manifests::sources;
use crate::model::shape::{Record, Shape};
use crate::script::{convert, errors, limits};
use crate::value::Value;
use crate::{object, rollout};

pub const BUILTINS: &[Builtin] = &[
    Builtin {
        usage: "ctx.kube.get(kind, name [, namespace])",
        about: "Returns an object, or `()` if it does not exist. `kind` is written as for kubectl, and the default \
                namespace is the release's. You can pass an object or `#{ kind, name, namespace }` instead of the \
                three arguments.",
        access: Access::Read,
        arity: 1..=3,
        run: |site, arguments| {
            let found = site.call()?.cluster()?.get(&target_in_namespace(site, arguments)?)?;
            Ok(found.as_ref().map_or(Dynamic::UNIT, convert::from_json))
        },
    },
    Builtin {
        usage: "ctx.kube.list(kind [, #{ namespace, all_namespaces, selector }])",
        about: "Returns an array of objects. `selector` is a Kubernetes label selector. You can pass a namespace's \
                name instead of the options.",
        access: Access::Read,
        arity: 1..=2,
        run: list,
    },
    Builtin {
        usage: "ctx.kube.logs(pod [, #{ namespace, container, tail, previous }])",
        about: "Returns a container's log as text. `tail` is a number of lines, and `previous: true` gives the log \
                from before the latest restart. The values of the pod's Secrets are hidden in rrun's output.",
        access: Access::Read,
        arity: 1..=2,
        run: logs,
    },
    Builtin {
        usage: "ctx.kube.wait_for(kind, name [, until] [, #{ namespace, timeout }])",
        about: "Waits for an object and returns it. `until` is a condition such as \"Ready\" or \"Available=False\", \
                the word \"deleted\", or a function of the object. Without it, the object only has to exist. You can \
                pass an object or `#{ kind, name, namespace }` instead of `kind, name`, and a number of seconds \
                instead of the options. The default timeout is the release's, or 5 minutes.",
        access: Access::Read,
        arity: 1..=4,
        run: wait_for,
    },
    Builtin {
        usage: "ctx.kube.apply(objects [, #{ namespace, force, field_manager }])",
        about: "Applies objects server-side, and returns them as they are stored. It takes an object, an array of \
                objects, or a file, folder or URL. A conflict with another field manager is an error unless `force` \
                is true.",
        access: Access::Write,
        arity: 1..=2,
        run: apply,
    },
    Builtin {
        usage: "ctx.kube.patch(kind, name, patch [, #{ namespace, type }])",
        about: "Patches an existing object, which is named as for `get`, and returns it. A map is a JSON merge \
                patch, in which `()` removes a key, or with `type: \"strategic\"` a strategic merge patch. An array \
                is a JSON patch.",
        access: Access::Write,
        arity: 2..=4,
        run: patch,
    },
    Builtin {
        usage: "ctx.kube.delete(kind, name [, namespace])",
        about: "Deletes an object, which is named as for `get`, and returns whether it existed. It does not wait for \
                the deletion to finish.",
        access: Access::Write,
        arity: 1..=3,
        run: |site, arguments| {
            Ok(site.call()?.cluster()?.delete(&target_in_namespace(site, arguments)?)?.into())
        },
    },
    Builtin {
        usage: "ctx.kube.label_namespace(name, labels)",
        about: "Sets labels on a namespace, and creates the namespace if it is missing. `()` removes a label, and \
                all other labels stay.",
        access: Access::Write,
        arity: 2..=2,
        run: |site, arguments| {
            let (name, labels) = namespace_changes(site, arguments)?;
            site.call()?.cluster()?.label_namespace(&name, &labels).map(Dynamic::from)
        },
    },
    Builtin {
        usage: "ctx.kube.annotate_namespace(name, annotations)",
        about: "Sets annotations on a namespace, in the same way as `label_namespace` sets labels.",
        access: Access::Write,
        arity: 2..=2,
        run: |site, arguments| {
            let (name, annotations) = namespace_changes(site, arguments)?;
            site.call()?.cluster()?.annotate_namespace(&name, &annotations).map(Dynamic::from)
        },
    },
    Builtin {
        usage: "ctx.kube.install_crds(source)",
        about: "Applies the CRDs of a file, folder, URL or array server-side and unchanged, waits until they are \
                Established, and returns their names.",
        access: Access::Write,
        arity: 1..=1,
        run: |site, arguments| {
            let names = site
                .call()?
                .cluster()?
                .install_crds(&objects_of(site, &convert::to_value(&arguments.any())?)?, FIELD_MANAGER)?;
            Ok(names.into_iter().map(Dynamic::from).collect())
        },
    },
];

const NAMESPACE: (&str, Shape) = ("namespace", Shape::Text);
const TARGET: Record = Record {
    name: "an object's address",
    fields: &[&[("kind", Shape::Text), ("name", Shape::Text), NAMESPACE]],
};
const LIST: Record = Record {
    name: "the options of `list`",
    fields: &[&[NAMESPACE, ("all_namespaces", Shape::Flag), ("selector", Shape::Text)]],
};
const LOGS: Record = Record {
    name: "the options of `logs`",
    fields: &[&[NAMESPACE, ("container", Shape::Text), ("tail", Shape::Integer), ("previous", Shape::Flag)]],
};
const WAIT: Record =
    Record { name: "the options of `wait_for`", fields: &[&[NAMESPACE, ("timeout", Shape::Text)]] };
const APPLY: Record = Record {
    name: "the options of `apply`",
    fields: &[&[NAMESPACE, ("force", Shape::Flag), ("field_manager", Shape::Text)]],
};

const PATCH: Record = Record {
    name: "the options of `patch`",
    fields: &[&[NAMESPACE, ("type", Shape::OneOf(&["merge", "strategic", "json"]))]],
};

const DEFAULT_WAIT: Duration = Duration::from_secs(300);

/// The namespace that is given, or else the release's.
fn namespace(site: &Site, given: Option<&str>) -> Option<String> {
    let own = || Some(site.frame.call.as_ref()?.release()?.id.namespace.as_str());
    given.filter(|name| !name.is_empty()).or_else(own).filter(|name| !name.is_empty()).map(str::to_owned)
}

fn target(site: &Site, arguments: &mut Arguments) -> Result<Target> {
    if let Some(kind) = arguments.optional_text() {
        // `deployment/web` as kubectl has it, but not `v1/Secret`.
        let is_version = |word: &str| {
            word.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        };
        let (kind, name) =
            match kind.split_once('/').filter(|(first, rest)| !is_version(first) && !rest.contains('/')) {
                Some((kind, name)) => (kind.into(), name.into()),
                None => (kind, arguments.text("a name")?),
            };
        return Ok(Target { kind, name, namespace: namespace(site, None) });
    }
    let given = super::arguments::plain_node(site, &arguments.take("a kind or an object", Dynamic::is_map)?)?;
    let address = given.get("metadata").cloned().map_or_else(|| TARGET.check(&given), Ok)?;
    let (Some(kind), Some(name)) = (given.text("kind"), address.text("name")) else {
        return Err(arguments.misuse("needs a kind and a name"));
    };
    let kind = given.text("apiVersion").map_or_else(|| kind.into(), |version| format!("{version}/{kind}"));
    Ok(Target { kind, name: name.into(), namespace: namespace(site, address.text("namespace")) })
}

fn target_in_namespace(site: &Site, arguments: &mut Arguments) -> Result<Target> {
    let target = target(site, arguments)?;
    // Checked before the call acts, or a typo would delete in the release's namespace.
    let given = if arguments.is_empty() { None } else { Some(arguments.text("a namespace")?) };
    Ok(Target { namespace: given.filter(|name| !name.is_empty()).or(target.namespace), ..target })
}

fn list(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let (kind, named, options) =
        (arguments.text("a kind")?, arguments.optional_text(), arguments.options(site, &LIST)?);
    let name = namespace(site, named.as_deref().or(options.text("namespace"))).unwrap_or_default();
    let scope = (options.flag("all_namespaces") != Some(true)).then_some(name.as_str());
    let objects = site.call()?.cluster()?.list(&kind, scope, options.text("selector").unwrap_or_default())?;
    Ok(objects.iter().map(convert::from_json).collect())
}

fn logs(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let (name, options) = (arguments.text("a pod's name")?, arguments.options(site, &LOGS)?);
    let (cluster, namespace) = (site.call()?.cluster()?, namespace(site, options.text("namespace")));
    let tail = options.number("tail").map(u64::try_from).transpose();
    let tail = tail.map_err(|_| arguments.misuse("takes no negative `tail`"))?;
    let target = Target { kind: "v1/Pod".into(), name, namespace };
    let pod = cluster.get(&target)?.unwrap_or_default();
    rollout::logs::register_secrets(&cluster, &pod);
    // As kubectl chooses.
    let default = object::annotation(&pod, "kubectl.kubernetes.io/default-container");
    let request = LogRequest {
        namespace: target.namespace.as_deref().unwrap_or_default(),
        pod: &target.name,
        container: options
            .text("container")
            .or(default)
            .unwrap_or(object::text(&pod, "/spec/containers/0/name")),
        previous: options.flag("previous") == Some(true),
        tail,
    };
    request.send(&cluster).map(Dynamic::from)
}

fn wait_for(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let mut target = target(site, arguments)?;
    let is_time = |next: &Dynamic| !next.is_map() && crate::duration::parse(&next.to_string()).is_ok();
    let until = arguments.take_if(|next| next.is_fnptr() || (next.is_string() && !is_time(next)));
    let bare_timeout =
        arguments.take_if(is_time).map(|given| crate::duration::parse(&given.to_string())).transpose()?;
    let options = arguments.options(site, &WAIT)?;
    arguments.finish()?;
    target.namespace = options.text("namespace").map(str::to_owned).or(target.namespace);
    let of_release =
        site.call()?.release().and_then(|release| release.number("timeout")).filter(|seconds| *seconds > 0);
    let by_default = of_release.map_or(DEFAULT_WAIT, |seconds| Duration::from_secs(seconds.unsigned_abs()));
    let timeout = bare_timeout.or(timeout_of(&options)?).unwrap_or(by_default);

    let (predicate, condition) = match until {
        Some(until) if until.is_string() => (None, Some(until.to_string())),
        until => (until.and_then(Dynamic::try_cast::<FnPtr>), None),
    };
    let mut done = |seen: Option<&Json>| match (seen, &predicate, condition.as_deref()) {
        (seen, _, Some("deleted" | "delete")) => Ok(seen.is_none()),
        (Some(object), Some(predicate), _) => holds(site, predicate, object),
        (seen, _, condition) => Ok(seen.is_some_and(|object| {
            condition
                .is_none_or(|name| cluster::condition_holds(object, name.trim_start_matches("condition=")))
        })),
    };
    let seen = site.call()?.cluster()?.wait_for(&target, timeout, &mut done)?;
    Ok(seen.as_ref().map_or(Dynamic::UNIT, convert::from_json))
}

fn holds(site: &Site, predicate: &FnPtr, object: &Json) -> Result<bool> {
    let object = convert::from_json(object);
    match limits::within(site.span(), || predicate.call_raw(&site.context, None, [object])) {
        Ok(answer) if answer.is_unit() => Ok(false),
        Ok(answer) => answer.as_bool().map_err(|_| {
            Diagnostic::new(format!(
                "the function of `wait_for` must give true or false, but gives {}",
                convert::kind(&answer)
            ))
        }),
        // A new object has no `status` yet, and reading into it is the commonest thing to wait for.
        Err(error) if errors::reads_into_nothing(&error) => Ok(false),
        Err(error) => Err(errors::describe(site.host, *error)),
    }
}

fn objects_of(site: &Site, source: &Value) -> Result<Vec<Json>> {
    match source {
        Value::String(text) if text.contains('\n') => {
            cluster::parse_objects(&crate::diagnostic::Source::new("the given text", &**text))
        }
        Value::String(name) => sources::read(name, &site.frame.dir),
        Value::Map(_) => Ok(vec![source.to_json()]),
        Value::List(items) => {
            Ok(items.iter().map(|item| objects_of(site, item)).collect::<Result<Vec<_>>>()?.concat())
        }
        other => Err(Diagnostic::new(format!("expected objects, a path or a URL, but got {}", other.kind()))),
    }
}

fn apply(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let (source, options) = (convert::to_value(&arguments.any())?, arguments.options(site, &APPLY)?);
    arguments.finish()?;
    let options = ApplyOptions {
        default_namespace: namespace(site, options.text("namespace")),
        field_manager: options.text("field_manager").unwrap_or(FIELD_MANAGER).into(),
        force: options.flag("force") == Some(true),
        is_conditional: true,
        ..ApplyOptions::default()
    };
    let stored = site.call()?.cluster()?.apply(&objects_of(site, &source)?, &options)?;
    let mut stored: Vec<_> = stored.iter().map(convert::from_json).collect();
    Ok(if source.as_map().is_some() && stored.len() == 1 {
        stored.remove(0)
    } else {
        Dynamic::from_array(stored)
    })
}

fn patch(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let mut target = target(site, arguments)?;
    let patch =
        convert::to_value(&arguments.take("a map or an array", |next| next.is_map() || next.is_array())?)?;
    let (named, options) = (arguments.optional_text(), arguments.options(site, &PATCH)?);
    arguments.finish()?;
    target.namespace = named.or(options.text("namespace").map(str::to_owned)).or(target.namespace);
    let content_type = match (options.text("type"), patch.as_list().is_some()) {
        (None | Some("json"), true) => "application/json-patch+json",
        (None | Some("merge"), false) => "application/merge-patch+json",
        (Some("strategic"), false) => "application/strategic-merge-patch+json",
        _ => return Err(arguments.misuse("takes an array for the type \"json\", and a map for the others")),
    };
    Ok(convert::from_json(&site.call()?.cluster()?.patch_object(&target, content_type, &patch.to_json())?))
}

fn namespace_changes(site: &Site, arguments: &mut Arguments) -> Result<(String, cluster::Changes)> {
    let (given, entries) = (arguments.text("a namespace's name")?, arguments.map("a map")?);
    let change = |(key, value): (&crate::value::Key, &Value)| match value {
        Value::Null => Ok((key.to_string(), None)),
        _ => match value.scalar_text() {
            Some(text) => Ok((key.to_string(), Some(text.to_string()))),
            None => Err(Diagnostic::new(format!("`{}` must be text, but is {}", &**key, value.kind()))),
        },
    };
    let changes = entries.as_map().into_iter().flatten().map(change).collect::<Result<_>>()?;
    // A release that names no namespace lands in the context's.
    let name = if given.is_empty() { site.call()?.cluster()?.default_namespace().to_owned() } else { given };
    Ok((name, changes))
}
