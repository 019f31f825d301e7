//! Works out an environment's values from a file's `environments` and `values`.

use std::path::Path;
use std::sync::Arc;

use super::inputs::{Effects, Missing};
use super::{ValuesRequest, template_data};
use crate::diagnostic::{Locate, Result, Source};
use crate::hcl;
use crate::model::{Environment, Origin, is_script};
use crate::value::{Merge, Value};
use crate::yaml::Node;

pub struct EnvironmentReader<'a> {
    pub effects: &'a Effects<'a>,
    pub dir: &'a Path,
    /// What earlier parts and the caller have settled. Templated values files see this.
    pub known: &'a Environment,
}

/// A list of files and maps.
struct Layers<'a> {
    entries: &'a [Node],
    /// All that lies under them. Unlike a template, a script sees this.
    before: &'a Environment,
    hcl_files: Vec<Arc<Source>>,
    first_wins: bool,
}

impl EnvironmentReader<'_> {
    /// The known environment with what `state` adds to it.
    pub fn read(&self, state: &Node, helm_binary: &str) -> Result<Environment> {
        let mut environment = self.known.clone();
        let strict = Missing::new("values file", &[]);
        let defaults = self.values(state.items_of("values"), &strict, &mut environment.origins.defaults)?;
        environment.defaults.merge(&defaults, Merge::Replace);
        let Some(spec) = state.get("environments").and_then(|all| all.get(&environment.name)) else {
            return Ok(environment);
        };
        let missing = Missing::new("environment values file", &[spec, state]);
        let before = environment.clone();
        let defaults = Layers {
            entries: spec.items_of("defaults"),
            before: &before,
            hcl_files: vec![],
            first_wins: false,
        };
        let defaults = self.layers(defaults, &missing, &mut environment.origins.defaults)?;
        environment.defaults.merge(&defaults, Merge::Replace);

        let (mut hcl_files, mut secrets) = (Vec::new(), Value::empty_map());
        let (inputs, mut secret_origins) = (self.effects.inputs(), Vec::new());
        for entry in spec.items_of("secrets") {
            for path in inputs.find(entry.as_text().unwrap_or_default(), &entry.span, self.dir, &missing)? {
                let plain = match inputs.secrets.decrypt(&path, helm_binary).at(&entry.span) {
                    Ok(plain) => plain,
                    Err(cause) => {
                        secrets.merge(&inputs.secrets.locked.stand_in(&path, cause)?, Merge::Replace);
                        continue;
                    }
                };
                secret_origins.extend(inputs.trace_secrets(&entry.span, &path, &plain));
                match is_hcl(&path) {
                    true => hcl_files.push(plain),
                    false => secrets.merge(&inputs.parse_environment_values(&plain)?, Merge::Replace),
                }
            }
        }
        let first_wins = spec.text("mergeStrategy") == Some("fallback");
        let before = environment.clone();
        let layers = Layers { entries: spec.items_of("values"), before: &before, hcl_files, first_wins };
        let mut values = self.layers(layers, &missing, &mut environment.origins.values)?;
        environment.origins.values.append(&mut secret_origins);
        values.merge(&secrets, Merge::Replace);
        environment.values.merge(&values, Merge::Sparse);
        if environment.kube_context.is_empty() {
            environment.kube_context = spec.text("kubeContext").unwrap_or_default().into();
        }
        Ok(environment)
    }

    /// A list of files and maps, merged so that the last wins.
    pub fn values(&self, entries: &[Node], missing: &Missing, origins: &mut Vec<Origin>) -> Result<Value> {
        self.layers(
            Layers { entries, before: self.known, hcl_files: vec![], first_wins: false },
            missing,
            origins,
        )
    }

    fn layers(
        &self,
        Layers { entries, before, mut hcl_files, first_wins }: Layers,
        missing: &Missing,
        origins: &mut Vec<Origin>,
    ) -> Result<Value> {
        let inputs = self.effects.inputs();
        let add = |merged: &Value, next: Value| match first_wins {
            true => next.merged(merged, Merge::Sparse),
            false => merged.merged(&next, Merge::Replace),
        };
        let (mut merged, first_origin) = (Value::empty_map(), origins.len());
        for entry in entries {
            let Some(name) = entry.as_text() else {
                merged = add(&merged, entry.to_value());
                origins.extend(inputs.trace(&entry.span, || entry.clone()));
                continue;
            };
            for path in inputs.find(name, &entry.span, self.dir, missing)? {
                let source = inputs.read(&path).at(&entry.span)?;
                if is_hcl(&path) {
                    hcl_files.push(source);
                    continue;
                }
                if is_script(&path) {
                    let values = Environment {
                        values: before.values.merged(&merged, Merge::Sparse),
                        ..before.clone()
                    };
                    let (environment, values) = (&*before.name, values.merged_values());
                    let request = ValuesRequest { environment, values, release: None };
                    let node = self.effects.script_values(&source, request)?;
                    merged = add(&merged, node.to_value());
                    origins.extend(inputs.trace(&entry.span, || node));
                    continue;
                }
                let known = self.known.merged_values();
                let seen = if first_wins { merged.merged(&known, Merge::Replace) } else { known };
                let data = template_data::state(self.known, "", seen);
                let rendered = inputs.render_values(source, &data, self.effects)?;
                merged = add(&merged, inputs.parse_environment_values(&rendered)?);
                origins.extend(inputs.trace_file(&entry.span, &rendered));
            }
        }
        if !hcl_files.is_empty() {
            let values = hcl::evaluate(&hcl_files)?;
            origins.extend(inputs.trace_hcl(&hcl_files, &values));
            merged = add(&merged, values);
        }
        if first_wins {
            origins[first_origin..].reverse();
        }
        Ok(merged)
    }
}

fn is_hcl(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "hcl")
}
