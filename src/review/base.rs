//! What changes from a base to the project as it is, entry by entry.

use serde_json::{Value as Json, json};

use super::side::{Entry, Side};
use crate::diff::{self, Change, Ownership, Verb, Verdict};
use crate::model::ReleaseId;
use crate::object::{self, ObjectId};

pub struct Compared<'a> {
    /// The project's own, unless only the base has it.
    pub entry: &'a Entry,
    pub verdict: Verdict,
}

pub fn compare<'a>(base: &'a Side, own: &'a Side) -> Vec<Compared<'a>> {
    let sides = Sides { base, own };
    let compared = sides.pairs().into_iter().filter_map(|pair| {
        let verdict = match pair {
            [_, Some(Entry { error: Some(error), .. })] => Verdict::new(Verb::Fail, error),
            [Some(before), Some(after)] if !before.is_removed && !after.is_removed => {
                sides.changed(before, after)
            }
            [None, Some(only)] if base.unselected.contains(&only.id) => one_sided("now"),
            [Some(only), None] if own.unselected.contains(&only.id) => one_sided("in the base"),
            [Some(before), None] if !before.is_removed && sides.is_promotion() => Verdict {
                reason: format!("only the environment `{}` has it", base.environment),
                ..removed(before, false)
            },
            [Some(before), after] if !before.is_removed => removed(before, after.is_some()),
            [_, Some(after)] if !after.is_removed => added(after),
            _ => Verdict::new(Verb::Unchanged, "not installed"),
        };
        let entry = pair[1].or(pair[0])?;
        (entry.kind != "project" || verdict.changes_something()).then_some(Compared { entry, verdict })
    });
    compared.collect()
}

fn one_sided(when: &str) -> Verdict {
    let caveat = Some("it is not compared; run without the selector to see how it changes".into());
    Verdict { caveat, ..Verdict::new(Verb::Upgrade, format!("the selector matches it only {when}")) }
}

fn added(entry: &Entry) -> Verdict {
    let changes = diff::between_identified(std::iter::empty(), identified(entry, &data_of(entry, false)));
    Verdict { changes, caveat: entry.caveat.clone(), ..Verdict::new(Verb::Install, "new") }
}

fn removed(entry: &Entry, is_declared: bool) -> Verdict {
    let verdict = match (&*entry.kind, is_declared) {
        ("release" | "manifests", true) => Verdict::new(Verb::Uninstall, "installed: false"),
        ("release" | "manifests", false) => {
            Verdict::new(Verb::Uninstall, "no longer declared; `apply --prune` removes it")
        }
        _ => return Verdict::new(Verb::Upgrade, "no longer declared; nothing is deleted"),
    };
    let changes = diff::between_identified(identified(entry, &[]), std::iter::empty());
    Verdict { changes: with_kept(changes, entry), ..verdict }
}

/// Its `Settings` and its `Values`, in the form of objects.
fn data_of(entry: &Entry, with_destination: bool) -> Vec<(ObjectId, Json)> {
    let ReleaseId { context, namespace, name } = &entry.id;
    let mut settings = entry.settings.clone();
    if with_destination {
        let destination = [("kubeContext", context), ("namespace", namespace)].into_iter();
        settings.extend(
            destination.filter(|(_, text)| !text.is_empty()).map(|(key, text)| (key.into(), json!(text))),
        );
    }
    let settings = (entry.kind != "namespace").then_some(("Settings", settings.into()));
    let all = settings.into_iter().chain(entry.values.clone().map(|values| ("Values", values)));
    all.map(|(kind, data)| (ObjectId::of_rruns_own(kind, namespace, name), data)).collect()
}

fn identified<'a>(
    entry: &'a Entry,
    data: &'a [(ObjectId, Json)],
) -> impl Iterator<Item = (ObjectId, &'a Json)> {
    let objects = entry.objects.iter().flatten().chain(&entry.crds);
    let objects = objects.map(|object| (ObjectId::of(object, &entry.id.namespace), object));
    objects.chain(data.iter().map(|(id, data)| (id.clone(), data)))
}

fn with_kept(mut changes: Vec<Change>, before: &Entry) -> Vec<Change> {
    for change in changes.iter_mut().filter(|change| change.after.is_none()) {
        let Some(object) = &change.before else { continue };
        if before.crds.contains(object) {
            change.ownership = Some(Ownership::Stays("the CRDs of a chart's crds/ are never deleted"));
        } else if object::annotation(object, "helm.sh/resource-policy") == Some("keep") {
            change.ownership = Some(Ownership::Stays("it has helm.sh/resource-policy: keep"));
        }
    }
    changes
}

struct Sides<'a> {
    base: &'a Side,
    own: &'a Side,
}

impl<'a> Sides<'a> {
    fn is_promotion(&self) -> bool {
        self.base.environment != self.own.environment
    }

    /// What a name of the base would be in the project's environment: `api-staging` for `api-production`.
    fn translated(&self, name: &str) -> String {
        let (from, to) = (format!("-{}-", self.base.environment), format!("-{}-", self.own.environment));
        let padded = format!("-{name}-").replace(&from, &to);
        padded[1..padded.len() - 1].into()
    }

    /// In one environment, a release in another namespace or context is another release. Across two, the names decide.
    fn pairs(&self) -> Vec<[Option<&'a Entry>; 2]> {
        let mut pairs: Vec<_> = self.own.entries.iter().map(|entry| [None, Some(entry)]).collect();
        let mut rest: Vec<_> = self.base.entries.iter().collect();
        let is_like = |before: &str, after: &str| before == after || self.translated(before) == after;
        let matches = |strictness: u8, before: &ReleaseId, after: &ReleaseId| match strictness {
            0 => before == after,
            _ if !self.is_promotion() || !is_like(&before.name, &after.name) => false,
            1 => is_like(&before.namespace, &after.namespace) && is_like(&before.context, &after.context),
            2 => is_like(&before.namespace, &after.namespace),
            _ => true,
        };
        for strictness in 0..=3 {
            for [before, after] in pairs.iter_mut().filter(|[before, _]| before.is_none()) {
                let is_it = |one: &&Entry| {
                    after.is_some_and(|after| {
                        one.kind == after.kind && matches(strictness, &one.id, &after.id)
                    })
                };
                *before = rest.iter().position(is_it).map(|at| rest.remove(at));
            }
        }
        pairs.into_iter().chain(rest.into_iter().map(|entry| [Some(entry), None])).collect()
    }

    fn changed(&self, before: &Entry, after: &Entry) -> Verdict {
        // That two environments have their own clusters is no change that a promotion makes.
        let [old, new] = [before, after].map(|entry| data_of(entry, after.values.is_some()));
        let new: Vec<_> = identified(after, &new).collect();
        let is_known = |(id, _): &(ObjectId, &Json)| {
            id.is_rruns_own() || before.error.is_some() || before.objects.is_some() == after.objects.is_some()
        };
        let counterpart = |(mut id, object): (ObjectId, &'_ Json)| {
            let mut object = object.clone();
            if self.is_promotion() && new.iter().all(|(other, _)| *other != id) {
                if id.namespace == before.id.namespace && !id.namespace.is_empty() {
                    id.namespace.clone_from(&after.id.namespace);
                    let own = object.pointer_mut("/metadata/namespace").filter(|_| !id.is_rruns_own());
                    own.into_iter().for_each(|own| *own = json!(id.namespace));
                }
                let renamed = ObjectId { name: self.translated(&id.name), ..id.clone() };
                id = new.iter().find(|(other, _)| *other == renamed).map_or(id, |_| renamed);
            }
            (id, object)
        };
        let old: Vec<_> = identified(before, &old).filter(is_known).map(counterpart).collect();
        let changes = diff::between_identified(
            old.iter().map(|(id, object)| (id.clone(), object)),
            new.iter().filter(|one| is_known(one)).cloned(),
        );
        let mut changes = with_kept(changes, before);
        changes.sort_by_key(|change| change.id.is_rruns_own());
        let version = |entry: &Entry| {
            let declared = entry.settings.get("version").and_then(Json::as_str);
            Some(entry.version.clone()).filter(|version| !version.is_empty()).or(declared.map(Into::into))
        };
        let chart = version(before).zip(version(after)).map(<[_; 2]>::from).filter(|[from, to]| from != to);
        let bump = chart.as_ref().map(|[from, to]| format!("chart {from} -> {to}"));
        let unrendered = before
            .error
            .as_ref()
            .map(|error| format!("the base cannot be rendered, so all of it shows as added: {error}"));
        let caveat = unrendered.or_else(|| after.caveat.clone()).or_else(|| before.caveat.clone());
        let verdict = match bump.into_iter().chain(diff::summary(&changes)).collect::<Vec<_>>() {
            reasons if reasons.is_empty() => Verdict::new(Verb::Unchanged, "as in the base"),
            reasons => Verdict::new(Verb::Upgrade, reasons.join("; ")),
        };
        Verdict { changes, chart, caveat, ..verdict }
    }
}
