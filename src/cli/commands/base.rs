//! `diff` against a base. A second rrun loads the base, so that a project finds its own files wherever it looks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::cli::flags::Global;
use crate::cli::session::{Request, Session, no_match};
use crate::cli::{Exit, output};
use crate::diagnostic::{Diagnostic, Result};
use crate::diff::{self, Block};
use crate::git::WorkTree;
use crate::plan::Purpose;
use crate::process::{Command, scratch};
use crate::review::base::{self, Compared};
use crate::review::markdown::{self, Comment};
use crate::review::side::{Depth, Side};
use crate::run::Run;
use crate::{execute, log, paths, redact};

#[derive(clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("any_base").multiple(true))]
pub struct Base {
    /// Compare with this git revision, and use no cluster
    #[arg(long = "base", value_name = "REV", group = "any_base")]
    revision: Option<String>,
    /// Compare with this environment, and use no cluster
    #[arg(long = "base-environment", value_name = "NAME", group = "any_base")]
    base_environment: Option<String>,
    /// Compare with this helmfile or script, and use no cluster
    #[arg(long = "base-file", value_name = "FILE", group = "any_base")]
    base_file: Option<String>,
    /// With a base, compare merged values instead of objects, without fetching charts or running hooks
    #[arg(long, requires = "any_base")]
    skip_charts: bool,
    /// A [`Handover`], in the rrun that loads the base.
    #[arg(long, hide = true)]
    as_base: Option<String>,
}

/// What the two processes share, so that the clock and random numbers make no difference.
#[derive(Serialize, Deserialize)]
struct Handover {
    now: Timestamp,
    seed: [u8; 32],
    /// For the digests of what is hidden.
    salt: [u8; 16],
    working_dir: PathBuf,
    /// The root of the work tree, and that of the base's checkout.
    roots: Option<[PathBuf; 2]>,
}

#[derive(Serialize, Deserialize)]
struct Answer {
    side: Side,
    secrets: Vec<[String; 2]>,
}

impl Base {
    pub fn is_given(&self) -> bool {
        self.revision.is_some() || self.base_environment.is_some() || self.base_file.is_some()
    }

    pub fn compare(
        &self,
        global: &Global,
        request: Request,
        is_markdown: bool,
        exit: impl Fn(bool) -> Exit,
    ) -> Result<Exit> {
        if request.changes.needs_cluster() || request.helm.validate {
            return Err(Diagnostic::new(
                "--live, --prune and --validate need a cluster, and a comparison with a base uses none",
            ));
        } else if global.file.as_deref() == Some("-") {
            return Err(Diagnostic::new("a helmfile from stdin has no base").help("give -f the file's path"));
        }
        if let Some(handover) = &self.as_base {
            let handover =
                serde_json::from_str(handover).map_err(|error| Diagnostic::new(error.to_string()))?;
            return self.answer(global, request, &handover).map_err(|error| error.about("in the base"));
        }
        let session = Session::start(global)?;
        let mut handover = Handover {
            now: Timestamp::now(),
            seed: rand::random(),
            salt: rand::random(),
            working_dir: paths::working_dir().into(),
            roots: None,
        };
        // One after the other, since both sides' `prepare` hooks may write the same files.
        let base = self.load(&mut handover)?;
        let keep_going = request.scheduling.keep_going;
        let (run, own, failed) = self.side(&session, global, request, &handover, keep_going)?;
        let compared = base::compare(&base, &own);
        if compared.is_empty() && !global.allow_no_matching_release {
            log::error(&no_match(global, &run));
            return Ok(Exit::NoMatch);
        }
        self.print(&run, global, &compared, is_markdown)?;
        failed.map(|()| exit(compared.iter().any(|one| one.verdict.changes_something())))
    }

    fn side(
        &self,
        session: &Session,
        global: &Global,
        request: Request,
        handover: &Handover,
        keep_going: bool,
    ) -> Result<(Arc<Run>, Side, Result<()>)> {
        let (clock, seed) = (Some(handover.now), Some(handover.seed));
        let run =
            session.plan(Request { purpose: Purpose::Read, is_offline: true, clock, seed, ..request })?;
        let gather = || {
            execute::side(
                &run,
                global.environment(),
                Depth { skip_charts: self.skip_charts, now: handover.now },
                keep_going,
            )
        };
        let (mut side, failed) =
            if self.skip_charts { gather() } else { execute::with_prepare_hooks(&run, gather) }?;
        if !run.settings.diff.show_secrets {
            side.entries.iter_mut().for_each(|entry| entry.conceal(&hex::encode(handover.salt)));
        }
        Ok((run, side, failed))
    }

    /// Runs the same command line in the base.
    fn load(&self, handover: &mut Handover) -> Result<Side> {
        let (folder, mut dir) = (scratch::folder()?, paths::working_dir().to_owned());
        if let Some(revision) = &self.revision {
            let tree =
                WorkTree::around(&dir).map_err(|error| error.about("--base needs a git repository"))?;
            let checkout = folder
                .path()
                .canonicalize()
                .unwrap_or(folder.path().into())
                .join(tree.root.file_name().unwrap_or("root".as_ref()));
            tree.check_out(&tree.commit_of(revision)?, &checkout)?;
            link_neighbours(&tree.root, &checkout);
            dir = paths::join(&checkout, paths::relative(&dir, &tree.root));
            std::fs::create_dir_all(&dir).map_err(|error| Diagnostic::io("create", &dir, &error))?;
            handover.roots = Some([tree.root, checkout]);
        }
        let rrun =
            std::env::current_exe().map_err(|error| Diagnostic::io("find", "rrun".as_ref(), &error))?;
        let mut command = Command::new(rrun)
            .arg(format!("--as-base={}", serde_json::json!(handover)))
            .args(std::env::args_os().skip(1));
        command = if log::enabled(log::Level::Debug) { command } else { command.arg("--log-level=error") };
        let command = if self.revision.is_some() { command.env("PWD", &dir) } else { command };
        // Such as GITHUB_WORKSPACE, through which the base would read the work tree's files.
        let moved = std::env::vars_os()
            .filter(|(name, _)| !["HOME", "PWD"].iter().any(|own| name == own))
            .filter_map(|(name, value)| {
                let committed = handover.in_checkout(value.as_ref());
                (committed != value && committed.exists()).then(|| (name, Some(committed.into())))
            });
        let command = command.envs(moved.collect());
        let said = command.dir(&dir).show_stderr().output()?;
        crate::process::stop_if_interrupted()?;
        let mut text = said.stdout_text();
        if let Some([root, checkout]) = &handover.roots {
            text = text.replace(&*checkout.to_string_lossy(), &root.to_string_lossy());
        }
        let Answer { side, secrets } = serde_json::from_str(&text).ok().filter(|_| said.success()).ok_or_else(|| {
            let error = Diagnostic::new(format!("cannot load the base, {}", self.description(|name| format!("`{name}`"))));
            let note = self.revision.as_ref().map(|_| "a revision has only the files that are committed in it");
            note.into_iter().fold(error, Diagnostic::note).help("if its entry file or environment has another name, give that with --base-file or --base-environment")
        })?;
        secrets.iter().for_each(|[key, secret]| redact::register_under(key, secret));
        for entry in &side.entries {
            entry.error.iter().for_each(|error| {
                log::warn(&Diagnostic::new(format!("{} cannot be rendered in the base: {error}", entry.id)))
            });
        }
        Ok(side)
    }

    /// In the rrun that loads the base.
    fn answer(&self, global: &Global, mut request: Request, handover: &Handover) -> Result<Exit> {
        let mut global = global.clone();
        global.sandbox = false;
        global.environment = self.base_environment.clone().or(global.environment);
        if let Some(name) = &self.base_file {
            let is_script = crate::model::is_script(name);
            (global.script, global.file) =
                (is_script.then(|| name.into()), (!is_script).then(|| name.clone()));
        }
        global.script = global.script.map(|path| handover.in_checkout(&path));
        global.file = global.file.map(|name| handover.in_checkout(name.as_ref()).to_string_lossy().into());
        for path in
            global.state_values_file.iter_mut().chain(&mut request.helm.values).chain(&mut global.kubeconfig)
        {
            *path = handover.committed_or_own(path);
        }
        global.helm_binary = global.helm_binary.map(|name| match name.contains('/') {
            true => handover.committed_or_own(name.as_ref()).to_string_lossy().into(),
            false => name,
        });
        let (_, side, _) = self.side(&Session::start(&global)?, &global, request, handover, true)?;
        output::print_verbatim(&serde_json::json!(Answer { side, secrets: redact::all() }).to_string())?;
        Ok(Exit::Success)
    }

    /// "`main` in the environment `staging`".
    fn description(&self, quote: impl Fn(&str) -> String) -> String {
        let parts = [
            ("", &self.base_file),
            ("the environment ", &self.base_environment),
            ("the revision ", &self.revision),
        ];
        parts
            .into_iter()
            .filter_map(|(what, name)| Some(format!("{what}{}", quote(name.as_ref()?))))
            .join(" in ")
    }

    fn print(&self, run: &Run, global: &Global, compared: &[Compared], is_markdown: bool) -> Result<()> {
        let blocks = compared.iter().map(|Compared { entry, verdict }| {
            let release = entry.index.and_then(|index| run.plan.items[index].release());
            let (name, title) = match &*entry.kind {
                "release" | "manifests" => {
                    (entry.id.to_string(), Block::release_title(&entry.id, &entry.chart))
                }
                "project" => (entry.id.name.clone(), "the project's own hooks".into()),
                kind => (
                    format!("{kind} {}", entry.id.name),
                    Block::with_context(format!("{kind}={}", entry.id.name), &entry.id.context),
                ),
            };
            let options = release.map_or_else(
                || Ok(run.settings.diff.clone()),
                |release| run.settings.diff.for_release(release),
            )?;
            Ok(Block { name, title, verdict, options })
        });
        let blocks = blocks.collect::<Result<Vec<_>>>()?;
        let tally = diff::tally(blocks.iter().map(|block| block.verdict), 0);
        if !is_markdown {
            for Block { name, verdict, .. } in
                blocks.iter().filter(|block| !block.verdict.changes_something())
            {
                verdict.caveat.iter().for_each(|caveat| log::info(format!("[{name}] {caveat}")));
            }
            return super::diff::print(&blocks, &tally);
        }
        let row = |Block { name, verdict, .. }: &Block| {
            [
                name.clone(),
                verdict.verb.word().into(),
                [&verdict.reason].into_iter().chain(&verdict.caveat).join("; "),
                String::new(),
            ]
        };
        let heading = format!(
            "Changes to {}, compared with {}",
            markdown::code(global.environment()),
            self.description(markdown::code)
        );
        output::print_verbatim(
            &Comment {
                heading,
                tally,
                warnings: &[],
                rows: blocks.iter().map(row).collect(),
                blocks: &blocks,
            }
            .render(),
        )
    }
}

impl Handover {
    fn in_checkout(&self, path: &Path) -> PathBuf {
        let inside = |[root, checkout]: &[PathBuf; 2]| {
            Some(paths::join(checkout, path.canonicalize().ok()?.strip_prefix(root).ok()?))
        };
        self.roots.as_ref().filter(|_| path.is_absolute()).and_then(inside).unwrap_or_else(|| path.into())
    }

    /// For a file that a flag names, which need not be in git.
    fn committed_or_own(&self, path: &Path) -> PathBuf {
        let (committed, own) = (self.in_checkout(path), self.working_dir.join(path));
        if !committed.exists() && own.exists() { own } else { committed }
    }
}

/// A project may name `../charts`, which is in another repository. Both sides then use the same files.
fn link_neighbours(root: &Path, checkout: &Path) {
    for neighbour in std::fs::read_dir(paths::parent(root)).into_iter().flatten().flatten() {
        let _ = std::os::unix::fs::symlink(neighbour.path(), checkout.with_file_name(neighbour.file_name()));
    }
}
