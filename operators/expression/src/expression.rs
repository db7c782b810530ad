//! A compiled expression: parsed, checked, and rewritten to count its cost.

use std::panic::catch_unwind;

use cel::IdedExpr;

use crate::{check, rewrite};

#[derive(Debug)]
pub struct Expression {
    pub(crate) tree: IdedExpr,
    used_variables: Vec<&'static str>,
}

impl Expression {
    /// Compiles `source`, in which `variables` may be used. The error has the position of the mistake.
    pub fn compile(source: &str, variables: &[&'static str]) -> Result<Self, String> {
        let Ok(parsed) = catch_unwind(|| check::parse(source, variables)) else {
            return Err("it cannot be parsed".into());
        };
        let parsed = parsed?;
        Ok(Self { tree: rewrite::metered(parsed.tree), used_variables: parsed.used_variables })
    }

    pub fn uses(&self, variable: &str) -> bool {
        self.used_variables.contains(&variable)
    }
}
