//! The patterns of a chart's `.Files.Glob`.

use std::sync::Arc;

use lazy_regex::{regex, regex_captures};

use super::regexes;
use crate::diagnostic::Result;

pub enum Pattern {
    /// `a/**/b`. Helm lets the two ends overlap, so this matches `a/b`.
    Ends(String, String),
    Regex(Arc<regexes::Pattern>),
}

impl Pattern {
    /// As in Helm, an invalid one matches everything. Brackets hold one range, or else single characters.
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
                    let class = match Vec::from_iter(inside.chars())[..] {
                        [low, '-', high] if low <= high => {
                            format!("{}-{}", quoted(&low.to_string()), quoted(&high.to_string()))
                        }
                        [] | [_, '-', ..] => return Self::parse("**"),
                        _ => quoted(&inside.replace('\\', "")),
                    };
                    translated += &format!("[{}{class}]", if not.is_empty() { "" } else { "^" });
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
