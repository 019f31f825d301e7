//! YAML as Helmfile and Kubernetes read and write it.

mod emit;
mod events;
mod leniency;
mod node;
mod parse;
mod scalar;
pub mod spellings;
mod style;
pub mod through_json;

pub use emit::{Shape, Tree, to_string};
pub use node::{Data, Entry, Node};
pub use parse::{parse_documents, parse_first, parse_start, parse_value, split_documents};
pub use scalar::{Dialect, old_style_bool};
