//! The gates' promises, over random histories.

use std::collections::BTreeSet;

use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

use super::world::{Member, World};
use crate::{
    clock::Millis,
    rollout::{cluster_state::Delivery, rules::Marks},
    work::Health,
};

#[derive(Clone, Debug)]
enum Event {
    Plan,
    Report(Index),
    Release {
        bad: bool,
    },
    Connect(Index, bool),
    Sicken(Index, bool),
    LackDependency(Index, bool),
    Join(usize),
    Pass(Millis),
    /// The hub stopped before it had written the marks.
    ForgetMarks,
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let event = prop_oneof![
        12 => Just(Event::Plan),
        20 => any::<Index>().prop_map(Event::Report),
        2 => any::<bool>().prop_map(|bad| Event::Release { bad }),
        3 => (any::<Index>(), prop::bool::weighted(0.7)).prop_map(|(who, up)| Event::Connect(who, up)),
        2 => (any::<Index>(), prop::bool::weighted(0.3)).prop_map(|(who, sick)| Event::Sicken(who, sick)),
        2 => (any::<Index>(), prop::bool::weighted(0.4)).prop_map(|(who, lacks)| Event::LackDependency(who, lacks)),
        1 => (0..3usize).prop_map(Event::Join),
        3 => (0..400i64).prop_map(Event::Pass),
        1 => Just(Event::ForgetMarks),
    ];
    prop::collection::vec(event, 0..200)
}

fn worlds() -> impl Strategy<Value = World> {
    (prop::collection::vec(0..3usize, 1..9), 1..4usize, 0..3i64, 0..3i64).prop_map(|(stages, budget, ready, soak)| {
        let mut world = World::new(&stages, budget);
        (world.rules.min_ready, world.rules.soaks) = (ready * 10, vec![soak * 20, soak * 500, 0]);
        world
    })
}

fn is_proven(world: &World, member: &Member) -> bool {
    if !member.connected || !world.is_updated(member) {
        return false;
    }
    let health = member.work.map(|(_, had)| had.health);
    matches!(health, Some(Health::Available { since }) if since + world.rules.min_ready <= world.now)
}

fn is_failing(member: &Member) -> bool {
    matches!(member.work, Some((_, Delivery { health: Health::Failing { .. }, .. })))
}

/// Judges by the history itself, not by the marks and slots that the planner keeps.
#[derive(Default)]
struct Referee {
    /// Clusters that were not failing when they got this revision.
    risked: BTreeSet<usize>,
    /// Whether this revision has once been on every connected cluster, and proven on one.
    finished: bool,
}

impl Referee {
    fn step(&mut self, world: &mut World) -> Result<(), TestCaseError> {
        let before = World { now: world.now + 1, ..world.clone() };
        let plan = world.step();
        let connected = || before.members.iter().filter(|member| member.connected);
        self.finished |=
            connected().all(|member| before.is_updated(member)) && connected().any(|member| is_proven(&before, member));
        let mut took_a_risk = false;
        for grant in &plan.grants {
            let member = &before.members[grant.cluster];
            prop_assert!(member.connected && !member.lacks_dependency && !plan.stalled);
            if is_failing(member) {
                continue;
            }
            self.risked.insert(grant.cluster);
            took_a_risk |= !plan.holders.contains(&grant.cluster);
            for stage in 0..member.stage {
                let earlier: Vec<_> = before.members.iter().filter(|other| other.stage == stage).collect();
                prop_assert!(earlier.iter().all(|other| !other.connected || before.is_updated(other)), "skipped");
                let vouched = earlier.iter().any(|other| is_proven(&before, other));
                prop_assert!(earlier.is_empty() || vouched || self.finished, "stage {stage} proved nothing");
            }
        }
        if took_a_risk && !self.finished {
            let at_risk = self.risked.iter().filter(|&&index| !is_proven(world, &world.members[index])).count();
            prop_assert!(at_risk <= world.rules.budget, "{at_risk} clusters are at risk");
        }
        if world.revision % 2 == 1 {
            prop_assert!(self.risked.len() <= world.rules.budget, "a bad revision reached {:?}", self.risked);
        }
        Ok(())
    }

    fn play(&mut self, world: &mut World, event: &Event) -> Result<(), TestCaseError> {
        let size = world.members.len();
        match *event {
            Event::Plan => self.step(world)?,
            Event::Report(who) => world.report(who.index(size)),
            Event::Release { bad } => {
                world.revision = (world.revision / 2 + 1) * 2 + u32::from(bad);
                *self = Self::default();
            }
            Event::Connect(who, up) => world.members[who.index(size)].connected = up,
            Event::Sicken(who, sick) => world.members[who.index(size)].sick = sick,
            Event::LackDependency(who, lacks) => world.members[who.index(size)].lacks_dependency = lacks,
            Event::Join(stage) => world.join(stage),
            Event::Pass(time) => world.now += time,
            Event::ForgetMarks => world.marks = Marks::default(),
        }
        Ok(())
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), cases: 1500, ..Default::default() })]

    #[test]
    fn the_budget_and_the_stages_hold_and_a_healthy_revision_finishes(mut world in worlds(), events in events()) {
        let mut referee = Referee::default();
        events.iter().try_for_each(|event| referee.play(&mut world, event))?;

        if world.revision % 2 == 1 {
            referee.play(&mut world, &Event::Release { bad: false })?;
        }
        world.members.iter_mut().for_each(|member| (member.connected, member.sick) = (true, false));
        world.members.iter_mut().for_each(|member| member.lacks_dependency = false);
        for _ in 0..8 * world.members.len() {
            (0..world.members.len()).for_each(|index| world.report(index));
            referee.step(&mut world)?;
            // Time passes only as far as the planner asks, so a missing timer would show as a rollout that hangs.
            (0..world.members.len()).for_each(|index| world.report(index));
            let next = world.plan();
            if next.grants.is_empty() {
                world.now = next.wake.unwrap_or(world.now);
            }
        }
        prop_assert!(world.members.iter().all(|member| is_proven(&world, member)), "{world:#?}");
        prop_assert!(!world.plan().stalled);
    }
}
