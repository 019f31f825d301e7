//! The entries of `secrets:`.

use std::path::Path;
use std::sync::Arc;

use super::{Secrets, conceal, sops};
use crate::diagnostic::{Diagnostic, Locate, Result, Source};
use crate::fetch::Memo;
use crate::paths;
use crate::process::{Command, tools, variable};
use crate::value::Value;
use crate::yaml::{Data, Node};

/// Helm's helm-secrets plugin.
pub struct Plugin {
    /// One of its variables is set. Otherwise it would only run sops, more slowly.
    pub is_configured: bool,
    /// Its backend, if that is not sops.
    pub other_backend: Option<String>,
    /// For each helm binary, the plugin's command that prints a file, if it is installed.
    pub commands: Memo<String, Option<Command>>,
}

impl Default for Plugin {
    fn default() -> Self {
        let backend = variable("HELM_SECRETS_BACKEND").or_else(|| variable("HELM_SECRETS_DRIVER"));
        Self {
            is_configured: std::env::vars_os()
                .any(|(name, _)| name.as_encoded_bytes().starts_with(b"HELM_SECRETS_")),
            other_backend: backend.filter(|backend| backend != "sops"),
            commands: Memo::default(),
        }
    }
}

impl Plugin {
    fn command(&self, helm_binary: &str) -> Option<Command> {
        self.commands.get(helm_binary.to_owned(), || {
            let helm = Command::new(tools::locate(helm_binary)?);
            let listing = helm.clone().args(["plugin", "list"]).run().ok()?.stdout_text();
            let mut rows = listing.lines().map(str::split_whitespace);
            let version = rows.find_map(|mut row| (row.next()? == "secrets").then(|| row.next())?)?;
            let is_old = ["1.", "2.", "3."].iter().any(|major| version.starts_with(major));
            Some(helm.args(["secrets", if is_old { "view" } else { "decrypt" }]))
        })
    }
}

impl Secrets {
    pub fn decrypt(&self, path: &Path, helm_binary: &str) -> Result<Arc<Source>> {
        let path = paths::absolute(path);
        let plain = self.files.get(path.clone(), || {
            let encrypted = Source::read(&path)?;
            let plain = Source::decode(&path, &self.decrypt_file(&encrypted, helm_binary)?)?;
            conceal::file(&plain, &encrypted.text);
            Ok(plain)
        });
        // The user of a REPL may sign in meanwhile.
        if plain.is_err() && self.locked.is_allowed {
            self.files.forget(&path);
        }
        plain
    }

    fn decrypt_file(&self, encrypted: &Source, helm_binary: &str) -> Result<Vec<u8>> {
        let name = paths::show(&encrypted.path);
        if (self.plugin.is_configured || tools::locate(&self.sops.program).is_none())
            && let Some(command) = self.plugin.command(helm_binary)
        {
            let output = command.arg(&encrypted.path).output()?;
            return match output.success() {
                true => Ok(output.stdout),
                false => Err(Diagnostic::new(format!(
                    "helm-secrets cannot decrypt {name}: {}",
                    output.stderr.trim()
                ))),
            };
        }
        if let Some(backend) = &self.plugin.other_backend {
            let message =
                format!("cannot decrypt {name}: the backend `{backend}` needs the helm-secrets plugin");
            return Err(Diagnostic::new(message)
                .help("install the plugin, or unset HELM_SECRETS_BACKEND to use sops"));
        }
        let format = sops::format_of_content(&encrypted.text);
        self.sops
            .decrypt(&name, encrypted.text.as_bytes(), format, paths::working_dir())
            .map_err(|failure| failure.error)
    }

    /// Decrypts the content of a sops file that is written in place.
    pub fn decrypt_value(&self, encrypted: &Node, dir: &Path) -> Result<Arc<Source>> {
        let (written, sorted) =
            (flow_text(encrypted), flow_text(&Node::new(encrypted.to_value(), &encrypted.span)));
        let decrypt = |text: &str| self.sops.decrypt("this entry of `secrets`", text.as_bytes(), "yaml", dir);
        // The MAC covers the order of keys, and Helmfile sorts them first.
        let plain = decrypt(&written)
            .or_else(|failure| if failure.is_mac_mismatch { decrypt(&sorted) } else { Err(failure) });
        let plain = plain.map_err(|failure| failure.error).at(&encrypted.span)?;
        let plain = Source::decode(&encrypted.span.source.path, &plain)?;
        conceal::file(&plain, &written);
        Ok(plain)
    }
}

/// YAML with the keys in their written order.
fn flow_text(node: &Node) -> String {
    match &node.data {
        Data::List(items) => format!("[{}]", items.iter().map(flow_text).collect::<Vec<_>>().join(", ")),
        Data::Map(entries) => {
            let entries = entries.iter().map(|entry| match entry.key.bare {
                true => format!("{}: {}", &*entry.key, flow_text(&entry.value)),
                false => format!("{}: {}", serde_json::Value::from(&*entry.key), flow_text(&entry.value)),
            });
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
        Data::Scalar { value: Value::Timestamp(_) | Value::Float(_) | Value::BigInt(_), text } => {
            text.to_string()
        }
        _ => node.to_value().to_json().to_string(),
    }
}
