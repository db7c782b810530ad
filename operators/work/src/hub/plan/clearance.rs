//! Answers an agent that asks to delete objects, and keeps the answer true for as long as the request stands.

use std::time::Duration;

use pennant_api::work::Clearance;
use pennant_runtime::{
    Next,
    claims::{Claims, GRACE},
};

use super::step::{Action, Look, Plan, Watched};

/// Placements have no view of the hub only while a watch is broken.
const NO_VIEW_RETRY: Duration = Duration::from_secs(1);

/// Plans on with `otherwise` if there is nothing to tell the agent.
pub fn or_else(watched: Watched, otherwise: fn(Watched) -> Plan) -> Plan {
    let Some(request) = watched.work.request.clone() else { return otherwise(watched) };
    let inquiry = request.inquiry.clone();
    let then = move |claims: Option<Claims>| {
        let Some(Claims { unwanted_since, wanted, undecided, confirmation }) = claims else {
            return otherwise(watched).within(NO_VIEW_RETRY);
        };
        let is_answered = request.answer.as_ref().is_some_and(|answer| answer.asked_at == request.asked_at);
        if let Some(left) = watched.time_until(unwanted_since + GRACE)
            && !is_answered
        {
            return otherwise(watched).within(left);
        }
        let changes_in = undecided.as_ref().and_then(|undecided| watched.time_until(undecided.until?));
        let waiting_for = undecided.map(|undecided| undecided.placement);
        let clearance = Clearance { asked_at: request.asked_at, wanted, waiting_for, confirmation };
        if request.answer.as_ref() != Some(&clearance) {
            return Plan::Execute(Action::Answer { uid: request.uid.clone(), clearance });
        }
        match changes_in {
            Some(delay) => otherwise(watched).within(delay),
            None => otherwise(watched),
        }
    };
    Plan::Observe(Look::Claims(Box::new(inquiry), Box::new(then)))
}

impl Plan {
    /// The same plan, with another pass after `delay` at the latest.
    fn within(self, delay: Duration) -> Self {
        match self {
            Self::Wait(Next::After(own)) => Self::Wait(Next::After(own.min(delay))),
            Self::Wait(Next::AwaitChange) => Self::Wait(Next::After(delay)),
            Self::Observe(look) => Self::Observe(look.and_then(move |plan| plan.within(delay))),
            other => other,
        }
    }
}
