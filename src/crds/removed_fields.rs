//! A CRD that drops a field takes the field's values out of every object of its kind.

use itertools::Itertools;
use serde_json::Value as Json;

use super::CrdMode;
use crate::cluster::Cluster;
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::log;
use crate::object::crd::{self, Loss};
use crate::object::{self, Kind, ObjectId};

const MAX_NAMED: usize = 10;

/// Under `--crds upgrade`, which asks for it.
pub(super) fn warn(stored: &Json, shipped: &Json) {
    let removed = crd::removed_fields(stored, shipped);
    if !removed.is_empty() {
        let message =
            format!("upgrading the CRD {} removes fields: {}", object::name(shipped), some_of(removed));
        log::warn(&Diagnostic::new(message).note("objects lose what they hold in them"));
    }
}

/// Refuses a change by which an object would lose a value. Those in `rewritten` get what the project says anyway.
pub fn check(
    cluster: &Cluster,
    stored: &Json,
    shipped: &Json,
    mode: CrdMode,
    rewritten: &[&Json],
) -> Result<()> {
    if mode == CrdMode::Upgrade {
        warn(stored, shipped);
        return Ok(());
    }
    let removed = crd::removed_fields(stored, shipped);
    let is_hit = |kind: &Kind| {
        let version = kind.api_version.rsplit('/').next().unwrap_or_default();
        removed.iter().any(|field| field.starts_with(&format!("{version}: ")))
    };
    let mut lost = Vec::new();
    for kind in crd::kinds(stored).filter(is_hit) {
        let objects = match cluster.list(&kind.to_string(), None, "") {
            Err(error) if error.is(ErrorKind::Forbidden) => {
                lost.push("objects that you may not list".into());
                break;
            }
            objects => objects?,
        };
        for mut live in objects {
            let id = ObjectId::of(&live, "");
            let is_rewritten = rewritten.iter().any(|one| ObjectId::of(one, &id.namespace) == id);
            // A status is its controller's to write again, and a default nobody has chosen.
            live["status"].take();
            crd::remove_defaults(stored, &mut live);
            for loss in crd::losses(shipped, stored, &live).into_iter().filter(|_| !is_rewritten) {
                lost.extend(if let Loss::Field(path) = loss {
                    Some(format!("{path} of {}", id.in_full()))
                } else {
                    None
                });
            }
        }
    }
    if lost.is_empty() {
        return Ok(());
    }
    let name = object::name(shipped);
    Err(Diagnostic::new(format!(
        "upgrading the CRD {name} would drop {}",
        some_of(lost.into_iter().unique())
    ))
    .with_kind(ErrorKind::Refused)
    .note("its new schema lacks these fields, and the API server prunes what a schema lacks")
    .help("migrate the objects first, or pass --crds upgrade to let the values go"))
}

fn some_of(names: impl IntoIterator<Item = String>) -> String {
    let mut names = names.into_iter();
    let first = names.by_ref().take(MAX_NAMED).join(", ");
    match names.count() {
        0 => first,
        more => format!("{first}, and {more} more"),
    }
}
