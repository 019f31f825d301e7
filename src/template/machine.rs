//! Runs a template's blocks, and says where an error happened.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::path::PathBuf;

use bstr::ByteSlice;
use itertools::Itertools;
use rand::rngs::StdRng;

use super::budget::{self, Held};
use super::cache::{Cache, Origin, Unit};
use super::chance::{Chance, Draws};
use super::chart::Session;
use super::evaluate::NIL_ITEM;
use super::format;
use super::functions::Dialect;
use super::object::{Buffer, Cycles, Dict, Int, Object, Text};
use super::syntax::{Definition, Node, Pipeline, Variable, main_name};
use super::time::{Time, Zone};
use super::{Context, Effect};
use crate::diagnostic::{Diagnostic, Mark, Result, Source, Span};
use crate::value::Key;

/// How often `include` may reach one template from within itself, as in Helmfile.
const MAX_INCLUDES: usize = 1000;
/// Blocks, parentheses and calls within each other.
const MAX_DEPTH: usize = 20_000;
/// Past this many, output is no longer traced to its line.
const MAX_MARKS: usize = 2_000_000;

pub fn render(cache: &Cache, text: &str, origin: Origin, context: &Context) -> Result<(Vec<u8>, Vec<Mark>)> {
    budget::start(1);
    let parsed = cache.parse(text).map_err(|error| error.diagnostic.at(&origin.span(text, error.range)))?;
    if let Some(error) = parsed.timed_out.get() {
        return Err(error.clone());
    }
    let partials = cache.partials(context.dir)?;
    let main = Unit { parsed, origin };
    let run = Run::new(cache, Caller::Helmfile { context, partials: &partials }, context.host.chance());
    let mut output = Output { buffer: Buffer::default(), marks: Vec::new(), traced: None };
    if let Origin::File(span) = &main.origin {
        output.traced = Some((&main, span.range().start));
    }
    let root = Object::from(context.data);
    let done = Machine { run: &run, main: Some(&main), outer: None }.call(
        main_name(cache.dialect),
        root.clone(),
        &mut output,
    );
    if run.draws.borrow().used_chance() {
        context.host.note_impure();
    }
    if let (Ok(()), Object::Struct(root)) = (&done, &root)
        && let Some((_, values)) = root.fields.iter().find(|(name, _)| *name == "Values")
        && values.was_changed()
        && values.check_size().is_ok()
    {
        context.host.note_changed_values(values.to_value());
    }
    match done {
        Ok(()) => Ok((output.buffer.into_bytes(), output.marks)),
        Err(error) => {
            let error = run.with_trail(error.at(&main.origin.span(text, 0..0)));
            Err(if budget::timed_out() { main.parsed.timed_out.get_or_init(|| error).clone() } else { error })
        }
    }
}

/// On whose behalf templates run.
pub enum Caller<'run> {
    Helmfile { context: &'run Context<'run>, partials: &'run [Unit] },
    Chart(&'run Session<'run>),
}

/// What lasts for one render.
pub struct Run<'run> {
    cache: &'run Cache,
    caller: Caller<'run>,
    pub chance: Chance,
    pub draws: RefCell<Draws>,
    /// Tells the function call that is under way from those written elsewhere.
    pub call_site: Cell<usize>,
    pub cycles: Cycles,
    pub last_read: RefCell<Option<(PathBuf, Text)>>,
    /// Where the call that is under way was written, if it has effects.
    effect_place: RefCell<Option<Span>>,
    depth: Cell<usize>,
    /// The definitions that `include` has entered and not left.
    including: RefCell<Vec<*const Definition>>,
    /// Nothing catches an error, so these can be filled in while one travels outwards.
    failed_in_text: RefCell<Option<Span>>,
    failed_call: RefCell<Option<Span>>,
}

impl<'run> Run<'run> {
    pub fn new(cache: &'run Cache, caller: Caller<'run>, chance: Chance) -> Self {
        Self {
            cache,
            caller,
            chance,
            draws: RefCell::default(),
            call_site: Cell::new(0),
            cycles: Cycles::default(),
            last_read: RefCell::default(),
            effect_place: RefCell::default(),
            depth: Cell::new(0),
            including: RefCell::default(),
            failed_in_text: RefCell::default(),
            failed_call: RefCell::default(),
        }
    }

    pub fn machine(&'run self) -> Machine<'run> {
        Machine { run: self, main: None, outer: None }
    }

    /// Renders one file of a chart.
    pub fn execute(&'run self, name: &str, data: Object) -> Result<Text> {
        let machine = self.machine();
        machine
            .capture(machine.find(name)?, data)
            .map(without_no_value)
            .map_err(|error| self.with_trail(error))
    }

    fn with_trail(&self, mut error: Diagnostic) -> Diagnostic {
        if let Some(span) = self.failed_in_text.take() {
            error = error.related(&span, "here");
        }
        let same = |a: &Span, b: &Span| a.range() == b.range() && a.source.path == b.source.path;
        match self.failed_call.take() {
            Some(call) if !error.span().is_some_and(|span| same(span, &call)) => {
                error.related(&call, "called from here")
            }
            _ => error,
        }
    }

    /// Places an error. A text given to `tpl` is in no file, so its caller's place comes first.
    fn locate(&self, error: Diagnostic, origin: &Origin, text: &str, range: Range<usize>) -> Diagnostic {
        if error.span().is_some() {
            return error;
        }
        if matches!(origin, Origin::Computed) {
            self.failed_in_text.borrow_mut().get_or_insert_with(|| origin.span(text, range));
            return error;
        }
        error.at(&origin.span(text, range))
    }
}

/// The templates that a name can reach: those of one text, and then the caller's. In a Helmfile `tpl` starts a new
/// set, and in a chart it adds to the `outer` one.
#[derive(Clone, Copy)]
pub struct Machine<'run> {
    pub run: &'run Run<'run>,
    main: Option<&'run Unit>,
    outer: Option<&'run Machine<'run>>,
}

pub type Found<'run> = (&'run Unit, &'run Definition);

impl<'run> Machine<'run> {
    pub fn dialect(&self) -> Dialect {
        self.run.cache.dialect
    }

    pub fn context(&self) -> Result<&'run Context<'run>> {
        match self.run.caller {
            Caller::Helmfile { context, .. } => Ok(context),
            Caller::Chart(_) => Err(Diagnostic::new("a chart cannot call Helmfile's functions")),
        }
    }

    pub fn admit(&self, effect: Effect) -> Result<()> {
        let context = self.context()?;
        self.run
            .effect_place
            .borrow()
            .iter()
            .try_for_each(|place| context.host.admit(place, effect, context.dir))
    }

    pub fn chart(&self) -> Result<&'run Session<'run>> {
        match self.run.caller {
            Caller::Chart(session) => Ok(session),
            Caller::Helmfile { .. } => Err(Diagnostic::new("only a chart can call Helm's functions")),
        }
    }

    pub fn include(&self, name: &str, data: Object) -> Result<Text> {
        let found = self.find(name)?;
        let including = &self.run.including;
        let repeats = || including.borrow().iter().filter(|open| std::ptr::eq(**open, found.1)).count();
        if including.borrow().len() > MAX_INCLUDES && repeats() > MAX_INCLUDES {
            return Err(endless());
        }
        including.borrow_mut().push(found.1);
        let text = self.capture(found, data)?;
        including.borrow_mut().pop();
        Ok(text)
    }

    fn capture(&self, found: Found<'run>, data: Object) -> Result<Text> {
        let mut output = Output { buffer: Buffer::default(), marks: Vec::new(), traced: None };
        self.enter(found, data, &mut output)?;
        Ok(output.buffer.into())
    }

    pub fn tpl(&self, template: &Text, data: Object) -> Result<Text> {
        let is_chart = self.dialect() != Dialect::Helmfile;
        if is_chart && !template.contains_str("{{") {
            return Ok(without_no_value(template.clone()));
        }
        let text = template.to_str();
        if is_chart && text.len() != template.len() {
            return Err(Diagnostic::new("the text given to `tpl` is not UTF-8"));
        }
        let file = self.file_that_holds(template);
        let origin = file.map_or(Origin::Computed, |path| Origin::File(Source::new(path, &*text).whole()));
        let parsed = self.run.cache.parse(&text);
        let parsed =
            parsed.map_err(|error| self.run.locate(error.diagnostic, &origin, &text, error.range))?;
        let _held = Held::new(parsed.bytes + text.len());
        budget::room(0)?;
        let (unit, name) = (Unit { parsed, origin }, main_name(self.dialect()));
        let inner = Machine { run: self.run, main: Some(&unit), outer: is_chart.then_some(self) };
        match unit.parsed.definitions.get(name).filter(|_| is_chart) {
            Some(own) => inner.capture((&unit, own), data).map(without_no_value),
            None => inner.capture(inner.find(name)?, data),
        }
    }

    /// Lets an error in what `readFile` has just given name that file.
    pub fn file_that_holds(&self, text: &Text) -> Option<PathBuf> {
        self.run.last_read.borrow().as_ref().filter(|(_, read)| read == text).map(|(path, _)| path.clone())
    }

    /// For one call of a function that draws at random. Fit for keys and passwords.
    pub fn random(&self) -> StdRng {
        self.run.draws.borrow_mut().next(&self.run.chance, self.run.call_site.get())
    }

    pub fn now(&self) -> Time {
        self.run.draws.borrow_mut().clock = true;
        Time { moment: self.run.chance.now.as_duration(), zone: Zone::local() }
    }

    /// Whether the render is only compared with another, so that cheap keys and hashes will do.
    pub fn is_probe(&self) -> bool {
        self.run.chance.is_probe()
    }

    /// A map's entries, for a function that gives them in any order in Go.
    pub fn unordered(&self, dict: &Dict) -> Vec<(Key, Object)> {
        let mut entries = dict.entries();
        if entries.len() > 1 && self.dialect() != Dialect::Helmfile {
            self.run.draws.borrow_mut().map_order = true;
            entries.rotate_left(self.run.chance.reorders.into());
        }
        entries
    }

    fn find(&self, name: &str) -> Result<Found<'run>> {
        let own = |unit: &'run Unit| Some((unit, unit.parsed.definitions.get(name)?));
        let missing = || Diagnostic::new(format!("no template is named `{name}`"));
        let partials = match self.run.caller {
            Caller::Helmfile { partials, .. } => partials,
            Caller::Chart(session) => {
                let texts = std::iter::successors(Some(self), |inner| inner.outer).filter_map(|one| one.main);
                return first_filled(texts.filter_map(own).chain(session.find(name))).ok_or_else(missing);
            }
        };
        let units = || self.main.into_iter().chain(partials.iter().rev());
        first_filled(units().filter_map(own)).ok_or_else(|| {
            let mut known: Vec<_> = units().flat_map(|unit| unit.parsed.definitions.keys()).collect();
            known.sort();
            missing()
                .suggest(name, known)
                .note("a template is defined in the same text, or in a `_*.tpl` file of the same folder")
        })
    }

    fn call(&self, name: &str, data: Object, output: &mut Output) -> Result<()> {
        self.enter(self.find(name)?, data, output)
    }

    fn enter(&self, (unit, definition): Found<'run>, data: Object, output: &mut Output) -> Result<()> {
        let mut frame = Frame { machine: *self, unit, variables: vec![(Variable::ROOT, data.clone())] };
        frame.block(&definition.body, &data, output).map(drop)
    }
}

/// `latest_first` have one name. A blank definition does not replace an earlier one.
fn first_filled<'run>(latest_first: impl Iterator<Item = Found<'run>>) -> Option<Found<'run>> {
    latest_first.find_or_last(|(_, definition)| !definition.is_blank)
}

/// Helm erases what a missing key prints.
fn without_no_value(text: Text) -> Text {
    const NO_VALUE: &str = "<no value>";
    if text.contains_str(NO_VALUE) { text.replace(NO_VALUE, "").into() } else { text }
}

fn endless() -> Diagnostic {
    Diagnostic::new("templates call each other without end")
        .help("look for a `tpl`, `include` or `template` that leads back to itself")
}

struct Output<'run> {
    buffer: Buffer,
    marks: Vec<Mark>,
    /// The text that marks point into, and where it starts in its file.
    traced: Option<(&'run Unit, usize)>,
}

impl Output<'_> {
    fn mark(&mut self, unit: &Unit, at: usize, literal: bool) {
        let Some((_, start)) = self.traced.filter(|(traced, _)| std::ptr::eq(*traced, unit)) else { return };
        let output = self.buffer.len();
        self.marks.pop_if(|last| last.output == output);
        if self.marks.len() < MAX_MARKS {
            self.marks.push(Mark {
                output,
                input: start + at,
                literal: literal && self.marks.len() + 1 < MAX_MARKS,
            });
        }
    }
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

/// One call of one template.
pub struct Frame<'run> {
    pub machine: Machine<'run>,
    unit: &'run Unit,
    pub variables: Vec<(Variable, Object)>,
}

impl<'run> Frame<'run> {
    pub fn is_chart(&self) -> bool {
        self.machine.dialect() != Dialect::Helmfile
    }

    pub fn source(&self, range: &Range<usize>) -> &'run str {
        &self.unit.parsed.text[range.clone()]
    }

    pub fn locate(&self, error: Diagnostic, range: &Range<usize>) -> Diagnostic {
        self.machine.run.locate(error, &self.unit.origin, &self.unit.parsed.text, range.clone())
    }

    /// Places the error of a call. If it has a place already, the outermost such call is shown as well.
    pub fn locate_call(&self, error: Diagnostic, range: &Range<usize>) -> Diagnostic {
        if error.span().is_some() && !matches!(self.unit.origin, Origin::Computed) {
            let call = self.unit.origin.span(&self.unit.parsed.text, range.clone());
            self.machine.run.failed_call.replace(Some(call));
        }
        self.locate(error, range)
    }

    /// Makes a call that has effects. In a computed text, the place of the `tpl` that was given the text counts.
    pub fn with_effects<T>(&self, call: impl FnOnce() -> T) -> T {
        let (Origin::File(place) | Origin::Within(place)) = &self.unit.origin else { return call() };
        let outer = self.machine.run.effect_place.replace(Some(place.clone()));
        let result = call();
        self.machine.run.effect_place.replace(outer);
        result
    }

    pub fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = &self.machine.run.depth;
        if depth.get() >= MAX_DEPTH {
            return Err(endless());
        }
        budget::spend(1)?;
        depth.set(depth.get() + 1);
        let result = budget::with_stack(|| work(self));
        depth.set(depth.get() - 1);
        result
    }

    fn block(&mut self, nodes: &[Node], dot: &Object, output: &mut Output) -> Result<Flow> {
        self.nested(|frame| {
            for node in nodes {
                let scope = frame.variables.len();
                let flow = frame.node(node, dot, output)?;
                if matches!(node, Node::Choice { .. } | Node::Range { .. }) {
                    frame.variables.truncate(scope);
                }
                if flow != Flow::Next {
                    return Ok(flow);
                }
            }
            Ok(Flow::Next)
        })
    }

    fn node(&mut self, node: &Node, dot: &Object, output: &mut Output) -> Result<Flow> {
        match node {
            Node::Text(range) => {
                output.mark(self.unit, range.start, true);
                output.buffer.push(self.source(range)).map_err(|error| self.locate(error, range))?;
            }
            Node::Action(pipeline) => {
                let value = self.pipeline(pipeline, dot)?;
                if pipeline.variables.is_empty() {
                    output.mark(self.unit, pipeline.range.start, false);
                    format::write_result(&mut output.buffer, &value)
                        .map_err(|error| self.locate(error, &pipeline.range))?;
                }
            }
            Node::Choice { branches, otherwise, sets_dot } => {
                for (condition, body) in branches {
                    let value = self.pipeline(condition, dot)?;
                    if value.is_true() {
                        return self.block(body, if *sets_dot { &value } else { dot }, output);
                    }
                }
                return self.block(otherwise, dot, output);
            }
            Node::Range { over, body, otherwise } => {
                let value = self.pipeline(over, dot)?;
                let looped = self.range(over, &value, body, output);
                // In Go, a `break` in the `else` of a loop ends only that loop.
                if !looped.map_err(|error| self.locate(error, &over.range))?
                    && self.block(otherwise, dot, output)? == Flow::Continue
                {
                    return Ok(Flow::Continue);
                }
            }
            Node::Template { name, data, range } => {
                let data = data.as_ref().map_or(Ok(Object::Nil), |data| self.pipeline(data, dot))?;
                output.mark(self.unit, range.start, false);
                self.machine.call(name, data, output).map_err(|error| self.locate_call(error, range))?;
            }
            Node::Break => return Ok(Flow::Break),
            Node::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Next)
    }

    /// Whether there was anything to loop over.
    fn range(&mut self, over: &Pipeline, value: &Object, body: &[Node], output: &mut Output) -> Result<bool> {
        let _held;
        let turns: Box<dyn Iterator<Item = (Object, Object)>> = match value {
            Object::Nil => return Ok(false),
            Object::List(list) => Box::new((0i64..).map(Object::from).zip(list.items().iter().cloned())),
            Object::Dict(dict) => {
                _held = Held::new(dict.len() * 2 * size_of::<Object>());
                Box::new(dict.entries().into_iter().map(|(key, item)| (Text::from(&key).into(), item)))
            }
            Object::Bytes(bytes) => Box::new(
                (0i64..)
                    .map(Object::from)
                    .zip(bytes.iter().map(|byte| Object::Int((*byte).into(), Int::Byte))),
            ),
            Object::Int(..) if over.variables.len() > 1 => {
                return Err(Diagnostic::new("a `range` over a number takes one variable at most"));
            }
            Object::Int(count, kind) => {
                Box::new((0..*count).map(|turn| (Object::Nil, Object::Int(turn, *kind))))
            }
            _ => return Err(Diagnostic::new(format!("`range` cannot loop over {}", value.describe()))),
        };
        let (scope, mut looped) = (self.variables.len(), false);
        for (key, item) in turns {
            looped = true;
            let item = if item.is_nil() && self.is_chart() { NIL_ITEM } else { item };
            for (variable, value) in over.variables.iter().rev().zip([item.clone(), key]).rev() {
                *self.variable(*variable, &over.range)? = value;
            }
            let flow = self.block(body, &item, output)?;
            self.variables.truncate(scope);
            if flow == Flow::Break {
                break;
            }
        }
        Ok(looped)
    }
}
