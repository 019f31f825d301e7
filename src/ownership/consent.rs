//! What the user has agreed to lose.

use std::collections::BTreeSet;
use std::str::FromStr;

use crate::diagnostic::closest;
use crate::object::ObjectId;

/// The kinds that need consent, each with its short name.
const KINDS: [(&str, &str); 4] = [
    ("PersistentVolumeClaim", "pvc"),
    ("PersistentVolume", "pv"),
    ("Namespace", "ns"),
    ("CustomResourceDefinition", "crd"),
];

/// `--allow-delete KIND[/NAME]`.
#[derive(Clone, Debug, PartialEq)]
pub struct AllowDelete {
    kind: &'static str,
    name: Option<String>,
}

impl FromStr for AllowDelete {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (word, name) = text.split_once('/').map_or((text, None), |(word, name)| (word, Some(name)));
        let singular = word.strip_suffix('s').unwrap_or(word);
        let is_meant = |known: &str| known.eq_ignore_ascii_case(word) || known.eq_ignore_ascii_case(singular);
        let Some((kind, _)) = KINDS.into_iter().find(|(kind, short)| is_meant(kind) || is_meant(short))
        else {
            let kinds = KINDS.map(|(kind, _)| kind);
            let hint =
                closest(word, kinds).map(|close| format!("; did you mean `{close}`?")).unwrap_or_default();
            return Err(format!("the kinds that need consent are {}{hint}", kinds.join(", ")));
        };
        if name.is_some_and(|name| name.is_empty() || name.contains('/')) {
            return Err(format!("write `{kind}`, or `{kind}/NAME` for one object"));
        }
        Ok(Self { kind, name: name.map(str::to_owned) })
    }
}

#[derive(Clone, Default)]
pub struct Consent {
    pub allow_delete: Vec<AllowDelete>,
    pub allow_empty: bool,
    /// The objects, each with its cluster's address, that a prompt has listed and the user has said yes to.
    pub confirmed: BTreeSet<(String, ObjectId)>,
}

impl Consent {
    pub fn covers(&self, cluster: &str, id: &ObjectId) -> bool {
        let names = |flag: &AllowDelete| {
            flag.kind == id.kind && flag.name.as_ref().is_none_or(|name| *name == id.name)
        };
        self.allow_delete.iter().any(names) || self.confirmed.contains(&(cluster.into(), id.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_covers_its_kind_or_just_its_object() {
        let claim = ObjectId {
            namespace: "a".into(),
            name: "data".into(),
            kind: KINDS[0].0.into(),
            group: "".into(),
        };
        for (flag, covers) in [
            ("PersistentVolumeClaim", true),
            ("persistentvolumeclaims/data", true),
            ("pvc/data", true),
            ("pvc/data-0", false),
            ("PersistentVolume", false),
            ("ns", false),
        ] {
            let consent = Consent { allow_delete: vec![flag.parse().unwrap()], ..Consent::default() };
            assert_eq!(consent.covers("", &claim), covers, "{flag}");
        }
        for flag in ["", "ConfigMap", "pvc/", "pvc/a/data", "PersistentVolumeClam"] {
            assert!(flag.parse::<AllowDelete>().is_err(), "{flag}");
        }
    }
}
