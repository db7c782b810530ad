//! The function `matches`, with a cost and a cache of compiled regular expressions.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use cel::{
    ExecutionError,
    common::{
        types::{CelBool, CelString},
        value::CowVal,
    },
};
use regex::{Regex, RegexBuilder};

use crate::{
    arguments::{Arguments, CallResult, argument, take},
    cost, re2,
};

pub const MATCHES: &str = "@matches";
const MAX_PATTERN_BYTES: usize = 1024;
const COMPILED_BYTES: usize = 512 << 10;
const CACHE_SIZE: usize = 24;
const COMPILE_COST: u64 = 10_000;

thread_local! {
    static COMPILED: RefCell<HashMap<String, Rc<Regex>>> = RefCell::default();
}

pub fn compile(pattern: &str) -> Result<Regex, String> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(format!("a regular expression may have {MAX_PATTERN_BYTES} bytes"));
    }
    let mut builder = RegexBuilder::new(&re2::respell(pattern));
    builder.octal(true).size_limit(COMPILED_BYTES).dfa_size_limit(COMPILED_BYTES).build().map_err(|error| {
        let cause = match error {
            regex::Error::Syntax(text) => text.rsplit("error: ").next().unwrap_or_default().into(),
            _ => "it is too large; repeat less".to_string(),
        };
        format!("{pattern:?} is not a usable regular expression: {cause}")
    })
}

pub fn matches<'b, 'v>(arguments: Arguments<'b, 'v>) -> CallResult<'b, 'v> {
    let [text, pattern] = take(arguments)?;
    let text = argument::<CelString>(&text)?.inner();
    let pattern = argument::<CelString>(&pattern)?.inner();
    cost::charge((text.len() as u64).saturating_mul(breadth(pattern)) / (4 * cost::BYTES_PER_UNIT))?;
    let regex = cached_or_compiled(pattern)?;
    Ok(CowVal::owned(CelBool::from(regex.is_match(text))))
}

fn cached_or_compiled(pattern: &str) -> Result<Rc<Regex>, ExecutionError> {
    if let Some(regex) = COMPILED.with_borrow(|cache| cache.get(pattern).cloned()) {
        return Ok(regex);
    }
    cost::charge(COMPILE_COST)?;
    let regex = Rc::new(compile(pattern).map_err(|cause| ExecutionError::function_error("matches", cause))?);
    COMPILED.with_borrow_mut(|cache| {
        if cache.len() >= CACHE_SIZE {
            cache.clear();
        }
        cache.insert(pattern.into(), regex.clone());
    });
    Ok(regex)
}

/// An upper bound on the states that a search follows at once: the pattern, with counted repetitions written out.
fn breadth(pattern: &str) -> u64 {
    const MOST_STATES: u64 = 30_000;
    let counts = pattern.split('{').skip(1).filter_map(|rest| {
        rest.split('}').next()?.split(',').filter_map(|bound| bound.trim().parse::<u64>().ok()).max()
    });
    counts.fold(pattern.len() as u64, |states, count| states.saturating_mul(count.max(1))).min(MOST_STATES)
}
