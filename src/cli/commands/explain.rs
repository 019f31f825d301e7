//! `explain`.

use crate::cli::flags::{Global, Needs, ValueOverrides};
use crate::cli::session::{Request, Session};
use crate::cli::{Exit, output};
use crate::diagnostic::Result;
use crate::explain::explain;
use crate::helm::Flags;
use crate::plan::Purpose;

#[derive(clap::Args)]
pub struct Explain {
    /// The release, named as in `needs`
    release: String,
    /// A value, an environment value or a setting: `image.tag`, `hosts[0]`, `timeout`
    key: Option<String>,
    #[command(flatten)]
    needs: Needs,
    #[command(flatten)]
    values: ValueOverrides,
}

impl Explain {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let request = Request {
            selection: self.needs.selection(),
            helm: self.values.over(Flags::default()),
            is_traced: true,
            ..Request::new("explain", Purpose::Read)
        };
        let session = Session::start(global)?;
        let run = session.plan(request)?;
        output::print(&explain(&run, global.environment(), &self.release, self.key.as_deref())?)?;
        Ok(Exit::Success)
    }
}
