//! Makes a snapshot of content for the history, and content of a snapshot.

use pennant_api::placement::{ConfirmRemoval, HistoryEntry, PlacementSpec};
use pennant_runtime::{Digest, Outcome};

use super::content::{Content, Restored};
use crate::{
    chart::FetchedChart,
    clock::Millis,
    object::Object,
    snapshot::{KeptChart, KeptObject, Snapshot},
    source::RestoredSources,
};

impl Content {
    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            spec: self.shaping_fields(),
            objects: self.objects.iter().map(|object| kept_object(object)).collect(),
            charts: self.kept_charts(),
        }
    }

    /// A hash that no Secret from the hub has a part in.
    pub fn fingerprint(&self) -> String {
        let objects: Digest =
            self.objects.iter().filter(|object| !is_hub_secret(object)).map(|object| object.digest).sum();
        Digest::of_json(&(objects, self.shaping_fields(), self.kept_charts())).short()
    }

    fn kept_charts(&self) -> Vec<KeptChart> {
        let kept = |chart: &FetchedChart| KeptChart {
            archive: chart.archive.clone(),
            values_files: chart.values_files.clone(),
        };
        self.charts.iter().map(|chart| kept(chart)).collect()
    }

    fn shaping_fields(&self) -> PlacementSpec {
        let mut spec = PlacementSpec {
            charts: self.charts.iter().map(|chart| chart.entry.clone()).collect(),
            hooks: self.runs_hooks,
            substitute: self.substitutes,
            cluster_values_from: self.cluster_values.iter().map(|values| values.entry.clone()).collect(),
            default_namespace: self.default_namespace.clone(),
            overrides: self.overrides.iter().map(|aimed| aimed.change.clone()).collect(),
            ..PlacementSpec::default()
        };
        // Only a chart takes it along to the member.
        if !self.charts.is_empty() {
            spec.confirm_removal = ConfirmRemoval { objects: self.confirm_removal, ..ConfirmRemoval::default() };
        }
        spec
    }

    /// It goes by the entry's hash, although its Secrets may have changed since.
    pub fn restored(
        entry: &HistoryEntry,
        newest_started_at: Millis,
        kept: &Snapshot,
        sources: RestoredSources,
    ) -> Result<Self, Outcome> {
        let RestoredSources { objects, charts, cluster_values, lost_secrets } = sources;
        let content = Self::new(&kept.spec, &[objects])?.with(charts, cluster_values);
        let restored = Restored { started_at: entry.started_at.timestamp_millis(), newest_started_at, lost_secrets };
        Ok(Self { revision: entry.revision.clone(), restored: Some(restored), ..content })
    }
}

fn kept_object(object: &Object) -> KeptObject {
    let identity = &object.identity;
    if !object.from_hub {
        KeptObject::Manifest(object.json.clone())
    } else if is_hub_secret(object) {
        KeptObject::HubSecret { namespace: identity.namespace.clone(), name: identity.name.clone() }
    } else {
        KeptObject::Copy(object.json.clone())
    }
}

fn is_hub_secret(object: &Object) -> bool {
    object.from_hub && object.identity.is("", "Secret")
}
