//! The answer for one placement, and what it comes to for a script.

use std::{collections::BTreeMap, process::ExitCode};

use pennant_api::{
    Reason,
    condition::{self, STALLED},
    diff::{Action, Change, DiffCounts, Group, Missing, PlacementDiffStatus, Selection},
};
use serde::Serialize;

/// The greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Verdict {
    Unchanged,
    Changed,
    ClustersMissing,
    Refused,
}

impl Verdict {
    pub fn exit_code(self) -> ExitCode {
        ExitCode::from(match self {
            Self::Unchanged => 0,
            Self::Changed => 1,
            Self::Refused => 2,
            Self::ClustersMissing => 3,
        })
    }
}

/// `-o json` prints it as it is, so every list is always there.
#[derive(Default, Serialize)]
pub struct Report {
    pub name: String,
    /// Why no cluster was asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Change>,
    pub clusters: DiffCounts,
    pub holds: Vec<Change>,
    pub groups: Vec<Group>,
    pub missing: Vec<Missing>,
}

impl Report {
    pub fn new(name: String, status: PlacementDiffStatus) -> Self {
        let PlacementDiffStatus { conditions, clusters, holds, groups, missing, .. } = status;
        let error = condition::find(&conditions, STALLED).filter(|stalled| stalled.is_true()).map(|stalled| Change {
            action: Action::Refuse,
            reason: stalled.reason.clone(),
            message: stalled.message.clone(),
            ..Change::default()
        });
        Self { name, error, clusters: clusters.unwrap_or_default(), holds, groups, missing }
    }

    pub fn failed(name: String, reason: Reason, message: String) -> Self {
        Self { name, error: Some(Change::because(Action::Refuse, reason, message)), ..Self::default() }
    }

    pub fn verdict(&self) -> Verdict {
        match self.clusters {
            _ if self.error.is_some() => Verdict::Refused,
            DiffCounts { refused: 1.., .. } => Verdict::Refused,
            DiffCounts { missing: 1.., .. } => Verdict::ClustersMissing,
            DiffCounts { changed: 1.., .. } => Verdict::Changed,
            _ => Verdict::Unchanged,
        }
    }

    /// The missing clusters by their selection, reason and message.
    pub fn missing_by_cause(&self) -> BTreeMap<(Selection, &str, &str), Vec<&str>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for Missing { cluster, selection, reason, message } in &self.missing {
            groups.entry((*selection, reason.as_str(), message.as_str())).or_default().push(cluster.as_str());
        }
        groups
    }
}

#[cfg(test)]
pub mod tests {
    use pennant_api::{diff::Forecast, work::Difference};

    use super::*;

    /// With every sort of text that could break a layout.
    pub fn awkward() -> Report {
        let field = |path: &str, live: &str, wanted: &str| Difference {
            path: path.into(),
            live: Some(live.into()),
            wanted: Some(wanted.into()),
        };
        let fields = vec![
            field("/data/file", "one\ntwo\nthree\n", "one\ntwo\n```\n"),
            field("/data/a|b", "\u{1b}[2J\r\u{202e}", &"漢字".repeat(90)),
            field("/data/html", "</details> @everyone", "[x](y)\n````\n# title"),
        ];
        let object = Change {
            action: Action::Update,
            kind: "ConfigMap".into(),
            name: "x".repeat(200),
            fields,
            ..Change::default()
        };
        let refusal = Change::because(Action::Refuse, Reason::Rejected, "<img src=x> *no*\n\n".repeat(20));
        let clusters = (0..300).map(|number| format!("eu-{number}")).collect();
        let group = Group { clusters, forecast: Forecast::of(vec![object, refusal.clone()]), ..Group::default() };
        let missing = Missing { cluster: "edge".into(), message: refusal.message.clone(), ..Missing::default() };
        Report {
            name: "shop".into(),
            groups: vec![group],
            holds: vec![refusal],
            missing: vec![missing],
            ..Report::default()
        }
    }

    #[test]
    fn a_refusal_outranks_a_missing_cluster_and_that_a_change() {
        let verdict = |changed, missing, refused| {
            Report { clusters: DiffCounts { unchanged: 1, changed, missing, refused }, ..Report::default() }.verdict()
        };
        let all = [verdict(0, 0, 0), verdict(1, 0, 0), verdict(1, 1, 0), verdict(1, 1, 1)];
        assert_eq!(all, [Verdict::Unchanged, Verdict::Changed, Verdict::ClustersMissing, Verdict::Refused]);
    }
}
