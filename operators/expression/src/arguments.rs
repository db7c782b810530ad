//! Unpacks the arguments that the interpreter passes to a function.

use cel::{
    ExecutionError,
    common::value::{CowVal, FromVal, Val},
};

pub type Arguments<'b, 'v> = Vec<CowVal<'b, 'v>>;
pub type CallResult<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

/// Fails unless there are exactly `N`.
pub fn take<'b, 'v, const N: usize>(arguments: Arguments<'b, 'v>) -> Result<[CowVal<'b, 'v>; N], ExecutionError> {
    arguments.try_into().map_err(|given: Vec<_>| ExecutionError::invalid_argument_count(N, given.len()))
}

/// Fails unless the value is a `T`.
pub fn argument<'a, 'v, T: FromVal<'a, 'v> + Val>(value: &'a CowVal<'_, 'v>) -> Result<&'a T, ExecutionError> {
    value.as_ref().downcast_ref().ok_or_else(|| ExecutionError::UnexpectedType {
        got: value.get_type().name().into(),
        want: T::cel_type().name().into(),
    })
}
