//! What a stack once deployed and no longer declares.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use super::Deployed;
use crate::cluster::inventory::INVENTORY_LABEL;
use crate::cluster::records::STACK_LABEL;
use crate::cluster::{Cluster, Target};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::execute::world::namespace_of;
use crate::execute::{Outcome, Run};
use crate::fetch::cache::digest;
use crate::model::{Release, ReleaseId};
use crate::object::{self, text};
use crate::value::Value;
use crate::yaml::Node;
use crate::{log, paths};

const HELM_MARKS: [&str; 2] = ["meta.helm.sh/release-name", "meta.helm.sh/release-namespace"];

pub struct Orphan {
    /// Made up from its name and place.
    pub release: Release,
    created: String,
}

/// What marks the releases of a stack. The entry file counts from the top of its git checkout, or else from
/// the working directory, so that every copy of the project gives the same mark.
pub fn stack_label(name: &str, environment: &str, entry: &Path) -> String {
    let checkout = entry.ancestors().find(|folder| folder.join(".git").exists());
    let entry = paths::relative(entry, checkout.unwrap_or(paths::working_dir()));
    digest(format!("{name}\0{environment}\0{}", entry.display()).as_bytes())[..40].into()
}

impl Run {
    /// Why this run cannot tell what is no longer declared, if it cannot.
    pub fn blind_spot(&self) -> Option<Diagnostic> {
        let skipped = self
            .project
            .left_out
            .first()
            .map(|file| format!("{} is left out of this run", paths::show(&file.path)));
        let why = self.settings.has_selector.then(|| "a selector is in force".into()).or(skipped)?;
        Some(Diagnostic::new(format!("cannot tell which releases are orphans: {why}")))
    }

    /// The latest first. With no stack, nothing is an orphan.
    pub fn orphans(&self) -> Result<Vec<Orphan>> {
        let Some(stack) = &self.settings.stack else { return Ok(vec![]) };
        if !self.services.helms.keeps_records_in_secrets() {
            log::warn(
                &Diagnostic::new("orphans are found only where Helm keeps its records in Secrets")
                    .note("HELM_DRIVER is set"),
            );
        }
        let mut places = BTreeMap::<&str, BTreeSet<&str>>::new();
        for release in &self.project.releases {
            places.entry(&release.id.context).or_default().insert(&release.id.namespace);
        }
        self.project
            .files
            .iter()
            .for_each(|file| _ = places.entry(file.kube_context()).or_default().insert(""));
        // By UID, since two contexts may lead to one cluster.
        let (mut found, mut declared) = (BTreeMap::new(), BTreeSet::new());
        for (context, namespaces) in places {
            let is_used = self.project.releases.is_empty()
                || self.project.releases.iter().any(|release| release.id.context == context);
            let cluster = match self
                .services
                .clusters
                .get(context)
                .and_then(|cluster| cluster.check_reachable().map(|()| cluster))
            {
                Err(_) if !is_used => continue,
                cluster => cluster?,
            };
            let own = self.project.releases.iter().filter(|release| release.id.context == context);
            let own: BTreeSet<_> = own
                .map(|release| {
                    (namespace_of(release, Some(&cluster)), &*release.id.name, release.is_manifests())
                })
                .collect();
            for (uid, orphan) in self.marked(&cluster, context, &namespaces, stack)? {
                let ReleaseId { namespace, name, .. } = &orphan.release.id;
                if own.contains(&(namespace, name, orphan.release.is_manifests())) {
                    declared.insert(uid);
                } else {
                    found.insert(uid, orphan);
                }
            }
        }
        let mut orphans: Vec<_> =
            found.into_iter().filter(|(uid, _)| !declared.contains(uid)).map(|(_, orphan)| orphan).collect();
        orphans.sort_by_key(|orphan| (Reverse(orphan.created.clone()), orphan.release.id.clone()));
        Ok(orphans)
    }

    /// The releases and inventories with the stack's mark, by UID: everywhere, or failing that in `namespaces`.
    fn marked(
        &self,
        cluster: &Cluster,
        context: &str,
        namespaces: &BTreeSet<&str>,
        stack: &str,
    ) -> Result<BTreeMap<String, Orphan>> {
        let selector = format!("{INVENTORY_LABEL},{STACK_LABEL}={stack}");
        let mut inventories = cluster.list_metadata("configmaps", None, &selector)?;
        let (sees_all, mut marked) = (inventories.is_some(), BTreeMap::new());
        let id = |namespace: &str, name: &str| ReleaseId {
            context: context.into(),
            namespace: namespace.into(),
            name: name.into(),
        };
        for namespace in
            namespaces.iter().map(|name| if name.is_empty() { cluster.default_namespace() } else { name })
        {
            let listed =
                self.listing(cluster, namespace)?.map(|(summaries, _)| summaries).unwrap_or_default();
            for summary in listed
                .values()
                .filter(|one| one.stack.as_deref() == Some(stack) && one.status != "uninstalled")
            {
                if !marked.contains_key(&summary.uid) {
                    marked.insert(
                        summary.uid.clone(),
                        self.orphan(id(&summary.namespace, &summary.name), &summary.created, false)?,
                    );
                }
            }
            if !sees_all {
                inventories.get_or_insert_default().extend(
                    cluster.list_metadata("configmaps", Some(namespace), &selector)?.unwrap_or_default(),
                );
            }
        }
        for stored in inventories.unwrap_or_default() {
            let id = id(
                text(&stored, "/metadata/namespace"),
                stored["metadata"]["labels"][INVENTORY_LABEL].as_str().unwrap_or_default(),
            );
            marked.insert(
                text(&stored, "/metadata/uid").into(),
                self.orphan(id, text(&stored, "/metadata/creationTimestamp"), true)?,
            );
        }
        Ok(marked)
    }

    fn orphan(&self, id: ReleaseId, created: &str, is_manifests: bool) -> Result<Orphan> {
        let file = self.project.files.last().ok_or_else(|| Diagnostic::new("the project has no file"))?;
        let mut spec = Node::new(
            Value::map([("name", id.name.as_str()), ("chart", "unknown")]),
            &Span::named("--prune"),
        );
        if is_manifests {
            spec.insert(Release::MANIFESTS_KEY, Node::new(Value::empty_map(), &Span::named("--prune")));
        }
        Ok(Orphan {
            release: Release { id, ..Release::new(spec, Arc::clone(file))? },
            created: created.into(),
        })
    }

    pub fn warn_before_pruning(&self, orphan: &Orphan) -> Result<()> {
        let deployed = if orphan.release.is_manifests() { None } else { self.deployed(&orphan.release)? };
        let documents = deployed
            .as_ref()
            .map(Deployed::record)
            .transpose()?
            .map(|record| record.documents())
            .unwrap_or_default();
        self.warn_of_lost_crds(
            &orphan.release,
            documents.iter().filter(|one| one.is_managed()).map(|one| &one.object),
        );
        Ok(())
    }

    /// Helm deletes all that a record lists, so what another release or a `manifests()` node has taken over is
    /// struck from it first.
    fn let_go_of_adopted(&self, release: &Release) -> Result<()> {
        let (Some(cluster), Some(deployed)) = (self.cluster_of(release)?, self.deployed(release)?) else {
            return Ok(());
        };
        let documents: Vec<_> = deployed
            .record()?
            .documents()
            .into_iter()
            .filter(|one| one.is_managed() && !object::name(&one.object).is_empty())
            .collect();
        let (namespace, mut own) = (&release.id.namespace, String::new());
        let mut has_adopted = false;
        for document in &documents {
            let target = Target::of(&document.object, namespace);
            let live = cluster.find(&target)?.unwrap_or_default();
            let owner = HELM_MARKS.map(|key| object::annotation(&live, key));
            let by_node = object::items(&live, "/metadata/managedFields")
                .iter()
                .any(|entry| text(entry, "/manager").starts_with("rrun/"));
            let by_release = owner[0].is_some() && owner != [Some(&*release.id.name), Some(namespace)];
            if by_node && !by_release {
                // With these, the node would never delete it.
                cluster.merge_patch(
                    &target,
                    &json!({"metadata": {"annotations": {HELM_MARKS[0]: null, HELM_MARKS[1]: null}}}),
                )?;
            }
            has_adopted |= by_node || by_release;
            own.extend((!by_node && !by_release).then(|| format!("---\n{}\n", document.text)));
        }
        if has_adopted { deployed.edit(&json!({"manifest": own})) } else { Ok(()) }
    }

    pub fn prune(&self, Orphan { release, .. }: &Orphan) -> Result<Outcome> {
        if release.is_manifests() {
            self.remove_manifests(release)?;
        } else {
            self.let_go_of_adopted(release)?;
            self.uninstall_safely(release, false)?;
        }
        Ok(Outcome::Changed("pruned".into()))
    }
}
