//! Which revision was in force before a given one.

use crate::helm::Status;

#[derive(Debug, PartialEq)]
pub enum Target {
    Revision(u32),
    NotInstalled,
    /// It was installed, but every revision had failed.
    NeverDeployed,
    /// Helm has pruned this revision, which may be the one.
    Gone(u32),
}

/// `revisions` are those that Helm still has, the oldest first.
pub fn target(revisions: &[(u32, Status)], before: u32) -> Target {
    let mut wanted = before - 1;
    for &(number, status) in revisions.iter().rev().filter(|(number, _)| *number < before) {
        match status {
            // Helm prunes around the deployed revision, and all that came after that one has failed.
            Status::Deployed => return Target::Revision(number),
            _ if number != wanted => break,
            Status::Superseded => return Target::Revision(number),
            Status::Uninstalled => return Target::NotInstalled,
            _ => wanted -= 1,
        }
    }
    match (wanted, before) {
        (0, 1) => Target::NotInstalled,
        (0, _) => Target::NeverDeployed,
        _ => Target::Gone(wanted),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::helm::Status::*;

    #[test]
    fn the_target_is_the_last_revision_that_succeeded_and_never_a_guess() {
        for (revisions, before, expected) in [
            (&[(1, Deployed)][..], 1, Target::NotInstalled),
            (&[(1, Superseded), (2, Deployed)], 2, Target::Revision(1)),
            (&[(1, Superseded), (2, Failed), (3, Deployed)], 3, Target::Revision(1)),
            (&[(1, Failed), (2, Deployed)], 2, Target::NeverDeployed),
            (&[(1, Uninstalled), (2, Deployed)], 2, Target::NotInstalled),
            (&[(5, Deployed)], 5, Target::Gone(4)),
            (&[(1, Superseded), (4, Failed), (5, Deployed)], 5, Target::Gone(3)),
            (&[(1, Deployed), (4, Failed), (5, Failed)], 5, Target::Revision(1)),
        ] {
            assert_eq!(target(revisions, before), expected, "{revisions:?}");
        }
    }
}
