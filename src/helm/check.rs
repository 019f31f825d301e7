//! Refuses settings that contradict each other or that this helm lacks, before anything is written.

use std::path::{Component, Path};

use super::arguments::Settings;
use crate::diagnostic::{Diagnostic, Span};
use crate::log;

impl Settings<'_> {
    pub fn problems(self) -> Vec<Diagnostic> {
        [self.bad_words(), self.contradictions(), self.missing_features(), self.unsupported()].concat()
    }

    /// Says which settings have no effect.
    pub fn warn(self) {
        let (own, tracked) = (&self.release.spec, self.tracks_readiness());
        let warn = |message: &str, place: &Span| log::warn(&Diagnostic::new(message).at(place));
        if self.release.number("waitRetries").is_some_and(|retries| retries != 0) {
            warn("`waitRetries` has no effect: Helm has no such flag", self.place("waitRetries"));
        }
        if tracked && own.flag("trackLogs").unwrap_or(self.flags.track_logs) {
            warn(
                "`trackLogs` has no effect: rrun shows logs only of containers that fail",
                own.span_of("trackLogs"),
            );
        }
        if tracked && self.release.number("helmStuckGrace").is_some_and(|seconds| seconds > 0) {
            warn("`helmStuckGrace` has no effect: helm runs until its timeout", self.place("helmStuckGrace"));
        }
        if tracked && own.flag("trackFailOnError") == Some(false) {
            let message =
                "`trackFailOnError: false` has no effect: a release that does not become ready fails";
            warn(message, own.span_of("trackFailOnError"));
        }
    }

    /// Where a setting is written, or else the release.
    pub fn place(&self, key: &str) -> &Span {
        self.release.settings(key).get(key).map_or(self.release.span(), |node| &node.span)
    }

    pub fn bad_name(self) -> Option<Diagnostic> {
        let name = &self.release.id.name;
        let message = || format!("a release's name cannot begin with `-`, as `{name}` does");
        name.starts_with('-').then(|| Diagnostic::new(message()).at(self.release.span()))
    }

    pub fn name_that_helm_refuses(self) -> Option<Diagnostic> {
        let name = &self.release.id.name;
        let is_label = |part: &str| {
            let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
            !part.is_empty() && part.trim_matches('-') == part && part.chars().all(is_allowed)
        };
        (name.len() > 53 || !name.split('.').all(is_label)).then(|| {
            Diagnostic::new(format!("Helm does not take `{name}` as a release's name"))
                .at(self.release.span())
                .help("use at most 53 lower-case letters and digits, with `-` or `.` between them")
        })
    }

    fn bad_words(self) -> Vec<Diagnostic> {
        let mut problems = Vec::from_iter(self.bad_name().or_else(|| self.name_that_helm_refuses()));
        let choices = [
            ("cascade", &self.flags.cascade, ["background", "foreground", "orphan"]),
            ("serverSide", &self.flags.server_side, ["true", "false", "auto"]),
            ("trackMode", &self.flags.track_mode, ["helm", "helm-legacy", "kubedog"]),
        ];
        for (key, flag, known) in choices {
            if let Some(word) = self.choice(key, flag).filter(|word| !known.contains(word)) {
                let message = format!("`{key}` must be one of {}, but is `{word}`", known.join(", "));
                problems.push(Diagnostic::new(message).at(self.place(key)).suggest(word, known));
            }
        }
        for node in self.release.spec.items_of("unitTests") {
            let path = Path::new(node.as_text().unwrap_or_default());
            if path.components().any(|part| matches!(part, Component::RootDir | Component::ParentDir)) {
                problems
                    .push(Diagnostic::new("a path in `unitTests` must stay inside the chart").at(&node.span));
            }
        }
        problems
    }

    fn contradictions(self) -> Vec<Diagnostic> {
        let server_side = self.choice("serverSide", &self.flags.server_side);
        let pairs = [
            ("force", "forceConflicts", self.on("forceConflicts")),
            ("atomic", "rollbackOnFailure", self.on("rollbackOnFailure")),
            ("force", "serverSide", server_side == Some("true")),
            ("forceConflicts", "serverSide", server_side == Some("false")),
        ];
        let clashes = pairs.into_iter().filter(|(key, _, other_set)| self.on(key) && *other_set);
        let refuse = |(key, other, _)| {
            Diagnostic::new(format!("`{key}` and `{other}` contradict each other"))
                .at(self.place(key))
                .related(self.place(other), format!("`{other}` is set here"))
                .help("keep one of them; a release can turn off a setting of `helmDefaults`")
        };
        clashes.map(refuse).collect()
    }

    fn missing_features(self) -> Vec<Diagnostic> {
        let version = self.version;
        let needs = [
            ("forceConflicts", self.on("forceConflicts"), version.is_4(), "Helm 4"),
            (
                "rollbackOnFailure",
                self.on("rollbackOnFailure"),
                version.is_4(),
                "Helm 4 (Helm 3 has `atomic`)",
            ),
            (
                "serverSide",
                self.choice("serverSide", &self.flags.server_side).is_some(),
                version.is_4(),
                "Helm 4",
            ),
            ("recreatePods", self.on("recreatePods"), !version.is_4(), "Helm 3"),
            ("takeOwnership", self.takes_ownership(), version.since_3(17), "Helm 3.17 or later"),
            ("skipSchemaValidation", self.skips_schema(), version.since_3(16), "Helm 3.16 or later"),
            ("syncReleaseLabels", self.labels_release(), version.since_3(13), "Helm 3.13 or later"),
        ];
        let missing = needs.into_iter().filter(|(_, wanted, present, _)| *wanted && !present);
        let refuse = |(key, _, _, helm)| {
            Diagnostic::new(format!(
                "`{key}` needs {helm}, and this is Helm {}.{}",
                version.major, version.minor
            ))
            .at(self.place(key))
            .help("remove it, or choose another helm with `helmBinary` or --helm-binary")
        };
        missing.map(refuse).collect()
    }

    fn unsupported(self) -> Vec<Diagnostic> {
        const FILTER: &str = "rrun waits for all of a release's objects; wait for some in a `postsync` hook";
        let (own, tracked) = (&self.release.spec, self.tracks_readiness());
        let keys = [
            ("adopt", true, "Helm has no such flag; `takeOwnership: true` takes over existing objects"),
            ("trackKinds", tracked, FILTER),
            ("skipKinds", tracked, FILTER),
            ("trackResources", tracked, FILTER),
        ];
        let used = keys.into_iter().filter(|(key, applies, _)| *applies && !own.items_of(key).is_empty());
        used.map(|(key, _, help)| {
            Diagnostic::new(format!("`{key}` is not supported")).at(own.span_of(key)).help(help)
        })
        .collect()
    }
}
