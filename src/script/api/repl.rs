//! The functions that only the REPL has. They look at the loaded project as the commands do.

use std::sync::Arc;

use rhai::Dynamic;

use super::{Arguments, Builtin, Site};
use crate::diagnostic::{Result, Source};
use crate::execute::{Access, Run};
use crate::helmfile::{Effects, ReleaseValues};
use crate::model::Release;
use crate::script::convert;
use crate::script::repl::secrets;
use crate::value::Value;
use crate::{cluster, explain, log};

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
];

/// The release that the next argument names, and its number in the plan.
fn release<'run>(run: &'run Arc<Run>, arguments: &mut Arguments) -> Result<(usize, &'run Arc<Release>)> {
    let index = run.plan.find_release(&run.project, &arguments.text("a release's name")?)?;
    note_secrets(run, &run.project.releases[index])?;
    Ok((index, &run.project.releases[index]))
}

fn note_secrets(run: &Run, release: &Release) -> Result<()> {
    let effects = Effects::new(&run.services.inputs);
    let values = ReleaseValues::new(release, &effects, &|_| Ok(Value::empty_map()));
    for entry in release.spec.items_of("secrets") {
        values
            .trace_secrets(entry)?
            .into_iter()
            .for_each(|origin| secrets::note("", &origin.values.to_value()));
    }
    Ok(())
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
    let prepared = run.prepared(index, release)?;
    let text = prepared.helm.template(&prepared.target(), None)?;
    let objects = cluster::parse_objects(&Source::new(format!("the manifests of {}", release.id), text))?;
    Ok(Dynamic::from_array(objects.iter().map(convert::from_json).collect()))
}
