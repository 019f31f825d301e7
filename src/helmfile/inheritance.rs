//! Decides with which environment a nested file is loaded, above all one that lacks the chosen environment.

use std::path::Path;
use std::sync::Arc;

use super::parts::{Given, PartReader, Reading, Role, State};
use super::{DEFAULT_ENVIRONMENT, Inputs, Options};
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

type Ask = dyn Fn(&NestedFile) -> Result<Answer> + Send + Sync;

#[derive(Clone)]
pub struct Policy {
    /// Ask about every nested file, not only those that lack the environment.
    pub all: bool,
    pub ask: Arc<Ask>,
}

/// What the files at one path get from whoever names them.
#[derive(Clone)]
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
    pub policy: Option<Policy>,
}

pub enum Choice {
    Own,
    Inherit,
    As { environment: String, values: Value },
    LeaveOut(Why),
}

impl Caller<'_> {
    fn asks_always(&self) -> bool {
        self.policy.as_ref().is_some_and(|policy| policy.all) && self.parent.is_some()
    }

    pub fn may_inherit(&self, options: &Options) -> bool {
        let setting = options.missing_environment.or(options.missing_environment_default);
        self.policy.is_some() || setting == Some(MissingEnvironment::Inherit)
    }

    /// What becomes of the file at `path`, which has the environments `declared`.
    pub fn choose(
        &self,
        options: &Options,
        path: &Path,
        declared: &[String],
        may_have_releases: impl FnOnce() -> bool,
    ) -> Result<Choice> {
        let (name, ask_always) = (&self.own.below.name, self.asks_always());
        let lacks = !declared.contains(name);
        let helmfile_loads =
            !lacks || name == DEFAULT_ENVIRONMENT || (declared.is_empty() && self.given_values);
        let flag = options.missing_environment.filter(|_| lacks);
        let asked = flag.is_none() && (ask_always || (lacks && !(helmfile_loads && self.parent.is_none())));
        let by_default = options.missing_environment_default.filter(|_| lacks);
        let answer = match (flag, &self.policy) {
            (None, Some(policy)) if asked => Some((policy.ask)(&NestedFile {
                path,
                parent: self.parent,
                declared,
                environment: name,
                parent_values: &self.inherited.below.values,
            })?),
            _ => flag.or(by_default).map(|action| match action {
                MissingEnvironment::Inherit => Answer::Inherit,
                MissingEnvironment::Skip => Answer::Skip,
                MissingEnvironment::Fail => Answer::Fail,
            }),
        };
        if answer.is_none() && !helmfile_loads && declared.is_empty() && may_have_releases() {
            return Ok(Choice::LeaveOut(Why::Undecided));
        }
        // Only a policy for all files may drop one that Helmfile would deploy.
        let may_drop = !helmfile_loads || (ask_always && asked);
        Ok(match answer.unwrap_or(Answer::Own) {
            Answer::Skip if may_drop => Choice::LeaveOut(Why::Skipped { chosen: true }),
            Answer::Fail if may_drop => Choice::LeaveOut(Why::Refused),
            Answer::Inherit => Choice::Inherit,
            Answer::As { environment, values } => {
                Choice::As { environment: environment.unwrap_or_else(|| name.clone()), values }
            }
            _ if !helmfile_loads => Choice::LeaveOut(Why::Skipped { chosen: false }),
            _ => Choice::Own,
        })
    }

    /// What a file gets if a policy loads it as the environment `name`, with `values` on top.
    pub fn given_as(&self, name: &str, values: &Value, inputs: &Inputs) -> Given {
        let below =
            Environment { kube_context: self.inherited.below.kube_context.clone(), ..Environment::new(name) };
        let mut above = self.inherited.above.clone();
        above.values = values.merged(&above.values, Merge::Sparse);
        let place = Span::named("environment_policy");
        above.origins.values.splice(..0, inputs.trace(&place, || Node::new(values.clone(), &place)));
        Given { below, above }
    }

    pub fn check_declared(&self, path: &Path, name: &str, declared: &[String]) -> Result<()> {
        if name == self.own.below.name
            || name == DEFAULT_ENVIRONMENT
            || declared.iter().any(|known| known == name)
        {
            return Ok(());
        }
        let message = format!(
            "the environment policy loads {} as `{name}`, which it does not declare",
            paths::show(path)
        );
        Err(Diagnostic::new(message).note(declares(declared)).suggest(name, declared))
    }
}

/// A file about to be loaded.
pub struct Candidate<'a> {
    pub source: &'a Arc<Source>,
    pub caller: &'a Caller<'a>,
    pub reader: PartReader<'a>,
}

pub enum Verdict<T> {
    Loaded(Box<T>),
    LeftOut(Why),
}

pub enum Why {
    /// `chosen` if a flag or a policy said so.
    Skipped {
        chosen: bool,
    },
    /// It declares no environments at all, and nothing says what is to become of its releases.
    Undecided,
    Refused,
}

impl Candidate<'_> {
    /// Returns the environments that the file declares too, as far as they are known after an error.
    pub fn load(&self) -> (Vec<String>, Result<Verdict<State>>) {
        let name = &self.caller.own.below.name;
        let Reading { mut declared, state: own } = self.read(&self.caller.own, Role::Candidate);
        if own.is_err() && (self.caller.asks_always() || !declared.contains(name)) {
            // It may have failed because it lacked its parent's values, before it came to its environments.
            let probe = self.read(&self.caller.inherited, Role::Candidate);
            declared = probe.declared;
            if let Err(error) = probe.state {
                return (declared, Err(error));
            }
        }
        let verdict = self.decide(&declared, own);
        (declared, verdict)
    }

    fn decide(&self, declared: &[String], own: Result<Option<State>>) -> Result<Verdict<State>> {
        let (caller, path) = (self.caller, &self.source.path);
        let state = match caller
            .choose(self.reader.options, path, declared, || self.may_have_releases(&own))?
        {
            Choice::LeaveOut(why) => return Ok(Verdict::LeftOut(why)),
            Choice::Inherit => self.read(&caller.inherited, Role::Chosen).state?,
            Choice::As { environment, values } => self.read_as(&environment, &values)?,
            Choice::Own if !declared.contains(&caller.own.below.name) && caller.parent.is_some() => own
                .map_err(|error| {
                    error.help("this file loads with its parent's values: pass --missing-environment inherit")
                })?,
            Choice::Own => own?,
        };
        Ok(state.map(Box::new).map_or(Verdict::LeftOut(Why::Skipped { chosen: false }), Verdict::Loaded))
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
        let given = self.caller.given_as(name, values, self.reader.effects.inputs());
        let Reading { declared, state } = self.read(&given, Role::Chosen);
        self.caller.check_declared(&self.source.path, name, &declared)?;
        Ok(state?.map(|state| State { environment: state.environment.under(&given.above), ..state }))
    }
}

pub fn declares(declared: &[String]) -> String {
    match declared {
        [] => "it declares no environments".into(),
        names => format!("it declares: {}", names.join(", ")),
    }
}
