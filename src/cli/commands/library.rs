//! `lib`: the script libraries of a project.

use crate::cli::flags::Global;
use crate::cli::{Exit, output, signals};
use crate::diagnostic::{Diagnostic, Result};
use crate::fetch::VENDOR_FOLDER;
use crate::library::{Libraries, Library, MANIFEST_NAME, Mode, Permission};
use crate::script::reference;
use crate::{log, paths};

#[derive(clap::Subcommand)]
pub enum Lib {
    /// Resolve each library's ref again, and pin the commit in rrun.lock
    Update {
        /// Update only these libraries and their dependencies
        names: Vec<String>,
    },
    /// Copy the pinned libraries into the project, for runs with no network and no cache
    Vendor,
    /// List the libraries, with their commits and permissions
    List,
    /// Print the reference of everything that a script can call
    Reference {
        /// Print it as a definition file for editors
        #[arg(long)]
        definitions: bool,
    },
}

impl Lib {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let mode = Mode { locked: global.locked, ..Mode::default() };
        match self {
            Self::Update { names } => {
                if load(global, &Mode { update: Some(names), ..mode })?.changes.is_empty() {
                    log::info("The libraries are up to date");
                }
            }
            Self::Vendor => {
                let libraries = load(global, &Mode { vendor: true, ..mode })?;
                for library in libraries.all().iter().filter(|library| library.pin.is_some()) {
                    log::info(format!("Vendored {} in {VENDOR_FOLDER}", library.name));
                }
            }
            Self::List => {
                let rows: Vec<_> =
                    load(global, &mode)?.all().into_iter().map(|library| row(library)).collect();
                output::print(&output::table(["NAME", "SOURCE", "VERSION", "ALLOWED"], &rows, "  "))?;
            }
            Self::Reference { definitions: true } => output::print_verbatim(&reference::definitions())?,
            Self::Reference { .. } => output::print_verbatim(&reference::markdown())?,
        }
        Ok(Exit::Success)
    }
}

fn load(global: &Global, mode: &Mode) -> Result<Libraries> {
    signals::listen()?;
    let script = global.script.as_ref().map(paths::absolute);
    let dir = script.as_deref().map_or(paths::working_dir(), paths::parent);
    let libraries = Libraries::load(dir, mode)?;
    if libraries.project.is_none() {
        return Err(Diagnostic::new(format!("there is no {MANIFEST_NAME} in {} or above it", dir.display()))
            .help("write one: `libraries: {team: {git: URL, ref: v1}}`"));
    }
    libraries.changes.iter().for_each(log::info);
    Ok(libraries)
}

fn row(library: &Library) -> [String; 4] {
    let allowed: Vec<_> =
        Permission::ALL.into_iter().filter(|each| library.may(*each)).map(Permission::name).collect();
    let (source, version) = match &library.pin {
        Some(pin) => (pin.git.clone(), pin.title()),
        None => (paths::show(&library.dir), "-".into()),
    };
    [library.name.clone(), source, version, if allowed.is_empty() { "-".into() } else { allowed.join(",") }]
}
