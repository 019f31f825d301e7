//! Calls a script's functions one at a time and outside any deployment, as the script's tests do.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Call, Output, Phase, Run};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::Event;
use crate::plan::Item;
use crate::sync::lock;
use crate::value::Value;

/// What a hook is told about the run so far.
pub struct Scene {
    pub error: Option<String>,
    pub changed: bool,
}

impl Run {
    /// Acts as if the tasks had given these results, and the others their placeholders.
    pub fn assume_outputs(&self, given: &BTreeMap<usize, Value>) {
        let output = |(index, item): (usize, &Item)| {
            let value = given.get(&index).or(item.task()?.placeholder.as_ref())?;
            Some((index, Output::Result(value.clone())))
        };
        *lock(&self.outputs) = self.plan.items.iter().enumerate().filter_map(output).collect();
    }

    /// Fires the script's hooks for a release. Those of the YAML are left out.
    pub fn rehearse_hooks(self: &Arc<Self>, index: usize, event: Event, scene: Scene) -> Result<()> {
        let Some(release) = self.plan.items[index].release() else { return Ok(()) };
        let mut call = Call::for_item(self, Phase::Hook(event), index);
        (call.error, call.changed) = (scene.error, scene.changed);
        let call = Arc::new(call);
        let (_, hooks) = self.due_hooks(release, event, call.changed);
        hooks.iter().try_for_each(|hook| self.script.functions[hook.function].call(&call).map(drop))
    }

    pub fn rehearse_for_run(self: &Arc<Self>, phase: Phase, scene: Scene) -> Result<()> {
        self.fire_for_run(phase, scene.error.map(Diagnostic::new).as_ref(), scene.changed)
    }

    pub fn rehearse_task(self: &Arc<Self>, index: usize) -> Result<Value> {
        let Some(task) = self.plan.items[index].task() else { return Ok(Value::Null) };
        let call = Arc::new(Call::for_item(self, Phase::Task, index));
        Ok(self.script.functions[task.function].call(&call)?.unwrap_or(Value::Null))
    }
}
