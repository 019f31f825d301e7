//! The helmfile that represents a script: its own declarations, on the settings of its base helmfile.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::environment::EnvironmentReader;
use super::inputs::Effects;
use super::parts::State;
use super::tree::Loader;
use crate::diagnostic::{Result, Span};
use crate::model::{Environment, Origins, StateFile};
use crate::value::Merge;
use crate::yaml::Node;

#[derive(Default)]
pub struct ScriptFile {
    pub path: PathBuf,
    /// The top files of the script's first `helmfile()`.
    pub base: Vec<Arc<StateFile>>,
    /// The chosen environment, if the script declares it.
    pub environment: Option<Environment>,
    pub repositories: Vec<Node>,
}

impl ScriptFile {
    /// Takes a checked `environments` map, whose paths start from `dir`.
    pub fn declare_environments(
        &mut self,
        environments: Node,
        dir: &Path,
        loader: &mut Loader,
    ) -> Result<()> {
        loader.declare_environments(environments.entries().iter().map(|entry| entry.key.to_string()));
        let name = &loader.options.environment;
        if environments.get(name).is_some() {
            let mut state = Node::map(vec![], &environments.span);
            state.insert("environments", environments);
            let known = self.environment.clone().unwrap_or_else(|| Environment::new(name));
            let reader = EnvironmentReader { effects: &Effects::new(&loader.inputs), dir, known: &known };
            self.environment = Some(reader.read(&state, "helm")?);
        }
        Ok(())
    }

    /// The file for releases whose paths start from `dir`.
    pub fn build(&self, dir: &Path, loader: &Loader) -> Result<Arc<StateFile>> {
        let place = Span::named(&self.path);
        let mut environment =
            self.environment.clone().unwrap_or_else(|| Environment::new(&loader.options.environment));
        let mut spec = Node::map(vec![], &place);
        // Without the base's context and defaults, a script's releases could land in another cluster.
        if let [base] = self.base.as_slice() {
            spec = base.spec.clone();
            for key in ["releases", "helmfiles", "hooks", "bases", "environments", "values", "lockFilePath"] {
                spec.remove(key);
            }
            environment = environment.under(&base.environment);
        } else {
            for base in &self.base {
                environment.values.merge(&base.values, Merge::Sparse);
                environment.origins = environment.origins.under(&Origins::merged_from(&base.environment));
            }
        }
        let of_base = self.base.iter().flat_map(|base| base.spec.items_of("repositories"));
        spec.insert(
            "repositories",
            Node::list(self.repositories.iter().chain(of_base).cloned().collect(), &place),
        );
        let state =
            State { spec, environment: environment.under(&loader.command_line_values()?), conflicts: vec![] };
        loader.new_file(&self.path, dir, state, loader.options.selectors.clone()).map(Arc::new)
    }
}
