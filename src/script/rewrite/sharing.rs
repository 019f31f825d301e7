//! Rhai's closures share their variables with the code around them. This gives them copies where that would go wrong:
//! a loop would change the variable later, or a method has it locked while it calls the closure.

use rhai::{ASTFlags, BinaryExpr, Expr, ImmutableString, Position, Stmt, StmtBlock};

use super::block_of;
use super::changes::{Functions, calls_back, root_of};
use super::steps::Step;

/// Has the closure that `block` makes copy the `wanted` variables, unless it changes them.
/// The parser writes a closure as `{ share a, b; curry(closure, a, b) }`.
pub fn copy_captures(
    block: &mut StmtBlock,
    functions: &Functions,
    wanted: impl Fn(&ImmutableString) -> bool,
) {
    let [share, Stmt::Expr(curry)] = &mut block.statements_mut()[..] else { return };
    let (Stmt::Share(shared), Expr::FnCall(curry, _)) = (&mut *share, &mut **curry) else { return };
    let Some(Expr::DynamicConstant(constant, _)) = curry.args.first() else { return };
    let closure =
        functions.closure(constant).filter(|_| shared.iter().any(|(variable, _)| wanted(&variable.name)));
    let Some(own) = closure.map(|closure| functions.changed_by(&closure.body)) else { return };
    let is_copied = |name: &ImmutableString| wanted(name) && !own.contains(name);
    shared.retain(|(variable, _)| !is_copied(&variable.name));
    if shared.is_empty() {
        // Rhai takes the statement's position from its first variable.
        *share = Stmt::Noop(Position::NONE);
    }
    for captured in &mut curry.args {
        if root_of(captured).is_some_and(|name| is_copied(&name)) {
            *captured = copy_of(captured.take());
        }
    }
}

/// Keeps the functions that a chain's methods call back from sharing the chain's own variable.
pub fn free_callbacks_of(root: &ImmutableString, chain: &mut Expr, functions: &Functions) {
    match chain {
        Expr::Dot(pair, ..) | Expr::Index(pair, ..) => {
            free_callbacks_of(root, &mut pair.lhs, functions);
            free_callbacks_of(root, &mut pair.rhs, functions);
        }
        Expr::MethodCall(call, position) if calls_back(call) => {
            for argument in &mut call.args {
                if let Expr::Stmt(block) = argument {
                    copy_captures(block, functions, |name| name == root);
                }
                *argument = Step::Callback(root.clone()).around(argument.take(), *position);
            }
        }
        _ => {}
    }
}

/// Turns `a.b.map(f)` into `{ a.b }.map(f)`, which copies only `b`.
pub fn copy_receiver(chain: &mut Expr) {
    if let Some((rhs, flags, position)) = cut_at_method(chain) {
        *chain = Expr::Dot(BinaryExpr { lhs: copy_of(chain.take()), rhs }.into(), flags, position);
    }
}

/// Takes the first method, and all that follows it, off a chain.
fn cut_at_method(chain: &mut Expr) -> Option<(Expr, ASTFlags, Position)> {
    let is_method = |link: &Expr| matches!(link, Expr::MethodCall(..));
    let (Expr::Dot(pair, flags, position) | Expr::Index(pair, flags, position)) = chain else { return None };
    match &pair.rhs {
        _ if flags.contains(ASTFlags::BREAK) => return None,
        Expr::Dot(next, ..) | Expr::Index(next, ..) if is_method(&next.lhs) => {}
        last if is_method(last) => {}
        _ => {
            let cut = cut_at_method(&mut pair.rhs);
            // What is left may be an index that is a chain of its own.
            let ends_here = matches!(pair.rhs, Expr::Stmt(_));
            flags.set(ASTFlags::BREAK, ends_here);
            return cut;
        }
    }
    let (cut, last) = ((pair.rhs.take(), *flags, *position), pair.lhs.take());
    *chain = if matches!(last, Expr::Property(..)) { last } else { copy_of(last) };
    Some(cut)
}

/// A statement's value is never shared.
fn copy_of(expression: Expr) -> Expr {
    Expr::Stmt(Box::new(block_of(expression)))
}
