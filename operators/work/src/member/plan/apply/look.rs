//! Gets to a decision for each object of a batch: reads them all, and dry-runs those whose decision asks for it.

use pennant_runtime::Result;

use crate::member::{
    model::observed::{DryRun, DryRunResult, Found, ObjectQuery, ObjectRead},
    plan::{
        checks::Tracked,
        object::{
            absent,
            decision::{Change, ObjectDecision, ObjectInput, Undecided},
            present,
        },
        pass::Pass,
        step::{Look, Plan, Then},
    },
};

pub struct Decided {
    pub object: Tracked,
    pub decision: Result<ObjectDecision>,
}

impl Decided {
    pub fn unread(object: Tracked) -> Self {
        Self { decision: Ok(absent::create_unread(&object.desired)), object }
    }
}

/// An object on its way to a decision.
struct Read {
    object: Tracked,
    found: Result<Found>,
    dry_run: Option<DryRunResult>,
    decision: Option<Result<ObjectDecision>>,
}

pub fn decide(pass: &Pass, batch: Vec<Tracked>, decided: Then<Vec<Decided>>) -> Plan {
    let query = |Tracked { desired, .. }: &Tracked| ObjectQuery {
        desired: desired.clone(),
        recorded_uid: pass.inventory.get(&desired.identity).and_then(|entry| entry.uid.clone()),
    };
    let queries = batch.iter().map(query).collect();
    let then = Then::new(|pass, answers: Vec<ObjectRead>| {
        let reads = batch.into_iter().zip(answers).map(|(object, ObjectRead { found, watched })| Read {
            object: Tracked { watched, ..object },
            found,
            dry_run: None,
            decision: None,
        });
        decide_or_dry_run(pass, reads.collect(), decided)
    });
    Plan::Observe(Look::Objects(queries, then))
}

fn decide_or_dry_run(pass: &mut Pass, mut reads: Vec<Read>, decided: Then<Vec<Decided>>) -> Plan {
    let mut dry_runs = Vec::new();
    for read in undecided(&mut reads) {
        match decide_one(pass, read) {
            Ok(decision) => read.decision = Some(Ok(decision)),
            Err(Undecided::Failed(error)) => read.decision = Some(Err(error)),
            Err(Undecided::NeedsDryRun(dry_run)) => dry_runs.push(dry_run),
        }
    }
    if dry_runs.is_empty() {
        let all = reads.into_iter().filter_map(|read| Some(Decided { object: read.object, decision: read.decision? }));
        return decided.plan(pass, all.collect());
    }
    let then = Then::new(move |pass, results: Vec<DryRunResult>| {
        for (read, result) in undecided(&mut reads).zip(results) {
            read.dry_run = Some(result);
        }
        decide_or_dry_run(pass, reads, decided)
    });
    Plan::Observe(Look::DryRuns(dry_runs, then))
}

fn undecided(reads: &mut [Read]) -> impl Iterator<Item = &mut Read> {
    reads.iter_mut().filter(|read| read.decision.is_none())
}

fn decide_one(pass: &Pass, read: &Read) -> Result<ObjectDecision, Undecided> {
    let Tracked { desired, watched } = &read.object;
    let input = ObjectInput {
        desired,
        policy: pass.policy(),
        owner: pass.owner(),
        entry: pass.inventory.get(&desired.identity),
        watched,
        dry_run: read.dry_run.as_ref(),
    };
    let decision = match &read.found {
        Ok(Found::Present(live)) => present::decide(&input, live),
        Ok(Found::Absent(traces)) => absent::decide(&input, traces),
        Err(error) => Err(Undecided::Failed(error.clone())),
    }?;
    let was_refused = pass.memory.check(desired).is_some_and(|check| check.result.is_incurable());
    if was_refused && desired.is_custom() { once_dry_run_passes(&input, decision) } else { Ok(decision) }
}

/// A custom resource that was refused is tried again and again, as its CRD may change. Dry runs keep that from writing.
fn once_dry_run_passes(input: &ObjectInput, decision: ObjectDecision) -> Result<ObjectDecision, Undecided> {
    let desired = input.desired.clone();
    let dry_run = match (&decision.change, &decision.live) {
        (Change::None(_) | Change::Recreate { .. }, _) => return Ok(decision),
        (Change::Update { reach, .. }, Some(live)) => DryRun::Update { desired, live: live.clone(), reach: *reach },
        _ => DryRun::Create { desired },
    };
    match input.dry_run {
        None => Err(Undecided::NeedsDryRun(dry_run)),
        Some(DryRunResult { error: Some(error), .. }) => Err(Undecided::Failed(error.clone())),
        Some(_) => Ok(decision),
    }
}
