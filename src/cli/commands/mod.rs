//! The commands. Each file holds the flags and the work of a few related ones.

mod base;
mod build;
mod charts;
mod check;
mod crds;
mod create;
mod deploy;
mod describe;
mod diff;
mod drawings;
mod explain;
mod history;
mod images;
mod inspect;
mod library;
mod output_dir;
mod output_paths;
mod plan;
mod scripted;
mod status;
mod template;
mod tools;
mod values;

use super::Exit;
use super::flags::Global;
use crate::diagnostic::{Diagnostic, Result};
use crate::sandbox;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Install, upgrade and uninstall whatever differs from the project
    Apply(deploy::Deploy),
    /// Upgrade or install every release, changed or not
    Sync(deploy::Deploy),
    /// Show what `apply` would change, object by object
    Diff(diff::Diff),
    /// Show what `apply` would do to each release, and why
    Plan(plan::Plan),
    /// Uninstall the releases, in reverse order
    Destroy(deploy::Destroy),
    /// Print the releases' manifests
    Template(template::Template),
    /// Print only the releases' CRDs
    Crds(crds::Crds),
    /// List the container images, each with the releases that use it
    Images(images::Images),
    /// Run `helm lint` on each release, and name the values that its chart does not use
    Lint(inspect::Lint),
    /// List the releases
    List(describe::List),
    /// Show the order in which releases run
    ShowDag(describe::ShowDag),
    /// Show where a release's values come from, and why it is in or out of the run
    Explain(explain::Explain),
    /// Inspect the project and its cluster interactively, in Rhai
    Repl(super::repl::Repl),
    /// Print the project as plain Helmfile YAML
    Build(build::Build),
    /// Write each release's values to a file
    WriteValues(values::WriteValues),
    /// Print each file's environment and its values
    PrintEnv(values::PrintEnv),
    /// Show each release's state in the cluster
    Status(status::Status),
    /// List the runs that deployed the releases: who, when and from which commit
    History(history::History),
    /// Undo the latest run, or go back to the state after an earlier one
    Rollback(history::Rollback),
    /// Run `helm test` on each release
    Test(inspect::Test),
    /// Run each release's `unitTests`, with the Helm plugin helm-unittest
    Unittest(inspect::Unittest),
    /// Download the releases' charts
    Fetch(charts::Fetch),
    /// Update charts' dependencies and the lock file
    Deps(charts::Deps),
    /// Add the project's repositories to helm
    Repos(charts::Repos),
    /// Run the tests in *_test.rhai files, with no cluster
    Check(check::Check),
    /// Create a project, or add a script beside a helmfile
    Create(create::Create),
    /// Pin, vendor and list the libraries that scripts import
    #[command(subcommand)]
    Lib(library::Lib),
    /// Install, start or stop a throwaway Kubernetes control plane
    #[command(subcommand)]
    Sandbox(sandbox::Command),
    /// Show or empty the cache of charts and remote sources
    #[command(subcommand)]
    Cache(tools::Cache),
    /// Check that the programs that rrun uses are installed
    Init(tools::Init),
    /// Print a shell's completion script
    Completion(tools::Completion),
    /// Print the version
    Version(tools::Version),
    #[command(hide = true)]
    Doctor(tools::Unsupported),
}

impl Command {
    pub fn loads_project(&self) -> bool {
        use Command::{Cache, Check, Completion, Create, Doctor, Init, Lib, Sandbox, Version};
        !matches!(
            self,
            Cache(_)
                | Check(_)
                | Completion(_)
                | Create(_)
                | Doctor(_)
                | Init(_)
                | Lib(_)
                | Sandbox(_)
                | Version(_)
        )
    }

    pub fn run(self, global: &Global) -> Result<Exit> {
        match self {
            Self::Apply(command) => command.run("apply", global),
            Self::Sync(command) => command.run("sync", global),
            Self::Diff(command) => command.run(global),
            Self::Plan(command) => command.run(global),
            Self::Crds(command) => command.run(global),
            Self::Destroy(command) => command.run(global),
            Self::Template(command) => command.run(global),
            Self::Images(command) => command.run(global),
            Self::Lint(command) => command.run(global),
            Self::List(command) => command.run(global),
            Self::ShowDag(command) => command.run(global),
            Self::Explain(command) => command.run(global),
            Self::Repl(command) => command.run(global),
            Self::Build(command) => command.run(global),
            Self::WriteValues(command) => command.run(global),
            Self::PrintEnv(command) => command.run(global),
            Self::Status(command) => command.run(global),
            Self::History(command) => command.run(global),
            Self::Rollback(command) => command.run(global),
            Self::Test(command) => command.run(global),
            Self::Unittest(command) => command.run(global),
            Self::Fetch(command) => command.run(global),
            Self::Deps(command) => command.run(global),
            Self::Repos(command) => command.run(global),
            Self::Check(command) => command.run(global),
            Self::Create(command) => command.run(global),
            Self::Lib(command) => command.run(global),
            Self::Sandbox(command) => sandbox::run(command).map(|()| Exit::Success),
            Self::Cache(command) => command.run(),
            Self::Init(command) => command.run(global),
            Self::Completion(command) => command.run(),
            Self::Version(command) => command.run(),
            Self::Doctor(_) => Err(Diagnostic::new("Helmfile's command `doctor` is not supported")
                .help("`rrun diff` shows the changes; nothing is sent to a language model")),
        }
    }
}
