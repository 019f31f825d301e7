//! `write-values` and `print-env`.

use serde_json::Value as Json;

use super::inspect::each_alone;
use super::output_paths::{PathTemplate, check_no_input_is_overwritten};
use crate::cli::flags::{Global, Scheduling, ValueOverrides};
use crate::cli::session::{Request, Session, with_run};
use crate::cli::{Exit, output};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::Flags;
use crate::model::StateFile;
use crate::plan::Purpose;
use crate::run::RunRelease;
use crate::value::Value;
use crate::{execute, yaml};

#[derive(clap::Args)]
pub struct WriteValues {
    #[command(flatten)]
    scheduling: Scheduling,
    /// A Go template for each release's file, with .State, .Release and .Environment
    #[arg(
        long,
        value_name = "TEMPLATE",
        default_value = "{{ .State.BaseName }}-{{ .State.AbsPathSHA1 }}/{{ .Release.Name }}.yaml"
    )]
    output_file_template: String,
    #[command(flatten)]
    values: ValueOverrides,
}

impl WriteValues {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let flags = self.values.over(Flags::default());
        let sets = flags.sets()?;
        with_run(global, each_alone("write-values", self.scheduling, flags), |run| {
            let template = PathTemplate {
                flag: "--output-file-template",
                text: &self.output_file_template,
                output_dir: "",
            };
            let files = template.render_all(run, true)?;
            check_no_input_is_overwritten(run, files.values().cloned())?;
            let merge = move |item: RunRelease| item.read_values(|values| values.merged_with(&sets));
            let mut written = Vec::new();
            execute::with_file_hooks(run, || {
                execute::inspect(run, false, merge, |index, merged| {
                    written.push(output::write(&files[&index], &yaml::to_string(&merged)));
                })
            })?;
            Diagnostic::all(written.into_iter().filter_map(Result::err)).map(|()| Exit::Success)
        })
    }
}

#[derive(clap::Args)]
pub struct PrintEnv {
    /// The output format
    #[arg(long, value_name = "FORMAT", value_parser = ["yaml", "json"], default_value = "yaml")]
    output: String,
}

impl PrintEnv {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let session = Session::start(global)?;
        let run = session.plan_no_releases(Request::new("print-env", Purpose::Describe))?;
        let environments = run.project.files.iter().map(|file| environment(file));
        output::print_verbatim(&match self.output.as_str() {
            "json" => output::go_json(&format!(
                "{:#}",
                whole_floats_as_integers(Value::list(environments).to_json())
            )),
            _ => environments
                .map(|environment| yaml::to_string(&environment))
                .collect::<Vec<_>>()
                .join("---\n"),
        })?;
        Ok(Exit::Success)
    }
}

fn environment(file: &StateFile) -> Value {
    let texts = [
        ("filePath", &*file.path.to_string_lossy()),
        ("name", &file.environment.name),
        ("kubeContext", &file.environment.kube_context),
    ]
    .map(|(key, text)| (!text.is_empty()).then(|| (key, Value::from(text))));
    Value::map(texts.into_iter().flatten().chain([("values", file.values.clone())]))
}

/// Go writes the float 1.0 as `1`.
fn whole_floats_as_integers(json: Json) -> Json {
    match json {
        Json::Array(items) => items.into_iter().map(whole_floats_as_integers).collect(),
        Json::Object(entries) => {
            entries.into_iter().map(|(key, item)| (key, whole_floats_as_integers(item))).collect()
        }
        _ => match json.as_f64().filter(|number| json.is_f64() && *number == (*number as i64) as f64) {
            Some(number) => (number as i64).into(),
            None => json,
        },
    }
}
