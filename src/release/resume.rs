//! Whether helm may be started again after a transient error. Only the release's record can show that none of
//! the chart's hooks would run twice.

use crate::helm::HookProgress::{self, NoHooks, NotStarted, Succeeded};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retry {
    WithHooks,
    WithoutHooks,
    Never,
}

/// What a failed install or upgrade left in the release's history.
#[derive(Debug, PartialEq)]
pub enum Trace {
    /// Helm failed before its first write.
    Nothing,
    /// The latest revision is the one that failed.
    Recorded,
    /// Helm has rolled back or uninstalled what it began, or may have.
    Erased,
}

pub fn trace(before: Option<u32>, after: Option<u32>, is_atomic: bool) -> Trace {
    match (before, after) {
        (None, None) if !is_atomic => Trace::Nothing,
        (_, None) => Trace::Erased,
        (Some(before), Some(after)) if after == before => Trace::Nothing,
        (Some(before), Some(after)) if after != before + 1 => Trace::Erased,
        _ => Trace::Recorded,
    }
}

/// By the progress of the `pre-` and the `post-` hooks. Helm runs either all of them or none.
pub fn retry(pre: HookProgress, post: HookProgress) -> Retry {
    match (pre, post) {
        (NoHooks | NotStarted, NoHooks | NotStarted) => Retry::WithHooks,
        (NoHooks | Succeeded, NoHooks | Succeeded) => Retry::WithoutHooks,
        _ => Retry::Never,
    }
}

#[cfg(test)]
mod tests {
    use super::Retry::*;
    use super::*;
    use crate::helm::HookProgress::Unfinished;

    #[test]
    fn no_hook_runs_twice_and_none_is_left_out() {
        let progress = [NoHooks, NotStarted, Succeeded, Unfinished];
        let expected = [
            [WithHooks, WithHooks, WithoutHooks, Never],
            [WithHooks, WithHooks, Never, Never],
            [WithoutHooks, Never, WithoutHooks, Never],
            [Never, Never, Never, Never],
        ];
        assert_eq!(progress.map(|pre| progress.map(|post| retry(pre, post))), expected);
    }

    #[test]
    fn the_revisions_tell_what_a_failed_helm_left() {
        for (before, after, is_atomic, expected) in [
            (None, None, false, Trace::Nothing),
            (Some(2), Some(2), true, Trace::Nothing),
            (None, Some(1), false, Trace::Recorded),
            // The history of an uninstalled release goes on.
            (None, Some(5), false, Trace::Recorded),
            (Some(2), Some(3), true, Trace::Recorded),
            (Some(2), Some(4), true, Trace::Erased),
            (None, None, true, Trace::Erased),
            (Some(1), None, true, Trace::Erased),
        ] {
            assert_eq!(trace(before, after, is_atomic), expected, "{before:?} {after:?} {is_atomic}");
        }
    }
}
