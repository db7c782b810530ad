//! `clusterValuesFrom`: the ConfigMaps or Secrets whose names can fit an entry, for whichever cluster.
//!
//! One list for each entry serves a fleet of any size, and clusters that join or are relabelled need no further read.

use pennant_api::placement::{ClusterValuesSource, SourceKind};
use pennant_runtime::kinds;

use super::{
    collected::Interrupted,
    query::{NameEnds, Query},
    reader::Reader,
    reads::Reads,
};
use crate::{cluster_values::ClusterValues, overrides::substitute};

pub async fn read(
    reader: &impl Reader,
    reads: &mut Reads,
    entries: &[ClusterValuesSource],
) -> Result<Vec<ClusterValues>, Interrupted> {
    let mut all = Vec::new();
    for entry in entries {
        let found = reads.one(reader, &query(entry)).await?;
        all.push(ClusterValues { entry: entry.clone(), by_name: found.texts.clone() });
    }
    Ok(all)
}

fn query(ClusterValuesSource { kind, namespace, name, .. }: &ClusterValuesSource) -> Query {
    let kind = if *kind == SourceKind::Secret { &kinds::SECRET } else { &kinds::CONFIG_MAP };
    match substitute::fixed_ends(name) {
        Some((start, end)) => Query {
            as_texts: Some(NameEnds { start: start.into(), end: end.into() }),
            ..Query::of(kind, namespace, "")
        },
        None => Query { as_texts: Some(NameEnds::default()), ..Query::of(kind, namespace, name) },
    }
}
