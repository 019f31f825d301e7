//! What a project declares, whether in YAML or in a script.

mod connection;
mod event;
mod external;
mod file;
mod origin;
mod project;
mod release;
pub mod schema;
mod scope;
mod selector;
pub mod shape;

pub use connection::{ConnectionFlags, Overrides, helm_words};
pub use event::Event;
pub use external::External;
pub use file::{Environment, Repository, StateFile, is_script};
pub use origin::{Origin, Origins, Transformed};
pub use project::{LeftOut, Namespace, Omission, Order, Project, Task, WithoutContext};
pub use release::{Need, Overridden, Release, ReleaseId};
pub use scope::ScriptScope;
pub use selector::{BySelector, Selector};
