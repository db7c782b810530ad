//! Makes out a placement's charts for one cluster: its values, and its patches.

use pennant_api::{
    Reason,
    work::{ObjectPatch, WorkChart, stored_size},
};
use pennant_chart::values;
use pennant_runtime::{Digest, Outcome};
use serde_json::{Value, json};

use crate::{
    chart::{FetchedChart, Release},
    overrides::{
        self,
        substitute::{self, Facts, Hidden},
    },
    revision::Content,
};

/// What is kept free in a Work with charts for their objects' entries in its status.
const STATUS_BYTES: usize = 200_000;

#[derive(Debug, Default)]
pub struct Charts {
    pub list: Vec<WorkChart>,
    pub hidden: Hidden,
    /// Absent if there are none.
    pub digest: Option<Digest>,
    pub weight: usize,
}

impl Charts {
    pub fn new(content: &Content, facts: &Facts) -> Result<Self, Outcome> {
        if content.charts.is_empty() {
            return Ok(Self::default());
        }
        let failed =
            |cause| Outcome::stalled(Reason::OverrideFailed, format!("{cause}; the cluster keeps what it has"));
        let mut hidden = Hidden::new();
        let patches = patches(content, facts, &mut hidden).map_err(failed)?;
        let mut list = Vec::new();
        for chart in &content.charts {
            let FetchedChart { entry, archive, .. } = &**chart;
            let values = values(chart, facts, &mut hidden);
            let values = values.map_err(|cause| failed(format!("chart {}, {cause}", entry.name)))?;
            let Release { namespace, name } = Release::of(entry, content.default_namespace.as_deref());
            list.push(WorkChart {
                name,
                namespace,
                create_namespace: entry.create_namespace,
                archive: archive.clone(),
                values: Some(values).filter(|values| *values != json!({})),
                patches: patches.clone(),
                crds: entry.crds,
                wait: entry.wait,
                test: entry.test,
                hook_timeout: entry.hook_timeout.clone(),
                entry: Digest::of_json(entry).short(),
                confirm_removal: content.confirm_removal,
            });
        }
        let all = (&list, &hidden);
        Ok(Self { digest: Some(Digest::of_json(&all)), weight: stored_size(&all) + STATUS_BYTES, list, hidden })
    }

    /// The digest of Works that have these charts, given that of their objects.
    pub fn add_to(&self, objects: Digest) -> Digest {
        self.digest.map_or(objects, |charts| Digest::of_json(&(objects, charts)))
    }

    pub fn has(&self, release: &Release) -> bool {
        self.list.iter().any(|chart| chart.namespace == release.namespace && chart.name == release.name)
    }
}

/// Only the member knows which objects an override aims at, so it gets all that select it.
fn patches(content: &Content, facts: &Facts, hidden: &mut Hidden) -> Result<Vec<ObjectPatch>, String> {
    let mut patches = Vec::new();
    for (change, index) in content.overrides.iter().map(|aimed| &aimed.change).zip(0..) {
        if change.cluster_selector.as_ref().is_none_or(|selector| selector.matches(facts.labels)) {
            let patch = overrides::patch_for(change, facts, hidden);
            let patch = patch.map_err(|cause| format!("overrides[{index}].{cause}"))?;
            patches.push(ObjectPatch { index, target: change.target.clone(), patch });
        }
    }
    Ok(patches)
}

fn values(chart: &FetchedChart, facts: &Facts, hidden: &mut Hidden) -> Result<Value, String> {
    let mut merged = json!({});
    values::merge(&mut merged, chart.values_from.clone());
    let mut secrets = Hidden::new();
    let mut lay_over = |values: &Value| {
        let mut values = values.clone();
        substitute::substitute(&mut values, facts, &mut secrets).map(|()| values::merge(&mut merged, values))
    };
    chart.entry.values.iter().try_for_each(&mut lay_over).map_err(|cause| format!("values: {cause}"))?;
    for (index, change) in chart.entry.overrides.iter().enumerate() {
        if change.cluster_selector.matches(facts.labels) {
            lay_over(&change.values).map_err(|cause| format!("overrides[{index}].values: {cause}"))?;
        }
    }
    // A text that later values have replaced is not this cluster's to know.
    let is_given = |text: &&String| substitute::is_worth_hiding(text) && contains(&merged, text);
    hidden.extend(secrets.iter().chain(&chart.secret_texts).filter(is_given).cloned());
    Ok(merged)
}

fn contains(value: &Value, text: &str) -> bool {
    match value {
        Value::String(own) => own.contains(text),
        Value::Number(number) => number.to_string() == text,
        Value::Array(items) => items.iter().any(|item| contains(item, text)),
        Value::Object(fields) => fields.values().any(|field| contains(field, text)),
        Value::Null | Value::Bool(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::fixtures::{chart, fetched, member, spec};

    fn charts_for(cluster: &str, fields: Value, values_from: Value, secrets: &[&str]) -> Result<Charts, Outcome> {
        let spec = spec(fields);
        let secret_texts = secrets.iter().map(|&text| text.into()).collect();
        let chart = FetchedChart { values_from, secret_texts, ..fetched(&spec.fields.charts[0]) };
        let content = Content::new(&spec.fields, &[]).unwrap().with(vec![Arc::new(chart)], Vec::new());
        Charts::new(&content, &Facts::of(&member(cluster)))
    }

    fn with_values(values: Value, in_eu: Value) -> Value {
        let mut chart = chart("web");
        chart["values"] = values;
        chart["overrides"] = json!([{"clusterSelector": {"matchLabels": {"name": "eu"}}, "values": in_eu}]);
        json!({"charts": [chart]})
    }

    #[test]
    fn values_merge_in_order_keep_nulls_and_are_replaced_only_in_the_spec() {
        let spec = with_values(json!({"a": {"b": "$(cluster.name)", "c": 1}}), json!({"a": {"c": null}}));
        let from = json!({"a": {"b": 0, "d": "$(cluster.name)"}});
        let values = |cluster| charts_for(cluster, spec.clone(), from.clone(), &[]).unwrap().list[0].values.clone();
        assert_eq!(values("eu"), Some(json!({"a": {"b": "eu", "c": null, "d": "$(cluster.name)"}})));
        assert_eq!(values("us"), Some(json!({"a": {"b": "us", "c": 1, "d": "$(cluster.name)"}})));
    }

    #[test]
    fn a_cluster_is_told_to_hide_only_the_secrets_that_it_is_given() {
        let spec = with_values(json!({}), json!({"password": "own"}));
        let from = json!({"password": "hunter2", "pin": 1234, "short": "abc"});
        let hidden =
            |cluster| charts_for(cluster, spec.clone(), from.clone(), &["hunter2", "1234", "abc"]).unwrap().hidden;
        assert_eq!(["eu", "us"].map(|cluster| json!(hidden(cluster))), [json!(["1234"]), json!(["1234", "hunter2"])]);
    }

    #[test]
    fn a_missing_value_names_its_place_and_stops_only_the_clusters_that_need_it() {
        let spec = with_values(json!({}), json!({"site": "$(cluster.values.site)"}));
        let message = charts_for("eu", spec.clone(), Value::Null, &[]).unwrap_err().message;
        assert!(message.starts_with("chart web, overrides[0].values: ClusterRegistration eu has no"), "{message}");
        assert_eq!(charts_for("us", spec, Value::Null, &[]).unwrap().list[0].values, None);
    }
}
