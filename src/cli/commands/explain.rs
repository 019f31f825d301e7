//! `explain`.

use crate::cli::flags::{Global, Tracing};
use crate::cli::session::Session;
use crate::cli::{Exit, output};
use crate::diagnostic::Result;
use crate::explain::explain;

#[derive(clap::Args)]
pub struct Explain {
    /// The release, named as in `needs`
    release: String,
    /// A value, an environment value or a setting: `image.tag`, `hosts[0]`, `timeout`
    key: Option<String>,
    #[command(flatten)]
    tracing: Tracing,
}

impl Explain {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let session = Session::start(global)?;
        let run = session.plan(self.tracing.request("explain"))?;
        output::print(&explain(&run, global.environment(), &self.release, self.key.as_deref())?)?;
        Ok(Exit::Success)
    }
}
