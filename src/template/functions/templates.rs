//! What Helm and Helmfile both add to Sprig.

use super::{Table, fail};
use crate::template::machine::Machine;
use crate::template::object::{Object, Text};

pub fn add(table: &mut Table) {
    table.add("tpl", |machine: &Machine, text: Text, data: Object| machine.tpl(&text, data));
    table.add("include", |machine: &Machine, name: Text, data: Object| machine.include(&name.to_str(), data));
    table.add("required", |message: Text, value: Object| match &value {
        Object::Nil => fail(message.to_str()),
        Object::Text(text) if text.is_empty() => fail(message.to_str()),
        _ => Ok(value),
    });
}
