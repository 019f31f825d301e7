//! Why a plan cannot be carried out, in words, with the way on.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use super::plan::{Adoption, Dropped};
use super::{Cause, Footprint, ItemPlan, Owner, Ruling, Veto};
use crate::diagnostic::{Diagnostic, ErrorKind};
use crate::object::ObjectId;

const MAX_NAMED: usize = 10;

#[derive(Clone)]
pub enum Refusal {
    /// The user's yes to these objects would lift it.
    NeedsConsent(Diagnostic, Vec<AtRisk>),
    /// Helm will not install over others' objects. A hook may yet clear the way.
    Collision(Diagnostic),
    /// By the API server, in a dry run. A hook may yet clear the way.
    Rejected(Diagnostic),
    Final(Diagnostic),
}

/// An object with data that a run would delete.
#[derive(Clone)]
pub struct AtRisk {
    /// The cluster's address.
    pub cluster: String,
    pub id: ObjectId,
    pub description: String,
}

impl Refusal {
    pub fn into_final(self) -> Option<Diagnostic> {
        if let Self::Final(error) = self { Some(error) } else { None }
    }

    pub fn error(&self) -> &Diagnostic {
        let (Self::NeedsConsent(error, _)
        | Self::Collision(error)
        | Self::Rejected(error)
        | Self::Final(error)) = self;
        error
    }
}

fn some_of(names: impl ExactSizeIterator<Item = String>) -> String {
    let more = names.len().checked_sub(MAX_NAMED).filter(|more| *more > 0).map(|more| format!("{more} more"));
    Vec::from_iter(names.take(MAX_NAMED).chain(more)).join(", ")
}

fn refused(message: String, footprint: &Footprint) -> Diagnostic {
    let error = Diagnostic::new(message).with_kind(ErrorKind::Refused);
    // An orphan is in no file.
    if footprint.cause == Cause::Prune { error } else { error.at(footprint.release.span()) }
}

impl ItemPlan {
    pub fn refusals(&self) -> Vec<Refusal> {
        let with = |ruling| Vec::from_iter(self.dropped.iter().filter(|one| one.ruling == ruling));
        let (vetoed, unconfirmed) = (with(Ruling::Vetoed), with(Ruling::NeedsConsent));
        let mut refusals = Vec::from_iter(self.veto(&vetoed).map(Refusal::Final));
        refusals.extend((!unconfirmed.is_empty()).then(|| self.ask_for_consent(&unconfirmed)));
        for Adoption { id, also_declared_by, .. } in &self.adoptions {
            refusals.extend(
                also_declared_by.as_ref().map(|other| Refusal::Final(shared(id, other, &self.footprint))),
            );
        }
        let spared = self
            .dropped
            .iter()
            .filter(|one| !one.is_kept_by_helm && matches!(one.ruling, Ruling::Keep(_) | Ruling::Move(_)));
        let spared: Vec<_> =
            spared.filter(|_| !self.footprint.is_editable).map(|one| one.id.in_full()).collect();
        refusals.extend((!spared.is_empty()).then(|| {
            let message = format!("helm would delete {}, which must stay", some_of(spared.into_iter()));
            let error = refused(message, &self.footprint)
                .note("rrun can prevent that only if HELM_DRIVER keeps the records in Secrets or ConfigMaps");
            Refusal::Final(
                error.help("deploy the object with the annotation helm.sh/resource-policy: keep first"),
            )
        }));
        refusals.extend(self.collision().map(Refusal::Collision));
        refusals
    }

    fn veto(&self, vetoed: &[&Dropped]) -> Option<Diagnostic> {
        let (footprint, objects) = (&self.footprint, some_of(vetoed.iter().map(|one| one.id.in_full())));
        Some(match footprint.veto.as_ref()? {
            Veto::Protected => refused("it was protected when it was deployed, and is not pruned".into(), footprint)
                .help("declare it again; to remove it, give it `installed: false` and take it out of `policies::protect`"),
            _ if vetoed.is_empty() => return None,
            Veto::EmptyInput(input) => {
                refused(format!("{input} declares nothing, and that would delete {objects}"), footprint)
                    .help("if that is what you mean, pass --allow-empty")
            }
            Veto::OtherStack => {
                refused(format!("its inventory belongs to another stack, and this run would delete {objects}"), footprint)
                    .note("a stack is a name, an environment and an entry file")
                    .help("give each stack's manifest set its own name or namespace; to take this one over, apply it once with all its objects")
            }
        })
    }

    fn ask_for_consent(&self, objects: &[&Dropped]) -> Refusal {
        let doing = match self.footprint.cause {
            Cause::Prune => "pruning it",
            Cause::Reinstall => "reinstalling it, as `updateStrategy` asks,",
            Cause::Uninstall => "uninstalling it",
            Cause::Revert => "rolling it back",
            _ => "this upgrade",
        };
        let data: Vec<_> = objects.iter().flat_map(|one| one.data()).collect();
        let names = some_of(data.iter().map(|id| id.in_full()));
        let mut error = refused(format!("{doing} would delete {names}"), &self.footprint);
        let mut listed = Vec::new();
        for one @ Dropped { id, contents, claims, is_hook, .. } in objects {
            let held = some_of(contents.iter().cloned());
            if !contents.is_empty() {
                error = error.note(format!("{id} would take with it {held}"));
            }
            if *is_hook {
                error =
                    error.note(format!("{id} is a Helm hook, which helm deletes before it makes it anew"));
            } else if one.is_scaled_away {
                error = error.note(format!(
                    "{id} belongs to a replica that goes, and its StatefulSet has `whenScaled: Delete`"
                ));
            } else if !claims.is_empty() {
                error = error.note(format!("{id} goes, and Kubernetes deletes the claims that it owns"));
            } else if self.footprint.cause == Cause::Uninstall && contents.is_empty() {
                error = error.note(format!("a release that cannot be rendered in advance may declare {id}"));
            }
            listed.extend(one.data().iter().map(|id| {
                let description = id.in_full() + if held.is_empty() { "" } else { ", with " } + held.as_str();
                AtRisk { cluster: self.footprint.address(), id: id.clone(), description }
            }));
        }
        let flags: Vec<_> = data.iter().map(|id| format!("--allow-delete {id}")).collect();
        let error = error.help(format!("to delete the data, pass {}", flags.join(" "))).help(match objects {
            _ if objects.iter().any(|one| one.is_hook) => "to keep it, take the event out of its helm.sh/hook annotation",
            _ if objects.iter().any(|one| one.is_scaled_away) => "to keep it, keep the replicas, or set `whenScaled: Retain`",
            _ if objects.iter().any(|one| !one.claims.is_empty()) => {
                "to keep it, first deploy its owner so that it retains its claims, as with `whenDeleted: Retain`"
            }
            _ => "to keep it, annotate the live object with helm.sh/resource-policy=keep",
        });
        Refusal::NeedsConsent(error, listed)
    }

    /// Helm refuses to install over these.
    fn collision(&self) -> Option<Diagnostic> {
        let describe = |Adoption { id, from, .. }: &Adoption| match from {
            Some(owner) => format!("{} (of {owner})", id.in_full()),
            None => format!("{} (of no release)", id.in_full()),
        };
        let foreign = self.taken_over().filter(|one| !one.is_move && !self.footprint.takes_ownership);
        let names: Vec<_> = foreign.map(describe).collect();
        let message =
            format!("it renders objects that exist and are not its own: {}", some_of(names.iter().cloned()));
        (!names.is_empty()).then(|| {
            refused(message, &self.footprint)
                .help("to adopt them, give the release `takeOwnership: true`")
                .help("to move them, select their owner too; if it is no longer declared, --stack and --prune move them")
        })
    }
}

fn shared(id: &ObjectId, first: &Footprint, second: &Footprint) -> Diagnostic {
    refused(format!("{} has two owners: {} and {}", id.in_full(), first.owner, second.owner), second)
        .related(first.release.span(), "the other owner")
        .help("leave the object out of one of them")
}

/// For each footprint that wants an object which another wants too: its place in `footprints`, and the error.
/// `is_declared` says whether the script's `namespace()` declares a namespace in a cluster.
pub fn two_owners(
    footprints: &[Arc<Footprint>],
    is_declared: impl Fn(&str, &str) -> bool,
) -> BTreeMap<usize, Diagnostic> {
    let (mut first_seen, mut errors) = (BTreeMap::new(), BTreeMap::new());
    let addresses: Vec<_> = footprints.iter().map(|footprint| footprint.address()).collect();
    for (place, (footprint, address)) in footprints.iter().zip(&addresses).enumerate() {
        for id in footprint.wants.keys() {
            let is_new_namespace =
                id.kind == "Namespace" && footprint.owner.is_release() && !footprint.has.contains_key(id);
            if is_new_namespace && !footprint.takes_ownership && is_declared(address, &id.name) {
                let message = format!("{id} has two owners: {} and {}", Owner::Namespace, footprint.owner);
                errors
                    .entry(place)
                    .or_insert(refused(message, footprint).help("leave the namespace out of one of them"));
            }
            match first_seen.entry((address, id)) {
                Entry::Vacant(new) => _ = new.insert(footprint),
                // Two files may declare one release alike.
                Entry::Occupied(first) if first.get().owner == footprint.owner => {}
                Entry::Occupied(first) => {
                    _ = errors.entry(place).or_insert_with(|| shared(id, first.get(), footprint))
                }
            }
        }
    }
    errors
}
