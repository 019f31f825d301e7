//! What the releases of one file share.

use std::path::{Path, PathBuf};

use super::{ConnectionFlags, Origins, ScriptScope, Selector};
use crate::diagnostic::Span;
use crate::value::{Merge, Value};
use crate::yaml::Node;

/// A loaded helmfile, or a script that acts as one.
#[derive(Clone)]
pub struct StateFile {
    pub path: PathBuf,
    /// Relative paths start here, and hooks run here.
    pub dir: PathBuf,
    /// Set for one of several files in a folder: Helmfile then stays where it was, and calls it by its full path.
    pub read_from: Option<PathBuf>,
    /// The file's keys with parts and bases merged, checked against [`super::schema::STATE`].
    /// The command line's `--namespace`, `--kube-context`, `--chart` and binaries are in it too.
    pub spec: Node,
    /// From its `args` and the command line's. They beat what its releases say, as they do for helm.
    pub connection: ConnectionFlags,
    pub environment: Environment,
    /// The environment's layers merged: `.Values` in templates.
    pub values: Value,
    /// A release of this file is selected if it matches any of these, or if there are none.
    pub selectors: Vec<Selector>,
    pub scope: ScriptScope,
}

impl StateFile {
    pub fn is_script(&self) -> bool {
        is_script(&self.path)
    }

    /// What Helmfile calls the file.
    pub fn name(&self) -> &Path {
        self.path.file_name().filter(|_| self.read_from.is_none()).map_or(&self.path, Path::new)
    }

    /// Where the command line's relative paths start for this file's releases.
    pub fn working_dir(&self) -> &Path {
        self.read_from.as_ref().unwrap_or(&self.dir)
    }

    pub fn repositories(&self) -> impl Iterator<Item = Repository<'_>> {
        self.spec.items_of("repositories").iter().map(|spec| Repository { spec, file: self })
    }

    /// The context of a release that names none; empty for the kubeconfig's current one.
    pub fn kube_context(&self) -> &str {
        self.connection.context.as_deref().unwrap_or(self.declared_context())
    }

    /// The same, whatever `args` say.
    pub fn declared_context(&self) -> &str {
        let by_default = || self.spec.get("helmDefaults")?.text("kubeContext");
        self.spec.text("kubeContext").or_else(by_default).unwrap_or(&self.environment.kube_context)
    }

    pub fn helm_binary(&self) -> &str {
        self.spec.text("helmBinary").unwrap_or("helm")
    }

    pub fn kustomize_binary(&self) -> &str {
        self.spec.text("kustomizeBinary").unwrap_or("kustomize")
    }
}

pub fn is_script(path: impl AsRef<Path>) -> bool {
    path.as_ref().extension().is_some_and(|extension| extension == "rhai")
}

/// An entry of `repositories`.
#[derive(Clone, Copy)]
pub struct Repository<'file> {
    /// Checked against [`super::schema::REPOSITORY`].
    pub spec: &'file Node,
    pub file: &'file StateFile,
}

impl<'file> Repository<'file> {
    pub fn name(&self) -> &'file str {
        self.spec.text("name").unwrap_or_default()
    }

    pub fn url(&self) -> &'file str {
        self.spec.text("url").unwrap_or_default()
    }

    pub fn span(&self) -> &'file Span {
        self.spec.span_of("name")
    }
}

/// An environment's values, in the three layers that Helmfile keeps apart.
#[derive(Clone)]
pub struct Environment {
    pub name: String,
    pub kube_context: String,
    /// From a file's top-level `values`.
    pub defaults: Value,
    pub values: Value,
    /// From `--state-values-set`.
    pub overrides: Value,
    pub origins: Origins,
}

impl Environment {
    pub fn new(name: &str) -> Self {
        let empty = Value::empty_map();
        Self {
            name: name.into(),
            kube_context: String::new(),
            defaults: empty.clone(),
            values: empty.clone(),
            overrides: empty,
            origins: Origins::default(),
        }
    }

    pub fn merged_values(&self) -> Value {
        self.defaults.merged(&self.values, Merge::Sparse).merged(&self.overrides, Merge::ByIndex)
    }

    /// This environment with each layer of `top` over its own.
    pub fn under(&self, top: &Self) -> Self {
        Self {
            name: self.name.clone(),
            kube_context: if top.kube_context.is_empty() { &self.kube_context } else { &top.kube_context }
                .clone(),
            defaults: self.defaults.merged(&top.defaults, Merge::Sparse),
            values: self.values.merged(&top.values, Merge::Sparse),
            overrides: self.overrides.merged(&top.overrides, Merge::ByIndex),
            origins: self.origins.under(&top.origins),
        }
    }
}
