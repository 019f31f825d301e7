//! Sets up Rhai: limits, reserved words, printing and the builtins.

use std::sync::Arc;

use rhai::{Engine, LexError, OptimizationLevel, Token};

use super::convert::BigInt;
use super::imports::Imports;
use super::{Host, api, limits};
use crate::log;

pub const MAX_CALL_LEVELS: usize = 100;
const MAX_EXPRESSION_DEPTH: usize = 128;

/// Rhai reserves these, though its grammar has no use for them, and they make natural keys and names.
const FREED_WORDS: &[&str] = &[
    "sync",
    "async",
    "await",
    "default",
    "with",
    "use",
    "package",
    "module",
    "match",
    "case",
    "new",
    "static",
    "public",
    "protected",
    "shared",
    "super",
    "thread",
    "spawn",
    "go",
    "goto",
    "yield",
    "is",
    "var",
    "debug",
];

pub fn build(host: &Arc<Host>) -> Engine {
    let mut engine = Engine::new();
    // Rhai's own defaults differ between debug and release builds.
    engine
        .set_max_call_levels(MAX_CALL_LEVELS)
        .set_max_expr_depths(MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_DEPTH)
        .set_optimization_level(OptimizationLevel::None)
        .set_module_resolver(Imports(host.clone()))
        .disable_symbol("eval")
        .on_print(api::print)
        .on_debug(|text, _, _| log::info(text));
    #[allow(deprecated, reason = "Rhai marks its low-level callbacks so, to say that they may change")]
    engine.on_parse_token(|token, _, _| match token {
        Token::Reserved(word) if FREED_WORDS.contains(&word.as_str()) => Token::Identifier(word),
        // Rhai would round it.
        Token::FloatConstant(number)
            if number.1.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_') =>
        {
            let message = format!("the number {} does not fit in 64 bits: put it in quotes", number.1);
            Token::LexError(LexError::ImproperSymbol(number.1.to_string(), message).into())
        }
        other => other,
    });
    for name in ["to_string", "to_debug", "print", "debug"] {
        engine.register_fn(name, |number: &mut BigInt| number.0.to_string());
    }
    super::variables::register(&mut engine);
    super::rewrite::register(&mut engine);
    super::missing::register(&mut engine);
    limits::install(&mut engine);
    api::register(&mut engine, host);
    engine
}
