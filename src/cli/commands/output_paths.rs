//! The paths that `--output-dir-template` and `--output-file-template` make for each release.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use sha1::{Digest, Sha1};

use crate::diagnostic::{Diagnostic, Result, Span};
use crate::helmfile::template_data::{self, text};
use crate::helmfile::{Effects, ReleaseValues, differences};
use crate::model::{Project, Release};
use crate::paths;
use crate::run::Run;
use crate::template::{Context, Data};

pub struct PathTemplate<'a> {
    pub flag: &'static str,
    pub text: &'a str,
    pub output_dir: &'a str,
}

impl PathTemplate<'_> {
    /// `more` are fields that only one command's templates have.
    pub fn render(&self, run: &Run, release: &Release, more: Vec<(&'static str, Data)>) -> Result<PathBuf> {
        let id = &release.id;
        for name in [&id.name, &id.namespace, &id.context, release.spec.text("version").unwrap_or_default()] {
            if Path::new(name).components().any(|part| part == Component::ParentDir) || name.starts_with('/')
            {
                return Err(Diagnostic::new(format!("`{name}` would lead out of the output folder"))
                    .at(release.span()));
            }
        }
        let path = &release.file.path;
        let name = release.file.name();
        let state = vec![
            ("BaseName", text(&name.with_extension("").to_string_lossy())),
            ("Path", text(&name.to_string_lossy())),
            ("AbsPath", text(&path.to_string_lossy())),
            ("AbsPathSHA1", text(&hex::encode(Sha1::digest(path.as_os_str().as_encoded_bytes()))[..8])),
        ];
        let mut fields = vec![
            ("OutputDir", text(self.output_dir)),
            ("State", Data::Struct("state.state", state)),
            ("Release", template_data::whole_release(release)),
            ("Environment", template_data::environment(&release.file.environment)),
        ];
        fields.extend(more);
        let inputs = &run.services.inputs;
        let context = Context {
            data: &Data::Struct("struct", fields),
            dir: &release.file.dir,
            host: &Effects::new(inputs),
        };
        Ok(paths::join(
            release.file.working_dir(),
            inputs.templates.render_text(self.text, &Span::named(self.flag), &context)?,
        ))
    }

    /// The path of each wanted release, by its number. `alone` says that two releases should not share one.
    pub fn render_all(&self, run: &Run, alone: bool) -> Result<HashMap<usize, PathBuf>> {
        let (mut rendered, mut owners) = (HashMap::new(), HashMap::new());
        for (index, release) in run.plan.releases().filter(|(_, release)| release.installed) {
            let path = self.render(run, release, vec![])?;
            let is_another =
                |other: &&Release| other.id != release.id || !differences(other, release).is_empty();
            if let Some(other) =
                owners.insert(path.clone(), &**release).filter(|other| alone && is_another(other))
            {
                let message = format!(
                    "`{}` and `{}` would both be written to {}",
                    other.id,
                    release.id,
                    paths::show(&path)
                );
                return Err(Diagnostic::new(message)
                    .at(release.span())
                    .related(other.span(), "the first is here")
                    .help(format!(
                        "put {{{{ .Release.Namespace }}}} or {{{{ .Release.KubeContext }}}} into {}",
                        self.flag
                    )));
            }
            rendered.insert(index, path);
        }
        Ok(rendered)
    }
}

/// Output must not take the place of the project's own files: an encrypted one would be left as plain text.
pub fn check_no_input_is_overwritten(run: &Run, outputs: impl Iterator<Item = PathBuf>) -> Result<()> {
    let Project { releases, files, .. } = &run.project;
    let of_environments = files.iter().flat_map(|file| {
        let environments = file.spec.get("environments").into_iter().flat_map(|all| all.entries());
        let names =
            environments.flat_map(|one| ["values", "secrets"].map(|key| one.value.texts(key)).concat());
        names.map(|name| paths::join(&file.dir, name)).chain([file.path.clone()])
    });
    let inputs: HashSet<_> =
        releases.iter().flat_map(|one| ReleaseValues::named_files(one)).chain(of_environments).collect();
    let charts: HashSet<_> = releases
        .iter()
        .map(|one| paths::join(&one.file.dir, &one.chart))
        .filter(|dir| dir.join("Chart.yaml").is_file())
        .collect();
    let is_in_chart =
        |path: &Path| path.ancestors().any(|dir| charts.contains(dir) && dir != paths::working_dir());
    let is_input = |path: &PathBuf| path.exists() && (inputs.contains(path) || is_in_chart(path));
    outputs.filter(is_input).min().map_or(Ok(()), |path| {
        Err(Diagnostic::new(format!(
            "the output would overwrite {}, which the project reads",
            paths::show(&path)
        ))
        .note("nothing was written")
        .help("choose another output path"))
    })
}
