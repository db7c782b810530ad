//! Counts what an evaluation costs, through hidden functions that a rewritten expression calls.
//!
//! One unit is about one value, or 16 bytes of text, read or built. Time and memory are thus both bounded.

use std::cell::Cell;

use cel::{
    ExecutionError,
    common::{
        types::{CelBytes, CelInt, CelList, CelMap, CelOptional, CelString},
        value::{CowVal, Val},
    },
};

use crate::arguments::{Arguments, CallResult, argument, take};

/// What all the expressions of one scope may spend.
pub const LIMIT: u64 = 250_000;
pub const BYTES_PER_UNIT: u64 = 16;

/// `@weigh(value)` pays for a value and gives it back.
pub const WEIGH: &str = "@weigh";
/// `@pass(value)` pays for a value only if it is a copy. It is for one that is merely selected from.
pub const PASS: &str = "@pass";
/// `@iterate(range, cost)` pays for a whole loop in advance.
pub const ITERATE: &str = "@iterate";
/// `@afford(name, operands)` pays in advance for a function whose work outgrows its operands.
pub const AFFORD: &str = "@afford";
/// The functions that need [`AFFORD`].
pub const SUPERLINEAR: [&str; 7] = ["distinct", "indexOf", "join", "lastIndexOf", "range", "replace", "split"];

thread_local! {
    // The interpreter calls plain function pointers, so the meter cannot be passed along.
    static SPENT: Cell<u64> = const { Cell::new(0) };
}

pub fn reset() {
    SPENT.set(0);
}

pub fn is_over_limit() -> bool {
    SPENT.get() > LIMIT
}

pub fn charge(units: u64) -> Result<(), ExecutionError> {
    SPENT.set(SPENT.get().saturating_add(units));
    if is_over_limit() { Err(ExecutionError::function_error("cost", "limit exceeded")) } else { Ok(()) }
}

fn weight(value: &dyn Val) -> u64 {
    if let Some(list) = value.downcast_ref::<CelList>() {
        1 + list.inner().iter().map(|element| weight(element.as_ref())).sum::<u64>()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        1 + map.inner().iter().map(|(key, value)| weight(key.inner()) + weight(value.as_ref())).sum::<u64>()
    } else if let Some(optional) = value.downcast_ref::<CelOptional>() {
        1 + optional.option().map_or(0, weight)
    } else {
        1 + text_length(value) / BYTES_PER_UNIT
    }
}

fn text_length(value: &dyn Val) -> u64 {
    if let Some(text) = value.downcast_ref::<CelString>() {
        text.inner().len() as u64
    } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
        bytes.inner().len() as u64
    } else {
        0
    }
}

fn count(value: &dyn Val) -> u64 {
    value.as_sizer().map_or(0, |sizer| sizer.size().inner().unsigned_abs())
}

pub fn weigh<'b, 'v>(arguments: Arguments<'b, 'v>) -> CallResult<'b, 'v> {
    // Weighing is work too, and must not go on once the limit is reached.
    charge(0)?;
    let [value] = take(arguments)?;
    charge(weight(value.as_ref()))?;
    Ok(value)
}

pub fn pass<'b, 'v>(arguments: Arguments<'b, 'v>) -> CallResult<'b, 'v> {
    charge(0)?;
    match take(arguments)? {
        [borrowed @ CowVal::Borrowed(_)] => Ok(borrowed),
        copy => weigh(copy.into()),
    }
}

pub fn iterate<'b, 'v>(arguments: Arguments<'b, 'v>) -> CallResult<'b, 'v> {
    let [range, each] = take(arguments)?;
    charge(count(range.as_ref()).saturating_mul(argument::<CelInt>(&each)?.inner().unsigned_abs()))?;
    let Some(map) = range.downcast_ref::<CelMap>() else { return Ok(range) };
    // The interpreter would visit the keys in a random order, and the answer would change for no reason.
    let mut keys: Vec<_> = map.inner().keys().collect();
    keys.sort();
    let keys: Vec<Box<dyn Val + 'v>> = keys.into_iter().map(|key| key.inner().clone_as_boxed()).collect();
    Ok(CowVal::owned(CelList::from(keys)))
}

pub fn afford<'b, 'v>(arguments: Arguments<'b, 'v>) -> CallResult<'b, 'v> {
    let [name, list] = take(arguments)?;
    let operands: Vec<&dyn Val> = argument::<CelList>(&list)?.inner().iter().map(|operand| operand.as_ref()).collect();
    let product = |a: u64, b: u64| a.saturating_mul(b) / BYTES_PER_UNIT;
    charge(match (argument::<CelString>(&name)?.inner(), operands.as_slice()) {
        ("distinct", [list]) => product(count(*list), weight(*list)),
        ("indexOf" | "lastIndexOf", [text, part, ..]) => product(text_length(*text), weight(*part)),
        ("join", [list, separator]) => product(count(*list), text_length(*separator)),
        ("range", [size]) => size.downcast_ref::<CelInt>().map_or(0, |size| size.inner().unsigned_abs()),
        ("replace", [text, from, to, ..]) => product(occurrences(*text, *from), text_length(*to)),
        ("split", [text, separator, ..]) => occurrences(*text, *separator),
        _ => 0,
    })?;
    Ok(list)
}

fn occurrences(text: &dyn Val, part: &dyn Val) -> u64 {
    let Some(text) = text.downcast_ref::<CelString>() else { return 0 };
    let Some(part) = part.downcast_ref::<CelString>() else { return 0 };
    text.inner().matches(part.inner()).count() as u64
}
