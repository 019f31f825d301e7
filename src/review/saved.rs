//! A plan in a file, and what has moved since it was made. docs/reference/formats.md describes the format.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::cluster::Identity;
use crate::diagnostic::{Diagnostic, ErrorKind, Result, Source};
use crate::diff::Verdict;
use crate::release::Revision;
use crate::render::digest;
use crate::{disk, paths, redact};

const KIND: &str = "rrun-saved-plan";
const VERSION: u64 = 1;

/// What `plan --out` and `apply --plan` must have in common to come to the same digests.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Basis {
    pub created: Timestamp,
    #[serde(with = "hex")]
    pub salt: [u8; 32],
}

#[derive(Serialize, Deserialize)]
pub struct SavedPlan {
    kind: String,
    version: u64,
    environment: String,
    #[serde(flatten)]
    pub basis: Basis,
    items: Vec<Item>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    action: String,
    /// Each an action and an object.
    changes: Vec<[String; 2]>,
    /// Why not all of it could be reviewed.
    known_after_apply: Option<String>,
    pub cluster: Option<Identity>,
    revision: Option<Deployed>,
    digests: BTreeMap<String, String>,
    /// Before they are salted.
    #[serde(skip)]
    inputs: BTreeMap<&'static str, Input>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Deployed {
    number: u32,
    status: String,
    /// Of Helm's record, which tells a release from one that was installed anew.
    uid: Option<String>,
}

pub struct Input {
    digest: String,
    may_be_secret: bool,
}

impl Input {
    pub fn of(data: &Json) -> Self {
        let text = crate::yaml::to_string(&crate::value::Value::from(data));
        Self { digest: digest([&*text]), may_be_secret: redact::may_hold_secrets(&text) }
    }

    /// The rest of an input is in the repository, so a fast digest would let a reader of the plan try passwords.
    fn sealed(&self, salt: &[u8; 32], is_slow: bool) -> String {
        if !is_slow {
            return format!("sha256:{}", digest([&*hex::encode(salt), &self.digest]));
        }
        let (mut key, cost) = ([0; 32], scrypt::Params::new(15, 8, 1).expect("valid parameters"));
        scrypt::scrypt(self.digest.as_bytes(), salt, &cost, &mut key).expect("a valid length");
        format!("scrypt:{}", hex::encode(key))
    }

    fn matches(&self, salt: &[u8; 32], sealed: &str) -> bool {
        self.sealed(salt, sealed.starts_with("scrypt:")) == sealed
    }
}

impl Item {
    pub fn new(id: &str, kind: &str, verdict: &Verdict) -> Self {
        let changes =
            verdict.changes.iter().map(|change| [change.verb().into(), redact::hide(&change.id.in_full())]);
        Self {
            id: redact::hide(id),
            kind: kind.into(),
            action: verdict.verb.word().into(),
            changes: changes.collect(),
            known_after_apply: verdict.caveat.as_deref().filter(|_| verdict.is_known_later).map(redact::hide),
            ..Self::default()
        }
    }

    /// `what` is the subject of "... changed".
    pub fn add_input(&mut self, what: &'static str, data: &Json) {
        self.add(what, Input::of(data));
    }

    pub fn add(&mut self, what: &'static str, input: Input) {
        self.inputs.insert(what, input);
    }

    pub fn set_revision(&mut self, latest: Option<&Revision>) {
        self.revision = latest.map(|latest| Deployed {
            number: latest.number,
            status: latest.status.to_string(),
            uid: latest.summary().map(|summary| summary.uid.clone()),
        });
    }

    /// A cause hides its effects: another cluster has other revisions, and other values give other objects.
    fn moved(&self, now: &Self, salt: &[u8; 32]) -> Vec<String> {
        if let Some((planned, found)) =
            self.cluster.as_ref().zip(now.cluster.as_ref()).filter(|(a, b)| !a.is_same(b))
        {
            return vec![match planned.server == found.server {
                true => format!("the cluster at {} is not the one that was planned for", found.server),
                false => format!("it was planned for {}, and would go to {}", planned.server, found.server),
            }];
        }
        let revision = |deployed: &Option<Deployed>| match deployed {
            Some(Deployed { number, status, .. }) => format!("at revision {number} ({status})"),
            None => "not installed".into(),
        };
        let mut moved = Vec::from_iter((self.revision != now.revision).then(|| {
            match [&self.revision, &now.revision].map(revision) {
                [then, now] if then == now => "it has been uninstalled and installed again".into(),
                [then, now] => format!("it was {then}, and is now {now}"),
            }
        }));
        let has_changed = |what: &str| match (self.digests.get(what), now.inputs.get(what)) {
            (Some(sealed), Some(input)) => !input.matches(salt, sealed),
            (sealed, input) => sealed.is_some() != input.is_some(),
        };
        moved.extend(
            ["chart", "values", "settings", "hooks"]
                .into_iter()
                .filter(|what| has_changed(what))
                .map(|what| format!("its {what} changed")),
        );
        if moved.is_empty() && has_changed("objects") {
            moved.push(
                "it renders other objects: a manifest, a patch, a flag or something that its chart looks up changed"
                    .into(),
            );
        }
        // The name of a new object may be drawn at random.
        let shape = |item: &Self| {
            let brief = |[action, object]: &[String; 2]| match &**action {
                "add" => format!("add a {}", object.split('/').next().unwrap_or_default()),
                _ => format!("{action} {object}"),
            };
            item.changes.iter().map(brief).sorted().collect::<Vec<_>>()
        };
        let (planned, found) = (shape(self), shape(now));
        if moved.is_empty() && (&self.action, &planned) != (&now.action, &found) {
            let only =
                |own: &[String], other: &[String]| own.iter().find(|one| !other.contains(one)).cloned();
            let more = only(&found, &planned).map(|change| format!("it would now also {change}"));
            let fewer = || only(&planned, &found).map(|change| format!("it would no longer {change}"));
            moved.push(
                more.or_else(fewer).unwrap_or_else(|| {
                    format!("its action was `{}`, and is now `{}`", self.action, now.action)
                }),
            );
        }
        moved
    }
}

impl Basis {
    pub fn new() -> Self {
        Self { created: Timestamp::now(), salt: rand::random() }
    }
}

impl SavedPlan {
    pub fn new(basis: Basis, environment: &str, mut items: Vec<Item>) -> Result<Self> {
        let seal = |item: &Item| {
            let each = item
                .inputs
                .iter()
                .map(|(what, input)| (what.to_string(), input.sealed(&basis.salt, input.may_be_secret)));
            Ok(each.collect())
        };
        let digests = crate::sync::in_parallel(&items, seal)?;
        items.iter_mut().zip(digests).for_each(|(item, digests)| item.digests = digests);
        Ok(Self { kind: KIND.into(), version: VERSION, environment: environment.into(), basis, items })
    }

    /// Empties the file, unless it is something other than a plan.
    pub fn clear(path: &Path) -> Result<()> {
        let text = path.is_file().then(|| disk::read(path)).transpose()?.unwrap_or_default();
        if !text.trim_ascii().is_empty() && !String::from_utf8_lossy(&text).contains(KIND) {
            return Err(Diagnostic::new(format!("{} exists, and is not a saved plan", paths::show(path)))
                .help("give --out another name, or delete the file"));
        }
        disk::write(path, "")
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        disk::write(path, format!("{:#}\n", serde_json::json!(self)))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let (source, shown) = (Source::read(path)?, paths::show(path));
        let refuse = |why: &str| {
            Diagnostic::new(format!("{shown} is not a saved plan: {why}"))
                .help("make one with `plan --out FILE`")
        };
        if source.text.trim().is_empty() {
            return Err(refuse("it is empty, as after a `plan` that has failed"));
        }
        let json: Json = serde_json::from_str(&source.text).map_err(|error| refuse(&error.to_string()))?;
        match (json["kind"] == KIND, json["version"].as_u64()) {
            (true, Some(VERSION)) => Self::deserialize(json).map_err(|error| refuse(&error.to_string())),
            (true, Some(later)) => Err(Diagnostic::new(format!(
                "{shown} has version {later}, and this rrun reads version {VERSION}"
            ))
            .help("apply it with the rrun that made it")),
            _ => Err(refuse(&format!("it lacks `kind: {KIND}` or its `version`"))),
        }
    }

    pub fn check_environment(&self, environment: &str) -> Result<()> {
        if self.environment == environment {
            return Ok(());
        }
        Err(Diagnostic::new(format!(
            "the plan is for the environment `{}`, not for `{environment}`",
            self.environment
        ))
        .help("give `apply` the same script, -e, -l and values as `plan`"))
    }

    /// Refuses unless `found` is what was planned.
    pub fn check(&self, found: &[Item]) -> Result<()> {
        let by_id = |all: &'_ [Item]| -> Vec<(String, String)> {
            all.iter().map(|one| (one.kind.clone(), one.id.clone())).collect()
        };
        let (planned_ids, found_ids) = (by_id(&self.items), by_id(found));
        let compare = |now: &Item| {
            let planned = planned_ids.iter().position(|(kind, id)| (kind, id) == (&now.kind, &now.id));
            let moved = planned.map_or_else(
                || vec!["it is not in the plan".into()],
                |at| self.items[at].moved(now, &self.basis.salt),
            );
            Ok(moved.into_iter().map(|what| format!("{}: {what}", now.id)).collect::<Vec<_>>())
        };
        let gone = planned_ids.iter().filter(|id| !found_ids.contains(id));
        let gone = gone.map(|(_, id)| format!("{id}: it is in the plan, but not in this run"));
        let moved: Vec<_> =
            crate::sync::in_parallel(found, compare)?.into_iter().flatten().chain(gone).collect();
        if moved.is_empty() {
            return Ok(());
        }
        Err(moved
            .into_iter()
            .fold(outdated("the saved plan no longer holds, so nothing was changed"), Diagnostic::note))
    }

    /// At a release's turn. Values that the plan marks as known only after `apply` are not held to it.
    pub fn allows_values(&self, id: &str, values: &Json) -> bool {
        let id = redact::hide(id);
        let planned = self.items.iter().filter(|item| item.id == id && item.known_after_apply.is_none());
        planned
            .filter_map(|item| item.digests.get("values"))
            .all(|sealed| Input::of(values).matches(&self.basis.salt, sealed))
    }
}

pub fn outdated(message: &str) -> Diagnostic {
    Diagnostic::new(message)
        .with_kind(ErrorKind::Refused)
        .help("run `plan --out` again, and review the new plan")
}
