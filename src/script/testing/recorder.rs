//! Mocks commands, HTTP and the cluster while a test fires a hook: records each call, and answers it.

use std::collections::BTreeMap;
use std::sync::Mutex;

use rhai::{Dynamic, FnPtr, Map};

use crate::diagnostic::{Diagnostic, Result};
use crate::fetch;
use crate::hooks::{Access, Phase};
use crate::manifests::sources;
use crate::script::api::{Builtin, Site, builtins};
use crate::script::closure::Closure;
use crate::script::{convert, errors};
use crate::sync::lock;

#[derive(Default)]
pub struct Recorder {
    /// All that `env_var` sees.
    variables: Map,
    answers: Mutex<BTreeMap<String, Answer>>,
    calls: Mutex<Vec<Dynamic>>,
}

#[derive(Clone)]
enum Answer {
    Fixed(Dynamic),
    Computed(Box<Closure>),
}

/// `kube.get`, for `ctx.kube.get`.
fn short_name(builtin: &Builtin) -> Option<&'static str> {
    matches!(builtin.access, Access::Read | Access::Write).then(|| builtin.path().trim_start_matches("ctx."))
}

impl Recorder {
    pub fn new(variables: Map) -> Self {
        Self { variables, ..Self::default() }
    }

    /// Begins a new recording, with the `answers` of the test's call at `site`.
    pub fn start(&self, site: &Site, answers: Map) -> Result<()> {
        let known = || builtins().filter_map(short_name);
        let answer = |(name, given): (rhai::Identifier, Dynamic)| {
            if known().all(|known| known != name) {
                return Err(Diagnostic::new(format!("there is no call `{name}` to answer"))
                    .note(format!("the calls are {}", known().collect::<Vec<_>>().join(", ")))
                    .suggest(&name, known()));
            }
            let answer = match given.flatten().try_cast_result::<FnPtr>() {
                Ok(function) => Answer::Computed(Closure::capture(site, &function)?.into()),
                Err(data) => Answer::Fixed(data),
            };
            Ok((name.to_string(), answer))
        };
        *lock(&self.answers) = answers.into_iter().map(answer).collect::<Result<_>>()?;
        lock(&self.calls).clear();
        Ok(())
    }

    pub fn take_calls(&self) -> Dynamic {
        Dynamic::from_array(std::mem::take(&mut lock(&self.calls)))
    }

    pub fn mocks(builtin: &Builtin) -> bool {
        short_name(builtin).is_some()
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name).map(ToString::to_string)
    }

    pub fn answer(&self, site: &Site, builtin: &Builtin, arguments: Vec<Dynamic>) -> Result<Dynamic> {
        let first = arguments.first().cloned().unwrap_or_default();
        let name = short_name(builtin).unwrap_or_default();
        let all = Dynamic::from_array(arguments.clone());
        lock(&self.calls).push(convert::map([("name", name.into()), ("args", all.clone())]));
        let given = lock(&self.answers).get(name).cloned();
        let given = match given {
            None => Dynamic::UNIT,
            Some(Answer::Fixed(data)) => data,
            Some(Answer::Computed(closure)) => closure
                .call(site.host, site.context.engine(), Phase::Transform, None, vec![all])?
                .unwrap_or_default(),
        };
        match name {
            "exec" => return exec(given, is_checked(&arguments)),
            "http" => return http(given, is_checked(&arguments)),
            "kube.wait_for" if !given.is_unit() => check_wait(site, &arguments, &given)?,
            "kube.apply" | "kube.install_crds" => check_files(site, &first)?,
            _ => {}
        }
        Ok(match name {
            _ if !given.is_unit() => given,
            "sleep" | "kube.get" | "kube.label_namespace" | "kube.annotate_namespace" => Dynamic::UNIT,
            "kube.wait_for" | "kube.patch" => Map::new().into(),
            "kube.delete" => true.into(),
            "kube.logs" => "".into(),
            "kube.apply" if first.is_map() || first.is_array() => first,
            _ => Dynamic::from_array(Vec::new()),
        })
    }
}

fn is_checked(arguments: &[Dynamic]) -> bool {
    let check = arguments.last().and_then(|options| options.read_lock::<Map>()?.get("check")?.as_bool().ok());
    check != Some(false)
}

/// The keys of `usual`, with what the test gives on top. A text stands for the first key.
fn filled<const N: usize>(call: &str, given: Dynamic, usual: [(&str, Dynamic); N]) -> Result<Map> {
    let given = match given.try_cast_result::<Map>() {
        Ok(map) => map,
        Err(nothing) if nothing.is_unit() => Map::new(),
        Err(text) => Map::from([(usual[0].0.into(), text.to_string().into())]),
    };
    let keys = usual.each_ref().map(|(key, _)| *key);
    if let Some(key) = given.keys().find(|key| !keys.contains(&key.as_str())) {
        return Err(Diagnostic::new(format!("an answer to `{call}` has no key `{key}`"))
            .note(format!("its keys are {}", keys.join(", "))));
    }
    Ok(usual.into_iter().map(|(key, value)| (key.into(), value)).chain(given).collect())
}

fn exec(given: Dynamic, is_checked: bool) -> Result<Dynamic> {
    let mut result =
        filled("exec", given, [("stdout", "".into()), ("stderr", "".into()), ("code", 0_i64.into())])?;
    let success = result["code"].as_int() == Ok(0);
    if !success && is_checked {
        return Err(Diagnostic::new(format!(
            "the command exits with {}: {}",
            result["code"], result["stderr"]
        )));
    }
    result.insert("text".into(), result["stdout"].to_string().trim().into());
    result.insert("success".into(), success.into());
    Ok(result.into())
}

fn http(given: Dynamic, is_checked: bool) -> Result<Dynamic> {
    let usual = [
        ("body", "".into()),
        ("status", 200_i64.into()),
        ("headers", Map::new().into()),
        ("json", Dynamic::UNIT),
    ];
    let mut result = filled("http", given, usual)?;
    if is_checked && !result["status"].as_int().is_ok_and(|status| (200..300).contains(&status)) {
        return Err(Diagnostic::new(format!("the server answers {}: {}", result["status"], result["body"])));
    }
    if let Ok(json) = serde_json::from_str(&result["body"].to_string()) {
        result.insert("json".into(), convert::from_json(&json));
    }
    Ok(result.into())
}

/// A wait's function is tried on the object that the test gives.
fn check_wait(site: &Site, arguments: &[Dynamic], object: &Dynamic) -> Result<()> {
    let Some(until) = arguments.iter().find_map(|argument| argument.clone().try_cast::<FnPtr>()) else {
        return Ok(());
    };
    match until.call_raw(&site.context, None, [object.clone()]) {
        Ok(answer) if answer.as_bool() == Ok(true) => Ok(()),
        Err(error) if !errors::reads_into_nothing(&error) => Err(errors::describe(site.host, *error)),
        _ => Err(Diagnostic::new("the wait would not end: its function returns false for the given answer")),
    }
}

/// Local files are read as they would be, so that a wrong path fails the test.
fn check_files(site: &Site, source: &Dynamic) -> Result<()> {
    let source = convert::to_value(source)?;
    let names =
        source.as_list().unwrap_or(std::slice::from_ref(&source)).iter().filter_map(|item| item.as_str());
    names
        .filter(|name| !name.contains('\n') && !fetch::is_remote(name))
        .try_for_each(|name| sources::read(name, &site.frame.dir).map(drop))
}
