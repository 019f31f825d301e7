//! Compares objects with those really in the cluster.

use serde_json::Value as Json;

use super::Change;
use crate::cluster::{ApplyOptions, Cluster, Target};
use crate::diagnostic::{ErrorKind, Result};
use crate::object::{self, ObjectId};
use crate::sync::in_parallel;

/// When to ask the server, in a dry run, what applying an object would do.
#[derive(Clone, Copy, PartialEq)]
pub enum ServerDryRun {
    /// Only where a field seems to differ. The server knows best what it normalises.
    IfDifferent,
    /// Always, since only the server knows which fields would go. Its refusal is an error.
    Always,
}

/// What applying `objects` with `options` would change.
pub fn live_changes(
    cluster: &Cluster,
    objects: &[Json],
    options: &ApplyOptions,
    dry_run: ServerDryRun,
) -> Result<Vec<Change>> {
    let namespace = options.default_namespace.as_deref().unwrap_or(cluster.default_namespace());
    let compare = |object: &Json| {
        let (id, wanted) = (ObjectId::of(object, namespace), object::as_stored(object));
        let Some(live) = cluster.find(&Target::of(object, namespace))? else {
            return Ok(Change::new(id, None, Some(wanted)));
        };
        let seen = object::projected(&live, &wanted);
        if dry_run == ServerDryRun::IfDifferent && seen == wanted {
            return Ok(Change::new(id, None, None));
        }
        let (before, after) = match cluster
            .apply(std::slice::from_ref(object), &ApplyOptions { dry_run: true, ..options.clone() })
        {
            Ok(mut stored) => {
                (object::without_bookkeeping(live), object::without_bookkeeping(stored.remove(0)))
            }
            Err(error) if dry_run == ServerDryRun::Always && !error.is(ErrorKind::Forbidden) => {
                return Err(error);
            }
            Err(_) => (seen, wanted),
        };
        Ok(Change::new(id, Some(before), Some(after)))
    };
    Ok(in_parallel(objects, compare)?.into_iter().filter(|change| change.before != change.after).collect())
}
