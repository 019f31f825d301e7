//! Post-renderers. Helm 3 runs a program and Helm 4 a plugin, so on Helm 4 a generated plugin runs the program.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Helm, find_program};
use crate::diagnostic::{Diagnostic, Locate, Result};
use crate::model::Release;
use crate::process::EnvChanges;

const ADAPTER: &str = "rrun-post-renderer";
const ADAPTER_MANIFEST: &str = r#"apiVersion: v1
type: postrenderer/v1
name: rrun-post-renderer
version: 1.0.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: /bin/sh
      args: ["${HELM_PLUGIN_DIR}/run"]
"#;
const ADAPTER_SCRIPT: &str = "exec \"$RRUN_POST_RENDERER\" \"$@\"\n";

/// What to give `--post-renderer`, and the environment in which that works.
#[derive(Default)]
pub struct PostRenderer {
    pub argument: Option<String>,
    pub env: EnvChanges,
}

impl Helm {
    pub(super) fn post_renderer(&self, release: &Release) -> Result<PostRenderer> {
        let settings = self.settings(release);
        let Some(name) = settings.choice("postRenderer", &self.flags.post_renderer) else {
            return Ok(PostRenderer::default());
        };
        let plain = |argument: &str| Ok(PostRenderer { argument: Some(argument.into()), env: vec![] });
        let program = find_program(name, &release.file.dir);
        if self.version.is_4() && (program.is_err() || !name.contains('/')) {
            // Helmfile takes a script's name for that of a plugin.
            let file = name.rsplit('/').next().unwrap_or(name);
            let plugin = file.strip_suffix(".sh").or(file.strip_suffix(".bash")).unwrap_or(name);
            if self.has_plugin(plugin)? {
                return plain(plugin);
            }
        }
        let kinds = if self.version.is_4() {
            "an executable file nor a Helm plugin"
        } else {
            "an executable file nor on PATH"
        };
        let program = program
            .map_err(|_| Diagnostic::new(format!("the post-renderer `{name}` is neither {kinds}")))
            .at(settings.place("postRenderer"))?;
        if !self.version.is_4() {
            return plain(&program.to_string_lossy());
        }
        // Last, because plugins take the first folder of the list for their own.
        let folders = format!("{}:{}", self.setting("HELM_PLUGINS")?, self.adapter()?.display());
        let env = vec![
            ("HELM_PLUGINS".into(), Some(folders.into())),
            ("RRUN_POST_RENDERER".into(), Some(program.into())),
        ];
        Ok(PostRenderer { argument: Some(ADAPTER.into()), env })
    }

    pub(super) fn has_plugin(&self, name: &str) -> Result<bool> {
        let declared = |plugin: PathBuf| {
            let manifest: serde_yaml::Value =
                serde_yaml::from_slice(&fs::read(plugin.join("plugin.yaml")).ok()?).ok()?;
            Some(manifest.get("name")?.as_str()?.to_owned())
        };
        let folders = self.setting("HELM_PLUGINS")?;
        let plugins =
            std::env::split_paths(&folders).filter_map(|folder| fs::read_dir(folder).ok()).flatten();
        Ok(plugins.flatten().filter_map(|plugin| declared(plugin.path())).any(|found| found == name))
    }

    fn adapter(&self) -> Result<&Path> {
        let write = |root: tempfile::TempDir| {
            let plugin = root.path().join(ADAPTER);
            fs::create_dir(&plugin)?;
            fs::write(plugin.join("plugin.yaml"), ADAPTER_MANIFEST)?;
            fs::write(plugin.join("run"), ADAPTER_SCRIPT)?;
            Ok(root)
        };
        let adapter = self.adapter.get_or_init(|| {
            write(crate::process::scratch::folder()?)
                .map_err(|error| Diagnostic::io("write to", &std::env::temp_dir(), &error))
        });
        adapter.as_ref().map(|root| root.path()).map_err(Clone::clone)
    }
}
