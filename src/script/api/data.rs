//! Files, variables and data formats.

use std::sync::Arc;

use rhai::Dynamic;

use super::{Arguments, Builtin, Site};
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::hooks::{Access, Phase};
use crate::script::testing::Role;
use crate::script::{convert, missing};
use crate::sync::lock;
use crate::value::Value;
use crate::yaml::{self, Dialect};
use crate::{paths, redact};

pub const BUILTINS: &[Builtin] = &[
    Builtin {
        usage: "read_file(path)",
        about: "Returns a file's text.",
        access: Access::Local,
        arity: 1..=1,
        run: |site, arguments| {
            let source = Source::read(&paths::join(&site.frame.dir, arguments.text("a path")?))?;
            if !source.text.trim().contains('\n') {
                redact::register_input(source.text.as_bytes());
            }
            Ok(source.text.as_str().into())
        },
    },
    Builtin {
        usage: "glob(pattern)",
        about: "Returns the matching paths in sorted order. A relative pattern returns relative paths.",
        access: Access::Local,
        arity: 1..=1,
        run: glob,
    },
    Builtin {
        usage: "module_path(path)",
        about: "Returns the absolute path of a file beside the script that contains this call. A library uses it for \
                its own charts and files.",
        access: Access::Local,
        arity: 1..=1,
        run: |site, arguments| {
            let path = paths::join(paths::parent(&site.span().source.path), arguments.text("a path")?);
            Ok(path.to_string_lossy().into_owned().into())
        },
    },
    Builtin {
        usage: "env_var(name [, default])",
        about: "Returns an environment variable. If the variable is not set, it returns `default`, or `()` if there \
                is no default.",
        access: Access::Local,
        arity: 1..=2,
        run: |site, arguments| {
            let (name, default) = (arguments.text("a name")?, arguments.any());
            Ok(variable(site, &name).map_or(default, Dynamic::from))
        },
    },
    Builtin {
        usage: "required_env(name)",
        about: "Returns an environment variable. It is an error if the variable is unset or empty.",
        access: Access::Local,
        arity: 1..=1,
        run: |site, arguments| {
            let name = arguments.text("a name")?;
            let value = variable(site, &name).filter(|value| !value.is_empty());
            value.map(Dynamic::from).ok_or_else(|| Diagnostic::new(format!("the variable {name} is not set")))
        },
    },
    Builtin {
        usage: "default(value, fallback)",
        about: "Returns `value`, or `fallback` if `value` is `()` or an empty string. Unlike in a template, `false` \
                and 0 are kept.",
        access: Access::Local,
        arity: 2..=2,
        run: |_, arguments| {
            let (value, fallback) = (arguments.any(), arguments.any());
            let is_empty =
                value.is_unit() || value.as_immutable_string_ref().is_ok_and(|text| text.is_empty());
            Ok(if is_empty { fallback } else { value })
        },
    },
    Builtin {
        usage: "from_yaml(text)",
        about: "Parses YAML. Text with several documents returns an array.",
        access: Access::Local,
        arity: 1..=1,
        run: from_yaml,
    },
    Builtin {
        usage: "to_yaml(data)",
        about: "Returns the data as YAML text.",
        access: Access::Local,
        arity: 1..=1,
        run: |_, arguments| Ok(yaml::to_string(&convert::to_value(&arguments.any())?).into()),
    },
    Builtin {
        usage: "from_json(text)",
        about: "Parses JSON.",
        access: Access::Local,
        arity: 1..=1,
        run: |_, arguments| {
            let text = arguments.text("text")?;
            let json = serde_json::from_str(&text)
                .map_err(|error| Diagnostic::new(format!("the text is not JSON: {error}")))?;
            as_secret_as(&text, convert::from_json(&json))
        },
    },
    Builtin {
        usage: "to_json(data)",
        about: "Returns the data as JSON text.",
        access: Access::Local,
        arity: 1..=1,
        run: |_, arguments| Ok(convert::to_value(&arguments.any())?.to_json().to_string().into()),
    },
    Builtin {
        usage: "merge(base, over, ...)",
        about: "Merges up to five maps deeply, in the same way as values files. The last map wins, and lists are \
                replaced.",
        access: Access::Local,
        arity: 1..=5,
        run: merge,
    },
    Builtin {
        usage: "secret(data)",
        about: "Returns `data`, and from then on hides each string in it from logs, errors and diffs.",
        access: Access::Local,
        arity: 1..=1,
        run: secret,
    },
];

fn variable(site: &Site, name: &str) -> Option<String> {
    match &site.host.shared.role {
        Role::Subject(recorder) => recorder.variable(name),
        _ => std::env::var_os(name)
            .map(|value| value.to_string_lossy().into_owned())
            .inspect(|value| redact::register_input(value.as_bytes())),
    }
}

fn glob(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let (pattern, dir) = (arguments.text("a pattern")?, &site.frame.dir);
    let as_written =
        |path: std::path::PathBuf| if pattern.starts_with('/') { path } else { paths::relative(&path, dir) };
    let found = paths::glob(dir, &pattern)?;
    // Only the top level can declare releases.
    if found.is_empty() && site.frame.phase == Phase::TopLevel {
        lock(&site.host.declarations).empty_inputs.push(format!("the pattern `{pattern}`"));
    }
    Ok(found.into_iter().map(|path| as_written(path).to_string_lossy().into_owned()).collect())
}

fn from_yaml(_: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let text = arguments.text("text")?;
    as_secret_as(&text, yaml_data(&Source::new("the text given to from_yaml", text.as_str()))?)
}

fn as_secret_as(text: &str, data: Dynamic) -> Result<Dynamic> {
    if redact::is_secret(text) {
        redact::register_value("", &convert::to_value(&data)?);
    }
    Ok(data)
}

/// Several documents give an array.
pub fn yaml_data(source: &Arc<Source>) -> Result<Dynamic> {
    let documents = yaml::parse_documents(&source.whole(), Dialect::Helmfile)?;
    let mut documents: Vec<_> =
        documents.iter().filter(|node| !node.is_null()).map(convert::from_node).collect();
    Ok(if documents.len() > 1 { Dynamic::from_array(documents) } else { documents.pop().unwrap_or_default() })
}

fn merge(_: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let mut merged = Dynamic::from_map(rhai::Map::new());
    while !arguments.is_empty() {
        let over = arguments.take("maps", |next| next.is_map() || next.is_unit())?;
        missing::refuse(&over)?;
        if over.is_map() {
            lay_over(&mut merged, over, 0)?;
        }
    }
    Ok(merged)
}

/// On Rhai's own maps, since those of a release may hold functions.
fn lay_over(below: &mut Dynamic, over: Dynamic, depth: usize) -> Result<()> {
    if depth > convert::MAX_DEPTH {
        return Err(Diagnostic::new(format!("these maps nest more than {} levels deep", convert::MAX_DEPTH)));
    }
    if over.is_map()
        && let Some(mut entries) = below.write_lock::<rhai::Map>()
    {
        let mut over = over.cast::<rhai::Map>().into_iter();
        return over.try_for_each(|(key, value)| {
            lay_over(entries.entry(key).or_default(), value.flatten(), depth + 1)
        });
    }
    *below = over;
    Ok(())
}

fn secret(_: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let given = arguments.any();
    match convert::to_value(&given)? {
        Value::Null => {
            return Err(arguments.misuse("gets nothing").note("is a variable unset?"));
        }
        data => redact::register_value("", &data),
    }
    Ok(given)
}
