//! Flags about which releases run, and how many at once.

use super::ValueOverrides;
use crate::cli::session::Request;
use crate::helm::Flags;
use crate::plan::{Purpose, Selection, Unselected};

#[derive(clap::Args, Default)]
pub struct Needs {
    /// Also select what the selected releases need, directly or indirectly
    #[arg(long)]
    include_needs: bool,
    /// The same as --include-needs
    #[arg(long)]
    include_transitive_needs: bool,
    /// Skip needs that are not selected, without a warning. `--skip-needs=false` makes them an error
    #[arg(long)]
    skip_needs: bool,
    /// How `--skip-needs=false` reaches clap.
    #[arg(long, hide = true)]
    refuse_left_out_needs: bool,
    /// Fail if a release needs one with `installed: false`
    #[arg(long)]
    enforce_needs_are_installed: bool,
}

impl Needs {
    pub fn selection(&self) -> Selection {
        let unselected_needs = if self.include_needs || self.include_transitive_needs {
            Unselected::Include
        } else if self.skip_needs {
            Unselected::Skip
        } else if self.refuse_left_out_needs {
            Unselected::Refuse
        } else {
            Unselected::Warn
        };
        Selection {
            unselected_needs,
            needs_must_be_installed: self.enforce_needs_are_installed,
            ..Selection::default()
        }
    }
}

#[derive(clap::Args, Clone, Copy, Default)]
pub struct Scheduling {
    /// How many releases may run concurrently. With 1, they run in the order of declaration, and with 0 rrun chooses
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    pub concurrency: usize,
    /// After a failure, continue with the releases that do not depend on the failed one
    #[arg(long)]
    pub keep_going: bool,
}

/// For a command that works on many releases, in the order of their needs.
#[derive(clap::Args)]
pub struct Batch {
    #[command(flatten)]
    scheduling: Scheduling,
    #[command(flatten)]
    needs: Needs,
}

impl Batch {
    pub fn request(&self, command: &'static str, purpose: Purpose, helm: Flags) -> Request {
        let selection = self.needs.selection();
        Request { selection, scheduling: self.scheduling, helm, ..Request::new(command, purpose) }
    }
}

/// For a command that tells where values come from.
#[derive(clap::Args)]
pub struct Tracing {
    #[command(flatten)]
    needs: Needs,
    #[command(flatten)]
    values: ValueOverrides,
}

impl Tracing {
    pub fn request(&self, command: &'static str) -> Request {
        let (selection, helm) = (self.needs.selection(), self.values.over(Flags::default()));
        Request { selection, helm, is_traced: true, ..Request::new(command, Purpose::Read) }
    }
}
