//! Syntax errors, with advice for the habits that people bring from YAML and JavaScript.

use rhai::{LexError, ParseErrorType};

use crate::diagnostic::{Diagnostic, Span};

pub fn explain(error: &ParseErrorType, place: &Span) -> Diagnostic {
    let diagnostic = Diagnostic::new(format!("syntax error: {error}")).at(place);
    advice(error, place).into_iter().fold(diagnostic, Diagnostic::help)
}

fn advice(error: &ParseErrorType, place: &Span) -> Option<String> {
    let (word, text, range) = (place.text(), &place.source.text, place.range());
    let (before, after) = (&text[..range.start], text[range.end..].trim_start());
    let is_keyword = !word.is_empty() && !rhai::is_valid_function_name(word)
        || matches!(error, ParseErrorType::Reserved(_));
    Some(match error {
        _ if is_keyword && after.starts_with(':') => {
            format!("`{word}` is a reserved word in Rhai; as a key, write \"{word}\"")
        }
        _ if is_keyword && before.ends_with('.') => {
            format!("`{word}` is a reserved word in Rhai; to read that key, write [\"{word}\"]")
        }
        _ if is_keyword && before.trim_end().ends_with("fn") => {
            format!("`{word}` is a reserved word in Rhai; give the function another name")
        }
        ParseErrorType::Reserved(_) if matches!(word, "null" | "nil") => "Rhai writes null as `()`".into(),
        ParseErrorType::BadInput(LexError::MalformedChar(_)) => "text goes in double quotes".into(),
        ParseErrorType::MissingToken(token, _) if token == ":" && after.starts_with(['.', '-', '/']) => {
            "a key with `.`, `-` or `/` in it goes in double quotes".into()
        }
        ParseErrorType::MissingToken(token, _) if token == ";" && after.starts_with(':') => {
            "a map begins with `#{`".into()
        }
        _ => return None,
    })
}
