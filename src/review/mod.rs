//! What a reviewer sees, and what holds a deployment to that. docs/guides/review.md is the manual.

pub mod base;
pub mod markdown;
pub mod saved;
pub mod settings;
pub mod side;
pub mod unknown_values;
