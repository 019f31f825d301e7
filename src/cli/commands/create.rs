//! `create`: a new project, or a script beside a helmfile.

use std::path::PathBuf;

use crate::cli::Exit;
use crate::cli::flags::{Global, HELMFILES};
use crate::diagnostic::{Diagnostic, Result};
use crate::{disk, log, paths};

const NEW_PROJECT: &[(&str, &str)] = &[
    ("helmfile.yaml", include_str!("scaffold/new/helmfile.yaml")),
    ("environments/default.yaml", "greeting: Hello\n"),
    ("environments/production.yaml", "greeting: Good day\n"),
    ("values/hello.yaml.gotmpl", "greeting: {{ .Values.greeting }}\n"),
    ("charts/hello/Chart.yaml", "apiVersion: v2\nname: hello\nversion: 0.1.0\n"),
    ("charts/hello/templates/greeting.yaml", include_str!("scaffold/new/greeting.yaml")),
    ("rrun.yaml", "entry: deploy.rhai\n"),
    ("deploy.rhai", include_str!("scaffold/new/deploy.rhai")),
    ("deploy_test.rhai", include_str!("scaffold/new/deploy_test.rhai.in")),
];
const SCRIPT: &str = include_str!("scaffold/beside/deploy.rhai.in");
const SCRIPT_TEST: &str = include_str!("scaffold/beside/deploy_test.rhai.in");

#[derive(clap::Args)]
pub struct Create {
    /// The project's folder [default: .]
    name: Option<PathBuf>,
    /// The project's folder, as an alternative to NAME
    #[arg(short, long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// Overwrite existing files, except a helmfile
    #[arg(long)]
    force: bool,
}

impl Create {
    pub fn run(self, global: &Global) -> Result<Exit> {
        if global.script.is_some() {
            return Err(Diagnostic::new("`create` takes a folder, and names the script deploy.rhai"));
        }
        let dir = paths::absolute(self.output_dir.or(self.name).unwrap_or_default());
        let files = match helmfile_in(&dir, global)? {
            Some(helmfile) => {
                let quoted = |text: &str| serde_json::Value::from(text).to_string();
                vec![
                    ("deploy.rhai", SCRIPT.replace("HELMFILE", &quoted(&helmfile))),
                    ("deploy_test.rhai", SCRIPT_TEST.replace("ENVIRONMENT", &quoted(global.environment()))),
                ]
            }
            None => NEW_PROJECT.iter().map(|(name, text)| (*name, (*text).to_owned())).collect(),
        };
        let taken: Vec<_> =
            files.iter().map(|(name, _)| *name).filter(|name| dir.join(name).exists()).collect();
        if !taken.is_empty() && !self.force {
            return Err(Diagnostic::new(format!("these files exist already: {}", taken.join(", ")))
                .note("nothing was written")
                .help("pass --force to overwrite them"));
        }
        for (name, text) in files {
            let path = dir.join(name);
            disk::write(&path, text)?;
            log::info(format!("Created {}", paths::show(&path)));
        }
        let environment = global.environment.as_ref().map(|name| format!(" -e {name}")).unwrap_or_default();
        let script = paths::show(&dir.join("deploy.rhai"));
        log::info(format!("\nTest it:     rrun check {}", paths::show(&dir)));
        log::info(format!("Rehearse it: rrun {script}{environment} --sandbox"));
        Ok(Exit::Success)
    }
}

/// As a script in `dir` names it.
fn helmfile_in(dir: &std::path::Path, global: &Global) -> Result<Option<String>> {
    let Some(given) = &global.file else {
        return Ok(HELMFILES.into_iter().find(|name| dir.join(name).exists()).map(str::to_owned));
    };
    let path = paths::absolute(given);
    path.metadata().map_err(|error| Diagnostic::io("read", &path, &error))?;
    Ok(Some(paths::relative(&path, dir).to_string_lossy().into_owned()))
}
