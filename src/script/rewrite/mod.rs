//! Wraps parts of a parsed script in [`Step`]s, through which rrun sees what Rhai has no callback for: where a key is
//! read, when a variable changes, and who calls a library. No variable is added, so Rhai's indexes stay valid.

mod changes;
mod sharing;
mod steps;

use std::collections::{BTreeSet, HashMap};
use std::mem::take;
use std::sync::Arc;

use rhai::{
    AST, ASTFlags, Expr, FnCallExpr, FnPtr, ImmutableString, Module, Position, ScriptFuncDef, Stmt,
    StmtBlock, Token,
};

use self::changes::{Functions, IN_PLACE};
use self::steps::Step;
pub use self::steps::register;
use super::convert;
use super::missing::{self, Link, Reading};
use super::names::{Import, Names};
use super::sources::Locator;

pub fn rewrite(ast: &AST, locator: &Arc<Locator>) -> (AST, Names) {
    let mut rewriter = Rewriter {
        locator,
        functions: Functions::of(ast),
        closures: HashMap::new(),
        changed_in_loop: BTreeSet::new(),
        captured: changes::captured_in(ast),
        names: Names::default(),
        has_seen_this: false,
        is_in_test: false,
    };
    let mut statements = ast.statements().to_vec();
    statements.iter_mut().for_each(|statement| rewriter.statement(statement));
    let free_variables = take(&mut rewriter.names.free_variables);
    let mut module = Module::new();
    for function in ast.iter_fn_def().filter(|function| !is_closure(&function.name)) {
        module.set_script_fn(rewriter.function(function));
    }
    rewriter.closures.into_values().for_each(|closure| _ = module.set_script_fn(closure));
    rewriter.names.free_variables = free_variables;
    (AST::new(statements, module), rewriter.names)
}

pub fn is_closure(function_name: &str) -> bool {
    function_name.starts_with("anon$")
}

struct Rewriter<'ast> {
    locator: &'ast Arc<Locator>,
    functions: Functions<'ast>,
    /// As rewritten.
    closures: HashMap<ImmutableString, Arc<ScriptFuncDef>>,
    changed_in_loop: BTreeSet<ImmutableString>,
    /// The names that any closure of the file captures.
    captured: BTreeSet<ImmutableString>,
    names: Names,
    has_seen_this: bool,
    /// Among the arguments of a function such as `filter`.
    is_in_test: bool,
}

impl Rewriter<'_> {
    fn function(&mut self, function: &ScriptFuncDef) -> Arc<ScriptFuncDef> {
        let (mut function, outer_loop) = (function.clone(), take(&mut self.changed_in_loop));
        let outer_variables = take(&mut self.names.free_variables);
        let is_test = take(&mut self.is_in_test);
        self.block(&mut function.body);
        if let (true, Some(Stmt::Expr(answer))) = (is_test, function.body.statements_mut().last_mut()) {
            let position = answer.position();
            **answer = Step::Compared.around(answer.take(), position);
        }
        self.is_in_test = is_test;
        (self.changed_in_loop, self.names.free_variables) = (outer_loop, outer_variables);
        Arc::new(function)
    }

    fn block(&mut self, block: &mut StmtBlock) {
        block.statements_mut().iter_mut().for_each(|statement| self.statement(statement));
    }

    fn loop_body(&mut self, body: &mut StmtBlock) {
        let outer = self.changed_in_loop.clone();
        self.changed_in_loop.extend(self.functions.changed_by(body));
        self.block(body);
        self.changed_in_loop = outer;
    }

    fn statement(&mut self, statement: &mut Stmt) {
        match statement {
            Stmt::If(flow, _) => {
                self.needed(&mut flow.expr);
                self.block(&mut flow.body);
                self.block(&mut flow.branch);
            }
            Stmt::While(flow, _) | Stmt::Do(flow, ..) => {
                self.needed(&mut flow.expr);
                self.loop_body(&mut flow.body);
            }
            Stmt::For(parts, position) => {
                let (item, counter, flow) = &mut **parts;
                self.needed(&mut flow.expr);
                let closures_before = self.closures.len();
                self.loop_body(&mut flow.body);
                if self.closures.len() > closures_before {
                    let variables = counter.iter().chain([&*item]).map(|variable| variable.name.clone());
                    let body = Expr::Stmt(Box::new(flow.body.clone()));
                    flow.body = block_of(Step::Round(variables.collect()).around(body, *position));
                }
            }
            Stmt::Switch(parts, _) => {
                self.compared(&mut parts.0);
                for case in &mut parts.1.expressions {
                    self.needed(&mut case.lhs);
                    self.expression(&mut case.rhs);
                }
            }
            Stmt::TryCatch(flow, _) => {
                self.block(&mut flow.body);
                self.block(&mut flow.branch);
            }
            Stmt::Assignment(_) => self.assignment(statement),
            Stmt::FnCall(call, position) => {
                let mut expression = Expr::FnCall(call.clone(), *position);
                self.expression(&mut expression);
                *statement = Stmt::Expr(Box::new(expression));
            }
            Stmt::Import(parts, _) => {
                let name =
                    if let Expr::StringConstant(name, _) = &parts.0 { Some(name.clone()) } else { None };
                self.names.imports.push(Import {
                    name,
                    alias: parts.1.name.clone(),
                    position: parts.0.position(),
                });
                self.needed(&mut parts.0);
            }
            Stmt::Var(parts, ..) => {
                self.names.variables.insert(parts.0.name.clone());
                self.expression(&mut parts.1)
            }
            Stmt::Block(block) => self.block(block),
            Stmt::Expr(expression)
            | Stmt::Return(Some(expression), ..)
            | Stmt::BreakLoop(Some(expression), ..) => self.expression(expression),
            _ => {}
        }
    }

    fn assignment(&mut self, statement: &mut Stmt) {
        let position = statement.position();
        let Stmt::Assignment(parts) = statement else { return };
        let (operator, sides) = &mut **parts;
        let mut reading = self.links(&mut sides.lhs);
        reading.is_assignment = !operator.is_op_assignment();
        if reading.is_assignment {
            self.names.keys.extend(reading.links.last().and_then(Link::key).cloned());
            self.stored(&mut sides.rhs);
        } else {
            self.needed(&mut sides.rhs);
        }
        let changes = changes::root_of(&sides.lhs);
        let inner = Expr::Stmt(Box::new(StmtBlock::from(take(statement))));
        *statement =
            Stmt::Block(Box::new(block_of(Step::Read(reading.into(), changes).around(inner, position))));
    }

    /// A place where `()` makes no sense, or would vanish into a text.
    fn needed(&mut self, expression: &mut Expr) {
        let (is_constant, position) = (expression.is_constant(), expression.position());
        self.expression(expression);
        if !is_constant {
            *expression = Step::Needed.around(expression.take(), position);
        }
    }

    fn compared(&mut self, expression: &mut Expr) {
        let may_be_missing = matches!(expression, Expr::Dot(..) | Expr::Index(..) | Expr::Variable(..));
        let position = expression.position();
        self.expression(expression);
        if may_be_missing {
            *expression = Step::Compared.around(expression.take(), position);
        }
    }

    fn stored(&mut self, expression: &mut Expr) {
        match expression {
            Expr::Unit(position) => *expression = Expr::DynamicConstant(missing::written().into(), *position),
            _ => self.expression(expression),
        }
    }

    fn expression(&mut self, expression: &mut Expr) {
        match expression {
            Expr::Dot(..) | Expr::Index(..) => self.chain(expression),
            Expr::FnCall(..) => self.call(expression),
            Expr::Stmt(block) => {
                sharing::copy_captures(block, &self.functions, |name| self.changed_in_loop.contains(name));
                self.block(block);
            }
            Expr::InterpolatedString(parts, _) => {
                for part in parts.iter_mut().filter(|part| !matches!(part, Expr::StringConstant(..))) {
                    let position = part.position();
                    self.expression(part);
                    *part = Step::Interpolated.around(part.take(), position);
                }
            }
            Expr::And(operands, _) | Expr::Or(operands, _) => {
                operands.iter_mut().for_each(|operand| self.needed(operand));
            }
            Expr::Coalesce(operands, _) => operands.iter_mut().for_each(|operand| self.stored(operand)),
            Expr::Array(items, _) => items.iter_mut().for_each(|item| self.expression(item)),
            Expr::Map(entries, _) => {
                for (key, value) in &mut entries.0 {
                    self.names.keys.insert(key.name.clone());
                    self.stored(value);
                }
            }
            Expr::DynamicConstant(constant, _) => {
                let Some(written) = self.functions.closure(constant) else { return };
                let closure = self.function(written);
                self.closures.insert(closure.name.clone(), closure.clone());
                **constant = FnPtr::from(closure).into();
            }
            Expr::FloatConstant(number, position) => {
                let place = self.locator.span(*position);
                let spelled = convert::spelled_float(**number, &place.source.text[place.range().start..]);
                *expression = Expr::DynamicConstant(spelled.into(), *position);
            }
            Expr::StringConstant(text, _) => _ = self.names.keys.insert(text.clone()),
            Expr::Variable(variable, None, position) if variable.0.is_none() && variable.2.is_empty() => {
                self.names.free_variables.push((variable.1.clone(), *position));
            }
            Expr::Custom(step, _) => step.inputs.iter_mut().for_each(|inner| self.expression(inner)),
            Expr::ThisPtr(_) => self.has_seen_this = true,
            _ => {}
        }
    }

    /// `a.b[c].d()`.
    fn chain(&mut self, chain: &mut Expr) {
        let outer = take(&mut self.has_seen_this);
        let only_reads = changes::only_reads(chain, &self.functions);
        let root = changes::root_of(chain);
        let shared_root = root.as_ref().filter(|root| self.captured.contains(*root));
        let shared_root =
            shared_root.filter(|_| changes::methods_of(chain).into_iter().any(changes::calls_back));
        let visits_a_copy = shared_root.is_some() && changes::starts_by_reading(chain, &self.functions);
        if let Some(root) = shared_root.filter(|_| !visits_a_copy) {
            sharing::free_callbacks_of(root, chain, &self.functions);
        }
        let reading = self.links(chain);
        let cuts_text = changes::starts_by_cutting_text(chain);
        if visits_a_copy || cuts_text {
            sharing::copy_receiver(chain);
        }
        if let (true, Expr::Dot(pair, _, position)) = (cuts_text, &mut *chain) {
            let position = *position;
            pair.lhs = Step::Whole.around(pair.lhs.take(), position);
            *chain = Step::Parts.around(chain.take(), position);
        }
        let changes = root.filter(|_| !visits_a_copy && (!only_reads || self.has_seen_this));
        self.has_seen_this |= outer;
        let position = chain.position();
        *chain = Step::Read(reading.into(), changes).around(chain.take(), position);
    }

    /// Rewrites the expressions inside a chain, and describes it.
    fn links(&mut self, chain: &mut Expr) -> Reading {
        let mut reading = Reading::new(self.locator, chain.start_position());
        match &mut *chain {
            Expr::Dot(pair, ..) | Expr::Index(pair, ..) => self.expression(&mut pair.lhs),
            variable => self.expression(variable),
        }
        let mut rest = chain;
        while let is_index = matches!(rest, Expr::Index(..))
            && let Expr::Dot(pair, flags, _) | Expr::Index(pair, flags, _) = rest
        {
            reading.is_optional |= flags.contains(ASTFlags::NEGATED);
            let is_last =
                flags.contains(ASTFlags::BREAK) || !matches!(pair.rhs, Expr::Dot(..) | Expr::Index(..));
            rest = &mut pair.rhs;
            let link = match &mut *rest {
                Expr::Dot(next, ..) | Expr::Index(next, ..) if !is_last => self.link(&mut next.lhs, is_index),
                last => self.link(last, is_index),
            };
            reading.links.push(link);
            if is_last {
                break;
            }
        }
        reading
    }

    fn link(&mut self, link: &mut Expr, is_index: bool) -> (Link, Position) {
        let position = link.position();
        let kind = match link {
            Expr::Property(property, _) => Link::Key(property.2.clone()),
            Expr::StringConstant(key, _) => Link::Key(key.clone()),
            Expr::MethodCall(call, _) if !is_index => {
                self.arguments(call, position);
                self.in_place(call).unwrap_or(Link::Method)
            }
            index => {
                self.needed(index);
                Link::Index
            }
        };
        (kind, position)
    }

    fn in_place(&self, call: &FnCallExpr) -> Option<Link> {
        let is_builtin = IN_PLACE.contains(&call.name.as_str()) && !self.functions.defines(&call.name);
        is_builtin.then(|| Link::InPlace(call.name.clone()))
    }

    fn arguments(&mut self, call: &mut FnCallExpr, position: Position) {
        if !call.is_operator_call() {
            self.names.note_call(call, position);
        }
        let makes_text = call.op_token == Some(Token::Plus) || call.name == "append";
        let compares = ["==", "!=", "<", "<=", ">", ">=", "contains"].contains(&call.name.as_str())
            && !call.args.iter().any(|argument| matches!(argument, Expr::Unit(_)));
        let takes_test = changes::TESTING.contains(&call.name.as_str());
        let outer = std::mem::replace(&mut self.is_in_test, takes_test);
        // `item in list` is `contains(list, item)`, and a wrapped list would be copied.
        let first_compared = usize::from(call.name == "contains" && call.args.len() == 2);
        for (at, argument) in call.args.iter_mut().enumerate() {
            if makes_text {
                self.needed(argument)
            } else if compares && at >= first_compared {
                self.compared(argument)
            } else {
                self.expression(argument)
            }
        }
        self.is_in_test = outer;
    }

    fn call(&mut self, expression: &mut Expr) {
        let Expr::FnCall(call, position) = expression else { return };
        let position = *position;
        self.arguments(call, position);
        if self.names.is_sprig(call) {
            *expression = steps::sprig_call(call, position);
        } else if call.is_qualified() {
            *expression = Step::Call(call.namespace.position()).around(expression.take(), position);
        } else if let Some(link) = self.in_place(call) {
            let mut reading = Reading::new(self.locator, position);
            reading.links.push((link, position));
            *expression = Step::Read(reading.into(), None).around(expression.take(), position);
        }
    }
}

fn block_of(expression: Expr) -> StmtBlock {
    Stmt::Expr(Box::new(expression)).into()
}
