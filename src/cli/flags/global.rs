//! The flags of every command, and the environment variables that set them too.

use std::path::{Path, PathBuf};

use clap::ValueEnum;

use crate::diagnostic::{Diagnostic, Result};
use crate::helmfile::{self, Forced, MissingEnvironment};
use crate::log::{self, Level};
use crate::model::Selector;
use crate::process::variable;
use crate::render::Engine;
use crate::{chart, fetch, paths};

/// What `--file` stands for when it is not given.
pub const HELMFILES: [&str; 3] = ["helmfile.yaml", "helmfile.yaml.gotmpl", "helmfile.d"];

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Global flags")]
pub struct Global {
    #[arg(long, global = true, hide = true)]
    pub script: Option<PathBuf>,
    /// The helmfile, a folder of them, or - for stdin [default: helmfile.yaml, helmfile.yaml.gotmpl or helmfile.d]
    #[arg(short, long, global = true, value_name = "PATH")]
    pub file: Option<String>,
    /// The environment [default: default]
    #[arg(short, long, global = true, value_name = "NAME")]
    pub environment: Option<String>,
    /// Work only on matching releases: `tier=web,name!=proxy`. Repeat it for alternatives
    #[arg(short = 'l', long, global = true)]
    pub selector: Vec<String>,
    /// Run against a throwaway control plane on this machine
    #[arg(long, global = true)]
    pub sandbox: bool,
    /// In the sandbox, run the commands of hooks and tasks instead of only listing them
    #[arg(long, global = true, requires = "sandbox")]
    pub sandbox_exec: bool,
    /// What to do with a nested file that lacks the environment [default: stop if it declares none, else leave it out]
    #[arg(long, global = true, value_name = "ACTION", hide_possible_values = false)]
    missing_environment: Option<MissingEnvironment>,
    /// Put every release in this namespace
    #[arg(short, long, global = true, value_name = "NAME")]
    pub namespace: Option<String>,
    /// Give every release this chart
    #[arg(short, long, global = true)]
    chart: Option<String>,
    /// Deploy every release to this context
    #[arg(long, global = true, value_name = "NAME")]
    pub kube_context: Option<String>,
    /// Use this kubeconfig
    #[arg(long, global = true, value_name = "PATH")]
    pub kubeconfig: Option<PathBuf>,
    /// Add a file to the environment's values
    #[arg(long, global = true, value_name = "PATH")]
    pub state_values_file: Vec<PathBuf>,
    /// Set environment values: `a.b=1,c=2`
    #[arg(long, global = true, value_name = "KEY=VALUE")]
    state_values_set: Vec<String>,
    /// Set environment values as strings
    #[arg(long, global = true, value_name = "KEY=VALUE")]
    state_values_set_string: Vec<String>,
    /// Run the files of a folder one after another
    #[arg(long, global = true)]
    sequential_helmfiles: bool,
    /// Fail if rrun.lock would have to change
    #[arg(long, global = true)]
    pub locked: bool,
    /// Succeed when no release matches
    #[arg(long, global = true)]
    pub allow_no_matching_release: bool,
    /// Ask before changing a cluster
    #[arg(short, long, global = true)]
    pub interactive: bool,
    /// The helm program
    #[arg(short = 'b', long, global = true, value_name = "PATH")]
    pub helm_binary: Option<String>,
    /// Choose the chart renderer for diffs and output. Helm always performs the deployment
    #[arg(long, global = true, env = "RRUN_ENGINE", value_name = "NAME", default_value = "auto")]
    pub engine: Engine,
    /// The kustomize program
    #[arg(short, long, global = true, value_name = "PATH")]
    kustomize_binary: Option<String>,
    #[command(flatten)]
    pub charts: chart::Options,
    /// Print only warnings and errors
    #[arg(short, long, global = true)]
    quiet: bool,
    /// Print every command that runs, and pass --debug to helm
    #[arg(long, global = true)]
    pub debug: bool,
    /// The minimum level of the messages to print [default: info]
    #[arg(long, global = true, value_name = "LEVEL", ignore_case = true)]
    log_level: Option<Level>,
    /// Use colour even when the output is not a terminal
    #[arg(long, global = true, conflicts_with = "no_color")]
    pub color: bool,
    /// Use no colour
    #[arg(long, global = true)]
    no_color: bool,

    // These ask Helmfile for what rrun does anyway, or guard against what it never does.
    #[arg(long, global = true, hide = true)]
    enable_live_output: bool,
    #[arg(long, global = true, hide = true)]
    enforce_plugin_verification: bool,
    #[arg(long, global = true, hide = true)]
    strip_args_values_on_exit_error: bool,
    #[arg(long, global = true, hide = true)]
    repo_retries: Option<i32>,
}

impl Global {
    /// Fills in from Helmfile's variables what the flags leave open.
    pub fn take_variables(&mut self) -> Result<()> {
        if self.script.is_some() && self.file.is_some() {
            return Err(Diagnostic::new("-f cannot be used with a script")
                .help("load the file in the script: helmfile(\"PATH\")"));
        }
        if variable("HELMFILE_GO_YAML_V3").is_some_and(|value| value == "false") {
            return Err(Diagnostic::new("HELMFILE_GO_YAML_V3=false is not supported")
                .note("rrun reads YAML as Helmfile 1 does by default: `yes` and `on` in values are text")
                .help("unset it, and write `true` and `false` where booleans are meant"));
        }
        for (flag, name) in [
            (&mut self.file, "HELMFILE_FILE_PATH"),
            (&mut self.environment, "HELMFILE_ENVIRONMENT"),
            (&mut self.namespace, "HELMFILE_NAMESPACE"),
            (&mut self.kube_context, "HELMFILE_KUBE_CONTEXT"),
            (&mut self.helm_binary, "HELMFILE_HELM_BINARY"),
            (&mut self.kustomize_binary, "HELMFILE_KUSTOMIZE_BINARY"),
        ] {
            *flag = flag.take().filter(|value| !value.is_empty()).or_else(|| variable(name));
        }
        for (switch, name) in [
            (&mut self.interactive, "HELMFILE_INTERACTIVE"),
            (&mut self.debug, "HELMFILE_DEBUG"),
            (&mut self.quiet, "HELMFILE_QUIET"),
            (&mut self.no_color, "HELMFILE_NO_COLOR"),
        ] {
            *switch |= variable(name).is_some_and(|value| value == "true");
        }
        if let (None, Some(name)) = (self.log_level, variable("HELMFILE_LOG_LEVEL")) {
            let refuse = |_| {
                Diagnostic::new(format!("HELMFILE_LOG_LEVEL is `{name}`, not debug, info, warn or error"))
            };
            self.log_level = Some(Level::from_str(&name, true).map_err(refuse)?);
        }
        if self.file.as_ref().is_some_and(|name| name.ends_with(".rhai")) && self.script.is_none() {
            self.script = self.file.take().map(PathBuf::from);
        }
        Ok(())
    }

    pub fn set_up_output(&self) {
        log::set_level(match (self.debug, self.quiet) {
            (true, _) => Level::Debug,
            (_, true) => Level::Warn,
            _ => self.log_level.unwrap_or(Level::Info),
        });
        if self.color || self.no_color {
            console::set_colors_enabled(self.color);
            console::set_colors_enabled_stderr(self.color);
        }
    }

    pub fn environment(&self) -> &str {
        self.environment.as_deref().unwrap_or(helmfile::DEFAULT_ENVIRONMENT)
    }

    pub fn entry_path(&self) -> Option<PathBuf> {
        let by_default = || HELMFILES.into_iter().map(paths::absolute).find(|path| path.exists());
        self.script
            .as_ref()
            .map(paths::absolute)
            .or(self.file.as_ref().map(paths::absolute))
            .or_else(by_default)
    }

    pub fn loading(&self) -> Result<helmfile::Options> {
        let forced = [
            ("namespace", "--namespace", &self.namespace),
            ("kubeContext", "--kube-context", &self.kube_context),
            ("chart", "--chart", &self.chart),
            ("helmBinary", "--helm-binary", &self.helm_binary),
            ("kustomizeBinary", "--kustomize-binary", &self.kustomize_binary),
        ];
        let forced = forced
            .into_iter()
            .filter_map(|(key, flag, value)| Some(Forced { key, flag, value: value.clone()? }));
        let selectors =
            self.selector.iter().filter(|text| !text.is_empty()).map(|text| Selector::parse(text));
        Ok(helmfile::Options {
            environment: self.environment().into(),
            forced: forced.collect(),
            kubeconfig: self
                .kubeconfig
                .as_ref()
                .filter(|path| !path.as_os_str().is_empty())
                .map(paths::absolute),
            args: None,
            sync_args: None,
            selectors: selectors.collect::<Result<_>>()?,
            state_values_files: self.state_values_file.clone(),
            state_values_dir: self.top_dir(),
            state_values: helmfile::parse_state_values(
                &self.state_values_set_string,
                &self.state_values_set,
            )?,
            sequential: self.sequential_helmfiles,
            may_match_nothing: self.allow_no_matching_release && self.script.is_none(),
            locked: self.locked,
            missing_environment: self.missing_environment,
            missing_environment_default: self.missing_environment_default()?,
        })
    }

    fn missing_environment_default(&self) -> Result<Option<MissingEnvironment>> {
        let script_dir = self.script.as_ref().map(|path| paths::parent(&paths::absolute(path)).into());
        let word =
            crate::library::setting(&script_dir.unwrap_or_else(|| self.top_dir()), "missingEnvironment")?;
        Ok(word.and_then(|word| MissingEnvironment::from_str(&word, false).ok()))
    }

    /// The folder of the top helmfile. For a script, several files or a file that has none, the working directory.
    fn top_dir(&self) -> PathBuf {
        let has_no_single_file =
            ["helmfile.yaml", "helmfile.yaml.gotmpl"].iter().all(|name| !Path::new(name).exists());
        let path = match self.file.as_deref() {
            _ if self.script.is_some() => ".",
            Some(name) if name != "-" && !fetch::is_remote(name) => name,
            None if has_no_single_file => "helmfile.d",
            _ => ".",
        };
        let path = paths::absolute(path);
        match helmfile::files_in(&path).unwrap_or_default().len() {
            _ if !path.is_dir() => paths::parent(&path).into(),
            1 => path,
            _ => paths::working_dir().into(),
        }
    }
}
