//! The paths that `--output-dir-template` and `--output-file-template` make for each release.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use sha1::{Digest, Sha1};

use crate::diagnostic::{Diagnostic, Result, Span};
use crate::helmfile::template_data::{self, text};
use crate::helmfile::{Effects, differences};
use crate::model::Release;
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
