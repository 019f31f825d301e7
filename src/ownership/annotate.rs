//! Corrects a diff by the object plan: it must call removed only what goes, and added only what is new.

use itertools::Itertools;

use super::plan::Dropped;
use super::{Cause, Class, ItemPlan, Ruling};
use crate::diff::{self, Change, Ownership, Verb, Verdict};
use crate::object;

impl ItemPlan {
    pub fn annotated(&self, verdict: &Verdict) -> Verdict {
        let mut verdict = verdict.clone();
        let Verdict { changes, reason, .. } = &mut verdict;
        let mut mark = |change: &mut Change, ownership: Ownership| {
            let phrase = change.phrase();
            change.ownership = Some(ownership);
            *reason = reason.replace(&phrase, &change.phrase());
        };
        for one in &self.dropped {
            let listed = changes.iter().position(|change| change.after.is_none() && change.id.is_at(&one.id));
            match (listed, &one.ruling) {
                (Some(at), Ruling::Keep(why)) => mark(&mut changes[at], Ownership::Stays(why)),
                (Some(at), Ruling::Move(to)) => mark(&mut changes[at], Ownership::MovesTo(to.to_string())),
                (None, _) if one.is_hook => {}
                // The deployed revision does not list what a failed one has made.
                (None, Ruling::Delete | Ruling::NeedsConsent | Ruling::Vetoed) => changes.push(Change::new(
                    one.id.clone(),
                    Some(object::without_bookkeeping(one.live.clone())),
                    None,
                )),
                _ => {}
            }
        }
        for one in self.taken_over() {
            if let Some(change) =
                changes.iter_mut().find(|change| change.before.is_none() && change.id.is_at(&one.id))
            {
                mark(change, Ownership::AdoptedFrom(one.from.as_ref().map(ToString::to_string)));
                change.after = change.after.as_ref().map(object::as_stored);
                change.before = change.after.as_ref().map(|wanted| object::projected(&one.live, wanted));
            }
        }
        if let (Verb::Unchanged, Some(summary)) = (verdict.verb, diff::summary(&verdict.changes)) {
            (verdict.verb, verdict.reason) = (Verb::Upgrade, format!("left by a failed revision: {summary}"));
        }
        // What becomes of data must show in a plan, which has only the reason.
        let fate = |one: &Dropped| match &one.ruling {
            _ if one.data().iter().all(|id| Class::of(id) == Class::Other) => None,
            Ruling::Move(to) if self.footprint.cause == Cause::Uninstall => {
                Some(format!("; {} moves to {to}", one.id))
            }
            Ruling::Delete => Some(one.data().iter().map(|id| format!("; {id} is deleted")).join("")),
            _ => None,
        };
        verdict.reason.extend(self.dropped.iter().filter_map(fate));
        verdict
    }
}
