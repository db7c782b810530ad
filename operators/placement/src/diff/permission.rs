//! Decides whether the hub reads a spec's sources for someone who may not write the placement.

use pennant_api::{
    Reason,
    placement::{Chart, ChartSource, ManifestSource, PlacementSpec, SourceKind},
};
use pennant_runtime::Outcome;

use super::overlay::Supplied;

/// Each source must be one that the `live` spec reads in the same way, or come with the diff.
pub fn check(proposed: &PlacementSpec, live: &PlacementSpec, supplied: &Supplied) -> Result<(), Outcome> {
    const NEW: &str = "the live placement has no such entry";
    for (index, selector) in proposed.resource_selectors.iter().enumerate() {
        if !live.resource_selectors.contains(selector) {
            return Err(refusal(format!("resourceSelectors[{index}]"), NEW));
        }
    }
    for (index, it) in proposed.manifests_from.iter().enumerate() {
        if !live.manifests_from.contains(it) && !supplied.has(it.kind, &it.namespace, &it.name) {
            return Err(refusal(format!("manifestsFrom[{index}]"), &not_supplied(it.kind, &it.namespace, &it.name)));
        }
    }
    // No stand-in can take the place of a whole manifest, and a patch could copy or test any part of it.
    let is_hubs_secret =
        |it: &ManifestSource| it.kind == SourceKind::Secret && !supplied.has(it.kind, &it.namespace, &it.name);
    if proposed.overrides != live.overrides && proposed.manifests_from.iter().any(is_hubs_secret) {
        return Err(refusal("overrides".into(), "they are changed, and would patch manifests from a Secret"));
    }
    for (index, entry) in proposed.cluster_values_from.iter().enumerate() {
        if !live.cluster_values_from.contains(entry) {
            return Err(refusal(format!("clusterValuesFrom[{index}]"), NEW));
        }
    }
    for (index, chart) in proposed.charts.iter().enumerate() {
        let namesakes: Vec<_> = live.charts.iter().filter(|live| live.name == chart.name).collect();
        check_chart(chart, &namesakes, supplied)
            .map_err(|(field, why)| refusal(format!("charts[{index}].{field}"), &why))?;
    }
    Ok(())
}

/// It goes by the live spec, since an object shows its present values also once another source proposes it.
pub fn hides_values(live: &PlacementSpec) -> bool {
    live.manifests_from.iter().any(|it| it.kind == SourceKind::Secret)
}

/// Fails with the field and the cause.
fn check_chart(chart: &Chart, live: &[&Chart], supplied: &Supplied) -> Result<(), (String, String)> {
    if let Some(it) = &chart.source.from {
        let is_live = live.iter().any(|live| live.source.from.as_ref() == Some(it));
        if !is_live && !supplied.has(it.kind, &it.namespace, &it.name) {
            return Err(("source.from".into(), not_supplied(it.kind, &it.namespace, &it.name)));
        }
    } else if !live.iter().any(|live| is_same_but_for_version(&live.source, &chart.source)) {
        let why = "the live placement does not fetch this chart from this address with this secretRef";
        return Err(("source".into(), why.into()));
    }
    for (index, it) in chart.values_from.iter().enumerate() {
        let is_live = live.iter().any(|live| live.values_from.contains(it));
        if !is_live && !supplied.has(it.kind, &it.namespace, &it.name) {
            return Err((format!("valuesFrom[{index}]"), not_supplied(it.kind, &it.namespace, &it.name)));
        }
    }
    Ok(())
}

/// Another address would have the hub send a request, and perhaps a login, wherever the author likes.
fn is_same_but_for_version(live: &ChartSource, proposed: &ChartSource) -> bool {
    let bare = |source: &ChartSource| ChartSource { version: None, interval: None, digest: None, ..source.clone() };
    bare(live) == bare(proposed)
}

fn not_supplied(kind: SourceKind, namespace: &str, name: &str) -> String {
    format!("the live placement does not read {kind:?} {namespace}/{name} in this way, and it is not in the files")
}

fn refusal(field: String, why: &str) -> Outcome {
    let message = format!("spec.{field}: {why}; have the diff run by someone who may write the placement");
    Outcome::stalled(Reason::Forbidden, message)
}
