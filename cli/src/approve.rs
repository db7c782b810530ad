//! `pennant approve`: lets a stage with `approval: Manual` start, for the placement's present revision.

use std::{io::Write, process::ExitCode, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use pennant_api::{
    approval::{Approval, ApprovalSpec},
    placement::{ApprovalMode, PlacementStatus, RevisionOutcome, Rollout, Stage, StageState},
};
use pennant_runtime::{
    Cluster, Digest, Item, Key, Path, kinds,
    placements::{arguments, home, kubectl_arguments},
    text,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{connection::Connection, placements};

/// How long the hub may take to see a placement that was just applied.
const POLLS: u32 = 50;
const POLL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
#[command(
    after_help = "The approval is for the revision that the placement has now, and may be given before the rollout \
                  reaches the stage. It exits with 0 once the Approval exists.\n\n\
                  Example:\n  pennant --context hub approve shop prod"
)]
pub struct Args {
    #[command(flatten)]
    placement: placements::Named,
    /// The stage's name
    stage: String,
    /// Approve only if the placement's status.digest is still this, the one that you reviewed
    #[arg(long, value_name = "SHA256")]
    digest: Option<String>,
    /// Print the Approval
    #[arg(short, long, value_name = "FORMAT", value_parser = ["json"])]
    output: Option<String>,
}

pub async fn run(connection: &Connection, args: Args, namespace: Option<String>) -> anyhow::Result<ExitCode> {
    let hub = connection.connect().await?.cluster;
    let name = &args.placement.key(namespace);
    let (stages, status) = read_placement(&hub, name).await?;
    check_stage(name, &args.stage, &stages)?;
    ensure!(
        status.rollback.is_none(),
        "placement {name} is rolled back, so there is nothing to approve; change it, or run `pennant retry {}`",
        arguments(name)
    );
    let is_awaited = status.stages.iter().any(|stage| stage.state == StageState::AwaitingApproval);
    if !is_awaited && status.history.first().is_some_and(|newest| newest.outcome == RevisionOutcome::Complete) {
        eprintln!(
            "warning: this revision is complete already; a change that the hub has yet to see needs its own approval"
        );
    }
    let (digest, revision) = status.digest.zip(status.revision).with_context(|| {
        format!("placement {name} has no revision yet; see `kubectl describe {}`", kubectl_arguments(name))
    })?;
    ensure!(
        args.digest.as_ref().is_none_or(|reviewed| *reviewed == digest),
        "placement {name} has changed, and its digest is now {digest}; review that revision"
    );

    let spec =
        ApprovalSpec { placement: name.name.clone(), stage: args.stage.clone(), by: who_am_i(&hub).await?, digest };
    let (approval, is_new) = create(&hub, home(name), spec).await?;
    let approval: Value = approval.decode()?;
    let by = text::bounded(approval["spec"]["by"].as_str().unwrap_or_default(), 200);
    let line = match args.output {
        Some(_) => format!("{approval:#}"),
        None if is_new => format!("stage {} of {name} is approved for revision {revision}, by {by}", args.stage),
        None => format!("stage {} of {name} was already approved for revision {revision}, by {by}", args.stage),
    };
    writeln!(std::io::stdout(), "{line}")?;
    Ok(ExitCode::SUCCESS)
}

/// The stages, and a status that is about the same spec.
async fn read_placement(hub: &Cluster, name: &Key) -> anyhow::Result<(Vec<Stage>, PlacementStatus)> {
    for _ in 0..POLLS {
        let found = placements::find(hub, name).await?;
        let (placement, status) = (found.decode::<Value>()?, placements::status(&found)?);
        if placement["metadata"]["generation"] == status.observed_generation {
            return Ok((Rollout::deserialize(&placement["spec"]["rollout"])?.stages, status));
        }
        tokio::time::sleep(POLL).await;
    }
    bail!("the hub has not seen the last change to placement {name}; check that it runs, with `pennant status`")
}

fn check_stage(placement: &Key, name: &str, stages: &[Stage]) -> anyhow::Result<()> {
    let manual = stages.iter().filter(|stage| stage.approval == ApprovalMode::Manual);
    let manual: Vec<_> = manual.map(|stage| stage.name.as_str()).collect();
    if manual.contains(&name) {
        return Ok(());
    }
    ensure!(!manual.is_empty(), "placement {placement} has no stage with approval: Manual");
    let lack = if stages.iter().any(|stage| stage.name == name) { "needs no approval for" } else { "has no" };
    bail!("placement {placement} {lack} stage {name}; those to approve are: {}", text::list(manual, 10))
}

async fn who_am_i(hub: &Cluster) -> anyhow::Result<String> {
    let path = Path::group_version("authentication.k8s.io", "v1").join("selfsubjectreviews");
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    let review: Value = hub.create(&path, &review).await.context("cannot ask the hub who you are")?.decode()?;
    let name = review["status"]["userInfo"]["username"].as_str();
    name.map(str::to_owned).context("the hub does not say who you are; see `kubectl auth whoami`")
}

/// The name follows from the stage and the digest, so approving twice makes one Approval. Also says whether it is new.
async fn create(hub: &Cluster, namespace: &str, spec: ApprovalSpec) -> anyhow::Result<(Item, bool)> {
    let name = format!("{}-{}", spec.placement, Digest::of_json(&(&spec.stage, &spec.digest)));
    let approval = Approval::new(&name, spec);
    let error = match hub.create(&kinds::APPROVAL.within(namespace), &approval).await {
        Ok(created) => return Ok((created, true)),
        Err(error) => error,
    };
    if error.is_conflict()
        && let Some(existing) = hub.get(&kinds::APPROVAL.named(namespace, &name)).await?
    {
        let Approval { metadata, spec: theirs } = existing.decode()?;
        ensure!(
            metadata.deletion_timestamp.is_none()
                && ApprovalSpec { by: approval.spec.by.clone(), ..theirs } == approval.spec,
            "the Approval {namespace}/{name} is in the way, and approves something else or nothing; delete it"
        );
        return Ok((existing, false));
    }
    Err(match error.code() {
        Some(403) => anyhow!("cannot approve: {}; ask for the ClusterRole pennant:approver", error.cause),
        Some(404) => {
            anyhow!("cannot approve: {}; the hub needs this version's CRDs and the namespace {namespace}", error.cause)
        }
        _ => anyhow::Error::from(error).context("cannot approve"),
    })
}
