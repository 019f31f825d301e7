//! Draws a diagnostic with its source snippets.

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::{Diagnostic, Span};
use crate::{paths, redact};

/// Lines of rendered text shown on each side of an error in it.
const RENDERED_CONTEXT: usize = 2;

impl Diagnostic {
    pub fn render_error(&self, colour: bool) -> String {
        self.render(&Level::ERROR, colour)
    }

    pub fn render_warning(&self, colour: bool) -> String {
        self.render(&Level::WARNING, colour)
    }

    /// An error in rendered text may quote whatever the template has read.
    pub fn hidden_message(&self) -> String {
        self.hide(&self.0.message)
    }

    fn hide(&self, text: &str) -> String {
        let is_rendered = self.0.span.as_ref().is_some_and(|span| span.source.rendering.is_some());
        if is_rendered { redact::hide_rendered(text) } else { redact::hide(text) }
    }

    fn render(&self, level: &Level<'static>, colour: bool) -> String {
        let details = &self.clone().called_from(self.span().and_then(Span::caller)).0;
        // A secondary title keeps its line breaks, which other programs' messages need.
        let title = level.clone().secondary_title(self.hidden_message());
        let mut group = Group::with_title(title);
        if let Some(span) = &details.span {
            group = with_place(group, span, AnnotationKind::Primary, None);
        }
        for (span, label) in &details.related {
            group = with_place(group, span, AnnotationKind::Context, Some(label));
        }
        if let Some(lines) = details.span.as_ref().and_then(rendered_lines) {
            group = group.element(Level::NOTE.message(lines));
        }
        if let Some(line) = self.places().filter_map(line_with_no_break_space).next() {
            let note =
                format!("line {line} holds a no-break space (U+00A0), which does not count as a space");
            group = group.element(Level::NOTE.message(note));
        }
        for (level, texts) in [(Level::NOTE, &details.notes), (Level::HELP, &details.help)] {
            for text in texts {
                group = group.element(level.clone().message(self.hide(text)));
            }
        }
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        let mut text = renderer.render(&[group]);
        for other in &details.others {
            text = format!("{text}\n{}", other.render(level, colour));
        }
        text
    }
}

fn with_place(
    group: Group<'static>,
    span: &Span,
    kind: AnnotationKind,
    label: Option<&String>,
) -> Group<'static> {
    let span = span.written();
    let (text, range) = (&span.source.text, span.range());
    let path = paths::show(&span.source.path);
    if text.is_empty() {
        return group.element(Origin::path(path));
    }
    let line_start = text[..range.start].rfind('\n').map_or(0, |at| at + 1);
    let line_end = text[range.start..].find('\n').map_or(text.len(), |at| range.start + at);
    let line = &text[line_start..line_end];
    // Text that is no file, such as that given to `fromYaml`, is what a template has read.
    let shown =
        if span.source.path.is_absolute() { redact::hide_written(line) } else { redact::hide_rendered(line) };
    let marked = match shown == line {
        true => range.start - line_start..range.end.min(line_end) - line_start,
        false => 0..shown.len(),
    };
    let annotation: Annotation = kind.span(marked).label(label.cloned());
    group.element(Snippet::source(shown).line_start(span.line()).path(path).annotation(annotation))
}

/// It comes along with text that is copied from a web page, and no snippet shows it.
fn line_with_no_break_space(span: &Span) -> Option<usize> {
    let written = span.written();
    let number = written.line();
    written.source.text.lines().nth(number - 1)?.contains('\u{a0}').then_some(number)
}

/// The lines around a place in rendered text, where they differ from what the user wrote.
fn rendered_lines(span: &Span) -> Option<String> {
    span.source.rendering.as_ref()?;
    let (line, written) = (span.line(), span.written());
    let around = |span: &Span| {
        let numbered = span.source.text.lines().zip(1usize..);
        let line = span.line();
        let near = numbered.filter(|(_, number)| number.abs_diff(line) <= RENDERED_CONTEXT);
        near.map(|(text, number)| (text.to_owned(), number)).collect::<Vec<_>>()
    };
    let rendered = around(span);
    if rendered.iter().map(|(text, _)| text).eq(around(&written).iter().map(|(text, _)| text)) {
        return None;
    }
    let lines = rendered.iter().map(|(text, number)| {
        let text = redact::hide_rendered(text);
        format!("\n{} {}", if *number == line { '>' } else { ' ' }, console::truncate_str(&text, 160, "..."))
    });
    Some(format!("the template renders this as:{}", lines.collect::<String>()))
}
