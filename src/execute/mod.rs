//! The order of a command's stages: prepare, check, lock, turns, prune and report. What a stage does to one
//! release is in the modules below it.

mod check;
mod crd_order;
mod deploy;
mod each;
mod examine;
mod external;
mod locking;
mod manifest_sets;
mod namespaces;
mod object_plan;
mod order;
mod prepare;
mod prune;
mod report;
mod review;
mod rollback;
pub mod saved_plan;
mod side;
mod survey;
mod sync;
mod trace;
mod turn;
mod undo;
mod unfinished;

pub use self::examine::register_secrets;
pub use deploy::{DeployOptions, Proposal, deploy};
pub use each::{describe, inspect};
pub use namespaces::selected as selected_namespaces;
pub use order::acts_on_unchanged;
pub use prepare::{with_file_hooks, with_prepare_hooks};
pub use prune::orphans;
pub use report::{Report, Row};
pub use rollback::{RollbackPlan, history, rollback};
pub use side::side;
pub use survey::{Survey, diff_now, survey};
