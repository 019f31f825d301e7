//! YAML as Helm and Kubernetes take it: by way of JSON, with go-yaml v2's rules on the YAML side.

mod read;
mod write;

pub use read::{read, read_values};
pub use write::{write, write_pretty};
