//! A script's say in rendered objects: `patch` edits or drops them, and `policy` refuses them.

use serde_json::Value as Json;

use super::Scripted;
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::model::Release;
use crate::object::{Document, ObjectId};
use crate::value::Value;

impl Scripted {
    pub fn has_patches(&self, release: &Release) -> bool {
        self.patches.of(release).next().is_some()
    }

    pub fn has_policies(&self, release: &Release) -> bool {
        self.policies.of(release).next().is_some()
    }

    /// `None` if no patch changes anything.
    pub fn patched(&self, release: &Release, documents: &[Document]) -> Result<Option<Vec<Document>>> {
        let (mut patched, mut differs) = (Vec::new(), false);
        for document in documents {
            let patch = |object: Option<Json>, function: &usize| match object {
                Some(object) => self.functions[function].patch(&object, release),
                None => Ok(None),
            };
            let concerning = |error: Diagnostic| {
                error.note(format!("while patching {}", ObjectId::of(&document.object, "")))
            };
            let result = self
                .patches
                .of(release)
                .try_fold(Some(document.readable()?.clone()), patch)
                .map_err(concerning)?;
            let is_same =
                result.as_ref().is_some_and(|object| Value::from(object) == Value::from(&*document.object));
            differs |= !is_same;
            patched.extend(result.map(|object| {
                if is_same { document.clone() } else { Document::new(&document.source, object) }
            }));
        }
        Ok(differs.then_some(patched))
    }

    /// Reports every refusal, not only the first. Helm's tests are not deployed, so they are not asked about.
    pub fn check_policies(&self, release: &Release, documents: &[Document]) -> Result<()> {
        const MAX_REPORTED: usize = 20;
        let mut refusals = Vec::new();
        for function in self.policies.of(release).map(|function| &self.functions[function]) {
            for document in documents.iter().filter(|document| !document.is_test()) {
                let title = format!("a policy refuses {}", ObjectId::of(&document.object, ""));
                let refusal = function.check(document.readable()?, release).err();
                refusals.extend(refusal.map(|error| {
                    error
                        .about(&title)
                        .related(release.span(), "in this release")
                        .with_kind(ErrorKind::Refused)
                }));
            }
        }
        Diagnostic::all(refusals.into_iter().take(MAX_REPORTED))
    }
}
