//! What a bare name means: a variable first, then a function, then `env`.
//!
//! Left to itself, Rhai lets a function win over a captured variable, and sees the functions of every caller's file.
//! A script's `let defaults` would then turn into the standard library's `fn defaults` inside a closure.

use std::collections::BTreeSet;

use rhai::{
    AST, ASTNode, Dynamic, Engine, EvalContext, Expr, Expression, GlobalRuntimeState, Namespace, Position,
    Stmt,
};

use super::api::{Context, Env};
use super::closure::Frame;
use super::errors::Thrown;
use super::limits;
use super::rewrite::is_closure;
use super::testing::Subject;

/// The state in which a script's code starts.
pub fn new_state(engine: &Engine, frame: Frame) -> GlobalRuntimeState {
    let mut global = engine.new_global_runtime_state();
    global.tag = Dynamic::from(frame);
    // With this, Rhai takes no name for a function's, and leaves that to `function_named`.
    global.always_search_scope = true;
    global
}

#[allow(deprecated, reason = "Rhai marks its low-level callbacks so, to say that they may change")]
pub fn register(engine: &mut Engine) {
    engine.on_var(move |name, index, mut context| {
        limits::check_nesting(context.scope())?;
        if let Some(handle) = handle(name, index, &context) {
            return Ok(Some(handle));
        }
        match name {
            _ if index > 0 || context.scope().contains(name) => Ok(None),
            // Not a global module's constant, since a closure cannot capture one of those.
            "env" => Ok(Some(Dynamic::from(Env))),
            _ => function_named(name, &mut context),
        }
    });
}

/// A captured variable is locked while a method of it runs, so `ctx.kube.list(..).map(|x| ctx.kube.delete(x))` would
/// end in "data race". These two never change, so closures get copies instead.
fn handle(name: &str, index: usize, context: &EvalContext) -> Option<Dynamic> {
    let value = context.scope().get(name)?;
    // Only a capture comes with an index, and a test may well assign another project to the same variable.
    (value.is::<Context>() || (index > 0 && value.is::<Subject>())).then(|| value.flatten_clone())
}

fn function_named(name: &str, context: &mut EvalContext) -> Thrown<Option<Dynamic>> {
    let mut in_sight = context.iter_namespaces().flat_map(|module| module.iter_script_fn_info());
    if !in_sight.any(|(_, _, known, ..)| known == name) {
        return Ok(None);
    }
    drop(in_sight);
    let variable = Expr::Variable(Box::new((None, name.into(), Namespace::NONE, 0)), None, Position::NONE);
    let before = std::mem::replace(&mut context.global_runtime_state_mut().always_search_scope, false);
    let function = context.eval_expression_tree(&Expression::from(&variable));
    context.global_runtime_state_mut().always_search_scope = before;
    function.map(Some)
}

/// Where a closure reads a variable that has the name of a function of its own file. Rhai's parser captures no such
/// variable, and nothing can make up for that later.
pub fn lost_capture(ast: &AST) -> Option<(String, Position)> {
    let functions: BTreeSet<_> =
        ast.iter_fn_def().map(|function| function.name.as_str()).filter(|name| !is_closure(name)).collect();
    let mut variables: BTreeSet<_> =
        ast.iter_fn_def().flat_map(|function| function.params.iter().cloned()).collect();
    ast.walk(&mut |path| {
        match path.last() {
            Some(ASTNode::Stmt(Stmt::Var(declared, ..))) => _ = variables.insert(declared.0.name.clone()),
            Some(ASTNode::Stmt(Stmt::For(declared, ..))) => _ = variables.insert(declared.0.name.clone()),
            _ => {}
        }
        true
    });
    let mut lost = None;
    for closure in ast.iter_fn_def().filter(|function| is_closure(&function.name)) {
        let mut look = |path: &[ASTNode]| {
            if let Some(ASTNode::Expr(Expr::Variable(variable, None, position))) = path.last()
                && let (None, name, namespace, _) = &**variable
                && namespace.is_empty()
                && functions.contains(name.as_str())
                && variables.contains(name)
                && !closure.params.contains(name)
            {
                lost = Some((name.to_string(), *position));
            }
            lost.is_none()
        };
        closure.body.iter().all(|statement| statement.walk(&mut Vec::new(), &mut look));
    }
    lost
}
