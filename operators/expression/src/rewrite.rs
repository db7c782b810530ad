//! Rewrites an expression so that it pays for what it does. The interpreter has no cost limit of its own.
//!
//! Every variable read and every function result is weighed, and loops and costly functions pay before they start.

use std::mem;

use cel::{
    IdedExpr,
    common::ast::{CallExpr, Expr, ListExpr, LiteralValue, operators},
};

use crate::{
    check::{children, is_named, operands},
    cost::{AFFORD, BYTES_PER_UNIT, ITERATE, PASS, SUPERLINEAR, WEIGH},
    patterns::MATCHES,
    tree::{ACCUMULATOR, bind, call, integer, node, variable},
};

const OPERANDS: &str = "@operands";

pub fn metered(mut tree: IdedExpr) -> IdedExpr {
    let fixed = fixed_cost(&mut tree);
    meter(&mut tree, WEIGH);
    // As a loop of one turn, so that the expression's own size is paid for each time that it is evaluated in a scope.
    let once = call(ITERATE, vec![node(Expr::List(ListExpr::new(vec![integer(0)]))), integer(fixed)]);
    bind("@paid", once, tree)
}

/// `payment` is the function through which the value of `tree` is paid for.
fn meter(tree: &mut IdedExpr, payment: &str) {
    let selects = match &tree.expr {
        Expr::Select(_) => true,
        Expr::Call(call) => [operators::INDEX, operators::OPT_INDEX, operators::OPT_SELECT].contains(&&*call.func_name),
        _ => false,
    };
    if let Expr::Comprehension(fold) = &mut tree.expr {
        let each = fixed_cost(&mut fold.loop_cond) + fixed_cost(&mut fold.loop_step);
        fold.iter_range = call(ITERATE, vec![mem::take(&mut fold.iter_range), integer(each)]);
    }
    for (index, child) in children(tree).into_iter().enumerate() {
        meter(child, if selects && index == 0 { PASS } else { WEIGH });
    }
    let builds = match &mut tree.expr {
        Expr::Ident(name) => !is_accumulator(name),
        Expr::Select(select) => !select.test,
        Expr::Comprehension(_) => true,
        Expr::Call(function) if function.func_name == "matches" => {
            let operands = function.target.take().map(|target| *target).into_iter().chain(function.args.drain(..));
            *tree = call(MATCHES, operands.collect());
            false
        }
        Expr::Call(function) if SUPERLINEAR.contains(&function.func_name.as_str()) => {
            *tree = prepaid(mem::take(function));
            true
        }
        Expr::Call(function) => {
            // The interpreter appends in place only if it finds `@result + [element]` untouched.
            let appends = matches!(function.args.first().map(|first| &first.expr), Some(Expr::Ident(name)) if is_accumulator(name));
            selects || is_named(function) || (function.func_name == operators::ADD && !appends)
        }
        _ => false,
    };
    if builds {
        *tree = call(payment, vec![mem::take(tree)]);
    }
}

fn is_accumulator(name: &str) -> bool {
    name == ACCUMULATOR
}

/// The cost of visiting every node once and copying every literal.
fn fixed_cost(tree: &mut IdedExpr) -> u64 {
    let bytes = match &tree.expr {
        Expr::Literal(LiteralValue::String(text)) => text.inner().len(),
        Expr::Literal(LiteralValue::Bytes(bytes)) => bytes.inner().len(),
        Expr::Ident(name) => name.len(),
        Expr::Select(select) => select.field.len(),
        _ => 0,
    };
    1 + bytes as u64 / BYTES_PER_UNIT + children(tree).into_iter().map(fixed_cost).sum::<u64>()
}

/// Turns `a.f(b)` into: with `@operands = @afford('f', [a, b])`, `@operands[0].f(@operands[1])`.
fn prepaid(mut function: CallExpr) -> IdedExpr {
    let mut values = Vec::new();
    for operand in operands(&mut function) {
        let stand_in = call(operators::INDEX, vec![variable(OPERANDS), integer(values.len() as u64)]);
        values.push(mem::replace(operand, stand_in));
    }
    let name = node(Expr::Literal(LiteralValue::String(function.func_name.clone().into())));
    bind(OPERANDS, call(AFFORD, vec![name, node(Expr::List(ListExpr::new(values)))]), node(Expr::Call(function)))
}
