//! CEL expressions over JSON objects: checked when they are compiled, and evaluated under a cost limit.
//!
//! Compile an [`Expression`] once. For each object, put the variables into a new [`Scope`] and evaluate it there.
//! Both steps recurse deeply, so they belong on a thread with a stack of [`STACK_BYTES`].

mod arguments;
mod check;
mod cost;
mod expression;
pub mod health;
mod library;
mod patterns;
mod quantity;
mod quantity_functions;
mod re2;
mod rewrite;
mod scope;
pub mod spelling;
mod tree;
mod two_variables;
mod values;

pub use expression::Expression;
pub use quantity::Quantity;
pub use scope::{Element, Scope};

/// Enough stack for the deepest expression that compiles.
pub const STACK_BYTES: usize = 32 << 20;

#[cfg(test)]
mod tests;
