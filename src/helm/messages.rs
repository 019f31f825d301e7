//! Sorts what helm writes to stderr into its error, its warnings and noise.

use lazy_regex::{Lazy, Regex, lazy_regex, regex};

use crate::diagnostic::{Diagnostic, Result};
use crate::log;
use crate::process::{Command, Output};
use crate::redact::MASK;

/// What Helm's and the Kubernetes client's loggers put before a message.
static PREFIX: Lazy<Regex> = lazy_regex!(
    r#"^([IWE]\d{4} [\d:.]+ +\d+ \S+\] |\w+\.go:\d+: |(time=\S+ )?level=\w+ msg=)?"?((?i)warning: )?"#
);

const NOISE: &[&str] = &[
    "[debug]",
    "level=DEBUG",
    "Flag --validate has been deprecated",
    "Use --debug flag to render out invalid YAML",
    "found symbolic link in path",
    "contains CRDs. Rendering may fail or contain inaccuracies",
    "Pulled: ",
    "Digest: sha256:",
    "Login Succeeded",
];

#[derive(Debug, Default, PartialEq)]
struct Said {
    error: String,
    warnings: Vec<String>,
}

fn sort(stderr: &str) -> Said {
    let mut said = Said::default();
    let mut in_error = false;
    for line in stderr.lines() {
        if NOISE.iter().any(|noise| line.contains(noise)) {
            log::debug(|| line.into());
            // With --debug, Helm 3 follows its error with a stack trace.
            if in_error && line.contains("[debug]") {
                break;
            }
        } else if in_error || line.starts_with("Error: ") {
            in_error = true;
            said.error += line.strip_prefix("Error: ").unwrap_or(line);
            said.error.push('\n');
        } else if !line.trim().is_empty() {
            let prefix = PREFIX.find(line).map_or("", |found| found.as_str());
            let rest = &line[prefix.len()..];
            said.warnings.push(if prefix.contains('"') { unquote(rest) } else { rest.into() });
        }
    }
    said.error = said.error.trim().into();
    // Helm 4 also logs the failure that it ends with.
    let error = &said.error;
    said.warnings.retain(|warning| error.is_empty() || !repeats(warning, error));
    said
}

/// Drops the closing quote of a logged message, and the escapes.
fn unquote(text: &str) -> String {
    let mut plain = String::new();
    let (mut chars, mut closed) = (text.chars(), false);
    while let Some(c) = chars.next() {
        match c {
            '\\' => plain.extend(chars.next().map(|c| if c == 'n' { '\n' } else { c })),
            '"' if !closed => closed = true,
            c => plain.push(c),
        }
    }
    plain
}

fn repeats(warning: &str, error: &str) -> bool {
    let cause = warning.split_once(" error=").map_or(warning, |(_, cause)| cause.trim_matches('"'));
    error.contains(cause)
}

/// Helm and the API server quote the Secret that they could not apply, with the data that is already there.
fn without_secret_data(stderr: &str) -> String {
    let about_a_secret = regex!(r#"(?i:kind)[ =:\\"]+Secret\b|Secret in version|Secret \\*"|[sS]tringData"#);
    let line = |line: &str| match line.find('{').zip(line.rfind('}')) {
        Some((start, end)) if start < end && about_a_secret.is_match(line) => {
            format!("{}{MASK}{}", &line[..start], &line[end + 1..])
        }
        _ => line.to_owned(),
    };
    stderr.split_inclusive('\n').map(line).collect()
}

/// Shows helm's warnings, and makes its own message of a failure. `lint` and `test` explain theirs on stdout.
pub fn interpret(command: &Command, output: Output, subject: &str, explains: bool) -> Result<Output> {
    let said = sort(&without_secret_data(&output.stderr));
    if !output.success() && said.error.is_empty() {
        return Err(command.failure(&output));
    }
    for warning in &said.warnings {
        log::warn(&Diagnostic::new(format!("{subject}: {warning}")));
    }
    if output.success() {
        return Ok(output);
    }
    let findings = if explains { output.stdout_text() } else { String::new() };
    Err(Diagnostic::new(format!("{}\n{}", said.error, findings.trim()).trim_end()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_keeps_its_lines_and_loses_its_noise() {
        let stderr = "Error: values don't meet the schema:\n- port: wrong type\n\nUse --debug flag to render out invalid YAML\n";
        assert_eq!(sort(stderr).error, "values don't meet the schema:\n- port: wrong type");
    }

    #[test]
    fn warnings_lose_each_loggers_prefix() {
        let stderr = [
            "WARNING: This chart is deprecated",
            r#"W1225 12:00:00.123456   77 warnings.go:70] unknown field "spec.x""#,
            r#"I1225 12:00:00.123456   77 warnings.go:110] "Warning: unknown field \"spec.y\"""#,
            "coalesce.go:289: warning: destination for a is a table",
            r#"level=WARN msg="this chart is deprecated" chart=web"#,
            "install.go:225: 2026-01-01 [debug] Original chart version",
        ];
        let expected = [
            "This chart is deprecated",
            r#"unknown field "spec.x""#,
            r#"unknown field "spec.y""#,
            "destination for a is a table",
            "this chart is deprecated chart=web",
        ];
        assert_eq!(sort(&stderr.join("\n")).warnings, expected);
    }

    #[test]
    fn a_failure_that_helm_also_logs_is_said_once() {
        let stderr = "level=WARN msg=\"upgrade failed\" name=web error=\"no \\\"x\\\" here\"\nError: UPGRADE FAILED: no \"x\" here\n";
        assert_eq!(sort(stderr), Said { error: "UPGRADE FAILED: no \"x\" here".into(), warnings: vec![] });
    }
}
