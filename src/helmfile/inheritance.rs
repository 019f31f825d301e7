//! Decides with which environment a nested file is loaded, above all one that lacks the chosen environment.

use std::path::Path;
use std::sync::Arc;

use super::DEFAULT_ENVIRONMENT;
use super::parts::{Given, PartReader, Reading, Role, State};
use crate::diagnostic::{Diagnostic, Result, Source, Span};
use crate::model::{Environment, Selector};
use crate::paths;
use crate::value::{Merge, Value};
use crate::yaml::Node;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum MissingEnvironment {
    /// Load the file with its parent's values and kubeContext
    Inherit,
    /// Leave the file out, as Helmfile does
    Skip,
    /// Stop with an error
    Fail,
}

/// What a policy is told about a file.
pub struct NestedFile<'a> {
    pub path: &'a Path,
    pub parent: Option<&'a Path>,
    pub declared: &'a [String],
    pub environment: &'a str,
    pub parent_values: &'a Value,
}

pub enum Answer {
    /// Do as Helmfile does.
    Own,
    Inherit,
    Skip,
    Fail,
    As {
        environment: Option<String>,
        values: Value,
    },
}

pub struct Policy<'a> {
    /// Ask about every nested file, not only those that lack the environment.
    pub all: bool,
    pub ask: &'a dyn Fn(&NestedFile) -> Result<Answer>,
}

/// What the files at one path get from whoever names them.
pub struct Caller<'a> {
    pub parent: Option<&'a Path>,
    pub working_dir: &'a Path,
    pub place: Option<&'a Span>,
    /// What Helmfile would give them.
    pub own: Given,
    /// Helmfile loads a file with no environments at all if it is given any values.
    pub given_values: bool,
    /// What they get if they inherit.
    pub inherited: Given,
    pub selectors: Vec<Selector>,
    /// The context of the nearest file above that names one.
    pub outer_context: &'a str,
    /// The parent's spec, and the keys that the entry's `inherits` takes from it.
    pub inherits: Option<(&'a Node, Vec<String>)>,
    pub policy: Option<&'a Policy<'a>>,
}

/// A file about to be loaded.
pub struct Candidate<'a> {
    pub source: &'a Arc<Source>,
    pub caller: &'a Caller<'a>,
    pub reader: PartReader<'a>,
}

pub enum Verdict {
    Loaded(Box<State>),
    /// Left out; `chosen` if a flag or a policy said so.
    Skipped {
        chosen: bool,
    },
    /// It declares no environments at all, and nothing says what is to become of its releases.
    Undecided,
    Refused,
}

impl Candidate<'_> {
    /// Returns the environments that the file declares too, as far as they are known after an error.
    pub fn load(&self) -> (Vec<String>, Result<Verdict>) {
        let name = &self.caller.own.below.name;
        let ask_always = self.caller.policy.is_some_and(|policy| policy.all) && self.caller.parent.is_some();
        let Reading { mut declared, state: own } = self.read(&self.caller.own, Role::Candidate);
        if own.is_err() && (ask_always || !declared.contains(name)) {
            // It may have failed because it lacked its parent's values, before it came to its environments.
            let probe = self.read(&self.caller.inherited, Role::Candidate);
            declared = probe.declared;
            if let Err(error) = probe.state {
                return (declared, Err(error));
            }
        }
        let verdict = self.decide(ask_always, &declared, own);
        (declared, verdict)
    }

    fn decide(&self, ask_always: bool, declared: &[String], own: Result<Option<State>>) -> Result<Verdict> {
        let name = &self.caller.own.below.name;
        let lacks = !declared.contains(name);
        let helmfile_loads =
            !lacks || name == DEFAULT_ENVIRONMENT || (declared.is_empty() && self.caller.given_values);
        let flag = self.reader.options.missing_environment.filter(|_| lacks);
        let asked =
            flag.is_none() && (ask_always || (lacks && !(helmfile_loads && self.caller.parent.is_none())));
        let by_default = self.reader.options.missing_environment_default.filter(|_| lacks);
        let answer = match (flag, self.caller.policy) {
            (None, Some(policy)) if asked => Some((policy.ask)(&NestedFile {
                path: &self.source.path,
                parent: self.caller.parent,
                declared,
                environment: name,
                parent_values: &self.caller.inherited.below.values,
            })?),
            _ => flag.or(by_default).map(|action| match action {
                MissingEnvironment::Inherit => Answer::Inherit,
                MissingEnvironment::Skip => Answer::Skip,
                MissingEnvironment::Fail => Answer::Fail,
            }),
        };
        if answer.is_none() && !helmfile_loads && declared.is_empty() && self.may_have_releases(&own) {
            return Ok(Verdict::Undecided);
        }
        // Only a policy for all files may drop one that Helmfile would deploy.
        let may_drop = !helmfile_loads || (ask_always && asked);
        let state = match answer.unwrap_or(Answer::Own) {
            Answer::Skip if may_drop => return Ok(Verdict::Skipped { chosen: true }),
            Answer::Fail if may_drop => return Ok(Verdict::Refused),
            Answer::Inherit => self.read(&self.caller.inherited, Role::Chosen).state?,
            Answer::As { environment, values } => {
                self.read_as(environment.as_ref().unwrap_or(name), &values)?
            }
            _ if !helmfile_loads => None,
            _ if lacks && self.caller.parent.is_some() => own.map_err(|error| {
                error.help("this file loads with its parent's values: pass --missing-environment inherit")
            })?,
            _ => own?,
        };
        Ok(state.map(Box::new).map_or(Verdict::Skipped { chosen: false }, Verdict::Loaded))
    }

    /// As it was read on its `own`, or else with its parent's values, on which its templates may depend.
    fn may_have_releases(&self, own: &Result<Option<State>>) -> bool {
        let has_any = |state: &Result<Option<State>>| match state {
            Ok(state) => state.iter().any(|state| {
                ["releases", "helmfiles"].iter().any(|key| !state.spec.items_of(key).is_empty())
            }),
            Err(_) => true,
        };
        (own.is_ok() && has_any(own)) || has_any(&self.read(&self.caller.inherited, Role::Chosen).state)
    }

    fn read(&self, given: &Given, role: Role) -> Reading {
        self.reader.effects.rewind();
        self.reader.read(self.source, given, role)
    }

    fn read_as(&self, name: &str, values: &Value) -> Result<Option<State>> {
        let below = Environment {
            kube_context: self.caller.inherited.below.kube_context.clone(),
            ..Environment::new(name)
        };
        let mut above = self.caller.inherited.above.clone();
        above.values = values.merged(&above.values, Merge::Sparse);
        let place = Span::named("environment_policy");
        let origin = self.reader.effects.inputs().trace(&place, || Node::new(values.clone(), &place));
        above.origins.values.splice(..0, origin);
        let given = Given { below, above };
        let Reading { declared, state } = self.read(&given, Role::Chosen);
        if name != self.caller.own.below.name
            && name != DEFAULT_ENVIRONMENT
            && !declared.iter().any(|known| known == name)
        {
            let path = paths::show(&self.source.path);
            let message =
                format!("the environment policy loads {path} as `{name}`, which it does not declare");
            return Err(Diagnostic::new(message).note(declares(&declared)).suggest(name, &declared));
        }
        Ok(state?.map(|state| State { environment: state.environment.under(&given.above), ..state }))
    }
}

pub fn declares(declared: &[String]) -> String {
    match declared {
        [] => "it declares no environments".into(),
        names => format!("it declares: {}", names.join(", ")),
    }
}
