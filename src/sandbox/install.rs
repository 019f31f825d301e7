//! `rrun sandbox install`: gets the programs that a sandbox needs, with the script that rrun's own tests use.

use itertools::Itertools;

use crate::diagnostic::{Diagnostic, Result};
use crate::process::{Command, tools};
use crate::{log, paths};

const INSTALLER: &str = include_str!("../../scripts/tools");

/// Each program, and the installer's name for it.
const NEEDED: [(&str, &str); 4] = [
    ("helm", "helm"),
    ("etcd", "etcd"),
    ("kube-apiserver", "control-plane"),
    ("kube-controller-manager", "control-plane"),
];

pub fn install() -> Result<()> {
    let missing: Vec<_> = NEEDED.iter().filter(|(program, _)| tools::locate(program).is_none()).collect();
    if missing.is_empty() {
        log::info("All of the sandbox's programs are installed already.");
        return Ok(());
    }
    let folder = paths::tools_dir().ok_or_else(|| {
        Diagnostic::new("cannot tell where to install programs").help("set HOME or XDG_DATA_HOME")
    })?;
    let command =
        Command::new(tools::find("bash")?).args(["-c", INSTALLER, "rrun"]).env("RRUN_TOOLS_DIR", &folder);
    if !command.args(missing.iter().map(|(_, tool)| tool).dedup()).show_stderr().output()?.success() {
        return Err(Diagnostic::new("cannot install the sandbox's programs")
            .help("you can also put them on PATH yourself; `rrun init` shows which are missing"));
    }
    let programs = missing.iter().map(|(program, _)| program).join(", ");
    log::info(format!("Installed {programs} in {}, where rrun finds them.", folder.join("bin").display()));
    Ok(())
}
