//! Commands about rrun itself: `cache`, `init`, `completion` and `version`.

use clap::CommandFactory;

use crate::cli::flags::Global;
use crate::cli::{Cli, Exit, output};
use crate::diagnostic::Result;
use crate::process::tools;
use crate::value::Value;
use crate::{fetch, log, yaml};

fn print(text: &str) -> Result<Exit> {
    output::print_verbatim(text).map(|()| Exit::Success)
}

#[derive(clap::Subcommand)]
pub enum Cache {
    /// Show where the cache is, and what it holds
    Info,
    /// Empty the cache
    Cleanup,
}

impl Cache {
    pub fn run(self) -> Result<Exit> {
        let entries: String = fetch::cache::list()?.iter().map(|entry| format!("- {entry}\n")).collect();
        let title = match self {
            Self::Info => "Cache directory",
            Self::Cleanup => fetch::cache::clear().map(|()| "Cleaning up cache directory")?,
        };
        print(&format!("{title}: {}\n{entries}", fetch::cache_dir().display()))
    }
}

#[derive(clap::Args)]
pub struct Init {
    /// rrun needs no plugins, and installs nothing.
    #[arg(long, hide = true)]
    force: bool,
}

impl Init {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let helm = global.helm_binary.as_deref().unwrap_or("helm");
        let uses = [
            (helm, "every release"),
            ("kustomize", "kustomizations and patches, if kubectl is missing"),
            ("git", "git sources"),
            ("sops", "secrets"),
            ("vals", "ref+ references other than echo, file and sops"),
            ("etcd", "--sandbox"),
            ("kube-apiserver", "--sandbox"),
            ("kube-controller-manager", "--sandbox"),
        ];
        let found = |name| tools::locate(name).map_or("not found".into(), |path| path.display().to_string());
        let rows = uses.map(|(name, purpose)| [name.into(), purpose.into(), found(name)]);
        output::print(&output::table(["PROGRAM", "NEEDED FOR", "PATH"], &rows, "  "))?;
        if rows.iter().any(|[name, purpose, _]| purpose == "--sandbox" && tools::locate(name).is_none()) {
            log::info("`rrun sandbox install` downloads the sandbox's programs.");
        }
        tools::find(helm).map(|_| Exit::Success)
    }
}

#[derive(clap::Args)]
pub struct Completion {
    shell: clap_complete::Shell,
    #[arg(long, hide = true)]
    no_descriptions: bool,
}

impl Completion {
    pub fn run(self) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "rrun", &mut script);
        print(&String::from_utf8_lossy(&script))
    }
}

#[derive(clap::Args)]
pub struct Version {
    /// The output format
    #[arg(short, long, value_name = "FORMAT", value_parser = ["pretty", "short", "json", "yaml"], default_value = "pretty")]
    output: String,
}

impl Version {
    pub fn run(self) -> Result<Exit> {
        let version = concat!("v", env!("CARGO_PKG_VERSION"));
        let platform = format!("{}/{}", std::env::consts::OS, std::env::consts::ARCH);
        let facts = Value::map([("version", version), ("platform", &platform)]);
        print(&match self.output.as_str() {
            "short" => format!("{version}\n"),
            "json" => format!("{:#}\n", facts.to_json()),
            "yaml" => yaml::to_string(&facts),
            _ => format!("rrun {version} ({platform})\n"),
        })
    }
}

/// A command of Helmfile's that rrun lacks.
#[derive(clap::Args)]
pub struct Unsupported {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, hide = true)]
    arguments: Vec<String>,
}
