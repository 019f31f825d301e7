//! What applying a manifest set's objects would change, and what the server would refuse.

use serde_json::Value as Json;

use super::ManifestSet;
use crate::cluster::ApplyOptions;
use crate::crds::{CrdMode, removed_fields};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::diff::{Change, ServerDryRun, live_changes};
use crate::object::{Kind, ObjectId, crd};
use crate::sync::in_parallel;

impl ManifestSet<'_> {
    fn checked_changes(&self, objects: &[Json], is_first: bool) -> Result<Vec<Change>> {
        let changes = live_changes(&self.cluster, objects, &self.options(), ServerDryRun::Always)?;
        let added = changes.iter().filter(|change| change.before.is_none());
        let added: std::collections::BTreeSet<_> = added.map(|change| &change.id).collect();
        let is_new =
            |object: &&Json| !crd::is_crd(object) && added.contains(&ObjectId::of(object, &self.namespace));
        let new: Vec<_> = objects.iter().filter(is_new).collect();
        let rejections = in_parallel(&new, |object| self.rejection_of(object, is_first))?;
        Diagnostic::all(rejections.into_iter().flatten()).map(|()| changes)
    }

    /// Only an error in the new object itself counts, since its namespace, account or role may be yet to come.
    fn rejection_of(&self, object: &Json, is_first: bool) -> Result<Option<Diagnostic>> {
        let kind = Kind::of(object);
        let is_served = self.cluster.is_namespaced(&kind)?.is_some();
        if !is_served && !kind.is_built_in() {
            return Ok(None);
        }
        let options = ApplyOptions { dry_run: true, ..self.options() };
        let refusal = self.cluster.apply(std::slice::from_ref(object), &options).err();
        Ok(refusal.filter(|error| {
            !is_served || error.is(ErrorKind::SchemaViolation) || (is_first && error.is(ErrorKind::Invalid))
        }))
    }

    pub(super) fn compare_objects(
        &self,
        objects: &[Json],
        crds: CrdMode,
        is_first: bool,
    ) -> Result<Vec<Change>> {
        let (built_in, custom): (Vec<_>, Vec<_>) =
            objects.iter().cloned().partition(|object| Kind::of(object).is_built_in());
        let mut changes = self.checked_changes(&built_in, is_first)?;
        let both_sides =
            changes.iter().filter_map(|change| change.before.as_ref().zip(change.after.as_ref()));
        let changed_crds: Vec<_> = both_sides.filter(|(_, after)| crd::is_crd(after)).collect();
        for (stored, shipped) in &changed_crds {
            removed_fields::check(&self.cluster, stored, shipped, crds, &Vec::from_iter(&custom))?;
        }
        let schemas_may_change = !is_first || !changed_crds.is_empty();
        changes.extend(match self.checked_changes(&custom, is_first) {
            Err(error) if schemas_may_change && !error.is(ErrorKind::FieldConflict) => {
                live_changes(&self.cluster, &custom, &self.options(), ServerDryRun::IfDifferent)?
            }
            changes => changes?,
        });
        Ok(changes)
    }
}
