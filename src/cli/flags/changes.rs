//! Flags about how a command finds, and shows, what differs from the cluster.

use super::Global;
use crate::crds::CrdMode;
use crate::diff;
use crate::ownership::orphans::stack_label;
use crate::ownership::{AllowDelete, Consent};

#[derive(clap::Args, Clone, Default)]
pub struct Changes {
    /// Also compare with the live objects, to find drift
    #[arg(long)]
    live: bool,
    /// What to do about the CRDs in charts' `crds/`
    #[arg(long, value_name = "MODE", default_value = "auto")]
    pub crds: CrdMode,
    /// Label the releases with this stack name, so that --prune can find those that are no longer declared
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    stack: Option<String>,
    /// At the end of the run, uninstall what this stack deployed and no longer declares
    #[arg(long, requires = "stack")]
    pub prune: bool,
    /// Allow deleting a PersistentVolumeClaim, a PersistentVolume, or a Namespace or CRD that holds objects
    #[arg(long, value_name = "KIND[/NAME]")]
    pub allow_delete: Vec<AllowDelete>,
    /// Allow an empty chart, manifest set or helmfile to delete what it declared before
    #[arg(long)]
    allow_empty: bool,
    /// Skip the server-side dry run before an upgrade
    #[arg(long)]
    pub skip_dry_run: bool,
    #[command(flatten)]
    diff: diff::Options,
}

impl Changes {
    pub fn showing(self, format: diff::Format) -> Self {
        Self { diff: diff::Options { format, ..self.diff }, ..self }
    }

    pub fn consent(&self) -> Consent {
        Consent {
            allow_delete: self.allow_delete.clone(),
            allow_empty: self.allow_empty,
            ..Consent::default()
        }
    }

    pub fn diff_options(&self, no_hooks: bool) -> diff::Options {
        diff::Options { live: self.live, no_hooks, ..self.diff.clone() }
    }

    pub fn stack_label(&self, global: &Global) -> Option<String> {
        Some(stack_label(self.stack.as_ref()?, global.environment(), &global.entry_path()?))
    }

    pub fn needs_cluster(&self) -> bool {
        self.live || self.prune
    }
}
