//! The flags that several commands share. Helmfile's keep their names and meanings.

mod changes;
mod global;
mod helm;
mod selection;

pub use changes::Changes;
pub use global::{Global, HELMFILES};
pub use helm::{HelmArgs, Rendering, Reuse, Syncing, ValueOverrides};
pub use selection::{Batch, Needs, Scheduling, Tracing};
