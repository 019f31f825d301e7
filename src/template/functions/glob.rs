//! The patterns of a chart's `.Files.Glob`.

use std::sync::Arc;

use lazy_regex::{regex, regex_captures};

use super::{fail, regexes};
use crate::diagnostic::Result;

pub enum Pattern {
    /// `a/**/b`. Helm lets the two ends overlap, so this matches `a/b`.
    Ends(String, String),
    Regex(Arc<regexes::Pattern>),
}

impl Pattern {
    /// One with a `[` that is never closed matches everything, as in Helm.
    pub fn parse(text: &str) -> Result<Self> {
        if let Some((_, start, end)) = regex_captures!(r"^([^*?\[{\\]*)\*\*([^*?\[{\\]*)$", text) {
            return Ok(Self::Ends(start.into(), end.into()));
        }
        let (mut translated, mut open) = (String::new(), 0);
        for token in regex!(r"(?s)\*\*|\[[^\]]*\]|\\.|.").find_iter(text).map(|found| found.as_str()) {
            match token {
                "**" => translated += ".*",
                "*" => translated += "[^/]*",
                "?" => translated += "[^/]",
                "[" => return Self::parse("**"),
                "{" => (translated, open) = (translated + "(?:", open + 1),
                "," if open > 0 => translated += "|",
                "}" if open > 0 => (translated, open) = (translated + ")", open - 1),
                _ if let Some((_, not, inside)) = regex_captures!(r"(?s)^\[(!?)(.*)\]$", token) => {
                    if !regex!(r"^(\w-\w|[\w.]+)$").is_match(inside) {
                        return fail(format!("`{token}` is not supported in a pattern of files"));
                    }
                    translated += &format!("[{}{inside}]", if not.is_empty() { "" } else { "^" });
                }
                _ => translated += &quoted(token.strip_prefix('\\').unwrap_or(token)),
            }
        }
        regexes::compile(&format!("(?s)^{translated}$")).map(Self::Regex)
    }

    pub fn matches(&self, path: &str) -> bool {
        match self {
            Self::Ends(start, end) => path.starts_with(start) && path.ends_with(end),
            Self::Regex(pattern) => pattern.regex.is_match(path.as_bytes()),
        }
    }
}

fn quoted(text: &str) -> String {
    text.chars().map(|c| format!(r"\x{{{:x}}}", u32::from(c))).collect()
}
