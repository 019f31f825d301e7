//! Strings with `${ }` and `%{ }` in them.

use ::hcl::edit::template::{Directive, Element, HeredocTemplate, StringTemplate, Strip, Template};
use ::hcl::edit::{Span, Spanned};

use super::convert::{boolean, text};
use super::expression::Scope;
use crate::diagnostic::Result;
use crate::value::Value;

impl Scope<'_> {
    pub fn quoted(&mut self, template: &StringTemplate) -> Result<Value> {
        let mut template: Template = template.iter().cloned().collect();
        trim(&mut template, false, |literal| vec![literal.to_string()]);
        self.template(&template)
    }

    pub fn heredoc(&mut self, heredoc: &HeredocTemplate) -> Result<Value> {
        // The parser removes the margin before the `~` marks are applied, and HCL after: start from the source.
        let written = |span: Option<_>| self.definition.source.text.get(span.unwrap_or(0..0)).unwrap_or("");
        let start = heredoc.template.span().unwrap_or_default().start;
        let opening = written(Some(0..start)).rsplit("<<").next().unwrap_or_default();
        let mut template = heredoc.template.clone();
        trim(&mut template, opening.starts_with('-'), |literal| {
            let text = written(literal.span()).replace("$${", "${").replace("%%{", "%{");
            text.split_inclusive('\n').map(str::to_owned).collect()
        });
        self.template(&template)
    }

    fn template(&mut self, template: &Template) -> Result<Value> {
        // A lone interpolation keeps its type.
        if let Some(Element::Interpolation(only)) = template.as_single_element() {
            return self.evaluate(&only.expr);
        }
        let mut output = String::new();
        self.write(template, &mut output)?;
        Ok(output.into())
    }

    fn write(&mut self, template: &Template, output: &mut String) -> Result<()> {
        template.iter().try_for_each(|element| match element {
            Element::Literal(literal) => {
                output.push_str(literal);
                Ok(())
            }
            Element::Interpolation(part) => text(&self.evaluate(&part.expr)?).map(|text| *output += &text),
            Element::Directive(directive) => match &**directive {
                Directive::If(choice) => match boolean(&self.evaluate(&choice.if_expr.cond_expr)?)? {
                    true => self.write(&choice.if_expr.template, output),
                    false => choice.else_expr.iter().try_for_each(|arm| self.write(&arm.template, output)),
                },
                Directive::For(repeat) => {
                    let head = &repeat.for_expr;
                    let (key, value) = (head.key_var.as_deref(), &head.value_var);
                    self.for_each(key, value, &head.collection_expr, &mut |scope| {
                        scope.write(&head.template, output)
                    })
                }
            },
        })
    }
}

enum Piece<'a> {
    Literal(&'a mut Spanned<String>),
    Braces(Strip),
}

/// Text with the number of its literal, or `None` for a pair of braces.
type Token = Option<(usize, String)>;

/// Applies the `~` marks, each of which reaches only the nearest of the parts that `split` makes.
fn trim(template: &mut Template, has_margin: bool, split: impl Fn(&Spanned<String>) -> Vec<String>) {
    let (mut tokens, mut literals, mut strips_next) = (Vec::<Token>::new(), Vec::new(), false);
    for piece in pieces(template) {
        match piece {
            Piece::Literal(literal) => {
                for part in split(literal) {
                    let part = if std::mem::take(&mut strips_next) { part.trim_start().into() } else { part };
                    tokens.push(Some((literals.len(), part)));
                }
                literal.clear();
                literals.push(literal);
            }
            Piece::Braces(marks) => {
                if let Some(Some((_, before))) = tokens.last_mut().filter(|_| marks.strip_start()) {
                    before.truncate(before.trim_end().len());
                }
                strips_next = marks.strip_end();
                tokens.push(None);
            }
        }
    }
    if has_margin {
        remove_margin(&mut tokens);
    }
    tokens.into_iter().flatten().for_each(|(literal, part)| literals[literal].push_str(&part));
}

fn remove_margin(tokens: &mut [Token]) {
    let (mut margin, mut line_starts, mut starts_line) = (usize::MAX, Vec::new(), true);
    for token in tokens {
        let ends_line = token.as_ref().is_some_and(|(_, part)| part.ends_with('\n'));
        match token {
            _ if !starts_line => {}
            None => margin = 0,
            Some((_, part)) if ends_line && part.trim().is_empty() => {}
            Some((_, part)) => {
                margin = margin.min(part.chars().take_while(|c| c.is_whitespace()).count());
                line_starts.push(part);
            }
        }
        starts_line = ends_line;
    }
    line_starts.into_iter().for_each(|part| *part = part.chars().skip(margin).collect());
}

/// In the order in which they are written.
fn pieces(template: &mut Template) -> Vec<Piece<'_>> {
    let mut all = Vec::new();
    for element in template.iter_mut() {
        let (arms, end) = match element {
            Element::Literal(literal) => {
                all.push(Piece::Literal(literal));
                continue;
            }
            Element::Interpolation(part) => (vec![], part.strip),
            Element::Directive(directive) => match &mut **directive {
                Directive::If(choice) => {
                    let mut arms = vec![(choice.if_expr.strip, &mut choice.if_expr.template)];
                    arms.extend(choice.else_expr.as_mut().map(|arm| (arm.strip, &mut arm.template)));
                    (arms, choice.endif_expr.strip)
                }
                Directive::For(repeat) => {
                    (vec![(repeat.for_expr.strip, &mut repeat.for_expr.template)], repeat.endfor_expr.strip)
                }
            },
        };
        for (marks, body) in arms {
            all.push(Piece::Braces(marks));
            all.extend(pieces(body));
        }
        all.push(Piece::Braces(end));
    }
    all
}
