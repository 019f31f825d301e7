//! `lint`, `test` and `unittest`: one helm command for each release.

use std::sync::{Arc, Mutex};

use crate::cli::flags::{Batch, Global, HelmArgs, Scheduling, ValueOverrides};
use crate::cli::session::{Request, with_run};
use crate::cli::{Exit, output};
use crate::diagnostic::{Diagnostic, Result};
use crate::execute;
use crate::helm::Flags;
use crate::log;
use crate::plan::{Purpose, Selection};
use crate::render::Desired;
use crate::review::unknown_values;
use crate::run::{Run, RunRelease};
use crate::sync::lock;

/// Prints what `work` gives for each wanted release, in a stable order, between the prepare and cleanup hooks.
pub fn print_each(
    run: &Arc<Run>,
    keep_going: bool,
    work: impl Fn(RunRelease) -> Result<String> + Send + Sync + 'static,
) -> Result<Exit> {
    execute::with_prepare_hooks(run, || print_in_order(run, keep_going, work))
}

pub fn print_in_order(
    run: &Arc<Run>,
    keep_going: bool,
    work: impl Fn(RunRelease) -> Result<String> + Send + Sync + 'static,
) -> Result<Exit> {
    let mut printed = Ok(());
    let print = if run.command().name == "template" { output::print_verbatim } else { output::print };
    let print = |_, text: String| printed = printed.clone().and_then(|()| print(&text));
    execute::inspect(run, keep_going, work, print)?;
    printed.map(|()| Exit::Success)
}

/// The release with its chart and values, ready for helm, unless a policy refuses it.
pub fn prepared(item: &mut RunRelease) -> Result<Arc<Desired>> {
    let desired = item.prepare(item.helm_values()?, None)?;
    if item.has_policies() {
        item.check_policies(desired.documents()?)?;
    }
    Ok(desired)
}

/// For a command in which needs play no part.
pub fn each_alone(command: &'static str, scheduling: Scheduling, helm: Flags) -> Request {
    let selection = Selection { ignores_needs: true, ..Selection::default() };
    Request { selection, scheduling, helm, ..Request::new(command, Purpose::Read) }
}

#[derive(clap::Args)]
pub struct Lint {
    #[command(flatten)]
    batch: Batch,
    #[command(flatten)]
    args: HelmArgs,
    #[command(flatten)]
    values: ValueOverrides,
}

impl Lint {
    fn request(&self, command: &'static str) -> Request {
        self.batch.request(command, Purpose::Read, self.values.over(self.args.flags()))
    }

    pub fn run(self, global: &Global) -> Result<Exit> {
        with_run(global, self.request("lint"), |run| {
            let findings = Arc::<Mutex<Vec<_>>>::default();
            let found = findings.clone();
            let lint = move |mut item: RunRelease| {
                let prepared = prepared(&mut item)?;
                let finding = unknown_values::find(&item, &prepared);
                lock(&found).push(finding);
                Ok(format!("# {}\n{}\n", item.release.id, prepared.helm.lint(&prepared.target()?)?))
            };
            execute::with_prepare_hooks(run, || {
                let linted = print_in_order(run, true, lint);
                unknown_values::warnings(&mut lock(&findings)).iter().for_each(log::warn);
                linted
            })
        })
    }
}

#[derive(clap::Args)]
pub struct Unittest {
    #[command(flatten)]
    as_lint: Lint,
    /// Stop at a release's first failing test
    #[arg(long)]
    fail_fast: bool,
    /// Print the plugin's debug output
    #[arg(long)]
    debug_plugin: bool,
}

impl Unittest {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let mut request = self.as_lint.request("unittest");
        (request.helm.fail_fast, request.helm.debug_plugin) = (self.fail_fast, self.debug_plugin);
        with_run(global, request, |run| {
            print_each(run, !self.fail_fast, |mut item| {
                if item.release.spec.items_of("unitTests").is_empty() {
                    return Ok(String::new());
                }
                let prepared = prepared(&mut item)?;
                prepared.helm.unittest(&prepared.target()?)
            })
        })
    }
}

#[derive(clap::Args)]
pub struct Test {
    #[command(flatten)]
    scheduling: Scheduling,
    #[command(flatten)]
    args: HelmArgs,
    /// Print the logs of the test pods
    #[arg(long)]
    logs: bool,
    /// How long a release's tests may take [default: its `timeout`, or 300]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    #[arg(long, hide = true)]
    cleanup: bool,
}

impl Test {
    pub fn run(self, global: &Global) -> Result<Exit> {
        if self.cleanup {
            log::warn(
                &Diagnostic::new("--cleanup has no effect")
                    .help("give the test pods a helm.sh/hook-delete-policy"),
            );
        }
        let helm = Flags { logs: self.logs, timeout: self.timeout, ..self.args.flags() };
        with_run(global, each_alone("test", self.scheduling, helm), |run| {
            print_each(run, true, |item| {
                Ok(execute::register_secrets(&item)?.helm.test(&item.release)? + "\n")
            })
        })
    }
}
