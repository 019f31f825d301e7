//! Evaluates expressions.

use ::hcl::edit::expr::{
    BinaryOp, BinaryOperator, Expression, ForExpr, FuncCall, ObjectKey, Traversal, TraversalOperator,
    UnaryOperator,
};
use ::hcl::edit::{Decorated, Ident};

use super::convert::{self, boolean, computed, fail, number, text};
use super::{Definition, MAX_DEPTH, Name, Project, functions, span};
use crate::diagnostic::{Diagnostic, Locate, Result};
use crate::value::{Map, Value};

const MAX_STEPS: usize = 10_000_000;

pub struct Scope<'a> {
    pub project: &'a mut Project,
    pub definition: &'a Definition,
    /// Those of the enclosing `for`s, innermost last.
    pub variables: Vec<(String, Value)>,
}

impl Scope<'_> {
    pub fn evaluate(&mut self, expression: &Expression) -> Result<Value> {
        let place = span(&self.definition.source, expression);
        self.project.steps += 1;
        if self.project.depth > MAX_DEPTH || self.project.steps > MAX_STEPS {
            return Err(self
                .project
                .fail(Diagnostic::new("this nests too deeply, or loops too often").at(&place)));
        }
        self.project.depth += 1;
        let result = self.compute(expression);
        self.project.depth -= 1;
        result.at(&place)
    }

    fn compute(&mut self, expression: &Expression) -> Result<Value> {
        match expression {
            Expression::Null(_) => Ok(Value::Null),
            Expression::Bool(flag) => Ok((**flag).into()),
            Expression::Number(number)
                if !number.is_f64()
                    && Value::BigInt(number.value().to_string().into()).is_too_long_for_a_float() =>
            {
                let message = format!("the number {} would lose digits as a 64-bit float", number.value());
                Err(Diagnostic::new(message).help("put it in quotes"))
            }
            Expression::Number(number) => Ok(Value::Float(number.as_f64().unwrap_or_default())),
            Expression::String(text) => Ok(text.as_str().into()),
            Expression::Array(items) => self.each(items.iter()).map(Value::list),
            Expression::Object(entries) => {
                entries.iter().try_fold(Value::empty_map(), |mut map, (key, value)| {
                    let key = match key {
                        ObjectKey::Ident(name) => name.as_str().into(),
                        ObjectKey::Expression(Expression::Null(_)) => "null".into(),
                        ObjectKey::Expression(key) => text(&self.evaluate(key)?)?,
                    };
                    map.make_map().insert(key.into(), self.evaluate(value.expr())?);
                    Ok(map)
                })
            }
            Expression::StringTemplate(template) => self.quoted(template),
            Expression::HeredocTemplate(heredoc) => self.heredoc(heredoc),
            Expression::Parenthesis(inner) => self.evaluate(inner.inner()),
            Expression::Variable(name) if name.as_str() == "local" && self.variable(name).is_none() => {
                self.locals()
            }
            Expression::Variable(name) => self.variable(name).ok_or_else(|| {
                Diagnostic::new(format!("`{}` is not a value", name.as_str()))
                    .help("write `hv.NAME` or `local.NAME`")
            }),
            Expression::Conditional(choice) => {
                let arms = [&choice.false_expr, &choice.true_expr];
                let taken = usize::from(boolean(&self.evaluate(&choice.cond_expr)?)?);
                Ok(convert::unified(
                    &self.evaluate(arms[taken])?,
                    &self.evaluate(arms[1 - taken]).unwrap_or_default(),
                ))
            }
            Expression::FuncCall(call) => self.call(call),
            Expression::Traversal(traversal) => self.traversal(traversal),
            Expression::UnaryOp(operation) => {
                self.evaluate(&operation.expr).and_then(|value| match *operation.operator {
                    UnaryOperator::Neg => computed(-number(&value)?),
                    UnaryOperator::Not => Ok((!boolean(&value)?).into()),
                })
            }
            Expression::BinaryOp(operation) => self.binary(operation),
            Expression::ForExpr(comprehension) => self.comprehension(comprehension),
        }
    }

    fn each<'e>(&mut self, expressions: impl Iterator<Item = &'e Expression>) -> Result<Vec<Value>> {
        expressions.map(|expression| self.evaluate(expression)).collect()
    }

    /// `local` on its own: all of this file's locals, as a map.
    fn locals(&mut self) -> Result<Value> {
        let file = Some(self.definition.file);
        let names: Vec<_> =
            self.project.definitions.keys().filter(|name| name.file == file).cloned().collect();
        let resolve = |name: Name| self.project.resolve(&name).map(|value| (name.text, value));
        names.into_iter().map(resolve).collect::<Result<Vec<_>>>().map(Value::map)
    }

    fn variable(&self, name: &str) -> Option<Value> {
        self.variables.iter().rev().find(|(known, _)| known == name).map(|(_, value)| value.clone())
    }

    fn binary(&mut self, operation: &BinaryOp) -> Result<Value> {
        use BinaryOperator::{
            And, Div, Eq, Greater, GreaterEq, Less, LessEq, Minus, Mod, Mul, NotEq, Or, Plus,
        };
        let (left, right) = (self.evaluate(&operation.lhs_expr)?, self.evaluate(&operation.rhs_expr));
        Ok(match *operation.operator {
            And => (boolean(&left)? && boolean(&right?)?).into(),
            Or => (boolean(&left)? || boolean(&right?)?).into(),
            Eq => (left == right?).into(),
            NotEq => (left != right?).into(),
            Less => (number(&left)? < number(&right?)?).into(),
            LessEq => (number(&left)? <= number(&right?)?).into(),
            Greater => (number(&left)? > number(&right?)?).into(),
            GreaterEq => (number(&left)? >= number(&right?)?).into(),
            Plus => computed(number(&left)? + number(&right?)?)?,
            Minus => computed(number(&left)? - number(&right?)?)?,
            Mul => computed(number(&left)? * number(&right?)?)?,
            Div => computed(number(&left)? / number(&right?)?)?,
            Mod => computed(number(&left)? % number(&right?)?)?,
        })
    }

    fn call(&mut self, call: &FuncCall) -> Result<Value> {
        let name = call.name.namespace.iter().chain([&call.name.name]).map(|part| part.as_str());
        let name = name.collect::<Vec<_>>().join("::");
        if name == "try" {
            let failure = fail("`try` needs an argument");
            return call
                .args
                .iter()
                .fold(failure, |result, argument| result.or_else(|_| self.evaluate(argument)));
        } else if name == "can" {
            let argument = call.args.get(0).filter(|_| call.args.len() == 1);
            return argument.map_or_else(
                || fail("`can` takes 1 argument"),
                |only| Ok(self.evaluate(only).is_ok().into()),
            );
        }
        let place = span(&self.definition.source, &call.name.name);
        let function = functions::find(&name).map_err(|error| self.project.fail(error.at(&place)))?;
        let mut arguments = self.each(call.args.iter())?;
        if call.args.expand_final()
            && let Some(last) = arguments.pop()
        {
            arguments.extend_from_slice(convert::list(&last)?);
        }
        functions::call(function, &arguments)
    }

    /// The value or local that `traversal`, written in `file`, starts from.
    fn reference(&self, traversal: &Traversal, file: usize) -> Option<Name> {
        let root = traversal.expr.as_variable()?.as_str();
        let text = match traversal.operators.first()?.value() {
            TraversalOperator::GetAttr(name) => name.as_str(),
            TraversalOperator::Index(key) => key.as_str()?,
            _ => return None,
        };
        (["hv", "local"].contains(&root) && self.variable(root).is_none())
            .then(|| Name { file: (root == "local").then_some(file), text: text.into() })
    }

    /// Values do not tell sets from lists, so this goes by where one comes from.
    fn is_set(&self, expression: &Expression, file: usize) -> bool {
        match expression {
            Expression::Parenthesis(inner) => self.is_set(inner.inner(), file),
            Expression::FuncCall(call) => {
                ["setintersection", "setsubtract", "setunion"].contains(&call.name.name.as_str())
            }
            Expression::Traversal(traversal) if traversal.operators.len() == 1 => {
                let name = self.reference(traversal, file);
                let last = name.and_then(|name| self.project.definitions.get(&name)?.last());
                last.is_some_and(|last| self.is_set(&last.expression, last.file))
            }
            _ => false,
        }
    }

    fn traversal(&mut self, traversal: &Traversal) -> Result<Value> {
        let steps: Vec<_> = traversal.operators.iter().map(Decorated::value).collect();
        if let Some(name) = self.reference(traversal, self.definition.file) {
            let place = span(&self.definition.source, traversal);
            let value = if name.file.is_none() && self.definition.is_local {
                fail(format!("a local cannot use `{name}`: locals are worked out before values"))
            } else {
                self.project.resolve(&name)
            };
            // As in Helmfile, a value may try for a local that its file lacks.
            let may_lack = name.file.is_some() && !self.definition.is_local;
            let value =
                value.at(&place).map_err(|error| if may_lack { error } else { self.project.fail(error) })?;
            return self.follow(value, &steps[1..]);
        }
        let value = self.evaluate(&traversal.expr)?;
        self.follow(value, &steps)
    }

    fn follow(&mut self, mut value: Value, mut steps: &[&TraversalOperator]) -> Result<Value> {
        while let Some((step, rest)) = steps.split_first() {
            steps = rest;
            value = match step {
                TraversalOperator::GetAttr(name) => index(&value, &name.as_str().into())?,
                TraversalOperator::Index(key) => index(&value, &self.evaluate(key)?)?,
                TraversalOperator::LegacyIndex(position) => index(&value, &Value::Float(**position as f64))?,
                TraversalOperator::AttrSplat(_) | TraversalOperator::FullSplat(_) => {
                    // `.*` reaches only as far as the dots that follow it.
                    let is_full = matches!(step, TraversalOperator::FullSplat(_));
                    let inner = rest
                        .iter()
                        .take_while(|step| is_full || !matches!(step, TraversalOperator::Index(_)));
                    let (inner, outer) = rest.split_at(inner.count());
                    steps = outer;
                    let items = match value {
                        Value::Null => vec![],
                        Value::List(items) => items.to_vec(),
                        single => vec![single],
                    };
                    Value::list(
                        items.into_iter().map(|item| self.follow(item, inner)).collect::<Result<Vec<_>>>()?,
                    )
                }
            };
        }
        Ok(value)
    }

    fn comprehension(&mut self, comprehension: &ForExpr) -> Result<Value> {
        let (mut items, mut entries) = (Vec::new(), Map::new());
        let intro = &comprehension.intro;
        self.for_each(intro.key_var.as_deref(), &intro.value_var, &intro.collection_expr, &mut |scope| {
            if let Some(condition) = &comprehension.cond
                && !boolean(&scope.evaluate(&condition.expr)?)?
            {
                return Ok(());
            }
            let value = scope.evaluate(&comprehension.value_expr)?;
            let Some(key) = &comprehension.key_expr else {
                items.push(value);
                return Ok(());
            };
            let key = text(&scope.evaluate(key)?)?;
            let value = match (entries.get(&*key), comprehension.grouping) {
                (group, true) => Value::list(
                    group.and_then(Value::as_list).unwrap_or_default().iter().cloned().chain([value]),
                ),
                (None, false) => value,
                (Some(_), false) => {
                    return fail(format!("two items give the key `{key}`; `...` would group them"));
                }
            };
            entries.insert(key.into(), value);
            Ok(())
        })?;
        Ok(if comprehension.key_expr.is_some() { entries.into() } else { Value::list(items) })
    }

    pub fn for_each(
        &mut self,
        key_name: Option<&Ident>,
        value_name: &Ident,
        collection: &Expression,
        body: &mut dyn FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let pairs: Vec<_> = match self.evaluate(collection)? {
            Value::Map(map) => {
                map.iter().map(|(key, value)| (Value::String(key.text.clone()), value.clone())).collect()
            }
            Value::List(items) if self.is_set(collection, self.definition.file) => {
                items.iter().map(|item| (item.clone(), item.clone())).collect()
            }
            other => (0..)
                .map(|position| Value::Float(position.into()))
                .zip(convert::list(&other)?.iter().cloned())
                .collect(),
        };
        let outer = self.variables.len();
        pairs.into_iter().try_for_each(|(key, value)| {
            self.variables.extend(key_name.map(|name| (name.to_string(), key)));
            self.variables.push((value_name.to_string(), value));
            let result = body(self);
            self.variables.truncate(outer);
            result
        })
    }
}

fn index(collection: &Value, key: &Value) -> Result<Value> {
    if let Value::List(items) = collection {
        let position = convert::count(key)?;
        let missing = || Diagnostic::new(format!("a list of {} has no item {position}", items.len()));
        return items.get(position).cloned().ok_or_else(missing);
    }
    let (map, key) = (convert::map(collection)?, text(key)?);
    let missing =
        || Diagnostic::new(format!("there is no key `{key}`")).suggest(&key, map.keys().map(|key| &**key));
    map.get(&*key).cloned().ok_or_else(missing)
}
