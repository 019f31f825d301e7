//! A script's function, kept to be called later and from many threads at once.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rhai::{Dynamic, Engine, FnPtr, GlobalRuntimeState, NativeCallContext, Position};

use super::api::{HeldBack, Site};
use super::sources::File;
use super::{Host, captures, errors, limits};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::hooks::{Call, Phase};
use crate::library::Library;
use crate::paths;
use crate::sync::lock;

/// The circumstances in which code runs. It travels as Rhai's tag.
#[derive(Clone)]
pub struct Frame {
    pub phase: Phase,
    /// Where relative paths start.
    pub dir: PathBuf,
    pub call: Option<Arc<Call>>,
    /// The calls into modules that have led here, outermost first.
    pub callers: Vec<Position>,
}

impl Frame {
    /// For the top level of the script at `path`.
    pub fn of_file(path: &Path, phase: Phase) -> Self {
        Self { phase, dir: paths::parent(path).into(), call: None, callers: Vec::new() }
    }

    pub fn change(tag: &mut Dynamic, change: impl FnOnce(&mut Self)) {
        if let Some(mut frame) = tag.write_lock::<Self>() {
            change(&mut frame);
        }
    }

    pub fn of(tag: &Dynamic) -> Option<Self> {
        tag.read_lock::<Self>().map(|frame| frame.clone())
    }
}

#[derive(Clone)]
pub struct Closure {
    function: FnPtr,
    /// The imports and functions that were in sight when it was registered.
    global: GlobalRuntimeState,
    pub dir: PathBuf,
    pub span: Span,
    /// Where it was registered. A builtin that is passed by name counts as called from there.
    position: Position,
    callers: Vec<Position>,
}

impl Closure {
    pub fn capture(site: &Site, function: &FnPtr) -> Result<Self> {
        let mut global = site.context.global_runtime_state().clone();
        global.tag = Dynamic::UNIT;
        let (function, callers) = (lock(&site.host.captures).freeze(function)?, site.frame.callers.clone());
        let (dir, position) = (site.frame.dir.clone(), site.context.call_position());
        Ok(Self { function, global, dir, span: site.span(), position, callers })
    }

    /// A function that this closure has made.
    pub fn beside(&self, host: &Host, function: &FnPtr) -> Result<Self> {
        Ok(Self { function: lock(&host.captures).freeze(function)?, ..self.clone() })
    }

    /// The function gets as many of the `offered` arguments as it takes.
    /// `None` if it ended early, at the result of something that the sandbox held back.
    pub fn call(
        &self,
        host: &Host,
        engine: &Engine,
        phase: Phase,
        call: Option<&Arc<Call>>,
        mut offered: Vec<Dynamic>,
    ) -> Result<Option<Dynamic>> {
        let mut global = self.global.clone();
        global.level = 0;
        global.tag = Dynamic::from(Frame {
            phase,
            dir: self.dir.clone(),
            call: call.cloned(),
            callers: self.callers.clone(),
        });
        let parameters = self.add_home(host, &mut global);
        let count = parameters.map_or(1, |count| count.saturating_sub(self.function.curry().len()));
        if count > offered.len() {
            let message = format!(
                "this function takes {count} arguments, but gets {}",
                if offered.len() == 1 { "one" } else { "two" }
            );
            return Err(Diagnostic::new(message).at(&self.span));
        }
        offered.truncate(count);
        let context = NativeCallContext::new_with_all_fields(
            engine,
            self.function.fn_name(),
            None,
            &global,
            if parameters.is_some() { Position::NONE } else { self.position },
        );
        let call = |function: &FnPtr| {
            limits::within(self.span.clone(), || {
                function.call_raw(&context, None, offered).map(Dynamic::flatten)
            })
        };
        match captures::thawed(&self.function, call) {
            Ok(result) => Ok(Some(result).filter(|result| !result.is::<HeldBack>())),
            Err(error) if HeldBack::has_stopped(&error) => Ok(None),
            Err(error) => Err(errors::describe(host, *error).at(&self.span).called_from(self.span.caller())),
        }
    }

    /// What it has captured, as far as that is data.
    pub fn captured(&self) -> Vec<crate::value::Value> {
        captures::thawed(&self.function, |function| {
            function
                .iter_curry()
                .filter_map(|value| super::convert::to_value(&value.flatten_clone()).ok())
                .collect()
        })
    }

    /// The library in which the function is written, whoever registered it.
    pub fn owner(&self, host: &Host) -> Option<Arc<Library>> {
        let home = host.sources.all().into_iter().rev().find(|file| self.parameters_in(file).is_some());
        home.map_or_else(|| host.sources.owner(self.position), |file| file.owner)
    }

    /// Its number of parameters, if it is written in `file`.
    fn parameters_in(&self, file: &File) -> Option<usize> {
        let functions = file.functions.as_ref()?;
        let (_, _, _, count, _) =
            functions.iter_script_fn_info().find(|(_, _, name, ..)| *name == self.function.fn_name())?;
        // A function passed by name means the one in sight where it was passed.
        let in_sight = || self.global.lib.iter().any(|lib| rhai::Shared::ptr_eq(lib, functions));
        (self.function.is_anonymous() || in_sight()).then_some(count)
    }

    /// Brings the functions and imports of the closure's own file into sight, ahead of all others.
    /// Returns its number of parameters.
    fn add_home(&self, host: &Host, global: &mut GlobalRuntimeState) -> Option<usize> {
        let (mut parameters, owner) = (None, self.owner(host).map(|library| library.name.clone()));
        for file in host.sources.all() {
            // Another library's functions would stand in the way of builtins, and its imports act for it.
            if file.owner.as_ref().map(|library| &library.name) != owner.as_ref() {
                continue;
            }
            let own = self.parameters_in(&file);
            let (is_home, Some(functions)) = (own.is_some(), file.functions) else { continue };
            parameters = own.or(parameters);
            for (name, module) in file.module.iter().flat_map(|module| module.iter_sub_modules()) {
                if is_home || global.find_import(name).is_none() {
                    global.push_import(name, module.clone());
                }
            }
            if is_home { global.lib.push(functions) } else { global.lib.insert(0, functions) }
        }
        parameters
    }
}
