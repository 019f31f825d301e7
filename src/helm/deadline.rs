//! When a helm that talks to a cluster counts as stuck. Its `--timeout` covers its waits, but not a request that is
//! never answered.

use std::time::Duration;

use super::Word;
use crate::duration;
use crate::object::Document;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
/// For rendering, signing in, and requests that take no wait.
const SLACK: Duration = Duration::from_secs(60);
const FOR_EACH_OBJECT: Duration = Duration::from_secs(1);

/// What one call of helm may have to go through.
#[derive(Clone, Copy, Default)]
pub struct Workload {
    objects: u32,
    hooks: u32,
}

impl Workload {
    pub const UNKNOWN: Self = Self { objects: 500, hooks: 10 };

    pub fn of(documents: &[Document]) -> Self {
        let hooks = documents.iter().filter(|one| one.is_hook());
        Self { objects: documents.len() as u32, hooks: hooks.count() as u32 }
    }

    /// Longer than helm can take if every request is answered.
    pub(super) fn deadline(self, words: &[Word]) -> Duration {
        let words: Vec<_> = words.iter().flat_map(|(word, _)| word.splitn(2, '=')).collect();
        let given = words.windows(2).rev().find(|pair| pair[0] == "--timeout");
        let timeout =
            given.and_then(|pair| duration::parse(pair[1]).ok()).filter(|timeout| !timeout.is_zero());
        // Helm waits for a hook's earlier object to go, for the hook, and for its deletion.
        let pass = timeout.unwrap_or(DEFAULT_TIMEOUT) * (1 + 3 * self.hooks) + FOR_EACH_OBJECT * self.objects;
        let rolls_back = words.iter().any(|word| ["--atomic", "--rollback-on-failure"].contains(word));
        SLACK + pass * (1 + u32::from(rolls_back))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deadline_allows_for_every_wait() {
        let seconds = |objects, hooks, line: &str| {
            let words: Vec<_> = line.split(' ').map(|word| (word.to_owned(), None)).collect();
            Workload { objects, hooks }.deadline(&words).as_secs()
        };
        assert_eq!(seconds(0, 0, "status"), 360);
        assert_eq!(seconds(2, 0, "upgrade --timeout=5s"), 67);
        assert_eq!(seconds(2, 1, "upgrade --timeout=5s --atomic --timeout 1m"), 60 + 2 * (4 * 60 + 2));
    }
}
