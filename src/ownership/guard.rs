//! May this object be deleted? Everything that deletes, or has helm delete, asks here. Nothing here reads or writes.

use super::Owner;
use crate::object::ObjectId;

/// Why an object would go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// Its release or manifest set stays, and no longer has it.
    Upgrade,
    /// `destroy`, or `installed: false`.
    Uninstall,
    Prune,
    /// `updateStrategy: reinstallIfForbidden`.
    Reinstall,
    /// The run takes its own work back.
    Rollback,
    /// `rollback` takes an earlier run's work back. A volume has had time to fill since.
    Revert,
    /// A revision that failed before the deployed one left it behind.
    Leftover,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// A PersistentVolumeClaim, the owner of one, or a PersistentVolume.
    Volume,
    /// A Namespace or a CRD, which takes other objects with it.
    Container,
    Other,
}

impl Class {
    pub fn of(id: &ObjectId) -> Self {
        match (&*id.group, &*id.kind) {
            ("", "PersistentVolumeClaim" | "PersistentVolume") => Self::Volume,
            _ if id.holds_others() => Self::Container,
            _ => Self::Other,
        }
    }
}

/// All that decides about one object that its owner gives up.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub class: Class,
    pub cause: Cause,
    pub is_in_manifest_set: bool,
    /// The live object's marks name another owner, or none.
    pub is_foreign: bool,
    pub declared_by: Option<Owner>,
    /// Something that may declare it cannot be rendered yet.
    pub may_be_declared: bool,
    /// It has `helm.sh/resource-policy`.
    pub has_keep_policy: bool,
    /// It was there before this run took it over.
    pub was_adopted: bool,
    /// It holds objects that are not going anyway, or may.
    pub holds_others: bool,
    /// Its owner's input is empty, or its owner is protected or another stack's.
    pub is_vetoed: bool,
    /// The user has named it in `--allow-delete`, or has said yes to it.
    pub has_consent: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ruling {
    Delete,
    /// It stays where it is, for this reason.
    Keep(&'static str),
    Move(Owner),
    /// The run stops, unless the user agrees.
    NeedsConsent,
    /// The run stops.
    Vetoed,
}

impl Ruling {
    /// Whether the object goes if the run goes ahead.
    pub fn may_delete(&self) -> bool {
        matches!(self, Self::Delete | Self::NeedsConsent)
    }
}

pub fn rule(candidate: &Candidate) -> Ruling {
    let loses_data = match (candidate.class, candidate.cause) {
        (Class::Volume, Cause::Uninstall) => candidate.may_be_declared,
        // Only this run has made it.
        (Class::Volume, Cause::Rollback) => false,
        (Class::Volume, _) => true,
        (Class::Container, _) => candidate.holds_others,
        (Class::Other, _) => false,
    };
    match candidate {
        Candidate { is_foreign: true, .. } => Ruling::Keep("it has another owner now"),
        Candidate { declared_by: Some(owner), .. } => Ruling::Move(owner.clone()),
        Candidate { has_keep_policy: true, .. } => Ruling::Keep("it has `helm.sh/resource-policy`"),
        Candidate { was_adopted: true, .. } => Ruling::Keep("it was there before this run"),
        Candidate { is_in_manifest_set: true, class: Class::Container, .. } => {
            Ruling::Keep("a manifest set deletes no Namespace or CRD")
        }
        Candidate { is_vetoed: true, .. } => Ruling::Vetoed,
        _ if !loses_data || candidate.has_consent => Ruling::Delete,
        // The user has asked for neither, so neither is a reason to stop.
        Candidate { cause: Cause::Rollback | Cause::Leftover, .. } => Ruling::Keep("it may hold data"),
        _ => Ruling::NeedsConsent,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::Cause::*;
    use super::*;

    fn plain(class: Class, cause: Cause) -> Candidate {
        Candidate {
            class,
            cause,
            is_in_manifest_set: false,
            is_foreign: false,
            declared_by: None,
            may_be_declared: false,
            has_keep_policy: false,
            was_adopted: false,
            holds_others: false,
            is_vetoed: false,
            has_consent: false,
        }
    }

    fn candidates() -> impl Strategy<Value = Candidate> {
        let class = select(vec![Class::Volume, Class::Container, Class::Other]);
        let cause = select(vec![Upgrade, Uninstall, Prune, Reinstall, Rollback, Revert, Leftover]);
        // Most facts spare an object, so each is rare, or hardly a candidate would reach the last rules.
        (class, cause, [(); 9].map(|()| prop::bool::weighted(0.25))).prop_map(|(class, cause, facts)| {
            Candidate {
                class,
                cause,
                is_in_manifest_set: facts[0],
                is_foreign: facts[1],
                declared_by: facts[2].then_some(Owner::Namespace),
                may_be_declared: facts[3],
                has_keep_policy: facts[4],
                was_adopted: facts[5],
                holds_others: facts[6],
                is_vetoed: facts[7],
                has_consent: facts[8],
            }
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn what_is_declared_kept_adopted_foreign_or_vetoed_is_never_deleted(one in candidates()) {
            if one.declared_by.is_some() || one.has_keep_policy || one.was_adopted || one.is_foreign || one.is_vetoed {
                prop_assert!(!matches!(rule(&one), Ruling::Delete | Ruling::NeedsConsent));
            }
        }

        #[test]
        fn data_goes_only_with_consent_or_with_its_own_release(one in candidates()) {
            if rule(&one) == Ruling::Delete && !one.has_consent {
                prop_assert!(one.class != Class::Container || !one.holds_others);
                prop_assert!(one.class != Class::Volume || matches!(one.cause, Uninstall | Rollback));
            }
        }

        #[test]
        fn consent_settles_every_request_for_it_and_spares_nothing(one in candidates()) {
            let agreed = rule(&Candidate { has_consent: true, ..one.clone() });
            if matches!(rule(&one), Ruling::NeedsConsent | Ruling::Delete) {
                prop_assert_eq!(agreed, Ruling::Delete);
            }
        }

        #[test]
        fn an_object_moves_only_to_who_declares_it(one in candidates()) {
            let moves_to = if let Ruling::Move(owner) = rule(&one) { Some(owner) } else { None };
            prop_assert_eq!(moves_to, one.declared_by.filter(|_| !one.is_foreign));
        }
    }

    #[test]
    fn each_cause_has_its_ruling_on_data() {
        let causes = [Upgrade, Uninstall, Prune, Reinstall, Rollback, Leftover];
        let (delete, ask, keep) =
            (|| Ruling::Delete, || Ruling::NeedsConsent, || Ruling::Keep("it may hold data"));
        let rulings = |class, holds_others| {
            causes.map(|cause| rule(&Candidate { holds_others, ..plain(class, cause) }))
        };
        assert_eq!(rulings(Class::Volume, false), [ask(), delete(), ask(), ask(), delete(), keep()]);
        assert_eq!(rulings(Class::Container, true), [ask(), ask(), ask(), ask(), keep(), keep()]);
        assert_eq!(rulings(Class::Container, false), causes.map(|_| delete()));
        assert_eq!(rulings(Class::Other, false), causes.map(|_| delete()));
    }
}
