//! `all`, `exists` and `existsOne` with two variables: an index or a key, and its value.

use cel::{
    DeclarationError, Env, IdedExpr, ParseError,
    common::{
        ast::{ComprehensionExpr, Expr, operators},
        types::{CelInt, CelList, CelMap, DYN_TYPE},
        value::{CowVal, Val},
    },
    parser::{Macro, MacroExprHelper},
};

use crate::{
    arguments::{Arguments, CallResult, argument, take},
    tree::{ACCUMULATOR, bind, boolean, call, integer, node, variable},
};

/// `@pairs(range)` is a list of `[index or key, value]`. The interpreter's loops have one variable, which goes over that.
const PAIRS: &str = "@pairs";
const PAIR: &str = "@pair";

/// Makes the parts of a loop that gather the results of a test.
type Fold = fn(IdedExpr) -> ComprehensionExpr;

pub fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    let folds: [(&str, Fold); 4] =
        [("all", all), ("exists", exists), ("existsOne", exists_one), ("exists_one", exists_one)];
    for (name, fold) in folds {
        env.add_macro(Macro::receiver(name, 3, move |helper, range, args| expand(helper, range, args, fold)))?;
    }
    env.add_overload(PAIRS, PAIRS, vec![DYN_TYPE], pairs)
}

fn expand(
    helper: &mut MacroExprHelper<'_>,
    range: &mut Option<IdedExpr>,
    args: &mut Vec<IdedExpr>,
    fold: Fold,
) -> Result<Option<IdedExpr>, ParseError> {
    let (Some(range), Ok([key, value, test])) = (range.take(), <[_; 3]>::try_from(std::mem::take(args))) else {
        return Ok(None);
    };
    let (key, value) = match (&key.expr, &value.expr) {
        (Expr::Ident(key), Expr::Ident(value)) if key != value => (key, value),
        _ => return Err(helper.new_error(key.id, "the first two arguments must be two different names")),
    };
    let part = |index| call(operators::INDEX, vec![variable(PAIR), integer(index)]);
    Ok(Some(node(Expr::Comprehension(Box::new(ComprehensionExpr {
        iter_range: call(PAIRS, vec![range]),
        iter_var: PAIR.into(),
        accu_var: ACCUMULATOR.into(),
        ..fold(bind(key, part(0), bind(value, part(1), test)))
    })))))
}

fn all(test: IdedExpr) -> ComprehensionExpr {
    ComprehensionExpr {
        accu_init: boolean(true),
        loop_cond: call(operators::NOT_STRICTLY_FALSE, vec![variable(ACCUMULATOR)]),
        loop_step: call(operators::LOGICAL_AND, vec![variable(ACCUMULATOR), test]),
        result: variable(ACCUMULATOR),
        ..ComprehensionExpr::default()
    }
}

fn exists(test: IdedExpr) -> ComprehensionExpr {
    let none_yet = call(operators::LOGICAL_NOT, vec![variable(ACCUMULATOR)]);
    ComprehensionExpr {
        accu_init: boolean(false),
        loop_cond: call(operators::NOT_STRICTLY_FALSE, vec![none_yet]),
        loop_step: call(operators::LOGICAL_OR, vec![variable(ACCUMULATOR), test]),
        result: variable(ACCUMULATOR),
        ..ComprehensionExpr::default()
    }
}

fn exists_one(test: IdedExpr) -> ComprehensionExpr {
    let one_more = call(operators::ADD, vec![variable(ACCUMULATOR), integer(1)]);
    ComprehensionExpr {
        accu_init: integer(0),
        loop_cond: boolean(true),
        loop_step: call(operators::CONDITIONAL, vec![test, one_more, variable(ACCUMULATOR)]),
        result: call(operators::EQUALS, vec![variable(ACCUMULATOR), integer(1)]),
        ..ComprehensionExpr::default()
    }
}

/// It copies no more than its operand, which has been paid for.
fn pairs<'b, 'v>(arguments: Arguments<'b, 'v>) -> CallResult<'b, 'v> {
    let [range] = take(arguments)?;
    let pair = |key: Box<dyn Val + 'v>, value: Box<dyn Val + 'v>| -> Box<dyn Val + 'v> {
        Box::new(CelList::from(vec![key, value]))
    };
    let pairs: Vec<_> = if let Some(map) = range.downcast_ref::<CelMap>() {
        // In a fixed order, so that the cost and the error are the same each time.
        let mut entries: Vec<_> = map.inner().iter().collect();
        entries.sort_by_key(|(key, _)| *key);
        entries.into_iter().map(|(key, value)| pair(key.inner().clone_as_boxed(), value.clone())).collect()
    } else {
        let elements = argument::<CelList>(&range)?.inner();
        (0_i64..).zip(elements).map(|(index, value)| pair(Box::new(CelInt::from(index)), value.clone())).collect()
    };
    Ok(CowVal::owned(CelList::from(pairs)))
}
