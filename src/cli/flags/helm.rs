//! Flags that end up on helm's command line.

use std::path::PathBuf;

use crate::diagnostic::Diagnostic;
use crate::helm::Flags;
use crate::log;

#[derive(clap::Args)]
pub struct HelmArgs {
    /// Pass these arguments to helm
    #[arg(long)]
    args: Option<String>,
}

impl HelmArgs {
    pub fn flags(&self) -> Flags {
        Flags { args: self.args.clone(), ..Flags::default() }
    }
}

#[derive(clap::Args)]
pub struct ValueOverrides {
    /// Set a value in every release
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Add a values file to every release
    #[arg(long, value_name = "PATH")]
    values: Vec<PathBuf>,
}

impl ValueOverrides {
    pub fn over(&self, below: Flags) -> Flags {
        Flags { set: self.set.clone(), values: self.values.clone(), ..below }
    }
}

/// For every command that renders manifests.
#[derive(clap::Args)]
pub struct Rendering {
    #[command(flatten)]
    args: HelmArgs,
    #[command(flatten)]
    values: ValueOverrides,
    /// Pass these arguments to helm when it renders
    #[arg(long, value_name = "ARGS")]
    template_args: Option<String>,
    /// Pipe every release's manifests through this program or Helm plugin
    #[arg(long, value_name = "PROGRAM")]
    post_renderer: Option<String>,
    /// Pass this argument to the post-renderer
    #[arg(long, value_name = "ARG")]
    post_renderer_args: Vec<String>,
    /// Do not check values against the chart's schema
    #[arg(long)]
    skip_schema_validation: bool,
    /// Leave Helm's hooks out of the output
    #[arg(long)]
    no_hooks: bool,
    /// Check manifests against the cluster when rendering
    #[arg(long)]
    validate: bool,
    /// rrun keeps no values on disk, so there is nothing to keep.
    #[arg(long, hide = true)]
    skip_cleanup: bool,
}

impl Rendering {
    pub fn flags(&self) -> Flags {
        Flags {
            template_args: self.template_args.clone(),
            post_renderer: self.post_renderer.clone(),
            post_renderer_args: self.post_renderer_args.clone(),
            skip_schema_validation: self.skip_schema_validation,
            no_hooks: self.no_hooks,
            validate: self.validate,
            ..self.values.over(self.args.flags())
        }
    }
}

/// How an upgrade treats what is deployed. A comparison takes these too.
#[derive(clap::Args)]
pub struct Reuse {
    /// Install no CRDs from `crds/`, even if a release's `crds` key says otherwise
    #[arg(long)]
    skip_crds: bool,
    /// Reuse the deployed values, and merge the new ones over them
    #[arg(long)]
    reuse_values: bool,
    /// Reset to the chart's default values, even if a release has `reuseValues`
    #[arg(long)]
    reset_values: bool,
    /// Adopt existing objects that belong to no release, or to another release
    #[arg(long)]
    take_ownership: bool,
    /// Whether Helm 4 applies server-side
    #[arg(long, value_name = "MODE", value_parser = ["true", "false", "auto"])]
    server_side: Option<String>,
}

impl Reuse {
    pub fn over(&self, below: Flags) -> Flags {
        let Self { skip_crds, reuse_values, reset_values, take_ownership, .. } = *self;
        Flags {
            skip_crds,
            reuse_values,
            reset_values,
            take_ownership,
            server_side: self.server_side.clone(),
            ..below
        }
    }
}

/// For `helm upgrade`.
#[derive(clap::Args)]
pub struct Syncing {
    /// Pass these arguments to `helm upgrade`
    #[arg(long, value_name = "ARGS")]
    sync_args: Option<String>,
    /// Wait until each release's workloads are ready
    #[arg(long)]
    wait: bool,
    /// Wait for Jobs too
    #[arg(long)]
    wait_for_jobs: bool,
    /// How long helm waits for each release
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    /// End a wait as soon as the rollout cannot succeed by itself
    #[arg(long)]
    fail_fast: bool,
    #[command(flatten)]
    reuse: Reuse,
    /// Do not print charts' notes
    #[arg(long)]
    hide_notes: bool,
    /// Put each release's labels on its Helm record
    #[arg(long)]
    sync_release_labels: bool,
    /// Set the description of every new revision
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// The cascading deletion policy of an uninstall
    #[arg(long, value_parser = ["background", "orphan", "foreground"])]
    cascade: Option<String>,
    /// How to wait for readiness. `kubedog` has the same effect as --wait
    #[arg(long, value_name = "MODE", value_parser = ["helm", "helm-legacy", "kubedog"])]
    track_mode: Option<String>,
    /// How long to wait with --track-mode kubedog
    #[arg(long, value_name = "SECONDS")]
    track_timeout: Option<u32>,
    #[arg(long, hide = true)]
    track_logs: bool,
    /// The logs of failing containers are always shown.
    #[arg(long, hide = true)]
    track_failed_logs: bool,
    #[arg(long, hide = true)]
    helm_stuck_grace: Option<u32>,
    /// A release that does not become ready always fails.
    #[arg(long, hide = true)]
    track_fail_on_error: bool,
}

impl Syncing {
    pub fn over(&self, below: Flags) -> Flags {
        if self.helm_stuck_grace.is_some_and(|seconds| seconds > 0) {
            log::warn(&Diagnostic::new("--helm-stuck-grace has no effect: helm runs until its timeout"));
        }
        Flags {
            sync_args: self.sync_args.clone(),
            wait: self.wait,
            wait_for_jobs: self.wait_for_jobs,
            timeout: self.timeout.filter(|seconds| *seconds > 0),
            hide_notes: self.hide_notes,
            sync_release_labels: self.sync_release_labels,
            description: self.description.clone(),
            cascade: self.cascade.clone(),
            track_mode: self.track_mode.clone(),
            track_timeout: self.track_timeout.filter(|seconds| *seconds > 0),
            track_logs: self.track_logs,
            fail_fast: self.fail_fast,
            ..self.reuse.over(below)
        }
    }
}
