//! Drives the real helm binary, version 3 or 4.

mod arguments;
mod assignments;
mod build;
mod check;
mod commands;
mod deadline;
mod errors;
#[cfg(test)]
pub mod fixture;
mod flags;
mod messages;
mod plugins;
mod preview;
pub mod pull_errors;
mod record;
mod status;
mod throttle;
mod values;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

pub use arguments::{Reuse, Waits};
pub use assignments::Word;
pub use build::Build;
use build::Version;
pub use commands::{Attempt, UpgradeOptions};
pub use deadline::Workload;
pub use errors::RETRY_DELAYS;
pub use flags::Flags;
pub use preview::{ClusterAccess, Preview};
pub use record::{HookProgress, Record};
pub use status::Status;
pub use values::{LARGE_BYTES, Set, SetValue, Values};

use crate::cluster::Clusters;
use crate::diagnostic::{Diagnostic, Locate, Result};
use crate::fetch::Memo;
use crate::model::{Release, StateFile};
use crate::paths;
use crate::process::{Command, Output, tools};
use throttle::Throttle;

static THROTTLE: LazyLock<Throttle> = LazyLock::new(Throttle::for_this_machine);

/// The helm binaries of a run. Each file may name its own.
pub struct Helms {
    flags: Arc<Flags>,
    clusters: Arc<Clusters>,
    found: Memo<PathBuf, Result<Arc<Helm>>>,
}

impl Helms {
    pub fn new(flags: Flags, clusters: Arc<Clusters>) -> Self {
        Self { flags: Arc::new(flags), clusters, found: Memo::default() }
    }

    pub fn flags(&self) -> &Flags {
        &self.flags
    }

    pub fn of(&self, file: &StateFile) -> Result<Arc<Helm>> {
        let name = file.helm_binary();
        let key = if name.contains('/') { paths::join(&file.dir, name) } else { name.into() };
        let helm = self.found.get(key, || {
            let program = find_program(name, &file.dir)?;
            Helm::probe(program, self.flags.clone(), self.clusters.clone()).map(Arc::new)
        });
        match file.spec.get("helmBinary") {
            Some(place) => helm.at(&place.span),
            None => helm,
        }
    }
}

/// A path is tried from a file's folder, then from the working directory, where a flag's path starts.
pub fn find_program(name: &str, dir: &Path) -> Result<PathBuf> {
    let beside = name.contains('/').then(|| tools::locate(&paths::join(dir, name).to_string_lossy()));
    beside.flatten().map_or_else(|| tools::find(name), Ok)
}

pub struct Helm {
    program: PathBuf,
    version: Version,
    build: Build,
    flags: Arc<Flags>,
    clusters: Arc<Clusters>,
    settings: OnceLock<Result<BTreeMap<String, String>>>,
    adapter: OnceLock<Result<tempfile::TempDir>>,
}

/// A release with its chart and values at hand.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub release: &'a Release,
    /// An absolute path.
    pub chart: &'a Path,
    pub values: &'a Values,
    pub skip_crds: bool,
}

impl Helm {
    fn probe(program: PathBuf, flags: Arc<Flags>, clusters: Arc<Clusters>) -> Result<Self> {
        let said = base_command(&program).arg("version").run()?.stdout_text();
        let build = Build::parse(&said).filter(|build| build.version.major >= 3).ok_or_else(|| {
            Diagnostic::new(format!("{} is not Helm 3 or 4", paths::show(&program)))
                .note(format!("it gives its version as `{}`", said.trim()))
        })?;
        Ok(Self {
            program,
            version: build.version,
            build,
            flags,
            clusters,
            settings: OnceLock::new(),
            adapter: OnceLock::new(),
        })
    }

    pub fn build(&self) -> &Build {
        &self.build
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    pub fn flags(&self) -> &Flags {
        &self.flags
    }

    /// Whether this is Helm 4, or Helm 3 from the given minor version on.
    pub fn since_3(&self, minor: u32) -> bool {
        self.version.since_3(minor)
    }

    /// A line of `helm env`, such as `HELM_REPOSITORY_CONFIG`.
    pub fn setting(&self, name: &str) -> Result<String> {
        let settings = self.settings.get_or_init(|| {
            let said = self.command().arg("env").run()?.stdout_text();
            let pairs = said.lines().filter_map(|line| line.split_once('='));
            Ok(pairs.map(|(name, value)| (name.into(), value.trim_matches('"').into())).collect())
        });
        Ok(settings.as_ref().map_err(Clone::clone)?.get(name).cloned().unwrap_or_default())
    }

    /// The start of a command for [`Helm::run`].
    pub fn command(&self) -> Command {
        base_command(&self.program)
    }

    /// Runs helm when the machine has room. Its warnings are shown under the name of the `subject`.
    pub fn run(&self, command: &Command, subject: &str) -> Result<Output> {
        let _turn = THROTTLE.wait_for_turn()?;
        messages::interpret(command, command.output()?, subject, false).map_err(pull_errors::classify)
    }
}

fn base_command(program: &Path) -> Command {
    let command = Command::new(program);
    // A short-lived helm spends a third of its time collecting garbage.
    if std::env::var_os("GOGC").is_none() { command.env("GOGC", "400") } else { command }
}
