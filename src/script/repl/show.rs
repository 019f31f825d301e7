//! Any result as plain data, to be printed.

use rhai::Dynamic;

use crate::diagnostic::Result;
use crate::script::{api, convert};
use crate::value::Value;

pub fn plain(result: &Dynamic) -> Result<Value> {
    at_depth(result, 0)
}

fn at_depth(result: &Dynamic, depth: usize) -> Result<Value> {
    convert::check_depth(depth)?;
    if let Some(items) = result.read_lock::<rhai::Array>() {
        return Ok(Value::list(
            items.iter().map(|item| at_depth(item, depth + 1)).collect::<Result<Vec<_>>>()?,
        ));
    }
    if let Some(entries) = result.read_lock::<rhai::Map>() {
        let entries = entries.iter().map(|(key, value)| Ok((key.as_str(), at_depth(value, depth + 1)?)));
        return Ok(Value::map(entries.collect::<Result<Vec<_>>>()?));
    }
    Ok(match result {
        _ if result.is::<convert::LateValues>() => "(late values)".into(),
        _ if result.is::<api::Context>() => "(see `:help ctx`)".into(),
        _ if result.is_unit() => Value::Null,
        _ if result.is::<api::Env>() => "(see `:help env`)".into(),
        _ if result.is::<api::Kube>() => "(see `:help kube`)".into(),
        _ if result.is::<api::HeldBack>() => "(held back by the sandbox)".into(),
        _ if result.is_fnptr() => "(a function)".into(),
        _ => convert::to_value(result).unwrap_or_else(|_| result.to_string().into()),
    })
}
