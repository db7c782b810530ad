//! The rules of `policy.health`, which the hub checks and the agent applies.

use std::{sync::Arc, thread};

use pennant_api::work::HealthRule;
use serde_json::Value;

use crate::{STACK_BYTES, expression::Expression, scope::Scope};

const OBJECT: &str = "object";

/// A compiled rule. It brings its own deep stack, so any thread may use it.
#[derive(Debug)]
pub struct Rule {
    pub source: HealthRule,
    healthy: Expression,
    failed: Option<Expression>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Finding {
    Healthy,
    Failed,
    /// With the error, if `healthy` has no value yet, as when a field is missing.
    NotYet(Option<String>),
    /// This field of the rule has a fault that no waiting cures.
    Broken(&'static str, String),
}

/// The error starts with the field, as in `policy.health[0].healthy`.
pub fn compile(rules: &[HealthRule]) -> Result<Vec<Arc<Rule>>, String> {
    if rules.is_empty() {
        return Ok(Vec::new());
    }
    let compile_one = |(index, rule): (usize, &HealthRule)| {
        let expression = |field: &str, source: &str| {
            Expression::compile(source, &[OBJECT]).map_err(|cause| format!("policy.health[{index}].{field}: {cause}"))
        };
        let healthy = expression("healthy", &rule.healthy)?;
        let failed = rule.failed.as_ref().map(|source| expression("failed", source)).transpose()?;
        Ok(Arc::new(Rule { source: rule.clone(), healthy, failed }))
    };
    with_deep_stack(|| rules.iter().enumerate().map(compile_one).collect())
        .map_err(|cause| format!("policy.health: {cause}"))?
}

impl Rule {
    pub fn is_for(&self, group: &str, kind: &str) -> bool {
        self.source.kind == kind && (self.source.group == group || (self.source.group == "core" && group.is_empty()))
    }

    /// `failed` comes first. Both expressions share one cost limit.
    pub fn judge(&self, object: &Value) -> Finding {
        with_deep_stack(|| self.evaluate(object)).unwrap_or_else(|cause| Finding::NotYet(Some(cause)))
    }

    fn evaluate(&self, object: &Value) -> Finding {
        let mut scope = Scope::new();
        scope.set(OBJECT, object);
        if let Some(failed) = &self.failed {
            match truth(&scope, "failed", failed) {
                Ok(true) => return Finding::Failed,
                Err(broken @ Finding::Broken(..)) => return broken,
                Ok(false) | Err(_) => {}
            }
        }
        match truth(&scope, "healthy", &self.healthy) {
            Ok(true) => Finding::Healthy,
            Ok(false) => Finding::NotYet(None),
            Err(finding) => finding,
        }
    }
}

fn truth(scope: &Scope, field: &'static str, expression: &Expression) -> Result<bool, Finding> {
    match scope.value(expression) {
        Ok(Value::Bool(truth)) => Ok(truth),
        // A field that is null is as good as missing.
        Ok(Value::Null) => Ok(false),
        Ok(_) => Err(Finding::Broken(field, "it gives neither true nor false".into())),
        Err(cause) if scope.is_over_limit() => Err(Finding::Broken(field, cause)),
        Err(cause) => Err(Finding::NotYet(Some(cause))),
    }
}

/// Objects are summarized as they arrive, by code that cannot await. The cost limit keeps this wait short.
fn with_deep_stack<T: Send>(job: impl FnOnce() -> T + Send) -> Result<T, String> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().name("health".into()).stack_size(STACK_BYTES).spawn_scoped(scope, job);
        let thread = thread.map_err(|error| format!("cannot start a thread to evaluate it: {error}"))?;
        thread.join().map_err(|_| "evaluating it broke off".into())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn source(healthy: &str, failed: Option<&str>) -> HealthRule {
        HealthRule { healthy: healthy.into(), failed: failed.map(Into::into), ..HealthRule::default() }
    }

    fn judge(healthy: &str, failed: Option<&str>, object: Value) -> Finding {
        compile(&[source(healthy, failed)]).unwrap()[0].judge(&object)
    }

    #[test]
    fn failed_outranks_healthy() {
        assert_eq!(judge("true", Some("object.broken"), json!({"broken": true})), Finding::Failed);
    }

    #[test]
    fn a_missing_field_is_neither_healthy_nor_failed() {
        assert_eq!(judge("object.up", None, json!({})), Finding::NotYet(Some("no such key: up".into())));
        assert_eq!(judge("object.up", None, json!({"up": null})), Finding::NotYet(None));
        assert_eq!(judge("object.up", Some("object.broken"), json!({"up": true})), Finding::Healthy);
    }

    #[test]
    fn a_rule_that_costs_too_much_or_gives_no_truth_is_broken() {
        let costly = "lists.range(1000).all(a, lists.range(1000).all(b, true))";
        assert!(matches!(judge("true", Some(costly), json!({})), Finding::Broken("failed", _)));
        assert!(matches!(judge("object.up", None, json!({"up": "yes"})), Finding::Broken("healthy", _)));
    }

    #[test]
    fn a_mistake_is_named_by_its_field() {
        let error = compile(&[source("true", None), source("true", Some("objekt.a"))]).unwrap_err();
        assert!(error.starts_with("policy.health[1].failed: at position 1: there is no variable objekt"), "{error}");
    }

    #[test]
    fn the_deepest_source_overflows_no_stack() {
        assert!(compile(&[source(&"(".repeat(2048), None)]).is_err());
    }
}
