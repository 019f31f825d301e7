//! `.helmignore`, by helm's own rules.

use glob::{MatchOptions, Pattern};

use crate::diagnostic::{Diagnostic, Result};

/// Refuses the rules that helm refuses, and those that it may read otherwise.
pub fn check(text: &str) -> Result<()> {
    let mut rules = text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    match rules.find(|rule| rule.contains("**") || rule.contains('\\') || Pattern::new(rule).is_err()) {
        Some(rule) => Err(Diagnostic::new(format!("`{rule}` is not supported in .helmignore"))),
        None => Ok(()),
    }
}

pub struct Ignore(Vec<Rule>);

struct Rule {
    pattern: Pattern,
    negated: bool,
    only_folders: bool,
    whole_path: bool,
}

impl Ignore {
    pub fn parse(text: &str) -> Self {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).chain(["templates/.?*"]);
        let rules = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).filter_map(|line| {
            let rest = line.strip_prefix('!').unwrap_or(line);
            let path = rest.strip_suffix('/').unwrap_or(rest);
            Some(Rule {
                pattern: Pattern::new(&path.trim_start_matches('/').replace("[^", "[!")).ok()?,
                negated: line.starts_with('!'),
                only_folders: rest.ends_with('/'),
                whole_path: path.contains('/'),
            })
        });
        Self(rules.collect())
    }

    /// Unlike in git, a rule with `!` leaves out everything that it does not match.
    pub fn covers(&self, path: &str, is_folder: bool) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        self.0.iter().any(|rule| {
            let subject = if rule.whole_path { path } else { path.rsplit('/').next().unwrap_or(path) };
            rule.negated != ((is_folder || !rule.only_folders) && rule.pattern.matches_with(subject, options))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_at_any_depth_and_paths_from_the_top() {
        let ignore = Ignore::parse("# notes\n*.bak\n/top.txt\nci/\ndocs/*.md\n");
        for path in ["a/b.bak", "top.txt", "docs/a.md", "templates/.swp"] {
            assert!(ignore.covers(path, false), "{path}");
        }
        for path in ["a/top.txt", "ci", "docs/a/b.md", "templates/a.yaml"] {
            assert!(!ignore.covers(path, false), "{path}");
        }
        assert!(ignore.covers("a/ci", true));
    }
}
