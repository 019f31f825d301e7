//! What state a release is in, and what to do about it. Nothing here reads or writes.

use crate::diff::Verb;
use crate::helm::Status;

/// All that decides a release's state.
#[derive(Clone, Debug)]
pub struct Facts {
    pub latest: Option<(u32, Status)>,
    pub wanted: Wanted,
    /// A summary of the objects that the cluster lacks, or under `--live` has otherwise.
    pub drift: Option<String>,
    /// Under `sync`.
    pub is_forced: bool,
}

/// What the project wants, beside the latest revision.
#[derive(Clone, Debug)]
pub enum Wanted {
    /// Under `destroy`.
    Destroyed,
    /// It has `installed: false`.
    Disabled,
    /// The revision's stamp matches the fingerprint.
    SameInputs,
    /// Each is a summary of what differs.
    Rendered { chart: Option<String>, objects: Option<String>, crds: Option<String> },
}

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    /// Not installed, and not wanted.
    Absent,
    Unwanted {
        is_disabled: bool,
    },
    Missing,
    Pending(u32, Status),
    /// The latest revision is finished, and is not the deployed one.
    Failed(u32, Status),
    Forced,
    OutOfDate(String),
    CrdsOutOfDate(String),
    Drifted(String),
    InSync {
        revision: u32,
        by_stamp: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Keep,
    Install,
    Upgrade,
    /// Finish off the pending revision, and then upgrade.
    Recover,
    /// Apply CRDs, restore objects or take drifted fields back, which takes no new revision.
    Repair,
    Uninstall,
}

impl State {
    pub fn of(Facts { latest, wanted, drift, is_forced }: Facts) -> Self {
        match (latest, wanted) {
            (None, Wanted::Destroyed | Wanted::Disabled) => Self::Absent,
            (Some(_), Wanted::Destroyed) => Self::Unwanted { is_disabled: false },
            (Some(_), Wanted::Disabled) => Self::Unwanted { is_disabled: true },
            (None, _) => Self::Missing,
            (Some((revision, status)), _) if status.is_pending() => Self::Pending(revision, status),
            (Some((revision, status)), _) if status != Status::Deployed => Self::Failed(revision, status),
            (_, Wanted::Rendered { chart: Some(chart), objects, .. }) => {
                Self::OutOfDate(format!("{chart}; {}", objects.as_deref().unwrap_or("no object changes")))
            }
            (_, Wanted::Rendered { objects: Some(objects), .. }) => Self::OutOfDate(objects),
            _ if is_forced => Self::Forced,
            (_, Wanted::Rendered { crds: Some(crds), .. }) => Self::CrdsOutOfDate(crds),
            (Some((revision, _)), wanted) => drift.map_or(
                Self::InSync { revision, by_stamp: matches!(wanted, Wanted::SameInputs) },
                Self::Drifted,
            ),
        }
    }

    pub fn action(&self) -> Action {
        match self {
            Self::Absent | Self::InSync { .. } => Action::Keep,
            Self::Unwanted { .. } => Action::Uninstall,
            Self::Missing => Action::Install,
            Self::Pending(..) => Action::Recover,
            Self::Failed(..) | Self::Forced | Self::OutOfDate(_) => Action::Upgrade,
            Self::CrdsOutOfDate(_) | Self::Drifted(_) => Action::Repair,
        }
    }

    pub fn reason(&self) -> String {
        match self {
            Self::Absent | Self::Missing => "not installed".into(),
            Self::Unwanted { is_disabled: true } => "it has `installed: false`".into(),
            Self::Unwanted { is_disabled: false } => "it is installed".into(),
            Self::Pending(revision, status) | Self::Failed(revision, status) => {
                format!("revision {revision} is {status}")
            }
            Self::Forced => "`sync` upgrades every release".into(),
            Self::OutOfDate(summary) | Self::CrdsOutOfDate(summary) => summary.clone(),
            Self::Drifted(summary) => format!("drift: {summary}"),
            Self::InSync { revision, by_stamp: true } => format!("same inputs as revision {revision}"),
            Self::InSync { revision, by_stamp: false } => format!("renders the same as revision {revision}"),
        }
    }
}

impl Action {
    /// Whether helm makes a new revision.
    pub fn deploys(self) -> bool {
        matches!(self, Self::Install | Self::Upgrade | Self::Recover)
    }

    pub fn verb(self) -> Verb {
        match self {
            Self::Keep => Verb::Unchanged,
            Self::Install => Verb::Install,
            Self::Upgrade | Self::Recover | Self::Repair => Verb::Upgrade,
            Self::Uninstall => Verb::Uninstall,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Action::*;
    use super::*;
    use crate::helm::Status::*;

    const PENDING: [Status; 4] = [PendingInstall, PendingUpgrade, PendingRollback, Uninstalling];
    const FINISHED: [Status; 3] = [Failed, Superseded, Unknown];

    fn text(summary: &str) -> Option<String> {
        (!summary.is_empty()).then(|| summary.into())
    }

    fn rendered(chart: &str, objects: &str, crds: &str) -> Wanted {
        Wanted::Rendered { chart: text(chart), objects: text(objects), crds: text(crds) }
    }

    fn every_comparison() -> [Wanted; 3] {
        [Wanted::SameInputs, rendered("", "", ""), rendered("chart", "objects", "crds")]
    }

    fn decide(status: Option<Status>, wanted: &Wanted, drift: &str) -> (Action, String) {
        let facts = Facts {
            latest: status.map(|status| (3, status)),
            wanted: wanted.clone(),
            drift: text(drift),
            is_forced: false,
        };
        let state = State::of(facts);
        (state.action(), state.reason())
    }

    #[test]
    fn a_deployed_release_is_judged_by_its_most_important_difference() {
        for (wanted, drift, action, reason) in [
            (Wanted::SameInputs, "", Keep, "same inputs as revision 3"),
            (rendered("", "", ""), "", Keep, "renders the same as revision 3"),
            (Wanted::SameInputs, "A changes", Repair, "drift: A changes"),
            (rendered("", "", ""), "A changes", Repair, "drift: A changes"),
            (rendered("", "", "C changes"), "A changes", Repair, "C changes"),
            (rendered("", "B changes", "C changes"), "A changes", Upgrade, "B changes"),
            (rendered("chart 1 -> 2", "B changes", ""), "", Upgrade, "chart 1 -> 2; B changes"),
            (rendered("chart 1 -> 2", "", "C changes"), "", Upgrade, "chart 1 -> 2; no object changes"),
        ] {
            assert_eq!(decide(Some(Deployed), &wanted, drift), (action, reason.into()), "{wanted:?}");
        }
    }

    #[test]
    fn sync_upgrades_whatever_the_comparison_finds() {
        for wanted in every_comparison().into_iter().chain([rendered("", "", "crds")]) {
            let facts = Facts { latest: Some((3, Deployed)), wanted, drift: None, is_forced: true };
            assert_eq!(State::of(facts).action(), Upgrade);
        }
    }

    #[test]
    fn any_other_status_decides_whatever_the_comparison_finds() {
        for wanted in every_comparison() {
            assert_eq!(decide(None, &wanted, ""), (Install, "not installed".into()));
            for (statuses, action) in [(&PENDING[..], Recover), (&FINISHED[..], Upgrade)] {
                for status in statuses {
                    assert_eq!(
                        decide(Some(*status), &wanted, "drift"),
                        (action, format!("revision 3 is {status}"))
                    );
                }
            }
        }
        assert_eq!(decide(Some(PendingUpgrade), &Wanted::SameInputs, "").1, "revision 3 is pending-upgrade");
    }

    #[test]
    fn only_an_unwanted_release_that_exists_is_uninstalled() {
        for (wanted, reason) in
            [(Wanted::Destroyed, "it is installed"), (Wanted::Disabled, "it has `installed: false`")]
        {
            assert_eq!(decide(None, &wanted, ""), (Keep, "not installed".into()));
            for status in [&PENDING[..], &FINISHED, &[Deployed]].concat() {
                assert_eq!(decide(Some(status), &wanted, ""), (Uninstall, reason.into()));
            }
        }
    }

    #[test]
    fn each_action_has_its_word_in_a_plan() {
        let described = [Keep, Install, Upgrade, Recover, Repair, Uninstall]
            .map(|one| (one.verb().word(), one.deploys()));
        let expected = [
            ("unchanged", false),
            ("install", true),
            ("upgrade", true),
            ("upgrade", true),
            ("upgrade", false),
            ("uninstall", false),
        ];
        assert_eq!(described, expected);
    }
}
