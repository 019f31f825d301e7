//! YAML as Helmfile and Kubernetes read and write it.

mod events;
mod node;
mod parse;
mod scalar;

pub use node::{Data, Entry, Node};
pub use parse::{parse_documents, parse_value};
pub use scalar::{Dialect, old_style_bool};
