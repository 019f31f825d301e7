//! What helm would deploy, and what it has deployed.

use std::path::Path;

use super::arguments::Arguments;
use super::commands::Stdout;
use super::errors::with_retries;
use super::{Helm, Record, Target, Values, Word};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::model::Release;

/// How much of the cluster a render sees.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum ClusterAccess {
    /// There is none: the capabilities are those that the helmfile states.
    Offline,
    /// Only the capabilities that are given.
    #[default]
    Capabilities,
    /// `lookup` works, and the capabilities are those given. Only Helm 3 has this.
    Lookups,
    /// As an upgrade does. A kind that the cluster does not serve is an error.
    Full,
}

#[derive(Clone, Copy, Default)]
pub struct Preview<'a> {
    pub access: ClusterAccess,
    pub kube_version: Option<&'a str>,
    pub api_versions: &'a [String],
    pub is_upgrade: bool,
    pub include_crds: bool,
    pub post_render: bool,
}

impl Helm {
    pub fn is_4(&self) -> bool {
        self.version.is_4()
    }

    pub fn preview(&self, target: &Target, preview: &Preview) -> Result<String> {
        let post_renderer =
            if preview.post_render { self.post_renderer(target.release)? } else { Default::default() };
        let args = self.settings(target.release).preview(target, preview, post_renderer.argument.as_deref());
        with_retries(|| self.call(target.release, &args, post_renderer.env.clone(), Stdout::Data))
    }

    /// The record that an upgrade would write.
    pub fn preview_upgrade(&self, target: &Target, post_render: bool) -> Result<Record> {
        let post_renderer =
            if post_render { self.post_renderer(target.release)? } else { Default::default() };
        let args = self.settings(target.release).preview_upgrade(target, post_renderer.argument.as_deref());
        let said =
            with_retries(|| self.call(target.release, &args, post_renderer.env.clone(), Stdout::Data))?;
        Record::from_output(&said)
            .ok_or_else(|| Diagnostic::new("`helm upgrade --dry-run` prints no release"))
    }

    /// The arguments of [`Helm::preview`], but for those that stand in for the cluster.
    pub fn preview_words(&self, target: &Target, has_cluster: bool) -> Result<Vec<Word>> {
        let access = if has_cluster { ClusterAccess::Capabilities } else { ClusterAccess::Offline };
        let args =
            self.settings(target.release).preview(target, &Preview { access, ..Preview::default() }, None);
        self.checked_words(target.release, &args)
    }

    /// The arguments of [`Helm::template`].
    pub fn template_words(&self, target: &Target) -> Result<Vec<Word>> {
        self.checked_words(target.release, &self.settings(target.release).template(target, None, None))
    }

    fn checked_words(&self, release: &Release, args: &Arguments) -> Result<Vec<Word>> {
        let settings = self.settings(release);
        Diagnostic::all(settings.bad_name().or_else(|| settings.name_that_helm_refuses()))?;
        self.clusters.check_allowed(&release.into()).map(|()| args.words())
    }

    /// A revision's record, or the latest, asked of helm itself.
    pub fn record(&self, release: &Release, revision: Option<u32>) -> Result<Option<Record>> {
        match with_retries(|| self.ask(release, self.settings(release).record(revision))) {
            Ok(said) => Record::from_output(&said)
                .map(Some)
                .ok_or_else(|| Diagnostic::new("`helm status` prints no release")),
            Err(error) if error.is(ErrorKind::NotFound) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// All that decides an upgrade, but for the chart, the values and the cluster.
    pub fn upgrade_signature(&self, release: &Release) -> String {
        let target = Target { release, chart: Path::new(""), values: &Values::default(), skip_crds: false };
        let args = self.settings(release).upgrade(&target, None);
        let is_own = |word: &&str| !word.starts_with("--kube-context=");
        [self.build.field("Version")]
            .into_iter()
            .chain(args.portable_words().filter(is_own))
            .collect::<Vec<_>>()
            .join("\0")
    }
}
