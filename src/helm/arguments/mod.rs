//! Builds helm's argument lists. Nothing here reads a file or starts a process.

mod preview;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

pub use preview::{Reuse, Waits};

use super::assignments::{self, Word};
use super::{Flags, Target, Version, Workload};
use crate::diagnostic::Result;
use crate::model::{ConnectionFlags, Release, helm_words};
use crate::process::{Command, Handle};

/// Labels that Helm keeps for itself on a release's record.
const RESERVED_LABELS: &[&str] = &["name", "owner", "status", "version", "createdAt", "modifiedAt"];

#[derive(Default)]
pub struct Arguments(Vec<Word>, Workload, Handle);

impl Arguments {
    fn new<const N: usize>(words: [&str; N]) -> Self {
        Self(words.map(|word| (word.into(), None)).into(), Workload::default(), Handle::default())
    }

    pub fn with(self, work: Workload) -> Self {
        Self(self.0, work, self.2)
    }

    pub fn followed_by(self, handle: &Handle) -> Self {
        Self(self.0, self.1, handle.clone())
    }

    pub fn deadline(&self) -> std::time::Duration {
        self.1.deadline(&self.0)
    }

    fn switch(&mut self, name: &str, on: bool) {
        self.0.extend(on.then(|| (format!("--{name}"), None)));
    }

    /// One word, so that no value can pass for a flag.
    pub fn value(&mut self, name: &str, value: impl Display) {
        self.0.push((format!("--{name}={value}"), None));
    }

    /// The flag once for each value that is not empty.
    fn values(&mut self, name: &str, values: impl IntoIterator<Item = impl AsRef<str>>) {
        for value in values.into_iter().filter(|value| !value.as_ref().is_empty()) {
            self.value(name, value.as_ref());
        }
    }

    fn timeout(&mut self, seconds: Option<i64>) {
        self.values("timeout", seconds.filter(|seconds| *seconds != 0).map(|seconds| format!("{seconds}s")));
    }

    pub fn verbatim(&mut self, words: impl IntoIterator<Item = String>) {
        self.0.extend(words.into_iter().map(|word| (word, None)));
    }

    pub fn attach(&mut self, prefix: &str, content: Arc<str>) {
        self.0.push((prefix.into(), Some(content)));
    }

    /// As helm gets them.
    pub fn words(&self) -> Vec<Word> {
        assignments::without_text(&self.0)
    }

    pub fn add_to(&self, mut command: Command) -> Result<Command> {
        for (word, content) in self.words() {
            let path = content.as_ref().map(|content| command.attach(content.as_bytes())).transpose()?;
            command = command.arg(format!("{word}{}", path.unwrap_or_default()));
        }
        Ok(command.handle(self.2.clone()))
    }

    #[cfg(test)]
    pub fn shown(&self) -> Vec<String> {
        let show = |(word, content): &(String, Option<Arc<str>>)| {
            content.as_ref().map_or(word.clone(), |content| format!("{word}<{content}>"))
        };
        self.0.iter().map(show).collect()
    }
}

/// What decides a release's arguments.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub release: &'a Release,
    pub flags: &'a Flags,
    pub(super) version: Version,
}

impl<'a> Settings<'a> {
    pub fn upgrade(self, target: &Target, post_renderer: Option<&str>) -> Arguments {
        let Self { release, flags, version } = self;
        let mut args =
            Arguments::new(["upgrade", "--install", &release.id.name, &target.chart.to_string_lossy()]);
        self.destination(&mut args);
        self.waiting(&mut args);
        args.switch(if version.is_4() { "force-replace" } else { "force" }, self.on("force"));
        args.switch("force-conflicts", self.on("forceConflicts"));
        args.values("server-side", self.server_side());
        args.switch("recreate-pods", self.on("recreatePods"));
        let roll_back = self.on("atomic") || self.on("rollbackOnFailure");
        args.switch(if version.is_4() { "rollback-on-failure" } else { "atomic" }, roll_back);
        args.switch("cleanup-on-fail", self.on("cleanupOnFail"));
        args.switch("create-namespace", release.flag("createNamespace").unwrap_or(true));
        args.switch("disable-openapi-validation", self.on("disableOpenAPIValidation"));
        args.switch("take-ownership", self.takes_ownership());
        if self.labels_release() {
            let own = release.labels.iter().filter(|(key, _)| !RESERVED_LABELS.contains(&key.as_str()));
            args.values("labels", own.map(|(key, value)| format!("{key}={value}")));
        }
        args.values("description", given(&flags.description).or(release.spec.text("description")));
        args.switch("skip-crds", target.skip_crds || flags.skip_crds || self.by_default("skipCRDs"));
        args.switch(self.values_flag(), true);
        args.value("history-max", release.number("historyMax").unwrap_or(10));
        self.post_renderer(&mut args, post_renderer);
        args.verbatim(self.sync_words());
        self.rendering(&mut args, target);
        self.extra(&mut args);
        args
    }

    pub fn template(self, target: &Target, post_renderer: Option<&str>, dir: Option<&Path>) -> Arguments {
        let flags = self.flags;
        let mut args = self.any_template(target);
        self.post_renderer(&mut args, post_renderer);
        args.values("show-only", &flags.show_only);
        args.values("output-dir", dir.map(Path::to_string_lossy));
        args.switch("validate", flags.validate);
        args.switch("include-crds", flags.include_crds && !target.skip_crds);
        args.switch("no-hooks", flags.no_hooks);
        args.switch("skip-tests", flags.skip_tests);
        self.extra(&mut args);
        args
    }

    pub fn lint(self, target: &Target) -> Arguments {
        let mut args = Arguments::new(["lint", &target.chart.to_string_lossy()]);
        args.values("namespace", [&self.release.id.namespace]);
        args.switch("skip-schema-validation", self.skips_schema());
        target.values.add_to(&mut args, self.flags);
        self.extra(&mut args);
        args
    }

    pub fn unittest(self, target: &Target) -> Arguments {
        let mut args = Arguments::new(["unittest", &target.chart.to_string_lossy()]);
        args.values("namespace", [&self.release.id.namespace]);
        target.values.add_to(&mut args, self.flags);
        args.switch("failfast", self.flags.fail_fast);
        // Helm 4 takes `--color` for itself.
        args.switch("color", self.flags.color && !self.version.is_4());
        args.switch("debugPlugin", self.flags.debug_plugin);
        for path in self.release.spec.texts("unitTests") {
            let lower = path.to_lowercase();
            let is_folder =
                !(path.contains(['*', '?', '[']) || lower.ends_with(".yaml") || lower.ends_with(".yml"));
            args.value(
                "file",
                if is_folder { format!("{}/*_test.yaml", path.trim_end_matches('/')) } else { path },
            );
        }
        self.extra(&mut args);
        args
    }

    pub fn uninstall(self, force_wait: bool, no_hooks: bool) -> Arguments {
        let Self { release, flags, .. } = self;
        let mut args = self.on_release("uninstall");
        args.switch("no-hooks", no_hooks);
        args.values("cascade", self.choice("cascade", &flags.cascade));
        if force_wait || release.spec.flag("deleteWait").unwrap_or(flags.delete_wait || self.on("deleteWait"))
        {
            args.switch("wait", true);
            let own = release.spec.number("deleteTimeout");
            args.timeout(own.or(seconds(flags.delete_timeout)).or(release.number("deleteTimeout")));
        }
        self.extra(&mut args);
        args
    }

    pub fn status(self) -> Arguments {
        let mut args = self.on_release("status");
        self.extra(&mut args);
        args
    }

    pub fn test(self) -> Arguments {
        let mut args = self.on_release("test");
        args.switch("logs", self.flags.logs);
        args.timeout(self.timeout());
        self.extra(&mut args);
        args
    }

    pub fn on(self, key: &str) -> bool {
        self.release.flag(key) == Some(true)
    }

    /// The release's text, or else the command line's, or else that of `helmDefaults`.
    pub fn choice(self, key: &str, flag: &'a Option<String>) -> Option<&'a str> {
        self.release.spec.text(key).or(given(flag)).or(self.release.text(key))
    }

    pub fn tracks_readiness(self) -> bool {
        self.choice("trackMode", &self.flags.track_mode) == Some("kubedog")
    }

    pub fn takes_ownership(self) -> bool {
        self.flags.take_ownership || self.on("takeOwnership")
    }

    pub fn labels_release(self) -> bool {
        self.flags.sync_release_labels || self.on("syncReleaseLabels")
    }

    pub fn skips_schema(self) -> bool {
        self.flags.skip_schema_validation || self.on("skipSchemaValidation")
    }

    fn values_flag(self) -> &'static str {
        let reuses = !self.flags.reset_values && (self.flags.reuse_values || self.on("reuseValues"));
        if reuses { "reuse-values" } else { "reset-values" }
    }

    fn by_default(self, key: &str) -> bool {
        self.release.file.spec.get("helmDefaults").and_then(|defaults| defaults.flag(key)) == Some(true)
    }

    fn timeout(self) -> Option<i64> {
        seconds(self.flags.timeout).or(self.release.number("timeout"))
    }

    /// Helm 4 replaces only on the client's side, and forces conflicts only on the server's.
    fn server_side(self) -> Option<&'a str> {
        match self.choice("serverSide", &self.flags.server_side) {
            _ if !self.version.is_4() => None,
            None | Some("auto") if self.on("force") => Some("false"),
            None if self.on("forceConflicts") => Some("true"),
            chosen => chosen,
        }
    }

    fn on_release(self, command: &str) -> Arguments {
        let mut args = Arguments::new([command, &self.release.id.name]);
        self.destination(&mut args);
        args
    }

    fn destination(self, args: &mut Arguments) {
        args.values("kube-context", [&self.release.id.context]);
        args.values("namespace", [&self.release.id.namespace]);
    }

    fn waiting(self, args: &mut Arguments) {
        let Self { release, flags, version } = self;
        let tracked = self.tracks_readiness();
        let legacy = version.is_4() && self.choice("trackMode", &flags.track_mode) == Some("helm-legacy");
        args.switch(if legacy { "wait=legacy" } else { "wait" }, tracked || flags.wait || self.on("wait"));
        args.switch("wait-for-jobs", tracked || flags.wait_for_jobs || self.on("waitForJobs"));
        if !tracked {
            return args.timeout(self.timeout());
        }
        // Helm has one limit for its hooks and for readiness.
        args.timeout(
            self.timeout().max(release.spec.number("trackTimeout").or(seconds(flags.track_timeout))),
        );
        args.values("qps", release.spec.text("kubedogQPS"));
        args.values("burst-limit", release.spec.text("kubedogBurst"));
    }

    fn post_renderer(self, args: &mut Arguments, post_renderer: Option<&str>) {
        let Some(post_renderer) = post_renderer else { return };
        args.value("post-renderer", post_renderer);
        let key = "postRendererArgs";
        let choices = [
            self.release.spec.texts(key),
            self.flags.post_renderer_args.clone(),
            self.release.settings(key).texts(key),
        ];
        args.values(
            "post-renderer-args",
            choices.into_iter().find(|words| !words.is_empty()).unwrap_or_default(),
        );
    }

    fn rendering(self, args: &mut Arguments, target: &Target) {
        args.switch("enable-dns", self.on("enableDNS"));
        args.switch("skip-schema-validation", self.skips_schema());
        target.values.add_to(args, self.flags);
    }

    fn any_template(self, target: &Target) -> Arguments {
        let (own, file) = (&self.release.spec, &self.release.file.spec);
        let mut args = Arguments::new(["template", &self.release.id.name, &target.chart.to_string_lossy()]);
        self.destination(&mut args);
        let versions = if own.items_of("apiVersions").is_empty() { file } else { own };
        args.values("api-versions", versions.texts("apiVersions"));
        let version =
            given(&self.flags.kube_version).or(own.text("kubeVersion")).or(file.text("kubeVersion"));
        args.values("kube-version", version);
        args.verbatim(self.passed_on(&self.flags.template_args, "templateArgs"));
        self.rendering(&mut args, target);
        args
    }

    /// The words of a flag such as `--sync-args`, or else those of its key in `helmDefaults`.
    fn passed_on(self, flag: &Option<String>, key: &str) -> Vec<String> {
        let defaults =
            self.release.file.spec.get("helmDefaults").map(|defaults| defaults.texts(key).join(" "));
        helm_words(given(flag).or(defaults.as_deref()).unwrap_or_default())
    }

    fn extra_words(self) -> Vec<String> {
        let given = helm_words(given(&self.flags.args).unwrap_or_default());
        without_connection([given, self.passed_on(&None, "args")].concat())
    }

    fn sync_words(self) -> Vec<String> {
        without_connection(self.passed_on(&self.flags.sync_args, "syncArgs"))
    }

    fn extra(self, args: &mut Arguments) {
        args.switch("debug", self.flags.debug);
        args.verbatim(self.extra_words());
    }
}

/// The connection flags have gone into the release's destination, from which every command of helm gets them.
fn without_connection(words: Vec<String>) -> Vec<String> {
    ConnectionFlags::split_off(words, Path::new("")).1
}

fn given(flag: &Option<String>) -> Option<&str> {
    flag.as_deref().filter(|text| !text.is_empty())
}

fn seconds(flag: Option<u32>) -> Option<i64> {
    flag.filter(|seconds| *seconds > 0).map(i64::from)
}

/// The flags that are wanted, each with its value.
fn flags_where(mut words: Vec<String>, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let mut keep = false;
    words.retain(|word| {
        if word.starts_with('-') {
            keep = is_wanted(word);
        }
        keep
    });
    words
}
