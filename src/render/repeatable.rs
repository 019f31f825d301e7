//! A render that comes out the same in another process and on another day, so that two of them can be compared.

use std::sync::Arc;

use jiff::Timestamp;

use super::compare::{Fields, differences, id_of};
use super::job::{Attempt, Authority, Rendered};
use super::{Desired, Variation, derived};
use crate::diagnostic::Result;
use crate::object::Document;
use crate::template::chart::Chance;

const MASK: &str = "(random)";

/// The chart's clock says `now`. Secrets that the result holds are hidden from then on.
pub fn repeatable(desired: &Desired, now: Timestamp) -> Result<Vec<Document>> {
    let (documents, coming) = (desired.documents()?, desired.coming()?);
    let (variation, attempt) = (desired.variation(coming), desired.attempt(coming.moment));
    let render = |attempt| desired.job.render(attempt).map_err(|failure| failure.error);
    match coming.authority {
        Authority::Native | Authority::Both if !coming.draws.used_chance() => Ok(documents.into()),
        Authority::Native | Authority::Both => {
            let attempt = Attempt { chance: Chance::fixed(now, [0; 32]), ..attempt };
            let fixed: Rendered = render(attempt)?;
            derived::register(Variation { rendered: &fixed, attempt, ..variation });
            let crds = documents.iter().filter(|one| one.is_in_crds_folder()).cloned();
            Ok(crds.chain(fixed.documents.into_iter().filter(|one| !one.is_in_crds_folder())).collect())
        }
        // Helm's random numbers cannot be fixed, so the fields that hold them are left out.
        Authority::Helm { .. } | Authority::PostRenderer => {
            let mut varying = differences(documents, &render(attempt)?.documents);
            varying.add(&variation.varying_fields());
            Ok(documents.iter().map(|one| masked(one, &varying)).collect())
        }
    }
}

fn masked(document: &Document, varying: &Fields) -> Document {
    let mut masked = document.clone();
    for pointer in varying.0.get(&id_of(document)).into_iter().flatten().filter(|pointer| !pointer.is_empty())
    {
        Arc::make_mut(&mut masked.object)
            .pointer_mut(pointer)
            .into_iter()
            .for_each(|field| *field = MASK.into());
    }
    masked
}
