//! Puts the members' pages together, and knows from the query's status when they are all there and who is missing.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::bail;
use pennant_api::{
    condition::{self, READY, RECONCILING, STALLED},
    query::{MultiClusterQueryStatus, ProblemReason, QueryPageSpec},
};
use pennant_query::{
    pages::{Listing, Object, Read, Reader, Record},
    table::harmless,
};
use pennant_runtime::text;

const UNFINISHED: &str = "not all of its pages came in time; a longer --timeout may help";

pub struct Row {
    pub cluster: Arc<str>,
    pub listing: Arc<Listing>,
    pub object: Object,
}

pub enum Update {
    Status(MultiClusterQueryStatus),
    Page(QueryPageSpec),
}

/// Why rows may be missing.
#[derive(PartialEq, Eq)]
pub struct Missing {
    pub text: String,
    /// Absent if the hub knows of no problem.
    pub reason: Option<ProblemReason>,
}

#[derive(Default)]
pub struct Collector {
    status: Option<MultiClusterQueryStatus>,
    members: BTreeMap<Arc<str>, Member>,
}

#[derive(Default)]
struct Member {
    reader: Reader,
    listings: BTreeMap<usize, Arc<Listing>>,
    rows: Vec<Row>,
    /// Its lists are whole, so its rows may be shown.
    complete: bool,
    /// One of its lists broke off.
    voided: bool,
    /// Why its pages cannot be read.
    broken: Option<String>,
}

/// How far the collecting is.
#[derive(Clone, Copy)]
pub struct Counts {
    pub rows: usize,
    pub complete: usize,
    pub selected: Option<u64>,
}

impl Collector {
    /// Fails if the query cannot be answered at all.
    pub fn apply(&mut self, update: Update) -> anyhow::Result<()> {
        match update {
            Update::Page(page) => self.take_page(&page),
            Update::Status(status) => {
                let Some(ready) = condition::find(&status.conditions, READY) else { return Ok(()) };
                if condition::is_true(&status.conditions, STALLED) {
                    bail!("{}", in_flags(&ready.message));
                }
                if status.clusters.is_some_and(|clusters| clusters.selected == 0) {
                    bail!(
                        "no cluster is selected; compare --cluster or --clusters, and any annotation \
                         pennant.dev/query-clusters of the hub namespace, with `kubectl get creg --show-labels`"
                    );
                }
                self.status = Some(status);
            }
        }
        Ok(())
    }

    fn take_page(&mut self, QueryPageSpec { cluster, page, .. }: &QueryPageSpec) {
        let cluster: Arc<str> = cluster.as_str().into();
        let member = self.members.entry(cluster.clone()).or_default();
        let records = match member.reader.read(page) {
            Ok(Read::Known) => return,
            Ok(Read::First(records)) => {
                *member = Member { reader: std::mem::take(&mut member.reader), ..Member::default() };
                records
            }
            Ok(Read::Next(records)) => records,
            Err(cause) => {
                member.broken.get_or_insert(cause);
                return;
            }
        };
        member.broken = None;
        for record in records {
            match record {
                Record::Begin { resource, listing } => {
                    member.rows.retain(|row| row.object.resource != resource);
                    member.listings.insert(resource, Arc::new(listing));
                }
                Record::Void { resource } => {
                    member.rows.retain(|row| row.object.resource != resource);
                    member.voided = true;
                }
                Record::Object(object) => {
                    if let Some(listing) = member.listings.get(&object.resource).cloned() {
                        member.rows.push(Row { cluster: cluster.clone(), listing, object });
                    }
                }
            }
        }
        member.complete |= page.complete;
    }

    pub fn has_status(&self) -> bool {
        self.status.is_some()
    }

    /// The status and the pages come through two watches, so either may be ahead.
    pub fn is_done(&self) -> bool {
        self.status.as_ref().is_some_and(|status| !condition::is_true(&status.conditions, RECONCILING))
            && self.has_all_pages()
    }

    fn has_all_pages(&self) -> bool {
        let Some(status) = &self.status else { return false };
        let mut ended = 0;
        let mut rows = 0;
        let mut is_any_broken = false;
        for (cluster, member) in &self.members {
            if member.complete || member.broken.is_some() {
                ended += 1;
            } else if !status.problems.iter().any(|problem| problem.cluster == **cluster) {
                // It is still sending.
                return false;
            }
            if member.complete {
                rows += member.rows.len() as u64;
            }
            is_any_broken |= member.broken.is_some();
        }
        let total: u64 = status.results.iter().map(|result| result.total).sum();
        status.clusters.is_some_and(|clusters| ended >= clusters.answered) && (is_any_broken || rows >= total)
    }

    pub fn counts(&self) -> Counts {
        Counts {
            rows: self.members.values().map(|member| member.rows.len()).sum(),
            complete: self.members.values().filter(|member| member.complete).count(),
            selected: self.status.as_ref().and_then(|status| Some(status.clusters?.selected)),
        }
    }

    /// The rows of the clusters whose lists are whole, since the last call.
    pub fn take_rows(&mut self) -> Vec<Row> {
        let whole = self.members.values_mut().filter(|member| member.complete);
        whole.flat_map(|member| std::mem::take(&mut member.rows)).collect()
    }

    pub fn is_namespaced(&self) -> bool {
        self.members.values().flat_map(|member| member.listings.values()).any(|listing| listing.namespaced)
    }

    /// Whether some member lacks a resource, and none has listed this one.
    pub fn is_unknown(&self, resource: usize) -> bool {
        let mut problems = self.status.iter().flat_map(|status| &status.problems);
        problems.any(|problem| problem.reason == ProblemReason::NotServed)
            && !self.members.values().any(|member| member.listings.contains_key(&resource))
    }

    /// One for each cluster whose rows may be missing. `named` are those that the user asked for by name.
    pub fn missing(&self, named: &[String]) -> Vec<Missing> {
        let Some(status) = &self.status else { return Vec::new() };
        let mut causes = BTreeMap::new();
        for (cluster, member) in self.members.iter().filter(|(_, member)| !member.complete || member.broken.is_some()) {
            causes.insert(&**cluster, (None, member.broken.clone().unwrap_or_else(|| UNFINISHED.into())));
        }
        for problem in &status.problems {
            let is_outdated = problem.reason == ProblemReason::Pending
                && self.members.get(problem.cluster.as_str()).is_some_and(|member| member.complete && !member.voided);
            if !is_outdated {
                let cause = format!("{}: {}", problem.reason.as_str(), problem.message);
                causes.insert(&problem.cluster, (Some(problem.reason), cause));
            }
        }
        let heard =
            self.members.keys().map(|cluster| &**cluster).filter(|cluster| !causes.contains_key(cluster)).count();
        let unnamed =
            status.clusters.map_or(0, |clusters| clusters.selected as usize).saturating_sub(heard + causes.len());
        for cluster in named.iter().filter(|cluster| unnamed == 0 && !self.members.contains_key(cluster.as_str())) {
            causes.entry(cluster).or_insert((None, "it is not registered; see `kubectl get creg`".into()));
        }
        let mut missing = Vec::new();
        for (cluster, (reason, cause)) in causes {
            missing.push(Missing { text: format!("cluster {cluster} did not answer: {}", harmless(&cause)), reason });
        }
        if unnamed > 0 {
            let text = format!("there is no answer from {}", text::count(unnamed, "other cluster"));
            missing.push(Missing { text, reason: None });
        }
        missing
    }

    /// A line for each resource on some of whose objects `--where` failed.
    pub fn errors(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for result in self.status.iter().flat_map(|status| &status.results) {
            if let (Some(count), Some(first)) = (result.errors, &result.first_error) {
                let name = &result.name;
                lines
                    .push(format!("left out {count} of {name} that could not be judged, first on {}", harmless(first)));
            }
        }
        lines
    }
}

/// A message about the query's spec, in terms of the flags that made it.
fn in_flags(message: &str) -> String {
    let field = message.strip_prefix("spec.resources[").and_then(|rest| Some(rest.split_once(']')?.1));
    let flags = [(".where", "--where"), (".fieldSelector", "--field-selector"), (": ", "")];
    let reworded = field
        .and_then(|field| flags.iter().find_map(|(name, flag)| Some(format!("{flag}{}", field.strip_prefix(name)?))));
    let message = reworded.unwrap_or_else(|| message.replace("spec.clusterSelector", "--clusters"));
    harmless(
        &message.replace("remove spec.namespaces, or create the query in", "use -n, or ask for the right to query in"),
    )
}
