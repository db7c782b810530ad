//! Takes what Secrets hold out of a diff's sources, before any override, reference or template can get at it.

use std::sync::Arc;

use pennant_api::{
    Reason,
    placement::{ManifestSource, SourceKind, ValuesSource},
};
use pennant_manifest::stand_in::StandIns;
use pennant_runtime::{Digest, Outcome};
use serde_json::{Value, json};

use super::overlay::Supplied;
use crate::{
    chart::FetchedChart,
    cluster_values::ClusterValues,
    object::Object,
    source::{
        Collected, Interrupted, Origin, Reader, Reads,
        values_from::{self, SHORTEST_SECRET},
    },
};

pub struct Veil<'a> {
    pub stand_ins: &'a StandIns,
    /// These stay as they are. With stand-ins for texts of their own, an author could look for an equal one.
    pub supplied: &'a Supplied,
}

impl Veil<'_> {
    pub fn sources(&self, collected: &mut Collected, files: &[ManifestSource]) -> Result<(), Outcome> {
        let own_files = files.iter().filter(|it| self.supplied.has(it.kind, &it.namespace, &it.name));
        let own_files: Vec<_> = own_files.map(Digest::of_json).collect();
        for source in &mut collected.sources {
            let objects = source.objects.iter().map(|object| self.object(object, &source.origin, &own_files));
            let objects = objects.collect::<Result<_, _>>();
            source.objects = objects.map_err(|cause| Outcome::stalled(Reason::SourceInvalid, cause))?;
        }
        Ok(())
    }

    fn object(&self, object: &Arc<Object>, origin: &Origin, own_files: &[Digest]) -> Result<Arc<Object>, String> {
        let is_public = match origin {
            // The author wrote it.
            Origin::Manifests => true,
            Origin::File { entry, .. } if own_files.contains(entry) => true,
            // A template, which gets its values from `clusterValuesFrom`.
            Origin::File { holder, .. } => holder.starts_with("ConfigMap ") && object.json.get().contains("$(cluster."),
            Origin::Selector(_) => {
                !self.is_hubs_secret(SourceKind::Secret, &object.identity.namespace, &object.identity.name)
            }
        };
        if is_public || !object.identity.is("", "Secret") {
            return Ok(object.clone());
        }
        let mut manifest = object.value()?;
        self.stand_ins.veil_secret(&mut manifest);
        Object::new(&manifest, object.from_hub).map(Arc::new)
    }

    /// Merges each chart's `valuesFrom` again, since the merged values no longer tell which came from a Secret.
    pub async fn chart_values(
        &self,
        collected: &mut Collected,
        reader: &impl Reader,
        reads: &mut Reads,
    ) -> Result<(), Interrupted> {
        for chart in &mut collected.charts {
            // A stand-in for `false` or a port makes nonsense of a render, so those stay where they can.
            let veils_all = self.may_run_own_template(chart, &collected.cluster_values);
            let is_veiled = |text: &str| veils_all || text.chars().count() >= SHORTEST_SECRET;
            let veil = |entry: &ValuesSource, value: &mut Value| {
                if self.is_hubs_secret(entry.kind, &entry.namespace, &entry.name) {
                    self.stand_ins.veil_leaves(value, &is_veiled);
                }
            };
            let values = values_from::read_edited(reader, reads, &chart.entry.values_from, &[], veil).await?;
            *chart = Arc::new(FetchedChart {
                entry: chart.entry.clone(),
                archive: chart.archive.clone(),
                values_from: values.merged,
                secret_texts: values.secret_texts,
                values_files: Vec::new(),
            });
        }
        Ok(())
    }

    /// In an archive that comes with the diff, or in a value that the chart passes to `tpl`.
    fn may_run_own_template(&self, chart: &FetchedChart, cluster_values: &[ClusterValues]) -> bool {
        let mut added = cluster_values.iter().flat_map(|it| it.by_name.values()).flat_map(|texts| texts.values());
        chart.entry.source.from.as_ref().is_some_and(|it| self.supplied.has(it.kind, &it.namespace, &it.name))
            || has_brace(&json!((&chart.entry, &chart.values_from)))
            || added.any(|text| text.contains('{'))
    }

    /// A reference can bring out any of them, however short.
    pub fn cluster_values(&self, collected: &mut Collected) {
        for ClusterValues { entry, by_name } in &mut collected.cluster_values {
            let secrets =
                by_name.iter_mut().filter(|(name, _)| self.is_hubs_secret(entry.kind, &entry.namespace, name));
            for text in secrets.flat_map(|(_, texts)| Arc::make_mut(texts).values_mut()).filter(|it| !it.is_empty()) {
                *text = self.stand_ins.for_text(&text);
            }
        }
    }

    fn is_hubs_secret(&self, kind: SourceKind, namespace: &str, name: &str) -> bool {
        kind == SourceKind::Secret && !self.supplied.has(kind, namespace, name)
    }
}

/// One is enough, since references can join two.
fn has_brace(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains('{'),
        Value::Array(items) => items.iter().any(has_brace),
        Value::Object(fields) => fields.iter().any(|(key, field)| key.contains('{') || has_brace(field)),
        _ => false,
    }
}
