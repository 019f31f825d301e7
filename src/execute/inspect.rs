//! Commands that leave the releases as they are: the same work for each, with results in a stable order.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::{Prepared, Run};
use crate::diagnostic::Result;
use crate::model::Release;

impl Run {
    /// Runs `body` between the `prepare` and `cleanup` hooks of the files and of the selected releases.
    pub fn with_prepare_hooks<T>(self: &Arc<Self>, body: impl FnOnce() -> Result<T>) -> Result<T> {
        self.with_file_hooks(|| self.refuse(self.fire_prepare()).and_then(|()| body()))
    }

    /// Runs `work` for each wanted release, many at once, and hands the results to `show` in order.
    pub fn inspect<T: Send + 'static>(
        self: &Arc<Self>,
        keep_going: bool,
        work: impl Fn(&Arc<Self>, usize, &Arc<Release>) -> Result<T> + Send + Sync + 'static,
        mut show: impl FnMut(usize, T),
    ) -> Result<()> {
        let is_release = |index: &usize| self.plan.items[*index].release().is_some();
        let mut order: VecDeque<_> =
            self.plan.in_helmfile_order(&self.project).into_iter().filter(is_release).collect();
        let mut early = BTreeMap::new();
        let work = move |run: &Arc<Self>, index, release: &Arc<Release>| {
            release.installed.then(|| work(run, index, release)).transpose()
        };
        let failures =
            self.for_each_release(keep_going || self.settings.keep_going, work, |index, result| {
                early.insert(index, result);
                while let Some((index, result)) = order.front().and_then(|next| early.remove_entry(next)) {
                    order.pop_front();
                    result.into_iter().for_each(|result| show(index, result));
                }
            });
        if keep_going || self.settings.keep_going {
            order
                .into_iter()
                .filter_map(|index| Some((index, early.remove(&index)??)))
                .for_each(|(index, result)| show(index, result));
        }
        self.refuse(failures)
    }

    /// What `work` gives for each selected release, wanted or not, by its number.
    pub fn describe<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl Fn(&Arc<Self>, usize, &Arc<Release>) -> Result<T> + Send + Sync + 'static,
    ) -> Result<BTreeMap<usize, T>> {
        let mut results = BTreeMap::new();
        let failures =
            self.for_each_release(false, work, |index, result| drop(results.insert(index, result)));
        self.refuse(failures).map(|()| results)
    }

    /// The release with its chart and values, ready for helm.
    pub fn prepared(self: &Arc<Self>, index: usize, release: &Arc<Release>) -> Result<Prepared> {
        self.prepare(index, release, self.helm_values(index, release)?)
    }
}
