//! The functions that scripts call. Each topic has a table of them, and every call passes one gate.

mod arguments;
mod commands;
mod context;
mod data;
mod declare;
mod env;
mod environments;
mod hooks;
mod http;
mod kube;
mod objects;
mod project;
pub mod repl;
mod sleep;
mod templates;
mod text;
mod validate;

use std::any::TypeId;
use std::ops::RangeInclusive;
use std::sync::Arc;

use rhai::{Dynamic, Engine, NativeCallContext};

pub use self::arguments::{Arguments, pairs, plain_node, timeout_of};
pub use self::context::{Context, FIELDS, HeldBack, Kube, print, printing_for};
pub use self::env::Env;
pub use self::hooks::unknown_event;
pub use self::templates::sprig;
use super::closure::Frame;
use super::errors::throw;
use super::permissions::Guard;
use super::testing::{self, Recorder, Role, Subject};
use super::{Host, limits};
use crate::diagnostic::{Diagnostic, ErrorKind, Result, Span};
use crate::hooks::{Access, Call, Phase};
use crate::model::Selector;
use crate::sync::lock;

const BUILTINS: &[&[Builtin]] = &[
    declare::BUILTINS,
    environments::BUILTINS,
    hooks::BUILTINS,
    objects::BUILTINS,
    project::BUILTINS,
    data::BUILTINS,
    text::BUILTINS,
    templates::BUILTINS,
    validate::BUILTINS,
    commands::BUILTINS,
    sleep::BUILTINS,
    http::BUILTINS,
    kube::BUILTINS,
    testing::ASSERTIONS,
    testing::SUBJECTS,
];

pub fn builtins() -> impl Iterator<Item = &'static Builtin> {
    BUILTINS.iter().copied().flatten()
}

pub struct Builtin {
    /// As it is called, with optional arguments in brackets: `ctx.exec(argv [, options])`.
    pub usage: &'static str,
    pub about: &'static str,
    pub access: Access,
    /// How many arguments it takes.
    pub arity: RangeInclusive<usize>,
    pub run: fn(&Site, &mut Arguments) -> Result<Dynamic>,
}

impl Builtin {
    /// `ctx.kube.get`.
    pub fn path(&self) -> &'static str {
        self.usage.split('(').next().unwrap_or_default()
    }

    /// `get`.
    pub fn name(&self) -> &'static str {
        self.path().rsplit('.').next().unwrap_or_default()
    }

    fn receiver(&self) -> Option<TypeId> {
        match self.path().rsplit_once('.')?.0 {
            "ctx" => Some(TypeId::of::<Context>()),
            "project" => Some(TypeId::of::<Subject>()),
            _ => Some(TypeId::of::<context::Kube>()),
        }
    }

    /// Whether the time that it takes is up to the project or the world, and not to the script.
    fn is_off_the_clock(&self) -> bool {
        matches!(self.access, Access::Read | Access::Write)
            || matches!(self.path(), "helmfile" | "render" | "load" | "project.values")
    }

    fn call(&self, site: &Site, given: Vec<Dynamic>) -> Result<Dynamic> {
        site.frame.phase.admit(self.access, self.path())?;
        let owner = site.host.sources.owner(site.context.call_position());
        if let Some(guard) = Guard::of(site.host, owner, &site.frame.dir) {
            guard.call(self.path(), &given, &site.span())?;
        }
        match &site.host.shared.role {
            Role::Test(_) if self.access == Access::Declare => {
                Err(Diagnostic::new(format!("`{}` declares nothing in a test itself", self.path()))
                    .help("declare inside `load`: let project = load(|| { ... });"))
            }
            // The builtin still checks its arguments, and stops where it would reach the world.
            Role::Subject(recorder) if site.is_recorded => match self.perform(site, given.clone()) {
                Err(error) if !error.is(ErrorKind::Recorded) => Err(error),
                _ => recorder.answer(site, self, given),
            },
            _ => self.perform(site, given),
        }
    }

    fn perform(&self, site: &Site, given: Vec<Dynamic>) -> Result<Dynamic> {
        let mut arguments = Arguments::new(self, given)?;
        let mut run = || (self.run)(site, &mut arguments);
        let result = if self.is_off_the_clock() { limits::exempt(run) } else { run() }?;
        if let Phase::Prompt { .. } = site.frame.phase {
            super::repl::secrets::note_objects(&result);
        }
        arguments.finish().map(|()| result)
    }
}

/// The place and the circumstances of one call of a builtin.
pub struct Site<'a> {
    pub context: NativeCallContext<'a>,
    pub frame: Frame,
    pub(super) host: &'a Arc<Host>,
    /// What a method of a test's `project` is called on.
    pub(super) subject: Option<Subject>,
    is_recorded: bool,
}

impl Site<'_> {
    pub fn span(&self) -> Span {
        self.host
            .sources
            .call_span(self.context.call_position(), &self.frame.callers)
            .unwrap_or_else(|| Span::named("the script"))
    }

    /// The only way to commands, HTTP and the cluster.
    fn call(&self) -> Result<&Arc<Call>> {
        if self.is_recorded {
            return Err(Diagnostic::new("a test records this call").with_kind(ErrorKind::Recorded));
        }
        self.frame.call.as_ref().ok_or_else(|| match self.frame.phase {
            Phase::LateValues => context::needs_run("this call"),
            _ => Diagnostic::new("`ctx` is of use only in the call that got it"),
        })
    }

    /// The next argument as a selector of this script's. With none, one that matches everything.
    pub fn selector(&self, arguments: &mut Arguments) -> Result<Selector> {
        let selector = arguments.selector()?.within(&self.host.scope);
        if self.frame.phase == Phase::TopLevel && !selector.terms().is_empty() {
            lock(&self.host.declarations).selectors.push((selector.clone(), self.span()));
        }
        Ok(selector)
    }
}

pub fn register(engine: &mut Engine, host: &Arc<Host>) {
    BUILTINS.iter().for_each(|table| register_table(engine, host, table));
    context::register(engine);
    env::register(engine, host);
    engine.register_type_with_name::<Subject>("project");
}

pub fn register_table(engine: &mut Engine, host: &Arc<Host>, table: &'static [Builtin]) {
    // A wrong number of arguments reaches the builtin too, whose error shows its usage.
    const MOST_ARGUMENTS: usize = 5;
    for builtin in table {
        for count in 0..=MOST_ARGUMENTS {
            let parameters = builtin.receiver().into_iter().chain(vec![TypeId::of::<Dynamic>(); count]);
            register_one(engine, host, builtin, parameters.collect());
        }
        // Rhai has one of its own for maps, which does not write valid JSON.
        if builtin.name() == "to_json" {
            register_one(engine, host, builtin, vec![TypeId::of::<rhai::Map>()]);
        }
        // And its own for numbers, which Ctrl-C does not end.
        if builtin.name() == "sleep" {
            register_one(engine, host, builtin, vec![TypeId::of::<rhai::INT>()]);
            register_one(engine, host, builtin, vec![TypeId::of::<rhai::FLOAT>()]);
        }
    }
}

fn register_one(engine: &mut Engine, host: &Arc<Host>, builtin: &'static Builtin, parameters: Vec<TypeId>) {
    let (host, skipped) = (host.clone(), usize::from(builtin.receiver().is_some()));
    let is_recorded = matches!(host.shared.role, Role::Subject(_)) && Recorder::mocks(builtin);
    engine.register_raw_fn(builtin.name(), parameters, move |context, given| {
        let position = context.call_position();
        let subject =
            given[..skipped].first().and_then(|receiver| Some(receiver.read_lock::<Subject>()?.clone()));
        let given: Vec<_> = given[skipped..].iter().map(|argument| argument.flatten_clone()).collect();
        if given.iter().any(Dynamic::is::<HeldBack>) {
            return Err(HeldBack::stop());
        }
        let Some(frame) = context.tag().and_then(Frame::of) else {
            return Err(throw(
                Diagnostic::new(format!("`{}` cannot be called here", builtin.path())),
                position,
            ));
        };
        builtin
            .call(&Site { context, frame, host: &host, subject, is_recorded }, given)
            .map_err(|error| throw(error, position))
    });
}
