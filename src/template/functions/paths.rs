//! Go's `path` package, and the environment's variables.

use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use bstr::ByteSlice;

use super::Table;
use crate::diagnostic::{Diagnostic, Result};
use crate::template::Effect;
use crate::template::machine::Machine;
use crate::template::object::{Buffer, Text};

pub fn add(table: &mut Table) {
    table.add("base osBase", |path: String| {
        let last = path.rsplit('/').find(|part| !part.is_empty());
        last.unwrap_or(if path.is_empty() { "." } else { "/" }).to_owned()
    });
    table.add("dir osDir", |path: String| clean(path.trim_end_matches(|c| c != '/')));
    table.add("clean osClean", |path: String| clean(&path));
    table.add("ext osExt", |path: String| {
        path.rfind(['.', '/'])
            .map(|at| &path[at..])
            .filter(|end| end.starts_with('.'))
            .unwrap_or("")
            .to_owned()
    });
    table.add("isAbs osIsAbs", |path: Text| path.starts_with(b"/"));
}

pub fn add_variables(table: &mut Table) {
    table.add("env", |machine: &Machine, name: Text| variable(machine, &name));
    table.add("requiredEnv", |machine: &Machine, name: Text| {
        Some(variable(machine, &name)?)
            .filter(|value| !value.is_empty())
            .ok_or_else(|| Diagnostic::new(format!("required env var `{}` is not set", name.to_str())))
    });
    table.add("expandenv", |machine: &Machine, text: Text| expand_variables(machine, &text));
}

pub fn clean(path: &str) -> String {
    path_clean::clean(path).to_string_lossy().into_owned()
}

fn variable(machine: &Machine, name: &[u8]) -> Result<Vec<u8>> {
    machine.admit(Effect::Variable(&name.to_str_lossy()))?;
    if name.contains(&b'=') {
        return Ok(Vec::new());
    }
    let value = std::env::var_os(OsStr::from_bytes(name)).unwrap_or_default().into_vec();
    crate::redact::register_input(&value);
    Ok(value)
}

/// Replaces `$NAME` and `${NAME}`.
fn expand_variables(machine: &Machine, mut text: &[u8]) -> Result<Buffer> {
    let mut output = Buffer::default();
    while let Some((before, rest)) = text.split_once_str("$") {
        output.push(before)?;
        let length = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
        let name;
        (name, text) = match rest {
            [b'{', inside @ ..] => inside.split_once_str("}").unwrap_or((b"", inside)),
            [special, ..] if special.is_ascii_digit() || b"*#$@!?-".contains(special) => rest.split_at(1),
            _ => rest.split_at(length),
        };
        output.push(if text.len() == rest.len() { b"$".into() } else { variable(machine, name)? })?;
    }
    output.push(text).map(|()| output)
}
