//! What a project declares, whether in YAML or in a script.

mod file;
mod release;
pub mod schema;
mod selector;
pub mod shape;

pub use file::{Environment, Repository, StateFile};
pub use release::{Need, Release, ReleaseId};
pub use selector::Selector;
