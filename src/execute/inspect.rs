//! Commands that leave the releases as they are: the same work for each, with results in a stable order.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::{Prepared, Run};
use crate::diagnostic::Result;
use crate::model::Release;
use crate::object::{Document, crd};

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
        let releases: BTreeSet<_> = self.plan.releases().map(|(index, _)| index).collect();
        let is_release = |index: &usize| releases.contains(index);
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

    /// The release with its chart and values, ready for helm, unless a policy refuses it.
    pub fn prepared(self: &Arc<Self>, index: usize, release: &Arc<Release>) -> Result<Prepared> {
        let built = self.build(index, release, self.helm_values(index, release)?)?;
        self.forget_build(index);
        if self.has_policies(release) {
            self.check_policies(release, &self.rendering(&built)?.documents)?;
        }
        Ok(built.prepared.clone())
    }

    /// The objects of a release or of a `manifests()` node, patched.
    pub fn documents(self: &Arc<Self>, index: usize, release: &Arc<Release>) -> Result<Vec<Document>> {
        if release.is_manifests() {
            return Ok(self.manifests_of(index, release)?.to_vec());
        }
        Ok(self
            .rendering(&*self.build(index, release, self.helm_values(index, release)?)?)?
            .documents
            .clone())
    }

    /// Like [`Run::documents`], but only the CRDs. A chart that can hold none is not rendered.
    pub fn crds(self: &Arc<Self>, index: usize, release: &Arc<Release>) -> Result<Vec<Document>> {
        let mut documents = match release.is_manifests() {
            true => self.manifests_of(index, release)?.to_vec(),
            false => match self.build(index, release, self.helm_values(index, release)?)? {
                built if built.traits.mentions_crds => {
                    let explain = |error: crate::diagnostic::Diagnostic| match built.traits.uses.capabilities
                    {
                        true => error.help(
                            "`crds` reads no cluster: if the chart needs an API, add it to `apiVersions`",
                        ),
                        false => error,
                    };
                    self.rendering(&built).map_err(explain)?.documents.clone()
                }
                _ => vec![],
            },
        };
        self.forget_build(index);
        documents.retain(|document| !document.is_test() && crd::is_crd(&document.object));
        Ok(documents)
    }
}
