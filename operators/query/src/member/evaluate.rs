//! Turns one object into its rows.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use chrono::{DateTime, Utc};
use pennant_expression::{Expression, Scope};
use pennant_runtime::{Key, text};
use serde_json::Value;

use super::object::DecodedObject;
use crate::{
    answer::{Cause, Failure},
    cell,
    compile::{CLUSTER, CompiledResource, ITEM, NOW, OBJECT},
    worker,
};

/// After this many objects have run into the cost limit, the rest are not worth their time.
const MAX_OVER_LIMIT: usize = 20;
const ERROR_BYTES: usize = 256;
/// How long one query holds the worker before the others get their turn.
const SLICE: Duration = Duration::from_millis(10);

/// Evaluates one resource on the objects of one list.
pub struct Evaluator {
    /// The same for the whole list, so that its rows agree with each other.
    listed_at: Option<DateTime<Utc>>,
    /// The objects that have run into the cost limit.
    over_limit: HashSet<Key>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Evaluated {
    /// The rows that `where` keeps.
    pub rows: Vec<EvaluatedRow>,
    /// The first expression that failed.
    pub error: Option<String>,
}

#[derive(Debug, Default, PartialEq)]
pub struct EvaluatedRow {
    /// The position in `forEach`.
    pub position: u32,
    /// One for each of the query's own columns.
    pub cells: Vec<Value>,
}

impl Evaluator {
    pub fn new(now: DateTime<Utc>) -> Self {
        Self { listed_at: Some(now), over_limit: HashSet::new() }
    }

    /// From here on each change is evaluated at its own time.
    pub fn finish_list(&mut self) {
        self.listed_at = None;
    }

    pub fn evaluate(
        &mut self,
        resource: &CompiledResource,
        cluster: &Value,
        key: &Key,
        decoded: &DecodedObject,
    ) -> Result<Evaluated, Failure> {
        if resource.for_each.is_none() && resource.filter.is_none() && resource.columns.is_empty() {
            return Ok(Evaluated { rows: vec![EvaluatedRow::default()], error: None });
        }
        let mut scope = Scope::new();
        scope.set(OBJECT, &decoded.object);
        scope.set(CLUSTER, cluster);
        scope.set_time(NOW, self.listed_at.unwrap_or_else(Utc::now));
        let mut evaluated = Evaluated::default();
        evaluated.fill(resource, &mut scope);
        if scope.is_over_limit() {
            self.over_limit.insert(key.clone());
        }
        if self.over_limit.len() >= MAX_OVER_LIMIT {
            let message =
                format!("gave up after {MAX_OVER_LIMIT} objects exceeded the cost limit; simplify the expressions");
            return Err(Failure::new(Cause::Error, message));
        }
        Ok(evaluated)
    }
}

impl Evaluated {
    fn fill(&mut self, resource: &CompiledResource, scope: &mut Scope) {
        // A `where` that needs no item goes first, so that it can shield `forEach` from objects that lack the list.
        let on_items = resource.filter.as_ref().filter(|filter| filter.uses(ITEM));
        if on_items.is_none() && !self.passes(scope, resource.filter.as_ref()) {
            return;
        }
        let Some(for_each) = &resource.for_each else { return self.add_row(resource, scope, 0) };
        let items = self.note("forEach", scope.elements(for_each)).unwrap_or_default();
        for (position, item) in (0..).zip(items) {
            scope.set_element(ITEM, item);
            if self.passes(scope, on_items) {
                self.add_row(resource, scope, position);
            }
        }
    }

    fn passes(&mut self, scope: &Scope, filter: Option<&Expression>) -> bool {
        filter.is_none_or(|filter| self.note("where", scope.holds(filter)) == Some(true))
    }

    fn add_row(&mut self, resource: &CompiledResource, scope: &Scope, position: u32) {
        let cells = resource.columns.iter().zip(&resource.shape.declared).map(|(expression, name)| {
            let value = scope.value(expression).and_then(cell::normalize);
            self.note(format_args!("column {name}"), value).unwrap_or_default()
        });
        let cells = cells.collect();
        self.rows.push(EvaluatedRow { position, cells });
    }

    /// Keeps the first error.
    fn note<T>(&mut self, place: impl std::fmt::Display, result: Result<T, String>) -> Option<T> {
        if self.error.is_none()
            && let Err(cause) = &result
        {
            self.error = Some(text::bounded(&format!("{place}: {cause}"), ERROR_BYTES));
        }
        result.ok()
    }
}

/// Runs `step` on each of `items`, on the worker, in slices. `state` is lost with a failure.
pub async fn in_slices<S: Send + 'static, T: Send + 'static>(
    mut state: S,
    items: Vec<T>,
    step: fn(&mut S, T) -> Result<(), Failure>,
) -> Result<S, Failure> {
    let mut items = items.into_iter();
    while items.len() > 0 {
        let slice = move || {
            let start = Instant::now();
            while start.elapsed() < SLICE
                && let Some(item) = items.next()
            {
                step(&mut state, item)?;
            }
            Ok((state, items))
        };
        (state, items) = worker::run(slice).await.map_err(|error| Failure::new(Cause::Error, error))??;
    }
    Ok(state)
}
