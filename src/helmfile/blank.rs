//! Tells a helmfile that says nothing at all, as a failed generator leaves one.

use lazy_regex::{regex_is_match, regex_replace_all};

/// Judges the text as written: a template that renders to nothing by its own conditions is not blank.
pub fn is_blank(text: &str) -> bool {
    let text = regex_replace_all!(r"(?s)\{\{(?:- )?/\*.*?\*/(?: -)?\}\}", text, "");
    text.lines()
        .all(|line| regex_is_match!(r"^[\s\u{feff}\x00]*(---|\.\.\.)?\s*(null|~|\{\s*\})?\s*(#.*)?$", line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_separators_and_empty_documents_are_blank() {
        for text in
            ["", " \n\t\n", "\u{feff}", "# a: b\n", "--- # one\n...\n", "null\n", "{}", "{{/* a\nb */}}\n"]
        {
            assert!(is_blank(text), "{text:?}");
        }
        for text in
            ["releases: []", "# a\nbases: [b.yaml]", "{{ if false }}\n{{ end }}", "--- {releases: []}"]
        {
            assert!(!is_blank(text), "{text:?}");
        }
    }
}
