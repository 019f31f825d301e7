//! Builds nodes from parser events, resolving anchors and merge keys.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use lazy_regex::{regex, regex_is_match};

use super::events::{Event, Events, SyntaxError};
use super::leniency::Disguised;
use super::node::{Data, Entry, Node};
use super::scalar::{Dialect, resolve};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::value::{Key, Value};

const MAX_DEPTH: usize = 200;
/// How much aliases may add to a text, as nodes plus one for every `BYTES_PER_NODE` of scalar text.
const MAX_ALIASED_NODES: usize = 2_000_000;
/// What a text may hold without its aliases, in the same measure. Each node takes some hundred bytes.
const MAX_WRITTEN_NODES: usize = 2_000_000;
const BYTES_PER_NODE: usize = 64;

/// Every document in a stretch of text. An empty document is a null.
pub fn parse_documents(text: &Span, dialect: Dialect) -> Result<Vec<Node>> {
    parse_up_to(usize::MAX, text, dialect).map(|(documents, _)| documents)
}

/// The first document of a text. Later ones are not even read.
pub fn parse_first(text: &Span, dialect: Dialect) -> Result<Option<Node>> {
    let (first, stray) = parse_start(text, dialect)?;
    stray.map_or(Ok(first), Err)
}

/// The first document as Go's readers find it, and the text that they drop because it follows with no `---`.
pub fn parse_start(text: &Span, dialect: Dialect) -> Result<(Option<Node>, Option<Diagnostic>)> {
    parse_up_to(1, text, dialect).map(|(mut documents, stray)| (documents.pop(), stray))
}

/// The text of each document that is not blank, or all of the text if it has at most one document.
pub fn split_documents(text: &Span) -> Vec<Span> {
    let (all, offset) = (text.text(), text.range().start);
    let is_blank =
        |part: &str| part.lines().all(|line| regex_is_match!(r"^(%.*|(---|\.\.\.)?\s*(#.*)?)$", line));
    let mut starts: Vec<_> = regex!(r"(?m)^---(\s|$)").find_iter(all).map(|found| found.start()).collect();
    if starts.first().is_none_or(|first| !is_blank(&all[..*first])) {
        starts.insert(0, 0);
    }
    let ends = starts.iter().copied().skip(1).chain([all.len()]);
    let parts = starts.iter().zip(ends).map(|(start, end)| text.source.span(offset + start..offset + end));
    if parts.clone().skip(1).all(|part| is_blank(part.text())) {
        return vec![text.clone()];
    }
    parts.filter(|part| !is_blank(part.text())).collect()
}

/// The first document of a text, or null if there is none.
pub fn parse_value(text: &Span, dialect: Dialect) -> Result<Value> {
    Ok(parse_first(text, dialect)?.as_ref().map(Node::to_value).unwrap_or_default())
}

fn parse_up_to(count: usize, text: &Span, dialect: Dialect) -> Result<(Vec<Node>, Option<Diagnostic>)> {
    let mut disguised = Disguised::new(text.text());
    loop {
        let mut parser = Parser {
            events: Events::new(&disguised.text),
            disguised: &disguised,
            text,
            dialect,
            anchors: HashMap::new(),
            size: 0,
            aliased: 0,
            deepest: 0,
            stopped_by: None,
        };
        let (documents, stopped_by) = (parser.documents(count), parser.stopped_by.take());
        drop(parser);
        if !stopped_by.is_some_and(|error| disguised.work_around(&error)) {
            return documents;
        }
    }
}

struct Anchor {
    node: Node,
    size: usize,
    height: usize,
}

struct Parser<'text> {
    events: Events<'text>,
    disguised: &'text Disguised<'text>,
    text: &'text Span,
    dialect: Dialect,
    anchors: HashMap<String, Anchor>,
    /// The size of what was read so far, with aliases expanded, and the aliases' share of it.
    size: usize,
    aliased: usize,
    /// The greatest depth inside the node being read.
    deepest: usize,
    stopped_by: Option<SyntaxError>,
}

impl Parser<'_> {
    fn documents(&mut self, count: usize) -> Result<(Vec<Node>, Option<Diagnostic>)> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok((documents, None)),
                (Event::Boundary, _) if documents.len() == count => {
                    return Ok((documents, self.stray_text()));
                }
                (Event::Boundary, _) => {}
                (event, span) => documents.push(self.node(event, span, 0)?),
            }
        }
    }

    /// After the end of a document.
    fn stray_text(&mut self) -> Option<Diagnostic> {
        let offset = self.events.next().err()?.offset;
        Some(
            Diagnostic::new(
                "invalid YAML: the document has ended before this line, so Helm and Helmfile drop the rest",
            )
            .at(&self.span(offset..offset))
            .help("indent the top-level keys alike, starting with the first line, or delete the rest"),
        )
    }

    fn span(&self, range: Range<usize>) -> Span {
        let offset = self.text.range().start;
        self.text.source.span(offset + range.start..offset + range.end)
    }

    fn next(&mut self) -> Result<(Event, Span)> {
        match self.events.next() {
            Ok((event, range)) => Ok((event, self.span(range))),
            Err(error) => {
                let diagnostic = self.syntax_error(&error);
                self.stopped_by = Some(error);
                Err(diagnostic)
            }
        }
    }

    /// The next node of a list or a map, until its end.
    fn child(&mut self, depth: usize) -> Result<Option<Node>> {
        match self.next()? {
            (Event::End | Event::StreamEnd, _) => Ok(None),
            (event, span) => self.node(event, span, depth + 1).map(Some),
        }
    }

    fn node(&mut self, event: Event, span: Span, depth: usize) -> Result<Node> {
        let (size_before, deepest_before) = (self.size, std::mem::replace(&mut self.deepest, depth));
        self.check_limits(&span)?;
        self.size += 1;
        let (data, anchor) = match event {
            Event::Scalar { text, plain, tag, anchor } => {
                let text = self.disguised.restore(text, span.range().end - self.text.range().start);
                self.size += text.len() / BYTES_PER_NODE;
                (self.scalar(text, plain, tag.as_deref(), &span)?, anchor)
            }
            Event::ListStart { anchor } => {
                let items = std::iter::from_fn(|| self.child(depth).transpose()).collect::<Result<_>>()?;
                (Data::List(Arc::new(items)), anchor)
            }
            Event::MapStart { anchor } => (Data::Map(Arc::new(self.entries(depth)?)), anchor),
            Event::Alias(name) => (self.alias(&name, &span, depth)?, None),
            Event::End | Event::StreamEnd | Event::Boundary => (Node::new(Value::Null, &span).data, None),
        };
        let node = Node { data, span };
        if let Some(name) = anchor {
            let anchor =
                Anchor { node: node.clone(), size: self.size - size_before, height: self.deepest - depth };
            self.anchors.insert(name, anchor);
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(node)
    }

    fn alias(&mut self, name: &str, span: &Span, depth: usize) -> Result<Data> {
        let Some(anchor) = self.anchors.get(name) else {
            return Err(Diagnostic::new(format!("no anchor `&{name}` is complete before this alias"))
                .at(span)
                .suggest(name, self.anchors.keys())
                .note("an anchor reaches only the rest of its own file, up to the next `---`"));
        };
        self.size += anchor.size;
        self.aliased += anchor.size;
        self.deepest = depth + anchor.height;
        self.check_limits(span)?;
        Ok(anchor.node.data.clone())
    }

    fn check_limits(&self, span: &Span) -> Result<()> {
        if self.deepest > MAX_DEPTH {
            return Err(Diagnostic::new(format!("YAML nests more than {MAX_DEPTH} levels deep")).at(span));
        }
        if self.size - self.aliased > MAX_WRITTEN_NODES {
            return Err(Diagnostic::new(format!("YAML holds more than {MAX_WRITTEN_NODES} values")).at(span));
        }
        if self.aliased > MAX_ALIASED_NODES {
            return Err(
                Diagnostic::new(format!("aliases expand to more than {MAX_ALIASED_NODES} values")).at(span)
            );
        }
        Ok(())
    }

    fn scalar(&self, text: Arc<str>, plain: bool, tag: Option<&str>, span: &Span) -> Result<Data> {
        let Some(tag) = tag.filter(|tag| *tag != "!") else {
            let value = if plain { resolve(&text, self.dialect) } else { Value::String(text.clone()) };
            if let (Value::Float(number), Dialect::Helmfile) = (&value, self.dialect) {
                super::spellings::note(*number, &text);
            }
            return Ok(Data::Scalar { value, text });
        };
        let tag = tag.trim_start_matches("tag:yaml.org,2002:");
        let mismatch = || Diagnostic::new(format!("`{text}` is not a !!{tag}")).at(span);
        let value = match (tag, resolve(&text, self.dialect)) {
            ("int", value @ (Value::Int(_) | Value::BigInt(_)))
            | ("float", value @ Value::Float(_))
            | ("bool", value @ Value::Bool(_))
            | ("null", value @ Value::Null)
            | ("timestamp", value) => value,
            ("float", Value::Int(number)) => Value::Float(number as f64),
            ("float", Value::BigInt(digits)) => Value::Float(digits.parse().map_err(|_| mismatch())?),
            ("int" | "float" | "bool" | "null", _) => return Err(mismatch()),
            ("binary", _) => {
                let bytes = BASE64_STANDARD.decode(text.replace(['\n', ' '], "")).map_err(|_| mismatch())?;
                return Ok(Node::new(&*String::from_utf8_lossy(&bytes), span).data);
            }
            _ => Value::String(text.clone()),
        };
        Ok(Data::Scalar { value, text })
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<Entry>> {
        let mut entries: IndexMap<Arc<str>, Entry> = IndexMap::new();
        let mut merged = Vec::new();
        while let (event, span) = self.next()?
            && !matches!(event, Event::End | Event::StreamEnd)
        {
            let (is_merge, key_node) = (event.is_merge_key(), self.node(event, span, depth + 1)?);
            let Some(value) = self.child(depth)? else { break };
            if is_merge {
                merged.extend(if let Data::List(maps) = &value.data { maps.to_vec() } else { vec![value] });
                continue;
            }
            let entry = Entry { key: key(&key_node)?, key_span: key_node.span.clone(), value };
            if let Some(first) = entries.insert(entry.key.text.clone(), entry)
                && self.dialect == Dialect::Helmfile
            {
                return Err(Diagnostic::new(format!("the key `{}` appears twice", &*first.key))
                    .at(&key_node.span)
                    .related(&first.key_span, "first here")
                    .help("keep one of them"));
            }
        }
        for map in merged {
            if !map.is_map() {
                return Err(
                    Diagnostic::new(format!("`<<` merges maps, but this is {}", map.kind())).at(&map.span)
                );
            }
            for entry in map.entries() {
                entries.entry(entry.key.text.clone()).or_insert_with(|| entry.clone());
            }
        }
        Ok(entries.into_values().collect())
    }

    fn syntax_error(&self, error: &SyntaxError) -> Diagnostic {
        let text = self.text.text();
        let offset = text.floor_char_boundary(error.offset.min(text.trim_end().len()));
        let place = self.span(offset..offset);
        let mut diagnostic = Diagnostic::new(format!("invalid YAML: {}", error.problem)).at(&place);
        if let Some((context, start)) = &error.context {
            let start = self.span(*start..*start);
            if start.line() < place.line() {
                diagnostic = diagnostic.related(&start, format!("{context} that starts here"));
            }
        }
        let line =
            text[text[..offset].rfind('\n').map_or(0, |at| at + 1)..].lines().next().unwrap_or_default();
        if line.trim_start_matches(' ').starts_with('\t') {
            diagnostic = diagnostic.help("this line is indented with a tab; YAML needs spaces");
        }
        diagnostic
    }
}

fn key(node: &Node) -> Result<Key> {
    match &node.data {
        Data::Scalar { value: Value::String(text), .. } => Ok(text.clone().into()),
        Data::Scalar { text, .. } => Ok(Key { text: text.clone(), bare: true }),
        _ => Err(Diagnostic::new(format!("invalid YAML: a key must be text, but this is {}", node.kind()))
            .at(&node.span)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::diagnostic::Source;

    fn parse(text: &str) -> Result<serde_json::Value> {
        parse_value(&Source::new("f.yaml", text).whole(), Dialect::Helmfile).map(|value| value.to_json())
    }

    fn refusal(text: &str) -> String {
        let error = parse(text).unwrap_err();
        format!("{}: {}", error.span().unwrap(), error.message())
    }

    #[test]
    fn chained_merge_keys_lose_to_own_keys_and_earlier_merges() {
        let parsed =
            parse("a: &a {x: 1, y: 1}\nb: &b {<<: *a, y: 2}\nc: {z: 3, <<: [*b, {x: 9, z: 9}]}").unwrap();
        assert_eq!(parsed["c"], json!({"x": 1, "y": 2, "z": 3}));
    }

    #[test]
    fn a_repeated_key_is_refused_at_its_line_also_after_wide_characters() {
        assert_eq!(refusal("é: ééééé\nb: 2\né: 3\n"), "f.yaml:3: the key `é` appears twice");
    }

    #[test]
    fn what_only_go_takes_is_read_as_go_reads_it() {
        let text = "# one\n\t# two\na: \"it\\'s \\'\"\nb: [x:, y_]\nc: {k:}\n";
        assert_eq!(parse(text).unwrap(), json!({"a": "it's '", "b": ["x:", "y_"], "c": {"k:": null}}));
    }

    #[test]
    fn a_later_document_is_not_read() {
        assert_eq!(parse("a: 1\n---\nb: [").unwrap(), json!({"a": 1}));
    }

    #[test]
    fn text_after_the_end_of_the_document_is_refused_at_its_line() {
        for text in [" a: 1\nb: 2\n", "{a: 1}\nb: 2\n"] {
            assert!(refusal(text).starts_with("f.yaml:2: invalid YAML: the document has ended"), "{text}");
        }
    }

    #[test]
    fn a_text_is_split_only_where_a_later_document_holds_something() {
        let split = |text: &str| {
            let parts = split_documents(&Source::new("f.yaml", text).whole());
            parts.iter().map(|part| part.text().to_owned()).collect::<Vec<_>>()
        };
        for whole in ["", "a: 1", "%YAML 1.1\n# c\n---\na: |\n  ---\n---b: 1\n--- # end\n"] {
            assert_eq!(split(whole), [whole]);
        }
        assert_eq!(split("a: 1\n--- {b: 2}\n---\n"), ["a: 1\n", "--- {b: 2}\n"]);
        assert_eq!(split("---\n# c\n---\na: 1"), ["---\na: 1"]);
    }

    #[test]
    fn a_tab_is_named() {
        assert!(parse("a:\n\tb: 1\n").unwrap_err().to_string().contains("indented with a tab"));
    }

    #[test]
    fn an_alias_bomb_is_refused() {
        let levels = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
        assert!(refusal(&format!("a0: &a0 x\n{}", levels.collect::<String>())).contains("aliases expand"));
    }

    #[test]
    fn deep_nesting_is_refused_also_when_built_from_aliases() {
        assert!(refusal(&"[".repeat(5000)).contains("levels deep"));
        let chain = (1..300).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1));
        assert!(refusal(&format!("a0: &a0 x\n{}", chain.collect::<String>())).contains("levels deep"));
    }

    #[test]
    fn a_map_that_holds_itself_is_refused() {
        assert_eq!(refusal("a: &a {b: *a}"), "f.yaml:1: no anchor `&a` is complete before this alias");
    }
}
