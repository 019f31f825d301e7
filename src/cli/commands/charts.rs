//! `fetch`, `deps` and `repos`.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::build;
use super::inspect::each_alone;
use super::output_paths::PathTemplate;
use crate::cli::Exit;
use crate::cli::flags::{Global, HelmArgs, Scheduling};
use crate::cli::session::{Request, Session, with_run};
use crate::diagnostic::{Locate, Result};
use crate::execute;
use crate::helm::Flags;
use crate::helmfile::template_data::text;
use crate::model::Release;
use crate::plan::Purpose;
use crate::run::RunRelease;
use crate::{log, paths};

const DEFAULT_DIR: &str = "{{ .OutputDir }}{{ with .Release.Namespace }}/{{ . }}{{ end }}\
    {{ with .Release.KubeContext }}/{{ . }}{{ end }}/{{ .Release.Name }}/{{ .ChartName }}/{{ or .Release.Version \"latest\" }}";

#[derive(clap::Args)]
pub struct Fetch {
    #[command(flatten)]
    scheduling: Scheduling,
    /// Copy the charts into this folder. Without it they only go into the cache
    #[arg(long, value_name = "PATH")]
    output_dir: Option<String>,
    /// A Go template for each chart's folder, with .OutputDir, .ChartName, .Release and .Environment
    #[arg(long, value_name = "TEMPLATE")]
    output_dir_template: Option<String>,
    /// Print a helmfile that uses the copies
    #[arg(long, requires = "output_dir")]
    write_output: bool,
}

impl Fetch {
    pub fn run(self, global: &Global) -> Result<Exit> {
        with_run(global, each_alone("fetch", self.scheduling, Flags::default()), |run| {
            let mut charts = Vec::new();
            let fetch = |item: RunRelease| Ok((item.run.renderer.chart_of(&item.release)?, item));
            execute::with_prepare_hooks(run, || {
                execute::inspect(run, false, fetch, |index, fetched| charts.push((index, fetched)))
            })?;
            if self.output_dir.is_none() && self.output_dir_template.is_none() {
                return Ok(Exit::Success);
            }
            let template = PathTemplate {
                flag: "--output-dir-template",
                text: self.output_dir_template.as_deref().unwrap_or(DEFAULT_DIR),
                output_dir: self.output_dir.as_deref().unwrap_or_default(),
            };
            let mut built = Vec::new();
            for (index, (chart, item)) in charts {
                let release = &item.release;
                let mut fields = build::built_release(&item, false)?;
                let local = paths::join(&release.file.dir, &release.chart);
                // A local archive is left where it is, as in Helmfile.
                if !local.is_file() {
                    let name = match local.file_name().filter(|_| local.exists()) {
                        Some(name) => name.to_string_lossy().into_owned(),
                        None => release.chart.rsplit("://").next().unwrap_or_default().replace("..", "_"),
                    };
                    let folder = template.render(run, release, vec![("ChartName", text(&name))])?;
                    let copy = run.services.charts.export(&chart, &folder).at(release.span())?;
                    log::info(format!("wrote {}", paths::show(&copy)));
                    let written = match paths::relative(&copy, &release.file.dir) {
                        relative if Path::new(template.output_dir).is_relative() => {
                            Path::new(".").join(relative)
                        }
                        _ => copy,
                    };
                    build::set(&mut fields, "chart", (&*written.to_string_lossy()).into());
                }
                built.push((index, build::list_item(fields)));
            }
            if self.write_output {
                build::print_files(run, built)?;
            }
            Ok(Exit::Success)
        })
    }
}

#[derive(clap::Args)]
pub struct Deps {
    #[command(flatten)]
    scheduling: Scheduling,
    #[command(flatten)]
    args: HelmArgs,
    /// Use the repository indexes that are cached
    #[arg(long)]
    skip_repos: bool,
}

impl Deps {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let mut global = global.clone();
        global.charts.skip_refresh |= self.skip_repos;
        let request = Request {
            scheduling: self.scheduling,
            helm: self.args.flags(),
            ..Request::new("deps", Purpose::Describe)
        };
        with_run(&global, request, |run| {
            let mut by_file: HashMap<_, Vec<&Release>> = HashMap::new();
            for (_, release) in run.plan.releases() {
                by_file.entry(Arc::as_ptr(&release.file)).or_default().push(release);
            }
            for file in &run.project.files {
                let own = by_file.remove(&Arc::as_ptr(file)).unwrap_or_default();
                run.services.charts.update_dependencies(file, &own, &run.project)?;
            }
            Ok(Exit::Success)
        })
    }
}

#[derive(clap::Args)]
pub struct Repos {
    #[command(flatten)]
    args: HelmArgs,
}

impl Repos {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let session = Session::start(global)?;
        let run = session.plan_no_releases(Request {
            helm: self.args.flags(),
            ..Request::new("repos", Purpose::Describe)
        })?;
        run.project.files.iter().try_for_each(|file| run.services.charts.add_repositories(file))?;
        Ok(Exit::Success)
    }
}
