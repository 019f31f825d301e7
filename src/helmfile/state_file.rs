//! What the command line changes in a helmfile, and in the files that it names.

use super::Options;
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::model::{Selector, StateFile};
use crate::redact;
use crate::yaml::Node;

pub fn apply_flags(spec: &mut Node, options: &Options) -> Result<()> {
    for forced in &options.forced {
        let clashes = spec.text(forced.key).is_some_and(|own| own != forced.value);
        if clashes && !forced.key.ends_with("Binary") {
            let message = format!("{} contradicts the file's top-level `{}`", forced.flag, forced.key);
            return Err(Diagnostic::new(message).at(spec.span_of(forced.key)).help("keep one of them"));
        }
        let value = Node::new(forced.value.as_str(), &Span::named(forced.flag));
        if forced.key == "kubeContext" {
            // From there it reaches `.Release.KubeContext` in the releases' own fields.
            let mut defaults = spec.get("helmDefaults").unwrap_or(&value).clone();
            defaults.insert(forced.key, value.clone());
            spec.insert("helmDefaults", defaults);
        }
        spec.insert(forced.key, value);
    }
    Ok(())
}

pub fn register_passwords(spec: &Node) {
    for repository in spec.items_of("repositories") {
        redact::register_url_passwords(repository.text("url").unwrap_or_default());
        redact::register(repository.text("password").unwrap_or_default());
    }
}

/// The selectors for an entry's files, or `None` if the command line's rule all of them out.
pub fn selectors_of(entry: &Node, parent: &StateFile, given: &[Selector]) -> Result<Option<Vec<Selector>>> {
    let own = entry.items_of("selectors").iter().map(Selector::of_entry).collect::<Result<Vec<_>>>()?;
    let asks_to_inherit = entry.flag("selectorsInherited") == Some(true);
    if asks_to_inherit && !own.is_empty() {
        return Err(Diagnostic::new("an entry cannot have both `selectors` and `selectorsInherited: true`"));
    }
    let only_on_request = std::env::var("HELMFILE_EXPERIMENTAL")
        .is_ok_and(|features| features == "true" || features.contains("explicit-selector-inheritance"));
    if asks_to_inherit || (entry.get("selectors").is_none() && !only_on_request) {
        return Ok(Some(parent.selectors.clone()));
    }
    let all_contradict = given.iter().all(|given| own.iter().all(|own| own.contradicts(given)));
    Ok((given.is_empty() || own.is_empty() || !all_contradict).then_some(own))
}
