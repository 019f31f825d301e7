//! Helm's `--set` and its kin: `a.b[0]=x,c={y,z}`.

use serde_json::Value as Json;

use crate::diagnostic::{Diagnostic, Result};
use crate::value::{Map, Value};

const MAX_INDEX: usize = 65_536;
const MAX_KEYS: usize = 31;

/// How the text after `=` becomes a value.
#[derive(Clone, Copy)]
pub enum Reading<'a> {
    /// Booleans, null and whole numbers get their types.
    Typed,
    Text,
    /// The text names a file.
    File(&'a dyn Fn(&str) -> Result<String>),
    Json,
    /// All the rest is one text, and nothing is escaped.
    Literal,
}

enum Step {
    Key(String),
    Index(usize),
}

pub fn assign(values: &mut Value, text: &str, reading: Reading) -> Result<()> {
    let mut parser = Parser { rest: text, reading };
    while !parser.rest.is_empty() {
        let path = parser.path()?;
        // Helm drops an empty text that ends the flag, if it belongs to a map in a list.
        let is_dropped =
            parser.rest.is_empty() && matches!(reading, Reading::Typed | Reading::Text | Reading::File(_));
        if is_dropped && path[..path.len() - 1].iter().any(|step| matches!(step, Step::Index(_))) {
            return Err(unusual());
        }
        *slot(values, &path)? = parser.value()?;
    }
    Ok(())
}

/// The text is not quoted, since it may be a secret.
fn unusual() -> Diagnostic {
    Diagnostic::new("an assignment of `set` or --set is malformed, or does not fit the values under it")
}

fn slot<'a>(mut value: &'a mut Value, path: &[Step]) -> Result<&'a mut Value> {
    for (at, step) in path.iter().enumerate() {
        let blank = || match path.get(at + 1) {
            Some(Step::Key(_)) => Map::new().into(),
            Some(Step::Index(_)) => Value::List(Default::default()),
            None => Value::Null,
        };
        value = match (step, value) {
            (Step::Key(key), map @ Value::Map(_)) => {
                map.make_map().entry(key.as_str().into()).or_insert_with(blank)
            }
            (Step::Index(index), Value::List(items)) => {
                let items = std::sync::Arc::make_mut(items);
                items.resize(items.len().max(index + 1), Value::Null);
                let item = &mut items[*index];
                if *item == Value::Null
                    || (item.as_map().is_none() && matches!(path.get(at + 1), Some(Step::Key(_))))
                {
                    *item = blank();
                }
                item
            }
            _ => return Err(unusual()),
        };
    }
    Ok(value)
}

struct Parser<'a> {
    rest: &'a str,
    reading: Reading<'a>,
}

impl Parser<'_> {
    /// The text before one of `stops`, and which that was.
    fn until(&mut self, stops: &str) -> (String, Option<char>) {
        let (mut text, mut chars) = (String::new(), self.rest.chars());
        let stop = loop {
            match chars.next() {
                Some('\\') if !matches!(self.reading, Reading::Literal) => text.extend(chars.next()),
                Some(c) if !stops.contains(c) => text.push(c),
                stop => break stop,
            }
        };
        self.rest = chars.as_str();
        (text, stop)
    }

    fn path(&mut self) -> Result<Vec<Step>> {
        let stops = if matches!(self.reading, Reading::Literal) { "=[." } else { "=[.," };
        let mut path = Vec::new();
        for _ in 0..MAX_KEYS {
            let (key, mut stop) = self.until(stops);
            path.push(Step::Key(Some(key).filter(|key| !key.is_empty()).ok_or_else(unusual)?));
            while stop == Some('[') {
                let index = self.until("]").0.parse().ok().filter(|index| *index <= MAX_INDEX);
                let after;
                (after, stop) = self.until("=[.");
                path.push(Step::Index(index.filter(|_| after.is_empty()).ok_or_else(unusual)?));
            }
            match stop {
                Some('=') => return Ok(path),
                Some('.') => {}
                _ => break,
            }
        }
        Err(unusual())
    }

    fn take(&mut self, mark: char) -> bool {
        self.rest.strip_prefix(mark).inspect(|rest| self.rest = rest).is_some()
    }

    fn value(&mut self) -> Result<Value> {
        match self.reading {
            Reading::Literal => return Ok(std::mem::take(&mut self.rest).into()),
            Reading::Json => return self.json(),
            _ if self.rest.is_empty() => return Ok("".into()),
            _ => {}
        }
        if !self.take('{') {
            let (text, _) = self.until(",");
            return self.scalar(&text);
        }
        let mut items = Vec::new();
        loop {
            let (text, stop) = self.until(",}");
            items.push(self.scalar(&text)?);
            if stop.ok_or_else(unusual)? == '}' {
                self.take(',');
                return Ok(Value::list(items));
            }
        }
    }

    fn json(&mut self) -> Result<Value> {
        self.rest = self.rest.trim_start();
        if self.rest.is_empty() || self.take(',') {
            return Ok(Value::Null);
        }
        let is_word = !self.rest.starts_with(['{', '[', '"']);
        let text = self.rest.split_once(',').filter(|_| is_word).map_or(self.rest, |(word, _)| word);
        let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Json>();
        let value = stream.next().and_then(std::result::Result::ok).ok_or_else(unusual)?;
        self.rest = self.rest[stream.byte_offset()..].trim_start();
        self.take(',');
        Ok(with_floats(&value))
    }

    fn scalar(&self, text: &str) -> Result<Value> {
        let is = |word: &str| text.eq_ignore_ascii_case(word);
        Ok(match self.reading {
            Reading::File(read) => read(text)?.into(),
            Reading::Typed if is("true") || is("false") => is("true").into(),
            Reading::Typed if is("null") => Value::Null,
            Reading::Typed
                if (text == "0" || !text.starts_with('0'))
                    && let Ok(number) = text.parse::<i64>() =>
            {
                number.into()
            }
            _ => text.into(),
        })
    }
}

/// As Go reads JSON.
pub fn with_floats(json: &Json) -> Value {
    match json {
        Json::Number(number) => Value::Float(number.as_f64().unwrap_or_default()),
        Json::Array(items) => Value::list(items.iter().map(with_floats)),
        Json::Object(fields) => {
            Value::map(fields.iter().map(|(key, item)| (key.as_str(), with_floats(item))))
        }
        _ => json.into(),
    }
}
