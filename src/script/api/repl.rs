//! The functions that only the REPL has. They look at the loaded project as the commands do.

use std::sync::Arc;

use itertools::Itertools;
use rhai::Dynamic;

use super::{Arguments, Builtin, Site};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::helm::Status;
use crate::helmfile::{Effects, ReleaseValues};
use crate::hooks::Access;
use crate::object::Document;
use crate::redact;
use crate::release::{Destination, Health, Revision, former_secrets};
use crate::rollout::View;
use crate::run::{Run, RunRelease, Snapshot};
use crate::script::convert;
use crate::script::repl::{Diff, secrets};
use crate::secrets::places;
use crate::sync::in_parallel;
use crate::value::{Merge, Value};
use crate::{explain, log};

pub const BUILTINS: &[Builtin] = &[
    Builtin {
        usage: "values(name)",
        about: "Returns a release's values as one map, without the chart's defaults. Late values are in it if they \
                can be worked out now, with placeholders for tasks' results.",
        access: Access::Read,
        arity: 1..=1,
        run: values,
    },
    Builtin {
        usage: "explain(name [, key])",
        about: "Returns why a release is in or out of the run, and where its values come from, as `rrun explain` \
                tells it.",
        access: Access::Read,
        arity: 1..=2,
        run: |site, arguments| {
            let (name, key) = (arguments.text("a release's name")?, arguments.optional_text());
            Ok(explain::explain(&unlocked(session(site)?.0)?, &site.host.environment, &name, key.as_deref())?
                .into())
        },
    },
    Builtin {
        usage: "graph()",
        about: "Returns the selected releases and tasks in the order in which they can start, each with its `name`, \
                its `needs`, and as `step` the length of the longest chain that leads to it.",
        access: Access::Read,
        arity: 0..=0,
        run: graph,
    },
    Builtin {
        usage: "rendered(name)",
        about: "Returns the objects that a release renders, as `template` gives them.",
        access: Access::Read,
        arity: 1..=1,
        run: rendered,
    },
    Builtin {
        usage: "diff([name])",
        about: "Returns what `apply` would change, for one release or for all that are selected, as `rrun diff` \
                prints it. The text is empty if nothing would change.",
        access: Access::Read,
        arity: 0..=1,
        run: diff,
    },
    Builtin {
        usage: "deployed([name])",
        about: "Returns the `revision` and `status` of each selected release in the cluster. For one release, also \
                its chart's `version`, its `values` and its `objects`, or `()` if it is not installed.",
        access: Access::Read,
        arity: 0..=1,
        run: deployed,
    },
    Builtin {
        usage: "diagnose(name)",
        about: "Explains why a deployed release is not ready, with the last log lines of its failing containers.",
        access: Access::Read,
        arity: 1..=1,
        run: diagnose,
    },
];

fn session(site: &Site) -> Result<(Arc<Run>, Diff)> {
    let session = site.host.session.get().and_then(|session| Some((session.run.upgrade()?, session.diff)));
    session.ok_or_else(|| Diagnostic::new("no project is loaded"))
}

/// Refuses a project in which placeholders stand for the environment's secrets.
fn unlocked(run: Arc<Run>) -> Result<Arc<Run>> {
    run.services.inputs.secrets.locked.cause().cloned().map_or(Ok(run), Err)
}

/// The release that the next argument names. Between two inputs, anything may have changed.
fn named(site: &Site, arguments: &mut Arguments) -> Result<RunRelease> {
    let (run, _) = session(site)?;
    let index = run.plan.find_release(&run.project, &arguments.text("a release's name")?)?;
    Ok(RunRelease::new(&run, index, &Snapshot::now()))
}

/// The same, for a function that needs its values.
fn release(site: &Site, arguments: &mut Arguments) -> Result<RunRelease> {
    let item = named(site, arguments)?;
    decrypt(&item).map(|()| item)
}

fn decrypt(item: &RunRelease) -> Result<()> {
    unlocked(item.run.clone())?;
    secrets_of(item).map(|secrets| redact::register_value("", &secrets))
}

/// The release's latest revision. Its secrets are hidden from now on, unless the last part says why they are unknown.
fn latest(item: &RunRelease) -> Result<Option<(Destination, Revision, Option<Diagnostic>)>> {
    if item.release.is_manifest_set() {
        let message = format!("`{}` is a manifest set, of which Helm has no record", item.release.id);
        return Err(Diagnostic::new(message).help("use `diff`, or `kube.get`"));
    }
    let destination = item.destination()?;
    let Some(latest) = destination.latest()? else { return Ok(None) };
    let values = decrypt(item).and_then(|()| early_values(item));
    former_secrets::register(&destination, &latest, &values.clone().unwrap_or_default())?;
    // A stamp says where the secrets are.
    let unknown = values.err().filter(|_| !latest.stamp().is_written());
    Ok(Some((destination, latest, unknown)))
}

fn diagnose(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let item = named(site, arguments)?;
    let Some((destination, latest, unknown)) = latest(&item)? else {
        return Ok("it is not installed".into());
    };
    if unknown.is_some() {
        places::register_values(&latest.record()?.config(), &[String::new()]);
    }
    let health = Health::of(&destination, &latest, &View::listed())?;
    let mut state = format!("revision {} is {}", latest.number, latest.status);
    if latest.status != Status::Deployed {
        state += &format!(": {}", latest.record()?.info.description);
    } else if health.unready.is_empty() {
        state += ", and all of it is ready";
    }
    let blind = if health.is_blind { "you may not list its pods, so the causes are unknown" } else { "" };
    Ok([&health.diagnosis(&destination), blind, &state]
        .into_iter()
        .filter(|part| !part.is_empty())
        .join("\n")
        .into())
}

fn without_late<T>(item: &RunRelease, read: impl FnOnce(&ReleaseValues) -> Result<T>) -> Result<T> {
    read(&ReleaseValues::without_late(&item.release, &Effects::new(&item.run.services.inputs)))
}

fn early_values(item: &RunRelease) -> Result<crate::helm::Values> {
    match without_late(item, |values| values.for_helm()) {
        Err(error) if error.is(ErrorKind::NeedsRun) => item.helm_values(),
        values => values,
    }
}

/// The release's `secrets`, as one map.
fn secrets_of(item: &RunRelease) -> Result<Value> {
    let mut merged = Value::empty_map();
    for entry in item.release.spec.items_of("secrets") {
        if let Some(origin) = without_late(item, |values| values.trace_secrets(entry))? {
            merged.merge(&origin.values.to_value(), Merge::Replace);
        }
    }
    Ok(merged)
}

fn values(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let item = release(site, arguments)?;
    let values = match item.read_values(|values| values.merged()) {
        Err(error) if item.release.has_late_values() => {
            let early = without_late(&item, |values| values.merged())?;
            log::info(format!("without its late values: {}", error.message()));
            early
        }
        values => values?,
    };
    Ok(convert::from_value(&values))
}

fn graph(site: &Site, _: &mut Arguments) -> Result<Dynamic> {
    let plan = &session(site)?.0.plan;
    let (depths, mut order) = (plan.graph.depths(), plan.selected());
    order.sort_by_key(|index| depths[*index]);
    let node = |index: usize| {
        let needs = plan.needs_of(index).iter().map(|need| plan.items[*need].id());
        let step = Value::Int(depths[index] as i64 + 1);
        Value::map([("name", plan.items[index].id().into()), ("step", step), ("needs", Value::list(needs))])
    };
    Ok(convert::from_value(&Value::list(order.into_iter().map(node))))
}

fn rendered(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    Ok(objects(&release(site, arguments)?.documents()?))
}

fn objects(documents: &[Document]) -> Dynamic {
    let objects = documents.iter().map(|document| convert::from_json(&document.object)).collect();
    secrets::note_objects(&objects);
    objects
}

fn diff(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let (run, diff) = session(site)?;
    let only = if arguments.is_empty() { None } else { Some(release(site, arguments)?.index) };
    Ok(diff(&unlocked(run)?, only)?.into())
}

fn deployed(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let state = |RunRelease { release, .. }: &RunRelease, latest: Option<&Revision>| {
        vec![
            ("name", Dynamic::from(release.id.name.clone())),
            ("namespace", release.id.namespace.clone().into()),
            ("revision", latest.map_or(Dynamic::UNIT, |latest| i64::from(latest.number).into())),
            ("status", latest.map_or("not installed".into(), |latest| latest.status.to_string().into())),
        ]
    };
    if arguments.is_empty() {
        let ((run, _), snapshot) = (session(site)?, Snapshot::now());
        let charts = run.plan.releases().filter(|(_, release)| !release.is_manifest_set());
        let items: Vec<_> = charts.map(|(index, _)| RunRelease::new(&run, index, &snapshot)).collect();
        let row =
            |item: &RunRelease| Ok(convert::map(state(item, item.latest(&item.destination()?)?.as_ref())));
        return in_parallel(&items, row).map(Dynamic::from_array);
    }
    let item = named(site, arguments)?;
    let Some((_, latest, unknown)) = latest(&item)? else { return Ok(Dynamic::UNIT) };
    let record = latest.record()?;
    let values = Some(Value::from(&record.config()))
        .filter(|values| *values != Value::Null)
        .unwrap_or_else(Value::empty_map);
    let mut fields = state(&item, Some(&latest));
    fields.push(("version", record.chart_version().unwrap_or_default().into()));
    if let Some(cause) = unknown {
        log::info(format!("without its values and objects, whose secrets are unknown: {}", cause.headline()));
        return Ok(convert::map(fields));
    }
    fields.push(("values", convert::from_value(&values)));
    fields.push(("objects", objects(record.documents())));
    Ok(convert::map(fields))
}
