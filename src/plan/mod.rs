//! From a project to the work of one command: what is selected, and what comes before what.

mod conflicts;
mod duplicates;
mod externals;
mod label_keys;
mod needs;
mod order;
mod selection;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use selection::{Selection, Unselected};

use crate::cluster::{Clusters, Route};
use crate::diagnostic::{Result, Span};
use crate::graph::Graph;
use crate::model::{External, Need, Project, Release, ReleaseId, StateFile, Task};

/// A release, an external release or a task in the project's graph.
#[derive(Clone)]
pub enum Item {
    Release(Arc<Release>),
    External(Arc<External>),
    Task(Arc<Task>),
}

impl Item {
    /// Releases, external releases, and then tasks. An item's number is its place here.
    fn all(project: &Project) -> Vec<Self> {
        let releases = project.releases.iter().cloned().map(Self::Release);
        let mut items: Vec<_> = releases.chain(project.tasks.iter().cloned().map(Self::Task)).collect();
        let (externals, at) = (externals::placed(project, &items), project.releases.len());
        items.splice(at..at, externals.into_iter().map(|external| Self::External(external.into())));
        items
    }

    pub fn external(&self) -> Option<&Arc<External>> {
        if let Self::External(external) = self { Some(external) } else { None }
    }

    /// What output calls this kind of item.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Release(release) => release.kind(),
            Self::External(_) => "external",
            Self::Task(_) => "task",
        }
    }

    /// A task's has no namespace.
    pub fn address(&self) -> ReleaseId {
        match self {
            Self::Release(release) => release.id.clone(),
            Self::External(external) => external.release.id.clone(),
            Self::Task(task) => {
                ReleaseId { context: task.context.clone(), namespace: String::new(), name: task.name.clone() }
            }
        }
    }

    pub fn release(&self) -> Option<&Arc<Release>> {
        if let Self::Release(release) = self { Some(release) } else { None }
    }

    pub fn task(&self) -> Option<&Arc<Task>> {
        if let Self::Task(task) = self { Some(task) } else { None }
    }

    /// The item as `needs` spells it in full.
    pub fn id(&self) -> String {
        match self {
            Self::Release(release) => release.id.to_string(),
            Self::External(external) => external.release.id.to_string(),
            Self::Task(task) => task.id(),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Release(release) => &release.id.name,
            Self::External(external) => &external.release.id.name,
            Self::Task(task) => &task.name,
        }
    }

    pub fn context(&self) -> &str {
        match self {
            Self::Release(release) => &release.id.context,
            Self::External(external) => &external.release.id.context,
            Self::Task(task) => &task.context,
        }
    }

    pub fn route(&self) -> Route<'_> {
        match self {
            Self::Release(release) => Route::from(&**release),
            Self::External(external) => Route::from(&*external.release),
            Self::Task(task) => Route::from(&**task),
        }
    }

    pub fn file(&self) -> &Arc<StateFile> {
        match self {
            Self::Release(release) => &release.file,
            Self::External(external) => &external.release.file,
            Self::Task(task) => &task.file,
        }
    }

    pub fn span(&self) -> &Span {
        match self {
            Self::Release(release) => release.span(),
            Self::External(external) => external.release.span(),
            Self::Task(task) => &task.span,
        }
    }

    pub fn needs(&self) -> &[Need] {
        match self {
            Self::Release(release) => &release.needs,
            Self::External(external) => &external.release.needs,
            Self::Task(task) => &task.needs,
        }
    }

    pub fn labels(&self) -> &BTreeMap<String, String> {
        match self {
            Self::Release(release) => &release.labels,
            Self::External(external) => &external.release.labels,
            Self::Task(task) => &task.labels,
        }
    }

    pub fn is_wanted(&self) -> bool {
        self.release().is_none_or(|release| release.installed)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Install what is wanted, after removing what has `installed: false`.
    Deploy,
    Destroy,
    /// Take releases back to earlier revisions.
    Rollback,
    /// Work on the releases without changing them.
    Read,
    /// Say what a deployment would do.
    Compare,
    /// Show the model. Errors in `needs` only warn, and a false `condition` hides a release only under a selector.
    Describe,
}

impl Purpose {
    /// Whether each release comes before those that it needs, and no task runs.
    pub fn goes_backwards(self) -> bool {
        matches!(self, Self::Destroy | Self::Rollback)
    }
}

pub struct Plan {
    /// Every item of the project. An item's number is also its node in `graph`.
    pub items: Vec<Item>,
    /// The selected items are its work.
    pub graph: Graph,
    /// For each item, the items that its needs name.
    needs: Vec<Vec<usize>>,
    charts_only: bool,
}

impl Plan {
    /// `clusters` only says what an empty context or namespace stands for: no request is made.
    pub fn new(
        project: &Project,
        purpose: Purpose,
        selection: &Selection,
        clusters: &Clusters,
    ) -> Result<Self> {
        let items = Item::all(project);
        let mut selected = selection::matching(&items, purpose)?;
        label_keys::check(project, &selected, purpose)?;
        let links = needs::resolve(&items, &selected);
        selection::add_needs(&items, &links, selection, purpose, &mut selected);
        conflicts::check(project, &selected, selection.only_describes)?;
        if matches!(purpose, Purpose::Deploy | Purpose::Compare) {
            duplicates::refuse_differing(project, &selected, clusters)?;
        }
        duplicates::check_selected(&items, &selected, purpose)?;
        let purpose = if selection.ignores_needs { Purpose::Describe } else { purpose };
        needs::check(project, &items, &links, &selected, purpose)?;
        let graph = order::build(project, &items, &links, &selected, purpose)?;
        selection::check_left_out(&items, &links, &selected, selection, purpose)?;
        let needs = links.iter().map(|links| links.iter().flat_map(|link| link.targets()).copied().collect());
        Ok(Self { needs: needs.collect(), charts_only: selection.charts_only, items, graph })
    }

    /// The numbers of the selected items, in order of declaration.
    pub fn selected(&self) -> Vec<usize> {
        (0..self.items.len()).filter(|index| self.graph.is_work(*index)).collect()
    }

    pub fn releases(&self) -> impl Iterator<Item = (usize, &Arc<Release>)> {
        let releases =
            self.selected().into_iter().filter_map(|index| Some((index, self.items[index].release()?)));
        releases.filter(|(_, release)| !self.charts_only || !release.is_manifest_set())
    }

    /// The number of the one release that `text` names.
    pub fn find_release(&self, project: &Project, text: &str) -> Result<usize> {
        let found = Release::find(&project.releases, text)?;
        let is_found = |item: &Item| item.release().is_some_and(|release| Arc::ptr_eq(release, found));
        Ok(self.items.iter().position(is_found).unwrap_or_default())
    }

    pub fn needs_of(&self, index: usize) -> &[usize] {
        &self.needs[index]
    }

    /// The tasks that an item needs, directly or not.
    pub fn tasks_needed_by(&self, index: usize) -> Vec<usize> {
        if self.items.last().is_none_or(|last| last.task().is_none()) {
            return Vec::new();
        }
        let (mut seen, mut pending) = (BTreeSet::new(), self.needs[index].clone());
        while let Some(next) = pending.pop() {
            if seen.insert(next) {
                pending.extend(&self.needs[next]);
            }
        }
        seen.into_iter().filter(|other| self.items[*other].task().is_some()).collect()
    }

    /// The selected items in the order in which output shows them: file by file, each after what it needs.
    pub fn in_stable_order(&self, project: &Project) -> Vec<usize> {
        self.by_file_and_depth(project, &self.graph.depths())
    }

    /// The order in which Helmfile prints, where needs that are not selected count too.
    pub fn in_helmfile_order(&self, project: &Project) -> Vec<usize> {
        let mut depths = vec![0; self.items.len()];
        for index in self.graph.sorted().into_iter().filter(|node| *node < self.items.len()) {
            depths[index] = self.needs[index].iter().map(|need| depths[*need] + 1).max().unwrap_or(0);
        }
        self.by_file_and_depth(project, &depths)
    }

    fn by_file_and_depth(&self, project: &Project, depths: &[usize]) -> Vec<usize> {
        let file_ranks: BTreeMap<_, _> = project.files.iter().map(Arc::as_ptr).zip(0..).collect();
        let mut selected = self.selected();
        selected
            .sort_by_key(|index| (file_ranks.get(&Arc::as_ptr(self.items[*index].file())), depths[*index]));
        selected
    }

    /// For each item, the shortest spelling that tells it from the other selected ones.
    pub fn short_names(&self) -> Vec<String> {
        let spellings = |item: &Item| {
            let in_namespace =
                item.release().map(|release| format!("{}/{}", release.id.namespace, release.id.name));
            [item.name().to_owned(), in_namespace.unwrap_or_else(|| item.id()), item.id()]
        };
        let mut counts = BTreeMap::new();
        for index in self.selected() {
            BTreeSet::from(spellings(&self.items[index]))
                .into_iter()
                .for_each(|text| *counts.entry(text).or_insert(0) += 1);
        }
        let unique =
            |item| spellings(item).into_iter().find(|text| counts.get(text).is_none_or(|count| *count == 1));
        self.items.iter().map(|item| unique(item).unwrap_or_else(|| item.id())).collect()
    }
}
