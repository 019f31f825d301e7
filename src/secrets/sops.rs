//! The sops program.

use std::path::Path;

use lazy_regex::regex;

use crate::diagnostic::{Diagnostic, Result};
use crate::fetch::Memo;
use crate::process::{Command, tools, variable};

const EXIT_NO_KEY: i32 = 128;

pub struct Sops {
    pub program: String,
    pub arguments: Vec<String>,
    pub plain_texts: Memo<(Vec<u8>, String), Result<Vec<u8>, Failure>>,
}

#[derive(Clone)]
pub struct Failure {
    pub error: Diagnostic,
    pub is_mac_mismatch: bool,
}

impl From<Diagnostic> for Failure {
    fn from(error: Diagnostic) -> Self {
        Self { error, is_mac_mismatch: false }
    }
}

impl Default for Sops {
    fn default() -> Self {
        let program = variable("HELM_SECRETS_SOPS_PATH").or_else(|| variable("HELM_SECRETS_SOPS_BIN"));
        let arguments = variable("HELM_SECRETS_BACKEND_ARGS").unwrap_or_default();
        Self {
            program: program.unwrap_or_else(|| "sops".into()),
            arguments: arguments.split_whitespace().map(str::to_owned).collect(),
            plain_texts: Memo::default(),
        }
    }
}

impl Sops {
    /// `name` is what errors call the text.
    pub fn decrypt(
        &self,
        name: &str,
        encrypted: &[u8],
        format: &str,
        dir: &Path,
    ) -> Result<Vec<u8>, Failure> {
        if !regex!(r"mac.*,type:str\]").is_match(&String::from_utf8_lossy(encrypted)) {
            return Err(Diagnostic::new(format!("{name} is not encrypted"))
                .help("encrypt it with `sops --encrypt --in-place`, or list it under `values`")
                .into());
        }
        self.plain_texts.get((encrypted.to_vec(), format.to_owned()), || {
            let command = Command::new(tools::find(&self.program)?)
                .args(&self.arguments)
                .args(["--decrypt", &format!("--input-type={format}"), &format!("--output-type={format}")])
                .arg("/dev/stdin")
                .stdin(encrypted)
                .dir(dir);
            let output = command.output()?;
            if output.success() {
                return Ok(output.stdout);
            }
            let error = Diagnostic::new(format!("cannot decrypt {name}: {}", output.stderr.trim()));
            let error = match output.code {
                Some(EXIT_NO_KEY) => {
                    error.help("give sops one of the file's keys, for age in SOPS_AGE_KEY_FILE")
                }
                _ => error,
            };
            Err(Failure { error, is_mac_mismatch: output.stderr.contains("MAC mismatch") })
        })
    }
}

/// The format by content, as helm-secrets finds it: files have names such as `secrets.yaml.enc`.
pub fn format_of_content(encrypted: &str) -> &'static str {
    if encrypted.lines().any(|line| line.trim_end() == "sops:") {
        return "yaml";
    }
    let json: serde_json::Map<_, _> = serde_json::from_str(encrypted).unwrap_or_default();
    if json.len() == 2 && json.get("data").is_some_and(|data| data.is_string()) { "binary" } else { "json" }
}

pub fn format_of_name(path: &str) -> &'static str {
    match path.rsplit_once('.').unwrap_or_default().1 {
        "yaml" | "yml" => "yaml",
        "json" => "json",
        "env" => "dotenv",
        "ini" => "ini",
        _ => "binary",
    }
}
