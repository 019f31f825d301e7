//! What becomes of each object that a release or manifest set gives up or takes on. It reads, and writes nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::claims;
use super::contents::{self, Going};
use super::footprint::has_keep_policy;
use super::guard::{self, Candidate, Class};
use super::{Cause, Consent, Footprint, Listed, Owner, Ruling, Veto};
use crate::cluster::{Headers, Seen, Target};
use crate::diagnostic::Result;
use crate::object::{self, ObjectId, text};
use crate::sync::in_parallel;

/// Renders the other items that may declare one of these objects. The flag says that one could not be rendered.
type Elsewhere<'a> = &'a dyn Fn(&Footprint, &[&ObjectId]) -> Result<(Vec<Arc<Footprint>>, bool)>;

/// The rest of the project, as far as one footprint's plan depends on it.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// Those of the run's items whose objects are known, and of the orphans that it prunes.
    pub footprints: &'a [Arc<Footprint>],
    pub elsewhere: Elsewhere<'a>,
    /// The namespaces that the script declares, each with its cluster's address.
    pub namespaces: &'a BTreeSet<(String, String)>,
    pub going: &'a Going,
    pub consent: &'a Consent,
    pub headers: &'a Headers,
}

pub struct ItemPlan {
    pub footprint: Arc<Footprint>,
    pub dropped: Vec<Dropped>,
    pub adoptions: Vec<Adoption>,
}

/// A live object that its owner gives up.
pub struct Dropped {
    pub id: ObjectId,
    pub target: Target,
    pub live: Json,
    pub ruling: Ruling,
    /// Helm leaves it alone by itself.
    pub(super) is_kept_by_helm: bool,
    /// What would be lost with it.
    pub contents: Vec<String>,
    /// The claims that it owns, which would go with it.
    pub claims: Vec<ObjectId>,
    /// It is a hook of the chart, which only helm deletes.
    pub is_hook: bool,
    /// It is the claim of a replica that goes, which only Kubernetes deletes.
    pub is_scaled_away: bool,
}

impl Dropped {
    /// The objects whose deletion takes consent, if its own does.
    pub fn data(&self) -> &[ObjectId] {
        if self.claims.is_empty() { std::slice::from_ref(&self.id) } else { &self.claims }
    }
}

/// A live object that is to join an owner.
pub struct Adoption {
    pub id: ObjectId,
    pub target: Target,
    pub live: Json,
    /// `None` for an object that no release or manifest set has marked. It may be the adopting owner itself.
    pub from: Option<Owner>,
    /// That owner gives it up in this run.
    pub is_move: bool,
    /// An item outside this run that declares it too.
    pub(super) also_declared_by: Option<Arc<Footprint>>,
}

pub fn plan(footprint: &Arc<Footprint>, surroundings: Surroundings) -> Result<ItemPlan> {
    let (dropped, existing) = (find_dropped(footprint)?, find_existing(footprint, surroundings.headers)?);
    let is_owned = |(_, _, live): &&Found| Owner::all_of(live).iter().any(|owner| *owner != footprint.owner);
    let contested = dropped.iter().chain(existing.iter().filter(is_owned));
    let contested: Vec<_> = contested.map(|(id, ..)| *id).collect();
    if dropped.is_empty() && existing.is_empty() {
        return Ok(ItemPlan { footprint: footprint.clone(), dropped: vec![], adoptions: vec![] });
    }
    let (elsewhere, may_be_declared) = (surroundings.elsewhere)(footprint, &contested)?;
    let address = footprint.address();
    let is_neighbour = |other: &&Arc<Footprint>| other.owner != footprint.owner && other.address() == address;
    let in_run: Vec<_> = surroundings.footprints.iter().filter(is_neighbour).collect();
    let outside: Vec<_> = elsewhere.iter().filter(is_neighbour).collect();

    let adoption = |(id, listed, live): Found| {
        let owners = Owner::all_of(&live);
        let gives_up = |other: &&&Arc<Footprint>| other.has.contains_key(id) && !other.wants.contains_key(id);
        let giver = in_run.iter().find(gives_up).map(|other| &other.owner);
        // The giver's turn, if it came first, has marked the object as this owner's.
        let from = owners
            .iter()
            .find(|owner| **owner != footprint.owner)
            .or(owners.first().map(|own| giver.unwrap_or(own)));
        let is_move = in_run.iter().any(|other| Some(&other.owner) == from && !other.wants.contains_key(id));
        let also_declared_by =
            outside.iter().find(|other| other.wants.contains_key(id)).map(|other| (*other).clone());
        Adoption {
            id: id.clone(),
            target: listed.target(id),
            from: from.cloned(),
            live,
            is_move,
            also_declared_by,
        }
    };
    let adoptions = existing.into_iter().map(adoption).collect();
    let all: Vec<&Footprint> =
        in_run.iter().chain(&outside).map(|one| &***one).chain([&**footprint]).collect();
    let dropped = rule_on(footprint, dropped, &all, may_be_declared, surroundings)?;
    Ok(ItemPlan { footprint: footprint.clone(), dropped, adoptions })
}

type Found<'a> = (&'a ObjectId, &'a Listed, Json);

fn find_dropped(footprint: &Footprint) -> Result<Vec<Found<'_>>> {
    let dropped: Vec<_> = footprint.dropped().collect();
    let lives = in_parallel(&dropped, |(id, listed)| match &footprint.cluster {
        Some(cluster) => cluster.find(&listed.target(id)),
        None => Ok(Some(
            json!({"apiVersion": listed.api_version, "kind": id.kind, "metadata": {"name": id.name}}),
        )),
    })?;
    Ok(dropped.into_iter().zip(lives).filter_map(|((id, listed), live)| Some((id, listed, live?))).collect())
}

/// The new objects that are in the cluster already, and are not on their way out.
fn find_existing<'a>(footprint: &'a Footprint, headers: &Headers) -> Result<Vec<Found<'a>>> {
    let Some(cluster) = &footprint.cluster else { return Ok(vec![]) };
    let added: Vec<_> = footprint.added().collect();
    let seen =
        headers.of_each(cluster, &Vec::from_iter(added.iter().map(|(id, listed)| (listed.kind(id), *id))))?;
    let present: Vec<_> =
        added.into_iter().zip(seen).filter(|(_, seen)| matches!(seen, Seen::Present(_))).collect();
    let lives = in_parallel(&present, |((id, listed), _)| cluster.find(&listed.target(id)))?;
    let found =
        present.into_iter().zip(lives).filter_map(|(((id, listed), _), live)| Some((id, listed, live?)));
    Ok(found.filter(|(.., live)| live["metadata"]["deletionTimestamp"].is_null()).collect())
}

fn rule_on(
    footprint: &Footprint,
    mut dropped: Vec<Found>,
    all: &[&Footprint],
    may_be_declared: bool,
    Surroundings { namespaces, going, consent, .. }: Surroundings,
) -> Result<Vec<Dropped>> {
    let (address, owner) = (footprint.address(), &footprint.owner);
    let declared_by = |id: &ObjectId| {
        let wants = all.iter().find(|other| other.owner != *owner && other.wants.contains_key(id));
        let ships = || all.iter().find(|other| other.ships.contains(id));
        let is_declared = id.kind == "Namespace" && namespaces.contains(&(address.clone(), id.name.clone()));
        (wants.map(|other| other.owner.clone()))
            .or_else(|| ships().map(|other| Owner::CrdsFolder(other.release.id.to_string())))
            .or(is_declared.then_some(Owner::Namespace))
    };
    // A container comes after what it may hold.
    dropped.sort_by_key(|(id, ..)| (id.holds_others(), id.kind == "Namespace"));
    let mut going =
        if dropped.iter().any(|(id, ..)| id.holds_others()) { going.clone() } else { Going::default() };
    going.owners.extend(footprint.is_removed().then(|| (address.clone(), owner.clone())));
    let (mut ruled, mut claims) =
        (Vec::new(), claims::by_owner(footprint, dropped.iter().map(|(id, _, live)| (*id, live)))?);
    for (id, listed, live) in dropped {
        let (claims, is_hook) = (
            claims.remove(text(&live, "/metadata/uid")).unwrap_or_default(),
            footprint.recreates.contains_key(id),
        );
        let owners = Owner::all_of(&live);
        // An apply that sets no field leaves no mark, so only a release's objects must carry one.
        let is_unmarked = owners.is_empty() && owner.is_release() && footprint.cluster.is_some();
        let mut candidate = Candidate {
            class: if claims.is_empty() { Class::of(id) } else { Class::Volume },
            cause: if listed.is_leftover && !footprint.is_removed() {
                Cause::Leftover
            } else {
                footprint.cause
            },
            is_in_manifest_set: !owner.is_release(),
            is_foreign: is_unmarked || owners.iter().any(|other| other != owner),
            declared_by: footprint.adopted.get(id).cloned().unwrap_or_else(|| declared_by(id)),
            may_be_declared,
            has_keep_policy: listed.has_keep_policy || has_keep_policy(&live),
            was_adopted: footprint.adopted.contains_key(id)
                || text(&live, "/metadata/creationTimestamp")
                    .parse()
                    .is_ok_and(|created| Some(created) < footprint.undoes_since),
            holds_others: false,
            is_vetoed: match footprint.veto {
                Some(Veto::EmptyInput(_)) => !consent.allow_empty,
                ref veto => veto.is_some(),
            },
            has_consent: match &claims[..] {
                [] => consent.covers(&address, id),
                claims => claims.iter().all(|claim| consent.covers(&address, claim)),
            },
        };
        // Nothing that spares another object keeps helm or Kubernetes from deleting these.
        let is_scaled_away = footprint.scales_away.contains_key(id);
        if is_hook || is_scaled_away {
            candidate = Candidate {
                is_foreign: false,
                declared_by: None,
                has_keep_policy: false,
                was_adopted: false,
                is_vetoed: false,
                ..candidate
            };
        }
        let mut contents = vec![];
        if candidate.class == Class::Container && guard::rule(&candidate) == Ruling::Delete {
            contents = contents::lost_with(&live, footprint, &going, all)?;
            candidate.holds_others = !contents.is_empty();
        }
        let ruling = guard::rule(&candidate);
        if ruling.may_delete() {
            going.uids.insert(text(&live, "/metadata/uid").into());
        }
        // An uninstall reads the annotation from the record, and an upgrade or a rollback from the object.
        let is_kept_by_helm = match footprint.is_removed() || footprint.cluster.is_none() {
            true => listed.has_keep_policy,
            false => object::annotation(&live, "helm.sh/resource-policy") == Some("keep"),
        };
        ruled.push(Dropped {
            id: id.clone(),
            target: listed.target(id),
            live,
            ruling,
            is_kept_by_helm,
            contents,
            claims,
            is_hook,
            is_scaled_away,
        });
    }
    ruled.sort_by(|one, other| one.id.cmp(&other.id));
    Ok(ruled)
}

impl Going {
    pub fn includes(&self, object: &Dropped) -> bool {
        self.uids.contains(text(&object.live, "/metadata/uid"))
    }

    pub fn add(&mut self, plan: &ItemPlan) {
        let going = plan.dropped.iter().filter(|one| one.ruling.may_delete());
        self.uids.extend(going.map(|one| text(&one.live, "/metadata/uid").into()));
        if plan.footprint.is_removed() {
            self.owners.insert((plan.footprint.address(), plan.footprint.owner.clone()));
        }
    }
}

impl ItemPlan {
    pub fn deletions(&self) -> impl Iterator<Item = &Dropped> {
        self.dropped.iter().filter(|one| one.ruling == Ruling::Delete)
    }

    /// The objects that helm would delete, and must not.
    pub fn spared(&self) -> BTreeSet<&ObjectId> {
        self.dropped
            .iter()
            .filter(|one| one.ruling != Ruling::Delete && !one.is_kept_by_helm)
            .map(|one| &one.id)
            .collect()
    }

    /// The adoptions of objects that are not marked as its own yet.
    pub fn taken_over(&self) -> impl Iterator<Item = &Adoption> {
        self.adoptions.iter().filter(|one| one.from.as_ref() != Some(&self.footprint.owner))
    }

    /// Whether a ruling depends on what the rest of the run deletes.
    pub fn depends_on_others(&self) -> bool {
        self.dropped.iter().any(|one| !one.contents.is_empty())
    }
}
