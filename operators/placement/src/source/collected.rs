//! What reading a placement's sources gives: objects, and the reason why some could not be read.

use std::{collections::BTreeSet, fmt, sync::Arc};

use pennant_api::Reason;
use pennant_manifest::Identity;
use pennant_runtime::{Catalog, Digest, Error, Outcome};

use crate::{chart::FetchedChart, cluster_values::ClusterValues, object::Object};

pub struct Collected {
    pub sources: Vec<Source>,
    /// In the order of the spec.
    pub charts: Vec<Arc<FetchedChart>>,
    /// In the order of the spec.
    pub cluster_values: Vec<ClusterValues>,
    /// Why the first source that failed is not among them.
    pub fault: Option<Outcome>,
    /// What could not be read in the selected Namespaces.
    pub gaps: Vec<Gap>,
    /// What resource selectors found, and left out.
    pub excluded: BTreeSet<Identity>,
    /// What the hub served when the resource selectors were resolved. Absent if there are none.
    pub catalog: Option<Arc<Catalog>>,
}

/// The objects that came from one place.
pub struct Source {
    pub origin: Origin,
    pub objects: Arc<[Arc<Object>]>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// One of `resourceSelectors`, by a digest of it.
    Selector(Digest),
    Manifests,
    /// One key of a ConfigMap or Secret in `manifestsFrom`.
    File {
        /// Of the entry in the spec.
        entry: Digest,
        holder: String,
        key: String,
    },
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Selector(_) => f.write_str("what resourceSelectors found"),
            Self::Manifests => f.write_str("manifests"),
            Self::File { holder, key, .. } => write!(f, "{holder}, key {key}"),
        }
    }
}

/// Why there is no content.
pub enum Interrupted {
    /// The placement keeps its last revision. It waits if a source is missing, since that may be the next object of the
    /// same `kubectl apply`, and is stalled if one is invalid.
    Held(Outcome),
    /// Too early to say: try again.
    Failed(Error),
}

impl From<Outcome> for Interrupted {
    fn from(outcome: Outcome) -> Self {
        Self::Held(outcome)
    }
}

impl From<Error> for Interrupted {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// A resource, such as `deployments.apps`, or a whole group version that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gap {
    pub name: String,
    cause: String,
}

impl Gap {
    pub fn of_resource(resource: &str, error: &Error) -> Self {
        let cause = if error.is_forbidden() {
            "it is forbidden; add it to the chart's placement.readRules".into()
        } else {
            error.cause.to_string()
        };
        Self { name: resource.into(), cause }
    }

    pub fn of_group_version(group_version: &str) -> Self {
        Self { name: group_version.into(), cause: "the API does not answer; see `kubectl get apiservices`".into() }
    }

    pub fn hides_group(&self, group: &str) -> bool {
        self.name.split_once('/').is_some_and(|(broken, _)| broken == group)
    }

    pub fn outcome(&self) -> Outcome {
        Outcome::waiting(Reason::SourceUnreadable, format!("the hub cannot read {}: {}", self.name, self.cause))
    }
}
