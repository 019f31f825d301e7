//! What helm does for a release.

use std::collections::BTreeMap;
use std::path::Path;

use super::arguments::{Arguments, Settings};

use super::{Helm, THROTTLE, Target, Workload, errors, messages};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::disk;
use crate::model::Release;
use crate::process::{EnvChanges, Handle};

/// What the state of the cluster adds to an upgrade's arguments.
#[derive(Clone, Copy, Default)]
pub struct UpgradeOptions {
    /// The server checks objects' fields itself.
    pub skip_openapi: bool,
    /// The namespace is there, or the user may not make it.
    pub keep_namespace: bool,
    pub force_conflicts: bool,
    pub no_hooks: bool,
    /// Install over a failed first revision, so that the chart's install hooks run.
    pub as_install: bool,
    /// rrun rolls a failure back itself.
    pub not_atomic: bool,
}

/// One run of helm that makes a revision.
#[derive(Default)]
pub struct Attempt {
    pub work: Workload,
    pub handle: Handle,
    /// For the revision's record. A rollback takes none, and neither does Helm before 3.13.
    pub labels: BTreeMap<String, String>,
}

/// Whether a command's stdout says why it failed.
#[derive(PartialEq)]
pub(super) enum Stdout {
    Data,
    Findings,
}

impl Helm {
    pub fn settings<'a>(&'a self, release: &'a Release) -> Settings<'a> {
        Settings { release, flags: &self.flags, version: self.version }
    }

    /// Refuses settings with which the release could not be deployed, and warns of those without effect.
    pub fn check(&self, release: &Release) -> Result<()> {
        let settings = self.settings(release);
        settings.warn();
        Diagnostic::all(settings.problems().into_iter().chain(self.post_renderer(release).err()))
    }

    /// What it did is in the release's record. Its stdout may be a wrapper's.
    pub fn upgrade(&self, target: &Target, options: &UpgradeOptions, attempt: &Attempt) -> Result<()> {
        let post_renderer = self.post_renderer(target.release)?;
        let mut args = self.settings(target.release).upgrade(target, post_renderer.argument.as_deref());
        args.adapt(options);
        if self.since_3(13) && !attempt.labels.is_empty() {
            args.value(
                "labels",
                attempt
                    .labels
                    .iter()
                    .map(|(key, value)| format!("{key}={value}"))
                    .collect::<Vec<_>>()
                    .join(","),
            );
        }
        self.call(
            target.release,
            &args.with(attempt.work).followed_by(&attempt.handle),
            post_renderer.env,
            Stdout::Data,
        )
        .map(drop)
    }

    /// The manifests, unless they are written into `output_dir`, an absolute path.
    pub fn template(&self, target: &Target, output_dir: Option<&Path>) -> Result<String> {
        let release = target.release;
        let post_renderer = self.post_renderer(release)?;
        // Helm 3 would write its files before the post-renderer sees them.
        let own_dir = output_dir.filter(|_| post_renderer.argument.is_some() && !self.version.is_4());
        let helms_dir = output_dir.filter(|_| own_dir.is_none());
        let args = self.settings(release).template(target, post_renderer.argument.as_deref(), helms_dir);
        let said = self.call(release, &args, post_renderer.env, Stdout::Data)?;
        let Some(dir) = own_dir.map(|dir| dir.join("templates")) else { return Ok(said) };
        let file = dir.join(format!("{}.yaml", release.id.name));
        disk::write(&file, said + "\n").map(|()| String::new())
    }

    pub fn lint(&self, target: &Target) -> Result<String> {
        self.call(target.release, &self.settings(target.release).lint(target), vec![], Stdout::Findings)
    }

    /// Runs the release's `unitTests`.
    pub fn unittest(&self, target: &Target) -> Result<String> {
        let release = target.release;
        if !self.has_plugin("unittest")? {
            return Err(Diagnostic::new("`unitTests` needs the Helm plugin helm-unittest")
                .at(release.spec.span_of("unitTests"))
                .help("run `helm plugin install https://github.com/helm-unittest/helm-unittest`"));
        }
        self.call(
            release,
            &self.settings(release).unittest(target).with(Workload::UNKNOWN),
            vec![],
            Stdout::Findings,
        )
    }

    pub fn uninstall(
        &self,
        release: &Release,
        force_wait: bool,
        no_hooks: bool,
        work: Workload,
    ) -> Result<()> {
        match self.ask(release, self.settings(release).uninstall(force_wait, no_hooks).with(work)) {
            // An earlier try got further than it knew.
            Err(error) if error.is(ErrorKind::NotFound) => Ok(()),
            result => result.map(drop),
        }
    }

    pub fn roll_back(
        &self,
        release: &Release,
        revision: u32,
        with_hooks: bool,
        attempt: &Attempt,
    ) -> Result<()> {
        let args = self.settings(release).roll_back(revision, with_hooks);
        self.ask(release, args.with(attempt.work).followed_by(&attempt.handle)).map(drop)
    }

    pub fn status(&self, release: &Release) -> Result<String> {
        self.ask(release, self.settings(release).status())
    }

    pub fn test(&self, release: &Release) -> Result<String> {
        self.call(release, &self.settings(release).test().with(Workload::UNKNOWN), vec![], Stdout::Findings)
    }

    /// For a command that needs no post-renderer, and whose stdout is data.
    pub(super) fn ask(&self, release: &Release, args: Arguments) -> Result<String> {
        self.call(release, &args, vec![], Stdout::Data)
    }

    pub(super) fn call(
        &self,
        release: &Release,
        args: &Arguments,
        env: EnvChanges,
        stdout: Stdout,
    ) -> Result<String> {
        Diagnostic::all(self.settings(release).bad_name())?;
        // Files are attached after the wait, so that a long queue holds none open.
        let _turn = THROTTLE.wait_for_turn()?;
        let connection = self.clusters.helm_connection(release)?;
        let command = self.command().dir(&release.file.dir).envs(env).envs(connection.env);
        let command = args.add_to(command)?.args(connection.words).timeout(args.deadline());
        let output = command.output().map_err(|error| match error.is(ErrorKind::TimedOut) {
            true => error
                .note("that is longer than all of its waits may take, so a request to the cluster got no answer")
                .help("run the command again, or allow helm more time with `timeout` or --timeout"),
            false => error,
        })?;
        let output = messages::interpret(&command, output, &release.id.name, stdout == Stdout::Findings);
        output.map(|output| output.stdout_text()).map_err(errors::classified)
    }
}
