//! The functions that only the REPL has. They look at the loaded project as the commands do.

use std::sync::Arc;

use rhai::Dynamic;

use super::{Arguments, Builtin, Site};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::helmfile::{Effects, ReleaseValues};
use crate::hooks::Access;
use crate::object::Document;
use crate::redact;
use crate::release::{Revision, former_secrets};
use crate::run::{Run, RunRelease, Snapshot};
use crate::script::convert;
use crate::script::repl::{Diff, secrets};
use crate::sync::in_parallel;
use crate::value::{Merge, Value};
use crate::{explain, log};

pub const BUILTINS: &[Builtin] = &[
    Builtin {
        usage: "values(name)",
        about: "A release's values as one map, without the chart's defaults. Late values are in it if they can be \
                worked out now, with placeholders for tasks' results.",
        access: Access::Read,
        arity: 1..=1,
        run: values,
    },
    Builtin {
        usage: "explain(name [, key])",
        about: "Why a release is in or out of the run, and where its values come from, as `rrun explain` tells it.",
        access: Access::Read,
        arity: 1..=2,
        run: |site, arguments| {
            let (name, key) = (arguments.text("a release's name")?, arguments.optional_text());
            Ok(explain::explain(&session(site)?.0, &site.host.environment, &name, key.as_deref())?.into())
        },
    },
    Builtin {
        usage: "graph()",
        about: "The selected releases and tasks in the order in which they can start, each with its `name`, its \
                `needs`, and as `step` the length of the longest chain that leads to it.",
        access: Access::Read,
        arity: 0..=0,
        run: graph,
    },
    Builtin {
        usage: "rendered(name)",
        about: "The objects that a release renders, as `template` gives them.",
        access: Access::Read,
        arity: 1..=1,
        run: rendered,
    },
    Builtin {
        usage: "diff([name])",
        about: "What `apply` would change, for one release or for all that are selected, as `rrun diff` prints it. \
                The text is empty if nothing would change.",
        access: Access::Read,
        arity: 0..=1,
        run: diff,
    },
    Builtin {
        usage: "deployed([name])",
        about: "The `revision` and `status` of each selected release in the cluster. For one release, also its \
                chart's `version`, its `values` and its `objects`, or `()` if it is not installed.",
        access: Access::Read,
        arity: 0..=1,
        run: deployed,
    },
];

fn session(site: &Site) -> Result<(Arc<Run>, Diff)> {
    let session = site.host.session.get().and_then(|session| Some((session.run.upgrade()?, session.diff)));
    session.ok_or_else(|| Diagnostic::new("no project is loaded"))
}

/// The release that the next argument names. Between two inputs, anything may have changed.
fn release(site: &Site, arguments: &mut Arguments) -> Result<RunRelease> {
    let (run, _) = session(site)?;
    let index = run.plan.find_release(&run.project, &arguments.text("a release's name")?)?;
    let item = RunRelease::new(&run, index, &Snapshot::now());
    redact::register_value("", &secrets_of(&item)?);
    Ok(item)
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
    Ok(diff(&run, only)?.into())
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
    let item = release(site, arguments)?;
    if item.release.is_manifest_set() {
        let message = format!("`{}` is a manifest set, of which Helm has no record", item.release.id);
        return Err(Diagnostic::new(message).help("use `diff`, or `kube.get`"));
    }
    let destination = item.destination()?;
    let Some(latest) = destination.latest()? else { return Ok(Dynamic::UNIT) };
    former_secrets::register(&destination, &latest, &early_values(&item)?)?;
    let record = latest.record()?;
    let values = Some(Value::from(&record.config()))
        .filter(|values| *values != Value::Null)
        .unwrap_or_else(Value::empty_map);
    let mut fields = state(&item, Some(&latest));
    fields.push(("version", record.chart_version().unwrap_or_default().into()));
    fields.push(("values", convert::from_value(&values)));
    fields.push(("objects", objects(record.documents())));
    Ok(convert::map(fields))
}
