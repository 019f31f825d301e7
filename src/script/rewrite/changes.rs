//! Which variables a piece of code may change.

use std::collections::{BTreeSet, HashMap};

use rhai::{AST, ASTNode, Dynamic, Expr, FnCallExpr, FnPtr, ImmutableString, ScriptFuncDef, Stmt, StmtBlock};

/// Rhai's functions that change their first argument, and give `()`.
pub const IN_PLACE: &[&str] = &[
    "append",
    "chop",
    "clear",
    "crop",
    "dedup",
    "fill_with",
    "insert",
    "make_lower",
    "make_upper",
    "mixin",
    "pad",
    "push",
    "remove",
    "replace",
    "reverse",
    "set",
    "sort",
    "sort_by",
    "sort_desc",
    "splice",
    "trim",
    "truncate",
];
/// Those that change it, and give what they take out.
const TAKE_OUT: &[&str] = &["drain", "pop", "retain", "shift"];

/// Any other method is taken to change its variable, which costs only a copy.
const READ_ONLY: &[&str] = &[
    "contains",
    "ends_with",
    "extract",
    "get",
    "is_empty",
    "join",
    "keys",
    "len",
    "matches",
    "starts_with",
    "sub_string",
    "to_json",
    "to_lower",
    "to_string",
    "to_upper",
    "to_yaml",
    "values",
];
/// These change it only through the `this` of the function that they are given.
const VISITING: &[&str] =
    &["all", "filter", "find", "find_map", "index_of", "map", "reduce", "reduce_rev", "some", "zip"];

const CHANGING_BY_CALLBACK: &[&str] = &["dedup", "drain", "for_each", "retain", "sort", "sort_by"];

/// These take `()` from their function for an answer.
pub const TESTING: &[&str] = &["all", "drain", "filter", "find", "index_of", "policy", "retain", "some"];

/// A file's functions and closures, as they were parsed.
pub struct Functions<'ast>(HashMap<&'ast str, &'ast ScriptFuncDef>);

impl<'ast> Functions<'ast> {
    pub fn of(ast: &'ast AST) -> Self {
        Self(ast.iter_fn_def().map(|function| (function.name.as_str(), &**function)).collect())
    }

    pub fn defines(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Whether the function that an argument gives may use `this`. One that is not written there may be any of the file's.
    fn may_use_this(&self, argument: &Expr) -> bool {
        let uses_this = |function: &ScriptFuncDef| {
            let mut goes_on =
                |path: &[ASTNode]| !matches!(path.last(), Some(ASTNode::Expr(Expr::ThisPtr(_))));
            !function.body.iter().all(|statement| statement.walk(&mut Vec::new(), &mut goes_on))
        };
        let mut written = None;
        argument.walk(&mut Vec::new(), &mut |path| {
            if let Some(ASTNode::Expr(Expr::DynamicConstant(constant, _))) = path.last() {
                written = self.closure(constant);
            }
            written.is_none()
        });
        written.map_or_else(
            || !argument.is_constant() && self.0.values().any(|function| uses_this(function)),
            uses_this,
        )
    }

    pub fn closure(&self, constant: &Dynamic) -> Option<&'ast ScriptFuncDef> {
        let pointer = constant.read_lock::<FnPtr>().filter(|pointer| pointer.is_anonymous())?;
        self.0.get(pointer.fn_name()).copied()
    }

    /// The variables that a block or its closures assign to, or change in place.
    pub fn changed_by(&self, block: &StmtBlock) -> BTreeSet<ImmutableString> {
        let mut changed = BTreeSet::new();
        let changes = |call: &&FnCallExpr| [IN_PLACE, TAKE_OUT].concat().contains(&call.name.as_str());
        let mut visit = |path: &[ASTNode]| {
            match path.last() {
                Some(ASTNode::Stmt(Stmt::Assignment(parts))) => changed.extend(root_of(&parts.1.lhs)),
                Some(ASTNode::Expr(Expr::DynamicConstant(constant, _))) => {
                    changed.extend(self.closure(constant).iter().flat_map(|own| self.changed_by(&own.body)));
                }
                Some(ASTNode::Expr(chain)) if methods_of(chain).iter().any(changes) => {
                    changed.extend(root_of(chain));
                }
                _ => {}
            }
            true
        };
        block.iter().for_each(|statement| _ = statement.walk(&mut Vec::new(), &mut visit));
        changed
    }
}

/// The variable that an expression is, or that its chain starts from.
pub fn root_of(expression: &Expr) -> Option<ImmutableString> {
    match expression {
        Expr::Variable(variable, ..) => Some(variable.1.clone()),
        Expr::Dot(pair, ..) | Expr::Index(pair, ..) => root_of(&pair.lhs),
        _ => None,
    }
}

/// Whether a chain leaves its variable alone, provided that no closure in it uses `this`.
pub fn only_reads(chain: &Expr, functions: &Functions) -> bool {
    let is_written_out = |argument: &Expr| match argument {
        Expr::Stmt(block) => matches!(block.statements().first(), Some(Stmt::Share(_))),
        other => other.is_constant(),
    };
    // Later methods work on the first one's result.
    methods_of(chain).first().is_none_or(|call| {
        let name = call.name.as_str();
        let splits_text = name == "split" && matches!(call.args[..], [Expr::StringConstant(..)]);
        let is_visit = VISITING.contains(&name) && call.args.iter().all(is_written_out);
        (is_visit || splits_text || READ_ONLY.contains(&name)) && !functions.defines(name)
    })
}

pub fn calls_back(call: &FnCallExpr) -> bool {
    [VISITING, CHANGING_BY_CALLBACK].concat().contains(&call.name.as_str()) && !call.args.is_empty()
}

/// Whether a chain's first method changes nothing. Any others work on its result.
pub fn starts_by_reading(chain: &Expr, functions: &Functions) -> bool {
    methods_of(chain).first().filter(|call| !functions.defines(&call.name)).is_some_and(|call| {
        let name = call.name.as_str();
        READ_ONLY.contains(&name)
            || VISITING.contains(&name) && !call.args.iter().any(|argument| functions.may_use_this(argument))
    })
}

pub fn starts_by_cutting_text(chain: &Expr) -> bool {
    methods_of(chain).first().is_some_and(|call| match call.name.as_str() {
        // With a number, it cuts an array in place.
        "split" => {
            call.args.first().is_none_or(|by| matches!(by, Expr::StringConstant(..) | Expr::CharConstant(..)))
        }
        name => ["split_rev", "sub_string"].contains(&name),
    })
}

/// A closure's captures come first among its parameters. Its own parameters do no harm here.
pub fn captured_in(ast: &AST) -> BTreeSet<ImmutableString> {
    let closures = ast.iter_fn_def().filter(|function| super::is_closure(&function.name));
    closures.flat_map(|closure| closure.params.iter().cloned()).collect()
}

pub fn methods_of(chain: &Expr) -> Vec<&FnCallExpr> {
    match chain {
        Expr::MethodCall(call, _) => vec![call],
        Expr::Dot(pair, ..) | Expr::Index(pair, ..) => {
            [methods_of(&pair.lhs), methods_of(&pair.rhs)].concat()
        }
        _ => Vec::new(),
    }
}
