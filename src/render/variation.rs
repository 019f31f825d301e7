//! What part of a render is left to chance. Rendering again with other random numbers shows it.

use std::sync::Arc;

use super::compare::{Fields, differences};
use super::job::{Attempt, Authority, Job, Loaded, Rendered};
use crate::object::{Document, ObjectId};
use crate::template::chart::Chance;
use crate::value::Value;

/// A finished render, and how to repeat it.
#[derive(Clone, Copy)]
pub struct Variation<'a> {
    pub job: &'a Job,
    pub rendered: &'a Rendered,
    pub attempt: Attempt<'a>,
}

impl Variation<'_> {
    fn probe(&self, chance: Chance) -> Option<Vec<Document>> {
        self.job.render(Attempt { chance, ..self.attempt }).ok().map(|probe| probe.documents)
    }

    fn changed_by(&self, chance: Chance) -> Fields {
        let own = match self.rendered.authority {
            Authority::Native | Authority::Both => None,
            Authority::Helm { .. } | Authority::PostRenderer => self.probe(self.rendered.chance.as_probe()),
        };
        let own = own.as_ref().unwrap_or(&self.rendered.documents);
        self.probe(chance).map(|other| differences(own, &other)).unwrap_or_default()
    }

    /// The fields that hold something drawn at random, or that follow the order of a Go map.
    pub fn random_fields(&self) -> Fields {
        if self.rendered.draws.is_random() {
            self.changed_by(self.rendered.chance.probe())
        } else {
            Fields::default()
        }
    }

    /// Those, and the ones that depend on the clock.
    pub fn varying_fields(&self) -> Fields {
        match self.rendered.draws.clock {
            true => self.changed_by(self.rendered.chance.probe().at_another_time()),
            false => self.random_fields(),
        }
    }

    /// Whether some random call serves only to restart pods, or to name a new object, on every run. The checksum of a
    /// random password is no such thing: the call that it comes from makes the password too.
    pub fn asks_for_rollout(&self) -> bool {
        let documents = &self.rendered.documents;
        let is_managed =
            |id: &ObjectId| documents.iter().any(|one| one.is_managed() && super::compare::id_of(one) == *id);
        let rolls_out = |fields: &Fields| {
            let is_trigger =
                |pointer: &str| pointer.contains("/template/metadata/") || pointer == "/metadata/name";
            fields.each().any(|(id, pointer)| is_trigger(pointer) && is_managed(id))
        };
        if self.rendered.draws.sites.is_empty() || !rolls_out(&self.random_fields()) {
            return false;
        }
        let chance = self.rendered.chance.as_probe();
        let Some(baseline) = self.probe(chance) else { return true };
        self.rendered.draws.sites.iter().filter_map(|site| self.probe(chance.redrawing(*site))).any(
            |redrawn| {
                let fields = differences(&baseline, &redrawn);
                rolls_out(&fields) && fields.each().all(|(_, pointer)| pointer.contains("/metadata/"))
            },
        )
    }

    /// Whether other values and another chart would render the very same from the same random numbers. A random
    /// field says nothing of that by itself: it may be the salted hash of a password that has changed.
    pub fn is_same_with(&self, values: &Value, base: Option<&Arc<Loaded>>) -> bool {
        let chance = self.rendered.chance.as_probe();
        let other = self.job.render(Attempt { chance, values: Some(values), base, ..self.attempt });
        let is_repeatable = self.rendered.chance.is_probe();
        (if is_repeatable { Some(self.rendered.documents.clone()) } else { self.probe(chance) })
            .zip(other.ok())
            .is_some_and(|(own, other)| differences(&own, &other.documents).0.is_empty())
    }
}
