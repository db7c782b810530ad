//! Checks and compiles the entries of `spec.resources`, in the same way on the hub and on members.

use pennant_api::{
    LabelSelector,
    query::{Pages, ResourceQuery},
};
use pennant_expression::Expression;

use crate::{
    json_path::JsonPath,
    shape::{CLUSTERS, Shape},
};

// The variables of `forEach`, `where` and `columns`.
pub const OBJECT: &str = "object";
pub const ITEM: &str = "item";
pub const CLUSTER: &str = "cluster";
pub const NOW: &str = "now";
// The variables of `expect`, beside `clusters`.
pub const TOTAL: &str = "total";
pub const GROUPS: &str = "groups";

/// One entry of `spec.resources`.
#[derive(Debug)]
pub struct CompiledResource {
    pub spec: ResourceQuery,
    pub shape: Shape,
    pub for_each: Option<Expression>,
    pub filter: Option<Expression>,
    pub columns: Vec<Expression>,
    pub expect: Option<Expression>,
    /// What pages are to find in each object.
    pub paths: Vec<JsonPath>,
}

/// The error names the field at fault, and the position in it or the nearest right name. Call it on the worker.
pub fn compile(resources: &[ResourceQuery], pages: Option<&Pages>) -> Result<Vec<CompiledResource>, String> {
    let mut paths = Vec::new();
    for path in pages.iter().flat_map(|pages| &pages.json_paths) {
        paths.push(JsonPath::parse(path).map_err(|error| format!("spec.pages.jsonPaths: {error}"))?);
    }
    let mut compiled = Vec::with_capacity(resources.len());
    for (index, spec) in resources.iter().enumerate() {
        let mut resource = CompiledResource::new(spec, paths.clone());
        if pages.is_some() {
            resource = resource.and_then(CompiledResource::for_pages);
        }
        compiled.push(resource.map_err(|cause| format!("spec.resources[{index}].{cause}"))?);
    }
    Ok(compiled)
}

impl CompiledResource {
    fn new(spec: &ResourceQuery, paths: Vec<JsonPath>) -> Result<Self, String> {
        let labels = spec.label_selector.as_deref().unwrap_or_default();
        labels.parse::<LabelSelector>().map_err(|error| format!("labelSelector: {error}"))?;
        check_fields(spec.field_selector.as_deref().unwrap_or_default())?;
        let shape = Shape::new(spec)?;

        let object_variables: &[&str] = &[OBJECT, CLUSTER, NOW];
        let row_variables = if spec.for_each.is_some() { &[OBJECT, ITEM, CLUSTER, NOW] } else { object_variables };
        let result_variables: &[&str] =
            if shape.is_grouped() { &[TOTAL, CLUSTERS, GROUPS] } else { &[TOTAL, CLUSTERS] };

        let for_each = compile_optional("forEach", spec.for_each.as_deref(), object_variables)?;
        let filter = compile_optional("where", spec.where_.as_deref(), row_variables)?;
        let mut columns = Vec::new();
        for (index, column) in spec.columns.iter().enumerate() {
            columns.push(compile_field(&format!("columns[{index}].expression"), &column.expression, row_variables)?);
        }
        let expect = compile_optional("expect", spec.expect.as_deref(), result_variables)?;
        Ok(Self { spec: spec.clone(), shape, for_each, filter, columns, expect, paths })
    }

    /// Pages carry objects in the order in which the member lists them.
    fn for_pages(mut self) -> Result<Self, String> {
        let is_ordered = self.shape.is_grouped() || !self.spec.order_by.is_empty();
        if is_ordered || self.for_each.is_some() || self.expect.is_some() || !self.columns.is_empty() {
            return Err(
                "resource: pages hold whole results, so they go with selectors and where, and nothing else".into()
            );
        }
        self.shape.order_by.clear();
        Ok(self)
    }

    /// Whether an expression that members evaluate uses this variable.
    pub fn uses(&self, variable: &str) -> bool {
        self.for_each.iter().chain(&self.filter).chain(&self.columns).any(|expression| expression.uses(variable))
    }
}

fn compile_field(field: &str, source: &str, variables: &[&'static str]) -> Result<Expression, String> {
    Expression::compile(source, variables).map_err(|cause| format!("{field}: {cause}"))
}

fn compile_optional(
    field: &str,
    source: Option<&str>,
    variables: &[&'static str],
) -> Result<Option<Expression>, String> {
    source.map(|source| compile_field(field, source, variables)).transpose()
}

/// Checks a field selector's syntax. Which fields can be selected by is for each member to say.
fn check_fields(selector: &str) -> Result<(), String> {
    let mut escaped = false;
    let is_separator = |c| {
        let splits = c == ',' && !escaped;
        escaped = c == '\\' && !escaped;
        splits
    };
    let mut position = 1;
    for term in selector.split(is_separator) {
        let has_field = term.split_once('=').is_some_and(|(field, _)| !matches!(field.trim(), "" | "!"));
        if !term.is_empty() && !has_field {
            return Err(format!(
                "fieldSelector: at position {position}: write {term:?} as FIELD=VALUE or FIELD!=VALUE"
            ));
        }
        position += term.chars().count() + 1;
    }
    Ok(())
}

#[cfg(test)]
pub mod tests {
    use proptest::{prelude::*, sample::select, test_runner::RngSeed};
    use serde_json::{Value, from_value, json};

    use super::*;

    pub fn compiled(resources: Value) -> Result<Vec<CompiledResource>, String> {
        compile(&from_value::<Vec<ResourceQuery>>(resources).unwrap(), None)
    }

    #[test]
    fn a_mistake_names_its_field_and_the_way_out() {
        let image = json!([{"name": "image", "expression": "1"}]);
        for (mut fields, message) in [
            (json!({"labelSelector": "a=b,c d"}), "labelSelector: at position 5"),
            (json!({"fieldSelector": "a=b\\,c,type"}), "fieldSelector: at position 8: write \"type\" as FIELD=VALUE"),
            (json!({"where": "item.x"}), "where: at position 1: there is no variable item"),
            (
                json!({"expect": "totl == 0"}),
                "expect: at position 1: there is no variable totl here; did you mean total?",
            ),
            (json!({"columns": [{"name": "a", "expression": "1 +"}]}), "columns[0].expression: at position 4"),
            (json!({"columns": image, "groupBy": ["imge"]}), "groupBy: there is no column imge; did you mean image?"),
            (json!({"columns": image, "aggregate": [{"name": "n", "sum": "x"}]}), "aggregate: there is no column x"),
            (json!({"columns": [image[0], image[0]]}), "columns: the name image is used twice"),
            (
                json!({"groupBy": ["node"], "orderBy": [{"column": "ip"}]}),
                "orderBy: a group has no column ip; use one of",
            ),
        ] {
            fields["resource"] = json!("pods");
            let error = compiled(json!([{"resource": "nodes"}, fields])).unwrap_err();
            assert!(error.starts_with(&format!("spec.resources[1].{message}")), "{error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn a_field_selector_passes_only_if_each_term_has_a_field(
            terms in prop::collection::vec((select(vec!["", " ", "a.é"]), select(vec!["", "=", "==", "!="]), select(vec!["", "x\\,y", "\\\\"])), 0..4)
        ) {
            let text = terms.iter().map(|(field, sign, value)| format!("{field}{sign}{value}")).collect::<Vec<_>>().join(",");
            let is_sound = |term: &(&str, &str, &str)| *term == ("", "", "") || (term.0 == "a.é" && !term.1.is_empty());
            prop_assert_eq!(check_fields(&text).is_ok(), terms.iter().all(is_sound), "{}", text);
        }
    }

    #[test]
    fn events_come_newest_first_however_they_are_spelled() {
        let ordered = |resource: &str| !compiled(json!([{"resource": resource}])).unwrap()[0].shape.order_by.is_empty();
        assert!(
            ["ev", "Event", "events.v1.", "events.events.k8s.io", "events.v1.events.k8s.io"].into_iter().all(ordered)
        );
        assert!(!["pods", "events.example.com"].into_iter().any(ordered));
    }
}
