//! The arguments that depend on what is deployed: rendering as an upgrade would, recovery and rollback.

use super::{Arguments, Settings, flags_where};
use crate::helm::{ClusterAccess, Preview, Target, UpgradeOptions};
use crate::object::Kind;
use crate::value::parse_go_bool;

/// Flags among the user's own that bear on what is rendered.
const RENDERING_FLAGS: &[&str] =
    &["--set", "--values", "-f", "--post-renderer", "--enable-dns", "--skip-schema-validation"];

/// Those that count only where there is no cluster.
const OFFLINE_FLAGS: &[&str] = &["--kube-version", "--api-versions", "-a", "--is-upgrade"];

/// What an upgrade takes over from the deployed revision.
#[derive(Clone, Copy, PartialEq)]
pub enum Reuse {
    /// Its values, and its chart's defaults.
    Values,
    /// Its values, over the new chart's defaults.
    AfterReset,
    IfNoneGiven,
}

/// What helm waits for, beside hooks.
#[derive(Clone, Copy, Default)]
pub struct Waits {
    pub objects: bool,
    pub jobs: bool,
    pub custom_resources: bool,
}

impl Waits {
    pub fn includes(self, kind: &Kind) -> bool {
        self.objects
            && if kind.is_built_in() { self.jobs || kind.name != "Job" } else { self.custom_resources }
    }
}

impl Settings<'_> {
    pub fn waits(self) -> Waits {
        let mut args = Arguments::default();
        self.waiting(&mut args);
        let words: Vec<_> = args.0.into_iter().map(|(word, _)| word).chain(self.users_words()).collect();
        let mode = words
            .iter()
            .rev()
            .find_map(|word| word.strip_prefix("--wait").filter(|rest| !rest.starts_with('-')));
        Waits {
            objects: self.is_atomic() || mode.is_some_and(|mode| !matches!(mode, "=false" | "=hookOnly")),
            jobs: words.iter().any(|word| word == "--wait-for-jobs"),
            custom_resources: self.version.is_4() && mode != Some("=legacy"),
        }
    }

    pub fn preview(self, target: &Target, preview: &Preview, post_renderer: Option<&str>) -> Arguments {
        if preview.access == ClusterAccess::Offline {
            let mut args = self.any_template(target);
            args.switch("include-crds", preview.include_crds);
            self.post_renderer(&mut args, post_renderer);
            args.switch("validate", self.flags.validate);
            args.verbatim(with_flags(self.extra_words(), &[RENDERING_FLAGS, OFFLINE_FLAGS].concat()));
            return args;
        }
        let mut args = Arguments::new(["template", &self.release.id.name, &target.chart.to_string_lossy()]);
        self.destination(&mut args);
        args.switch("include-crds", preview.include_crds);
        args.switch("is-upgrade", preview.is_upgrade);
        args.values("dry-run", (preview.access != ClusterAccess::Capabilities).then_some("server"));
        if preview.access == ClusterAccess::Full {
            args.switch("validate", !self.version.is_4());
            args.switch("disable-openapi-validation", true);
            // Or helm would refuse the chart's own CRDs, which belong to no release.
            args.switch("take-ownership", self.version.since_3(17));
        } else {
            args.values("kube-version", preview.kube_version);
            // One argument may take 128 KiB, which a cluster with thousands of CRDs would pass.
            args.values("api-versions", preview.api_versions.chunks(200).map(|some| some.join(",")));
        }
        self.post_renderer(&mut args, post_renderer);
        args.verbatim(with_flags(self.sync_words(), RENDERING_FLAGS));
        self.rendering(&mut args, target);
        args.verbatim(with_flags(self.extra_words(), RENDERING_FLAGS));
        args
    }

    pub fn preview_upgrade(self, target: &Target, post_renderer: Option<&str>) -> Arguments {
        let mut args = Arguments::new(["upgrade", &self.release.id.name, &target.chart.to_string_lossy()]);
        self.destination(&mut args);
        args.switch(if self.version.since_3(13) { "dry-run=server" } else { "dry-run" }, true);
        args.switch("disable-openapi-validation", true);
        args.switch("take-ownership", self.version.since_3(17));
        args.switch("reset-values", self.reuse().is_none());
        args.switch("reuse-values", self.reuse() == Some(Reuse::Values));
        args.switch("reset-then-reuse-values", self.reuse() == Some(Reuse::AfterReset));
        self.post_renderer(&mut args, post_renderer);
        args.verbatim(with_flags(self.sync_words(), RENDERING_FLAGS));
        self.rendering(&mut args, target);
        args.verbatim(with_flags(self.extra_words(), RENDERING_FLAGS));
        args.value("output", "json");
        args
    }

    pub fn roll_back(self, revision: u32, with_hooks: bool) -> Arguments {
        let mut args = Arguments::new(["rollback", &self.release.id.name, &revision.to_string()]);
        self.destination(&mut args);
        if with_hooks {
            self.waiting(&mut args);
        }
        // As helm's own rollback on failure does.
        args.ensure_wait(with_hooks && self.is_atomic());
        args.switch(if self.version.is_4() { "force-replace" } else { "force" }, self.on("force"));
        args.switch("force-conflicts", self.forces_conflicts());
        args.values("server-side", self.server_side());
        args.switch("no-hooks", !with_hooks);
        args.value("history-max", self.release.number("historyMax").unwrap_or(10));
        args
    }

    pub fn record(self, revision: Option<u32>) -> Arguments {
        let mut args = self.on_release("status");
        args.values("revision", revision.map(|number| number.to_string()));
        args.value("output", "json");
        args
    }

    fn users_words(self) -> Vec<String> {
        [self.sync_words(), self.extra_words()].concat()
    }

    /// Whether a program, or a file that rrun does not read, has a say in the manifests.
    pub fn has_untracked_inputs(self) -> bool {
        self.post_renders() || !with_flags(self.users_words(), &["--set-file", "--values", "-f"]).is_empty()
    }

    pub fn post_renders(self) -> bool {
        self.choice("postRenderer", &self.flags.post_renderer).is_some()
            || !with_flags(self.users_words(), &["--post-renderer"]).is_empty()
    }

    /// By helm's own ranking of the flags, of which the user's come last.
    pub fn reuse(self) -> Option<Reuse> {
        let words = [vec![format!("--{}", self.values_flag())], self.users_words()].concat();
        let is_on = |flag: &str| {
            let last = words.iter().rev().find_map(|word| {
                word.strip_prefix(flag).filter(|rest| rest.is_empty() || rest.starts_with('='))
            });
            last.is_some_and(|rest| rest.is_empty() || parse_go_bool(&rest[1..]) == Some(true))
        };
        match ["--reset-values", "--reuse-values", "--reset-then-reuse-values"].map(is_on) {
            [true, ..] => None,
            [_, true, _] => Some(Reuse::Values),
            [.., true] => Some(Reuse::AfterReset),
            _ => Some(Reuse::IfNoneGiven),
        }
    }

    fn has_switch(self, name: &str) -> bool {
        self.users_words().iter().any(|word| matches!(word.strip_prefix(name), Some("" | "=true")))
    }

    pub fn adopts_objects(self) -> bool {
        self.takes_ownership() || self.has_switch("--take-ownership")
    }

    pub fn replaces_objects(self) -> bool {
        self.on("force") || self.has_switch("--force") || self.has_switch("--force-replace")
    }

    pub fn forces_conflicts(self) -> bool {
        self.on("forceConflicts") || self.has_switch("--force-conflicts")
    }

    /// Whether helm itself rolls back or uninstalls a revision that fails.
    pub fn is_atomic(self) -> bool {
        self.on("atomic")
            || self.on("rollbackOnFailure")
            || !with_flags(self.users_words(), &["--atomic", "--rollback-on-failure"]).is_empty()
    }

    /// Whether helm deletes the new objects of an upgrade that times out.
    pub fn cleans_up(self) -> bool {
        self.on("cleanupOnFail") || self.has_switch("--cleanup-on-fail")
    }

    /// Whether the user's own arguments keep helm from writing.
    pub fn is_dry_run(self) -> bool {
        let is_on = |word: &String| {
            word.strip_prefix("--dry-run").is_some_and(|mode| !matches!(mode, "=false" | "=none"))
        };
        self.users_words().iter().any(is_on)
    }

    /// Whether nothing tells Helm 4 to apply on the client's side.
    pub fn may_apply_server_side(self) -> bool {
        self.server_side() != Some("false")
    }

    /// rrun's own `--no-hooks` only keeps them out of the output.
    pub fn skips_hooks(self) -> bool {
        self.users_words().iter().any(|word| word == "--no-hooks")
    }

    pub fn skips_crds(self) -> bool {
        self.flags.skip_crds
            || self.by_default("skipCRDs")
            || self.users_words().iter().any(|word| word == "--skip-crds")
    }
}

/// The flags that start like one of `names`, each with its value.
fn with_flags(words: Vec<String>, names: &[&str]) -> Vec<String> {
    flags_where(words, |flag| names.iter().any(|name| flag.starts_with(name)))
}

impl Arguments {
    fn ensure_wait(&mut self, on: bool) {
        self.switch(
            "wait",
            on && self.0.iter().all(|(word, _)| word != "--wait" && !word.starts_with("--wait=")),
        );
    }

    /// For the arguments of an upgrade.
    pub fn adapt(&mut self, options: &UpgradeOptions) {
        const ONLY_FOR_UPGRADES: [&str; 6] = [
            "--install",
            "--reset-",
            "--reuse-values",
            "--history-max",
            "--cleanup-on-fail",
            "--recreate-pods",
        ];
        for (flag, on) in [
            ("disable-openapi-validation", options.skip_openapi),
            ("force-conflicts", options.force_conflicts),
            ("no-hooks", options.no_hooks),
        ] {
            self.switch(flag, on && self.0.iter().all(|(word, _)| word.strip_prefix("--") != Some(flag)));
        }
        self.0.retain(|(word, _)| !(options.keep_namespace && word == "--create-namespace"));
        if options.not_atomic {
            self.0.retain(|(word, _)| {
                !word.starts_with("--atomic") && !word.starts_with("--rollback-on-failure")
            });
            // Those flags imply it.
            self.ensure_wait(true);
        }
        if options.as_install {
            self.0.retain(|(word, _)| {
                !ONLY_FOR_UPGRADES.iter().any(|flag| word.starts_with(flag)) && word != "--server-side=auto"
            });
            self.0[0].0 = "install".into();
            self.switch("replace", true);
        }
    }

    /// The words that do not depend on where the project is checked out.
    pub fn portable_words(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .map(|(word, _)| word.as_str())
            .filter(|word| !word.starts_with("--values=") && *word != "--debug")
    }
}
