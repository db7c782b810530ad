//! The objects that `clusterValuesFrom` may mean, and the values that they add for one cluster.

use std::{collections::BTreeMap, sync::Arc};

use pennant_api::{
    Reason,
    placement::{ClusterValuesSource, SourceKind},
};
use pennant_runtime::{Digest, Outcome};

use crate::{
    member::Member,
    overrides::substitute::{self, Added, Facts},
};

/// The keys of a ConfigMap or Secret that hold text.
pub type Texts = Arc<BTreeMap<String, String>>;

/// One entry of `clusterValuesFrom`, with every object whose name fits it.
pub struct ClusterValues {
    pub entry: ClusterValuesSource,
    pub by_name: BTreeMap<String, Texts>,
}

impl ClusterValues {
    pub fn digest(&self) -> Digest {
        self.by_name.iter().map(|(name, texts)| Digest::of_json(&(name, &**texts))).sum()
    }

    fn texts_for(&self, member: &Member) -> Result<Option<&Texts>, Outcome> {
        let ClusterValuesSource { namespace, name, optional, kind } = &self.entry;
        let name = match substitute::in_text(name, &Facts::of(member)) {
            Ok(name) => name,
            Err(_) if *optional => return Ok(None),
            Err(cause) => {
                let message = format!("clusterValuesFrom {name}: {cause}; the cluster keeps what it has");
                return Err(Outcome::stalled(Reason::OverrideFailed, message));
            }
        };
        let texts = self.by_name.get(&name);
        if texts.is_none() && !optional {
            let message = format!(
                "{kind:?} {namespace}/{name} does not exist on the hub, so the cluster keeps what it has; create it, \
                 or make its entry in clusterValuesFrom optional"
            );
            return Err(Outcome::waiting(Reason::SourceMissing, message));
        }
        Ok(texts)
    }
}

/// What references may know of a cluster, and the first object that it cannot do without and lacks.
pub fn facts<'a>(sources: &'a [ClusterValues], member: &'a Member) -> (Facts<'a>, Result<(), Outcome>) {
    let mut facts = Facts::of(member);
    let mut is_whole = Ok(());
    for source in sources {
        let is_secret = source.entry.kind == SourceKind::Secret;
        match source.texts_for(member) {
            Ok(texts) => facts.added.extend(texts.map(|texts| Added { texts, is_secret })),
            Err(missing) => is_whole = is_whole.and(Err(missing)),
        }
    }
    (facts, is_whole)
}
