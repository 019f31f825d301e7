//! The environments that a project's files declare, and the reports about files that lack the chosen one.

use std::collections::BTreeSet;
use std::path::Path;

use super::inheritance::{Caller, Verdict, Why, declares};
use super::{DEFAULT_ENVIRONMENT, Options};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::model::{LeftOut, Omission, Project};
use crate::{log, paths};

#[derive(Default)]
pub struct DeclaredEnvironments {
    pub names: BTreeSet<String>,
    /// These wait, because a misspelled environment is the better report.
    notices: Vec<Diagnostic>,
    refusals: Vec<Diagnostic>,
}

impl DeclaredEnvironments {
    /// Notes the environments that a file declares, and why it is left out if it is.
    pub fn unless_left_out<T>(
        &mut self,
        project: &mut Project,
        path: &Path,
        caller: &Caller,
        declared: &[String],
        verdict: Result<Verdict<T>>,
    ) -> Result<Option<T>> {
        self.names.extend(declared.iter().cloned());
        let (shown, name) = (paths::show(path), &caller.own.below.name);
        let about = |message: String| {
            let diagnostic = Diagnostic::new(message).note(declares(declared));
            caller.place.into_iter().fold(diagnostic, Diagnostic::at)
        };
        let help = format!(
            "declare `{name}` in it, or pass --missing-environment inherit to give it its parent's values"
        );
        let why = match verdict? {
            Verdict::Loaded(loaded) => return Ok(Some(*loaded)),
            Verdict::LeftOut(why) => why,
        };
        match why {
            Why::Skipped { chosen: true } => {
                log::info(format!("leaving out {shown} in the environment `{name}`"))
            }
            Why::Skipped { chosen: false } => {
                self.notices
                    .push(about(format!("{shown} is left out: it has no environment `{name}`")).help(help));
            }
            Why::Undecided => project.conflicts.push(
                about(format!("the releases of {shown} would be left out: it has no environment `{name}`"))
                    .help(help)
                    .help("to leave it out as Helmfile does, pass --missing-environment skip")
                    .help("`missingEnvironment: inherit` or `skip` in rrun.yaml decides for every run"),
            ),
            Why::Refused if declared.contains(name) => {
                self.refusals.push(about(format!("the environment policy refuses {shown}")));
            }
            Why::Refused => {
                self.refusals.push(about(format!("{shown} has no environment `{name}`")).help(help))
            }
        }
        project.left_out.push(LeftOut { path: path.into(), reason: Omission::Environment });
        Ok(None)
    }

    pub fn take_reports(&mut self, nested: &mut Self) {
        self.notices.append(&mut nested.notices);
        self.refusals.append(&mut nested.refusals);
    }

    /// Checks the chosen environment against all that are declared. `loaded` is the outcome of the loading.
    pub fn finish(
        &mut self,
        mut project: Project,
        loaded: Result<()>,
        options: &Options,
        has_command_line_values: bool,
    ) -> Result<Project> {
        let name = &options.environment;
        // Like Helmfile, take any name where values come from the command line and no file has environments.
        let takes_any = self.names.is_empty() && (loaded.is_err() || has_command_line_values);
        if name != DEFAULT_ENVIRONMENT && !self.names.contains(name) && !takes_any {
            self.names.insert(DEFAULT_ENVIRONMENT.into());
            let known = self.names.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
            let unknown = Diagnostic::new(format!("the environment `{name}` is not declared"))
                .note(format!("the known environments are: {known}"))
                .suggest(name, &self.names);
            // Loading may have stopped before it came to the file that declares it.
            return match loaded {
                Ok(()) if options.may_match_nothing && project.releases.is_empty() => {
                    log::warn(&unknown);
                    let Project { left_out, empty_inputs, .. } = project;
                    Ok(Project { left_out, empty_inputs, ..Project::default() })
                }
                Ok(()) => Err(unknown),
                Err(error) => Err(unknown.and(error)),
            };
        }
        let lacks_default =
            !self.names.is_empty() && !self.names.contains(name) && name == DEFAULT_ENVIRONMENT;
        loaded.map_err(|error| match lacks_default && error.is(ErrorKind::MissingKey) {
            true => error.help(format!(
                "no environment is chosen: pass -e with one of {}",
                itertools::join(&self.names, ", ")
            )),
            false => error,
        })?;
        Diagnostic::all(self.refusals.drain(..))?;
        self.notices.iter().for_each(log::warn);
        let declares_some = !self.names.is_empty();
        project.lacks_default = self.names.insert(DEFAULT_ENVIRONMENT.into()) && declares_some;
        project.environments = self.names.iter().cloned().collect();
        Ok(project)
    }
}
