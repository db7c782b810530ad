//! Evaluates expressions on one set of variables, under one cost limit.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cel::{
    Context, ExecutionError,
    common::{
        types::{CelBool, CelInt, CelList, CelTimestamp},
        value::Val,
    },
};
use chrono::{DateTime, Utc};
use serde_json::Value;

use crate::{cost, expression::Expression, library, values};

/// The cost of each element that [`Scope::elements`] returns, which bounds how many one object can have.
const ELEMENT_COST: u64 = 100;

/// The variables for the expressions on one object, which share one cost limit. A thread has one scope at a time.
pub struct Scope<'v> {
    context: Context<'v, 'v>,
}

/// An element of a list that an expression gave.
pub struct Element<'v>(Box<dyn Val + 'v>);

impl Default for Scope<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'v> Scope<'v> {
    pub fn new() -> Self {
        cost::reset();
        Self { context: Context::with_env(library::environment()) }
    }

    pub fn set(&mut self, name: &str, value: &'v Value) {
        self.context.add_variable_as_val(name, values::from_json(value));
    }

    pub fn set_count(&mut self, name: &str, count: u64) {
        self.context.add_variable_as_val(name, Box::new(CelInt::from(i64::try_from(count).unwrap_or(i64::MAX))));
    }

    pub fn set_time(&mut self, name: &str, time: DateTime<Utc>) {
        self.context.add_variable_as_val(name, Box::new(CelTimestamp::from(time.fixed_offset())));
    }

    pub fn set_element(&mut self, name: &str, element: Element<'v>) {
        self.context.add_variable_as_val(name, element.0);
    }

    /// Whether the cost limit was exceeded, after which everything in this scope fails.
    pub fn is_over_limit(&self) -> bool {
        cost::is_over_limit()
    }

    /// Evaluates an expression that must give true or false.
    pub fn holds(&self, expression: &Expression) -> Result<bool, String> {
        self.evaluate(expression, |value| match value.downcast_ref::<CelBool>() {
            Some(truth) => Ok(*truth.inner()),
            None => Err(format!("it gives {}, not true or false", values::describe(value))),
        })
    }

    /// Evaluates an expression to JSON.
    pub fn value(&self, expression: &Expression) -> Result<Value, String> {
        self.evaluate(expression, values::to_json)
    }

    /// Evaluates an expression that must give a list. Null and an empty optional have no elements.
    pub fn elements(&self, expression: &Expression) -> Result<Vec<Element<'v>>, String> {
        self.evaluate(expression, |value| {
            let Some(value) = values::present(value) else { return Ok(Vec::new()) };
            let Some(list) = value.downcast_ref::<CelList>() else {
                return Err(format!("it gives {}, not a list", values::describe(value)));
            };
            cost::charge(ELEMENT_COST * list.inner().len() as u64).map_err(explain)?;
            Ok(list.inner().iter().cloned().map(Element).collect())
        })
    }

    fn evaluate<T>(
        &self,
        expression: &Expression,
        convert: impl FnOnce(&(dyn Val + 'v)) -> Result<T, String>,
    ) -> Result<T, String> {
        let result = catch_unwind(AssertUnwindSafe(|| {
            let value = cel::Value::resolve_val(&expression.tree, &self.context).map_err(explain)?;
            convert(value.as_ref())
        }));
        // `||` and `exists` swallow errors, and this one must not be.
        if cost::is_over_limit() {
            return Err(format!("it exceeds the cost limit of {} for one object", cost::LIMIT));
        }
        result.unwrap_or_else(|_| Err("it cannot be evaluated on these values".into()))
    }
}

/// Some of the interpreter's own messages spell out whole values, in Rust's notation.
pub(crate) fn explain(error: ExecutionError) -> String {
    match error {
        ExecutionError::NoSuchKey(key) => format!("no such key: {key}"),
        ExecutionError::FunctionError { function, message } => format!("{function}: {message}"),
        ExecutionError::UnsupportedBinaryOperator(operator, left, right) => {
            format!("cannot {operator} {} and {}", left.type_of(), right.type_of())
        }
        ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => "division by zero".into(),
        ExecutionError::Overflow(operator, ..) => format!("overflow in {operator}"),
        ExecutionError::IndexOutOfBounds(_) => "index out of bounds".into(),
        other => other.to_string(),
    }
}
