//! Takes a builtin's arguments one by one, and says what is wrong with them.

use std::collections::VecDeque;
use std::time::Duration;

use rhai::{Dynamic, FnPtr};

use super::{Builtin, Site};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::model::Selector;
use crate::model::shape::Record;
use crate::script::closure::Closure;
use crate::script::{convert, missing};
use crate::value::Value;
use crate::yaml::Node;

pub struct Arguments<'a> {
    builtin: &'a Builtin,
    rest: VecDeque<Dynamic>,
}

impl<'a> Arguments<'a> {
    pub fn new(builtin: &'a Builtin, given: Vec<Dynamic>) -> Result<Self> {
        let arguments = Self { builtin, rest: given.into() };
        match arguments.rest.len() {
            count if builtin.arity.contains(&count) => Ok(arguments),
            count if count < *builtin.arity.start() => Err(arguments.misuse("gets too few arguments")),
            _ => Err(arguments.misuse("gets too many arguments")),
        }
    }

    pub fn finish(&self) -> Result<()> {
        self.rest.front().map_or(Ok(()), missing::refuse)?;
        let extra = self.rest.front().map(convert::kind);
        extra.map_or(Ok(()), |kind| Err(self.misuse(&format!("does not accept {kind} in that position"))))
    }

    pub fn misuse(&self, problem: &str) -> Diagnostic {
        Diagnostic::new(format!("`{}` {problem}", self.builtin.path()))
            .help(format!("write {}", self.builtin.usage))
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// The next argument, if it is of the kind that `wanted` accepts.
    pub fn take_if(&mut self, wanted: impl FnOnce(&Dynamic) -> bool) -> Option<Dynamic> {
        self.rest.pop_front_if(|next| wanted(next))
    }

    /// `what` names the argument in an error.
    pub fn take(&mut self, what: &str, wanted: impl FnOnce(&Dynamic) -> bool) -> Result<Dynamic> {
        self.take_if(wanted).ok_or_else(|| match self.rest.front() {
            Some(next) => missing::reason(next)
                .unwrap_or_else(|| self.misuse(&format!("needs {what}, but gets {}", convert::kind(next)))),
            None => self.misuse(&format!("needs {what}")),
        })
    }

    pub fn any(&mut self) -> Dynamic {
        self.rest.pop_front().unwrap_or_default()
    }

    pub fn text(&mut self, what: &str) -> Result<String> {
        self.take(what, Dynamic::is_string).map(|text| text.to_string())
    }

    pub fn optional_text(&mut self) -> Option<String> {
        self.take_if(Dynamic::is_string).map(|text| text.to_string())
    }

    /// A text, or an array of texts.
    pub fn texts(&mut self, what: &str) -> Result<Vec<String>> {
        let given = self.take(what, |next| next.is_string() || next.is_array())?;
        self.texts_of(&given, what)
    }

    pub fn texts_of(&self, given: &Dynamic, what: &str) -> Result<Vec<String>> {
        let given = convert::file_to_node(given, &Span::named(""), false)?;
        let text = |item: &Node| {
            let misuse = || self.misuse(&format!("needs {what}, but one item is {}", item.kind()));
            item.as_text().map(str::to_owned).ok_or_else(misuse)
        };
        if given.as_text().is_some() {
            text(&given).map(|one| vec![one])
        } else {
            given.items().iter().map(text).collect()
        }
    }

    pub fn map(&mut self, what: &str) -> Result<Value> {
        convert::to_value(&self.take(what, Dynamic::is_map)?)
    }

    /// With no selector, one that matches everything.
    pub fn selector(&mut self) -> Result<Selector> {
        let text = self.optional_text().filter(|text| !text.is_empty());
        text.map_or_else(|| Ok(Selector::default()), |text| Selector::parse(&text))
    }

    pub fn closure(&mut self, site: &Site) -> Result<Closure> {
        Closure::capture(site, &self.take("a function", Dynamic::is_fnptr)?.cast::<FnPtr>())
    }

    /// A map with only the keys of `record`.
    pub fn record(&mut self, site: &Site, record: &Record) -> Result<Node> {
        record.check(&plain_node(site, &self.take("a map", Dynamic::is_map)?)?)
    }

    /// Like [`Arguments::record`], but it may be left out.
    pub fn options(&mut self, site: &Site, record: &Record) -> Result<Node> {
        // Now, since the call may act before its arguments are counted.
        self.rest.front().map_or(Ok(()), missing::refuse)?;
        record.check(&plain_node(site, &self.take_if(Dynamic::is_map).unwrap_or_default())?)
    }
}

pub fn plain_node(site: &Site, value: &Dynamic) -> Result<Node> {
    convert::to_node(value, &site.span(), &mut convert::refuse_function)
}

pub fn timeout_of(options: &Node) -> Result<Option<Duration>> {
    options
        .text("timeout")
        .map(|text| crate::duration::parse(text).map_err(|error| error.at(options.span_of("timeout"))))
        .transpose()
}

/// The entries of a map of texts.
pub fn pairs<'node>(options: &'node Node, key: &str) -> impl Iterator<Item = (String, String)> + use<'node> {
    options
        .entries_of(key)
        .iter()
        .map(|entry| (entry.key.to_string(), entry.value.as_text().unwrap_or_default().into()))
}
