//! Tests that render in tests/templates/project, as the values file of its one release.

mod certificates;
mod errors;
mod fuzz;
mod limits;
mod probes;
mod rendering;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Context, Data, Exec, Host, Templates};
use crate::diagnostic::{Result, Source};
use crate::process::Command;
use crate::secrets::Secrets;
use crate::value::Value;
use crate::yaml::{self, Dialect};

static TEMPLATES: LazyLock<Templates> = LazyLock::new(Templates::default);
static DATA: LazyLock<Data> = LazyLock::new(|| {
    let values = Source::read(&project().join("environment.yaml")).unwrap();
    let values = Data::Value(yaml::parse_value(&values.whole(), Dialect::Helmfile).unwrap());
    let text = |text: &str| Data::Value(text.into());
    let labels = [("chart", "chart"), ("name", "probe"), ("namespace", "space"), ("tier", "web")];
    let release = vec![
        ("Name", text("probe")),
        ("Namespace", text("space")),
        ("Labels", Data::TextMap(Value::map(labels))),
    ];
    let fields = vec![
        ("Environment", Data::Struct("environment.Environment", vec![("Name", text("default"))])),
        ("Release", Data::Struct("state.releaseTemplateDataRelease", release)),
        ("Values", values.clone()),
        ("StateValues", values),
    ];
    Data::Struct("state.releaseTemplateData", fields)
});

fn project() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/templates/project")
}

#[derive(Default)]
struct World {
    is_impure: AtomicBool,
}

impl Host for World {
    fn exec(&self, call: &Exec) -> Result<Vec<u8>> {
        let command = Command::new(&call.command).args(&call.args).dir(&call.dir);
        let command = call.env.iter().fold(command, |command, (name, value)| command.env(name, value));
        Ok(command.stdin(call.stdin.clone().unwrap_or_default()).run()?.stdout)
    }

    fn expand_references(&self, value: &Value, dir: &Path) -> Result<Value> {
        Secrets::default().expand_references(value, dir)
    }

    fn note_impure(&self) {
        self.is_impure.store(true, Ordering::Relaxed);
    }
}

fn render_with(text: &str, data: &Data, host: &dyn Host) -> Result<std::sync::Arc<Source>> {
    TEMPLATES.render(&Source::new("f.gotmpl", text).whole(), &Context { data, dir: &project(), host })
}

fn render(text: &str) -> Result<String> {
    render_with(text, &DATA, &World::default()).map(|source| source.text.clone())
}

fn refusal(text: &str) -> String {
    render(text).unwrap_err().to_string()
}
