//! How far a hook's `use-context` reaches. Helmfile runs one file's hooks and releases, and then the next file's.
//! rrun runs all `prepare` hooks first, and many releases at once, so one current context would not do.

use std::collections::{BTreeMap, HashMap};

/// Where in the project something runs.
#[derive(Clone, Default)]
pub struct Scope {
    /// The file's place in Helmfile's order, in which nested files come just before their parent.
    pub file: usize,
    /// The place of the first file nested in it, or else its own.
    pub first_nested: usize,
    /// Whether the file's `cleanup` switches again, before Helmfile would come to the next file.
    pub switches_back: bool,
    /// The id of a release or task.
    pub item: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Switch {
    To(String),
    /// The user's own file changed during a hook, by its doing or another's.
    Unexplained(String),
}

#[derive(Default)]
pub struct Switches {
    of_files: BTreeMap<usize, (Scope, Switch)>,
    /// With `None`, the item stays on the context that the run began with.
    of_items: HashMap<(usize, String), Option<Switch>>,
}

impl Switches {
    pub fn add(&mut self, scope: &Scope, switch: Switch) {
        self.of_items.extend(scope.item.clone().map(|id| ((scope.file, id), Some(switch.clone()))));
        self.of_files.insert(scope.file, (scope.clone(), switch));
    }

    /// From now on only the item's own hooks move it.
    pub fn settle(&mut self, scope: &Scope) {
        let switch = self.get(scope).cloned();
        self.of_items.extend(scope.item.clone().map(|id| ((scope.file, id), switch)));
    }

    /// The item's own switch, or else its file's, or else the last of an earlier file, or else a parent's.
    pub fn get(&self, scope: &Scope) -> Option<&Switch> {
        if let Some(own) = scope.item.clone().and_then(|id| self.of_items.get(&(scope.file, id))) {
            return own.as_ref();
        }
        let earlier = self.of_files.range(..=scope.file).rev();
        let earlier = earlier.filter(|(file, (by, _))| **file == scope.file || !by.switches_back);
        let parents =
            self.of_files.range(scope.file + 1..).filter(|(_, (by, _))| by.first_nested <= scope.file);
        earlier.chain(parents).next().map(|(_, (_, switch))| switch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(file: usize) -> Scope {
        Scope { file, first_nested: file, ..Scope::default() }
    }

    fn to(name: &str) -> Switch {
        Switch::To(name.into())
    }

    fn contexts(switches: &Switches) -> String {
        let name =
            |rank| if let Some(Switch::To(name)) = switches.get(&file(rank)) { name.as_str() } else { "-" };
        (0..6).map(name).collect()
    }

    #[test]
    fn a_switch_reaches_later_and_nested_files_and_no_earlier_one() {
        let mut switches = Switches::default();
        switches.add(&file(2), to("a"));
        switches.add(&Scope { switches_back: true, ..file(3) }, to("b"));
        assert_eq!(contexts(&switches), "--abaa");
        switches.add(&Scope { first_nested: 1, ..file(5) }, to("p"));
        assert_eq!(contexts(&switches), "-pabap");
    }

    #[test]
    fn a_release_that_has_begun_follows_only_its_own_hooks() {
        let item = |id: &str| Scope { item: Some(id.into()), ..file(0) };
        let mut switches = Switches::default();
        switches.settle(&item("begun"));
        switches.add(&item("east"), to("east"));
        switches.add(&item("west"), to("west"));
        let seen = ["begun", "east", "west", "later"].map(|id| switches.get(&item(id)).cloned());
        assert_eq!(seen, [None, Some(to("east")), Some(to("west")), Some(to("west"))]);
    }
}
