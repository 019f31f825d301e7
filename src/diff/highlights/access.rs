//! Who may do what, before and after a change to a role or a binding.

use std::collections::BTreeSet;

use itertools::{Itertools, iproduct};
use serde_json::Value as Json;

use super::{Sides, gains_and_losses};
use crate::object::{items, text};

/// Empty for a new role, whose rules are all new, and where nobody's permissions change.
pub fn changes(Sides { before, after, .. }: &Sides) -> Vec<String> {
    let mut lines = gains_and_losses(&grants(before), &grants(after), ["grants", "no longer grants"], "; ");
    if !before.is_null() {
        let (before, after) = (permissions(before), permissions(after));
        for (verb, own, other) in [("gains", &after, &before), ("loses", &before, &after)] {
            let by_target = own.difference(other).chunk_by(|(target, _)| target);
            let each = by_target
                .into_iter()
                .map(|(target, all)| format!("{} on {target}", all.map(|(_, verb)| verb).join(", ")));
            lines.extend(
                Some(Vec::from_iter(each))
                    .filter(|all| !all.is_empty())
                    .map(|all| format!("{verb} {}", all.join("; "))),
            );
        }
    }
    lines
}

fn grants(binding: &Json) -> Vec<String> {
    let named = |one: &Json| format!("{}/{}", text(one, "/kind"), text(one, "/name"));
    let grant = |subject: &Json| {
        let place = subject["namespace"].as_str().map(|name| format!(" in {name}")).unwrap_or_default();
        format!("{} to {}{place}", named(&binding["roleRef"]), named(subject))
    };
    items(binding, "/subjects").iter().map(grant).collect()
}

/// Each a target, such as `deployments.apps`, and a verb.
fn permissions(role: &Json) -> BTreeSet<(String, String)> {
    let mut all = BTreeSet::new();
    for rule in items(role, "/rules") {
        let words = |pointer| items(rule, pointer).iter().filter_map(Json::as_str).collect::<Vec<_>>();
        let names = Some(words("/resourceNames")).filter(|names| !names.is_empty());
        let names = names
            .map_or(vec![String::new()], |names| names.iter().map(|name| format!(" named {name}")).collect());
        let resources =
            iproduct!(words("/resources"), words("/apiGroups"), names).map(|(resource, group, name)| {
                format!("{resource}{}{group}{name}", if group.is_empty() { "" } else { "." })
            });
        let targets: Vec<_> =
            resources.chain(words("/nonResourceURLs").into_iter().map(Into::into)).collect();
        all.extend(iproduct!(targets, words("/verbs").into_iter().map(String::from)));
    }
    all
}
