//! A member's answer as the hub holds it: still packed, and trusted only once it has been checked against the query.

use std::{collections::HashSet, mem, sync::OnceLock};

use pennant_runtime::text;
use serde_json::Value;

use crate::{
    answer::{
        Answer, Entry, Failure, Figure, Found, Group, MAX_COLUMNS, MAX_GROUPS, PLAIN_BYTES, ResourceAnswer, TEXT_BYTES,
    },
    cell,
    compile::CompiledResource,
    packed::Packed,
    shape::{Field, Shape},
};

/// More than any cluster holds, and small enough that a fleet's sum stays a 64-bit integer.
const LARGEST_COUNT: u64 = 1 << 40;
const KEY_BYTES: usize = 63;

#[derive(Debug)]
pub struct ReceivedAnswer {
    packed: Result<Packed, String>,
    summaries: OnceLock<Result<Box<[ResultSummary]>, String>>,
}

/// What a merge needs to know about one result without unpacking it.
#[derive(Debug, Default)]
pub struct ResultSummary {
    pub failure: Option<Failure>,
    /// The keys of the columns, each ended by a line break. `None` if nothing was found, not even an empty list.
    columns: Option<Box<str>>,
    pub total: u64,
    pub errors: u64,
    pub first_error: Option<Box<str>>,
    pub cut: bool,
    /// The sort key of its first row.
    pub first_key: Option<Box<[u8]>>,
}

impl ResultSummary {
    fn new(result: ResourceAnswer, cluster: &str, shape: &Shape) -> Self {
        // This bounds the member's message.
        let failure = result.failure.map(|failure| Failure::new(failure.cause, failure.message));
        let Some(found) = result.found else { return Self { failure, ..Self::default() } };
        let first_key = found.rows.iter().map(|entry| shape.row_key(cluster, &found.columns, entry)).min();
        let kubectl_columns: &[String] = if shape.declared.is_empty() { &found.columns } else { &[] };
        Self {
            failure,
            columns: Some(kubectl_columns.iter().map(|column| format!("{column}\n")).collect()),
            total: found.total,
            errors: found.errors,
            first_error: found.first_error.map(|error| text::bounded(&error, TEXT_BYTES).into()),
            cut: found.cut,
            first_key: first_key.map(|key| key.into_bytes()),
        }
    }

    /// Whether the member has the resource, and let it be read.
    pub fn was_found(&self) -> bool {
        self.columns.is_some()
    }

    /// Whether the member told what it has, even if that is nothing.
    pub fn is_answer(&self) -> bool {
        self.was_found() || self.failure.is_none()
    }

    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().flat_map(|columns| columns.split_terminator('\n'))
    }
}

impl ReceivedAnswer {
    pub fn new(text: &str) -> Self {
        Self { packed: Packed::from_text(text).map_err(|error| error.to_string()), summaries: OnceLock::new() }
    }

    /// One for each resource, or what is wrong with the answer. It answers one spec, so they are made once.
    pub fn summaries(&self, cluster: &str, resources: &[CompiledResource]) -> Result<&[ResultSummary], &str> {
        let summarize = || {
            let results = self.read(cluster, resources)?.results.into_iter().zip(resources);
            Ok(results.map(|(result, resource)| ResultSummary::new(result, cluster, &resource.shape)).collect())
        };
        self.summaries.get_or_init(summarize).as_deref().map_err(String::as_str)
    }

    /// What was found for one resource.
    pub fn found(&self, cluster: &str, resources: &[CompiledResource], index: usize) -> Option<Found> {
        self.read(cluster, resources).ok()?.results.into_iter().nth(index)?.found
    }

    fn read(&self, cluster: &str, resources: &[CompiledResource]) -> Result<Answer, String> {
        let plain = self.packed.as_ref()?.unpack(PLAIN_BYTES).map_err(|error| error.to_string())?;
        let mut answer: Answer =
            serde_json::from_slice(&plain).map_err(|error| text::bounded(&error.to_string(), 200))?;
        require(answer.results.len() == resources.len(), "it has the wrong number of results")?;
        for (result, resource) in answer.results.iter_mut().zip(resources) {
            match &mut result.found {
                Some(found) => validate(found, cluster, &resource.shape)?,
                None => require(result.failure.is_some() || resource.spec.optional, "a result is missing")?,
            }
        }
        Ok(answer)
    }
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

fn validate(found: &mut Found, cluster: &str, shape: &Shape) -> Result<(), String> {
    let Found { total, errors, columns, rows, groups, .. } = found;
    require(*total <= LARGEST_COUNT && *errors <= LARGEST_COUNT, "its counts are impossible")?;
    let is_key = |key: &String| (1..=KEY_BYTES).contains(&key.len()) && key.chars().all(char::is_alphanumeric);
    let kubectl_like = shape.declared.is_empty() && columns.len() <= MAX_COLUMNS && columns.iter().all(is_key);
    require(kubectl_like || *columns == shape.declared, "it has the wrong columns")?;

    let max_rows = if shape.is_grouped() { 0 } else { (shape.limit as u64).min(*total) };
    require(rows.len() as u64 <= max_rows, "it has too many rows")?;
    for Entry(namespace, name, _, cells) in rows {
        require(cells.len() == columns.len(), "a row does not match the columns")?;
        require(namespace.len() <= KEY_BYTES && name.len() <= TEXT_BYTES, "a name is too long")?;
        cells.iter_mut().try_for_each(normalize)?;
    }

    let counted = groups.iter().fold(0_u64, |sum, group| sum.saturating_add(group.count));
    let max_groups = if shape.is_grouped() { MAX_GROUPS } else { 0 };
    require(groups.len() <= max_groups, "it has too many groups")?;
    require(counted <= *total, "its groups hold more rows than its total")?;
    let mut keys = HashSet::new();
    for group in groups {
        validate_group(group, cluster, shape)?;
        require(keys.insert(serde_json::to_string(&group.key).unwrap_or_default()), "it has a group twice")?;
    }
    Ok(())
}

fn validate_group(Group { key, figures, .. }: &mut Group, cluster: &str, shape: &Shape) -> Result<(), String> {
    require(
        key.len() == shape.group_by.len() && figures.len() == shape.aggregates.len(),
        "a group has the wrong cells",
    )?;
    for (value, column) in key.iter_mut().zip(&shape.group_by) {
        match shape.field(column) {
            // Only the hub says whose answer this is.
            Field::Cluster => *value = cluster.into(),
            _ => normalize(value)?,
        }
    }
    for (figure, aggregate) in figures.iter_mut().zip(&shape.aggregates) {
        require(figure.as_ref().is_none_or(|figure| figure.operation() == aggregate.operation), "a figure is wrong")?;
        if let Some(Figure::Min(value) | Figure::Max(value)) = figure {
            normalize(value)?;
        }
    }
    Ok(())
}

fn normalize(value: &mut Value) -> Result<(), String> {
    *value = cell::normalize(mem::take(value)).map_err(|cause| format!("a cell is refused: {cause}"))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{compile::tests::compiled, packed::pack};

    fn reply(results: Value) -> ReceivedAnswer {
        ReceivedAnswer::new(&pack(json!({"results": results}).to_string().as_bytes()))
    }

    #[test]
    fn an_answer_that_does_not_fit_the_query_is_refused() {
        let resources = compiled(json!([{"resource": "pods", "limit": 1}])).unwrap();
        let row = json!(["shop", "web", 0, []]);
        assert!(reply(json!([{"found": {"total": 1, "rows": [row]}}])).summaries("eu", &resources).is_ok());
        for results in [
            json!([]),
            json!([{}]),
            json!("rows"),
            json!([{"found": {"total": u64::MAX}}]),
            json!([{"found": {"total": 0, "rows": [row]}}]),
            json!([{"found": {"total": 2, "rows": [row, row]}}]),
            json!([{"found": {"total": 1, "rows": [row], "columns": ["ready"]}}]),
            json!([{"found": {"columns": ["two\nlines"]}}]),
            json!([{"found": {"total": 1, "rows": [["shop", "x".repeat(600), 0, []]]}}]),
            json!([{"found": {"total": 1, "groups": [{"key": [], "count": 1}]}}]),
            json!([{"found": {"firstError": "x".repeat(PLAIN_BYTES)}}]),
        ] {
            assert!(reply(results.clone()).summaries("eu", &resources).is_err(), "{:.200}", results.to_string());
        }
    }

    #[test]
    fn a_member_cannot_file_a_group_under_another_cluster() {
        let resources = compiled(json!([{"resource": "pods", "groupBy": ["cluster"]}])).unwrap();
        let answer = |keys: &[&str]| {
            let groups: Vec<_> = keys.iter().map(|key| json!({"key": [key], "count": 1})).collect();
            reply(json!([{"found": {"total": 9, "groups": groups}}])).found("eu", &resources, 0)
        };
        assert_eq!(answer(&["us"]).unwrap().groups[0].key, [json!("eu")]);
        assert_eq!(answer(&["us", "eu"]), None);
    }
}
