//! What a stack once deployed and no longer declares.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::Veto;
use crate::cluster::inventory::INVENTORY_LABEL;
use crate::cluster::records::STACK_LABEL;
use crate::cluster::{Cluster, Route};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::fetch::cache::digest;
use crate::helm::Status;
use crate::model::{Project, Release, ReleaseId, StateFile};
use crate::object::text;
use crate::paths;
use crate::release::Listing;
use crate::services::Services;
use crate::value::Value;
use crate::yaml::Node;

/// What marks the releases of a stack. Every copy of the project gives the same mark.
pub fn stack_label(name: &str, environment: &str, entry: &Path) -> String {
    let entry = paths::in_checkout(entry);
    digest(format!("{name}\0{environment}\0{}", entry.display()).as_bytes())[..40].into()
}

/// Why a run cannot tell what is no longer declared, if it cannot.
pub fn why_unknown(project: &Project, has_selector: bool) -> Option<Diagnostic> {
    let skipped = project.left_out.first().map(ToString::to_string);
    let why = has_selector.then(|| "a selector is in force".into()).or(skipped)?;
    Some(Diagnostic::new(format!("cannot tell which releases are orphans: {why}")))
}

/// A generator that failed, or a folder that moved, must not pass for a decision to remove what it declared.
pub fn veto(project: &Project) -> Option<Veto> {
    let whole = project.releases.is_empty().then(|| "the project".into());
    project.empty_inputs.first().cloned().or(whole).map(Veto::EmptyInput)
}

/// A release or manifest set that carries a stack's label.
struct Marked {
    id: ReleaseId,
    is_manifest_set: bool,
    created: String,
}

/// A cluster that the project uses.
struct Place<'a> {
    cluster: Arc<Cluster>,
    /// One whose releases reach that cluster.
    file: &'a Arc<StateFile>,
    releases: Vec<&'a Release>,
}

/// The latest first. Each is made up from its name and place.
pub fn find(
    project: &Project,
    services: &Services,
    listing: &Listing,
    stack: &str,
) -> Result<Vec<Arc<Release>>> {
    let mut places = BTreeMap::<_, Place>::new();
    let of_releases =
        project.releases.iter().map(|release| (Route::from(&**release), &release.file, Some(&**release)));
    for (route, file, release) in
        of_releases.chain(project.files.iter().map(|file| (Route::from(&**file), file, None)))
    {
        let reach = |cluster: Arc<Cluster>| cluster.check_reachable().map(|()| cluster);
        let cluster = match services.clusters.get(route.clone()).and_then(reach) {
            Err(_) if release.is_none() && !project.releases.is_empty() => continue,
            cluster => cluster?,
        };
        let key = (route.context, cluster.key().to_owned());
        let place = places.entry(key).or_insert(Place { cluster, file, releases: vec![] });
        place.releases.extend(release);
    }
    // By UID, since two contexts may lead to one cluster.
    let (mut found, mut declared) = (BTreeMap::new(), BTreeSet::new());
    for ((context, _), Place { cluster, file, releases }) in &places {
        let own: BTreeSet<_> = releases
            .iter()
            .map(|one| (cluster.namespace_of(one), &*one.id.name, one.is_manifest_set()))
            .collect();
        let namespaces = releases.iter().map(|one| &*one.id.namespace).chain([""]).collect();
        for (uid, marked) in marked(cluster, context, &namespaces, listing, stack)? {
            if own.contains(&(&marked.id.namespace, &marked.id.name, marked.is_manifest_set)) {
                declared.insert(uid);
            } else {
                found.insert(uid, (marked, *file));
            }
        }
    }
    found.retain(|uid, _| !declared.contains(uid));
    let mut orphans = Vec::from_iter(found.into_values());
    orphans.sort_by_key(|(orphan, _)| (Reverse(orphan.created.clone()), orphan.id.clone()));
    orphans.into_iter().map(|(orphan, file)| as_release(orphan, file)).collect()
}

/// By UID: everywhere, or failing that in `namespaces`.
fn marked(
    cluster: &Cluster,
    context: &str,
    namespaces: &BTreeSet<&str>,
    listing: &Listing,
    stack: &str,
) -> Result<BTreeMap<String, Marked>> {
    let selector = format!("{INVENTORY_LABEL},{STACK_LABEL}={stack}");
    let everywhere = cluster.list_metadata("configmaps", None, &selector)?;
    let (sees_all, mut inventories, mut marked) =
        (everywhere.is_some(), everywhere.unwrap_or_default(), BTreeMap::new());
    let mut add = |uid: &str, namespace: &str, name: &str, created: &str, is_manifest_set| {
        let id = ReleaseId { context: context.into(), namespace: namespace.into(), name: name.into() };
        marked.insert(uid.to_owned(), Marked { id, is_manifest_set, created: created.into() });
    };
    for namespace in
        namespaces.iter().map(|name| if name.is_empty() { cluster.default_namespace() } else { name })
    {
        for one in listing.summaries(cluster, namespace)?.unwrap_or_default().values() {
            if one.stack.as_deref() == Some(stack) && one.status != Status::Uninstalled {
                add(&one.uid, &one.namespace, &one.name, &one.created, false);
            }
        }
        if !sees_all {
            inventories
                .extend(cluster.list_metadata("configmaps", Some(namespace), &selector)?.unwrap_or_default());
        }
    }
    for metadata in inventories.iter().map(|stored| &stored["metadata"]) {
        let name = metadata["labels"][INVENTORY_LABEL].as_str().unwrap_or_default();
        add(
            text(metadata, "/uid"),
            text(metadata, "/namespace"),
            name,
            text(metadata, "/creationTimestamp"),
            true,
        );
    }
    Ok(marked)
}

fn as_release(Marked { id, is_manifest_set, .. }: Marked, file: &Arc<StateFile>) -> Result<Arc<Release>> {
    let place = Span::named("--prune");
    let mut spec = Node::new(Value::map([("name", id.name.as_str()), ("chart", "unknown")]), &place);
    if is_manifest_set {
        spec.insert(Release::MANIFESTS_KEY, Node::new(Value::empty_map(), &place));
    }
    Ok(Arc::new(Release { id, ..Release::new(spec, Arc::clone(file))? }))
}
