//! Quantities as a CEL type, with the functions that Kubernetes gives them.

use std::{any::Any, cmp::Ordering};

use cel::{
    DeclarationError, Env, ExecutionError,
    common::{
        functions::Function,
        traits::{Adder, Comparer, Subtractor},
        types::{CelBool, CelDouble, CelInt, CelString, DYN_TYPE, Type},
        value::{CowVal, StaticVal, Val},
    },
};

use crate::{arguments::CallResult, quantity::Quantity, values};

static QUANTITY_TYPE: Type = Type::new_unspecified_type("quantity");

pub fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    let functions: [(&str, Function); 2] = [
        ("quantity", |args| Ok(CowVal::owned(nth(&args, 0)?))),
        ("isQuantity", |args| Ok(CowVal::owned(CelBool::from(nth(&args, 0).is_ok())))),
    ];
    for (name, function) in functions {
        env.add_overload(name, name, vec![DYN_TYPE], function)?;
    }

    let methods_with_operand: [(&str, Function); 5] = [
        ("add", |args| Ok(CowVal::owned(nth(&args, 0)?.plus(nth(&args, 1)?)))),
        ("sub", |args| Ok(CowVal::owned(nth(&args, 0)?.plus(nth(&args, 1)?.negated())))),
        ("compareTo", |args| Ok(CowVal::owned(CelInt::from(ordering(&args)? as i64)))),
        ("isLessThan", |args| Ok(CowVal::owned(CelBool::from(ordering(&args)?.is_lt())))),
        ("isGreaterThan", |args| Ok(CowVal::owned(CelBool::from(ordering(&args)?.is_gt())))),
    ];
    for (name, function) in methods_with_operand {
        env.add_member_overload(name, name, QUANTITY_TYPE.to_owned(), vec![DYN_TYPE], function)?;
    }

    let methods: [(&str, Function); 4] = [
        ("sign", |args| Ok(CowVal::owned(CelInt::from(nth(&args, 0)?.nanos().signum() as i64)))),
        ("isInteger", |args| Ok(CowVal::owned(CelBool::from(nth(&args, 0)?.as_integer().is_some())))),
        ("asApproximateFloat", |args| Ok(CowVal::owned(CelDouble::from(nth(&args, 0)?.as_float())))),
        ("asInteger", |args| match nth(&args, 0)?.as_integer() {
            Some(whole) => Ok(CowVal::owned(CelInt::from(whole))),
            None => Err(ExecutionError::function_error("asInteger", "the quantity is not a whole number in range")),
        }),
    ];
    for (name, function) in methods {
        env.add_member_overload(name, name, QUANTITY_TYPE.to_owned(), Vec::new(), function)?;
    }
    Ok(())
}

/// Takes a quantity, a number, or a text that is a quantity.
fn to_quantity(value: &dyn Val) -> Result<Quantity, ExecutionError> {
    if let Some(quantity) = value.downcast_ref::<Quantity>() {
        return Ok(*quantity);
    }
    if let Ok(json) = values::to_json(value)
        && let Some(quantity) = Quantity::of(&json)
    {
        return Ok(quantity);
    }
    let shown = match value.downcast_ref::<CelString>() {
        Some(text) => format!("{:?}", text.inner()),
        None => values::describe(value),
    };
    Err(ExecutionError::function_error("quantity", format!("{shown} is not a quantity")))
}

/// The interpreter has matched the number of arguments to the overload.
fn nth(arguments: &[CowVal], index: usize) -> Result<Quantity, ExecutionError> {
    to_quantity(arguments[index].as_ref())
}

fn ordering(arguments: &[CowVal]) -> Result<Ordering, ExecutionError> {
    nth(arguments, 0)?.compare(arguments[1].as_ref())
}

impl StaticVal for Quantity {}

impl Val for Quantity {
    fn get_type(&self) -> &Type {
        &QUANTITY_TYPE
    }

    fn cel_type() -> &'static Type {
        &QUANTITY_TYPE
    }

    fn as_adder<'b, 'v>(&'b self) -> Option<&'b (dyn Adder + 'v)> {
        Some(self)
    }

    fn as_subtractor<'b, 'v>(&'b self) -> Option<&'b (dyn Subtractor + 'v)> {
        Some(self)
    }

    fn as_comparer(&self) -> Option<&dyn Comparer> {
        Some(self)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        self.compare(other).is_ok_and(Ordering::is_eq)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(*self)
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl Adder for Quantity {
    fn add<'b, 'v>(&'b self, other: &(dyn Val + 'v)) -> CallResult<'b, 'v>
    where
        Self: 'v,
    {
        Ok(CowVal::owned(self.plus(to_quantity(other)?)))
    }
}

impl Subtractor for Quantity {
    fn sub<'b, 'v>(&'b self, other: &(dyn Val + 'v)) -> CallResult<'b, 'v>
    where
        Self: 'v,
    {
        Ok(CowVal::owned(self.plus(to_quantity(other)?.negated())))
    }
}

impl Comparer for Quantity {
    fn compare(&self, other: &dyn Val) -> Result<Ordering, ExecutionError> {
        Ok(self.nanos().cmp(&to_quantity(other)?.nanos()))
    }
}
