//! `--prune`: removes what the stack no longer declares.

use std::sync::Arc;

use super::manifest_sets;
use crate::diagnostic::Result;
use crate::lock::Lock;
use crate::model::Release;
use crate::ownership::orphans;
use crate::progress::Outcome;
use crate::release::{self, Destination, Listing, Revision, Writer};
use crate::run::{Run, Snapshot};
use crate::{crds, object};

/// With no stack, nothing is an orphan.
pub fn orphans(run: &Run, listing: &Listing) -> Result<Vec<Arc<Release>>> {
    let find = |stack: &String| orphans::find(&run.project, &run.services, listing, stack);
    run.settings.stack.as_ref().map_or(Ok(vec![]), find)
}

pub fn warn_of_crds(run: &Run, orphan: &Arc<Release>) -> Result<()> {
    if !orphan.is_manifest_set() {
        let latest = Destination::resolve(orphan, &run.services)?.latest()?;
        crds::warn_of_deletion(orphan, object::managed(&Revision::documents_of(latest.as_ref())?));
    }
    Ok(())
}

pub fn prune(run: &Arc<Run>, lock: &Lock, snapshot: &Snapshot, orphan: &Arc<Release>) -> Result<Outcome> {
    if orphan.is_manifest_set() {
        manifest_sets::remove(run, snapshot, orphan)?;
    } else {
        let (destination, reporter) =
            (&Destination::resolve(orphan, &run.services)?, &run.reporter(&orphan.id.name));
        let latest = destination.latest()?;
        latest.iter().try_for_each(|latest| orphans::disown_adopted(destination, latest))?;
        release::uninstall(Writer { destination, lock, reporter }, latest.as_ref(), false)?;
    }
    Ok(Outcome::Changed("pruned".into()))
}
