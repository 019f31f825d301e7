//! Flags about how a command finds, and shows, what differs from the cluster.

use super::{Global, HELMFILES};
use crate::crds::CrdMode;
use crate::diff;
use crate::ownership::orphans::stack_label;
use crate::paths;

#[derive(clap::Args, Clone, Default)]
pub struct Changes {
    /// Compare with the objects in the cluster too, and so find drift
    #[arg(long)]
    live: bool,
    /// What to do about the CRDs in charts' `crds/`
    #[arg(long, value_name = "MODE", default_value = "create")]
    pub crds: CrdMode,
    /// Name this copy of the project, so that releases it no longer declares can be found
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    stack: Option<String>,
    #[command(flatten)]
    diff: diff::Options,
}

impl Changes {
    pub fn showing(self, format: diff::Format) -> Self {
        Self { diff: diff::Options { format, ..self.diff }, ..self }
    }

    pub fn diff_options(&self, no_hooks: bool) -> diff::Options {
        diff::Options { live: self.live, no_hooks, ..self.diff.clone() }
    }

    pub fn stack_label(&self, global: &Global) -> Option<String> {
        let by_default = || HELMFILES.into_iter().map(paths::absolute).find(|path| path.exists());
        let entry = global
            .script
            .as_ref()
            .map(paths::absolute)
            .or(global.file.as_ref().map(paths::absolute))
            .or_else(by_default);
        Some(stack_label(self.stack.as_ref()?, global.environment(), &entry?))
    }
}
