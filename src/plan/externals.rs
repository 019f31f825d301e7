//! Finds the clusters in which a project's external releases are looked for.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Item;
use crate::model::{External, Need, Project, Release};

/// One for each context in which something among `items` needs it. One that nothing needs stays as it is declared.
pub fn placed(project: &Project, items: &[Item]) -> Vec<External> {
    let mut placed = Vec::new();
    for external in &project.externals {
        let mut contexts = BTreeSet::new();
        for item in items.iter().filter(|item| !external.names_context && is_for(external, item)) {
            for need in item.needs().iter().filter(|need| external.is_named_by(need)) {
                let context = need.context.as_deref().unwrap_or(item.context());
                placed.extend(contexts.insert(context).then(|| external.in_context(context, item.file())));
            }
        }
        placed.extend(contexts.is_empty().then(|| external.clone()));
    }
    placed.into_iter().map(|external| after_its_declaration(external, project)).collect()
}

/// Like all that a script declares, it is for that script and for the files nested in it.
pub fn is_for(external: &External, item: &Item) -> bool {
    external.scope.contains(&item.file().scope)
}

/// A project that loads several teams may deploy the release itself. It is then checked once that is done.
fn after_its_declaration(external: External, project: &Project) -> External {
    let Some(declared) = project.releases.iter().find(|release| release.id == external.release.id) else {
        return external;
    };
    let (id, span) = (declared.declared_id(), external.release.span().clone());
    let need = Need {
        text: id.to_string(),
        context: Some(id.context),
        namespace: Some(id.namespace),
        name: id.name,
        span,
    };
    External {
        release: Arc::new(Release { needs: vec![need], ..Release::clone(&external.release) }),
        ..external
    }
}
