//! The flags that several commands share. Helmfile's keep their names and meanings.

mod global;
mod helm;
mod selection;

pub use global::Global;
pub use helm::{HelmArgs, Rendering, Syncing, ValueOverrides};
pub use selection::{Needs, Pace};
