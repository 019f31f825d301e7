//! What loading a project asks of the scripts that its files name.

use std::path::Path;
use std::sync::Arc;

use super::Loader;
use crate::diagnostic::{Result, Source, Span};
use crate::model::Release;
use crate::template::Effect;
use crate::value::Value;
use crate::yaml::Node;

pub trait Scripts: Send + Sync {
    /// The map that a values file ends in, where it is read ahead of the run's own reading.
    fn values(&self, source: &Arc<Source>, request: ValuesRequest) -> Result<Node>;
    /// Runs an entry of `helmfiles`, which adds what it declares to `loader`.
    fn load_nested(&self, source: &Arc<Source>, loader: Loader) -> (Loader, Result<()>);
    /// Refuses what a template or a reference at `place` is about to do, if it is a library's and lacks the permission.
    fn admit(&self, place: &Span, effect: Effect, dir: &Path) -> Result<()>;
}

pub struct ValuesRequest<'a> {
    pub environment: &'a str,
    /// `ctx.values`.
    pub values: Value,
    /// `None` for an environment's values.
    pub release: Option<&'a Release>,
}
