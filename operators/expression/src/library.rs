//! The functions that expressions can call: CEL's own, its string and list extensions, and quantities.

use std::{
    cmp::Ordering,
    sync::{Arc, LazyLock},
};

use cel::{
    DeclarationError, Env, ExecutionError,
    common::{
        functions::Function,
        types::{CelInt, CelList, DYN_TYPE, LIST_TYPE},
        value::CowVal,
    },
    extensions,
};

use crate::{
    arguments::{Arguments, CallResult, argument, take},
    cost, patterns, quantity_functions, two_variables,
};

/// The interpreter does not list its functions, and would report an unknown one only on each object.
#[rustfmt::skip]
pub const FUNCTIONS: [&str; 64] = [
    "bool", "bytes", "double", "duration", "dyn", "int", "string", "timestamp", "type", "uint",
    "contains", "endsWith", "matches", "size", "startsWith",
    "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear", "getFullYear", "getHours", "getMilliseconds",
    "getMinutes", "getMonth", "getSeconds",
    "hasValue", "optional.none", "optional.of", "optional.ofNonZeroValue", "or", "orValue", "value",
    "charAt", "format", "indexOf", "join", "lastIndexOf", "lowerAscii", "replace", "reverse", "split", "strings.quote",
    "substring", "trim", "upperAscii",
    "distinct", "flatten", "lists.range", "max", "min", "slice", "sort", "sum",
    "add", "asApproximateFloat", "asInteger", "compareTo", "isGreaterThan", "isInteger", "isLessThan", "isQuantity",
    "quantity", "sign", "sub",
];
pub const MACROS: [&str; 10] =
    ["all", "exists", "existsOne", "exists_one", "filter", "has", "map", "optFlatMap", "optMap", "sortBy"];

pub fn environment() -> Arc<Env> {
    static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
        let mut env = Env::stdlib();
        if let Err(error) = extend(&mut env) {
            tracing::error!(%error, "some functions of expressions are missing");
        }
        Arc::new(env)
    });
    ENVIRONMENT.clone()
}

fn extend(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_extension(extensions::strings)?;
    env.add_extension(extensions::lists)?;

    // Only a rewritten expression calls these.
    env.add_overload(cost::WEIGH, cost::WEIGH, vec![DYN_TYPE], cost::weigh)?;
    env.add_overload(cost::PASS, cost::PASS, vec![DYN_TYPE], cost::pass)?;
    env.add_overload(cost::ITERATE, cost::ITERATE, vec![DYN_TYPE, DYN_TYPE], cost::iterate)?;
    env.add_overload(cost::AFFORD, cost::AFFORD, vec![DYN_TYPE, DYN_TYPE], cost::afford)?;
    env.add_overload(patterns::MATCHES, patterns::MATCHES, vec![DYN_TYPE, DYN_TYPE], patterns::matches)?;

    let on_lists: [(&str, Function); 3] =
        [("min", |args| extreme(args, Ordering::Less)), ("max", |args| extreme(args, Ordering::Greater)), ("sum", sum)];
    for (name, function) in on_lists {
        env.add_member_overload(name, name, LIST_TYPE, Vec::new(), function)?;
    }

    two_variables::declare(env)?;
    quantity_functions::declare(env)
}

/// The least or the greatest element of a list.
fn extreme<'b, 'v>(arguments: Arguments<'b, 'v>, wanted: Ordering) -> CallResult<'b, 'v> {
    let [list] = take(arguments)?;
    let refuse = |cause| ExecutionError::function_error(if wanted.is_lt() { "min" } else { "max" }, cause);
    let elements = argument::<CelList>(&list)?.inner();
    let mut best = elements.first().ok_or_else(|| refuse("the list is empty"))?;
    for element in elements {
        let comparer = element.as_comparer().ok_or_else(|| refuse("the elements have no order"))?;
        if comparer.compare(best.as_ref())? == wanted {
            best = element;
        }
    }
    Ok(CowVal::Owned(best.clone()))
}

fn sum<'b, 'v>(arguments: Arguments<'b, 'v>) -> CallResult<'b, 'v> {
    let [list] = take(arguments)?;
    let Some((first, rest)) = argument::<CelList>(&list)?.inner().split_first() else {
        return Ok(CowVal::owned(CelInt::from(0)));
    };
    let total = rest.iter().try_fold(first.clone(), |total, term| match total.as_adder() {
        // Joining texts or lists one by one would take quadratic time.
        Some(adder) if total.as_sizer().is_none() => adder.add(term.as_ref()).map(CowVal::into_owned),
        _ => Err(ExecutionError::function_error("sum", "the elements are not numbers, quantities or durations")),
    });
    total.map(CowVal::Owned)
}
