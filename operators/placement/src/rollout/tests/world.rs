//! A fleet in miniature, for running the gates against.

use crate::{
    clock::Millis,
    rollout::{
        admission::{Admissions, admit},
        cluster_state::{ClusterState, Delivery, Need},
        rules::{Marks, Rules},
    },
    work::Health,
};

#[derive(Clone, Debug)]
pub struct Member {
    pub stage: usize,
    pub connected: bool,
    /// Failing for a reason of its own, whatever it runs.
    pub sick: bool,
    pub lacks_dependency: bool,
    pub work: Option<(u32, Delivery)>,
}

#[derive(Clone, Debug)]
pub struct World {
    pub members: Vec<Member>,
    pub rules: Rules,
    pub marks: Marks,
    pub now: Millis,
    /// Odd revisions are bad.
    pub revision: u32,
}

pub const DEADLINE: Millis = 600;

impl World {
    /// Members in the given stages, none of which has anything yet.
    pub fn new(stages: &[usize], budget: usize) -> Self {
        let rules = Rules { budget, deadline: DEADLINE, soaks: vec![0; 3], ..Rules::default() };
        let mut world = Self { members: Vec::new(), rules, marks: Marks::default(), now: 1, revision: 0 };
        stages.iter().for_each(|&stage| world.join(stage));
        world
    }

    pub fn join(&mut self, stage: usize) {
        self.members.push(Member { stage, connected: true, sick: false, lacks_dependency: false, work: None });
    }

    pub fn plan(&self) -> Admissions {
        let view = |member: &Member| ClusterState {
            returns: false,
            is_new: false,
            stage: member.stage,
            connected: member.connected,
            need: if self.is_updated(member) { Need::Nothing } else { Need::Delivery },
            delivery: member.work.map(|(_, had)| Delivery { of_this_revision: self.is_updated(member), ..had }),
            in_doubt: false,
            awaits_dependency: member.lacks_dependency && !self.is_updated(member),
            ..ClusterState::default()
        };
        admit(&self.members.iter().map(view).collect::<Vec<_>>(), &self.rules, self.marks, self.now)
    }

    pub fn is_updated(&self, member: &Member) -> bool {
        member.work.is_some_and(|(revision, _)| revision == self.revision)
    }

    /// Plans once and delivers.
    pub fn step(&mut self) -> Admissions {
        self.now += 1;
        let plan = self.plan();
        self.marks = plan.marks;
        for grant in &plan.grants {
            let (at, took_slot) = (self.now, grant.takes_slot);
            let delivery = Delivery { at, took_slot, of_this_revision: true, health: Health::Unreported };
            self.members[grant.cluster].work = Some((self.revision, delivery));
        }
        plan
    }

    pub fn report(&mut self, index: usize) {
        let since = self.now;
        let member = &mut self.members[index];
        if !member.connected {
            return;
        }
        let Some((revision, delivery)) = member.work.as_mut() else { return };
        delivery.health = match (member.sick || *revision % 2 == 1, delivery.health) {
            (true, same @ Health::Failing { .. }) | (false, same @ Health::Available { .. }) => same,
            (true, _) => Health::Failing { since },
            (false, _) => Health::Available { since },
        };
    }

    /// Runs until only time could change anything, and gives the members in the order in which they were written to.
    pub fn run(&mut self) -> Vec<usize> {
        let mut order = Vec::new();
        loop {
            (0..self.members.len()).for_each(|index| self.report(index));
            let mut grants = self.step().grants;
            grants.sort_by_key(|grant| !grant.is_fix);
            if grants.is_empty() {
                return order;
            }
            order.extend(grants.iter().map(|grant| grant.cluster));
        }
    }

    pub fn release(&mut self, revision: u32) -> Vec<usize> {
        self.revision = revision;
        self.run()
    }
}
