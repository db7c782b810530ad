//! Builds the nodes that are put into a parsed expression.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, Expr, ListExpr, LiteralValue},
};

/// The variable in which a loop gathers its result.
pub const ACCUMULATOR: &str = "@result";

/// `result`, with `name` set to `value`: a comprehension over nothing, whose accumulator is the variable.
pub fn bind(name: &str, value: IdedExpr, result: IdedExpr) -> IdedExpr {
    node(Expr::Comprehension(Box::new(ComprehensionExpr {
        iter_range: node(Expr::List(ListExpr::default())),
        iter_var: "#unused".into(),
        accu_var: name.into(),
        accu_init: value,
        result,
        ..ComprehensionExpr::default()
    })))
}

pub fn call(name: &str, args: Vec<IdedExpr>) -> IdedExpr {
    node(Expr::Call(CallExpr { func_name: name.into(), target: None, args }))
}

pub fn variable(name: &str) -> IdedExpr {
    node(Expr::Ident(name.into()))
}

pub fn boolean(truth: bool) -> IdedExpr {
    node(Expr::Literal(LiteralValue::Boolean(truth.into())))
}

pub fn integer(number: u64) -> IdedExpr {
    node(Expr::Literal(LiteralValue::Int((number as i64).into())))
}

pub fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}
