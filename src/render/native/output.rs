//! What a chart has printed, cut into manifests and hooks and put in Helm's order.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};

use super::chart::CrdFile;
use super::{Flags, fields};
use crate::diagnostic::{Diagnostic, Result};
use crate::object::{self, Document};
use crate::sync::lock;
use crate::template::chart::{Dialect, Printed};
use crate::value::Value;
use crate::yaml::through_json;

const INSTALL_ORDER: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy \
    PodDisruptionBudget ServiceAccount Secret SecretList ConfigMap StorageClass PersistentVolume \
    PersistentVolumeClaim CustomResourceDefinition ClusterRole ClusterRoleList ClusterRoleBinding \
    ClusterRoleBindingList Role RoleList RoleBinding RoleBindingList Service DaemonSet Pod ReplicationController \
    ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService";
const LAST_IN_HELM_4: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];
const EVENTS: &str = "pre-install post-install pre-delete post-delete pre-upgrade post-upgrade pre-rollback \
    post-rollback test test-success";

#[derive(Default)]
pub struct Output {
    /// Each with the path of its chart.
    pub crds: Vec<(String, Arc<CrdFile>)>,
    manifests: Vec<Piece>,
    hooks: Vec<Piece>,
    pub notes: String,
    pub warnings: Vec<String>,
}

/// One YAML document.
struct Piece {
    path: Arc<str>,
    text: String,
    kind: String,
    is_test: bool,
    /// `None` if it was not read again.
    value: Option<Value>,
}

/// The kinds and hook events of the documents that a chart has rendered so far, by their digests. Comparing takes
/// several renders, of which most documents are the same.
#[derive(Default)]
pub struct Heads(Mutex<HashMap<[u8; 32], Head>>);
type Head = (String, Option<String>);

fn head_of(value: &Value) -> Result<Head> {
    fields::check_map(value, "a document")?;
    let metadata = fields::field(value, "metadata");
    fields::check_map(metadata, "metadata")?;
    fields::text(value, "apiVersion").and(fields::text(metadata, "name"))?;
    let annotations = fields::text_map(metadata, "annotations")?;
    let events = annotations.iter().find(|(key, _)| &**key == "helm.sh/hook");
    Ok((fields::text(value, "kind")?, events.map(|(_, events)| events.to_lowercase())))
}

impl Output {
    pub fn of(mut printed: Vec<Printed>, chart: &str, dialect: Dialect, heads: &Heads) -> Result<Self> {
        printed.sort_by(|(one, _), (other, _)| one.cmp(other));
        let mut output = Self::default();
        for (path, text) in &printed {
            if **path == format!("{chart}/templates/NOTES.txt") {
                output.notes = text.to_str().into();
            } else if !path.ends_with("NOTES.txt") {
                for text in split(fields::utf8(path, text)?, dialect) {
                    output
                        .add(path, text, heads)
                        .map_err(|error| error.about(&format!("what {path} renders")))?;
                }
            }
        }
        let order =
            INSTALL_ORDER.split(' ').chain(LAST_IN_HELM_4.into_iter().filter(|_| dialect == Dialect::Helm4));
        let rank = |piece: &Piece| {
            (order.clone().position(|kind| kind == piece.kind).unwrap_or(usize::MAX), piece.kind.clone())
        };
        output.manifests.sort_by_cached_key(rank);
        output.hooks.sort_by_cached_key(rank);
        Ok(output)
    }

    fn add(&mut self, path: &Arc<str>, text: &str, heads: &Heads) -> Result<()> {
        let digest = Sha256::digest(text).into();
        let (known, mut value) = (lock(&heads.0).get(&digest).cloned(), None);
        // The document is not quoted, since a template may have put a secret in it.
        let read = || head_of(value.insert(through_json::read(text).map_err(|error| error.in_line(text))?));
        let (kind, events) = known.map_or_else(read, Ok)?;
        lock(&heads.0).insert(digest, (kind.clone(), events.clone()));
        let each = || events.iter().flat_map(|events| events.split(',')).map(str::trim);
        let is_test = each().any(|event| event.starts_with("test"));
        let piece = Piece { path: path.clone(), text: text.into(), kind, is_test, value };
        match each().find(|event| EVENTS.split(' ').all(|known| known != *event)) {
            Some(event) => {
                self.warnings.push(format!("{path} is left out, since `{event}` is no event of a hook"))
            }
            None if events.is_some() => self.hooks.push(piece),
            None => self.manifests.push(piece),
        }
        Ok(())
    }

    /// Its objects, as Helm would apply them: the CRDs of `crds/`, the manifests, and the hooks.
    pub fn documents(&self, with_crds: bool) -> Vec<Document> {
        let inside = |path: &str| path.split_once('/').map_or("", |(_, inside)| inside).to_owned();
        let mut documents = Vec::new();
        for (chart, file) in self.crds.iter().filter(|_| with_crds) {
            let source = inside(&format!("{chart}/{}", file.name));
            documents.extend(
                file.documents().iter().map(|one| Document { source: source.clone(), ..one.clone() }),
            );
        }
        for Piece { path, text, value, .. } in self.manifests.iter().chain(&self.hooks) {
            // The line break that follows it counts if it ends in a block scalar.
            let may_grow = text.contains(['|', '>']);
            let (source, text) = (inside(path), format!("{text}\n"));
            documents.extend(match may_grow && ends_in_block_scalar(&text) {
                true => object::split_file(&source, &text),
                false => object::of_text(&source, &text, value.as_ref()),
            });
        }
        documents
    }

    /// The paths and texts that `helm template` prints before its hooks, and those of the hooks.
    fn printed(&self, flags: &Flags) -> [Vec<(String, String)>; 2] {
        let entry = |path: String, text: &str| (path.clone(), format!("---\n# Source: {path}\n{text}\n"));
        let of_piece = |piece: &Piece| entry(piece.path.to_string(), &piece.text);
        let crds = self.crds.iter().filter(|_| flags.include_crds);
        let crds = crds.map(|(chart, file)| {
            entry(format!("{chart}/{}", file.name), &String::from_utf8_lossy(&file.content))
        });
        let hooks = self.hooks.iter().filter(|hook| !(flags.no_hooks || flags.skip_tests && hook.is_test));
        [crds.chain(self.manifests.iter().map(of_piece)).collect(), hooks.map(of_piece).collect()]
    }

    /// What `helm template` prints.
    pub fn text(&self, flags: &Flags, dialect: Dialect) -> Result<String> {
        let [manifests, hooks] =
            self.printed(flags).map(|all| String::from_iter(all.into_iter().map(|(_, text)| text)));
        let text = format!("{}\n{hooks}", manifests.trim());
        if flags.show_only.is_empty() {
            return Ok(text);
        }
        let mut shown = String::new();
        for wanted in &flags.show_only {
            let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
            let is_wanted = |text: &&str| {
                let path = lazy_regex::regex_captures!("# Source: [^/]+/(.+)", text);
                path.zip(glob::Pattern::new(wanted).ok())
                    .is_some_and(|((_, path), pattern)| pattern.matches_with(path, options))
            };
            let before = shown.len();
            shown.extend(
                split(&text, dialect).into_iter().filter(is_wanted).map(|text| format!("---\n{text}\n")),
            );
            if shown.len() == before {
                return Err(Diagnostic::new(format!("the chart renders nothing from `{wanted}`")));
            }
        }
        Ok(shown)
    }

    /// What `helm template --output-dir` writes.
    pub fn files(&self, flags: &Flags) -> BTreeMap<String, String> {
        let mut files = BTreeMap::<String, String>::new();
        self.printed(flags)
            .into_iter()
            .flatten()
            .for_each(|(path, text)| *files.entry(path).or_default() += &text);
        files
    }
}

/// May say yes in vain: it looks only for a line above the last that could start one, and is indented less.
fn ends_in_block_scalar(text: &str) -> bool {
    let mut least = usize::MAX;
    text.lines().rev().filter(|line| !line.trim().is_empty()).any(|line| {
        let indent = line.len() - line.trim_start_matches(' ').len();
        let is_outer = indent < least;
        least = least.min(indent);
        is_outer && line.contains(['|', '>'])
    })
}

/// Cuts at each `---` that starts a line, and takes the white space around it away.
fn split(text: &str, dialect: Dialect) -> Vec<&str> {
    const SPACE: [char; 5] = [' ', '\t', '\n', '\r', '\x0c'];
    let text = if dialect == Dialect::Helm4 { text.trim_start() } else { text.trim() };
    let mut rest = text.strip_prefix("---").map_or(text, |rest| rest.trim_start_matches(SPACE));
    let mut parts = Vec::new();
    while let Some((part, after)) = rest.split_once("\n---") {
        parts.push(part.trim_end_matches(SPACE));
        rest = after.trim_start_matches(SPACE);
    }
    parts.push(rest);
    match dialect {
        Dialect::Helm4 => parts.into_iter().map(str::trim_start).filter(|part| !part.is_empty()).collect(),
        _ => parts.into_iter().filter(|part| !part.is_empty()).map(str::trim).collect(),
    }
}
