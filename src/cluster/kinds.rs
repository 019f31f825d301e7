//! Kinds of object: how users spell them, and where the server keeps them.

use crate::diagnostic::{Diagnostic, Result};

#[derive(Clone, Debug, Default)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub singular: String,
    pub short_names: Vec<String>,
    pub namespaced: bool,
}

impl Resource {
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub fn version(&self) -> &str {
        self.api_version.rsplit('/').next().unwrap_or_default()
    }

    fn names(&self) -> [&str; 3] {
        [&self.kind, &self.plural, &self.singular]
    }

    /// Such a kind wins over another of the same name. Other `k8s.io` groups, with longer names, are add-ons.
    fn is_built_in(&self) -> bool {
        let group = self.group();
        !group.trim_end_matches(".k8s.io").trim_end_matches(".authorization").contains('.')
    }

    /// The path of all objects, or of those in `namespace` if the kind has namespaces.
    pub fn collection_path(&self, namespace: Option<&str>) -> Result<String> {
        collection_path(&self.api_version, namespace.filter(|_| self.namespaced), &self.plural)
    }

    pub fn object_path(&self, namespace: &str, name: &str) -> Result<String> {
        Ok(format!("{}/{}", self.collection_path(Some(namespace))?, segment("name", name)?))
    }

    /// An object of this kind, for messages.
    pub fn describe(&self, namespace: &str, name: &str) -> String {
        match self.namespaced {
            true => format!("{} `{namespace}/{name}`", self.kind),
            false => format!("{} `{name}`", self.kind),
        }
    }
}

/// The path of a kind's objects in one namespace, or in all.
pub fn collection_path(api_version: &str, namespace: Option<&str>, plural: &str) -> Result<String> {
    let mut path = version_path(api_version)?;
    if let Some(namespace) = namespace {
        path = format!("{path}/namespaces/{}", segment("namespace", namespace)?);
    }
    Ok(format!("{path}/{}", segment("kind", plural)?))
}

pub fn version_path(api_version: &str) -> Result<String> {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
    };
    match api_version.split_once('/') {
        None if is_part(api_version) => Ok(format!("/api/{api_version}")),
        Some((group, version)) if is_part(group) && is_part(version) => Ok(format!("/apis/{api_version}")),
        _ => Err(Diagnostic::new(format!("`{api_version}` is not an apiVersion"))
            .help("write it as `v1` or `apps/v1`")),
    }
}

/// `text` as one step of a path.
pub fn segment(what: &str, text: &str) -> Result<String> {
    if text.is_empty() {
        return Err(Diagnostic::new(format!("the {what} is empty")));
    }
    if matches!(text, "." | "..") || text.contains(['/', '%']) {
        return Err(Diagnostic::new(format!("`{text}` cannot be a {what}"))
            .note("Kubernetes allows no `/` or `%` in one, and neither `.` nor `..`"));
    }
    Ok(url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20"))
}

/// The resource that `name`, `name.group` or `name.version.group` means. `resources` are in the server's order.
pub fn find<'a>(resources: &'a [Resource], spelling: &str) -> Result<Option<&'a Resource>> {
    let spelling = spelling.to_lowercase();
    let (name, qualifier) =
        spelling.split_once('.').map_or((&*spelling, None), |(name, rest)| (name, Some(rest)));
    let in_group = |resource: &Resource, exactly: bool| match qualifier {
        None => true,
        Some(group) if exactly => {
            group == resource.group() || group == format!("{}.{}", resource.version(), resource.group())
        }
        Some(start) => resource.group().starts_with(&format!("{start}.")),
    };
    let is_named = |resource: &Resource, in_full: bool| match in_full {
        true => resource.names().iter().any(|known| !name.is_empty() && known.eq_ignore_ascii_case(name)),
        false => resource.short_names.iter().any(|short| short == name),
    };
    for (exactly, in_full) in [(true, true), (true, false), (false, true), (false, false)] {
        let mut found: Vec<_> = resources
            .iter()
            .filter(|resource| in_group(resource, exactly) && is_named(resource, in_full))
            .collect();
        found.dedup_by(|a, b| a.group() == b.group() && a.kind == b.kind);
        match found[..] {
            [] => {}
            [only] => return Ok(Some(only)),
            [first, ..] if first.is_built_in() => return Ok(Some(first)),
            _ => {
                let choices: Vec<_> =
                    found.iter().map(|one| format!("`{}.{}`", one.kind, one.group())).collect();
                return Err(Diagnostic::new(format!("`{name}` names more than one kind"))
                    .help(format!("write {}", choices.join(" or "))));
            }
        }
    }
    Ok(None)
}

/// Adds what the user may have meant by `spelling`.
pub fn suggest(error: Diagnostic, resources: &[Resource], spelling: &str) -> Diagnostic {
    let Some((_, kind)) = spelling.rsplit_once('/') else {
        let spellings = resources.iter().flat_map(|resource| {
            resource.names().map(|name| match resource.group() {
                group if spelling.contains('.') && !group.is_empty() => format!("{name}.{group}"),
                _ => name.to_owned(),
            })
        });
        return error.suggest(spelling, spellings);
    };
    let full = |resource: &Resource| format!("{}/{}", resource.api_version, resource.kind);
    let close = crate::diagnostic::closest(kind, resources.iter().map(|resource| &resource.kind));
    match resources.iter().find(|resource| Some(&resource.kind) == close) {
        Some(resource) => error.help(format!("did you mean `{}`?", full(resource))),
        None => error,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resources() -> Vec<Resource> {
        let rows = [
            ("v1", "ConfigMap", "cm"),
            ("v1", "Service", "svc"),
            ("apps/v1", "Deployment", "deploy"),
            ("serving.knative.dev/v1", "Service", "ksvc"),
            ("cert-manager.io/v2", "Certificate", "cert"),
            ("cert-manager.io/v1", "Certificate", "cert"),
            ("gateway.networking.k8s.io/v1", "Gateway", "gtw"),
            ("networking.istio.io/v1", "Gateway", "gw"),
        ];
        let resource = |(api_version, kind, short): (&str, &str, &str)| Resource {
            api_version: api_version.into(),
            kind: kind.into(),
            plural: kind.to_lowercase() + "s",
            singular: String::new(),
            short_names: vec![short.into()],
            namespaced: true,
        };
        rows.map(resource).into()
    }

    #[test]
    fn kinds_are_written_as_for_kubectl() {
        let cases = [
            ("ConfigMap", "v1"),
            ("configmaps", "v1"),
            ("cm", "v1"),
            ("configmaps.v1.", "v1"),
            ("service", "v1"),
            ("deployments.apps", "apps/v1"),
            ("Service.serving", "serving.knative.dev/v1"),
            ("Certificate.cert-manager.io", "cert-manager.io/v2"),
            ("certificates.v1.cert-manager.io", "cert-manager.io/v1"),
        ];
        for (spelling, expected) in cases {
            assert_eq!(find(&resources(), spelling).unwrap().unwrap().api_version, expected, "{spelling}");
        }
        assert!(find(&resources(), "").unwrap().is_none());
    }

    #[test]
    fn a_name_that_two_add_ons_share_is_refused() {
        let error = find(&resources(), "Gateway").unwrap_err().to_string();
        assert!(
            error.contains("`Gateway.gateway.networking.k8s.io` or `Gateway.networking.istio.io`"),
            "{error}"
        );
    }

    #[test]
    fn a_slip_gets_a_suggestion() {
        let cases = [
            ("ConfgMap", "ConfigMap"),
            ("deployments.app", "deployments.apps"),
            ("v1/Deployment", "apps/v1/Deployment"),
        ];
        for (typo, meant) in cases {
            let error = suggest(Diagnostic::new(""), &resources(), typo).to_string();
            assert!(error.contains(&format!("did you mean `{meant}`?")), "{error}");
        }
    }

    #[test]
    fn names_cannot_change_the_path() {
        let maps = &resources()[0];
        assert_eq!(maps.object_path("a", "b?c #d").unwrap(), "/api/v1/namespaces/a/configmaps/b%3Fc%20%23d");
        for bad in ["", ".", "..", "a/b", "a%2Fb"] {
            assert!(maps.object_path("a", bad).is_err() && maps.object_path(bad, "a").is_err(), "{bad}");
        }
        for bad in ["", "../v1", "a/b/c", "v1?x", "apps/"] {
            assert!(version_path(bad).is_err(), "{bad}");
        }
    }
}
