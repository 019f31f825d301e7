//! Whether a chart's CRD is older than the stored one.
//!
//! The schemas alone cannot tell: where the newer one has a tighter limit, the older one only adds to it.

use std::cmp::Ordering;

use lazy_regex::regex_captures;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::{definition, only_adds, version_named};
use crate::object::{annotation, items, text};

/// An annotation with the digests of the definitions that rrun has replaced, oldest first.
pub const REPLACED: &str = "rrun/replaced";
const MAX_REPLACED: usize = 32;

/// The evidence that `shipped` is the older one, if there is any.
pub fn why_older(stored: &Json, shipped: &Json) -> Option<String> {
    match by_marks(stored, shipped) {
        Some((Ordering::Less, evidence)) => return Some(evidence),
        Some(_) => return None,
        None => {}
    }
    if replaced(stored).contains(&&*digest(shipped)) {
        return Some("rrun has replaced this very definition before".into());
    }
    if let Some(name) = retired_version(stored, shipped) {
        return Some(format!("it serves {name}, which the cluster's has retired"));
    }
    let is_barer =
        descriptions(&shipped["spec"]) < descriptions(&stored["spec"]) && only_adds(shipped, stored).is_ok();
    (is_barer && only_adds(stored, shipped).is_ok()).then(|| "it only lacks descriptions".into())
}

/// The value of [`REPLACED`] once `shipped` has taken the place of `stored`.
pub fn replaced_after(stored: &Json, shipped: &Json) -> String {
    let (mut digests, [old, new]) = (replaced(stored), [stored, shipped].map(digest));
    // After a downgrade on request, the way forward is open again.
    match digests.iter().position(|one| *one == new) {
        Some(at) => digests.truncate(at),
        None if matches!(by_marks(stored, shipped), Some((Ordering::Less, _))) => {}
        None if old != new => digests.push(&old),
        None => {}
    }
    digests[digests.len().saturating_sub(MAX_REPLACED)..].join(",")
}

fn replaced(stored: &Json) -> Vec<&str> {
    annotation(stored, REPLACED).unwrap_or_default().split(',').filter(|one| !one.is_empty()).collect()
}

fn digest(crd: &Json) -> String {
    let spec = &definition(crd)["spec"];
    let mut defined = serde_json::json!([spec["names"], spec["versions"]]);
    defined.sort_all_objects();
    hex::encode(&Sha256::digest(defined.to_string())[..6])
}

/// Compares by labels and annotations such as `operator.prometheus.io/version`. `None` if none of them differs.
fn by_marks(stored: &Json, shipped: &Json) -> Option<(Ordering, String)> {
    let mut found = Vec::new();
    for field in ["labels", "annotations"] {
        for (key, value) in shipped["metadata"][field].as_object().into_iter().flatten() {
            let (new, old) = (text(value, ""), text(&stored["metadata"][field][key], ""));
            if let (Some((name, ours)), Some((other_name, theirs))) = (numbers(new), numbers(old))
                && (key.ends_with("version") || key == "helm.sh/chart")
                && name == other_name
                && ours != theirs
            {
                let evidence = format!("its `{key}` is {new}, and the cluster's is {old}");
                // The generator's version counts only where the product's own does not tell.
                found.push((key.starts_with("controller-gen."), ours.cmp(&theirs), evidence));
            }
        }
    }
    found.into_iter().min().map(|(_, order, evidence)| (order, evidence))
}

/// "kiln-1.2.3" gives "kiln-" and its three numbers.
fn numbers(version: &str) -> Option<(&str, [u64; 3])> {
    let (_, name, major, minor, patch) = regex_captures!(r"^(.*?)v?(\d+)\.(\d+)(?:\.(\d+))?", version)?;
    Some((name, [major, minor, patch].map(|number| number.parse().unwrap_or(0))))
}

/// A version before the storage version that `shipped` serves, and `stored` has turned off.
fn retired_version<'a>(stored: &'a Json, shipped: &Json) -> Option<&'a str> {
    let rank = |name: &str| {
        let (_, major, stage, minor) = regex_captures!(r"^v(\d+)(?:(alpha|beta)(\d+))?$", name)?;
        Some((major.parse::<u32>().ok(), stage.is_empty(), stage == "beta", minor.parse::<u32>().ok()))
    };
    let versions = items(stored, "/spec/versions");
    let storage = rank(text(versions.iter().find(|one| one["storage"] == true)?, "/name"));
    let unserved = versions.iter().filter(|one| one["served"] != true).map(|one| text(one, "/name"));
    unserved
        .filter(|name| rank(name) < storage)
        .find(|name| version_named(shipped, name).is_some_and(|one| one["served"] == true))
}

fn descriptions(value: &Json) -> usize {
    match value {
        Json::Object(fields) => {
            usize::from(!text(value, "/description").is_empty())
                + fields.values().map(descriptions).sum::<usize>()
        }
        Json::Array(items) => items.iter().map(descriptions).sum(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::super::samples::{kiln, patched, with_spec};
    use super::*;

    fn apply(stored: &Json, shipped: &Json) -> Json {
        let mut applied = shipped.clone();
        applied["metadata"]["annotations"][REPLACED] = replaced_after(stored, shipped).into();
        applied
    }

    #[test]
    fn version_marks_tell_which_is_older() {
        let marked = |schema, marks: &str| patched(with_spec(schema), "/metadata/annotations", marks);
        for (stored, shipped, is_older) in [
            ("{a.io/version: 0.10.0}", "{a.io/version: 0.9.1}", true),
            ("{a.io/bundle-version: v1.2.0}", "{a.io/bundle-version: v1.3.0}", false),
            ("{helm.sh/chart: kiln-2.0.0}", "{helm.sh/chart: kiln-1.0.0}", true),
            ("{helm.sh/chart: oven-2.0.0}", "{helm.sh/chart: kiln-1.0.0}", false),
            ("{controller-gen.io/version: v0.9.0}", "{controller-gen.io/version: v0.8.0}", true),
            (
                "{controller-gen.io/version: v0.9.0, a.io/version: 1.0.0}",
                "{controller-gen.io/version: v0.8.0, a.io/version: 1.1.0}",
                false,
            ),
        ] {
            let found = why_older(&marked("maxProperties: 1", stored), &marked("maxProperties: 2", shipped));
            assert_eq!(found.is_some(), is_older, "{shipped}");
        }
    }

    #[test]
    fn a_replaced_definition_is_older_until_a_downgrade_brings_it_back() {
        let [first, second, third] = ["a", "b", "c"].map(|text| with_spec(&format!("description: {text}")));
        assert_eq!(why_older(&first, &second), None);
        let stored = apply(&apply(&first, &second), &third);
        assert!(why_older(&stored, &first).is_some() && why_older(&stored, &second).is_some());
        let downgraded = apply(&stored, &second);
        assert!(why_older(&downgraded, &first).is_some());
        assert_eq!(why_older(&downgraded, &third), None);
    }

    #[test]
    fn fewer_descriptions_and_retired_versions_are_older() {
        let described = with_spec("description: a");
        assert_eq!(why_older(&described, &with_spec("")).unwrap(), "it only lacks descriptions");
        assert_eq!(why_older(&with_spec(""), &described), None);
        assert_eq!(why_older(&described, &kiln()), None);
        for (name, is_older) in [("v1beta1", true), ("v2alpha1", false)] {
            let [off, on] = [false, true].map(|served| {
                patched(kiln(), "/spec/versions/1", &format!("{{name: {name}, served: {served}}}"))
            });
            assert_eq!(why_older(&off, &on).is_some(), is_older, "{name}");
        }
    }
}
