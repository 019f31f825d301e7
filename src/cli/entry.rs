//! Which file a command starts from and in which environment, where the command line leaves that open.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::flags::{Global, HELMFILES};
use crate::diagnostic::{Diagnostic, Result};
use crate::helmfile::{self, DEFAULT_ENVIRONMENT, Loader};
use crate::model::Project;
use crate::plan::Purpose;
use crate::{library, log, paths, script};

const USUAL_SCRIPT: &str = "deploy.rhai";

/// Only the working directory's `rrun.yaml` counts: in a team's subfolder, a command must not deploy everything.
pub fn take_from_manifest(global: &mut Global) -> Result<()> {
    if global.script.is_none() && global.file.is_none() {
        match library::entry(paths::working_dir())? {
            Some(name) if name.ends_with(".rhai") => global.script = Some(name.into()),
            other => global.file = other,
        }
    }
    Ok(())
}

/// Without the script, the helmfile's releases would lose its patches, and none of its policies would hold.
pub fn check_no_script_is_bypassed(global: &Global, purpose: Purpose) -> Result<()> {
    let script = paths::absolute(USUAL_SCRIPT);
    let helmfile = HELMFILES.into_iter().find(|name| Path::new(name).exists());
    let is_open = global.script.is_none() && global.file.is_none() && script.is_file();
    let Some(helmfile) = helmfile.filter(|_| is_open) else { return Ok(()) };
    let mut problem =
        Diagnostic::new(format!("{USUAL_SCRIPT} loads {helmfile}, and this command would go past it"));
    match purpose {
        Purpose::Read | Purpose::Describe => return Ok(()),
        // Loading twice is too dear for a hint.
        Purpose::Compare => {
            problem = Diagnostic::new(format!("this leaves out {USUAL_SCRIPT}, which may load {helmfile}"))
        }
        Purpose::Deploy | Purpose::Destroy | Purpose::Rollback => {
            let loader = Loader::new(Arc::default(), helmfile::Options { locked: true, ..global.loading()? });
            let is_this = |path: &Path| path.starts_with(paths::absolute(helmfile));
            match script::load(&script::Entry::Script(script), loader) {
                Ok((project, _)) if !project.files.iter().any(|file| is_this(&file.path)) => return Ok(()),
                Ok(_) => {}
                Err(error) => {
                    problem = Diagnostic::new(format!(
                        "{USUAL_SCRIPT} may load {helmfile}, and this command would go past it"
                    ))
                    .note(format!("the script fails to load: {}", error.headline()));
                }
            }
        }
    }
    let environment = global.environment.as_ref().map(|name| format!(" -e {name}")).unwrap_or_default();
    let problem = problem
        .note("the script's patches, hooks and policies would not apply")
        .help(format!(
            "run `rrun {USUAL_SCRIPT}{environment}`, or pass `-f {helmfile}` to go without the script"
        ))
        .help(format!(
            "to settle it, write `entry: {USUAL_SCRIPT}` or `entry: {helmfile}` in {}",
            library::MANIFEST_NAME
        ));
    stop_a_deployment(problem, purpose)
}

/// A forgotten `-e` would deploy with none of the values that any environment has.
pub fn check_environment_is_chosen(global: &Global, project: &Project, purpose: Purpose) -> Result<()> {
    if global.script.is_none() || global.environment.is_some() || !project.lacks_default {
        return Ok(());
    }
    let declared = project.environments.iter().filter(|name| *name != DEFAULT_ENVIRONMENT).join(", ");
    let problem = Diagnostic::new("no environment is chosen, and the project declares none named `default`")
        .note(format!("its environments are: {declared}"))
        .help("choose one with -e, or declare `default`");
    stop_a_deployment(problem, purpose)
}

fn stop_a_deployment(problem: Diagnostic, purpose: Purpose) -> Result<()> {
    match purpose {
        Purpose::Deploy | Purpose::Destroy | Purpose::Rollback => return Err(problem),
        Purpose::Compare => log::warn(&problem),
        Purpose::Read | Purpose::Describe => {}
    }
    Ok(())
}
