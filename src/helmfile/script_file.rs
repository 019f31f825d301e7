//! The helmfile that represents a script: its own declarations, on the settings of its base helmfile.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::environment::EnvironmentReader;
use super::inputs::Effects;
use super::parts::State;
use super::tree::Loader;
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::model::{Environment, Origins, StateFile};
use crate::value::Merge;
use crate::yaml::Node;

#[derive(Default)]
pub struct ScriptFile {
    pub path: PathBuf,
    /// The top files of the script's first `helmfile()`.
    pub base: Option<Vec<Arc<StateFile>>>,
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
            let known =
                self.environment.clone().map_or_else(|| loader.given().map(|given| given.below), Ok)?;
            let context = environments.get(name).and_then(|own| own.get("kubeContext"));
            let is_other = |context: &&Node| {
                context.as_text().is_some_and(|text| !["", &known.kube_context].contains(&text))
            };
            if let Some(context) = context
                .filter(is_other)
                .filter(|_| self.environment.is_some() && !known.kube_context.is_empty())
            {
                return Err(Diagnostic::new(format!(
                    "the environment `{name}` has the context `{}` already",
                    known.kube_context
                ))
                .at(&context.span)
                .help(
                    "to give a script environments of its own, load it with `helmfile` instead of `import`",
                ));
            }
            let mut state = Node::map(vec![], &environments.span);
            state.insert("environments", environments);
            let reader = EnvironmentReader { effects: &Effects::new(&loader.inputs), dir, known: &known };
            self.environment = Some(reader.read(&state, "helm")?);
        }
        Ok(())
    }

    /// The file for releases whose paths start from `dir`.
    pub fn build(&self, dir: &Path, loader: &Loader) -> Result<Arc<StateFile>> {
        let place = Span::named(&self.path);
        let given = loader.given()?;
        let mut environment = self.environment.clone().unwrap_or(given.below);
        let mut spec = Node::map(vec![], &place);
        // Without the base's context and defaults, a script's releases could land in another cluster.
        let bases = self.base.as_deref().unwrap_or_default();
        if let [base] = bases {
            spec = base.spec.clone();
            for key in ["releases", "helmfiles", "hooks", "bases", "environments", "values", "lockFilePath"] {
                spec.remove(key);
            }
            environment = environment.under(&base.environment);
        } else {
            for base in bases {
                environment.values.merge(&base.values, Merge::Sparse);
                environment.origins = environment.origins.under(&Origins::merged_from(&base.environment));
            }
        }
        let of_base = bases.iter().flat_map(|base| base.spec.items_of("repositories"));
        spec.insert(
            "repositories",
            Node::list(self.repositories.iter().chain(of_base).cloned().collect(), &place),
        );
        let state = State { spec, environment: environment.under(&given.above), conflicts: vec![] };
        loader.new_file(&self.path, dir, state, loader.options.selectors.clone()).map(Arc::new)
    }
}
