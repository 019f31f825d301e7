//! Gives objects that have no namespace one, and leaves the rest of their text alone.

use std::sync::Arc;

use crate::diagnostic::{Result, Source};
use crate::value::Value;
use crate::yaml::{self, Dialect, Node};

pub fn fill_in(source: &Arc<Source>, namespace: &str) -> Result<String> {
    let mut documents = yaml::parse_documents(&source.whole(), Dialect::Kubernetes)?;
    let field = format!("namespace: {}", yaml::to_string(&Value::from(namespace)).trim_end());
    let (mut edited, mut copied) = (String::new(), 0);
    for document in &mut documents {
        let Some(mut metadata) =
            document.get("metadata").filter(|it| it.is_map() && it.get("namespace").is_none()).cloned()
        else {
            continue;
        };
        if let Some(at) =
            metadata.entries().first().map(|first| first.key_span.range().start).filter(|at| *at >= copied)
        {
            let before = &source.text[..at];
            let indent = &before[before.rfind('\n').map_or(0, |end| end + 1)..];
            let separator =
                if before.trim_end().ends_with('{') { ", ".into() } else { format!("\n{indent}") };
            edited.extend([&source.text[copied..at], &field, &separator]);
            copied = at;
        }
        metadata.insert("namespace", Node::new(namespace, &document.span));
        document.insert("metadata", metadata);
    }
    edited += &source.text[copied..];
    // Aliases and merge keys can defeat the edit, and then the objects are serialized again.
    let values = |documents: &[Node]| documents.iter().map(Node::to_value).collect::<Vec<_>>();
    let expected = values(&documents);
    let reread =
        yaml::parse_documents(&Source::new(&source.path, edited.as_str()).whole(), Dialect::Kubernetes);
    if reread.is_ok_and(|reread| values(&reread) == expected) {
        return Ok(edited);
    }
    let objects = expected.iter().filter(|value| **value != Value::Null);
    Ok(objects.map(|value| format!("---\n{}", yaml::to_string(value))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_missing_namespace_is_added_and_the_text_around_it_stays() {
        let cases = [
            (
                "# é\nmetadata:\n   name: a # b\nx: 0755\n",
                "# é\nmetadata:\n   namespace: shop\n   name: a # b\nx: 0755\n",
            ),
            (
                "metadata: {name: a}\n---\nmetadata: {namespace: b}\n",
                "metadata: {namespace: shop, name: a}\n---\nmetadata: {namespace: b}\n",
            ),
            (
                "a: &m {name: a}\nmetadata: *m\n",
                "---\na:\n  name: a\nmetadata:\n  name: a\n  namespace: shop\n",
            ),
            ("# nothing\n", "# nothing\n"),
        ];
        for (text, expected) in cases {
            assert_eq!(fill_in(&Source::new("a.yaml", text), "shop").unwrap(), expected);
        }
    }
}
