//! The functions that only the REPL has. They look at the loaded project as the commands do.

use std::sync::Arc;

use rhai::Dynamic;

use super::{Arguments, Builtin, Site};
use crate::diagnostic::{Diagnostic, Result};
use crate::execute::{Access, Run};
use crate::helmfile::{Effects, ReleaseValues};
use crate::model::Release;
use crate::object::Document;
use crate::script::convert;
use crate::script::repl::secrets;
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
            Ok(explain::explain(&site.call()?.run, &site.host.environment, &name, key.as_deref())?.into())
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

/// The release that the next argument names, and its number in the plan.
fn release<'run>(run: &'run Arc<Run>, arguments: &mut Arguments) -> Result<(usize, &'run Arc<Release>)> {
    let index = run.plan.find_release(&run.project, &arguments.text("a release's name")?)?;
    secrets::note("", &secrets_of(run, &run.project.releases[index])?);
    Ok((index, &run.project.releases[index]))
}

/// The release's `secrets`, as one map.
fn secrets_of(run: &Run, release: &Release) -> Result<Value> {
    let (effects, mut merged) = (Effects::new(&run.services.inputs), Value::empty_map());
    let values = ReleaseValues::new(release, &effects, &|_| Ok(Value::empty_map()));
    for entry in release.spec.items_of("secrets") {
        values
            .trace_secrets(entry)?
            .into_iter()
            .for_each(|origin| merged.merge(&origin.values.to_value(), Merge::Replace));
    }
    Ok(merged)
}

fn values(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let run = &site.call()?.run;
    let (index, release) = release(run, arguments)?;
    let values = match run.read_values(index, release, |values| values.merged()) {
        Err(error) if release.has_late_values() => {
            let effects = Effects::new(&run.services.inputs);
            let early = ReleaseValues::new(release, &effects, &|_| Ok(Value::empty_map())).merged()?;
            log::info(format!("without its late values: {}", error.message()));
            early
        }
        values => values?,
    };
    Ok(convert::from_value(&values))
}

fn graph(site: &Site, _: &mut Arguments) -> Result<Dynamic> {
    let plan = &site.call()?.run.plan;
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
    let run = &site.call()?.run;
    let (index, release) = release(run, arguments)?;
    Ok(objects(&run.documents_now(index, release)?))
}

fn objects(documents: &[Document]) -> Dynamic {
    let objects =
        Dynamic::from_array(documents.iter().map(|document| convert::from_json(&document.object)).collect());
    secrets::note_objects(&objects);
    objects
}

fn diff(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let run = &site.call()?.run;
    let only = if arguments.is_empty() { None } else { Some(release(run, arguments)?.0) };
    Ok(run.diff_now(only)?.into())
}

fn deployed(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let run = &site.call()?.run;
    let state = |release: &Release, revision: Option<u32>, status: &str| {
        vec![
            ("name", Dynamic::from(release.id.name.clone())),
            ("namespace", release.id.namespace.clone().into()),
            ("revision", revision.map_or(Dynamic::UNIT, |revision| i64::from(revision).into())),
            ("status", status.into()),
        ]
    };
    if arguments.is_empty() {
        let rows = run.revisions_now()?.into_iter().filter_map(|(index, latest)| {
            let status = latest.as_ref().map_or("not installed", |latest| &latest.status);
            Some(convert::map(state(
                run.plan.items[index].release()?,
                latest.as_ref().map(|latest| latest.revision),
                status,
            )))
        });
        return Ok(Dynamic::from_array(rows.collect()));
    }
    let (_, release) = release(run, arguments)?;
    if release.is_manifests() {
        return Err(Diagnostic::new(format!(
            "`{}` is a set of manifests, of which Helm has no record",
            release.id
        ))
        .help("use `diff`, or `kube.get`"));
    }
    let Some(record) = run.record_now(release)? else { return Ok(Dynamic::UNIT) };
    let values = if record.config.is_null() { Value::empty_map() } else { Value::from(&record.config) };
    secrets::note_former("", &secrets_of(run, release)?, &values);
    let mut fields = state(release, Some(record.revision), &record.info.status);
    fields.push(("version", record.chart_version().unwrap_or_default().into()));
    fields.push(("values", convert::from_value(&values)));
    fields.push(("objects", objects(&record.documents())));
    Ok(convert::map(fields))
}
