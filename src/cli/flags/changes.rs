//! Flags about how a command finds, and shows, what differs from the cluster.

use super::Global;
use crate::crds::CrdMode;
use crate::diff;
use crate::ownership::orphans::stack_label;
use crate::ownership::{AllowDelete, Consent};

#[derive(clap::Args, Clone, Default)]
pub struct Changes {
    /// Compare with the objects in the cluster too, and so find drift
    #[arg(long)]
    live: bool,
    /// What to do about the CRDs in charts' `crds/`
    #[arg(long, value_name = "MODE", default_value = "auto")]
    pub crds: CrdMode,
    /// Name this copy of the project, so that releases it no longer declares can be found
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    stack: Option<String>,
    /// Remove what this stack once deployed and no longer declares, after all else
    #[arg(long, requires = "stack")]
    pub prune: bool,
    /// Let a PersistentVolumeClaim, a PersistentVolume, or a Namespace or CRD that holds objects, be deleted
    #[arg(long, value_name = "KIND[/NAME]")]
    pub allow_delete: Vec<AllowDelete>,
    /// Let an input that declares nothing delete what it declared before
    #[arg(long)]
    allow_empty: bool,
    /// Do not try changed objects on the API server first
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
