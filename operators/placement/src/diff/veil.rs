//! Takes what Secrets hold out of a diff's sources, before any override, reference or template can get at it.

use std::sync::Arc;

use pennant_api::{Reason, placement::SourceKind};
use pennant_manifest::stand_in::StandIns;
use pennant_runtime::Outcome;

use crate::{
    chart::FetchedChart,
    object::Object,
    overrides::substitute::is_worth_hiding,
    source::{Collected, Origin},
};

pub fn secrets_in(collected: &mut Collected, stand_ins: &StandIns) -> Result<(), Outcome> {
    for source in &mut collected.sources {
        let objects = source.objects.iter().map(|object| veiled(object, &source.origin, stand_ins));
        let objects = objects.collect::<Result<_, _>>();
        source.objects = objects.map_err(|cause| Outcome::stalled(Reason::SourceInvalid, cause))?;
    }
    for chart in &mut collected.charts {
        let mut values_from = chart.values_from.clone();
        stand_ins.veil_texts(&mut values_from, &chart.secret_texts);
        let secret_texts = chart.secret_texts.iter().map(|text| stand_ins.for_text(text)).collect();
        let (entry, archive) = (chart.entry.clone(), chart.archive.clone());
        *chart = Arc::new(FetchedChart { entry, archive, values_from, secret_texts, values_files: Vec::new() });
    }
    for values in collected.cluster_values.iter_mut().filter(|values| values.entry.kind == SourceKind::Secret) {
        let texts = values.by_name.values_mut().flat_map(|texts| Arc::make_mut(texts).values_mut());
        for text in texts.filter(|text| is_worth_hiding(text)) {
            *text = stand_ins.for_text(&text);
        }
    }
    Ok(())
}

fn veiled(object: &Arc<Object>, origin: &Origin, stand_ins: &StandIns) -> Result<Arc<Object>, String> {
    let is_public = match origin {
        // The author wrote it.
        Origin::Manifests => true,
        // A template, which gets its values from `clusterValuesFrom`.
        Origin::File { holder, .. } => holder.starts_with("ConfigMap ") && object.json.get().contains("$(cluster."),
        Origin::Selector(_) => false,
    };
    if is_public || !object.identity.is("", "Secret") {
        return Ok(object.clone());
    }
    let mut manifest = object.value()?;
    stand_ins.veil_secret(&mut manifest);
    Object::new(&manifest, object.from_hub).map(Arc::new)
}
