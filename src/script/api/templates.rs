//! Go templates and their functions, for scripts.

use rhai::Dynamic;

use super::data::yaml_data;
use super::{Arguments, Builtin, Site};
use crate::diagnostic::Result;
use crate::helmfile::{Effects, template_data};
use crate::hooks::{Access, Phase};
use crate::model::Environment;
use crate::paths;
use crate::script::{convert, missing};
use crate::template::{self, Context};
use crate::value::Value;

pub const BUILTINS: &[Builtin] = &[Builtin {
    usage: "render(path [, values])",
    about: "Renders a Go template as Helmfile would, with the map as `.Values`, and parses the result as YAML. A \
            result with several documents returns an array.",
    access: Access::Local,
    arity: 1..=2,
    run: render,
}];

/// These are there to be given nothing.
const TESTS_FOR_NOTHING: [&str; 6] = ["default", "empty", "coalesce", "required", "compact", "kindIs"];

fn render(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let path = paths::join(&site.frame.dir, arguments.text("a template's path")?);
    let values = if arguments.is_empty() { Value::empty_map() } else { arguments.map("a map")? };
    let inputs = &site.host.shared.inputs;
    let environment = Environment { values: values.clone(), ..Environment::new(&site.host.environment) };
    let data = template_data::state(&environment, "", values);
    let effects = match &site.frame.call {
        Some(call) => Effects::in_run(inputs, &call.services.clusters, call.route()),
        None if site.frame.phase == Phase::LateValues => Effects::postponing(inputs),
        None => Effects::new(inputs),
    };
    let context = Context { data: &data, dir: paths::parent(&path), host: &effects };
    match inputs.templates.render(&inputs.read(&path)?.whole(), &context) {
        _ if effects.postponed_something() => Err(super::context::needs_run("this template")),
        rendered => yaml_data(&rendered?),
    }
}

/// `sprig::NAME(arguments)`.
pub fn sprig(name: &str, arguments: &[Dynamic]) -> Result<Dynamic> {
    let convert = |argument: &Dynamic| match TESTS_FOR_NOTHING.contains(&name) {
        true => convert::to_value(&missing::forgiven(argument)),
        false => convert::to_value(argument),
    };
    let arguments = arguments.iter().map(convert).collect::<Result<Vec<_>>>()?;
    template::call_pure(name, &arguments).map(|result| convert::from_value(&result))
}
